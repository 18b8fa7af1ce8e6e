//! Files that the editor shows but that belong to no project: the standard library, and compiled SQL.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::OnceLock,
};

use tempfile::TempDir;

/// A private folder that is made on first use and removed when the server ends.
#[derive(Default)]
pub struct Scratch(OnceLock<io::Result<TempDir>>);

impl Scratch {
    /// Writes a read-only file, unless it holds `text` already.
    pub fn write(&self, relative: &Path, text: &str) -> io::Result<PathBuf> {
        let folder = self.0.get_or_init(|| tempfile::Builder::new().prefix("etlc-").tempdir());
        let path = folder.as_ref().map_err(|error| io::Error::other(error.to_string()))?.path().join(relative);
        if fs::read(&path).is_ok_and(|old| old == text.as_bytes()) {
            return Ok(path);
        }
        fs::create_dir_all(path.parent().unwrap_or(&path))?;
        let _ = fs::remove_file(&path);
        fs::write(&path, text)?;
        let mut permissions = fs::metadata(&path)?.permissions();
        permissions.set_readonly(true);
        fs::set_permissions(&path, permissions)?;
        Ok(path)
    }

    /// The path within the folder, if `path` is in it.
    pub fn relative<'p>(&self, path: &'p Path) -> Option<&'p Path> {
        path.strip_prefix(self.0.get()?.as_ref().ok()?.path()).ok()
    }
}
