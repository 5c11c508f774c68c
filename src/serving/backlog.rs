//! Who waits, and who is next. One backlog serves the nodes of sources and the queues.

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};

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
        /// A message gains a level of priority each time that it has waited this long. Only the
        /// oldest of each priority competes.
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

    /// From when its own level is above that one.
    pub(crate) fn passes(&self, place: Place, level: i64) -> Time {
        match u64::try_from(level.saturating_sub(place.priority.into())) {
            Ok(behind) => {
                self.aging.map_or(Time::NEVER, |aging| place.since + aging.times(behind + 1))
            }
            Err(_) => Time::ZERO,
        }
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

/// The items of one priority, by ticket.
#[derive(Clone)]
struct Lane<T> {
    priority: i32,
    /// Those that came in order. One that leaves from the middle leaves a gap.
    line: VecDeque<(u64, Time, Option<T>)>,
    gaps: usize,
    /// Those that came back with an old ticket.
    returned: BTreeMap<u64, (Time, T)>,
    /// What weighted order owes this lane.
    credit: f64,
}

impl<T: Copy> Lane<T> {
    fn new(priority: i32) -> Self {
        Self { priority, line: VecDeque::new(), gaps: 0, returned: BTreeMap::new(), credit: 0.0 }
    }

    fn is_empty(&self) -> bool {
        self.line.is_empty() && self.returned.is_empty()
    }

    fn is_one_line(&self) -> bool {
        self.gaps == 0 && self.returned.is_empty()
    }

    /// The newest for `Lifo`, and else the oldest.
    #[inline]
    fn next(&self, order: Order) -> Option<(Place, T)> {
        let is_lifo = order == Order::Lifo;
        let lined = if is_lifo { self.line.back() } else { self.line.front() };
        let mut next = lined.and_then(|&(ticket, since, item)| Some((ticket, since, item?)));
        if !self.returned.is_empty() {
            let mut all =
                self.returned.iter().map(|(&ticket, &(since, item))| (ticket, since, item));
            let other = if is_lifo { all.next_back() } else { all.next() };
            next = other.filter(|other| next.is_none_or(|it| (other.0 > it.0) == is_lifo)).or(next);
        }
        next.map(|(ticket, since, item)| (Place { priority: self.priority, ticket, since }, item))
    }

    fn push(&mut self, Place { ticket, since, .. }: Place, item: T) {
        if self.line.back().is_none_or(|last| last.0 < ticket) {
            self.line.push_back((ticket, since, Some(item)));
        } else {
            self.returned.insert(ticket, (since, item));
        }
    }

    #[inline]
    fn remove(&mut self, ticket: u64) -> Option<T> {
        let item = match self.line.pop_front_if(|first| first.0 == ticket) {
            Some((.., item)) => item,
            None => self.remove_within(ticket),
        };
        if self.gaps > 0 {
            self.close_gaps();
        }
        item
    }

    fn remove_within(&mut self, ticket: u64) -> Option<T> {
        if let Some((.., item)) = self.line.pop_back_if(|last| last.0 == ticket) {
            return item;
        }
        self.returned.remove(&ticket).map(|(_, item)| item).or_else(|| {
            let place = self.line.binary_search_by_key(&ticket, |entry| entry.0).ok()?;
            self.line[place].2.take().inspect(|_| self.gaps += 1)
        })
    }

    /// Those at the ends, or all once they are half of the line.
    fn close_gaps(&mut self) {
        let length = self.line.len();
        while self.line.pop_front_if(|entry| entry.2.is_none()).is_some() {}
        while self.line.pop_back_if(|entry| entry.2.is_none()).is_some() {}
        if 2 * self.gaps > length {
            self.line.retain(|entry| entry.2.is_some());
        }
        self.gaps -= length - self.line.len();
    }
}

impl<T: Copy> Backlog<T> {
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub(crate) fn push(&mut self, place: Place, item: T) {
        let lane = self.lane(place.priority).unwrap_or_else(|| {
            self.lanes.push(Lane::new(place.priority));
            self.lanes.len() - 1
        });
        self.lanes[lane].push(place, item);
        self.len += 1;
    }

    #[inline]
    pub(crate) fn remove(&mut self, place: Place) -> Option<T> {
        let lane = self.lane(place.priority)?;
        self.lanes[lane].remove(place.ticket).inspect(|_| self.len -= 1)
    }

    /// Takes the next item among the priorities that the taker `serves`.
    #[inline]
    pub(crate) fn pop(
        &mut self,
        discipline: &Discipline,
        now: Time,
        serves: impl Fn(i32) -> bool,
    ) -> Option<T> {
        match &mut self.lanes[..] {
            [only]
                if discipline.order != Order::Lifo
                    && only.is_one_line()
                    && serves(only.priority) =>
            {
                only.line.pop_front()?.2.inspect(|_| self.len -= 1)
            }
            _ => self.pop_among(discipline, now, serves),
        }
    }

    #[inline(never)]
    fn pop_among(
        &mut self,
        discipline: &Discipline,
        now: Time,
        serves: impl Fn(i32) -> bool,
    ) -> Option<T> {
        let lanes = self.lanes.iter().filter(|lane| serves(lane.priority));
        let mut ends = lanes.filter_map(|lane| Some(lane.next(discipline.order)?.0));
        let place = match discipline.order {
            _ if self.lanes.len() == 1 => ends.next(),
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
        let competes = |lane: &&mut Lane<T>| serves(lane.priority) && !lane.is_empty();
        let mut total = 0.0;
        for lane in self.lanes.iter_mut().filter(competes) {
            lane.credit += discipline.weight(lane.priority);
            total += discipline.weight(lane.priority);
        }
        let lanes = self.lanes.iter_mut().filter(competes);
        let owed_most =
            lanes.max_by(|a, b| a.credit.total_cmp(&b.credit).then(a.priority.cmp(&b.priority)))?;
        owed_most.credit -= total;
        Some(owed_most.next(Order::Weighted)?.0)
    }

    /// The oldest of a priority.
    pub(crate) fn first(&self, priority: i32) -> Option<(Place, T)> {
        self.lanes[self.lane(priority)?].next(Order::Fifo)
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
    fn items_that_leave_and_come_back_keep_the_order_of_a_sorted_set() {
        for (order, seed) in [Order::Fifo, Order::Lifo].into_iter().zip(0..) {
            let discipline = Discipline { order, ..Discipline::default() };
            let (mut backlog, mut set) = (Backlog::default(), std::collections::BTreeSet::new());
            let mut draws = crate::random::Key::new(seed, 0).draws();
            for newest in 30..5000 {
                let ticket = newest - draws.below(2) * draws.below(30);
                let place = Place { ticket, ..Place::default() };
                if set.insert(ticket) {
                    backlog.push(place, ticket);
                } else {
                    assert_eq!(backlog.remove(place), set.take(&ticket));
                }
                if draws.below(2) == 0 {
                    let next = if order == Order::Lifo { set.pop_last() } else { set.pop_first() };
                    assert_eq!(backlog.pop(&discipline, Time::ZERO, |_| true), next);
                }
                assert_eq!(backlog.len(), set.len());
            }
        }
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
