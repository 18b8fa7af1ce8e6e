//! `changes`: the rows by which a snapshot differs from the one before.

use smol_str::SmolStr;

use super::query::live;
use super::{Lowerer, column};
use crate::ir::{Input, Name, TableId, Type};
use crate::sql::{self, Ident, Op, Query, Source, all, any, case, text};

pub const CHANGE: Ident = Ident::User(Name { text: SmolStr::new_static("change"), quoted: false });
const NEW: Ident = Ident::plain("n");
const OLD: Ident = Ident::plain("o");
const EARLIER: Ident = Ident::plain("e");

impl Lowerer<'_> {
    pub(super) fn changes(&mut self, id: TableId, input: &Input) -> Source {
        let table = &self.program[id];
        let partition = table.partition.expect("only a partitioned table is read for its changes");
        let day = |alias: &Ident| alias.col(&column::name(&table.columns[partition]));
        let today = column::stage(&table.columns[partition], self.run_date.clone());
        let before =
            self.table(id, &EARLIER).aggregate(day(&EARLIER).apply(Op::Max), day(&EARLIER).below(today.clone()));
        let is_new = day(&NEW).equals(today.clone()).and(live(table, input, &NEW));
        let is_old = day(&OLD).equals(before).and(live(table, input, &OLD));

        let pair = |position: usize| {
            let declared = &table.columns[position];
            [&NEW, &OLD].map(|alias| column::comparable(declared, alias.col(&column::name(declared))))
        };
        let same_key = all(table.key.iter().filter(|&&position| position != partition).map(|&position| {
            let [new, old] = pair(position);
            new.equals(old)
        }));
        let compared = table.columns.iter().enumerate().filter(|(position, declared)| {
            *position != partition && !table.key.contains(position) && declared.ty != Type::Native
        });
        let differs =
            any(compared
                .map(|(position, declared)| sql::call(Op::Differs(column::staged_type(declared)), pair(position))));

        let items = |alias: &Ident, change: sql::Expr| {
            let values = table.columns.iter().enumerate().map(|(position, declared)| {
                let name = column::name(declared);
                if position == partition { today.clone() } else { alias.col(&name) }.named(&name)
            });
            values.chain([change.named(&CHANGE)]).collect::<Vec<_>>()
        };
        let present = self.table(id, &NEW).select(items(&NEW, case([(day(&OLD).null(), text("I"))], text("U"))));
        let present = present.left_join(self.table(id, &OLD), same_key.clone().and(is_old.clone()));
        let gone = self
            .table(id, &OLD)
            .select(items(&OLD, text("D")))
            .left_join(self.table(id, &NEW), same_key.and(is_new.clone()));
        let branches =
            [present.filter(is_new.and(day(&OLD).null().or(differs))), gone.filter(is_old.and(day(&NEW).null()))];
        Source::query(Query::union(branches), &Ident::from(&input.alias))
    }
}
