//! What a request inherits: on whose behalf it is made, and what has been served for its cycle.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use rustc_hash::FxHashSet;

use crate::cost::Cost;
use crate::ids::{CallerId, Id, SourceId};
use crate::scenario::{Group, Target};
use crate::sim::context::Member;
use crate::time::Time;

/// On whose behalf a request is made. From the top: its caller, or all ones for a balancer; its
/// group, which is one number for all controllers of a fleet; and its index in that group.
#[derive(Clone, Copy)]
pub(in crate::sim) struct Origin(u64);

impl Origin {
    pub(in crate::sim) fn new(caller: Option<CallerId>, group: Group, index: u32) -> Self {
        let group = match group {
            Group::Fleet(fleet) => 3 * fleet.index(),
            Group::Server(Target::Source(source)) => 3 * source.index() + 1,
            Group::Server(Target::Queue(queue)) => 3 * queue.index() + 2,
        };
        let caller = caller.map_or(u16::MAX.into(), Id::index);
        Self((caller as u64) << 48 | u64::from(group as u16) << 32 | u64::from(index))
    }

    pub(in crate::sim) fn of_balancer(source: SourceId) -> Self {
        Self::new(None, Group::Server(Target::Source(source)), 0)
    }

    pub(in crate::sim) fn with_index(self, index: u32) -> Self {
        Self(self.0 >> 32 << 32 | u64::from(index))
    }

    pub(in crate::sim) fn member(self) -> Option<Member> {
        let caller = Some((self.0 >> 48) as u16).filter(|caller| *caller != u16::MAX)?;
        Some(Member { caller: CallerId::new(caller.into()), index: self.index() })
    }

    pub(in crate::sim) fn index(self) -> u32 {
        self.0 as u32
    }

    /// The same for all that one instance, node or consumer sends.
    pub(in crate::sim) fn number(self) -> u64 {
        self.0 << 16 >> 16
    }
}

/// What a cycle passes down a chain.
#[derive(Clone)]
pub(in crate::sim) struct Lineage {
    pub(in crate::sim) origin: Origin,
    pub(in crate::sim) priority: i32,
    pub(in crate::sim) cost: Cost,
    /// Of the settings of the controller at its head.
    pub(in crate::sim) edition: u16,
    pub(in crate::sim) deadline: Time,
    /// Whether it works for a retry or a backup.
    pub(in crate::sim) is_repeat: bool,
    pub(in crate::sim) depth: u8,
    /// Which request of the first cycle's attempt it works for; below a named call, a hash of that
    /// and the way down.
    pub(in crate::sim) piece: u64,
    /// Only where the same work could be served twice.
    pub(in crate::sim) ledger: Option<Rc<Ledger>>,
}

impl Lineage {
    /// At the head of a chain.
    pub(in crate::sim) fn new(origin: Origin, priority: i32) -> Self {
        let (cost, deadline) = (Cost::ONE, Time::NEVER);
        Self {
            origin,
            priority,
            cost,
            edition: 0,
            deadline,
            is_repeat: false,
            depth: 0,
            piece: 0,
            ledger: None,
        }
    }
}

/// What has been served for one cycle, by depth and piece, to tell duplicates.
#[derive(Default)]
pub(in crate::sim) struct Ledger {
    /// A bit for each of the first eight of both.
    few: Cell<u64>,
    rest: RefCell<FxHashSet<(u8, u64)>>,
}

impl Ledger {
    /// Whether it had been served before.
    pub(in crate::sim) fn enter(&self, depth: u8, piece: u64) -> bool {
        if depth >= 8 || piece >= 8 {
            return !self.rest.borrow_mut().insert((depth, piece));
        }
        let bit = 1 << (8 * u64::from(depth) + piece);
        self.few.replace(self.few.get() | bit) & bit != 0
    }
}
