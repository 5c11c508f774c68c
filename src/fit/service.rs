//! The simplest distribution that fits a sample of service times. It keeps their mean, which sets
//! the server's capacity.

use statrs::distribution::{ContinuousCDF, Normal};

use super::statistics::{mean, rounded};

/// How far a distribution's quantiles may lie from the sample's, on average, as a share of the mean.
const TOLERANCE: f64 = 0.03;
const MOST_PERCENTILES: usize = 12;

/// As a scenario spells it, without the quotes.
pub(super) fn spelled(seconds: f64) -> String {
    match rounded(seconds, 3) {
        ..1e-6 => "0s".into(),
        ..0.001 => format!("{}us", rounded(seconds * 1e6, 3)),
        ..1.0 => format!("{}ms", rounded(seconds * 1e3, 3)),
        seconds => format!("{seconds}s"),
    }
}

/// The value for `service_time`, and the same in words. The sample is not empty.
pub(super) fn distribution(sample: &[f64]) -> (String, String) {
    let usual = mean(sample.iter().copied()).max(0.0);
    let mut sorted: Vec<f64> = sample.iter().map(|value| value.max(0.0)).collect();
    sorted.sort_by(f64::total_cmp);
    let at = |share: f64| sorted[((share * sorted.len() as f64) as usize).min(sorted.len() - 1)];
    let shares = || (0..1000).map(|nth| (f64::from(nth) + 0.5) / 1000.0);
    let distance = |quantile: &dyn Fn(f64) -> f64| {
        mean(shares().map(|share| (quantile(share) - at(share)).abs()))
    };
    // Beside that, what a sample of this size is off by anyway, and the rounding to milliseconds.
    let noise = 3.0 * distance(&|_| usual) / (sorted.len() as f64).sqrt();
    let fits =
        |quantile: &dyn Fn(f64) -> f64| distance(quantile) <= TOLERANCE * usual + noise + 0.0003;

    let z = |share| Normal::standard().inverse_cdf(share);
    let sigma = libm::log(at(0.95) / at(0.25)) / (z(0.95) - z(0.25));
    let median = usual / libm::exp(sigma * sigma / 2.0);
    let lognormal = |share| median * libm::exp(sigma * z(share));
    let reach = (at(0.9) - at(0.1)) / 1.6;
    let [usual_text, median_text, p99, least, most] =
        [usual, median, lognormal(0.99), usual - reach, usual + reach].map(spelled);
    if fits(&|_| usual) {
        (format!("\"{usual_text}\""), format!("a steady {usual_text}"))
    } else if fits(&|share| -usual * libm::log1p(-share)) {
        (
            format!("{{ kind = \"exponential\", mean = \"{usual_text}\" }}"),
            format!("{usual_text} on average, exponentially spread"),
        )
    } else if median > 1e-6 && fits(&lognormal) {
        (
            format!("{{ kind = \"lognormal\", median = \"{median_text}\", p99 = \"{p99}\" }}"),
            format!("{median_text} at the median and {p99} at the p99"),
        )
    } else if reach <= usual && fits(&|share| usual + reach * (2.0 * share - 1.0)) {
        (
            format!("{{ kind = \"uniform\", min = \"{least}\", max = \"{most}\" }}"),
            format!("from {least} to {most}"),
        )
    } else {
        let words =
            format!("{} at the median and {} at the p99", spelled(at(0.5)), spelled(at(0.99)));
        (percentiles(&at, usual), words)
    }
}

/// Adds the percentile that the line through the others misses most, until it is near enough.
fn percentiles(at: &dyn Fn(f64) -> f64, usual: f64) -> String {
    let value = |thousandths: u32| at(f64::from(thousandths) / 1000.0);
    let line = |points: &[u32], own: u32| {
        let next = points.partition_point(|point| *point <= own).min(points.len() - 1);
        let (low, high) = (points[next - 1], points[next]);
        value(low) + (value(high) - value(low)) * f64::from(own - low) / f64::from(high - low)
    };
    let mut points = vec![0, 500, 990, 999, 1000];
    while points.len() < MOST_PERCENTILES {
        let miss = |own: &u32| (line(&points, *own) - value(*own)).abs();
        let others = || (10..990).step_by(10);
        let worst = others()
            .max_by(|a, b| miss(a).total_cmp(&miss(b)))
            .filter(|_| mean(others().map(|own| miss(&own))) > TOLERANCE / 3.0 * usual);
        let Some(worst) = worst else { break };
        points.insert(points.partition_point(|point| *point < worst), worst);
    }
    // The line across a gap has more area than the sample, or less.
    let area = mean((0..1000).map(|own| line(&points, own).midpoint(line(&points, own + 1))));
    let scale = if area > 0.0 { (usual / area).clamp(0.9, 1.1) } else { 1.0 };
    let key = |point: &u32| {
        let name = if point.is_multiple_of(10) { point / 10 } else { *point };
        format!(", p{name} = \"{}\"", spelled(scale * value(*point)))
    };
    format!("{{ kind = \"percentiles\"{} }}", points.iter().map(key).collect::<String>())
}
