//! Schedules that belong to a whole fleet: Poisson processes and replays.

use super::editions::Editions;
use crate::random::{Key, exponential};
use crate::scenario::{Controller, Curve, Load, Plan, Schedule};
use crate::sim::Cause;
use crate::sim::agenda::AHEAD;
use crate::sim::chance::For;
use crate::time::{Epoch, Span, Time};

/// One of the processes that add up to a Poisson schedule. A replay has only the first.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::sim) struct Flow {
    /// Its place among the controller's rates.
    rate: u16,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Usual,
    /// A process of its own, so that it moves none of the other ticks.
    Surge,
    /// What jitter carries into the run from before it.
    Carried,
}

impl Flow {
    pub(super) const AT_START: [Self; 2] =
        [Self { rate: 0, kind: Kind::Usual }, Self { rate: 0, kind: Kind::Carried }];

    pub(in crate::sim) fn number(self) -> u32 {
        3 * u32::from(self.rate) + self.kind as u32
    }
}

pub(super) struct Processes {
    start: Epoch,
    size: u32,
    surge: f64,
    /// Each deals to the whole fleet, and a tick counts if its instance has that rate.
    rates: Vec<Rate>,
    /// By edition, its place among those.
    places: Vec<u16>,
    /// The first rate's mean over the `tick_jitter` before the run.
    rate_before: f64,
    /// When the latest cycle that has been dealt starts.
    latest: Time,
}

struct Rate {
    per_second: f64,
    curve: Option<Curve>,
    /// The instances that have it.
    members: u32,
    /// By [`Kind`].
    flows: [Process; 3],
}

#[derive(Default)]
struct Process {
    key: Key,
    /// Made together, so that none waits for another: those of the tick of that number and after.
    drawn: Option<(u64, Box<Drawn>)>,
    /// Of the tick that is due.
    number: u64,
    due: Time,
    /// The part of a nanosecond that `due` leaves out, so that no rate is rounded.
    fraction: f64,
    instance: u32,
}

/// What is random about some ticks.
#[derive(Default)]
struct Drawn {
    /// Since the one before, at one tick a second.
    gaps: [f64; AHEAD],
    instances: [u32; AHEAD],
}

impl Rate {
    /// How many are expected in so long a time before the run.
    fn ticks_before(&self, span: Span) -> f64 {
        self.curve.as_ref().map_or(self.per_second * span.as_secs(), |it| it.ticks_before(span))
    }
}

impl Process {
    /// Gives the gap before the tick that is due.
    #[inline]
    fn draw(&mut self, size: u32) -> f64 {
        let (place, drawn) = match &self.drawn {
            Some((first, drawn)) if self.number - first < AHEAD as u64 => {
                ((self.number - first) as usize, &**drawn)
            }
            _ => (0, self.draw_ahead(size)),
        };
        let (gap, instance) = (drawn.gaps[place], drawn.instances[place]);
        self.instance = instance;
        gap
    }

    /// Whether a tick is among a `share`: those that outlive a surge whose factor is below 1, or are
    /// carried this far. It is the tick's third draw.
    #[cold]
    fn is_among(&self, number: u64, share: f64) -> bool {
        let mut draws = self.key.with(number).draws();
        [(); 3].map(|()| draws.unit())[2] < share
    }

    #[inline(never)]
    fn draw_ahead(&mut self, size: u32) -> &Drawn {
        let (first, drawn) = self.drawn.get_or_insert_default();
        *first = self.number;
        for (place, number) in (0..AHEAD).zip(self.number..) {
            let mut draws = self.key.with(number).draws();
            (drawn.gaps[place], drawn.instances[place]) =
                (draws.unit(), draws.below(size.into()) as u32);
        }
        drawn.gaps.iter_mut().for_each(|gap| *gap = exponential(*gap) * 1e9);
        drawn
    }
}

/// A tick that is dealt to an instance.
pub(super) struct Dealt {
    pub(super) instance: u32,
    pub(super) number: u64,
    pub(super) delay: Span,
}

