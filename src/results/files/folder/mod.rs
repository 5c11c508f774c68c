//! The output folder: results replace earlier ones only when whole, and nothing else is touched.
//!
//! Files are first written to a hidden staging folder. One rename, which puts the list of the new
//! files in place, decides the replacement. Before it the earlier results are untouched; after it
//! the rest can be repeated, so the next run finishes what a killed one began.

mod entry;
mod error;
mod lock;
mod manifest;
#[cfg(test)]
mod tests;

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use entry::{FolderEntry, check_name};
pub(crate) use error::FolderError;
use lock::Lock;
use manifest::{Manifest, fingerprint, owns};

/// How the names below start, and no result's may.
const PRIVATE: &str = ".fleetsim";
const LOCK: &str = ".fleetsim-lock";
const STAGING: &str = ".fleetsim-staging";
/// Lists the results that are in the folder.
const CURRENT: &str = ".fleetsim-files";
/// Lists the results that are on their way in.
const NEXT: &str = ".fleetsim-next";

/// An output folder that this run alone may write to. Threads can share it.
pub(crate) struct Folder {
    dir: PathBuf,
    earlier: Manifest,
    next: Mutex<Manifest>,
    _lock: Lock,
}

impl Folder {
    /// Makes and locks the folder, and proves it writable. If another run has it, calls `on_wait`
    /// and waits.
    pub(crate) fn open(dir: &Path, on_wait: impl FnOnce()) -> Result<Self, FolderError> {
        let dir = if dir.as_os_str().is_empty() { Path::new(".") } else { dir };
        let unwritable = |error| FolderError::Unwritable(dir.into(), error);
        check_private_names(dir)?;
        let mut folder = Self {
            _lock: Lock::take(dir, on_wait).map_err(unwritable)?,
            dir: dir.into(),
            earlier: manifest::load(dir, CURRENT)?.unwrap_or_default(),
            next: Mutex::default(),
        };
        if let Some(next) = manifest::load(dir, NEXT)? {
            folder.replace(&next)?;
            folder.earlier = next;
        }
        folder.earlier.keys().try_for_each(|name| folder.check_writable(name))?;
        let staging = dir.join(STAGING);
        match fs::remove_dir_all(&staging) {
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(unwritable(error)),
            _ => fs::create_dir(&staging).map_err(unwritable)?,
        }
        Ok(folder)
    }

    /// Refuses now, rather than after a long run, if one of these files could not be put in place.
    pub(crate) fn reserve(&self, names: &[&str]) -> Result<(), FolderError> {
        names.iter().try_for_each(|name| self.check_free(name))
    }

    /// The files of the earlier results.
    pub(crate) fn earlier(&self) -> impl Iterator<Item = &str> {
        self.earlier.keys().map(String::as_str)
    }

