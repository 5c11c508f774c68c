//! `stress`, against margins that can be worked out, a plain grid, and a live measurement.

use super::*;
use crate::support::repository;

/// `survives` and `breaks_at`.
#[track_caller]
fn margin(desk: &Desk, variant: &str, fault: &str, target: &str) -> [Option<f64>; 2] {
    let rows = desk.rows("out/stress.csv");
    let is_own = |row: &&Row| {
        ["variant", "fault", "target"].map(|column| &row[column][..]) == [variant, fault, target]
    };
    ["survives", "breaks_at"].map(|column| rows.iter().find(is_own).unwrap()[column].parse().ok())
}

/// It serves 20 a second and gets 10. A caller that has waited 5 s tries twice more.
const STORM: &str = "duration = '1m'\nreplications = 2\nfleet.f.size = 1
    source.api = { workers = 1, service_time = '50ms', network = '0s' }
    controller.c = { schedule = 'poisson', rate = '10/s', timeout = '5s', retry = { backoff = 'none', max_retries = 2 } }
    event.own = { kind = 'outage', at = '30s' }
    variant.once.controller.c.retry.max_retries = 0
    variant.twin.event.own.at = '20s'\n";

#[test]
fn a_storm_begins_where_the_backlog_outgrows_the_timeout() {
    // A surge adds 10 a second to the backlog, and 100 is a wait of 5 s. A slowdown adds 5, and
    // waits four times as long for each: from 5 s on callers retry, and 30 a second come.
    let desk = Desk::with(STORM);
    let ran = desk.run("stress s.toml --longest 1m -o out --threads 1");
    let [survives, breaks] = margin(&desk, "baseline", "surge", "c").map(Option::unwrap);
    assert!(
        7.0 < survives && survives < breaks && breaks < 12.0 && breaks < 1.15 * survives,
        "{}",
        ran.stdout
    );
    for fault in ["outage", "hang", "slowdown"] {
        assert_eq!(margin(&desk, "once", fault, "api"), [Some(60.0), None]);
    }
    assert_eq!(margin(&desk, "baseline", "restart", "f"), [Some(1.0), None]);
    assert_eq!(margin(&desk, "twin", "surge", "c"), [Some(survives), Some(breaks)]);
    let last = ran.stdout.lines().last().unwrap();
    assert!(
        last.starts_with("The baseline does not come back from a")
            && last.contains("once comes back from every fault"),
        "{last}"
    );

    let shown = desk.attempt("run out/breaks/baseline-surge-c.toml --no-charts --json -o shown");
    assert_eq!((shown.status, &json(&shown.stdout)["variants"][1]["passed"]), (1, &true.into()));
    desk.run("stress s.toml --longest 1m -o three --threads 3");
    assert_same_files(&desk, "out", "three");
    desk.run("plot out --quiet");
    assert!(
        desk.path("out/charts/margins.png").exists() && repeat(&desk, "out").contains("stress")
    );
    assert_eq!(desk.read("out/stress.csv"), desk.read("again/stress.csv"));
}

#[test]
fn survive_decides_the_exit_status() {
    let desk = Desk::with(STORM);
    let status = |more: &str| {
        desk.attempt(&format!(
            "stress s.toml --only baseline --fault surge --longest 20s --no-charts {more}"
        ))
        .status
    };
    assert_eq!(
        ["", "--survive 6500ms", "--survive 15s", "--survive 1m --set max_retries=0"].map(status),
        [0, 0, 1, 0]
    );
    assert_refused(&desk, "stress s.toml --fault flush", &["no cache"]);
    assert_refused(&desk, "stress s.toml --longest 0s", &["--longest"]);
    assert_refused(&desk, "stress s.toml --check 'refused == 0'", &["--survive"]);
}

#[test]
fn a_slow_return_is_no_collapse_and_an_overload_is_no_margin() {
    // After a surge of a minute, 1,700 wait, and the server gains 1 a second on them.
    let desk = Desk::with(STORM);
    let stress = "stress s.toml --only baseline --no-charts -o out --longest 1m";
    desk.run(&format!("{stress} --fault surge --set timeout=false --set rate=19/s"));
    assert_eq!(margin(&desk, "baseline", "surge", "c"), [Some(60.0), None]);
    let recovery = number(&desk.rows("out/stress.csv")[0], "recovery_s");
    assert!((1700.0..2700.0).contains(&recovery), "{recovery}");

    // The breaker stays open for far longer than the first look lasts.
    desk.run(&format!("{stress} --fault outage --set \"breaker={{ open_for = '1h' }}\""));
    assert_eq!(margin(&desk, "baseline", "outage", "api"), [Some(60.0), None]);

    let ran = desk.attempt(&format!("{stress} --set rate=30/s --survive 1s"));
    assert_eq!((ran.status, margin(&desk, "baseline", "outage", "api")), (1, [None, None]));
    assert!(ran.stdout.contains("fails with no fault at all"), "{}", ran.stdout);

    // Here nothing fails, and an outage would only shed some of the line.
    let ran = desk.run(&format!("{stress} --fault outage --set timeout=false --set rate=22/s"));
    assert!(ran.stdout.contains("fails with no fault at all"), "{}", ran.stdout);
}

