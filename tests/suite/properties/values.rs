//! Every metric of one run.

use std::collections::{BTreeMap, BTreeSet};

use fleetsim::Scenario;

use super::plan::Plan;
use super::trial::{Stop, Verdict, only_if};

/// By full name.
pub(super) struct Values(pub(super) BTreeMap<String, Option<f64>>);

/// The metrics in the table under a heading of docs/metrics.md, but for those of an entity's parts.
fn documented(heading: &str) -> Vec<&'static str> {
    let mut sections = include_str!("../../../docs/metrics.md").split("\n## ");
    let rows = sections.find(|own| own.lines().next() == Some(heading)).unwrap().lines();
    let cells = rows.filter_map(|row| row.strip_prefix("| `")?.split("` | ").next());
    cells.flat_map(|cell| cell.split("`, `")).filter(|name| !name.contains('.')).collect()
}

/// Each entity that the plan may have, with its metrics. The library looks metrics up but does not
/// list them. The traced runs confirm that none is left out.
fn candidates(plan: &Plan) -> Vec<(String, Vec<&'static str>)> {
    let tables = |section: &str| -> BTreeSet<String> {
        let names =
            plan.0.iter().filter_map(|(key, _)| key.strip_prefix(section)?.split('.').nth(1));
        names.map(|name| format!("{section}.{name}")).collect()
    };
    let (calls, mut all) = (documented("Of a controller"), Vec::new());
    for source in tables("source") {
        let windows = vec!["peak_250ms", "peak_5s"];
        all.push((source.clone(), [documented("Of a source"), windows].concat()));
        if plan.has(&format!("{source}.health")) {
            all.push((format!("{source}.health"), vec!["detect_s", "false_downs"]));
        }
        all.extend(tables("event").iter().map(|own| (format!("{own}.{source}"), vec!["peak_rps"])));
    }
    let limits = plan.tables_with("kind").filter(|table| table.contains(".limit."));
    all.extend(limits.map(|limit| (limit.to_owned(), vec!["refused"])));
    let onward = plan.tables_with("target").filter(|caller| caller.ends_with(".call"));
    all.extend(onward.map(|caller| (caller.to_owned(), calls.clone())));
    let of_controller = [calls.clone(), documented("Of a controller's instances")].concat();
    all.extend(tables("controller").into_iter().map(|own| (own, of_controller.clone())));
    all.extend(tables("event").into_iter().map(|event| (event, documented("Of an event"))));
    for queue in tables("queue") {
        for priority in [0, 2].map(|priority| format!("{queue}.priority.{priority}")) {
            all.push((format!("{priority}.call"), calls.clone()));
            all.push((priority, documented("Of a queue")));
        }
        all.push((queue, documented("Of a queue")));
    }
    all
}

impl Values {
    pub(super) fn of(plan: &Plan) -> Verdict<Self> {
        let results = match Scenario::parse(&plan.text()).and_then(|scenario| scenario.run()) {
            Ok(results) => results,
            Err(error) => {
                // Endless retries with no delay at all are rightly refused.
                only_if(!error.to_string().contains("without time advancing"))?;
                return Err(Stop::Broken(error.to_string()));
            }
        };
        let value = |name: &str| Some(results.metric("baseline", name).ok()?.values()[0]);
        let mut values = BTreeMap::new();
        for (owner, leaves) in candidates(plan) {
            let names = leaves.iter().map(|leaf| format!("{owner}.{leaf}"));
            values.extend(names.map_while(|name| value(&name).map(|value| (name, value))));
        }
        Ok(Self(values))
    }

    /// The entities that have this metric.
    pub(super) fn owners<'a>(&'a self, metric: &'a str) -> impl Iterator<Item = &'a str> {
        self.0.keys().filter_map(move |name| name.strip_suffix(metric)?.strip_suffix('.'))
    }

    pub(super) fn sum(&self, owner: &str, metrics: &str) -> f64 {
        metrics.split(' ').map(|metric| self.0[&format!("{owner}.{metric}")].unwrap_or(0.0)).sum()
    }

    /// Holds sums of one entity's metrics against each other: "served + refused <= requests".
    pub(super) fn obey(&self, owner: &str, rules: &[&str]) -> Verdict {
        for rule in rules {
            let (left, right) = rule.split_once(" <= ").or(rule.split_once(" == ")).unwrap();
            let [left, right] = [left, right].map(|side| self.sum(owner, &side.replace(" +", "")));
            let holds = if rule.contains("==") { left == right } else { left <= right };
            ensure!(holds, "{owner}: {rule}, but they are {left} and {right}");
        }
        Ok(())
    }

    /// Holds each of its metrics against the same one in a run with some `change`.
    pub(super) fn against(
        &self,
        other: &Self,
        change: &str,
        holds: impl Fn(&str, Option<f64>, Option<f64>) -> bool,
    ) -> Verdict {
        for (name, before) in &self.0 {
            let after = other.0.get(name).copied().flatten();
            ensure!(
                holds(name, *before, after),
                "{name} goes from {before:?} to {after:?} with {change}"
            );
        }
        Ok(())
    }
}

/// Whether a full name is of one of these metrics.
pub(super) fn is_among(name: &str, metrics: &str) -> bool {
    metrics.split_whitespace().any(|metric| name.rsplit('.').next() == Some(metric))
}
