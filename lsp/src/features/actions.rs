//! The compiler's fixes, and the things that can be done to a load.

use etlc_compiler::{check::add_mappings, source};
use etlc_grammar::ast::{DeclKind, Span};
use tower_lsp::lsp_types::*;

use super::{Doc, Places, diagnostics, hints::implicit_mappings, overlaps, sql};

pub fn actions(doc: &Doc, range: Span, only: Option<&[CodeActionKind]>) -> CodeActionResponse {
    let mut places = Places::new(doc.project);
    let mut actions = Vec::new();
    for problem in doc.project.diagnostics().filter(|it| it.span.file == doc.file && overlaps(it.span.local(), range)) {
        actions.extend(problem.fixes.iter().map(|fix| CodeAction {
            title: fix.title.clone(),
            kind: Some(CodeActionKind::QUICKFIX),
            diagnostics: Some(vec![diagnostics::convert(problem, &mut places)]),
            edit: Some(places.edit(&fix.edits)),
            // A choice, such as what `missing` does, is the user's to make.
            is_preferred: Some(problem.fixes.len() == 1),
            ..Default::default()
        }));
    }
    for info in doc.inspect(range).intos {
        let lines = implicit_mappings(doc, &info);
        if let Some(group) = doc.group(&info).filter(|group| overlaps(group.table.span(), range) && !lines.is_empty()) {
            let (span, text) = add_mappings(group, &lines);
            actions.push(CodeAction {
                title: "Write out the same-name mappings".into(),
                kind: Some(CodeActionKind::REFACTOR_REWRITE),
                edit: Some(places.edit(&[(source::Span::new(doc.file, span), text)])),
                ..Default::default()
            });
        }
    }
    // For editors that have no code lenses.
    for decl in doc.decls() {
        if let DeclKind::Load(load) = &decl.kind
            && overlaps(load.name.span, range)
        {
            let action = |it: Command| CodeAction {
                title: it.title.clone(),
                command: Some(it),
                kind: Some(CodeActionKind::SOURCE),
                ..Default::default()
            };
            actions.extend(sql::commands(doc, load).map(action));
        }
    }
    let is_wanted =
        |kind: &CodeActionKind| only.is_none_or(|only| only.iter().any(|it| kind.as_str().starts_with(it.as_str())));
    actions.into_iter().filter(|action| action.kind.as_ref().is_some_and(is_wanted)).map(Into::into).collect()
}
