//! The lineage site of an .etl project.
