//! A mistake in the text.

use crate::ast::Span;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SyntaxError {
    pub kind: SyntaxErrorKind,
    pub span: Span,
    pub message: String,
    /// How to mend it.
    pub help: Option<String>,
    /// Another place that explains it, such as the bracket that was left open.
    pub related: Option<(Span, String)>,
    /// Text that mends the mistake when it replaces the span given with it.
    pub fix: Option<(Span, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SyntaxErrorKind {
    /// The text does not follow the grammar.
    Syntax,
    /// The text is larger or more deeply nested than [`crate::limits`] allow.
    Limit,
}

impl SyntaxError {
    pub(crate) fn new(span: Span, message: impl Into<String>) -> Self {
        SyntaxError {
            kind: SyntaxErrorKind::Syntax,
            span,
            message: message.into(),
            help: None,
            related: None,
            fix: None,
        }
    }

    pub(crate) fn limit(span: Span, message: impl Into<String>) -> Self {
        SyntaxError { kind: SyntaxErrorKind::Limit, ..Self::new(span, message) }
    }

    pub(crate) fn too_nested(span: Span) -> Self {
        let limit = crate::limits::MAX_NESTING;
        Self::limit(span, format!("this expression is nested more than {limit} deep"))
            .help("compute its inner parts in a view")
    }

    /// Two items stand on one line with nothing between them.
    pub(crate) fn unseparated(first: Span, second: Span, separator: char) -> Self {
        Self::new(second, format!("expected `{separator}` or a line break before this"))
            .fix(Span { start: first.end, end: first.end }, separator)
    }

    pub(crate) fn help(self, help: impl Into<String>) -> Self {
        SyntaxError { help: Some(help.into()), ..self }
    }

    pub(crate) fn related(self, span: Span, label: impl Into<String>) -> Self {
        SyntaxError { related: Some((span, label.into())), ..self }
    }

    pub(crate) fn fix(self, span: Span, text: impl Into<String>) -> Self {
        SyntaxError { fix: Some((span, text.into())), ..self }
    }
}
