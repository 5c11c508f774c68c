//! What can happen in a plan at all. Each answer errs towards "it can".

use std::collections::BTreeSet;

use crate::cost::Counts;
use crate::outcome::{Failure, Hint};
use crate::pacing::backoff::Progress;
use crate::pacing::hints::NotBefore;
use crate::pacing::retry::UNLIMITED;
use crate::random::Key;
use crate::scenario::*;
use crate::serving::limit::Limit;
use crate::time::{Span, Time};

/// A failure, with the hint that comes with it.
pub(super) type Setback = (Failure, Option<Hint>);

const RETRY_AFTER: Hint = Hint::After(Span::ZERO);

impl Plan {
    /// The ways in which a caller's attempts can fail, with the hints as they are sent.
    pub(super) fn setbacks(&self, caller: Calling<'_>) -> Vec<Setback> {
        let Calling { call: policy, group, controller, .. } = caller;
        let mut found = self.faults(policy.target);
        let mut add = |can: bool, setback| found.extend(can.then_some(setback));
        let deadline = controller.and_then(|own| own.call.deadline);
        let pool_wait = policy.pool.and_then(|pool| pool.wait);
        add(policy.timeout.or(deadline).or(pool_wait).is_some(), (Failure::Timeout, None));
        match policy.target {
            Target::Source(index) => {
                let source @ Source { backlog, .. } = &*self.sources[index];
                for limit in source.limits.iter().filter(|limit| applies(limit, group)) {
                    add(true, (Failure::Refused, self.hint_of(limit)));
                    add(limit.counts == Counts::Cost, (Failure::Refused, None));
                }
                let (waits, hint) = (self.has_workers(index), backlog.retry_after.as_ref());
                add(waits && backlog.can_refuse(), (Failure::Refused, hint.map(|_| RETRY_AFTER)));
                add(waits && backlog.drop_expired, (Failure::Timeout, None));
                add(
                    source.error_rate > 0.0 || self.onward_can_fail(policy.target),
                    (Failure::Error, None),
                );
                add(source.glitch_rate > 0.0, (Failure::Glitch, None));
                add(source.fatal_rate > 0.0, (Failure::Fatal, None));
                add(source.conflicts, (Failure::Conflict, None));
                // Checks may leave no node in rotation.
                add(source.health.is_some(), (Failure::Error, None));
            }
            Target::Queue(index) => {
                let queue = &self.queues[index];
                add(queue.size != UNLIMITED, (Failure::Refused, None));
                add(queue.partition_rate.is_some(), (Failure::Refused, Some(RETRY_AFTER)));
            }
        }
        found
    }

    pub(crate) fn can_be_refused(&self, caller: Calling<'_>) -> bool {
        self.setbacks(caller).iter().any(|(failure, _)| *failure == Failure::Refused)
    }

    /// The failures that events bring to a server.
    fn faults(&self, server: Target) -> Vec<Setback> {
        let of = |event: &Event| match &event.effect {
            Effect::Outage(Outage { mode, retry_after, .. }) => match mode {
                OutageMode::Error => vec![(Failure::Error, None)],
                OutageMode::Refuse => {
                    vec![(Failure::Refused, retry_after.as_ref().map(|_| RETRY_AFTER))]
                }
                OutageMode::Unreachable => vec![(Failure::Unreachable, None)],
                OutageMode::Hang => Vec::new(),
            },
            Effect::Errors { .. } => vec![(Failure::Error, None)],
            Effect::Scale(Scale { nodes: Some(_), .. }) => {
                vec![(Failure::Error, None), (Failure::Unreachable, None)]
            }
            _ => Vec::new(),
        };
        self.events_of(server).flat_map(of).collect()
    }

    /// A hint of the kind that a limit gives.
    pub(super) fn hint_of(&self, limit: &Limit) -> Option<Hint> {
        limit.hint(Time::ZERO, Time::ZERO, self.start, Key::new(0, 0))
    }

    pub(super) fn onward_can_fail(&self, server: Target) -> bool {
        let mut required = self
            .calls_of(server)
            .map(|id| self.caller(id))
            .filter(|it| it.onward.is_some_and(|own| !own.optional));
        required.any(|caller| !self.setbacks(caller).is_empty())
    }

