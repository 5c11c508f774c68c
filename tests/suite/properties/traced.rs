//! The program's tables against each other: the trace, the time series and the metrics.

use super::bounds;
use super::plan::Plan;
use super::trial::{Verdict, for_all, only_if};
use super::values::{Values, is_endless};
use crate::support::{Desk, Row};

/// What the program writes for a scenario.
pub(super) struct Traced<'a> {
    pub(super) plan: &'a Plan,
    pub(super) values: Values,
    trace: Vec<Row>,
    desk: Desk,
}

impl Traced<'_> {
    pub(super) fn table(&self, name: &str) -> Vec<Row> {
        self.desk.rows(&format!("output/s/{name}.csv"))
    }

    /// At a source or queue, in order of time.
    pub(super) fn arrivals(&self, server: &str) -> Vec<&Row> {
        self.trace.iter().filter(|row| is_of(row, "source", server)).collect()
    }
}

/// Whether the column names this table of the scenario.
pub(super) fn is_of(row: &Row, column: &str, table: &str) -> bool {
    table.split_once('.').unwrap().1 == row[column]
}

pub(super) fn nanos(row: &Row) -> u64 {
    row["time_ns"].parse().unwrap()
}

/// The trace has no such column if every request costs 1.
pub(super) fn cost(row: &Row) -> f64 {
    row.get("cost").map_or(1.0, |cost| cost.parse().unwrap())
}

/// A time, and what it counts for.
pub(super) type Arrival = (u64, f64);

pub(super) fn most_within(arrivals: &[Arrival], window: u64) -> f64 {
    let from = |first: usize| {
        let within = arrivals[first..].iter().take_while(|own| own.0 < arrivals[first].0 + window);
        within.map(|own| own.1).sum()
    };
    (0..arrivals.len()).map(from).fold(0.0, f64::max)
}

#[test]
fn the_tables_agree_and_no_bound_is_passed() {
    for_all(1000..1060, |plan, _| {
        let (drawn, desk) = (Values::of(plan)?, Desk::with(&plan.text()));
        let options =
            "--replications 2 --show-replication 2 --trace --no-charts --quiet --threads 1";
        let ran = desk.attempt(&format!("run s.toml {options}"));
        only_if(!is_endless(&ran.stderr))?;
        ensure!(ran.status == 0, "{}", ran.stderr);
        let cells = desk.rows("output/s/replications.csv");
        let [mut plain, values] = ["1", "2"].map(|number| {
            let own = cells.iter().filter(|row| row["replication"] == number);
            Values(own.map(|row| (row["metric"].clone(), row["value"].parse().ok())).collect())
        });
        // The plan does not name a preset's limits.
        plain.0.retain(|name, _| drawn.0.contains_key(name) || !name.contains(".limit."));
        // The library keeps the detail for charts in the first replication, and here the program does not.
        plain.against(&drawn, "detail for charts", |name, plain, value| {
            drawn.0.contains_key(name) && plain == value
        })?;
        let stored = Values::of_file(&desk.path("output/s/scenario.toml"))?;
        drawn.against(&stored, "the stored scenario", |_, drawn, stored| drawn == stored)?;
        let run = Traced { plan, values, trace: desk.rows("output/s/trace.csv"), desk };
        the_metrics_follow_from_the_trace(&run)?;
        the_series_add_up_to_the_metrics(&run)?;
        bounds::hold(&run)
    });
}

