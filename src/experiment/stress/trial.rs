//! One fault of one size, run until the design has come back or plainly will not.

use std::collections::BTreeMap;
use std::sync::Mutex;

use super::survey::counts_requests;
use super::timing::Timing;
use super::verdict::{Ending, REPLICATIONS, REPLICATIONS_IN_DOUBT, Verdict};
use crate::experiment::Runner;
use crate::metrics::{Doubt, Harm, MetricKind, Owner, Recovered};
use crate::results::{Fault, Obstacle};
use crate::scenario::sweep::Scale;
use crate::scenario::{BASELINE, Document, Error, Setting, Variant};
use crate::time::Span;

pub(super) const EVENT: &str = "stress";
/// A run that still drains is given up at so many times the length that would show a collapse.
const MOST_STRETCH: u64 = 32;
/// Near full load a backlog wanders, and can seem stuck. Where nothing fails, so that no retry
/// can be what holds it up, it gets so many times longer. So do callers that adapt.
const STRETCH_OF_A_SLOW_RETURN: u64 = 16;
/// Retries against a spent quota look like a collapse. A real one grows, so it gets less.
const STRETCH_OF_A_DEBT: u64 = 4;
/// The calm after a long trouble may have had too few attempts so far.
const STRETCH_TO_PROVE_A_CALM: u64 = 4;
/// This times a few intervals is no whole number of them.
const OFF_BEAT: f64 = 1.19;

/// The size of a fault that does nothing.
pub(super) const HARMLESS: f64 = 1e-9;

pub(super) struct Strike<'a> {
    pub(super) runner: &'a Runner<'a>,
    /// Without checks, or any event but `publish`.
    pub(super) document: &'a Document,
    pub(super) timing: &'a Timing,
    pub(super) seed: u64,
    pub(super) fault: Fault,
    pub(super) target: &'a str,
    /// By the bits of a size and by replication, since a size may be judged again.
    pub(super) known: Mutex<BTreeMap<(u64, u32), (Ending, Span)>>,
}

