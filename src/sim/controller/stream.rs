//! Streams: one request that stays open, and the cycle that opens it again.

use super::{Flag, Start};
use crate::pacing::backoff::Progress;
use crate::scenario::{Schedule, Source, Target};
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
    /// Whether it holds a place in the source's concurrency limits.
    has_place: bool,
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

    /// More streams than a concurrency limit admits cannot have been open.
    pub(super) fn assume_open(&mut self, who: Member) {
        let Some((source, spec)) = self.stream_source(who.caller()) else { return };
        let (node, client) =
            (who.index % spec.nodes, self.callers[who.caller()].client.unwrap_or_default());
        let has_place = self.sources[source].admission.seat(client, who.index, node);
        self.controllers[who.caller()].streams[who.index as usize] =
            Stream { node, has_place, ..Stream::default() };
        self.mark_open(who, source);
        if !has_place {
            self.close_stream(who);
        }
    }

    fn mark_open(&mut self, who: Member, source: usize) {
        let state = &mut self.controllers[who.caller()];
        state.open_streams += 1;
        self.sources[source].note_load(state.streams[who.index as usize].node, 1);
        self.instance(who).set(Flag::Open, true);
        self.instance(who).set(Flag::Failing, false);
        self.relieve_fallbacks(who, true);
    }

    /// Its request has been served, and keeps its place for as long as the stream is open.
    pub(in crate::sim) fn keep_place(&mut self, who: Member, node: u32) {
        let stream = &mut self.controllers[who.caller()].streams[who.index as usize];
        (stream.node, stream.has_place) = (node, true);
    }

    /// The source's end of it.
    fn hang_up(&mut self, who: Member) {
        let Some((source, _)) = self.stream_source(who.caller()) else { return };
        let instance = *self.instance(who);
        let (source, stream) = (
            &mut self.sources[source],
            &mut self.controllers[who.caller()].streams[who.index as usize],
        );
        if std::mem::take(&mut stream.has_place) {
            let client = self.callers[who.caller()].client.unwrap_or_default();
            source.admission.release(client, who.index, stream.node);
        }
        if instance.is(Flag::Open) && !instance.is(Flag::Closing) {
            source.note_load(stream.node, -1);
        }
    }

    /// Its instance stops.
    pub(super) fn drop_stream(&mut self, who: Member) {
        self.hang_up(who);
        let state = &mut self.controllers[who.caller()];
        let was_open = state.instances[who.index as usize].is(Flag::Open);
        state.open_streams -= u64::from(was_open && state.spec.schedule.is_stream());
    }

    /// A controller that runs only while the stream is down is not stale while it is open.
    fn relieve_fallbacks(&mut self, who: Member, open: bool) {
        let fallbacks = self.controllers.iter_mut();
        for state in fallbacks.filter(|state| state.spec.while_down == Some(who.caller())) {
            let instance = &mut state.instances[who.index as usize];
            if open && self.now > Time::ZERO {
                let boot = || self.fleets[state.spec.fleet].first_boot(who.index);
                state.freshness.close_gap((instance, who.index), self.now, boot);
            }
            instance.fresh_at = self.now;
            instance.set(Flag::HasData, true);
            instance.set(Flag::Open, open);
        }
    }

    #[cold]
    pub(super) fn stream_opened(&mut self, id: Id<Call>) {
        let Call { who, host: node, progress, .. } = self.calls[id];
        let state = &mut self.controllers[who.caller()];
        let Schedule::Stream { healthy_after, fetch_on_publish, fetch_on_open } =
            state.spec.schedule
        else {
            return;
        };
        let stream = &mut state.streams[who.index as usize];
        *stream = Stream { healthy_at: self.now + healthy_after, progress, node, ..*stream };
        let Some((source, _)) = self.stream_source(who.caller()) else { return };
        self.mark_open(who, source);
        // The node may have gone while the reply was on its way.
        if !self.sources[source].is_up(node) {
            return self.close_stream(who);
        }
        let behind = |fetcher: &usize| {
            let versions = self.controllers[*fetcher].versions.map(|at| &self.versions[at]);
            versions.is_none_or(|versions| versions.may_be_behind(who.index, self.now))
        };
        if let Some(fetcher) = fetch_on_publish.filter(|_| fetch_on_open).filter(behind) {
            self.trigger(Member::new(fetcher, who.index));
        }
    }

    pub(in crate::sim) fn close_streams(&mut self, source: usize) {
        for controller in 0..self.controllers.len() {
            if self.stream_source(controller).is_some_and(|(own, _)| own == source) {
                for index in 0..self.controllers[controller].streams.len() {
                    if !self.sources[source].is_up(self.controllers[controller].streams[index].node)
                    {
                        self.close_stream(Member::new(controller, index as u32));
                    }
                }
            }
        }
    }

    fn close_stream(&mut self, who: Member) {
        let instance = self.instance(who);
        if instance.is(Flag::Open) && !instance.is(Flag::Closing) {
            self.hang_up(who);
            self.instance(who).set(Flag::Closing, true);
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
        Start { who, cause: Cause::Reconnect, number: losses.into(), life: 0 }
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
        self.controllers[who.caller()].open_streams -= 1;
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
        let start =
            Start { who, cause: Cause::Publication, number: self.now.0, life: self.life(who) };
        self.plan_start(start, self.now + self.controllers[who.caller()].tick_jitter(start));
    }
}
