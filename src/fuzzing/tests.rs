//! Seeded inputs for each target.

use std::fs;
use std::io::Write;

use flate2::{Compression, write::GzEncoder};
use rand_pcg::{Pcg64Mcg, rand_core::Rng};

use super::inputs::{inventory_runs, log_runs, rate_runs};
use super::*;

const NUMBERS: &[&str] = &["0", "1", "-1", "0.000001", "1000", "4294967294", "1e300", "nan"];
const SPANS: &[&str] = &["\"0s\"", "\"1ns\"", "\"3653d\""];
const RATES: &[&str] = &["\"1/3653d\"", "\"1e12/ns\"", "\"1e12/3653d\""];
const SHARES: &[&str] = &["0", "1", "1e-300"];
const SIGNS: &[&str] =
    &["[", "]", "{", "=", ".", "..", ",", ":", "\"", "\n", "-", "é", "9999999999"];

struct Dice(Pcg64Mcg);

impl Dice {
    fn new() -> Self {
        Self(Pcg64Mcg::new(1))
    }

    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.0.next_u32() as usize % items.len()]
    }

    /// With a few bytes at one place replaced by a sign.
    fn damage(&mut self, text: &str) -> String {
        let start = text.floor_char_boundary(self.0.next_u32() as usize % text.len());
        let end = text.ceil_char_boundary(start + self.pick(&[0, 0, 1, 5]));
        [&text[..start], self.pick(SIGNS), &text[end..]].concat()
    }
}

fn read(path: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap()
}

fn sample(name: &str) -> String {
    read(&format!("tests/data/v1/{name}"))
}

/// Those in the target's own folder, and the `others` of the reference runs.
fn seeds(target: &str, others: &[&str]) -> Vec<String> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/fuzzing/seeds").join(target);
    let mut own = Vec::from_iter(fs::read_dir(folder).unwrap().map(|file| file.unwrap().path()));
    own.sort();
    let others = others.iter().map(|name| read(&format!("tests/data/reference/inputs/{name}")));
    own.iter().map(|path| fs::read_to_string(path).unwrap()).chain(others).collect()
}

/// The extremes of the kind of value that a word is, if it is one.
fn extremes(word: &str) -> Option<&'static [&'static str]> {
    match word.strip_prefix('"').unwrap_or(word) {
        value if !value.starts_with(|c: char| c.is_ascii_digit()) => None,
        value if value.contains('/') => Some(RATES),
        value if value.contains('%') => Some(SHARES),
        value if value.ends_with('"') => Some(SPANS),
        _ => Some(NUMBERS),
    }
}

#[test]
fn extreme_values_run_or_are_refused() {
    let (text, mut dice) = (sample("every-key.toml"), Dice::new());
    let words: Vec<&str> = text.split_inclusive([' ', ',', '\n']).collect();
    let bare = |index: usize| words[index].trim_end_matches([' ', ',', '\n']);
    let values = (1..words.len()).filter(|index| words[index - 1] == "= ");
    let values: Vec<_> = values.filter_map(|at| Some((at, extremes(bare(at))?))).collect();
    let mut ran = 0;
    for _ in 0..60 {
        let mut changed: Vec<String> = words.iter().map(|word| (*word).to_owned()).collect();
        for _ in 0..3 {
            let (at, extremes) = dice.pick(&values);
            changed[at] = words[at].replace(bare(at), dice.pick(extremes));
        }
        let result = run_text(&changed.concat(), &FILES);
        ran += u32::from(result.is_ok());
        is_short(result);
    }
    assert!(ran >= 10, "only {ran} got as far as a run");
}

#[test]
fn a_damaged_scenario_causes_no_panic() {
    let (text, mut dice) = (sample("small.toml"), Dice::new());
    (0..400).for_each(|_| scenario(&dice.damage(&text)));
}

#[test]
fn a_damaged_setting_causes_no_panic() {
    let mut dice = Dice::new();
    for text in seeds("settings", &[]) {
        (0..200).for_each(|_| settings(&dice.damage(&text)));
    }
}

#[test]
fn damaged_results_cause_no_panic() {
    let (text, mut dice) = (sample("output/results.json"), Dice::new());
    let pieces: Vec<&str> = text.split_inclusive([',', ':', '[']).collect();
    let is_number = |at: &usize| pieces[*at].trim_end_matches(',').parse::<f64>().is_ok();
    let numbers: Vec<usize> = (0..pieces.len()).filter(is_number).collect();
    for _ in 0..100 {
        stored(dice.damage(&text).as_bytes());
        let mut changed = pieces.clone();
        changed[dice.pick(&numbers)] =
            dice.pick(&["0,", "-1,", "1e308,", "18446744073709551615,", ""]);
        stored(changed.concat().as_bytes());
    }
}

#[test]
fn a_log_runs_and_a_damaged_one_causes_no_panic() {
    let others = [
        "alb.log",
        "caddy.json.log",
        "envoy.log",
        "grafana-rate.csv",
        "k6.csv",
        "locust_stats_history.csv",
        "nginx.json.log",
    ];
    let mut dice = Dice::new();
    for text in seeds("logs", &others) {
        let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
        packer.write_all(text.as_bytes()).unwrap();
        let packed = packer.finish().unwrap();
        let runs = [log_runs(&packed), rate_runs(&packed)];
        assert!(runs.iter().flatten().any(Result::is_ok), "{runs:?} of {text}");
        logs(&packed[..packed.len() / 2]);
        (0..10).for_each(|_| logs(dice.damage(&text).as_bytes()));
    }
}

#[test]
fn an_inventory_runs_and_a_damaged_one_causes_no_panic() {
    let mut dice = Dice::new();
    for text in seeds("inventories", &["hosts.ini", "hosts.yml", "kubectl-nodes.txt"]) {
        let runs = inventory_runs(text.as_bytes());
        assert!(runs.iter().any(Result::is_ok), "{runs:?} of {text}");
        (0..40).for_each(|_| inventories(dice.damage(&text).as_bytes()));
    }
}

#[test]
fn a_question_is_answered_and_a_damaged_one_causes_no_panic() {
    let mut dice = Dice::new();
    for text in seeds("page", &[]) {
        let replies = replies(text.as_bytes());
        assert!(!replies.is_empty(), "{text}");
        for reply in replies.iter().map(|reply| String::from_utf8_lossy(reply)) {
            assert!(reply.starts_with(r#"{"kind":"answer""#), "{reply}");
        }
        (0..20).for_each(|_| page(dice.damage(&text).as_bytes()));
    }
}
