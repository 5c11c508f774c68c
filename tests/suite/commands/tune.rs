//! `tune`, on questions whose answers are known.

use super::*;

/// 730 instances call at once, against a quota of 500.
const QUOTA: &str =
    "duration = '1m'\nreplications = 2\nresolution = '1m'\nchecks = ['refused == 0']
                     [fleet.agents]\nsize = 730\n[source.api]
                     limit.quota = { kind = 'fixed-window', rate = '500/m' }
                     [controller.poll]\nschedule = 'once'\nretry.max_retries = 0";

/// The value on the last line.
#[track_caller]
fn answer(desk: &Desk, arguments: &str) -> String {
    let printed = desk.run(&format!("tune s.toml {arguments} --no-charts")).stdout;
    printed.lines().last().unwrap().split_once('=').unwrap().1.to_owned()
}

#[test]
fn sharp_edges_are_found_to_a_round_value() {
    let desk = Desk::with(QUOTA);
    assert_eq!(answer(&desk, "--largest size=1..3000"), "500");
    assert_eq!(answer(&desk, "--smallest rate=10/m..5000/m"), "740/m");
    let slow = "--set size=5 --set service_time=2.98s --check 'timeouts == 0'";
    assert_eq!(answer(&desk, &format!("--smallest timeout=1ms..50s {slow}")), "3s100ms");
}

#[test]
fn a_noisy_answer_holds_on_fresh_seeds_and_wastes_little() {
    // 100 requests have at most 30 errors 9 times in 10 at a rate of 24.9%, and all but once in
    // 10,000 times at 15.5% (binomial).
    let desk = Desk::with(&QUOTA.replace("refused == 0", "errors <= 30").replace("730", "100"));
    for seed in [10, 20, 30, 40, 50] {
        let found = answer(&desk, &format!("--largest error_rate=0..1 --seed {seed}"));
        let percent: f64 = found.trim_end_matches('%').parse().unwrap();
        assert!((15.5..=24.9).contains(&percent), "{found}");
    }
}

#[test]
fn a_check_of_the_mean_gets_a_margin() {
    // Over 10 replications the mean has a deviation of 1.42, so 28.2% holds 9 times in 10.
    let scenario = QUOTA.replace("refused == 0", "mean(errors) <= 30").replace("730", "100");
    let desk = Desk::with(&scenario);
    let found = answer(&desk, "--largest error_rate=0..1 --replications 10");
    let percent: f64 = found.trim_end_matches('%').parse().unwrap();
    assert!((23.0..=28.2).contains(&percent), "{found}");
}

#[test]
fn the_smallest_spread_is_confirmed_priced_and_repeatable() {
    let desk = Desk::with(&FLEET.replace("<= 50", "<= 8").replace("\"20m\"", "\"11m\""));
    let flags = "--set event.blip=false --set limit.burst=false --set size=100";
    let tune = format!("tune s.toml --smallest startup_spread=0s..10m {flags} --no-charts");
    let printed = desk.run(&tune).stdout;
    assert!(printed.contains("costs in delay"), "{printed}");
    let setting = printed.lines().last().unwrap();
    let last = desk.rows("output/s/tune.csv").pop().unwrap();
    assert_eq!(format!("startup_spread={}", last["value"]), setting);
    assert_eq!(["stage", "held"].map(|column| &last[column]), ["confirm", "60"]);

    repeat(&desk, "output/s");
    assert_same_files(&desk, "output/s", "again");

    let fresh = "--only baseline --seed 1000 --replications 200 --no-charts -o fresh";
    desk.attempt(&format!("run s.toml {flags} --set {setting} {fresh}"));
    assert!(number(&desk.rows("fresh/checks.csv")[0], "held") >= 180.0);
}

#[test]
fn a_safe_island_is_not_the_answer() {
    // The one request fails if it meets the outage, so it is safe before 20s and from 45s on.
    let outage = "\n[event.gap]\nkind = 'outage'\nat = '20s'\nlasts = '25s'";
    let desk = Desk::with(&(QUOTA.replace("refused", "errors").replace("730", "1") + outage));
    assert_eq!(answer(&desk, "--smallest boot_at=0s..59s"), "45s");
}

#[test]
fn a_range_without_a_safe_value_exits_with_1() {
    let desk = Desk::with(QUOTA);
    let ran = desk.attempt("tune s.toml --largest size=600..900 --no-charts --json");
    assert!(ran.status == 1 && ran.stderr.contains("at 600 the checks held in 0 of 2"), "{ran:?}");
    assert!(json(&ran.stdout)["tune"]["value"].is_null());

    let ran = desk.attempt("tune s.toml --smallest size=100..900 --no-charts");
    assert!(ran.status == 1 && ran.stderr.contains("did you mean --largest?"), "{ran:?}");
}

