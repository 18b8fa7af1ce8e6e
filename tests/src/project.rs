//! A project in a temporary folder.

use std::{
    fs,
    path::{Path, PathBuf},
};

use tempfile::TempDir;

use crate::{Outcome, etlc};

/// A folder that is removed when this is dropped.
pub struct Project(TempDir);

impl Project {
    pub fn empty() -> Self {
        Self(tempfile::Builder::new().prefix("etlc-project-").tempdir().expect("a temporary folder"))
    }

    /// A project whose one file, `main.etl`, holds `text`.
    pub fn new(text: &str) -> Self {
        let project = Self::empty();
        project.write("main.etl", text);
        project
    }

    pub fn copy_of(folder: &Path) -> Self {
        let project = Self::empty();
        for file in files_under(folder) {
            project.write(file.strip_prefix(folder).expect("a file of the folder"), fs::read(&file).expect("a file"));
        }
        project
    }

    pub fn root(&self) -> &Path {
        self.0.path()
    }

    pub fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.root().join(relative)
    }

    /// Writes a file, and creates its folders.
    pub fn write(&self, relative: impl AsRef<Path>, content: impl AsRef<[u8]>) -> &Self {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().expect("a folder")).and_then(|()| fs::write(&path, content)).expect("room");
        self
    }

    #[track_caller]
    pub fn read(&self, relative: impl AsRef<Path>) -> String {
        let path = self.path(relative);
        fs::read_to_string(&path).unwrap_or_else(|error| panic!("cannot read {}: {error}", path.display()))
    }

    /// Runs `etlc` in the project's folder.
    pub fn etlc(&self, arguments: &[&str]) -> Outcome {
        Outcome::of(etlc().current_dir(self.root()).args(arguments))
    }
}

/// Every file under `folder`, at any depth, sorted.
pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap_or_else(|error| panic!("cannot list {}: {error}", folder.display()));
    let paths = entries.map(|entry| entry.expect("a folder's entry").path());
    let mut files: Vec<_> =
        paths.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect();
    files.sort();
    files
}
