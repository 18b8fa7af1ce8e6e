use std::fmt;

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

/// A name as its declaration spells it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Name {
    pub text: SmolStr,
    /// A quoted name keeps its case. A bare one folds as each database folds it.
    pub quoted: bool,
}

impl Name {
    /// Users' tables, columns, views and aliases may not start with this, so generated names never clash with them.
    pub const RESERVED_PREFIX: &str = "etlc_";

    pub fn bare(text: impl Into<SmolStr>) -> Self {
        Self { text: text.into(), quoted: false }
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// `[[catalog.]schema.]table`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TableName {
    /// The catalog and the schema, as far as they are given.
    pub qualifiers: Vec<Name>,
    pub table: Name,
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.qualifiers.iter().try_for_each(|part| write!(f, "{part}."))?;
        self.table.fmt(f)
    }
}
