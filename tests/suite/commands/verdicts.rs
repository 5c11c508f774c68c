//! No check passes, and no finding is made, on what the run did not show.

use super::*;
use crate::support::Figures;

/// Half an hour in which a poisson fleet calls a source. More keys of the source may follow.
const STEADY: &str = "duration = '30m'\nreplications = 3
    [fleet.f]\nsize = 100
    [controller.c]\ntarget = 'api'\nschedule = 'poisson'\nrate = '20/s'\nretry.max_retries = 0
    [source.api]\n";

/// What a run tells its user, without the line breaks.
struct Told {
    desk: Desk,
    status: i32,
    terminal: String,
    report: String,
}

fn told(scenario: &str, arguments: &str) -> Told {
    let desk = Desk::with(scenario);
    let ran = desk.attempt(&format!("{arguments} --no-charts"));
    assert!(ran.status <= 1, "{}", ran.stderr);
    desk.run("plot output/s --size 640x360");
    let flat = |text: String| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let report = flat(desk.read("output/s/report.md").replace('\\', ""));
    Told { desk, status: ran.status, terminal: flat(ran.stderr + &ran.stdout), report }
}

impl Told {
    /// In the terminal and in the report.
    #[track_caller]
    fn says(&self, words: &str) {
        assert!(self.terminal.contains(words), "no {words:?} in\n{}", self.terminal);
        self.reports(words);
    }

    #[track_caller]
    fn reports(&self, words: &str) {
        assert!(self.report.contains(words), "no {words:?} in\n{}", self.report);
    }

    #[track_caller]
    fn never_says(&self, words: &str) {
        let all = format!("{}\n{}", self.terminal, self.report);
        assert!(!all.contains(words), "{words:?} in\n{all}");
    }

    /// That column of a metric's rows in a table.
    fn cut_off(&self, file: &str, metric: &str) -> Vec<String> {
        let rows = self.desk.rows(&format!("output/s/{file}")).into_iter();
        rows.filter(|row| row["metric"] == metric).map(|row| row["cut_off"].clone()).collect()
    }

    fn chart(&self, name: &str) -> String {
        self.desk.read(&format!("output/s/charts/{name}.svg"))
    }
}

/// Nine instances in ten have not called when the run ends.
const SLOW_START: &str = "duration = '10m'\nreplications = 3
    checks = ['first_success_p99_s <= 15m']
    [fleet.f]\nsize = 500\n[source.api]
    [controller.c]\ninterval = '1h'\nstartup_spread = '2h'
    [variant.quick.controller.c]\nstartup_spread = '1m'";

#[test]
fn a_figure_that_the_end_cuts_off_is_a_lower_bound() {
    let metric = "controller.c.first_success_p99_s";
    let run = told(SLOW_START, "run s.toml");
    assert_eq!(run.status, 1);
    run.says("FAIL held in 0 of 3, worst at least 10m, cut off in 3");
    run.says("cannot show that first_success_p99_s <= 15m. Run longer");
    run.never_says("better in p99 time");
    assert!(run.terminal.contains("at most -9m") && run.chart("variants").contains("at least 10m"));
    for (file, expected) in [
        ("summary.csv", &["3", "0"][..]),
        ("replications.csv", &["1", "1", "1", "0", "0", "0"]),
        ("checks.csv", &["3", "0"]),
        ("comparison.csv", &["baseline"]),
    ] {
        assert_eq!(run.cut_off(file, metric), expected, "{file}");
    }
    let printed = json(&run.desk.attempt("run s.toml --no-charts --json").stdout);
    let [slow, quick] = [0, 1].map(|at| &printed["variants"][at]);
    assert!(slow["metrics"][metric]["cut_off"] == 3 && slow["checks"][0]["cut_off"] == 3);
    assert!(slow["cut_off"].as_array().unwrap().contains(&metric.into()));
    assert_eq!(quick["differences"][metric]["cut_off"], "baseline");
    let library = Figures::of(SLOW_START).0;
    let is_bound = |variant| library.metric(variant, metric).unwrap().is_lower_bound();
    assert!(is_bound("baseline") && !is_bound("quick"));

    let status = |flags| run.desk.attempt(&format!("run s.toml --no-charts {flags}")).status;
    assert_eq!(status("--set 'checks=[]' --check 'mean(first_success_p99_s) <= 15m'"), 1);
    assert_eq!(status("--set 'checks=[]' --check 'first_success_p99_s >= 9m'"), 0);
}

