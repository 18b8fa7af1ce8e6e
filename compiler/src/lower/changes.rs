//! `changes`: the rows by which a snapshot differs from the one before.

use smol_str::{SmolStr, format_smolstr};

use super::query::live;
use super::{Lowerer, column};
use crate::ir::{Column, Input, Name, TableId, Type};
use crate::plan::{Action, Step};
use crate::sql::{self, Expr, Fact, Ident, Op, Query, Source, all, any, case, text};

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
        let before = self.earlier_day(id, &table.columns[partition], today.clone());
        let is_new = self.on_day(day(&NEW), today.clone()).and(live(table, input, &NEW));
        let is_old = self.on_day(day(&OLD), before).and(live(table, input, &OLD));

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

        let items = |alias: &Ident, change: Expr| {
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

    /// It is a fact, since MySQL would run a subquery that names the run date again for each row.
    fn earlier_day(&mut self, id: TableId, partition: &Column, today: Expr) -> Expr {
        const DAY: Ident = Ident::plain("earlier_day");
        if let Some(known) = self.earlier_days.get(&id) {
            return known.clone();
        }
        let group = Ident::Plain(format_smolstr!("etlc_earlier_{}", self.earlier_days.len() + 1));
        let day = EARLIER.col(&column::name(partition));
        let latest = self.table(id, &EARLIER).select([day.clone().apply(Op::Max).named(&DAY)]).filter(day.below(today));
        let comment = format!("Find the day with which {} is compared.", self.program[id].name);
        self.needed_steps.push(Step { comment: Some(comment), action: Action::Facts(group.clone(), latest.into()) });
        let fact = Expr::Fact(Box::new(Fact { group, name: DAY, ty: column::staged_type(partition) }));
        self.earlier_days.insert(id, fact.clone());
        fact
    }
}
