//! The search for an edge in words: what it tried, its answer, and what that costs in delay.

use crate::metrics::{Better, Check, Definition, MetricId, Reading, Role, Unit};
use crate::report::headline::{LabelledMetric, MetricIndex, varies_widely};
use crate::report::losses;
use crate::report::table::TextTable;
use crate::report::verdicts::word;
use crate::report::words::{self, NOTHING, list, plain};
use crate::results::{Estimate, Goal, Omitted, ResultSet, SafeRange, Search, SearchStage, Trial};

const MOST_COSTS: usize = 4;

/// One of the metrics that every trial reports.
pub(in crate::report) struct Measure {
    pub(in crate::report) metric: LabelledMetric,
    place: usize,
}

impl Measure {
    pub(in crate::report) fn of(&self, trial: &Trial) -> Option<Estimate> {
        Some((*trial.estimates.get(self.place)?)?.possible(self.metric.unit))
    }

    fn omitted(&self, trial: &Trial) -> Omitted {
        trial.omitted.get(self.place).copied().unwrap_or_default()
    }

    /// Whether lost work shortens it enough to bend a comparison of the values.
    fn is_flattered(&self, search: &Search) -> bool {
        let shares = search.trials.iter().filter_map(|trial| self.omitted(trial).lost);
        losses::matter(losses::is_queue(&self.metric.id.owner), shares)
    }

    /// Whether a check fails on what a trial kept of its replications.
    pub(in crate::report) fn fails(&self, check: &Check, trial: &Trial) -> bool {
        self.of(trial).is_none_or(|seen| {
            let low = self.omitted(trial).lowest.unwrap_or(seen);
            let deciding = if check.of_mean { [low.mean, seen.mean] } else { [low.min, seen.max] };
            let reading = |value| Reading::at_least_if(seen.is_lower_bound, Some(value));
            let is_missing = !check.of_mean && seen.count < trial.of;
            is_missing || deciding.into_iter().any(|value| !check.passes(reading(value)))
        })
    }

    fn varies(&self, search: &Search) -> bool {
        varies_widely(self.metric.unit, search.trials.iter().filter_map(|it| self.of(it)))
    }

    /// By more than 2%, and further than the least or the most is uncertain.
    fn moves(&self, search: &Search) -> bool {
        let mut all: Vec<Estimate> = search.trials.iter().filter_map(|it| self.of(it)).collect();
        all.sort_by(|a, b| a.mean.total_cmp(&b.mean));
        let [least, .., most] = all[..] else { return false };
        let gap = most.mean - least.mean;
        gap > 0.02 * most.mean && [least, most].iter().all(|it| it.reach() < Some(gap))
    }
}

pub(in crate::report) fn measures(
    results: &ResultSet,
    ids: &[MetricId],
    first: usize,
) -> Vec<Measure> {
    let metrics = MetricIndex::of(results);
    (first..).zip(ids).map(|(place, id)| Measure { metric: metrics.named(id), place }).collect()
}

pub(in crate::report) fn checked(results: &ResultSet, search: &Search) -> Vec<Measure> {
    measures(results, &search.checked, 0)
}

/// The other delays that the setting moves: a queue's, then those that the safe side lengthens most.
pub(in crate::report) fn costs(results: &ResultSet, search: &Search) -> Vec<Measure> {
    let mut delays = measures(results, &search.delays, search.checked.len());
    delays.retain(|delay| delay.varies(search) && !is_idle(results, &delay.metric));
    let trials = search.boldest_first();
    let growth = |delay: &Measure| {
        let mut means = trials.iter().filter_map(|trial| Some(delay.of(trial)?.mean));
        means.next().zip(means.next_back()).map_or(0.0, |(boldest, safest)| safest - boldest)
    };
    delays.sort_by(|a, b| growth(b).total_cmp(&growth(a)));
    delays.sort_by_key(|delay| delay.metric.id.owner.entity().role() != Role::Queue);
    delays
}

/// The delays that checks name and that the setting moves. Against a bound, a little counts too.
pub(in crate::report) fn checked_costs(results: &ResultSet, search: &Search) -> Vec<Measure> {
    let mut delays = checked(results, search);
    delays.retain(|delay| {
        let Definition { unit, better, .. } = delay.metric.id.definition();
        unit == Unit::Seconds && better == Better::Lower && delay.moves(search)
    });
    delays
}

