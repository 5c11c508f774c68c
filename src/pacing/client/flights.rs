//! The copies of a cycle's attempts that are under way.

use super::Wire;
use crate::pacing::budget::Thousandths;
use crate::pacing::pace::Turn;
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
    pub(super) hold: Option<Hold>,
}

impl Flight {
    /// Tells this try to connect from its cycle's others.
    pub(super) fn number(&self) -> u64 {
        u64::from(self.attempt) << 16 | u64::from(self.backup) << 8 | u64::from(self.connect_try)
    }
}

/// What keeps a request from leaving.
#[derive(Clone, Copy, Debug)]
pub(super) enum Hold {
    Paused { until: Time },
    InLine(Turn),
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

    #[inline(always)]
    pub(super) fn position(&self, wanted: impl Fn(&Flight) -> bool) -> Option<usize> {
        if self.first.as_ref().is_some_and(&wanted) {
            return Some(0);
        }
        std::hint::cold_path();
        self.iter().position(wanted)
    }

    pub(super) fn get_mut(&mut self, place: usize) -> Option<&mut Flight> {
        if place == 0 { self.first.as_mut() } else { self.rest.as_mut()?.get_mut(place - 1) }
    }

    #[inline(always)]
    pub(super) fn push(&mut self, flight: Flight) {
        self.insert(usize::MAX, flight);
    }

    /// Last, if there are fewer than `place`.
    #[inline(always)]
    pub(super) fn insert(&mut self, place: usize, flight: Flight) {
        match self.first {
            None => self.first = Some(flight),
            Some(_) => self.insert_among(place, Flight { ..flight }),
        }
    }

    #[cold]
    fn insert_among(&mut self, place: usize, flight: Flight) {
        let later = if place == 0 { self.first.replace(flight) } else { None };
        self.rest.get_or_insert_default().insert(place.saturating_sub(1), later.unwrap_or(flight));
    }

    #[inline(always)]
    pub(super) fn remove(&mut self, place: usize) -> Option<Flight> {
        if self.rest.is_none() { self.first.take() } else { self.remove_among(place) }
    }

    #[cold]
    fn remove_among(&mut self, place: usize) -> Option<Flight> {
        let other = self.rest.as_mut()?.remove(place.saturating_sub(1))?;
        self.rest.take_if(|rest| rest.is_empty());
        if place == 0 { self.first.replace(other) } else { Some(other) }
    }

    pub(super) fn take_all(&mut self) -> Vec<Flight> {
        std::mem::take(self).iter().copied().collect()
    }
}
