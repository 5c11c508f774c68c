//! The memory of a run: what it needs from the start, and what it has come to use.

use super::World;
use super::agenda::Entry;
use super::call::{Call, Caller, Request};
use super::controller::{ControllerState, Versions};
use super::fleet::Life;
use super::queue::Consumer;
use super::source::Node;
use super::steps::Steps;
use crate::metrics::{CallerStep, QueueStep, SourceStep};
use crate::scenario::{Group, Model, Target};
use crate::serving::limit::Scope;
use crate::time::Time;

/// In bytes, with every instance idle, one round of health checks under way, and the logs of
/// sliding windows as full as they are likely to get.
pub(crate) fn footprint(model: &Model, detailed: bool) -> u64 {
    let logs = model.sources.iter().enumerate().flat_map(|(index, source)| {
        source.limits.iter().filter_map(move |limit| {
            let rate = limit.kind.logs()?;
            let share = (rate.period.as_secs() / model.duration.as_secs()).min(1.0);
            let room = rate.count as f64 * model.allowances(index, limit) as f64;
            Some(room.min(share * model.first_attempts_at(Target::Source(index))))
        })
    });
    let logged = logs.sum::<f64>() * size_of::<Time>() as f64;
    at_start(model, detailed).saturating_add(logged as u64)
}

pub(super) fn at_start(model: &Model, detailed: bool) -> u64 {
    let (rows, mut total) = (Steps::new(model, detailed).rows() as u64, 0u64);
    let mut add =
        |count: u64, each: usize| total = total.saturating_add(count.saturating_mul(each as u64));
    let size = |group| u64::from(model.size(group));
    for controller in &model.controllers {
        add(
            size(Group::Fleet(controller.fleet)),
            ControllerState::bytes_per_instance(model, controller),
        );
    }
    for fleet in (0..model.fleets.len()).filter(|fleet| model.restarts(*fleet)) {
        add(size(Group::Fleet(fleet)), size_of::<Life>() + size_of::<Entry<super::Event>>());
    }
    Versions::needed(model).for_each(|(fleet, _)| add(size(Group::Fleet(fleet)), size_of::<u64>()));
    for caller in model.callers() {
        add(Caller::footprint(model, caller), 1);
        add(rows, size_of::<CallerStep>());
    }
    for (index, source) in model.sources.iter().enumerate() {
        let nodes = size(Group::Server(Target::Source(index)));
        let members: u64 = model.clients(Target::Source(index)).into_iter().map(size).sum();
        add(nodes, size_of::<Node>());
        add(rows, size_of::<SourceStep>() + size_of::<CallerStep>());
        add(model.checkers(index).saturating_mul(nodes), size_of::<Call>() + size_of::<Request>());
        for limit in &source.limits {
            let scopes =
                if limit.per == Scope::Instance { members } else { model.allowances(index, limit) };
            add(scopes, limit.kind.bytes_per_scope() + size_of::<u64>());
        }
    }
    for (index, queue) in model.queues.iter().enumerate() {
        add(size(Group::Server(Target::Queue(index))), size_of::<Consumer>());
        add(rows * queue.priorities.len() as u64, size_of::<QueueStep>() + size_of::<CallerStep>());
    }
    total
}

impl World<'_> {
    pub(super) fn bytes(&self) -> u64 {
        let idle: usize =
            self.controllers.iter().map(|controller| controller.instances.len()).sum();
        let agenda = self.agenda.bytes().saturating_sub(idle * size_of::<Entry<super::Event>>());
        let in_flight = self.calls.bytes() + self.requests.bytes() + self.starts.bytes();
        let sources: usize = self.sources.iter().map(|source| source.bytes()).sum();
        let queues: usize = self.queues.iter().map(|queue| queue.bytes()).sum();
        self.footprint + (agenda + in_flight + sources + queues + self.recoveries.bytes()) as u64
    }
}
