//! Which of the many metrics a reader sees first, and what each is called.

use std::collections::HashSet;

use super::entity::{fits, mean};
use super::words;
use crate::metrics::{Better, Check, Definition, Relation, Unit};
use crate::results::{Estimate, Results};

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Metric {
    pub(super) name: String,
    /// In words, with its owner where several have such a metric: "peak load (api)".
    pub(super) label: String,
    pub(super) unit: Unit,
}

impl Metric {
    /// Whether it adds up as the run goes on.
    pub(super) fn is_total(&self) -> bool {
        let last = Definition::of(&self.name).name;
        self.unit == Unit::Count && !last.starts_with("peak") && last != "starved"
    }
}

/// The metrics of all variants, each once, in the order of their first appearance.
pub(super) struct Metrics<'a> {
    results: &'a Results,
    names: Vec<&'a str>,
}

/// When a metric earns a place among the headlines.
#[derive(Clone, Copy)]
enum Shown {
    Always,
    AboveZero,
    BelowOne,
    IfDiffering,
    /// Where something beside it is above zero.
    Beside(&'static str),
    /// Where a fleet keeps an interval or a stream, and so has a reason to be fresh.
    IfPeriodic,
    /// Where a fleet is periodic, or arrivals are otherwise unlike those at random times.
    IfPhased,
    /// Where a fleet is periodic or runs once, and waits before it begins.
    IfDelayed,
    /// Where a queue's consumers are refused, which no controller's success rate shows.
    IfQueued,
    /// Where a hundredth of the fleet is an instance or more, and takes over a tenth.
    IfConcentrated,
    /// Where the priorities do not have rows of their own.
    IfUndivided,
}

const ANY: Shown = Shown::AboveZero;

/// Patterns of names, the most telling first.
const HEADLINES: &[(&str, Shown)] = &[
    ("source.*.peak_rps", Shown::Always),
    ("source.*.refused", Shown::IfQueued),
    ("event.*.recovered", Shown::BelowOne),
    ("event.*.recovery_s", ANY),
    ("queue.*.priority.*.wait_p99_s", Shown::Always),
    ("queue.*.wait_p99_s", Shown::IfUndivided),
    ("controller.*.success_rate", Shown::Always),
    ("controller.*.staleness_max_s", Shown::IfPeriodic),
    ("queue.*.dead_letters", ANY),
    ("queue.*.rejected", ANY),
    ("queue.*.duplicates", ANY),
    ("queue.*.peak_backlog", Shown::Always),
    ("source.*.health.detect_s", Shown::Always),
    ("source.*.health.false_downs", ANY),
    ("source.*.retries", Shown::Always),
    ("source.*.backups", ANY),
    ("source.*.refusal_rate", ANY),
    ("source.*.collision_rate", Shown::IfPhased),
    ("controller.*.refusals_top_1pct", Shown::IfConcentrated),
    ("controller.*.version_lag_p99_s", ANY),
    ("controller.*.first_success_p99_s", Shown::IfDelayed),
    ("controller.*.latency_p99_s", ANY),
    ("controller.*.short_circuited", ANY),
    ("controller.*.fallbacks", ANY),
    ("source.*.wasted", ANY),
    ("source.*.wait_mean_s", Shown::Beside("peak_backlog")),
    ("queue.*.oldest_s", ANY),
    ("queue.*.consumer_seconds", Shown::IfDiffering),
    ("source.*.peak_100ms", Shown::Always),
    ("source.*.peak_rpm", Shown::Always),
];

/// A table of more metrics than this is no longer taken in at a glance.
const MOST_IN_BRIEF: usize = 7;

impl<'a> Metrics<'a> {
    pub(super) fn of(results: &'a Results) -> Self {
        let mut lists: Vec<_> = results.variants.iter().map(|variant| &variant.metrics).collect();
        lists.dedup();
        let mut seen = HashSet::new();
        let names = lists.into_iter().flat_map(|list| list.iter()).map(String::as_str);
        Self { results, names: names.filter(|name| seen.insert(*name)).collect() }
    }

    pub(super) fn all(&self) -> Vec<Metric> {
        self.names.iter().map(|name| self.named(name)).collect()
    }

    /// Those that fit a pattern such as `source.*.peak_rps` and have a value somewhere.
    pub(super) fn like(&self, pattern: &str) -> Vec<Metric> {
        let fitting = self.names.iter().filter(|name| fits(name, pattern));
        fitting.filter(|name| self.any(name, |_| true)).map(|name| self.named(name)).collect()
    }

