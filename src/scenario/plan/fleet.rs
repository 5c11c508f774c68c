//! Fleets, and the controllers that their instances run.

use std::sync::Arc;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::Call;
use crate::cost::Cost;
use crate::ids::{ControllerId, FleetId};
use crate::keys::{Row, Type, choices, keys};
use crate::random::{Costs, Delay};
use crate::scenario::MOST_INSTANCES;
use crate::scenario::curve::{Curve, Load, curve_keys};
use crate::scenario::input::{DateOrder, Replay};
use crate::scenario::roster::Roster;
use crate::time::{Epoch, Span, Time};

keys! {
    #[derive(Clone, Debug)]
    pub(crate) struct Fleet {
        pub(crate) name: String = Supplied,
        pub(crate) roster: Roster = flatten::<Roster>(),
        /// How many instances. With an inventory, its first so many.
        pub(crate) size: u32 = Count(1, MOST_INSTANCES)
            .or_else("required, or all of an inventory or log", FleetSize)
            .before("names"),
        /// The fleet booted long ago: no startup, streams open, data fresh and current at time 0.
        pub(crate) running: bool = Flag.or("false"),
        /// When the first instances boot.
        pub(crate) boot_at: Span = Duration.or("0s").unless("running", &["true"]),
        /// Each instance boots at a uniform random time in this span.
        pub(crate) boot_over: Span = Duration.or("0s").unless("running", &["true"]),
        /// Each wall clock is off by a fixed uniform amount within ± this. It moves wall-clock
        /// ticks and `reset` hints.
        pub(crate) clock_skew: Span = Duration.or("0s"),
        /// Every instance draws the same policy jitter, as with an unseeded generator.
        pub(crate) same_random: bool = Flag.or("false"),
    }
}

impl Fleet {
    /// How many instances a share of it is.
    pub(crate) fn count(&self, share: f64) -> u32 {
        (f64::from(self.size) * share).round() as u32
    }
}

keys! {
    #[derive(Clone, Debug)]
    pub(crate) struct Controller {
        pub(crate) name: String = Supplied,
        /// The fleet whose instances run it.
        pub(crate) fleet: FleetId = Name(&["fleet"]).or_else("the only one", OnlyFleet),
        pub(crate) schedule: Schedule = flatten::<Schedule>(),
        /// The CSV or server's log to replay. It may be gzipped.
        pub(in crate::scenario) _file: IgnoredAny =
            File.required().with("schedule", &["replay"]).before("time_spread"),
        /// The CSV's column of times.
        pub(in crate::scenario) _time_column: IgnoredAny =
            Text.or("time").with("schedule", &["replay"]).before("time_spread"),
        /// The CSV's column of instance names. Left out, the instances take turns.
        pub(in crate::scenario) _instance_column: IgnoredAny =
            Text.optional().with("schedule", &["replay"]).before("time_spread"),
        /// The CSV's column of costs.
        pub(in crate::scenario) _cost_column: IgnoredAny = Text
            .optional()
            .with("schedule", &["replay"])
            .instead_of("request_cost")
            .before("time_spread"),
        /// How the file writes a date such as 03/04/2026. Left out, one of its dates must tell.
        pub(in crate::scenario) _date_order: IgnoredAny =
            Choice(DateOrder::NAMES).optional().with("schedule", &["replay"]).before("time_spread"),
        /// Each tick comes later by a fresh uniform draw below this duration, or moves either way
        /// by up to this share of `interval`.
        pub(in crate::scenario) jitter: TickJitter =
            TickJitter.or("0s").unless("schedule", &["stream", "batch"]).named("tick_jitter"),
        /// The width of that draw, and how long before the tick it begins.
        pub(crate) tick_jitter: Span = Derived,
        pub(crate) tick_lead: Span = Derived,
        /// That draw is rounded down to this.
        pub(crate) tick_jitter_step: Span =
            Interval.or("1ns").unless("schedule", &["stream", "batch"]),
        /// After boot the controller waits its startup offset, which is less than this.
        pub(crate) startup_spread: Span = Duration
            .or_by("schedule", &[("stable-phase", "15m"), ("stream", "15m")], "0s")
            .unless("schedule", &["replay", "triggered"]),
        /// Whether it then runs a cycle.
        pub(crate) startup: Startup = Choice(Startup::NAMES)
            .or_by(
                "schedule",
                &[("stable-phase", "if-stale"), ("aligned", "never"), ("poisson", "never")],
                "always",
            )
            .unless("schedule", &["replay", "triggered", "batch"]),
        /// The source holds a request that finds no new version, with no worker, until a
        /// publication or for this long.
        pub(crate) long_poll: Option<Delay> = Delay.optional().unless("schedule", &["stream"]),
        /// Data this old is stale, for `if-stale` and in the chart of stale instances. By default a
        /// `long_poll` adds to the interval: its longest, or else four times its mean.
        pub(crate) stale_after: Option<Span> =
            Duration.or_else("1.5 × `interval`", StaleAfter).unless("schedule", &["stream"]),
        /// Requests in an attempt, one after another. The first failure fails the attempt.
        pub(crate) requests: u32 = Count(1, 100_000).or("1"),
        /// Used instead when the first request meets a version that the instance has not fetched
        /// whole.
        pub(crate) requests_on_change: Option<u32> = Count(1, 100_000)
            .or_else("`requests`", SameAs("requests"))
            .unless("schedule", &["stream"]),
        /// What each request costs. It is drawn once for a cycle, and passed down a chain.
        pub(crate) request_cost: Costs = Costs.or_unsaid("1").instead_of("cost_column"),
        /// Used instead when a request arrives to a version that the instance lacks. A pace still
        /// charges `request_cost`.
        pub(crate) request_cost_on_change: Option<Costs> =
            Costs.optional().unless("schedule", &["stream"]),
        /// An instance runs one cycle at a time, and a tick that finds it busy waits here.
        pub(crate) buffer: Option<Buffer> =
            Table(Buffer::keys()).optional().unless("schedule", &["stream", "once"]),
        /// Higher goes first. It is passed down a chain.
        pub(crate) priority: i32 = Priority.or("0"),
        /// A stream of the same fleet: ticks run only while it is failing.
        pub(crate) while_down: Option<ControllerId> =
            Name(&["controller"]).optional().unless("schedule", &["stream"]),
        pub(crate) call: Call = flatten::<Call>(),
        pub(crate) log: Option<Log> = Derived,
    }
}

