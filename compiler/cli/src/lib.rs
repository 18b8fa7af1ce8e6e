//! The `etlc` command: arguments, files and database connections around the compiler.

pub mod commands;
pub mod db;
pub mod disk;
pub mod failure;
pub mod project;
pub mod report;
