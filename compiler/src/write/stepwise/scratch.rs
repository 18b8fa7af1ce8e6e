//! Stages and facts on an engine that has no temporary tables or variables.
//!
//! Each statement costs seconds there. So facts and their guards wait in a queue, which one statement works out when
//! a step first needs one of them. The latest such statement's table has every fact that is still needed.

use rustc_hash::FxHashMap;

use crate::ir::{Name, TableName, Type};
use crate::sql::*;

/// The alias of the latest table of facts.
const F: Ident = Ident::plain("f");
const REFUSAL: Field = Field::plain("etlc_refusal", Type::Text);

/// Where a script keeps its tables.
#[derive(Default)]
pub struct Place {
    pub schema: Vec<Name>,
    /// Ends each name, and sets it apart from those of scripts that may run meanwhile.
    pub ending: String,
}

impl Place {
    pub fn name(&self, purpose: &str) -> Ident {
        Ident::Plain(format!("{purpose}{}", self.ending).into())
    }

    pub fn table(&self, purpose: &str) -> TableName {
        TableName { qualifiers: self.schema.clone(), table: self.name(purpose).to_name() }
    }
}

#[derive(Default)]
pub struct Scratch {
    pub place: Place,
    pub statements: Statements,
    has_temporary_views: bool,
    /// For each fact, the last step that reads it.
    pub last_uses: FxHashMap<Ident, usize>,
    /// While this fact is not NULL, a refusal is kept for [`Scratch::refusal`] instead of raised.
    pub patient_while: Option<Expr>,
    /// Tables that are read through a view.
    pub redirected: Vec<(TableName, Ident)>,
    step: usize,
    tables: Vec<TableName>,
    /// Facts that need no table, and the view that has each. The planner takes them for constants.
    constants: FxHashMap<Ident, Ident>,
    stored: Option<(TableName, Vec<Field>)>,
    queue: Queue,
}

#[derive(Default)]
struct Queue {
    comments: Vec<String>,
    sources: Vec<Source>,
    values: Assignments,
    with: Vec<(Ident, Query)>,
    guards: Vec<Guard>,
    reads_tables: bool,
}

/// What some SQL reads.
#[derive(Default)]
pub struct Reads {
    pub facts: Vec<Ident>,
    pub tables: bool,
    stages: bool,
    clock: bool,
}

impl Reads {
    pub fn of(statement: &mut Statement) -> Self {
        let mut reads = Self::default();
        statement.walk(&mut reads);
        reads
    }
}

impl Visitor for Reads {
    fn expr(&mut self, expr: &mut Expr) {
        match expr {
            Expr::Fact(fact) => self.facts.push(column(&fact.group, &fact.field).name),
            Expr::Call(call) => self.clock |= call.callee == Callee::Op(Op::Now),
            _ => {}
        }
    }

    fn source(&mut self, source: &mut Source) {
        self.tables |= matches!(source.relation, Relation::Stored(_) | Relation::Raw(_));
        self.stages |= matches!(source.relation, Relation::Stage(_));
    }
}

impl Scratch {
    pub fn new(place: Place, has_temporary_views: bool) -> Self {
        Self { place, has_temporary_views, ..Self::default() }
    }

    pub fn keep_to_the_end(&mut self, reads: Reads) {
        self.last_uses.extend(reads.facts.into_iter().map(|fact| (fact, usize::MAX)));
    }

