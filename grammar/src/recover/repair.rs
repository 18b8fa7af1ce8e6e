//! Reports the slips that can be seen in one token, and mends them in a copy of the text.

use crate::{
    SyntaxError,
    ast::Span,
    lexer::{Lexer, Token, TokenKind, line_length},
    limits::MAX_ERRORS,
};

/// Stands for each byte of something that no rule accepts.
pub(super) const BLOT: &str = "?";

/// A declaration's text and tokens after mending. Every byte is where it was.
pub(super) struct Mended {
    pub text: String,
    pub tokens: Vec<Token>,
}

pub(super) fn mend(text: &str, tokens: &[Token], span: Span, errors: &mut Vec<SyntaxError>) -> Mended {
    let (start, end) = (span.start as usize, tokens[tokens.len() - 1].span.end as usize);
    let mut mended = Mended { text: text[start..end].to_owned(), tokens: Vec::with_capacity(tokens.len()) };
    let mut resume = 0;
    for &token in tokens {
        if token.span.start < resume {
            continue;
        }
        let rest = &text[token.span.start as usize..end];
        let Some(Slip { length, replacement, error }) = slip(token, rest).filter(|_| errors.len() <= MAX_ERRORS) else {
            mended.tokens.push(token);
            continue;
        };
        errors.push(error);
        let at = token.span.start as usize - start;
        // A node's span must not start or end inside a character of the real text.
        let padding = " ".repeat(length - replacement.len());
        let ends_node = replacement.starts_with([')', '}', '%']);
        let padded = if ends_node { padding + &replacement } else { replacement.clone() + &padding };
        mended.text.replace_range(at..at + length, &padded);
        resume = token.span.start + length as u32;
        if let Some(first) = Lexer::new(&replacement).next() {
            let kind = if replacement.starts_with(BLOT) { TokenKind::Unclosed } else { first.kind };
            mended.tokens.push(Token { kind, span: Span { end: resume, ..token.span }, ..token });
        }
    }
    mended
}

struct Slip {
    /// The bytes to replace.
    length: usize,
    /// One token or none, and no longer than `length`.
    replacement: String,
    error: SyntaxError,
}

fn slip(token: Token, rest: &str) -> Option<Slip> {
    let span = token.span;
    let written = &rest[..span.range().len()];
    let swap = |length: usize, right: &str, message: String| {
        let span = Span { start: span.start, end: span.start + length as u32 };
        Some(Slip { length, replacement: right.into(), error: SyntaxError::new(span, message).fix(span, right) })
    };
    if token.kind == TokenKind::Unclosed {
        return Some(Slip {
            length: written.len(),
            replacement: BLOT.repeat(written.len()),
            error: unclosed(span, written),
        });
    }
    let first = written.chars().next().filter(|_| token.kind == TokenKind::Symbol)?;
    let line = || &rest[..line_length(rest)];
    let enclosed = |close: char| line()[written.len()..].split_once(close).map(|(inside, _)| inside);
    match first {
        '=' if written == "==" => swap(2, "=", "`==` is written `=`".into()),
        '#' | '/' if written != "/" => {
            let error = SyntaxError::new(span, format!("a comment starts with `--`, not `{written}`")).fix(span, "--");
            Some(Slip { length: line().len(), replacement: String::new(), error })
        }
        '`' => {
            let name = enclosed('`').filter(|name| !name.is_empty() && !name.contains('"'))?;
            swap(name.len() + 2, &format!("\"{name}\""), "a name is quoted with `\"`, not with backticks".into())
        }
        '‘' | '“' => {
            let (close, plain) = if first == '‘' { ('’', '\'') } else { ('”', '"') };
            let inside = enclosed(close).filter(|inside| !inside.contains(['\'', '"']))?;
            let message = format!("these are curly quotes; the plain `{plain}` is needed");
            let slip = swap(inside.len() + 2 * first.len_utf8(), &format!("{plain}{inside}{plain}"), message)?;
            Some(Slip { replacement: BLOT.repeat(slip.length), ..slip })
        }
        '\u{feff}' | '\u{200b}' | '\u{2060}' => {
            swap(written.len(), "", format!("there is an invisible character here (U+{:04X})", u32::from(first)))
        }
        '、' | '，' | '：' | '；' | '（' | '）' | '｛' | '｝' | '＝' | '＜' | '＞' | '＋' | '＊' | '％' =>
        {
            const FULL_WIDTH_OFFSET: u32 = '，' as u32 - ',' as u32;
            let plain = if first == '、' { ',' } else { char::from_u32(u32::from(first) - FULL_WIDTH_OFFSET)? };
            swap(written.len(), &plain.to_string(), format!("`{first}` is a full-width character; write `{plain}`"))
        }
        _ => None,
    }
}

fn unclosed(span: Span, written: &str) -> SyntaxError {
    let (opener, what, help) = match written.as_bytes() {
        [b'/', ..] => (2, "comment", "end it with `*/`"),
        [b'"', b'"', b'"', ..] => (3, "raw text", "end it with `\"\"\"`"),
        [b'"', ..] => (1, "quoted name", "end it with `\"` on the same line"),
        _ => (1, "string", "end it with `'`; a quote inside a string is written twice, as in 'it''s'"),
    };
    SyntaxError::new(Span { end: span.start + opener, ..span }, format!("this {what} is never closed")).help(help)
}
