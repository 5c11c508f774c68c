//! Drives real servers with a scenario's fleets. The simulator runs as ever, with the same
//! [`Client`](crate::pacing::Client), but a [`Session`] gives it the clock and the answers.

mod endpoint;
mod http;
mod seen;
mod session;

use crate::experiment::{Runner, empty_results};
use crate::ids::SourceId;
use crate::pacing::BreakerScope;
use crate::results::{Agreement, VariantResults, Witness};
use crate::scenario::{Error, Plan, Target, Variant, listed, quoted, suggestion};
use crate::serving::health::Checker;
use crate::sim::remote::Remote;
pub(crate) use endpoint::{Endpoint, Template};
pub(crate) use seen::Forecast;
use seen::Watcher;
pub(crate) use session::{Session, Stop};

/// Gives each source that a controller calls its endpoint, and refuses what HTTP cannot stand for.
pub(crate) fn endpoints(
    plan: &Plan,
    given: Vec<Endpoint>,
) -> Result<Vec<(SourceId, Endpoint)>, Error> {
    let mut called = indexmap::IndexSet::new();
    for (id, controller) in plan.controllers.entries() {
        let refusal = |why: &str| {
            Err(Error::new(format!("controller.{} cannot be driven: {why}", controller.name)))
        };
        let Target::Source(source) = controller.call.target else {
            return refusal("it sends to a queue, and only a source can be a URL");
        };
        let breakers = || plan.ever_controller(id).filter_map(|own| own.call.policy.breaker);
        if controller.schedule.is_stream() {
            return refusal("it is a stream, and only single requests are sent");
        } else if breakers().any(|own| own.probe_health)
            || plan.sources[source].health.is_some_and(|own| own.by != Checker::Balancer)
        {
            return refusal("it checks its source's health, and no address is known for that");
        } else if breakers().any(|own| own.per == BreakerScope::Node) && plan.most_nodes(source) > 1
        {
            return refusal("it has a breaker for each node, and a URL is one address");
        }
        called.insert(source);
    }
    let names = || called.iter().map(|id| plan.sources[*id].name.as_str());
    let mut found: Vec<(SourceId, Endpoint)> = Vec::new();
    for endpoint in given {
        let place = match &endpoint.source {
            Some(name) => names().position(|own| own == name).ok_or_else(|| {
                Error::new(format!("--to: no controller calls a source {}", quoted(name)))
                    .help(suggestion(name, names()))
            })?,
            None if called.len() == 1 => 0,
            None => {
                return Err(Error::new(format!(
                    "--to: write SOURCE=URL, for each of {}",
                    listed(names())
                )));
            }
        };
        if found.iter().any(|(id, _)| *id == called[place]) {
            return Err(Error::new(format!(
                "--to: source.{} is given twice",
                plan.sources[called[place]].name
            )));
        }
        found.push((called[place], endpoint));
    }
    match called.iter().find(|id| found.iter().all(|(own, _)| own != *id)) {
        Some(id) => Err(Error::new(format!(
            "a controller calls source.{0}: give --to {0}=URL",
            plan.sources[*id].name
        ))),
        None => Ok(found),
    }
}

/// The variant `live`, and how the forecast agrees with it. None if the remote stopped it.
pub(crate) fn drive(
    runner: &Runner<'_>,
    variant: &Variant,
    forecast: &Forecast,
    remote: &mut dyn Remote,
) -> Result<Option<(VariantResults, Agreement)>, Error> {
    let mut watcher = Watcher::new(&variant.plan);
    let Some((replication, detail)) =
        runner.run_live(variant, remote, &mut |note| watcher.note(note))?
    else {
        return Ok(None);
    };
    let mut live = VariantResults {
        name: "live".into(),
        replications: vec![replication],
        detail,
        ..empty_results(variant)
    };
    seen::keep_what_clients_see(&mut live, &variant.plan);
    Ok(Some((live, watcher.outline().agreement(&forecast.outlines, Witness::Live))))
}
