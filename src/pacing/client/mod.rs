//! All of a caller's behaviour, as a state machine with no I/O.

mod actions;
mod answers;
mod cycle;
mod driver;
mod flights;
mod gates;
mod guards;
mod members;
mod paces;
mod pools;
mod retries;
mod route;
mod step;
#[cfg(test)]
mod tests;

use std::fmt;

use super::Policy;
use crate::branch::rarely;
use crate::outcome::Outcome;
use crate::slab::{Handle, Slab, Tag};
use crate::time::Span;
pub use actions::{Action, CycleId, Reply, RequestId};
pub(crate) use cycle::{Cycle, CycleHandle, Terms};
pub use cycle::{Ending, Stop};
pub(crate) use driver::{Draw, Driver, NO_NODE, Note, Outgoing, Wait, Wire};
use guards::Guards;
pub(crate) use members::Sizes;
use step::Step;

use super::backoff::Progress;

/// A caller's pace, pool, throttle, breaker, timeout, backups, retry budget, backoff and hints. The
/// simulator runs this very type, so a service that uses it behaves as it was simulated.
///
/// It reads no clock, draws no random number and sends nothing. Tell it what happened
/// ([`begin`](Self::begin), [`on_reply`](Self::on_reply), [`on_timer`](Self::on_timer)) with the
/// time since any fixed origin and a uniform draw from `[0, 1)`, and do the [`Action`]s that it
/// gives. Any number of cycles may run at once. `W` is what you keep with each.
///
/// ```text
///            begin
///              │         hint, pace, pool
///              ▼         ┌────────────┐   breaker open, deadline
///   ┌──────▶ attempt ───▶│    held    │───────────────────────────┐
///   │          ▲         └─────┬──────┘                           │
///   │  backup  │               ▼ Send                             ▼
///   │  is due  │         ┌────────────┐   success              ┌──────┐
///   │          └─────────│  awaited   │───────────────────────▶│ Done │
///   │                    └─────┬──────┘                        └──────┘
///   │ timer                    ▼ failure, timeout                 ▲
///   │                    ┌────────────┐   not retried, retries    │
///   └────────────────────│  backoff   │───────────────────────────┘
///                        └────────────┘   or budget spent, deadline
/// ```
///
/// ```
/// use std::time::Duration;
/// use fleetsim::pacing::{Action, Client, Ending, Reply};
///
/// let mut client = Client::from_toml(r#"
///     timeout = "2s"
///     retry = { backoff = "exponential", min_delay = "100ms", max_retries = 5 }
/// "#)?;
/// let mut replies = [Reply::Error, Reply::Error, Reply::Success].into_iter();
/// let mut now = Duration::ZERO;
/// let mut actions = client.begin((), now, 0.5).1;
/// while let Some(action) = actions.pop() {
///     match action {
///         Action::Send { request, .. } => {
///             let reply = replies.next().unwrap();
///             actions.extend(client.on_reply(request, reply, now, 0.5));
///         }
///         Action::Wait { cycle, until } => {
///             now = until;
///             actions.extend(client.on_timer(cycle, now, 0.5));
///         }
///         Action::Done { ending, .. } => assert_eq!(ending, Ending::Succeeded),
///         _ => {}
///     }
/// }
/// assert_eq!(now, Duration::from_millis(100 + 200));
/// # Ok::<(), fleetsim::Error>(())
/// ```
pub struct Client<W = ()> {
    /// Every policy that it has had or may have. Each cycle keeps the one with which it began.
    policies: Vec<Policy>,
    guards: Guards,
    cycles: Slab<Cycle<W>, CycleId>,
    /// Requests so far, which numbers them where no driver does.
    sent: u64,
}

impl<W> fmt::Debug for Client<W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").field("cycles", &self.cycles.len()).finish_non_exhaustive()
    }
}

/// For a driver that stands in for many callers, with many nodes to choose from.
impl<W> Client<W> {
    /// Every member begins with the first of the `policies`.
    pub(crate) fn of_group(policies: Vec<Policy>, sizes: Sizes) -> Self {
        Self { guards: Guards::new(&policies, sizes), policies, cycles: Slab::default(), sent: 0 }
    }

    /// A member's guards go from one of the policies to another, by their places.
    pub(crate) fn switch(
        &mut self,
        member: u32,
        (from, to): (usize, usize),
        driver: &mut impl Driver<W>,
    ) {
        let (from, to) = (&self.policies[from], &self.policies[to]);
        let due = self.guards.switch((member, driver.key(member)), from, to, driver.now());
        due.into_iter().flatten().for_each(|(cycle, at)| driver.set_timer(cycle, at));
    }

