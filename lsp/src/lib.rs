//! The language server for .etl files.
//!
//! `features` are plain functions of a checked [`project`]. The `workspace` keeps the projects in step with the editor
//! and the disk, and `server` is the adapter to tower-lsp.

mod capabilities;
mod features;
mod lines;
mod project;
mod scratch;
mod server;
mod transport;
mod workspace;

pub use transport::{Ending, serve};
