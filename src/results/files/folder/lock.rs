//! One run at a time in a folder, and no trace of a run that wrote nothing.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use same_file::Handle;

use super::LOCK;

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
        let (mut on_wait, mut retries) = (Some(on_wait), 0..100);
        while lock.held.is_none() {
            match lock.attempt(dir, &mut on_wait) {
                // A run that leaves may remove the folder just as this one enters it.
                Err(error)
                    if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::AlreadyExists)
                        && retries.next().is_some() => {}
                held => lock.held = held?,
            }
        }
        Ok(lock)
    }

    fn attempt(
        &mut self,
        dir: &Path,
        on_wait: &mut Option<impl FnOnce()>,
    ) -> io::Result<Option<Handle>> {
        self.made.extend(dir.ancestors().take_while(|dir| !dir.exists()).map(Path::to_owned));
        fs::create_dir_all(dir)?;
        let file = File::options().append(true).create(true).open(&self.path)?;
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
        match Handle::from_path(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            current => Ok((current? == handle).then_some(handle)),
        }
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
