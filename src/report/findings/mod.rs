//! Findings in plain words. Each is computed from the results and says no more than they show.

mod differences;
mod faults;
mod load;
mod queues;
mod recovery;

use super::names::variant_list;
use super::words::{self, plain};
use crate::results::{ResultSet, VariantResults};
pub(super) use recovery::{doubt_in_words, harm_in_words};

/// How much it matters beside others of its topic, and the sentence.
pub(super) type Finding = (f64, String);

/// The most important first, beginning with a search's conclusion.
pub(crate) fn findings(results: &ResultSet) -> Vec<String> {
    let conclusion = super::answer::sentences(results).into_iter();
    let mut topics = [
        gather(results, recovery::all, 4),
        differences::differences(results),
        worst_hit(results),
        gather(results, load::peak, 2),
        gather(results, queues::priorities, 4),
        gather(results, queues::mishaps, 2),
        gather(results, load::fairness, 2),
        gather(results, load::refusals, 1),
        gather(results, faults::waste, 1),
        gather(results, faults::health, 2),
        gather(results, load::collisions, 1),
    ];
    // That all came back is less news than how they differ.
    if results.variants.iter().flat_map(recovery::all).all(|(weight, _)| weight == 0.0) {
        topics.swap(0, 1);
    }
    conclusion.chain(topics.into_iter().flatten()).collect()
}

/// Why a recovery failed its check, or could not be judged.
#[cfg(feature = "cli")]
pub(super) fn unrecovered(results: &ResultSet) -> Vec<String> {
    gather(results, recovery::pressing, 4)
}

/// Who was refused, if the instances have names that the reader knows.
pub(super) fn worst_hit(results: &ResultSet) -> Vec<String> {
    let has_names =
        ["names_file", "instance_column"].iter().any(|key| results.scenario.contains(key));
    if has_names { gather(results, load::worst_hit, 1) } else { Vec::new() }
}

/// With too many variants to speak of each.
pub(super) fn is_crowded(results: &ResultSet) -> bool {
    results.variants.len() > 5
}

/// What a topic says of the baseline, and the weightiest few things that it says of the others.
/// Variants of which it says the same share a sentence.
pub(super) fn gather(
    results: &ResultSet,
    topic: fn(&VariantResults) -> Vec<Finding>,
    few: usize,
) -> Vec<String> {
    let mut found: Vec<(usize, Finding)> = Vec::new();
    for (at, variant) in results.variants.iter().enumerate() {
        found.extend(topic(variant).into_iter().map(|finding| (at, finding)));
    }
    let own = found.partition_point(|(at, _)| *at == 0);
    found[own..].sort_by(|(_, a), (_, b)| b.0.total_cmp(&a.0));
    // Among many variants, the extreme one is enough.
    let others = if is_crowded(results) { 1 } else { few };
    let mut texts: Vec<&str> = Vec::new();
    for (_, (_, text)) in &found {
        if texts.len() < own + others && !texts.contains(&text.as_str()) {
            texts.push(text);
        }
    }
    let sentence = |text: &str| {
        let alike = found.iter().filter(|(_, finding)| finding.1 == text);
        let names: Vec<String> = alike.map(|it| results.variants[it.0].name.clone()).collect();
        plain(&match results.variants.len() {
            1 => words::capital(text),
            all if all == names.len() => format!("In every variant, {text}"),
            _ => format!("In {}, {text}", variant_list(names)),
        })
    };
    texts.into_iter().map(sentence).collect()
}