#[test]
fn shards_keep_what_was_cut_off() {
    let desk = Desk::with(SLOW_START);
    desk.run("run s.toml --shard 1/2 -o one");
    desk.run("run s.toml --shard 2/2 -o two");
    assert_eq!(desk.attempt("merge one two --no-charts -o merged").status, 1);
    assert_eq!(desk.attempt("run s.toml --no-charts -o whole").status, 1);
    assert_same_files(&desk, "merged", "whole");
    desk.write(
        "one/results.json",
        desk.read("one/results.json").replace("\"cut_off\":[", "\"cut_off\":[999,"),
    );
    assert_refused(&desk, "merge one two -o damaged", &["damaged"]);
}

#[test]
fn tune_neither_trusts_nor_quotes_what_was_cut_off() {
    let widest = told(SLOW_START, "tune s.toml --largest startup_spread=1m..2h");
    let answer = widest.terminal.rsplit("startup_spread=").next().unwrap();
    assert!(
        widest.status == 0 && ["9m", "10m"].iter().any(|it| answer.starts_with(it)),
        "{answer}"
    );
    widest.says("failed only on figures that the end of the run cut off");

    let flags = "--set 'checks=[]' --check 'peak_rpm <= 20'";
    let calmest =
        told(SLOW_START, &format!("tune s.toml --smallest startup_spread=1m..2h {flags}"));
    calmest.says("p99 time from boot to first success is at least 10m");
    calmest.says("the true cost may be higher");
    let marks = calmest.cut_off("tune.csv", "controller.c.first_success_p99_s");
    assert_eq!([&marks[0], &marks[marks.len() - 1]], ["0", "60"]);
    assert!(calmest.chart("search").contains("at least: cut off"));
}

/// 1,000 jobs in a minute take 16.7 a second.
#[test]
fn tune_holds_no_idle_time_against_a_batch_that_finishes_sooner() {
    let scenario = "duration = '5m'\nreplications = 2\nchecks = ['finished_s <= 60s']
        fleet.f.size = 10\nsource.api = {}
        controller.c = { schedule = 'batch', jobs = 1000, pace = { rate = '5/s', per = 'fleet' } }";
    let tuned = told(scenario, "tune s.toml --smallest pace.rate=1/s..100/s");
    tuned.says("is 17/s: every check held");
    assert!(!tuned.terminal.contains("staleness is") && !tuned.terminal.contains("to judge them"));
}

#[test]
fn a_storm_that_a_later_change_ends_is_not_said_to_last() {
    let scenario = "duration = '5m'\nreplications = 1\nchecks = ['recovered == 1']\nfleet.f.size = 1
        source.api = { workers = 3, service_time = '100ms' }
        controller.c = { schedule = 'poisson', rate = '15/s', timeout = '500ms', retry = { backoff = 'none', max_retries = 2 } }
        event.e = { kind = 'slowdown', factor = 5, at = '2m', lasts = '20s' }
        event.fix = { kind = 'change', at = '200s', set.controller.c.retry.max_retries = 0 }";
    told(scenario, "run s.toml").says("is judged, and event fix comes later");
}

#[test]
fn a_warm_up_hides_nothing_that_is_stuck() {
    let run = told(
        "duration = '30m'\nwarmup = '10m'\nreplications = 2
         checks = ['unfinished_max_s < 1m']\n[fleet.f]\nsize = 1000\nboot_over = '8m'
         [source.api]\nworkers = 1\nservice_time = '100ms'\nbacklog.order = 'lifo'
         [controller.c]\nschedule = 'sleep'\ninterval = '10s'",
        "run s.toml",
    );
    assert_eq!(run.status, 1);
    run.says("a run unfinished");
}

