//! `changes`: the rows by which a snapshot differs from the one before.

use smol_str::SmolStr;

use super::query::{live, on_day};
use super::{Lowerer, Prerequisite};
use crate::ir::{Column, Input, Name, TableId, Type};
use crate::sql::{self, Expr, Field, Ident, Op, Query, Source, all, any, case, text};
use crate::value::column;

pub const CHANGE: Field =
    Field::new(Ident::User(Name { text: SmolStr::new_static("change"), quoted: false }), Type::Text);
const NEW: Ident = Ident::plain("n");
const OLD: Ident = Ident::plain("o");

impl Lowerer<'_> {
    pub(super) fn changes(&mut self, id: TableId, input: &Input) -> Source {
        let table = &self.program[id];
        let partition = table.partition.expect("only a partitioned table is read for its changes");
        let day = |alias: &Ident| alias.col(&table.columns[partition]);
        let today = column::stage(&table.columns[partition], self.run_date.clone());
        let before = self.earlier_day(id, &table.columns[partition], today.clone());
        self.note_read(id, &NEW, day(&NEW).among([today.clone(), before.clone()]));
        let is_new = on_day(day(&NEW), today.clone()).and(live(table, input, &NEW));
        let is_old = on_day(day(&OLD), before).and(live(table, input, &OLD));

        let pair = |position: usize| {
            let declared = &table.columns[position];
            [&NEW, &OLD].map(|alias| column::comparable(declared, alias.col(declared)))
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

        let items = |alias: &Ident, change: Expr| {
            let values = table.columns.iter().enumerate().map(|(position, declared)| {
                if position == partition { today.clone() } else { alias.col(declared) }.named(declared)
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

    /// It is a fact, since MySQL would run a subquery that names the run date again for each row.
    fn earlier_day(&mut self, id: TableId, partition: &Column, today: Expr) -> Expr {
        if let Some(known) = self.earlier_days.get(&id) {
            return known.clone();
        }
        let group = Ident::numbered("etlc_earlier", self.earlier_days.len() + 1);
        let (day, field) = (OLD.col(partition), Field::plain("earlier_day", column::staged_type(partition)));
        let latest = self.table(id, &OLD).select([day.clone().max().named(&field)]).filter(day.below(today));
        let comment = format!("Find the day with which {} is compared.", self.program[id].name);
        self.prerequisites.push(Prerequisite::Facts(comment, group.clone(), latest.into()));
        self.earlier_days.entry(id).or_insert(sql::fact(&group, field)).clone()
    }
}
