//! Tables and loads, whichever input they came from. Names and types are held as the language spells them.

use etlc_compiler::ir::{Mode, Role};
use rustc_hash::FxHashMap;

use crate::{problem::Place, text::fold};

/// A piece of `.etl` text, and the place that it was made from.
#[derive(Clone, Debug)]
pub struct Code {
    pub text: String,
    pub at: Place,
    /// Why someone must finish it. Such text never passes the checker.
    pub unfinished: Option<String>,
}

impl Code {
    pub fn new(text: impl Into<String>, at: &Place) -> Self {
        Self { text: text.into(), at: at.clone(), unfinished: None }
    }

    /// An expression that stands for `original`, which could not be translated.
    pub fn todo(original: &str, at: &Place, reason: impl Into<String>) -> Self {
        let text = format!("TODO('{}')", crate::text::one_line(original).replace('\'', "''"));
        Self { text, at: at.clone(), unfinished: Some(reason.into()) }
    }

    pub fn wrap(mut self, before: &str, after: &str) -> Self {
        self.text = format!("{before}{}{after}", self.text);
        self
    }
}

#[derive(Clone, Debug)]
pub struct Column {
    pub name: String,
    pub at: Place,
    pub doc: Option<String>,
    pub ty: Option<Code>,
    pub not_null: bool,
    pub default: Option<Code>,
    /// Key columns are sorted by this, and then by their position.
    pub key_rank: Option<u32>,
    pub is_partition: bool,
}

impl Column {
    pub fn new(name: impl Into<String>, at: &Place) -> Self {
        let (name, at) = (name.into(), at.clone());
        Self { name, at, doc: None, ty: None, not_null: false, default: None, key_rank: None, is_partition: false }
    }

    pub fn typed(name: impl Into<String>, ty: &str, at: &Place) -> Self {
        Self { ty: Some(Code::new(ty, at)), ..Self::new(name, at) }
    }

    pub fn type_text(&self) -> Option<&str> {
        self.ty.as_ref().map(|ty| ty.text.as_str())
    }
}

#[derive(Clone, Debug)]
pub struct Table {
    pub name: String,
    pub at: Place,
    pub role: Role,
    pub doc: Option<String>,
    pub mode: Option<Mode>,
    /// Every property but the key and the partition.
    pub properties: Vec<Code>,
    pub has_history: bool,
    /// The folded names of the columns that the compiler writes.
    pub generated: Vec<String>,
    /// The table that it starts with, and how many columns are that table's.
    pub like: Option<(String, usize)>,
    /// A view, or a table that `.etl` text declares already. It is used, but neither changed nor written.
    pub is_foreign: bool,
    pub columns: Vec<Column>,
    positions: FxHashMap<String, usize>,
}

impl Table {
    pub fn new(name: impl Into<String>, role: Role, at: &Place) -> Self {
        Self {
            name: name.into(),
            at: at.clone(),
            role,
            doc: None,
            mode: None,
            properties: Vec::new(),
            has_history: false,
            generated: Vec::new(),
            like: None,
            is_foreign: false,
            columns: Vec::new(),
            positions: FxHashMap::default(),
        }
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.positions.get(&fold(name)).copied()
    }

    pub fn column(&self, name: &str) -> Option<&Column> {
        self.position(name).map(|position| &self.columns[position])
    }

    /// Gives the position of the column of this name, which is `column` unless there was one before.
    pub fn add(&mut self, column: Column) -> usize {
        *self.positions.entry(fold(&column.name)).or_insert_with(|| {
            self.columns.push(column);
            self.columns.len() - 1
        })
    }

    pub fn key(&self) -> Vec<&Column> {
        let mut key: Vec<_> = self.columns.iter().filter(|column| column.key_rank.is_some()).collect();
        key.sort_by_key(|column| column.key_rank);
        key
    }

    pub fn partition(&self) -> Option<usize> {
        self.columns.iter().position(|column| column.is_partition)
    }

    /// How a load reads it, if that is known.
    pub fn read_mode(&self) -> Option<Mode> {
        let by_default = if self.partition().is_some() { Mode::Incremental } else { Mode::Full };
        self.mode.or((self.role == Role::Target).then_some(by_default))
    }
}

#[derive(Debug)]
pub struct Load {
    pub name: Code,
    pub doc: Option<String>,
    /// Its clauses in order.
    pub query: Vec<Code>,
    /// Never empty.
    pub outputs: Vec<Output>,
}

#[derive(Debug)]
pub struct Output {
    pub table: usize,
    pub when: Option<Code>,
    pub strategy: Code,
    /// Each is `column = value`.
    pub mappings: Vec<Code>,
    pub checks: Vec<Code>,
}

#[derive(Debug, Default)]
pub struct Model {
    pub tables: Vec<Table>,
    pub loads: Vec<Load>,
    /// Views, functions, presets and params, as `.etl` text.
    pub declarations: Vec<Code>,
    positions: FxHashMap<String, usize>,
}

impl Model {
    pub fn position(&self, name: &str) -> Option<usize> {
        self.positions.get(&fold(name)).copied()
    }

    /// Gives the position of the table of this name, which is `table` unless there was one before.
    pub fn add(&mut self, table: Table) -> usize {
        *self.positions.entry(fold(&table.name)).or_insert_with(|| {
            self.tables.push(table);
            self.tables.len() - 1
        })
    }

    /// Lets a declaration override what rows have said of its table. Their columns keep their positions.
    pub fn defer_to(&mut self, declared: Table) {
        let position = self.add(declared.clone());
        let mut table = Table { columns: Vec::new(), positions: FxHashMap::default(), ..declared.clone() };
        for column in self.tables[position].columns.iter().chain(&declared.columns) {
            table.add(declared.column(&column.name).unwrap_or(column).clone());
        }
        self.tables[position] = table;
    }

    /// A name for a load of `table` that no other load has: the table's last name, or else all its names.
    pub fn load_name(&self, table: usize, taken: &mut rustc_hash::FxHashSet<String>) -> String {
        let parts = crate::text::split(&self.tables[table].name, &['.']);
        let plain = |parts: &[&str]| crate::text::file_stem(&parts.join("_")).replace(['.', '-'], "_");
        let (short, long) = (plain(&parts[parts.len().saturating_sub(1)..]), plain(&parts));
        let numbered = (2..).map(|number| format!("{long}_{number}"));
        let free = [short, long.clone()].into_iter().chain(numbered).find(|name| taken.insert(fold(name)));
        crate::text::name(&free.unwrap_or_default())
    }
}
