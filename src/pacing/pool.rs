//! A pool of connections: the most requests that a client has in flight.

use super::line::Sharing;
use crate::keys::keys;
use crate::outcome::Outcome;
use crate::time::Span;

/// Netflix's rule takes a slower reply for a drop.
const SLOW: Span = Span::secs(5);

keys! {
    #[derive(Clone, Copy, Debug, PartialEq)]
    pub(crate) struct Pool {
        /// The most requests in flight; with `aimd`, at the start. A slot is free again on the answer
        /// or the timeout.
        pub(crate) size: u32 = Count(1, ANY).required(),
        /// The longest that a request waits for a slot. Then its attempt fails as a timeout, unsent.
        pub(crate) wait: Option<Span> = DurationOrUnlimited.or("unlimited"),
        /// Who shares the pool, as for a pace.
        pub(crate) per: Sharing = Choice(Sharing::NAMES).or("instance"),
        pub(crate) sizing: Sizing = flatten::<Sizing>(),
    }
}

keys! {
    #[derive(Clone, Copy, Debug, PartialEq)]
    pub(crate) enum Sizing {
        /// `aimd` is Netflix's rule. A refusal, a timeout or a reply slower than 5 s takes a tenth off
        /// the size. Any other reply adds 1, if half of the pool is in use.
        adapt = Choice(Self::NAMES).or("none");
        "none" => Fixed,
        "aimd" => Aimd {
            /// The least size.
            min: u32 = Count(1, ANY).or("1"),
            /// The greatest.
            max: u32 = Count(1, ANY).or("200"),
        },
    }
}

/// One pool at work.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Usage {
    busy: u32,
    adapted: Option<u32>,
    /// The first of those who share it to get another `size`.
    leader: Option<u32>,
}

impl Usage {
    pub(crate) fn size(&self, pool: &Pool) -> u32 {
        match pool.sizing {
            Sizing::Fixed => pool.size,
            Sizing::Aimd { min, max } => self.adapted.unwrap_or(pool.size).min(max).max(min),
        }
    }

    pub(crate) fn has_room(&self, pool: &Pool) -> bool {
        self.busy < self.size(pool)
    }

    pub(crate) fn take(&mut self) {
        self.busy += 1;
    }

    pub(crate) fn release(&mut self) {
        self.busy -= 1;
    }

    /// Of a request that still has its slot.
    pub(crate) fn learn(&mut self, pool: &Pool, outcome: Outcome, took: Span) {
        let size = self.size(pool);
        self.adapted =
            (pool.sizing != Sizing::Fixed).then(|| match outcome.is_overload() || took > SLOW {
                true => size - size.div_ceil(10),
                false => size + u32::from(self.busy >= size.div_ceil(2)),
            });
    }

    /// It goes on from a new `size`: once, though each of those who share it may bring that.
    pub(crate) fn resize(&mut self, member: u32, size: u32) {
        if *self.leader.get_or_insert(member) == member {
            self.adapted = Some(size);
        }
    }

    pub(crate) fn forget(&mut self) {
        self.adapted = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_grows_while_half_is_in_use_and_loses_a_tenth_on_a_drop() {
        let sizing = Sizing::Aimd { min: 17, max: 200 };
        let pool = Pool { size: 20, wait: None, per: Sharing::Instance, sizing };
        let (mut usage, refused) = (Usage { busy: 10, ..Usage::default() }, Outcome::refused(None));
        let replies =
            [(Outcome::SERVED, 5), (Outcome::SERVED, 0), (Outcome::SERVED, 6), (refused, 0)];
        let sizes = replies.map(|(outcome, seconds)| {
            usage.learn(&pool, outcome, Span::secs(seconds));
            usage.size(&pool)
        });
        assert_eq!(sizes, [21, 21, 18, 17]);
    }
}
