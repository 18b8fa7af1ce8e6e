//! The grammar, syntax tree and formatter of the .etl language.

pub mod ast;

use ast::Span;

/// What [`parse`] makes of a text. There is always a tree, however many errors there are.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Parsed {
    pub file: ast::File,
    /// In the order of the text.
    pub errors: Vec<SyntaxError>,
}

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
    /// The text is larger or more deeply nested than the limits allow.
    Limit,
}

/// Parses one file.
pub fn parse(text: &str) -> Parsed {
    let error = SyntaxError {
        kind: SyntaxErrorKind::Syntax,
        span: Span::new(0, text.len()),
        message: "this build has no parser".into(),
        help: None,
        related: None,
        fix: None,
    };
    Parsed { file: ast::File::default(), errors: vec![error] }
}