#[test]
fn a_pause_is_not_called_a_hang() {
    let run = told(
        "duration = '30m'\nreplications = 2\nchecks = ['starved == 0', 'unfinished_max_s < 1m']
         [fleet.f]\nsize = 200\n[source.api]\nservice_time = '2s'
         [controller.c]\ninterval = '5m'\nstartup_spread = '5m'
         [event.hold]\nkind = 'pause'\nat = '2m'\nlasts = '1h'",
        "run s.toml",
    );
    assert_eq!(run.status, 0);
    run.never_says("a run unfinished");
    run.never_says("never succeeded");
}

#[test]
fn a_caller_that_sends_nothing_has_not_recovered_at_once() {
    let run = told(
        "duration = '1h'\nreplications = 2\nchecks = ['recovery_s < 10s']
         [fleet.f]\nsize = 1\n[source.api]
         [controller.c]\nschedule = 'poisson'\nrate = '4/s'\npace = { rate = '5/s', burst = 10 }
         [event.s]\nkind = 'surge'\nat = '5m'\nlasts = '5m'\nfactor = 2",
        "run s.toml",
    );
    assert_eq!(run.status, 1);
    run.never_says("as soon as it ended");
}

#[test]
fn recovery_waits_for_the_backlog_and_a_short_run_is_no_collapse() {
    // Of 20 a second, 2.2 are served for two minutes. The 2,100 left drain at 2.2 a second.
    let scenario = format!(
        "{STEADY}workers = 2\nservice_time = '90ms'
         [event.slow]\nkind = 'slowdown'\nat = '5m'\nlasts = '2m'\nfactor = 10"
    );
    let run = |duration| {
        told(&scenario, &format!("run s.toml --check 'recovered == 1' --set duration={duration}"))
    };
    let short = run("12m");
    assert_eq!(short.status, 1);
    short.says("too short to judge recovery from event slow in 3 of 3 runs");
    short.never_says("collapsed");
    let long =
        run(short.terminal.split("Try duration = ").nth(1).unwrap().split('"').nth(1).unwrap());
    assert_eq!(long.status, 0);
    let seconds = mean(&long.desk, "output/s", "baseline", "event.slow.recovery_s");
    assert!((780.0..1140.0).contains(&seconds), "{seconds}");
}

#[test]
fn a_chain_that_still_drains_recovers_in_the_run_that_is_advised() {
    let scenario = "duration = '4m'\nreplications = 2\nchecks = ['recovered == 1']
        [fleet.users]\nsize = 20\nrunning = true
        [controller.buy]\ntarget = 'checkout'\nschedule = 'poisson'\nrate = '100/s'
        timeout = '2s'\nretry.max_retries = 0
        [source.checkout]\nworkers = 64\nservice_time = '5ms'
        call = { target = 'ledger', timeout = '500ms', retry.max_retries = 0 }
        [source.ledger]\nworkers = 4\nservice_time = { kind = 'exponential', mean = '25ms' }
        [event.fault]\nkind = 'slowdown'\nsource = 'ledger'\nat = '1m'\nlasts = '2m'\nfactor = 4";
    let short = told(scenario, "run s.toml");
    short.says("The run was too short");
    short.never_says("collapsed");
    let advised =
        short.terminal.split("Try duration = ").nth(1).unwrap().split('"').nth(1).unwrap();
    assert_eq!(told(scenario, &format!("run s.toml --set duration={advised}")).status, 0);
}

#[test]
fn only_a_collapse_is_called_one() {
    let idle = "[controller.daily]\ninterval = '3650d'\nstartup = 'never'
        [event.blip]\nkind = 'outage'\nat = '5m'\nlasts = '10s'
        [event.worse]\nkind = 'errors'\nat = '5m'\nerror_rate = 0.03";
    told(&format!("{STEADY}{idle}"), "run s.toml").never_says("collapsed");

    let storm = told(
        &Desk::new().run("new retry-storm").stdout,
        "run s.toml --only no-budget --replications 2",
    );
    storm.says("In no-budget, the system collapsed in 100% of runs");
    // Twenty workers, at 200 ms each, serve 100 a second however many arrive.
    let mut steps = storm.desk.rows("output/s/timeseries.csv");
    steps.retain(|step| step["variant"] == "no-budget" && number(step, "time_s") >= 120.0);
    let rate = |column| steps.iter().map(|step| number(step, column)).sum::<f64>() / 120.0;
    assert!(rate("requests") > 170.0 && (96.0..104.0).contains(&rate("completed_wasted")));
    let chart = storm.chart("goodput");
    assert!(chart.contains("by time of completion") && !chart.contains("not served"));
}

