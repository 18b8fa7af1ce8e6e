//! How the engines that can, or their clients, read and write files.

mod duckdb;
mod postgres;
mod sqlite;

pub use self::{duckdb::DuckdbFiles, postgres::PostgresFiles, sqlite::SqliteFiles};
use crate::script::{FileCommand, StatementKind};
use crate::sql::{Call, Callee, Expr, Ident, Printer, Transfer, Unload, concat, text};

/// An unload is written under its path and this, until it is whole.
pub const DRAFT_SUFFIX: &str = ".part";

/// The column of a fetched file.
pub const CONTENT: Ident = Ident::plain("content");

/// The column of a stage of paths.
pub const PATH: Ident = Ident::plain("path");

/// An operation that only the reading of files needs.
#[derive(Clone, Copy, Debug)]
pub enum FileOp {
    /// A table of the pieces of text `{0}` between each `{1}`: columns `n`, from 1, and `part`.
    Split,
    /// An aggregate: the texts `{0}`, joined in the order `{1}` in which `Split` gave them.
    Join,
    /// The pieces of `Split`, as one value.
    Fields,
    /// Of `Fields`, the one at a position that counts from 1.
    Field,
    /// Whether text `{0}` holds `{1}`.
    Contains,
    LastCharacter,
    Replace,
    NullIf,
    /// Gives two digits to the month, day and hour of a date that has dashes and the year first, and gives dashes to
    /// `yyyymmdd`. It never makes a date of anything else.
    PadDate,
    /// A double as text, with as many digits as it takes to read the same one back.
    ExactDouble,
    /// Whether fetched content is not text in its encoding, where fetching it does not fail.
    IsGarbled,
    /// A table of the rows of the Parquet file at a path.
    Parquet,
    /// A table of the dates after `{0}` and before `{1}`, in the column `day`.
    DaysBetween,
}

pub trait Files: Sync {
    /// A template, as for an `Op`; `None` if the engine has no such thing, or no need of it.
    fn spell(&self, op: FileOp) -> Option<&'static str>;

    /// The engine's name for a declared encoding.
    fn encoding(&self, declared: &str, for_writing: bool) -> Option<String>;

    /// Stages a file's text, without a byte order mark, as [`CONTENT`]. A missing file fails, or gives no text.
    fn fetch(&self, p: &mut Printer, stage: &Ident, path: &Expr, encoding: Option<&str>);

    /// Stages those of the staged paths that exist.
    fn probe(&self, p: &mut Printer, stage: &Ident, paths: &Ident);

    /// Writes the file under its draft name, and creates its folder.
    fn draft(&self, p: &mut Printer, unload: &Unload);

    /// Gives the draft its final name.
    fn publish(&self, p: &mut Printer, path: &Expr);

    fn transfer(&self, p: &mut Printer, transfer: &Transfer) {
        match transfer {
            Transfer::Fetch { stage, path, encoding } => self.fetch(p, stage, path, encoding.as_deref()),
            Transfer::Probe { stage, paths } => self.probe(p, stage, paths),
            Transfer::Draft(unload) => self.draft(p, unload),
            Transfer::Publish(path) => self.publish(p, path),
        }
    }
}

pub fn template(template: &str, arguments: impl Into<Vec<Expr>>) -> Expr {
    let callee = Callee::Template(template.into(), crate::ir::Type::Null);
    Expr::Call(Box::new(Call { callee, arguments: arguments.into(), distinct: false, over: None }))
}

fn standard(op: FileOp) -> Option<&'static str> {
    Some(match op {
        FileOp::Join => "string_agg({0}, '' order by {1})",
        FileOp::Field => "{0}[{1}]",
        FileOp::Contains => "strpos({0}, {1}) > 0",
        FileOp::LastCharacter => "right({0}, 1)",
        FileOp::Replace => "replace({0}, {1}, {2})",
        FileOp::ExactDouble => "cast({0} as text)",
        FileOp::NullIf => "nullif({0}, {1})",
        _ => return None,
    })
}

fn draft_path(path: &Expr) -> Expr {
    concat([path.clone(), text(DRAFT_SUFFIX)])
}

/// Ends a client's file command. A driver does `command` with the path in its place.
fn end_command(p: &mut Printer, command: FileCommand, path: &Expr) {
    let path_query = p.capture(|p| _ = p.word("select ").value(path));
    p.end_as(StatementKind::File { command, path_query });
}

/// Has SQLite's client, or DuckDB's, which descends from it, run a shell command on the path in `$f`.
/// The client ignores the exit status.
fn through_shell(p: &mut Printer, command: FileCommand, path: &Expr) {
    let quoted = template(r"replace({0}, '''', '''\''''')", [path.clone()]);
    let line = concat([text("f='"), quoted, text(format!("'; {}", shell_command(&command, "$f")))]);
    p.word(".mode list").line().word(".headers off").line().word(".once |sh").line();
    p.word("select ").value(&line).word(";");
    end_command(p, command, path);
}

fn shell_command(command: &FileCommand, variable: &str) -> String {
    match command {
        FileCommand::Publish => format!(r#"mv -f -- "{variable}{DRAFT_SUFFIX}" "{variable}""#),
        _ => format!(r#"mkdir -p -- "$(dirname -- "{variable}")""#),
    }
}
