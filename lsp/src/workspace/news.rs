//! Which diagnostics the client has yet to be told.

use etlc_compiler::{diagnostic::Diagnostic as Problem, source::FileId};
use rustc_hash::FxHashMap;
use tower_lsp::lsp_types::*;

use super::{Workspace, disk::Root};
use crate::features::{Places, diagnostics};

/// A file's diagnostics and, if it is open, the version that they are for.
pub type Published = (Vec<Diagnostic>, Option<i32>);

impl Workspace {
    /// The files whose diagnostics or version have changed since the last call, the open ones first.
    pub fn news(&mut self) -> Vec<(Url, Vec<Diagnostic>, Option<i32>)> {
        self.check();
        let mut now: FxHashMap<Url, Published> = FxHashMap::default();
        for (root, (project, _)) in &self.projects {
            let mut by_file: FxHashMap<FileId, Vec<&Problem>> = FxHashMap::default();
            project.diagnostics().for_each(|problem| by_file.entry(problem.span.file).or_default().push(problem));
            if let Root::Settings(folder) = root
                && let Ok(key) = Url::from_file_path(folder.join(etlc_project::SETTINGS_FILE))
            {
                for error in project.settings_errors() {
                    now.entry(key.clone()).or_default().0.push(diagnostics::unplaced(error, None));
                }
            }
            let mut places = Places::new(project);
            for (file, problems) in by_file {
                if let Some(key) =
                    places.uri(file).filter(|key| self.files.get(key).is_some_and(|it| it.roots[0] == *root))
                {
                    now.insert(
                        key,
                        (problems.into_iter().map(|it| diagnostics::convert(it, &mut places)).collect(), None),
                    );
                }
            }
        }
        for (key, error) in &self.unreadable {
            now.entry(key.clone()).or_default().0.push(diagnostics::unplaced(&error.message, error.position));
        }
        for (key, document) in &self.documents {
            now.entry(key.clone()).or_default().1 = Some(document.version);
        }
        let cleared = self.published.iter().filter(|(key, (old, _))| !old.is_empty() && !now.contains_key(key));
        let changed = now.iter().filter(|(key, published)| self.published.get(key) != Some(published));
        let as_spelt = |key: &Url| self.documents.get(key).map_or(key, |document| &document.uri).clone();
        let mut news: Vec<_> = changed
            .map(|(key, (diagnostics, version))| (as_spelt(key), diagnostics.clone(), *version))
            .chain(cleared.map(|(key, _)| (key.clone(), Vec::new(), None)))
            .collect();
        news.sort_by_key(|(_, _, version)| version.is_none());
        self.published = now;
        news
    }
}
