//! The keys of sources, queues and their delays.

use super::Type::*;
use super::call::CALL;
use super::{ANY, Keys, MILLION, key};
use crate::scenario::{defaults, presets};

#[rustfmt::skip]
pub(in crate::scenario) const DELAY: Keys = &[&[
    key("kind", Choice(&["uniform", "exponential", "normal", "lognormal", "bimodal", "percentiles"]), "The distribution. `percentiles` takes any of `p0` to `p100`, `p999` and `p9999`; it is linear between them and flat beyond them.").required(),
    key("min", Duration, "The least value.").with("kind", &["uniform"]).required(),
    key("max", Duration, "Values are below this.").with("kind", &["uniform"]).required(),
    key("mean", Duration, "The mean.").with("kind", &["exponential", "normal"]).required(),
    key("sd", Duration, "The standard deviation. A negative draw counts by its absolute value.").with("kind", &["normal"]).required(),
    key("median", Interval, "The median.").with("kind", &["lognormal"]).required(),
    key("p99", Interval, "The 99th percentile.").with("kind", &["lognormal"]).required(),
    key("fast", Duration, "The usual value.").with("kind", &["bimodal"]).required(),
    key("slow", Duration, "The other value.").with("kind", &["bimodal"]).required(),
    key("slow_share", Share, "How often it is the other.").with("kind", &["bimodal"]).required(),
]];

#[rustfmt::skip]
pub(super) const SOURCE: Keys = &[&[
    key("preset", Choice(presets::SERVER_NAMES), "A real API's limits, as ordinary keys. Keys given beside it win."),
    key("identity", Text, "The third field of the phase hash.").or_else("its name", defaults::own_name),
    key("network", Delay, "One way. It is drawn for each request and again for its reply.").or("10ms"),
    key("service_time", Delay, "How long a request holds a worker.").or("0s"),
    key("contention", Duration, "Added to the service time for each request in service on the node, itself included, when it starts.").or("0s"),
    key("nodes", Count(1, MILLION), "Servers behind the source's name.").or("1"),
    key("balance", Choice(&["round-robin", "random", "least-busy"]), "How a node is picked, when the attempt is sent.").or("round-robin"),
    key("workers", CountOrUnlimited(0), "Requests in service at once, on each node.").or("unlimited"),
    key("error_rate", Share, "Requests that fail after their service, as a busy fault.").or("0"),
    key("glitch_rate", Share, "Those that fail with a rare fault, worth retrying at once.").or("0"),
    key("fatal_rate", Share, "Those that fail in a way that no retry mends.").or("0"),
    key("publish_every", Interval, "The version rises at each multiple of this after time 0."),
    key("conflicts", Flag, "An attempt's last request fails if another attempt's succeeded since this attempt's first arrived.").or("false"),
    key("limit", Named(LIMIT), "Every limit must admit a request. A refused one is charged to none, and the latest boundary gives the hint."),
    key("backlog", Table(BACKLOG), "Where requests wait for a worker, on each node.").or("{}"),
    key("call", Table(CALL), "After its service time each request calls onward, holding its worker, and fails as an error if that fails."),
    key("health", Table(HEALTH), "Checks that take failing nodes out of rotation."),
]];

const NGINX: &[&str] = &["nginx"];

#[rustfmt::skip]
const LIMIT: Keys = &[&[
    key("kind", Choice(&["token-bucket", "fixed-window", "sliding-window", "nginx", "concurrency"]), "The rule.").required(),
    key("rate", Rate, "What it admits.").with("kind", &["token-bucket", "nginx"]).required(),
    key("rate", Quota, "What it admits. The period is the window.").with("kind", &["fixed-window", "sliding-window"]).required(),
    key("burst", Count(1, ANY), "The bucket's size. It starts full.").with("kind", &["token-bucket"]).or("1"),
    key("burst", Count(0, ANY), "The excess that `limit_req` admits.").with("kind", NGINX).or("0"),
    key("nodelay", Flag, "The excess is served at once.").with("kind", NGINX).or("false"),
    key("delay", Count(0, ANY), "So much of the excess is served at once, and the rest is held to the rate.").with("kind", NGINX).unless("nodelay", &["true"]).or("0"),
    key("align", Choice(&["clock", "first-request"]), "Windows follow Unix time, or open with the first request after the last one ended.").with("kind", &["fixed-window"]).or("clock"),
    key("exact", Flag, "A log of every request, in place of the weighted count of two windows.").with("kind", &["sliding-window"]).or("false"),
    key("max", Count(0, ANY), "Requests admitted and not yet answered.").with("kind", &["concurrency"]).required(),
    key("per", Choice(&["source", "node", "key", "instance"]), "Who shares the allowance. In an onward call each node or consumer is an instance, and all have one key.").or("source"),
    key("hint", Choice(&["retry-after", "reset", "none"]), "A wait counted from the reply's receipt, an instant on the wall clock, or nothing.").or_by("kind", &[("nginx", "none"), ("concurrency", "none")], "retry-after"),
    key("rounding", Choice(&["up", "down", "exact"]), "Of hints, to whole seconds.").unless("hint", &["none"]).or("up"),
    key("hint_jitter", Duration, "Up to this much is added to each hint, before rounding.").unless("hint", &["none"]).or("0s"),
    key("fleets", List(&Name(&["fleet"])), "It applies only to these fleets. Left out, to every caller."),
    key("penalty", Duration, "A refusal locks its scope out for this long. Refusals in that time do not lengthen it."),
    key("free_unchanged", Flag, "A poll that finds no new version must be admitted, but is not charged.").unless("kind", &["concurrency"]).or("false"),
]];

