//! `etlc import`

use std::{
    fs,
    io::Read,
    path::{Path, PathBuf},
};

use etlc_compiler::{
    ir::{Mode, Name},
    source::SourceFile,
};
use etlc_import::{
    Input, LiveTable, Options, Severity, limits,
    workbook::{self, Language},
};
use etlc_project::{Project, SETTINGS_FILE};
use miette::{IntoDiagnostic, Result, bail, miette};
use rayon::prelude::*;

use crate::{
    db::{Access, Address, catalog},
    disk,
    failure::{reported, usage},
    project, report,
};

#[derive(clap::Args)]
pub struct Args {
    /// Mapping sheets (.xlsx, .xls, .csv) and CREATE TABLE scripts (.sql)
    #[arg(value_name = "FILE", required_unless_present_any = ["db", "template"])]
    files: Vec<PathBuf>,
    /// The folder for the .etl files; with --template, the workbook [default: the current folder]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Replace files that exist and differ
    #[arg(long)]
    force: bool,
    /// Write an empty workbook to fill in [default: mapping.xlsx]
    #[arg(long, value_name = "FILE", num_args = 0..=1, conflicts_with_all = ["files", "db", "strategy"])]
    template: Option<Option<PathBuf>>,
    /// Give the template Chinese headers
    #[arg(long, requires = "template")]
    chinese: bool,
    /// Declare the tables of this database
    #[arg(long, value_name = "URL")]
    db: Option<String>,
    /// Only these of the database's tables, as in crm.*,ref.regions
    #[arg(long, value_name = "PATTERN", value_delimiter = ',', requires = "db")]
    tables: Vec<String>,
    /// Give each table of a script or a database a one-to-one target and a load with this strategy
    #[arg(long, value_name = "NAME")]
    strategy: Option<String>,
    /// The schema of those targets
    #[arg(long, value_name = "SCHEMA", default_value = "ods", requires = "strategy")]
    target_schema: String,
    /// The mode of sources for which no sheet gives one
    #[arg(long, value_parser = ["full", "incremental"])]
    mode: Option<String>,
    /// The encoding of CSV files and scripts, such as gbk [default: utf-8]
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
}

/// Warnings past this many are only counted.
const SHOWN_WARNINGS: usize = 50;

pub fn run(args: Args) -> Result<()> {
    let out = args.out.clone().unwrap_or_default();
    if let Some(file) = &args.template {
        return write_template(file.clone().unwrap_or(out), &args);
    }
    if out.is_file() {
        return Err(usage(format!("--out takes a folder, and {} is a file", out.display())));
    }
    // The output's own project if it has one, or else the current one.
    let has_settings = |project: &Project| project.root.join(SETTINGS_FILE).is_file();
    let nearest = out.ancestors().find(|folder| folder.is_dir());
    let project = Some(project::open(nearest)?).filter(has_settings).map_or_else(|| project::open(None), Ok)?;
    let settings = project.settings.import.clone().try_into();
    let options = Options {
        settings: settings.map_err(|error| miette!("etl.toml, [import]: {}", etlc_project::cause(&error)))?,
        encoding: args.encoding.clone(),
        mode: args.mode.as_ref().map(|mode| if mode == "full" { Mode::Full } else { Mode::Incremental }),
        copies: args.strategy.clone().map(|strategy| (strategy, args.target_schema.clone())),
        existing: files_in(&out)?,
        project: if has_settings(&project) { files_in(&project.root)? } else { Vec::new() },
    };
    let mut inputs = args.files.iter().map(|path| read_input(path)).collect::<Result<Vec<_>>>()?;
    if let Some(url) = &args.db {
        inputs.push(read_database(url, &args.tables, &project)?);
    }

    let mut imported = etlc_import::import(&inputs, &options);
    imported.problems.sort_by_key(|problem| std::cmp::Reverse(problem.severity));
    let count = |severity| imported.problems.iter().filter(|problem| problem.severity == severity).count();
    let warnings = count(Severity::Warning);
    imported.problems[..warnings.min(SHOWN_WARNINGS)].iter().for_each(|problem| eprintln!("{problem}"));
    if warnings > SHOWN_WARNINGS {
        eprintln!("warning: and {} more", warnings - SHOWN_WARNINGS);
    }
    imported.problems[warnings..].iter().for_each(|problem| eprintln!("{problem}"));
    if count(Severity::Fatal) > 0 {
        eprintln!("Nothing was written.");
        return Err(reported());
    }
    let files: Vec<_> = imported.files.iter().map(|(path, text)| (out.join(path), text.as_bytes())).collect();
    write_new(&files, args.force)?;
    eprintln!(
        "Imported {} and {} into {}",
        report::count(imported.tables, "table"),
        report::count(imported.loads, "load"),
        etlc_project::or_current(&out).display()
    );
    match count(Severity::Marked) {
        0 => Ok(()),
        marked => bail!("{marked} left to finish by hand; each is marked TODO in the output"),
    }
}

