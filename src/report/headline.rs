//! Which of the many metrics a reader sees first, and what each is called.

use std::collections::HashSet;

use super::words;
use crate::metrics::{Definition, Unit};
use crate::results::{Results, Variant};

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Metric {
    pub(super) name: String,
    /// In words, with its owner where several have such a metric: "peak load (api)".
    pub(super) label: String,
    pub(super) unit: Unit,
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
    IfAboveZero,
    /// Where something beside it is above zero.
    Beside(&'static str),
    /// Where it has an interval to keep, and so a reason to be fresh.
    IfPeriodic,
}

/// Patterns of names, the most telling first.
const HEADLINES: &[(&str, Shown)] = &[
    ("source.*.peak_rps", Shown::Always),
    ("event.*.recovered", Shown::Always),
    ("queue.*.priority.*.wait_p99_s", Shown::Always),
    ("queue.*.wait_p99_s", Shown::Always),
    ("controller.*.success_rate", Shown::Always),
    ("controller.*.staleness_max_s", Shown::IfPeriodic),
    ("source.*.retries", Shown::Always),
    ("source.*.collision_rate", Shown::Always),
    ("source.*.collision_rate_random", Shown::Always),
    ("source.*.peak_100ms", Shown::Always),
    ("source.*.peak_rpm", Shown::Always),
    ("source.*.refusal_rate", Shown::IfAboveZero),
    ("source.*.backups", Shown::IfAboveZero),
    ("controller.*.latency_p99_s", Shown::IfAboveZero),
    ("controller.*.first_success_p99_s", Shown::IfPeriodic),
    ("controller.*.version_lag_p99_s", Shown::IfAboveZero),
    ("controller.*.short_circuited", Shown::IfAboveZero),
    ("event.*.recovery_s", Shown::Always),
    ("source.*.wait_mean_s", Shown::Beside("peak_backlog")),
    ("source.*.wasted", Shown::IfAboveZero),
    ("source.*.health.detect_s", Shown::Always),
    ("source.*.health.false_downs", Shown::IfAboveZero),
    ("queue.*.peak_backlog", Shown::Always),
    ("queue.*.oldest_s", Shown::IfAboveZero),
    ("queue.*.dead_letters", Shown::IfAboveZero),
    ("queue.*.rejected", Shown::IfAboveZero),
    ("queue.*.duplicates", Shown::IfAboveZero),
];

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
    pub(super) fn headlines(&self) -> Vec<Metric> {
        let checks = self.results.baseline().into_iter().flat_map(|baseline| &baseline.checks);
        let mut chosen: Vec<Metric> = checks.map(|check| self.named(&check.metric)).collect();
        for (pattern, shown) in HEADLINES {
            let fitting = self.like(pattern).into_iter();
            chosen.extend(fitting.filter(|metric| self.earns(&metric.name, *shown)));
        }
        let mut seen = HashSet::new();
        chosen.retain(|metric| seen.insert(metric.name.clone()));
        chosen
    }

    /// The first few headlines that tell the variants apart.
    pub(super) fn telling(&self, most: usize) -> Vec<Metric> {
        let differs = |metric: &Metric| {
            let mut means = self.results.variants.iter().map(|variant| mean(variant, &metric.name));
            means.next().is_some_and(|first| means.any(|mean| mean != first))
        };
        let is_yardstick = |metric: &Metric| metric.name.ends_with("_random");
        let headlines = self.headlines().into_iter();
        headlines.filter(|metric| !is_yardstick(metric) && differs(metric)).take(most).collect()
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
        if let Some((queue, _)) = owner.split_once(".priority.") {
            return self.like(&format!("{queue}.priority.*.messages")).len() > 1;
        }
        match shown {
            Shown::Always => true,
            Shown::IfAboveZero => self.any(name, |value| value > 0.0),
            Shown::Beside(other) => self.any(&format!("{owner}.{other}"), |value| value > 0.0),
            Shown::IfPeriodic => caller.is_none_or(|caller| caller.size > 1 || caller.goes_stale),
        }
    }
}

fn fits(name: &str, pattern: &str) -> bool {
    let (name, pattern) = (name.split('.'), pattern.split('.'));
    name.clone().count() == pattern.clone().count()
        && name.zip(pattern).all(|(part, wanted)| wanted == "*" || part == wanted)
}

/// Over the replications that have a value.
pub(super) fn mean(variant: &Variant, metric: &str) -> Option<f64> {
    Some(variant.estimate(metric)?.mean)
}

/// A source, controller, queue or event of one variant.
pub(super) struct Entity<'a> {
    pub(super) variant: &'a Variant,
    /// What its metrics begin with.
    pub(super) prefix: &'a str,
}

impl<'a> Entity<'a> {
    /// The owners of the metrics that fit a pattern such as `source.*.requests`.
    pub(super) fn like(variant: &'a Variant, pattern: &str) -> Vec<Self> {
        let fitting = variant.metrics.iter().filter(|name| fits(name, pattern));
        fitting
            .filter_map(|name| Some(Self { variant, prefix: name.rsplit_once('.')?.0 }))
            .collect()
    }

    /// "api" of `source.api`, and "burst" of `source.api.limit.burst`.
    pub(super) fn name(&self) -> &'a str {
        self.prefix.rsplit('.').next().unwrap_or_default()
    }

    pub(super) fn metric(&self, last: &str) -> String {
        format!("{}.{last}", self.prefix)
    }

    pub(super) fn mean(&self, last: &str) -> Option<f64> {
        mean(self.variant, &self.metric(last))
    }

    /// The mean, if there was any.
    pub(super) fn some(&self, last: &str) -> Option<f64> {
        self.mean(last).filter(|mean| *mean > 0.0)
    }
}
