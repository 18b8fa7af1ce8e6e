//! The editor's folders and documents, and the projects that they make up.

mod disk;
mod news;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    sync::Arc,
};

use disk::{Root, Stamp, normal, path_of};
use etlc_compiler::source::FileId;
use etlc_project::{SETTINGS_FILE, Settings};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use tower_lsp::lsp_types::*;

use crate::{lines::Lines, project::Project, scratch::Scratch};

/// Every map is keyed by the [`normal`] spelling of a URI.
#[derive(Default)]
pub struct Workspace {
    folders: Vec<PathBuf>,
    documents: FxHashMap<Url, Document>,
    files: FxHashMap<Url, File>,
    projects: BTreeMap<Root, (Project, Stamp)>,
    /// Why a file, a folder or an `etl.toml` cannot be used.
    unreadable: FxHashMap<Url, etlc_project::Error>,
    is_scanned: bool,
    scratch: Arc<Scratch>,
    published: FxHashMap<Url, news::Published>,
}

/// A file that is open in the editor.
struct Document {
    /// As the client spells it.
    uri: Url,
    text: Arc<str>,
    version: i32,
}

struct File {
    roots: Vec<Root>,
    /// `None` if the text is not the disk's, or must be read again.
    stamp: Stamp,
}

impl Workspace {
    pub fn change_folders(&mut self, added: impl IntoIterator<Item = Url>, removed: impl IntoIterator<Item = Url>) {
        let removed: Vec<PathBuf> = removed.into_iter().filter_map(|uri| path_of(&uri)).collect();
        self.folders.retain(|folder| !removed.contains(folder));
        self.folders.extend(added.into_iter().filter_map(|uri| path_of(&uri)));
        self.is_scanned = false;
    }

    pub fn open(&mut self, TextDocumentItem { uri, version, text, .. }: TextDocumentItem) {
        if self.in_scratch(&uri).is_none() {
            let key = normal(&uri);
            self.documents.insert(key.clone(), Document { uri, text: text.into(), version });
            self.take_document(&key);
        }
    }

    pub fn edit(&mut self, document: VersionedTextDocumentIdentifier, changes: Vec<TextDocumentContentChangeEvent>) {
        let key = normal(&document.uri);
        let Some(open) = self.documents.get_mut(&key) else { return };
        let mut text = String::from(&*open.text);
        for change in changes {
            let range = change.range.map_or(0..text.len(), |range| Lines::new(&text).span(range).range());
            text.replace_range(range, &change.text);
        }
        (open.text, open.version) = (text.into(), document.version);
        self.take_document(&key);
    }

    fn take_document(&mut self, key: &Url) {
        match self.files.get_mut(key) {
            Some(file) => {
                file.stamp = None;
                self.set(key, Ok(self.documents[key].text.clone()));
            }
            None => self.is_scanned = false,
        }
    }

    pub fn close(&mut self, uri: &Url) {
        let key = normal(uri);
        if self.documents.remove(&key).is_some() {
            let is_alone = self.files.get(&key).is_some_and(|file| matches!(file.roots[0], Root::Alone(_)));
            self.is_scanned &= !is_alone && self.read_again(&key);
        }
    }

    /// Takes in what the client saw happen on disk.
    pub fn notice(&mut self, events: &[FileEvent]) {
        for FileEvent { uri, .. } in events {
            let (key, Some(path)) = (normal(uri), path_of(uri)) else { continue };
            if self.documents.contains_key(&key) || self.read_again(&key) {
                continue;
            }
            if path.ends_with(SETTINGS_FILE) {
                // Two writes can fall within one tick of the file system's clock.
                let root = Root::Settings(path.with_file_name(""));
                self.projects.entry(root).and_modify(|(_, stamp)| *stamp = None);
            }
            let prefix = format!("{}/", key.as_str().trim_end_matches('/'));
            let held_sources = || self.files.keys().any(|file| file.as_str().starts_with(&prefix));
            self.is_scanned = self.is_scanned
                && !(path.ends_with(SETTINGS_FILE)
                    || etlc_project::is_source(&path)
                    || path.is_dir()
                    || held_sources());
        }
    }

