//! The inventories and logs that scenarios name. Each is read once, however many variants use it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use super::Error;
use super::input::{Inventory, Replay};
use super::tree::{Node, Table};

/// By the file and its two columns.
type Cache<T> = Mutex<HashMap<(PathBuf, [Option<String>; 2]), Arc<T>>>;

#[derive(Default)]
pub(super) struct Files {
    inventories: Cache<Inventory>,
    replays: Cache<Replay>,
}

impl Files {
    /// The inventory of a resolved fleet, if it has one.
    pub(super) fn inventory(
        &self,
        scenario: &Path,
        fleet: &Table,
    ) -> Result<Option<Arc<Inventory>>, Error> {
        let keys = ["names_file", "names_column", "keys_column"];
        load(&self.inventories, scenario, fleet, keys, Inventory::read)
    }

    /// The log of a resolved controller, if it has one.
    pub(super) fn replay(
        &self,
        scenario: &Path,
        controller: &Table,
    ) -> Result<Option<Arc<Replay>>, Error> {
        let keys = ["file", "time_column", "instance_column"];
        load(&self.replays, scenario, controller, keys, |path, time, instance| {
            Replay::read(path, time.unwrap_or_default(), instance)
        })
    }
}

/// Where the file is that a key of the `scenario` file names.
pub(super) fn locate(scenario: &Path, file: &Node) -> PathBuf {
    scenario.parent().unwrap_or(Path::new("")).join(file.spelling().unwrap_or_default())
}

fn load<T>(
    cache: &Cache<T>,
    scenario: &Path,
    table: &Table,
    [file, first, second]: [&str; 3],
    read: impl FnOnce(&Path, Option<&str>, Option<&str>) -> Result<T, String>,
) -> Result<Option<Arc<T>>, Error> {
    let Some(file) = table.get(file) else { return Ok(None) };
    let key = (locate(scenario, file), [first, second].map(|key| table.get(key)?.spelling()));
    let mut cache = cache.lock().unwrap_or_else(PoisonError::into_inner);
    if !cache.contains_key(&key) {
        let (path, [first, second]) = &key;
        let content =
            read(path, first.as_deref(), second.as_deref()).map_err(|why| file.error(why))?;
        cache.insert(key.clone(), Arc::new(content));
    }
    Ok(cache.get(&key).cloned())
}
