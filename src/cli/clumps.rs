//! Whether phases crowd together more than chance explains.

use statrs::distribution::{Binomial, DiscreteCDF};

use crate::time::Span;

/// Random phases show a clump about once in so many inventories.
const INVENTORIES_PER_FALSE_ALARM: f64 = 1000.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Clump {
    pub(super) count: usize,
    pub(super) from: Span,
    pub(super) width: Span,
    /// How many an even spread would put there.
    pub(super) expected: f64,
}

/// The least likely crowding among `phases`, which lie on a circle as long as `period`.
pub(super) fn worst_clump(mut phases: Vec<Span>, period: Span) -> Option<Clump> {
    phases.sort_unstable();
    let (total, others) = (phases.len(), phases.len().checked_sub(1)? as u64);
    let widths = [
        Span::millis(10),
        Span::millis(100),
        Span::SECOND,
        Span::secs(10),
        Span::secs(60),
        Span(period.0 / 10),
    ];
    let judged = widths.into_iter().filter(|width| !width.is_zero() && *width < period).filter_map(
        |width| {
            let before = |end: Span| phases.partition_point(|phase| *phase < end);
            let inside = |(index, from): (usize, &Span)| {
                (before(*from + width) + before(*from + width - period) - index, *from)
            };
            let (count, from) = phases.iter().enumerate().map(inside).max()?;
            let share = width.as_secs() / period.as_secs();
            // Each phase opens a window, which some of the others fall into.
            let chance =
                Binomial::new(share, others).ok()?.sf(count.checked_sub(2)? as u64) * total as f64;
            Some((
                chance * widths.len() as f64,
                Clump { count, from, width, expected: share * total as f64 },
            ))
        },
    );
    let unlikely = judged.filter(|(chance, _)| chance * INVENTORIES_PER_FALSE_ALARM < 1.0);
    unlikely.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, clump)| clump)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Key;

    #[test]
    fn random_phases_pass_and_a_clump_across_the_wrap_is_found() {
        let hour = Span::secs(3600);
        for seed in 0..50 {
            let mut phases: Vec<Span> = (0..2000).map(|n| Key::new(seed, n).within(hour)).collect();
            assert_eq!(worst_clump(phases.clone(), hour), None);
            phases.extend((1..=5).flat_map(|n| [Span::millis(n), hour - Span(n)]));
            assert!(worst_clump(phases, hour).is_some_and(|clump| clump.count >= 10));
        }
    }
}