#[test]
fn a_fault_is_aimed_at_a_herd() {
    // The pollers come once an hour, and with no timeout one hung request is their last.
    let desk = Desk::with(
        "duration = '3h'\nreplications = 1\nfleet.f = { size = 300, running = true }\nsource.api = {}
         controller.c = { schedule = 'aligned', interval = '1h', offset = '17m' }",
    );
    desk.run("stress s.toml --fault hang --no-charts -o out");
    assert!(margin(&desk, "baseline", "hang", "api")[1].is_some_and(|breaks| breaks <= 30.0));
}

#[test]
fn a_hang_that_catches_only_a_few_is_not_called_harmless() {
    // Each second of a hang takes 1 instance of the 300 for good.
    let desk = Desk::with(
        "duration = '1h'\nfleet.f = { size = 300, running = true }\nsource.api = {}
         controller.c.interval = '5m'",
    );
    let said = |flags: &str| {
        let ran = desk.run(&format!("stress s.toml --fault hang --no-charts -o out {flags}"));
        ran.stdout.split_whitespace().collect::<Vec<_>>().join(" ")
    };
    let text = said("");
    assert!(margin(&desk, "baseline", "hang", "api")[0].is_some_and(|survives| survives > 0.0));
    assert!(text.contains("No hang is harmless") && !text.contains("it survives"), "{text}");
    assert!(!said("--set timeout=5s").contains("harmless"));
}

#[test]
fn a_large_search_says_that_it_was_kept_short() {
    let desk = Desk::with(
        "duration = '1s'\nfleet.f.size = 1\nsource.api = {}\ncontroller.c = { schedule = 'poisson', rate = '200000/s' }",
    );
    let ran = desk.run(
        "stress s.toml --fault outage --max-requests 1e6 --at 100ms --replications 1 --no-charts",
    );
    assert!(
        ran.stdout.contains("no fault lasted over 30s") && ran.stdout.contains("--max-requests"),
        "{}",
        ran.stdout
    );
}

#[test]
fn it_brackets_the_tipping_point_that_was_measured_live() {
    let desk = Desk::new();
    for file in ["tipping-point.toml", "tipping-point.csv"] {
        fs::copy(repository(&format!("tests/data/reference/{file}")), desk.path(file)).unwrap();
    }
    desk.run("stress tipping-point.toml --fault slowdown --replications 1 --no-charts -o out");
    assert_eq!(margin(&desk, "baseline", "slowdown", "api"), [Some(1.6), Some(1.7)]);
    assert_eq!(desk.attempt("run out/breaks/baseline-slowdown-api.toml --no-charts").status, 1);
}

#[test]
#[cfg(unix)]
fn ctrl_c_keeps_the_margins_so_far() {
    let desk = Desk::with(STORM);
    assert_eq!(interrupt(&desk, "stress s.toml --longest 100d --threads 1 -o out"), Some(3));
    assert_eq!(margin(&desk, "once", "restart", "f"), [None, None]);
    assert!(desk.read("out/report.md").contains("interrupted"));
}

#[test]
fn a_long_slope_is_told_from_a_sharp_edge() {
    // Whoever calls during a hang waits for ever. That is a chance of its length in 100 s.
    let desk = Desk::with(
        "duration = '1h'\nfleet.f = { size = 1, running = true }\nsource.api = {}
        controller.c = { schedule = 'ticker', interval = '100s' }",
    );
    let slopes = (1..=8).filter(|seed| {
        let ran = desk.run(&format!("stress s.toml --fault hang --seed {seed} --no-charts -o out"));
        ran.stdout.split_whitespace().collect::<Vec<_>>().join(" ").contains("no sharp edge")
    });
    assert!(slopes.count() >= 6);
    let sharp = Desk::with(STORM)
        .run("stress s.toml --only baseline --fault surge --longest 1m --no-charts");
    assert!(!sharp.stdout.contains("edge"), "{}", sharp.stdout);
}

#[test]
fn it_says_when_it_strikes_below_the_peak_of_a_curve() {
    let desk = Desk::with(
        "duration = '5m'\nfleet.f.size = 1\nsource.api = {}
         controller.c = { schedule = 'poisson', rate.at = { 1m = '50/s', 2m = '70/s' }, retry.max_retries = 0 }",
    );
    let says = |flags: &str| {
        let ran =
            desk.run(&format!("stress s.toml --fault outage --longest 1s --no-charts {flags}"));
        ran.stdout.split_whitespace().collect::<Vec<_>>().join(" ").contains("--at 2m tries")
    };
    assert!(says("") && !says("--at 30s"));
}

