//! The search over one fault's sizes.
//!
//! A larger fault is not always worse, so it first looks at a ladder of sizes from the smallest up.
//! Only between the last that is survived and the first that is not does it bisect.

use std::cmp::Ordering;

use super::trial::{HARMLESS, Strike};
use super::verdict::{Ending, REPLICATIONS_IN_DOUBT, Verdict};
use crate::metrics::Doubt;
use crate::results::Obstacle;
use crate::scenario::Error;
use crate::scenario::sweep::next_multiple;
use crate::time::Span;

const SECONDS: [f64; 15] =
    [0.5, 1.0, 2.0, 3.0, 5.0, 10.0, 15.0, 20.0, 30.0, 45.0, 60.0, 90.0, 120.0, 180.0, 300.0];
const SHARES: [f64; 6] = [0.05, 0.1, 0.25, 0.5, 0.75, 1.0];
/// The bracket's ends are round to about this share of themselves.
const PRECISION: f64 = 0.04;
/// In seconds, or as a share.
const FINEST: f64 = 0.01;

/// The sizes that have had a verdict, rising.
#[derive(Default)]
pub(super) struct Bracket {
    judged: Vec<(f64, Verdict)>,
    /// From this size on, a verdict gets more replications.
    suspect: Option<f64>,
    /// A size well below the one survived that some replication did not come back from.
    pub(super) gradual_from: Option<f64>,
    /// Why the search could not go on.
    pub(super) obstacle: Option<Obstacle>,
}

impl Bracket {
    /// The largest below every size that was not survived.
    pub(super) fn survived(&self) -> Option<(f64, Verdict)> {
        self.judged.iter().take_while(|(_, verdict)| verdict.ending.is_back()).last().copied()
    }

    pub(super) fn not_survived(&self) -> Option<(f64, Verdict)> {
        self.judged.iter().find(|(_, verdict)| !verdict.ending.is_back()).copied()
    }

    pub(super) fn broken(&self) -> Option<(f64, Verdict)> {
        self.judged.iter().find(|(_, verdict)| matches!(verdict.ending, Ending::Lost(_))).copied()
    }

    /// The one that breaks sooner comes first, then the one that is known to survive less, and then the
    /// one that is slower to come back or has the higher peak.
    pub(super) fn by_margin(&self, other: &Self) -> Ordering {
        let breaks = |own: &Self| own.broken().map_or(f64::INFINITY, |it| it.0);
        let survives = |own: &Self| own.survived().map_or(-1.0, |it| it.0);
        let strain = |own: &Self| match own.survived()?.1.ending {
            Ending::Back { recovery_s, peak_rps } => Some((recovery_s, peak_rps)),
            _ => None,
        };
        breaks(self)
            .total_cmp(&breaks(other))
            .then(survives(self).total_cmp(&survives(other)))
            .then(strain(other).partial_cmp(&strain(self)).unwrap_or(Ordering::Equal))
    }

    /// The `required` length gets a verdict of its own, unless a shorter one breaks.
    pub(super) fn search(
        &mut self,
        strike: &Strike<'_>,
        (longest, required): (Span, Option<Span>),
        abreast: usize,
    ) -> Result<(), Error> {
        if strike.timing.is_failing {
            self.obstacle = Some(Obstacle::Unsteady);
            return Ok(());
        }
        // What follows a fault must be long enough to judge it.
        let room = strike.timing.end.map(|end| {
            (end - strike.timing.at.min(end)).scaled(1.0 / 3.0).floor_to(Span::millis(100))
        });
        let top = room.map_or(longest, |room| room.min(longest));
        let required = required.filter(|_| strike.fault.is_timed()).map(Span::as_secs);
        let ladder = if strike.fault.is_timed() {
            ladder(top, &strike.timing.ticks, required)
        } else {
            SHARES.to_vec()
        };
        let mut unclear = 0;
        for (nth, size) in ladder.iter().enumerate() {
            let is_needed = nth + 1 == ladder.len() || required == Some(*size);
            let looks_bad = !is_needed && !strike.look(*size, nth as u32)?;
            self.suspect = self.suspect.or(looks_bad.then_some(*size));
            if is_needed || looks_bad {
                match self.judge(strike, *size, abreast)? {
                    Ending::Back { .. } => {}
                    Ending::Unclear(_) if unclear < 2 => unclear += 1,
                    Ending::Lost(_) | Ending::Unclear(_) => break,
                }
            }
        }
        // A look proves nothing, so the rung below needs its verdict.
        while let Some(size) =
            self.rung_below(&ladder).or_else(|| self.middle(strike)).or_else(|| self.reopen())
        {
            self.judge(strike, size, abreast)?;
        }
        self.gradual_from = self.loss_well_below(strike)?;
        if self.survived().is_none() && self.not_survived().is_some() {
            match strike.judge(HARMLESS, false, abreast)? {
                verdict @ Verdict { ending: Ending::Back { .. }, .. } => {
                    self.judged.insert(0, (0.0, verdict))
                }
                // Attempts that are too few to show a return can still show a loss.
                Verdict {
                    ending: Ending::Unclear(Obstacle::Doubt(Doubt::FewAttempts)), ..
                } if self.broken().is_some() => {}
                Verdict { ending: Ending::Unclear(obstacle), .. } => {
                    (self.judged, self.obstacle) = (Vec::new(), Some(obstacle))
                }
                Verdict { ending: Ending::Lost(_), .. } => {
                    (self.judged, self.obstacle) = (Vec::new(), Some(Obstacle::Unsteady))
                }
            }
        } else if self.not_survived().is_none() && strike.fault.is_timed() && top < longest {
            self.obstacle = Some(Obstacle::LogEnds);
        }
        Ok(())
    }