    /// What the checks ask about, and then what this kind of scenario is judged by.
    fn headlines(&self) -> Vec<Metric> {
        let mut chosen: Vec<Metric> = self.checks().map(|it| self.named(&it.metric)).collect();
        for (pattern, shown) in HEADLINES {
            let fitting = self.like(pattern).into_iter();
            chosen.extend(fitting.filter(|metric| self.earns(&metric.name, *shown)));
        }
        let mut seen = HashSet::new();
        chosen.retain(|metric| seen.insert(metric.name.clone()));
        chosen
    }

    /// The headlines for a long table.
    pub(super) fn in_full(&self) -> Vec<Metric> {
        self.with_yardsticks(self.headlines())
    }

    /// The headlines for a short one, with all that the checks name.
    pub(super) fn in_brief(&self) -> Vec<Metric> {
        let headlines = self.headlines();
        let checked = headlines.iter().filter(|metric| self.is_checked(metric)).count();
        self.with_yardsticks(self.foremost(headlines, MOST_IN_BRIEF.max(checked)))
    }

    /// At most so many of the headlines that tell the variants apart.
    pub(super) fn telling(&self, most: usize) -> Vec<Metric> {
        let differing = self.headlines().into_iter().filter(|metric| self.differs(&metric.name));
        self.foremost(differing.collect(), most)
    }

    fn differs(&self, name: &str) -> bool {
        let mut means = self.results.variants.iter().map(|variant| mean(variant, name));
        means.next().is_some_and(|first| means.any(|mean| mean != first))
    }

    /// Keeps what is checked, then the first delay that varies widely, since that is what a lighter
    /// load usually costs, then whatever else does. The order stays.
    fn foremost(&self, metrics: Vec<Metric>, most: usize) -> Vec<Metric> {
        let varies = |metric: &Metric| {
            let all = self.results.variants.iter().filter_map(|it| it.estimate(&metric.name));
            varies_widely(metric.unit, all)
        };
        let delay = metrics.iter().position(|it| it.unit == Unit::Seconds && varies(it));
        let mut ranked: Vec<_> = metrics.into_iter().enumerate().collect();
        ranked
            .sort_by_cached_key(|(at, it)| (!self.is_checked(it), Some(*at) != delay, !varies(it)));
        ranked.truncate(most);
        ranked.sort_by_key(|(at, _)| *at);
        ranked.into_iter().map(|(_, metric)| metric).collect()
    }

    /// A collision rate says little without the one that chance would give.
    fn with_yardsticks(&self, metrics: Vec<Metric>) -> Vec<Metric> {
        let pair = |metric: &Metric| {
            let mut yardstick = self.like(&format!("{}_random", metric.name));
            yardstick.retain(|it| !metrics.contains(it));
            [metric.clone()].into_iter().chain(yardstick)
        };
        metrics.iter().flat_map(pair).collect()
    }

    fn checks(&self) -> impl Iterator<Item = &'a Check> {
        self.results.baseline().into_iter().flat_map(|baseline| &baseline.checks)
    }

    pub(super) fn is_checked(&self, metric: &Metric) -> bool {
        self.checks().any(|check| check.metric == metric.name)
    }

    /// Which way is better: as a check has it, or else as the catalogue does.
    pub(super) fn better(&self, metric: &Metric) -> Better {
        match self.checks().find(|check| check.metric == metric.name).map(|it| it.relation) {
            Some(Relation::Below | Relation::AtMost) => Better::Lower,
            Some(Relation::Above | Relation::AtLeast) => Better::Higher,
            _ => Definition::of(&metric.name).better,
        }
    }

    pub(super) fn named(&self, name: &str) -> Metric {
        let definition = Definition::of(name);
        let (owner, last) = name.rsplit_once('.').unwrap_or(("", name));
        let mut label = match last.strip_prefix("peak_") {
            Some(window) if definition.name != last => format!("busiest {window}"),
            _ => definition.label.to_owned(),
        };
        let parts: Vec<&str> = owner.split('.').collect();
        let mut owners = Vec::new();
        if let [kind, entity, rest @ ..] = parts.as_slice() {
            let is_rival = |other: &&str| {
                other.ends_with(&name[owner.len()..])
                    && !other.starts_with(&format!("{kind}.{entity}."))
                    && (other.starts_with(kind) || *kind == "queue" || *kind == "event")
            };
            if *kind == "event" || rest.contains(&"call") || self.names.iter().any(is_rival) {
                owners.push((*entity).to_owned());
            }
            if !rest.is_empty() && rest != ["health"] {
                owners.push(rest.join(" "));
            }
        }
        if !owners.is_empty() {
            label = format!("{label} ({})", owners.join(", "));
        }
        Metric { name: name.to_owned(), label: words::plain(&label), unit: definition.unit }
    }