#[test]
fn a_recovery_that_cannot_be_judged_has_its_true_reason() {
    let scenario = format!(
        "{STEADY}[source.other]
         [event.out]\nkind = 'outage'\nsource = 'api'\nat = '5m'\nlasts = '1m'
         [event.unrelated]\nkind = 'slowdown'\nsource = 'other'\nfactor = 2\nat = '6m'\nlasts = '1s'"
    );
    let run = |flags| told(&scenario, &format!("run s.toml --check 'out.recovered == 1' {flags}"));
    run("").reports("recovered from event out in 3 of 3 runs");
    run("--set event.out.at=0s").says("there is nothing to come back to");
    run("--set event.out.lasts=1h").says("it does not end within the run");
    let crowded = run("--set event.unrelated.source=api --set event.unrelated.lasts=1h");
    crowded.says("cannot be judged in 3 of 3 runs: another event");
    crowded.never_says("Run longer");
}

#[test]
fn streams_on_no_nodes_go_stale() {
    let run = told(
        "duration = '30m'\nreplications = 2\nchecks = ['staleness_max_s < 1h']
         [fleet.f]\nsize = 50\nrunning = true\n[source.api]\nnodes = 4
         [controller.c]\nschedule = 'stream'
         [event.down]\nkind = 'scale'\nat = '5m'\nnodes = 0",
        "run s.toml",
    );
    run.says("FAIL held in 0 of 2, worst at least 25m");
}

#[test]
fn results_of_the_first_release_say_what_they_lack() {
    let desk = Desk::new();
    let stored = crate::support::repository("tests/data/v1/output");
    desk.run(&format!("plot '{}' --size 640x360 -o drawn", stored.display()));
    assert!(desk.read("drawn/report.md").contains("did not mark what the end of the run cut off"));
}

#[test]
fn lost_work_does_not_pass_for_speed() {
    let overloaded = format!("{STEADY}workers = 1\nservice_time = '100ms'\n");
    let variant = "[variant.drop]\nsource.api.backlog.drop_expired = true";
    let arguments = "run s.toml --set duration=2m --set timeout=1s --check 'wait_mean_s < 1h'";
    let dropped = told(&(overloaded + variant), arguments);
    dropped.says("The wait at source api looks shorter for the requests that were refused");
    dropped.says("The latency of controller c looks shorter for the cycles that failed");

    let queue = "duration = '10m'\n[fleet.f]\nsize = 10
        [queue.jobs]\nservice_time = '100ms'
        [controller.c]\nschedule = 'poisson'\nrate = '5/s'\nretry.max_retries = 0
        [variant.short.queue.jobs]\nsize = 2";
    let rejected = told(queue, "run s.toml");
    rejected.says("dead-lettered or rejected: 0% in baseline and");
    rejected.reports("of the messages rejected or dead");
    told(queue, "run s.toml --only baseline").never_says("Caveat");
    let tuned = told(queue, "tune s.toml --largest jobs.size=1..9 --check 'peak_backlog <= 2'");
    tuned.says("of the messages rejected or dead)");
}

/// Half of the 3,000 ticks fall into the outage.
#[test]
fn work_is_lost_if_it_is_dropped_and_not_if_it_is_kept() {
    let own = "duration = '5m'\nreplications = 1\nheadline = ['latency_p99_s']\nsource.a = {}
        fleet.f = { size = 10, running = true }
        controller.c = { schedule = 'aligned', interval = '1s', buffer.keep_failed = true, pace.rate = '5/s', retry.max_retries = 0 }
        event.e = { kind = 'outage', at = '1m', lasts = '150s' }";
    told(own, "run s.toml").never_says("looks shorter");
    told(own, "run s.toml --set keep_failed=false").says("fell back: 50%");
    told(own, "run s.toml --set buffer.size=30").says("dropped or given up: 40");
}