    pub fn take(&mut self, (comment, mut statement): (Option<String>, Statement)) {
        let reads = Reads::of(&mut statement);
        let needs_queue = self.queue.values.iter().any(|(fact, _)| reads.facts.contains(&fact.name));
        match statement {
            Statement::Refuse(Refusal { mut guards, .. }) => {
                if needs_queue && (reads.tables || reads.stages) {
                    self.flush();
                }
                parts(&mut guards).for_each(|expr| self.resolve_in_queue(expr));
                self.queue.guards.extend(guards);
                self.queue.comments.extend(comment);
            }
            Statement::Facts(group, mut query) => {
                let is_arithmetic = !reads.tables && !reads.stages && query.branches[0].from.is_none();
                if needs_queue && !is_arithmetic {
                    self.flush();
                }
                if !reads.tables && !reads.stages && reads.facts.is_empty() && self.has_temporary_views {
                    self.declare_constants(comment, &group, query);
                } else {
                    if is_arithmetic {
                        self.calculate(&group, query.branches.swap_remove(0).items);
                    } else {
                        self.gather(&group, query);
                    }
                    self.queue.reads_tables |= reads.tables;
                    self.queue.comments.extend(comment);
                }
            }
            Statement::Stage(stage) => {
                // What is learnt from a table before a stage is made must not see later rows than the stage does.
                if needs_queue || self.queue.reads_tables {
                    self.flush();
                }
                let query = self.resolved(stage.query);
                self.create(comment, self.place.table(stage.name.text()), query);
            }
            other => {
                self.flush();
                self.emit(comment, other);
            }
        }
        self.step += 1;
    }

    fn declare_constants(&mut self, comment: Option<String>, group: &Ident, mut query: Query) {
        let reads_clock = |item: &mut Item| {
            let mut reads = Reads::default();
            item.value.walk(&mut reads);
            reads.clock
        };
        let varying = query.branches[0].items.extract_if(.., reads_clock).collect();
        self.calculate(group, varying);
        self.constants.extend(query.columns().iter().map(|name| (column(group, name).name, group.clone())));
        self.view(comment, group.clone(), query);
    }

    /// Adds facts that follow from others, and from no table.
    pub fn calculate(&mut self, group: &Ident, items: Vec<Item>) {
        for mut item in items {
            let name = column(group, item.column().expect("facts have names"));
            self.resolve_in_queue(&mut item.value);
            self.queue.values.push((name, item.value));
        }
    }

    /// Adds the facts of a query that reads none of the queue's.
    pub fn gather(&mut self, group: &Ident, query: Query) {
        self.queue.values.extend(query.columns().iter().map(|name| (column(group, name), group.col(name))));
        let mut query = self.resolved(query);
        let views: Vec<_> =
            query.with.drain(..).filter(|(name, _)| self.queue.with.iter().all(|(own, _)| own != name)).collect();
        self.queue.with.extend(views);
        self.queue.sources.push(Source::query(query, group));
    }

    /// Works the queue out, and checks its guards.
    pub fn flush(&mut self) {
        const ALL: Ident = Ident::plain("etlc_facts");
        if self.queue.values.is_empty() && self.queue.guards.is_empty() {
            return;
        }
        let Queue { mut comments, sources, mut values, with, guards, .. } = std::mem::take(&mut self.queue);
        let earlier = self.stored.take();
        let carried = earlier.iter().flat_map(|(_, columns)| columns);
        values.splice(0..0, carried.map(|name| (name.clone(), F.col(name))));
        values.retain(|(name, _)| self.last_uses.get(&name.name).is_some_and(|&last| last >= self.step));
        let (names, mut items): (Vec<_>, Vec<_>) =
            values.into_iter().map(|(name, value)| (name.clone(), value.named(&name))).unzip();
        let own = if guards.is_empty() { NULL.apply(Op::Typed(Type::Text)) } else { first_refusal(guards.clone()) };
        items.push(if earlier.is_some() { F.col(REFUSAL).or_else(own) } else { own }.named(REFUSAL));

        let mut sources = earlier.iter().map(|(table, _)| Source::table(table, &F)).chain(sources);
        let first = Select { from: sources.next(), ..Select::values(items) };
        let facts = Query { with, ..sources.fold(first, |select, source| select.join(source, TRUE)).into() };
        let may_raise = match &self.patient_while {
            Some(Expr::Fact(fact)) => F.col(column(&fact.group, &fact.field)).null(),
            _ => TRUE,
        };
        let raises = F.col(REFUSAL).not_null().and(may_raise);
        let refusal = case([(raises, F.col(REFUSAL).apply(Op::Fail(Type::Text)))], F.col(REFUSAL));
        let checked = names.iter().map(|name| F.col(name).into()).chain([refusal.named(REFUSAL)]);
        let checked = Source::named(&ALL, &F).select::<Item>(checked);
        comments.dedup();
        let comment = (!comments.is_empty()).then(|| comments.join("\n"));
        if names.is_empty() {
            let query = facts.then(&ALL, checked.filter(F.col(REFUSAL).not_null()));
            self.statements.push((comment, Statement::Show("refusal", query)));
        } else {
            let table = self.place.table(&format!("etlc_facts_{}", self.tables.len() + 1));
            self.create(comment, table.clone(), facts.then(&ALL, checked));
            self.stored = Some((table, names));
        }
    }

