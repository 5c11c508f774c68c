//! What one cycle is likely to take, with its retries, its backups and the chain below it.

use super::*;
use crate::ids::SourceId;
use crate::outcome::Failure;
use crate::pacing::backoff::Progress;
use crate::pacing::retry::UNLIMITED;
use crate::serving::cache::CacheScope;
use crate::time::Span;

impl Plan {
    /// Of one cycle under a policy, all the way down its chain.
    pub(super) fn effort(&self, policy: &Call, marked: bool, fault: Option<Fault<'_>>) -> Effort {
        let retry = &policy.retry;
        let marked = marked && retry.chain_stop;
        let (network, source) = match policy.target {
            Target::Source(index) => (&self.sources[index].network, Some(&self.sources[index])),
            Target::Queue(index) => (&self.queues[index].network, None),
        };
        let own_fault = fault.filter(|fault| fault.server == policy.target);
        let source = source.filter(|_| own_fault.is_none());
        // A hop that stops under a mark repeats only for first attempts; the lower figure is taken.
        let below = source.map_or(Effort::default(), |_| self.effort_below(policy.target, fault));
        let own = |rate: fn(&Source) -> f64| {
            (1.0 - below.failing) * source.map_or(0.0, |source| rate(source))
        };
        let failures = [
            own_fault.map_or_else(
                || (Failure::Error, below.failing + own(|source| source.error_rate)),
                |fault| (fault.failure, 1.0),
            ),
            (Failure::Glitch, own(|source| source.glitch_rate)),
            (Failure::Fatal, own(|source| source.fatal_rate)),
        ];
        let guarded = marked
            || retry.budget.is_some()
            || policy.breaker.is_some()
            || policy.throttle.is_some();
        let (mut retried, mut given_up, mut wait) = (0.0, 0.0, Span::ZERO);
        for (failure, share) in failures.into_iter().filter(|(_, share)| *share > 0.0) {
            if guarded || !retry.covers(failure, false) {
                given_up += share;
                continue;
            }
            let mut progress = Progress::default();
            let waits = std::iter::repeat_with(|| retry.wait(failure, None, &mut progress, 0.5).0);
            wait = wait.max(waits.take(20).last().unwrap_or_default());
            retried += share;
        }
        let service =
            source.map_or(Span::ZERO, |it| it.service_time.mean() + it.service_time_per_cost);
        let trip = 2.0 * network.mean().as_secs() + service.as_secs() + below.seconds;
        let outage = fault.map(|fault| self.length_in_run(fault.event));
        let limits = [retry.max_duration, retry.max_elapsed, outage].into_iter().flatten();
        let time = limits.fold(self.duration, Span::min).as_secs();
        let most = match retry.max_retries {
            UNLIMITED => f64::INFINITY,
            retries => f64::from(retries) + 1.0,
        };
        let most = most.min(1.0 + time / (trip + wait.as_secs()));
        let exhausted = libm::pow(retried.min(1.0), most);
        let attempts = if retried < 1.0 { (1.0 - exhausted) / (1.0 - retried) } else { most };
        // A cycle that runs into the end of the run cannot go on multiplying.
        let seconds = if trip > 0.0 { attempts * trip } else { 0.0 };
        let failing = (exhausted + given_up * attempts).min(1.0);
        // Half the mean stands for a trip that nearly every attempt outlasts.
        let backup = policy.backup.filter(|_| !guarded && trip > 0.0);
        let backups = backup.map_or(0.0, |Backup { after, count, .. }| {
            (trip / 2.0 / after.as_secs()).floor().min(count.into())
        });
        Effort { requests: attempts * (1.0 + backups) * (1.0 + below.requests), failing, seconds }
    }

    /// Of all the calls that a source makes for one request.
    fn effort_below(&self, server: Target, fault: Option<Fault<'_>>) -> Effort {
        let (misses, mut all) = (self.miss_rate(server), Effort::default());
        let seconds = self.onward(server).iter().map(|own| {
            let (each, made) = (self.effort(&own.call, true, fault), misses * own.share);
            // One failure of so many is taken to be enough: exact for a call that needs all, or one.
            let spare = f64::from(own.count - own.need());
            let fails =
                1.0 - libm::pow(1.0 - libm::pow(each.failing, spare + 1.0), own.need().into());
            all.requests +=
                if made > 0.0 { made * f64::from(own.count) * each.requests } else { 0.0 };
            all.failing += if own.optional { 0.0 } else { (1.0 - all.failing) * made * fails };
            (own.stage, if made > 0.0 { made * each.seconds } else { 0.0 })
        });
        Effort { seconds: super::demand::in_stages(seconds), ..all }
    }

    /// If each key were fetched once in each `ttl`.
    fn miss_rate(&self, server: Target) -> f64 {
        let Target::Source(id) = server else { return 1.0 };
        self.sources[id].cache.map_or(1.0, |cache| {
            let fetches =
                self.cached_keys(id) * (self.duration.as_secs() / cache.ttl.as_secs()).max(1.0);
            (fetches / self.first_attempts_at(server)).min(1.0)
        })
    }

    /// Roughly how many keys of a source's cache are asked for in a run.
    pub(crate) fn cached_keys(&self, id: SourceId) -> f64 {
        self.sources[id].cache.map_or(0.0, |cache| {
            let caches = if cache.per == CacheScope::Node { self.sources[id].nodes } else { 1 };
            let asked = self.first_attempts_at(Target::Source(id)) / f64::from(caches);
            // Of a steep law, only the keys come up that are expected at least once.
            let reached = libm::pow(asked, 1.0 / cache.zipf.max(1.0));
            f64::from(caches) * reached.min(cache.keys.into())
        })
    }
}

/// An outage in which every request to a server fails at once.
#[derive(Clone, Copy)]
pub(super) struct Fault<'m> {
    pub(super) event: &'m Event,
    pub(super) server: Target,
    failure: Failure,
}

impl<'m> Fault<'m> {
    pub(super) fn of(event: &'m Event) -> Option<Self> {
        let Effect::Outage(Outage { mode, nodes_down: None, .. }) = event.effect else {
            return None;
        };
        let failure = match mode {
            OutageMode::Error => Failure::Error,
            OutageMode::Unreachable => Failure::Unreachable,
            OutageMode::Refuse | OutageMode::Hang => return None,
        };
        Some(Self { event, server: event.target()?, failure })
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Effort {
    pub(super) requests: f64,
    failing: f64,
    /// Without the waits between attempts.
    pub(super) seconds: f64,
}
