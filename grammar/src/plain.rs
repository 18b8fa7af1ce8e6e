//! The form of a text that the grammar reads.
//!
//! pest spends about a hundred instructions on each alternative that it tries, and would try comments and every kind of
//! space between any two tokens, and both cases of each keyword. Those choices are removed first.

use pest::unicode::XID_CONTINUE;

use crate::lexer::{Lexer, TokenKind};

/// Stands for each byte of something that no rule accepts.
pub(crate) const BLOT: &str = "?";

/// `text` in lower case, with spaces for its comments and unusual spaces, `_` for the letters beyond ASCII
/// that are not in quotes, and every byte in its place. Nothing is left after a quote or comment that never ends.
pub(crate) fn plain(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    let (mut copied, mut at) = (0, 0);
    let is_notable = |byte: &u8| matches!(byte, b'\'' | b'"' | b'-' | b'/' | b'`' | 0x80..);
    while let Some(skipped) = text.as_bytes()[at..].iter().position(is_notable) {
        at += skipped;
        let first = text[at..].chars().next().unwrap_or_default();
        let (length, filler) =
            match (first.is_ascii() && first != '`').then(|| Lexer::starting_at(text, at).next()).flatten() {
                Some(token) if token.is_comment() => (token.span.range().len(), Some(" ")),
                Some(token) if token.kind == TokenKind::Unclosed => (text.len() - at, Some(BLOT)),
                Some(token) => (token.span.range().len(), None),
                None if first.is_whitespace() => (first.len_utf8(), Some(" ")),
                None => (first.len_utf8(), Some(if XID_CONTINUE(first) { "_" } else { BLOT })),
            };
        if let Some(filler) = filler {
            plain.push_str(&text[copied..at]);
            plain.push_str(&filler.repeat(length));
            copied = at + length;
        }
        at += length;
    }
    plain.push_str(&text[copied..]);
    plain.make_ascii_lowercase();
    plain
}
