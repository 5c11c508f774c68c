//! The real clock and the real network, as the simulator's [`Remote`], with the guards that stop it.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::{Duration, Instant};

use indexmap::IndexMap;
use rustc_hash::FxHashMap;
use tokio::runtime::{Builder, Runtime};
use tokio::task::AbortHandle;

use super::http::{Answer, Http};
use super::seen::LastSecond;
use super::{Endpoint, Template};
use crate::ids::SourceId;
use crate::metrics::Histogram;
use crate::outcome::{Failure, Hint};
use crate::scenario::grouped;
use crate::sim::Halt;
use crate::sim::remote::{Departure, Remote, Reply};
use crate::time::{Span, Time};

/// The agenda is looked at so often, which bounds how late a request leaves.
const NAP: Duration = Duration::from_micros(200);
/// Beyond this, lateness moves requests between the windows that the metrics count in.
const LATE: Span = Span::millis(20);
const MOST_TROUBLES: usize = 5;

/// Why it ended early.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stop {
    Interrupted,
    TooFast,
    OutOfFiles,
    /// A name cannot stand in a header.
    Unsendable,
}

type Heard = (u64, Instant, Answer);

pub(crate) struct Session<'a> {
    endpoints: Vec<(SourceId, Endpoint)>,
    template: Template,
    most_rps: u64,
    interrupted: &'a AtomicBool,
    runtime: Runtime,
    http: Http,
    answers: (mpsc::Sender<Heard>, mpsc::Receiver<Heard>),
    /// One that came after the limit of a wait.
    early: Option<Heard>,
    out: FxHashMap<u64, AbortHandle>,
    /// From the first look at the clock, so that setting up makes nothing late.
    began: Option<Instant>,
    now: Time,
    last_second: LastSecond,
    lateness: Arc<Mutex<Histogram>>,
    troubles: IndexMap<String, u64>,
    stop: Option<(Stop, Time)>,
    recording: Recording,
}

impl<'a> Session<'a> {
    pub(crate) fn new(
        endpoints: Vec<(SourceId, Endpoint)>,
        (template, refusals): (Template, &[u16]),
        most_rps: u64,
        interrupted: &'a AtomicBool,
    ) -> std::io::Result<Self> {
        raise_file_limit();
        let needs_tls = endpoints.iter().any(|(_, own)| own.origin.starts_with("https"));
        let workers =
            std::thread::available_parallelism().map_or(1, |cores| cores.get() / 2).clamp(1, 8);
        let (early, out, began, now, last_second, lateness, troubles, stop, recording) =
            Default::default();
        Ok(Self {
            runtime: Builder::new_multi_thread().worker_threads(workers).enable_all().build()?,
            http: Http::new(needs_tls, refusals)?,
            answers: mpsc::channel(),
            endpoints,
            template,
            most_rps,
            interrupted,
            early,
            out,
            began,
            now,
            last_second,
            lateness,
            troubles,
            stop,
            recording,
        })
    }

    fn time_of(&mut self, instant: Instant) -> Time {
        Time::ZERO
            + Span::from(instant.saturating_duration_since(*self.began.get_or_insert(instant)))
    }

    fn halt(&mut self, why: Stop, at: Time) -> Halt {
        self.stop = Some((why, at));
        Halt::Stopped
    }

    /// Drops what is still out.
    pub(crate) fn close(self) -> Summary {
        self.runtime.shutdown_background();
        let lateness = self.lateness.lock().unwrap_or_else(PoisonError::into_inner);
        let late = |quantile| lateness.quantile(quantile).unwrap_or_default();
        let [median, p99, most] =
            [0.5, 0.99, 1.0].map(|quantile| format!("{:.1} ms", late(quantile).as_secs() * 1000.0));
        let sent = grouped(self.recording.sent.len() as u64);
        let mut warnings: Vec<String> = self
            .troubles
            .iter()
            .map(|(what, count)| format!("{} of the live requests {what}", grouped(*count)))
            .collect();
        warnings.extend((late(0.99) > LATE).then(|| {
            format!("this machine sent late, by {p99} at the p99: the server saw other peaks than those reported, and the live latencies include the delay")
        }));
        let mut replies = self.recording.replies.iter().peekable();
        Summary {
            is_unreached: replies.peek().is_some()
                && replies.all(|(_, reply)| reply.failure == Some(Failure::Unreachable)),
            remark: format!(
                "{sent} requests were sent, late by {median} at the median, {p99} at the p99 and {most} at most."
            ),
            warnings,
            stop: self.stop,
            recording: self.recording,
        }
    }
}

