//! Sources and targets, and their columns.

use std::sync::Arc;

use etlc_grammar::ast;

use super::{
    catalog::{Facts, Shape},
    checker::Checker,
    expr::Place,
    inspect::Symbol,
    names::ColumnIndex,
    query::Batch,
};
use crate::{
    diagnostic::codes,
    ir::{Column, Mode, Relation, Role, Table, TableId, TableName, Type},
};

impl Checker<'_> {
    pub fn table_declaration(&mut self, id: TableId, syntax: &ast::Table, doc: Option<Arc<str>>) -> (Table, Facts) {
        let (relation, span) = (Relation::Table(id), syntax.name.span());
        self.define(span, Symbol::Relation(relation));
        if syntax.name.parts.len() > 3 {
            self.report(codes::BAD_NAME, span, "a table's name has at most three parts")
                .help("write `catalog.schema.table`");
        }
        let qualifiers = syntax.name.qualifier().iter().map(|part| self.new_name(part)).collect();
        let name = TableName { qualifiers, table: self.new_name(syntax.name.last()) };
        let role = if syntax.role == ast::Role::Source { Role::Source } else { Role::Target };
        let mut table = Table { doc, ..Table::new(name, self.span(span), role) };
        let mut facts =
            Facts { lacks_columns: syntax.incomplete, lacks_properties: syntax.incomplete, ..Facts::default() };

        if let Some(path) = &syntax.like {
            self.inherit(path, &mut table, &mut facts);
        }
        let inherited = table.columns.len();
        table.columns.reserve_exact(syntax.columns.len());
        table.columns.extend(syntax.columns.iter().map(|column| self.column_declaration(column)));
        facts.index = ColumnIndex::new(&table.columns);
        if facts.index.may_repeat() {
            self.drop_repeats(&mut table.columns, &mut facts);
        }
        for (position, column) in table.columns.iter().enumerate().skip(inherited) {
            self.define(column.span.local(), Symbol::Column(relation, position));
        }
        if table.columns.is_empty() && !facts.lacks_columns {
            self.report(codes::NO_COLUMNS, span, format!("`{}` has no columns", syntax.name))
                .help("add some, as in `id: bigint`");
            facts.lacks_columns = true;
        }

        let columns = std::mem::take(&mut table.columns);
        facts.lacks_properties |=
            !self.properties(syntax, &mut table, Shape { relation, columns: &columns, facts: &facts });
        table.columns = columns;
        self.mode(syntax, &mut table, &mut facts);
        let items = syntax.columns.iter().map(|column| column.span).chain(syntax.properties.iter().map(|own| own.span));
        let opening = (syntax.body.start < syntax.body.end).then_some(syntax.body.start + 1);
        facts.tail = items.map(|item| item.end).max().or(opening).map(|end| self.span(ast::Span { start: end, end }));
        (table, facts)
    }

    fn inherit(&mut self, path: &ast::Path, table: &mut Table, facts: &mut Facts) {
        let model = self.table(path).and_then(|id| Some((id, self.shape(Relation::Table(id), path)?)));
        facts.lacks_columns |= model.is_none_or(|(_, shape)| shape.facts.lacks_columns);
        facts.lacks_properties |= model.is_none_or(|(_, shape)| shape.facts.lacks_properties);
        if let Some((id, _)) = model {
            let model = &self.catalog.program[id];
            (table.columns, table.key, table.partition) = (model.columns.clone(), model.key.clone(), model.partition);
        }
    }

    fn column_declaration(&mut self, syntax: &ast::Column) -> Column {
        let ty = syntax.ty.as_ref().map_or(Type::Error, |ty| self.ty(ty));
        let default = syntax.default.as_ref().map(|default| {
            let value = self.value(default, Place::plain("a default"));
            Box::new(self.assign(value, default.span, ty, || format!("`{}`", syntax.name)))
        });
        Column {
            doc: syntax.doc.as_deref().map(Arc::from),
            storage: syntax.stored_as.as_ref().and_then(|form| self.storage(ty, form)),
            native: syntax.ty.as_ref().and_then(|ty| ty.native.as_ref()).map(|sql| Arc::from(sql.value.as_str())),
            not_null: syntax.not_null,
            default,
            ..Column::new(self.new_name(&syntax.name), self.span(syntax.name.span), ty)
        }
    }

    /// Keeps the first column of each name. Its type is in doubt if a later one has another.
    fn drop_repeats(&mut self, columns: &mut Vec<Column>, facts: &mut Facts) {
        let firsts: Vec<_> = columns.iter().map(|column| facts.index.find(columns, &column.name.text)).collect();
        for (position, first) in firsts.iter().enumerate() {
            if let Some(first) = first.filter(|&first| first != position) {
                let what = format!("the column `{}`", columns[position].name);
                self.duplicate(&what, columns[position].span.local(), columns[first].span);
                if columns[first].ty != columns[position].ty {
                    columns[first].ty = Type::Error;
                }
            }
        }
        let mut is_first = firsts.into_iter().enumerate().map(|(position, first)| first == Some(position));
        columns.retain(|_| is_first.next() == Some(true));
        facts.index = ColumnIndex::new(columns);
    }

    fn mode(&mut self, syntax: &ast::Table, table: &mut Table, facts: &mut Facts) {
        let declared = syntax.extent.map(|(extent, _)| extent);
        facts.is_declared_incremental = declared == Some(ast::Extent::Incremental);
        let is_incremental = facts.is_declared_incremental || declared.is_none() && table.partition.is_some();
        table.mode = if is_incremental { Mode::Incremental } else { Mode::Full };
        if declared.is_some() || table.role == Role::Target {
            facts.batch = (!facts.lacks_properties).then(|| Batch::of(table));
            return;
        }
        facts.lacks_properties = true;
        if !syntax.incomplete {
            let (name, end) = (&syntax.name, table.span.end());
            self.report(codes::MISSING_MODE, name.span(), format!("is `{name}` full or incremental?"))
                .help("after its name, write `full` if each run sees every row, or `incremental` if only the changed ones")
                .fix("Declare it `full`", end, " full")
                .fix("Declare it `incremental`", end, " incremental");
        }
    }
}
