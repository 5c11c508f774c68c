//! The quota, scope, window and hint of the source presets.

use crate::support::{Figures, millis, trace};

/// The preset, its quota for a key, and its window in seconds.
const QUOTAS: [(&str, u32, u32); 4] = [
    ("github-anonymous", 60, 3600),
    ("github-token", 5000, 3600),
    ("docker-hub", 100, 21_600),
    ("docker-hub-personal", 200, 21_600),
];

/// Hosts that all call at 00:10:00.5, which is on no clock's window.
fn herd(preset: &str, size: u32, keys: u32, controller: &str) -> String {
    format!(
        "duration = '7h'
         replications = 1
         fleet.hosts = {{ size = {size}, keys = {keys}, boot_at = '600.5s' }}
         [controller.call]
         {controller}
         [source.api]
         preset = '{preset}'
         network = '0s'\n"
    )
}

const ONCE: &str = "schedule = 'once'\nretry.max_retries = 0";

/// When the one host beyond the quota is served, in seconds.
fn last_served(preset: &str, quota: u32, retry: &str) -> f64 {
    let arrivals = trace(&herd(preset, quota + 1, 1, &format!("schedule = 'once'\n{retry}")));
    let last = arrivals.last().unwrap();
    assert_eq!(last["outcome"], "served");
    millis(last) / 1e3
}

#[test]
fn each_key_has_its_own_quota() {
    for (preset, quota, _) in QUOTAS {
        let scenario = herd(preset, 3 * quota, 2, ONCE);
        assert_eq!(Figures::of(&scenario).baseline("served"), f64::from(2 * quota), "{preset}");
    }
}

#[test]
fn the_window_opens_with_the_first_request() {
    let every_second = "retry = { backoff = 'fixed', max_retries = 30000, not_before = 'never' }";
    for (preset, quota, window) in QUOTAS {
        assert_eq!(last_served(preset, quota, every_second), 600.5 + f64::from(window), "{preset}");
    }
}

#[test]
fn github_names_the_second_of_the_reset_and_docker_hub_names_nothing() {
    let obedient = "retry = { backoff = 'fixed', min_delay = '6h10m', max_retries = 1 }";
    for (preset, quota, _) in QUOTAS {
        let expected = if preset.starts_with("github") { 4201.0 } else { 600.5 + 22_200.0 };
        assert_eq!(last_served(preset, quota, obedient), expected, "{preset}");
    }
}

#[test]
fn github_takes_a_hundred_requests_at_once_from_a_key() {
    let slow = herd("github-token", 300, 2, ONCE) + "service_time = '1s'";
    assert_eq!(Figures::of(&slow).baseline("served"), 200.0);
}

#[test]
fn a_token_pays_for_unchanged_polls_unless_they_are_conditional() {
    // 100 hosts ask 60 times in each of the 6 whole windows, and 50 times in the last.
    let polling = "schedule = 'ticker'\ninterval = '1m'\nretry.max_retries = 0";
    let plain = herd("github-token", 100, 1, polling);
    assert_eq!(Figures::of(&plain).baseline("refused"), 6.0 * 1000.0);
    let conditional = plain + "limit.hourly.free_unchanged = true";
    assert_eq!(Figures::of(&conditional).baseline("refused"), 0.0);
}
