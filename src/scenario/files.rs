//! The inventories and logs that scenarios name. Each is read once, however many variants use it.

use std::collections::HashMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::curve::{Curve, Frame};
use super::input::{Columns, DateOrder, Inventory, Rates, Replay, Room, with_file};
use super::tree::{Node, Table};
use super::{Error, Load, Schedule, Variant};
use crate::time::Epoch;

/// By the file and its columns.
type Cache<T> = Mutex<HashMap<(PathBuf, Vec<Option<String>>), Arc<T>>>;

pub(super) struct Files {
    /// The memory that all of them may take, and what they have taken.
    most_bytes: u64,
    bytes: AtomicU64,
    /// What was read of each, in words.
    digests: Mutex<Vec<String>>,
    inventories: Cache<Inventory>,
    replays: Cache<Replay>,
    rates: Cache<Rates>,
    /// By the address of their rates. Variants and revisions share them, since each may be large.
    curves: Mutex<HashMap<(usize, Frame), Curve>>,
    /// If it may read no others.
    only: Option<Sealed>,
}

/// Files, each with its content unless that is to be read from disk.
pub(crate) type Sealed = HashMap<PathBuf, Option<Vec<u8>>>;

impl Files {
    pub(super) fn new(most_bytes: u64) -> Self {
        let (digests, inventories, replays, rates, curves) = Default::default();
        Self {
            most_bytes,
            bytes: AtomicU64::new(0),
            digests,
            inventories,
            replays,
            rates,
            curves,
            only: None,
        }
    }

    #[cfg(feature = "page")]
    pub(super) fn sealed(most_bytes: u64, only: Sealed) -> Self {
        Self { only: Some(only), ..Self::new(most_bytes) }
    }

    fn open<T>(
        &self,
        path: &Path,
        parse: impl FnOnce(&mut dyn Read) -> Result<T, String>,
    ) -> Result<T, String> {
        let named = |why| format!("{}: {why}", path.display());
        match self.only.as_ref().map(|only| only.get(path)) {
            None | Some(Some(None)) => with_file(path, |mut file| parse(&mut file)),
            Some(Some(Some(bytes))) => parse(&mut &bytes[..]).map_err(named),
            Some(None) => Err(named(
                "this page reads only the files that its scenario named at the start".into(),
            )),
        }
    }

    fn room(&self) -> Room {
        let mut curves = locked(&self.curves);
        curves.retain(|_, curve| curve.has_clones());
        let in_curves: u64 = curves.values().map(|curve| curve.memory().1).sum();
        Room::new(self.most_bytes, self.bytes.load(Relaxed) + in_curves)
    }

    fn count(&self, path: &Path, bytes: u64, digest: &str) {
        self.bytes.fetch_add(bytes, Relaxed);
        let digest = format!("read {} as {digest}", path.display());
        locked(&self.digests).push(digest);
    }

    pub(super) fn digests(&self) -> Vec<String> {
        locked(&self.digests).clone()
    }

    /// The inventory of a resolved fleet, if it has one.
    pub(super) fn inventory(
        &self,
        scenario: &Path,
        fleet: &Table,
    ) -> Result<Option<Arc<Inventory>>, Error> {
        let keys = ("names_file", ["names_column", "keys_column"]);
        load(&self.inventories, scenario, fleet, keys, |path, [names, keys]| {
            self.open(path, |bytes| Inventory::parse(bytes, names, keys, &self.room()))
                .inspect(|own| self.count(path, own.bytes(), &own.in_words()))
        })
    }

    /// The log of a resolved controller, if it has one.
    pub(super) fn replay(
        &self,
        scenario: &Path,
        controller: &Table,
    ) -> Result<Option<Arc<Replay>>, Error> {
        let keys = ("file", ["time_column", "instance_column", "cost_column", "date_order"]);
        load(&self.replays, scenario, controller, keys, |path, [time, instance, cost, order]| {
            let (time, date_order) = (time.unwrap_or_default(), order.and_then(DateOrder::named));
            self.open(path, |bytes| {
                Replay::parse(bytes, Columns { time, instance, cost, date_order }, &self.room())
            })
            .inspect(|own| self.count(path, own.bytes(), &own.in_words()))
        })
    }

