//! In a subquery, some engines take the outer `t.id` for a field of an inner column that is named `t`.

use rustc_hash::FxHashSet;

use crate::ir::Name;
use crate::sql::{Expr, Ident, Source, Statement, Visitor};
use crate::write::Statements;

/// Renames each alias that is also the name of a column in the script.
pub fn set_apart(statements: &mut Statements) {
    let mut renamer = Renamer { columns: FxHashSet::default() };
    for (_, statement) in statements.iter_mut() {
        statement.walk(&mut |expr: &mut Expr| {
            if let Expr::Column(_, name @ Ident::User(_)) = expr {
                renamer.columns.insert(name.text().to_lowercase());
            }
        });
    }
    // The aliases of these are the printer's, and they have no such subquery.
    let has_own_aliases =
        |statement: &Statement| matches!(statement, Statement::Merge(_) | Statement::Update(..) | Statement::Delete(_));
    for (_, statement) in statements.iter_mut().filter(|(_, statement)| !has_own_aliases(statement)) {
        statement.walk(&mut renamer);
    }
}

struct Renamer {
    columns: FxHashSet<String>,
}

impl Renamer {
    fn rename(&self, alias: &mut Ident) {
        if self.columns.contains(&alias.text().to_lowercase()) {
            let text = format!("{}as_{}", Name::RESERVED_PREFIX, alias.text()).into();
            *alias = match alias {
                Ident::Plain(_) => Ident::Plain(text),
                Ident::User(name) => Ident::User(Name { text, quoted: name.quoted }),
            };
        }
    }
}

impl Visitor for Renamer {
    fn expr(&mut self, expr: &mut Expr) {
        if let Expr::Column(alias, _) = expr {
            self.rename(alias);
        }
    }

    fn source(&mut self, source: &mut Source) {
        self.rename(&mut source.alias);
    }
}
