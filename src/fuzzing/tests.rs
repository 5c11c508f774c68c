//! A few hundred seeded inputs for each target. Inventories and logs have theirs in `scenario::input`.

use std::fs;
use std::path::PathBuf;

use rand::Rng;
use rand_pcg::Pcg64Mcg;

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

fn sample(name: &str) -> (PathBuf, String) {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/v1").join(name);
    let text = fs::read_to_string(&file).unwrap();
    (file, text)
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
    let ((file, text), mut dice) = (sample("every-key.toml"), Dice::new());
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
        let result = run_file(&file, &changed.concat());
        ran += u32::from(result.is_ok());
        is_short(result);
    }
    assert!(ran >= 10, "only {ran} got as far as a run");
}

#[test]
fn a_damaged_scenario_causes_no_panic() {
    let ((file, text), mut dice) = (sample("small.toml"), Dice::new());
    (0..400).for_each(|_| is_short(run_file(&file, &dice.damage(&text))));
}

#[test]
fn a_damaged_setting_causes_no_panic() {
    let mut dice = Dice::new();
    for text in [
        "checks=['peak_rps <= 40', 'mean(success_rate) >= 99.9%', 'latency_p99_s < 1.5h']\nsize=1..5:2",
        "source.s.limit.l={kind='token-bucket', rate='2.5/10s'}\nl.rate=1/s..5/m:2",
        "backoff=exponential\nstart=2026-01-01 10:00:00+05:30\njitter=+20%,1m30s",
    ] {
        (0..200).for_each(|_| settings(&dice.damage(text)));
    }
}

#[test]
fn damaged_results_cause_no_panic() {
    let ((_, text), mut dice) = (sample("output/results.json"), Dice::new());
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
