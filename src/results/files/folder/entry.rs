//! Paths inside the folder: which are allowed, and what is there.

use std::fs;
use std::path::{Component, Path, PathBuf};

use super::{FolderError, PRIVATE};

/// What is at a path in the folder. Links are never followed.
#[derive(PartialEq)]
pub(super) enum FolderEntry {
    Missing,
    File,
    /// A link or a folder at the path, or anything but a folder on the way to it.
    Obstacle(PathBuf),
}

impl FolderEntry {
    pub(super) fn at(dir: &Path, relative: &str) -> Self {
        let mut path = dir.to_owned();
        let mut parts = relative.split('/').peekable();
        while let Some(part) = parts.next() {
            path.push(part);
            match (fs::symlink_metadata(&path), parts.peek()) {
                (Err(_), _) => return Self::Missing,
                (Ok(found), None) if found.is_file() => return Self::File,
                (Ok(found), Some(_)) if found.is_dir() => {}
                _ => break,
            }
        }
        Self::Obstacle(path)
    }
}

/// Refuses a name that could leave the folder, or reach fleetsim's own hidden files.
pub(super) fn check_name(relative: &str) -> Result<(), FolderError> {
    let plain = |part: &str| Path::new(part).components().eq([Component::Normal(part.as_ref())]);
    let valid = relative.split('/').all(plain)
        && !relative.contains(char::is_control)
        && !relative.to_lowercase().starts_with(PRIVATE);
    if valid { Ok(()) } else { Err(FolderError::BadName(relative.into())) }
}
