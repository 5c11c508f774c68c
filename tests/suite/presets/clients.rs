//! The waits of the client presets, what they retry, and what they make of a hint.

use std::collections::BTreeMap;

use super::{always, outage};
use crate::support::{millis, trace};

/// So many draws miss a given twentieth of a range once in a billion.
const CLIENTS: usize = 400;

/// Each client's waits in seconds, in one cycle against a source with no delay.
struct Waits(Vec<Vec<f64>>);

impl Waits {
    #[track_caller]
    fn of(preset: &str, keys: &str, events: &str) -> Self {
        Self::within("7d", preset, keys, events)
    }

    #[track_caller]
    fn within(duration: &str, preset: &str, keys: &str, events: &str) -> Self {
        let mut arrivals = BTreeMap::<String, Vec<f64>>::new();
        for row in trace(&format!(
            "duration = '{duration}'
             fleet.clients.size = {CLIENTS}
             source.api.network = '0s'
             [controller.call]
             schedule = 'once'
             preset = '{preset}'
             {keys}
             {events}"
        )) {
            arrivals.entry(row["instance"].clone()).or_default().push(millis(&row) / 1e3);
        }
        assert_eq!(arrivals.len(), CLIENTS);
        let gaps = |times: &Vec<f64>| times.windows(2).map(|pair| pair[1] - pair[0]).collect();
        Self(arrivals.values().map(gaps).collect())
    }

    /// The waits before each retry reach both ends of its range, and never leave it.
    #[track_caller]
    fn begin_with(&self, ranges: &[(f64, f64)]) {
        for (index, &(low, high)) in ranges.iter().enumerate() {
            let waits = self.0.iter().map(|waits| waits[index]);
            let least = waits.clone().fold(f64::MAX, f64::min);
            let most = waits.fold(f64::MIN, f64::max);
            let near = -1e-6..(high - low) / 20.0 + 1e-6;
            assert!(
                near.contains(&(least - low)) && near.contains(&(high - most)),
                "retry {} waits {least} to {most}, not {low} to {high}",
                index + 1
            );
        }
    }

    #[track_caller]
    fn number(&self, retries: usize) {
        self.0.iter().for_each(|waits| assert_eq!(waits.len(), retries, "{waits:?}"));
    }

    #[track_caller]
    fn fill(&self, ranges: &[(f64, f64)]) {
        self.number(ranges.len());
        self.begin_with(ranges);
    }

    #[track_caller]
    fn are(&self, waits: &[f64]) {
        self.fill(&around(0.0, waits));
    }
}

fn around(share: f64, waits: &[f64]) -> Vec<(f64, f64)> {
    waits.iter().map(|wait| (wait * (1.0 - share), wait * (1.0 + share))).collect()
}

fn up_to(waits: &[f64]) -> Vec<(f64, f64)> {
    waits.iter().map(|wait| (0.0, *wait)).collect()
}

fn hinting(hint: &str) -> String {
    outage("0s", "refuse", &format!("retry_after = '{hint}'"))
}

/// Refuses the first attempt with a hint, and fails all later ones in this `mode`.
fn hinting_once(hint: &str, mode: &str) -> String {
    hinting(hint) + "lasts = '1ms'\n" + &outage("1ms", mode, "")
}

#[test]
fn each_retries_only_the_failures_that_its_library_does() {
    let faults =
        [always("error"), always("refuse"), hinting("1s"), always("unreachable"), always("hang")];
    for (preset, retries) in [
        ("starmap", [3, 3, 3, 3, 3]),
        ("botocore-1.40", [2, 2, 2, 2, 2]),
        ("botocore-1.45", [2, 2, 2, 2, 2]),
        ("grpc", [4, 4, 4, 4, 0]),
        ("octokit", [0, 1, 1, 0, 0]),
        ("envoy", [1, 0, 0, 1, 1]),
        ("client-go", [0, 0, 10, 0, 0]),
        ("urllib3", [0, 0, 10, 10, 10]),
        ("polly", [3, 3, 3, 3, 3]),
        ("go-retryablehttp", [4, 4, 4, 4, 4]),
    ] {
        for (fault, retries) in faults.iter().zip(retries) {
            // A channel would keep most retries off the network.
            let waits = Waits::of(preset, "timeout = '1s'\nchannel = false", fault);
            assert_eq!(waits.0[0].len(), retries, "{preset} in\n{fault}");
        }
    }
}

#[test]
fn starmap_waits_a_second_and_then_up_to_three_times_the_last_wait() {
    let waits = Waits::of("starmap", "", &always("error"));
    waits.begin_with(&[(1.0, 1.0), (1.0, 3.0)]);
    assert!(waits.0.iter().all(|own| (1.0..3.0 * own[1]).contains(&own[2])));
    assert!(waits.0.iter().any(|own| own[2] > 2.8 * own[1]));

    let long = Waits::of("starmap", "retry.max_retries = 60", &always("error"));
    let longest = long.0.concat().into_iter().fold(0.0, f64::max);
    assert!((890.0..900.0).contains(&longest), "{longest}");
}

