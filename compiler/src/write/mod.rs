//! Mechanisms: how a plan becomes statements on an engine.

mod in_place;
mod merge;
mod overwrite;
pub mod stepwise;

use crate::dialect::{Engine, Writing};
use crate::plan::{Action, Plan, Step};
use crate::sql::{Session, Statement, Temporary};

/// Statements, each under the comment that starts a step or under none.
pub type Statements = Vec<(Option<String>, Statement)>;

pub fn statements(plan: Plan, engine: &Engine) -> Statements {
    if engine.writing != Writing::InPlace {
        return stepwise::unjournaled(plan, engine);
    }
    let writes = !plan.writes.is_empty();
    let session = Session { locks: plan.locks, writes, uses_time_zone: plan.uses_time_zone, ..Session::default() };
    let mut statements = vec![(None, Statement::Begin(session))];
    let mut temporary = Vec::new();
    let mut take = |step: Step| {
        let statement = match step.action {
            Action::Stage(stage) => {
                temporary.push((stage.name.clone(), if stage.is_view { Temporary::View } else { Temporary::Table }));
                Statement::Stage(stage)
            }
            Action::Facts(name, query) => {
                temporary.push((name.clone(), Temporary::Facts));
                Statement::Facts(name, query)
            }
            Action::Transfer(transfer) => {
                temporary.extend(transfer.stage().map(|name| (name.clone(), Temporary::Table)));
                Statement::Transfer(transfer)
            }
            Action::Refuse(guards) => Statement::Refuse(guards),
            Action::Loops(are_allowed) => Statement::Loops(are_allowed),
            Action::Show(label, query) => Statement::Show(label, query),
        };
        (step.comment, statement)
    };
    statements.extend(plan.steps.into_iter().map(&mut take));
    let unloads: Vec<_> = plan.unloads.into_iter().map(take).collect();
    for write in plan.writes {
        in_place::write(write, engine, &mut statements);
    }
    statements.extend(unloads);
    statements.push((writes.then(|| "Commit.".to_owned()), Statement::End { commit: writes, temporary }));
    statements
}
