//! A node's workers and backlog.

use crate::branch::rarely;
use crate::serving::backlog::{Backlog, Discipline};
use crate::serving::codel::Waits;
use crate::sim::request::{Request, RequestHandle};
use crate::time::Time;

#[derive(Clone, Default)]
pub(in crate::sim) struct Node {
    pub(super) added: Time,
    pub(super) busy: u32,
    pub(super) backlog: Backlog<RequestHandle>,
    pub(super) waits: Waits,
    /// Removed nodes that had its number and still hold work, each with the run's last arrival
    /// before it was replaced. The oldest comes first.
    retired: Vec<(u64, Node)>,
}

impl Node {
    /// A new node takes this number, after so many arrivals in the run.
    pub(super) fn replace(&mut self, arrivals: u64, now: Time) {
        let mut old = std::mem::replace(self, Self { added: now, ..Self::default() });
        self.retired = std::mem::take(&mut old.retired);
        self.retired.push((arrivals, old));
        self.retired.retain(|(_, own)| own.busy > 0 || own.backlog.len() > 0);
    }

    /// Whether the request came to this node, and not to a removed one of its number.
    #[inline]
    pub(super) fn holds(&self, request: &Request) -> bool {
        self.retired.last().is_none_or(|(last, _)| request.serial > *last)
    }

    /// This node, or the removed one to which the request came.
    #[inline]
    pub(super) fn holder_of(&mut self, request: &Request) -> &mut Self {
        if rarely(!self.retired.is_empty()) { self.among_retired(request.serial) } else { self }
    }

    #[cold]
    fn among_retired(&mut self, serial: u64) -> &mut Self {
        match self.retired.iter().position(|(last, _)| serial <= *last) {
            Some(place) => &mut self.retired[place].1,
            None => self,
        }
    }

    /// The next in its backlog or in that of a removed one, if a worker is free for it.
    #[inline]
    pub(super) fn next_in_line(
        &mut self,
        workers: u32,
        order: &Discipline,
        now: Time,
    ) -> Option<RequestHandle> {
        let is_ready = |own: &Self| own.backlog.len() > 0 && own.busy < workers;
        let own = if is_ready(self) {
            self
        } else {
            self.retired.iter_mut().map(|it| &mut it.1).find(|own| is_ready(own))?
        };
        own.backlog.pop(order, now, |_| true)
    }
}
