//! What is seen of one event's recovery for some callers: their attempts, backlogs and streams.

use std::collections::BTreeMap;

use super::Sum;
use super::leaks::Leaks;
use super::scope::{
    Level, Supply, backlogs, concerns, hides_failures, is_steady, longest_waits, steps, supply,
};
use super::speed::Speed;
use super::standing::Standing;
use super::standstill::Standstill;
use super::tail::Tail;
use crate::height::Height;
use crate::ids::{CallerId, EventId};
use crate::metrics::{Drain, Recovery};
use crate::scenario::{Calling, Effect, Group, OutageMode, Plan, Target};
use crate::time::{Span, Time};

/// More callers than this are watched in so many groups, since each watch samples backlogs.
const MOST_GROUPS: usize = 16;

pub(super) struct Watch {
    pub(super) event: EventId,
    pub(super) length: Span,
    pub(super) is_hang: bool,
    /// The callers that it concerns; and those of them that are not streams.
    pub(super) callers: Vec<CallerId>,
    pub(super) attempters: Vec<CallerId>,
    /// Whether all those have finished their work, and whether any has failed since the event began.
    pub(super) is_done: bool,
    pub(super) was_struck: bool,
    /// Of all its aftermaths together, by the time since each began; and of the latest alone.
    pub(super) attempts: Recovery,
    pub(super) latest: Recovery,
    /// An attempt that began less than this before an aftermath ends is left out, since it may be
    /// slow without being in trouble.
    pub(super) grace: Span,
    /// By caller: how many of its members hang from the event, of how many.
    pub(super) hung: BTreeMap<CallerId, (u64, u64)>,
    /// Those whose cycles overlap, so that one that hangs takes no member out of action.
    pub(super) overlapping: Vec<CallerId>,
    pub(super) leaks: Leaks,
    /// How long after the event's end the last of those without ticks, or of a cache's keys, was free again.
    pub(super) freed_after: Span,
    /// How long after it a batch had no success, and whether that was to the end of the run.
    pub(super) stalled_for: Span,
    pub(super) ends_stalled: bool,
    pub(super) backlogs: (Vec<Level>, Drain),
    pub(super) standing: Standing,
    pub(super) standstill: Standstill,
    pub(super) tail: Tail,
    /// Of a batch that is watched alone.
    pub(super) speed: Speed,
    /// A batch that backs off has left the lines that it stood in, so the sum of backlogs hides it.
    pub(super) retry_waits: (Vec<Level>, Drain),
    pub(super) streams: (Vec<Level>, Drain),
    /// How long a stream may wait before it tries again.
    waits: Vec<(Option<Level>, Span)>,
    /// How long a backlog that drains may rest.
    pub(super) steps: Vec<(Option<Level>, Span)>,
    pub(super) open_streams: Vec<Level>,
    pub(super) had_streams: bool,
    /// When its backlogs were first sampled. An earlier peak, as of a boot, is not what is usual.
    pub(super) usual_from: Option<Time>,
    /// The aftermath that is being sampled, and the one on which the verdict rests.
    pub(super) current: (Time, Time),
    pub(super) deciding: Option<(Time, Time)>,
    pub(super) sampled: Time,
    pub(super) is_decided: bool,
    /// Whether it leaves it to another watch to show that the system is back.
    pub(super) is_partial: bool,
    pub(super) supply: Supply,
    pub(super) is_steady: bool,
    pub(super) has_trouble_anyway: bool,
}

