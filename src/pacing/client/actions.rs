//! The client as a service uses it: one caller, told of events and answering with actions.

use std::time::Duration;

use super::{Client, Cycle, CycleHandle, Draw, Driver, Ending, Note, Outgoing, Sizes, Terms, Wire};
use crate::cost::Cost;
use crate::outcome::{Failure, Hint, Outcome};
use crate::pacing::Policy;
use crate::time::{Span, Time};

/// Names a cycle: one attempt and its retries. It is never used again for another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CycleId(u64);

/// Names a request that the client has asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RequestId(CycleId, Wire);

impl RequestId {
    /// The cycle that it belongs to.
    pub fn cycle(self) -> CycleId {
        self.0
    }
}

/// What to do next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Action {
    /// Send a request now, and report how it ends to [`Client::on_reply`].
    #[non_exhaustive]
    Send {
        /// For that report.
        request: RequestId,
        /// With no answer by this time, report [`Reply::Timeout`].
        expires: Option<Duration>,
    },
    /// Call [`Client::on_timer`] at that time, or as soon after as you can.
    Wait {
        /// It need not be the cycle that you told the client of.
        cycle: CycleId,
        /// The time.
        until: Duration,
    },
    /// Abort a request, and report nothing: a faster copy has answered.
    Cancel {
        /// The request.
        request: RequestId,
    },
    /// Ask the health endpoint, and report to [`Client::on_probe`]. Only with `probe_health`.
    Probe,
    /// A cycle has ended.
    Done {
        /// The cycle.
        cycle: CycleId,
        /// How.
        ending: Ending,
    },
}

/// How a request ended. The names are those of `retry.on`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reply {
    /// It was served.
    Success,
    /// A limit refused it, as a 429 does, and gave no hint.
    Refused,
    /// It was refused with a `Retry-After` of this long.
    RetryAfter(Duration),
    /// It was refused with the time of a reset, on the clock that `now` is read from.
    Reset(Duration),
    /// The server failed, as with a 500.
    Error,
    /// A rare fault, worth retrying at once, such as a connection that was reset.
    Glitch,
    /// A fault that no retry mends, such as a 400.
    Fatal,
    /// No answer came in time.
    Timeout,
    /// No connection could be made.
    Unreachable,
    /// It lost a race, as with a 409.
    Conflict,
}

impl From<Reply> for Outcome {
    fn from(reply: Reply) -> Self {
        match reply {
            Reply::Success => Self::SERVED,
            Reply::Refused => Self::refused(None),
            Reply::RetryAfter(wait) => Self::refused(Some(Hint::After(wait.into()))),
            Reply::Reset(at) => Self::refused(Some(Hint::At(Time::ZERO + at.into()))),
            Reply::Error => Failure::Error.into(),
            Reply::Glitch => Failure::Glitch.into(),
            Reply::Fatal => Failure::Fatal.into(),
            Reply::Timeout => Failure::Timeout.into(),
            Reply::Unreachable => Failure::Unreachable.into(),
            Reply::Conflict => Failure::Conflict.into(),
        }
    }
}

/// Writes down what the client asks for.
struct Recorder {
    now: Time,
    random: f64,
    /// For a request that leaves. One event sends at most one.
    wire: Wire,
    actions: Vec<Action>,
}

impl<W> Driver<W> for Recorder {
    fn now(&self) -> Time {
        self.now
    }

    fn random(&mut self, _: &Cycle<W>, _: Draw) -> f64 {
        self.random
    }

    fn send(&mut self, cycle: &mut Cycle<W>, _: Option<Wire>, request: Outgoing) -> Wire {
        let expires = (request.expires != Time::NEVER).then(|| request.expires.elapsed().into());
        let request = RequestId(CycleId(cycle.id.to_bits()), self.wire);
        self.actions.push(Action::Send { request, expires });
        self.wire
    }

    fn hang_up(&mut self, cycle: &Cycle<W>, wire: Wire, cancel: bool) {
        let request = RequestId(CycleId(cycle.id.to_bits()), wire);
        self.actions.extend(cancel.then_some(Action::Cancel { request }));
    }

