//! What is counted of a source.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;

use super::costs::CostMeter;
use crate::branch::rarely;
use crate::height::Height;
use crate::ids::SourceId;
use crate::metrics::*;
use crate::scenario::{Plan, Target};
use crate::sim::Fate;
use crate::sim::request::{Request, Stage};
use crate::sim::steps::{Row, Steps};
use crate::time::{Span, Time};

pub(in crate::sim) struct Meters {
    steps: Steps,
    collision_window: Span,
    /// The steps that have ended, and the current one.
    series: Vec<SourceStep>,
    step: SourceStep,
    arrivals: Arrivals,
    /// By sender, the arrivals that no instance's own count holds: chained ones and checks.
    indirect: FxHashMap<u64, u64>,
    /// None if the source answers in no time.
    in_service: Option<Gauge>,
    /// The ends of the services among those that have no event of their own.
    ending: Ends,
    /// By a limit.
    held: Gauge,
    /// Each is none where the source has no use for it.
    long_polls: Option<Gauge>,
    costs: Option<Box<CostMeter>>,
    /// With those that are starting.
    nodes: (Gauge, Integral),
    /// None if its workers are always unlimited.
    workers: Option<Workers>,
    /// By event: the busiest second from its start to that of the next that touches the source.
    event_peaks: Vec<Option<u64>>,
}

#[derive(Default)]
struct Workers {
    /// Both are 0 while the workers are unlimited, when utilization has no meaning.
    all: Integral,
    busy: Integral,
    backlog: Gauge,
    waits: Trend,
    still_waiting: Total,
    waits_in_vain: Total,
}

/// Times, of which most have passed by when they are first looked at.
#[derive(Default)]
struct Ends {
    unsorted: Vec<Time>,
    heap: BinaryHeap<Reverse<Time>>,
}

impl Ends {
    /// So few are quicker to look through than to sort.
    const FEW: usize = 32;

    fn len(&self) -> usize {
        self.unsorted.len() + self.heap.len()
    }

    /// Gives how many have passed.
    #[inline(never)]
    fn forget_until(&mut self, now: Time) -> i64 {
        let (before, mut kept) = (self.len(), 0);
        // With no branch, which would guess wrong half of the time.
        for place in 0..self.unsorted.len() {
            self.unsorted[kept] = self.unsorted[place];
            kept += usize::from(self.unsorted[place] > now);
        }
        self.unsorted.truncate(kept);
        if kept > Self::FEW {
            self.heap.extend(self.unsorted.drain(..).map(Reverse));
        }
        while self.heap.peek().is_some_and(|Reverse(end)| *end <= now) {
            self.heap.pop();
        }
        (before - self.len()) as i64
    }
}

impl Meters {
    pub(super) fn new(plan: &Plan, id: SourceId, steps: Steps) -> Self {
        let target = Target::Source(id);
        Self {
            steps,
            collision_window: plan.collision_window,
            series: Vec::with_capacity(steps.rows()),
            step: SourceStep::default(),
            arrivals: Arrivals::new(plan.windows(), plan.collision_window),
            indirect: FxHashMap::default(),
            in_service: (!plan.is_instant(id)).then(Gauge::default),
            ending: Ends::default(),
            held: Gauge::default(),
            long_polls: plan.gets_long_polls(target).then(Gauge::default),
            costs: plan.gets_costs(target).then(|| Box::new(CostMeter::new(steps))),
            nodes: Default::default(),
            workers: plan.has_workers(id).then(Workers::default),
            event_peaks: vec![None; plan.events.len()],
        }
    }

    #[inline(always)]
    pub(in crate::sim) fn count_arrival(&mut self, request: &Request, now: Time) {
        if rarely(!request.row.is_measured()) {
            return;
        }
        let (sender, step) = (request.lineage.origin.number(), &mut self.step);
        step.requests += 1;
        if rarely(request.is_repeat()) {
            *if request.backup > 0 { &mut step.backups } else { &mut step.retries } += 1;
            self.arrivals.record(now, sender, true);
        } else {
            self.arrivals.record(now, sender, false);
        }
        if request.controller().is_none() {
            self.count_indirect(sender);
        }
        if let Some(costs) = &mut self.costs {
            costs.count_arrival(request, now);
        }
    }

