//! Which of the many metrics a reader sees first, and what each is called.

use std::collections::HashSet;

use super::entity::mean;
use super::words;
use crate::metrics::MetricKind::{self, *};
use crate::metrics::{Better, Check, MetricId, Owner, Relation, Role, Unit};
use crate::results::{Estimate, ResultSet};
use crate::time::Span;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct LabelledMetric {
    pub(super) id: MetricId,
    /// In words, with its owner where several have such a metric: "peak load (api)".
    pub(super) label: String,
    pub(super) unit: Unit,
}

/// The metrics of all variants, each once, in the order of their first appearance.
pub(super) struct MetricIndex<'a> {
    results: &'a ResultSet,
    ids: Vec<&'a MetricId>,
}

/// When a metric earns a place among the headlines.
#[derive(Clone, Copy)]
enum Relevance {
    Always,
    AboveZero,
    BelowOne,
    IfDiffering,
    /// Where it differs, and a source has several nodes.
    IfScaled,
    /// Where something beside it is above zero.
    Beside(MetricKind),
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
    /// Where a request can cost anything but 1.
    IfCosted,
    /// Where a batch has not finished, or more waits in buffers than can be running.
    IfBehind,
}

const ANY: Relevance = Relevance::AboveZero;

/// The most telling first.
const HEADLINES: &[(Role, MetricKind, Relevance)] = &[
    (Role::Controller, Finished, Relevance::Always),
    (Role::Controller, JobsLeft, Relevance::IfBehind),
    (Role::Controller, Dropped, ANY),
    (Role::Source, PeakRps, Relevance::Always),
    (Role::Source, NodeSeconds, Relevance::IfScaled),
    (Role::Source, Refused, Relevance::IfQueued),
    (Role::Event, HasRecovered, Relevance::BelowOne),
    (Role::Event, RecoveryTime, ANY),
    (Role::Priority, WaitP99, Relevance::Always),
    (Role::Queue, WaitP99, Relevance::IfUndivided),
    (Role::Controller, SuccessRate, Relevance::Always),
    (Role::Controller, StalenessMax, Relevance::IfPeriodic),
    (Role::Cache, HitRate, Relevance::Always),
    (Role::Controller, PoolTimeouts, ANY),
    (Role::Queue, DeadLetters, ANY),
    (Role::Queue, Rejected, ANY),
    (Role::Queue, Duplicates, ANY),
    (Role::Queue, PeakBacklog, Relevance::Always),
    (Role::Health, DetectionTime, Relevance::Always),
    (Role::Health, FalseDowns, ANY),
    (Role::Source, Retries, Relevance::Always),
    (Role::Source, Backups, ANY),
    (Role::Source, RefusalRate, ANY),
    (Role::Source, CollisionRate, Relevance::IfPhased),
    (Role::Controller, RefusalsTop1pct, Relevance::IfConcentrated),
    (Role::Controller, VersionLagP99, ANY),
    (Role::Source, PeakLongPolls, ANY),
    (Role::Source, PeakCost1m, Relevance::IfCosted),
    (Role::Controller, PeakBuffer, ANY),
    (Role::Controller, FirstSuccessP99, Relevance::IfDelayed),
    (Role::Controller, LatencyP99, ANY),
    (Role::Controller, PoolWaitMean, ANY),
    (Role::Call, PoolTimeouts, ANY),
    (Role::Cache, StaleAnswers, ANY),
    (Role::Controller, ShortCircuited, ANY),
    (Role::Controller, Fallbacks, ANY),
    (Role::Source, Wasted, ANY),
    (Role::Source, WaitMean, Relevance::Beside(PeakBacklog)),
    (Role::Queue, OldestAge, ANY),
    (Role::Queue, ConsumerSeconds, Relevance::IfDiffering),
    (Role::Source, PeakNodes, Relevance::IfDiffering),
    (Role::Source, PeakIn(Span::millis(100)), Relevance::Always),
    (Role::Source, PeakRpm, Relevance::Always),
];

impl<'a> MetricIndex<'a> {
    pub(super) fn of(results: &'a ResultSet) -> Self {
        let mut lists: Vec<_> = results.variants.iter().map(|variant| &variant.metrics).collect();
        lists.dedup();
        let mut seen = HashSet::new();
        let ids = lists.into_iter().flat_map(|list| list.iter());
        Self { results, ids: ids.filter(|id| seen.insert(*id)).collect() }
    }

    pub(super) fn all(&self) -> Vec<LabelledMetric> {
        self.ids.iter().map(|id| self.named(id)).collect()
    }

