//! Plans that check something, and record in a table whether it holds.
//!
//! They record rather than fail, so that one run finds every fault, and so that a dialect whose way of failing does
//! not work cannot pass.

use std::sync::Arc;

use crate::ir::{self, Table, TableName, Type};
use crate::plan::{Edit, Facts, Plan, Steps, Write, comment};
use crate::sql::{
    Aggregate, Expr, Field, Guard, Ident, Item, Query, Select, Source, Statement, TARGET as T, TRUE, TableDefinition,
    concat, count_if, count_rows, flag, int, text,
};
use crate::value::{column, convert};

const NAME: Field = Field::plain("check_name", Type::Varchar(200));
const PASSED: Field = Field::plain("passed", Type::Int);

pub struct Checks {
    pub table: Arc<TableDefinition>,
    count: i64,
}

impl Checks {
    pub fn new(name: TableName) -> Self {
        let columns = vec![NAME.into(), PASSED.into()];
        Self { table: Arc::new(TableDefinition::new(name, columns, Vec::new())), count: 0 }
    }

    /// The table has just these rows, each as often.
    pub fn rows(&mut self, name: &str, table: &Table, expected: &ir::Rows) -> Plan {
        const WEIGHT: Field = Field::plain("etlc_weight", Type::Int);
        let columns: Vec<_> = expected.columns.iter().map(|&position| &table.columns[position]).collect();
        let weighted = |values: Vec<Expr>, weight: i64| -> Vec<Item> {
            let named = values.into_iter().zip(&columns).map(|(value, declared)| value.named(declared));
            named.chain([int(weight).named(&WEIGHT)]).collect()
        };
        let stored = columns.iter().map(|declared| column::comparable(declared, T.col(declared)));
        let found = Source::table(&table.name, &T).select(weighted(stored.collect(), 1));
        let wanted = expected.rows.iter().map(|row| {
            let values = row.iter().zip(&columns).map(|(value, declared)| column::literal(declared, value));
            Select::values(weighted(values.collect(), -1))
        });
        let surplus = Expr::from(Aggregate::Sum.of([T.col(WEIGHT)]));
        let unmatched = Source::query(Query::union([found].into_iter().chain(wanted)), &T)
            .select([surplus.clone().named(&WEIGHT)])
            .group_by(columns.iter().map(|declared| T.col(declared)).collect())
            .having(surplus.unequal(int(0)));
        let mut plan = Plan::default();
        let wrong =
            learn(&mut plan.steps, Ident::plain("etlc_check"), count_rows(), Some(Source::query(unmatched, &T)));
        self.record(plan, name, wrong.equals(int(0)))
    }

    /// A script's first refusal has this code; with `None`, that it has no refusal.
    ///
    /// A real refusal would end the selftest. So this runs the script's own steps as far as that guard, notes which
    /// guard would have refused, and leaves out the writes, which all come after the guards.
    pub fn refusal(&mut self, name: &str, script: Plan, code: Option<&str>) -> Plan {
        let may_say = |guard: &Guard| code.is_none_or(|code| guard.code.is_some_and(|own| own.name() == code));
        let is_last = |(_, step): &(_, Statement)| matches!(step, Statement::Refuse(refusal) if refusal.guards.iter().any(may_say));
        let mut statements = script.steps.into_statements();
        statements.truncate(statements.iter().rposition(is_last).map_or(0, |last| last + 1));
        let mut plan = Plan { uses_time_zone: script.uses_time_zone, ..Plan::default() };
        // For each step of guards: 1 if the first that refuses has the code, 2 if it has another, or NULL.
        let mut outcomes = Vec::new();
        for (comment, statement) in statements {
            let Statement::Refuse(refusal) = &statement else {
                plan.steps.sql(comment.unwrap_or_default(), statement);
                continue;
            };
            let said =
                refusal.guards.iter().map(|guard| (guard.condition.clone(), int(if may_say(guard) { 1 } else { 2 })));
            outcomes.push(learn(
                &mut plan.steps,
                Ident::numbered("etlc_said", outcomes.len() + 1),
                Expr::Case(said.collect(), None),
                None,
            ));
        }
        let first = outcomes.into_iter().rfold(int(0), |later, outcome| outcome.or_else(later));
        self.record(plan, name, first.equals(int(code.is_some().into())))
    }

    fn record(&mut self, plan: Plan, name: &str, holds: Expr) -> Plan {
        self.count += 1;
        let rows = Query::from(Select::values([text(name).named(&NAME), flag(holds).named(&PASSED)]));
        let edits = vec![(comment("Record the outcome."), Edit::Insert(rows))];
        Plan { writes: vec![Write { table: self.table.clone(), edits }], ..plan }
    }

    /// Shows the checks that failed and the count of those that passed, and fails unless all have.
    pub fn verdict(&self) -> Plan {
        const OUTCOME: Field = Field::plain("outcome", Type::Text);
        let (rows, has_passed) = (Source::table(&self.table.name, &T), T.col(&PASSED).equals(int(1)));
        let failures = rows.clone().select([concat([text("FAILED: "), T.col(&NAME)]).named(&OUTCOME)]);
        let mut steps = Steps::default();
        let passed = learn(&mut steps, Ident::plain("etlc_verdict"), count_if(has_passed.clone()), Some(rows));
        let count = convert::show(passed.clone());
        let summary = concat([text("etlc selftest: "), count, text(format!(" of {} checks passed", self.count))]);
        let report = Query::union([failures.filter(!has_passed), Select::values([summary.clone().named(&OUTCOME)])]);
        steps.sql("", Statement::Show("outcome", report));
        steps.guard(Guard { code: None, condition: passed.unequal(int(self.count)), message: summary });
        Plan { steps, ..Plan::default() }
    }
}

/// Adds a step that works out one number, and returns the way to read it.
fn learn(steps: &mut Steps, group: Ident, value: Expr, from: Option<Source>) -> Expr {
    let mut facts = Facts::new(group);
    let outcome = facts.add("outcome", Type::BigInt, value);
    steps.sql("", facts.statement(from, TRUE));
    outcome
}