#[test]
fn a_range_that_is_safe_throughout_says_so() {
    let ran = Desk::with(QUOTA).run("tune s.toml --largest size=1..50 --no-charts --quiet");
    assert!(ran.stdout == "size=50\n" && ran.stderr.contains("widen the range"), "{ran:?}");
}

#[test]
fn a_rare_failure_that_the_setting_cannot_cure_still_leaves_an_answer() {
    // The one request fails 2 times in 100, which 400 replications in a row will not escape.
    let scenario = QUOTA.replace("refused", "errors").replace("730", "1");
    let tune = |error_rate: &str| {
        let flags = format!("--set error_rate={error_rate} --replications 400 --no-charts --json");
        let ran =
            Desk::with(&scenario).attempt(&format!("tune s.toml --largest keys=1..2 {flags}"));
        (ran.status, json(&ran.stdout)["tune"]["held"].as_u64())
    };
    assert!(matches!(tune("2%"), (0, Some(360..400))));
    assert_eq!(tune("15%"), (1, None));
}

#[test]
fn a_safe_window_is_told_with_what_fails_around_it_and_a_range_that_finds_its_edge() {
    let desk = Desk::with(QUOTA);
    for (goal, edge) in [("smallest", "200"), ("largest", "500")] {
        let flags = "--check 'served >= 200'";
        let ran = desk.attempt(&format!("tune s.toml --{goal} size=100..900 {flags} --no-charts"));
        assert_eq!(ran.status, 1);
        let told = ran.stdout.split_whitespace().collect::<Vec<_>>().join(" ");
        for words in
            ["from 200 to 500", "At 150, served >= 200 failed", "At 550, refused == 0 failed"]
        {
            assert!(told.contains(words), "{told}");
        }
        assert!(ran.stderr.contains("from 200 to 500") && !ran.stderr.contains("Widen"), "{ran:?}");
        let advice = ran.stderr.trim().rsplit_once("try ").unwrap().1;
        assert_eq!(answer(&desk, &format!("{advice} {flags}")), edge);
    }
    desk.attempt("tune s.toml --smallest size=100..900 --check 'served >= 200' --no-charts");
    desk.run("plot output/s --size 640x360");
    assert!(desk.read("output/s/charts/search.svg").contains("held for size from 200 to 500"));
    let report = desk.read("output/s/report.html");
    assert!(report.contains("Every check held") && !report.contains("No safe"));
}

#[test]
fn the_cost_names_the_checked_delay_first_and_none_that_stays_the_same() {
    // Twelve messages of a second each come at once, so the last of 4 consumers ends after 3 s.
    let desk = Desk::with(
        "duration = '1m'\nreplications = 2\nchecks = ['jobs.latency_max_s <= 3s']
         fleet.apps.size = 12\ncontroller.send.schedule = 'once'\nqueue.jobs.service_time = '1s'",
    );
    let printed = desk.run("tune s.toml --smallest consumers=1..12 --no-charts").stdout;
    let printed = printed.split_whitespace().collect::<Vec<_>>().join(" ");
    let cost = printed.split_once("What 4 costs in delay: ").unwrap().1;
    assert!(cost.starts_with("worst latency (jobs) is 3s, against 12s at 1"), "{cost}");
    assert!(cost.contains("p99 wait is 2s") && !cost.contains("is 0s"), "{cost}");
    assert!(!cost.contains("staleness"), "{cost}");
}

#[test]
fn the_cost_of_a_batchs_pace_is_its_time_to_finish() {
    // At 10 a second, the last of 601 jobs leaves after a minute.
    let desk = Desk::with(
        "duration = '20m'\nreplications = 2\nchecks = ['refused == 0']\nfleet.f.size = 5
        source.api = { network = '0s', limit.l = { kind = 'token-bucket', rate = '10/s' } }
        controller.job = { schedule = 'batch', jobs = 601, pace = { rate = '1/s', per = 'fleet' }, retry = { not_before = 'never', backoff = 'none', max_retries = 0 } }",
    );
    let printed = desk.run("tune s.toml --largest pace.rate=1/s..20/s --no-charts").stdout;
    let printed = Vec::from_iter(printed.split_whitespace()).join(" ");
    assert!(printed.contains("What 10/s costs in delay: time to finish is 1m"), "{printed}");
}