    /// Those of one role and kind that have a value somewhere.
    pub(super) fn like(&self, role: Role, kind: MetricKind) -> Vec<LabelledMetric> {
        let fitting = self.ids.iter().filter(|id| id.kind == kind && id.owner.role() == role);
        fitting.filter(|id| self.any(id, |_| true)).map(|id| self.named(id)).collect()
    }

    /// What the checks ask about, and then what this kind of scenario is judged by.
    fn headlines(&self) -> Vec<LabelledMetric> {
        let asked = self.results.headline.iter().chain(self.checks().map(|it| &it.metric));
        let mut chosen: Vec<LabelledMetric> = asked.map(|id| self.named(id)).collect();
        for (role, kind, shown) in HEADLINES {
            let fitting = self.like(*role, *kind).into_iter();
            chosen.extend(fitting.filter(|metric| self.earns(&metric.id, *shown)));
        }
        let mut seen = HashSet::new();
        chosen.retain(|metric| seen.insert(metric.id.clone()));
        chosen
    }

    /// The headlines for a long table.
    pub(super) fn in_full(&self) -> Vec<LabelledMetric> {
        self.with_yardsticks(self.headlines())
    }

    /// The headlines for a short one, with all that the checks name.
    pub(super) fn in_brief(&self) -> Vec<LabelledMetric> {
        /// A table of more metrics than this is no longer taken in at a glance.
        const MOST: usize = 7;
        let headlines = self.headlines();
        let checked =
            headlines.iter().filter(|metric| self.is_checked(metric) || self.leads(metric)).count();
        self.with_yardsticks(self.foremost(headlines, MOST.max(checked)))
    }

    /// At most so many of the headlines that tell the variants apart.
    pub(super) fn telling(&self, most: usize) -> Vec<LabelledMetric> {
        let differing = self.headlines().into_iter().filter(|metric| self.differs(&metric.id));
        self.foremost(differing.collect(), most)
    }

    fn differs(&self, id: &MetricId) -> bool {
        let mut means = self.results.variants.iter().map(|variant| mean(variant, id));
        means.next().is_some_and(|first| means.any(|mean| mean != first))
    }

    /// Keeps what is checked, then the first delay that varies widely, since that is what a lighter
    /// load usually costs, then whatever else does. The order stays.
    fn foremost(&self, metrics: Vec<LabelledMetric>, most: usize) -> Vec<LabelledMetric> {
        let varies = |metric: &LabelledMetric| {
            let all = self.results.variants.iter().filter_map(|it| it.estimate(&metric.id));
            varies_widely(metric.unit, all)
        };
        let delay = metrics.iter().position(|it| it.unit == Unit::Seconds && varies(it));
        let mut ranked: Vec<_> = metrics.into_iter().enumerate().collect();
        ranked.sort_by_cached_key(|(at, it)| {
            (!self.leads(it), !self.is_checked(it), Some(*at) != delay, !varies(it))
        });
        ranked.truncate(most);
        ranked.sort_by_key(|(at, _)| *at);
        ranked.into_iter().map(|(_, metric)| metric).collect()
    }

    /// A collision rate says little without the one that chance would give.
    fn with_yardsticks(&self, metrics: Vec<LabelledMetric>) -> Vec<LabelledMetric> {
        let pair = |metric: &LabelledMetric| {
            let random = metric.id.owner.metric(CollisionRateRandom);
            let has_one = metric.id.kind == CollisionRate && self.any(&random, |_| true);
            let yardstick = has_one.then(|| self.named(&random)).filter(|it| !metrics.contains(it));
            [metric.clone()].into_iter().chain(yardstick)
        };
        metrics.iter().flat_map(pair).collect()
    }

