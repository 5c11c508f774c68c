//! Whether a design survives one fault, from as few replications as settle it.

use rayon::prelude::*;

use crate::metrics::Harm;
use crate::results::Obstacle;
use crate::scenario::Error;
use crate::time::Span;

/// A design survives if at most one of so many does not come back.
pub(super) const REPLICATIONS: u32 = 10;
/// Ten let a design through that fails one run in three once in ten times, so a doubt gets more.
pub(super) const REPLICATIONS_IN_DOUBT: u32 = 30;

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
    /// A bit for each replication that ran and did not come back.
    lost: u32,
}

impl Ending {
    pub(super) fn is_back(self) -> bool {
        matches!(self, Self::Back { .. })
    }
}

impl Verdict {
    /// The replications that did not come back.
    pub(super) fn lost(self) -> impl Iterator<Item = u32> {
        (1..=self.replications).filter(move |number| self.lost >> (number - 1) & 1 == 1)
    }

    /// It stops once over a tenth are lost. Those that other threads ran beyond that count for nothing.
    pub(super) fn of(
        replicate: impl Fn(u32) -> Result<(Ending, Span), Error> + Sync,
        is_in_doubt: bool,
        abreast: usize,
    ) -> Result<Self, Error> {
        let mut seen: Vec<(Ending, Span)> = Vec::new();
        let is_lost = |it: &&(Ending, Span)| matches!(it.0, Ending::Lost(_));
        let verdict = |ending, seen: &[(Ending, Span)], replications| Verdict {
            ending,
            duration: seen.iter().map(|it| it.1).max().unwrap_or_default(),
            replications,
            lost: seen.iter().zip(0..).filter(|it| is_lost(&it.0)).map(|it| 1 << it.1).sum(),
        };
        for replications in [REPLICATIONS, REPLICATIONS_IN_DOUBT] {
            let allowed = replications as usize / 10;
            for wave in Vec::from_iter(seen.len() as u32 + 1..=replications).chunks(abreast) {
                let runs = wave.par_iter().map(|number| replicate(*number));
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
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether it survives, and of how many replications.
    fn judged(lost: &[u32], is_in_doubt: bool) -> (bool, u32) {
        let back = Ending::Back { recovery_s: 0.0, peak_rps: None };
        let ending =
            |number| if lost.contains(&number) { Ending::Lost(Harm::Collapse) } else { back };
        let [alone, abreast] = [1, 7].map(|abreast| {
            let found =
                Verdict::of(|number| Ok((ending(number), Span::SECOND)), is_in_doubt, abreast);
            found.map(|own| (own.ending.is_back(), own.replications)).unwrap()
        });
        assert_eq!(alone, abreast);
        alone
    }

    #[test]
    fn ten_replications_settle_a_clear_case() {
        assert_eq!(judged(&[11, 12, 13, 14], false), (true, 10));
        assert_eq!(judged(&[3, 10], false), (false, 10));
    }

    #[test]
    fn a_doubt_gets_thirty_of_which_three_may_be_lost() {
        assert_eq!(judged(&[3, 11, 30], false), (true, 30));
        assert_eq!(judged(&[3, 11, 12, 30], false), (false, 30));
        assert_eq!(judged(&[11, 12, 13], true), (true, 30));
        assert_eq!(judged(&[11, 12, 13, 14], true), (false, 30));
    }
}
