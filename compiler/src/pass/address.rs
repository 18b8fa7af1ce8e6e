//! Has updates and deletes find their rows by where they are kept, which the change set notes as it compares them.

use crate::ir::Type;
use crate::plan::{ADDRESS, C, Edit, Plan, Selection, Step};
use crate::sql::{Field, Relation};

/// `hidden` is the engine's column that has a row's address. A column of that name hides it.
pub fn find_rows_by(hidden: &'static str, plan: &mut Plan) {
    let address = Field::plain(hidden, Type::Native);
    for (_, step) in &mut plan.steps.0 {
        let Step::Diff(diff) = step else { continue };
        let Relation::Stored(name) = &diff.old.source.relation else { continue };
        let Some(write) = plan.writes.iter_mut().find(|write| write.table.name == *name) else { continue };
        if write.table.columns.iter().any(|column| column.name.text().eq_ignore_ascii_case(hidden)) {
            continue;
        }
        for (_, edit) in &mut write.edits {
            // An edit that finds its rows by other staged columns is not of the rows that were compared.
            if let Edit::Update(Selection::Staged(rows), _) | Edit::Delete(Selection::Staged(rows)) = edit
                && rows.stage == diff.name
                && rows.identity.iter().all(|(column, staged)| *staged == C.col(column))
            {
                // The address alone is not enough: each partition of a PostgreSQL table counts its own.
                rows.locator.get_or_insert_with(|| rows.identity.clone()).insert(0, (address.clone(), C.col(ADDRESS)));
                diff.tuning.address = Some(address.clone());
            }
        }
    }
}
