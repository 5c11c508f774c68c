//! What must hold in every scenario, tried on seeded random ones.
//!
//! `SCENARIOS` sets how many each test tries, or which: `100000`, `417..418`.

/// Ends a check as broken unless the condition holds.
macro_rules! ensure {
    ($holds:expr, $($why:tt)+) => {
        let holds: bool = $holds;
        if !holds {
            return Err(super::trial::Stop::Broken(format!($($why)+)));
        }
    };
}

mod bounds;
mod generator;
mod plan;
mod rates;
mod recovery;
mod relations;
mod sums;
mod traced;
mod trial;
mod values;
