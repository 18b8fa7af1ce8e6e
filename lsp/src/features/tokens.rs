//! Semantic tokens. They cover everything, so an editor needs no grammar of its own.

use etlc_compiler::check::{STRATEGIES, Symbol, TYPES};
use etlc_grammar::{
    ast::Span,
    lexer::{Lexer, Token, TokenKind},
};
use tower_lsp::lsp_types::{
    SemanticToken, SemanticTokenModifier, SemanticTokenType as Type, SemanticTokens, SemanticTokensLegend,
};

use super::{Doc, keywords, overlaps};

const LEGEND: [Type; 13] = [
    Type::KEYWORD,
    Type::COMMENT,
    Type::STRING,
    Type::NUMBER,
    Type::TYPE,
    Type::STRUCT,
    Type::PROPERTY,
    Type::VARIABLE,
    Type::PARAMETER,
    Type::FUNCTION,
    Type::METHOD,
    Type::ENUM_MEMBER,
    Type::MACRO,
];
const DECLARATION: u32 = 1;
const DEFAULT_LIBRARY: u32 = 2;
const DOCUMENTATION: u32 = 4;

pub fn legend() -> SemanticTokensLegend {
    let token_modifiers = vec![
        SemanticTokenModifier::DECLARATION,
        SemanticTokenModifier::DEFAULT_LIBRARY,
        SemanticTokenModifier::DOCUMENTATION,
    ];
    SemanticTokensLegend { token_types: LEGEND.into(), token_modifiers }
}

pub fn tokens(doc: &Doc, range: Span) -> SemanticTokens {
    let inspection = doc.inspect(range);
    let mut occurrences = inspection.occurrences.iter().filter(|it| it.span.file == doc.file).peekable();
    let first = doc.decls().iter().map(|decl| decl.span.start).take_while(|&start| start <= range.start).last();
    let tokens =
        Lexer::starting_at(doc.text, first.unwrap_or(0) as usize).take_while(|token| token.span.start <= range.end);
    let mut encoder = Encoder { doc, data: Vec::new(), line: 0, column: 0 };
    let mut before = "";
    for token in tokens {
        while occurrences.next_if(|it| it.span.end <= token.span.start).is_some() {}
        let kind = match occurrences.peek().filter(|it| it.span.start <= token.span.start && token.is_name()) {
            Some(it) => {
                let is_own = if it.span == it.definition { DECLARATION } else { 0 };
                Some((of_symbol(it.symbol), is_own | if it.definition.file.is_stdlib() { DEFAULT_LIBRARY } else { 0 }))
            }
            None => of_token(doc.text, token, before)
                .map(|it| (it, if token.kind == TokenKind::DocComment { DOCUMENTATION } else { 0 })),
        };
        if let Some((kind, modifiers)) = kind.filter(|_| overlaps(token.span, range)) {
            encoder.add(token.span, &kind, modifiers);
        }
        before = token.text(doc.text);
    }
    SemanticTokens { result_id: None, data: encoder.data }
}

fn of_symbol(symbol: Symbol) -> Type {
    match symbol {
        Symbol::Relation(_) => Type::STRUCT,
        Symbol::Column(..) => Type::PROPERTY,
        Symbol::Alias => Type::VARIABLE,
        Symbol::Load => Type::METHOD,
        Symbol::Preset => Type::ENUM_MEMBER,
        Symbol::Param | Symbol::Argument => Type::PARAMETER,
        Symbol::Function => Type::FUNCTION,
    }
}

/// For a token that names nothing in the project.
fn of_token(text: &str, token: Token, before: &str) -> Option<Type> {
    let word = token.text(text);
    let is_in = |table: &[(&str, &str)]| table.iter().any(|(name, _)| name.eq_ignore_ascii_case(word));
    Some(match token.kind {
        TokenKind::LineComment | TokenKind::DocComment | TokenKind::BlockComment => Type::COMMENT,
        TokenKind::String | TokenKind::Raw => Type::STRING,
        TokenKind::Number => Type::NUMBER,
        TokenKind::Word if before == "@" => Type::PARAMETER,
        TokenKind::Word if text[token.span.end as usize..].starts_with(':') => Type::MACRO,
        TokenKind::Word if before == "." => return None,
        TokenKind::Word
            if (before == "=" || before.eq_ignore_ascii_case("strategy"))
                && is_in(&STRATEGIES.map(|(base, doc)| (base.name(), doc))) =>
        {
            Type::ENUM_MEMBER
        }
        TokenKind::Word if is_in(&TYPES) => Type::TYPE,
        TokenKind::Word if is_in(keywords::KEYWORDS) => Type::KEYWORD,
        _ => return None,
    })
}

struct Encoder<'a> {
    doc: &'a Doc<'a>,
    data: Vec<SemanticToken>,
    line: u32,
    column: u32,
}

impl Encoder<'_> {
    /// A token of several lines is sent as one for each.
    fn add(&mut self, span: Span, kind: &Type, token_modifiers_bitset: u32) {
        let token_type = LEGEND.iter().position(|it| it == kind).unwrap_or_default() as u32;
        let mut offset = span.start;
        for piece in self.doc.text[span.range()].split(['\n', '\r']) {
            if !piece.is_empty() {
                let start = self.doc.lines.position(offset);
                let delta_start = start.character - if start.line == self.line { self.column } else { 0 };
                let (delta_line, length) = (start.line - self.line, piece.encode_utf16().count() as u32);
                self.data.push(SemanticToken { delta_line, delta_start, length, token_type, token_modifiers_bitset });
                (self.line, self.column) = (start.line, start.character);
            }
            offset += piece.len() as u32 + 1;
        }
    }
}
