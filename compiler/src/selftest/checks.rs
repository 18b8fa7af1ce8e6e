//! Plans that check something, and record in a table whether it holds.
//!
//! They record rather than fail, so that one run finds every fault, and so that a dialect whose way of failing does
//! not work cannot pass.

use std::sync::Arc;

use crate::ir::{self, Table, TableName, Type};
use crate::lower::{column, convert};
use crate::plan::{Action, Edit, Plan, Step, Write};
use crate::sql::{
    ColumnDefinition, Expr, Fact, Guard, Ident, Item, Op, Query, Select, Source, TARGET as T, TableDefinition, concat,
    count_if, count_rows, flag, int, text,
};

const NAME: Ident = Ident::plain("check_name");
const PASSED: Ident = Ident::plain("passed");

pub struct Checks {
    pub table: Arc<TableDefinition>,
    count: i64,
}

impl Checks {
    pub fn new(name: TableName) -> Self {
        let columns = vec![ColumnDefinition::new(NAME, Type::Varchar(200)), ColumnDefinition::new(PASSED, Type::Int)];
        Self { table: Arc::new(TableDefinition::new(name, columns, Vec::new())), count: 0 }
    }

    /// The table has just these rows, each as often.
    pub fn rows(&mut self, name: &str, table: &Table, expected: &ir::Rows) -> Plan {
        const WEIGHT: Ident = Ident::plain("etlc_weight");
        let columns: Vec<_> = expected.columns.iter().map(|&position| &table.columns[position]).collect();
        let weighted = |values: Vec<Expr>, weight: i64| -> Vec<Item> {
            let named = values.into_iter().zip(&columns).map(|(value, declared)| value.named(&column::name(declared)));
            named.chain([int(weight).named(&WEIGHT)]).collect()
        };
        let stored = columns.iter().map(|declared| column::comparable(declared, T.col(&column::name(declared))));
        let found = Source::table(&table.name, &T).select(weighted(stored.collect(), 1));
        let wanted = expected.rows.iter().map(|row| {
            let values = row.iter().zip(&columns).map(|(value, declared)| column::literal(declared, value));
            Select::values(weighted(values.collect(), -1))
        });
        let surplus = T.col(&WEIGHT).apply(Op::Sum);
        let unmatched = Source::query(Query::union([found].into_iter().chain(wanted)), &T)
            .select([surplus.clone().named(&WEIGHT)])
            .group_by(columns.iter().map(|declared| T.col(&column::name(declared))).collect())
            .having(surplus.unequal(int(0)));
        let mut plan = Plan::default();
        let count = |item: Item| Source::query(unmatched, &T).select([item]);
        let wrong = learn(&mut plan.steps, "etlc_check", Type::BigInt, count_rows(), count);
        self.record(plan, name, wrong.equals(int(0)))
    }

    /// A script's first refusal has this code; with `None`, that it has no refusal.
    ///
    /// A real refusal would end the selftest. So this runs the script's own steps as far as that guard, notes which
    /// guard would have refused, and leaves out the writes, which all come after the guards.
    pub fn refusal(&mut self, name: &str, script: Plan, code: Option<&str>) -> Plan {
        let may_say = |guard: &Guard| code.is_none_or(|code| opening(&guard.message).starts_with(code));
        let is_last = |step: &Step| matches!(&step.action, Action::Refuse(guards) if guards.iter().any(may_say));
        let length = script.steps.iter().rposition(is_last).map_or(0, |last| last + 1);
        let mut plan = Plan { uses_time_zone: script.uses_time_zone, ..Plan::default() };
        // For each step of guards: 1 if the first that refuses has the code, 2 if it has another, or NULL.
        let mut outcomes = Vec::new();
        for step in script.steps.into_iter().take(length) {
            let Action::Refuse(guards) = &step.action else {
                plan.steps.push(step);
                continue;
            };
            let said = guards.iter().map(|guard| (guard.condition.clone(), int(if may_say(guard) { 1 } else { 2 })));
            let (group, said) = (format!("etlc_said_{}", outcomes.len() + 1), Expr::Case(said.collect(), None));
            outcomes.push(learn(&mut plan.steps, &group, Type::Int, said, |item| Select::values([item])));
        }
        let first = outcomes.into_iter().rfold(int(0), |later, outcome| outcome.or_else(later));
        self.record(plan, name, first.equals(int(code.is_some().into())))
    }

    fn record(&mut self, plan: Plan, name: &str, holds: Expr) -> Plan {
        self.count += 1;
        let rows = Query::from(Select::values([text(name).named(&NAME), flag(holds).named(&PASSED)]));
        let edits = vec![("Record the outcome.".to_owned(), Edit::Insert { columns: rows.columns(), rows })];
        Plan { writes: vec![Write { table: self.table.clone(), edits }], ..plan }
    }

    /// Shows the checks that failed and the count of those that passed, and fails unless all have.
    pub fn verdict(&self) -> Plan {
        const OUTCOME: Ident = Ident::plain("outcome");
        let (rows, has_passed) = (Source::table(&self.table.name, &T), T.col(&PASSED).equals(int(1)));
        let failures = rows.clone().select([concat([text("FAILED: "), T.col(&NAME)]).named(&OUTCOME)]);
        let mut steps = Vec::new();
        let passed =
            learn(&mut steps, "etlc_verdict", Type::BigInt, count_if(has_passed.clone()), |item| rows.select([item]));
        let count = convert::cast(passed.clone(), Type::BigInt, Type::Text);
        let summary = concat([text("etlc selftest: "), count, text(format!(" of {} checks passed", self.count))]);
        let report = Query::union([failures.filter(!has_passed), Select::values([summary.clone().named(&OUTCOME)])]);
        let guard = Guard { condition: passed.unequal(int(self.count)), message: summary };
        let actions = [Action::Show("outcome", report), Action::Refuse(vec![guard])];
        steps.extend(actions.map(|action| Step { comment: None, action }));
        Plan { steps, ..Plan::default() }
    }
}

/// Adds a step that works out one value, and returns the way to read it.
fn learn(steps: &mut Vec<Step>, group: &str, ty: Type, value: Expr, select: impl FnOnce(Item) -> Select) -> Expr {
    let fact = Fact { group: Ident::Plain(group.into()), name: Ident::plain("outcome"), ty };
    let query = select(value.named(&fact.name)).into();
    steps.push(Step { comment: None, action: Action::Facts(fact.group.clone(), query) });
    Expr::Fact(Box::new(fact))
}

fn opening(message: &Expr) -> &str {
    match message {
        Expr::Literal(ir::Value::Text(text)) => text,
        Expr::Concat(parts) => opening(&parts[0]),
        _ => "",
    }
}