#[test]
fn starmap_spreads_five_minutes_past_a_refusal() {
    Waits::of("starmap", "", &hinting("1h")).fill(&[(3600.0, 3900.0); 3]);
    Waits::of("starmap", "", &always("refuse")).fill(&[(0.0, 300.0); 3]);
}

#[test]
fn botocore_1_40_has_full_jitter_up_to_20_s_and_ignores_hints() {
    Waits::of("botocore-1.40", "", &hinting("1m")).fill(&up_to(&[1.0, 2.0]));
    Waits::of("botocore-1.40", "retry.max_retries = 7", &always("error"))
        .fill(&up_to(&[1.0, 2.0, 4.0, 8.0, 16.0, 20.0, 20.0]));
}

#[test]
fn botocore_1_45_starts_from_50_ms_unless_it_is_throttled() {
    Waits::of("botocore-1.45", "", &always("error")).fill(&up_to(&[0.05, 0.1]));
    Waits::of("botocore-1.45", "retry.max_retries = 7", &always("refuse"))
        .fill(&up_to(&[1.0, 2.0, 4.0, 8.0, 16.0, 20.0, 20.0]));
}

#[test]
fn botocore_1_45_lets_amazons_hint_add_up_to_5_s() {
    let told = |hint| Waits::of("botocore-1.45", "", &hinting(hint));
    told("500ms").fill(&[(0.5, 1.0), (0.5, 2.0)]);
    told("3s").are(&[3.0, 3.0]);
    told("1m").fill(&[(5.0, 6.0), (5.0, 7.0)]);
}

#[test]
fn grpc_jitters_by_a_fifth_even_at_the_cap() {
    let policy = "retry = { min_delay = '100ms', growth = 3, max_delay = '500ms' }";
    Waits::of("grpc", policy, &always("error")).fill(&around(0.2, &[0.1, 0.3, 0.5, 0.5]));
}

#[test]
fn grpc_obeys_a_pushback_exactly_and_then_starts_afresh() {
    let events = outage("0s", "error", "lasts = '500ms'")
        + &outage("500ms", "refuse", "lasts = '1500ms'\nretry_after = '1h'")
        + &outage("2s", "error", "");
    Waits::of("grpc", "", &events).fill(&[(0.8, 1.2), (3600.0, 3600.0), (0.8, 1.2), (1.6, 2.4)]);
}

#[test]
fn grpc_connect_waits_exactly_a_second_and_never_gives_up() {
    let later = [1.6, 2.56, 4.096, 6.5536, 10.48576, 16.777216, 26.8435456, 42.94967296];
    let last = [68.719476736, 109.9511627776, 120.0, 120.0];
    let waits = Waits::within("1h", "grpc-connect", "", &hinting("10m"));
    waits.begin_with(&[vec![(1.0, 1.0)], around(0.2, &later), around(0.2, &last)].concat());
    assert!(waits.0.iter().all(|own| own.iter().sum::<f64>() > 3600.0 - 144.0));

    Waits::within("30s", "grpc-connect", "", &always("hang")).are(&[20.0 + 1.0]);
}

#[test]
fn envoy_waits_whole_milliseconds_below_250() {
    let waits = Waits::of("envoy", "retry.max_retries = 6", &always("error"));
    waits.fill(&up_to(&[0.024, 0.049, 0.099, 0.199, 0.249, 0.249]));
    assert!(waits.0.concat().iter().all(|wait| (wait * 1e3 - (wait * 1e3).round()).abs() < 1e-6));
}

#[test]
fn envoy_stretches_a_hint_and_discards_one_too_short_or_too_long() {
    let policy = "retry = { on = ['refused', 'error'], not_before = 'if-hinted', max_retries = 2 }";
    let backoff = up_to(&[0.024, 0.049]);
    Waits::of("envoy", policy, &hinting_once("300s", "error")).fill(&[(300.0, 450.0), backoff[0]]);
    Waits::of("envoy", policy, &hinting("301s")).fill(&backoff);
    Waits::of("envoy", policy, &hinting("1ms")).fill(&backoff);
}

#[test]
fn client_go_sends_ten_at_once_and_then_five_a_second() {
    let paced = [vec![0.0; 9], vec![0.2; 5]].concat();
    Waits::of("client-go", "requests = 15", "").are(&paced);
}

#[test]
fn client_go_waits_as_it_is_told() {
    Waits::of("client-go", "", &hinting("7s")).are(&[7.0; 10]);
}

#[test]
fn client_go_retries_a_reset_connection_ten_times_a_second_apart() {
    let scenario = "duration = '1m'\nfleet.clients.size = 1
                    source.api = { network = '0s', glitch_rate = 1 }
                    controller.call = { schedule = 'once', preset = 'client-go' }";
    let times = Vec::from_iter(trace(scenario).iter().map(millis));
    assert_eq!(times, Vec::from_iter((0..=10).map(|second| f64::from(second) * 1e3)));
}