    #[inline(never)]
    fn count_indirect(&mut self, sender: u64) {
        *self.indirect.entry(sender).or_default() += 1;
    }

    /// An outcome counts in the step of its arrival, and a completion also in the current one.
    #[inline]
    pub(in crate::sim) fn count_answer(
        &mut self,
        request: &Request,
        fate: Fate,
        (is_wasted, is_duplicate): (bool, bool),
    ) {
        let count = |step: &mut SourceStep| {
            match fate {
                Fate::Served => step.served += 1,
                Fate::Refused => step.refused += 1,
                Fate::Error => step.errors += 1,
                Fate::Conflict => step.conflicts += 1,
                Fate::Unanswered => step.unanswered += 1,
            }
            step.wasted += u64::from(is_wasted);
            step.duplicates += u64::from(is_duplicate);
        };
        match self.series.get_mut(request.row.index()) {
            Some(earlier) => {
                std::hint::cold_path();
                count(earlier)
            }
            None => count(&mut self.step),
        }
        if fate == Fate::Served && (request.row.is_measured() || !request.is_check()) {
            self.step.completed += 1;
            self.step.completed_wasted += u64::from(is_wasted);
            if let Some(costs) = &mut self.costs {
                costs.count_served(request);
            }
        }
    }

    /// A request gets a worker, after waiting for one `since`.
    #[inline(always)]
    pub(super) fn count_start(&mut self, request: &Request, since: Time, now: Time) {
        if let Some(workers) = self.workers.as_mut().filter(|_| request.row.is_measured()) {
            workers.waits.record(now - since);
        }
        self.count_in_service(1, now);
    }

    /// A request leaves the backlog, and gets no worker.
    pub(super) fn count_wait_in_vain(&mut self, request: &Request, now: Time) {
        if let (Stage::Backlogged { since, .. }, Some(workers)) = (request.stage, &mut self.workers)
            && request.row.is_measured()
        {
            workers.waits_in_vain.record(now - since);
        }
    }

    /// A service starts that will end at that time, with no event. The source has no workers.
    #[inline]
    pub(super) fn count_service(&mut self, now: Time, ends: Time) {
        let Some(in_service) = &mut self.in_service else { return };
        // Those that have ended matter only where they would make a false peak.
        if in_service.is_at_peak() {
            in_service.add(-self.ending.forget_until(now));
        }
        in_service.add(1);
        self.ending.unsorted.push(ends);
    }

    pub(super) fn count_in_service(&mut self, change: i64, now: Time) {
        let Some(in_service) = &mut self.in_service else { return };
        let ended = if self.ending.len() > 0 { self.ending.forget_until(now) } else { 0 };
        in_service.add(change - ended);
    }

    /// Of the workers that have not been removed.
    pub(super) fn count_workers(&mut self, all: u64, busy: u64, now: Time) {
        if let Some(workers) = &mut self.workers {
            workers.all.set(now, all);
            workers.busy.set(now, busy);
        }
    }

    pub(super) fn count_busy(&mut self, change: i64, now: Time) {
        if let Some(Workers { busy, .. }) = &mut self.workers {
            busy.set(now, busy.level().wrapping_add_signed(change));
        }
    }

    pub(super) fn count_backlog(&mut self, change: i64) {
        self.workers.iter_mut().for_each(|workers| workers.backlog.add(change));
    }

    pub(super) fn count_held(&mut self, change: i64) {
        self.held.add(change);
    }

    pub(super) fn count_long_polls(&mut self, change: i64) {
        self.long_polls.iter_mut().for_each(|held| held.add(change));
    }

