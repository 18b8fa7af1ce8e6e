//! The journal says which scripts have begun to write and not finished.
//!
//! A script's entries go under its first target, in two slots by turns. An overwrite that fails can so lose only an
//! entry that a newer one has replaced.

use std::sync::Arc;

use super::pending::{self, P};
use super::{Run, STATE};
use crate::ir::{TableName, Type};
use crate::refusal::Code;
use crate::sql::*;
use crate::storage::journal::{ATTEMPT, ENTRY, FIRST_TARGET, KEPT_IN, SCRIPT, SLOT};
use crate::storage::logged_table_name;

const J: Ident = Ident::plain("j");

pub struct Journal<'a> {
    pub run: &'a Run<'a>,
    pub pending: &'a TableName,
    pub overwrites: bool,
}

/// What the journal says as a script starts.
pub struct State {
    pub query: Query,
    /// The number of the latest entry.
    pub entry: Expr,
    /// This script's attempt that was cut off, or NULL.
    pub cut: Expr,
    /// Refuses while another script has left one of this one's tables unfinished.
    pub guard: Guard,
}

impl Journal<'_> {
    fn table(&self) -> &Arc<TableDefinition> {
        self.run.journal
    }

    fn first_target(&self) -> Expr {
        text(logged_table_name(self.run.first_target))
    }

    pub fn state(&self) -> State {
        const PLACE: Field = Field::plain("etlc_place", Type::BigInt);
        const CUT: Field = Field::plain("cut_attempt", Type::Timestamp);
        const OTHER: Field = Field::plain("other_script", Type::Text);
        let latest_first = Window::new(vec![J.col(FIRST_TARGET)], vec![J.col(ENTRY).descending()]);
        let columns = [FIRST_TARGET, ENTRY, SCRIPT, KEPT_IN, ATTEMPT].map(|name| Item::from(J.col(&name)));
        let entries = Source::table(&self.table().name, &J)
            .select(columns.into_iter().chain([Aggregate::RowNumber.over([], latest_first).named(PLACE)]))
            .filter(J.col(SLOT).among(self.run.watched.iter().flat_map(|table| slots(table))));
        let complete = Source::table(self.pending, &P)
            .select([P.col(pending::ATTEMPT)])
            .filter(P.col(pending::PART).equals(int(0)));

        let is_open = J.col(ATTEMPT).not_null();
        let is_own = J.col(KEPT_IN).equals(text(logged_table_name(self.pending)));
        let loss = format!("the rows that an earlier run left in {} are gone", self.pending);
        let advice = format!("; restore the targets, and remove the entries of {} for ", self.table().name);
        let loss =
            Guard::new(Code::UnfinishedRun, &self.run.subject, TRUE, [text(loss + &advice), J.col(FIRST_TARGET)])
                .message;
        let cut = case([(P.col(pending::ATTEMPT).null(), loss.apply(Op::Fail(Type::Timestamp)))], J.col(ATTEMPT));
        let last_entry = when(J.col(FIRST_TARGET).equals(self.first_target()), J.col(ENTRY)).max();
        let items = [
            last_entry.or_else(int(0)).named(ENTRY),
            when(is_open.clone().and(is_own.clone()), cut).max().named(CUT),
            when(is_open.and(!is_own), J.col(SCRIPT)).min().named(OTHER),
        ];
        let query = Source::query(entries, &J)
            .select(items)
            .left_join(Source::query(complete, &P), P.col(pending::ATTEMPT).equals(J.col(ATTEMPT)))
            .filter(J.col(PLACE).equals(int(1)));

        let advice =
            " has not finished writing; unless it is still running, run that script again first, as it was built then";
        let other = fact(&STATE, OTHER);
        let guard = Guard::new(Code::UnfinishedRun, &self.run.subject, other.clone().not_null(), [other, text(advice)]);
        State { query: query.into(), entry: fact(&STATE, ENTRY), cut: fact(&STATE, CUT), guard }
    }

    /// From here on, the attempt counts as made.
    pub fn open(&self, state: &State, attempt: Expr) -> Statement {
        self.entry(state.entry.clone() + int(1), attempt)
    }

    pub fn close(&self, state: &State) -> Statement {
        if self.overwrites {
            return self.entry(state.entry.clone() + int(2), NULL.apply(Op::Typed(Type::Timestamp)));
        }
        let filter = TARGET.col(SLOT).among(slots(self.run.first_target));
        Statement::Delete(Change::new(&self.table().name, filter))
    }

    fn entry(&self, number: Expr, attempt: Expr) -> Statement {
        let [even, odd] = slots(self.run.first_target);
        let slot = case([(call(Op::Remainder(Type::BigInt), [number.clone(), int(2)]).equals(int(0)), even)], odd);
        let kept_in = text(logged_table_name(self.pending));
        let values = [self.first_target(), number, text(&self.run.script), kept_in, attempt, slot];
        let table = self.table().clone();
        let items = values.into_iter().zip(&table.columns).map(|(value, column)| value.named(column));
        let rows = Query::from(Select::values(items));
        match self.overwrites {
            true => Statement::Overwrite(Overwrite { table, extent: Extent::Filled, rows }),
            false => Statement::Insert(table.name.clone(), rows),
        }
    }
}

fn slots(first_target: &TableName) -> [Expr; 2] {
    [0, 1].map(|turn| text(format!("{}-{turn}", logged_table_name(first_target))))
}
