//! Exact peaks and collisions, from a source's arrivals as they come.

use crate::branch::rarely;
use crate::time::{Span, Time};

/// Arrivals are looked at in batches of at least so many, in one tight loop for each window.
const BATCH: usize = 1024;
/// So many are compared at once, with no branch between them.
const BLOCK: usize = 16;

/// One arrival: its time, above two flags.
#[derive(Clone, Copy, Debug)]
struct Stamp(u64);

impl Stamp {
    /// It is a retry or a backup.
    const REPEAT: u64 = 1;
    /// It has the same sender as the one before.
    const SAME_SENDER: u64 = 2;
    const FLAGS: u32 = 2;

    fn time(self) -> Time {
        Time(self.0 >> Self::FLAGS)
    }
}

/// The most arrivals in any half-open window of one length.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Peak {
    pub(crate) window: Span,
    pub(crate) most: usize,
    /// The first arrival of the first window that held so many.
    pub(crate) began: Time,
}

impl Peak {
    fn over(window: Span) -> Self {
        Self { window, ..Self::default() }
    }

    /// The record is broken just when the arrival `most` places back is still in the window,
    /// so an arrival costs one comparison however full the window is.
    fn observe(&mut self, recent: &[Stamp]) -> bool {
        let back = recent.get(recent.len().wrapping_sub(self.most + 1));
        let Some((back, now)) = back.zip(recent.last().map(|last| last.time())) else {
            return false;
        };
        let broken = now - back.time() < self.window;
        if broken {
            self.rise(recent, now);
        }
        broken
    }

    /// Observes the arrivals from `next` on. Gives where the latest window that broke the record ends.
    fn scan(&mut self, recent: &[Stamp], mut next: usize) -> Option<usize> {
        let (reach, mut end) = ((self.window.0 << Stamp::FLAGS | 3) as i64, None);
        // Negative where the record may be broken. The flags let a few too many through.
        let margin = |(late, early): (&Stamp, &Stamp)| {
            (late.0.wrapping_sub(early.0) as i64).wrapping_sub(reach)
        };
        loop {
            next = next.max(self.most);
            let from = |place: usize| recent.get(place..).unwrap_or_default();
            let blocks = |place| from(place).as_chunks::<BLOCK>().0.iter();
            let is_clear = |(late, early): &(&[Stamp; BLOCK], &[Stamp; BLOCK])| {
                late.iter().zip(*early).map(margin).fold(0, |all, one| all | one) >= 0
            };
            // While the record rises with each arrival, no block is clear.
            if end != Some(next) {
                let clear = blocks(next).zip(blocks(next - self.most)).take_while(is_clear);
                next += BLOCK * clear.count();
            }
            let mut pairs = from(next).iter().zip(from(next - self.most));
            let Some(found) = pairs.position(|pair| margin(pair) < 0) else { return end };
            next += found + 1;
            end = self.observe(&recent[..next]).then_some(next).or(end);
        }
    }

    #[cold]
    fn rise(&mut self, recent: &[Stamp], now: Time) {
        let outside = |stamp: &Stamp| now - stamp.time() >= self.window;
        // Only a peak that was reset can be more than one short.
        let first = if self.most == 0 {
            recent.partition_point(outside)
        } else {
            recent.len() - self.most - 1
        };
        (self.most, self.began) = (recent.len() - first, recent[first].time());
    }
}

/// The time since an event began.
struct Stretch {
    event: usize,
    began: Time,
    arrivals: usize,
    /// Of the seconds that begin before the next stretch does.
    peak: Peak,
}

/// Sees every measured arrival at one source, in order of time.
pub(crate) struct Arrivals {
    /// At least the arrivals within `memory` of the latest.
    recent: Vec<Stamp>,
    /// So many of them have been looked at.
    seen: usize,
    last_sender: u64,
    memory: Span,
    trim_at: usize,
    peaks: Vec<Peak>,
    /// The busiest second of the current step, and where in `recent` it ended.
    step: (Peak, usize),
    step_repeats: Option<u64>,
    /// Oldest first. All end together.
    stretches: Vec<Stretch>,
    crowd: Crowd,
}

/// Finds the arrivals that lie within a window of another sender's.
#[derive(Clone, Copy)]
struct Crowd {
    window: Span,
    /// A window after the last arrival.
    reach: Time,
    /// Until then, an arrival from the last sender collides with another's.
    crowded_until: Time,
    /// How many of the latest arrivals, all the last sender's, have not collided yet.
    lonely: usize,
    collisions: u64,
}

