//! SQL Server 2022 and later. A load is one batch, so its variables last, and any error ends it.

mod spelling;
mod tables;

use super::objection::{self, Subject};
use super::{Dialect, Engine, NameLimit, Spelling, standard};
use crate::ir::{self, ExprKind, FunctionKind, Program, TableName, Type, Value};
use crate::rewrite::Rewrite;
use crate::script::Script;
use crate::sql::*;
use crate::storage;

pub struct Sqlserver;

const ENGINE: Engine = Engine {
    name: "sqlserver",
    command: "sqlcmd -d DATABASE -f 65001 {date}-i {script}",
    date_option: "-v run_date=\"2024-03-01\"",
    run_parameter: "N'$(run_date)'",
    only_checked: Some("parsed by sqlfluff"),
    is_one_request: true,
    quotes: ('[', ']'),
    longest_name: NameLimit::Characters(128),
    default_schema: Some("dbo"),
    booleans: ["0", "1"],
    has_booleans: false,
    drops_places: true,
    rewrites: &[
        Rewrite::ExactReads,
        Rewrite::ValuesBeforeGroups,
        Rewrite::SeekableText,
        Rewrite::TextKeys,
        Rewrite::FactsInVariables,
    ],
    has_indexes: true,
    ..Engine::STANDARD
};

const ANY_ORDER: &str = "(select null)";
const DECLARE_TEXT_ANEW: &str = "declare @etlc_text nvarchar(3750);";