#[test]
fn callers_that_are_slower_than_their_interval_get_the_time_to_show_what_is_usual() {
    for slow in ["source.api = {}\ncontroller.c.long_poll = '1m'", "source.api.service_time = '1m'"]
    {
        let desk = Desk::with(&format!(
            "duration = '15m'\nfleet.f = {{ size = 200, running = true }}\n{slow}
            controller.c.schedule = 'sleep'\ncontroller.c.interval = '100ms'
            controller.c.retry = {{ backoff = 'fixed', min_delay = '1s', max_retries = 'unlimited' }}"
        ));
        desk.run("stress s.toml --fault outage --longest 30s -o out --no-charts");
        assert_eq!(margin(&desk, "baseline", "outage", "api"), [Some(30.0), None], "{slow}");
    }
}

#[test]
fn harm_that_shows_late_is_waited_for_or_said_to_be_unwatched() {
    // The surge takes 1,200 more of the hour's quota, which then runs out at 3,150 s.
    let desk = Desk::with(
        "duration = '2h'\nreplications = 1\nfleet.f.size = 10
        source.api.limit.hourly = { kind = 'fixed-window', rate = '7500/h' }
        controller.c = { schedule = 'poisson', rate = '2/s', retry.max_retries = 0 }",
    );
    let stress = "stress s.toml --fault surge --longest 5m --at 10m -o out --no-charts";
    assert!(!desk.run(stress).stdout.contains("only"));
    let recovery = number(&desk.rows("out/stress.csv")[0], "recovery_s");
    assert!((2690.0..2701.0).contains(&recovery), "{recovery}");

    let monthly = "--set source.api.limit.hourly.rate=9000000/720h";
    assert!(desk.run(&format!("{stress} {monthly}")).stdout.contains("watched for"));
}

#[test]
fn a_throttle_that_creeps_back_is_not_lost() {
    let desk = Desk::with(
        "duration = '5m'\nreplications = 1\nfleet.f.size = 1\nsource.api = {}
        controller.c = { schedule = 'poisson', rate = '50/s', throttle = { ratio = 1.1, window = '10s' }, retry.max_retries = 0 }",
    );
    desk.run("stress s.toml --fault outage --longest 30s -o out --no-charts");
    assert_eq!(margin(&desk, "baseline", "outage", "api"), [Some(30.0), None]);
}

/// Each waits 1, 10, 100 and 1,000 s, so an outage of 2 minutes keeps it away for 16 more.
#[test]
fn a_wait_that_grew_during_the_fault_is_waited_out() {
    for controller in [
        "schedule = 'poisson', rate = '4/s', retry.max_retries = 0, breaker = { trip = 'consecutive', errors = 3, open_for = '1s', open_growth = 10 }",
        "schedule = 'ticker', interval = '500ms', retry = { backoff = 'exponential', growth = 10, max_delay = '1h', max_retries = 10 }",
    ] {
        let desk = Desk::with(&format!(
            "duration = '5m'\nreplications = 1\nfleet.f.size = 2\nsource.api = {{}}
            controller.c = {{ {controller} }}"
        ));
        desk.run("stress s.toml --fault outage --longest 2m -o out --no-charts");
        assert_eq!(margin(&desk, "baseline", "outage", "api"), [Some(120.0), None], "{controller}");
    }
}

/// The outage idles the nodes, so most are taken away, and it takes two startups to get enough back.
#[test]
fn an_autoscaler_is_given_the_time_to_grow_back() {
    let desk = Desk::with(
        "duration = '40m'\nreplications = 1\nfleet.f.size = 1
        source.api = { nodes = 5, workers = 1, service_time = '300ms', backlog.size = 5, autoscale = { max = 10, utilization = 0.6, startup = '5m', down_after = '30s' } }
        controller.c = { schedule = 'poisson', rate = '10/s', retry.max_retries = 0 }",
    );
    desk.run("stress s.toml --fault outage --longest 1m -o out --no-charts");
    assert_eq!(margin(&desk, "baseline", "outage", "api"), [Some(60.0), None]);
}

#[test]
fn a_quota_that_runs_out_after_the_fault_and_without_it_leaves_no_margin() {
    let desk = Desk::with(
        "duration = '1h'\nreplications = 1\nfleet.f.size = 1
        source.api.limit.l = { kind = 'fixed-window', rate = '5000/h' }
        controller.c = { schedule = 'poisson', rate = '5/s', retry.max_retries = 0 }",
    );
    let ran = desk.attempt("stress s.toml --fault outage --survive 1m --no-charts");
    assert!(ran.status == 1 && ran.stdout.contains("fails with no fault at all"), "{}", ran.stdout);
}

