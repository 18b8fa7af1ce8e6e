//! Byte offsets as the protocol's lines and UTF-16 columns, and back.

use etlc_grammar::ast::Span;
use tower_lsp::lsp_types::{Position, Range, TextEdit};

pub struct Lines<'t> {
    text: &'t str,
    starts: Vec<u32>,
}

impl<'t> Lines<'t> {
    pub fn new(text: &'t str) -> Self {
        let bytes = text.as_bytes();
        let ends_line = |&at: &usize| bytes[at] == b'\n' || bytes[at] == b'\r' && bytes.get(at + 1) != Some(&b'\n');
        let later = (0..bytes.len()).filter(ends_line).map(|at| at as u32 + 1);
        Lines { text, starts: std::iter::once(0).chain(later).collect() }
    }

    pub fn line(&self, offset: u32) -> u32 {
        self.starts.partition_point(|&start| start <= offset) as u32 - 1
    }

    pub fn position(&self, offset: u32) -> Position {
        let line = self.line(offset);
        let before = &self.text[self.starts[line as usize] as usize..self.text.floor_char_boundary(offset as usize)];
        Position::new(line, if before.is_ascii() { before.len() } else { before.encode_utf16().count() } as u32)
    }

    pub fn range(&self, span: Span) -> Range {
        Range::new(self.position(span.start), self.position(span.end))
    }

    /// A position past the end of its line or of the text means that end.
    pub fn offset(&self, position: Position) -> u32 {
        let Some(&start) = self.starts.get(position.line as usize) else { return self.text.len() as u32 };
        let mut units = 0;
        let is_reached = |character: char| {
            units += character.len_utf16() as u32;
            units > position.character || matches!(character, '\n' | '\r')
        };
        self.text[start as usize..].find(is_reached).map_or(self.text.len() as u32, |length| start + length as u32)
    }

    pub fn span(&self, range: Range) -> Span {
        let (start, end) = (self.offset(range.start), self.offset(range.end));
        Span { start: start.min(end), end: start.max(end) }
    }

    /// Replaces `span`, with the line endings that the text has.
    pub fn edit(&self, span: Span, new: &str) -> TextEdit {
        let is_crlf = self.starts.get(1).is_some_and(|&second| self.text[..second as usize].ends_with("\r\n"));
        let new = if is_crlf { new.replace("\r\n", "\n").replace('\n', "\r\n") } else { new.into() };
        TextEdit::new(self.range(span), new)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_count_utf16_units_and_any_line_ending_ends_a_line() {
        let text = "客😀x\r\ny\rz\n";
        let lines = Lines::new(text);
        for (character, line, column) in [('😀', 0, 1), ('x', 0, 3), ('y', 1, 0), ('z', 2, 0)] {
            let offset = text.find(character).unwrap() as u32;
            assert_eq!(lines.position(offset), Position::new(line, column));
            assert_eq!(lines.offset(Position::new(line, column)), offset);
        }
        assert_eq!(lines.offset(Position::new(0, 2)), 3, "inside a surrogate pair");
        assert_eq!(lines.offset(Position::new(0, 99)), 8);
        assert_eq!(lines.offset(Position::new(99, 0)), text.len() as u32);
    }
}
