//! Did a backlog, or the number of lost streams, come back down after an event, and when?

use std::collections::BTreeMap;
use std::ops::Range;

use super::recovery::is_much_the_same;
use crate::height::Height;
use crate::time::Span;

/// Follows one level from samples: some before the event, and then those after each of its ends.
#[derive(Clone, Debug, Default)]
pub(crate) struct Drain {
    before: Vec<u64>,
    /// Those from before the first event, for when earlier ones leave no calm before this one.
    before_any: Vec<u64>,
    /// The most that it had been when the first event came.
    quiet_peak: Option<u64>,
    /// It is back at this level, and behind above the first of these as the event ends or above
    /// the second later on.
    usual: u64,
    alarms: [u64; 2],
    /// The top of its range before the event, and the highest that it stood as that ended.
    top: u64,
    at_end: u64,
    episode: Option<Episode>,
    /// The longest that it took to come back.
    back_after: Span,
    /// How it stood at the close of the first stretch in which it did not come back.
    outlook: Option<Outlook>,
    /// By when it fell behind, the worst that came of that, and its peak.
    endings: BTreeMap<Span, (Outlook, u64)>,
    /// The time of the latest sample, and the latest of any stretch.
    sampled: Span,
    watched: Span,
    /// The most that it was in each [`band`] of time.
    crests: Vec<u64>,
    /// The same in the control run, if there was one.
    usual_crests: Option<Vec<u64>>,
    /// When it first came within its range in this time behind, and whether it was ever slow to get
    /// from there to its mean.
    nearly_back_at: Option<Span>,
    lingers: bool,
    /// How often it fell behind in this stretch, and at most in any.
    waves: usize,
    most_waves: usize,
    /// That of a rate curve which feeds it; or zero.
    period: Span,
}

/// A time behind. Each sample is a time since the event's end, and a level.
#[derive(Clone, Copy, Debug)]
struct Episode {
    began: Span,
    /// The most that it has been, between samples too.
    crest: u64,
    peak: (Span, u64),
    /// Since the peak.
    lowest: (Span, u64),
    latest: (Span, u64),
    has_risen: bool,
    /// The longest time from one peak, through a dip, to a higher one.
    longest_dip: Span,
}

impl Episode {
    fn new(began: Span, sample: (Span, u64)) -> Self {
        let (peak, lowest, latest) = (sample, sample, sample);
        Self { began, crest: 0, peak, lowest, latest, has_risen: false, longest_dip: Span::ZERO }
    }

    fn follow(&mut self, sample @ (time, level): (Span, u64), lately: u64) {
        self.crest = self.crest.max(lately);
        if level <= self.peak.1 {
            self.has_risen |= level > self.latest.1;
            self.lowest = if level < self.lowest.1 { sample } else { self.lowest };
            self.latest = sample;
        } else {
            let dip = if self.lowest.1 < self.peak.1 { time - self.peak.0 } else { Span::ZERO };
            let longest_dip = self.longest_dip.max(dip);
            *self = Self { crest: self.crest, longest_dip, ..Self::new(self.began, sample) };
        }
    }
}

/// From good to bad.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Outlook {
    BackAfter(Span),
    /// With how much more time it needs at its pace so far, if it has one.
    Draining(Option<Span>),
    Stuck,
}

/// Eight to each doubling of the time since the event's end.
fn band(since_end: Span) -> usize {
    (8.0 * libm::log2(1.0 + 100.0 * since_end.as_secs())) as usize
}

fn start_of(band: usize) -> Span {
    Span::from_secs((libm::exp2(band as f64 / 8.0) - 1.0) / 100.0)
}

/// Chance moves a backlog too, so only what passes this is a relapse.
fn beyond_chance(peak: u64) -> u64 {
    2 * peak + 10
}

fn outer_quarters(samples: &[u64]) -> (&[u64], &[u64]) {
    let quarter = samples.len() / 4;
    (&samples[..quarter], &samples[samples.len() - quarter..])
}

/// How far a level came down, if it did so steadily.
pub(crate) fn fall(samples: &[u64]) -> u64 {
    let (early, late) = outer_quarters(samples);
    let ends = early.first().zip(late.last()).filter(|_| late.iter().max() < early.iter().min());
    ends.map_or(0, |(first, last)| first - last)
}

impl Drain {
    pub(crate) fn with_period(period: Span) -> Self {
        Self { period, ..Self::default() }
    }

    pub(crate) fn sample_before(&mut self, level: u64, is_recent: bool) {
        if is_recent { &mut self.before } else { &mut self.before_any }.push(level);
    }

    pub(crate) fn note_quiet_peak(&mut self, peak: impl FnOnce() -> u64) {
        self.quiet_peak.get_or_insert_with(peak);
    }