    /// Whether the file is a known one, and still there.
    fn read_again(&mut self, key: &Url) -> bool {
        let (Some(file), Some(path)) = (self.files.get_mut(key), path_of(key)) else { return false };
        file.stamp = disk::stamp(&path);
        let exists = file.stamp.is_some();
        if exists {
            self.set(key, disk::read(&path));
        }
        exists
    }

    fn set(&mut self, key: &Url, text: Result<Arc<str>, etlc_project::Error>) {
        self.unreadable.remove(key);
        let text = text.unwrap_or_else(|error| {
            self.unreadable.insert(key.clone(), error);
            "".into()
        });
        for root in self.files.get(key).into_iter().flat_map(|file| &file.roots) {
            self.projects.entry(root.clone()).and_modify(|(project, _)| project.set(key, text.clone()));
        }
    }

    /// Drops everything that can be read again.
    pub fn forget(&mut self) {
        self.files.clear();
        self.projects.clear();
        self.is_scanned = false;
    }

    /// Brings the projects in step with the disk, and says whether anything had changed.
    pub fn scan(&mut self) -> bool {
        self.is_scanned = true;
        let mut found = self.find_files();
        let wanted: BTreeSet<Root> = found.values().map(|(file, _)| file.roots[0].clone()).collect();
        // Of two declarations of one name the later is blamed, so a project takes its files in the command line's order.
        for (key, (file, _)) in found.iter().filter(|(key, _)| !self.files.contains_key(key)) {
            self.projects.retain(|root, (project, _)| {
                !file.roots.contains(root) || project.session.file_id(key.as_str()).is_some()
            });
        }
        let renewed = self.renew_projects(&wanted);
        let old = std::mem::take(&mut self.files);
        let mut has_changed = !renewed.is_empty();
        for (key, file) in &old {
            let kept = found.get(key).map_or(&[][..], |(file, _)| &file.roots);
            for root in file.roots.iter().filter(|root| !kept.contains(root)) {
                self.projects.entry(root.clone()).and_modify(|(project, _)| project.set(key, "".into()));
                self.unreadable.remove(key);
                has_changed = true;
            }
        }
        let is_fresh = |key: &Url, file: &File| {
            let is_same = |old: &File| old.roots == file.roots && old.stamp == file.stamp;
            old.get(key).is_some_and(is_same) && !file.roots.iter().any(|root| renewed.contains(root))
        };
        let stale = found.par_iter().filter(|(key, (file, _))| !is_fresh(key, file));
        let text = |key: &Url, path: &Path| {
            self.documents.get(key).map_or_else(|| disk::read(path), |open| Ok(open.text.clone()))
        };
        let mut texts: Vec<_> = stale.map(|(key, (_, path))| (path.clone(), key.clone(), text(key, path))).collect();

        texts.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        has_changed |= !texts.is_empty();
        self.files = found.drain().map(|(key, (file, _))| (key, file)).collect();
        texts.into_iter().for_each(|(_, key, text)| self.set(&key, text));
        has_changed
    }

