use super::Printer;
use crate::ir::JoinKind;
use crate::sql::{Expr, Item, Query, Rows, Select, Source, TRUE};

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
            self.select(branch, false);
        }
        if !query.order_by.is_empty() {
            self.line().order_by(&query.order_by);
        }
        if let Some(rows) = query.limit {
            let limit = self.dialect.limit(rows);
            self.line().word(&limit);
        }
        self
    }

    pub fn subquery(&mut self, query: &Query) -> &mut Self {
        match &query.branches[..] {
            [select] if query.with.is_empty() && query.limit.is_none() && is_short(select) => {
                self.word("(").select(select, true).word(")")
            }
            _ => self.block(|p| _ = p.query(query)),
        }
    }

    fn select(&mut self, select: &Select, on_one_line: bool) -> &mut Self {
        self.word(if select.distinct { "select distinct" } else { "select" });
        if select.items.len() == 1 || select.items.iter().all(is_simple) {
            self.word(" ").list(&select.items, Self::item);
        } else {
            // Neighbouring columns share lines; anything worked out has its own.
            let runs = select.items.chunk_by(|a, b| is_simple(a) && is_simple(b));
            self.stack(runs, |p, run| _ = p.list(run, Self::item));
        }
        let gap = |p: &mut Self| _ = if on_one_line { p.word(" ") } else { p.line() };
        match (&select.from, self.dialect.engine().dummy_table) {
            (Some(source), _) => {
                gap(self);
                self.word("from ").source(source);
            }
            (None, Some(dummy)) => _ = self.word(" from ").word(dummy),
            (None, None) => {}
        }
        for join in &select.joins {
            let keyword = match join.kind {
                JoinKind::Inner => "join ",
                JoinKind::Left => "left join ",
                JoinKind::Full => "full join ",
            };
            self.line().word(keyword).source(&join.source).clause(" on ", &join.on);
        }
        if select.filter != TRUE {
            gap(self);
            self.clause("where ", &select.filter);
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
        match (&item.name, &item.value) {
            (Some(name), Expr::Column(_, column)) if name == column => {}
            (Some(name), _) => _ = self.word(" as ").ident(name),
            (None, _) => {}
        }
    }

    pub fn source(&mut self, source: &Source) -> &mut Self {
        match &source.rows {
            Rows::Table(table) => self.table_ref(table),
            Rows::Query(query) => self.subquery(query),
            Rows::Function(call) => self.value(call),
            Rows::Raw(raw) => self.block(|p| p.raw(&raw.0, &raw.1)),
        };
        self.word(" ").ident(&source.alias)
    }

    fn raw(&mut self, sql: &str, [run_date, run_time]: &[Expr; 2]) {
        let [run_date, run_time] = [run_date, run_time].map(|value| self.capture(|p| _ = p.value(value)));
        let sql = sql.trim().trim_end_matches(';');
        self.word(&sql.replace("{run_date}", &run_date).replace("{run_time}", &run_time));
    }
}

fn is_simple(item: &Item) -> bool {
    match &item.value {
        Expr::Column(_, column) => item.name.as_ref().is_none_or(|name| name == column),
        Expr::Literal(_) => item.name.is_none(),
        _ => false,
    }
}

fn is_short(select: &Select) -> bool {
    let reads_table = matches!(&select.from, None | Some(Source { rows: Rows::Table(_), .. }));
    let has_one_condition = !matches!(&select.filter, Expr::All(terms) | Expr::Any(terms) if !terms.is_empty());
    let is_ungrouped = select.group_by.is_empty() && select.having == TRUE;
    select.items.len() == 1 && select.joins.is_empty() && reads_table && has_one_condition && is_ungrouped
}
