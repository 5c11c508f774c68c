//! Streams: one request that stays open, and the cycle that opens it again.

use super::{Flag, Start};
use crate::pacing::backoff::Progress;
use crate::scenario::{Outage, Schedule, Source, Target};
use crate::sim::call::{Call, Member};
use crate::sim::chance::For;
use crate::sim::store::Id;
use crate::sim::{Cause, Event, Happening, Wait, World};
use crate::time::{Span, Time};

#[derive(Clone, Copy, Default)]
pub(in crate::sim) struct Stream {
    /// From when on it has been open long enough to forget its backoff.
    healthy_at: Time,
    progress: Progress,
    node: u32,
    losses: u32,
}

impl<'m> World<'m> {
    fn stream_source(&self, stream: usize) -> Option<(usize, &'m Source)> {
        let spec = &self.model.controllers[stream];
        match spec.policy.target {
            Target::Source(source) if spec.schedule.is_stream() => {
                Some((source, &self.model.sources[source]))
            }
            _ => None,
        }
    }

    pub(super) fn assume_open(&mut self, who: Member) {
        let nodes = self.stream_source(who.caller()).map_or(1, |(_, source)| source.nodes);
        self.controllers[who.caller()].streams[who.index as usize].node = who.index % nodes;
        self.instance(who).set(Flag::Open, true);
        self.relieve_fallbacks(who, true);
    }

    /// An open stream makes no attempts, so for recovery each stream counts as one, as it stands.
    pub(in crate::sim) fn count_streams(&mut self) {
        let all = self.controllers.iter().zip(&self.callers);
        for (state, caller) in all.filter(|(state, _)| state.spec.schedule.is_stream()) {
            for instance in state.instances.iter().filter(|instance| instance.is(Flag::Ready)) {
                for watch in &caller.watches {
                    self.watches[*watch].record_just_before(self.now, !instance.is(Flag::Open));
                }
            }
        }
    }

    /// A controller that runs only while the stream is down is not stale while it is open.
    fn relieve_fallbacks(&mut self, who: Member, open: bool) {
        let fallbacks = self.controllers.iter_mut();
        for state in fallbacks.filter(|state| state.spec.while_down == Some(who.caller())) {
            let instance = &mut state.instances[who.index as usize];
            if open && self.now > Time::ZERO {
                let boot = || self.fleets[state.spec.fleet].boot(who.index);
                state.freshness.close_gap(instance, self.now, boot);
            }
            instance.fresh_at = self.now;
            instance.set(Flag::HasData, true);
            instance.set(Flag::Open, open);
        }
    }

    #[cold]
    pub(super) fn stream_opened(&mut self, id: Id<Call>) {
        let Call { who, node, progress, .. } = self.calls[id];
        let state = &mut self.controllers[who.caller()];
        let Schedule::Stream { healthy_after, fetch_on_publish, fetch_on_open } =
            state.spec.schedule
        else {
            return;
        };
        let stream = &mut state.streams[who.index as usize];
        *stream = Stream { healthy_at: self.now + healthy_after, progress, node, ..*stream };
        self.instance(who).set(Flag::Open, true);
        self.instance(who).set(Flag::Failing, false);
        self.relieve_fallbacks(who, true);
        // The outage may have begun while the reply was on its way.
        let source = self.stream_source(who.caller()).map(|(source, _)| &self.sources[source]);
        if source.is_some_and(|source| source.outage_at(node).is_some()) {
            return self.close_stream(who);
        }
        let behind = |fetcher: &usize| {
            let versions = self.controllers[*fetcher].versions.map(|at| &self.versions[at]);
            versions.is_none_or(|versions| versions.lacks(who.index, versions.current(self.now)))
        };
        if let Some(fetcher) = fetch_on_publish.filter(|_| fetch_on_open).filter(behind) {
            self.trigger(Member::new(fetcher, who.index));
        }
    }

    pub(in crate::sim) fn close_streams(&mut self, source: usize, outage: &Outage) {
        for controller in 0..self.controllers.len() {
            if self.stream_source(controller).is_some_and(|(own, _)| own == source) {
                for index in 0..self.controllers[controller].streams.len() {
                    if outage.covers(self.controllers[controller].streams[index].node) {
                        self.close_stream(Member::new(controller, index as u32));
                    }
                }
            }
        }
    }

    fn close_stream(&mut self, who: Member) {
        let instance = self.instance(who);
        if instance.is(Flag::Open) && !instance.is(Flag::Closing) {
            instance.set(Flag::Closing, true);
            let key =
                For::Closing.of(self.controllers[who.caller()].keys(self.reconnection(who)).0);
            let network =
                self.stream_source(who.caller()).map(|(_, source)| source.network.draw(|| key));
            let heard = self.now + network.unwrap_or_default();
            self.agenda.schedule(heard, Event::StreamLost(who.caller, who.index));
        }
    }

    fn reconnection(&self, who: Member) -> Start {
        let losses = self.controllers[who.caller()].streams[who.index as usize].losses;
        Start { who, cause: Cause::Reconnect, number: losses.into() }
    }

    pub(in crate::sim) fn reconnect(&mut self, who: Member) {
        let now = self.now;
        let instance = self.instance(who);
        if !instance.is(Flag::Closing) {
            return;
        }
        instance.fresh_at = now;
        instance.set(Flag::Open, false);
        instance.set(Flag::Closing, false);
        instance.set(Flag::Failing, true);
        self.relieve_fallbacks(who, false);
        self.tell(who, Happening::LosesStream);
        let id = self.open_cycle(self.reconnection(who));
        let state = &mut self.controllers[who.caller()];
        let (backoff, stream) =
            (state.spec.policy.retry.backoff, &mut state.streams[who.index as usize]);
        stream.losses = stream.losses.wrapping_add(1);
        let (healthy, call) = (now >= stream.healthy_at, &mut self.calls[id]);
        call.progress = if healthy { Progress::default() } else { stream.progress };
        let wait = backoff.next(&mut call.progress, false, For::Backoff.of(call.jitter).unit());
        let offset = if healthy { self.startup_offset(who) } else { Span::ZERO };
        self.wait(id, wait + offset, Wait::Reconnect { offset });
    }

    /// The controller that a stream starts at each publication, and how often that is.
    fn fetcher(&self, stream: usize) -> Option<(usize, Span)> {
        let Schedule::Stream { fetch_on_publish, .. } = self.model.controllers[stream].schedule
        else {
            return None;
        };
        fetch_on_publish.zip(self.stream_source(stream)?.1.publish_every)
    }

    pub(super) fn plan_publication(&mut self, stream: u16) {
        if let Some((_, every)) = self.fetcher(stream.into()) {
            self.agenda.schedule(self.now + every, Event::Publish { stream });
        }
    }

    pub(in crate::sim) fn publish(&mut self, stream: u16) {
        let Some((fetcher, _)) = self.fetcher(stream.into()) else { return };
        for index in 0..self.controllers[fetcher].instances.len() as u32 {
            let instance = self.instance(Member { caller: stream, index });
            if instance.is(Flag::Open) && !instance.is(Flag::Closing) {
                self.trigger(Member::new(fetcher, index));
            }
        }
        self.plan_publication(stream);
    }

    fn trigger(&mut self, who: Member) {
        let start = Start { who, cause: Cause::Publication, number: self.now.0 };
        self.defer(start, self.controllers[who.caller()].tick_jitter(start));
    }
}
