//! Whether the system came back after each event: its attempts, backlogs, batches and streams.
//!
//! Attempts are reported as they end. Backlogs and streams are sampled, and in between a
//! backlog only keeps its high-water mark.

mod control;
mod crests;
mod leaks;
mod reports;
mod scope;
mod speed;
mod standing;
mod standstill;
mod tail;
mod timeline;
mod turnover;
mod verdict;
mod watch;

use std::collections::BTreeSet;
use std::ops::Range;

use crate::height::Height;
use crate::ids::{CallerId, EventId, Table};
use crate::metrics::{Doubt, Recovered};
use crate::scenario::{Effect, Group, Plan};
use crate::time::{Span, Time};
use crests::Crests;
pub(super) use scope::Level;
use timeline::{Pulse, Timeline};
use watch::Watch;

const LATE_SAMPLES: u64 = 128;
/// Samples after an event lie this share of the time since its end apart, rounded up.
const PRECISION: f64 = 0.004;
const FINEST_STEP: Span = Span::millis(10);
/// Steps of this share fall in with no round period.
const GOLDEN: f64 = 0.618_033_988_75;

/// Reads some levels together, with the most that they have been since a time.
type Sum<'a> = dyn FnMut(&[Level], Time) -> Height + 'a;

/// In their order at one instant.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Task {
    SampleBefore { watch: usize, is_recent: bool },
    SampleLate { watch: usize },
    SampleAfter { watch: usize, since_end: Span },
    End { watch: usize },
    Begin { event: EventId },
}

pub(super) struct Recoveries {
    events: Table<EventId, Occurrences>,
    end: Time,
    watches: Vec<Watch>,
    /// None for a caller that no watch concerns.
    timelines: Table<CallerId, Option<Timeline>>,
    tasks: BTreeSet<(Time, Task)>,
    crests: Crests,
}

/// When an event goes on, and who notices.
struct Occurrences {
    first: Time,
    length: Option<Span>,
    every: Span,
    is_restart: bool,
    watches: Range<usize>,
    /// The watched callers that it can affect.
    touched: Vec<CallerId>,
}

/// In the later half of a stretch, at steps that no round period divides.
fn late_times(from: Time, until: Time) -> impl Iterator<Item = Time> {
    let share = |number: u64| 0.5 * (number as f64 * GOLDEN).fract();
    (1..=LATE_SAMPLES).map(move |number| until - (until - from).scaled(share(number)))
}

impl Occurrences {
    fn touches(&self, watch: &Watch) -> bool {
        watch.callers.iter().any(|it| self.touched.binary_search(it).is_ok())
    }

    fn latest_start(&self, time: Time) -> Option<Time> {
        (time >= self.first).then(|| self.first + (time - self.first).floor_to(self.every))
    }
}