/// Counts, peaks and collisions are taken again, in the plainest way.
fn the_metrics_follow_from_the_trace(run: &Traced<'_>) -> Verdict {
    for source in run.values.owners("served") {
        let (own, sum) = (run.arrivals(source), |metric| run.values.sum(source, metric));
        let counted = ["served", "refused", "error", "conflict", "unanswered"]
            .map(|outcome| own.iter().filter(|row| row["outcome"] == outcome).count() as f64);
        let told = ["served", "refused", "errors", "conflicts", "unanswered"].map(sum);
        ensure!(counted == told, "{source} has outcomes {told:?}, and {counted:?} in the trace");
        let later = own.iter().filter(|row| row["attempt"] != "1").count() as f64;
        let fits = (sum("retries")..=sum("retries backups")).contains(&later);
        ensure!(fits, "{source} has {} retries, and {later} in the trace", sum("retries"));

        let times: Vec<u64> = own.iter().copied().map(nanos).collect();
        let ones: Vec<Arrival> = times.iter().map(|time| (*time, 1.0)).collect();
        let peaks = [100, 1000, 60_000].map(|millis| most_within(&ones, millis * 1_000_000));
        let told = ["peak_100ms", "peak_rps", "peak_rpm"].map(sum);
        ensure!(peaks == told, "{source} has peaks {told:?}, and {peaks:?} in the trace");

        let costs: Vec<Arrival> = own.iter().map(|row| (nanos(row), cost(row))).collect();
        let served = own.iter().filter(|row| row["outcome"] == "served").copied().map(cost).sum();
        let [second, minute, all] =
            [1, 60, 1000].map(|secs| most_within(&costs, secs * 1_000_000_000));
        let (counted, told) = (
            [second, minute, all, served],
            ["peak_cost_1s", "peak_cost_1m", "cost", "cost_served"].map(sum),
        );
        let fits = counted.iter().zip(told).all(|(counted, told)| (counted - told).abs() < 1e-4);
        ensure!(fits, "{source} has costs {told:?}, and {counted:?} in the trace");

        let window = run.plan.span("collision_window").unwrap_or(10_000_000);
        let collides = |index: &usize| {
            let first = times.partition_point(|time| time + window <= times[*index]);
            let mut near =
                own[first..].iter().take_while(|row| nanos(row) < times[*index] + window);
            near.any(|row| row["instance"] != own[*index]["instance"])
        };
        if bounds::names_tell_apart(run.plan) && own.iter().all(|row| !row["instance"].is_empty()) {
            let counted = (0..own.len()).filter(collides).count() as f64;
            let told = (sum("collision_rate") * sum("requests")).round();
            ensure!(counted == told, "{source} has {told} collisions, and {counted} in the trace");
        }
    }
    if run.plan.has("queue.q") && !run.plan.has("warmup") {
        let own = run.arrivals("queue.q");
        let rejected = own.iter().filter(|row| row["outcome"] != "served").count();
        let counted = [own.len(), rejected].map(|count| count as f64);
        let told = ["messages", "rejected"].map(|metric| run.values.sum("queue.q", metric));
        ensure!(
            counted == told,
            "messages and rejected are {told:?}, and {counted:?} in the trace"
        );
    }
    Ok(())
}

fn the_series_add_up_to_the_metrics(run: &Traced<'_>) -> Verdict {
    let agree = |owner: &str, steps: &[&Row], columns: &str, slack: &str| {
        for column in columns.split_whitespace() {
            let cells = steps.iter().map(|row| row[column].parse::<f64>().unwrap_or(0.0));
            let series =
                if column.starts_with("peak") { cells.fold(0.0, f64::max) } else { cells.sum() };
            // Work that is stuck since before the warm-up counts in no step.
            let is_loose = !slack.is_empty() && run.plan.has("warmup");
            let slack = if is_loose { run.values.sum(owner, slack) } else { 0.0 };
            let Some(told) = run.values.0[&format!("{owner}.{column}")] else { continue };
            let fits = (series - 1e-4..=series + slack + 1e-4).contains(&told);
            ensure!(fits, "{owner}.{column} is {told}, and {series} in the time series");
        }
        Ok(())
    };
    let series = run.table("timeseries");
    for source in run.values.owners("served") {
        let steps: Vec<_> = series.iter().filter(|row| is_of(row, "source", source)).collect();
        let columns = "requests retries backups served refused errors conflicts unanswered wasted
                       duplicates peak_rps peak_concurrency peak_backlog";
        agree(source, &steps, columns, "")?;
        for column in ["cost", "cost_served", "peak_cost_1s", "peak_long_polls"] {
            if steps.iter().any(|row| row.get(column).is_some_and(|cell| !cell.is_empty())) {
                agree(source, &steps, column, "")?;
            }
        }
    }
    let series = run.table("timeseries-cycles");
    for caller in run.plan.tables_with("target") {
        let steps: Vec<_> = series.iter().filter(|row| row["caller"] == caller).collect();
        let columns = "succeeded failed fallbacks attempts timeouts short_circuited breaker_opens";
        agree(caller, &steps, columns, "")?;
        agree(caller, &steps, "cycles", "unfinished")?;
        agree(
            caller,
            &steps,
            if run.plan.has(&format!("{caller}.pool")) { "pool_timeouts" } else { "" },
            "",
        )?;
    }
    if run.plan.has("queue.q") {
        let series = run.table("timeseries-queues");
        let steps: Vec<_> = series.iter().collect();
        agree("queue.q", &steps, "messages", "remaining")?;
        // A step counts what happens in it, also to messages from before the warm-up.
        let more = if run.plan.has("warmup") { "" } else { "completed dead_letters deliveries" };
        agree("queue.q", &steps, &format!("rejected {more}"), "")?;
    }
    Ok(())
}