    /// The table of rates of a resolved controller, if it has one.
    pub(super) fn rates(
        &self,
        scenario: &Path,
        controller: &Table,
    ) -> Result<Option<Arc<Rates>>, Error> {
        let Some(rate) = controller.get("rate").and_then(Node::table) else { return Ok(None) };
        load(
            &self.rates,
            scenario,
            rate,
            ("file", ["time_column", "column", "date_order"]),
            |path, [time, rate, order]| {
                self.open(path, |bytes| {
                    Rates::parse(bytes, time, rate, order.and_then(DateOrder::named), &self.room())
                })
                .inspect(|own| self.count(path, own.bytes(), &own.in_words()))
            },
        )
    }

    /// Makes the `curve` of a resolved controller follow its table of rates, if it has one.
    pub(super) fn follow(
        &self,
        scenario: &Path,
        controller: &Node,
        curve: &mut Curve,
        start: Epoch,
    ) -> Result<(), Error> {
        let rates = controller.table().map(|table| self.rates(scenario, table));
        let Some(rates) = rates.transpose()?.flatten() else { return Ok(()) };
        let frame = curve.frame(&rates, start);
        let key = (Arc::as_ptr(&rates).addr(), frame);
        if let Some(known) = locked(&self.curves).get(&key) {
            curve.clone_from(known);
            return Ok(());
        }
        rates
            .admit_curve(&self.room())
            .map_err(|why| controller.towards("rate.file").error(why))?;
        *curve = Curve::following(&rates, frame);
        locked(&self.curves).insert(key, curve.clone());
        Ok(())
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The memory of the inventories, logs and curves that these variants hold, each counted once.
pub(crate) fn input_bytes(variants: &[Variant]) -> u64 {
    let mut sizes = HashMap::new();
    for Variant { plan, .. } in variants {
        let inventories = plan.fleets.iter().filter_map(|fleet| fleet.roster.inventory.as_ref());
        let logs = plan.controllers.iter().filter_map(|own| Some(&own.log.as_ref()?.rows));
        sizes.extend(inventories.map(|own| (Arc::as_ptr(own).addr(), own.bytes())));
        sizes.extend(logs.map(|own| (Arc::as_ptr(own).addr(), own.bytes())));
        for own in plan.revised().flat_map(|own| &own.controllers) {
            if let Schedule::Poisson { rate: Some(Load::Curve(curve)), .. } = &own.schedule {
                sizes.extend([curve.memory()]);
            }
        }
    }
    sizes.values().sum()
}

/// Where the file is that a key of the `scenario` file names.
pub(super) fn locate(scenario: &Path, file: &Node) -> PathBuf {
    scenario.parent().unwrap_or(Path::new("")).join(file.spelling().unwrap_or_default())
}

fn load<T, const N: usize>(
    cache: &Cache<T>,
    scenario: &Path,
    table: &Table,
    (file, columns): (&str, [&str; N]),
    read: impl FnOnce(&Path, [Option<&str>; N]) -> Result<T, String>,
) -> Result<Option<Arc<T>>, Error> {
    let Some(file) = table.get(file) else { return Ok(None) };
    let columns = columns.map(|key| table.get(key)?.spelling());
    let key = (locate(scenario, file), columns.to_vec());
    let mut cache = locked(cache);
    if !cache.contains_key(&key) {
        let content = read(&key.0, columns.each_ref().map(Option::as_deref));
        cache.insert(key.clone(), Arc::new(content.map_err(|why| file.error(why))?));
    }
    Ok(cache.get(&key).cloned())
}