    pub(crate) fn is_behind(&self) -> bool {
        self.episode.is_some()
    }

    pub(crate) fn is_nearly_back(&self) -> bool {
        self.episode.is_some_and(|it| it.latest.1 <= self.top)
    }

    /// The event begins, and this has lately been its `peak`. Later samples leave out a `floor`.
    pub(crate) fn settle(&mut self, peak: u64, floor: u64) {
        if self.before.is_empty() {
            self.before = std::mem::take(&mut self.before_any);
        }
        self.before.iter_mut().for_each(|level| *level = level.saturating_sub(floor));
        let highest = self.before.iter().copied().max().unwrap_or(0);
        let peak = self.quiet_peak.unwrap_or(peak).saturating_sub(floor).max(highest);
        let mean = self.before.iter().sum::<u64>().div_ceil(self.before.len().max(1) as u64);
        // A pile that has drained since is not what is usual.
        let lately = self.before.iter().rev().take(self.before.len().div_ceil(4)).max();
        self.usual = mean.min(lately.copied().unwrap_or(0));
        self.top = highest + highest / 4;
        // Where herds come, the top of the range would hide what the event has piled up between them.
        self.alarms = [self.top.min(beyond_chance(self.usual)), beyond_chance(peak)];
    }

    /// The same, for a level that only events move.
    pub(crate) fn settle_at(&mut self, level: u64) {
        (self.usual, self.alarms) = (level, [level; 2]);
    }

    pub(crate) fn knows_usual(&self) -> bool {
        !self.before.is_empty()
    }

    pub(crate) fn was_growing(&self) -> bool {
        let (early, late) = outer_quarters(&self.before);
        late.iter().min() > early.iter().max()
    }

    pub(crate) fn fall_before(&self) -> u64 {
        fall(if self.before.is_empty() { &self.before_any } else { &self.before })
    }

    /// Takes so much off each recent sample from before the event.
    pub(crate) fn leave_out(&mut self, floors: &[u64]) {
        self.before.iter_mut().zip(floors).for_each(|(level, floor)| *level -= floor);
    }

    pub(crate) fn mean_before(&self) -> Option<f64> {
        self.knows_usual()
            .then(|| self.before.iter().sum::<u64>() as f64 / self.before.len() as f64)
    }

    pub(crate) fn sample(&mut self, since_end: Span, Height { now: level, lately }: Height) {
        let sample = (since_end, level);
        let previous = std::mem::replace(&mut self.sampled, since_end).min(since_end);
        self.watched = self.watched.max(since_end);
        self.at_end = self.at_end.max(if since_end.is_zero() { level } else { 0 });
        self.crests.resize(self.crests.len().max(band(since_end) + 1), 0);
        self.crests[band(since_end)] = self.crests[band(since_end)].max(lately);
        // Near its limit, a backlog has many a short crest by chance. A herd's is far higher.
        let height = level.max(lately / 2);
        if self.episode.is_none() && height > self.alarms[usize::from(!since_end.is_zero())] {
            self.waves += 1;
            self.most_waves = self.most_waves.max(self.waves);
            (self.episode, self.nearly_back_at) = (Some(Episode::new(previous, sample)), None);
        }
        let Some(episode) = &mut self.episode else { return };
        episode.follow(sample, lately);
        if level <= self.top {
            self.lingers |= since_end > self.nearly_back_at.get_or_insert(since_end).scaled(1.25);
        }
        if level <= self.usual {
            let Episode { began, crest, .. } = *episode;
            self.note_ending(began, (Outlook::BackAfter(since_end), crest));
            (self.episode, self.back_after) = (None, self.back_after.max(since_end));
        }
    }

