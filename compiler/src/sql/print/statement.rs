//! Hands each statement to the dialect, and prints the parts that dialects share.

use super::Printer;
use crate::script::StatementKind;
use crate::sql::{Change, ColumnDefinition, Expr, Ident, Merge, MergeAction, Statement, TARGET, TRUE, TableDefinition};

impl Printer<'_> {
    pub fn statement(&mut self, statement: &Statement) {
        let dialect = self.dialect;
        match statement {
            Statement::Begin(session) => dialect.begin(self, session),
            Statement::Stage(stage) => dialect.stage(self, stage),
            Statement::Transfer(transfer) => dialect.files().expect("`check` has found them").transfer(self, transfer),
            Statement::Facts(name, query) => dialect.facts(self, name, query),
            Statement::Variables(facts, query) => dialect.variables(self, facts, query),
            Statement::BeginWrites => dialect.begin_writes(self),
            Statement::Refuse(guards) => dialect.refuse(self, guards),
            Statement::Insert { table, columns, rows } => dialect.insert(self, table, columns, rows),
            Statement::Update(change, assignments) => dialect.update(self, change, assignments),
            Statement::Delete(change) => dialect.delete(self, change),
            Statement::Merge(merge) => self.merge(merge).end(),
            Statement::Overwrite(overwrite) => dialect.overwrite(self, overwrite),
            Statement::Scratch(table, query) => dialect.scratch(self, table, query),
            Statement::DropScratch(table) => dialect.drop_scratch(self, table),
            Statement::Loops(are_allowed) => dialect.loops(self, *are_allowed),
            Statement::Show(label, query) => self.query(query).end_as(StatementKind::Result((*label).into())),
            Statement::End { commit, temporary } => dialect.end(self, *commit, temporary),
            Statement::CreateSchema(name) => dialect.create_schema(self, name),
            Statement::CreateTable(table) => dialect.create_table(self, table),
            Statement::Alter(table, alteration) => dialect.alter(self, table, alteration),
        }
    }

    fn merge(&mut self, merge: &Merge) -> &mut Self {
        self.word("merge into ").table(&merge.table).word(" ").ident(&TARGET);
        self.line().word("using ").source(&merge.source).line().clause("on ", &merge.on);
        for (condition, action) in &merge.clauses {
            let is_new = matches!(action, MergeAction::Insert(_));
            self.line().word(if is_new { "when not matched and " } else { "when matched and " });
            self.condition(condition).word(" then ");
            match action {
                MergeAction::Update(assignments) => self.word("update ").assignments(assignments),
                MergeAction::Delete => self.word("delete"),
                MergeAction::Insert(row) => {
                    self.word("insert (").idents(row.iter().map(|(name, _)| name)).word(")");
                    self.indented(|p| {
                        _ = p.line().word("values (").values(row.iter().map(|(_, value)| value)).word(")")
                    })
                }
            };
        }
        self
    }

    /// The changed table under its alias.
    pub fn changed_table(&mut self, change: &Change) -> &mut Self {
        self.table(&change.table).word(" as ").alias(&TARGET)
    }

    pub fn assignments(&mut self, assignments: &[(Ident, Expr)]) -> &mut Self {
        let print = |p: &mut Self, (column, value): &(Ident, Expr)| _ = p.ident(column).word(" = ").value(value);
        match assignments {
            [_] => self.word("set ").list(assignments, print),
            _ => self.word("set").stack(assignments, print),
        }
    }

    /// The staged rows after `keyword`, if there are any, and the `where` clause.
    pub fn changed_rows(&mut self, keyword: &str, change: &Change) -> &mut Self {
        let mut filter = change.filter.clone();
        if let Some(using) = &change.using {
            self.line().word(keyword).source(&using.source);
            filter = using.condition().and(filter);
        }
        if filter == TRUE { self } else { self.line().clause("where ", &filter) }
    }

    /// A table's name and its columns in parentheses.
    pub fn table_definition(&mut self, table: &TableDefinition) -> &mut Self {
        self.table(&table.name).word(" (").stack(&table.columns, |p, column| p.dialect.column(p, column));
        self.line().word(")")
    }

    pub fn column_type(&mut self, column: &ColumnDefinition) -> &mut Self {
        match &column.native {
            Some(native) => self.word(native),
            None => self.word(&self.dialect.type_name(column.ty)),
        }
    }

    /// The user's own text for the end of `create table`. It may end in a comment, so a line break follows it.
    pub fn table_suffix(&mut self, table: &TableDefinition) -> &mut Self {
        match &table.suffix {
            Some(suffix) if suffix.contains("--") => self.line().word(suffix.trim()).line(),
            Some(suffix) => self.line().word(suffix.trim().trim_end_matches(';')),
            None => self,
        }
    }

    /// `create index if not exists` for each index.
    pub fn create_indexes(&mut self, table: &TableDefinition) {
        table.indexes.iter().for_each(|index| self.create_index(&table.name, index));
    }

    pub fn create_index(&mut self, table: &crate::ir::TableName, index: &crate::sql::Index) {
        self.word("create index if not exists ").ident(&index.name).word(" on ").table(table);
        self.word(" (").idents(&index.columns).word(")").end();
    }

    /// `comment on` for the table and each column that is documented.
    pub fn comment_on(&mut self, table: &TableDefinition) {
        if let Some(doc) = &table.doc {
            self.word("comment on table ").table(&table.name).word(" is ").string(doc).end();
        }
        for column in &table.columns {
            if let Some(doc) = &column.doc {
                self.word("comment on column ").table(&table.name).word(".").ident(&column.name);
                self.word(" is ").string(doc).end();
            }
        }
    }
}
