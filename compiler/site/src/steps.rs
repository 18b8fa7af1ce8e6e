//! A script as the steps of a flow diagram. Each comment in the script starts one.

use etlc_compiler::backend::{Script, Statement, StatementKind};
use serde::Serialize;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Session,
    Stage,
    Guard,
    Write,
}

#[derive(Serialize)]
pub struct Step {
    kind: Kind,
    title: String,
    /// The codes with which it can refuse the run.
    refusals: Vec<String>,
    sql: String,
}

pub fn steps(script: &Script) -> Vec<Step> {
    let groups: Vec<_> = script.statements.chunk_by(|_, next| next.comment.is_none()).collect();
    let step = |(index, statements): (usize, &&[Statement])| {
        let ending = |statement: &Statement| if statement.kind == StatementKind::Client { "\n" } else { ";\n" };
        let sql: String = statements.iter().flat_map(|statement| [&statement.text, ending(statement)]).collect();
        let refusals = refusals(&sql);
        let kind = match &statements[0].comment {
            None => Kind::Session,
            _ if statements.iter().any(writes) => Kind::Write,
            _ if index + 1 == groups.len() => Kind::Session,
            _ if !refusals.is_empty() => Kind::Guard,
            _ => Kind::Stage,
        };
        let title = statements[0].comment.clone().unwrap_or_else(|| "Begin.".into());
        Step { kind, title, refusals, sql: sql.trim_end().to_owned() }
    };
    groups.iter().enumerate().map(step).collect()
}

fn refusals(sql: &str) -> Vec<String> {
    let mut codes = Vec::new();
    for (start, _) in sql.match_indices("'ETL_") {
        let code: String = sql[start + 1..].chars().take_while(|c| c.is_ascii_uppercase() || *c == '_').collect();
        if !codes.contains(&code) {
            codes.push(code);
        }
    }
    codes
}

/// Whether a statement changes a stored table. Those have quoted names, and a run's own tables do not.
fn writes(statement: &Statement) -> bool {
    let first_line = statement.text.lines().next().unwrap_or_default();
    let is_change = ["insert", "update", "delete", "merge", "truncate"].iter().any(|verb| first_line.starts_with(verb));
    is_change && first_line.contains(['"', '`', '['])
}
