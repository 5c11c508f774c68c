//! A hint for the compiler.

/// Marks a branch that the simplest request does not take. Such a request passes some seventy tests
/// for features. Unmarked, each halves how often the compiler expects to get past it, until it takes
/// the busiest code of a run for the rarest.
#[inline(always)]
pub(crate) fn rarely(holds: bool) -> bool {
    if holds {
        std::hint::cold_path();
    }
    holds
}
