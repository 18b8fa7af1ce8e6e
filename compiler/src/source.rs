//! Source files, and places in them.

use std::sync::Arc;

use etlc_grammar::ast;

#[derive(Clone, Debug)]
pub struct SourceFile {
    /// The path as diagnostics show it.
    pub path: Arc<str>,
    pub text: Arc<str>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FileId(pub u32);

/// A range of bytes in one file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    pub file: FileId,
    pub start: u32,
    pub end: u32,
}

impl FileId {
    /// The standard library's files come before a project's.
    pub fn is_stdlib(self) -> bool {
        (self.0 as usize) < etlc_stdlib::FILES.len()
    }
}

impl Span {
    pub fn new(file: FileId, span: ast::Span) -> Self {
        Self { file, start: span.start, end: span.end }
    }

    /// Without its file.
    pub fn local(self) -> ast::Span {
        ast::Span { start: self.start, end: self.end }
    }

    /// The empty span just before it.
    pub fn start(self) -> Self {
        Self { end: self.start, ..self }
    }

    /// The empty span just after it.
    pub fn end(self) -> Self {
        Self { start: self.end, ..self }
    }
}
