//! What surrounds the cursor. It is read from the tokens of its declaration, since text that is being typed seldom
//! parses.

use etlc_compiler::{
    check::{Catalog, OptionInfo, PROPERTY_OPTIONS, STRATEGIES, STRATEGY_OPTIONS},
    ir::Relation,
};
use etlc_grammar::{
    ast::{self, Span},
    is_reserved,
    lexer::{Lexer, Token, TokenKind},
};

use super::{Doc, point};

pub struct Cursor<'p> {
    pub catalog: &'p Catalog,
    text: &'p str,
    /// The declaration's tokens, without comments and without the word at the cursor.
    tokens: Vec<Token>,
    /// Each token's text in lower case.
    words: Vec<String>,
    /// How many of the tokens come before the cursor.
    pub at: usize,
    /// The word at the cursor; empty if there is none.
    pub word: Span,
    pub starts_line: bool,
    /// The brackets and braces that are open at the cursor, outermost first.
    pub open: Vec<usize>,
}

/// A table or view that the query at the cursor reads.
pub struct Input {
    pub alias: ast::Name,
    pub path: ast::Path,
    pub relation: Option<Relation>,
    pub reads_changes: bool,
}

impl<'p> Cursor<'p> {
    /// `None` inside a comment or a string.
    pub fn new(doc: &Doc<'p>, offset: u32) -> Option<Self> {
        let (decls, text) = (doc.decls(), doc.text);
        let next = decls.partition_point(|decl| decl.span.start <= offset);
        let start = next.checked_sub(1).map_or(0, |own| decls[own].span.start);
        let end = decls.get(next).map_or(text.len(), |decl| decl.span.start as usize);
        let lexer = Lexer::starting_at(&text[..end], start as usize).suspicious();
        let holds_cursor = |token: Token| match token.kind {
            TokenKind::Word | TokenKind::Quoted | TokenKind::Symbol => false,
            TokenKind::String | TokenKind::Raw | TokenKind::BlockComment => {
                token.span.start < offset && offset < token.span.end
            }
            _ => token.span.start < offset && offset <= token.span.end,
        };
        if lexer.clone().any(holds_cursor) {
            return None;
        }
        let mut tokens: Vec<Token> = lexer.code().collect();
        let typed = tokens.iter().position(|token| token.is_name() && token.span.touches(offset));
        let word = typed.map_or(point(offset), |at| tokens.remove(at).span);
        let at = tokens.partition_point(|token| token.span.start < word.start);
        let starts_line =
            at == 0 || text[tokens[at - 1].span.end.min(word.start) as usize..word.start as usize].contains('\n');
        let words = tokens.iter().map(|token| token.text(text).to_lowercase()).collect();
        let mut cursor =
            Cursor { catalog: doc.catalog(), text, tokens, words, at, word, starts_line, open: Vec::new() };
        cursor.open = cursor.open_at(at);
        Some(cursor)
    }

    /// No round bracket holds a brace or a label, so those close any that were left open.
    fn open_at(&self, end: usize) -> Vec<usize> {
        let mut open: Vec<usize> = Vec::new();
        for at in 0..end {
            let word = self.token(at);
            if matches!(word, "{" | "}" | "into") || word == ":" && open.iter().any(|&it| self.token(it) == "{") {
                open.retain(|&it| self.token(it) == "{");
            }
            match word {
                "(" | "{" => open.push(at),
                ")" => drop(open.pop_if(|it| self.token(*it) == "(")),
                "}" => drop(open.pop()),
                _ => {}
            }
        }
        open
    }

    /// In lower case; empty if there is no such token.
    pub fn token(&self, at: usize) -> &str {
        self.words.get(at).map_or("", String::as_str)
    }

    pub fn before(&self, steps: usize) -> &str {
        self.token(self.at.wrapping_sub(steps))
    }

    pub fn after(&self, steps: usize) -> &str {
        self.token(self.at + steps - 1)
    }

    pub fn len(&self) -> usize {
        self.tokens.len()
    }

    pub fn name(&self, at: usize) -> Option<ast::Name> {
        self.tokens.get(at)?.name(self.text)
    }

    pub fn span(&self, at: usize) -> Span {
        self.tokens[at].span
    }

    /// Whether a token is this keyword, and not a column of that name.
    pub fn is_keyword(&self, at: usize, keyword: &str) -> bool {
        let before = self.token(at.wrapping_sub(1));
        let is_qualified = before == "." && self.span(at - 1).end == self.span(at).start;
        let is_comparison = before == "distinct" && matches!(self.token(at.wrapping_sub(2)), "is" | "not");
        self.token(at) == keyword && !is_qualified && !is_comparison && !matches!(self.token(at + 1), ":" | "=")
    }

    /// The nearest of these keywords before the cursor.
    pub fn last_of(&self, keywords: &[&str]) -> Option<usize> {
        (0..self.at).rev().find(|&at| keywords.iter().any(|keyword| self.is_keyword(at, keyword)))
    }

