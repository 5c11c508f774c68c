//! The wide search: differential evolution, on one draw for each point.
//!
//! The best settings usually lie along the edge of a check. Steps that are differences between good
//! points follow such an edge, where steps along one axis cannot.

use super::ledger::{Draw, Ledger};
use super::ranking::Rank;
use super::space::Point;
use crate::random::Key;
use crate::scenario::Error;

/// The chance that a coordinate comes from the step, and not from the parent.
const CROSSOVER: f64 = 0.9;

/// A place in the unit cube, and how its point did.
type Member = (Vec<f64>, Rank);

/// The best points that it found, the best first. None if no point can be run.
pub(super) fn evolve(
    ledger: &mut Ledger<'_>,
    draw: Draw,
    tell: &dyn Fn(f64),
) -> Result<Vec<Point>, Error> {
    let axes = ledger.space.0.len();
    let choices = ledger.space.0.iter().filter(|it| it.numbers.is_none()).map(|it| it.labels.len());
    let (size, generations) = ((8 + 4 * axes).max(2 * choices.max().unwrap_or(0)), 4 + 4 * axes);
    let mut random = Key::new(draw.seed, 0).named("tune").draws();

    // A Latin hypercube, twice as large, so that each stretch of each axis is looked at.
    let strata = |_| {
        let mut own: Vec<_> = (0..2 * size)
            .map(|nth| (random.bits(), (nth as f64 + random.unit()) / (2 * size) as f64))
            .collect();
        own.sort_by_key(|(order, _)| *order);
        own
    };
    let columns: Vec<_> = (0..axes).map(strata).collect();
    let first = (0..2 * size).map(|nth| columns.iter().map(|own| own[nth].1).collect());
    let mut members =
        judge(ledger, draw, first.chain([vec![0.0; axes], vec![1.0; axes]]).collect())?;
    for generation in 0..=generations {
        tell(generation as f64 / generations as f64);
        members.sort_by(|a, b| a.1.order(&b.1));
        members.truncate(size);
        if generation == generations {
            break;
        }
        let child = |(parent, _): &Member| {
            let [elite, from, to] =
                [size / 4, size, size].map(|among| &members[random.below(among as u64) as usize].0);
            let stride = 0.4 + 0.5 * random.unit();
            let coordinate = |at: usize| {
                let moved = parent[at] + stride * (elite[at] - parent[at] + to[at] - from[at]);
                let is_choice = ledger.space.0[at].numbers.is_none();
                match random.unit() {
                    chance if chance > CROSSOVER && is_choice => random.unit(),
                    chance if chance > CROSSOVER => parent[at],
                    _ if is_choice => [parent, elite][random.below(2) as usize][at],
                    _ => moved.clamp(0.0, 1.0),
                }
            };
            (0..axes).map(coordinate).collect()
        };
        let children = members.iter().map(child).collect();
        for (parent, child) in members.iter_mut().zip(judge(ledger, draw, children)?) {
            if child.1 <= parent.1 {
                *parent = child;
            }
        }
    }
    let runnable = members.iter().filter(|(_, rank)| *rank < Rank::WORST);
    let points: indexmap::IndexSet<Point> = runnable.map(|(own, _)| ledger.space.at(own)).collect();
    Ok(points.into_iter().collect())
}

fn judge(ledger: &mut Ledger<'_>, draw: Draw, places: Vec<Vec<f64>>) -> Result<Vec<Member>, Error> {
    let (points, draws): (Vec<Point>, _) =
        (places.iter().map(|own| ledger.space.at(own)).collect(), [draw]);
    ledger.run(points.iter().map(|point| (point, &draws[..])))?;
    let rank = |point| {
        ledger.scores(point, &draws).map_or(Rank::WORST, |own| ledger.criteria.rank(&own, &own))
    };
    Ok(places.into_iter().zip(points.iter().map(rank)).collect())
}