    /// A stretch of watching ends. The level may rest for as long as `patience` and still be on its
    /// way down, or grow for a `step` if each ends lower. Gives whether this stretch decides the outlook.
    pub(crate) fn close(&mut self, patience: Span, step: Span) -> bool {
        self.waves = 0;
        let Some(Episode { began, crest, peak, lowest, latest, has_risen, longest_dip }) =
            self.episode.take()
        else {
            return false;
        };
        // Earlier repeats of the event have shown what this one had no time for.
        if latest.0 < self.back_after {
            return false;
        }
        let (fall, falling_for) = ((peak.1 - latest.1) as f64, latest.0 - peak.0);
        let is_no_noise = !has_risen || fall > 2.0 * (peak.1 as f64).sqrt();
        // One that wanders on its way down goes longer without a new low.
        let is_wander = has_risen && ((latest.1 - lowest.1) as f64) < 2.0 * (peak.1 as f64).sqrt();
        // Between the waves of a herd, even a growing backlog falls for a while.
        let goes_on = falling_for > longest_dip.scaled(1.5)
            && latest.0 - lowest.0 <= falling_for.scaled(if is_wander { 0.5 } else { 0.25 })
            && 4 * (latest.1 - lowest.1) <= peak.1 - lowest.1;
        let more = (fall > 0.0).then(|| falling_for.scaled((latest.1 - self.usual) as f64 / fall));
        let steps_down = falling_for > step.scaled(1.25)
            && latest.0 - lowest.0 < step.scaled(1.25)
            && (peak.1 - lowest.1) as f64 > 2.0 * (peak.1 as f64).sqrt();
        // Under a curve it can grow in each busy hour and yet be on its way down, unless its crests rise.
        let ebbs = peak.1 - lowest.1 > (peak.1 / 10).max(2 * peak.1.isqrt())
            && latest.0 - lowest.0 < self.period.scaled(1.25)
            && (longest_dip < self.period.scaled(0.25) || falling_for > self.period.scaled(1.25));
        let drains = more.is_some() && is_no_noise && goes_on
            || steps_down
            || ebbs
            || latest.0 - lowest.0 < patience;
        let outlook = if drains { Outlook::Draining(more) } else { Outlook::Stuck };
        self.note_ending(began, (outlook, crest));
        let decides = self.outlook.is_none();
        self.outlook.get_or_insert(outlook);
        decides
    }

    fn note_ending(&mut self, began: Span, ending: (Outlook, u64)) {
        let worst = self.endings.entry(began).or_insert(ending);
        *worst = ending.max(*worst);
    }

    /// When it first came back, if it was behind as the event ended.
    pub(crate) fn first_return(&self) -> Option<Span> {
        self.passing().find(|it| it.0.start.is_zero()).map(|it| it.0.end)
    }

    /// Whether it was behind for under a quarter of the later half of the watch.
    pub(crate) fn is_mostly_back(&self) -> bool {
        let half = self.watched.scaled(0.5);
        let behind = self.endings.iter().map(|(began, (outlook, _))| {
            let back = if let Outlook::BackAfter(time) = outlook { *time } else { self.watched };
            back.max(half).0 - half.max(*began).min(back.max(half)).0
        });
        behind.sum::<u64>() < half.0 / 4
    }

    /// When it last fell behind, unless it was so as the event ended.
    pub(crate) fn late_trouble(&self) -> Option<Span> {
        self.endings.keys().next_back().copied().filter(|began| !began.is_zero())
    }

    /// Whether it was behind as the event ended, but no further than it had been before.
    pub(crate) fn may_be_usual(&self) -> bool {
        self.endings.contains_key(&Span::ZERO) && (1..=self.top).contains(&self.at_end)
    }

    pub(crate) fn ended_beyond_chance(&self) -> bool {
        self.at_end > self.alarms[1]
    }

    pub(crate) fn lingers(&self) -> bool {
        self.lingers
    }

    pub(crate) fn has_trouble(&self) -> bool {
        !self.endings.is_empty()
    }

    /// Each time behind from which it came back, with its peak.
    fn passing(&self) -> impl Iterator<Item = (Range<Span>, u64)> {
        self.endings.iter().filter_map(|(began, ending)| match *ending {
            (Outlook::BackAfter(back), peak) => Some((*began..back, peak)),
            _ => None,
        })
    }

    /// Leaves out each time behind that a run without the event explains.
    pub(crate) fn discount(&mut self, control: &Self) {
        let is_usual = |(own, crest): &(Range<Span>, u64)| {
            if own.start.is_zero() {
                let stood_as_high =
                    is_much_the_same(self.at_end.saturating_sub(10), control.at_end);
                let is_same = |(it, usual)| it == *own && is_much_the_same(*crest, usual);
                return self.may_be_usual() && stood_as_high && *crest <= self.alarms[1]
                    || control.passing().any(is_same);
            }
            // The time before the event may have been too short to show what chance can do.
            let lately =
                control.crests.iter().take(band(own.end) + 1).skip(band(own.start.scaled(0.5)));
            let peak = lately.copied().max().unwrap_or(0);
            let is_long_after = own.start > own.end - own.start;
            if is_long_after {
                *crest <= beyond_chance(peak)
            } else {
                is_much_the_same(*crest, peak)
            }
        };
        for (usual, _) in self.passing().filter(is_usual).collect::<Vec<_>>() {
            self.endings.remove(&usual.start);
        }
        self.end_where_level_with(control);
        self.back_after = self.passing().map(|(own, _)| own.end).max().unwrap_or_default();
        self.usual_crests = Some(control.crests.clone());
    }