const PRIORITY: &[&str] = &["priority"];

#[rustfmt::skip]
const BACKLOG: Keys = &[&[
    key("size", CountOrUnlimited(0), "Waiting places. A full backlog refuses.").or("unlimited"),
    key("order", Choice(&["fifo", "lifo", "priority"]), "Who is next.").or("fifo"),
    key("aging", Interval, "A request gains a level of priority each time that it has waited this long.").with("order", PRIORITY),
    key("drop_expired", Flag, "A request whose timeout or deadline has passed is dropped when its turn comes.").or("false"),
    key("retry_after", Delay, "The hint that comes with a full backlog's refusal."),
]];

#[rustfmt::skip]
const HEALTH: Keys = &[&[
    key("interval", Interval, "Every node is checked at each multiple of this, from time 0.").required(),
    key("timeout", Interval, "A check that takes this long fails.").or_else("`interval`", defaults::interval),
    key("down_after", Count(1, 10_000), "Failures in a row that take a node out.").or("3"),
    key("up_after", Count(1, 10_000), "Passes in a row that bring it back.").or("1"),
    key("deep", Flag, "A check goes through the backlog, a worker and `call`. A shallow one meets only the network and outages.").or("false"),
    key("by", Choice(&["balancer", "instances"]), "Who checks. Instances each check for themselves, and their checks count as requests.").or("balancer"),
    key("panic_below", Share, "With a smaller share of healthy nodes, all nodes get traffic.").or("50%"),
]];

#[rustfmt::skip]
pub(super) const QUEUE: Keys = &[&[
    key("consumers", Count(0, MILLION), "Competing consumers.").instead_of("pool").or("1"),
    key("service_time", Delay, "A consumer's work on one delivery.").required(),
    key("network", Delay, "One way between a producer and the broker.").or("0s"),
    key("order", Choice(&["priority", "fifo", "weighted"]), "Who is next. Within a priority it is always the oldest.").or("priority"),
    key("aging", Interval, "A message gains a level of priority each time that it has waited this long.").with("order", PRIORITY),
    key("preempt", Flag, "A higher priority interrupts the service of a lower one, which keeps its place and later resumes.").with("order", PRIORITY).or("false"),
    key("weights", Weights, "Each priority's share of the deliveries, as in `{ 1 = 3, 0 = 1 }`.").with("order", &["weighted"]).required(),
    key("size", CountOrUnlimited(0), "Waiting places. A full queue refuses new messages, but takes back those that return.").or("unlimited"),
    key("sessions", Flag, "One instance's messages run in order, one at a time.").or("false"),
    key("partitions", Count(1, MILLION), "Instance n sends to partition (n − 1) mod this.").or("1"),
    key("partition_rate", QuotaOrUnlimited, "Each partition refuses beyond this, in fixed windows of its period. A count below 1 lengthens the window: `0.5/s` is `1/2s`.").or("unlimited"),
    key("lease", Interval, "A message that is not finished within this is delivered again, even while its consumer still works.").or("30s"),
    key("lease_renew", Duration, "A live consumer renews its lease, up to this long after the delivery."),
    key("max_deliveries", Count(1, 10_000), "After so many, an unfinished message is a dead letter.").or("10"),
    key("poison_rate", Share, "Messages that fail after every service.").or("0"),
    key("redeliver_after", Duration, "A message that failed, or whose call did, returns after this.").or("0s"),
    key("crash_rate", Share, "Deliveries whose consumer crashes, at a random point of the service. The message is hidden until its lease ends.").or("0"),
    key("restart_after", Duration, "A crashed consumer is away for this long.").or("0s"),
    key("poll_every", Interval, "An idle consumer finds a message only when it polls. Left out, messages are pushed."),
    key("pool", Named(POOL), "Consumers for some priorities only.").instead_of("consumers"),
    key("autoscale", Table(AUTOSCALE), "Sizes each pool by the messages that wait for it."),
    key("call", Table(CALL), "After its service time each delivery calls onward. A failed call returns the message."),
]];

#[rustfmt::skip]
const POOL: Keys = &[&[
    key("consumers", Count(0, MILLION), "Competing consumers.").or("1"),
    key("priorities", List(&Priority), "The priorities that they serve.").required(),
]];

#[rustfmt::skip]
const AUTOSCALE: Keys = &[&[
    key("min", Count(0, MILLION), "The fewest consumers.").or("1"),
    key("max", Count(1, MILLION), "The most.").required(),
    key("backlog_per_consumer", Number(1e-3, 1e9), "It wants one consumer for so many waiting messages.").required(),
    key("every", Interval, "The time between its decisions.").or("15s"),
    key("startup", Duration, "A new consumer starts work after this.").or("0s"),
    key("down_after", Duration, "It removes consumers only when it has wanted fewer for this long.").or("0s"),
]];