#[test]
fn a_hang_that_leaks_workers_is_not_called_harmless() {
    let desk = Desk::with(
        "duration = '1m'\nreplications = 1\nfleet.f.size = 1\nsource.db = {}
        source.api = { workers = 100, call = { target = 'db', retry.max_retries = 0 } }
        controller.c = { target = 'api', schedule = 'poisson', rate = '50/s', timeout = '1s', retry.max_retries = 0 }",
    );
    let is_warned = |flags: &str| {
        let ran = desk.run(&format!("stress s.toml --fault hang --longest 1s --no-charts {flags}"));
        ran.stdout.contains("No hang is harmless")
    };
    let mended = ["--set source.api.call.timeout=500ms", "--set source.api.abort=true"];
    assert_eq!((is_warned(""), mended.map(is_warned)), (true, [false; 2]));
}

#[test]
fn a_backup_that_answers_every_hung_attempt_is_waited_for() {
    let desk = Desk::with(
        "duration = '1h'\nfleet.f = { size = 20, running = true }\nsource.api = {}
        controller.c = { schedule = 'sleep', interval = '1s', backup.after = '5m' }",
    );
    desk.run("stress s.toml --fault hang --longest 5s -o out --no-charts");
    assert_eq!(margin(&desk, "baseline", "hang", "api"), [Some(5.0), None]);
}

#[test]
fn a_way_back_that_takes_two_settings_is_waited_for() {
    let steady = "duration = '1h'\nfleet.f = { size = 20, running = true }\n";
    let poisson = "controller.c = { schedule = 'poisson', rate = '5/s', retry.max_retries = 0";
    let health = "health = { interval = '1m', down_after = 1, up_after = 20, panic_below = 0 }";
    let breaker = "trip = 'consecutive', errors = 3, probe_every = '1m', close_after = 20";
    let hinted = "source.api.limit.l = { kind = 'token-bucket', rate = '10/s', burst = 30 }
        controller.t = { schedule = 'ticker', interval = '10s', retry.not_before_jitter = '20m' }";
    for (own, fault, target) in [
        (format!("{poisson} }}\nsource.api.{health}"), "outage", "api"),
        (format!("{poisson}, breaker = {{ {breaker} }} }}\nsource.api = {{}}"), "outage", "api"),
        (format!("{poisson} }}\n{hinted}"), "surge", "c"),
    ] {
        let desk = Desk::with(&format!("{steady}{own}"));
        desk.run(&format!("stress s.toml --fault {fault} --longest 2m -o out --no-charts"));
        assert_eq!(margin(&desk, "baseline", fault, target), [Some(120.0), None], "{own}");
    }
}

#[test]
fn the_wait_after_a_refusal_with_no_hint_is_waited_out() {
    // By default a refused poller stays away for up to 5 minutes, and then all is well.
    let pollers = "duration = '10m'\nfleet.f = { size = 200, running = true }
        controller.c.interval = '5s'\n[source.api]\nservice_time = '100ms'\n";
    for bound in [
        "workers = 8\nbacklog.size = 20",
        "workers = 8\nbacklog.max_wait = '1s'",
        "limit.l = { kind = 'concurrency', max = 16 }",
    ] {
        let desk = Desk::with(&format!("{pollers}{bound}"));
        desk.run("stress s.toml --fault slowdown --longest 10s -o out --no-charts");
        assert_eq!(margin(&desk, "baseline", "slowdown", "api"), [Some(10.0), None], "{bound}");
    }
}

#[test]
fn a_storm_that_budgets_or_breakers_end_late_is_waited_out_or_said_to_be_unwatched() {
    // It serves 4 a second and gets 2, or 6 with retries. Each instance calls once in 50 s.
    let storm =
        "duration = '30m'\nfleet.f.size = 100\nsource.api = { workers = 1, service_time = '250ms' }
        [controller.c]\nschedule = 'poisson'\nrate = '2/s'\ntimeout = '3s'
        retry.backoff = 'none'\nretry.max_retries = 2\n";
    let stress = "stress s.toml --fault slowdown --longest 20s -o out --no-charts";
    for relief in [
        "retry.budget = { kind = 'tokens', size = 100, cost = 1, refund = 0 }",
        "breaker = { trip = 'consecutive', errors = 100, open_for = '3m' }",
    ] {
        let desk = Desk::with(&format!("{storm}{relief}"));
        assert!(!desk.run(stress).stdout.contains("gathers"));
        assert_eq!(margin(&desk, "baseline", "slowdown", "api"), [Some(20.0), None], "{relief}");
        assert!(desk.run(&format!("{stress} --set f.size=100000")).stdout.contains("gathers"));
    }
}

