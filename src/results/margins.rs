//! How large a fault each design comes back from.

use serde::{Deserialize, Serialize};

use crate::metrics::{Doubt, Harm, Unit};
use crate::scenario::BASELINE;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Fault {
    Outage,
    Hang,
    Slowdown,
    Surge,
    Restart,
    Flush,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Margins {
    pub(crate) longest_s: f64,
    /// That is less than usual, to keep a large search quick.
    pub(crate) is_shortened: bool,
    /// What the baseline must survive.
    pub(crate) required_s: Option<f64>,
    /// When a rate curve peaks, if the faults strike at a quieter time that nobody chose.
    pub(crate) busier_at_s: Option<f64>,
    /// How long a design was watched after a fault, if a quota or a cache could show harm later.
    pub(crate) watched_only_s: Option<f64>,
    /// By design, and then by fault.
    pub(crate) rows: Vec<Margin>,
}

/// Sizes are seconds or shares.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Margin {
    pub(crate) variant: String,
    pub(crate) fault: Fault,
    pub(crate) target: String,
    /// When it strikes.
    pub(crate) at_s: f64,
    /// The largest size below every one that it did not come back from.
    pub(crate) survives: Option<f64>,
    pub(crate) breaks_at: Option<f64>,
    /// If any replications did not come back at `survives`: how many, and of how many.
    pub(crate) losses: Option<(u32, u32)>,
    /// A size well below `survives` that some replication did not come back from.
    pub(crate) gradual_from: Option<f64>,
    /// These two are means at `survives`.
    pub(crate) recovery_s: Option<f64>,
    pub(crate) peak_rps: Option<f64>,
    /// What does not come back at `breaks_at`.
    pub(crate) harm: Option<Harm>,
    /// It is a hang, and some caller that it catches has nothing that would end its wait.
    #[serde(default)]
    pub(crate) leaks: bool,
    /// A budget or a breaker takes longer to act than a run was watched.
    #[serde(default)]
    pub(crate) may_shed_later: bool,
    /// Why nothing is known of the sizes just beyond `survives`.
    pub(crate) obstacle: Option<Obstacle>,
    /// The file that shows the break.
    pub(crate) scenario: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Obstacle {
    /// It fails with no fault at all.
    Unsteady,
    /// The replayed log ends too soon for a longer one.
    LogEnds,
    /// A run would pass a limit.
    TooLarge,
    Interrupted,
    Doubt(Doubt),
}

impl Fault {
    pub(crate) const SLOWDOWN: u32 = 4;
    pub(crate) const SURGE: u32 = 3;

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Outage => "outage",
            Self::Hang => "hang",
            Self::Slowdown => "slowdown",
            Self::Surge => "surge",
            Self::Restart => "restart",
            Self::Flush => "flush",
        }
    }

    pub(crate) fn is_timed(self) -> bool {
        !matches!(self, Self::Restart | Self::Flush)
    }

    pub(crate) fn unit(self) -> Unit {
        if self.is_timed() { Unit::Seconds } else { Unit::Share }
    }
}

impl Margins {
    /// The faults that the baseline was not shown to survive as required. One that takes no time
    /// is shorter than any requirement, so all of it must be survived.
    pub(crate) fn shortfalls(&self) -> impl Iterator<Item = &Margin> {
        self.rows.iter().filter(|row| {
            let required =
                self.required_s.map(|time| if row.fault.is_timed() { time } else { 1.0 });
            row.variant == BASELINE && row.survives < required
        })
    }
}
