//! The language server for .etl files.
