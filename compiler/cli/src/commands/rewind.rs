use etlc_compiler::{backend::Backend, ir::LoadId};
use miette::{Result, bail};

use crate::{
    db::{Access, Database, DbArgs},
    driver,
    failure::usage,
    progress::{self, status},
    project::ProjectArgs,
    run_date::Moment,
    select,
};

#[derive(clap::Args)]
#[group(id = "loads", required = true, args = ["select", "all"])]
pub struct Args {
    /// Discard what the runs from this date on wrote
    #[arg(long, visible_alias = "run-date", value_name = "DATE")]
    from: Moment,
    /// These loads or targets; NAME+ adds what depends on it
    #[arg(long, short, value_name = "LOAD", value_delimiter = ',')]
    select: Vec<String>,
    /// Every load that has a rewind
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    db: DbArgs,
    #[command(flatten)]
    project: ProjectArgs,
}

pub fn run(args: Args) -> Result<()> {
    let compiled = args.project.compile()?;
    let loads = select::loads(&compiled.program, &args.select)?;
    let address = args.db.address(&compiled.project)?;
    let compiler = compiled.compiler(&address)?;
    let database = &mut *address.connect(&compiled.project.root, Access::Read)?;
    let from = args.from.to_string();
    compiler.with(&from, |backend| rewind(backend, database, &loads, &from))
}

/// Dependants go first, so that no table is ever ahead of what it was made from.
fn rewind(backend: &Backend, database: &mut dyn Database, loads: &[LoadId], from: &str) -> Result<()> {
    let scripts: Vec<_> =
        loads.iter().rev().map(|&load| (&*backend.program[load].name.text, backend.rewind(load))).collect();
    if scripts.iter().all(|(_, script)| script.is_none()) {
        return Err(usage("none of these loads has a rewind: their rows do not say which run wrote them"));
    }
    for (name, script) in scripts {
        match script.map(|script| progress::timed(name.to_owned(), || driver::run(database, &script))) {
            None => status("skipped", name, "has no rewind")?,
            Some((Ok(_), time)) => status("ok", name, &format!("rewound from {from}  ({time})"))?,
            Some((Err(said), _)) => bail!("{name} cannot be rewound: {said}"),
        }
    }
    Ok(())
}
