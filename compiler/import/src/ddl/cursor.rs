//! A position in a list of SQL tokens.

use sqlparser::{
    dialect::{Dialect, GenericDialect, MySqlDialect},
    tokenizer::{Token, TokenWithSpan, Tokenizer},
};

use crate::text;

/// The tokens of a script, without spaces and comments.
pub fn tokens(script: &str) -> Result<Vec<TokenWithSpan>, String> {
    // Dialects that quote with backticks also escape with backslashes, and have no `$$` strings.
    let mut dialects: [&dyn Dialect; 2] = [&GenericDialect, &MySqlDialect {}];
    if script.contains('`') && (script.contains(r"\'") || !script.contains("$$")) {
        dialects.reverse();
    }
    let read = |dialect| Tokenizer::new(dialect, script).tokenize_with_location();
    let mut tokens = read(dialects[0]).or_else(|error| read(dialects[1]).map_err(|_| error.to_string()))?;
    tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
    Ok(tokens)
}

#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    pub rest: &'a [TokenWithSpan],
    /// The script's engine folds bare names to capitals, so `"ID"` is the bare name.
    pub folds_to_upper: bool,
}

impl<'a> Cursor<'a> {
    pub fn peek(&self) -> Option<&'a Token> {
        self.rest.first().map(|token| &token.token)
    }

    pub fn line(&self) -> u64 {
        self.rest.first().map_or(0, |token| token.span.start.line)
    }

    pub fn advance(&mut self) -> Option<&'a Token> {
        let token = self.peek()?;
        self.rest = &self.rest[1..];
        Some(token)
    }

    /// Whether the next token is one of these bare words, which are in lower case and separated by spaces.
    pub fn is_at(&self, words: &str) -> bool {
        matches!(self.peek(), Some(Token::Word(word)) if word.quote_style.is_none() && text::is_among(&word.value.to_lowercase(), words))
    }

    /// Takes these words if they come next, in this order.
    pub fn eat(&mut self, phrase: &str) -> bool {
        let mut ahead = *self;
        let found = phrase.split(' ').all(|word| ahead.is_at(word) && ahead.advance().is_some());
        if found {
            *self = ahead;
        }
        found
    }

    pub fn eat_token(&mut self, token: &Token) -> bool {
        self.peek() == Some(token) && self.advance().is_some()
    }

    /// Takes one token, or all that is in a pair of brackets.
    pub fn skip(&mut self) {
        if self.bracketed().is_none() {
            self.advance();
        }
    }

    /// Goes past the next place where `phrase` stands outside brackets.
    pub fn after(mut self, phrase: &str) -> Option<Self> {
        while !self.eat(phrase) {
            self.peek()?;
            self.skip();
        }
        Some(self)
    }

    /// Takes `(a, b, …)`, and gives its items. An unclosed bracket takes the rest and gives nothing.
    pub fn bracketed(&mut self) -> Option<Vec<Self>> {
        if !self.eat_token(&Token::LParen) {
            return None;
        }
        let (mut items, mut start) = (Vec::new(), *self);
        let (mut depth, mut angles, mut is_generic) = (0u32, 0u32, false);
        loop {
            let was_generic = std::mem::replace(&mut is_generic, self.is_at("array map struct uniontype"));
            match self.advance()? {
                Token::LParen => depth += 1,
                Token::RParen if depth > 0 => depth -= 1,
                Token::Lt if was_generic => angles += 1,
                Token::Gt => angles = angles.saturating_sub(1),
                Token::ShiftRight => angles = angles.saturating_sub(2),
                end @ (Token::Comma | Token::RParen) if depth == 0 && (angles == 0 || *end == Token::RParen) => {
                    items.push(start.until(*self, 1));
                    start = *self;
                    if *end == Token::RParen {
                        return Some(items);
                    }
                }
                _ => {}
            }
        }
    }

    /// The tokens from here to `later`, less the last `dropped`.
    pub fn until(self, later: Self, dropped: usize) -> Self {
        Self { rest: &self.rest[..self.rest.len() - later.rest.len() - dropped], ..self }
    }

    pub fn string(&mut self) -> Option<String> {
        self.eat_token(&Token::Eq);
        match self.advance()? {
            Token::SingleQuotedString(text)
            | Token::DoubleQuotedString(text)
            | Token::NationalStringLiteral(text)
            | Token::EscapedStringLiteral(text) => Some(text.clone()),
            Token::Word(word) if word.quote_style == Some('"') => Some(word.value.clone()),
            _ => None,
        }
        .filter(|text| !text.trim().is_empty())
    }

    /// A name, as the language spells it.
    pub fn name(&mut self) -> Option<String> {
        match self.advance()? {
            Token::Word(word) if word.quote_style == Some('"') => Some(self.double_quoted(&word.value)),
            Token::DoubleQuotedString(name) => Some(self.double_quoted(name)),
            Token::Word(word) => Some(text::name(&word.value)),
            Token::LBracket => {
                let start = *self;
                while *self.advance()? != Token::RBracket {}
                Some(text::name(&start.until(*self, 1).text()))
            }
            _ => None,
        }
    }

    fn double_quoted(&self, name: &str) -> String {
        let folded = if self.folds_to_upper { name.to_uppercase() } else { name.to_lowercase() };
        if folded == name { text::name(name) } else { text::quoted(name) }
    }

    pub fn path(&mut self) -> Option<Vec<String>> {
        // BigQuery puts a whole path in one pair of backticks.
        let mut parts = match self.peek()? {
            Token::Word(word) if word.quote_style == Some('`') => {
                self.advance();
                word.value.split('.').map(text::name).collect()
            }
            _ => vec![self.name()?],
        };
        while self.eat_token(&Token::Period) {
            parts.push(self.name()?);
        }
        Some(parts)
    }

    /// The tokens as text, with a space wherever the script had any.
    pub fn text(&self) -> String {
        let mut text = String::new();
        for (index, token) in self.rest.iter().enumerate() {
            if index > 0 && self.rest[index - 1].span.end != token.span.start {
                text.push(' ');
            }
            text.push_str(&token.token.to_string());
        }
        text
    }
}
