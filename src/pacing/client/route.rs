//! Whether the breaker lets a copy go, and to which node.

use super::flights::Flight;
use super::step::Step;
use super::{Draw, Driver, NO_NODE, Note, Stop};
use crate::branch::rarely;
use crate::outcome::{Failure, Outcome};
use crate::pacing::breakers::Breakers;
use crate::pacing::retry::NodeChoice;
use crate::pacing::{BreakerScope, BreakerState, Breaking};
use crate::time::Time;

/// One member's breakers, as a copy meets them.
struct Gate<'a> {
    breakers: &'a mut Breakers,
    settings: &'a Breaking,
    member: u32,
    now: Time,
    /// The nodes whose half-open breakers would rather ask the health endpoint.
    probes: Vec<u32>,
}

impl Gate<'_> {
    fn passes(&mut self, node: u32) -> bool {
        let own = if self.breakers.are_by_node() { node } else { 0 };
        let state = self.breakers.allow(self.member, own, self.now);
        let probes = self.settings.probe_health && state == Some(BreakerState::HalfOpen);
        self.probes.extend(probes.then_some(node));
        state.is_some() && !probes
    }
}

impl<W, D: Driver<W>> Step<'_, W, D> {
    fn has_breaker(&self, scope: BreakerScope) -> bool {
        self.policy.breaker.as_ref().is_some_and(|breaker| breaker.per == scope)
    }

    /// Whether the member's one breaker would stop a copy now.
    pub(super) fn is_open(&self) -> bool {
        let stops = |breakers: &Breakers| !breakers.would_allow(self.cycle.member(), self.now);
        self.has_breaker(BreakerScope::Source) && self.guards.breakers.as_ref().is_some_and(stops)
    }

    #[inline(always)]
    pub(super) fn route(&mut self, flight: &Flight) -> Result<u32, Stop> {
        if self.policy.breaker.is_none() && self.driver.nodes().is_none() {
            return Ok(0);
        }
        std::hint::cold_path();
        let previous = self.cycle.node;
        self.aside().choose(flight.number(), previous, true).ok_or(Stop::Breaker)
    }

    /// After `unreachable`: whether the copy tries another connection at once.
    #[cold]
    pub(super) fn connect_again(&mut self, place: usize, mut flight: Flight) -> bool {
        let failed = flight.node;
        flight.connect_try += 1;
        let is_paused = self.driver.resumes(self.cycle.member()) > self.now;
        if is_paused || u32::from(flight.connect_try) >= self.policy.retry.connect_tries {
            return false;
        }
        let Some(node) = self.choose(flight.number(), failed, false) else { return false };
        if self.has_breaker(BreakerScope::Node) {
            self.tell_breaker(failed, Failure::Unreachable.into());
        }
        flight.node = node;
        self.transmit(&mut flight);
        self.cycle.flights.remove(place);
        self.cycle.flights.insert(place, flight);
        self.driver.note_load(failed, -1);
        true
    }

    /// A copy that `is_new` has yet to pass a breaker that guards the whole target.
    #[inline(never)]
    fn choose(&mut self, copy: u64, previous: u32, is_new: bool) -> Option<u32> {
        let (member, now) = (self.cycle.member(), self.now);
        let breakers = self.guards.breakers.as_mut().zip(self.policy.breaker.as_ref());
        let mut gate = breakers.map(|(breakers, settings)| Gate {
            breakers,
            settings,
            member,
            now,
            probes: Vec::new(),
        });
        let (whole, mut by_node) = match &mut gate {
            Some(gate) if gate.settings.per == BreakerScope::Node => (None, Some(gate)),
            gate => (gate.as_mut().filter(|_| is_new), None),
        };
        let (driver, choice) = (&mut *self.driver, self.policy.retry.node);
        let shunned = if choice == NodeChoice::Other { previous } else { NO_NODE };
        let shortlist = (by_node.as_mut().zip(driver.nodes()))
            .and_then(|(gate, nodes)| gate.breakers.shortlist(member, nodes, now));
        let mut passes = |node: &u32| by_node.as_mut().is_none_or(|gate| gate.passes(*node));
        let node = match driver.nodes() {
            _ if whole.is_some_and(|gate| !gate.passes(NO_NODE)) => None,
            None => Some(0).filter(passes),
            Some(nodes) if choice == NodeChoice::Same && previous < nodes => {
                Some(previous).filter(passes)
            }
            Some(_) if !driver.offers(member, None) => Some(NO_NODE),
            Some(_) => {
                let other = driver
                    .pick(self.cycle, copy, shortlist, |node| node != shunned && passes(&node));
                let is_left = |node: &u32| *node != NO_NODE && driver.offers(member, Some(*node));
                other.or_else(|| Some(shunned).filter(is_left).filter(passes))
            }
        };
        node.inspect(|node| driver.note_load(*node, 1));
        gate.iter().flat_map(|gate| &gate.probes).for_each(|node| driver.probe(self.cycle, *node));
        node
    }

    #[inline(always)]
    pub(super) fn tell_breaker(&mut self, node: u32, outcome: Outcome) {
        if rarely(self.policy.breaker.is_some()) {
            self.aside().report(node, outcome.is_fault());
        }
    }

    #[inline(never)]
    fn report(&mut self, node: u32, is_fault: bool) {
        let random = || self.driver.random(self.cycle, Draw::OpenTime);
        if self.guards.report((self.cycle.member(), node), is_fault, self.now, random) {
            self.driver.note(self.cycle, Note::OpensBreaker);
        }
    }
}
