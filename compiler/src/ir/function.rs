use serde::Serialize;
use smol_str::SmolStr;

use super::Name;
use crate::source::Span;

/// One overload of a function that is spelt in SQL.
#[derive(Clone, Debug, Serialize)]
pub struct Function {
    pub name: Name,
    pub span: Span,
    pub kind: FunctionKind,
    pub spellings: Vec<Spelling>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum FunctionKind {
    Scalar,
    Aggregate,
    Window,
}

#[derive(Clone, Debug, Serialize)]
pub struct Spelling {
    /// A dialect's name in lower case, or `None` for `default`.
    pub dialect: Option<SmolStr>,
    /// SQL with holes: `{0}`, `{1}`, … for the arguments, `{distinct}`, and `{over}` for the window clause, which
    /// each aggregate and window function has. Any other brace is text. The printer adds parentheses as needed.
    pub template: SmolStr,
}