    fn any(&self, name: &str, test: impl Fn(f64) -> bool) -> bool {
        let mut values = self.results.variants.iter().flat_map(|variant| variant.values(name));
        values.any(|value| value.is_some_and(&test))
    }

    fn earns(&self, name: &str, shown: Shown) -> bool {
        let owner = name.rsplit_once('.').map_or(name, |(owner, _)| owner);
        let details = self.results.variants.iter().filter_map(|variant| variant.detail.as_ref());
        let callers: Vec<_> = details.flat_map(|detail| &detail.callers).collect();
        let caller = callers.iter().find(|caller| caller.prefix == owner);
        // Handing a message to a queue hardly ever fails or waits; the queue's metrics tell more.
        let feeds_queue = caller.is_some_and(|caller| {
            self.names.contains(&format!("queue.{}.messages", caller.target).as_str())
        });
        if feeds_queue && !self.any(&format!("{owner}.amplification"), |ratio| ratio > 1.0) {
            return self.any(&format!("{owner}.failed"), |failed| failed > 0.0);
        }
        // With one priority, its metrics repeat the queue's.
        let is_divided = |queue| self.like(&format!("{queue}.priority.*.messages")).len() > 1;
        if let Some((queue, _)) = owner.split_once(".priority.") {
            return is_divided(queue);
        }
        let source = owner.strip_prefix("source.");
        let mut own = callers.iter().filter(|it| it.prefix == owner || Some(&*it.target) == source);
        let is_periodic = callers.is_empty() || own.any(|caller| caller.goes_stale);
        let is_unlike = |other: &str| {
            self.results.variants.iter().any(|variant| {
                let means = mean(variant, name).zip(mean(variant, &format!("{owner}.{other}")));
                means.is_some_and(|(a, b)| are_far_apart(Definition::of(name).unit, a, b))
            })
        };
        match shown {
            Shown::Always => true,
            Shown::AboveZero => self.any(name, |value| value > 0.0),
            Shown::IfQueued => {
                let mut own = callers.iter().filter(|it| Some(&*it.target) == source);
                own.any(|it| it.prefix.starts_with("queue.")) && self.any(name, |it| it > 0.0)
            }
            Shown::IfConcentrated => {
                caller.is_none_or(|it| it.size >= 100) && self.any(name, |part| part > 0.1)
            }
            Shown::IfUndivided => !is_divided(owner),
            Shown::IfDiffering => self.differs(name),
            Shown::BelowOne => {
                self.results.variants.iter().any(|it| mean(it, name).is_some_and(|mean| mean < 1.0))
            }
            Shown::Beside(other) => self.any(&format!("{owner}.{other}"), |value| value > 0.0),
            Shown::IfPeriodic => is_periodic,
            Shown::IfPhased => is_periodic || is_unlike("collision_rate_random"),
            Shown::IfDelayed => {
                let size = caller.map_or(0.0, |caller| caller.size as f64);
                let runs_once = !self.any(&format!("{owner}.cycles"), |cycles| cycles > size);
                (is_periodic || runs_once) && is_unlike("latency_p99_s")
            }
        }
    }
}

/// Whether a reader would care: by a tenth or more. For a share, that is a tenth of it or of what
/// it lacks, and a tenth of a point at least.
pub(super) fn are_far_apart(unit: Unit, a: f64, b: f64) -> bool {
    let size = match unit {
        Unit::Share | Unit::YesNo => a.max(b).min(1.0 - a.min(b)).max(0.01),
        _ => a.max(b),
    };
    (a - b).abs() > 0.1 * size
}

/// Whether the least and the most are far apart, and further than either is uncertain.
pub(super) fn varies_widely(unit: Unit, all: impl Iterator<Item = Estimate>) -> bool {
    let mut all: Vec<Estimate> = all.collect();
    all.sort_by(|a, b| a.mean.total_cmp(&b.mean));
    let [least, .., most] = all[..] else { return false };
    are_far_apart(unit, least.mean, most.mean)
        && [least, most].iter().all(|it| it.reach() < Some(most.mean - least.mean))
}