#[test]
fn a_herd_of_sleepers_is_given_the_time_to_drift_apart() {
    let desk = Desk::with(
        "duration = '30m'\nfleet.f = { size = 300, running = true }
        source.api.limit.l = { kind = 'token-bucket', rate = '10/s', burst = 20 }
        controller.c = { schedule = 'sleep', interval = '1m', tick_jitter = '1s', retry.max_retries = 0 }",
    );
    desk.run("stress s.toml --fault restart -o out --no-charts");
    // The larger herds take hours, and may be left without a verdict.
    let [survives, breaks] = margin(&desk, "baseline", "restart", "f");
    assert!(survives > Some(0.2) && breaks.is_none(), "{survives:?} {breaks:?}");
}

#[test]
fn a_storm_that_ebbs_with_each_period_of_a_curve_is_not_lost() {
    // With retries the mean load is 7.5 a second, of 8 that it serves. With one more it is 10.
    let desk = Desk::with(
        "duration = '1h'\nfleet.f.size = 20\nsource.api = { workers = 4, service_time = '500ms' }
        event.e = { kind = 'slowdown', at = '8m', lasts = '10m', factor = 4 }
        [controller.c]\nschedule = 'poisson'\nrate = { every = '20m', at = { 0s = '1/s', 10m = '4/s' } }
        timeout = '5s'\nretry = { backoff = 'none', max_retries = 2 }",
    );
    desk.run("stress s.toml --fault slowdown --longest 5m -o out --no-charts");
    assert_eq!(margin(&desk, "baseline", "slowdown", "api"), [Some(300.0), None]);
    desk.run("stress s.toml --fault slowdown --longest 5m -o out --no-charts --set max_retries=3");
    assert!(margin(&desk, "baseline", "slowdown", "api")[1].is_some());
}

#[test]
fn fetchers_beside_their_streams_are_judged_by_a_herd_before() {
    let desk = Desk::with(
        "duration = '40m'\nfleet.f = { size = 300, running = true }
        source.api = { publish_every = '2m', workers = 4, service_time = '100ms' }
        controller.s = { schedule = 'stream', fetch_on_publish = 'c' }
        controller.c = { schedule = 'triggered', timeout = '10s', preset = 'polly' }",
    );
    for at in ["", "--at 10m", "--set f.size=600 --set workers=8"] {
        desk.run(&format!("stress s.toml --fault slowdown --longest 1m -o out --no-charts {at}"));
        assert_eq!(margin(&desk, "baseline", "slowdown", "api"), [Some(60.0), None], "{at}");
    }
}

#[test]
fn a_cron_herd_that_drains_at_once_is_judged() {
    let desk = Desk::with(
        "duration = '1h'\nfleet.f = { size = 1000, running = true }
        controller.c = { schedule = 'aligned', interval = '5m' }
        source.api = { workers = 20, service_time = '100ms' }",
    );
    desk.run("stress s.toml --fault outage,slowdown --longest 2s -o out --no-charts");
    for fault in ["outage", "slowdown"] {
        assert_eq!(margin(&desk, "baseline", fault, "api"), [Some(2.0), None], "{fault}");
    }
}

#[test]
fn a_variant_that_breaks_in_another_way_says_how() {
    let desk = Desk::with(&format!(
        "{STORM}variant.patient.controller.c = {{ schedule = 'ticker', interval = '100ms', timeout = false }}"
    ));
    let printed = desk
        .run("stress s.toml --only patient --fault hang --fault surge --longest 20s --no-charts")
        .stdout;
    let printed = Vec::from_iter(printed.split_whitespace()).join(" ");
    assert!(printed.contains("that breaks patient, callers still waited at the end"), "{printed}");
}

/// None of the callers of `b` has a timeout, so any hang that meets them breaks them.
#[test]
fn a_fault_meets_the_work_of_its_own_target() {
    let cron = "fleet.hosts = { size = 30, running = true }
        controller.cron = { fleet = 'hosts', target = 'b', schedule = 'aligned', interval = '2m', offset = '1m' }";
    let batch = "fleet.hosts.size = 10
        controller.job = { fleet = 'hosts', target = 'b', schedule = 'batch', jobs = 2000 }";
    for (own, other) in [
        (cron, "target = 'b', schedule = 'poisson', rate = '5/s'"),
        (cron, "target = 'api', schedule = 'aligned', interval = '2m'"),
        (batch, "target = 'b', interval = '1m'"),
    ] {
        let desk = Desk::with(&format!(
            "duration = '20m'\nsource.b.service_time = '300ms'\nsource.api = {{}}\nfleet.users.size = 100
            controller.other = {{ fleet = 'users', timeout = '1s', {other} }}\n{own}"
        ));
        desk.run("stress s.toml --fault hang --longest 2s -o out --no-charts");
        let [_, breaks_at] = margin(&desk, "baseline", "hang", "b");
        assert!(breaks_at.is_some_and(|size| size < 1.0), "{other}: {breaks_at:?}");
    }
}

