//! Paces that slow down when they are refused: a token bucket whose rate a rule moves.

use super::aimd::{Aimd, Sawtooth};
use super::cubic::Cubic;
use super::pace::Pace;
use crate::keys::keys;
use crate::outcome::{Failure, Outcome};
use crate::time::{Span, Time};

/// Of a token, so that a rounding in the last digit does not cost a nanosecond.
const ROUNDING: f64 = 1e-12;

keys! {
    #[derive(Clone, Copy, Debug, PartialEq)]
    pub(crate) enum Adapt {
        /// `aimd` cuts the rate on a refusal or a timeout, and raises it step by step. `aws` is
        /// botocore's adaptive mode, which holds nothing back before the first refusal.
        adapt = Choice(Self::NAMES).or("none");
        "none" => Steady,
        "aimd" => Aimd(Aimd),
        "aws" => Aws,
    }
}

impl Pace {
    /// Before it has heard anything. None if it then holds nothing back.
    pub(crate) fn first_rate(&self) -> Option<f64> {
        (self.adapt != Adapt::Aws).then(|| self.rate.per_second())
    }
}

#[derive(Clone, Debug)]
enum Rule {
    Aimd(Sawtooth),
    Aws(Cubic),
}

#[derive(Clone, Debug)]
pub(super) struct Adaptive {
    rule: Rule,
    tokens: f64,
    as_of: Time,
    /// The slots of the first in line, which may be more than the bucket holds; and when they come.
    wanted: f64,
    slot: Time,
}

impl Adaptive {
    pub(super) fn new(pace: &Pace, now: Time) -> Self {
        let (rule, tokens) = match pace.adapt {
            Adapt::Aws => (Rule::Aws(Cubic::new(now.elapsed().as_secs())), 0.0),
            _ => (Rule::Aimd(Sawtooth::new(pace.rate.per_second(), now)), pace.burst.into()),
        };
        Self { rule, tokens, as_of: now, wanted: 0.0, slot: now }
    }

    pub(super) fn follows(&self, pace: &Pace) -> bool {
        matches!(
            (&self.rule, pace.adapt),
            (Rule::Aimd(_), Adapt::Aimd(_)) | (Rule::Aws(_), Adapt::Aws)
        )
    }

    pub(super) fn rate(&self, pace: &Pace, now: Time) -> Option<f64> {
        match (&self.rule, pace.adapt) {
            (Rule::Aimd(own), Adapt::Aimd(aimd)) => Some(own.rate(&aimd.under(pace.rate), now)),
            (Rule::Aws(own), _) => own.is_on().then(|| own.fill_rate()),
            _ => None,
        }
    }

    /// The tokens that come by then, if it hears nothing more.
    fn earned(&self, pace: &Pace, until: Time) -> f64 {
        match (&self.rule, pace.adapt) {
            (Rule::Aimd(own), Adapt::Aimd(aimd)) => {
                let bounds = aimd.under(pace.rate);
                own.earned(&bounds, until) - own.earned(&bounds, self.as_of)
            }
            (Rule::Aws(own), _) => own.fill_rate() * (until - self.as_of).as_secs(),
            _ => 0.0,
        }
    }

    fn advance(&mut self, pace: &Pace, now: Time) {
        let size = if let Rule::Aws(own) = &self.rule { own.size() } else { pace.burst.into() };
        self.tokens = (self.tokens + self.earned(pace, now)).min(size.max(self.wanted));
        self.as_of = now;
        if let (Rule::Aimd(own), Adapt::Aimd(aimd)) = (&mut self.rule, pace.adapt) {
            own.climb(&aimd.under(pace.rate), now);
        }
    }

    /// The tokens that it has earned by now. None while it holds nothing back.
    pub(super) fn settle(&mut self, pace: &Pace, now: Time) -> Option<f64> {
        self.advance(pace, now);
        self.rate(pace, now).map(|_| self.tokens)
    }

    pub(super) fn hold_at_most(&mut self, tokens: f64, pace: &Pace, now: Time) {
        self.advance(pace, now);
        self.tokens = self.tokens.min(tokens);
    }

    pub(super) fn next_slot(&mut self, pace: &Pace, slots: f64, now: Time) -> Time {
        self.advance(pace, now);
        let (lacks, rate) = (slots - self.tokens - ROUNDING, self.rate(pace, now));
        let longest = rate.map_or(0.0, |rate| lacks.max(0.0) / rate);
        // The rate can only rise meanwhile, so bisect for any earlier time.
        let (mut early, mut wait) = (0, (longest * 1e9).ceil() as u64);
        let suffices = |wait| self.earned(pace, now + Span(wait)) >= lacks;
        while wait > early + 1 && suffices(wait - 1) {
            let middle = early.midpoint(wait);
            (early, wait) = if suffices(middle) { (early, middle) } else { (middle, wait) };
        }
        (self.wanted, self.slot) = (slots, now + Span(wait));
        self.slot
    }

    pub(super) fn is_paid(&self, now: Time) -> bool {
        now >= self.slot
    }

    pub(super) fn take(&mut self, pace: &Pace, slots: f64, now: Time) {
        self.advance(pace, now);
        if self.rate(pace, now).is_some() {
            self.tokens = (self.tokens - slots).max(0.0);
        }
        self.stop_saving();
    }

    pub(super) fn stop_saving(&mut self) {
        self.wanted = 0.0;
    }

    pub(super) fn learn(&mut self, pace: &Pace, outcome: Outcome, now: Time) {
        self.advance(pace, now);
        match (&mut self.rule, pace.adapt) {
            (Rule::Aimd(own), Adapt::Aimd(aimd)) if outcome.is_overload() => {
                own.cut(&aimd.under(pace.rate), now)
            }
            (Rule::Aws(own), _) => {
                own.hear(outcome.failure == Some(Failure::Refused), now.elapsed().as_secs())
            }
            _ => {}
        }
    }
}
