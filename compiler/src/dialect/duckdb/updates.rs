//! A DuckDB update compresses each changed column anew, so setting many is slower than deleting the rows and inserting
//! them again.

use crate::dialect::standard;
use crate::ir::{Load, Program, Type};
use crate::plan::{Action, B, C, Edit, Plan, Selection, Staged, Step, T, action_in, comment};
use crate::print::Printer;
use crate::sql::{Assignments, Change, Field, Op, TARGET, any, call};

const MOVES: Field = Field::plain("etlc_moves", Type::Bool);

fn moves_rows(assignments: &Assignments) -> bool {
    const MOST_IN_PLACE: usize = 4;
    assignments.iter().map(|(column, _)| if column.ty.has_fixed_size() { 1 } else { 2 }).sum::<usize>() > MOST_IN_PLACE
}

/// Rows that move keep their undeclared columns.
pub fn update(p: &mut Printer, change: &Change, assignments: &Assignments) {
    let Some(using) = change.using.as_ref().filter(|_| moves_rows(assignments)) else {
        return standard::update(p, change, assignments);
    };
    p.why("For so many columns, deleting the rows and inserting them again is quicker than an update.");
    p.word("create temp table etlc_moved as").line().word("select ").ident(&TARGET).word(".* replace (");
    p.stack(assignments, |p, (column, value)| _ = p.value(value).word(" as ").ident(&column.name)).line().word(")");
    p.line().word("from ").changed_table(change).line().word("join ").source(&using.source);
    p.clause(" on ", &using.condition()).line().clause("where ", &change.filter).end();
    standard::delete(p, change);
    p.word("insert into ").table(&change.table).word(" select * from etlc_moved").end();
    p.commands(&["drop table etlc_moved"]);
}

/// A row in which only a few columns of a fixed size differ is updated in place.
pub fn spare_moves(plan: &mut Plan, _: &Program, _: &Load) {
    for (_, step) in &mut plan.steps.0 {
        let Step::Diff(diff) = step else { continue };
        for write in &mut plan.writes {
            let is_update = |rows: &Staged| rows.stage == diff.name && rows.filter == action_in(&[Action::Update]);
            let found = write.edits.iter_mut().enumerate().find_map(|(position, (_, edit))| match edit {
                Edit::Update(Selection::Staged(rows), values) if is_update(rows) && moves_rows(values) => {
                    Some((position, rows, values))
                }
                _ => None,
            });
            let Some((position, rows, values)) = found else { continue };
            let (small, large): (Assignments, Assignments) =
                values.iter().cloned().partition(|(column, _)| column.ty.has_fixed_size());
            let is_compared = |column: &Field| {
                column.ty != Type::Native && diff.of_new.iter().any(|item| item.value == B.col(column))
            };
            if small.is_empty()
                || moves_rows(&small)
                || !large.iter().all(|(column, value)| *value == C.col(column) && is_compared(column))
            {
                continue;
            }
            let differs =
                large.iter().map(|(column, _)| call(Op::Differs(column.ty.working()), [B.col(column), T.col(column)]));
            diff.of_new.push(any(differs).named(MOVES));
            let in_place = Staged { filter: rows.filter.clone().and(!C.col(MOVES)), ..rows.clone() };
            rows.filter.wrap(|is_update| is_update.and(C.col(MOVES)));
            let purpose = comment("Update in place the keys whose text has not changed.");
            write.edits.insert(position, (purpose, Edit::Update(in_place.into(), small)));
        }
    }
}
