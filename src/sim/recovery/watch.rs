//! One event's recovery: whose attempts and which backlogs tell of it, and the verdict.

use crate::metrics::{Doubt, Drain, Harm, Outlook, Recovered, Recovery};
use crate::scenario::{Calling, Effect, Event, Group, Model, Target};
use crate::time::{Span, Time};

/// If this share of the instances still hangs from the event, it has not recovered.
const MOST_HUNG: f64 = 0.05;

/// Something that piles up, and that must come down again.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(in crate::sim) enum Level {
    Backlog(Target),
    /// The line for a caller's pace.
    Paced(usize),
    /// The instances of a controller whose stream is not open.
    LostStreams(usize),
}

pub(super) struct Watch {
    pub(super) event: usize,
    pub(super) length: Span,
    /// The callers that it concerns; and those of them that are not streams.
    pub(super) callers: Vec<usize>,
    pub(super) attempters: Vec<usize>,
    pub(super) attempts: Recovery,
    /// An attempt that began less than this before an aftermath ends is left out, since it may be
    /// slow without being in trouble.
    pub(super) grace: Span,
    pub(super) hung: f64,
    pub(super) backlogs: (Vec<Level>, Drain),
    pub(super) streams: (Vec<Level>, Drain),
    /// The longest that a stream may wait before it tries again.
    pub(super) patience: Span,
    pub(super) had_streams: bool,
    /// The aftermath that is being sampled, and the one on which the verdict rests.
    pub(super) current: (Time, Time),
    pub(super) deciding: Option<(Time, Time)>,
    pub(super) is_decided: bool,
}

impl Watch {
    pub(super) fn new(model: &Model, event: usize) -> Option<Self> {
        let spec = &model.events[event];
        let concerned: Vec<_> =
            model.callers().enumerate().filter(|(_, it)| concerns(model, spec, *it)).collect();
        let stream = |it: &Calling<'_>| it.controller.is_some_and(|own| own.schedule.is_stream());
        let (streams, attempters): (Vec<_>, Vec<_>) =
            concerned.iter().partition(|it| stream(&it.1));
        let longest_wait = |(_, it): &&(usize, Calling<'_>)| {
            let (retry, spread) = (&it.policy.retry, it.controller.map(|own| own.startup_spread));
            retry.backoff.max_delay.max(retry.backoff.min_delay).max(retry.hints.not_before_jitter)
                + spread.unwrap_or_default()
        };
        let backlogs = concerned.iter().flat_map(|(index, it)| backlogs(model, *index, *it));
        let backlogs: indexmap::IndexSet<_> = backlogs.collect();
        Some(Self {
            event,
            length: spec.length()?,
            callers: concerned.iter().map(|it| it.0).collect(),
            attempters: attempters.iter().map(|it: &&(usize, _)| it.0).collect(),
            attempts: Recovery::default(),
            grace: Span::ZERO,
            hung: 0.0,
            backlogs: (backlogs.into_iter().collect(), Drain::default()),
            streams: (
                streams.iter().map(|it| Level::LostStreams(it.0)).collect(),
                Drain::default(),
            ),
            patience: streams.iter().map(longest_wait).max().unwrap_or_default(),
            had_streams: false,
            current: Default::default(),
            deciding: None,
            is_decided: false,
        })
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
        if self.hung >= MOST_HUNG {
            return Recovered::Never(Harm::Hung);
        }
        if !self.attempts.has_before() && !self.had_streams {
            return Recovered::Unknown(Doubt::NothingBefore);
        }
        let attempts = match self.attempts.has_before() {
            true => self.attempts.judge(),
            false => Recovered::After(Span::ZERO),
        };
        let (backlogs, streams) = (self.backlogs.1.outlook(), self.streams.1.outlook());
        let harm = match (attempts, backlogs, streams) {
            (_, Outlook::Draining(more), Outlook::Draining(other)) => {
                return too_soon(more.max(other));
            }
            (_, Outlook::Draining(more), _) => return too_soon(more),
            (Recovered::Never(harm), ..) => Recovered::Never(harm),
            (_, Outlook::Stuck, _) if self.backlogs.1.was_growing() => {
                return Recovered::Unknown(Doubt::AlreadyBehind);
            }
            (_, Outlook::Stuck, _) => Recovered::Never(Harm::Backlog),
            (.., Outlook::Stuck) => Recovered::Never(Harm::Streams),
            (.., Outlook::Draining(more)) => return too_soon(more),
            (Recovered::After(time), Outlook::BackAfter(drained), Outlook::BackAfter(reopened)) => {
                return Recovered::After(time.max(drained).max(reopened));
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

/// Those at the head of a chain tell how it went for users. A queue begins a new chain, so its
/// consumers count too where the event changes what it is sent or what it delivers.
fn concerns(model: &Model, event: &Event, caller: Calling<'_>) -> bool {
    let is_head = !matches!(caller.group, Group::Server(Target::Source(_)));
    let consumes =
        |from: Target| is_head && model.chain(from).any(|hop| caller.group == Group::Server(hop));
    match (event.fleet(), &event.effect) {
        (Some(fleet), _) => {
            let mut own = model.controllers.iter().filter(|own| own.fleet == fleet);
            caller.group == Group::Fleet(fleet) || own.any(|own| consumes(own.policy.target))
        }
        (_, Effect::Surge { controller, .. }) => {
            let target = model.controllers[*controller].policy.target;
            is_head && caller.policy.target == target || consumes(target)
        }
        _ => {
            let mut chain = model.chain(caller.policy.target);
            let reached =
                chain.find(|hop| Some(*hop) == event.target() || matches!(hop, Target::Queue(_)));
            is_head && reached == event.target() || event.target().is_some_and(consumes)
        }
    }
}

/// Every place in which a caller's work can wait.
fn backlogs(model: &Model, index: usize, caller: Calling<'_>) -> Vec<Level> {
    let first = if let Group::Server(queue) = caller.group { queue } else { caller.policy.target };
    let mut levels = Vec::from_iter(caller.policy.pace.map(|_| Level::Paced(index)));
    for server in model.chain(first) {
        let can_wait = match server {
            Target::Source(source) => model.has_workers(source),
            Target::Queue(_) => true,
        };
        levels.extend(can_wait.then_some(Level::Backlog(server)));
        let is_paced = model.onward(server).is_some_and(|onward| onward.pace.is_some());
        levels.extend(model.caller_of(server).filter(|_| is_paced).map(Level::Paced));
    }
    levels
}
