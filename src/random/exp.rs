//! The exponential function for lognormal draws. `libm`'s has branches and a division, and took a
//! fifth of a run whose delays are all lognormal.

use std::f64::consts::{LN_2, LOG2_E};

/// Adding this leaves the nearest whole number in the lowest bits of a float.
const ROUNDER: f64 = (3u64 << 51) as f64;

/// Good to 11 digits, and like `libm`'s the same on every platform.
#[inline(always)]
pub(super) fn exp(x: f64) -> f64 {
    let doublings = (x * LOG2_E).clamp(-1000.0, 1000.0);
    let whole = doublings + ROUNDER;
    let rest = (doublings - (whole - ROUNDER)) * LN_2;
    // Taylor's series, in pairs of terms that do not wait for each other.
    let pair = |factorial: f64, next: f64| 1.0 / factorial + rest * (1.0 / (factorial * next));
    let (square, fourth) = (rest * rest, rest * rest * (rest * rest));
    let high = pair(24.0, 5.0) + square * pair(720.0, 7.0) + fourth * pair(40_320.0, 9.0);
    let series = pair(1.0, 1.0) + square * pair(2.0, 3.0) + fourth * high;
    series * f64::from_bits(whole.to_bits().wrapping_add(1023) << 52)
}

#[cfg(test)]
mod tests {
    #[test]
    fn it_agrees_with_libm() {
        assert_eq!(super::exp(0.0), 1.0);
        for x in (-60_000..60_000).map(|step| f64::from(step) / 997.0) {
            assert!((super::exp(x) / libm::exp(x) - 1.0).abs() < 2e-11, "{x}");
        }
    }
}