pub(in crate::report) fn goal(goal: Goal) -> &'static str {
    if goal == Goal::Smallest { "smallest" } else { "largest" }
}

/// The answer and its cost, a sentence each, and what the run was too short to judge.
pub(in crate::report) fn conclusion(results: &ResultSet, search: &Search) -> Vec<String> {
    if results.is_interrupted && search.answer.is_none() {
        let tried = words::counted(search.trials.len() as f64, "trial");
        return vec![format!(
            "The search was interrupted after {tried}, and has confirmed nothing."
        )];
    }
    outcome(results, search).into_iter().chain(undecided(search)).collect()
}

/// The values that failed only because the end of the run cut a figure off.
fn undecided(search: &Search) -> Option<String> {
    let trials = search.boldest_first().into_iter().filter(|trial| trial.is_undecided);
    let labels: indexmap::IndexSet<&str> = trials.map(|trial| trial.label.as_str()).collect();
    let values = match (labels.first()?, labels.last()?) {
        (only, _) if labels.len() == 1 => (*only).to_owned(),
        (first, last) => format!("{} values from {first} to {last}", labels.len()),
    };
    Some(plain(&format!(
        "At {values}, the checks failed only on figures that the end of the run cut off. Run \
         longer to judge them: raise duration. If that changes nothing, the work never ends."
    )))
}

fn outcome(results: &ResultSet, search: &Search) -> Vec<String> {
    if let Some(window) = search.window() {
        return of_window(results, search, &window);
    }
    let (path, range) = (&search.path, &search.range);
    let Some(answer @ Trial { label, held, of, .. }) = search.answer() else {
        return vec![plain(&format!("No value of {path} in {range} was confirmed to be safe."))];
    };
    let found = format!(
        "The {} safe {path} found in {range} is {label}: every check held in {held} of {of} fresh \
         replications.",
        goal(search.goal)
    );
    let boldest = search.boldest_first().into_iter().next().filter(|it| it.value != answer.value);
    let cost = |delay: &Measure| {
        let LabelledMetric { id, label, unit } = &delay.metric;
        let figure = |estimate: Option<Estimate>, lost: Option<f64>| {
            let lost = lost.filter(|lost| *lost > 0.0 && delay.is_flattered(search));
            Some(words::mean(*unit, &estimate?) + &losses::aside(&id.owner, lost))
        };
        let tried = |trial| figure(delay.of(trial), delay.omitted(trial).lost);
        let bold = boldest.and_then(|it| Some(format!("{} at {}", tried(it)?, it.label)));
        let written = results.baseline().and_then(|it| figure(it.estimate(id), it.lost(id)));
        let others: Vec<_> = bold.into_iter().chain(written.map(|it| it + " as written")).collect();
        let own = tried(answer)?;
        let against = if others.is_empty() { "" } else { ", against " };
        Some(format!("{label} is {own}{against}{}", list(&others)))
    };
    let delays = checked_costs(results, search).into_iter().chain(costs(results, search));
    let costs: Vec<String> = delays.filter_map(|delay| cost(&delay)).take(MOST_COSTS).collect();
    let mut cut_off = measures(results, &search.delays, search.checked.len());
    cut_off.retain(|delay| delay.omitted(answer).cut_off > 0 && !is_idle(results, &delay.metric));
    let cut_off: Vec<String> = cut_off.into_iter().map(|delay| delay.metric.label).collect();
    let costs = match costs[..] {
        [] => {
            cut_off.is_empty().then(|| "No delay clearly differs across the values tried.".into())
        }
        _ => Some(format!("What {label} costs in delay: {}.", costs.join("; "))),
    };
    let unknown = (!cut_off.is_empty()).then(|| {
        format!(
            "At {label}, the end of the run cuts off {}, so the true cost may be higher. Run longer \
             to know it: raise duration.",
            list(&cut_off)
        )
    });
    let is_moot = boldest.is_none() && !checked(results, search).iter().any(|it| it.moves(search));
    let moot = is_moot.then(|| {
        format!("Nothing failed, and no checked figure clearly moves with {path}: see that it bears on them.")
    });
    [Some(found), moot, costs, unknown].iter().flatten().map(|sentence| plain(sentence)).collect()
}

