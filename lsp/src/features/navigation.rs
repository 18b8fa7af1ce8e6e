//! Definitions and references.

use etlc_compiler::{
    check::{Inspection, Occurrence, Origin, Symbol},
    ir::Relation,
    source::{FileId, Span},
};
use etlc_grammar::{ast, lexer::Lexer};
use rayon::prelude::*;
use tower_lsp::lsp_types::{DocumentHighlight, DocumentHighlightKind, Location};

use super::{Doc, Places, text_of};
use crate::project::Project;

pub fn definition(doc: &Doc, offset: u32) -> Option<Location> {
    Places::new(doc.project).location(doc.occurrence(offset)?.definition)
}

/// A column that is mapped for its name alone counts as used at the `into` that does so.
pub fn references(doc: &Doc, offset: u32, with_declaration: bool) -> Option<Vec<Location>> {
    let subject = Subject::new(doc.project, doc.occurrence(offset)?);
    let mut spans = Vec::new();
    for (file, inspection) in subject.inspections() {
        let named =
            inspection.occurrences.iter().filter(|it| subject.is(it) && (with_declaration || it.span != it.definition));
        spans.extend(named.map(|it| it.span));
        for info in &inspection.intos {
            let mut origins = info.origins.iter().enumerate();
            let is_used = origins.any(|(column, origin)| {
                subject.in_mapping(Relation::Table(info.table), column, origin) != (false, false)
            });
            let table =
                is_used.then(|| Doc::new(doc.project, file).group(info)).flatten().map(|group| group.table.span());
            spans.extend(table.map(|table| Span::new(file, table)));
        }
    }
    spans.sort();
    spans.dedup();
    let mut places = Places::new(doc.project);
    Some(spans.into_iter().filter_map(|span| places.location(span)).collect())
}

pub fn highlights(doc: &Doc, offset: u32) -> Option<Vec<DocumentHighlight>> {
    let subject = Subject::new(doc.project, doc.occurrence(offset)?);
    let all = doc.inspect(doc.whole()).occurrences.into_iter().filter(|it| it.span.file == doc.file && subject.is(it));
    let kind = |it: &Occurrence| {
        if it.span == it.definition { DocumentHighlightKind::WRITE } else { DocumentHighlightKind::READ }
    };
    Some(all.map(|it| DocumentHighlight { range: doc.lines.range(it.span.local()), kind: Some(kind(&it)) }).collect())
}

/// The symbol whose uses are looked for.
pub(super) struct Subject<'p> {
    project: &'p Project,
    pub found: Occurrence,
    /// Its declaration or, for a function, those of all its overloads.
    definitions: Vec<Span>,
}

impl<'p> Subject<'p> {
    pub fn new(project: &'p Project, found: Occurrence) -> Self {
        let mut definitions = vec![found.definition];
        if found.symbol == Symbol::Function {
            let overloads = project.session.catalog().overloads(&last_name(project, found.definition));
            definitions.extend(
                overloads
                    .iter()
                    .map(|it| it.span)
                    .filter(|it| it.file.is_stdlib() == found.definition.file.is_stdlib()),
            );
        }
        Subject { project, found, definitions }
    }

    /// A table with no alias defines a qualifier where it is named, and the two are different symbols.
    pub fn is(&self, other: &Occurrence) -> bool {
        self.definitions.contains(&other.definition)
            && (other.symbol == Symbol::Alias) == (self.found.symbol == Symbol::Alias)
    }

    pub fn is_column(&self, relation: Relation, column: usize) -> bool {
        self.project.session.catalog().columns(relation).get(column).is_some_and(|it| it.span == self.found.definition)
    }

    /// Whether it is the target's column, and whether the input's, of a mapping that is made by name.
    pub fn in_mapping(&self, target: Relation, column: usize, origin: &Origin) -> (bool, bool) {
        match origin {
            Origin::Input { relation, column: input, .. } => {
                (self.is_column(target, column), self.is_column(*relation, *input))
            }
            _ => (false, false),
        }
    }

    /// Inspects the files that can use the symbol: those that spell its name or, for a column, the name of a table that
    /// has it.
    pub fn inspections(&self) -> Vec<(FileId, Inspection)> {
        let (session, definition) = (&self.project.session, self.found.definition);
        let catalog = session.catalog();
        let mut names = vec![last_name(self.project, definition)];
        if let Symbol::Column(..) = self.found.symbol {
            let has_it =
                |&it: &Relation| catalog.column(it, &names[0]).is_some_and(|column| self.is_column(it, column));
            let owners: Vec<_> =
                catalog.relations().filter(has_it).map(|it| last_name(self.project, catalog.span(it))).collect();
            names = owners;
        }
        let names: Vec<String> = names.iter().map(|name| name.to_lowercase().replace('"', "\"\"")).collect();
        let is_local = matches!(self.found.symbol, Symbol::Alias | Symbol::Argument);
        let files: Vec<FileId> =
            session.files().filter(|&it| it == definition.file || !is_local && !it.is_stdlib()).collect();
        let may_use = |&file: &FileId| {
            let text = session.source(file).text.to_lowercase();
            file == definition.file || names.iter().any(|name| text.contains(name))
        };
        let inspect = |file| (file, session.inspect(file, ast::Span { start: 0, end: u32::MAX }));
        files.into_par_iter().filter(may_use).map(inspect).collect()
    }
}

/// The last name in a span, without quotes.
pub(super) fn last_name(project: &Project, span: Span) -> String {
    let text = text_of(project, span);
    Lexer::new(text).filter_map(|token| token.name(text)).last().map(|name| name.text.into()).unwrap_or_default()
}
