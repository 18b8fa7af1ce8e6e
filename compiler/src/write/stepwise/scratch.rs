//! Stages and facts on an engine that has no temporary tables or variables.
//!
//! Each statement costs seconds there. So facts and their guards gather in a batch, which one statement works out when
//! a step first needs one of them. The latest batch's table has every fact that is still needed.

use rustc_hash::FxHashMap;

use crate::dialect::first_refusal;
use crate::ir::{Name, TableName, Type};
use crate::plan::{Action, Step};
use crate::sql::*;
use crate::write::Statements;

/// The alias of the latest batch's table.
const F: Ident = Ident::plain("f");
const REFUSAL: Ident = Ident::plain("etlc_refusal");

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
    views: Vec<Ident>,
    /// Facts that need no table, and the view that has each. The planner takes them for constants.
    constants: FxHashMap<Ident, Ident>,
    stored: Option<(TableName, Vec<Ident>)>,
    batch: Batch,
}

#[derive(Default)]
struct Batch {
    comments: Vec<String>,
    sources: Vec<Source>,
    values: Vec<(Ident, Expr)>,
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
    pub fn of(action: &mut Action) -> Self {
        let mut reads = Self::default();
        match action {
            Action::Stage(Stage { query, .. }) | Action::Facts(_, query) | Action::Show(_, query) => {
                query.walk(&mut reads)
            }
            Action::Refuse(guards) => parts(guards).for_each(|expr| expr.walk(&mut reads)),
            Action::Transfer(_) | Action::Loops(_) => unreachable!("these engines have no files, and hash their joins"),
        }
        reads
    }
}

impl Visitor for Reads {
    fn expr(&mut self, expr: &mut Expr) {
        match expr {
            Expr::Fact(fact) => self.facts.push(column(&fact.group, &fact.name)),
            Expr::Call(call) => self.clock |= call.callee == Callee::Op(Op::Now),
            _ => {}
        }
    }

    fn source(&mut self, source: &mut Source) {
        self.tables |= matches!(source.rows, Rows::Table(TableRef::Stored(_)) | Rows::Raw(_));
        self.stages |= matches!(source.rows, Rows::Table(TableRef::Stage(_)));
    }
}

impl Scratch {
    pub fn new(place: Place, has_temporary_views: bool) -> Self {
        Self { place, has_temporary_views, ..Self::default() }
    }

    pub fn keep_to_the_end(&mut self, reads: Reads) {
        self.last_uses.extend(reads.facts.into_iter().map(|fact| (fact, usize::MAX)));
    }

