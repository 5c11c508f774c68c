//! Rule 4, and the other ways in which clients treat a refusal's hint.

use std::time::Duration;

use serde::Deserialize;

use super::backoff::Progress;
use super::line::Sharing;
use crate::keys::{choices, keys};
use crate::outcome::Hint;
use crate::time::Span;

/// Starmap's default for [`not_before`]: 5 minutes.
pub const NOT_BEFORE_JITTER: Duration = Duration::from_secs(5 * 60);

/// When to come back after a refusal: not before the `boundary` that the source named, and then
/// at a random point of `jitter`, so that all who were refused do not return together.
pub fn not_before(
    now: Duration,
    boundary: Option<Duration>,
    jitter: Duration,
    random: f64,
) -> Duration {
    let extra = Span::from(jitter).scaled(random.clamp(0.0, 1.0));
    boundary.unwrap_or(now).max(now).saturating_add(extra.into())
}

choices! {
    #[derive(Default)]
    pub(crate) enum NotBefore {
        "always" => Always,
        "if-hinted" => IfHinted,
        #[default]
        "never" => Never,
    }
}

choices! {
    #[derive(Default)]
    enum LongHint { #[default] "clamp" => Clamp, "ignore" => Ignore, "give-up" => GiveUp }
}

choices! {
    #[derive(Default)]
    enum HintScope { #[default] "cycle" => Cycle, "instance" => Instance, "key" => Key, "fleet" => Fleet }
}

choices! {
    #[derive(Default)]
    enum WhileHeld { #[default] "wait" => Wait, "drop" => Drop }
}

choices! {
    /// What a wait that a hint set does to the backoff.
    #[derive(Default)]
    enum AfterHint { #[default] "advance" => Advance, "hold" => Hold, "restart" => Restart }
}

choices! {
    enum Kind { "retry-after" => RetryAfter, "reset" => Reset }
}

/// The kinds of hint that a client reads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(from = "Vec<Kind>")]
struct Kinds {
    retry_after: bool,
    reset: bool,
}

impl From<Vec<Kind>> for Kinds {
    fn from(kinds: Vec<Kind>) -> Self {
        Self { retry_after: kinds.contains(&Kind::RetryAfter), reset: kinds.contains(&Kind::Reset) }
    }
}

keys! {
    #[derive(Clone, Copy, Debug, Default)]
    pub(crate) struct HintPolicy {
        /// The kinds of hint that it reads. Any other counts as none, for `refused-with-hint` too.
        kinds: Kinds = List(&Choice(Kind::NAMES)).or(r#"["retry-after", "reset"]"#).named("hints"),
        /// When a refusal is followed by a wait for its boundary instead of the backoff.
        pub(crate) not_before: NotBefore =
            Choice(NotBefore::NAMES).or_by("backoff", &[("decorrelated", "always")], "if-hinted"),
        /// Up to this much is added to that wait.
        pub(crate) not_before_jitter: Span = Duration
            .or_by("backoff", &[("decorrelated", "5m")], "0s")
            .unless("not_before", &["never"]),
        /// Up to this share of the hint is added too.
        hint_stretch: f64 = Share.or("0").unless("not_before", &["never"]),
        /// A shorter hint counts as none, except to `refused-with-hint`.
        min_hint: Span = Duration.or("0s").unless("not_before", &["never"]),
        /// The longest hint that is taken as it is.
        max_hint: Option<Span> = Duration.optional().unless("not_before", &["never"]),
        /// A longer one is cut to `max_hint`, counts as none, or ends the cycle.
        long_hint: LongHint = Choice(LongHint::NAMES).or("clamp").unless("not_before", &["never"]),
        /// A hinted wait becomes the backoff's previous wait, leaves the backoff as it was, or
        /// starts it afresh.
        after_hint: AfterHint = Choice(AfterHint::NAMES)
            .or_by("schedule", &[("stream", "hold")], "advance")
            .unless("not_before", &["never"]),
        /// A hint can only lengthen the backoff's wait, and by at most this.
        pub(super) hint_over_backoff: Option<Span> =
            Duration.optional().unless("not_before", &["never"]),
        /// Added to every hint.
        hint_margin: Span = Duration.or_unsaid("0s").unless("not_before", &["never"]),
        /// Whose requests a hint holds back until it ends, whether or not a retry follows.
        hint_scope: HintScope = Choice(HintScope::NAMES).or_unsaid("cycle").unless("not_before", &["never"]),
        /// A request that is held back waits, or its cycle ends as a breaker would end it.
        while_held: WhileHeld = Choice(WhileHeld::NAMES).or_unsaid("wait")
            .unless("not_before", &["never"]).unless("schedule", &["stream"]),
    }
}

impl HintPolicy {
    /// The hint, if the client reads that kind.
    pub(crate) fn read(&self, hint: Option<Hint>) -> Option<Hint> {
        hint.filter(|hint| match hint {
            Hint::After(_) => self.kinds.retry_after,
            Hint::At(_) => self.kinds.reset,
        })
    }

    /// Who else is held back by a cycle's hint.
    pub(crate) fn shared_by(&self) -> Option<Sharing> {
        match self.hint_scope {
            HintScope::Cycle => None,
            HintScope::Instance => Some(Sharing::Instance),
            HintScope::Key => Some(Sharing::Key),
            HintScope::Fleet => Some(Sharing::Fleet),
        }
    }

    /// For a stream, which waits where another would give up.
    pub(super) fn endless(self) -> Self {
        let gives_up = self.long_hint == LongHint::GiveUp;
        Self { max_hint: self.max_hint.filter(|_| !gives_up), ..self }
    }

    pub(crate) fn drops(&self) -> bool {
        self.while_held == WhileHeld::Drop
    }

    /// What it makes of a hint of this length.
    pub(super) fn taken(&self, hint: Span) -> Option<Span> {
        let taken =
            match self.max_hint.filter(|most| hint > *most).map(|most| (most, self.long_hint)) {
                None | Some((_, LongHint::GiveUp)) => hint,
                Some((most, LongHint::Clamp)) => most,
                Some((_, LongHint::Ignore)) => return None,
            };
        (hint >= self.min_hint).then_some(taken + self.hint_margin)
    }

    pub(super) fn gives_up(&self, hint: Span) -> bool {
        self.long_hint == LongHint::GiveUp && self.max_hint.is_some_and(|most| hint > most)
    }

    /// The wait after a refusal, or none if the backoff is to set it.
    pub(super) fn wait(&self, hint: Option<Span>, random: f64) -> Option<Span> {
        let hint = hint.and_then(|hint| self.taken(hint));
        let applies = match self.not_before {
            NotBefore::Always => true,
            NotBefore::IfHinted => hint.is_some(),
            NotBefore::Never => false,
        };
        applies.then(|| {
            let jitter =
                self.not_before_jitter + hint.unwrap_or_default().scaled(self.hint_stretch);
            not_before(Duration::ZERO, hint.map(Into::into), jitter.into(), random).into()
        })
    }

    pub(super) fn note(&self, wait: Span, progress: &mut Progress) {
        match self.after_hint {
            AfterHint::Advance => progress.advance(wait),
            AfterHint::Hold => {}
            AfterHint::Restart => *progress = Progress::default(),
        }
    }
}