/// Staleness costs nothing where a controller has no reason to be fresh, as one that runs once.
fn is_idle(results: &ResultSet, metric: &LabelledMetric) -> bool {
    let MetricId { owner, kind } = &metric.id;
    let details = results.variants.iter().filter_map(|variant| variant.detail.as_ref());
    let mut callers = details.flat_map(|detail| &detail.callers);
    kind.is_staleness() && callers.any(|it| it.owner == *owner && !it.goes_stale)
}

/// Where the checks held, which of them fail on either side, and what to try next.
fn of_window(results: &ResultSet, search: &Search, window: &SafeRange<'_>) -> Vec<String> {
    let measures = checked(results, search);
    let fails = |check: &Check, trial: &Trial| {
        let measure = measures.iter().find(|measure| measure.metric.id == check.metric);
        measure.is_none_or(|measure| measure.fails(check, trial))
    };
    let failure = |trial: &Trial| {
        let checks = results.baseline().into_iter().flat_map(|baseline| &baseline.checks);
        let failed: Vec<String> =
            checks.filter(|check| fails(check, trial)).map(|check| check.text.clone()).collect();
        format!(" At {}, {} failed.", trial.label, list(&failed))
    };
    let Search { path, range, goal, .. } = search;
    let side = if *goal == Goal::Smallest { "larger" } else { "smaller" };
    let seen = format!(
        "Every check held for {path} {}, in the values tried.{}",
        window.in_words(),
        window.failures().map(failure).collect::<String>()
    );
    let next = format!(
        "Since {side} values fail, {range} has no edge beyond which all are safe. {}",
        window.advice()
    );
    vec![plain(&seen), plain(&next)]
}

/// About so many of the trials: among them the ends, the edges and all confirmations.
pub(in crate::report) fn trials(results: &ResultSet, search: &Search, most: usize) -> TextTable {
    let all = search.boldest_first();
    let (edge, nth) = (all.iter().rposition(|it| !it.passed), all.len().div_ceil(most).max(1));
    let window = search.window();
    let edges: Vec<&Trial> =
        window.iter().flat_map(|it| it.ends().into_iter().chain(it.failures())).collect();
    let is_kept = |(at, trial): &(usize, &&Trial)| {
        let is_edge = Some(*at) == edge || edges.contains(trial);
        at % nth == 0 || at + 1 == all.len() || is_edge || trial.stage == SearchStage::Confirm
    };
    let mut measures = checked(results, search);
    measures.extend(costs(results, search));
    let row = |(_, trial): (usize, &&Trial)| {
        let stage = match trial.stage {
            SearchStage::Scan => "scan",
            SearchStage::Refine => "refine",
            SearchStage::Confirm => "confirm",
        };
        let held = format!("{} {} of {}", word(trial.passed), trial.held, trial.of);
        let cell = |it: &Measure| {
            it.of(trial).map_or(NOTHING.into(), |mean| words::estimate(it.metric.unit, &mean))
        };
        [plain(&trial.label), stage.into(), held]
            .into_iter()
            .chain(measures.iter().map(cell))
            .collect()
    };
    let head = [plain(&search.path), "stage".into(), "checks held".into()];
    let head = head.into_iter().chain(measures.iter().map(|it| it.metric.label.clone())).collect();
    let rows = all.iter().enumerate().filter(is_kept).map(row);
    let rows: Vec<Vec<String>> = [head].into_iter().chain(rows).collect();
    let some = if rows.len() > all.len() {
        String::new()
    } else {
        format!(", {} of {} trials", rows.len() - 1, all.len())
    };
    let flattered = measures.iter().filter(|it| it.is_flattered(search)).filter_map(|it| {
        let shares =
            search.trials.iter().filter_map(|trial| Some((it.omitted(trial).lost?, trial)));
        let (most, trial) = shares.max_by(|a, b| a.0.total_cmp(&b.0))?;
        let (label, most) = (&it.metric.label, words::share(most));
        let kind = losses::kind(&it.metric.id.owner);
        Some(format!("The {label} looks shorter with up to {most} {kind}, at {}.", trial.label))
    });
    let note = plain(&flattered.collect::<Vec<_>>().join(" "));
    TextTable { title: format!("What the search tried{some}"), rows, note }
}