impl Recoveries {
    pub(super) fn new(plan: &Plan) -> Self {
        let watches: Vec<_> = plan.events.ids().flat_map(|it| Watch::all(plan, it)).collect();
        let (mut timelines, mut tasks) = (plan.edges.map(|_, _| None), BTreeSet::new());
        for caller in watches.iter().flat_map(|watch| &watch.callers) {
            let mut timeline =
                Timeline::new(Time::ZERO + plan.warmup, scope::longest_hold(plan, *caller));
            let jobs = plan.caller(*caller).controller.and_then(|own| own.schedule.jobs());
            timeline.pulse = jobs.map(|_| Pulse::default());
            timeline.turnover = scope::turnover(plan, *caller);
            timeline.blocks_renewal_for = scope::blocks_renewal_for(plan, plan.caller(*caller));
            timelines[*caller] = Some(timeline);
        }
        let events = plan.events.map(|id, event| {
            let first = Time::ZERO + event.at;
            // Capacity that is changed for good is part of the cure, or of what is usual, as publications are.
            let counts = event.lasts.is_some()
                || !matches!(event.effect, Effect::Scale(_) | Effect::Publish);
            let touched = plan.edges.entries().filter_map(|(caller, edge)| {
                let own = if let Group::Server(server) = edge.from { server } else { edge.to };
                let timeline =
                    timelines[caller].as_mut().filter(|_| counts && plan.touches(id, own))?;
                timeline.expect(id, first);
                Some(caller)
            });
            tasks.insert((first, Task::Begin { event: id }));
            Occurrences {
                first,
                length: event.length(),
                every: event.every.unwrap_or(Span::FOREVER),
                is_restart: matches!(event.effect, Effect::Restart { .. }),
                watches: watches.partition_point(|it| it.event < id)
                    ..watches.partition_point(|it| it.event <= id),
                touched: touched.collect(),
            }
        });
        for (index, watch) in watches.iter().enumerate().filter(|(_, it)| !it.backlogs.0.is_empty())
        {
            let own = events[watch.event].first;
            let passing = events.iter().filter(|it| it.length.is_some() && it.touches(watch));
            let earliest = passing
                .map(|it| it.first)
                .min()
                .filter(|first| *first < own && first.elapsed() > plan.warmup);
            for (at, is_recent) in earliest.map(|at| (at, false)).into_iter().chain([(own, true)]) {
                let task = Task::SampleBefore { watch: index, is_recent };
                tasks.extend(late_times(Time::ZERO + plan.warmup, at).map(|time| (time, task)));
            }
        }
        Self {
            events,
            end: Time::ZERO + plan.duration,
            watches,
            timelines,
            tasks,
            crests: Crests::default(),
        }
    }

    pub(super) fn next(&self) -> Time {
        self.tasks.first().map_or(Time::NEVER, |task| task.0)
    }

    /// Does what is due now, before anything else happens at this instant.
    pub(super) fn on_due(&mut self, now: Time, mut read: impl FnMut(Level) -> Height) {
        let mut crests = std::mem::take(&mut self.crests);
        self.do_tasks(now, &mut |levels, since| {
            levels.iter().map(|it| crests.note(*it, read(*it), (since, now))).sum()
        });
        self.crests = crests;
    }

    fn do_tasks(&mut self, now: Time, sum: &mut Sum<'_>) {
        let mut beginning = Vec::new();
        loop {
            while let Some((_, task)) = self.tasks.first().copied().filter(|task| task.0 == now) {
                self.tasks.pop_first();
                match task {
                    Task::SampleBefore { watch, is_recent } => {
                        self.sample_before((watch, is_recent), now, sum)
                    }
                    Task::SampleLate { watch } => self.watches[watch].sample_tail(now, sum),
                    Task::SampleAfter { watch, since_end } => {
                        self.sample(watch, since_end, now, sum)
                    }
                    Task::End { .. } | Task::Begin { .. } if now == self.end => {}
                    Task::End { watch } => self.open_aftermath(watch, now),
                    Task::Begin { event } => beginning.push(event),
                }
            }
            if beginning.is_empty() {
                return;
            }
            // Events that begin together all see what was before any of them.
            beginning.iter().for_each(|event| self.note_usual(*event, now, sum));
            beginning.drain(..).for_each(|event| self.begin(event, now));
        }
    }

    fn sample_before(&mut self, (watch, is_recent): (usize, bool), now: Time, sum: &mut Sum<'_>) {
        let watch = &mut self.watches[watch];
        let mut timelines = watch.callers.iter().flat_map(|it| &self.timelines[*it]);
        let is_quiet = timelines.all(|it| it.is_quiet(now, now) && it.behind_until <= now);
        watch.usual_from.get_or_insert(now);
        let each: Vec<_> = watch.backlogs.0.iter().map(|it| sum(&[*it], now).now).collect();
        if is_quiet {
            watch.standing.note(&each, is_recent);
            watch.backlogs.1.sample_before(each.iter().sum(), is_recent);
            watch.retry_waits.1.sample_before(sum(&watch.retry_waits.0, now).now, is_recent);
        }
    }

