use etlc_compiler::{
    backend::{Backend, Options},
    check::Checked,
};
use miette::{IntoDiagnostic, Result};

use crate::{
    failure::{print, reported},
    project::{self, DialectArgs, ProjectArgs},
    report::{self, Finding, count},
};

#[derive(clap::Args)]
pub struct Args {
    /// How to print the problems
    #[arg(long, value_enum, default_value = "human")]
    format: Format,
    #[command(flatten)]
    dialects: DialectArgs,
    #[command(flatten)]
    project: ProjectArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Human,
    Json,
    Github,
    Sarif,
}

pub fn run(args: Args) -> Result<()> {
    let render = match args.format {
        Format::Human => None,
        Format::Json => Some(report::json as fn(&[Finding]) -> String),
        Format::Github => Some(report::for_github as _),
        Format::Sarif => Some(report::sarif as _),
    };
    let project = args.project.open()?;
    let dialects = args.dialects.resolve(&project.settings)?;
    let options = Options { runs_table: project::runs_table(&project.settings)?, ..Options::default() };
    let sources = project.read();
    if let (Err(error), Some(render)) = (&sources, render) {
        print(&render(&[Finding::unreadable(error)]))?;
    }
    let checked = project::check(&project, sources.into_diagnostic()?, !dialects.is_empty())?;
    // Freeing a large program takes time, and the process is about to end.
    let Checked { files, diagnostics, program, .. } = Box::leak(Box::new(checked));
    if let Some(program) = program {
        diagnostics.extend(dialects.iter().flat_map(|&dialect| Backend::new(program, dialect, &options).check()));
    }

    match render {
        Some(render) => print(&render(&Finding::all(files, diagnostics)))?,
        None => report::for_humans(files, diagnostics),
    }
    let program =
        program.as_ref().filter(|_| !diagnostics.iter().any(|found| found.is_error())).ok_or_else(reported)?;
    if render.is_none() {
        eprintln!("Checked {} and {}.", count(program.loads.len(), "load"), count(program.tables.len(), "table"));
    }
    Ok(())
}