    /// A member forgets all that it has learnt.
    pub(crate) fn reset_member(&mut self, member: u32, driver: &mut impl Driver<W>) {
        let due = self.guards.reset_member(member, driver.now());
        due.into_iter().flatten().for_each(|(cycle, at)| driver.set_timer(cycle, at));
    }

    /// Of an idle client. A window of results is taken to have a few buckets in use.
    pub(crate) fn footprint(policy: &Policy, sizes: Sizes) -> u64 {
        Guards::footprint(policy, sizes)
    }

    #[inline(always)]
    pub(crate) fn start<D: Driver<W>>(
        &mut self,
        work: W,
        terms: Terms,
        driver: &mut D,
    ) -> CycleHandle {
        self.open(
            work,
            terms,
            driver,
            #[inline(always)]
            |step| step.launch((1, 0), None),
        )
    }

    /// Starts a cycle as if an attempt had just failed: for a stream that was lost.
    pub(crate) fn start_after_loss<D: Driver<W>>(
        &mut self,
        work: W,
        terms: Terms,
        (progress, offset): (Progress, Span),
        driver: &mut D,
    ) {
        self.open(work, terms, driver, |step| step.back_off_from(progress, offset));
    }

    #[inline(always)]
    fn open<D: Driver<W>>(
        &mut self,
        work: W,
        terms: Terms,
        driver: &mut D,
        first: impl FnOnce(&mut Step<'_, W, D>),
    ) -> CycleHandle {
        let (policy, now) = (&self.policies[terms.policy as usize], driver.now());
        let (id, cycle) = self.cycles.insert(
            #[inline(always)]
            |id| Cycle::new(id, work, terms, policy, now),
        );
        driver.note(cycle, Note::Begins);
        first(&mut Step { cycle, policy, guards: &mut self.guards, driver, now });
        if rarely(cycle.is_over()) {
            driver.forget(cycle);
            self.cycles.remove(id);
        }
        id
    }

    /// A cycle that is over ignores whatever still comes for it.
    #[inline]
    fn step<D: Driver<W>>(
        &mut self,
        id: CycleHandle,
        driver: &mut D,
        act: impl FnOnce(&mut Step<'_, W, D>),
    ) {
        self.cycles.retain(
            id,
            #[inline(always)]
            |cycle| {
                let (policy, now) = (&self.policies[cycle.policy()], driver.now());
                act(&mut Step { cycle, policy, guards: &mut self.guards, driver, now });
                if rarely(!cycle.is_over()) {
                    return true;
                }
                driver.forget(cycle);
                false
            },
        );
    }

    pub(crate) fn wake<D: Driver<W>>(&mut self, id: CycleHandle, driver: &mut D) {
        self.step(id, driver, |step| step.on_timer());
    }

    /// `has_more`: the attempt has a further request to send if this one succeeded.
    #[inline]
    pub(crate) fn hear<D: Driver<W>>(
        &mut self,
        (id, wire): (CycleHandle, Wire),
        outcome: Outcome,
        has_more: bool,
        driver: &mut D,
    ) {
        self.step(
            id,
            driver,
            #[inline(always)]
            |step| step.on_reply(wire, outcome, has_more),
        );
    }

    /// Drops a cycle with no ending, because its member stops.
    pub(crate) fn abandon<D: Driver<W>>(&mut self, id: CycleHandle, driver: &mut D) {
        self.step(id, driver, |step| step.abandon());
    }

    /// Ends a cycle as failed, because nobody waits for it any more.
    pub(crate) fn cancel<D: Driver<W>>(&mut self, id: CycleHandle, driver: &mut D) {
        self.step(id, driver, |step| step.cancel());
    }

    pub(crate) fn cycle(&self, id: Handle<CycleId>) -> Option<&Cycle<W>> {
        self.cycles.get(id)
    }

    pub(crate) fn cycle_mut(&mut self, id: Handle<CycleId>) -> Option<&mut Cycle<W>> {
        self.cycles.get_mut(id)
    }

    pub(crate) fn find(&self, tag: Tag<CycleId>) -> Option<&Cycle<W>> {
        self.cycles.find(tag)
    }

    /// With those that have ended, but still wait for a copy that lost.
    pub(crate) fn cycles(&self) -> impl Iterator<Item = &Cycle<W>> {
        self.cycles.iter()
    }

    pub(crate) fn cycle_count(&self) -> usize {
        self.cycles.len()
    }

    pub(crate) fn guards(&self) -> &Guards {
        &self.guards
    }

    pub(crate) fn guards_mut(&mut self) -> &mut Guards {
        &mut self.guards
    }

    pub(crate) fn bytes(&self) -> usize {
        self.cycles.bytes() + self.guards.bytes()
    }
}
