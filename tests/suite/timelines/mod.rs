//! Small scenarios against timelines that were worked out from the rules. Times are milliseconds.

mod adapting;
mod breakers;
mod carry_over;
mod changes;
mod costs;
mod graphs;
mod kitex;
mod limits;
mod lines;
mod meetings;
mod queues;
mod recovery;
mod remains;
mod restarts;
mod retries;
mod rounds;
mod schedules;
mod sources;
mod streams;
mod work;

use toml::{Table, Value};

use crate::support::{Figures, Row, millis, trace};

/// One instance calls once, and nothing takes any time.
const BASE: &str = r#"
    duration = "10s"
    replications = 1
    fleet.f = { size = 1, names = "i{n}" }
    source.api.network = "0s"
    controller.c = { fleet = "f", target = "api", schedule = "once" }
"#;

struct Timeline {
    arrivals: Vec<Row>,
    figures: Figures,
}

fn merge(base: &mut Table, over: Table) {
    for (key, value) in over {
        match (base.get_mut(&key), value) {
            (Some(Value::Table(base)), Value::Table(over)) => merge(base, over),
            (_, value) => _ = base.insert(key, value),
        }
    }
}

/// Each layer of keys is merged over those before it, and the first over [`BASE`].
#[track_caller]
fn run(layers: &[&str]) -> Timeline {
    let mut scenario: Table = BASE.parse().unwrap();
    layers.iter().for_each(|keys| merge(&mut scenario, keys.parse().unwrap()));
    let scenario = scenario.to_string();
    Timeline { figures: Figures::of(&scenario), arrivals: trace(&scenario) }
}

impl Timeline {
    fn times(&self) -> Vec<f64> {
        self.arrivals.iter().map(millis).collect()
    }

    /// Of the arrivals that have `value` in a column of the trace.
    fn times_of(&self, column: &str, value: &str) -> Vec<f64> {
        self.arrivals.iter().filter(|row| row[column] == value).map(millis).collect()
    }

    fn column(&self, column: &str) -> Vec<&str> {
        self.arrivals.iter().map(|row| row[column].as_str()).collect()
    }

    #[track_caller]
    fn arrive_at(&self, expected: &[u32]) -> &Self {
        assert_eq!(self.times(), floats(expected));
        self
    }

    #[track_caller]
    fn end_as(&self, outcome: &str, expected: &[u32]) -> &Self {
        assert_eq!(self.times_of("outcome", outcome), floats(expected), "{outcome}");
        self
    }

    #[track_caller]
    fn reach(&self, source: &str, expected: &[u32]) -> &Self {
        assert_eq!(self.times_of("source", source), floats(expected), "{source}");
        self
    }

    #[track_caller]
    fn has(&self, metric: &str, expected: impl Into<f64>) -> &Self {
        let (found, expected) = (self.figures.baseline(metric), expected.into());
        assert!((found - expected).abs() < 1e-9, "{metric} is {found}, not {expected}");
        self
    }
}

fn floats(times: &[u32]) -> Vec<f64> {
    times.iter().copied().map(f64::from).collect()
}
