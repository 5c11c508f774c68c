//! What a client's members have, each for itself or shared.

use crate::pacing::line::Sharing;

/// How many a client stands for.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sizes {
    pub(crate) members: u32,
    /// The tokens or addresses that they share.
    pub(crate) keys: u32,
    /// The most that their target ever has.
    pub(crate) nodes: u32,
}

impl Sizes {
    pub(super) const ONE: Self = Self { members: 1, keys: 1, nodes: 1 };

    pub(super) fn scopes(self, per: Sharing) -> usize {
        match per {
            Sharing::Instance => self.members as usize,
            Sharing::Key => self.keys as usize,
            Sharing::Fleet => 1,
        }
    }
}

/// A setting that is its member's, not a cycle's: when it changes, the requests that wait follow
/// the new one, or a faster pace or a larger pool would drain no line.
pub(super) struct ByMember<T> {
    first: Option<T>,
    /// Empty until one has had another.
    own: Vec<Option<T>>,
}

impl<T: Copy + PartialEq> ByMember<T> {
    pub(super) fn new(first: Option<T>) -> Self {
        Self { first, own: Vec::new() }
    }

    pub(super) fn of(&self, member: u32) -> Option<T> {
        *self.own.get(member as usize).unwrap_or(&self.first)
    }

    /// Gives what it had, if that was something else.
    pub(super) fn set(&mut self, member: u32, to: Option<T>, sizes: Sizes) -> Option<T> {
        let earlier = self.of(member);
        (earlier != to).then_some(())?;
        self.own.resize(sizes.members as usize, self.first);
        self.own[member as usize] = to;
        earlier
    }

    pub(super) fn bytes(&self) -> usize {
        size_of_val(&self.own[..])
    }
}
