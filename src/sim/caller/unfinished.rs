//! Cycles that a restart or the end of the run cuts off.

use super::{Books, Caller, Parent, Peers, Work};
use crate::pacing::{Cycle, CycleHandle};
use crate::sim::fleet::Fleets;
use crate::sim::joins::JoinHandle;
use crate::sim::recovery::Recoveries;
use crate::time::{Span, Time};

impl Caller {
    /// A member stops. Gives whether one of its cycles was overdue. `members` is as for `close`.
    pub(in crate::sim) fn restart(
        &mut self,
        member: u32,
        members: Option<u64>,
        peers: Peers<'_>,
    ) -> bool {
        let own = self
            .books
            .running
            .iter_mut()
            .flat_map(|all| all.extract_if((member, 0)..=(member, u64::MAX), |_| true));
        let mut running: Vec<_> = own.map(|(_, cycle)| CycleHandle::from_bits(cycle)).collect();
        // By what they are, since their slots depend on what came before.
        running.sort_by_key(|id| self.client.cycle(*id).map(|cycle| cycle.work.call.key.bits()));
        let ((client, mut link), mut is_overdue) = (self.link(peers), false);
        for id in running {
            let Peers { ctx, fleets, recoveries, .. } = &mut link.peers;
            let cycle = client.cycle(id).filter(|cycle| cycle.is_running());
            is_overdue |=
                cycle.is_some_and(|cycle| link.books.cut_off(cycle, ctx.now, fleets, recoveries));
            if let Some(cycle) = cycle
                && let Some((sent, watch)) = cycle.awaited_since().zip(link.books.watch.as_ref())
            {
                watch.on_wait(cycle, sent, ctx.now, recoveries);
                let swallowed = cycle.work.swallowed.filter(|time| *time >= sent);
                if let Some(members) = swallowed.and(members) {
                    recoveries.on_hung(watch.caller, (sent, ctx.now), swallowed, members);
                }
            }
            client.abandon(id, &mut link);
        }
        is_overdue
    }

    /// The run ends, and what is under way counts as it stands. Gives the members that are overdue.
    /// `members` is how many it has, if a cycle that hangs takes one out of action.
    pub(in crate::sim) fn close(
        &mut self,
        end: Time,
        members: Option<u64>,
        fleets: &Fleets,
        recoveries: &mut Recoveries,
    ) -> Vec<u32> {
        let (mut overdue, id) = (Vec::new(), self.books.route.caller);
        if self.client.cycles().any(Cycle::is_running) {
            recoveries.on_silence(id, (end, end));
        }
        for cycle in self.client.cycles() {
            if cycle.is_running() && self.books.cut_off(cycle, end, fleets, recoveries) {
                overdue.push(cycle.member());
            }
            cycle.pool_waits().for_each(|since| {
                self.books
                    .tally
                    .pool_waits(cycle.work.step)
                    .into_iter()
                    .for_each(|all| all.running.record(end - since))
            });
            if let Some(sent) = cycle.awaited_since() {
                self.books
                    .watch
                    .iter()
                    .for_each(|it| it.on_unanswered(cycle, sent, end, recoveries));
                let swallowed = cycle.work.swallowed.filter(|time| *time >= sent);
                swallowed.into_iter().for_each(|time| recoveries.on_never_freed(id, time));
                if let Some(members) = members {
                    recoveries.on_hung(id, (sent, end), swallowed, members);
                }
            }
        }
        overdue
    }

    /// Those for which a cycle still awaits a request that an outage swallowed, and when it did.
    pub(in crate::sim) fn hung_joins(&self) -> impl Iterator<Item = (JoinHandle, Time)> {
        self.client.cycles().filter_map(|cycle| {
            let Parent::Join(join, _) = cycle.work.call.parent else { return None };
            let (swallowed, sent) = cycle.work.swallowed.zip(cycle.awaited_since())?;
            (swallowed >= sent).then_some((join, swallowed))
        })
    }

    /// The run ends with work in a buffer that has waited so long.
    pub(in crate::sim) fn count_buffered(&mut self, age: Span) {
        self.books.tally.count_buffered(age);
    }
}

impl Books {
    /// A restart or the end of the run cuts a cycle off. Gives whether it was overdue. Time that it
    /// spent paused is not its fault.
    fn cut_off(
        &mut self,
        cycle: &Cycle<Work>,
        now: Time,
        fleets: &Fleets,
        recoveries: &mut Recoveries,
    ) -> bool {
        let fleet = self.fleet.filter(|_| cycle.awaited_since().is_none());
        let paused = fleet.and_then(|fleet| fleets.hosts(fleet).paused_since(cycle.member(), now));
        let age = paused.unwrap_or(now) - cycle.began();
        let resumes = |fleet| fleets.hosts(fleet).resumes(cycle.member()) != Time::NEVER;
        let latency =
            fleet.is_none_or(resumes).then(|| now - cycle.began() + cycle.work.call.waited);
        let own = (age + cycle.work.call.waited, cycle.is_retrying());
        self.tally.count_unfinished(cycle.work.step, own, latency, now);
        if let Some(watch) = &self.watch {
            watch.on_trouble(
                cycle,
                cycle.awaited_since().unwrap_or(cycle.began() + age),
                recoveries,
            );
            recoveries.on_cycle(watch.caller, cycle.began(), cycle.began() + age);
        }
        // A first attempt that is no older than some success may just have been unlucky.
        cycle.is_retrying() || age + cycle.work.call.waited > self.tally.slowest()
    }
}
