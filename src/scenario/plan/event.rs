//! What disturbs a run.

use serde::de::IgnoredAny;

use super::{Pool, Target};
use crate::ids::{ControllerId, FleetId, QueueId, SourceId};
use crate::keys::{Computed, Row, Type, choices, keys};
use crate::pacing::retry::UNLIMITED;
use crate::random::Delay;
use crate::time::{Span, Time};

keys! {
    #[derive(Clone, Debug)]
    pub(crate) struct Event {
        pub(crate) name: String = Supplied,
        /// When it begins.
        pub(crate) at: Span = Duration.required(),
        /// How long it goes on. Left out, it goes on to the end of the run.
        pub(crate) lasts: Option<Span> =
            Interval.optional().unless("kind", &["restart", "publish", "flush"]),
        /// Repeats it, counted from one beginning to the next.
        pub(crate) every: Option<Span> = Interval.optional(),
        /// The source that it hits.
        pub(in crate::scenario) source: Option<SourceId> = Name(&["source"])
            .or_else("the only one", EventSource)
            .with("kind", &["outage", "slowdown", "errors", "scale", "publish", "flush"])
            .instead_of("queue"),
        /// The queue that it hits. A broker that is out neither accepts nor delivers.
        pub(in crate::scenario) queue: Option<QueueId> = Name(&["queue"])
            .or_else("the only one", EventQueue)
            .with("kind", &["outage", "scale"])
            .instead_of("source"),
        pub(crate) effect: Effect = flatten::<Effect>(),
    }
}

const FACTOR: Row = Type::Number(0.0, 1e6)
    .required()
    .about("Multiplies the service time, with what `contention` and costs add to it (`slowdown`), or the Poisson rate (`surge`).");
const FLEET: Row = Type::Name(&["fleet"])
    .or_else("the only one", Computed::OnlyFleet)
    .about("The fleet that it hits.");
const SHARE: Row = Type::Share
    .or("100%")
    .about("How much of the fleet restarts or changes, or of the cache is emptied.");
const OVER: Row = Type::Duration.or("0s").about(
    "Each instance restarts, resumes after the pause, or changes at a uniform random time in this \
     span.",
);

keys! {
    #[derive(Clone, Debug)]
    pub(crate) enum Effect {
        /// What happens.
        kind = Choice(Self::NAMES).required().before("at");
        "outage" => Outage(Outage),
        "slowdown" => Slowdown { factor: f64 = FACTOR },
        "errors" => Errors {
            /// Replaces the source's `error_rate`.
            error_rate: f64 = Share.required(),
        },
        "surge" => Surge {
            /// The Poisson controller that surges.
            controller: ControllerId = Name(&["controller"]).or_else("the only one", OnlyPoisson),
            factor: f64 = FACTOR,
        },
        "restart" => Restart(Restart),
        "pause" => Pause { fleet: FleetId = FLEET, over: Span = OVER },
        "scale" => Scale(Scale),
        "change" => Change(Change),
        "publish" => Publish,
        "flush" => Flush { share: f64 = SHARE },
    }
}

keys! {
    #[derive(Clone, Debug)]
    pub(crate) struct Change {
        pub(crate) share: f64 = SHARE,
        pub(crate) over: Span = OVER,
        /// The settings that change, as a variant gives them.
        pub(in crate::scenario) _set: IgnoredAny = Partial.required(),
        pub(crate) subjects: Vec<Subject> = Derived,
    }
}

/// What has settings that can change: a controller, or a server with its onward call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Subject {
    Controller(ControllerId),
    Server(Target),
}

keys! {
    #[derive(Clone, Debug)]
    pub(crate) struct Outage {
        /// What a request that arrives during the outage meets.
        pub(crate) mode: OutageMode = Choice(OutageMode::NAMES).or("error"),
        /// The hint that comes with each refusal.
        pub(crate) retry_after: Option<Delay> = Delay.optional().with("mode", &["refuse"]),
        /// Only the first so many nodes are out.
        pub(crate) nodes_down: Option<u32> = Count(0, MILLION).optional(),
    }
}

