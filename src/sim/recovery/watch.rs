//! One event's recovery for some callers: their attempts and backlogs, and the verdict.

use std::collections::BTreeMap;

use super::Sum;
use super::leaks::{HUNG_ONE_IN, Leaks};
use super::scope::{
    Level, Supply, backlogs, concerns, hides_failures, is_steady, longest_waits, steps, supply,
};
use super::standing::Standing;
use super::standstill::Standstill;
use super::tail::Tail;
use crate::height::Height;
use crate::ids::{CallerId, EventId};
use crate::metrics::{Doubt, Drain, Harm, Outlook, Recovered, Recovery, is_much_the_same};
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
    /// How long after the event's end the last of those without ticks stopped hanging.
    pub(super) freed_after: Span,
    /// How long after it a batch had no success, and whether that was to the end of the run.
    pub(super) stalled_for: Span,
    pub(super) ends_stalled: bool,
    pub(super) backlogs: (Vec<Level>, Drain),
    pub(super) standing: Standing,
    pub(super) standstill: Standstill,
    pub(super) tail: Tail,
    /// A batch that backs off has left the lines that it stood in, so the sum of backlogs hides it.
    pub(super) retry_waits: (Vec<Level>, Drain),
    pub(super) streams: (Vec<Level>, Drain),
    /// How long a stream may wait before it tries again.
    waits: Vec<(Option<Level>, Span)>,
    /// How long a backlog that drains may rest.
    steps: Vec<(Option<Level>, Span)>,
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
    supply: Supply,
    is_steady: bool,
    has_trouble_anyway: bool,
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
            backlogs: (backlogs.into_iter().collect(), Drain::default()),
            standing: Standing::default(),
            standstill: Standstill::default(),
            tail: Tail::default(),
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

    /// When its backlogs came down to their usual mean, and that mean.
    fn seems_back(&self) -> Option<(Span, f64)> {
        let Outlook::BackAfter(back) = self.backlogs.1.outlook() else { return None };
        Some((back, self.backlogs.1.mean_before()?))
    }

    pub(super) fn has_tickless(&self, caller: CallerId) -> bool {
        self.retry_waits.0.contains(&Level::BackingOff(caller))
    }

    /// Whether its trouble may be none of the event's doing.
    pub(super) fn needs_control(&self, end: Time) -> bool {
        let is_odd = |it: &&Drain| {
            it.late_trouble().is_some()
                || it.may_be_usual()
                || it.lingers()
                || it.outlook() == Outlook::Stuck
        };
        self.harm(end).is_some()
            || self.lacks_usual()
            || self.standstill.is_long()
            || self.seems_back().is_some_and(|(back, usual)| self.tail.above(back, usual).is_some())
            || !self.stalled_for.is_zero()
            || self.attempts.has_trouble()
            || self.blames_attempts()
            || self.drains().iter().any(is_odd)
            || self.backlogs.1.has_trouble()
                && !(self.is_steady && self.backlogs.1.ended_beyond_chance())
            || self.streams.1.has_trouble()
            || self.retry_waits.1.outlook() > self.backlogs.1.outlook()
    }

    /// The failures of a few attempts raise no alarm, and may yet set the time of the return.
    fn blames_attempts(&self) -> bool {
        let told = self.judge(&self.attempts, self.deciding.unwrap_or_default());
        matches!(told, Recovered::After(time) if !time.is_zero())
    }

    /// As a fleet does that boots during the event.
    fn lacks_usual(&self) -> bool {
        self.is_partial && self.attempts.lacks_usual()
    }

    /// What has not come back, whoever is to blame, and even if a backlog still drains.
    fn harm(&self, end: Time) -> Option<Harm> {
        let attempts = self.judge(&self.attempts, self.deciding.unwrap_or_default());
        self.verdict(end, |_| false).harm().or(attempts.harm())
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

    fn judge(&self, attempts: &Recovery, (from, until): (Time, Time)) -> Recovered {
        let told = match self.is_partial {
            true => attempts.judge_among_others(until - from, |ends| self.outlives(attempts, ends)),
            false => attempts.judge(),
        };
        // Work that has got through its trouble and is done leaves no attempts to prove a calm.
        let last = attempts.last_failure();
        let is_through = self.is_done
            && (!last.is_zero() || self.standstill.was_draining())
            && last.scaled(1.25) < until - from;
        let has_fallen_idle = self.supply == Supply::OnDemand
            && attempts.last_attempt().times(2) < until - from
            && (told.is_open() || told.harm().is_some());
        if is_through && !matches!(told, Recovered::After(_)) || has_fallen_idle {
            Recovered::After(last)
        } else if self.ends_in_trouble(attempts, told, until - from) {
            Recovered::Unknown(Doubt::LoadEnds)
        } else {
            told
        }
    }

    /// Callers that only the event has set to work are in trouble while most of their attempts fail.
    /// If that lasts, nothing shows whether it is usual.
    fn judge_newcomer(&self, aftermath: (Time, Time)) -> Recovered {
        let has_lost_work = self.supply == Supply::Finite
            && !self.is_done
            && !self.attempts.last_failure().is_zero();
        match self.judge(&self.attempts.against_even_odds(), aftermath) {
            told if told.harm().is_some() || has_lost_work => Recovered::Unknown(Doubt::Newcomer),
            told if told.is_open() || matches!(told, Recovered::After(_)) => told,
            _ => Recovered::After(Span::ZERO),
        }
    }

    /// Whether a trouble that `ends` then is over, and did not just have no attempts left.
    fn outlives(&self, attempts: &Recovery, ends: Span) -> bool {
        match self.supply {
            Supply::OnDemand => true,
            Supply::Steady => ends < attempts.last_attempt(),
            Supply::Recorded | Supply::Finite => ends.scaled(1.25) < attempts.last_attempt(),
        }
    }

    /// Whether its attempts stopped too soon to show a return. Finite work that goes on failing after
    /// the event has not recovered, but what the event itself used up had no chance to.
    fn ends_in_trouble(&self, attempts: &Recovery, told: Recovered, aftermath: Span) -> bool {
        if !attempts.has_after() {
            let had_no_chance = self.was_struck && attempts.has_before() && !aftermath.is_zero();
            return had_no_chance && self.supply >= Supply::Recorded && !self.is_done;
        }
        let has_stopped = attempts.last_attempt().times(2) < aftermath;
        match (told, self.supply) {
            (Recovered::Never(_), supply) => has_stopped && supply != Supply::Finite,
            (Recovered::Unknown(Doubt::RunEnds { .. }), supply) => {
                has_stopped && supply >= Supply::Recorded
            }
            _ => false,
        }
    }

    /// By the same watch in a run without the event. The two share their draws, so they mostly have the
    /// very same trouble once the event is forgotten.
    pub(super) fn discount(&mut self, control: &mut Self, end: Time) {
        if self.lacks_usual() {
            let usual = self.attempts.borrow_usual(&mut control.attempts);
            [&mut self.latest, &mut control.latest].into_iter().for_each(|it| it.add_before(usual));
        }
        let (collapsed, ends_alike) =
            (self.collapses(), self.attempts.ends_like(&control.attempts));
        let may_be_chance = ends_alike && self.attempts.is_last_trouble_slight(&control.attempts);
        self.attempts.discount(&control.attempts);
        self.latest.discount(&control.latest);
        for (own, usual) in self.drains_mut().into_iter().zip(control.drains()) {
            own.1.discount(usual);
        }
        self.standstill.hold_against(&control.standstill);
        self.tail.hold_against(&control.tail);
        for (caller, (hung, _)) in &mut self.hung {
            *hung = hung.saturating_sub(control.hung.get(caller).map_or(0, |usual| usual.0));
        }
        if is_much_the_same(self.stalled_for.0, control.stalled_for.0) {
            self.stalled_for = Span::ZERO;
        }
        let is_long_after = |began: Option<Span>| began > Some(self.length);
        let of_drain = |(own, usual): (&Drain, &Drain)| {
            let lasts = |it: &Drain| !matches!(it.outlook(), Outlook::BackAfter(_));
            lasts(own) && lasts(usual) || is_long_after(own.late_trouble()) && usual.has_trouble()
        };
        self.has_trouble_anyway = match (self.harm(end), control.harm(end)) {
            (Some(Harm::Hung), _) => false,
            // Lesser trouble does not explain it, unless only leaving that out made it seem one.
            (Some(Harm::Collapse), _) => control.collapses() || !collapsed,
            (Some(_), Some(_)) => true,
            (Some(Harm::Failures), _) if ends_alike => true,
            _ => {
                is_long_after(self.attempts.late_trouble())
                    && (control.attempts.has_trouble() || may_be_chance)
                    || self.drains().into_iter().zip(control.drains()).any(of_drain)
            }
        };
    }

    fn collapses(&self) -> bool {
        self.ends_stalled
            || [&self.attempts, &self.latest]
                .iter()
                .any(|it| it.judge().harm() == Some(Harm::Collapse))
    }

    /// `is_shared` tells whether another event goes on at a time, and could be to blame.
    pub(super) fn verdict(&self, end: Time, is_shared: impl Fn(Time) -> bool) -> Recovered {
        let Some((from, until)) = self.deciding else {
            return Recovered::Unknown(Doubt::OutlastsRun);
        };
        let too_soon = |more| match until < end {
            true => Recovered::Unknown(Doubt::NextEvent),
            false => Recovered::Unknown(Doubt::RunEnds { more }),
        };
        if self.hung.values().any(|(hung, members)| hung * HUNG_ONE_IN >= *members) {
            return Recovered::Never(Harm::Hung);
        }
        // One among others may have been idle, as a fallback is, and yet pile up a backlog.
        let had_none = !self.attempts.has_before()
            && !self.had_streams
            && !self.is_partial
            && !self.standstill.was_draining();
        if had_none || self.attempts.was_dead() && !self.had_streams {
            return Recovered::Unknown(Doubt::NothingBefore);
        }
        if from == until {
            return too_soon(None);
        }
        if self.has_trouble_anyway {
            let was_growing = self.backlogs.1.was_growing();
            return Recovered::Unknown(if was_growing {
                Doubt::AlreadyBehind
            } else {
                Doubt::TroubleAnyway
            });
        }
        let attempts = match self.attempts.has_before() {
            true => self.judge(&self.attempts, (from, until)),
            false if self.is_partial => self.judge_newcomer((from, until)),
            false => Recovered::After(Span::ZERO),
        };
        // Earlier repeats cannot vouch for one whose trouble has lasted as long as theirs, and goes on.
        let attempts = match (attempts, self.judge(&self.latest, self.current)) {
            _ if self.ends_stalled && self.current.1 == end => Recovered::Never(Harm::Collapse),
            (
                Recovered::After(time),
                own @ (Recovered::Never(_) | Recovered::Unknown(Doubt::RunEnds { .. })),
            ) if self.latest.last_failure() >= time => match self.current {
                (start, stop) if stop - start >= until - from => own,
                (_, stop) if stop < end => Recovered::Unknown(Doubt::NextEvent),
                _ => return Recovered::Unknown(Doubt::RunEnds { more: None }),
            },
            _ => attempts,
        };
        let [backlogs, waits, streams] = self.drains().map(Drain::outlook);
        let backlogs = if matches!(backlogs, Outlook::BackAfter(_))
            && !matches!(attempts, Recovered::Never(_))
        {
            let tail = self.seems_back().map(|(back, usual)| self.tail.outlook(back, usual));
            tail.unwrap_or(backlogs).max(waits).max(self.standstill.outlook())
        } else {
            backlogs
        };
        let harm = match (attempts, backlogs, streams) {
            _ if self.leaks.matter() && attempts.harm().is_none() => Recovered::Never(Harm::Hung),
            // A backlog that is seldom there does not explain a collapse that never lets up.
            (Recovered::Never(Harm::Collapse), ..)
                if self.backlogs.1.has_trouble()
                    && self.backlogs.1.is_mostly_back()
                    && self.attempts.late_trouble().is_none() =>
            {
                attempts
            }
            (_, Outlook::Draining(more), Outlook::Draining(other)) => {
                return too_soon(more.max(other));
            }
            (_, Outlook::Draining(more), _) => return too_soon(more),
            // A backlog that drains in steps first touches its usual level some steps before it stays there.
            (Recovered::Never(_), ..) | (_, Outlook::Stuck, _)
                if !self.steps.is_empty()
                    && self
                        .backlogs
                        .1
                        .first_return()
                        .is_some_and(|it| until - from < it.scaled(1.25)) =>
            {
                return too_soon(None);
            }
            // Attempts that failed in the backlog have had no time to show that they are back too.
            (Recovered::Never(_), Outlook::BackAfter(drained), _)
                if until - from < drained.scaled(1.25)
                    && self.backlogs.1.late_trouble().is_none() =>
            {
                return too_soon(None);
            }
            (Recovered::Never(harm), ..) => Recovered::Never(harm),
            (_, Outlook::Stuck, _) if self.backlogs.1.was_growing() => {
                return Recovered::Unknown(Doubt::AlreadyBehind);
            }
            (_, Outlook::Stuck, _) if !self.backlogs.1.knows_usual() => {
                return Recovered::Unknown(Doubt::OtherEvent);
            }
            (_, Outlook::Stuck, _) => Recovered::Never(Harm::Backlog),
            (.., Outlook::Stuck) => Recovered::Never(Harm::Streams),
            (.., Outlook::Draining(more)) => return too_soon(more),
            (Recovered::After(time), Outlook::BackAfter(drained), Outlook::BackAfter(reopened)) => {
                let at_work = self.freed_after.max(self.stalled_for);
                return Recovered::After(time.max(drained).max(reopened).max(at_work));
            }
            (Recovered::Unknown(Doubt::RunEnds { more }), ..) => return too_soon(more),
            (unknown, ..) => unknown,
        };
        if until - from <= self.length.scaled(0.25).max(self.grace) {
            too_soon(None)
        } else if matches!(harm, Recovered::Never(_)) && is_shared(until - Span(1)) {
            Recovered::Unknown(Doubt::OtherEvent)
        } else {
            harm
        }
    }
}