impl Processes {
    pub(super) fn new(plan: &Plan, editions: &Editions) -> Self {
        let (settings, key) = (&editions.usual.settings, editions.usual.timing.key);
        let (size, mut rates) = (plan.fleets[settings.fleet].size, Vec::<Rate>::new());
        let mut place = |schedule: &Schedule| {
            let (per_second, curve) = match schedule {
                Schedule::Poisson { rate: Some(Load::Curve(curve)), .. } => {
                    (0.0, Some(curve.clone()))
                }
                Schedule::Poisson { .. } => (schedule.tick_rate(size), None),
                _ => (0.0, None),
            };
            let known =
                rates.iter().position(|it| it.per_second == per_second && it.curve == curve);
            known.unwrap_or_else(|| {
                let key =
                    if rates.is_empty() { key } else { For::Rate.of(key).with(rates.len() as u64) };
                let process = |purpose: For| Process { key: purpose.of(key), ..Process::default() };
                let flows = [For::Arrival, For::Surge, For::Carried].map(process);
                rates.push(Rate { per_second, curve, members: 0, flows });
                rates.len() - 1
            }) as u16
        };
        let places = editions.all().map(|edition| place(&edition.settings.schedule)).collect();
        let rows = settings.log.as_ref().map(|log| log.rows_within(plan.start, plan.duration));
        rates[0].flows[Kind::Usual as usize].number = rows.map_or(0, |rows| rows.start as u64);
        rates[0].members = size;
        // A curve may begin with a burst, so only a fleet that is running has had any of it.
        let has_past = rates[0].curve.is_none() || plan.fleets[settings.fleet].running;
        let rate_before = match settings.tick_jitter {
            reach if has_past && !reach.is_zero() => rates[0].ticks_before(reach) / reach.as_secs(),
            _ => 0.0,
        };
        Self { start: plan.start, size, surge: 1.0, rates, places, rate_before, latest: Time::ZERO }
    }

    /// At time 0, for an instance of a running fleet. For ever if it has no rate then.
    pub(super) fn since_latest_tick(&self, luck: Key) -> Span {
        let each = self.rates[0].ticks_before(Span::SECOND) / f64::from(self.size);
        if each > 0.0 { Span::from_secs(exponential(luck.unit()) / each) } else { Span::FOREVER }
    }

    /// The row of a log that a cycle of this number replays.
    pub(super) fn log_row(number: u64) -> u32 {
        (number / 2) as u32
    }

    fn process(&mut self, flow: Flow) -> &mut Process {
        &mut self.rates[usize::from(flow.rate)].flows[flow.kind as usize]
    }

    /// The ticks of these that were due are void. Gives them, to be planned again.
    fn restart(&mut self, flows: Vec<Flow>) -> Vec<Flow> {
        flows.iter().for_each(|flow| self.process(*flow).number += 1);
        flows
    }

    pub(super) fn set_surge(&mut self, factor: f64) -> Vec<Flow> {
        self.surge = factor;
        self.restart(
            (0..self.rates.len() as u16).map(|rate| Flow { rate, kind: Kind::Surge }).collect(),
        )
    }

    /// An instance goes from one edition to another. A rate runs only while some instance has it.
    pub(super) fn move_member(&mut self, from: u16, to: u16) -> Vec<Flow> {
        let [from, rate] = [from, to].map(|edition| self.places[usize::from(edition)]);
        let was_idle = self.rates[usize::from(rate)].members == 0;
        self.rates[usize::from(from)].members -= 1;
        self.rates[usize::from(rate)].members += 1;
        let flows = [Kind::Usual, Kind::Surge].map(|kind| Flow { rate, kind });
        self.restart(flows.into_iter().filter(|_| was_idle).collect())
    }

