//! A token bucket, as a limit and a pace both keep one.

use crate::cost::Cost;
use crate::time::{Rate, Time};

/// One number: when it is full again, in nanoseconds times its rate's `count`, so that no rate is
/// rounded. A token is then worth the rate's `period`. The default is a full bucket.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Bucket(u128);

fn scaled(time: Time, rate: Rate) -> u128 {
    u128::from(time.0) * u128::from(rate.count)
}

fn worth(tokens: u32, rate: Rate) -> u128 {
    u128::from(rate.period.0) * u128::from(tokens)
}

impl Bucket {
    /// When it can pay `cost`, or none if it can `now`. For more than `burst`, it saves up from
    /// when it was last [topped up](Self::top_up).
    #[inline]
    pub(crate) fn short_until(self, rate: Rate, burst: u32, cost: Cost, now: Time) -> Option<Time> {
        let (owed, size) = (self.0 + cost.times(rate.period.0), worth(burst, rate));
        if owed > scaled(now, rate) + size { Some(time_of(owed - size, rate)) } else { None }
    }

    /// What it could have gained while it was full is lost.
    #[inline]
    pub(crate) fn top_up(&mut self, rate: Rate, now: Time) {
        self.0 = self.0.max(scaled(now, rate));
    }

    #[inline]
    pub(crate) fn take(&mut self, rate: Rate, cost: Cost, now: Time) {
        self.top_up(rate, now);
        self.0 += cost.times(rate.period.0);
    }

    /// Beyond `burst`, those that it has saved up since it was last topped up.
    pub(crate) fn tokens(self, (rate, burst): (Rate, u32), now: Time) -> f64 {
        let tokens = (scaled(now, rate) + worth(burst, rate)).saturating_sub(self.0);
        tokens as f64 / rate.period.0 as f64
    }

    pub(crate) fn hold_at_most(&mut self, tokens: Cost, (rate, burst): (Rate, u32), now: Time) {
        let lacks = worth(burst, rate).saturating_sub(tokens.times(rate.period.0));
        self.0 = self.0.max(scaled(now, rate) + lacks);
    }

    /// At another rate and size it holds as many tokens as it did, as far as they fit. So no change
    /// makes a token.
    pub(crate) fn convert(
        &mut self,
        (from, held): (Rate, u32),
        (to, burst): (Rate, u32),
        now: Time,
    ) {
        let [old, new] = [from, to].map(|rate| u128::from(rate.period.0));
        let tokens = worth(held, from).saturating_sub(self.0.saturating_sub(scaled(now, from)));
        let tokens = (tokens / old).saturating_mul(new) + tokens % old * new / old;
        self.0 = scaled(now, to) + worth(burst, to).saturating_sub(tokens);
    }
}

#[cold]
fn time_of(scaled: u128, rate: Rate) -> Time {
    u64::try_from(scaled.div_ceil(rate.count.into())).map_or(Time::NEVER, Time)
}