    /// The open documents, and the files of the open folders and of every project that has one of either.
    fn find_files(&mut self) -> FxHashMap<Url, (File, PathBuf)> {
        let mut known: FxHashMap<PathBuf, bool> = FxHashMap::default();
        let mut has_settings = |folder: &Path| match known.get(folder) {
            Some(&answer) => answer,
            None => *known.entry(folder.into()).or_insert(disk::has_settings(folder)),
        };
        let mut found = FxHashMap::default();
        let mut walks = self.folders.clone();
        let mut add = |key: Url, path: PathBuf, stamp: Stamp, walks: &mut Vec<PathBuf>| {
            let roots = Root::of(&key, &self.folders, &mut has_settings);
            if let Root::Settings(folder) = &roots[0] {
                walks.push(folder.clone());
            }
            found.entry(key).or_insert((File { roots, stamp }, path));
        };
        self.documents.keys().for_each(|key| add(key.clone(), path_of(key).unwrap_or_default(), None, &mut walks));
        let mut walked: Vec<PathBuf> = Vec::new();
        while let Some(folder) = walks.pop() {
            let is_covered = |outer: &PathBuf| {
                folder
                    .strip_prefix(outer)
                    .is_ok_and(|rest| !rest.iter().any(|it| it.as_encoded_bytes().starts_with(b".")))
            };
            let Some(uri) = (!walked.iter().any(is_covered)).then(|| Url::from_file_path(&folder).ok()).flatten()
            else {
                continue;
            };
            self.unreadable.remove(&uri);
            let paths = disk::sources_under(&folder).unwrap_or_else(|error| {
                self.unreadable.insert(uri, error);
                Vec::new()
            });
            let stamped = paths
                .into_par_iter()
                .filter_map(|path| Some((Url::from_file_path(&path).ok()?, disk::stamp(&path), path)));
            stamped.collect::<Vec<_>>().into_iter().for_each(|(key, stamp, path)| add(key, path, stamp, &mut walks));
            walked.push(folder);
        }
        found
    }

    /// Gives the projects that start afresh, because they are new or their settings have changed.
    fn renew_projects(&mut self, wanted: &BTreeSet<Root>) -> Vec<Root> {
        self.projects.retain(|root, _| wanted.contains(root));
        self.unreadable.retain(|_, error| error.path.symlink_metadata().is_ok());
        let mut renewed = Vec::new();
        for root in wanted {
            let path = if let Root::Settings(folder) = root { Some(folder.join(SETTINGS_FILE)) } else { None };
            let stamp = path.as_deref().and_then(disk::stamp);
            if self.projects.get(root).is_none_or(|(_, old)| *old != stamp) {
                let settings = path.and_then(|path| self.read_settings(&path)).unwrap_or_default();
                self.projects.insert(root.clone(), (Project::new(settings, self.scratch.clone()), stamp));
                renewed.push(root.clone());
            }
        }
        renewed
    }

    fn read_settings(&mut self, path: &Path) -> Option<Settings> {
        let uri = Url::from_file_path(path).ok()?;
        self.unreadable.remove(&uri);
        etlc_project::Project::open(Some(path))
            .map(|it| it.settings)
            .map_err(|error| self.unreadable.insert(uri, error))
            .ok()
    }

    fn check(&mut self) {
        if !self.is_scanned {
            self.scan();
        }
        self.projects.values_mut().for_each(|(project, _)| project.check());
    }

    pub fn check_dialects(&mut self) {
        self.check();
        self.projects.values_mut().for_each(|(project, _)| project.check_dialects());
    }

    pub fn projects(&mut self) -> impl Iterator<Item = &Project> {
        self.check();
        self.projects.values().map(|(project, _)| project)
    }

    /// The checked project that answers for a file.
    pub fn find(&mut self, uri: &Url) -> Option<(&mut Project, FileId)> {
        self.check();
        if let Some(path) = self.in_scratch(uri) {
            let (project, _) = self.projects.values_mut().next()?;
            let file = project.session.files().find(|&file| Path::new(&*project.session.source(file).path) == path)?;
            return Some((project, file));
        }
        let key = normal(uri);
        let (project, _) = self.projects.get_mut(&self.files.get(&key)?.roots[0])?;
        let file = project.session.file_id(key.as_str())?;
        Some((project, file))
    }

    fn in_scratch(&self, uri: &Url) -> Option<PathBuf> {
        Some(self.scratch.relative(&path_of(uri)?)?.into())
    }
}
