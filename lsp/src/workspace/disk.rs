//! Which project a file belongs to, and what the disk holds.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

use etlc_project::SETTINGS_FILE;
use tower_lsp::lsp_types::Url;

/// What makes a set of files one project.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Root {
    /// A folder with an `etl.toml`. Like the command line, it takes every file below it.
    Settings(PathBuf),
    /// A folder that the editor has open. It takes the files that no `etl.toml` does.
    Folder(PathBuf),
    /// A file outside both, or one that was never saved.
    Alone(Url),
}

impl Root {
    /// The projects that have this file, beginning with the one that answers for it.
    pub fn of(uri: &Url, folders: &[PathBuf], mut has_settings: impl FnMut(&Path) -> bool) -> Vec<Root> {
        let path = path_of(uri).filter(|path| etlc_project::is_source(path)).unwrap_or_default();
        let mut visible = Vec::new();
        for (folder, child) in path.ancestors().skip(1).zip(path.ancestors()) {
            if is_hidden(child) {
                break;
            }
            visible.push(folder);
        }
        let mut roots: Vec<Root> =
            visible.iter().filter(|folder| has_settings(folder)).map(|&folder| Root::Settings(folder.into())).collect();
        if roots.is_empty() {
            let folder = visible.into_iter().find(|folder| folders.iter().any(|open| open == folder));
            roots.push(folder.map_or_else(|| Root::Alone(uri.clone()), |folder| Root::Folder(folder.into())));
        }
        roots
    }
}

pub fn has_settings(folder: &Path) -> bool {
    folder.join(SETTINGS_FILE).is_file()
}

fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

pub fn path_of(uri: &Url) -> Option<PathBuf> {
    uri.to_file_path().ok().filter(|_| uri.scheme() == "file")
}

/// One spelling for each file, since clients differ in what they escape.
pub fn normal(uri: &Url) -> Url {
    path_of(uri).and_then(|path| Url::from_file_path(path).ok()).unwrap_or_else(|| uri.clone())
}

/// Changes when a file does.
pub type Stamp = Option<(SystemTime, u64)>;

pub fn stamp(path: &Path) -> Stamp {
    path.metadata().and_then(|metadata| Ok((metadata.modified()?, metadata.len()))).ok()
}

/// Editors do not show a byte order mark, and do not count it in positions.
pub fn read(path: &Path) -> Result<Arc<str>, etlc_project::Error> {
    etlc_project::read_text(path).map(|text| text.strip_prefix('\u{feff}').unwrap_or(&text).into())
}

pub fn sources_under(folder: &Path) -> Result<Vec<PathBuf>, etlc_project::Error> {
    etlc_project::Project { path: folder.into(), root: folder.into(), settings: Default::default() }.paths()
}