    fn set_timer(&mut self, cycle: CycleHandle, at: Time) {
        let (cycle, until) = (CycleId(cycle.to_bits()), at.elapsed().into());
        self.actions.extend((at != Time::NEVER).then_some(Action::Wait { cycle, until }));
    }

    fn note(&mut self, cycle: &Cycle<W>, note: Note) {
        if let Note::Ends(ending) = note {
            self.actions.push(Action::Done { cycle: CycleId(cycle.id.to_bits()), ending });
        }
    }

    fn probe(&mut self, _: &Cycle<W>, _: u32, _: Option<Span>) {
        self.actions.push(Action::Probe);
    }
}

impl<W> Client<W> {
    pub(crate) fn new(policy: Policy) -> Self {
        Self::of_group(vec![policy], Sizes::ONE)
    }

    /// Cycles that begin from now on follow the policy of `other`, and those under way keep theirs,
    /// but for the pace and the pool, which change for all. What the client has counted, it keeps.
    pub fn adopt(&mut self, mut other: Self, now: Duration) -> Vec<Action> {
        let (mut recorder, earlier) = (self.recorder(now, 0.0), self.policies.len() - 1);
        other.policies.iter().for_each(|policy| self.guards.provide_for(policy));
        self.policies.append(&mut other.policies);
        let latest = self.policies.len() - 1;
        self.switch(0, (earlier, latest), &mut recorder);
        if self.cycles.len() == 0 {
            self.policies.drain(..latest);
        }
        recorder.actions
    }

    fn recorder(&mut self, now: Duration, random: f64) -> Recorder {
        self.sent += 1;
        let random = if random >= 0.0 { random.min(1.0) } else { 0.0 };
        Recorder { now: Time::ZERO + now.into(), random, wire: self.sent, actions: Vec::new() }
    }

    /// Begins a cycle, and keeps `work` for as long as any of its requests may be asked for.
    pub fn begin(&mut self, work: W, now: Duration, random: f64) -> (CycleId, Vec<Action>) {
        self.begin_with_cost(work, 1.0, now, random)
    }

    /// The same, for a pace with `counts = "cost"`: each of its requests takes so many slots.
    pub fn begin_with_cost(
        &mut self,
        work: W,
        cost: f64,
        now: Duration,
        random: f64,
    ) -> (CycleId, Vec<Action>) {
        let (mut recorder, policy) = (self.recorder(now, random), self.policies.len() as u32 - 1);
        let terms = Terms { cost: Cost::of(cost), policy, ..Terms::of(0) };
        let cycle = self.start(work, terms, &mut recorder);
        (CycleId(cycle.to_bits()), recorder.actions)
    }

    /// What was given to [`begin`](Self::begin), until that cycle is over.
    pub fn work(&self, cycle: CycleId) -> Option<&W> {
        self.cycle(CycleHandle::from_bits(cycle.0)).map(|cycle| &cycle.work)
    }

    /// A request has ended. A second report of one, or one of a cancelled request, is ignored.
    pub fn on_reply(
        &mut self,
        request: RequestId,
        reply: Reply,
        now: Duration,
        random: f64,
    ) -> Vec<Action> {
        let (RequestId(CycleId(cycle), wire), mut recorder) = (request, self.recorder(now, random));
        self.hear((CycleHandle::from_bits(cycle), wire), reply.into(), false, &mut recorder);
        recorder.actions
    }

    /// A wait has ended. One that is no longer needed gives no action.
    pub fn on_timer(&mut self, cycle: CycleId, now: Duration, random: f64) -> Vec<Action> {
        let mut recorder = self.recorder(now, random);
        self.wake(CycleHandle::from_bits(cycle.0), &mut recorder);
        recorder.actions
    }

    /// The health endpoint has answered, or has failed to.
    pub fn on_probe(&mut self, is_healthy: bool, now: Duration, random: f64) {
        let Recorder { now, random, .. } = self.recorder(now, random);
        if let Some(breaker) = self.policies.last().and_then(|policy| policy.breaker) {
            self.guards.report((breaker.per, 0, 0), !is_healthy, now, || random);
        }
    }
}