impl Crowd {
    /// Looks at the arrivals from `first` on.
    fn scan(&mut self, recent: &[Stamp], first: usize) {
        for (block, first) in recent[first..].chunks(BLOCK).zip((first..).step_by(BLOCK)) {
            let flags = |block: &[Stamp; BLOCK]| block.iter().fold(0, |all, stamp| all | stamp.0);
            match block.as_array() {
                Some(block) if flags(block) & Stamp::SAME_SENDER == 0 && self.lonely < 2 => {
                    self.observe_strangers(block)
                }
                _ => (first..first + block.len())
                    .for_each(|it| self.observe(&recent[..it], recent[it])),
            }
        }
    }

    fn observe(&mut self, earlier: &[Stamp], stamp: Stamp) {
        let now = stamp.time();
        if stamp.0 & Stamp::SAME_SENDER == 0 {
            let lonely = earlier.iter().rev().take(std::mem::take(&mut self.lonely));
            let close = lonely.take_while(|other| now - other.time() < self.window);
            (self.collisions, self.crowded_until) =
                (self.collisions + close.count() as u64, self.reach);
        }
        self.reach = now + self.window;
        self.collisions += u64::from(now < self.crowded_until);
        self.lonely += usize::from(now >= self.crowded_until);
    }

    /// The same, with no branch, where each has another sender than the one before.
    fn observe_strangers(&mut self, block: &[Stamp; BLOCK]) {
        let reach = |place: usize| block[place].time().0 + self.window.0;
        let is_before = |place: usize, reach: u64| block[place].time().0.wrapping_sub(reach) >> 63;
        // 1 for each that is close to the one before it, from the last of the previous block on.
        let mut close = [1 - self.lonely as u64; BLOCK + 1];
        close[1] = is_before(0, self.reach.0);
        (1..BLOCK).for_each(|place| close[place + 1] = is_before(place, reach(place - 1)));
        let found = (0..BLOCK).map(|place| close[place + 1] + (close[place + 1] & !close[place]));
        self.collisions += found.sum::<u64>();
        (self.crowded_until, self.reach) = (Time(reach(BLOCK - 2)), Time(reach(BLOCK - 1)));
        self.lonely = 1 - close[BLOCK] as usize;
    }
}

impl Arrivals {
    pub(crate) fn new(windows: impl Iterator<Item = Span>, collision_window: Span) -> Self {
        let peaks: Vec<Peak> = windows.map(Peak::over).collect();
        let longest = peaks.iter().map(|peak| peak.window).max().unwrap_or_default();
        Self {
            recent: Vec::new(),
            seen: 0,
            last_sender: u64::MAX,
            memory: longest.max(collision_window).max(Span::SECOND),
            trim_at: BATCH,
            peaks,
            step: (Peak::over(Span::SECOND), 0),
            step_repeats: None,
            stretches: Vec::new(),
            crowd: Crowd {
                window: collision_window,
                reach: Time::ZERO,
                crowded_until: Time::ZERO,
                lonely: 0,
                collisions: 0,
            },
        }
    }

    #[inline(always)]
    pub(crate) fn record(&mut self, now: Time, sender: u64, repeat: bool) {
        let is_same = std::mem::replace(&mut self.last_sender, sender) == sender;
        let flags = Stamp::SAME_SENDER * u64::from(is_same) + Stamp::REPEAT * u64::from(repeat);
        if rarely(self.recent.len() == self.recent.capacity()) {
            self.catch_up();
        }
        self.recent.push(Stamp(now.0 << Stamp::FLAGS | flags));
    }

    /// Looks at what is new, and makes room for what comes before the next trim.
    #[inline(never)]
    fn catch_up(&mut self) {
        let (recent, first) = (self.recent.as_slice(), self.seen);
        self.peaks.iter_mut().for_each(|peak| _ = peak.scan(recent, first));
        if let Some(end) = self.step.0.scan(recent, first) {
            (self.step.1, self.step_repeats) = (end, None);
        }
        let stretched = if self.stretches.is_empty() { first } else { recent.len() };
        for end in first + 1..=stretched {
            for stretch in self.stretches.iter_mut().rev() {
                stretch.arrivals += 1;
                stretch.peak.observe(&recent[end.saturating_sub(stretch.arrivals)..end]);
                if recent[end - 1].time() - stretch.began >= Span::SECOND {
                    break;
                }
            }
        }
        self.crowd.scan(recent, first);
        if let Some(last) = recent.last().filter(|_| recent.len() >= self.trim_at) {
            self.trim(last.time());
        }
        self.seen = self.recent.len();
        self.recent.reserve_exact((self.trim_at - self.seen).max(1));
    }

    #[cold]
    fn trim(&mut self, now: Time) {
        self.step_repeats = Some(self.repeats_in_step_peak());
        let stale = self.recent.partition_point(|stamp| now - stamp.time() >= self.memory);
        self.recent.drain(..stale);
        self.trim_at = self.recent.len() + self.recent.len() / 2 + BATCH;
    }

    fn repeats_in_step_peak(&self) -> u64 {
        let (peak, end) = self.step;
        let count =
            || self.recent[end - peak.most..end].iter().map(|stamp| stamp.0 & Stamp::REPEAT).sum();
        self.step_repeats.unwrap_or_else(count)
    }

