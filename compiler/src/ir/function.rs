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
    /// The most times that a spelling writes one argument; at least 1.
    pub repeats: usize,
}

impl Function {
    pub fn template(&self, dialect: &str) -> Option<&str> {
        for_dialect(&self.spellings, dialect, |spelling| spelling.dialect.as_deref())
            .map(|spelling| &*spelling.template)
    }
}

/// The dialect's own entry, else that of the dialect that it derives from, else the one for all the others.
pub(super) fn for_dialect<'a, T>(all: &'a [T], dialect: &str, dialect_of: fn(&T) -> Option<&str>) -> Option<&'a T> {
    let parent = match dialect {
        "greenplum" => "postgres",
        "databricks" => "spark",
        other => other,
    };
    [Some(dialect), Some(parent), None].into_iter().find_map(|name| all.iter().find(|entry| dialect_of(entry) == name))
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
