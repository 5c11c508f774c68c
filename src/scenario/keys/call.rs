//! The keys of a call's policy, which controllers, chained sources and consumers share.

use super::Type::*;
use super::{ANY, Key, Keys, Type, key};
use crate::scenario::{defaults, presets};

const STREAM: &[&str] = &["stream"];

#[rustfmt::skip]
pub(super) const CALL: Keys = &[&[
    key("target", Name(&["source", "queue"]), "The source or queue that it calls.").or_else("the only other one", defaults::only_target),
], POLICY];

#[rustfmt::skip]
pub(in crate::scenario) const POLICY: &[Key] = &[
    key("preset", Choice(presets::CLIENT_NAMES), "A real library's policy, as ordinary keys. Keys given beside it win."),
    key("timeout", Interval, "For each request, from its sending. The source is not told, and keeps working."),
    key("retry", Table(RETRY), "What follows a failed attempt. The defaults are Starmap's.").or("{}"),
    key("pace", Table(PACE), "The caller's own rate limit: each request first waits for a slot."),
    key("breaker", Table(BREAKER), "A circuit breaker for each instance, node or consumer that calls.").unless("schedule", STREAM),
    key("backup", Table(BACKUP), "Sends further copies of an attempt while none has answered. The first answer wins, even a failure.").unless("schedule", STREAM),
];

const FAILURES: Type = List(&Choice(&[
    "refused",
    "refused-with-hint",
    "error",
    "glitch",
    "fatal",
    "timeout",
    "unreachable",
    "conflict",
]));
const BACKOFFS: &[&str] = &[
    "decorrelated",
    "decorrelated-aws",
    "decorrelated-polly",
    "exponential",
    "fixed",
    "random",
    "none",
];
const NEVER: &[&str] = &["never"];