    fn judge(&mut self, strike: &Strike<'_>, size: f64, abreast: usize) -> Result<Ending, Error> {
        let verdict = strike.judge(size, self.suspect.is_some_and(|own| own <= size), abreast)?;
        self.judged.insert(self.judged.partition_point(|it| it.0 < size), (size, verdict));
        Ok(verdict.ending)
    }

    fn gap(&self) -> Option<(f64, f64)> {
        Some((self.survived().map_or(0.0, |it| it.0), self.not_survived()?.0))
    }

    fn rung_below(&self, ladder: &[f64]) -> Option<f64> {
        let (low, high) = self.gap()?;
        ladder.iter().copied().rfind(|size| low < *size && *size < high)
    }

    /// A round size near the middle of the gap. Where a doubt begins is not worth finding.
    fn middle(&self, strike: &Strike<'_>) -> Option<f64> {
        let (low, high) = self.gap().filter(|gap| Some(gap.1) == self.broken().map(|it| it.0))?;
        let step = strike.scale().round_step((PRECISION * low).max(FINEST).max((high - low) / 8.0));
        let sizes =
            std::iter::successors(Some(low), |size| Some(next_multiple(*size, step))).skip(1);
        let sizes: Vec<f64> = sizes.take_while(|size| *size < high - 1e-6 * step).collect();
        sizes
            .get(sizes.len() / 2)
            .and_then(|size| strike.scale().read(&strike.scale().spell(*size)).ok())
    }

    /// The size survived just below a break is the answer, so ten replications do not settle it.
    fn reopen(&mut self) -> Option<f64> {
        self.broken()?;
        // One that was in doubt already has had all that it can get.
        let (size, _) = self.survived().filter(|(size, own)| {
            own.replications < REPLICATIONS_IN_DOUBT && self.suspect.is_none_or(|from| *size < from)
        })?;
        self.judged.retain(|it| it.0 != size);
        self.suspect = Some(size);
        Some(size)
    }

    /// Losses at the size survived may be a sharp edge or a long slope. It is a slope if any
    /// replication is lost at about two thirds of that size too, as those same ones most likely are.
    fn loss_well_below(&self, strike: &Strike<'_>) -> Result<Option<f64>, Error> {
        let Some((low, verdict)) = self.survived() else { return Ok(None) };
        let scale = strike.scale();
        let round = next_multiple(0.6 * low, scale.round_step((0.05 * low).max(FINEST)));
        let Some(size) = scale.read(&scale.spell(round)).ok().filter(|size| *size <= 0.8 * low)
        else {
            return Ok(None);
        };
        let lost: Vec<u32> = verdict.lost().collect();
        let others = (1..=verdict.replications).filter(|it| !lost.is_empty() && !lost.contains(it));
        for number in lost.iter().copied().chain(others) {
            if let (Ending::Lost(_), _) = strike.replicate(size, number)? {
                return Ok(Some(size));
            }
        }
        Ok(None)
    }
}

fn ladder(top: Span, ticks: &[Span], required: Option<f64>) -> Vec<f64> {
    let top = top.as_secs();
    let beyond =
        std::iter::successors(Some(600.0), |size| Some(2.0 * size)).take_while(|size| *size < top);
    let all = SECONDS
        .into_iter()
        .chain(beyond)
        .chain(ticks.iter().map(|tick| tick.as_secs()))
        .chain(required);
    let mut sizes: Vec<f64> = all.chain([top]).filter(|size| 0.0 < *size && *size <= top).collect();
    sizes.sort_by(f64::total_cmp);
    sizes.dedup();
    sizes
}
