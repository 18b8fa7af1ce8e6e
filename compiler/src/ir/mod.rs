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

use std::{ops::Index, sync::Arc};

pub use self::{expr::*, function::*, lineage::*, load::*, name::*, query::*, table::*, test::*, types::*};

#[derive(Clone, Debug, Default)]
pub struct Program {
    pub tables: Vec<Table>,
    pub views: Vec<View>,
    /// In running order: a load comes after every load in its `after`.
    pub loads: Vec<Load>,
    /// Functions that have SQL spellings. Those written as expressions are already inlined.
    pub functions: Vec<Arc<Function>>,
    pub tests: Vec<Test>,
}

impl Program {
    /// "load l into a, b", as a refusal names it.
    pub fn subject(&self, load: &Load) -> String {
        let targets: Vec<_> = load.outputs.iter().map(|output| self[output.table].name.to_string()).collect();
        format!("load {} into {}", load.name, targets.join(", "))
    }
}

macro_rules! ids {
    ($($id:ident => $field:ident: $item:ty),*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
        pub struct $id(pub u32);

        impl Index<$id> for Program {
            type Output = $item;

            fn index(&self, id: $id) -> &$item {
                &self.$field[id.0 as usize]
            }
        }
    )*};
}

ids!(TableId => tables: Table, ViewId => views: View, LoadId => loads: Load, FunctionId => functions: Arc<Function>);