    /// Whether it is a stream that can be closed.
    pub(super) fn loses_stream(&self, controller: &Controller) -> bool {
        let (server, closes) =
            (controller.call.target, |event: &Event| matches!(event.effect, Effect::Outage(_)));
        let may_shrink = matches!(server, Target::Source(it) if self.is_resized(it))
            || self.changes(Subject::Server(server));
        controller.schedule.is_stream() && (may_shrink || self.events_of(server).any(closes))
    }

    /// Whether any of its instances boots during the run.
    pub(in crate::scenario) fn boots(&self, fleet: FleetId) -> bool {
        !self.fleets[fleet].running || self.restarts(fleet)
    }

    pub(super) fn callers_of(&self, server: Target) -> impl Iterator<Item = Calling<'_>> {
        self.callers().filter(move |caller| caller.call.target == server)
    }

    /// Whether a call to `first` gets to `server` without passing a queue, which ends its deadline
    /// and its mark.
    fn waits_for(&self, first: Target, server: Target) -> bool {
        matches!(server, Target::Source(_)) && self.awaited(first).any(|hop| hop == server)
    }

    /// Whether a request to a server can work for a retry or a backup.
    pub(super) fn gets_marks(&self, server: Target) -> bool {
        self.callers().any(|Calling { call: policy, .. }| {
            (policy.retry.max_retries > 0 || policy.backup.is_some())
                && self.waits_for(policy.target, server)
        })
    }

    /// Whether a request to a server can come with a deadline. A deep check's timeout is one.
    pub(super) fn gets_deadlines(&self, server: Target) -> bool {
        let timed = self.controllers.iter().filter(|own| own.call.deadline.is_some());
        let mut firsts = timed.map(|own| own.call.target).chain(self.deeply_checked());
        firsts.any(|first| self.waits_for(first, server))
    }

    fn deeply_checked(&self) -> impl Iterator<Item = Target> {
        let is_deep =
            |index: &SourceId| self.sources[*index].health.is_some_and(|health| health.deep);
        self.sources.ids().filter(is_deep).map(Target::Source)
    }

    /// Whether requests of more than one priority reach a server.
    pub(super) fn gets_priorities(&self, server: Target) -> bool {
        let own = self.controllers.iter().map(|own| (own.call.target, own.priority));
        let all = own.chain(self.deeply_checked().map(|source| (source, 0)));
        let reaching = all.filter(|(first, _)| self.chain(*first).any(|hop| hop == server));
        reaching.map(|(_, priority)| priority).collect::<BTreeSet<_>>().len() > 1
    }
}

impl Policy {
    /// Those of the setbacks that it retries, with the hints as it reads them.
    pub(super) fn retried(&self, met: &[Setback]) -> Vec<Setback> {
        let retry = &self.retry;
        let read = met.iter().map(|(failure, hint)| (*failure, retry.hints.read(*hint)));
        read.filter(|(failure, hint)| {
            retry.max_retries > 0 && retry.covers(*failure, hint.is_some())
        })
        .collect()
    }

    /// Its first few waits after each of these setbacks, if every draw is `random`.
    pub(super) fn waits(&self, retried: &[Setback], random: f64) -> Vec<Span> {
        let after = |&(failure, hint): &Setback| {
            let (hint, mut progress) = (hint.map(|_| Span::SECOND), Progress::default());
            let waits = std::iter::repeat_with(move || {
                self.retry.wait(failure, hint, &mut progress, random).0
            });
            waits.take(self.retry.max_retries.min(4) as usize)
        };
        retried.iter().flat_map(after).collect()
    }

    /// Whether such a hint can set a wait.
    pub(super) fn obeys(&self, hint: Option<Hint>) -> bool {
        let retry = &self.retry;
        retry.hints.read(hint).is_some()
            && retry.hints.not_before != NotBefore::Never
            && (retry.hints.shared_by().is_some()
                || retry.max_retries > 0 && retry.covers(Failure::Refused, true))
    }

    /// Whether such a hint can set a wait, or decide that there is a retry.
    pub(super) fn heeds(&self, hint: Option<Hint>) -> bool {
        self.obeys(hint) || (self.retry.hints.read(hint).is_some() && self.retry.asks_for_hint())
    }

    pub(super) fn heeds_retry_after(&self) -> bool {
        self.heeds(Some(RETRY_AFTER))
    }
}
