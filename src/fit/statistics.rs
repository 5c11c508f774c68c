//! The sums that every part of a fit needs. Those of an empty sample are 0.

/// Standard errors by which a richer account must beat a simpler one.
pub(super) const PROOF: f64 = 4.0;

/// By how much `own` misses less, in standard errors of the difference, request by request.
pub(super) fn lead(own: &[f64], theirs: &[f64]) -> f64 {
    let gains: Vec<f64> = theirs.iter().zip(own).map(|(theirs, own)| theirs - own).collect();
    gains.iter().sum::<f64>() / misses(&gains).iter().sum::<f64>().sqrt().max(1e-12)
}

/// Each value's squared distance from their mean.
pub(super) fn misses(values: &[f64]) -> Vec<f64> {
    let usual = mean(values.iter().copied());
    values.iter().map(|value| (value - usual) * (value - usual)).collect()
}

pub(super) fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / f64::max(count, 1.0)
}

pub(super) fn quantile(values: &[f64], share: f64) -> f64 {
    let (mut values, place) = (values.to_vec(), (share * values.len() as f64) as usize);
    if place < values.len() { *values.select_nth_unstable_by(place, f64::total_cmp).1 } else { 0.0 }
}

/// To so many significant digits.
pub(super) fn rounded(value: f64, digits: usize) -> f64 {
    format!("{value:.0$e}", digits - 1).parse().unwrap_or(value)
}