#[test]
fn no_interval_goes_beyond_what_is_possible() {
    let scenario = "duration = '4s'\nreplications = 2\nchecks = ['mean(success_rate) >= 0']
        [fleet.f]\nsize = 1\n[source.api]\nerror_rate = 0.5
        [controller.c]\nschedule = 'poisson'\nrate = '3/s'\nretry.max_retries = 0
        [variant.sound.source.api]\nerror_rate = 0";
    let run = told(scenario, "run s.toml");
    for (file, is_signed) in [("summary.csv", false), ("comparison.csv", true)] {
        let mut rows = run.desk.rows(&format!("output/s/{file}"));
        rows.retain(|row| !row["ci_low"].is_empty());
        let is_share = |row: &&Row| row["metric"].ends_with("_rate");
        let shares = rows.iter().filter(is_share);
        assert!(shares.clone().all(|row| number(row, "ci_low") >= -1.0));
        assert_eq!(shares.map(|row| number(row, "ci_high")).reduce(f64::max), Some(1.0));
        assert!(is_signed || rows.iter().all(|row| number(row, "ci_low") >= 0.0));
    }
    run.says("–100%)");
    let library = Figures::of(scenario).0.metric("baseline", "success_rate").unwrap().interval();
    assert!(library.is_some_and(|(low, high)| low >= 0.0 && high == 1.0), "{library:?}");
}

#[test]
fn totals_of_unequal_durations_are_not_judged() {
    let scenario = format!("{STEADY}error_rate = 0.2");
    let flags = "--set max_retries=3 --set duration=10m --replications 5";
    for vary in ["duration=10m,5m", "warmup=0s,5m"] {
        let unequal = told(&scenario, &format!("compare s.toml --vary {vary} {flags}"));
        unequal.says("the variants measure unequal durations, from 5m to 10m");
        unequal.reports("so nothing follows from retries");
        unequal.never_says("better in retries");
    }
    told(&scenario, &format!("compare s.toml --vary error_rate=0.2,0.1 {flags}"))
        .never_says("unequal");
}

#[test]
fn no_bound_passes_on_a_window_or_a_fleet_that_the_run_did_not_show() {
    let desk = Desk::with(
        "duration = '10s'\nreplications = 1\nfleet.f.size = 100\nsource.a = {}\n\
         controller.c = { schedule = 'ticker', interval = '1s' }",
    );
    let status =
        |arguments: &str| desk.attempt(&format!("run s.toml --no-charts {arguments}")).status;
    assert_eq!(status("--check 'peak_rpm <= 2000'"), 1);
    assert_eq!(status("--check 'peak_rps <= 2000' --check 'starved == 0'"), 0);
    assert_eq!(status("--check 'starved == 0' --set boot_over=100s"), 1);
    let warned = desk.run("validate s.toml --set boot_over=100s").stderr;
    assert!(warned.contains("shows only 10.0% of it"), "{warned}");
    desk.write(
        "s.toml",
        "duration = '10s'\nfleet.f.size = 9\nsource.a = {}\ncontroller.c.schedule = 'once'",
    );
    assert_eq!(status("--check 'peak_rpm <= 9'"), 0);
}

