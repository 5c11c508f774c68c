//! Where lost work makes a wait or a latency look shorter than it is.

use super::entity::Entity;
use super::headline::LabelledMetric;
use super::names::caller_name;
use super::words::{list, plain, share};
use crate::metrics::MetricKind::*;
use crate::metrics::{Owner, Role};
use crate::results::{ResultSet, VariantResults};

const MATERIAL: f64 = 0.01;
/// What it takes to move the finest quantile.
const NOTICEABLE: f64 = 0.001;
const MOST_NAMED: usize = 5;

/// Whether these shares of lost work are large or unequal enough to bend a delay.
pub(super) fn matter(in_queue: bool, shares: impl Iterator<Item = f64> + Clone) -> bool {
    let (least, most) = (shares.clone().fold(1.0, f64::min), shares.fold(0.0, f64::max));
    // A single message can hold up a whole queue.
    most >= MATERIAL || (most > 2.0 * least && (most >= NOTICEABLE || in_queue))
}

/// What such a share is of. Only at the head of a chain is it lost for sure: elsewhere it may be sent again.
pub(super) fn kind(owner: &Owner) -> &'static str {
    match owner.role() {
        _ if is_queue(owner) => "of the messages rejected or dead",
        Role::Source => "of the requests not served",
        Role::Call => "of the calls unsuccessful",
        _ => "of the work lost",
    }
}

/// " (with 12% of the work lost)", to follow a delay.
pub(super) fn aside(owner: &Owner, lost: Option<f64>) -> String {
    lost.map(|lost| format!(" (with {} {})", share(lost), kind(owner))).unwrap_or_default()
}

pub(super) fn is_queue(owner: &Owner) -> bool {
    matches!(owner, Owner::Queue(..))
}

/// One for each caller, source or queue of which a delay is shown.
pub(super) fn caveats(results: &ResultSet, shown: &[LabelledMetric]) -> Vec<String> {
    let mut owners = Vec::new();
    let mut caveats = Vec::new();
    for LabelledMetric { id, .. } in shown {
        let owner = &id.owner;
        let shares = shares(results, |it| it.estimate(id).and_then(|_| it.lost(id)));
        if !owners.contains(&owner) && matter(is_queue(owner), shares.iter().map(|it| it.0)) {
            owners.push(owner);
            caveats.push(format!("{}: {}.", flattery(results, owner), by_variant(results, shares)));
        }
    }
    if shown.iter().any(|it| it.id.kind.is_latency()) {
        caveats.extend(onward_fallbacks(results));
    }
    caveats.iter().map(|caveat| plain(caveat)).collect()
}

fn flattery(results: &ResultSet, owner: &Owner) -> String {
    let drops =
        results.variants.iter().any(|variant| Entity { variant, owner }.some(Dropped).is_some());
    let name = owner.path(' ');
    let (what, lost) = match () {
        _ if is_queue(owner) => {
            (format!("The delays of {name} look"), "messages that were dead-lettered or rejected")
        }
        _ if owner.role() == Role::Source => (
            format!("The wait at {name} looks"),
            "requests that were refused, failed, dropped or left unanswered",
        ),
        _ => (
            format!("The latency of {} looks", caller_name(owner)),
            if drops {
                "work that was dropped or given up"
            } else {
                "cycles that failed or fell back"
            },
        ),
    };
    format!("{what} shorter for the {lost}")
}

/// These are successes further up the chain, and quick ones.
fn onward_fallbacks(results: &ResultSet) -> Vec<String> {
    let callers = results.variants.iter().flat_map(|it| Entity::all(it, Role::Call));
    let owners: indexmap::IndexSet<&Owner> = callers.map(|caller| caller.owner).collect();
    let caveat = |owner: &Owner| {
        let shares = shares(results, |variant| {
            let caller = Entity { variant, owner };
            Some(caller.mean(Fallbacks)? / caller.some(Cycles)?)
        });
        matter(is_queue(&owner.entity()), shares.iter().map(|it| it.0)).then(|| {
            format!(
                "Latency further up looks shorter for the {} that fell back, which count as \
                 successes there: {}.",
                caller_name(owner),
                by_variant(results, shares)
            )
        })
    };
    owners.into_iter().filter_map(caveat).collect()
}

fn shares(results: &ResultSet, of: impl Fn(&VariantResults) -> Option<f64>) -> Vec<(f64, &str)> {
    results.variants.iter().filter_map(|it| Some((of(it)?, it.name.as_str()))).collect()
}

/// "0% in baseline and 12% in strict", or the two ends of many.
fn by_variant(results: &ResultSet, mut shares: Vec<(f64, &str)>) -> String {
    let named = |(part, name): &(f64, &str)| match results.variants.len() {
        1 => share(*part),
        _ => format!("{} in {name}", share(*part)),
    };
    if shares.len() <= MOST_NAMED {
        return list(&shares.iter().map(named).collect::<Vec<_>>());
    }
    shares.sort_by(|a, b| a.0.total_cmp(&b.0));
    format!("from {} to {}", named(&shares[0]), named(&shares[shares.len() - 1]))
}
