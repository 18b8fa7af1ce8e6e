//! Checks .etl projects and compiles them to SQL scripts.
//!
//! A pure library: it reads no files, clock or environment. Data flows one way: text, syntax tree, [`ir`], plan,
//! SQL tree, text.

pub mod check;
pub mod diagnostic;
pub mod ir;
pub mod source;
