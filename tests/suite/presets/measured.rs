//! Client presets against the waits that their libraries were seen to make.

use std::collections::BTreeMap;

use super::{always, outage};
use crate::support::{Row, millis, repository, rows, trace};

/// The rows of a library and mode, the preset with its keys, and by how much a wait that was timed
/// on the clock may run long.
const LIBRARIES: [(&str, &str, &str, f64); 13] = [
    ("openai", "default", "preset = 'openai'", 0.0),
    ("openai", "max_retries=7", "preset = 'openai'\nretry.max_retries = 7", 0.0),
    ("anthropic", "default", "preset = 'anthropic'", 0.0),
    ("botocore", "legacy", "preset = 'botocore-legacy'", 0.0),
    ("botocore", "adaptive", "preset = 'botocore-adaptive'", 0.0),
    ("google-api-core", "Retry()", "preset = 'google-api-core'", 0.0),
    ("opentelemetry-exporter-otlp-proto-http", "default", "preset = 'opentelemetry'", 0.0),
    ("stripe", "module-default", "preset = 'stripe'", 0.0),
    ("stripe", "max_network_retries=7", "preset = 'stripe'\nretry.max_retries = 7", 0.0),
    ("got", "default", "preset = 'got'", 0.03),
    ("ky", "default", "preset = 'ky'", 0.03),
    ("axios-retry", "default", "preset = 'axios-retry'", 0.03),
    (
        "kafka-python",
        "producer bootstrap (start to start)",
        "preset = 'kafka-reconnect'\nretry.max_retries = 8",
        0.03,
    ),
];

/// The fault that stands for a failure of the table, and the timeout that lies within each gap.
fn fault(failure: &str) -> Option<(String, f64)> {
    let hinted = |seconds| outage("0s", "refuse", &format!("retry_after = '{seconds}s'"));
    Some(match failure {
        "500" => (always("error"), 0.0),
        "429" | "429-bare" | "400-throttling-code" => (always("refuse"), 0.0),
        "connection-refused" | "closed-at-accept" => (always("unreachable"), 0.0),
        "timeout" => (always("hang"), 0.5),
        "timeout-0.5s (start to start)" => (always("hang"), 0.0),
        _ => (hinted(failure.strip_prefix("429-retry-after-")?), 0.0),
    })
}

#[test]
fn each_makes_the_attempts_and_the_waits_that_were_measured() {
    let mut all = rows(&repository("tests/data/vectors/library_waits.csv"));
    all.retain(|row| row["version"] != "1.40.0" || row["mode"] == "legacy");
    for (library, mode, keys, slack) in LIBRARIES {
        let own: Vec<&Row> =
            all.iter().filter(|row| row["library"] == library && row["mode"] == mode).collect();
        let groups = own.chunk_by(|_, next| next["attempt"] != "1");
        let known: Vec<_> =
            groups.filter_map(|rows| Some((rows, fault(&rows[0]["failure"])?))).collect();
        assert!(!known.is_empty(), "{library}");
        for (rows, (event, timeout)) in known {
            agree(rows, &waits(keys, &event, timeout), slack);
        }
    }
}

/// Of each client, in seconds.
fn waits(keys: &str, event: &str, timeout: f64) -> Vec<Vec<f64>> {
    let mut times = BTreeMap::<_, Vec<_>>::new();
    for row in trace(&format!(
        "duration = '1d'\nfleet.f.size = 400\nsource.api.network = '0s'
         [controller.c]\nschedule = 'once'\ntimeout = '500ms'\n{keys}\n{event}"
    )) {
        times.entry(row["instance"].clone()).or_default().push(millis(&row) / 1e3);
    }
    times
        .values()
        .map(|own| own.windows(2).map(|pair| pair[1] - pair[0] - timeout).collect())
        .collect()
}

fn agree(rows: &[&Row], clients: &[Vec<f64>], slack: f64) {
    let attempts = || clients.iter().map(|waits| waits.len() + 1);
    let is_reached = attempts().min() <= Some(rows.len()) && attempts().max() >= Some(rows.len());
    assert!(is_reached, "{:?} attempts at most for {:?}", attempts().max(), rows.last());
    // Only the waits that all make: a bound on the whole time picks among the later ones.
    for (retry, row) in rows[1..].iter().enumerate().take(attempts().min().unwrap() - 1) {
        let [least, mean, most, samples] = ["wait_min_s", "wait_mean_s", "wait_max_s", "samples"]
            .map(|own| row[own].parse::<f64>().unwrap());
        let own = || clients.iter().map(|waits| waits[retry]);
        let (low, high) = (own().fold(f64::MAX, f64::min), own().fold(0.0, f64::max));
        // 400 draws come within a twentieth of both ends, and a uniform wait varies by 0.29 of its range.
        let (near, error) = (
            (high - low) / 20.0 + 1e-4,
            4.0 * 0.29 * (high - low) * (1.0 / samples + 1.0 / 400.0).sqrt(),
        );
        let is_within = least >= low - near && most <= high + near + slack;
        let is_centred = (mean - own().sum::<f64>() / 400.0).abs() <= error + slack + 1e-4;
        assert!(is_within && is_centred, "{low} to {high} for {row:?}");
    }
}
