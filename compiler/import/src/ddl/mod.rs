//! `CREATE TABLE` scripts, in any dialect.
//!
//! Dumps are full of storage clauses that no one parser knows, so this reads the tokens that say what a table holds
//! and steps over the rest.

mod cursor;

use std::sync::Arc;

use cursor::Cursor;
use etlc_compiler::ir::Role;
use sqlparser::tokenizer::Token;

use crate::{
    catalog,
    model::{Code, Model, Table},
    problem::{Place, Problems},
    text::is_among,
    types,
};

/// Words that end a column's type.
const AFTER_TYPE: &str = "not null default primary unique references check constraint comment collate generated identity \
                          auto_increment autoincrement as on encode encoding compress charset options format title \
                          casespecific enable sparse rowguidcol invisible sort visible filestream masked";

struct Reader<'a> {
    file: Arc<str>,
    is_oracle: bool,
    model: &'a mut Model,
    problems: &'a mut Problems,
}

pub fn read(file: &str, script: &str, model: &mut Model, problems: &mut Problems) -> Result<(), String> {
    // Some dialects would take these spaces for parts of names.
    let tokens = cursor::tokens(&script.replace(['\u{a0}', '\u{3000}'], " "))?;
    let mentions =
        |words| (0..tokens.len()).any(|start| Cursor { rest: &tokens[start..], folds_to_upper: false }.is_at(words));
    let is_oracle = mentions("varchar2 nvarchar2 pctfree");
    let mut rest = Cursor { rest: &tokens, folds_to_upper: is_oracle };
    let count = model.tables.len();
    let mut reader = Reader { file: file.into(), is_oracle, model, problems };
    while rest.peek().is_some() {
        // SQL Server's statements need no semicolon, so the next one also ends this one.
        let start = rest;
        rest.advance();
        while rest.peek().is_some_and(|token| *token != Token::SemiColon) && !starts_statement(rest) {
            rest.advance();
        }
        reader.statement(start.until(rest, 0));
        rest.eat_token(&Token::SemiColon);
    }
    if model.tables.len() == count && !problems.has_fatal() {
        Err("there is no CREATE TABLE with columns in it".into())
    } else {
        Ok(())
    }
}

fn starts_statement(at: Cursor) -> bool {
    ["create table", "alter table", "comment on"].iter().any(|phrase| at.clone().eat(phrase)) || at.is_at("create")
}