    pub fn take(&mut self, Step { comment, mut action }: Step) {
        let reads = Reads::of(&mut action);
        let needs_batch = self.batch.values.iter().any(|(name, _)| reads.facts.contains(name));
        match action {
            Action::Refuse(mut guards) => {
                if needs_batch && (reads.tables || reads.stages) {
                    self.flush();
                }
                parts(&mut guards).for_each(|expr| self.resolve_in_batch(expr));
                self.batch.guards.extend(guards);
                self.batch.comments.extend(comment);
            }
            Action::Facts(group, mut query) => {
                let is_arithmetic = !reads.tables && !reads.stages && query.branches[0].from.is_none();
                if needs_batch && !is_arithmetic {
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
                    self.batch.reads_tables |= reads.tables;
                    self.batch.comments.extend(comment);
                }
            }
            Action::Stage(stage) => {
                // What is learnt from a table before a stage is made must not see later rows than the stage does.
                if needs_batch || self.batch.reads_tables {
                    self.flush();
                }
                let query = self.resolved(stage.query);
                self.create(comment, self.place.table(stage.name.text()), query);
            }
            Action::Show(label, query) => {
                self.flush();
                self.emit(comment, Statement::Show(label, query));
            }
            Action::Transfer(_) | Action::Loops(_) => unreachable!("these engines have no files, and hash their joins"),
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
        self.constants.extend(query.columns().iter().map(|name| (column(group, name), group.clone())));
        self.view(comment, group.clone(), query);
    }

    /// Adds facts that follow from others, and from no table.
    pub fn calculate(&mut self, group: &Ident, items: Vec<Item>) {
        for mut item in items {
            let name = column(group, item.column().expect("facts have names"));
            self.resolve_in_batch(&mut item.value);
            self.batch.values.push((name, item.value));
        }
    }

    /// Adds the facts of a query that reads none of the batch's.
    pub fn gather(&mut self, group: &Ident, query: Query) {
        self.batch.values.extend(query.columns().iter().map(|name| (column(group, name), group.col(name))));
        self.batch.sources.push(Source::query(self.resolved(query), group));
    }

    /// Works the batch out, and checks its guards.
    pub fn flush(&mut self) {
        const ALL: Ident = Ident::plain("etlc_facts");
        if self.batch.values.is_empty() && self.batch.guards.is_empty() {
            return;
        }
        let Batch { mut comments, sources, mut values, guards, .. } = std::mem::take(&mut self.batch);
        let earlier = self.stored.take();
        let carried = earlier.iter().flat_map(|(_, columns)| columns);
        values.splice(0..0, carried.map(|name| (name.clone(), F.col(name))));
        values.retain(|(name, _)| self.last_uses.get(name).is_some_and(|&last| last >= self.step));
        let (names, mut items): (Vec<_>, Vec<_>) =
            values.into_iter().map(|(name, value)| (name.clone(), value.named(&name))).unzip();
        let own = if guards.is_empty() { NULL.apply(Op::Typed(Type::Text)) } else { first_refusal(&guards) };
        items.push(if earlier.is_some() { F.col(&REFUSAL).or_else(own) } else { own }.named(&REFUSAL));

        let mut sources = earlier.iter().map(|(table, _)| Source::table(table, &F)).chain(sources);
        let first = Select { from: sources.next(), ..Select::values(items) };
        let facts = Query::from(sources.fold(first, |select, source| select.join(source, TRUE)));
        let may_raise = match &self.patient_while {
            Some(Expr::Fact(fact)) => F.col(&column(&fact.group, &fact.name)).null(),
            _ => TRUE,
        };
        let raises = F.col(&REFUSAL).not_null().and(may_raise);
        let refusal = case([(raises, F.col(&REFUSAL).apply(Op::Fail(Type::Text)))], F.col(&REFUSAL));
        let checked = names.iter().map(|name| F.col(name).into()).chain([refusal.named(&REFUSAL)]);
        let checked = Source::named(&ALL, &F).select::<Item>(checked);
        comments.dedup();
        let comment = (!comments.is_empty()).then(|| comments.join("\n"));
        if names.is_empty() {
            let query = facts.then(&ALL, checked.filter(F.col(&REFUSAL).not_null()));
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
        scalar(Source::table(table, &F).select([F.col(&REFUSAL)]))
    }

    fn create(&mut self, comment: Option<String>, table: TableName, query: Query) {
        self.tables.push(table.clone());
        self.statements.push((comment, Statement::Scratch(table, query)));
    }

    pub fn view(&mut self, comment: Option<String>, name: Ident, query: Query) {
        self.views.push(name.clone());
        self.emit(comment, Statement::Stage(Stage { is_view: true, ..Stage::new(&name, query) }));
    }

    /// Adds a statement that reads none of the batch's facts.
    pub fn emit(&mut self, comment: Option<String>, mut statement: Statement) {
        statement.walk(&mut Resolver { scratch: self, in_batch: false });
        self.statements.push((comment, statement));
    }

    fn resolved(&self, mut query: Query) -> Query {
        query.walk(&mut Resolver { scratch: self, in_batch: false });
        query
    }

    fn resolve_in_batch(&self, expr: &mut Expr) {
        [true, false].into_iter().for_each(|in_batch| expr.walk(&mut Resolver { scratch: self, in_batch }));
    }

    pub fn finish(mut self, commit: bool) -> Statements {
        let mut comment = (!self.tables.is_empty()).then(|| "Tidy up.".to_owned());
        let drops = self.tables.into_iter().map(|table| (comment.take(), Statement::DropScratch(table)));
        self.statements.extend(drops);
        let temporary = self.views.into_iter().map(|name| (name, Temporary::View)).collect();
        self.statements.push((None, Statement::End { commit, temporary }));
        self.statements
    }
}

/// Points stages, facts and redirected tables to where they are kept.
struct Resolver<'s> {
    scratch: &'s Scratch,
    /// The expression will stand in the batch's own `select`.
    in_batch: bool,
}

impl Visitor for Resolver<'_> {
    fn expr(&mut self, expr: &mut Expr) {
        let Expr::Fact(fact) = expr else { return };
        let (scratch, name) = (self.scratch, column(&fact.group, &fact.name));
        let gathered = scratch.batch.values.iter().find(|(own, _)| self.in_batch && *own == name);
        *expr = match (scratch.constants.get(&name), gathered) {
            (Some(view), _) => scalar(Source::named(view, &F).select([F.col(&fact.name)])),
            (_, Some((_, value))) => value.clone(),
            _ if self.in_batch => F.col(&name),
            _ => {
                let (table, _) = scratch.stored.as_ref().expect("a fact is worked out before it is read");
                scalar(Source::table(table, &F).select([F.col(&name)]))
            }
        };
    }

    fn enters_subqueries(&self) -> bool {
        !self.in_batch
    }

    fn source(&mut self, source: &mut Source) {
        let Rows::Table(table) = &mut source.rows else { return };
        match table {
            TableRef::Stage(name) => *table = TableRef::Stored(self.scratch.place.table(name.text())),
            TableRef::Stored(name) => {
                if let Some((_, view)) = self.scratch.redirected.iter().find(|(own, _)| own == name) {
                    *table = TableRef::Named(view.clone());
                }
            }
            TableRef::Named(_) => {}
        }
    }
}

/// A fact's column in a batch's table.
pub fn column(group: &Ident, name: &Ident) -> Ident {
    Ident::Plain(format!("{}_{}", group.text().trim_start_matches(Name::RESERVED_PREFIX), name.text()).into())
}

fn parts(guards: &mut [Guard]) -> impl Iterator<Item = &mut Expr> {
    guards.iter_mut().flat_map(|guard| [&mut guard.condition, &mut guard.message])
}