/// The area under each curve is 1,000 at 346.4 s, 350.5 s and 53.6 s. The last also gets 1 s to settle.
#[test]
fn a_fault_waits_for_a_curves_first_attempts_and_names_a_peak_that_can_be_tried() {
    for (points, strikes, peak) in [
        ("0s = '0/s', 20m = '20/s'", "5m47s", Some("20m")),
        ("0s = '0/s', 5m = '0/s', 301s = '20/s'", "5m51s", None),
        ("0s = '20/s', 5m = '5/s'", "55s", Some("10s")),
    ] {
        let desk = Desk::with(&format!(
            "duration = '20m'\nfleet.f.size = 1\nsource.api = {{}}
            controller.c = {{ schedule = 'poisson', rate.at = {{ {points} }}, retry.max_retries = 0 }}"
        ));
        let told = desk.run("stress s.toml --fault outage --longest 1s --no-charts").stdout;
        let told = told.split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(told.contains(&format!("strikes at {strikes},")), "{told}");
        assert_eq!(told.split("--at ").nth(1).and_then(|rest| rest.split(' ').next()), peak);
    }
}

/// A slowdown of a few seconds sets off a storm, for as long as the users come.
#[test]
fn a_slow_or_idle_neighbour_does_not_move_a_fault_past_the_load() {
    for other in [
        "controller.poll = { target = 'api', interval = '1m' }",
        "controller.poll = { target = 'hub', interval = '1m' }",
        "controller.watch = { target = 'hub', schedule = 'stream' }
        controller.poll = { target = 'api', interval = '2s', while_down = 'watch' }",
    ] {
        let desk = Desk::with(&format!(
            "duration = '20m'\nreplications = 1\nfleet.f = {{ size = 10, running = true }}\n{other}
            source.hub = {{}}\nsource.api = {{ workers = 2, service_time = '100ms' }}
            [controller.users]\ntarget = 'api'\nschedule = 'poisson'\ntimeout = '2s'
            rate.at = {{ 20m = '12/s', 21m = '0/s' }}\nretry = {{ backoff = 'none', max_retries = 2 }}"
        ));
        for at in ["", "--at 90s"] {
            desk.run(&format!(
                "stress s.toml --fault slowdown --longest 10s -o out --no-charts {at}"
            ));
            let [_, breaks_at] = margin(&desk, "baseline", "slowdown", "api");
            assert!(breaks_at.is_some_and(|size| size < 5.0), "{other} {at}: {breaks_at:?}");
        }
    }
}

/// The consumers are at work for 10 minutes, and have no timeout.
#[test]
fn a_fault_behind_a_queue_is_timed_to_its_consumers() {
    for filler in ["schedule = 'once'", "schedule = 'batch', jobs = 3000"] {
        for other in [
            "",
            "controller.poll = { fleet = 'f', target = 'db', interval = '1m', timeout = '5s' }",
        ] {
            let desk = Desk::with(&format!(
                "duration = '20m'\nreplications = 1\nfleet.f.size = 10\nfleet.g.size = 3000\n{other}
                controller.fill = {{ fleet = 'g', target = 'q', {filler} }}\nsource.db.service_time = '100ms'
                queue.q = {{ consumers = 2, service_time = '300ms', call.target = 'db' }}"
            ));
            desk.run("stress s.toml --fault hang --longest 2s -o out --no-charts");
            let [_, breaks_at] = margin(&desk, "baseline", "hang", "db");
            assert!(breaks_at.is_some_and(|size| size < 1.0), "{filler} {other}: {breaks_at:?}");
        }
    }
}

/// 500 start together, and from then on the server lets 20 a second through.
#[test]
fn the_peak_load_is_that_from_the_fault_on() {
    let desk = Desk::with(
        "duration = '10m'\nreplications = 1\nfleet.f.size = 500
        source.api = { workers = 2, service_time = '100ms' }\ncontroller.c = { schedule = 'batch', jobs = 6000 }",
    );
    desk.run("stress s.toml --fault slowdown --longest 10s -o out --no-charts");
    assert_eq!(number(&desk.rows("out/stress.csv")[0], "peak_rps"), 20.0);
}