impl Reader<'_> {
    fn place(&self, at: Cursor) -> Place {
        Place::Line(self.file.clone(), at.line())
    }

    fn statement(&mut self, mut statement: Cursor) -> Option<()> {
        let at = self.place(statement);
        if statement.eat("create") {
            statement.eat("or replace");
            while statement.is_at("external set multiset unlogged transient foreign transactional dynamic") {
                statement.advance();
            }
            if statement.eat("table") && self.create(statement, &at).is_none() {
                self.problems.fatal(&at, "this CREATE TABLE cannot be read; is a bracket or a name missing?");
            }
        } else if statement.eat("alter table") {
            statement.eat("if exists");
            statement.eat("only");
            let position = self.model.position(&statement.path()?.join("."))?;
            let mut table = self.model.tables[position].clone();
            self.alter(&mut table, statement, &at);
            self.model.tables[position] = table;
        } else if statement.eat("comment on table") {
            let table = self.model.position(&statement.path()?.join("."))?;
            self.model.tables[table].doc = statement.after("is")?.string();
        } else if statement.eat("comment on column") {
            let mut path = statement.path()?;
            let name = path.pop()?;
            let table = self.model.position(&path.join("."))?;
            let column = self.model.tables[table].position(&name)?;
            self.model.tables[table].columns[column].doc = statement.after("is")?.string();
        }
        Some(())
    }

    fn create(&mut self, mut rest: Cursor, at: &Place) -> Option<()> {
        rest.eat("if not exists");
        let name = rest.path()?.join(".");
        // Teradata puts options between the name and the columns.
        while rest.peek().is_some_and(|token| *token != Token::LParen) && !rest.is_at("as like partition clone using") {
            rest.advance();
        }
        let items = if rest.peek() == Some(&Token::LParen) { rest.bracketed()? } else { Vec::new() };
        if items.iter().any(|item| item.is_at("like")) || items.is_empty() || rest.is_at("as inherits") {
            self.problems
                .warn(at, format!("{name} is left out, because it takes columns from another table or a query"));
            return Some(());
        }
        let mut table = Table::new(name, Role::Source, at);
        for item in items.into_iter().filter(|item| item.peek().is_some()) {
            self.item(&mut table, item)?;
        }
        table.doc = rest.after("comment").and_then(|mut comment| comment.string());
        if let Some(items) = rest.after("partitioned by").and_then(|mut list| list.bracketed()) {
            self.hive_partition(&mut table, &items, at)?;
        }
        catalog::add_table(table, self.model, self.problems);
        Some(())
    }

    /// Hive's partition columns are declared apart from the others. One of type `date` says which day a row belongs to.
    fn hive_partition(&mut self, table: &mut Table, items: &[Cursor], at: &Place) -> Option<()> {
        let is_declaration =
            |item: &&Cursor| matches!(item.rest.get(1).map(|token| &token.token), Some(Token::Word(_)));
        for item in items.iter().filter(is_declaration) {
            self.item(table, *item)?;
            let column = table.columns.last_mut()?;
            column.is_partition = items.len() == 1 && column.type_text() == Some("date");
            if !column.is_partition {
                let help = "if it holds the day, declare it a date, with `stored as`, and add `partition`";
                self.problems
                    .warn(at, format!("the partition column `{}` is declared as a plain column; {help}", column.name));
            }
        }
        Some(())
    }

    fn alter(&mut self, table: &mut Table, mut rest: Cursor, at: &Place) {
        let changes_columns =
            ["drop column", "rename", "modify", "change", "type"].iter().any(|words| rest.after(words).is_some());
        if changes_columns {
            self.problems.warn(
                at,
                format!("this change to {} is not applied; import a script of the table as it is now", table.name),
            );
        }
        while let Some(mut addition) = rest.after("add") {
            addition.eat("column");
            addition.eat("if not exists");
            rest = addition;
            let items = rest.bracketed().unwrap_or_else(|| {
                while rest.peek().is_some_and(|token| *token != Token::Comma) {
                    rest.skip();
                }
                vec![addition.until(rest, 0)]
            });
            for item in items.into_iter().filter(|item| !item.is_at("default partition generated supplemental")) {
                self.item(table, item);
            }
        }
    }

    /// A column or a constraint.
    fn item(&mut self, table: &mut Table, mut item: Cursor) -> Option<()> {
        if is_constraint(item) {
            let mut key = match item.after("primary key") {
                Some(key) => key,
                None => return Some(()),
            };
            while key.peek()? != &Token::LParen {
                key.advance();
            }
            for (rank, mut part) in (1..).zip(key.bracketed()?) {
                let position = table.position(&part.name()?)?;
                (table.columns[position].key_rank, table.columns[position].not_null) = (Some(rank), true);
            }
            return Some(());
        }
        let at = self.place(item);
        let name = item.name()?;
        let start = item;
        while item.peek().is_some() && !item.is_at(AFTER_TYPE) && !item.clone().eat("character set") {
            item.skip();
        }
        let mut vendor = start.until(item, 0).text();
        if vendor.starts_with('[') {
            vendor = vendor.replacen('[', "", 1).replacen(']', "", 1);
        }
        let mut column = catalog::column(name, &vendor, &at, self.problems);
        if self.is_oracle && is_among(&vendor.to_lowercase(), "date long") {
            // Oracle's DATE has a time of day, and its LONG is text.
            column.ty =
                Some(Code::new(if types::logical(column.type_text()?) == "date" { "timestamp" } else { "text" }, &at));
        }
        column.key_rank = item.after("primary key").map(|_| 1);
        column.not_null = column.key_rank.is_some() || item.after("not null").is_some();
        column.doc = item.after("comment").and_then(|mut comment| comment.string());
        if table.position(&column.name).is_some() {
            self.problems.fatal(&at, format!("{} has two columns named `{}`", table.name, column.name));
        }
        table.add(column);
        Some(())
    }
}

/// `key (a)` and `key idx (a)` are indexes, but `key varchar(9)` is a column.
fn is_constraint(mut item: Cursor) -> bool {
    if item.is_at("constraint")
        || ["primary key", "foreign key", "period for"].iter().any(|words| item.clone().eat(words))
    {
        return true;
    }
    if !item.is_at("key index unique check fulltext spatial exclude") {
        return false;
    }
    item.advance();
    let is_type = matches!(item.peek(), Some(Token::Word(word)) if word.quote_style.is_none() && types::translate(&word.value).is_some());
    item.advance();
    let has_size =
        item.eat_token(&Token::LParen).then(|| matches!(item.peek(), Some(Token::Number(..))) || item.is_at("max"));
    !(is_type && has_size.unwrap_or(true))
}