    pub(super) fn count_nodes(&mut self, count: u32, now: Time) {
        self.nodes.0.set(count.into());
        self.nodes.1.set(now, count.into());
        if now == Time::ZERO {
            // Those that an event removes at the start were never there.
            self.nodes.0.forget_step();
        }
    }

    /// The time that its workers have been busy, and that they have been there, since time 0.
    pub(super) fn worked(&self, now: Time) -> [u128; 2] {
        self.workers.as_ref().map_or([0; 2], |it| [it.busy, it.all].map(|it| it.area_until(now)))
    }

    /// Just after the instant at which the warm-up ends. What ended then makes no peak.
    pub(in crate::sim) fn begin_measuring(&mut self) {
        self.count_in_service(0, self.steps.warmup);
        let backlog = self.workers.as_mut().map(|it| &mut it.backlog);
        let gauges =
            [self.in_service.as_mut(), self.long_polls.as_mut(), backlog, Some(&mut self.nodes.0)];
        gauges.into_iter().flatten().for_each(Gauge::forget_step);
    }

    /// How many wait, for a worker or in a limit.
    pub(in crate::sim) fn backlog(&mut self) -> Height {
        self.workers.iter_mut().map(|it| it.backlog.height()).chain([self.held.height()]).sum()
    }

    /// Exact only where each service ends with an event of its own, as under `contention`.
    pub(in crate::sim) fn in_service(&mut self) -> Height {
        self.in_service.as_mut().map(Gauge::height).unwrap_or_default()
    }

    /// An event of the warm-up has none, since its peak may be over before anything is measured.
    pub(in crate::sim) fn begin_stretch(&mut self, event: usize, now: Time) {
        if now >= self.steps.warmup {
            self.arrivals.begin_stretch(event, now);
        }
    }

    pub(in crate::sim) fn end_stretches(&mut self) {
        for (event, peak) in self.arrivals.end_stretches() {
            let highest = &mut self.event_peaks[event];
            *highest = Some(peak).max(*highest);
        }
    }

    /// Gives the step, for what only the source knows.
    pub(super) fn end_step(&mut self, row: Row, now: Time) -> &mut SourceStep {
        self.count_in_service(0, now - Span(1));
        let (step, is_measured) =
            (self.series.push_mut(std::mem::take(&mut self.step)), row.is_measured());
        (step.peak_rps, step.peak_repeats, step.collisions) = self.arrivals.end_step();
        step.peak_concurrency = self.in_service.as_mut().map_or(0, |it| it.end_step(is_measured));
        step.peak_long_polls = self.long_polls.as_mut().map(|it| it.end_step(is_measured));
        self.nodes.0.end_step(is_measured);
        self.nodes.1.end_step(now, is_measured);
        if let Some(Workers { all, busy, backlog, .. }) = &mut self.workers {
            step.peak_backlog = backlog.end_step(is_measured);
            [all, busy].into_iter().for_each(|it| it.end_step(now, is_measured));
        }
        step
    }

    /// The run ends while the source has this request.
    pub(in crate::sim) fn count_left_inside(&mut self, request: &Request) {
        self.series[request.row.index()].unanswered += 1;
        if let (Stage::Backlogged { since, .. }, Some(workers)) = (request.stage, &mut self.workers)
        {
            workers.still_waiting.record(self.steps.end - since);
        }
    }

    /// An entry of a map or of a backlog, with its share of the empty room.
    pub(super) fn bytes(&self) -> usize {
        let waiting = self.workers.as_ref().map_or(0, |it| it.backlog.level()) + self.held.level();
        let entries = self.indirect.len() + waiting as usize;
        self.arrivals.bytes()
            + 48 * entries
            + self.ending.len() * size_of::<Time>()
            + self.costs.as_ref().map_or(0, |it| it.bytes())
    }

