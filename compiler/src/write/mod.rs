//! Mechanisms: how a plan becomes statements on an engine.

mod in_place;

use crate::dialect::Engine;
use crate::plan::{Action, Plan};
use crate::sql::{Session, Statement, Temporary};

/// Statements, each under the comment that starts a step or under none.
pub type Statements = Vec<(Option<String>, Statement)>;

pub fn statements(plan: Plan, engine: &Engine) -> Statements {
    let writes = !plan.writes.is_empty();
    let session = Session { locks: plan.locks, writes, creates_tables: false, uses_time_zone: plan.uses_time_zone };
    let mut statements = vec![(None, Statement::Begin(session))];
    let mut temporary = Vec::new();
    for step in plan.steps {
        let statement = match step.action {
            Action::Stage(stage) => {
                temporary.push((stage.name.clone(), if stage.is_view { Temporary::View } else { Temporary::Table }));
                Statement::Stage(stage)
            }
            Action::Facts(name, query) => {
                temporary.push((name.clone(), Temporary::Facts));
                Statement::Facts(name, query)
            }
            Action::Refuse(guards) => Statement::Refuse(guards),
            Action::Show(label, query) => Statement::Show(label, query),
        };
        statements.push((step.comment, statement));
    }
    for write in plan.writes {
        in_place::write(write, engine, &mut statements);
    }
    statements.push((writes.then(|| "Commit.".to_owned()), Statement::End { commit: writes, temporary }));
    statements
}
