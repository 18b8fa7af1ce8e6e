//! Sources that are read from files, and targets that are unloaded to them.

mod csv;
mod unload;
mod value;

use std::ops::Deref;

pub use self::unload::unload;
use crate::diagnostic::{Diagnostic, codes};
use crate::dialect::Dialect;
use crate::dialect::files::{FileOp, Files, PATH, template};
use crate::ir::{File, FileFormat, Mode, PathPart, Role, Table, Type};
use crate::lower::{self, column};
use crate::plan::{Action, Step};
use crate::sql::{Expr, Ident, Op, Query, Rows, Source, Stage, TRUE, Transfer, concat, text};

/// What a dialect cannot do with a table's file.
pub fn check(table: &Table, dialect: &dyn Dialect) -> Option<Diagnostic> {
    let file = table.file.as_deref()?;
    let is_target = table.role == Role::Target;
    let verb = if is_target { "write" } else { "read" };
    let lacks_encoding = |files: &dyn Files, name: &&str| files.encoding(name, is_target).is_none();
    let (what, help) = match dialect.files() {
        None if is_target => ("files".to_owned(), "export the table with the engine's own tools"),
        None => ("files".to_owned(), "load the file into a table with the engine's own tools, and declare that table"),
        Some(files) if file.format == FileFormat::Parquet && files.spell(FileOp::Parquet).is_none() => {
            ("Parquet files".to_owned(), "use CSV, or the duckdb dialect")
        }
        Some(_) if is_target && file.delimiter.is_some_and(|delimiter| !delimiter.is_ascii()) => {
            ("a delimiter beyond ASCII".to_owned(), "choose another delimiter")
        }
        Some(files) => {
            let encoding = file.encoding.as_deref().filter(|name| lacks_encoding(files, name))?;
            (format!("the encoding '{encoding}'"), "use UTF-8; `iconv` converts files")
        }
    };
    let mut diagnostic =
        Diagnostic::new(codes::UNSUPPORTED, file.span, format!("{} cannot {verb} {what}", dialect.name()));
    diagnostic.help(help);
    Some(diagnostic)
}

/// The steps that stage a file source's rows, and their stage. `number` tells it from the load's other files.
pub fn stage(
    load: &str,
    table: &Table,
    number: usize,
    files: Option<&'static dyn Files>,
) -> Option<(Ident, Vec<Step>)> {
    let reader = Reader { job: Job::new(table, number, files).filter(|_| table.role == Role::Source)?, load };
    let mut actions = Vec::new();
    let rows = match reader.file.format {
        FileFormat::Csv => reader.csv(&mut actions),
        FileFormat::Parquet => reader.parquet(),
    };
    let name = reader.name("");
    actions.push(staged(&name, rows));
    Some((name, steps(format!("Read {} from {}.", table.name, reader.file.pattern()), actions)))
}

/// For an incremental source with a file a day: the steps that look for files dated after `last` and before the run
/// date, and a path that they find.
pub fn skipped(
    table: &Table,
    stage: impl Fn() -> Ident,
    last: &Expr,
    files: Option<&'static dyn Files>,
) -> Option<(Vec<Step>, Expr)> {
    const D: Ident = Ident::plain("d");
    let job = Job::new(table, 0, files)?;
    if table.role == Role::Target || table.mode == Mode::Full || !job.file.is_dated() {
        return None;
    }
    let stage = stage();
    let paths = Ident::Plain(format!("{}_paths", stage.text()).into());
    let days = job.rows(FileOp::DaysBetween, [last.clone(), lower::run_date()], &D);
    let candidates = staged(&paths, days.select([job.path_on(&D.col(&Ident::plain("day"))).named(&PATH)]));
    let first = Source::stage(&stage, &D).aggregate(D.col(&PATH).apply(Op::Min), TRUE);
    let comment = format!("Look for files of {} that this run would skip.", table.name);
    Some((steps(comment, [candidates, Action::Transfer(Transfer::Probe { stage, paths })]), first))
}

/// One table's file, on one engine.
struct Job<'a> {
    table: &'a Table,
    file: &'a File,
    number: usize,
    files: &'static dyn Files,
}

struct Reader<'a> {
    job: Job<'a>,
    load: &'a str,
}

impl<'a> Deref for Reader<'a> {
    type Target = Job<'a>;

    fn deref(&self) -> &Job<'a> {
        &self.job
    }
}

impl<'a> Job<'a> {
    fn new(table: &'a Table, number: usize, files: Option<&'static dyn Files>) -> Option<Self> {
        Some(Self { table, file: table.file.as_deref()?, number, files: files? })
    }

    fn name(&self, suffix: &str) -> Ident {
        let kind = if self.table.role == Role::Target { "unload" } else { "file" };
        Ident::Plain(format!("etlc_{kind}{}{suffix}", self.number).into())
    }

    fn path(&self) -> Expr {
        self.path_on(&lower::run_date())
    }

    fn path_on(&self, day: &Expr) -> Expr {
        concat(self.file.path.iter().map(|part| match part {
            PathPart::Text(part) => text(part.clone()),
            PathPart::IsoDate => day.clone().convert(Type::Date, Type::Text),
            PathPart::CompactDate => day.clone().apply(Op::FormatCompactDate),
        }))
    }

    /// The declared one, or else the one that the file's name suggests.
    fn delimiter(&self) -> char {
        let is_tabbed = self.file.pattern().to_ascii_lowercase().ends_with(".tsv");
        self.file.delimiter.unwrap_or(if is_tabbed { '\t' } else { ',' })
    }

    fn encoding(&self) -> Option<String> {
        self.files.encoding(self.file.encoding.as_deref()?, self.table.role == Role::Target)
    }

    fn call(&self, op: FileOp, arguments: impl Into<Vec<Expr>>) -> Expr {
        template(self.files.spell(op).expect("`check` has found it"), arguments)
    }

    fn rows(&self, op: FileOp, arguments: impl Into<Vec<Expr>>, alias: &Ident) -> Source {
        Source { rows: Rows::Function(Box::new(self.call(op, arguments))), alias: alias.clone() }
    }
}

impl Reader<'_> {
    fn message(&self, code: &str, cause: impl IntoIterator<Item = Expr>) -> Expr {
        let subject = text(format!("{code}: load {}, source {}: ", self.load, self.table.name));
        concat([subject, self.path()].into_iter().chain(cause))
    }

    /// The engine names a missing file or column itself.
    fn parquet(&self) -> Query {
        const FILE: Ident = Ident::plain("f");
        let items = self.table.columns.iter().map(|declared| {
            let name = column::name(declared);
            let value = match declared.ty {
                Type::Varchar(_) | Type::Char(_) | Type::Json | Type::Bool => {
                    self.typed(declared, FILE.col(&name).apply(Op::Typed(Type::Text)), None)
                }
                Type::Native => FILE.col(&name),
                _ => FILE.col(&name).apply(Op::Typed(column::stored_type(declared))),
            };
            value.named(&name)
        });
        self.rows(FileOp::Parquet, [self.path()], &FILE).select(items).into()
    }
}

fn staged(name: &Ident, query: impl Into<Query>) -> Action {
    Action::Stage(Stage::new(name, query))
}

fn steps(comment: String, actions: impl IntoIterator<Item = Action>) -> Vec<Step> {
    let mut comment = Some(comment);
    actions.into_iter().map(|action| Step { comment: comment.take(), action }).collect()
}
