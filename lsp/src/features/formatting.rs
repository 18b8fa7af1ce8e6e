//! `etlc fmt` as an edit.

use etlc_grammar::ast::Span;
use tower_lsp::lsp_types::TextEdit;

use super::Doc;

/// Replaces only the lines from the first that changes to the last, so that the cursor stays where it is.
pub fn edits(doc: &Doc) -> Option<Vec<TextEdit>> {
    let tidy = etlc_grammar::format(doc.text).ok()?;
    if tidy == doc.text {
        return Some(Vec::new());
    }
    fn shared<'t>(old: impl Iterator<Item = &'t str>, new: impl Iterator<Item = &'t str>) -> usize {
        old.zip(new).take_while(|(old, new)| old == new).map(|(line, _)| line.len()).sum()
    }
    let head = shared(doc.text.split_inclusive('\n'), tidy.split_inclusive('\n'));
    let tail = shared(doc.text[head..].split_inclusive('\n').rev(), tidy[head..].split_inclusive('\n').rev());
    let range = doc.lines.range(Span::new(head, doc.text.len() - tail));
    Some(vec![TextEdit::new(range, tidy[head..tidy.len() - tail].into())])
}