impl Watch {
    /// One of all the callers that the event hits. Then one of each that it can affect, even through a
    /// server that they share, so that a busy caller cannot hide another's trouble.
    pub(super) fn all(plan: &Plan, event: EventId) -> impl Iterator<Item = Self> {
        let is_hit = |it: &Calling<'_>| concerns(plan, &plan.events[event], *it);
        let is_near = |it: &Calling<'_>| match it.group {
            Group::Server(Target::Source(_)) => {
                hides_failures(plan, *it) && plan.touches(event, it.call.target)
            }
            Group::Server(queue) => plan.touches(event, queue),
            Group::Fleet(_) => plan.touches(event, it.call.target),
        };
        let hit: Vec<_> = plan.callers().filter(is_hit).collect();
        let near: Vec<_> = plan.callers().filter(|it| is_hit(it) || is_near(it)).collect();
        let groups = near.chunks(near.len().div_ceil(MOST_GROUPS).max(1));
        let groups =
            groups.filter(|own| !own.iter().map(|it| it.id).eq(hit.iter().map(|it| it.id)));
        let all = [(&hit[..], false)].into_iter().chain(groups.map(|own| (own, true)));
        Vec::from_iter(
            all.filter_map(|(callers, is_partial)| Self::new(plan, event, callers, is_partial)),
        )
        .into_iter()
    }

    fn new(
        plan: &Plan,
        event: EventId,
        concerned: &[Calling<'_>],
        is_partial: bool,
    ) -> Option<Self> {
        let spec = &plan.events[event];
        let begins = Time::ZERO + spec.at;
        let then = plan.before(begins);
        let overlaps = |id: &CallerId| {
            plan.controller_of(*id).is_some_and(|own| plan.overlaps_at(own, begins))
        };
        let stream = |it: &Calling<'_>| {
            plan.controller_of(it.id).filter(|own| plan.stream_source(*own).is_some())
        };
        let streams = || concerned.iter().filter_map(stream);
        let waits = concerned.iter().filter(|it| stream(it).is_some());
        let backlogs: indexmap::IndexSet<_> =
            concerned.iter().flat_map(|it| backlogs(plan, then, *it)).collect();
        let curves = concerned.iter().filter_map(|it| it.controller?.schedule.curve());
        let period = curves.filter_map(|it| it.period()).max();
        let is_hang = matches!(&spec.effect, Effect::Outage(it) if it.mode == OutageMode::Hang);
        Some(Self {
            event,
            length: spec.length()?,
            is_hang,
            callers: concerned.iter().map(|it| it.id).collect(),
            attempters: concerned
                .iter()
                .filter(|it| stream(it).is_none())
                .map(|it| it.id)
                .collect(),
            is_done: false,
            was_struck: false,
            attempts: Recovery::default(),
            latest: Recovery::default(),
            grace: Span::ZERO,
            hung: BTreeMap::new(),
            overlapping: concerned.iter().map(|it| it.id).filter(overlaps).collect(),
            leaks: if is_hang && !is_partial { Leaks::new(plan, spec) } else { Leaks::default() },
            freed_after: Span::ZERO,
            stalled_for: Span::ZERO,
            ends_stalled: false,
            retry_waits: (
                backlogs.iter().copied().filter(|it| matches!(it, Level::BackingOff(_))).collect(),
                Drain::default(),
            ),
            backlogs: (
                backlogs.into_iter().collect(),
                Drain::with_period(period.unwrap_or_default()),
            ),
            standing: Standing::default(),
            standstill: Standstill::default(),
            tail: Tail::default(),
            speed: Speed::default(),
            streams: (streams().map(Level::LostStreams).collect(), Drain::default()),
            waits: waits.flat_map(|it| longest_waits(plan, spec, *it)).collect(),
            steps: concerned.iter().flat_map(|it| steps(plan, *it)).collect(),
            open_streams: streams().map(Level::OpenStreams).collect(),
            had_streams: false,
            usual_from: None,
            current: Default::default(),
            deciding: None,
            sampled: Time::ZERO,
            is_decided: false,
            is_partial,
            supply: concerned
                .iter()
                .map(|it| supply(then, then.caller(it.id)))
                .max()
                .unwrap_or(Supply::Steady),
            is_steady: is_steady(plan),
            has_trouble_anyway: false,
        })
    }

    /// Of one restart's watches. Where it wakes a fleet that was idle, the busiest neighbour must show
    /// that the system is back.
    pub(super) fn choose_lead(all: &mut [Self]) {
        let Some((hit, others)) = all.split_first_mut() else { return };
        let busiest = others.iter_mut().max_by_key(|it| it.attempts.attempts_before());
        if let Some(lead) = busiest.filter(|it| it.attempts.has_enough_before())
            && !(hit.attempts.has_enough_before() || hit.had_streams)
        {
            (hit.is_partial, lead.is_partial) = (true, false);
        }
    }

    /// An attempt `began` in the aftermath that runs `from` then.
    pub(super) fn record(&mut self, from: Time, began: Time, failed: bool) {
        self.attempts.record_after(began - from, failed);
        if from == self.current.0 {
            self.latest.record_after(began - from, failed);
        }
    }

    /// Their sum above their floors, and as a whole.
    pub(super) fn read_backlogs(&mut self, since: Time, sum: &mut Sum<'_>) -> (Height, u64) {
        let mut whole = 0;
        let each = self.backlogs.0.iter().map(|level| sum(&[*level], since));
        let each = each.inspect(|it| whole += it.now).enumerate();
        (each.map(|(place, own)| self.standing.excess(place, own)).sum(), whole)
    }

    pub(super) fn sample_tail(&mut self, now: Time, sum: &mut Sum<'_>) {
        let level = self.read_backlogs(now, sum).0.now;
        self.tail.sample(now - self.current.0, level);
    }

    /// A stretch of watching ends. Gives whether it decides the outlook.
    pub(super) fn close(&mut self, now: Time, sum: &mut Sum<'_>) -> bool {
        let [patience, step] = [&self.waits, &self.steps].map(|all| {
            let possible = all.iter().filter(|own| own.0.is_none_or(|it| sum(&[it], now).now > 0));
            possible.map(|own| own.1).max().unwrap_or_default()
        });
        self.backlogs.1.close(Span::ZERO, step)
            | self.retry_waits.1.close(Span::ZERO, step)
            | self.streams.1.close(patience, step)
    }

    pub(super) fn has_tickless(&self, caller: CallerId) -> bool {
        self.retry_waits.0.contains(&Level::BackingOff(caller))
    }

    pub(super) fn drains(&self) -> [&Drain; 3] {
        [&self.backlogs.1, &self.retry_waits.1, &self.streams.1]
    }

    pub(super) fn drains_mut(&mut self) -> [&mut (Vec<Level>, Drain); 3] {
        [&mut self.backlogs, &mut self.retry_waits, &mut self.streams]
    }

    pub(super) fn piles(&mut self) -> [&mut (Vec<Level>, Drain); 2] {
        [&mut self.backlogs, &mut self.retry_waits]
    }
}
