//! The journal says which scripts have begun to write and not finished.
//!
//! A script's entries go under its first target, in two slots by turns. An overwrite that fails can so lose only an
//! entry that a newer one has replaced.

use std::sync::Arc;

use super::pending::{self, P};
use super::{Run, STATE};
use crate::dialect::Writing;
use crate::ir::{TableName, Type};
use crate::sql::*;
use crate::storage::journal::{ATTEMPT, ENTRY, FIRST_TARGET, KEPT_IN, SCRIPT, SLOT};
use crate::storage::logged_table_name;

const J: Ident = Ident::plain("j");

pub struct Journal<'a> {
    pub run: &'a Run<'a>,
    pub pending: &'a TableName,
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
        const PLACE: Ident = Ident::plain("etlc_place");
        const CUT: Ident = Ident::plain("cut_attempt");
        const OTHER: Ident = Ident::plain("other_script");
        let latest_first = Window::new(vec![J.col(&FIRST_TARGET)], vec![J.col(&ENTRY).descending()]);
        let columns = [FIRST_TARGET, ENTRY, SCRIPT, KEPT_IN, ATTEMPT].map(|name| Item::from(J.col(&name)));
        let entries = Source::table(&self.table().name, &J)
            .select(columns.into_iter().chain([call_over(Op::RowNumber, [], latest_first).named(&PLACE)]))
            .filter(J.col(&SLOT).among(self.run.watched.iter().flat_map(|table| slots(table))));
        let complete = Source::table(self.pending, &P)
            .select([P.col(&pending::ATTEMPT)])
            .filter(P.col(&pending::PART).equals(int(0)));

        let is_open = J.col(&ATTEMPT).not_null();
        let is_own = J.col(&KEPT_IN).equals(text(logged_table_name(self.pending)));
        let opening = format!("ETL_UNFINISHED_RUN: {}: ", self.run.subject);
        let loss = format!("{opening}the rows that an earlier run left in {} are gone", self.pending);
        let advice = format!("; restore the targets, and remove the entries of {} for ", self.table().name);
        let loss = concat([text(loss), text(advice), J.col(&FIRST_TARGET)]);
        let cut = case([(P.col(&pending::ATTEMPT).null(), loss.apply(Op::Fail(Type::Timestamp)))], J.col(&ATTEMPT));
        let last_entry = when(J.col(&FIRST_TARGET).equals(self.first_target()), J.col(&ENTRY)).apply(Op::Max);
        let items = [
            last_entry.or_else(int(0)).named(&ENTRY),
            when(is_open.clone().and(is_own.clone()), cut).apply(Op::Max).named(&CUT),
            when(is_open.and(!is_own), J.col(&SCRIPT)).apply(Op::Min).named(&OTHER),
        ];
        let query = Source::query(entries, &J)
            .select(items)
            .left_join(Source::query(complete, &P), P.col(&pending::ATTEMPT).equals(J.col(&ATTEMPT)))
            .filter(J.col(&PLACE).equals(int(1)));

        let fact = |name, ty| Expr::Fact(Box::new(Fact { group: STATE, name, ty }));
        let other = fact(OTHER, Type::Text);
        let advice =
            " has not finished writing; unless it is still running, run that script again first, as it was built then";
        let guard =
            Guard { condition: other.clone().not_null(), message: concat([text(opening), other, text(advice)]) };
        State { query: query.into(), entry: fact(ENTRY, Type::BigInt), cut: fact(CUT, Type::Timestamp), guard }
    }

    /// From here on, the attempt counts as made.
    pub fn open(&self, state: &State, attempt: Expr, writing: Writing) -> Statement {
        self.entry(state.entry.clone() + int(1), attempt, writing)
    }

    pub fn close(&self, state: &State, writing: Writing) -> Statement {
        if writing == Writing::Overwrite {
            return self.entry(state.entry.clone() + int(2), NULL.apply(Op::Typed(Type::Timestamp)), writing);
        }
        let filter = TARGET.col(&SLOT).among(slots(self.run.first_target));
        Statement::Delete(Change { table: self.table().name.clone(), using: None, filter })
    }

    fn entry(&self, number: Expr, attempt: Expr, writing: Writing) -> Statement {
        let [even, odd] = slots(self.run.first_target);
        let slot = case([(call(Op::Remainder(Type::BigInt), [number.clone(), int(2)]).equals(int(0)), even)], odd);
        let kept_in = text(logged_table_name(self.pending));
        let values = [self.first_target(), number, text(&self.run.script), kept_in, attempt, slot];
        let table = self.table().clone();
        let items = values.into_iter().zip(&table.columns).map(|(value, column)| value.named(&column.name));
        let rows = Query::from(Select::values(items));
        match writing {
            Writing::Overwrite => Statement::Overwrite(Overwrite { table, extent: Extent::Filled, rows }),
            _ => Statement::Insert { table: table.name.clone(), columns: rows.columns(), rows },
        }
    }
}

fn slots(first_target: &TableName) -> [Expr; 2] {
    [0, 1].map(|turn| text(format!("{}-{turn}", logged_table_name(first_target))))
}
