//! Streams: one request that stays open, and the controllers that depend on it.

use super::Fleets;
use super::instance::Flag;
use crate::cost::Cost;
use crate::height::Height;
use crate::ids::ControllerId;
use crate::pacing::backoff::Progress;
use crate::random::Delay;
use crate::scenario::Schedule;
use crate::sim::caller::Call;
use crate::sim::chance::For;
use crate::sim::context::Context;
use crate::sim::event::Event;
use crate::sim::{Cause, Happening};
use crate::time::{Span, Time};

#[derive(Clone, Copy, Default)]
pub(super) struct Stream {
    /// From when on it has been open long enough to forget its backoff.
    healthy_at: Time,
    progress: Progress,
    node: u32,
    losses: u32,
    /// Whether it has ever opened or failed to.
    has_tried: bool,
    /// Its fetch on opening is for all that was published before this.
    fetches_until: Time,
}

impl Fleets {
    /// How many of its instances have no open stream. Those that have yet to try are left out, or
    /// their coming would hide a loss.
    pub(in crate::sim) fn lost_streams(&self, id: ControllerId) -> Height {
        Height::steady(self.controllers[id].tried_streams - self.controllers[id].open_streams)
    }

    pub(in crate::sim) fn open_streams(&self, id: ControllerId) -> Height {
        Height::steady(self.controllers[id].open_streams)
    }

    /// The node on which an instance's stream is open at both ends.
    pub(in crate::sim) fn stream_node(&self, id: ControllerId, index: u32) -> Option<u32> {
        let (controller, index) = (&self.controllers[id], index as usize);
        let instance = &controller.instances[index];
        let is_open = instance.is(Flag::Open) && !instance.is(Flag::Closing);
        controller.streams.get(index).filter(|_| is_open).map(|stream| stream.node)
    }

    /// Of a stream that has been open since long before the run.
    pub(in crate::sim) fn stream_cost(&self, id: ControllerId, index: u32) -> Cost {
        let controller = &self.controllers[id];
        let key = || For::Cost.of(controller.timing(index).keys(index, Cause::Startup, 0).0);
        controller.settings.request_cost.draw(key)
    }

    /// With no `progress`, it has been open since long before the run.
    pub(in crate::sim) fn open_stream(
        &mut self,
        (id, index): (ControllerId, u32),
        node: u32,
        progress: Option<Progress>,
        now: Time,
    ) {
        let controller = &mut self.controllers[id];
        let Schedule::Stream { healthy_after, .. } =
            controller.editions.of(index).settings.schedule
        else {
            return;
        };
        let stream = &mut controller.streams[index as usize];
        let healthy_at = progress.map_or(Time::ZERO, |_| now + healthy_after);
        *stream = Stream { healthy_at, progress: progress.unwrap_or_default(), node, ..*stream };
        controller.tried_streams += u64::from(!std::mem::replace(&mut stream.has_tried, true));
        controller.open_streams += 1;
        controller.instances[index as usize].set(Flag::Open, true);
        controller.instances[index as usize].set(Flag::Failing, false);
        self.tell_fallbacks((id, index), true, progress.is_some(), now);
    }

    /// A controller that runs only while the stream is down is not stale while it is open.
    fn tell_fallbacks(
        &mut self,
        (stream, index): (ControllerId, u32),
        is_open: bool,
        ends_a_gap: bool,
        now: Time,
    ) {
        let fallbacks = self.controllers.iter_mut();
        for fallback in fallbacks.filter(|it| it.settings.while_down == Some(stream)) {
            let instance = &mut fallback.instances[index as usize];
            if ends_a_gap {
                let boot = || self.hosts[fallback.settings.fleet].first_boot(index);
                fallback.freshness.close_gap((instance, index), now, boot);
            }
            instance.fresh_at = now;
            instance.set(Flag::HasData, true);
            instance.set(Flag::Open, is_open);
        }
    }

