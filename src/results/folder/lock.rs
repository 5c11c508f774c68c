//! One run at a time in a folder, and no trace of a run that wrote nothing.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use same_file::Handle;

use super::LOCK;
use super::manifest::Entry;

/// The folder, made if need be and held until this is dropped or the process ends.
pub(super) struct Lock {
    path: PathBuf,
    held: Option<Handle>,
    /// The folders that did not exist before, innermost first.
    made: Vec<PathBuf>,
}

impl Lock {
    pub(super) fn take(dir: &Path, on_wait: impl FnOnce()) -> io::Result<Self> {
        let mut lock = Self { path: dir.join(LOCK), held: None, made: Vec::new() };
        let mut on_wait = Some(on_wait);
        while lock.held.is_none() {
            let missing = dir.ancestors().take_while(|dir| !dir.exists());
            lock.made.extend(missing.map(Path::to_owned));
            fs::create_dir_all(dir)?;
            if let Entry::Obstacle(path) = Entry::at(dir, LOCK) {
                return Err(io::Error::other(format!("{} is not a file", path.display())));
            }
            let file = match File::options().append(true).create(true).open(&lock.path) {
                Err(error) if error.kind() == ErrorKind::NotFound && !dir.exists() => continue,
                file => file?,
            };
            match file.try_lock() {
                Ok(()) => {}
                Err(TryLockError::Error(error)) => return Err(error),
                Err(TryLockError::WouldBlock) => {
                    if let Some(tell) = on_wait.take() {
                        tell();
                    }
                    file.lock()?;
                }
            }
            // A run removes the file as it leaves, and a lock on a removed file keeps nobody out.
            let handle = Handle::from_file(file)?;
            lock.held = match Handle::from_path(&lock.path) {
                Err(error) if error.kind() == ErrorKind::NotFound => None,
                current => (current? == handle).then_some(handle),
            };
        }
        Ok(lock)
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        if self.held.is_some() {
            let _ = fs::remove_file(&self.path);
        }
        for dir in &self.made {
            // Fails, as it should, on a folder with anything in it.
            let _ = fs::remove_dir(dir);
        }
    }
}
