//! Findings in plain words. Each is computed from the results and says no more than they show.

mod differences;
mod faults;
mod load;
mod queues;

use super::search;
use super::words::{self, plain};
use crate::results::{Results, Variant};

/// How much it matters beside others of its topic, and the sentence.
pub(super) type Finding = (f64, String);

/// How many sentences a topic gets beyond the baseline's.
const MOST_OTHERS: usize = 4;

/// The most important first, beginning with a search's conclusion.
pub(crate) fn findings(results: &Results) -> Vec<String> {
    let topics = [
        load::peak,
        queues::priorities,
        queues::mishaps,
        load::refusals,
        load::fairness,
        faults::waste,
        faults::health,
        load::collisions,
    ];
    let conclusion = results.search.iter().flat_map(|search| search::conclusion(results, search));
    conclusion
        .chain(gather(results, faults::recovery))
        .chain(differences::differences(results))
        .chain(topics.into_iter().flat_map(|topic| gather(results, topic)))
        .collect()
}

/// What a topic says of the baseline, and the weightiest of what it says of the others. Variants
/// of which it says the same share a sentence.
pub(super) fn gather(results: &Results, topic: fn(&Variant) -> Vec<Finding>) -> Vec<String> {
    let mut found: Vec<(usize, Finding)> = Vec::new();
    for (at, variant) in results.variants.iter().enumerate() {
        found.extend(topic(variant).into_iter().map(|finding| (at, finding)));
    }
    let own = found.partition_point(|(at, _)| *at == 0);
    found[own..].sort_by(|(_, a), (_, b)| b.0.total_cmp(&a.0));
    // Among many variants, the extreme one is enough.
    let others = if results.variants.len() > MOST_OTHERS + 1 { 1 } else { MOST_OTHERS };
    let mut texts: Vec<&str> = Vec::new();
    for (_, (_, text)) in &found {
        if texts.len() < own + others && !texts.contains(&text.as_str()) {
            texts.push(text);
        }
    }
    let sentence = |text: &str| {
        let alike = found.iter().filter(|(_, finding)| finding.1 == text);
        let mut names: Vec<String> = alike.map(|it| results.variants[it.0].name.clone()).collect();
        match (names.len(), results.variants.len()) {
            (_, 1) => return plain(&words::capital(text)),
            (alike, all) if alike == all => names = vec!["every variant".into()],
            (alike @ 4.., _) => {
                names.truncate(2);
                names.push(format!("{} more", alike - 2));
            }
            _ => {}
        }
        plain(&format!("In {}, {text}", words::list(&names)))
    };
    texts.into_iter().map(sentence).collect()
}