    /// The source closes it, and the instance hears of that over the `network`.
    pub(in crate::sim) fn close_stream(
        &mut self,
        id: ControllerId,
        index: u32,
        network: &Delay,
        ctx: &mut Context,
    ) {
        let controller = &mut self.controllers[id];
        controller.instances[index as usize].set(Flag::Closing, true);
        let losses = controller.streams[index as usize].losses;
        let key = || {
            For::Closing.of(controller.timing(index).keys(index, Cause::Reconnect, losses.into()).0)
        };
        ctx.schedule(ctx.now + network.draw(key), Event::StreamLost(id, index));
    }

    /// Gives the cycle that opens it again, where its backoff stands, and what to add to its wait.
    pub(in crate::sim) fn on_stream_lost(
        &mut self,
        id: ControllerId,
        index: u32,
        ctx: &mut Context,
    ) -> Option<(Call, (Progress, Span))> {
        let instance = &mut self.controllers[id].instances[index as usize];
        if !instance.is(Flag::Closing) {
            return None;
        }
        instance.fresh_at = ctx.now;
        [Flag::Open, Flag::Closing].into_iter().for_each(|flag| instance.set(flag, false));
        instance.set(Flag::Failing, true);
        self.tell_fallbacks((id, index), false, false, ctx.now);
        let controller = &mut self.controllers[id];
        controller.open_streams -= 1;
        ctx.tell(controller.member(index), || Happening::LosesStream);
        let stream = controller.streams[index as usize];
        controller.streams[index as usize].losses = stream.losses.wrapping_add(1);
        let wait = match ctx.now >= stream.healthy_at {
            true => (
                Progress::default(),
                controller.startup_offset(index, &self.hosts[controller.settings.fleet]),
            ),
            false => (stream.progress, Span::ZERO),
        };
        let start = controller.start_of(index, Cause::Reconnect, stream.losses.into());
        Some((controller.open_cycle(start, ctx.now), wait))
    }

    pub(in crate::sim) fn on_stream_failure(&mut self, id: ControllerId, index: u32) {
        let controller = &mut self.controllers[id];
        let has_tried = &mut controller.streams[index as usize].has_tried;
        controller.tried_streams += u64::from(!std::mem::replace(has_tried, true));
        controller.instances[index as usize].set(Flag::Failing, true);
    }

    /// A stream has just opened.
    pub(in crate::sim) fn fetch_on_open(
        &mut self,
        id: ControllerId,
        index: u32,
        ctx: &mut Context,
    ) {
        if let Schedule::Stream { fetch_on_publish: Some(fetcher), fetch_on_open: true, .. } =
            self.controllers[id].editions.of(index).settings.schedule
            && self.may_be_behind(fetcher, index, ctx.now)
        {
            let controller = &mut self.controllers[id];
            let restarts = self.hosts[controller.settings.fleet].restarts(index);
            let stream = &mut controller.streams[index as usize];
            stream.fetches_until = ctx.now + Span(1);
            let opening = u64::from(restarts) << 32 | u64::from(stream.losses);
            self.trigger(fetcher, index, !opening, ctx);
        }
    }

    /// The source of a stream has a new version.
    pub(in crate::sim) fn on_publish(&mut self, id: ControllerId, ctx: &mut Context) {
        let controller = &self.controllers[id];
        let Schedule::Stream { fetch_on_publish: Some(fetcher), .. } = controller.settings.schedule
        else {
            return;
        };
        for index in 0..controller.streams.len() as u32 {
            let is_news = ctx.now >= self.controllers[id].streams[index as usize].fetches_until;
            if is_news && self.stream_node(id, index).is_some() {
                self.trigger(fetcher, index, ctx.now.0, ctx);
            }
        }
    }

    fn trigger(&mut self, fetcher: ControllerId, index: u32, number: u64, ctx: &mut Context) {
        let fetcher = &self.controllers[fetcher];
        let at = ctx.now + fetcher.timing(index).jitter(index, Cause::Publication, number);
        self.defer(fetcher.start_of(index, Cause::Publication, number), at, ctx);
    }
}
