use smol_str::SmolStr;

use super::Expr;
use crate::ir::{Name, TableName};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Ident {
    /// Of the compiler's own making, and safe without quotes everywhere.
    Plain(SmolStr),
    /// Always quoted.
    User(Name),
}

impl Ident {
    pub const fn plain(text: &'static str) -> Self {
        Self::Plain(SmolStr::new_static(text))
    }

    pub fn text(&self) -> &str {
        match self {
            Self::Plain(text) | Self::User(Name { text, .. }) => text,
        }
    }

    pub fn to_name(&self) -> Name {
        match self {
            Self::Plain(text) => Name::bare(text.clone()),
            Self::User(name) => name.clone(),
        }
    }

    /// A column of the table that has this alias.
    pub fn col(&self, column: &Ident) -> Expr {
        Expr::Column(self.clone(), column.clone())
    }
}

impl From<&Name> for Ident {
    fn from(name: &Name) -> Self {
        Self::User(name.clone())
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum TableRef {
    Stored(TableName),
    /// Rows that last for one run.
    Stage(Ident),
    /// A `with` query.
    Named(Ident),
}