    fn checks(&self) -> impl Iterator<Item = &'a Check> {
        self.results.baseline().into_iter().flat_map(|baseline| &baseline.checks)
    }

    pub(super) fn leads(&self, metric: &LabelledMetric) -> bool {
        self.results.headline.contains(&metric.id)
    }

    pub(super) fn is_checked(&self, metric: &LabelledMetric) -> bool {
        self.checks().any(|check| check.metric == metric.id)
    }

    /// Which way is better: as a check has it, or else as the catalogue does.
    pub(super) fn better(&self, metric: &LabelledMetric) -> Better {
        match self.checks().find(|check| check.metric == metric.id).map(|it| it.relation) {
            Some(Relation::Below | Relation::AtMost) => Better::Lower,
            Some(Relation::Above | Relation::AtLeast) => Better::Higher,
            _ => metric.id.definition().better,
        }
    }

    pub(super) fn named(&self, id: &MetricId) -> LabelledMetric {
        let (definition, entity) = (id.definition(), id.owner.entity());
        let mut label = match id.kind {
            PeakIn(window) => format!("{} {window}", definition.label),
            _ => definition.label.to_owned(),
        };
        // A queue shares kinds of metric with sources and controllers, and it is the one to be named.
        // But a bare wait would be taken for the queue's.
        let is_named = entity.role() == Role::Queue || id.kind == WaitMean;
        let is_rival =
            |other: Owner| other != entity && (other.role() == entity.role() || is_named);
        let needs_name = entity.role() == Role::Event
            || matches!(id.owner.role(), Role::Call | Role::PriorityCall)
            || self.ids.iter().any(|it| it.kind == id.kind && is_rival(it.owner.entity()));
        let part = id.owner.part(' ').filter(|_| id.owner.role() != Role::Health);
        let name = needs_name.then(|| entity.name().to_string());
        let owners: Vec<String> = name.into_iter().chain(part).collect();
        if !owners.is_empty() {
            label = format!("{label} ({})", owners.join(", "));
        }
        LabelledMetric { id: id.clone(), label: words::plain(&label), unit: definition.unit }
    }

    fn any(&self, id: &MetricId, test: impl Fn(f64) -> bool) -> bool {
        let mut values = self.results.variants.iter().flat_map(|variant| variant.values(id));
        values.any(|value| value.is_some_and(&test))
    }

    fn earns(&self, id: &MetricId, shown: Relevance) -> bool {
        let (owner, variants) = (&id.owner, &self.results.variants);
        let shown_callers = variants.iter().flat_map(|variant| {
            let callers = variant.detail.iter().flat_map(|detail| &detail.callers);
            callers.map(|caller| (caller, variant.topology.target_of(&caller.owner)))
        });
        let callers: Vec<_> = shown_callers.collect();
        let caller = callers.iter().map(|(caller, _)| caller).find(|it| it.owner == *owner);
        // Handing a message to a queue hardly ever fails or waits; the queue's metrics tell more.
        let target = variants.iter().find_map(|variant| variant.topology.target_of(owner));
        let feeds_queue = target.is_some_and(|target| target.role() == Role::Queue);
        if feeds_queue && !self.any(&owner.metric(Amplification), |ratio| ratio > 1.0) {
            return self.any(&owner.metric(Failed), |failed| failed > 0.0);
        }
        // With one priority, its metrics repeat the queue's.
        let is_divided = || {
            let levels = variants.iter().flat_map(|variant| &variant.topology.entities);
            let mut own =
                levels.filter(|it| it.role() == Role::Priority && it.name() == owner.name());
            own.next().is_some_and(|first| own.any(|other| other != first))
        };
        if owner.role() == Role::Priority {
            return is_divided();
        }
        let mut own =
            callers.iter().filter(|(it, target)| it.owner == *owner || *target == Some(owner));
        let is_periodic = callers.is_empty() || own.any(|(caller, _)| caller.goes_stale);
        let is_unlike = |other| {
            self.results.variants.iter().any(|variant| {
                let means = mean(variant, id).zip(mean(variant, &owner.metric(other)));
                means.is_some_and(|(a, b)| are_far_apart(id.definition().unit, a, b))
            })
        };
        match shown {
            Relevance::Always => true,
            Relevance::AboveZero => self.any(id, |value| value > 0.0),
            Relevance::IfQueued => {
                let mut own = variants.iter().flat_map(|it| it.topology.callers_of(owner));
                own.any(|it| matches!(it, Owner::QueueCall(..))) && self.any(id, |it| it > 0.0)
            }
            Relevance::IfConcentrated => {
                caller.is_none_or(|it| it.size >= 100) && self.any(id, |part| part > 0.1)
            }
            Relevance::IfCosted => {
                variants.iter().any(|it| mean(it, id) != mean(it, &owner.metric(PeakRpm)))
            }
            Relevance::IfBehind => {
                let running =
                    caller.filter(|it| it.keeps_failed_jobs.is_none()).map_or(0, |it| it.size);
                self.any(id, |left| left > running as f64)
            }
            Relevance::IfUndivided => !is_divided(),
            Relevance::IfDiffering => self.differs(id),
            Relevance::IfScaled => {
                self.differs(id) && self.any(&owner.metric(PeakNodes), |nodes| nodes > 1.0)
            }
            Relevance::BelowOne => {
                self.results.variants.iter().any(|it| mean(it, id).is_some_and(|mean| mean < 1.0))
            }
            Relevance::Beside(other) => self.any(&owner.metric(other), |value| value > 0.0),
            Relevance::IfPeriodic => is_periodic,
            Relevance::IfPhased => is_periodic || is_unlike(CollisionRateRandom),
            Relevance::IfDelayed => {
                let size = caller.map_or(0.0, |caller| caller.size as f64);
                let runs_once = !self.any(&owner.metric(Cycles), |cycles| cycles > size);
                (is_periodic || runs_once) && is_unlike(LatencyP99)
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
