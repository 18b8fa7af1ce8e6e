//! Collects the steps and writes of one script.

use std::sync::Arc;

use super::{Facts, Job};
use crate::dialect::Engine;
use crate::ir::{Load, Program, Table, Type};
use crate::lower::{self, Lowerer};
use crate::plan::{Action, Edit, Plan, Step, Write};
use crate::sql::{
    Expr, Guard, Ident, Op, Query, Select, Source, Stage, TableDefinition, call, case, concat, int, text, when,
};

/// What all the scripts of one build have in common.
pub struct Setting<'a> {
    pub program: &'a Program,
    pub engine: &'static Engine,
    pub files: Option<&'static dyn crate::dialect::files::Files>,
    pub run_log: Arc<TableDefinition>,
}

pub struct Planner<'a> {
    pub setting: &'a Setting<'a>,
    pub load: &'a Load,
    pub lower: Lowerer<'a>,
    pub plan: Plan,
}

impl<'a> Planner<'a> {
    pub fn new(setting: &'a Setting<'a>, load: &'a Load) -> Self {
        Self { setting, load, lower: Lowerer::new(setting.program, setting.engine), plan: Plan::default() }
    }

    pub fn job(&mut self, position: usize) -> Job<'_, 'a> {
        Job::new(self, position)
    }

    pub fn finish(mut self) -> Plan {
        let program = self.setting.program;
        let mut targets: Vec<&Table> = self.load.outputs.iter().map(|output| &program[output.table]).collect();
        // Loads that take their locks in one order cannot deadlock.
        targets.sort_by_cached_key(|table| crate::storage::logged_table_name(&table.name));
        self.plan.locks = targets.iter().map(|table| table.name.clone()).collect();
        let has_zone =
            |table: &Table| !table.sql.is_empty() || table.columns.iter().any(|column| column.ty == Type::TimestampTz);
        let mut tables = self.load.reads.iter().map(|&id| &program[id]).chain(targets);
        self.plan.uses_time_zone = self.lower.saw_time_zone || tables.any(has_zone);
        self.plan
    }

    /// An empty comment continues the step before.
    pub fn step(&mut self, comment: impl Into<String>, action: Action) {
        self.plan.steps.append(&mut self.lower.needed_steps);
        let comment = Some(comment.into()).filter(|comment| !comment.is_empty());
        self.plan.steps.push(Step { comment, action });
    }

    pub fn stage(&mut self, comment: impl Into<String>, name: &Ident, query: impl Into<Query>) {
        self.step(comment, Action::Stage(Stage::new(name, query)));
    }

    /// Facts that need no `from`.
    pub fn learn(&mut self, comment: impl Into<String>, facts: Facts) {
        if !facts.items.is_empty() {
            self.step(comment, Action::Facts(facts.group, Select::values(facts.items).into()));
        }
    }

    /// Facts about the one row, or aggregates over the rows, that meet the condition.
    pub fn learn_from(&mut self, comment: impl Into<String>, facts: Facts, source: Source, condition: Expr) {
        if !facts.items.is_empty() {
            self.step(comment, Action::Facts(facts.group, source.select(facts.items).filter(condition).into()));
        }
    }

    pub fn guard(&mut self, guard: Guard) {
        match self.plan.steps.last_mut() {
            _ if guard.condition.is_false() => {}
            Some(Step { action: Action::Refuse(guards), .. }) => guards.push(guard),
            _ => self.step("", Action::Refuse(vec![guard])),
        }
    }

    /// A refusal that concerns the load as a whole.
    pub fn refuse_load(&mut self, code: &str, condition: Expr, cause: impl IntoIterator<Item = Expr>) {
        let targets = self.load.outputs.iter().map(|output| self.setting.program[output.table].name.to_string());
        let opening = format!("{code}: load {} into {}: ", self.load.name, targets.collect::<Vec<_>>().join(", "));
        self.guard(Guard { condition, message: concat([text(opening)].into_iter().chain(cause)) });
    }

    pub fn edit(&mut self, table: &Arc<TableDefinition>, comment: impl Into<String>, edit: Edit) {
        match self.plan.writes.iter_mut().find(|write| write.table.name == table.name) {
            Some(write) => write.edits.push((comment.into(), edit)),
            None => self.plan.writes.push(Write { table: table.clone(), edits: vec![(comment.into(), edit)] }),
        }
    }

    pub fn read_run_date(&mut self) {
        const GIVEN: Ident = Ident::plain("given");
        const P: Ident = Ident::plain("p");
        let given = P.col(&GIVEN);
        let part = |start, length| given.clone().apply(Op::Substring(start, length));
        let dashed = concat([part(1, 4), text("-"), part(5, 2), text("-"), part(7, 2)]);
        let spelt = case([(given.clone().apply(Op::Length).equals(int(8)), dashed)], given.clone());
        let parsed =
            when(given.clone().apply(Op::Resembles(Type::Timestamp)), given.convert(Type::Text, Type::Timestamp));
        let mut rows = Source::query(Select::values([Expr::RunParameter.named(&GIVEN)]), &P);
        for item in [spelt.named(&GIVEN), parsed.named(&lower::RUN_TIME)] {
            rows = Source::query(rows.select([item]), &P);
        }
        let time = P.col(&lower::RUN_TIME);
        let items = vec![
            time.clone().into(),
            time.convert(Type::Timestamp, Type::Date).named(&lower::RUN_DATE),
            call(Op::Now, []).named(&lower::NOW),
        ];
        self.learn_from("Read the run date.", Facts { group: lower::RUN, items }, rows, crate::sql::TRUE);
        let advice = "give the run date as 2024-03-01, 20240301 or 2024-03-01 10:30:00";
        self.refuse_load("ETL_BAD_RUN_DATE", lower::run_time().null(), [text(advice)]);
    }
}
