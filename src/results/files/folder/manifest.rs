//! The list of the files that fleetsim wrote. It comes with the folder, so it is not trusted.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::Path;

use super::FolderError;
use super::entry::{FolderEntry, check_name};

/// The fingerprint of each file, by its path from the folder, with forward slashes.
pub(super) type Manifest = BTreeMap<String, String>;

/// Tells a file that fleetsim wrote from another of that name: its size, and a checksum of its
/// start, since a trace can run to gigabytes. Unlike a date, these survive a copy of the folder.
pub(super) fn fingerprint(path: &Path) -> io::Result<String> {
    let (file, mut start) = (File::open(path)?, Vec::new());
    let size = file.metadata()?.len();
    file.take(1 << 20).read_to_end(&mut start)?;
    Ok(format!("{:08x}:{size}", crc32fast::hash(&start)))
}

/// Whether the file is listed, and is still as it was written.
pub(super) fn owns(manifest: &Manifest, dir: &Path, relative: &str) -> bool {
    manifest.get(relative).is_some_and(|listed| {
        FolderEntry::at(dir, relative) == FolderEntry::File
            && fingerprint(&dir.join(relative)).is_ok_and(|found| found == *listed)
    })
}

/// None if there is no such list. Lines that fleetsim cannot have written are left out.
pub(super) fn load(dir: &Path, name: &str) -> Result<Option<Manifest>, FolderError> {
    if FolderEntry::at(dir, name) != FolderEntry::File {
        return Ok(None);
    }
    let path = dir.join(name);
    let bytes = match fs::read(&path) {
        // A reader holds no lock, so a commit may have just ended.
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        bytes => bytes.map_err(FolderError::io(&path))?,
    };
    let entry = |line: &str| {
        let (fingerprint, name) = line.split_once(' ')?;
        check_name(name).is_ok().then(|| (name.into(), fingerprint.into()))
    };
    Ok(Some(String::from_utf8_lossy(&bytes).lines().filter_map(entry).collect()))
}

pub(super) fn write(manifest: &Manifest, out: &mut dyn Write) -> io::Result<()> {
    manifest.iter().try_for_each(|(name, fingerprint)| writeln!(out, "{fingerprint} {name}"))
}
