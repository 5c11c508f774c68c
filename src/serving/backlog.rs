//! Who waits, and who is next. One backlog serves the nodes of sources and the queues.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Deserialize;

use crate::keys::keys;
use crate::time::{Span, Time};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Order {
    #[default]
    Fifo,
    Lifo,
    Priority,
    Weighted,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Discipline {
    pub(crate) order: Order,
    pub(crate) aging: Option<Span>,
    /// Pairs of a priority and its weight.
    pub(crate) weights: Vec<(i32, f64)>,
}

keys! {
    /// The discipline of a source's backlog, as a scenario spells it.
    pub(crate) struct NodeOrder {
        /// Who is next.
        order: Order = Choice(&["fifo", "lifo", "priority"]).or("fifo"),
        /// A request gains a level of priority each time that it has waited this long.
        aging: Option<Span> = Interval.optional().with("order", &["priority"]),
    }
}

keys! {
    /// That of a queue, which has other choices.
    pub(crate) struct QueueOrder {
        /// Who is next. Within a priority it is always the oldest.
        order: Order = Choice(&["priority", "fifo", "weighted"]).or("priority"),
        /// A message gains a level of priority each time that it has waited this long.
        aging: Option<Span> = Interval.optional().with("order", &["priority"]),
        /// Each priority's share of the deliveries, as in `{ 1 = 3, 0 = 1 }`.
        weights: Vec<(i32, f64)> = Weights.required().with("order", &["weighted"]),
    }
}

impl From<NodeOrder> for Discipline {
    fn from(NodeOrder { order, aging }: NodeOrder) -> Self {
        Self { order, aging, weights: Vec::new() }
    }
}

impl From<QueueOrder> for Discipline {
    fn from(QueueOrder { order, aging, weights }: QueueOrder) -> Self {
        Self { order, aging, weights }
    }
}

impl Discipline {
    /// Its priority, and a level for each `aging` that it has waited.
    pub(crate) fn level(&self, place: Place, now: Time) -> i64 {
        let gained = self.aging.map_or(0, |aging| (now - place.since).0 / aging.0);
        i64::from(place.priority).saturating_add_unsigned(gained)
    }

    fn weight(&self, priority: i32) -> f64 {
        self.weights.iter().find(|(of, _)| *of == priority).map_or(1.0, |(_, weight)| *weight)
    }
}

/// A place in line. An item that comes back with its place is where it was.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Place {
    pub(crate) priority: i32,
    /// Unique, and rising with the time of arrival.
    pub(crate) ticket: u64,
    /// It has waited as long as if it had waited ever since.
    pub(crate) since: Time,
}

/// A line for each priority. Only the ends of the lines compete, so aging costs nothing per item.
#[derive(Clone)]
pub(crate) struct Backlog<T> {
    lanes: Vec<Lane<T>>,
    len: usize,
}

impl<T> Default for Backlog<T> {
    fn default() -> Self {
        Self { lanes: Vec::new(), len: 0 }
    }
}

#[derive(Clone)]
struct Lane<T> {
    priority: i32,
    /// By ticket.
    items: BTreeMap<u64, (Time, T)>,
    /// What weighted order owes this lane.
    credit: f64,
}

impl<T> Lane<T> {
    fn next(&self, order: Order) -> Option<Place> {
        let end = match order {
            Order::Lifo => self.items.last_key_value(),
            _ => self.items.first_key_value(),
        };
        end.map(|(&ticket, &(since, _))| Place { priority: self.priority, ticket, since })
    }
}

impl<T: Copy> Backlog<T> {
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn push(&mut self, place: Place, item: T) {
        let lane = self.lane(place.priority).unwrap_or_else(|| {
            self.lanes.push(Lane { priority: place.priority, items: BTreeMap::new(), credit: 0.0 });
            self.lanes.len() - 1
        });
        self.lanes[lane].items.insert(place.ticket, (place.since, item));
        self.len += 1;
    }

