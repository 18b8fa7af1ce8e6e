//! Turns pest's list of expected rules into a sentence.

use std::ops::Range;

use pest::{
    Parser,
    error::{ErrorVariant, InputLocation},
};

use super::Recovery;
use crate::{
    SyntaxError,
    lexer::TokenKind,
    parse::{Grammar, Rule},
};

/// Where a piece stops following the grammar.
pub(super) struct Fault {
    pub probe: Rule,
    pub piece: Range<usize>,
    /// The token that does not fit, or the end of the piece.
    pub at: usize,
    /// `None` if the nesting was too deep for the stack.
    pub expected: Option<Vec<Rule>>,
}

impl Fault {
    pub(super) fn expects(&self, rule: Rule) -> bool {
        self.expected.as_ref().is_some_and(|rules| rules.contains(&rule))
    }

    pub(super) fn expects_value(&self) -> bool {
        [Rule::expr, Rule::sum, Rule::want_value].into_iter().any(|rule| self.expects(rule))
    }
}

/// The offset at which `probe` fails, and what it expected there.
pub(super) fn probe_text(probe: Rule, text: &str) -> (usize, Option<Vec<Rule>>) {
    let error = Grammar::parse(probe, text).expect_err("a probe never matches");
    let (InputLocation::Pos(offset) | InputLocation::Span((offset, _))) = error.location;
    match error.variant {
        ErrorVariant::ParsingError { positives, .. } => (offset, Some(positives)),
        ErrorVariant::CustomError { .. } => (offset, None),
    }
}

impl Recovery<'_> {
    pub(super) fn locate(&self, probe: Rule, piece: Range<usize>) -> Fault {
        let span = self.span_of(piece.clone());
        let (offset, expected) = probe_text(probe, self.slice(span));
        let at = self.tokens.partition_point(|token| token.span.end <= span.start + offset as u32).min(piece.end);
        Fault { probe, piece, at, expected }
    }

    pub(super) fn fault(&self, probe: Rule, piece: Range<usize>) -> usize {
        self.locate(probe, piece).at
    }

    /// Reports why `piece` does not parse, and gives the token at fault.
    pub(super) fn report(&mut self, probe: Rule, piece: Range<usize>) -> usize {
        if self.has_given_up() {
            return piece.end;
        }
        self.keep_broken(probe, piece.clone());
        let fault = self.locate(probe, piece);
        // An unclosed string has been reported, and explains whatever goes wrong around it on its line.
        let line = (fault.at..fault.piece.end).take_while(|&at| at == fault.at || !self.tokens[at].starts_line);
        if line.into_iter().any(|at| self.tokens[at].kind == TokenKind::Unclosed) {
            return fault.at;
        }
        let error = match fault.expected {
            None => SyntaxError::too_nested(self.tokens[fault.piece.start].span),
            Some(_) => self.known_slip(&fault).unwrap_or_else(|| self.unexpected(&fault)),
        };
        self.errors.push(error);
        fault.at
    }

    fn unexpected(&self, fault: &Fault) -> SyntaxError {
        let (at, wanted) = (fault.at, wanted(fault));
        // What is missing at the end of a line is reported there, and not on the next line, which is not at fault.
        let is_cut_short = at > fault.piece.start
            && (at == fault.piece.end || self.tokens[at].starts_line && !fault.expects(Rule::want_end));
        let error = if is_cut_short {
            SyntaxError::new(self.tokens[at - 1].span, format!("expected {wanted} after {}", self.show(at - 1)))
        } else {
            SyntaxError::new(self.tokens[at].span, format!("expected {wanted}, found {}", self.show(at)))
        };
        let open = (fault.piece.start..at).rev().find(|&it| self.is(it, "(") && self.partners[it].is_none());
        match open.filter(|_| fault.expects(Rule::want_close)) {
            Some(open) => error.related(self.tokens[open].span, "this bracket is still open"),
            None => error,
        }
    }

    pub(super) fn show(&self, at: usize) -> String {
        let word = self.word(at);
        match self.tokens[at].kind {
            TokenKind::String => "a string".into(),
            TokenKind::Raw => "raw text".into(),
            _ if word.contains(char::is_control) => format!("the character `{}`", word.escape_debug()),
            _ if word.len() > 60 => format!("`{}…`", &word[..word.floor_char_boundary(40)]),
            _ => format!("`{word}`"),
        }
    }
}

fn wanted(fault: &Fault) -> String {
    let (piece, end) = match fault.probe {
        Rule::probe_table_item => {
            ("a column such as `id: int`, or a property such as `key (id)`", "`,` or a line break")
        }
        Rule::probe_option => ("an option such as `missing: keep`", "`,` or a line break"),
        Rule::probe_mapping => ("a mapping such as `total = price * quantity`", "an operator, `,` or a line break"),
        Rule::probe_select_item => ("a column, or `name = value`", "`,` or a line break"),
        Rule::probe_clause => ("a clause such as `from`, `where` or `into`", "the next clause"),
        Rule::probe_step => ("`given`, `run`, `rewind`, `verify` or `expect`", "the next step"),
        Rule::probe_row => (CELL, "`,`, `;` or a line break"),
        _ => ("`source`, `target`, `load`, `view`, `strategy`, `param`, `function` or `test`", "the next declaration"),
    };
    if fault.at == fault.piece.start {
        return piece.into();
    }
    let first = [
        (fault.expects(Rule::want_end), end),
        (fault.expects(Rule::want_cell), CELL),
        (fault.expects(Rule::want_date), "a date such as 2024-03-01"),
        (fault.expects_value() && !fault.expects(Rule::want_close), "a value"),
        (fault.expects_value(), "a value or `)`"),
        (fault.expects(Rule::want_close) && !fault.expects(Rule::name), "`)`"),
        (fault.expects(Rule::kw_on), "`on` and the join's condition"),
        (fault.probe == Rule::probe_head && fault.expects(Rule::kw_full), "`full`, `incremental`, `like` or `{`"),
    ];
    if let Some((_, wanted)) = first
        .into_iter()
        .find(|(applies, _)| *applies && !(fault.probe == Rule::probe_step && fault.expects(Rule::kw_on)))
    {
        return wanted.into();
    }
    let mut names: Vec<String> = fault.expected.iter().flatten().filter_map(|&rule| describe(rule)).collect();
    names.dedup();
    match names.split_last() {
        Some((last, [])) => last.clone(),
        Some((last, others)) => format!("{} or {last}", others.join(", ")),
        None => end.into(),
    }
}

const CELL: &str = "a number, a 'string', a date, `null`, `true`, `false` or `open`";

/// `None` for what could merely have continued the text before.
fn describe(rule: Rule) -> Option<String> {
    let words = match rule {
        Rule::name | Rule::alias => "a name",
        Rule::path | Rule::input => "a table's name",
        Rule::type_name => "a type",
        Rule::type_arg | Rule::number => "a number",
        Rule::string => "a 'string'",
        Rule::raw => "\"\"\"raw text\"\"\"",
        Rule::bound => "`unbounded preceding`, `current row` or a number of rows",
        Rule::want_open => "`(`",
        Rule::want_close => "`)`",
        Rule::want_open_brace => "`{`",
        Rule::want_close_brace => "`}`",
        Rule::want_colon => "`:`",
        Rule::want_equals => "`=`",
        Rule::want_arrow => "`->` and the result's type",
        Rule::kw_over | Rule::kw_escape | Rule::kw_is | Rule::kw_outer => return None,
        _ => return rule.keyword().map(|keyword| format!("`{keyword}`")),
    };
    Some(words.into())
}
