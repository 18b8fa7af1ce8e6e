//! Stages on its own each branch of a union that reads a stage which an earlier branch reads.
//!
//! What such a branch finds, like the keys that are gone, is much less than the copy that it would otherwise need.

use std::mem;

use rustc_hash::FxHashSet;

use super::stage_copies::Mentions;
use crate::ir::Type;
use crate::sql::{Expr, Field, Ident, Item, Select, Source, Stage, Statement, Statements, int};

const PART: Ident = Ident::plain("p");

pub fn set_apart(statements: &mut Statements) {
    for (mut comment, mut statement) in mem::take(statements) {
        if let Statement::Stage(stage) = &mut statement
            && stage.query.with.is_empty()
            && stage.query.branches.len() > 1
        {
            let mut taken = FxHashSet::default();
            for (position, branch) in stage.query.branches.iter_mut().enumerate() {
                let mut mentions = Mentions::default();
                branch.walk(&mut mentions);
                if !mentions.stages.keys().any(|read| taken.contains(read)) {
                    taken.extend(mentions.stages.into_keys());
                    continue;
                }
                let name = Ident::numbered(&[stage.name.text(), "_part"].concat(), position + 1);
                statements.push((comment.take(), Statement::Stage(take_out(branch, &name))));
            }
        }
        statements.push((comment, statement));
    }
}

/// Leaves a branch that reads the returned stage. Literals stay in it, since a table would give them a type.
fn take_out(branch: &mut Select, name: &Ident) -> Stage {
    let mut kept = Vec::new();
    let items = mem::take(&mut branch.items).into_iter().map(|item| {
        if matches!(item.value, Expr::Literal(_)) {
            return item;
        }
        let column = Field::numbered("etlc", kept.len() + 1, item.value.ty());
        kept.push(item.value.named(&column));
        Item::from(PART.col(&column))
    });
    let rest = Source::stage(name, &PART).select(items);
    kept.extend(kept.is_empty().then(|| int(1).named(Field::plain("etlc_one", Type::Int))));
    Stage::new(name, Select { items: kept, ..mem::replace(branch, rest) })
}
