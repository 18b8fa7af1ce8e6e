//! What can be folded: brackets, raw text and runs of comments.

use etlc_grammar::lexer::{Lexer, TokenKind};
use tower_lsp::lsp_types::{FoldingRange, FoldingRangeKind};

use super::Doc;

pub fn ranges(doc: &Doc) -> Vec<FoldingRange> {
    let mut ranges: Vec<FoldingRange> = Vec::new();
    let fold = |start_line, end_line, kind| FoldingRange { start_line, end_line, kind, ..Default::default() };
    let mut open: Vec<(&str, u32)> = Vec::new();
    let mut decl_starts = doc.decls().iter().map(|decl| decl.span.start).peekable();
    for token in Lexer::new(doc.text) {
        let (first, last) = (doc.lines.line(token.span.start), doc.lines.line(token.span.end));
        // What one declaration leaves open is not closed by the next.
        while decl_starts.next_if(|&start| start <= token.span.start).is_some() {
            open.clear();
        }
        match token.text(doc.text) {
            "{" => open.push(("}", first)),
            "(" => open.push((")", first)),
            closer @ ("}" | ")") if open.last().is_some_and(|(wanted, _)| *wanted == closer) => {
                // A closing line that holds nothing else stays in view.
                ranges.extend(
                    open.pop().map(|(_, start)| fold(start, last.saturating_sub(token.starts_line.into()), None)),
                );
            }
            _ if token.is_comment() && token.starts_line => match ranges.last_mut() {
                Some(run) if run.kind.is_some() && run.end_line + 1 == first => run.end_line = last,
                _ => ranges.push(fold(first, last, Some(FoldingRangeKind::Comment))),
            },
            _ if token.kind == TokenKind::Raw => ranges.push(fold(first, last, None)),
            _ => {}
        }
    }
    ranges.retain(|range| range.start_line < range.end_line);
    ranges.sort_by_key(|range| range.start_line);
    ranges
}