/// The retries leave a debt of about 1,400, of which each hour's quota has room for 400.
#[test]
fn a_debt_that_uses_up_the_next_quota_too_is_followed_to_its_end() {
    let desk = Desk::with(
        "duration = '2h'\nreplications = 1\nfleet.f.size = 1\nsource.db = {}
        controller.c = { target = 'api', schedule = 'poisson', rate = '1/s', timeout = '1s', retry = { backoff = 'fixed', max_retries = 20 } }
        source.api = { limit.l = { kind = 'fixed-window', rate = '4000/h' }, call = { target = 'db', retry.max_retries = 0 } }",
    );
    desk.run("stress s.toml --fault outage --longest 100s -o out --no-charts");
    assert_eq!(margin(&desk, "baseline", "outage", "db"), [Some(100.0), None]);
    let row = desk.rows("out/stress.csv").into_iter().find(|row| row["target"] == "db").unwrap();
    assert!((2.5..5.0).contains(&(number(&row, "recovery_s") / 3600.0)), "{row:?}");
}

/// It gets 5 requests a second, and 50 for 20 s after a publication. Slowed down, it serves 17.
#[test]
fn a_fault_also_strikes_with_a_publication() {
    for publishes in
        ["source.a.publish_every = '5m'", "event.p = { kind = 'publish', at = '5m', every = '5m' }"]
    {
        let desk = Desk::with(&format!(
            "duration = '20m'\nreplications = 1\nfleet.f = {{ size = 100, running = true }}
            source.a.workers = 1\nsource.a.service_time = '15ms'\n{publishes}
            [controller.c]\nschedule = 'ticker'\ninterval = '20s'\nrequests_on_change = 10\ntimeout = '1s'
            retry = {{ backoff = 'none', max_retries = 'unlimited' }}"
        ));
        desk.run("stress s.toml --fault slowdown --longest 10s -o out --no-charts");
        assert!(margin(&desk, "baseline", "slowdown", "a")[1].is_some(), "{publishes}");
    }
}

/// All fetch at the first publication, which takes three times their timeout.
#[test]
fn a_storm_without_end_and_without_a_fault_leaves_no_margin() {
    let desk = Desk::with(
        "duration = '10m'\nreplications = 1\nfleet.f = { size = 100, running = true }
        source.a = { workers = 1, service_time = '15ms', publish_every = '3m' }
        controller.s = { schedule = 'stream', fetch_on_publish = 'c' }
        controller.c = { schedule = 'triggered', timeout = '500ms', retry = { backoff = 'none', max_retries = 'unlimited' } }",
    );
    let ran = desk.attempt("stress s.toml --fault slowdown --survive 1s --longest 1s --no-charts");
    assert!(ran.status == 1 && ran.stdout.contains("fails with no fault at all"), "{}", ran.stdout);
}

/// It gets 3,000 in a window of 4,000, and refusals cost nothing, so any pile drains.
#[test]
fn retries_against_a_spent_quota_are_no_collapse() {
    let desk = Desk::with(
        "duration = '30m'\nreplications = 1\nfleet.f.size = 10
        source.a.limit.q = { kind = 'fixed-window', rate = '4000/5m' }
        [controller.c]\nschedule = 'poisson'\nrate = '10/s'
        retry = { backoff = 'fixed', min_delay = '5s', max_retries = 'unlimited', not_before = 'never' }",
    );
    desk.run("stress s.toml --fault surge --longest 5m -o out --no-charts");
    assert_eq!(margin(&desk, "baseline", "surge", "c"), [Some(300.0), None]);
}

#[test]
fn a_restart_is_watched_for_as_long_as_its_spread() {
    let desk = Desk::with(
        "duration = '10m'\nreplications = 1\nfleet.f = { size = 100, running = true }\nsource.a = {}
        controller.c = { schedule = 'ticker', interval = '1s', startup_spread = '1h' }",
    );
    desk.run("stress s.toml --fault restart -o out --no-charts");
    assert_eq!(margin(&desk, "baseline", "restart", "f"), [Some(1.0), None]);
}

#[test]
fn a_restart_is_watched_until_all_its_load_is_back() {
    // Ticks bring 300 a second, once all are back after 5 minutes.
    let desk = Desk::with(
        "duration = '10m'\nreplications = 1\nfleet.f = { size = 3000, running = true }\nsource.a = {}
        controller.c = { interval = '10s', startup_spread = '5m' }",
    );
    desk.run("stress s.toml --fault restart -o out --no-charts");
    let peak: f64 = desk.rows("out/stress.csv")[0]["peak_rps"].parse().unwrap();
    assert!(peak > 300.0, "{peak}");
}

