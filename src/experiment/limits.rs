//! The limits on work and memory: refused beforehand where they can be estimated, else when reached.

use bytesize::ByteSize;

use crate::scenario::{BASELINE, Error, Variant, grouped, input_bytes};
use crate::sim::{self, Halt, Usage};
use crate::time::{Span, Time};

pub(super) const MOST_RUNS: u64 = 1_000_000;

/// Of one run; runs in parallel share the memory.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub(crate) requests: u64,
    pub(crate) bytes: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { requests: 10_000_000_000, bytes: available_bytes() / 2 }
    }
}

/// A module cannot ask how much there is. It can address 4 GiB, and never gives any back.
#[cfg(target_family = "wasm")]
fn available_bytes() -> u64 {
    2 << 30
}

#[cfg(not(target_family = "wasm"))]
fn available_bytes() -> u64 {
    let mut system = sysinfo::System::new();
    system.refresh_memory();
    // A container's use includes its page cache, so only its size says anything.
    let container =
        system.cgroup_limits().map(|limits| limits.total_memory.saturating_sub(limits.rss));
    let bounds = [Some(system.available_memory()), container].into_iter().chain(process_limits());
    bounds.flatten().filter(|bytes| *bytes > 0).min().unwrap_or(u64::MAX)
}

#[cfg(unix)]
fn process_limits() -> [Option<u64>; 2] {
    use rustix::process::{Resource, getrlimit};
    [Resource::As, Resource::Data].map(|resource| getrlimit(resource).current)
}

#[cfg(not(any(unix, target_family = "wasm")))]
fn process_limits() -> [Option<u64>; 0] {
    []
}

fn named(error: Error, variant: &Variant) -> Error {
    if variant.name == BASELINE { error } else { error.in_variant(&variant.name) }
}

impl Limits {
    /// The first `detailed` variants keep their time series.
    pub(super) fn admit(self, variants: &[Variant], detailed: usize) -> Result<(), Error> {
        let runs = |variant: &Variant| u64::from(variant.plan.replications);
        admit_runs(variants.iter().map(runs).sum())?;
        let values: u64 = variants
            .iter()
            .map(|variant| runs(variant) * (variant.metrics.len() as u64 + 20))
            .sum();
        self.admit_bytes(
            values * size_of::<Option<f64>>() as u64,
            "the table of results",
            "use fewer replications",
        )?;
        let inputs = input_bytes(variants);
        variants.iter().enumerate().try_for_each(|(index, variant)| {
            self.admit_run(variant, index < detailed, inputs).map_err(|error| named(error, variant))
        })
    }

    fn admit_run(self, variant: &Variant, detailed: bool, inputs: u64) -> Result<(), Error> {
        let work = variant.plan.work();
        if work.total() > self.requests as f64 {
            let count = match work.total() {
                ..1e15 => format!("about {}", grouped(work.total() as u64)),
                _ => "over 10^15".to_owned(),
            };
            let cause = format!(
                "a run would make {count} requests, mostly {}; the limit is {}",
                work.mostly,
                grouped(self.requests)
            );
            return Err(Error::new(cause).help("ask for less, or raise --max-requests".to_owned()));
        }
        let fix = "use fewer instances, nodes or time-series rows";
        let what = if inputs > 0 { "a run with its input files" } else { "a run" };
        self.admit_bytes(sim::footprint(&variant.plan, detailed).saturating_add(inputs), what, fix)
    }

    pub(super) fn admit_bytes(self, bytes: u64, what: &str, fix: &str) -> Result<(), Error> {
        if bytes <= self.bytes {
            return Ok(());
        }
        let cause = format!(
            "{what} would need about {} of memory; the limit is {}",
            size(bytes),
            size(self.bytes)
        );
        Err(Error::new(cause).help(format!("{fix}, or raise --max-memory")))
    }

    pub(super) fn judge(self, usage: Usage) -> Result<(), Halt> {
        if usage.requests > self.requests {
            Err(Halt::Requests(usage.now))
        } else if usage.bytes > self.bytes {
            Err(Halt::Memory(usage.now))
        } else {
            Ok(())
        }
    }

    /// Whether endless retries, at their pace between two readings, would pass the limit.
    pub(super) fn judge_storm(self, earlier: Usage, usage: Usage) -> Result<(), Halt> {
        let pace = (usage.endless - earlier.endless) as f64 / (usage.now - earlier.now).as_secs();
        let to_come = pace * (usage.undisturbed_until - usage.now).as_secs();
        let passes = usage.requests as f64 + to_come > self.requests as f64;
        if passes { Err(Halt::Storm(usage.now)) } else { Ok(()) }
    }

    pub(super) fn explain(self, halt: Halt, variant: &Variant) -> Error {
        let clock = |time: Time| time.elapsed().floor_to(Span::millis(1));
        let (cause, fix) = match halt {
            Halt::Loops { caller, at } => {
                let plan = &variant.plan;
                let path = plan
                    .callers()
                    .find(|own| own.id == caller)
                    .map(|caller| plan.caller_path(caller))
                    .unwrap_or_default();
                let cause =
                    format!("{path} retries in a loop at {} without time advancing", clock(at));
                (
                    cause,
                    "give its retries a delay, or bound `max_retries`. An attempt takes no time if its target has no `network` time, or if it fails unsent at a `channel` or a `pool`",
                )
            }
            Halt::Spins { controller, at } => (
                format!(
                    "the failed jobs of controller.{} come round in a loop at {} without time advancing",
                    variant.plan.controllers[controller].name,
                    clock(at)
                ),
                "with `keep_failed` a cycle must take time to fail: give it a retry with a delay. An attempt takes no time if its target has no `network` time, or if a breaker, a `throttle`, a `channel` or a `pool` stops it",
            ),
            Halt::Requests(at) => (
                format!(
                    "a run passed the limit of {} requests by {}",
                    grouped(self.requests),
                    clock(at)
                ),
                "look for retries without end, or raise --max-requests",
            ),
            Halt::Storm(at) => (
                format!(
                    "retries without end come so fast by {} that a run would pass the limit of {} requests",
                    clock(at),
                    grouped(self.requests)
                ),
                "give the retries a longer delay, bound `max_retries`, or raise --max-requests",
            ),
            Halt::Memory(at) => (
                format!(
                    "a run outgrew the memory limit of {} by {}: too much is in flight or waiting at once",
                    size(self.bytes),
                    clock(at)
                ),
                "bound the backlog, spread the herd, shorten the run, or raise --max-memory",
            ),
            Halt::Stopped => ("the run was stopped".to_owned(), "run it again"),
        };
        named(Error::new(cause).help(fix.to_owned()), variant)
    }
}

pub(super) fn admit_runs(runs: u64) -> Result<(), Error> {
    if runs <= MOST_RUNS {
        return Ok(());
    }
    let count = if runs == u64::MAX { "too many".to_owned() } else { grouped(runs) };
    let cause = format!("this experiment has {count} runs; the limit is {}", grouped(MOST_RUNS));
    Err(Error::new(cause).help("use fewer values in the grid, or fewer replications".to_owned()))
}

pub(crate) fn size(bytes: u64) -> String {
    ByteSize(bytes).display().si().to_string()
}