pub(crate) struct Summary {
    /// No request found a connection.
    pub(crate) is_unreached: bool,
    pub(crate) remark: String,
    pub(crate) warnings: Vec<String>,
    pub(crate) stop: Option<(Stop, Time)>,
    pub(crate) recording: Recording,
}

/// Every request in flight takes a file.
fn raise_file_limit() {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        let maximum = getrlimit(Resource::Nofile).maximum;
        _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
    }
}

impl Remote for Session<'_> {
    fn send(
        &mut self,
        Departure { serial, due, source, instance, key }: Departure<'_>,
    ) -> Result<(), Halt> {
        // By the real clock, since a machine that has stalled would send all at once.
        let now = self.time_of(Instant::now());
        if self.last_second.add(now) > self.most_rps {
            return Err(self.halt(Stop::TooFast, due));
        }
        let endpoint = self.endpoints.iter().find(|(own, _)| *own == source);
        let request = endpoint.and_then(|(_, to)| self.template.request(to, instance, key).ok());
        let (Some(request), Some(began)) = (request, self.began) else {
            return Err(self.halt(Stop::Unsendable, due));
        };
        let (http, answers, lateness) =
            (self.http.clone(), self.answers.0.clone(), self.lateness.clone());
        let task = self.runtime.spawn(async move {
            lateness
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .record(Span::from(began.elapsed()) - due.elapsed());
            let answer = http.call(request).await;
            _ = answers.send((serial, Instant::now(), answer));
        });
        self.out.insert(serial, task.abort_handle());
        self.recording.sent.push(due);
        Ok(())
    }

    fn hang_up(&mut self, serial: u64) {
        self.out.remove(&serial).inspect(|task| task.abort());
    }

    fn wait(&mut self, limit: Time) -> Result<(Time, Option<Reply>), Halt> {
        if self.interrupted.load(Relaxed) {
            return Err(self.halt(Stop::Interrupted, self.now));
        }
        let nap = NAP.min((limit - self.time_of(Instant::now())).into());
        let heard = self.early.take().or_else(|| self.answers.1.recv_timeout(nap).ok());
        let now = self.time_of(heard.as_ref().map_or_else(Instant::now, |(_, at, _)| *at));
        self.now = now.clamp(self.now, limit);
        match heard {
            Some((serial, _, answer)) if self.now < limit => {
                Ok((self.now, Some(self.take_in(serial, answer)?)))
            }
            early => {
                self.early = early;
                Ok((self.now, None))
            }
        }
    }
}

impl Session<'_> {
    fn take_in(
        &mut self,
        serial: u64,
        Answer { failure, waits: [after, reset], trouble, is_out_of_files }: Answer,
    ) -> Result<Reply, Halt> {
        if is_out_of_files {
            return Err(self.halt(Stop::OutOfFiles, self.now));
        }
        if let Some(what) = trouble
            .filter(|what| self.troubles.len() < MOST_TROUBLES || self.troubles.contains_key(what))
        {
            *self.troubles.entry(what).or_default() += 1;
        }
        self.out.remove(&serial);
        let reply = Reply {
            serial,
            failure,
            hints: [after.map(Hint::After), reset.map(|wait| Hint::At(self.now + wait))],
        };
        self.recording.replies.push_back((self.now, reply));
        Ok(reply)
    }
}

/// All that came from outside. Played to a shorter run, it gives what a run that was stopped had
/// measured.
#[derive(Default)]
pub(crate) struct Recording {
    sent: Vec<Time>,
    replies: std::collections::VecDeque<(Time, Reply)>,
}

impl Remote for Recording {
    fn send(&mut self, Departure { serial, due, .. }: Departure<'_>) -> Result<(), Halt> {
        if self.sent.get(serial as usize - 1) == Some(&due) { Ok(()) } else { Err(Halt::Stopped) }
    }

    fn hang_up(&mut self, _: u64) {}

    fn wait(&mut self, limit: Time) -> Result<(Time, Option<Reply>), Halt> {
        let next = self.replies.pop_front_if(|(at, _)| *at < limit);
        Ok(next.map_or((limit, None), |(at, reply)| (at, Some(reply))))
    }
}
