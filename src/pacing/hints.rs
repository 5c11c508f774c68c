//! Rule 4, and the other ways in which clients treat a refusal's hint.

use std::time::Duration;

use serde::Deserialize;

use super::backoff::Progress;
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

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum NotBefore {
    Always,
    IfHinted,
    #[default]
    Never,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum LongHint {
    #[default]
    Clamp,
    Ignore,
}

/// What a wait that a hint set does to the backoff.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum AfterHint {
    #[default]
    Advance,
    Hold,
    Restart,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Kind {
    RetryAfter,
    Reset,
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

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub(crate) struct HintPolicy {
    #[serde(rename = "hints")]
    kinds: Kinds,
    pub(crate) not_before: NotBefore,
    pub(crate) not_before_jitter: Span,
    min_hint: Span,
    max_hint: Option<Span>,
    long_hint: LongHint,
    hint_stretch: f64,
    after_hint: AfterHint,
    pub(super) hint_over_backoff: Option<Span>,
}

impl HintPolicy {
    /// The hint, if the client reads that kind.
    pub(crate) fn read(&self, hint: Option<Hint>) -> Option<Hint> {
        hint.filter(|hint| match hint {
            Hint::After(_) => self.kinds.retry_after,
            Hint::At(_) => self.kinds.reset,
        })
    }

    /// The wait after a refusal, or none if the backoff is to set it.
    pub(super) fn wait(&self, hint: Option<Span>, random: f64) -> Option<Span> {
        let longest = self.max_hint.unwrap_or(Span::FOREVER);
        let hint = hint
            .filter(|hint| *hint >= self.min_hint)
            .filter(|hint| *hint <= longest || self.long_hint == LongHint::Clamp)
            .map(|hint| hint.min(longest));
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