impl Dialect for Sqlserver {
    fn engine(&self) -> &'static Engine {
        &ENGINE
    }

    fn objection(&self, subject: Subject) -> Option<&'static str> {
        match subject {
            Subject::Name(text) | Subject::Sql(text) if text.contains("$(") => {
                Some("have `$(` here: sqlcmd would take it for a variable")
            }
            Subject::Sql(sql) if sql.lines().any(is_client_command) => {
                Some("have a line that starts with `go`, `:`, `!!` or the like: sqlcmd would obey it")
            }
            Subject::Order(Type::Uuid) => Some("sort UUIDs as other engines do; cast them to text first"),
            Subject::Expr(expr, program) => objection_to(expr, program),
            Subject::Load(script) if script().statements.iter().any(|statement| case_depth(&statement.text) > 10) => {
                Some("nest `case` more than 10 deep, casts and functions included; work a part out in a view")
            }
            _ => None,
        }
    }

    fn type_name(&self, ty: Type) -> Spelling {
        spelling::type_name(ty)
    }

    fn spell(&self, op: Op) -> Spelling {
        spelling::spell(op)
    }

    fn string(&self, text: &str, out: &mut String) {
        out.push('N');
        standard::push_string(text, out);
    }

    /// sqlcmd puts its variables into strings too.
    fn text(&self, p: &mut Printer, value: &str, least: Precedence) {
        if value.contains("$(") {
            let pieces: Vec<_> = value.split_inclusive('$').map(text).collect();
            self.concat(p, &pieces, least);
        } else {
            p.string(value);
        }
    }

    fn date(&self, p: &mut Printer, iso: &str) {
        p.word("cast('").word(iso).word("' as date)");
    }

    fn timestamp(&self, p: &mut Printer, iso: &str) {
        p.word("cast('").word(iso).word("' as datetime2(6))");
    }

    fn concat(&self, p: &mut Printer, parts: &[Expr], least: Precedence) {
        // Unless one is `nvarchar(max)`, as every column's text is, the result is cut off at 4,000 characters.
        let length = |part: &Expr| if let Expr::Literal(Value::Text(text)) = part { text.len() } else { 0 };
        if parts.iter().map(length).sum::<usize>() > 3000 {
            p.concat_with("+", &[&[text("").apply(Op::Typed(Type::Text))], parts].concat(), least);
        } else {
            p.concat_with("+", parts, least);
        }
    }

    /// NULL sorts least, and there is no `nulls last`. A window cannot be ordered by a literal.
    fn order(&self, p: &mut Printer, order: &Order) {
        if matches!(order.value, Expr::Literal(_)) {
            p.word(ANY_ORDER);
            return;
        }
        let direction = if order.descending { " desc" } else { "" };
        if order.nulls_first == Some(order.descending) {
            p.value(&flag(order.value.clone().null())).word(direction).word(", ");
        }
        p.value(&order.value).word(direction);
    }

    fn any_order(&self) -> Option<&'static str> {
        Some(ANY_ORDER)
    }

    /// The same rows as the default frame, which cannot be ordered by long text.
    fn default_frame(&self, template: &str) -> &'static str {
        if template.starts_with("first_value(") { " rows unbounded preceding" } else { "" }
    }

    fn limit(&self, rows: u64) -> String {
        format!("offset 0 rows fetch next {rows} rows only")
    }

    fn begin(&self, p: &mut Printer, session: &Session) {
        p.client_commands(&[":on error exit"]);
        p.commands(&[
            "set nocount, xact_abort, arithabort, quoted_identifier, concat_null_yields_null on",
            "set ansi_nulls, ansi_padding, ansi_warnings, ansi_null_dflt_on on",
            "set implicit_transactions, numeric_roundabort off",
            "set transaction isolation level read committed",
            DECLARE_TEXT_ANEW.trim_end_matches(';'),
        ]);
        if !session.variables.is_empty() {
            let declare = |p: &mut Printer, fact: &Fact| {
                self.fact(p, fact);
                p.word(" ").word(&self.type_name(fact.ty));
            };
            p.word("declare").stack(&session.variables, declare).end();
        }
        p.commands(&["begin transaction"]);
        if !session.locks.is_empty() {
            p.commands(&["declare @etlc_lock int"]);
        }
        for table in &session.locks {
            let resource = format!("etlc {}", storage::logged_table_name(table).to_lowercase());
            p.word("exec @etlc_lock = sp_getapplock @Resource = ").string(&resource);
            p.word(", @LockMode = N'Exclusive', @LockTimeout = -1").end();
            p.commands(&["if @etlc_lock < 0 throw 50000, N'The target could not be locked.', 1"]);
        }
    }

    fn end(&self, p: &mut Printer, commit: bool, temporary: &[(Ident, Temporary)]) {
        if commit {
            standard::drop_stages(p, temporary);
        }
        p.commands(&[if commit { "commit transaction" } else { "rollback transaction" }]);
        p.client_commands(&["go"]);
    }

    fn stage_name(&self, p: &mut Printer, name: &Ident) {
        p.word("#").word(name.text());
    }

    fn stage(&self, p: &mut Printer, stage: &Stage) {
        p.with(&stage.query).word("select * into ").stage(&stage.name).word(" from ");
        p.block(|p| _ = p.body(&stage.query)).word(" s").end();
    }

    fn variables(&self, p: &mut Printer, facts: &[Fact], query: &Query) {
        let assign = |p: &mut Printer, fact: &Fact| {
            self.fact(p, fact);
            p.word(" = f.").ident(&fact.name);
        };
        p.with(query).word("select").stack(facts, assign).line();
        p.word("from ").block(|p| _ = p.body(query)).word(" f").end();
    }

    fn fact(&self, p: &mut Printer, fact: &Fact) {
        p.word("@").word(&fact.variable());
    }

    fn refuse(&self, p: &mut Printer, guards: &[Guard]) {
        p.word("set @etlc_text = replace(").value(&standard::first_refusal(guards)).word(", N'%', N'%%')").end();
        p.commands(&["if @etlc_text is not null throw 50000, @etlc_text, 1"]);
    }

    fn insert(&self, p: &mut Printer, table: &TableName, columns: &[Ident], rows: &Query) {
        p.with(rows).word("insert into ").table(table).word(" (").idents(columns).word(")").line().body(rows).end();
    }

    fn update(&self, p: &mut Printer, change: &Change, assignments: &[(Ident, Expr)]) {
        p.word("update ").ident(&TARGET).line().assignments(assignments);
        changed_rows(p, change);
    }

    fn delete(&self, p: &mut Printer, change: &Change) {
        changed_rows(p.word("delete ").ident(&TARGET), change);
    }

    fn create_schema(&self, p: &mut Printer, name: &[Ident]) {
        tables::create_schema(p, name);
    }

    fn create_table(&self, p: &mut Printer, table: &TableDefinition) {
        tables::create(p, table);
    }

    fn alter(&self, p: &mut Printer, table: &TableName, alteration: &Alteration) {
        tables::alter(p, table, alteration);
    }

    fn replaces_columns(&self) -> bool {
        true
    }

    fn finish(&self, script: &mut Script, plain: bool) {
        script.replace_in_comments("$(", "$ (");
        if !plain {
            script.guard_encoding(
                "if unicode(N'é') <> 233 throw 50000, N'This script is UTF-8: give sqlcmd -f 65001.', 1;",
            );
        }
    }
}