impl Strike<'_> {
    pub(super) fn scale(&self) -> Scale {
        if self.fault.is_timed() { Scale::Duration } else { Scale::Share }
    }

    fn length(&self, size: f64) -> Span {
        if self.fault.is_timed() { Span::from_secs(size) } else { Span::ZERO }
    }

    /// The scenario on the seed of the verdicts.
    pub(super) fn scenario(
        &self,
        name: &str,
        size: f64,
        (duration, replications): (Span, u32),
        more: &[Setting],
    ) -> Result<Variant, Error> {
        let (target, at) = (toml::Value::from(self.target), self.timing.at);
        let keys = match self.fault {
            // Even the shortest outage would cut streams and long polls.
            Fault::Outage | Fault::Hang if size == HARMLESS => {
                format!("kind = 'slowdown', factor = 1, source = {target}, lasts")
            }
            Fault::Outage => format!("kind = 'outage', source = {target}, lasts"),
            Fault::Hang => format!("kind = 'outage', mode = 'hang', source = {target}, lasts"),
            Fault::Slowdown => {
                format!("kind = 'slowdown', factor = {}, source = {target}, lasts", Fault::SLOWDOWN)
            }
            Fault::Surge => {
                format!("kind = 'surge', factor = {}, controller = {target}, lasts", Fault::SURGE)
            }
            Fault::Restart => format!("kind = 'restart', state = 'lose', fleet = {target}, share"),
            Fault::Flush => format!("kind = 'flush', source = {target}, share"),
        };
        let own = [
            (
                &format!("event.{EVENT}")[..],
                format!("{{ at = '{at}', {keys} = '{}' }}", self.scale().spell(size)),
            ),
            ("seed", self.seed.wrapping_add(1).to_string()),
            ("replications", replications.to_string()),
            ("warmup", self.timing.warmup.to_string()),
            ("duration", duration.to_string()),
        ]
        .map(|(path, value)| Setting::new("stress", path, value));
        self.document.with(name, &[&own, more].concat())
    }

    /// A quick look, on a replication that no verdict uses. It does not wait for late harm, which the
    /// verdict on a larger fault finds.
    pub(super) fn look(&self, size: f64, nth: u32) -> Result<bool, Error> {
        Ok(self.simulate(size, REPLICATIONS_IN_DOUBT + 1 + nth, Span::ZERO)?.0.is_back())
    }

    /// `is_in_doubt` if a fault no larger is known to have broken a replication.
    pub(super) fn judge(
        &self,
        size: f64,
        is_in_doubt: bool,
        abreast: usize,
    ) -> Result<Verdict, Error> {
        Verdict::of(|number| self.replicate(size, number), is_in_doubt, abreast)
    }

    /// The requests that a fault of this length adds to a run. None if the run is refused.
    pub(super) fn surplus(&self, length: Span) -> Option<f64> {
        let duration = self.timing.at + length + self.timing.aftermaths(length).0;
        let variant = self.scenario(BASELINE, length.as_secs(), (duration, 1), &[]).ok()?;
        let run = self.runner.run_one(&variant, 1).ok()?;
        let all = variant.metrics.iter().zip(&run.values).filter(|(id, _)| counts_requests(id));
        let requests: f64 = all.filter_map(|(_, value)| *value).sum();
        Some(requests - self.timing.requests_per_s * (duration - self.timing.warmup).as_secs())
    }

    pub(super) fn replicate(&self, size: f64, number: u32) -> Result<(Ending, Span), Error> {
        let key = (size.to_bits(), number);
        if let Some(known) = self.known.lock().ok().and_then(|all| all.get(&key).copied()) {
            return Ok(known);
        }
        let mut found = self.simulate(size, number, self.timing.vigil)?;
        // Late trouble that comes without the fault too takes nothing from a return before it.
        if matches!(found.0, Ending::Unclear(Obstacle::Doubt(Doubt::TroubleAnyway)))
            && self.timing.aftermaths(self.length(size)).0 < self.timing.vigil
        {
            found = Some(self.simulate(size, number, Span::ZERO)?)
                .filter(|early| early.0.is_back())
                .unwrap_or(found);
        }
        if let Ok(mut all) = self.known.lock() {
            all.insert(key, found);
        }
        Ok(found)
    }

    /// It is watched for at least `vigil` after the fault. A longer run begins as the shorter one did,
    /// so each try only adds to what was seen.
    fn simulate(&self, size: f64, number: u32, vigil: Span) -> Result<(Ending, Span), Error> {
        let ends = self.timing.at + self.length(size);
        let (first, plainly) = self.timing.aftermaths(self.length(size));
        let most = plainly.max(self.timing.shed_by).times(MOST_STRETCH);
        let (mut after, mut is_off_beat) = (first.max(vigil), false);
        loop {
            let duration =
                self.timing.end.unwrap_or((ends + after).ceil_to(Span::SECOND).min(Span::LONGEST));
            let variant = self.scenario(BASELINE, size, (duration, REPLICATIONS), &[])?;
            let Ok(run) = self.runner.run_one(&variant, number) else {
                return self
                    .runner
                    .go_on()
                    .map(|()| (Ending::Unclear(Obstacle::TooLarge), duration));
            };
            let recovered =
                run.recoveries.first().map_or(Recovered::Unknown(Doubt::OutlastsRun), |it| it.1);
            let longer_until =
                |enough| (after < enough).then_some(after.times(4).clamp(plainly, enough));
            let (ending, longer) = match recovered {
                Recovered::After(time) => (
                    Ending::Back {
                        recovery_s: time.as_secs(),
                        peak_rps: self.peak(&variant, &run.values),
                    },
                    self.timing.vigil_after(time, after).filter(|_| !vigil.is_zero()),
                ),
                Recovered::Never(harm) => {
                    // Callers that hang are all that such a fault leaves behind.
                    let hangs = self.fault == Fault::Hang && self.timing.never_gives_up;
                    let owes = self.timing.has_quota && harm != Harm::Collapse;
                    let is_slow = !hangs
                        && (self.timing.creeps_back || owes || only_waits(&variant, &run.values));
                    let enough = plainly.times(match (is_slow, self.timing.has_quota && !hangs) {
                        (true, _) => STRETCH_OF_A_SLOW_RETURN,
                        (false, true) => STRETCH_OF_A_DEBT,
                        (false, false) => 1,
                    });
                    let enough = if hangs { enough } else { enough.max(self.timing.shed_by) };
                    (Ending::Lost(if hangs { Harm::Hung } else { harm }), longer_until(enough))
                }
                Recovered::Unknown(Doubt::RunEnds { more }) => {
                    let needed = after + more.unwrap_or_default().scaled(1.5);
                    let doubt = Obstacle::Doubt(Doubt::RunEnds { more: None });
                    (Ending::Unclear(doubt), Some(needed.clamp(after.times(2), after.times(16))))
                }
                // A run of whole intervals ends within a herd, which may be all the trouble.
                Recovered::Unknown(doubt @ Doubt::TroubleAnyway) if !is_off_beat => {
                    is_off_beat = true;
                    (Ending::Unclear(Obstacle::Doubt(doubt)), Some(after.scaled(OFF_BEAT)))
                }
                // The control run's backlog wanders too, and may be up just as this run ends.
                Recovered::Unknown(doubt @ Doubt::TroubleAnyway)
                    if only_waits(&variant, &run.values) =>
                {
                    let enough = plainly.times(STRETCH_OF_A_SLOW_RETURN);
                    (Ending::Unclear(Obstacle::Doubt(doubt)), longer_until(enough))
                }
                Recovered::Unknown(doubt) => {
                    let enough = plainly.max(self.timing.fetches) + self.timing.start_spread;
                    let stretch = if self.timing.creeps_back {
                        STRETCH_OF_A_SLOW_RETURN
                    } else {
                        STRETCH_TO_PROVE_A_CALM
                    };
                    let enough = enough.max(plainly.times(stretch));
                    let longer = longer_until(enough).filter(|_| doubt == Doubt::FewAttempts);
                    (Ending::Unclear(Obstacle::Doubt(doubt)), longer)
                }
            };
            match longer.filter(|_| self.timing.end.is_none() && after < most) {
                Some(longer) => after = longer,
                None => return Ok((ending, duration)),
            }
        }
    }

    /// From the fault on, at the source that is struck, or else at the busiest.
    fn peak(&self, variant: &Variant, values: &[Option<f64>]) -> Option<f64> {
        let strikes_source = matches!(self.fault, Fault::Outage | Fault::Hang | Fault::Slowdown);
        let peaks = variant.metrics.iter().zip(values).filter(|(metric, _)| {
            metric.kind == MetricKind::PeakRps
                && matches!(&metric.owner, Owner::EventSource { event, source } if **event == *EVENT && (!strikes_source || **source == *self.target))
        });
        peaks.filter_map(|(_, value)| *value).reduce(f64::max)
    }
}

/// Whether a backlog formed, and no request timed out, was refused or was served twice.
fn only_waits(variant: &Variant, values: &[Option<f64>]) -> bool {
    use MetricKind::*;
    let seen = variant.metrics.iter().zip(values).filter(|(_, value)| **value > Some(0.0));
    let has = |kinds: &[MetricKind]| seen.clone().any(|(metric, _)| kinds.contains(&metric.kind));
    has(&[PeakBacklog]) && !has(&[Timeouts, Refused, Duplicates])
}
