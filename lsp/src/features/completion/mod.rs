//! Completion: `place` says what can come at the cursor, and `items` lists it.

mod items;
mod place;
mod snippets;

use etlc_grammar::ast::Span;
use tower_lsp::lsp_types::*;

use super::{Doc, cursor::Cursor, markdown};

pub fn complete(doc: &Doc, offset: u32, expands_snippets: bool) -> Option<CompletionList> {
    let cursor = Cursor::new(doc, offset)?;
    let mut list = List {
        doc,
        cursor: &cursor,
        offset,
        replaced: cursor.word,
        expands_snippets,
        items: Vec::new(),
        is_incomplete: false,
    };
    list.fill();
    Some(CompletionList { is_incomplete: list.is_incomplete, items: list.items })
}

/// The items are offered in the order in which they are added.
struct List<'a> {
    doc: &'a Doc<'a>,
    cursor: &'a Cursor<'a>,
    offset: u32,
    replaced: Span,
    expands_snippets: bool,
    items: Vec<CompletionItem>,
    is_incomplete: bool,
}

impl List<'_> {
    fn add(&mut self, kind: CompletionItemKind, label: &str, text: &str, detail: &str, doc: Option<&str>) {
        let edit = TextEdit::new(self.doc.lines.range(self.replaced), text.into());
        self.items.push(CompletionItem {
            label: label.into(),
            kind: Some(kind),
            detail: (!detail.is_empty()).then(|| detail.into()),
            documentation: doc.map(|doc| Documentation::MarkupContent(markdown(doc.into()))),
            sort_text: Some(format!("{:05}", self.items.len())),
            text_edit: Some(edit.into()),
            ..Default::default()
        });
    }

    /// Lets the last item insert `snippet`, if the client can expand one.
    fn expand_to(&mut self, snippet: &str) {
        if let Some(item) = self.items.last_mut().filter(|_| self.expands_snippets) {
            item.text_edit = Some(TextEdit::new(self.doc.lines.range(self.replaced), snippet.into()).into());
            item.insert_text_format = Some(InsertTextFormat::SNIPPET);
        }
    }

    /// Whether the word at the cursor is being replaced in a line that goes on.
    fn is_followed_by(&self, token: &str) -> bool {
        self.doc.text[self.replaced.end as usize..].trim_start_matches(' ').starts_with(token)
    }
}