    /// Of each window, as far as the steps have ended.
    pub(crate) fn peaks(&self) -> &[Peak] {
        &self.peaks
    }

    /// Ends a step: the arrivals of its busiest second, how many of those were repeats, and the
    /// collisions that were found.
    pub(crate) fn end_step(&mut self) -> (u64, u64, u64) {
        self.catch_up();
        let peak = (
            self.step.0.most as u64,
            self.repeats_in_step_peak(),
            std::mem::take(&mut self.crowd.collisions),
        );
        (self.step, self.step_repeats) = ((Peak::over(Span::SECOND), 0), None);
        peak
    }

    /// Starts to look for the busiest second since this event, unless it is looking already.
    pub(crate) fn begin_stretch(&mut self, event: usize, now: Time) {
        self.catch_up();
        if self.stretches.iter().all(|stretch| stretch.event != event) {
            let peak = Peak::over(Span::SECOND);
            self.stretches.push(Stretch { event, began: now, arrivals: 0, peak });
        }
    }

    /// Each event whose stretch this ends, with its busiest second.
    pub(crate) fn end_stretches(&mut self) -> impl Iterator<Item = (usize, u64)> {
        self.catch_up();
        self.stretches.drain(..).rev().scan(0, |most, stretch| {
            *most = stretch.peak.most.max(*most);
            Some((stretch.event, *most as u64))
        })
    }

    pub(crate) fn bytes(&self) -> usize {
        self.recent.capacity() * size_of::<Stamp>()
    }
}

/// The chance that a request at a uniformly random time of `span` has one of `others` within
/// `window`, allowing for the shorter reach at the two ends.
pub(crate) fn chance_of_collision(others: u64, window: Span, span: Span) -> f64 {
    let reach = (window.as_secs() / span.as_secs()).min(1.0);
    let others = others as f64;
    let none_in = |share: f64, count: f64| match share {
        ..1.0 => libm::exp(count * libm::log1p(-share)),
        _ => libm::pow(0.0, count),
    };
    let widest = (2.0 * reach).min(1.0);
    let ends =
        2.0 * (none_in(reach, others + 1.0) - none_in(widest, others + 1.0)) / (others + 1.0);
    let middle = (1.0 - 2.0 * reach).abs() * none_in(widest, others);
    if others == 0.0 { 0.0 } else { (1.0 - ends - middle).clamp(0.0, 1.0) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Key;

    #[test]
    fn peaks_and_collisions_equal_a_count_by_brute_force() {
        let (windows, close) = ([100, 1000, 7000].map(Span::millis), Span::millis(10));
        let mut arrivals = Arrivals::new(windows.into_iter(), close);
        let (mut seen, mut now, mut step_peak) = (Vec::new(), Time::ZERO, (0, 0));
        let mut collisions = 0;
        for n in 0..4000 {
            // Whole milliseconds put many arrivals exactly on an edge.
            let mut draws = Key::new(5, n).draws();
            now = now + Span::millis(draws.below(if n % 500 < 400 { 12 } else { 300 }));
            let (sender, repeat) =
                (draws.below(if n < 2000 { 3 } else { 40 }), draws.below(2) == 1);
            arrivals.record(now, sender, repeat);
            seen.push((now, sender, repeat));
            let second = || seen.iter().filter(|(time, ..)| now - *time < Span::SECOND);
            if second().count() as u64 > step_peak.0 {
                step_peak = (second().count() as u64, second().filter(|s| s.2).count() as u64);
            }
            if n % 370 == 0 {
                let (most, repeats, found) = arrivals.end_step();
                assert_eq!((most, repeats), std::mem::take(&mut step_peak));
                collisions += found;
            }
        }
        collisions += arrivals.end_step().2;
        for (peak, window) in arrivals.peaks.iter().zip(windows) {
            let from =
                |start: Time| seen.iter().filter(move |s| (start..start + window).contains(&s.0));
            assert_eq!(Some(peak.most), seen.iter().map(|s| from(s.0).count()).max());
            assert_eq!(from(peak.began).count(), peak.most);
        }
        let collides = |a: &&(Time, u64, bool)| {
            seen.iter().any(|b| a.1 != b.1 && a.0.0.abs_diff(b.0.0) < close.0)
        };
        assert_eq!(collisions, seen.iter().filter(collides).count() as u64);
    }

    #[test]
    fn two_random_points_meet_as_the_textbook_says() {
        for tenths in [1, 4, 7, 10] {
            let apart = 1.0 - tenths as f64 / 10.0;
            let chance = chance_of_collision(1, Span::secs(tenths), Span::secs(10));
            assert!((chance - (1.0 - apart * apart)).abs() < 1e-12, "{tenths}: {chance}");
        }
    }
}