    fn note_usual(&mut self, event: EventId, now: Time, sum: &mut Sum<'_>) {
        let event = &self.events[event];
        if now == event.first && event.length.is_some() {
            // What this one piles up must not pass for usual when a later one comes.
            for watch in self.watches.iter_mut().filter(|watch| event.touches(watch)) {
                let since = watch.usual_from.unwrap_or(now);
                for (levels, drain) in watch.piles() {
                    drain.note_quiet_peak(|| sum(levels, since).lately);
                }
            }
        }
        for watch in self.watches[event.watches.clone()].iter_mut().filter(|_| now == event.first) {
            for timeline in watch.attempters.iter().flat_map(|it| &self.timelines[*it]) {
                let (attempts, slowest) = timeline.usual();
                watch.attempts.add_before(attempts);
                watch.grace = watch.grace.max(slowest);
                if let Some(pulse) = timeline.pulse.filter(|_| watch.attempters.len() == 1) {
                    watch.speed.settle(&pulse.gaps, pulse.longest_gap.max(slowest));
                }
            }
            let since = watch.usual_from.unwrap_or(now);
            watch.standstill.settle(watch.backlogs.1.fall_before(), now - since);
            let (firm, sinking) = watch.standing.settle(&watch.backlogs.0);
            watch.backlogs.1.leave_out(&sinking);
            for ((levels, drain), floor) in watch.piles().into_iter().zip([firm, 0]) {
                drain.settle(sum(levels, since).lately, floor);
            }
            watch.streams.1.settle_at(sum(&watch.streams.0, now).now);
            watch.had_streams = sum(&watch.open_streams, now).now > 0;
        }
        if event.is_restart && now == event.first {
            Watch::choose_lead(&mut self.watches[event.watches.clone()]);
        }
    }

    fn begin(&mut self, event: EventId, now: Time) {
        let Occurrences { length, every, ref watches, ref touched, .. } = self.events[event];
        let next = now + every;
        for caller in touched {
            if let Some(timeline) = &mut self.timelines[*caller] {
                timeline.begin(event, now, length, next);
            }
        }
        self.tasks.insert((next, Task::Begin { event }));
        let ends = |watch: usize| (now + self.watches[watch].length, Task::End { watch });
        self.tasks.extend(watches.clone().map(ends));
    }

    fn open_aftermath(&mut self, index: usize, now: Time) {
        let (watch, mut until) = (&mut self.watches[index], self.end);
        for caller in &watch.callers {
            if let Some(timeline) = &mut self.timelines[*caller] {
                until = until.min(timeline.open(index, now, self.end));
            }
        }
        (watch.current, watch.latest) = ((now, until), watch.attempts.afresh());
        if !watch.is_decided && watch.deciding.is_none_or(|(from, to)| to - from < until - now) {
            watch.deciding = Some(watch.current);
            watch.speed.restart(now..until);
            if now < until && !watch.backlogs.0.is_empty() {
                watch.tail.restart();
                let task = Task::SampleLate { watch: index };
                self.tasks.extend(late_times(now, until).map(|time| (time, task)));
            }
        }
        if now < until && watch.backlogs.0.len() + watch.streams.0.len() > 0 {
            self.plan_sample(index, Span::ZERO);
        }
    }

    /// A nanosecond late, to see what happens at that round time.
    fn plan_sample(&mut self, watch: usize, since_end: Span) {
        let (from, until) = self.watches[watch].current;
        let since_end = since_end.min(until - from);
        let at = (from + since_end + Span(1)).min(until);
        self.tasks.insert((at, Task::SampleAfter { watch, since_end }));
    }

