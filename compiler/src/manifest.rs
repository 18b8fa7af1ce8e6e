//! `manifest.json`: what a build holds, for schedulers, catalogs and the next build.

use std::io;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::ser::Formatter;
use smol_str::{SmolStr, ToSmolStr};

use crate::{
    backend::Backend,
    ir::{self, ColumnId, LoadId, Program, TableId},
};

pub const FILE: &str = "manifest.json";

/// Rises when a field is removed or changes its meaning.
pub const FORMAT_VERSION: u32 = 1;

#[derive(Debug, Serialize, Deserialize)]
pub struct Manifest {
    pub format_version: u32,
    pub dialect: SmolStr,
    /// Every script of the build, relative to the manifest.
    pub files: Vec<String>,
    pub runs_table: SmolStr,
    /// In running order.
    pub loads: Vec<Load>,
    pub tables: Vec<Table>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Load {
    pub name: SmolStr,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub doc: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub quoted: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_watermark: bool,
    pub script: String,
    /// The loads that must run first.
    pub after: Vec<SmolStr>,
    pub inputs: Vec<SmolStr>,
    pub outputs: Vec<Output>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Output {
    pub table: SmolStr,
    pub strategy: SmolStr,
    pub lineage: Vec<Lineage>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub companion: Option<Companion>,
}

/// The table that a load keeps beside its target, in the same schema.
#[derive(Debug, Serialize, Deserialize)]
pub struct Companion {
    pub name: SmolStr,
    pub columns: Vec<Column>,
}

/// The tables' columns that one target column is computed from.
#[derive(Debug, Serialize, Deserialize)]
pub struct Lineage {
    pub column: SmolStr,
    /// Pairs of a table and a column.
    pub from: Vec<[SmolStr; 2]>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Table {
    pub name: SmolStr,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub doc: Option<String>,
    /// Given only if one of them is quoted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name_parts: Option<Vec<ir::Name>>,
    pub role: SmolStr,
    pub mode: SmolStr,
    pub key: Vec<SmolStr>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub partition: Option<SmolStr>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub history: Option<[SmolStr; 2]>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub history_options: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub surrogate: Option<SmolStr>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    pub columns: Vec<Column>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Column {
    pub name: SmolStr,
    /// As the language spells it.
    #[serde(rename = "type")]
    pub ty: SmolStr,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub not_null: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub quoted: bool,
    /// Only a constant one, which the database knows too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub default: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub doc: Option<String>,
}

pub use crate::script::script_path;

impl Manifest {
    pub fn new(backend: &Backend, files: Vec<String>) -> Self {
        let program = backend.program;
        let names: Vec<_> = program.tables.iter().map(|table| table.name.to_smolstr()).collect();
        let lineage = ir::Lineage::new(program);
        Self {
            format_version: FORMAT_VERSION,
            dialect: backend.dialect.name().into(),
            files,
            runs_table: backend.options.runs_table.to_smolstr(),
            loads: program.loads.par_iter().map(|load| Load::new(program, &names, &lineage, load)).collect(),
            tables: program.tables.par_iter().map(Table::new).collect(),
        }
    }

    pub fn to_json(&self) -> Vec<u8> {
        const BYTES_PER_COLUMN: usize = 128;
        let columns: usize = self.tables.iter().map(|table| table.columns.len()).sum();
        let mut json = Vec::with_capacity(columns * BYTES_PER_COLUMN);
        let mut serializer = serde_json::Serializer::with_formatter(&mut json, Layout::default());
        self.serialize(&mut serializer).expect("a manifest is plain data");
        json.push(b'\n');
        json
    }
}

impl Load {
    fn new(program: &Program, names: &[SmolStr], lineage: &ir::Lineage, load: &ir::Load) -> Self {
        let name = |table: TableId| names[table.0 as usize].clone();
        let column = |table: TableId, column: ColumnId| program[table].columns[column].name.text.clone();
        let output = |output: &ir::Output| Output {
            table: name(output.table),
            strategy: output.strategy.kind().name().into(),
            companion: crate::storage::companion(program, load, output).map(Companion::new),
            lineage: (output.mappings.iter())
                .map(|mapping| Lineage {
                    column: column(output.table, mapping.column),
                    from: (load.query.iter().flat_map(|query| lineage.of(&mapping.value, query)))
                        .map(|(table, source)| [name(table), column(table, source)])
                        .collect(),
                })
                .collect(),
        };
        Self {
            name: load.name.text.clone(),
            doc: load.doc.as_deref().map(Into::into),
            quoted: load.name.quoted,
            has_watermark: !crate::strategy::watermarked(program, load).is_empty(),
            script: script_path("loads", &load.name.text),
            after: load.after.iter().map(|&earlier: &LoadId| program[earlier].name.text.clone()).collect(),
            inputs: load.reads.iter().copied().map(name).collect(),
            outputs: load.outputs.iter().map(output).collect(),
        }
    }
}

impl Table {
    fn new(table: &ir::Table) -> Self {
        let name = |column: ColumnId| table.columns[column].name.text.clone();
        let parts = || table.name.qualifiers.iter().chain([&table.name.table]);
        Self {
            name: table.name.to_smolstr(),
            doc: table.doc.as_deref().map(Into::into),
            name_parts: parts().any(|part| part.quoted).then(|| parts().cloned().collect()),
            history_options: history_options(table),
            surrogate: table.surrogate.map(name),
            role: if table.role == ir::Role::Source { "source" } else { "target" }.into(),
            mode: if table.mode == ir::Mode::Full { "full" } else { "incremental" }.into(),
            key: table.key.iter().copied().map(name).collect(),
            partition: table.partition.map(name),
            history: table.history.as_ref().map(|history| [history.from, history.to].map(name)),
            file: table.file.as_ref().map(|file| file.pattern()),
            columns: table.columns.iter().map(Column::new).collect(),
        }
    }
}

impl Column {
    fn new(column: &ir::Column) -> Self {
        let is_plain = column.native.is_none() && column.storage.is_none();
        Self {
            name: column.name.text.clone(),
            ty: if is_plain { column.ty.name().into() } else { column.type_text().into() },
            not_null: column.not_null,
            quoted: column.name.quoted,
            default: default_text(column),
            doc: column.doc.as_deref().map(Into::into),
        }
    }
}

impl Companion {
    fn new(table: crate::sql::TableDefinition) -> Self {
        let column = |stored: crate::sql::ColumnDefinition| {
            let column = ir::Column::new(stored.name.to_name(), Default::default(), stored.ty);
            Column::new(&ir::Column { native: stored.native, ..column })
        };
        Self { name: table.name.table.text, columns: table.columns.into_iter().map(column).collect() }
    }
}

fn value_text(value: &ir::Value) -> String {
    match value {
        ir::Value::Null => "null".into(),
        ir::Value::Bool(flag) => flag.to_string(),
        ir::Value::Int(number) => number.to_string(),
        ir::Value::Number(digits) => digits.to_string(),
        ir::Value::Text(text) => format!("'{}'", text.replace('\'', "''")),
        ir::Value::Date(date) => format!("date '{date}'"),
        ir::Value::Timestamp(moment) => format!("timestamp '{} {}'", moment.date(), moment.time()),
    }
}

pub(crate) fn default_text(column: &ir::Column) -> Option<String> {
    if let ir::ExprKind::Literal(value) = &column.default.as_ref()?.kind { Some(value_text(value)) } else { None }
}

/// How a history's dates are to be read.
pub(crate) fn history_options(table: &ir::Table) -> Option<String> {
    let history = table.history.as_ref()?;
    let end = if history.inclusive { "inclusive" } else { "exclusive" };
    Some(format!("end: {end}, open: {}", value_text(&history.open)))
}

/// Gives each field, file, load and table a line of its own: a diff stays readable, and the file stays small.
#[derive(Default)]
struct Layout {
    depth: usize,
}

impl Layout {
    fn open<W: ?Sized + io::Write>(&mut self, writer: &mut W, bracket: &[u8]) -> io::Result<()> {
        self.depth += 1;
        writer.write_all(bracket)
    }

    fn close<W: ?Sized + io::Write>(&mut self, writer: &mut W, bracket: &[u8]) -> io::Result<()> {
        self.depth -= 1;
        writer.write_all(["\n", "\n  "].get(self.depth).unwrap_or(&"").as_bytes())?;
        writer.write_all(bracket)
    }

    fn separate<W: ?Sized + io::Write>(&self, writer: &mut W, first: bool) -> io::Result<()> {
        let separator = [",\n  ", ",\n    "].get(self.depth - 1).unwrap_or(&",");
        writer.write_all(&separator.as_bytes()[usize::from(first)..])
    }
}

impl Formatter for Layout {
    fn begin_object<W: ?Sized + io::Write>(&mut self, writer: &mut W) -> io::Result<()> {
        self.open(writer, b"{")
    }

    fn end_object<W: ?Sized + io::Write>(&mut self, writer: &mut W) -> io::Result<()> {
        self.close(writer, b"}")
    }

    fn begin_array<W: ?Sized + io::Write>(&mut self, writer: &mut W) -> io::Result<()> {
        self.open(writer, b"[")
    }

    fn end_array<W: ?Sized + io::Write>(&mut self, writer: &mut W) -> io::Result<()> {
        self.close(writer, b"]")
    }

    fn begin_object_key<W: ?Sized + io::Write>(&mut self, writer: &mut W, first: bool) -> io::Result<()> {
        self.separate(writer, first)
    }

    fn begin_array_value<W: ?Sized + io::Write>(&mut self, writer: &mut W, first: bool) -> io::Result<()> {
        self.separate(writer, first)
    }
}
