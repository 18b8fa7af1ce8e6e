//! Gives each further mention of a stage in one statement a copy of its own, with only what that mention can read.

use std::mem;

use rustc_hash::{FxHashMap, FxHashSet};
use smol_str::format_smolstr;

use crate::sql::{
    Expr, Ident, Item, Query, Rows, Select, Source, Stage, Statement, TRUE, TableRef, Temporary, Visitor, all, int,
};
use crate::write::Statements;

pub fn rewrite(statements: &mut Statements) {
    let mut copier = Copier::default();
    let mut made = Vec::new();
    for (mut comment, mut statement) in mem::take(statements) {
        if let Some(query) = query_of(&mut statement) {
            repeat_steps(query);
        }
        let mut mentions = Mentions::default();
        statement.walk(&mut mentions);
        copier.taken.clear();
        copier.repeated = mentions.stages;
        copier.repeated.retain(|_, count| *count > 1);
        if !copier.repeated.is_empty() {
            if let Statement::Update(change, _) | Statement::Delete(change) = &statement {
                copier.taken.extend(change.using.iter().filter_map(|using| stage_of(&using.source)).cloned());
            }
            statement.walk(&mut copier);
        }
        for copy in copier.copies.drain(..) {
            made.push((copy.name.clone(), Temporary::Table));
            statements.push((comment.take(), Statement::Stage(copy)));
        }
        match &mut statement {
            Statement::Stage(stage) => _ = copier.shapes.insert(stage.name.clone(), Shape::of(stage)),
            Statement::End { temporary, .. } => temporary.append(&mut made),
            _ => {}
        }
        statements.push((comment, statement));
    }
}

fn query_of(statement: &mut Statement) -> Option<&mut Query> {
    match statement {
        Statement::Stage(Stage { query, .. })
        | Statement::Facts(_, query)
        | Statement::Insert { rows: query, .. }
        | Statement::Show(_, query) => Some(query),
        _ => None,
    }
}

fn stage_of(source: &Source) -> Option<&Ident> {
    if let Rows::Table(TableRef::Stage(name)) = &source.rows { Some(name) } else { None }
}

/// How often each stage and each `with` query is named.
#[derive(Default)]
pub(super) struct Mentions {
    pub stages: FxHashMap<Ident, usize>,
    steps: FxHashMap<Ident, usize>,
}

impl Visitor for Mentions {
    fn source(&mut self, source: &mut Source) {
        match &source.rows {
            Rows::Table(TableRef::Stage(name)) => *self.stages.entry(name.clone()).or_default() += 1,
            Rows::Table(TableRef::Named(name)) => *self.steps.entry(name.clone()).or_default() += 1,
            _ => {}
        }
    }
}

/// The engine opens a `with` query's tables anew for each mention, so one that reads a stage is repeated for each.
fn repeat_steps(query: &mut Query) {
    let mut staged = FxHashSet::default();
    for (name, step) in &mut query.with {
        let mut mentions = Mentions::default();
        step.walk(&mut mentions);
        if !mentions.stages.is_empty() || mentions.steps.keys().any(|read| staged.contains(read)) {
            staged.insert(name.clone());
        }
    }
    let mut repeats = 0;
    for position in (0..query.with.len()).rev() {
        let name = query.with[position].0.clone();
        if staged.contains(&name) {
            let mut renamer = Renamer { name, is_first: true, repeats: &mut repeats, names: Vec::new() };
            query.walk(&mut renamer);
            let step = &query.with[position].1;
            let repeated: Vec<_> = renamer.names.into_iter().map(|name| (name, step.clone())).collect();
            query.with.splice(position + 1..position + 1, repeated);
        }
    }
}

struct Renamer<'a> {
    name: Ident,
    is_first: bool,
    repeats: &'a mut usize,
    names: Vec<Ident>,
}

impl Visitor for Renamer<'_> {
    fn source(&mut self, source: &mut Source) {
        if let Rows::Table(TableRef::Named(name)) = &mut source.rows
            && *name == self.name
            && !mem::take(&mut self.is_first)
        {
            *self.repeats += 1;
            *name = Ident::Plain(format_smolstr!("etlc_again_{}", self.repeats));
            self.names.push(name.clone());
        }
    }
}

struct Shape {
    columns: Vec<Ident>,
    lookup: Vec<Ident>,
    lookup_types: Vec<crate::ir::Type>,
}

impl Shape {
    fn of(stage: &Stage) -> Self {
        Self { columns: stage.query.columns(), lookup: stage.lookup.clone(), lookup_types: stage.lookup_types.clone() }
    }
}

#[derive(Default)]
struct Copier {
    shapes: FxHashMap<Ident, Shape>,
    /// The stages that this statement names more than once, and how many of the mentions are still to come.
    repeated: FxHashMap<Ident, usize>,
    /// Those of them that a mention has kept.
    taken: FxHashSet<Ident>,
    copies: Vec<Stage>,
    count: usize,
}

impl Visitor for Copier {
    fn enter_select(&mut self, select: &mut Select) {
        let mut read = FxHashSet::default();
        select.walk(&mut |expr: &mut Expr| {
            if let Expr::Column(alias, column) = expr {
                read.insert((alias.clone(), column.clone()));
            }
        });
        let occasion = occasion(&select.filter);
        for source in select.from.iter_mut().chain(select.joins.iter_mut().map(|join| &mut join.source)) {
            let Some(name) = stage_of(source).cloned() else { continue };
            let Some(to_come) = self.repeated.get_mut(&name) else { continue };
            *to_come -= 1;
            // A copy that most runs leave empty is the cheapest.
            if (occasion == TRUE || *to_come == 0) && self.taken.insert(name.clone()) {
                continue;
            }
            let (shape, alias) = (&self.shapes[&name], &source.alias);
            let is_read = |column: &Ident| read.contains(&(alias.clone(), column.clone()));
            let columns = shape.columns.iter().filter(|column| is_read(column) || shape.lookup.contains(column));
            let mut items: Vec<Item> = columns.map(|column| alias.col(column).into()).collect();
            items.extend(items.is_empty().then(|| int(1).named(&Ident::plain("etlc_one"))));
            self.count += 1;
            let copy = Stage {
                name: Ident::Plain(format_smolstr!("{}_copy_{}", name.text(), self.count)),
                query: source.clone().select(items).filter(occasion.clone()).into(),
                is_view: false,
                lookup: shape.lookup.clone(),
                lookup_types: shape.lookup_types.clone(),
                is_looped_over: false,
            };
            *source = Source::stage(&copy.name, alias);
            self.copies.push(copy);
        }
    }
}

/// The terms of a condition that depend on facts alone.
fn occasion(condition: &Expr) -> Expr {
    fn is_settled(expr: &Expr) -> bool {
        match expr {
            Expr::Fact(_) | Expr::Literal(_) => true,
            Expr::Not(inner) | Expr::IsNull(inner) => is_settled(inner),
            Expr::Binary(_, operands) => operands.iter().all(is_settled),
            _ => false,
        }
    }
    match condition {
        Expr::All(terms) => all(terms.iter().filter(|term| is_settled(term)).cloned()),
        term if is_settled(term) => term.clone(),
        _ => TRUE,
    }
}