    pub(crate) fn remove(&mut self, place: Place) -> Option<T> {
        let lane = self.lane(place.priority)?;
        let (_, item) = self.lanes[lane].items.remove(&place.ticket)?;
        self.len -= 1;
        Some(item)
    }

    /// Takes the next item among the priorities that the taker `serves`.
    pub(crate) fn pop(
        &mut self,
        discipline: &Discipline,
        now: Time,
        serves: impl Fn(i32) -> bool,
    ) -> Option<T> {
        let lanes = self.lanes.iter().filter(|lane| serves(lane.priority));
        let ends = lanes.filter_map(|lane| lane.next(discipline.order));
        let place = match discipline.order {
            Order::Fifo => ends.min_by_key(|place| place.ticket),
            Order::Lifo => ends.max_by_key(|place| place.ticket),
            Order::Priority => {
                ends.max_by_key(|place| (discipline.level(*place, now), Reverse(place.ticket)))
            }
            Order::Weighted => self.next_by_weight(discipline, serves),
        }?;
        self.remove(place)
    }

    /// Smooth weighted round robin over the lanes that have something waiting.
    fn next_by_weight(
        &mut self,
        discipline: &Discipline,
        serves: impl Fn(i32) -> bool,
    ) -> Option<Place> {
        let competes = |lane: &&mut Lane<T>| serves(lane.priority) && !lane.items.is_empty();
        let mut total = 0.0;
        for lane in self.lanes.iter_mut().filter(competes) {
            lane.credit += discipline.weight(lane.priority);
            total += discipline.weight(lane.priority);
        }
        let lanes = self.lanes.iter_mut().filter(competes);
        let owed_most =
            lanes.max_by(|a, b| a.credit.total_cmp(&b.credit).then(a.priority.cmp(&b.priority)))?;
        owed_most.credit -= total;
        owed_most.next(Order::Weighted)
    }

    /// The oldest of a priority.
    pub(crate) fn first(&self, priority: i32) -> Option<(Place, T)> {
        let lane = &self.lanes[self.lane(priority)?];
        Some((lane.next(Order::Fifo)?, lane.items.first_key_value()?.1.1))
    }

    fn lane(&self, priority: i32) -> Option<usize> {
        self.lanes.iter().position(|lane| lane.priority == priority)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Item n comes at n seconds with the nth priority; all are taken at 10 s.
    fn drain(discipline: Discipline, priorities: &[i32]) -> Vec<u32> {
        let at = |seconds| Time::ZERO + Span::secs(seconds);
        let mut backlog = Backlog::default();
        for (ticket, &priority) in (0..).zip(priorities) {
            backlog.push(Place { priority, ticket, since: at(ticket) }, ticket as u32);
        }
        std::iter::from_fn(|| backlog.pop(&discipline, at(10), |_| true)).collect()
    }

    #[test]
    fn each_order_picks_as_it_says() {
        let by = |order| Discipline { order, ..Discipline::default() };
        let mixed = [0, 1, 0, 1, 0, 1];
        assert_eq!(drain(by(Order::Fifo), &mixed), [0, 1, 2, 3, 4, 5]);
        assert_eq!(drain(by(Order::Lifo), &mixed), [5, 4, 3, 2, 1, 0]);
        assert_eq!(drain(by(Order::Priority), &mixed), [1, 3, 5, 0, 2, 4]);
        // Levels at 10 s: 3, 4, 2, 3, 2, 2.
        let aging = Discipline { aging: Some(Span::secs(3)), ..by(Order::Priority) };
        assert_eq!(drain(aging, &mixed), [1, 0, 3, 2, 4, 5]);
        let weighted = Discipline { weights: vec![(1, 2.0)], ..by(Order::Weighted) };
        assert_eq!(drain(weighted, &[0, 0, 1, 1, 1, 1]), [2, 0, 3, 4, 1, 5]);
    }
}