fn write_template(place: PathBuf, args: &Args) -> Result<()> {
    let is_file = place.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("xlsx"));
    let path = if is_file { place } else { place.join("mapping.xlsx") };
    let bytes =
        workbook::template(if args.chinese { Language::Chinese } else { Language::English }).into_diagnostic()?;
    write_new(&[(path.clone(), &bytes)], args.force)?;
    eprintln!("Wrote {}", path.display());
    Ok(())
}

/// Writes all the files, or none if one would replace another text without `force`.
fn write_new(files: &[(PathBuf, &[u8])], force: bool) -> Result<()> {
    let changed: Vec<_> =
        files.par_iter().filter(|(path, bytes)| !fs::read(path).is_ok_and(|old| old == *bytes)).collect();
    let in_the_way: Vec<_> = changed.iter().filter(|(path, _)| !force && path.symlink_metadata().is_ok()).collect();
    if let [(first, _), others @ ..] = &in_the_way[..] {
        let others = if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
        bail!(
            help = "give another --out, or --force to replace",
            "nothing was written: it would overwrite {}{others}",
            first.display()
        );
    }
    changed.par_iter().try_for_each(|(path, bytes)| disk::write(path, bytes))
}

/// The `.etl` files of a folder, by their paths within it.
fn files_in(folder: &Path) -> Result<Vec<SourceFile>> {
    if !etlc_project::or_current(folder).is_dir() {
        return Ok(Vec::new());
    }
    let project = Project { path: folder.to_owned(), root: folder.to_owned(), settings: Default::default() };
    let within = |file: SourceFile| {
        let path = Path::new(&*file.path);
        let path = path.strip_prefix(folder).unwrap_or(path).to_string_lossy().replace('\\', "/");
        SourceFile { path: path.into(), text: file.text }
    };
    Ok(project.read().into_diagnostic()?.into_iter().map(within).collect())
}

fn read_input(path: &Path) -> Result<Input> {
    if !path.is_file() {
        return Err(usage(match path.to_string_lossy() {
            // It may hold a password.
            url if url.contains("://") => "FILE is a sheet or a script; give a database with --db".to_owned(),
            path => format!("there is no file {path}"),
        }));
    }
    let mut bytes = Vec::new();
    fs::File::open(path)
        .and_then(|file| file.take(limits::FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(disk::cannot("read", path))?;
    Ok(Input::File { name: path.to_string_lossy().into_owned(), bytes })
}

fn read_database(url: &str, patterns: &[String], project: &Project) -> Result<Input> {
    let mut db = Address::parse(url, Path::new(""))?.connect(&project.root, Access::Read)?;
    let mut tables = catalog::tables(&mut *db)?;
    let runs_table = project::runs_table(&project.settings)?.table.text;
    let is_ours = |name: &String| name.starts_with(Name::RESERVED_PREFIX) || name.starts_with(runs_table.as_str());
    tables.retain(|table| !table.path.last().is_some_and(is_ours));
    // A MySQL server lists all its databases, and the URL names the one that is meant.
    if patterns.is_empty()
        && db.dialect_name() == "mysql"
        && let Some(schema) = catalog::current_schema(&mut *db)?
    {
        tables.retain(|table| table.path[0] == schema);
    }
    let matches = |pattern: &String, table: &LiveTable| {
        (0..table.path.len())
            .any(|start| is_match(&pattern.to_lowercase(), &table.path[start..].join(".").to_lowercase()))
    };
    if let Some(idle) = patterns.iter().find(|pattern| !tables.iter().any(|table| matches(pattern, table))) {
        return Err(usage(format!("the database has no table that matches `{idle}`")));
    }
    tables.retain(|table| patterns.is_empty() || patterns.iter().any(|pattern| matches(pattern, table)));
    Ok(Input::Live { tables, folds_to_lower: db.dialect_name() == "postgres" })
}

/// `*` stands for any text.
fn is_match(pattern: &str, name: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = name.strip_prefix(start).and_then(|name| name.strip_suffix(end));
    middle.split('*').fold(between, |name, part| Some(name?.split_once(part)?.1)).is_some()
}
