//! The tables that scripts keep in the database: targets, their companions and the run log.
//!
//! Users' data outlives any one version of etlc, so the names and columns here are a stored format.

use crate::dialect::Engine;
use crate::ir::{Column, ExprKind, Load, Name, Output, Program, RawSql, Strategy, Table, TableName, Type};
use crate::lower::{column, convert};
use crate::sql::{ColumnDefinition, Ident, Index, TableDefinition};

/// The columns of the run log, and of the tables beside it.
pub mod log {
    use crate::sql::Ident;

    pub const LOAD: Ident = Ident::plain("load_name");
    pub const TARGET: Ident = Ident::plain("target_name");
    /// Counts a load's runs on one target in the order in which they happened. It is 0 for a date that a table
    /// already had when it was taken over.
    pub const NUMBER: Ident = Ident::plain("run_number");
    pub const RUN_DATE: Ident = Ident::plain("run_date");
    pub const RUN_TIME: Ident = Ident::plain("run_time");
    pub const STARTED_AT: Ident = Ident::plain("started_at");
    pub const INSERTED: Ident = Ident::plain("rows_inserted");
    pub const UPDATED: Ident = Ident::plain("rows_updated");
    pub const DELETED: Ident = Ident::plain("rows_deleted");
    pub const SOURCE: Ident = Ident::plain("source_name");
    pub const GREATEST_TIME: Ident = Ident::plain("greatest_time");
    pub const GREATEST_NUMBER: Ident = Ident::plain("greatest_number");
}

/// The columns of the journal.
pub mod journal {
    use crate::sql::Ident;

    pub const FIRST_TARGET: Ident = Ident::plain("first_target");
    /// Counts the entries for one first target. Only the latest holds.
    pub const ENTRY: Ident = Ident::plain("entry_number");
    pub const SCRIPT: Ident = Ident::plain("script_name");
    /// The pending table.
    pub const KEPT_IN: Ident = Ident::plain("kept_in");
    /// The attempt that is being written; NULL once it has been.
    pub const ATTEMPT: Ident = Ident::plain("open_attempt");
    pub const SLOT: Ident = Ident::plain("slot_name");
}

/// The time of an event.
pub const AT: Ident = Ident::plain("etlc_at");
/// 1 for a row that removes its key, or 0.
pub const DELETED: Ident = Ident::plain("etlc_deleted");
/// The run that brought a companion's row; NULL for what the target held before.
pub const RUN: Ident = Ident::plain("etlc_run_time");
/// Orders the attempts at one run.
pub const ATTEMPT: Ident = Ident::plain("etlc_attempt");
/// 1 if the key had a row before the run, or 0. It is NULL in the one row that only names the run.
pub const EXISTED: Ident = Ident::plain("etlc_existed");
pub const LAST_NUMBER: Ident = Ident::plain("last_number");
pub const TURN: Ident = Ident::plain("etlc_turn");

const NAME_TYPE: Type = Type::Varchar(300);

pub fn latest(position: usize) -> Ident {
    Ident::Plain(format!("etlc_latest_{}", position + 1).into())
}

/// How the run log knows a name: changing the case of a bare one changes nothing.
pub fn logged_name(name: &Name) -> String {
    if name.quoted { name.text.to_string() } else { name.text.to_lowercase() }
}

pub fn logged_table_name(name: &TableName) -> String {
    name.qualifiers.iter().chain([&name.table]).map(logged_name).collect::<Vec<_>>().join(".")
}

pub fn run_log(name: &TableName) -> TableDefinition {
    let columns = [
        (log::LOAD, NAME_TYPE),
        (log::TARGET, NAME_TYPE),
        (log::NUMBER, Type::BigInt),
        (log::RUN_DATE, Type::Date),
        (log::RUN_TIME, Type::Timestamp),
        (log::STARTED_AT, Type::Timestamp),
        (log::INSERTED, Type::BigInt),
        (log::UPDATED, Type::BigInt),
        (log::DELETED, Type::BigInt),
    ];
    let columns = columns.map(|(name, ty)| ColumnDefinition { not_null: true, ..ColumnDefinition::new(name, ty) });
    TableDefinition { owner: Some(log::LOAD), ..indexed(name.clone(), columns.into(), vec![log::LOAD, log::TARGET]) }
}

