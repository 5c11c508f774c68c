//! The list of the files that fleetsim wrote. It comes with the folder, so it is not trusted.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Component, Path, PathBuf};

use super::{FolderError, PRIVATE};

/// Paths from the folder, with forward slashes.
pub(super) type Manifest = BTreeSet<String>;

/// What is at a path in the folder. Links are never followed.
#[derive(PartialEq)]
pub(super) enum Entry {
    Missing,
    File,
    /// A link or a folder at the path, or anything but a folder on the way to it.
    Obstacle(PathBuf),
}

impl Entry {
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

/// None if there is no such list. Lines that fleetsim cannot have written are left out.
pub(super) fn load(dir: &Path, name: &str) -> Result<Option<Manifest>, FolderError> {
    if Entry::at(dir, name) != Entry::File {
        return Ok(None);
    }
    let path = dir.join(name);
    let bytes = match fs::read(&path) {
        // A reader holds no lock, so a commit may have just ended.
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(None),
        bytes => bytes.map_err(FolderError::io(&path))?,
    };
    let text = String::from_utf8_lossy(&bytes);
    Ok(Some(text.lines().filter(|line| check_name(line).is_ok()).map(String::from).collect()))
}

pub(super) fn save(manifest: &Manifest, path: &Path) -> Result<(), FolderError> {
    let text: String = manifest.iter().flat_map(|name| [name, "\n"]).collect();
    fs::write(path, text).map_err(FolderError::io(path))
}
