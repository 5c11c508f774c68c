//! The exponential function and the logarithm, for draws. `libm`'s have branches and cannot be
//! inlined, and took a fifth of a run whose delays are all lognormal.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

/// Adding this leaves the nearest whole number in the lowest bits of a float.
const ROUNDER: f64 = (3u64 << 51) as f64;

/// Good to 11 digits, and like `libm`'s the same on every platform.
#[inline]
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

/// Of a positive, normal number. Good to 15 digits.
#[inline]
pub(super) fn ln(x: f64) -> f64 {
    // x is 2^doublings × a rest between √½ and √2.
    let bits = x.to_bits() + (1.0_f64.to_bits() - FRAC_1_SQRT_2.to_bits());
    let doublings = f64::from_bits(ROUNDER.to_bits() | bits >> 52) - (ROUNDER + 1023.0);
    let rest = f64::from_bits(bits % (1 << 52) + FRAC_1_SQRT_2.to_bits());
    // The series of 2 artanh, in pairs as above.
    let ratio = (rest - 1.0) / (rest + 1.0);
    let square = ratio * ratio;
    let pair = |odd: f64| 2.0 / odd + square * (2.0 / (odd + 2.0));
    let (fourth, eighth) = (square * square, square * square * (square * square));
    let high = pair(9.0) + fourth * pair(13.0) + eighth * pair(17.0);
    doublings * LN_2 + ratio * (pair(1.0) + fourth * pair(5.0) + eighth * high)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_logarithm_agrees_with_libm() {
        assert_eq!(super::ln(1.0), 0.0);
        let small = (1..54).map(|halvings| 1.0 / (1u64 << halvings) as f64);
        for x in (1..99_991).map(|step| f64::from(step) / 99_991.0).chain(small) {
            assert!((super::ln(x) / libm::log(x) - 1.0).abs() < 1e-15, "{x}");
        }
    }

    #[test]
    fn it_agrees_with_libm() {
        assert_eq!(super::exp(0.0), 1.0);
        for x in (-60_000..60_000).map(|step| f64::from(step) / 997.0) {
            assert!((super::exp(x) / libm::exp(x) - 1.0).abs() < 2e-11, "{x}");
        }
    }
}
