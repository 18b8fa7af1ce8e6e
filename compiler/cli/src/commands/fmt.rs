use std::{
    io::Read,
    path::{Path, PathBuf},
};

use etlc_compiler::{
    diagnostic::Diagnostic,
    source::{FileId, SourceFile},
};
use etlc_grammar::limits::MAX_FILE_BYTES;
use miette::{IntoDiagnostic, Result, WrapErr};
use rayon::prelude::*;

use crate::{
    disk,
    failure::{print, reported, usage},
    project,
    report::{self, count},
};

#[derive(clap::Args)]
pub struct Args {
    /// Folders or .etl files, or - to format standard input [default: the current project]
    paths: Vec<PathBuf>,
    /// Change nothing; list the files that would change, and fail if there are any
    #[arg(long)]
    check: bool,
}

enum Outcome {
    Tidy,
    Changed,
    Broken(SourceFile, Vec<Diagnostic>),
}

pub fn run(args: Args) -> Result<()> {
    if args.paths.iter().any(|path| path.as_os_str() == "-") {
        return if args.paths.len() == 1 { filter(args.check) } else { Err(usage("give either - or paths, not both")) };
    }
    let mut paths = Vec::new();
    for given in args.paths.iter().map(|path| Some(path.as_path())).chain(args.paths.is_empty().then_some(None)) {
        paths.extend(project::open(given)?.paths().into_diagnostic()?);
    }
    paths.sort();
    paths.dedup();
    let outcomes: Vec<_> = paths.par_iter().map(|path| format_file(path, args.check)).collect();

    let (mut changed, mut failed) = (0, 0);
    for (path, outcome) in paths.iter().zip(outcomes) {
        match outcome {
            Ok(Outcome::Tidy) => {}
            Ok(Outcome::Changed) => {
                changed += 1;
                print(&format!("{}\n", path.display()))?;
            }
            Ok(Outcome::Broken(source, errors)) => {
                failed += 1;
                report::for_humans(&[source], &errors);
            }
            Err(error) => {
                failed += 1;
                eprint!("{error:?}");
            }
        }
    }
    let verb = if args.check { "would change" } else { "changed" };
    let left = if failed > 0 { format!("; {failed} could not be formatted") } else { String::new() };
    eprintln!("{changed} of {} {verb}{left}.", count(paths.len(), "file"));
    if failed > 0 || args.check && changed > 0 { Err(reported()) } else { Ok(()) }
}

fn format_file(path: &Path, only_check: bool) -> Result<Outcome> {
    let text = etlc_project::read_text(path).into_diagnostic()?;
    match format(&text) {
        Ok(tidy) if tidy == text => Ok(Outcome::Tidy),
        Ok(_) if only_check => Ok(Outcome::Changed),
        Ok(tidy) => disk::write(path, tidy).map(|()| Outcome::Changed),
        Err(errors) => {
            Ok(Outcome::Broken(SourceFile { path: path.to_string_lossy().into(), text: text.into() }, errors))
        }
    }
}

fn filter(only_check: bool) -> Result<()> {
    let mut text = String::new();
    let mut input = std::io::stdin().take(MAX_FILE_BYTES as u64 + 1);
    input.read_to_string(&mut text).into_diagnostic().wrap_err("cannot read standard input")?;
    match format(&text) {
        Ok(tidy) if only_check => (tidy == text).then_some(()).ok_or_else(reported),
        Ok(tidy) => print(&tidy),
        Err(errors) => {
            report::for_humans(&[SourceFile { path: "<stdin>".into(), text: text.into() }], &errors);
            Err(reported())
        }
    }
}

fn format(text: &str) -> Result<String, Vec<Diagnostic>> {
    etlc_grammar::format(text)
        .map_err(|errors| errors.iter().map(|error| Diagnostic::of_syntax(FileId(0), error)).collect())
}
