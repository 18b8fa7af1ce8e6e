//! An earlier build, read back from its manifest.

use crate::{
    ir::{Column, ColumnId, History, Name, Role, Storage, Table, TableName, Type, Value},
    manifest::{self, Manifest},
    source::Span,
};

pub struct Build<'a> {
    pub manifest: &'a Manifest,
    /// In the manifest's order. They have no defaults, and their histories no options.
    pub tables: Vec<Table>,
}

impl<'a> Build<'a> {
    pub fn read(manifest: &'a Manifest) -> Result<Self, String> {
        let read = |entry: &manifest::Table| {
            table(entry).ok_or_else(|| format!("the manifest's entry for {} is damaged", entry.name))
        };
        Ok(Self { manifest, tables: manifest.tables.iter().map(read).collect::<Result<_, _>>()? })
    }
}

fn table(entry: &manifest::Table) -> Option<Table> {
    let mut qualifiers = entry.name_parts.clone().unwrap_or_else(|| entry.name.split('.').map(Name::bare).collect());
    let name = TableName { table: qualifiers.pop()?, qualifiers };
    let mut table = Table::new(name, Span::default(), if entry.role == "target" { Role::Target } else { Role::Source });
    table.doc = entry.doc.as_deref().map(Into::into);
    table.columns = entry.columns.iter().map(column).collect::<Option<_>>()?;
    let position =
        |name: &smol_str::SmolStr| -> Option<ColumnId> { entry.columns.iter().position(|column| column.name == *name) };
    table.key = entry.key.iter().map(position).collect::<Option<_>>()?;
    table.partition = entry.partition.as_ref().and_then(position);
    table.surrogate = entry.surrogate.as_ref().and_then(position);
    if let Some([from, to]) = &entry.history {
        let (from, to) = (position(from)?, position(to)?);
        table.history = Some(History { from, to, inclusive: false, open: Value::Null, current: None, version: None });
    }
    Some(table)
}

pub fn column(entry: &manifest::Column) -> Option<Column> {
    let name = Name { text: entry.name.clone(), quoted: entry.quoted };
    let column = Column::with_type_text(name, &entry.ty)?;
    Some(Column { not_null: entry.not_null, doc: entry.doc.as_deref().map(Into::into), ..column })
}

impl Column {
    /// The reverse of [`Column::type_text`].
    pub fn with_type_text(name: Name, text: &str) -> Option<Self> {
        let mut column = Self::new(name, Span::default(), Type::Native);
        if let Some(native) = text.strip_prefix("native '").and_then(|rest| rest.strip_suffix('\'')) {
            column.native = Some(native.replace("''", "'").into());
            return Some(column);
        }
        let sizes: Vec<u32> = text.split(['(', ',', ')']).filter_map(|part| part.parse().ok()).collect();
        let sized = match sizes[..] {
            [length] => vec![Type::Varchar(length), Type::Char(length)],
            [precision @ 1..=38, scale] if scale <= precision => {
                vec![Type::Decimal { precision: precision as u8, scale: scale as u8 }]
            }
            _ => Vec::new(),
        };
        use {Storage::*, Type::*};
        let plain = [Bool, SmallInt, Int, BigInt, Double, Text, Date, Timestamp, TimestampTz, Binary, Uuid, Json];
        let stored = [(Date, CompactDate), (Date, IsoDate), (Date, IntDate), (Bool, YesNo), (Bool, IntFlag)];
        let forms =
            sized.into_iter().chain(plain).map(|ty| (ty, None)).chain(stored.map(|(ty, storage)| (ty, Some(storage))));
        forms.map(|(ty, storage)| Self { ty, storage, ..column.clone() }).find(|column| column.type_text() == text)
    }
}
