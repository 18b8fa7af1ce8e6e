//! Checks .etl projects and compiles them to SQL scripts.
