//! Source files, and places in them.

use std::sync::Arc;

use serde::Serialize;

#[derive(Clone, Debug)]
pub struct SourceFile {
    /// The path as diagnostics show it.
    pub path: Arc<str>,
    pub text: Arc<str>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct FileId(pub u32);

/// A range of bytes in one file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Span {
    pub file: FileId,
    pub start: u32,
    pub end: u32,
}
