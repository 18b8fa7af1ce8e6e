use super::{Expr, Ident};
use crate::ir::File;

/// An action on files. Each `Expr` is a path.
#[derive(Clone, Debug)]
pub enum Transfer {
    /// Stages a file's text. The encoding is in the engine's words.
    Fetch { stage: Ident, path: Expr, encoding: Option<String> },
    /// Stages those of another stage's paths that exist.
    Probe { stage: Ident, paths: Ident },
    /// Writes a file under another name than its final one.
    Draft(Box<Unload>),
    /// Gives a draft its final name.
    Publish(Expr),
}

#[derive(Clone, Debug)]
pub struct Unload {
    /// A stage of the rows in their order; for CSV, as text.
    pub rows: Ident,
    pub columns: Vec<Ident>,
    pub path: Expr,
    pub file: File,
    pub delimiter: char,
    /// In the engine's words.
    pub encoding: Option<String>,
}

impl Transfer {
    /// The temporary table that it makes.
    pub fn stage(&self) -> Option<&Ident> {
        match self {
            Self::Fetch { stage, .. } | Self::Probe { stage, .. } => Some(stage),
            Self::Draft(_) | Self::Publish(_) => None,
        }
    }
}
