//! Whether the breaker lets a copy go, and to which node.

use super::flights::Flight;
use super::step::Step;
use super::{Draw, Driver, NO_NODE, Note, Stop};
use crate::branch::rarely;
use crate::outcome::{Failure, Outcome};
use crate::pacing::retry::NodeChoice;
use crate::pacing::{BreakerScope, BreakerState, Breaking};

/// Whether a breaker in this state lets a copy pass, or would rather ask the health endpoint.
fn passes_or_probes(state: Option<BreakerState>, settings: &Breaking) -> (bool, bool) {
    let probes = settings.probe_health && state == Some(BreakerState::HalfOpen);
    (state.is_some() && !probes, probes)
}

impl<W, D: Driver<W>> Step<'_, W, D> {
    fn has_breaker(&self, scope: BreakerScope) -> bool {
        self.policy.breaker.as_ref().is_some_and(|breaker| breaker.per == scope)
    }

    pub(super) fn is_open(&self) -> bool {
        let (member, now) = (self.cycle.member(), self.now);
        self.policy.breaker.as_ref().is_some_and(|breaker| match breaker.per {
            BreakerScope::Source => self.guards.is_open(member, now),
            BreakerScope::Node => {
                let is_offered = |node: &u32| self.driver.offers(member, Some(*node));
                let mut nodes = (0..self.driver.nodes().unwrap_or(1)).filter(is_offered).peekable();
                nodes.peek().is_some()
                    && nodes.all(|node| self.guards.is_open_to(member, node, now))
            }
        })
    }

    fn probe(&mut self, node: u32) {
        let patience = self.policy.timeout.into_iter().chain(self.policy.deadline).min();
        self.driver.probe(self.cycle, node, patience);
    }

    #[inline]
    pub(super) fn route(&mut self, flight: &Flight) -> Result<u32, Stop> {
        if self.policy.breaker.is_none() && self.driver.nodes().is_none() {
            return Ok(0);
        }
        std::hint::cold_path();
        self.aside().pass_and_choose(flight.number()).ok_or(Stop::Breaker)
    }

    /// Where there is a choice, one that is not sent goes to no node, and so uses no node's turn.
    pub(super) fn route_unsent(&mut self, flight: &Flight) -> Result<u32, Stop> {
        match self.driver.nodes() {
            None => self.route(flight),
            Some(_) => self.pass().then_some(NO_NODE).ok_or(Stop::Breaker),
        }
    }

    #[inline(never)]
    fn pass_and_choose(&mut self, copy: u64) -> Option<u32> {
        self.pass().then_some(())?;
        let has_choice = self.driver.nodes().is_some() || self.has_breaker(BreakerScope::Node);
        if has_choice { self.choose(copy, self.cycle.node) } else { Some(0) }
    }

    /// A new copy first meets the breaker that guards the whole target.
    #[inline(always)]
    fn pass(&mut self) -> bool {
        let settings = self.policy.breaker.as_ref().filter(|it| it.per == BreakerScope::Source);
        let Some((settings, breakers)) = settings.zip(self.guards.breakers(BreakerScope::Source))
        else {
            return true;
        };
        let state = breakers.allow(self.cycle.member(), 0, self.now);
        let (passes, probes) = passes_or_probes(state, settings);
        if probes {
            self.probe(NO_NODE);
        }
        passes
    }

    /// After `unreachable`: whether the copy tries another connection at once.
    #[cold]
    pub(super) fn connect_again(&mut self, place: usize) -> bool {
        let Some(mut flight) = self.cycle.flights.get(place) else { return false };
        let failed = flight.node;
        flight.connect_try += 1;
        let is_paused = self.driver.resumes(self.cycle.member()) > self.now;
        if is_paused || u32::from(flight.connect_try) >= self.policy.retry.connect_tries {
            return false;
        }
        let Some(node) = self.choose(flight.number(), failed) else { return false };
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

    /// Among the nodes whose own breakers let it pass.
    #[inline(never)]
    fn choose(&mut self, copy: u64, previous: u32) -> Option<u32> {
        let (member, now) = (self.cycle.member(), self.now);
        let settings = self.policy.breaker.as_ref().filter(|it| it.per == BreakerScope::Node);
        let mut by_node = self.guards.breakers(BreakerScope::Node).zip(settings);
        let (driver, choice) = (&mut *self.driver, self.policy.retry.node);
        let shunned = if choice == NodeChoice::Other { previous } else { NO_NODE };
        let shortlist = (by_node.as_mut().zip(driver.nodes()))
            .and_then(|((breakers, _), nodes)| breakers.shortlist(member, nodes, now));
        let mut probed = Vec::new();
        let mut passes = |node: &u32| {
            let Some((breakers, settings)) = &mut by_node else { return true };
            let (passes, probes) = passes_or_probes(breakers.allow(member, *node, now), settings);
            probed.extend(probes.then_some(*node));
            passes
        };
        let node = match driver.nodes() {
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
        probed.into_iter().for_each(|node| self.probe(node));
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
        let Some(Breaking { per, .. }) = self.policy.breaker else { return };
        let random = || self.driver.random(self.cycle, Draw::OpenTime);
        if self.guards.report((per, self.cycle.member(), node), is_fault, self.now, random) {
            self.driver.note(self.cycle, Note::OpensBreaker);
        }
    }
}
