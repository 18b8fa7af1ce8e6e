//! A checked project: typed, resolved, and ignorant of any dialect.

mod expr;
mod function;
mod lineage;
mod load;
mod name;
mod query;
mod table;
mod test;
mod types;

use std::ops::Index;

use serde::Serialize;

pub use self::{expr::*, function::*, lineage::*, load::*, name::*, query::*, table::*, test::*, types::*};

#[derive(Clone, Debug, Default, Serialize)]
pub struct Program {
    pub tables: Vec<Table>,
    pub views: Vec<View>,
    /// In running order: a load comes after every load in its `after`.
    pub loads: Vec<Load>,
    /// Functions that have SQL spellings. Those written as expressions are already inlined.
    pub functions: Vec<Function>,
    pub tests: Vec<Test>,
}

macro_rules! ids {
    ($($id:ident => $field:ident: $item:ty),*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
        pub struct $id(pub u32);

        impl Index<$id> for Program {
            type Output = $item;

            fn index(&self, id: $id) -> &$item {
                &self.$field[id.0 as usize]
            }
        }
    )*};
}

ids!(TableId => tables: Table, ViewId => views: View, LoadId => loads: Load, FunctionId => functions: Function);