/// The calls without a timeout come at an odd time after the tick: behind a delay, a queue or an offset.
#[test]
fn a_fault_meets_each_herd_where_it_arrives() {
    let cron = "duration = '30m'\nreplications = 1\nfleet.f = { size = 100, running = true }\nsource.db = {}
        controller.big = { target = 'db', schedule = 'aligned', interval = '5m', requests = 3, timeout = '1s' }
        controller.c = { target = 'first', schedule = 'aligned', interval = '5m' }\n";
    for first in [
        "source.first = { service_time = '20700ms', call.target = 'db' }",
        "queue.first = { service_time = '41300ms', consumers = 100, lease = '2m', call.target = 'db' }",
    ] {
        let direct = cron.replace("'first',", "'db', offset = '31900ms',");
        for text in [format!("{cron}{first}"), direct] {
            let desk = Desk::with(&text);
            desk.run("stress s.toml --fault hang --longest 5s -o out --no-charts");
            let [_, breaks_at] = margin(&desk, "baseline", "hang", "db");
            assert!(breaks_at.is_some_and(|it| it <= 0.5), "{breaks_at:?} for {text}");
        }
    }
}

#[test]
fn only_what_frees_a_caller_spares_it_the_warning_of_a_hang() {
    let base = "duration = '10m'\nreplications = 1\nfleet.f.size = 1\nsource.db = {}
        controller.c = { target = 'api', schedule = 'poisson', rate = '10/s' }
        event.e = { kind = 'outage', mode = 'hang', source = 'db', at = '1m', lasts = '10s' }
        source.api.call.target = 'db'\n";
    let aborts = "source.api.abort = true\n";
    let cached = "source.api.abort = true\nsource.api.cache = { keys = 10, ttl = '5s' }\n";
    for (more, set, warns) in [
        ("source.api.call.backup.after = '1s'", "", true),
        ("source.api.call.backup = { after = '5s', count = 2 }", "", false),
        (aborts, "", true),
        (aborts, "--set controller.c.timeout=1s", false),
        (cached, "--set controller.c.timeout=1s", true),
    ] {
        let said = Desk::with(&format!("{base}{more}")).run(&format!("validate s.toml {set}"));
        assert_eq!(
            (said.stdout + &said.stderr).contains("has no `timeout`"),
            warns,
            "{more} {set}"
        );
    }
}

#[test]
fn a_publication_and_a_single_call_are_met_where_they_arrive_too() {
    let chain = "duration = '20m'\nreplications = 1\nsource.db = {}
        source.first = { service_time = '100s', call.target = 'db' }\n";
    let published = "fleet.f = { size = 100, running = true }\nsource.feed.publish_every = '5m'
        controller.s = { target = 'feed', schedule = 'stream', fetch_on_publish = 'c' }
        controller.c = { target = 'first', schedule = 'triggered' }
        controller.steady = { target = 'db', schedule = 'poisson', rate = '10/s', timeout = '1s' }";
    let once = "fleet.f.size = 3000
        controller.c = { target = 'first', schedule = 'once', startup_spread = '30s' }";
    for own in [published, once] {
        let desk = Desk::with(&format!("{chain}{own}"));
        desk.run("stress s.toml --fault hang --longest 5s -o out --no-charts");
        assert!(margin(&desk, "baseline", "hang", "db")[1].is_some(), "{own}");
    }
}

/// The cron job's round at 50m takes ten times its timeout.
#[test]
fn a_storm_late_in_the_run_leaves_no_margin_either() {
    let desk = Desk::with(
        "duration = '1h'\nreplications = 1\nfleet.f = { size = 100, running = true }
        start = 2026-01-01T00:10:00Z\nsource.a = { workers = 1, service_time = '100ms' }
        controller.c = { schedule = 'aligned', interval = '1h', timeout = '1s', retry = { backoff = 'none', max_retries = 'unlimited' } }",
    );
    let ran = desk.attempt("stress s.toml --fault outage --max-memory 200MB --no-charts");
    assert!(ran.stdout.contains("fails with no fault at all"), "{}{}", ran.stdout, ran.stderr);
}

#[test]
fn a_source_that_only_fetchers_call_is_judged() {
    let desk = Desk::with(
        "duration = '30m'\nreplications = 1\nfleet.f = { size = 50, running = true }
        source = { feed.publish_every = '5m', db = {} }
        controller.s = { target = 'feed', schedule = 'stream', fetch_on_publish = 'c' }
        controller.c = { target = 'db', schedule = 'triggered' }",
    );
    desk.run("stress s.toml --fault outage --longest 5s -o out --no-charts");
    assert_eq!(margin(&desk, "baseline", "outage", "db"), [Some(5.0), None]);
}

#[test]
fn a_fault_meets_a_round_however_few_take_part() {
    for size in [1, 12] {
        let desk = Desk::with(&format!(
            "duration = '3h'\nreplications = 1\nfleet.f = {{ size = {size}, running = true }}\nsource.a = {{}}
            controller.c = {{ schedule = 'aligned', interval = '1h', offset = '17m' }}"
        ));
        desk.run("stress s.toml --fault hang --longest 1m -o out --no-charts");
        assert!(margin(&desk, "baseline", "hang", "a")[1].is_some(), "{size}");
    }
}