    fn sample(&mut self, index: usize, since_end: Span, now: Time, sum: &mut Sum<'_>) {
        let watch = &mut self.watches[index];
        let last = std::mem::replace(&mut watch.sampled, now);
        let since = if since_end.is_zero() { now } else { last };
        let (backlogs, whole) = watch.read_backlogs(since, sum);
        watch.standstill.sample(since_end, whole);
        watch.backlogs.1.sample(since_end, backlogs);
        watch.retry_waits.1.sample(since_end, sum(&watch.retry_waits.0, since));
        // Any stream that closes is trouble, so they have no waves to look for.
        watch.streams.1.sample(since_end, sum(&watch.streams.0, now));
        if now < watch.current.1 {
            let step = since_end.scaled(PRECISION).max(FINEST_STEP).next_round();
            if watch.drains().iter().any(|drain| drain.is_behind()) {
                for caller in &watch.callers {
                    self.timelines[*caller]
                        .iter_mut()
                        .for_each(|it| it.behind_until = it.behind_until.max(now + step));
                }
            }
            // At round times, every sample could miss the dips of a regular ripple.
            let next = match watch.drains().iter().any(|drain| drain.is_nearly_back()) {
                true => since_end + step.scaled(GOLDEN),
                false => (since_end + step).floor_to(step),
            };
            return self.plan_sample(index, next);
        }
        if watch.close(now, sum) && !std::mem::replace(&mut watch.is_decided, true) {
            watch.deciding = Some(watch.current);
        }
    }

    /// Of the events that a control run leaves out.
    pub(super) fn needs_control(&self, leaves_out: impl Fn(EventId) -> bool) -> bool {
        self.watches.iter().any(|watch| leaves_out(watch.event) && watch.needs_control(self.end))
    }

    pub(super) fn discount(&mut self, control: &mut Self, leaves_out: impl Fn(EventId) -> bool) {
        for (watch, control) in self.watches.iter_mut().zip(&mut control.watches) {
            if leaves_out(watch.event) && watch.needs_control(self.end) {
                watch.discount(control, self.end);
            }
        }
    }

    /// For each event with an end.
    pub(super) fn verdicts(&self) -> impl Iterator<Item = (EventId, Recovered)> {
        let all: Vec<_> = self.by_watch().collect();
        self.events.entries().filter_map(move |(id, event)| {
            let lead = event.watches.clone().find(|it| !self.watches[*it].is_partial)?;
            Some((id, all[event.watches.clone()].iter().copied().fold(all[lead], Recovered::with)))
        })
    }

    /// What an earlier event left behind is not laid to a later one.
    fn by_watch(&self) -> impl Iterator<Item = Recovered> {
        let all: Vec<_> = self.watches.iter().zip(self.own_verdicts()).collect();
        let lasting: Vec<_> =
            all.iter().filter(|it| matches!(it.1, Recovered::Never(_))).map(|it| it.0).collect();
        all.into_iter().map(move |(watch, verdict)| {
            let is_earlier = |other: &&Watch| {
                other.deciding.is_some_and(|(_, until)| until == self.events[watch.event].first)
                    && other.callers.iter().any(|it| watch.callers.contains(it))
            };
            let is_inherited =
                matches!(verdict, Recovered::Never(_)) && lasting.iter().any(is_earlier);
            if is_inherited { Recovered::Unknown(Doubt::OtherEvent) } else { verdict }
        })
    }

    fn own_verdicts(&self) -> impl Iterator<Item = Recovered> {
        self.watches.iter().map(|watch| {
            let own = &self.events[watch.event];
            let goes_on = |other: &Occurrences, time| match (other.length, other.latest_start(time))
            {
                (Some(length), Some(start)) => time < start + length,
                (None, Some(_)) => other.first >= own.first,
                (_, None) => false,
            };
            let is_shared =
                |time| self.events.iter().any(|it| goes_on(it, time) && it.touches(watch));
            watch.verdict(self.end, is_shared)
        })
    }

    pub(super) fn bytes(&self) -> usize {
        self.timelines.iter().flatten().map(Timeline::bytes).sum()
    }
}
