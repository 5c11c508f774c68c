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

    fn column(&self, file: &str, column: &str) -> Vec<String> {
        self.desk.rows(&format!("output/s/{file}")).iter().map(|row| row[column].clone()).collect()
    }

    fn chart(&self, name: &str) -> String {
        self.desk.read(&format!("output/s/charts/{name}.svg"))
    }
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
    rejected.reports("of the work lost");
    told(queue, "run s.toml --only baseline").never_says("Caveat");
    let tuned = told(queue, "tune s.toml --largest jobs.size=1..9 --check 'peak_backlog <= 2'");
    tuned.says("of the work lost)");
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