#[test]
fn urllib3_retries_at_once_unless_it_is_given_a_factor() {
    Waits::of("urllib3", "", &always("unreachable")).are(&[0.0; 10]);
    Waits::of("urllib3", "retry.min_delay = '1s'", &always("unreachable"))
        .are(&[0.0, 2.0, 4.0, 8.0, 16.0, 32.0, 64.0, 120.0, 120.0, 120.0]);
}

#[test]
fn urllib3_loses_its_jitter_at_the_cap() {
    let policy = "retry = { min_delay = '20s', jitter = '3s', max_retries = 4 }";
    let ranges = [(0.0, 0.0), (40.0, 43.0), (80.0, 83.0), (120.0, 120.0)];
    Waits::of("urllib3", policy, &always("unreachable")).fill(&ranges);
}

#[test]
fn urllib3_cuts_a_hint_to_six_hours_and_backs_off_from_zero() {
    let policy = "retry = { min_delay = '1s', max_retries = 3 }";
    Waits::of("urllib3", policy, &hinting_once("10m", "unreachable")).are(&[600.0, 2.0, 4.0]);
    Waits::of("urllib3", policy, &hinting("1d")).are(&[21_600.0; 3]);
    Waits::of("urllib3", policy, &hinting("0s")).are(&[0.0, 2.0, 4.0]);
}

#[test]
fn polly_waits_two_seconds_whatever_the_hint_and_has_no_cap() {
    Waits::of("polly", "", &hinting("1m")).are(&[2.0; 3]);
    Waits::of("polly", "retry.jitter = '25%'", &always("error")).fill(&[(1.5, 2.5); 3]);
    Waits::of("polly", "retry = { backoff = 'exponential', min_delay = '1h' }", &always("error"))
        .are(&[3600.0, 7200.0, 14_400.0]);
}

#[test]
fn pollys_jittered_retries_fall_along_its_curve() {
    let policy = "retry = { backoff = 'decorrelated-polly', min_delay = '1s', max_retries = 5 }";
    let waits = Waits::of("polly", policy, &always("error"));
    // The waits add up to a point that rises with one draw, so the median is that of a draw of 0.5.
    let at_half = [0.8974, 1.0930, 2.0357, 4.0460, 8.0836];
    for retries in 1..=5 {
        let middle: f64 = at_half[..retries].iter().sum();
        let sooner = waits.0.iter().filter(|own| own[..retries].iter().sum::<f64>() < middle);
        assert!(sooner.count().abs_diff(CLIENTS / 2) < 45, "retry {retries}");
    }

    let capped = "retry = { backoff = 'decorrelated-polly', max_delay = '3s', max_retries = 20 }";
    let waits = Waits::of("polly", capped, &always("error"));
    assert!(waits.0.iter().all(|own| (own[19] - 3.0).abs() < 1e-6));
}

#[test]
fn cenkalti_grows_by_half_to_a_minute_and_stops_within_fifteen() {
    let waits = Waits::of("cenkalti", "", &hinting("10m"));
    let intervals = (0..14).map(|n| (0.5 * libm::pow(1.5, n.into())).min(60.0));
    waits.begin_with(&around(0.5, &intervals.collect::<Vec<_>>()));
    // It gives up only when a wait, of at most 90 s, would pass the limit.
    assert!(waits.0.iter().all(|own| (810.0..=900.0).contains(&own.iter().sum::<f64>())));
}

#[test]
fn go_retryablehttp_doubles_to_30_s_without_jitter() {
    Waits::of("go-retryablehttp", "", &always("refuse")).are(&[1.0, 2.0, 4.0, 8.0]);
    Waits::of("go-retryablehttp", "retry.max_retries = 7", &always("error"))
        .are(&[1.0, 2.0, 4.0, 8.0, 16.0, 30.0, 30.0]);
}

#[test]
fn go_retryablehttp_obeys_any_hint() {
    Waits::of("go-retryablehttp", "", &hinting_once("1d", "error")).are(&[86_400.0, 2.0, 4.0, 8.0]);
    Waits::of("go-retryablehttp", "", &hinting("0s")).are(&[0.0; 4]);
}

#[test]
fn prometheus_doubles_30_ms_up_to_5_s_without_end() {
    let waits = [0.03, 0.06, 0.12, 0.24, 0.48, 0.96, 1.92, 3.84, 5.0, 5.0, 5.0];
    Waits::within("25s", "prometheus-remote-write", "", &always("error")).are(&waits);
    Waits::of("prometheus-remote-write", "", &always("refuse")).number(0);
}

#[test]
fn octokit_waits_a_second_past_the_reset_and_ky_until_it() {
    let spent = "[source.api.limit.l]\nkind = 'fixed-window'\nrate = '1/h'\nper = 'instance'\nhint = 'reset'";
    let second_wait = |preset| Waits::of(preset, "requests = 2", spent).0[0][1];
    assert_eq!([second_wait("octokit"), second_wait("ky")], [3601.0, 3600.0]);
    Waits::of("octokit", "", &always("refuse")).are(&[60.0]);
}
