//! The keys of fleets and their controllers.

use super::Type::*;
use super::call::POLICY;
use super::{Keys, key};
use crate::scenario::{MOST_INSTANCES, defaults};

#[rustfmt::skip]
pub(super) const FLEET: Keys = &[&[
    key("names_file", File, "An inventory: one name a line, or a CSV with `names_column`.").instead_of("names"),
    key("names_column", Text, "The inventory's column of names."),
    key("keys_column", Text, "The inventory's column of tokens or addresses. Fleets share the keys that are named alike.").instead_of("keys"),
    key("size", Count(1, MOST_INSTANCES), "How many instances. With an inventory, its first so many.").or_else("required, or all of an inventory or log", defaults::fleet_size),
    key("names", Text, "The pattern of instance names: `{random}` is 16 hex digits, fresh in each replication; `{n}` and `{n:05}` count from 1. With neither, all are clones.").instead_of("names_file").or("\"{random}\""),
    key("keys", Count(1, MOST_INSTANCES), "Tokens or addresses that the fleet shares. Instance n uses key (n − 1) mod `keys`.").instead_of("keys_column").or("1"),
    key("running", Flag, "The fleet booted long ago: no startup, streams open, data fresh and current at time 0.").or("false"),
    key("boot_at", Duration, "When the first instances boot.").unless("running", &["true"]).or("0s"),
    key("boot_over", Duration, "Each instance boots at a uniform random time in this span.").unless("running", &["true"]).or("0s"),
    key("clock_skew", Duration, "Each wall clock is off by a fixed uniform amount within ± this. It moves wall-clock ticks and `reset` hints.").or("0s"),
    key("same_random", Flag, "Every instance draws the same policy jitter, as with an unseeded generator.").or("false"),
]];

const SCHEDULES: &[&str] = &[
    "stable-phase",
    "aligned",
    "ticker",
    "sleep",
    "once",
    "poisson",
    "replay",
    "triggered",
    "stream",
];
const PERIODIC: &[&str] = &["stable-phase", "aligned", "ticker", "sleep", "poisson"];

#[rustfmt::skip]
pub(super) const CONTROLLER: Keys = &[&[
    key("fleet", Name(&["fleet"]), "The fleet whose instances run it.").or_else("the only one", defaults::only_fleet),
    key("target", Name(&["source", "queue"]), "The source or queue that it calls.").or_else("the only one", defaults::only_target),
    key("schedule", Choice(SCHEDULES), "When its cycles start.").or("stable-phase"),
    key("rate", Rate, "Arrivals of the whole fleet, each dealt to a random instance.").with("schedule", &["poisson"]).instead_of("interval"),
    key("interval", Interval, "The time between one instance's ticks.").with("schedule", PERIODIC).instead_of("rate").required(),
    key("offset", Duration, "Ticks come when Unix time mod `interval` equals this.").with("schedule", &["aligned"]).or("0s"),
    key("file", File, "The CSV or access log to replay.").with("schedule", &["replay"]).required(),
    key("time_column", Text, "The CSV's column of times.").with("schedule", &["replay"]).or("time"),
    key("instance_column", Text, "The CSV's column of instance names. Left out, the instances take turns.").with("schedule", &["replay"]),
    key("time_spread", Duration, "Scatters each row across this span, since coarse stamps invent bursts.").with("schedule", &["replay"]).or_else("1s for a log in whole seconds, else 0s", defaults::time_spread),
    key("tick_jitter", Duration, "Each tick comes later by a fresh uniform draw below this.").unless("schedule", &["stream"]).or("0s"),
    key("tick_jitter_step", Interval, "That draw is rounded down to this.").unless("schedule", &["stream"]).or("1ns"),
    key("startup_spread", Duration, "After boot the controller waits its startup offset, which is less than this.").unless("schedule", &["replay", "triggered"]).or_by("schedule", &[("stable-phase", "15m"), ("stream", "15m")], "0s"),
    key("startup", Choice(&["always", "never", "if-stale"]), "Whether it then runs a cycle.").unless("schedule", &["replay", "triggered"]).or_by("schedule", &[("stable-phase", "if-stale"), ("aligned", "never"), ("poisson", "never")], "always"),
    key("stale_after", Duration, "Data this old is stale, for `if-stale` and in the chart of stale instances.").unless("schedule", &["stream"]).or_else("1.5 × `interval`", defaults::stale_after),
    key("requests", Count(1, 100_000), "Requests in an attempt, one after another. The first failure fails the attempt.").or("1"),
    key("requests_on_change", Count(1, 100_000), "Used instead when the first request meets a version that the instance has not fetched whole.").unless("schedule", &["stream"]).or_else("`requests`", defaults::requests),
    key("deadline", Interval, "Ends a cycle as failed at this age, and is passed down a chain.").unless("schedule", &["stream"]),
    key("priority", Priority, "Higher goes first. It is passed down a chain.").or("0"),
    key("while_down", Name(&["controller"]), "A stream of the same fleet: ticks run only while it is failing.").unless("schedule", &["stream"]),
    key("healthy_after", Duration, "A stream that was open this long forgets its backoff, and adds its startup offset to the first wait.").with("schedule", &["stream"]).or("60s"),
    key("fetch_on_publish", Name(&["controller"]), "A controller of the same fleet: an open stream starts a cycle of it at each publication.").with("schedule", &["stream"]),
    key("fetch_on_open", Flag, "It also starts one when the stream opens and the instance is behind.").with("schedule", &["stream"]).or("false"),
], POLICY];
