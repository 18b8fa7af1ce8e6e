//! One plain type for every problem in a project.

use serde::Serialize;

use crate::source::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Diagnostic {
    /// A stable code such as `E0201`.
    pub code: &'static str,
    pub severity: Severity,
    pub message: String,
    /// The cause.
    pub span: Span,
    /// Declarations that bear on it, in any file.
    pub related: Vec<(Span, String)>,
    /// How to mend it.
    pub help: Option<String>,
    pub fixes: Vec<Fix>,
}

/// Edits that mend a problem.
#[derive(Clone, Debug, PartialEq)]
pub struct Fix {
    pub title: String,
    pub edits: Vec<(Span, String)>,
}