#[test]
fn a_success_rate_passes_no_check_that_overdue_cycles_could_undo() {
    let scenario = "duration = '100s'\nreplications = 2\nfleet.f.size = 1\nsource.api.network = '0s'
        controller.c = { schedule = 'ticker', interval = '1s', retry = { backoff = 'fixed', min_delay = '1s', max_retries = 'unlimited' } }
        event.down = { kind = 'outage', at = '9500ms', lasts = '1h' }";
    // Ten cycles succeed, and the eleventh retries to the end.
    for left in ["success_rate", "mean(success_rate)"] {
        let short = told(scenario, &format!("run s.toml --check '{left} >= 95%'"));
        short.says("or 90.9% if overdue cycles fail");
        short.says("Cycles that are overdue at the end may yet fail");
        assert_eq!(short.status, 1);
        assert_eq!(told(scenario, &format!("run s.toml --check '{left} >= 90%'")).status, 0);
    }
    let paused =
        format!("{scenario}\nevent.p = {{ kind = 'pause', at = '99500ms', lasts = '1s' }}");
    assert_eq!(told(&paused, "run s.toml --check 'success_rate >= 95%'").status, 1);
    // A slow success of the warm-up does not excuse a hang.
    let hangs = "duration = '25s'\nwarmup = '15s'\nreplications = 1\nfleet.f.size = 1
        source.api = { network = '0s', service_time = '100ms' }
        controller.c = { schedule = 'ticker', interval = '5s' }
        event.slow = { kind = 'slowdown', at = '0s', lasts = '1s', factor = 120 }
        event.down = { kind = 'outage', mode = 'hang', at = '19s', lasts = '1h' }";
    told(hangs, "run s.toml --check 'success_rate >= 95%'").says("or 50% if overdue cycles fail");
    let desk = Desk::with(scenario);
    let tuned = desk.attempt(
        "tune s.toml --smallest max_retries=0..200 --check 'success_rate >= 95%' --no-charts",
    );
    assert!(tuned.status == 1 && tuned.stderr.contains("longer duration"), "{}", tuned.stderr);
    // Giving up at once leaves 10 of 100, and never giving up 10 of 11 at worst.
    let best = desk.run("tune s.toml --maximize success_rate --vary max_retries=0,200 --no-charts");
    assert!(best.stdout.contains("90.9% if the cycles that are overdue"), "{}", best.stdout);
}

#[test]
fn where_no_design_passes_the_nearest_is_named() {
    let scenario = format!("checks = ['requests < 5']\n{STEADY}");
    told(&scenario, "compare s.toml --vary rate=2/s,1/s,3/s")
        .reports("The nearest is rate=1/s: requests < 5 fails");
    told(&scenario, "compare s.toml --vary timeout=1h,2h").never_says("The nearest");
}

#[test]
fn a_buffer_that_is_paused_for_good_cuts_off_no_latency() {
    let scenario =
        "duration = '100s'\nreplications = 1\nfleet.f.size = 1\nsource.api.network = '5ms'
        controller.c = { schedule = 'ticker', interval = '1s', buffer.size = 100 }
        event.e = { kind = 'pause', at = '50.5s' }";
    let status = |more: &str| {
        Desk::with(scenario)
            .attempt(&format!("run s.toml --no-charts --check 'latency_max_s < 1s' {more}"))
            .status
    };
    assert_eq!([status(""), status("--set event.e.lasts=1h")], [0, 1]);
}

#[test]
fn a_late_restart_does_not_hide_a_growing_line() {
    let desk = Desk::with(
        "duration = '100s'\nchecks = ['latency_p99_s <= 30s']\nfleet.f.size = 20
        controller.c = { schedule = 'poisson', rate = '12/s', retry.max_retries = 0 }
        source.api = { workers = 1, service_time = '100ms' }
        event.e = { kind = 'restart', at = '95s', state = 'keep' }",
    );
    let ran = desk.attempt("run s.toml --no-charts");
    assert!(ran.status == 1 && ran.stdout.contains("0 of 10"), "{}", ran.stdout);
}

/// M/D/3 at two thirds of its capacity.
#[test]
fn a_stable_queue_is_hardly_ever_cut_off() {
    let desk = Desk::with(
        "duration = '2m'\nreplications = 600\nchecks = ['queue.q.wait_p99_s <= 1s']\nfleet.f.size = 10
        controller.c = { schedule = 'poisson', rate = '20/s' }
        queue.q = { consumers = 3, service_time = '100ms' }",
    );
    let said = desk.attempt("run s.toml --no-charts").stdout;
    assert!(said.contains("600 of 600") || said.contains("599 of 600"), "{said}");
}
