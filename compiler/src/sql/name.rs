use smol_str::{SmolStr, format_smolstr};

use super::{Expr, Item};
use crate::ir::{self, Name, Storage, Type};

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

    pub fn numbered(stem: &str, number: usize) -> Self {
        Self::Plain(format_smolstr!("{stem}_{number}"))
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

    /// The same kind of name, with other text.
    pub fn renamed(&self, text: impl Into<SmolStr>) -> Self {
        match self {
            Self::Plain(_) => Self::Plain(text.into()),
            Self::User(name) => Self::User(Name { text: text.into(), quoted: name.quoted }),
        }
    }

    /// A column of the table that has this alias.
    pub fn col(&self, column: impl Into<Field>) -> Expr {
        Expr::Column(self.clone(), column.into())
    }

    pub fn cols<F: Into<Field>>(&self, columns: impl IntoIterator<Item = F>) -> Vec<Expr> {
        columns.into_iter().map(|column| self.col(column)).collect()
    }

    /// Columns to select, each as it is.
    pub fn items<F: Into<Field>>(&self, columns: impl IntoIterator<Item = F>) -> Vec<Item> {
        columns.into_iter().map(|column| self.col(column).into()).collect()
    }
}

impl From<&Name> for Ident {
    fn from(name: &Name) -> Self {
        Self::User(name.clone())
    }
}

/// A column's name, and its type as it is stored.
#[derive(Clone, Debug)]
pub struct Field {
    pub name: Ident,
    pub ty: Type,
    /// It is a date that is stored as text, which every collation compares alike.
    pub is_text_date: bool,
}

/// Every column of one table, as in `t.*`.
pub const EVERY_COLUMN: Field = Field::plain("*", Type::Null);

impl Field {
    pub const fn new(name: Ident, ty: Type) -> Self {
        Self { name, ty, is_text_date: false }
    }

    pub const fn plain(name: &'static str, ty: Type) -> Self {
        Self::new(Ident::plain(name), ty)
    }

    pub fn numbered(stem: &str, number: usize, ty: Type) -> Self {
        Self::new(Ident::numbered(stem, number), ty)
    }
}

/// A table has one column of each name.
impl PartialEq for Field {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl From<&Field> for Field {
    fn from(field: &Field) -> Self {
        field.clone()
    }
}

impl From<&ir::Column> for Field {
    fn from(column: &ir::Column) -> Self {
        let ty = column.storage.map_or(column.ty, Storage::physical);
        Self { name: Ident::from(&column.name), ty, is_text_date: column.ty == Type::Date && ty.is_text() }
    }
}

impl From<&&ir::Column> for Field {
    fn from(column: &&ir::Column) -> Self {
        Self::from(*column)
    }
}
