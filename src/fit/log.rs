//! A log's requests on the clock of a run.

use crate::experiment::profile::{Outline, Profile, Stretches};
use crate::random::Key;
use crate::scenario::grouped;
use crate::scenario::input::Replay;
use crate::sim::Fate;
use crate::time::{Epoch, Span, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Ending {
    Served,
    /// With 429 or 503.
    Refused(u16),
    Error,
    Fatal,
    Unanswered,
}

impl Ending {
    fn of(status: Option<u16>) -> Self {
        match status {
            Some(0) => Self::Unanswered,
            Some(status @ (429 | 503)) => Self::Refused(status),
            Some(500..) => Self::Error,
            Some(400..) => Self::Fatal,
            _ => Self::Served,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Request {
    /// In seconds, as is the next.
    pub(super) at: f64,
    pub(super) lasted: Option<f64>,
    pub(super) ending: Ending,
    pub(super) client: u32,
    /// Whether a fit may learn from how it went. All take their part in the load.
    pub(super) is_evidence: bool,
}

impl Request {
    fn time(&self) -> Time {
        Time::ZERO + Span::from_secs(self.at)
    }

    pub(super) fn is_refused(&self) -> bool {
        matches!(self.ending, Ending::Refused(_))
    }
}

pub(super) struct Log {
    /// By arrival.
    pub(super) requests: Vec<Request>,
    pub(super) clients: usize,
    /// The wall clock at time 0.
    pub(super) origin: Span,
    pub(super) follows_clock: bool,
    pub(super) whole_seconds: bool,
    pub(super) has_statuses: bool,
}

impl Log {
    /// Time 0 is `start` if the log goes on then, and else the log's beginning.
    pub(super) fn new(rows: &Replay, start: Option<Epoch>) -> Result<Self, String> {
        let replies = || rows.arrivals.iter().map(|arrival| rows.reply(arrival));
        let has_statuses = replies().any(|reply| reply.status().is_some());
        if !has_statuses && replies().all(|reply| reply.duration().is_none()) {
            return Err("it has neither statuses nor durations: in a CSV, name their columns `status` and `duration_s` or `duration_ms`".into());
        }
        let [first, last] =
            [rows.arrivals.first(), rows.arrivals.last()].map(|it| it.map_or(0, |it| it.nanos));
        let is_within = |start: &u64| {
            rows.absolute && (first.saturating_sub(Span::secs(60).0)..=last).contains(start)
        };
        let start = start.map(|start| start.0).filter(is_within);
        let origin = start.unwrap_or(if rows.absolute { first } else { 0 });
        let scatter = if rows.whole_seconds { scatter(rows) } else { Vec::new() };
        let requests =
            rows.arrivals.iter().zip(replies()).filter(|(it, _)| it.nanos >= origin).map(
                |(arrival, reply)| Request {
                    at: Span(arrival.nanos - origin).as_secs()
                        + scatter.get(arrival.row as usize).unwrap_or(&0.0),
                    lasted: reply.duration().map(Span::as_secs),
                    ending: Ending::of(reply.status()),
                    client: arrival.instance,
                    is_evidence: true,
                },
            );
        let mut requests: Vec<Request> = requests.collect();
        requests.sort_by(|a, b| a.at.total_cmp(&b.at));
        Ok(Self {
            requests,
            clients: rows.instances.as_ref().map_or(1, |names| names.len()),
            origin: Span(origin),
            follows_clock: start.is_some(),
            whole_seconds: rows.whole_seconds,
            has_statuses,
        })
    }

    /// Just after its last arrival.
    pub(super) fn end(&self) -> Time {
        self.requests.last().map_or(Time::ZERO, Request::time) + Span::millis(1)
    }

    /// Of a run in which its last requests can end.
    pub(super) fn length(&self) -> Span {
        let ends =
            self.requests.iter().map(|it| it.time() + Span::from_secs(it.lasted.unwrap_or(0.0)));
        let tail = ends.max().unwrap_or_default() - self.end();
        (self.end().elapsed() + tail.times(2) + Span::secs(2)).ceil_to(Span::SECOND)
    }

    /// Keeps half of the stretches from the fit. It gets the half with more refusals, which may be few.
    pub(super) fn hold_out(&mut self) -> Stretches {
        let from = self.requests.first().map_or(Time::ZERO, Request::time);
        let mut stretches = Stretches::new(from, self.end(), self.requests.len());
        stretches.holds_out_odd = Some(true);
        let refused = || self.requests.iter().filter(|it| it.is_refused());
        let in_odd = refused().filter(|it| stretches.is_held_out(it.time())).count();
        stretches.holds_out_odd = Some(2 * in_odd <= refused().count());
        self.requests.iter_mut().for_each(|it| it.is_evidence = !stretches.is_held_out(it.time()));
        stretches
    }

    /// A model can agree with stretches that never put its limits to the test.
    pub(super) fn remark_on_held_out(&self) -> Option<String> {
        const ENOUGH: usize = 20;
        let refused = || self.requests.iter().filter(|it| it.is_refused());
        let (all, held_out) = (refused().count(), refused().filter(|it| !it.is_evidence).count());
        (all > 0 && held_out < ENOUGH).then(|| {
            format!(
                "The stretches that were kept from the fit have {held_out} of the log's {} refusals, so they say little about its limits. A log that is full for longer would test them.",
                grouped(all as u64)
            )
        })
    }

    pub(super) fn outline(&self, stretches: Stretches) -> Outline {
        let mut profile = Profile::new(stretches);
        for request in &self.requests {
            let fate = match request.ending {
                Ending::Served => Fate::Served,
                Ending::Refused(_) => Fate::Refused,
                Ending::Error | Ending::Fatal => Fate::Error,
                Ending::Unanswered => Fate::Unanswered,
            };
            profile.count_request(request.time());
            profile.count_answer(request.time(), fate, request.lasted.map(Span::from_secs));
        }
        profile.outline()
    }

    /// What blurs it.
    pub(super) fn remarks(&self) -> impl Iterator<Item = String> {
        let unanswered = self.requests.iter().filter(|it| it.ending == Ending::Unanswered).count();
        let served = || self.requests.iter().filter(|it| it.ending == Ending::Served);
        let (all, untimed) = (served().count(), served().filter(|it| it.lasted.is_none()).count());
        let remarks = [
            (all / 100 < untimed && untimed < all).then(|| format!("{} of the served requests have no duration. If the log changes its format partway, its coarser part blurs all figures: cut that part off.", grouped(untimed as u64))),
            self.whole_seconds.then(|| "The log has whole seconds, which blur bursts and waits. With nginx, add $msec to its format.".into()),
            (!self.has_statuses).then(|| "The log has no statuses, so every request counts as served.".into()),
            (unanswered > 0).then(|| format!("{} of the log's requests got no answer, and count as neither served nor refused. If their clients gave up, the slowest service is missing from the rest.", grouped(unanswered as u64))),
        ];
        remarks.into_iter().flatten()
    }
}

/// By row, a place within its second. The places are random, and in the order of the lines.
fn scatter(rows: &Replay) -> Vec<f64> {
    let mut stamps = vec![(0, 0); rows.arrivals.len()];
    for arrival in &rows.arrivals {
        // Its stamp may have been moved back by its duration.
        let lasted = rows.reply(arrival).duration().filter(|_| arrival.nanos % Span::SECOND.0 > 0);
        let stamp = Span(arrival.nanos) + lasted.unwrap_or_default() + Span::millis(1);
        stamps[arrival.row as usize] = (stamp.floor_to(Span::SECOND).0, arrival.row as usize);
    }
    stamps.sort_unstable();
    let (mut places, mut draws) = (vec![0.0; stamps.len()], Key::default().draws());
    for second in stamps.chunk_by(|a, b| a.0 == b.0) {
        let mut own: Vec<f64> = second.iter().map(|_| draws.unit()).collect();
        own.sort_by(f64::total_cmp);
        second.iter().zip(own).for_each(|((_, row), place)| places[*row] = place);
    }
    places
}
