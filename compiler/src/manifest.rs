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
    pub role: SmolStr,
    pub mode: SmolStr,
    pub key: Vec<SmolStr>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub partition: Option<SmolStr>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub history: Option<[SmolStr; 2]>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    pub columns: Vec<Column>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Column {
    pub name: SmolStr,
    #[serde(rename = "type")]
    pub ty: SmolStr,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub not_null: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub doc: Option<String>,
}

/// Where a build puts the script for a load or a table. No name can lead out of `folder`.
pub fn script_path(folder: &str, name: &str) -> String {
    let mut path = format!("{folder}/");
    for (index, character) in name.char_indices() {
        if character.is_control() || r#"/\:*?"<>|%"#.contains(character) || (index == 0 && character == '.') {
            path.extend(character.to_string().bytes().map(|byte| format!("%{byte:02X}")));
        } else {
            path.push(character);
        }
    }
    path + ".sql"
}

impl Manifest {
    /// Its list of files is left for the caller to fill.
    pub fn new(backend: &Backend) -> Self {
        let program = backend.program;
        let names: Vec<_> = program.tables.iter().map(|table| table.name.to_smolstr()).collect();
        let lineage = ir::Lineage::new(program);
        Self {
            format_version: FORMAT_VERSION,
            dialect: backend.dialect.name().into(),
            files: Vec::new(),
            runs_table: backend.options.runs_table.to_smolstr(),
            loads: program.loads.par_iter().map(|load| Load::new(program, &names, &lineage, load)).collect(),
            tables: program.tables.par_iter().map(Table::new).collect(),
        }
    }

    pub fn to_json(&self) -> Vec<u8> {
        let mut json = Vec::new();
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
            strategy: output.strategy.name().into(),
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
        let column = |column: &ir::Column| Column {
            name: column.name.text.clone(),
            ty: column.native.as_deref().map_or_else(|| column.ty.to_smolstr(), Into::into),
            not_null: column.not_null,
            doc: column.doc.as_deref().map(Into::into),
        };
        Self {
            name: table.name.to_smolstr(),
            doc: table.doc.as_deref().map(Into::into),
            role: if table.role == ir::Role::Source { "source" } else { "target" }.into(),
            mode: if table.mode == ir::Mode::Full { "full" } else { "incremental" }.into(),
            key: table.key.iter().copied().map(name).collect(),
            partition: table.partition.map(name),
            history: table.history.as_ref().map(|history| [history.from, history.to].map(name)),
            file: table.file.as_ref().map(|file| file.pattern()),
            columns: table.columns.iter().map(column).collect(),
        }
    }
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
