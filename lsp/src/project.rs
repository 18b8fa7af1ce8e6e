//! One project as the editor sees it.

use std::{path::Path, sync::Arc};

use etlc_compiler::{
    check::Session,
    diagnostic::Diagnostic,
    source::{FileId, SourceFile},
};
use etlc_project::Settings;
use tower_lsp::lsp_types::Url;

use crate::scratch::Scratch;

pub struct Project {
    /// A file's path in it is its URI, as the workspace spells it.
    pub session: Session,
    pub settings: Settings,
    pub scratch: Arc<Scratch>,
    is_stale: bool,
    /// What the dialects cannot do, but for the files that have changed since that was checked.
    dialect_diagnostics: Vec<Diagnostic>,
    are_dialects_stale: bool,
    schema_error: Option<String>,
}

impl Project {
    pub fn new(settings: Settings, scratch: Arc<Scratch>) -> Self {
        let session = Session::new(&settings.param_values());
        Project {
            session,
            settings,
            scratch,
            is_stale: true,
            dialect_diagnostics: Vec::new(),
            are_dialects_stale: true,
            schema_error: None,
        }
    }

    /// A file that is gone is set to the empty text.
    pub fn set(&mut self, uri: &Url, text: Arc<str>) {
        let known = self.session.file_id(uri.as_str());
        if known.is_some_and(|file| self.session.source(file).text == text) {
            return;
        }
        let file = self.session.set_file(SourceFile { path: uri.as_str().into(), text });
        let spans =
            |it: &Diagnostic| it.related.iter().map(|(span, _)| span.file).chain([it.span.file]).any(|own| own == file);
        self.dialect_diagnostics.retain(|diagnostic| !spans(diagnostic));
        (self.is_stale, self.are_dialects_stale) = (true, true);
    }

    pub fn check(&mut self) {
        if std::mem::take(&mut self.is_stale) {
            self.session.check();
        }
    }

    pub fn check_dialects(&mut self) {
        self.check();
        if std::mem::take(&mut self.are_dialects_stale)
            && !(self.settings.dialects.is_empty() && self.settings.schemas.is_empty())
        {
            let settings = &self.settings;
            let found =
                self.session.with_program(|_| true, |program| crate::features::sql::unsupported(program, settings));
            (self.dialect_diagnostics, self.schema_error) = match found.transpose() {
                Ok(found) => (found.unwrap_or_default(), None),
                Err(error) => (Vec::new(), Some(error)),
            };
        }
    }

    pub fn diagnostics(&self) -> impl Iterator<Item = &Diagnostic> {
        self.session.diagnostics().iter().chain(&self.dialect_diagnostics).filter(|it| !it.span.file.is_stdlib())
    }

    /// What `etl.toml` says that does not suit the project.
    pub fn settings_errors(&self) -> impl Iterator<Item = &String> {
        self.session.param_errors().iter().chain(&self.schema_error)
    }

    /// A file of the standard library is written out, for the editor to open.
    pub fn uri(&self, file: FileId) -> Option<Url> {
        let SourceFile { path, text } = self.session.source(file);
        if file.is_stdlib() {
            Url::from_file_path(self.scratch.write(Path::new(&**path), text).ok()?).ok()
        } else {
            path.parse().ok()
        }
    }
}
