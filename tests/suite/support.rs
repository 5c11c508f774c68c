//! Running scenarios and commands, and reading what they give.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use fleetsim::{Results, Scenario};
use tempfile::TempDir;

/// A path in the repository.
pub(crate) fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub(crate) struct Figures(pub(crate) Results);

impl Figures {
    #[track_caller]
    pub(crate) fn of(scenario: &str) -> Self {
        Self::from(Scenario::parse(scenario))
    }

    /// Of a file in `scenarios/`, with `--set` changes.
    #[track_caller]
    pub(crate) fn of_example(name: &str, changes: &[(&str, &str)]) -> Self {
        let loaded = Scenario::load(repository(&format!("scenarios/{name}.toml")));
        Self::from(changes.iter().fold(loaded, |own, (path, value)| own?.with(path, value)))
    }

    #[track_caller]
    pub(crate) fn from(scenario: Result<Scenario, fleetsim::Error>) -> Self {
        match scenario.and_then(|scenario| scenario.run()) {
            Ok(results) => Self(results),
            Err(error) => panic!("{error}"),
        }
    }

    #[track_caller]
    pub(crate) fn mean(&self, variant: &str, metric: &str) -> f64 {
        match self.0.metric(variant, metric).map(|metric| metric.mean()) {
            Ok(Some(mean)) => mean,
            Ok(None) => panic!("{metric} has no value in {variant}"),
            Err(error) => panic!("{error}"),
        }
    }

    #[track_caller]
    pub(crate) fn baseline(&self, metric: &str) -> f64 {
        self.mean("baseline", metric)
    }
}

/// A row of a CSV file, by column.
pub(crate) type Row = BTreeMap<String, String>;

#[track_caller]
pub(crate) fn rows(path: &Path) -> Vec<Row> {
    csv::Reader::from_path(path).unwrap().deserialize().map(Result::unwrap).collect()
}

/// An empty folder to run the program in.
pub(crate) struct Desk(TempDir);

#[derive(Debug)]
pub(crate) struct Ran {
    pub(crate) status: i32,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Desk {
    pub(crate) fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// With `scenario` in `s.toml`, whose results go to `output/s`.
    pub(crate) fn with(scenario: &str) -> Self {
        let desk = Self::new();
        desk.write("s.toml", scenario);
        desk
    }

    pub(crate) fn path(&self, file: &str) -> PathBuf {
        self.0.path().join(file)
    }

    pub(crate) fn write(&self, file: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(file), content).unwrap();
    }

    #[track_caller]
    pub(crate) fn read(&self, file: &str) -> String {
        fs::read_to_string(self.path(file)).unwrap()
    }

    #[track_caller]
    pub(crate) fn rows(&self, file: &str) -> Vec<Row> {
        rows(&self.path(file))
    }

    /// `arguments` are split as a shell splits them.
    pub(crate) fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_fleetsim"));
        command.args(shlex::split(arguments).unwrap()).current_dir(self.0.path());
        command
    }

    pub(crate) fn attempt(&self, arguments: &str) -> Ran {
        let output = self.command(arguments).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        let status = output.status.code().unwrap_or(-1);
        Ran { status, stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    /// It must exit with 0.
    #[track_caller]
    pub(crate) fn run(&self, arguments: &str) -> Ran {
        let ran = self.attempt(arguments);
        assert_eq!(ran.status, 0, "fleetsim {arguments}\n{}{}", ran.stdout, ran.stderr);
        ran
    }
}

/// The arrivals of a scenario's first replication: the rows of `trace.csv`.
#[track_caller]
pub(crate) fn trace(scenario: &str) -> Vec<Row> {
    let desk = Desk::with(scenario);
    desk.run("run s.toml --replications 1 --trace --no-charts --quiet");
    desk.rows("output/s/trace.csv")
}

pub(crate) fn millis(arrival: &Row) -> f64 {
    arrival["time_ns"].parse::<f64>().unwrap() / 1e6
}

/// Every file under a folder, by its path from there.
pub(crate) fn files(desk: &Desk, dir: &str) -> BTreeMap<String, Vec<u8>> {
    let mut found = BTreeMap::new();
    for entry in fs::read_dir(desk.path(dir)).unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        if entry.path().is_dir() {
            let inner = files(desk, &format!("{dir}/{name}")).into_iter();
            found.extend(inner.map(|(file, bytes)| (format!("{name}/{file}"), bytes)));
        } else {
            found.insert(name, fs::read(entry.path()).unwrap());
        }
    }
    found
}

/// It must exit with 2, print no result, and have all of `words` in its message.
#[track_caller]
pub(crate) fn assert_refused(desk: &Desk, arguments: &str, words: &[&str]) {
    let ran = desk.attempt(arguments);
    assert_eq!((ran.status, ran.stdout.as_str()), (2, ""), "{arguments}: {}", ran.stderr);
    for word in words {
        assert!(ran.stderr.contains(word), "{arguments}: no {word:?} in\n{}", ran.stderr);
    }
}

#[track_caller]
pub(crate) fn json(text: &str) -> serde_json::Value {
    serde_json::from_str(text).unwrap()
}