/// The greatest value that each run saw in each source with a watermark.
pub fn watermarks(run_log: &TableName) -> TableDefinition {
    let columns = [
        (log::LOAD, NAME_TYPE),
        (log::SOURCE, NAME_TYPE),
        (log::RUN_TIME, Type::Timestamp),
        (log::GREATEST_TIME, Type::Timestamp),
        (log::GREATEST_NUMBER, Type::BigInt),
    ];
    let columns = columns.map(|(name, ty)| ColumnDefinition::new(name, ty));
    let name = companion_name(run_log, "watermarks", None);
    TableDefinition { owner: Some(log::LOAD), ..indexed(name, columns.into(), vec![log::LOAD, log::SOURCE]) }
}

/// Which scripts have begun to write and not finished. Only engines without transactions have it.
pub fn journal(run_log: &TableName) -> TableDefinition {
    let columns = [
        (journal::FIRST_TARGET, NAME_TYPE),
        (journal::ENTRY, Type::BigInt),
        (journal::SCRIPT, Type::Text),
        (journal::KEPT_IN, Type::Text),
        (journal::ATTEMPT, Type::Timestamp),
        (journal::SLOT, NAME_TYPE),
    ];
    let columns = columns.map(|(name, ty)| ColumnDefinition::new(name, ty));
    let name = companion_name(run_log, "journal", None);
    TableDefinition { owner: Some(journal::SLOT), ..TableDefinition::new(name, columns.into(), Vec::new()) }
}

pub fn source(table: &Table) -> TableDefinition {
    let columns =
        table.columns.iter().map(|declared| ColumnDefinition { doc: declared.doc.clone(), ..nullable(declared) });
    TableDefinition {
        doc: table.doc.clone(),
        ..TableDefinition::new(table.name.clone(), columns.collect(), Vec::new())
    }
}

/// The indexes are not unique, so that a table with faults can be taken over and `verify` can name them.
pub fn target(table: &Table, engine: &Engine) -> TableDefinition {
    let name = |position: usize| column::name(&table.columns[position]);
    let mut definition = source(table);
    for (defined, declared) in definition.columns.iter_mut().zip(&table.columns) {
        defined.not_null = declared.not_null;
        defined.default = match declared.default.as_ref().map(|default| &default.kind) {
            Some(ExprKind::Literal(value)) => Some(column::write(declared, column::literal(declared, value))),
            _ => None,
        };
    }
    let end = table.history.as_ref().map(|history| history.to).filter(|_| !table.key.is_empty());
    let by_key: Vec<_> = table.key.iter().copied().chain(end).collect();
    let by_day = table.partition.filter(|day| by_key.first() != Some(day));
    let indexed = [by_key, Vec::from_iter(by_day), Vec::from_iter(table.surrogate)]
        .into_iter()
        .filter(|columns| !columns.is_empty());
    definition.indexes = indexed.map(|columns| index(&table.name, columns.into_iter().map(name).collect())).collect();
    definition.key = table.key.iter().copied().map(name).collect();
    definition.partition = table.partition.map(name);
    definition.is_updated = !table.key.is_empty() && table.partition.is_none();
    definition.suffix = RawSql::pick(&table.ddl, engine.name).map(|raw| raw.text.clone());
    definition
}

/// The table that a load keeps beside one target, if it needs one.
pub fn companion(program: &Program, load: &Load, output: &Output) -> Option<TableDefinition> {
    let table = &program[output.table];
    match output.strategy {
        _ if output.effective.is_some() => Some(events(table, load, output)),
        Strategy::Upsert { undo: true, .. } => Some(undo(table, load)),
        Strategy::ReplacePartition { dates_from_batch: true } => Some(written_dates(table, load)),
        _ => None,
    }
}

