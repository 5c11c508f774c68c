//! Results as the program writes and reads them: the output folder, and what goes into it.

#[cfg(feature = "cli")]
pub(crate) mod folder;
#[cfg(feature = "cli")]
pub(crate) mod json;
#[cfg(feature = "cli")]
pub(crate) mod stored;
pub(crate) mod tables;

use super::{ResultSet, VariantResults};
use crate::scenario::BASELINE;

impl ResultSet {
    /// Under the names that tables use: the first is `baseline`, whatever charts call it.
    pub(crate) fn named(&self) -> impl Iterator<Item = (&str, &VariantResults)> {
        let names =
            [BASELINE].into_iter().chain(self.variants.iter().skip(1).map(|own| own.name.as_str()));
        names.zip(&self.variants)
    }
}