choices! {
    pub(crate) enum OutageMode {
        "error" => Error,
        "refuse" => Refuse,
        "unreachable" => Unreachable,
        "hang" => Hang,
    }
}

keys! {
    #[derive(Clone, Copy, Debug)]
    pub(crate) struct Restart {
        pub(crate) fleet: FleetId = FLEET,
        pub(crate) share: f64 = SHARE,
        pub(crate) over: Span = OVER,
        /// From an instance's stop to its boot.
        pub(crate) down_for: Span = Duration.or("0s"),
        /// Whether the last success and the fetched version outlive the restart.
        pub(crate) state: KeptState = Choice(KeptState::NAMES).required(),
        /// Restarted instances get fresh random names, and so new phases.
        pub(crate) new_names: bool = Flag.or("false"),
    }
}

choices! {
    pub(crate) enum KeptState { "keep" => Keep, "lose" => Lose }
}

keys! {
    #[derive(Clone, Debug)]
    pub(crate) struct Scale {
        /// The source's workers on each node from now on.
        pub(crate) workers: Option<u32> = CountOrUnlimited(0).optional(),
        /// The source's nodes from now on. A removed node finishes what it holds.
        pub(crate) nodes: Option<u32> = Count(0, MILLION).optional(),
        /// The queue's pool that is scaled, if it has several.
        pub(crate) pool: Option<String> = Text.optional(),
        /// The pool's consumers from now on; 0 pauses it. A removed consumer finishes its message.
        pub(crate) consumers: Option<u32> = Count(0, MILLION).optional(),
    }
}

impl Outage {
    pub(crate) fn covers(&self, node: u32) -> bool {
        node < self.nodes_down.unwrap_or(UNLIMITED)
    }
}

impl Scale {
    pub(crate) fn is_of(&self, pool: &Pool) -> bool {
        self.pool.as_ref().is_none_or(|name| *name == pool.name)
    }
}

impl Event {
    pub(crate) fn target(&self) -> Option<Target> {
        self.source.map(Target::Source).or(self.queue.map(Target::Queue))
    }

    /// From its beginning to its end, if it has one.
    pub(crate) fn length(&self) -> Option<Span> {
        match self.effect {
            Effect::Restart(Restart { over, down_for, .. }) => Some(over + down_for),
            Effect::Pause { over, .. } | Effect::Change(Change { over, .. }) => {
                self.lasts.map(|lasts| lasts + over)
            }
            Effect::Flush { .. } => Some(Span::ZERO),
            _ => self.lasts,
        }
    }

    /// How many times it begins in a run.
    pub(crate) fn occurrences(&self, duration: Span) -> u64 {
        (duration - self.at).0.div_ceil(self.every.unwrap_or(Span::FOREVER).0)
    }

    /// The latest of its beginnings up to that time.
    pub(crate) fn latest_start(&self, time: Time) -> Option<Time> {
        let (first, every) = (Time::ZERO + self.at, self.every.unwrap_or(Span::FOREVER));
        (time >= first).then(|| first + (time - first).floor_to(every))
    }

    pub(crate) fn change(&self) -> Option<&Change> {
        if let Effect::Change(change) = &self.effect { Some(change) } else { None }
    }

    pub(crate) fn changes(&self, subject: Subject) -> bool {
        self.change().is_some_and(|change| change.subjects.contains(&subject))
    }

    pub(crate) fn kind(&self) -> &'static str {
        match self.effect {
            Effect::Outage(_) => "outage",
            Effect::Slowdown { .. } => "slowdown",
            Effect::Errors { .. } => "errors",
            Effect::Surge { .. } => "surge",
            Effect::Restart(_) => "restart",
            Effect::Pause { .. } => "pause",
            Effect::Scale(_) => "scale",
            Effect::Change(_) => "change",
            Effect::Publish => "publish",
            Effect::Flush { .. } => "flush",
        }
    }
}