    /// Whether an operator could come next.
    pub fn follows_value(&self) -> bool {
        let Some(last) = self.at.checked_sub(1) else { return false };
        match self.tokens[last].kind {
            TokenKind::Symbol => matches!(self.before(1), ")" | "}"),
            TokenKind::Word => {
                let is_operator = is_reserved(self.before(1)) || self.before(1) == "by";
                !is_operator
                    || self.before(2) == "."
                    || matches!(self.before(1), "null" | "true" | "false" | "end" | "changes" | "dates")
            }
            _ => true,
        }
    }

    /// The `a.b.` just before the cursor, and the token where it starts.
    pub fn qualifier(&self) -> (Vec<ast::Name>, usize) {
        let (mut names, mut start, mut end) = (Vec::new(), self.at, self.word.start);
        while start >= 2 && self.token(start - 1) == "." && self.span(start - 1).end == end {
            let Some(name) = self.name(start - 2) else { break };
            (start, end) = (start - 2, name.span.start);
            names.insert(0, name);
        }
        (names, start)
    }

    /// The path that starts at a token, and the token after it.
    pub fn path(&self, mut at: usize) -> Option<(ast::Path, usize)> {
        let mut parts = vec![self.name(at)?];
        while let Some(next) = self.name(at + 2).filter(|_| self.token(at + 1) == ".") {
            parts.push(next);
            at += 2;
        }
        Some((ast::Path { parts: parts.into() }, at + 1))
    }

    pub fn relation(&self, at: usize) -> Option<Relation> {
        self.catalog.relation(&self.path(at)?.0)
    }

    /// The table that the declaration declares, or the `into` group writes.
    pub fn own_table(&self) -> Option<Relation> {
        self.relation(self.last_of(&["into", "given", "expect"]).unwrap_or(0) + 1)
    }

    /// The inputs of the view's branch or of the load, and of each subquery that holds the cursor.
    pub fn inputs(&self) -> Vec<Input> {
        let start = self.last_of(&["union"]).unwrap_or(0);
        let end = (self.at..self.len()).find(|&at| self.is_keyword(at, "union")).unwrap_or(self.len());
        let is_visible =
            |&at: &usize| self.open_at(at).iter().all(|open| self.token(*open) == "{" || self.open.contains(open));
        let input = |at: usize| {
            let (path, mut next) = self.path(at + 1).filter(|(path, _)| !is_reserved(&path.to_string()))?;
            next += usize::from(self.token(next) == "as" && self.token(next + 1) != "of");
            let alias = self.name(next).filter(|_| !is_reserved(self.token(next)) && !self.tokens[next].starts_line);
            let reads_changes = self.token(next + usize::from(alias.is_some())) == "changes";
            Some(Input {
                alias: alias.unwrap_or_else(|| path.last().clone()),
                relation: self.catalog.relation(&path),
                path,
                reads_changes,
            })
        };
        let reads = (start..end).filter(|&at| self.is_keyword(at, "from") || self.is_keyword(at, "join"));
        reads.filter(is_visible).filter_map(input).collect()
    }

    /// The innermost brace that is open.
    pub fn brace(&self) -> Option<usize> {
        self.open.iter().rev().copied().find(|&at| self.token(at) == "{")
    }

    /// The bracket that is open, if no brace is open inside it.
    pub fn bracket(&self) -> Option<usize> {
        self.open.last().copied().filter(|&at| self.token(at) == "(")
    }

    /// The tokens between an opening brace and the next brace.
    pub fn block(&self, open: usize) -> impl Iterator<Item = usize> {
        (open + 1..self.len()).take_while(|&at| !matches!(self.token(at), "{" | "}"))
    }

    /// If the cursor is in a block of options, those that it can have.
    pub fn options(&self) -> Option<impl Iterator<Item = &'static OptionInfo> + use<>> {
        let open = self.brace()?;
        let is_in_table = matches!(self.token(0), "source" | "target");
        let (all, owner) = if is_in_table && Some(&open) != self.open.first() {
            let owners = ["history", "watermark", "file"].into_iter();
            let at = (0..open)
                .rev()
                .find(|&at| owners.clone().any(|it| self.token(at) == it) && self.token(at - 1) != "(")?;
            (PROPERTY_OPTIONS, owners.clone().find(|&owner| self.token(at) == owner))
        } else if self.token(0) == "strategy" || self.token(open.wrapping_sub(2)) == "strategy" {
            (STRATEGY_OPTIONS, base_strategy(self.catalog, &self.name(open - 1)?.text))
        } else {
            return None;
        };
        Some(all.iter().filter(move |option| owner.is_none_or(|owner| option.owners.contains(&owner))))
    }
}

/// The strategy that a name stands for, through any presets.
pub fn base_strategy(catalog: &Catalog, name: &str) -> Option<&'static str> {
    let chain = std::iter::successors(Some(name), |name| Some(&catalog.preset(name)?.syntax.base.name.text));
    let is_base = |name: &str| STRATEGIES.iter().map(|(base, _)| *base).find(|base| base.eq_ignore_ascii_case(name));
    // Presets may name each other in a circle.
    chain.take(catalog.presets().count() + 1).find_map(is_base)
}