    /// Work that waits out a long delay wanders slowly, and can stay above its mean long after the event
    /// is forgotten. It is back once it is within chance of the control run, with no wave to come.
    fn end_where_level_with(&mut self, control: &Self) {
        let passes = |band: &usize, most: fn(u64) -> u64| {
            let [own, usual] =
                [&self.crests, &control.crests].map(|it| it.get(*band).copied().unwrap_or(0));
            // The control run's work may end sooner, and its line with it.
            own > most(usual.max(self.usual))
        };
        for (began, (outlook, _)) in &mut self.endings {
            let until = match *outlook {
                Outlook::BackAfter(back) => back,
                _ if control.outlook.is_none() => self.watched,
                _ => continue,
            };
            let (first, last) = (band(*began), band(until));
            let wave = (first..=last).rfind(|it| passes(it, beyond_chance));
            let is_above = |it: &usize| passes(it, |usual| usual + 2 * usual.isqrt());
            let above = wave.or((first..=last).find(is_above)).unwrap_or(last);
            // The earliest bands are narrower than the step between samples.
            let mut sampled = (above..=last).filter(|it| passes(it, |_| 0));
            let level = sampled.find(|it| !is_above(it)).map(start_of);
            if let Some(level) = level.filter(|it| it.scaled(1.25) < until) {
                *outlook = Outlook::BackAfter(level);
            }
        }
        self.outlook = self.outlook.filter(|_| self.passing().count() < self.endings.len());
    }

    pub(crate) fn outlook(&self) -> Outlook {
        let own = self.outlook.unwrap_or(Outlook::BackAfter(self.back_after));
        let (lulls, calm) = self.lulls();
        // The calm has not clearly outlasted one that ended, as between the waves of a herd.
        let may_return = lulls.iter().any(|lull| calm <= lull.scaled(1.5));
        let relapses = lulls.len().min(self.most_waves.saturating_sub(1));
        let goes_on = relapses > 0 && may_return || self.still_surges();
        match relapses {
            2.. if goes_on => Outlook::Stuck,
            _ if goes_on && self.outlook.is_none() => Outlook::Draining(None),
            _ => own,
        }
    }

    /// Whether the later half of the calm has waves like the last one that counted. Of those that lie
    /// near the alarm, samples catch only a few of the highest.
    fn still_surges(&self) -> bool {
        let (Some((began, (Outlook::BackAfter(back), crest))), Some(usual)) =
            (self.endings.last_key_value(), &self.usual_crests)
        else {
            return false;
        };
        let from = band((*back + self.watched).scaled(0.5)).max(band(*back) + 1);
        let [own, usual] = [&self.crests, usual]
            .map(|crests| crests.iter().skip(from).copied().max().unwrap_or(0));
        !began.is_zero() && 3 * own >= 2 * crest && own > 2 * usual
    }

    /// The times between its waves, and that since the last.
    fn lulls(&self) -> (Vec<Span>, Span) {
        let (mut lulls, mut back) = (Vec::new(), None);
        for (began, (outlook, _)) in &self.endings {
            lulls.extend(back.filter(|back| back <= began).map(|back| *began - back));
            let own = if let Outlook::BackAfter(time) = outlook { *time } else { self.watched };
            back = back.max(Some(own));
        }
        (lulls, self.watched - back.unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Of a backlog that was empty, watched for 100 s.
    fn outlook(level: impl Fn(u64) -> u64) -> Outlook {
        let mut drain = Drain::default();
        drain.settle(0, 0);
        (0..=100).for_each(|at| drain.sample(Span::secs(at), Height::steady(level(at))));
        drain.close(Span::ZERO, Span::ZERO);
        drain.outlook()
    }

    #[test]
    fn it_tells_a_backlog_that_is_back_from_one_that_drains_and_one_that_stays() {
        let seconds = Span::secs;
        assert_eq!(outlook(|_| 0), Outlook::BackAfter(Span::ZERO));
        assert_eq!(outlook(|at| 60u64.saturating_sub(2 * at)), Outlook::BackAfter(seconds(30)));
        assert_eq!(outlook(|at| 1000 - 2 * at), Outlook::Draining(Some(seconds(400))));
        assert_eq!(outlook(|at| 1000 + at), Outlook::Stuck);
        assert_eq!(outlook(|at| 1000 - 10 * at.min(20)), Outlook::Stuck);
        let wanders =
            |from| move |at: u64| 1000 - 2 * at.min(from) + u64::from(at > from) * (1 + at % 5);
        assert!(matches!(outlook(wanders(60)), Outlook::Draining(_)));
        assert_eq!(outlook(wanders(40)), Outlook::Stuck);
    }

    #[test]
    fn a_later_wave_counts_and_a_ripple_does_not() {
        let wave = |size| move |at| if (40..50).contains(&at) { size } else { 0 };
        assert_eq!(outlook(wave(500)), Outlook::BackAfter(Span::secs(50)));
        assert_eq!(outlook(wave(3)), Outlook::BackAfter(Span::ZERO));
    }
}
