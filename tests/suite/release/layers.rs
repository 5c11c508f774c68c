//! A module imports only from the layers below its own.

use std::path::{Path, PathBuf};

use super::*;

const LAYERS: &[&[&str]] = &[
    &["lib", "main"],
    &["fuzzing"],
    &["cli", "api"],
    &["explore"],
    &["report", "fit", "drive"],
    &["experiment"],
    &["results"],
    &["sim"],
    &["scenario"],
    &["pacing", "serving", "metrics"],
    &["random"],
    &["outcome", "bucket"],
    &["cost"],
    &["time", "height", "ids", "keys", "slab"],
    &["branch", "prefetch"],
];

/// These work from results alone, though the engine is below them.
const APART: &[(&str, &str)] = &[("report", "experiment"), ("report", "sim"), ("results", "sim")];

#[track_caller]
fn layer(module: &str) -> usize {
    let found = LAYERS.iter().position(|layer| layer.contains(&module));
    found.unwrap_or_else(|| panic!("{module:?} is in no layer: import from one module at a time"))
}

fn sources(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.to_owned()],
    }
}

#[test]
fn imports_run_downward() {
    let root = repository("src");
    for file in sources(&root) {
        let inside = file.strip_prefix(&root).unwrap().with_extension("");
        let own = inside.iter().next().unwrap().to_str().unwrap();
        let text = fs::read_to_string(&file).unwrap();
        for path in text.split("crate::").skip(1) {
            let used = path.split(|c: char| !c.is_alphanumeric()).next().unwrap();
            let allowed = layer(used) > layer(own) && !APART.contains(&(own, used));
            assert!(used == own || allowed, "{} uses {used}", file.display());
        }
    }
}
