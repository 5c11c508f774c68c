//! The close search: the points around the leader race it, and most drop out after a run or two.

use super::ledger::{Draw, Ledger};
use super::ranking::{Rank, Score};
use super::space::{Point, moved};
use crate::scenario::Error;

/// So many challengers run at a time. It is fixed, so that threads change no answer.
const ABREAST: usize = 2;
const MOST_MOVES_FOR_AN_AXIS: usize = 8;
const MOST_TIES: usize = 8;
const PAIRS_FOR_AN_AXIS: usize = 3;

/// The leader, and the draws on which it leads.
pub(super) struct Climb {
    pub(super) leader: Point,
    pub(super) draws: Vec<Draw>,
    /// Each challenger gets at least so many.
    pub(super) screening: usize,
}

impl Climb {
    /// Moves on until nothing near the leader beats it. The `outsiders` get a try too.
    pub(super) fn go(
        &mut self,
        ledger: &mut Ledger<'_>,
        mut outsiders: Vec<Point>,
    ) -> Result<(), Error> {
        let axes = ledger.space.0.len();
        for _ in 0..MOST_MOVES_FOR_AN_AXIS * (axes + 1) {
            ledger.run([(&self.leader, &self.draws[..])])?;
            let Some(scores) = self.hardest_first(ledger) else { break };
            let moves: Vec<Vec<Point>> =
                (0..axes).map(|axis| ledger.space.neighbours(&self.leader, axis)).collect();
            let screen = &self.draws[..self.screening.min(scores.len())];
            ledger.run(moves.iter().flatten().map(|point| (point, screen)))?;
            let pairs = pairs(ledger, &moves, screen, &scores);
            let field = moves.into_iter().flatten().chain(pairs).chain(outsiders.drain(..));
            match self.race(ledger, field.collect(), &scores)? {
                Some(winner) => self.leader = winner,
                None => break,
            }
        }
        Ok(())
    }

    /// By how much the leader misses the checks.
    pub(super) fn excess(&self, ledger: &Ledger<'_>) -> f64 {
        ledger
            .scores(&self.leader, &self.draws)
            .map_or(Rank::WORST, |own| ledger.criteria.rank(&own, &own))
            .excess
    }

    /// The draws that bring the leader nearest to a bound will be the first to fail a bolder point.
    /// Gives its scores in that order.
    fn hardest_first(&mut self, ledger: &Ledger<'_>) -> Option<Vec<Score>> {
        let scores = ledger.scores(&self.leader, &self.draws)?;
        let checks = ledger.criteria.checks.iter().enumerate().filter(|(_, check)| !check.of_mean);
        let worst_of = |(check, _)| {
            let all =
                scores.iter().zip(&self.draws).map(|(score, draw)| (score.excesses[check], *draw));
            all.reduce(|worst, next| if next.0 > worst.0 { next } else { worst })
        };
        let mut hardest: Vec<(f64, Draw)> = checks.filter_map(worst_of).collect();
        hardest.sort_by(|a, b| b.0.total_cmp(&a.0));
        self.draws
            .sort_by_key(|draw| hardest.iter().position(|it| it.1 == *draw).unwrap_or(usize::MAX));
        ledger.scores(&self.leader, &self.draws)
    }

    /// The most promising get more draws, until one has had them all and still beats the leader.
    fn race(
        &self,
        ledger: &mut Ledger<'_>,
        field: indexmap::IndexSet<Point>,
        leader: &[Score],
    ) -> Result<Option<Point>, Error> {
        let all = self.draws.len();
        let mut field: Vec<(Point, usize)> =
            field.into_iter().map(|point| (point, self.screening.min(all))).collect();
        loop {
            ledger.run(field.iter().map(|(point, count)| (point, &self.draws[..*count])))?;
            let still_in = |(point, count): (Point, usize)| {
                let rank =
                    ledger.criteria.rank(&ledger.scores(&point, &self.draws[..count])?, leader);
                let to_beat = ledger.criteria.rank(&leader[..count], leader);
                // A small step often changes no count in the first few runs.
                let may_yet = rank == to_beat && self.screening > 1 && count < all.min(MOST_TIES);
                (rank.beats(to_beat) || may_yet).then_some((rank, (point, count)))
            };
            let mut ranked: Vec<_> = field.into_iter().filter_map(still_in).collect();
            ranked.sort_by(|a, b| a.0.order(&b.0));
            field = ranked.into_iter().map(|(_, own)| own).collect();
            let winner = field.iter().find(|(_, count)| *count == all);
            if winner.is_some() || field.is_empty() {
                return Ok(winner.map(|(point, _)| point.clone()));
            }
            // Once the favourite is well on its way, a rival's runs would mostly be wasted.
            let abreast = if field[0].1 >= 4 * ABREAST { 1 } else { ABREAST };
            field.iter_mut().take(abreast).for_each(|(_, count)| *count = all.min(2 * *count));
        }
    }
}

/// The moves along two axes that promise most, as where one buys the room that the other needs.
fn pairs(
    ledger: &Ledger<'_>,
    moves: &[Vec<Point>],
    screen: &[Draw],
    leader: &[Score],
) -> Vec<Point> {
    let all =
        moves.iter().enumerate().flat_map(|(axis, own)| own.iter().map(move |point| (axis, point)));
    let all: Vec<_> = all
        .filter_map(|(axis, point)| Some((axis, point, ledger.scores(point, screen)?)))
        .collect();
    let to_beat = ledger.criteria.rank(&leader[..screen.len()], leader);
    let mut promising = Vec::new();
    for (first, one, its) in &all {
        for (second, other, others) in all.iter().filter(|(second, ..)| second > first) {
            let both = leader
                .iter()
                .zip(its)
                .zip(others)
                .map(|((own, one), other)| own.after_both(one, other));
            let rank = ledger.criteria.rank(&both.collect::<Vec<_>>(), leader);
            promising
                .extend(rank.beats(to_beat).then(|| (rank, moved(one, *second, other[*second]))));
        }
    }
    promising.sort_by(|a, b| a.0.order(&b.0));
    promising.into_iter().take(PAIRS_FOR_AN_AXIS * moves.len()).map(|(_, point)| point).collect()
}
