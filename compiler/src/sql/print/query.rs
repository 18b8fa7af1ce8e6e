use super::Printer;
use crate::dialect::Dialect;
use crate::ir::JoinKind;
use crate::sql::{Callee, Expr, Item, Query, Rows, Select, Source, TRUE};

impl Printer<'_> {
    pub fn query(&mut self, query: &Query) -> &mut Self {
        self.with(query).body(query)
    }

    pub fn with(&mut self, query: &Query) -> &mut Self {
        for (index, (name, step)) in query.with.iter().enumerate() {
            self.word(if index == 0 { "with " } else { ", " }).ident(name).word(" as ").block(|p| _ = p.query(step));
        }
        if query.with.is_empty() { self } else { self.line() }
    }

    /// A query without its `with`.
    pub fn body(&mut self, query: &Query) -> &mut Self {
        for (index, branch) in query.branches.iter().enumerate() {
            if index > 0 {
                self.line().word("union all").line();
            }
            self.with_windows(|p| _ = p.select(branch));
        }
        if !query.order_by.is_empty() {
            self.line().order_by(&query.order_by);
        }
        if let Some(rows) = query.limit {
            if let Some(any) = self.dialect.any_order().filter(|_| query.order_by.is_empty()) {
                self.line().word("order by ").word(any);
            }
            let limit = self.dialect.limit(rows);
            self.line().word(&limit);
        }
        self
    }

    pub fn subquery(&mut self, query: &Query) -> &mut Self {
        self.group(|p| _ = p.block(|p| _ = p.query(query)))
    }

    fn select(&mut self, select: &Select) -> &mut Self {
        let dialect = self.dialect;
        dialect.hints(self.word("select"), select);
        self.word(if select.distinct { " distinct" } else { "" });
        let is_simple = |item: &Item| is_simple(dialect, item);
        if let [item] = &select.items[..] {
            self.word(" ").item(item);
        } else if select.items.iter().all(is_simple) {
            self.word(" ").list(&select.items, Self::item);
        } else {
            // Neighbouring columns share lines; anything worked out has its own.
            let runs = select.items.chunk_by(|a, b| is_simple(a) && is_simple(b));
            self.stack(runs, |p, run| _ = p.fill_lines(run, Self::item));
        }
        match (&select.from, dialect.engine().dummy_table) {
            (Some(source), _) => _ = self.line().word("from ").source(source),
            (None, Some(dummy)) => _ = self.line().word("from ").word(dummy),
            (None, None) => {}
        }
        for join in &select.joins {
            let keyword = match join.kind {
                JoinKind::Inner if join.on == TRUE => {
                    self.line().word("cross join ").source(&join.source);
                    continue;
                }
                JoinKind::Inner => "join ",
                JoinKind::Left => "left join ",
                JoinKind::Full => "full join ",
            };
            self.line().word(keyword).source(&join.source).clause(" on ", &join.on);
        }
        if select.filter != TRUE {
            self.line().clause("where ", &select.filter);
        }
        if !select.group_by.is_empty() {
            self.line().word("group by ").values(&select.group_by);
        }
        if select.having != TRUE {
            self.line().clause("having ", &select.having);
        }
        self
    }

    fn item(&mut self, item: &Item) {
        self.value(&item.value);
        if let Some(name) = item.name.as_ref().filter(|_| !self.overflows() && !is_simple(self.dialect, item)) {
            self.word(" as ").ident(name);
        }
    }

    pub fn source(&mut self, source: &Source) -> &mut Self {
        match &source.rows {
            Rows::Table(table) => self.table_ref(table),
            Rows::Query(query) => self.subquery(query),
            Rows::Function(call) => self.value(call),
            Rows::Raw(raw) => self.block(|p| p.raw(&raw.0, &raw.1)),
        };
        self.word(" ").alias(&source.alias)
    }

    fn raw(&mut self, sql: &str, [run_date, run_time]: &[Expr; 2]) {
        let [run_date, run_time] = [run_date, run_time].map(|value| self.capture(|p| _ = p.value(value)));
        let sql = sql.trim().trim_end_matches(';');
        self.break_groups().word(&sql.replace("{run_date}", &run_date).replace("{run_time}", &run_time));
    }
}

/// Looks through operations that this dialect has no need of.
fn as_printed<'e>(dialect: &dyn Dialect, value: &'e Expr) -> &'e Expr {
    match value {
        Expr::Call(call) if matches!(call.callee, Callee::Op(op) if dialect.spell(op) == "{0}") => {
            as_printed(dialect, &call.arguments[0])
        }
        _ => value,
    }
}

fn is_simple(dialect: &dyn Dialect, item: &Item) -> bool {
    match as_printed(dialect, &item.value) {
        Expr::Column(_, column) => item.name.as_ref().is_none_or(|name| name == column),
        Expr::Literal(_) => item.name.is_none(),
        _ => false,
    }
}
