//! Inlay hints: the mappings that are not written, and the types of a view's columns.

use etlc_compiler::{
    check::{IntoInfo, Origin, add_mappings, written},
    ir::{Relation, Type},
};
use etlc_grammar::ast::{self, DeclKind, Span};
use tower_lsp::lsp_types::*;

use super::{
    Doc,
    describe::{self, code},
    markdown, overlaps,
};

const MAX_LABEL_CHARS: usize = 60;

pub fn hints(doc: &Doc, range: Span) -> Vec<InlayHint> {
    let mut hints: Vec<_> = doc.inspect(range).intos.iter().filter_map(|info| mappings(doc, info)).collect();
    for decl in doc.decls().iter().filter(|decl| overlaps(decl.span, range)) {
        if let DeclKind::View(view) = &decl.kind {
            hints.extend(
                view.branches
                    .iter()
                    .take(1)
                    .flat_map(|it| &it.select.items)
                    .filter_map(|item| column_type(doc, view, item)),
            );
        }
    }
    hints
}

fn hint(doc: &Doc, offset: u32, label: String) -> InlayHint {
    InlayHint {
        position: doc.lines.position(offset),
        label: label.into(),
        kind: None,
        text_edits: None,
        tooltip: None,
        padding_left: None,
        padding_right: None,
        data: None,
    }
}

fn column_type(doc: &Doc, view: &ast::View, item: &ast::Mapping) -> Option<InlayHint> {
    let (catalog, relation) = (doc.catalog(), doc.catalog().relation(&view.name)?);
    let ty = catalog.columns(relation)[catalog.column(relation, &item.column.text)?].ty;
    (ty != Type::Error)
        .then(|| InlayHint { kind: Some(InlayHintKind::TYPE), ..hint(doc, item.column.span.end, format!(": {ty}")) })
}

/// The lines of a `map` that would say what a group now leaves unsaid.
pub(super) fn implicit_mappings(doc: &Doc, info: &IntoInfo) -> Vec<String> {
    let columns = doc.catalog().columns(Relation::Table(info.table)).iter().zip(&info.origins);
    columns
        .filter_map(|(column, origin)| {
            Some(format!("{} = {}", written(&column.name), describe::implicit_value(doc.catalog(), column, origin)?))
        })
        .collect()
}

/// One hint a group, after the brace of its `map` or else after its table.
fn mappings(doc: &Doc, info: &IntoInfo) -> Option<InlayHint> {
    let (group, written_out) = (doc.group(info)?, implicit_mappings(doc, info));
    let columns = doc.catalog().columns(Relation::Table(info.table)).iter().zip(&info.origins);
    let defaults = columns
        .filter(|(_, origin)| **origin == Origin::Default)
        .map(|(it, _)| format!("{} = default", written(&it.name)));
    let lines: Vec<String> = written_out.iter().cloned().chain(defaults).collect();
    let mut width = 0;
    let fits = |line: &&String| {
        width += line.chars().count() + 2;
        width <= MAX_LABEL_CHARS
    };
    let shown = lines.iter().take_while(fits).count().max(1);
    let mut label = lines.get(..shown)?.join(", ");
    if shown < lines.len() {
        label = format!("{label}, and {} more", lines.len() - shown);
    }
    let (span, text) = add_mappings(group, &written_out);
    Some(InlayHint {
        tooltip: Some(InlayHintTooltip::MarkupContent(markdown(code(&lines.join("\n"))))),
        text_edits: (!written_out.is_empty()).then(|| vec![doc.lines.edit(span, &text)]),
        padding_left: Some(true),
        ..hint(doc, group.map.as_ref().map_or(group.table.span().end, |map| map.span.start + 1), label)
    })
}
