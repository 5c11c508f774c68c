//! One fault of one size, run until the design has come back or plainly will not.

use rayon::prelude::*;

use super::timing::Timing;
use crate::experiment::Runner;
use crate::metrics::{Doubt, Harm, MetricKind, Owner, Recovered};
use crate::results::{Fault, Obstacle};
use crate::scenario::sweep::Scale;
use crate::scenario::{BASELINE, Document, Error, Setting, Variant};
use crate::time::Span;

pub(super) const EVENT: &str = "stress";
/// A design survives if at most one of so many does not come back.
const REPLICATIONS: u32 = 10;
/// Ten let a design through that fails one run in three once in ten times, so a doubt gets more.
const REPLICATIONS_IN_DOUBT: u32 = 30;
/// A run that still drains is given up at so many times the length that would show a collapse.
const MOST_STRETCH: u64 = 32;

/// The size of a fault that does nothing.
pub(super) const HARMLESS: f64 = 1e-9;

pub(super) struct Strike<'a> {
    pub(super) runner: &'a Runner<'a>,
    /// Without events or checks.
    pub(super) document: &'a Document,
    pub(super) timing: &'a Timing,
    pub(super) seed: u64,
    pub(super) fault: Fault,
    pub(super) target: &'a str,
}

#[derive(Clone, Copy)]
pub(super) enum Ending {
    Back { recovery_s: f64, peak_rps: Option<f64> },
    Lost(Harm),
    Unclear(Obstacle),
}

#[derive(Clone, Copy)]
pub(super) struct Verdict {
    pub(super) ending: Ending,
    /// How long the runs must be to show it, and how many.
    pub(super) duration: Span,
    pub(super) replications: u32,
}

impl Ending {
    pub(super) fn is_back(self) -> bool {
        matches!(self, Self::Back { .. })
    }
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

    /// A quick look, on a replication that no verdict uses.
    pub(super) fn look(&self, size: f64, nth: u32) -> Result<bool, Error> {
        Ok(self.replicate(size, REPLICATIONS_IN_DOUBT + 1 + nth)?.0.is_back())
    }

    /// `is_in_doubt` if a fault no larger is known to have broken a replication. It stops once
    /// over a tenth are lost. Those that other threads ran beyond that count for nothing.
    pub(super) fn judge(
        &self,
        size: f64,
        is_in_doubt: bool,
        abreast: usize,
    ) -> Result<Verdict, Error> {
        let mut seen: Vec<(Ending, Span)> = Vec::new();
        let verdict = |ending, seen: &[(Ending, Span)], replications| Verdict {
            ending,
            duration: seen.iter().map(|it| it.1).max().unwrap_or_default(),
            replications,
        };
        let is_lost = |it: &&(Ending, Span)| matches!(it.0, Ending::Lost(_));
        for replications in [REPLICATIONS, REPLICATIONS_IN_DOUBT] {
            let allowed = replications as usize / 10;
            for wave in Vec::from_iter(seen.len() as u32 + 1..=replications).chunks(abreast) {
                let runs = wave.par_iter().map(|number| self.replicate(size, *number));
                for run in runs.collect::<Vec<_>>() {
                    let (ending, duration) = run?;
                    seen.push((ending, duration));
                    let lost = seen.iter().filter(is_lost).count();
                    let unclear = seen.iter().filter(|it| !it.0.is_back()).count() - lost;
                    if lost > allowed || unclear > 2 * allowed {
                        return Ok(verdict(ending, &seen, replications));
                    }
                }
            }
            let back = seen.iter().filter(|it| it.0.is_back()).count();
            let is_clear = !is_in_doubt && !seen.iter().any(|it| is_lost(&it));
            if is_clear || back + allowed < seen.len() {
                break;
            }
        }
        let unclear = seen.iter().map(|it| it.0).find(|it| matches!(it, Ending::Unclear(_)));
        let back: Vec<(f64, Option<f64>)> = seen
            .iter()
            .filter_map(|it| {
                if let Ending::Back { recovery_s, peak_rps } = it.0 {
                    Some((recovery_s, peak_rps))
                } else {
                    None
                }
            })
            .collect();
        let count = back.len() as f64;
        let mean = Ending::Back {
            recovery_s: back.iter().map(|it| it.0).sum::<f64>() / count,
            peak_rps: back.iter().map(|it| it.1).sum::<Option<f64>>().map(|sum| sum / count),
        };
        let ending = unclear.filter(|_| back.len() + seen.len() / 10 < seen.len()).unwrap_or(mean);
        Ok(verdict(ending, &seen, seen.len() as u32))
    }

    /// A longer run begins as the shorter one did, so each try only adds to what was seen.
    fn replicate(&self, size: f64, number: u32) -> Result<(Ending, Span), Error> {
        let ends = self.timing.at + self.length(size);
        let (mut after, plainly) = self.timing.aftermaths(self.length(size));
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
            let (ending, longer) = match recovered {
                Recovered::After(time) => (
                    Ending::Back {
                        recovery_s: time.as_secs(),
                        peak_rps: self.peak(&variant, &run.values),
                    },
                    None,
                ),
                Recovered::Never(Harm::Hung) if self.timing.never_gives_up => {
                    (Ending::Lost(Harm::Hung), None)
                }
                Recovered::Never(harm) => {
                    (Ending::Lost(harm), (after < plainly).then_some(plainly))
                }
                Recovered::Unknown(Doubt::RunEnds { more }) => {
                    let needed = after + more.unwrap_or_default().scaled(1.5);
                    let doubt = Obstacle::Doubt(Doubt::RunEnds { more: None });
                    (Ending::Unclear(doubt), Some(needed.clamp(after.times(2), after.times(16))))
                }
                Recovered::Unknown(doubt) => (
                    Ending::Unclear(Obstacle::Doubt(doubt)),
                    (doubt == Doubt::FewAttempts && after < plainly).then_some(plainly),
                ),
            };
            match longer
                .filter(|_| self.timing.end.is_none() && after < plainly.times(MOST_STRETCH))
            {
                Some(longer) => after = longer,
                None => return Ok((ending, duration)),
            }
        }
    }

    /// At the source that is struck, or else at the busiest.
    fn peak(&self, variant: &Variant, values: &[Option<f64>]) -> Option<f64> {
        let strikes_source = matches!(self.fault, Fault::Outage | Fault::Hang | Fault::Slowdown);
        let peaks = variant.metrics.iter().zip(values).filter(|(metric, _)| {
            metric.kind == MetricKind::PeakRps
                && matches!(&metric.owner, Owner::Source(name) if !strikes_source || **name == *self.target)
        });
        peaks.filter_map(|(_, value)| *value).reduce(f64::max)
    }
}
