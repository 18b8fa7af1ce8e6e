//! Decides what can come at the cursor.

use etlc_compiler::check::{DIALECTS, OptionInfo, OptionKind};
use etlc_grammar::PROPERTIES;

use super::{List, items::Tables, snippets};

impl List<'_> {
    pub(super) fn fill(&mut self) {
        let cursor = self.cursor;
        let (qualifier, start) = cursor.qualifier();
        if cursor.before(1) == "@" {
            return self.params("");
        }
        if let Some(which) = self.wanted_tables(start) {
            self.replaced.start = qualifier.first().map_or(self.replaced.start, |first| first.span.start);
            return self.tables(which);
        }
        if !qualifier.is_empty() {
            return self.members(&qualifier);
        }
        if let Some(options) = cursor.options() {
            return self.in_options(options.collect());
        }
        match (cursor.token(0), cursor.brace()) {
            (_, None) => self.outside_braces(),
            ("source" | "target", _) => self.in_table(),
            ("load" | "view", Some(brace)) if cursor.open[0] == brace => self.in_clauses(),
            ("load" | "view", Some(brace)) => self.in_mappings(brace),
            ("test", Some(brace)) => self.in_test(brace),
            ("function" | "aggregate" | "window", _) if self.starts_item() => {
                self.words(std::iter::once("default").chain(DIALECTS), ": ");
            }
            _ => {}
        }
    }

    fn starts_item(&self) -> bool {
        let cursor = self.cursor;
        cursor.bracket().is_none()
            && (matches!(cursor.before(1), "{" | ",") || cursor.starts_line && cursor.follows_value())
    }

    /// Which tables can be named by a path that starts at a token.
    fn wanted_tables(&self, start: usize) -> Option<Tables> {
        let (cursor, before) = (self.cursor, start.checked_sub(1)?);
        let is = |keyword| cursor.is_keyword(before, keyword);
        match cursor.token(0) {
            "load" | "view" if is("from") || is("join") => Some(Tables::AndViews),
            "load" if is("into") => Some(Tables::Targets),
            "test" if is("given") => Some(Tables::All),
            "test" if is("expect") || is("verify") => Some(Tables::Targets),
            "source" | "target" if is("like") && cursor.open.is_empty() => Some(Tables::All),
            "source" if cursor.bracket().is_some_and(|open| cursor.token(open - 1) == "reads") => Some(Tables::All),
            _ => None,
        }
    }

    fn outside_braces(&mut self) {
        let cursor = self.cursor;
        let is_finished =
            cursor.before(1) == "}" || cursor.starts_line && cursor.follows_value() && cursor.open.is_empty();
        let has_equals = (0..cursor.at).any(|at| cursor.token(at) == "=");
        match (cursor.token(0), cursor.before(1)) {
            _ if cursor.at == 0 || is_finished => self.keywords(snippets::DECLARATIONS),
            ("aggregate" | "window", _) if cursor.at == 1 => self.plain_keywords(&["function"]),
            ("source" | "target", _) if cursor.at > 1 => self.plain_keywords(&["full", "incremental", "like"]),
            ("strategy", "=") => self.strategies(),
            ("param" | "function" | "aggregate" | "window", _) if has_equals => self.in_expression(false),
            ("param" | "function" | "aggregate" | "window", ":" | "->") => self.types(),
            _ => {}
        }
    }

    fn in_table(&mut self) {
        let cursor = self.cursor;
        let label = (0..cursor.at).rev().find(|&at| cursor.token(at) == ":" || PROPERTIES.contains(&cursor.token(at)));
        let is_in_default = cursor.last_of(&["default"]) > label;
        match (cursor.before(2), cursor.before(1)) {
            _ if cursor.bracket().is_some_and(|open| PROPERTIES.contains(&cursor.token(open - 1))) => {
                self.columns(cursor.own_table(), "");
            }
            (_, ":") => self.types(),
            ("stored", "as") => self.words(["'yyyymmdd'", "'yyyy-mm-dd'", "'Y/N'", "int"], ""),
            (_, "stored") => self.plain_keywords(&["as"]),
            (_, "not") if !is_in_default => self.plain_keywords(&["null"]),
            (_, "sql" | "ddl") => self.words(DIALECTS, ""),
            _ if self.starts_item() && self.is_followed_by(":") => {}
            _ if self.starts_item() => {
                self.keywords(snippets::PROPERTIES);
                self.keywords(if cursor.token(0) == "source" {
                    snippets::SOURCE_PROPERTIES
                } else {
                    snippets::TARGET_PROPERTIES
                });
            }
            _ if is_in_default && !cursor.follows_value() => self.in_expression(false),
            _ if cursor.bracket().is_none() && label.is_some_and(|at| cursor.token(at) == ":") => {
                self.plain_keywords(&["not null", "default", "stored as"]);
            }
            _ => {}
        }
    }

    fn in_options(&mut self, options: Vec<&'static OptionInfo>) {
        let cursor = self.cursor;
        let Some(open) = cursor.brace() else { return };
        let labels: Vec<usize> = cursor.block(open).filter(|&at| cursor.token(at + 1) == ":").collect();
        if self.starts_item() {
            let absent = options.into_iter().filter(|option| labels.iter().all(|&at| cursor.token(at) != option.name));
            return self.option_names(absent);
        }
        let label = labels.into_iter().rfind(|&at| at < cursor.at);
        let Some(option) = options.into_iter().find(|option| label.is_some_and(|at| cursor.token(at) == option.name))
        else {
            return;
        };
        let is_first = cursor.before(1) == ":";
        match option.kind {
            OptionKind::Word(words) if is_first => {
                // An incremental batch says nothing about the keys that it lacks.
                let can_remove =
                    option.name != "missing" || self.group().and_then(|it| it.batch).is_none_or(|batch| batch.is_full);
                self.words(words.iter().copied().filter(|&word| can_remove || word == "keep"), "");
            }
            OptionKind::Flag if is_first => self.words(["true", "false"], ""),
            OptionKind::Column | OptionKind::Columns => self.columns(cursor.own_table(), ""),
            OptionKind::Condition | OptionKind::Ordered | OptionKind::OrderedList => self.in_expression(false),
            OptionKind::Scope => self.in_expression(true),
            OptionKind::Retention if is_first => self.words(["7 days", "3 months"], ""),
            OptionKind::Retention => self.words(["days", "months"], ""),
            OptionKind::Interval if is_first => self.words(["1 hour", "1 day"], ""),
            OptionKind::Interval => self.words(["seconds", "minutes", "hours", "days"], ""),
            OptionKind::Percent if is_first => self.words(["20%"], ""),
            OptionKind::Literal if is_first => {
                let examples: &[&str] = match option.name {
                    "open" => &["date '9999-12-31'", "null"],
                    "first_from" => &["date '1900-01-01'"],
                    "delimiter" => &["','", "';'", "'|'", "'\\t'"],
                    "encoding" => &["'utf-8'", "'gbk'"],
                    _ => &["''"],
                };
                self.words(examples.iter().copied(), "");
            }
            _ => {}
        }
        if is_first && cursor.token(0) == "strategy" {
            self.words(["required"], "");
        }
    }

    fn in_mappings(&mut self, brace: usize) {
        match (self.starts_item(), self.cursor.token(brace - 1)) {
            (true, "map") => self.unmapped_columns(brace),
            (true, _) => self.input_columns(),
            (false, _) => self.in_expression(false),
        }
    }

    fn in_clauses(&mut self) {
        const CLAUSES: [&str; 15] = [
            "from", "join", "on", "of", "where", "group", "having", "distinct", "select", "union", "into", "when",
            "strategy", "map", "check",
        ];
        let cursor = self.cursor;
        let is_in_subquery = cursor.bracket().is_some_and(|open| cursor.token(open - 1) == "exists");
        let last = cursor.last_of(&CLAUSES).map_or("", |at| cursor.token(at));
        let is_in_check = cursor.last_of(&["check"]) > cursor.last_of(&["into", "strategy", "map"]);
        match (cursor.before(2), cursor.before(1)) {
            (_, "strategy") => return self.strategies(),
            (_, "check") => return,
            ("exists", "(") | (_, "{") | ("union", "all") => {
                return self.plain_keywords(if cursor.token(0) == "load" && !is_in_subquery {
                    &["from", "into"]
                } else {
                    &["from"]
                });
            }
            (_, "left" | "full" | "inner" | "outer") => return self.plain_keywords(&["join"]),
            (_, "group") => return self.plain_keywords(&["by"]),
            (_, "union") => return self.plain_keywords(&["all"]),
            (_, "all") => return self.plain_keywords(&["dates"]),
            (_, "with") => return self.plain_keywords(&["deleted"]),
            (_, "as") if matches!(last, "from" | "join") => return self.plain_keywords(&["of"]),
            _ => {}
        }
        let is_distinct = cursor.before(1) == "distinct" && !matches!(cursor.before(2), "is" | "not" | "(");
        if !(cursor.follows_value() || is_distinct) || cursor.bracket().is_some() && !is_in_subquery {
            return self.in_expression(is_in_check);
        }
        match last {
            "from" | "join" if !cursor.starts_line => self.keywords(snippets::INPUT_ENDINGS),
            "into" if !cursor.starts_line => self.plain_keywords(&["when"]),
            "on" | "where" | "having" | "when" | "check" if !cursor.starts_line => self.in_expression(is_in_check),
            _ => {}
        }
        self.next_clauses(is_in_subquery);
    }

    /// The clauses that can follow those written so far.
    fn next_clauses(&mut self, is_in_subquery: bool) {
        let cursor = self.cursor;
        if let Some(into) = cursor.last_of(&["into"]) {
            let end = (cursor.at..cursor.len()).find(|&at| cursor.is_keyword(at, "into")).unwrap_or(cursor.len());
            let is_absent = |word: &str| word == "check" || !(into..end).any(|at| cursor.is_keyword(at, word));
            self.keywords(
                &snippets::GROUP_CLAUSES.iter().copied().filter(|(word, _)| is_absent(word)).collect::<Vec<_>>(),
            );
            return self.plain_keywords(&["into"]);
        }
        let later: &[&str] = match cursor
            .last_of(&["from", "join", "on", "where", "group", "having", "select"])
            .map(|at| cursor.token(at))
        {
            Some("select") => return self.plain_keywords(&["union all"]),
            Some("join") => return self.plain_keywords(&["on"]),
            Some("where") => &["group by", "distinct"],
            Some("group") => &["having", "distinct"],
            Some("having") => &["distinct"],
            _ => {
                self.keywords(snippets::JOINS);
                &["where", "group by", "distinct"]
            }
        };
        self.plain_keywords(later);
        match cursor.token(0) {
            _ if is_in_subquery => {}
            "view" => self.keywords(&[("select", "select {\n\t$0\n}")]),
            _ => self.plain_keywords(&["into"]),
        }
    }

    /// `of_target`: the expression speaks of the target's columns.
    fn in_expression(&mut self, of_target: bool) {
        let cursor = self.cursor;
        let call = cursor.bracket().map_or("", |open| cursor.token(open - 1));
        let count = |word| (0..cursor.at).filter(|&at| cursor.is_keyword(at, word)).count();
        match (call, cursor.before(1)) {
            ("cast", "as") => self.types(),
            ("exists", "(") => self.plain_keywords(&["from"]),
            ("over", "(") => self.plain_keywords(&["partition by", "order by"]),
            ("over", "partition" | "order") => self.plain_keywords(&["by"]),
            ("over", "rows" | "between" | "and") if cursor.last_of(&["rows"]) > cursor.bracket() => {
                self.plain_keywords(&["between", "unbounded preceding", "current row", "unbounded following"]);
            }
            (_, "is") => self.plain_keywords(&["null", "not null", "distinct from", "not distinct from"]),
            ("over", _) if cursor.follows_value() => {
                self.plain_keywords(&[
                    "order by",
                    "asc",
                    "desc",
                    "nulls first",
                    "nulls last",
                    "rows between",
                    "preceding",
                    "following",
                ]);
            }
            _ if cursor.follows_value() => {
                if count("case") > count("end") {
                    self.plain_keywords(&["then", "when", "else", "end"]);
                }
                self.plain_keywords(snippets::OPERATORS);
                self.plain_keywords(if call == "cast" { &["as"] } else { &[] });
                self.keywords(if cursor.before(1) == ")" {
                    &[("over", "over (partition by $1 order by $2)")]
                } else {
                    &[]
                });
            }
            _ => {
                if of_target {
                    self.columns(cursor.own_table(), "");
                } else {
                    self.input_columns();
                    self.arguments();
                }
                self.params("@");
                self.functions();
                self.keywords(snippets::VALUES);
                self.plain_keywords(if cursor.before(1) == "case" { &["when"] } else { &[] });
            }
        }
    }

    fn in_test(&mut self, brace: usize) {
        let cursor = self.cursor;
        let step = cursor.last_of(&["given", "run", "rewind", "verify", "expect"]).map_or("", |at| cursor.token(at));
        match (cursor.before(2), cursor.before(1)) {
            _ if cursor.open[0] != brace => self.plain_keywords(&["null", "true", "false", "open"]),
            _ if cursor.bracket().is_some() => self.columns(cursor.own_table(), ""),
            (_, "run" | "rewind") => self.loads(),
            _ if cursor.starts_line || matches!(cursor.before(1), "{" | "}" | ";") => self.keywords(snippets::STEPS),
            ("run", _) => self.plain_keywords(&["on"]),
            ("rewind", _) => self.plain_keywords(&["from"]),
            (_, "refused") => self.refusals(),
            (_, "on" | "from") => {}
            _ if step == "verify" => self.plain_keywords(&["fails"]),
            _ if matches!(step, "run" | "rewind") => self.plain_keywords(&["refused"]),
            _ => {}
        }
    }
}
