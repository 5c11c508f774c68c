//! The keys at the top of a file, and those of events.

use super::Type::*;
use super::fleet::{CONTROLLER, FLEET};
use super::server::{QUEUE, SOURCE};
use super::{Keys, MILLION, key};
use crate::scenario::defaults;

/// A key's default may depend on those before it, which is why the clock comes last.
#[rustfmt::skip]
pub(in crate::scenario) const TOP: Keys = &[&[
    key("version", Count(1, 1), "The version of the scenario format.").or("1"),
    key("title", Text, "Heads the report.").or_else("the file's name", defaults::title),
    key("description", Text, "Shown under the title.").or("\"\""),
    key("seed", Seed, "Changes every random draw.").or("1"),
    key("replications", Count(1, MILLION), "How many times the scenario runs, each with other draws.").or("10"),
    key("checks", List(&Text), "Bounds on metrics, such as \"peak_rps <= 40\" or \"mean(success_rate) >= 99.9%\".").or("[]"),
    key("controller", Named(CONTROLLER), "What each instance of a fleet does, and when."),
    key("fleet", Named(FLEET), "A number of like instances."),
    key("source", Named(SOURCE), "A service that takes requests."),
    key("queue", Named(QUEUE), "A broker with competing consumers."),
    key("event", Named(EVENT), "Something that disturbs the run."),
    key("start", Timestamp, "The wall clock at time 0.").or_else("2026-01-01T00:00:00Z, or a log's start", defaults::start),
    key("duration", Interval, "The length of the run. Nothing at or after its end counts.").or_else("required, or a log's length", defaults::duration),
    key("warmup", Duration, "Requests that arrive, and cycles and messages that start, before this are not measured.").or("0s"),
    key("resolution", Interval, "The step of the time series.").or_else("a round step that gives at most 2,000 rows", defaults::resolution),
    key("peak_windows", List(&Interval), "Windows whose peaks are measured besides 1 s and 1 min. `peak_100ms` is measured even if it is not listed.").or("[\"100ms\"]"),
    key("collision_window", Interval, "Requests of two instances collide when they arrive less than this apart.").or("10ms"),
]];

#[rustfmt::skip]
const EVENT: Keys = &[&[
    key("kind", Choice(&["outage", "slowdown", "errors", "surge", "restart", "pause", "scale"]), "What happens.").required(),
    key("at", Duration, "When it begins.").required(),
    key("lasts", Interval, "How long it goes on. Left out, it goes on to the end of the run.").unless("kind", &["restart"]),
    key("every", Interval, "Repeats it, counted from one beginning to the next."),
    key("source", Name(&["source"]), "The source that it hits.").with("kind", &["outage", "slowdown", "errors", "scale"]).instead_of("queue").or_else("the only one", defaults::event_source),
    key("queue", Name(&["queue"]), "The queue that it hits. A broker that is out neither accepts nor delivers.").with("kind", &["outage", "scale"]).instead_of("source").or_else("the only one", defaults::event_queue),
    key("mode", Choice(&["error", "refuse", "unreachable", "hang"]), "What a request that arrives during the outage meets.").with("kind", &["outage"]).or("error"),
    key("retry_after", Delay, "The hint that comes with each refusal.").with("kind", &["outage"]).with("mode", &["refuse"]),
    key("nodes_down", Count(0, MILLION), "Only the first so many nodes are out.").with("kind", &["outage"]),
    key("factor", Number(0.0, 1e6), "Multiplies the service time (`slowdown`) or the Poisson rate (`surge`).").with("kind", &["slowdown", "surge"]).required(),
    key("error_rate", Share, "Replaces the source's `error_rate`.").with("kind", &["errors"]).required(),
    key("controller", Name(&["controller"]), "The Poisson controller that surges.").with("kind", &["surge"]).or_else("the only one", defaults::poisson_controller),
    key("fleet", Name(&["fleet"]), "The fleet that it hits.").with("kind", &["restart", "pause"]).or_else("the only one", defaults::only_fleet),
    key("share", Share, "How much of the fleet restarts.").with("kind", &["restart"]).or("100%"),
    key("over", Duration, "Each instance restarts, or resumes after the pause, at a uniform random time in this span.").with("kind", &["restart", "pause"]).or("0s"),
    key("down_for", Duration, "From an instance's stop to its boot.").with("kind", &["restart"]).or("0s"),
    key("state", Choice(&["keep", "lose"]), "Whether the last success and the fetched version outlive the restart.").with("kind", &["restart"]).required(),
    key("new_names", Flag, "Restarted instances get fresh random names, and so new phases.").with("kind", &["restart"]).or("false"),
    key("workers", CountOrUnlimited(0), "The source's workers on each node from now on.").with("kind", &["scale"]),
    key("nodes", Count(0, MILLION), "The source's nodes from now on. A removed node finishes what it holds.").with("kind", &["scale"]),
    key("pool", Text, "The queue's pool that is scaled, if it has several.").with("kind", &["scale"]),
    key("consumers", Count(0, MILLION), "The pool's consumers from now on; 0 pauses it. A removed consumer finishes its message.").with("kind", &["scale"]),
]];
