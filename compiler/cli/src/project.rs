//! The options that choose and configure a project, and the way from them to a checked program.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use clap::builder::PossibleValuesParser;
use etlc_compiler::{
    backend::{Backend, Options},
    check::{self, Checked},
    diagnostic::Diagnostic,
    dialect::{self, Dialect},
    ir::{Name, Program, TableName},
    source::SourceFile,
};
use etlc_project::{Project, Settings, or_current};
use miette::{IntoDiagnostic, Result, bail};

use crate::{
    db::Address,
    driver::{ANY_DATE, Compiler},
    failure::{reported, usage},
    report,
};

#[derive(clap::Args)]
pub struct ProjectArgs {
    /// A folder of .etl files, or one file [default: the current project]
    pub path: Option<PathBuf>,
    /// Use this profile of etl.toml
    #[arg(long, env = "ETLC_PROFILE", value_name = "NAME", help_heading = "Project options")]
    profile: Option<String>,
    /// Give a param a value
    #[arg(long = "set", value_name = "PARAM=VALUE", value_parser = pair, help_heading = "Project options")]
    params: Vec<(String, String)>,
    /// Use another schema in place of a declared one, as in dw=dw_dev
    #[arg(long = "schema", value_name = "OLD=NEW", value_parser = pair, help_heading = "Project options")]
    schemas: Vec<(String, String)>,
    /// The table that records the runs [default: etl_runs]
    #[arg(long, value_name = "TABLE", help_heading = "Project options")]
    runs_table: Option<String>,
}

/// A project without errors.
pub struct Compiled {
    /// Its settings have the profile and the command line's options on top.
    pub project: Project,
    pub files: Vec<SourceFile>,
    pub program: Program,
}

impl ProjectArgs {
    /// Finds the project, and puts the profile and the options on top of its settings.
    pub fn open(&self) -> Result<Project> {
        let mut project = open(self.path.as_deref())?;
        let settings = &mut project.settings;
        if let Some(name) = self.profile.as_ref().filter(|name| !name.is_empty()) {
            let Some(profile) = settings.profiles.remove(name) else {
                let known: Vec<_> = settings.profiles.keys().map(String::as_str).collect();
                let known = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
                return Err(usage(format!("there is no profile `{name}`; etl.toml has {known}")));
            };
            settings.overlay(profile);
        }
        settings.overlay(Settings {
            params: self.params.iter().cloned().collect(),
            schemas: self.schemas.iter().cloned().collect(),
            runs_table: self.runs_table.clone(),
            ..Settings::default()
        });
        Ok(project)
    }

    pub fn compile(&self) -> Result<Compiled> {
        compile(self.open()?)
    }
}

#[derive(clap::Args)]
pub struct DialectArgs {
    /// The engines to compile for [default: those in etl.toml]
    #[arg(long = "dialect", short, value_name = "DIALECT", value_delimiter = ',', ignore_case = true)]
    #[arg(value_parser = PossibleValuesParser::new(dialect::ALL.iter().map(|dialect| dialect.name())))]
    dialects: Vec<String>,
}

impl DialectArgs {
    pub fn resolve(&self, settings: &Settings) -> Result<Vec<&'static dyn Dialect>> {
        let mut seen = HashSet::new();
        let names = if self.dialects.is_empty() { &settings.dialects } else { &self.dialects };
        names.iter().filter(|name| seen.insert(name.to_lowercase())).map(|name| dialect(name)).collect()
    }
}

pub fn dialect(name: &str) -> Result<&'static dyn Dialect> {
    dialect::find(name).ok_or_else(|| usage(format!("there is no dialect `{name}`")))
}