fn changed_rows(p: &mut Printer, change: &Change) {
    p.line().word("from ").changed_table(change);
    match &change.using {
        Some(using) => _ = p.line().word("join ").source(&using.source).clause(" on ", &change.condition()),
        None if change.filter == TRUE => {}
        None => _ = p.line().clause("where ", &change.filter),
    }
    p.end();
}

fn is_client_command(line: &str) -> bool {
    let line = line.trim_start().to_ascii_lowercase();
    let word = line.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or_default();
    line.starts_with(':') || line.starts_with("!!") || ["go", "reset", "ed", "exit", "quit"].contains(&word)
}

fn objection_to(expr: &ir::Expr, program: &Program) -> Option<&'static str> {
    if objection::decimal_factors(expr).is_some_and(|[(p1, s1), (p2, s2)]| p1 + p2 + 1 > 38 && s1 + s2 > 6) {
        return Some("keep all places of a product with more than 38 digits; cast a factor to a smaller decimal");
    }
    let ExprKind::Call(call) = &expr.kind else { return None };
    let function = &program[call.function];
    let is_aggregate = function.kind == FunctionKind::Aggregate;
    let spans_rows = |part: &ir::Expr| matches!(&part.kind, ExprKind::Call(inner) if program[inner.function].kind != FunctionKind::Scalar);
    match &call.over {
        None if function.name.text == "etlc_split_part" && expr.contains(spans_rows) => {
            Some("give `split_part` an aggregate or a window's value; work that out in a view")
        }
        Some(window)
            if (is_aggregate || function.name.text == "last_value")
                && window.rows.is_none()
                && window.order_by.iter().any(|order| order.value.ty.is_text() || order.value.ty == Type::Binary) =>
        {
            Some("order this window by text or binary unless it has `rows between`")
        }
        _ => None,
    }
}

/// How deep a statement nests `case` and `iif`.
fn case_depth(sql: &str) -> usize {
    // For each open bracket or `case`, whether it counts.
    let mut open = Vec::new();
    let (mut deepest, mut closing_quote) = (0, None);
    for piece in sql.split_inclusive(|c: char| !c.is_alphanumeric() && c != '_') {
        let mark = piece.chars().next_back().filter(|c| !c.is_alphanumeric() && *c != '_');
        if closing_quote.is_some() {
            closing_quote = closing_quote.filter(|quote| mark != Some(*quote));
            continue;
        }
        let word = &piece[..piece.len() - mark.map_or(0, char::len_utf8)];
        match word {
            "case" => open.push(true),
            "end" => _ = open.pop(),
            _ => {}
        }
        match mark {
            Some('\'') => closing_quote = mark,
            Some('[') => closing_quote = Some(']'),
            Some('(') => open.push(word == "iif"),
            Some(')') => _ = open.pop(),
            _ => {}
        }
        deepest = deepest.max(open.iter().filter(|counts| **counts).count());
    }
    deepest
}
