//! Checks .etl projects and compiles them to SQL scripts.
//!
//! A pure library: it reads no files, clock or environment. Data flows one way: text, syntax tree, [`ir`], [`plan`],
//! [`sql`] tree, text.

pub mod backend;
pub mod check;
pub mod describe;
pub mod diagnostic;
pub mod dialect;
mod file;
pub mod ir;
mod lower;
pub mod manifest;
pub mod migrate;
pub mod plan;
pub mod rewrite;
mod script;
pub mod selftest;
pub mod source;
pub mod sql;
pub mod storage;
mod strategy;
pub mod testing;
mod write;
