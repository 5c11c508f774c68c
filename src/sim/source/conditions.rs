//! What is in force at a source: its settings, what events do besides, and how many nodes it has.

use std::sync::Arc;

use super::Source;
use super::admission::Admission;
use super::endings::seat;
use crate::pacing::retry::UNLIMITED;
use crate::scenario::{self, Outage, Plan};
use crate::serving::node_scaler::NodeScaler;
use crate::sim::context::Context;
use crate::sim::event::Event;
use crate::sim::request::{Request, Stage};
use crate::time::{Span, Time};

#[derive(Clone)]
pub(in crate::sim) struct Conditions {
    pub(in crate::sim) settings: Arc<scenario::Source>,
    /// Which edition of its settings those come from.
    pub(in crate::sim) edition: usize,
    /// Those that work.
    pub(in crate::sim) nodes: u32,
    /// Whether a scale event holds them at that number.
    pub(in crate::sim) is_pinned: bool,
    /// The latest comes last, and decides.
    pub(in crate::sim) outages: Vec<Outage>,
    pub(in crate::sim) slowdown: f64,
}

impl Conditions {
    pub(in crate::sim) fn usual(settings: &Arc<scenario::Source>, edition: usize) -> Self {
        let (settings, nodes) = (settings.clone(), settings.nodes);
        Self { settings, edition, nodes, is_pinned: false, outages: Vec::new(), slowdown: 1.0 }
    }

    /// Of each node. Utilization has no meaning for unlimited ones.
    pub(super) fn counted_workers(&self) -> u32 {
        if self.settings.workers == UNLIMITED { 0 } else { self.settings.workers }
    }
}

/// An autoscaler at work.
pub(super) struct Scaling {
    scaler: NodeScaler,
    next_look: Time,
    next_start: Time,
    /// What the meters read at its last look.
    worked: [u128; 2],
}

impl Source {
    pub(in crate::sim) fn conditions(&self) -> &Conditions {
        &self.conditions
    }

    /// An autoscaler sets the nodes, and goes on from any number that an event gives them. Nodes may
    /// then have workers free for what waits.
    pub(in crate::sim) fn apply(&mut self, mut conditions: Conditions, ctx: &mut Context) {
        let (now, earlier) = (ctx.now, &self.conditions);
        self.scaling = conditions.settings.autoscale.map(|settings| {
            let is_given = match conditions.is_pinned {
                true => !earlier.is_pinned || conditions.nodes != earlier.nodes,
                false => conditions.settings.nodes != earlier.settings.nodes,
            };
            let afresh =
                NodeScaler::new(if is_given { conditions.nodes } else { earlier.nodes }, now);
            let mut scaling = match self.scaling.take() {
                Some(scaling) if is_given => Scaling { scaler: afresh, ..scaling },
                Some(scaling) => scaling,
                None => Scaling {
                    scaler: afresh,
                    next_look: Time::NEVER,
                    next_start: Time::NEVER,
                    worked: self.meters.worked(now),
                },
            };
            if now + settings.every < scaling.next_look {
                scaling.next_look = now + settings.every;
                ctx.schedule(scaling.next_look, Event::ScaleNodes(self.id));
            }
            conditions.nodes = scaling.scaler.working();
            scaling
        });
        self.take_up(conditions, ctx.arrivals, now);
    }

    pub(super) fn take_up(&mut self, conditions: Conditions, arrivals: u64, now: Time) {
        let (settings, nodes) = (&*conditions.settings, conditions.nodes);
        self.meters.count_nodes(nodes + self.starting().unwrap_or(0), now);
        let added = self.nodes.get_mut(self.conditions.nodes as usize..nodes as usize);
        added.into_iter().flatten().for_each(|node| node.replace(arrivals, now));
        let workers = conditions.counted_workers();
        let busy =
            self.nodes.iter().take(nodes as usize).map(|node| u64::from(node.busy.min(workers)));
        self.meters.count_workers(u64::from(nodes) * u64::from(workers), busy.sum(), now);
        let scenario::Source {
            error_rate, glitch_rate, fatal_rate, conflicts, ref backlog, ..
        } = *settings;
        self.is_fallible = conflicts || error_rate + glitch_rate + fatal_rate > 0.0;
        self.judges_turns = self.has_workers
            && (backlog.drop_expired || backlog.max_wait.is_some() || backlog.codel.is_some());
        self.adds_to_service = conditions.slowdown != 1.0
            || settings.contention + settings.service_time_per_cost != Span::ZERO;
        self.conditions = conditions;
    }

    /// None without an autoscaler.
    pub(super) fn starting(&self) -> Option<u32> {
        self.scaling.as_ref().map(|scaling| scaling.scaler.starting())
    }

    /// It looks before nodes that start now join in, since they had no part in what it measures.
    /// Gives whether its conditions should be applied again, for another number of nodes.
    pub(in crate::sim) fn on_scale(&mut self, ctx: &mut Context) -> bool {
        let Some((scaling, settings)) =
            self.scaling.as_mut().zip(self.conditions.settings.autoscale)
        else {
            return false;
        };
        if scaling.next_look == ctx.now {
            let worked = self.meters.worked(ctx.now);
            let [busy, all] = [0, 1].map(|part| (worked[part] - scaling.worked[part]) as f64);
            if !self.conditions.is_pinned {
                let utilization = if all > 0.0 { busy / all } else { settings.utilization };
                scaling.scaler.look(&settings, utilization, ctx.now);
            }
            (scaling.worked, scaling.next_look) = (worked, ctx.now + settings.every);
            ctx.schedule(scaling.next_look, Event::ScaleNodes(self.id));
        }
        let next_start = scaling.scaler.start_work(ctx.now);
        if std::mem::replace(&mut scaling.next_start, next_start) != next_start {
            ctx.schedule(next_start, Event::ScaleNodes(self.id));
        }
        self.meters.count_nodes(scaling.scaler.working() + scaling.scaler.starting(), ctx.now);
        scaling.scaler.working() != self.conditions.nodes
    }

    /// Its limits and its backlog follow the settings that it now has, for the requests `inside` too.
    pub(in crate::sim) fn revise<'a>(
        &mut self,
        plan: &Plan,
        inside: impl Iterator<Item = &'a Request>,
        ctx: &mut Context,
    ) {
        let settings = &self.conditions.settings;
        let earlier =
            std::mem::replace(&mut self.admission, Admission::new(plan, self.id, &settings.limits));
        self.admission.take_over(earlier, ctx.now);
        self.seats.values().for_each(|seat| self.admission.occupy(*seat));
        for request in inside {
            seat(request).into_iter().for_each(|seat| self.admission.occupy(seat));
            if let (Stage::Backlogged { since, .. }, Some(most)) =
                (request.stage, settings.backlog.max_wait)
            {
                ctx.schedule((since + most).max(ctx.now), Event::ServiceEnd(request.id.tag()));
            }
        }
    }
}
