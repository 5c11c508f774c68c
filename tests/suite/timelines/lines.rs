//! Which latencies and waits the end of a run cuts off.

use super::*;

fn is_cut_off(keys: &str, metric: &str) -> bool {
    let steady = "duration = '1m'\nreplications = 10
        controller.c = { schedule = 'poisson', rate = '200/s', retry.max_retries = 0 }";
    run(&[steady, keys]).figures.0.metric("baseline", metric).unwrap().is_lower_bound()
}

/// The limit admits 10 a second, and 9.7 are served.
#[test]
fn a_line_that_grows_slowly_cuts_off_its_median() {
    let keys = "duration = '5m'\ncontroller.c.rate = '20/s'
        source.api = { workers = 1, service_time = '103ms', limit.l = { kind = 'token-bucket', rate = '10/s', burst = 10 } }";
    assert!(is_cut_off(keys, "latency_p50_s"));
}

#[test]
fn work_that_will_be_lost_makes_no_growing_line() {
    let times_out = "controller.c.timeout = '500ms'
        source.api.service_time = { kind = 'exponential', mean = '1s' }";
    for metric in ["latency_p50_s", "latency_p99_s", "latency_mean_s"] {
        assert!(!is_cut_off(times_out, metric), "{metric}");
    }
}
