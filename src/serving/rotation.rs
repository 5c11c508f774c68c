//! Which node gets a request.

use std::collections::BTreeSet;

use crate::keys::choices;
use crate::random::Key;

choices! {
    pub(crate) enum Balance {
        "round-robin" => RoundRobin,
        "random" => Random,
        "least-busy" => LeastBusy,
    }
}

pub(crate) struct Rotation {
    balance: Balance,
    /// The nodes in rotation, in order.
    nodes: Vec<u32>,
    turn: usize,
    /// For `least-busy`: each node's open requests and latest change, which settles ties.
    loads: Vec<(u32, usize)>,
    load_changes: usize,
    by_load: BTreeSet<((u32, usize), u32)>,
}

impl Rotation {
    /// `tracked` is the most nodes that it has, if it is ever `least-busy`, and else 0.
    pub(crate) fn new(balance: Balance, tracked: u32) -> Self {
        let (loads, by_load) = (vec![(0, 0); tracked as usize], BTreeSet::new());
        Self { balance, nodes: Vec::new(), turn: 0, loads, load_changes: 0, by_load }
    }

    pub(crate) fn set_balance(&mut self, balance: Balance) {
        self.balance = balance;
    }

    pub(crate) fn set(&mut self, nodes: impl Iterator<Item = u32>) {
        self.nodes = nodes.collect();
        let load = |&node: &u32| Some((*self.loads.get(node as usize)?, node));
        self.by_load = self.nodes.iter().map_while(load).collect();
    }

    /// The best node that the caller `accepts`. No node is offered after one is accepted.
    pub(crate) fn pick(
        &mut self,
        key: impl FnOnce() -> Key,
        mut accepts: impl FnMut(u32) -> bool,
    ) -> Option<u32> {
        let count = self.nodes.len();
        let accepted = |node: &u32| accepts(*node);
        match self.balance {
            Balance::RoundRobin => (0..count)
                .map(|_| {
                    let turn = if self.turn < count { self.turn } else { 0 };
                    self.turn = turn + 1;
                    self.nodes[turn]
                })
                .find(accepted),
            Balance::Random if count == 0 => None,
            // Drawing again keeps a shunned node's share from all falling on its neighbour.
            Balance::Random => {
                let mut draws = key().draws();
                let drawn = (0..4 * count).map(|_| self.nodes[draws.below(count as u64) as usize]);
                drawn.chain(self.nodes.iter().copied()).find(accepted)
            }
            Balance::LeastBusy => self.by_load.iter().map(|(_, node)| *node).find(accepted),
        }
    }

    /// As [`Self::pick`], for a caller that accepts no node but these few.
    pub(crate) fn pick_among(
        &mut self,
        mut few: Vec<u32>,
        key: impl FnOnce() -> Key,
        mut accepts: impl FnMut(u32) -> bool,
    ) -> Option<u32> {
        let place = |node: &u32| self.nodes.binary_search(node).ok();
        few.retain(|node| place(node).is_some());
        match self.balance {
            Balance::RoundRobin => few.sort_by_key(|node| (place(node) < Some(self.turn), *node)),
            Balance::Random => {
                let key = key();
                few.sort_by_key(|node| key.with((*node).into()).bits());
            }
            Balance::LeastBusy => few.sort_by_key(|node| (self.loads[*node as usize], *node)),
        }
        let node = few.into_iter().find(|node| accepts(*node))?;
        if self.balance == Balance::RoundRobin {
            self.turn = place(&node)? + 1;
        }
        Some(node)
    }

    /// A request to `node` has opened (+1) or closed (−1).
    pub(crate) fn note(&mut self, node: u32, change: i32) {
        if (node as usize) < self.loads.len() {
            self.rank(node, change);
        }
    }

    fn rank(&mut self, node: u32, change: i32) {
        let load = &mut self.loads[node as usize];
        let in_rotation = self.by_load.remove(&(*load, node));
        self.load_changes += 1;
        *load = (load.0.saturating_add_signed(change), self.load_changes);
        if in_rotation {
            self.by_load.insert((*load, node));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of_three(balance: Balance) -> Rotation {
        let mut rotation = Rotation::new(balance, 3);
        rotation.set(0..3);
        rotation
    }

    #[test]
    fn a_shunned_node_leaves_the_others_even() {
        for balance in [Balance::RoundRobin, Balance::Random, Balance::LeastBusy] {
            let (mut rotation, mut counts) = (of_three(balance), [0; 3]);
            for n in 0..10_000 {
                let node = rotation.pick(|| Key::new(1, n), |node| node != 1).unwrap();
                rotation.note(node, 1);
                counts[node as usize] += 1;
            }
            assert!(counts[1] == 0 && (4800..5200).contains(&counts[0]), "{balance:?} {counts:?}");
        }
    }

    #[test]
    fn least_busy_follows_the_open_requests() {
        let mut rotation = of_three(Balance::LeastBusy);
        for (node, change) in [(0, 1), (1, 1), (2, 1), (1, -1)] {
            rotation.note(node, change);
        }
        assert_eq!(rotation.pick(Key::default, |_| true), Some(1));
    }
}
