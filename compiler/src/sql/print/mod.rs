//! The one place that makes SQL text. It owns quoting, escaping, parentheses and layout.

mod expr;
mod layout;
mod query;
mod statement;
mod template;
mod window;

use std::sync::OnceLock;

use super::{Ident, Query, TableRef};
use crate::dialect::{Dialect, Engine, Folding};
use crate::ir::TableName;
use crate::script::{RunDate, Statement, StatementKind};

pub use expr::Precedence;

/// A query of facts that many scripts have, and its statements.
pub type Recurring = OnceLock<(Query, Vec<Statement>)>;

pub struct Printer<'a> {
    pub dialect: &'static dyn Dialect,
    engine: &'static Engine,
    pub run_date: &'a RunDate,
    /// Leave out the client's commands.
    plain: bool,
    out: String,
    line_start: usize,
    depth: usize,
    /// While a group is tried on one line: the length of `out` that it may reach.
    flat_until: Option<usize>,
    windows: window::Windows,
    comment: Option<String>,
    statements: Vec<Statement>,
}

impl<'a> Printer<'a> {
    pub fn new(dialect: &'static dyn Dialect, run_date: &'a RunDate, plain: bool) -> Self {
        Self {
            dialect,
            engine: dialect.engine(),
            run_date,
            plain,
            out: String::with_capacity(4096),
            line_start: 0,
            depth: 0,
            flat_until: None,
            windows: window::Windows::default(),
            comment: None,
            statements: Vec::with_capacity(48),
        }
    }

    pub fn finish(self) -> Vec<Statement> {
        self.statements
    }

    /// Text of the compiler's own, as it is.
    #[inline]
    pub fn word(&mut self, text: &str) -> &mut Self {
        self.out.push_str(text);
        self
    }

    /// Sets the comment above the next statement.
    pub fn comment(&mut self, text: String) {
        self.comment = Some(text);
    }

    /// Ends a SQL statement.
    pub fn end(&mut self) {
        self.end_as(StatementKind::Sql);
    }

    pub fn end_as(&mut self, kind: StatementKind) {
        let text = self.out.clone();
        self.out.clear();
        self.line_start = 0;
        self.windows = window::Windows::default();
        if !(self.plain && kind == StatementKind::Client) {
            self.statements.push(Statement { comment: self.comment.take(), kind, text });
        }
    }

    /// Prints facts, or copies the text that an equal query was given before.
    pub fn recurring_facts(&mut self, name: &Ident, query: Query, earlier: &Recurring) {
        let start = self.statements.len();
        match earlier.get() {
            Some((same, statements)) if *same == query => {
                self.statements.extend_from_slice(statements);
                self.statements[start].comment = self.comment.take();
            }
            _ => {
                self.dialect.facts(self, name, &query);
                earlier.get_or_init(|| (query, self.statements[start..].to_vec()));
            }
        }
    }

    /// Whole SQL statements of the compiler's own.
    pub fn commands(&mut self, statements: &[&str]) {
        statements.iter().for_each(|statement| self.word(statement).end());
    }

    pub fn has_printed(&self, opening: &str) -> bool {
        self.statements.iter().any(|statement| statement.text.starts_with(opening))
    }

    /// Commands for the stock client, not the engine.
    pub fn client_commands(&mut self, commands: &[&str]) {
        commands.iter().for_each(|command| self.word(command).end_as(StatementKind::Client));
    }

    pub fn ident(&mut self, ident: &Ident) -> &mut Self {
        match ident {
            Ident::Plain(text) => self.word(text),
            Ident::User(name) => self.quoted(&name.text, name.quoted),
        }
    }

    pub fn alias(&mut self, alias: &Ident) -> &mut Self {
        self.dialect.alias(self, alias);
        self
    }

    pub fn idents<'i>(&mut self, idents: impl IntoIterator<Item = &'i Ident>) -> &mut Self {
        self.list(idents, |p, ident| _ = p.ident(ident))
    }

    /// A name in the dialect's quotes. Unless it keeps its case, it is folded as the engine folds a bare name.
    pub fn quoted(&mut self, name: &str, keeps_case: bool) -> &mut Self {
        let engine = self.engine;
        let (open, close) = engine.quotes;
        self.out.push(open);
        let start = self.out.len();
        self.dialect.escape_name(name, &mut self.out);
        match engine.folding {
            Folding::Lower if !keeps_case => self.out[start..].make_ascii_lowercase(),
            Folding::Upper if !keeps_case => self.out[start..].make_ascii_uppercase(),
            _ => {}
        }
        self.out.push(close);
        self
    }

    pub fn table(&mut self, name: &TableName) -> &mut Self {
        if !self.engine.has_schemas {
            return self.quoted(&name.to_string(), true);
        }
        for part in &name.qualifiers {
            self.quoted(&part.text, part.quoted).word(".");
        }
        self.quoted(&name.table.text, name.table.quoted)
    }

    pub fn table_ref(&mut self, table: &TableRef) -> &mut Self {
        match table {
            TableRef::Stored(name) => self.table(name),
            TableRef::Stage(name) => self.stage(name),
            TableRef::Named(name) => self.ident(name),
        }
    }

    pub fn stage(&mut self, name: &Ident) -> &mut Self {
        self.dialect.stage_name(self, name);
        self
    }

    /// One string literal, for places that take no expression.
    pub fn string(&mut self, text: &str) -> &mut Self {
        self.dialect.string(text, &mut self.out);
        self
    }
}