impl Compiled {
    /// Prints what the dialects cannot do, and fails if there is any such thing.
    pub fn backends(&self, dialects: &[&'static dyn Dialect], options: &Options) -> Result<Vec<Backend<'_>>> {
        let backends: Vec<_> = dialects.iter().map(|&dialect| Backend::new(&self.program, dialect, options)).collect();
        let diagnostics: Vec<_> = backends.iter().flat_map(Backend::check).collect();
        report::for_humans(&self.files, &diagnostics);
        if diagnostics.iter().any(Diagnostic::is_error) { Err(reported()) } else { Ok(backends) }
    }

    /// As [`Self::backends`], for scripts that a driver runs.
    pub fn compiler(&self, address: &Address) -> Result<Compiler<'_>> {
        let (dialect, runs_table) = (dialect(address.dialect_name())?, runs_table(&self.project.settings)?);
        let compiler = Compiler { program: &self.program, dialect, runs_table };
        self.backends(&[dialect], &compiler.options(ANY_DATE))?;
        Ok(compiler)
    }
}

/// Checks the project and prints its diagnostics. Fails if one is an error.
pub fn compile(project: Project) -> Result<Compiled> {
    let Checked { files, diagnostics, program, .. } = check(&project, project.read().into_diagnostic()?)?;
    report::for_humans(&files, &diagnostics);
    Ok(Compiled { project, files, program: program.ok_or_else(reported)? })
}

/// Finds a project, with the settings of its `etl.toml`.
pub fn open(path: Option<&Path>) -> Result<Project> {
    if let Some(path) = path.filter(|path| !path.exists()) {
        return Err(usage(match path.to_string_lossy() {
            // It may hold a password.
            url if url.contains("://") => "PATH is the project's folder; give a database with --db".to_owned(),
            path => format!("there is no file or folder {path}"),
        }));
    }
    Project::open(path).into_diagnostic()
}

/// Checks the project's files, with its params and schemas.
pub fn check(project: &Project, files: Vec<SourceFile>) -> Result<Checked> {
    if files.is_empty() {
        bail!(
            help = "`etlc init` starts a project",
            "there are no .etl files in {}",
            or_current(&project.path).display()
        );
    }
    let mut checked = check::check(files, &project.settings.param_values());
    if !checked.param_errors.is_empty() {
        return Err(usage(checked.param_errors.join("\n")));
    }
    if let Some(program) = &mut checked.program {
        move_schemas(&project.settings, program)?;
    }
    Ok(checked)
}

/// The table that records the runs, in the schema that the settings give it.
pub fn runs_table(settings: &Settings) -> Result<TableName> {
    let mut name = declared_runs_table(settings)?;
    move_table(&schema_moves(settings)?, &mut name);
    Ok(name)
}

fn declared_runs_table(settings: &Settings) -> Result<TableName> {
    let mut qualifiers = dotted(settings.runs_table.as_deref().unwrap_or("etl_runs"))?;
    let table = qualifiers.pop().expect("a name has a part");
    Ok(TableName { qualifiers, table })
}

type Move = (Vec<Name>, Vec<Name>);

fn schema_moves(settings: &Settings) -> Result<Vec<Move>> {
    settings.schemas.iter().map(|(old, new)| Ok((dotted(old)?, dotted(new)?))).collect()
}

/// Returns the position of the move that applied.
fn move_table(moves: &[Move], name: &mut TableName) -> Option<usize> {
    let start = |old: &[Name]| {
        let start = name.qualifiers.len().checked_sub(old.len())?;
        let same = |(a, b): (&Name, &Name)| a.text.to_lowercase() == b.text.to_lowercase();
        name.qualifiers[start..].iter().zip(old).all(same).then_some(start)
    };
    let (start, found) = moves.iter().enumerate().filter_map(|(index, (old, _))| Some((start(old)?, index))).min()?;
    let new = &moves[found].1;
    // A new name that has a catalog takes the place of the declared catalog too.
    name.qualifiers.splice(if new.len() > 1 { 0 } else { start }.., new.iter().cloned());
    Some(found)
}

fn move_schemas(settings: &Settings, program: &mut Program) -> Result<()> {
    let moves = schema_moves(settings)?;
    if moves.is_empty() {
        return Ok(());
    }
    let mut runs_table = declared_runs_table(settings)?;
    let mut used = vec![false; moves.len()];
    let mut seen = HashSet::new();
    for name in program.tables.iter_mut().map(|table| &mut table.name).chain([&mut runs_table]) {
        if let Some(index) = move_table(&moves, name) {
            used[index] = true;
        }
        if !seen.insert(name.to_string().to_lowercase()) {
            return Err(usage(format!("with these schemas, two tables would both be {name}")));
        }
    }
    // A misspelt schema would leave the loads pointing at the real tables.
    match settings.schemas.keys().zip(used).find(|(_, used)| !used) {
        Some((schema, _)) => Err(usage(format!("no table is in the schema `{schema}`, so it cannot be replaced"))),
        None => Ok(()),
    }
}

/// Reads `a.b` or `"A b".c`.
fn dotted(text: &str) -> Result<Vec<Name>> {
    let mut in_quotes = false;
    let parts = text.split(|character| {
        in_quotes ^= character == '"';
        character == '.' && !in_quotes
    });
    let name = |part: &str| match part.strip_prefix('"').and_then(|part| part.strip_suffix('"')) {
        Some(inner) if !inner.is_empty() && !inner.contains(char::is_control) => {
            Ok(Name { text: inner.replace("\"\"", "\"").into(), quoted: true })
        }
        _ if !part.is_empty() && part.chars().all(|c| c.is_alphanumeric() || c == '_') => Ok(Name::bare(part)),
        _ => Err(usage(format!("`{text}` is not a name; use letters, digits and `_`, or double quotes"))),
    };
    parts.map(|part| name(part.trim())).collect()
}

pub fn pair(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE")?;
    Ok((name.trim().to_owned(), value.to_owned()))
}