    /// The message of the first guard that has refused, or NULL. Call it after the last flush.
    pub fn refusal(&self) -> Expr {
        let (table, _) = self.stored.as_ref().expect("a run keeps some facts to its end");
        scalar(Source::table(table, &F).select([F.col(REFUSAL)]))
    }

    fn create(&mut self, comment: Option<String>, table: TableName, query: Query) {
        self.tables.push(table.clone());
        self.statements.push((comment, Statement::Scratch(table, query)));
    }

    pub fn view(&mut self, comment: Option<String>, name: Ident, query: Query) {
        self.emit(comment, Statement::Stage(Stage::view(&name, query)));
    }

    /// Adds a statement that reads none of the queue's facts.
    pub fn emit(&mut self, comment: Option<String>, mut statement: Statement) {
        statement.walk(&mut Resolver { scratch: self, in_queue: false });
        self.statements.push((comment, statement));
    }

    fn resolved(&self, mut query: Query) -> Query {
        query.walk(&mut Resolver { scratch: self, in_queue: false });
        query
    }

    fn resolve_in_queue(&self, expr: &mut Expr) {
        [true, false].into_iter().for_each(|in_queue| expr.walk(&mut Resolver { scratch: self, in_queue }));
    }

    pub fn finish(mut self, commit: bool) -> Statements {
        let mut comment = (!self.tables.is_empty()).then(|| "Tidy up.".to_owned());
        let drops = self.tables.into_iter().map(|table| (comment.take(), Statement::DropScratch(table)));
        self.statements.extend(drops);
        self.statements.push((None, Statement::End { commit }));
        self.statements
    }
}

/// Points stages, facts and redirected tables to where they are kept.
struct Resolver<'s> {
    scratch: &'s Scratch,
    /// The expression will stand in the queue's own `select`.
    in_queue: bool,
}

impl Visitor for Resolver<'_> {
    fn expr(&mut self, expr: &mut Expr) {
        let Expr::Fact(fact) = expr else { return };
        let (scratch, name) = (self.scratch, column(&fact.group, &fact.field));
        let gathered = scratch.queue.values.iter().find(|(own, _)| self.in_queue && *own == name);
        *expr = match (scratch.constants.get(&name.name), gathered) {
            (Some(view), _) => scalar(Source::named(view, &F).select([F.col(&fact.field)])),
            (_, Some((_, value))) => value.clone(),
            _ if self.in_queue => F.col(&name),
            _ => {
                let (table, _) = scratch.stored.as_ref().expect("a fact is worked out before it is read");
                scalar(Source::table(table, &F).select([F.col(&name)]))
            }
        };
    }

    fn enters_subqueries(&self) -> bool {
        !self.in_queue
    }

    fn source(&mut self, source: &mut Source) {
        match &source.relation {
            Relation::Stage(name) => source.relation = Relation::Stored(self.scratch.place.table(name.text())),
            Relation::Stored(name)
                if let Some((_, view)) = self.scratch.redirected.iter().find(|(own, _)| own == name) =>
            {
                source.relation = Relation::Named(view.clone());
            }
            _ => {}
        }
    }
}

/// A fact's column in a queue's table.
fn column(group: &Ident, fact: &Field) -> Field {
    let name = format!("{}_{}", group.text().trim_start_matches(Name::RESERVED_PREFIX), fact.name.text());
    Field::new(Ident::Plain(name.into()), fact.ty)
}

fn parts(guards: &mut [Guard]) -> impl Iterator<Item = &mut Expr> {
    guards.iter_mut().flat_map(|guard| [&mut guard.condition, &mut guard.message])
}