    pub(in crate::sim) fn series(&self) -> Vec<SourceStep> {
        let mut series = self.series.clone();
        self.costs.iter().for_each(|costs| costs.fill_in(&mut series));
        series
    }

    /// Where every request costs 1, the costs are counts.
    pub(in crate::sim) fn spending(&self) -> SpendingMetrics {
        let total =
            |cell: fn(&SourceStep) -> u64| self.series[1..].iter().map(cell).sum::<u64>() as f64;
        let peak = |window: usize| self.arrivals.peaks()[window].most as f64;
        let counts = || [total(|it| it.requests), total(|it| it.served), peak(0), peak(1)];
        let [cost, cost_served, peak_cost_1s, peak_cost_1m] =
            self.costs.as_ref().map_or_else(counts, |costs| costs.totals()).map(Reading::from);
        SpendingMetrics {
            cost,
            cost_served,
            peak_cost_1s,
            peak_cost_1m,
            node_seconds: self.nodes.1.level_seconds().into(),
            peak_nodes: self.nodes.0.peak().into(),
            peak_long_polls: self.long_polls.map_or(0, |it| it.peak()).into(),
        }
    }

    pub(in crate::sim) fn indirect(&self) -> FxHashMap<u64, u64> {
        self.indirect.clone()
    }

    /// Of the scenario's `peak_windows`.
    pub(in crate::sim) fn window_peaks(&self) -> impl Iterator<Item = (Span, u64)> {
        self.arrivals.peaks()[2..].iter().map(|peak| (peak.window, peak.most as u64))
    }

    pub(in crate::sim) fn event_peak(&self, event: usize) -> Option<u64> {
        self.event_peaks[event]
    }

    /// `senders` has how many sent each number of requests.
    pub(in crate::sim) fn metrics(&self, senders: &[(u64, u64)]) -> SourceMetrics {
        let total = |cell: fn(&SourceStep) -> u64| self.series[1..].iter().map(cell).sum::<u64>();
        let (requests, refused) = (total(|step| step.requests), total(|step| step.refused));
        let (second, minute) = (self.arrivals.peaks()[0], self.arrivals.peaks()[1]);
        let (workers, measured) = (self.workers.as_ref(), self.steps.measured());
        // An instance cannot collide with itself, so each request faces only the others' requests.
        let colliding = senders.iter().map(|(sent, times)| {
            (sent * times) as f64
                * chance_of_collision(requests - sent, self.collision_window, measured)
        });
        let staffed = workers.filter(|it| it.all.level_seconds() > 0.0);
        SourceMetrics {
            requests: requests.into(),
            retries: total(|step| step.retries).into(),
            backups: total(|step| step.backups).into(),
            served: total(|step| step.served).into(),
            refused: refused.into(),
            errors: total(|step| step.errors).into(),
            conflicts: total(|step| step.conflicts).into(),
            unanswered: total(|step| step.unanswered).into(),
            refusal_rate: ratio(refused, requests).into(),
            wasted: total(|step| step.wasted).into(),
            duplicates: total(|step| step.duplicates).into(),
            mean_rps: (requests as f64 / measured.as_secs()).into(),
            peak_rps: (second.most as u64).into(),
            peak_rpm: (minute.most as u64).into(),
            peak_at_s: (requests > 0).then(|| second.began.elapsed().as_secs()).into(),
            collision_rate: ratio(total(|step| step.collisions), requests).into(),
            collision_rate_random: (requests > 0)
                .then(|| colliding.sum::<f64>() / requests as f64)
                .into(),
            peak_concurrency: self.in_service.map(|it| it.peak() as f64).into(),
            peak_backlog: workers.map(|it| it.backlog.peak() as f64).into(),
            utilization: staffed.map(|it| it.busy.level_seconds() / it.all.level_seconds()).into(),
            wait_mean_s: workers
                .map(|it| censored_mean(it.waits, (it.still_waiting, it.waits_in_vain), measured))
                .unwrap_or_default(),
        }
    }
}
