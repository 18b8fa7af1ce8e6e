//! Turns mapping spreadsheets and DDL into .etl files, and back.