impl Controller {
    /// Whether an instance can have several cycles at once.
    pub(crate) fn overlaps(&self) -> bool {
        self.schedule.is_dealt() && self.buffer.is_none()
    }

    /// Whether a request of it can cost anything but 1.
    pub(crate) fn has_costs(&self) -> bool {
        !self.request_cost.is_always_one()
            || self.request_cost_on_change.is_some()
            || self.log.as_ref().is_some_and(|log| !log.rows.costs.is_empty())
    }

    /// Of a request that meets no new version.
    pub(crate) fn mean_cost(&self) -> f64 {
        match self.log.as_ref().map_or(&[][..], |log| &log.rows.costs) {
            [] => self.request_cost.mean().number(),
            all => all.iter().map(|cost| cost.number()).sum::<f64>() / all.len() as f64,
        }
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(in crate::scenario) enum TickJitter {
    Later(Span),
    Around(f64),
}

impl Default for TickJitter {
    fn default() -> Self {
        Self::Later(Span::ZERO)
    }
}

keys! {
    #[derive(Clone, Copy, Debug)]
    pub(crate) struct Buffer {
        /// Waiting places in each instance, besides the running cycle. A full buffer drops the newest.
        pub(crate) size: u32 = CountOrUnlimited(0).or("unlimited"),
        /// A failed cycle's work returns to the buffer until the next tick. In a batch it returns
        /// to the jobs, at once.
        pub(crate) keep_failed: bool = Flag.or("false"),
    }
}

const INTERVAL: Row<false> =
    Type::Interval.required().instead_of("rate").about("The time between one instance's ticks.");

keys! {
    #[derive(Clone, Debug)]
    pub(crate) enum Schedule {
        /// When its cycles start.
        schedule = Choice(Self::NAMES).or("stable-phase");
        "stable-phase" => StablePhase { interval: Span = INTERVAL },
        "aligned" => Aligned {
            interval: Span = INTERVAL,
            /// Ticks come when Unix time mod `interval` equals this.
            offset: Span = Duration.or("0s"),
        },
        "ticker" => Ticker { interval: Span = INTERVAL },
        "sleep" => Sleep { interval: Span = INTERVAL },
        "once" => Once,
        /// It has one of the two.
        "poisson" => Poisson {
            interval: Option<Span> = INTERVAL,
            /// Arrivals of the whole fleet, each dealt to a random instance.
            rate: Option<Load> = RateOr(curve_keys()).optional().instead_of("interval").before("interval"),
        },
        "replay" => Replay {
            /// Scatters each row across this span, since coarse stamps invent bursts.
            time_spread: Span =
                Duration.or_else("1s for a log in whole seconds, else 0s", TimeSpread),
        },
        "triggered" => Triggered,
        "batch" => Batch {
            /// The cycles that the fleet works through. A free instance takes the next.
            jobs: u32 = Count(1, ANY).required().before("file"),
        },
        "stream" => Stream {
            /// A stream that was open this long forgets its backoff, and adds its startup offset to
            /// the first wait.
            healthy_after: Span = Duration.or("60s").before("preset"),
            /// A controller of the same fleet: an open stream starts a cycle of it at each
            /// publication.
            fetch_on_publish: Option<ControllerId> =
                Name(&["controller"]).optional().before("preset"),
            /// It also starts one when the stream opens and the instance is behind.
            fetch_on_open: bool = Flag.or("false").before("preset"),
        },
    }
}

impl Schedule {
    pub(crate) fn curve(&self) -> Option<&Curve> {
        match self {
            Self::Poisson { rate: Some(Load::Curve(curve)), .. } => Some(curve),
            _ => None,
        }
    }

    pub(crate) fn interval(&self) -> Option<Span> {
        match *self {
            Self::StablePhase { interval }
            | Self::Aligned { interval, .. }
            | Self::Ticker { interval }
            | Self::Sleep { interval } => Some(interval),
            _ => None,
        }
    }

    /// Ticks a second, for a whole fleet of `size`. Of a curve, it is the mean over the run.
    pub(crate) fn tick_rate(&self, size: u32) -> f64 {
        let each = |interval: Span| f64::from(size) / interval.as_secs();
        match self {
            Self::Poisson { rate: Some(rate), .. } => rate.per_second(),
            Self::Poisson { interval, .. } => interval.map_or(0.0, each),
            _ => self.interval().map_or(0.0, each),
        }
    }

    pub(crate) fn is_stream(&self) -> bool {
        matches!(self, Self::Stream { .. })
    }

    pub(crate) fn jobs(&self) -> Option<u32> {
        if let Self::Batch { jobs } = self { Some(*jobs) } else { None }
    }

    /// Whether the ticks are the whole fleet's, and each is dealt to an instance.
    pub(crate) fn is_dealt(&self) -> bool {
        matches!(self, Self::Poisson { .. } | Self::Replay { .. })
    }
}

choices! {
    #[derive(Default)]
    pub(crate) enum Startup {
        "always" => Always,
        #[default]
        "never" => Never,
        "if-stale" => IfStale,
    }
}

/// The rows that a controller replays.
#[derive(Clone, Debug)]
pub(crate) struct Log {
    pub(crate) rows: Arc<Replay>,
    /// The instance of the fleet for each name in the log; empty if the two are in one order.
    pub(crate) instances: Vec<u32>,
}

impl Log {
    /// When a row comes, unless that is before the run.
    pub(crate) fn time(&self, row: usize, start: Epoch) -> Option<Time> {
        let origin = if self.rows.absolute { start.0 } else { 0 };
        self.rows.arrivals.get(row)?.nanos.checked_sub(origin).map(Time)
    }

    /// Whose row it is, in a fleet of `size`.
    pub(crate) fn instance(&self, row: usize, size: u32) -> u32 {
        let client = self.rows.instances.as_ref().map(|_| self.rows.arrivals[row].instance);
        let listed = |client: u32| self.instances.get(client as usize).copied().unwrap_or(client);
        client.map_or((row % size as usize) as u32, listed)
    }

    pub(crate) fn cost(&self, row: usize) -> Option<Cost> {
        self.rows.costs.get(self.rows.arrivals.get(row)?.row as usize).copied()
    }

    /// The rows that fall within a run.
    pub(crate) fn rows_within(&self, start: Epoch, duration: Span) -> std::ops::Range<usize> {
        let origin = if self.rows.absolute { start.0 } else { 0 };
        let before = |nanos| self.rows.arrivals.partition_point(|arrival| arrival.nanos < nanos);
        before(origin)..before(origin + duration.0)
    }
}