#[rustfmt::skip]
const RETRY: Keys = &[&[
    key("backoff", Choice(BACKOFFS), "How the waits are drawn.").or("decorrelated"),
    key("min_delay", Duration, "The first and least wait.").unless("backoff", &["none"]).or("1s"),
    key("max_delay", Duration, "The cap.").unless("backoff", &["none", "fixed"]).or("15m"),
    key("growth", Number(1.0, 1000.0), "The factor from one wait, or its upper bound, to the next.").with("backoff", &["decorrelated", "decorrelated-aws", "exponential"]).or_by("backoff", &[("exponential", "2")], "3"),
    key("jitter", Jitter, "Spreads each wait.").with("backoff", &["fixed", "exponential"]).or("none"),
    key("jitter_before_cap", Flag, "The cap comes last, so waits at the cap lose their jitter.").with("backoff", &["exponential"]).or("false"),
    key("first_delay", Duration, "The exact wait before the first retry.").with("backoff", &["fixed", "exponential"]),
    key("refused_min_delay", Duration, "Stands in for `min_delay` after a refusal.").with("backoff", &["fixed", "exponential"]),
    key("delay_step", Interval, "Waits are rounded down to this.").with("backoff", &["fixed", "exponential", "random"]).or("1ns"),
    key("max_retries", CountOrUnlimited(0), "Retries in one cycle, the first attempt not counted.").unless("schedule", STREAM).or_by("schedule", &[("replay", "0")], "3"),
    key("on", FAILURES, "The failures that are retried. Any other ends the cycle.").unless("schedule", STREAM).or(r#"["refused", "error", "glitch", "timeout", "unreachable", "conflict"]"#),
    key("at_once_on", FAILURES, "The failures that are retried with no wait.").or("[]"),
    key("hints", List(&Choice(&["retry-after", "reset"])), "The kinds of hint that it reads. Any other counts as none, for `refused-with-hint` too.").or(r#"["retry-after", "reset"]"#),
    key("not_before", Choice(&["always", "if-hinted", "never"]), "When a refusal is followed by a wait for its boundary instead of the backoff.").or_by("backoff", &[("decorrelated", "always")], "if-hinted"),
    key("not_before_jitter", Duration, "Up to this much is added to that wait.").unless("not_before", NEVER).or_by("backoff", &[("decorrelated", "5m")], "0s"),
    key("hint_stretch", Share, "Up to this share of the hint is added too.").unless("not_before", NEVER).or("0"),
    key("min_hint", Duration, "A shorter hint counts as none.").unless("not_before", NEVER).or("0s"),
    key("max_hint", Duration, "The longest hint that is taken as it is.").unless("not_before", NEVER),
    key("long_hint", Choice(&["clamp", "ignore"]), "A longer one is cut to `max_hint`, or counts as none.").unless("not_before", NEVER).or("clamp"),
    key("after_hint", Choice(&["advance", "hold", "restart"]), "A hinted wait becomes the backoff's previous wait, leaves the backoff as it was, or starts it afresh.").unless("not_before", NEVER).or_by("schedule", &[("stream", "hold")], "advance"),
    key("hint_over_backoff", Duration, "A hint can only lengthen the backoff's wait, and by at most this.").unless("not_before", NEVER),
    key("max_duration", Duration, "No retry once the cycle is older than this, judged before the wait.").unless("schedule", STREAM),
    key("max_elapsed", Duration, "No retry that would start when the cycle is older than this.").unless("schedule", STREAM),
    key("chain_stop", Flag, "Only one attempt when working for a retry or a backup from further up the chain.").unless("schedule", STREAM).or("false"),
    key("deadline_stop", Flag, "No retry that could not start before the deadline passed down.").unless("schedule", STREAM).or("false"),
    key("node", Choice(&["other", "same", "any"]), "Where a retry or a backup goes, against the node of the attempt before.").or("other"),
    key("connect_tries", Count(1, 100), "Tries at once on `unreachable`, inside one attempt and its timeout, spending no budget.").or("1"),
    key("budget", Table(BUDGET), "Bounds the retries and backups of each caller across its cycles.").unless("schedule", STREAM),
]];

const TOKENS: &[&str] = &["tokens"];
const AMOUNT: Type = Number(0.0, 1e6);

#[rustfmt::skip]
const BUDGET: Keys = &[&[
    key("kind", Choice(&["error-rate", "share", "tokens"]), "Kitex's two, over the last 10 s and from 10 attempts up; or a store of tokens.").required(),
    key("limit", Share, "No retry while this share of attempts failed (`error-rate`) or were retries (`share`).").unless("kind", TOKENS).or("10%"),
    key("charge", Choice(&["retries", "failures"]), "`retries` (AWS): a retry needs its cost, and gets it back if it succeeds. `failures` (gRPC): each retryable failure costs, and a retry needs more than half of `size`.").with("kind", TOKENS).or("retries"),
    key("size", AMOUNT, "The tokens at the start, and the most.").with("kind", TOKENS).or_by("charge", &[("failures", "10")], "500"),
    key("cost", AMOUNT, "What a retry or a failure costs.").with("kind", TOKENS).or_by("charge", &[("failures", "1")], "5"),
    key("refused_cost", AMOUNT, "The cost after a refusal, if it differs.").with("kind", TOKENS),
    key("timeout_cost", AMOUNT, "The cost after a timeout, if it differs.").with("kind", TOKENS),
    key("refund", AMOUNT, "What a success that cost nothing gives back.").with("kind", TOKENS).or_by("charge", &[("failures", "0.1")], "1"),
]];

#[rustfmt::skip]
const PACE: Keys = &[&[
    key("rate", Rate, "Slots.").required(),
    key("burst", Count(1, ANY), "Slots that can be saved up.").or("1"),
    key("per", Choice(&["instance", "key", "fleet"]), "Who shares the slots. For an onward call, `instance` is each node or consumer, and the others are all of them.").or("instance"),
]];

#[rustfmt::skip]
const BREAKER: Keys = &[&[
    key("trip", Choice(&["rate", "consecutive", "threshold"]), "It opens on a share of errors in the window, on errors in a row, or on a count of errors in the window.").or("rate"),
    key("errors", Count(1, ANY), "That count.").unless("trip", &["rate"]).required(),
    key("error_rate", Share, "That share.").with("trip", &["rate"]).or("50%"),
    key("min_samples", Count(1, ANY), "With fewer results in the window it stays closed.").with("trip", &["rate"]).or("200"),
    key("window", Interval, "How long a result counts.").unless("trip", &["consecutive"]).or("10s"),
    key("buckets", Count(1, 100_000), "Results expire in so many steps.").unless("trip", &["consecutive"]).or("100"),
    key("open_for", Duration, "From opening to the first probe.").or("5s"),
    key("open_growth", Number(1.0, 1000.0), "Multiplies that time at each failed probe, until it closes.").or("1"),
    key("open_max", Duration, "The cap on that growth."),
    key("open_jitter", Jitter, "Spreads each open time.").or("none"),
    key("probe_every", Duration, "Half-open, the least time between probes.").or("200ms"),
    key("probes", CountOrUnlimited(1), "Half-open, the most probes in flight.").or("unlimited"),
    key("close_after", Count(1, ANY), "The successes that close it.").or("2"),
    key("probe_health", Flag, "Half-open, it asks the health endpoint and still stops the work.").or("false"),
    key("fallback", Flag, "A cycle that it stops ends as a fallback, not a failure.").or("false"),
    key("per", Choice(&["source", "node"]), "With a breaker for each node, attempts go round the open ones, and stop only when all are open.").or("source"),
]];

#[rustfmt::skip]
const BACKUP: Keys = &[&[
    key("after", Duration, "The time from one copy to the next.").required(),
    key("count", Count(0, 100), "The most copies besides the first.").or("1"),
    key("cancel", Flag, "The losers are cancelled, one network delay after the first answer.").or("false"),
]];
