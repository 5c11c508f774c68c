//! What can go wrong with an output folder.

use std::path::{Path, PathBuf};
use std::{fmt, io};

/// Why results could not be written or read.
#[derive(Debug)]
pub(crate) enum FolderError {
    /// The folder cannot be made, or takes no files.
    Unwritable(PathBuf, io::Error),
    /// Something that fleetsim did not write, or that was edited since, is where a result would go.
    Foreign(PathBuf),
    /// A file that a results folder would have cannot be opened.
    NotResults(PathBuf, io::Error),
    /// A name that is not a plain path inside the folder.
    BadName(String),
    /// Reading or writing failed midway.
    Io(PathBuf, io::Error),
}

impl FolderError {
    /// Whether the user asked for something wrong, rather than the disk failing midway.
    pub(crate) fn is_mistake(&self) -> bool {
        !matches!(self, Self::Io(..))
    }

    pub(super) fn io(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |error| Self::Io(path.into(), error)
    }
}

impl fmt::Display for FolderError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fix = "choose another folder with --out";
        match self {
            Self::Unwritable(path, error) => {
                write!(f, "cannot write to {}: {error}; {fix}", path.display())
            }
            Self::Foreign(path) => write!(
                f,
                "{} is in the way, and fleetsim did not write it or it has been edited: move it, \
                 or {fix}",
                path.display()
            ),
            Self::NotResults(path, error) => {
                write!(f, "cannot read {}: {error}; is this a run's output folder?", path.display())
            }
            Self::BadName(name) => write!(f, "{name:?} cannot name a file in the output folder"),
            Self::Io(path, error) => write!(f, "{}: {error}", path.display()),
        }
    }
}

impl std::error::Error for FolderError {}
