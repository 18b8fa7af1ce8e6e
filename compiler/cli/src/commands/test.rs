use std::{collections::BTreeMap, path::PathBuf, time::Instant};

use etlc_compiler::{
    ir::Test,
    source::{SourceFile, Span},
    testing,
};
use miette::{Result, bail};
use rayon::prelude::*;

use crate::{
    db::Address,
    disk,
    failure::{print, usage},
    junit::{self, Case},
    progress::status,
    project::ProjectArgs,
    report::count,
    sandbox::Sandbox,
};

#[derive(clap::Args)]
pub struct Args {
    /// Only the tests with this text in their name
    #[arg(long, short = 'k', visible_alias = "select", short_alias = 's', value_name = "TEXT")]
    filter: Vec<String>,
    /// Run on this engine, in scratch schemas or a scratch file [default: SQLite, in memory]
    #[arg(long, value_name = "URL")]
    db: Option<String>,
    /// Write a JUnit XML report
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    #[command(flatten)]
    project: ProjectArgs,
}

pub fn run(args: Args) -> Result<()> {
    let compiled = args.project.compile()?;
    let program = &compiled.program;
    let is_wanted = |test: &&Test| {
        args.filter.is_empty()
            || args.filter.iter().any(|text| test.name.text.to_lowercase().contains(&text.to_lowercase()))
    };
    let tests: Vec<_> = program.tests.iter().filter(is_wanted).collect();
    if tests.is_empty() && !args.filter.is_empty() {
        return Err(usage(format!("no test has `{}` in its name", args.filter.join("` or `"))));
    }
    let address = Address::parse(args.db.as_deref().unwrap_or("sqlite:"), &compiled.project.root)?.scratch();

    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (position, &test) in tests.iter().enumerate() {
        groups.entry(testing::stand_ins(program, test)).or_default().push((position, test));
    }
    let mut cases = Vec::new();
    for (stand_ins, tests) in groups {
        let sandbox = Sandbox::new(&compiled, &stand_ins, &address)?;
        let play = |&(position, test): &(usize, &Test)| {
            let start = Instant::now();
            let failure =
                sandbox.play(test)?.err().map(|failure| (place(&compiled.files, failure.span), failure.message));
            let file = compiled.files[test.span.file.0 as usize].path.to_string();
            let case = Case { name: test.name.to_string(), file, time: start.elapsed(), failure };
            Ok((position, case))
        };
        let played: Result<Vec<_>> =
            if address.is_server() { tests.iter().map(play).collect() } else { tests.par_iter().map(play).collect() };
        cases.extend(played?);
    }
    cases.sort_by_key(|(position, _)| *position);
    let cases: Vec<_> = cases.into_iter().map(|(_, case)| case).collect();

    for case in &cases {
        match &case.failure {
            None => status("ok", &case.name, "")?,
            Some((place, message)) => status("FAILED", &case.name, &format!("at {place}\n{message}"))?,
        }
    }
    if let Some(file) = &args.junit {
        disk::write(file, junit::report(address.dialect_name(), &cases))?;
    }
    match cases.iter().filter(|case| case.failure.is_some()).count() {
        0 => print(&format!("{} passed on {}.\n", count(cases.len(), "test"), address.dialect_name())),
        failed => bail!("{failed} of {} failed on {}", count(cases.len(), "test"), address.dialect_name()),
    }
}

/// `file:line: the step's first line`.
fn place(files: &[SourceFile], span: Span) -> String {
    let SourceFile { path, text } = &files[span.file.0 as usize];
    let line = text[..span.start as usize].matches('\n').count() + 1;
    let step = text[span.start as usize..span.end as usize].split(['\n', '{']).next().unwrap_or_default();
    format!("{path}:{line}: {}", step.trim())
}
