//! The copies of a cycle's attempts that are under way.

use super::Wire;
use super::pools::Slot;
use crate::pacing::budget::Thousandths;
use crate::pacing::line::Turn;
use crate::time::Time;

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

    pub(super) fn slot(&self) -> Option<Slot> {
        if let Some(Gated::Out(slot)) = self.gated { Some(slot) } else { None }
    }

    /// Tells this try to connect from its cycle's others.
    pub(super) fn number(&self) -> u64 {
        u64::from(self.attempt) << 16 | u64::from(self.backup) << 8 | u64::from(self.connect_try)
    }
}

/// What keeps a request from leaving.
#[derive(Clone, Copy, Debug)]
pub(super) enum Hold {
    /// A pause.
    Until(Time),
    ForHint {
        until: Time,
        ticket: u64,
    },
    ForPace(Turn),
    ForPool {
        turn: Turn,
        since: Time,
        until: Time,
    },
}

impl Hold {
    pub(super) fn for_pool_since(self) -> Option<Time> {
        if let Self::ForPool { since, .. } = self { Some(since) } else { None }
    }
}

/// Oldest first. Only backups make a second, so the first lies in the cycle itself.
#[derive(Default)]
pub(super) struct Flights {
    first: Option<Flight>,
    rest: Option<Box<Self>>,
}

impl Flights {
    pub(super) fn is_empty(&self) -> bool {
        self.first.is_none()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Flight> {
        std::iter::successors(Some(self), |it| it.rest.as_deref()).flat_map(|it| &it.first)
    }

    pub(super) fn get(&self, place: usize) -> Option<Flight> {
        self.iter().nth(place).copied()
    }

    /// With its place.
    #[inline(always)]
    pub(super) fn find(
        &mut self,
        wanted: impl Fn(&Flight) -> bool,
    ) -> Option<(usize, &mut Flight)> {
        let (mut place, mut flights) = (0, self);
        while !wanted(flights.first.as_ref()?) {
            std::hint::cold_path();
            (place, flights) = (place + 1, flights.rest.as_mut()?);
        }
        Some((place, flights.first.as_mut()?))
    }

    #[inline(always)]
    pub(super) fn push(&mut self, flight: Flight) {
        let last = if self.is_empty() { self } else { self.lengthen() };
        last.first = Some(flight);
    }

    #[cold]
    fn lengthen(&mut self) -> &mut Self {
        if self.is_empty() { self } else { self.rest.get_or_insert_default().lengthen() }
    }

    pub(super) fn insert(&mut self, place: usize, flight: Flight) {
        let later = if place == 0 { self.first.replace(flight) } else { Some(flight) };
        if let Some(later) = later {
            self.rest.get_or_insert_default().insert(place.saturating_sub(1), later);
        }
    }

    #[inline(always)]
    pub(super) fn remove(&mut self, place: usize) {
        if self.rest.is_none() { self.first = None } else { self.remove_among(place) }
    }

    #[cold]
    fn remove_among(&mut self, place: usize) {
        let Some(mut rest) = self.rest.take() else { return };
        if place == 0 {
            *self = *rest;
        } else {
            rest.remove(place - 1);
            self.rest = Some(rest).filter(|rest| !rest.is_empty());
        }
    }

    pub(super) fn take_all(&mut self) -> Vec<Flight> {
        std::mem::take(self).iter().copied().collect()
    }
}