    /// Draws a flow's next tick, and gives when it is due.
    #[inline(always)]
    pub(super) fn plan(&mut self, flow: Flow, settings: &Controller, now: Time) -> Time {
        let Rate { per_second, curve, members, flows } = &mut self.rates[usize::from(flow.rate)];
        let process = &mut flows[flow.kind as usize];
        let (mut per_second, mut curve) = (*per_second, curve.as_ref());
        let factor = match flow.kind {
            Kind::Carried => {
                (per_second, curve) = (self.rate_before, None);
                f64::from(now.elapsed() < settings.tick_jitter)
            }
            _ if *members == 0 => 0.0,
            Kind::Usual => 1.0,
            Kind::Surge => self.surge - 1.0,
        };
        process.due = Time::NEVER;
        if let Some(log) = settings.log.as_ref().filter(|_| flow.kind == Kind::Usual) {
            let row = process.number as usize;
            if let Some(time) = log.time(row, self.start) {
                (process.due, process.instance) = (time, log.instance(row, self.size));
            }
        } else if factor > 0.0 && (per_second > 0.0 || curve.is_some()) {
            let gap = process.draw(self.size);
            if let Some(curve) = curve {
                process.due = curve.time_of(curve.ticks_by(now) + gap / 1e9 / factor).max(now);
            } else {
                let gap = process.fraction + gap / (per_second * factor);
                // Signed, since only those convert in one instruction. No run is that long.
                let whole = gap as i64;
                (process.due, process.fraction) =
                    (now + Span(whole as u64), (gap - whole as f64).min(1.0));
            }
        }
        process.due
    }

    /// Now and then it shows whose the next few ticks are.
    pub(super) fn upcoming(&self, flow: Flow) -> Option<&[u32; AHEAD]> {
        let process = &self.rates[usize::from(flow.rate)].flows[flow.kind as usize];
        let (first, drawn) = process.drawn.as_ref()?;
        (*first == process.number).then_some(&drawn.instances)
    }

    pub(super) fn has_rows_left(&self, end: Time) -> bool {
        self.latest >= end || self.rates[0].flows[Kind::Usual as usize].due != Time::NEVER
    }

    pub(super) fn is_due(&mut self, flow: Flow, now: Time) -> bool {
        self.process(flow).due == now
    }

    /// Takes the tick that is due. None if it is thinned out.
    #[inline]
    pub(super) fn take(&mut self, flow: Flow, editions: &Editions, now: Time) -> Option<Dealt> {
        let process = self.process(flow);
        let Process { number: own, instance, .. } = *process;
        process.number += 1;
        if flow.kind == Kind::Carried {
            let dealt = Dealt { instance, number: u64::MAX / 16 - own, delay: Span::ZERO };
            let share = self.share_carried(&editions.usual.settings, now);
            return self.process(flow).is_among(own, share).then_some(dealt);
        }
        if editions.are_several()
            && self.places[usize::from(editions.number_of(instance))] != flow.rate
        {
            return None;
        }
        let number = (u64::from(flow.rate) << 48) + 2 * own + flow.kind as u64;
        let edition = editions.of(instance);
        let scatter = match edition.settings.schedule {
            Schedule::Replay { time_spread } => {
                For::Scatter.of(edition.timing.key).with(own).within(time_spread)
            }
            _ => Span::ZERO,
        };
        let delay = scatter + edition.timing.jitter(instance, Cause::Arrival, number);
        self.latest = self.latest.max(now + delay);
        let surge = self.surge;
        let is_kept = surge >= 1.0 || self.process(flow).is_among(own, surge);
        is_kept.then_some(Dealt { instance, number, delay })
    }

    /// Of the ticks before the run, the share that are recent enough to land now. No event of the
    /// run has a say in that.
    #[cold]
    fn share_carried(&self, usual: &Controller, now: Time) -> f64 {
        let Controller { tick_jitter, tick_jitter_step: step, .. } = *usual;
        let recent = tick_jitter - (now.elapsed().floor_to(step) + step);
        self.rates[0].ticks_before(recent) / self.rates[0].ticks_before(tick_jitter)
    }
}