/// Every event that a load with `effective` has seen.
pub fn events(table: &Table, load: &Load, output: &Output) -> TableDefinition {
    let typed = |name: Ident, ty: Type| ColumnDefinition::new(name, convert::working_type(ty));
    let mut columns: Vec<_> = output.mappings.iter().map(|mapping| staged(&table.columns[mapping.column])).collect();
    columns.extend(output.effective.iter().map(|effective| typed(AT, effective.ty)));
    columns.push(typed(DELETED, Type::Int));
    columns.extend(output.latest.iter().enumerate().map(|(position, value)| typed(latest(position), value.ty)));
    columns.extend([typed(RUN, Type::Timestamp), typed(ATTEMPT, Type::BigInt)]);
    let key = table.key.iter().map(|&position| column::name(&table.columns[position]));
    indexed(companion_name(&table.name, "events", Some(load)), columns, key.collect())
}

/// What the latest run of an `upsert` with `undo` overwrote.
pub fn undo(table: &Table, load: &Load) -> TableDefinition {
    let mut columns: Vec<_> = table.columns.iter().map(staged).collect();
    columns.extend([ColumnDefinition::new(EXISTED, Type::Int), ColumnDefinition::new(RUN, Type::Timestamp)]);
    let key = table.key.iter().map(|&position| column::name(&table.columns[position]));
    indexed(companion_name(&table.name, "undo", Some(load)), columns, key.collect())
}

/// The partitions that each run with `dates: batch` wrote.
pub fn written_dates(table: &Table, load: &Load) -> TableDefinition {
    let day = table.partition.map(|position| staged(&table.columns[position]));
    let columns = day.into_iter().chain([ColumnDefinition::new(RUN, Type::Timestamp)]);
    TableDefinition::new(companion_name(&table.name, "dates", Some(load)), columns.collect(), Vec::new())
}

/// One row with the greatest surrogate that was ever given out.
pub fn surrogate_counter(table: &Table) -> TableDefinition {
    let columns = vec![ColumnDefinition::new(LAST_NUMBER, Type::BigInt)];
    TableDefinition::new(companion_name(&table.name, "surrogate", None), columns, Vec::new())
}

/// One row that counts the transactions that have written a target, on an engine that takes turns by it.
pub fn turns(target: &TableName) -> TableDefinition {
    TableDefinition::new(
        companion_name(target, "turns", None),
        vec![ColumnDefinition::new(TURN, Type::BigInt)],
        Vec::new(),
    )
}

fn nullable(declared: &Column) -> ColumnDefinition {
    let definition = ColumnDefinition::new(column::name(declared), column::stored_type(declared));
    ColumnDefinition { native: declared.native.clone(), ..definition }
}

fn staged(declared: &Column) -> ColumnDefinition {
    let definition = nullable(declared);
    ColumnDefinition { ty: if definition.ty == Type::Json { Type::Text } else { definition.ty }, ..definition }
}

fn indexed(name: TableName, columns: Vec<ColumnDefinition>, by: Vec<Ident>) -> TableDefinition {
    let indexes = vec![index(&name, by.clone())];
    TableDefinition { key: by, ..TableDefinition::new(name, columns, indexes) }
}

pub fn index(table: &TableName, columns: Vec<Ident>) -> Index {
    let identity =
        columns.iter().fold(logged_table_name(table), |text, column| text + "\n" + &column.text().to_lowercase());
    let stem = table.table.text.trim_start_matches(Name::RESERVED_PREFIX);
    Index { name: Ident::User(generated_name("by", stem, &identity)), columns }
}

fn companion_name(table: &TableName, purpose: &str, load: Option<&Load>) -> TableName {
    let identity = logged_name(&table.table) + "\n" + &load.map(|load| logged_name(&load.name)).unwrap_or_default();
    TableName { qualifiers: table.qualifiers.clone(), table: generated_name(purpose, &table.table.text, &identity) }
}

/// A name that is short enough for every engine, and that only `identity` gives.
pub fn generated_name(purpose: &str, stem: &str, identity: &str) -> Name {
    const LONGEST_STEM: usize = 28;
    let readable = stem.chars().filter(|c| c.is_ascii_alphanumeric() || *c == '_').take(LONGEST_STEM);
    let readable: String = readable.map(|c| c.to_ascii_lowercase()).collect();
    // FNV-1a, because the hash is part of stored names and so must never change.
    let hash = identity
        .bytes()
        .fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
    Name::bare(format!("{}{purpose}_{readable}_{:010x}", Name::RESERVED_PREFIX, (hash ^ hash >> 32) & 0xff_ffff_ffff))
}