    /// Stages the file that `fill` writes.
    pub(crate) fn write(
        &self,
        relative: &str,
        fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<(), FolderError> {
        self.check_free(relative)?;
        let staged = self.dir.join(STAGING).join(relative);
        match create(&staged, fill).and_then(|()| fingerprint(&staged)) {
            Ok(fingerprint) => {
                self.next().insert(relative.into(), fingerprint);
                Ok(())
            }
            Err(error) => {
                self.next().remove(relative);
                let _ = fs::remove_file(&staged);
                Err(FolderError::Io(self.dir.join(relative), error))
            }
        }
    }

    /// Stages a copy of `from`, which may be among the earlier results.
    pub(crate) fn copy(&self, relative: &str, from: &Path) -> Result<(), FolderError> {
        // `fs::copy` would carry the original's permissions over.
        let mut original = File::open(from).map_err(FolderError::io(from))?;
        self.write(relative, |copy| io::copy(&mut original, copy).map(drop))
    }

    /// Lets the earlier files that `stays` picks outlive the commit, unless they are written anew.
    pub(crate) fn keep(&self, mut stays: impl FnMut(&str) -> bool) {
        for (name, fingerprint) in &self.earlier {
            if stays(name) && owns(&self.earlier, &self.dir, name) {
                self.next().entry(name.clone()).or_insert_with(|| fingerprint.clone());
            }
        }
    }

    /// Replaces the earlier results with those written and kept.
    pub(crate) fn commit(self) -> Result<(), FolderError> {
        let next = self.decide()?;
        self.replace(&next)
    }

    fn next(&self) -> MutexGuard<'_, Manifest> {
        self.next.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn check_free(&self, relative: &str) -> Result<(), FolderError> {
        check_name(relative)?;
        match FolderEntry::at(&self.dir, relative) {
            FolderEntry::Obstacle(path) => Err(FolderError::Foreign(path)),
            FolderEntry::File if !owns(&self.earlier, &self.dir, relative) => {
                Err(FolderError::Foreign(self.dir.join(relative)))
            }
            FolderEntry::File | FolderEntry::Missing => self.check_writable(relative),
        }
    }

    /// A subfolder has permissions of its own, and only a write shows what they allow.
    fn check_writable(&self, relative: &str) -> Result<(), FolderError> {
        let Some((subfolder, _)) = relative.rsplit_once('/') else { return Ok(()) };
        let subfolder = self.dir.join(subfolder);
        if !subfolder.is_dir()
            || matches!(FolderEntry::at(&self.dir, relative), FolderEntry::Obstacle(_))
        {
            return Ok(());
        }
        let probe = tempfile::tempfile_in(&subfolder);
        probe.map(drop).map_err(|error| FolderError::Unwritable(subfolder, error))
    }

    fn is_staged(&self, relative: &str) -> bool {
        FolderEntry::at(&self.dir, &format!("{STAGING}/{relative}")) == FolderEntry::File
    }

    /// Does all that can fail for want of space or permission, then passes the point of no return.
    fn decide(&self) -> Result<Manifest, FolderError> {
        let next = std::mem::take(&mut *self.next());
        let mut arriving = next.keys().filter(|name| self.is_staged(name));
        // The user may have put a file there since the run began.
        arriving.clone().try_for_each(|name| self.check_free(name))?;
        let draft = self.dir.join(STAGING).join(NEXT);
        create(&draft, |out| manifest::write(&next, out)).map_err(FolderError::io(&draft))?;
        arriving.try_for_each(|name| {
            let path = self.dir.join(name);
            make_parent(&path).map_err(FolderError::io(&path))
        })?;
        move_file(&draft, &self.dir.join(NEXT))?;
        Ok(next)
    }

    /// Safe to repeat from any point.
    fn replace(&self, next: &Manifest) -> Result<(), FolderError> {
        for name in next.keys().filter(|name| self.is_staged(name)) {
            self.check_free(name)?;
            move_file(&self.dir.join(STAGING).join(name), &self.dir.join(name))?;
        }
        let mut stale = self.earlier.keys().filter(|name| !next.contains_key(*name));
        stale.try_for_each(|name| self.remove(name))?;
        move_file(&self.dir.join(NEXT), &self.dir.join(CURRENT))
    }

    /// Removes an earlier result, and the folders that this leaves empty.
    fn remove(&self, relative: &str) -> Result<(), FolderError> {
        if owns(&self.earlier, &self.dir, relative) {
            let path = self.dir.join(relative);
            fs::remove_file(&path).map_err(FolderError::io(&path))?;
            for (slash, _) in relative.rmatch_indices('/') {
                // Fails, as it should, on a folder with anything in it.
                let _ = fs::remove_dir(self.dir.join(&relative[..slash]));
            }
        }
        Ok(())
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        // The next run needs the staged files of a commit that failed midway.
        if FolderEntry::at(&self.dir, NEXT) != FolderEntry::File {
            let _ = fs::remove_dir_all(self.dir.join(STAGING));
        }
    }
}

/// One file of the latest whole results, even if their run was killed while moving them in.
///
/// It takes no lock, so it neither waits for a run nor needs a writable folder.
pub(crate) fn read(dir: &Path, relative: &str) -> Result<Vec<u8>, FolderError> {
    check_name(relative)?;
    let path = dir.join(relative);
    // Opened before the list is looked for: if the list is there, this file was whole by then.
    let staged = open_file(&dir.join(STAGING).join(relative));
    let file = match manifest::load(dir, NEXT)? {
        Some(next) if next.contains_key(relative) => staged.or_else(|_| open_file(&path)),
        Some(_) => Err(ErrorKind::NotFound.into()),
        None => open_file(&path),
    };
    let mut file = file.map_err(|error| FolderError::NotResults(path.clone(), error))?;
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes).map_err(FolderError::io(&path))?;
    Ok(bytes)
}

/// A link under one of these names would lead fleetsim's own writes out of the folder.
fn check_private_names(dir: &Path) -> Result<(), FolderError> {
    for name in [LOCK, CURRENT, NEXT, &format!("{STAGING}/{NEXT}")] {
        if let FolderEntry::Obstacle(path) = FolderEntry::at(dir, name) {
            return Err(FolderError::Foreign(path));
        }
    }
    Ok(())
}

/// A pipe or a device might never end.
fn open_file(path: &Path) -> io::Result<File> {
    if fs::metadata(path)?.is_file() {
        File::open(path)
    } else {
        Err(io::Error::other("not a file"))
    }
}

fn create(path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    make_parent(path)?;
    let mut file = BufWriter::with_capacity(1 << 16, File::create(path)?);
    fill(&mut file)?;
    // Some file systems admit to being full only now.
    file.into_inner()?.sync_data()
}

fn make_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)
}

fn move_file(from: &Path, to: &Path) -> Result<(), FolderError> {
    make_parent(to).and_then(|()| fs::rename(from, to)).map_err(FolderError::io(to))
}
