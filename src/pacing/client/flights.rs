//! The copies of a cycle's attempts that are under way.

use rustc_hash::FxHashMap;

use super::Wire;
use super::pools::Slot;
use crate::pacing::budget::Thousandths;
use crate::pacing::line::Turn;
use crate::time::{Span, Time};

/// One copy of an attempt, from its making until it is answered or given up.
#[derive(Clone, Copy, Debug)]
pub(super) struct Flight {
    pub(super) attempt: u32,
    pub(super) backup: u8,
    pub(super) connect_try: u8,
    /// Which of the attempt's requests is next, or is out.
    pub(super) index: u32,
    pub(super) node: u32,
    /// When it first left, or else when it was made.
    pub(super) began: Time,
    pub(super) paid: Option<Thousandths>,
    /// Of the request that is out.
    pub(super) expires: Time,
    /// From when its first request has left.
    pub(super) wire: Option<Wire>,
    pub(super) gated: Option<Gated>,
}

/// What the gates have made of a request, if more than to let it pass.
#[derive(Clone, Copy, Debug)]
pub(super) enum Gated {
    Held(Hold),
    Out(Slot),
}

impl Flight {
    pub(super) fn hold(&self) -> Option<Hold> {
        if let Some(Gated::Held(hold)) = self.gated { Some(hold) } else { None }
    }

    fn is_out_on(&self, wire: Wire) -> bool {
        self.wire == Some(wire) && self.hold().is_none()
    }

    pub(super) fn slot(&self) -> Option<Slot> {
        if let Some(Gated::Out(slot)) = self.gated { Some(slot) } else { None }
    }

    /// Tells this try to connect from its cycle's others.
    pub(super) fn number(&self) -> u64 {
        u64::from(self.attempt) << 16 | u64::from(self.backup) << 8 | u64::from(self.connect_try)
    }
}

/// What keeps a request from leaving. One that has lost its place in the pool's line keeps how long it `waited` there.
#[derive(Clone, Copy, Debug)]
pub(super) enum Hold {
    /// A pause.
    Until {
        until: Time,
        waited: Span,
    },
    ForHint {
        until: Time,
        ticket: u64,
        waited: Span,
    },
    ForPace {
        turn: Turn,
        waited: Span,
    },
    ForPool {
        turn: Turn,
        since: Time,
        until: Time,
    },
}

impl Hold {
    pub(super) fn pool_wait(hold: Option<Self>, now: Time) -> Span {
        match hold {
            None => Span::ZERO,
            Some(Self::ForPool { since, .. }) => now - since,
            Some(
                Self::Until { waited, .. }
                | Self::ForHint { waited, .. }
                | Self::ForPace { waited, .. },
            ) => waited,
        }
    }

    pub(super) fn for_pool_since(self) -> Option<Time> {
        if let Self::ForPool { since, .. } = self { Some(since) } else { None }
    }
}

/// Oldest first. Only backups make a second, so the first lies in the cycle itself.
#[derive(Default)]
pub(super) struct Flights {
    first: Option<Flight>,
    /// None while it would be empty.
    rest: Option<Box<Rest>>,
}

#[derive(Default)]
struct Rest {
    later: Vec<Flight>,
    /// Those that are out for attempts that have been decided. With endless retries they can be
    /// very many, so they have no place until they are answered.
    lost: FxHashMap<Wire, Flight>,
}

fn age(flight: &Flight) -> (u32, u8) {
    (flight.attempt, flight.backup)
}

impl Flights {
    pub(super) fn is_empty(&self) -> bool {
        self.first.is_none() && self.rest.is_none()
    }

    /// Those that have a place.
    pub(super) fn iter(&self) -> impl Iterator<Item = &Flight> {
        self.first.iter().chain(self.rest.iter().flat_map(|rest| &rest.later))
    }

    pub(super) fn get(&self, place: usize) -> Option<Flight> {
        self.iter().nth(place).copied()
    }

    /// The one that is out on this wire, with its place.
    #[inline]
    pub(super) fn on_wire(&mut self, wire: Wire) -> Option<(usize, &Flight)> {
        match self.first.as_ref().is_some_and(|first| first.is_out_on(wire)) {
            true => Some((0, self.first.as_ref()?)),
            false => self.on_wire_among(wire),
        }
    }

    #[cold]
    fn on_wire_among(&mut self, wire: Wire) -> Option<(usize, &Flight)> {
        if let Some(flight) = self.rest.as_mut()?.lost.remove(&wire) {
            self.insert(self.iter().take_while(|other| age(other) < age(&flight)).count(), flight);
        }
        self.iter().enumerate().find(|(_, flight)| flight.is_out_on(wire))
    }

    /// While it is empty.
    pub(super) fn push_first(&mut self, flight: Flight) {
        self.first = Some(flight);
    }

    #[cold]
    pub(super) fn push(&mut self, flight: Flight) {
        match self.first {
            None => self.push_first(flight),
            Some(_) => self.rest.get_or_insert_default().later.push(flight),
        }
    }

    /// Its attempt has been decided.
    pub(super) fn push_loser(&mut self, flight: Flight) {
        match flight.wire.filter(|_| flight.hold().is_none()) {
            Some(wire) => _ = self.rest.get_or_insert_default().lost.insert(wire, flight),
            None => self.push(flight),
        }
    }

    pub(super) fn insert(&mut self, place: usize, flight: Flight) {
        let later = if place == 0 { self.first.replace(flight) } else { Some(flight) };
        if let Some(later) = later {
            self.rest.get_or_insert_default().later.insert(place.saturating_sub(1), later);
        }
    }

    #[inline]
    pub(super) fn remove(&mut self, place: usize) {
        if self.rest.is_none() { self.first = None } else { self.remove_among(place) }
    }

    #[cold]
    fn remove_among(&mut self, place: usize) {
        let later = self.rest.as_mut().map(|rest| &mut rest.later).filter(|all| !all.is_empty());
        let next = later.map(|later| later.remove(place.saturating_sub(1)));
        if place == 0 {
            self.first = next;
        }
        self.tidy();
    }

    fn tidy(&mut self) {
        self.rest.take_if(|rest| rest.later.is_empty() && rest.lost.is_empty());
    }

    pub(super) fn take_placed(&mut self) -> Vec<Flight> {
        let later = self.rest.iter_mut().flat_map(|rest| rest.later.drain(..));
        let placed = self.first.take().into_iter().chain(later).collect();
        self.tidy();
        placed
    }

    pub(super) fn take_all(&mut self) -> Vec<Flight> {
        let mut all = self.take_placed();
        all.extend(self.rest.take().into_iter().flat_map(|rest| rest.lost.into_values()));
        all.sort_by_key(age);
        all
    }
}
