//! Did the share of attempts that succeed come back after an event, and when?
//!
//! Page's cumulative sum looks for stretches that fit a share 10 points lower than before the
//! event better than they fit the old one. What follows the last such stretch must then show,
//! on its own, that it is not 10 points lower.

use std::ops::Range;

use super::attempts::{Attempts, CLEAR_CALM, ENOUGH, NEGLIGIBLE, PROOF};
use super::{Doubt, Harm, Recovered};
use crate::time::Span;

const DROP: f64 = 0.10;
/// The cumulative sum may raise a false alarm in one run of so many.
const RUNS_PER_FALSE_ALARM: f64 = 500.0;
/// Fewer attempts than this hardly show what is usual.
const SCANT: u64 = 30;
/// Bins widen with the time since the event: 2^6 to each doubling.
const BITS: u32 = 6;

/// Whether trouble of one size is explained by a control run's. An event leaves phases and caches a
/// little different for good.
pub(crate) fn is_much_the_same(size: u64, usual: u64) -> bool {
    size <= usual + usual / 4
}

#[derive(Default)]
struct Trouble {
    /// The bins of each stretch of it, up to its last bad one.
    stretches: Vec<Range<usize>>,
    /// Whether what followed has undone all its evidence.
    is_over: bool,
    /// How often it came again once it was over, and after how many attempts at most.
    relapses: u32,
    longest_lull: u64,
    /// The attempts in each break of it, whether or not that was long enough to end it.
    breaks: Vec<u64>,
}

/// The attempts before one event and after it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Recovery {
    before: Attempts,
    after: Vec<Attempts>,
    /// When the last of those began.
    latest: Span,
    /// Its trouble ended then, and it has since become the very same as the control run.
    rejoined: Option<Span>,
}

impl Recovery {
    pub(crate) fn add_before(&mut self, attempts: Attempts) {
        self.before = Attempts::sum(&[self.before, attempts]);
    }

    /// With the same attempts before, and none after.
    pub(crate) fn afresh(&self) -> Self {
        Self { before: self.before, ..Self::default() }
    }

    /// As if half of many attempts had failed before.
    pub(crate) fn against_even_odds(&self) -> Self {
        let before = Attempts { attempts: 10_000, failures: 5000, ..Attempts::default() };
        Self { before, ..self.clone() }
    }

    pub(crate) fn has_enough_before(&self) -> bool {
        self.before.attempts >= SCANT
    }

    pub(crate) fn attempts_before(&self) -> u64 {
        self.before.attempts
    }

    pub(crate) fn last_attempt(&self) -> Span {
        self.latest
    }

    pub(crate) fn last_failure(&self) -> Span {
        self.after.iter().map(|bin| bin.last_failure).max().unwrap_or_default()
    }

    /// In these stretches of bins.
    fn last_failure_in(&self, stretches: &[Range<usize>]) -> Span {
        let bins = stretches.iter().flat_map(|it| &self.after[it.clone()]);
        bins.map(|bin| bin.last_failure).max().unwrap_or_default()
    }

    pub(crate) fn has_before(&self) -> bool {
        self.before.attempts > 0
    }

    pub(crate) fn has_after(&self) -> bool {
        !self.after.is_empty()
    }

    /// Whether some attempts failed after the event, and too few came before it to hold them against.
    pub(crate) fn lacks_usual(&self) -> bool {
        self.before.attempts < SCANT && Attempts::sum(&self.after).failures > 0
    }

    /// Then both take as usual what the run without the event did after it, unless that ended in a collapse.
    pub(crate) fn borrow_usual(&mut self, control: &mut Self) -> Option<Attempts> {
        let (usual, late) = (Attempts::sum(&control.after), control.last(10, &control.after));
        if [usual, late].iter().all(|it| it.failing(0.0)[1] > 0.5 + DROP) {
            return None;
        }
        [self, control].into_iter().for_each(|it| it.add_before(usual));
        Some(usual)
    }

    /// Coming back to next to no successes proves nothing.
    pub(crate) fn was_dead(&self) -> bool {
        self.before.attempts >= SCANT && self.before.is_dead()
    }

    pub(crate) fn record_after(&mut self, since_end: Span, failed: bool) {
        self.latest = self.latest.max(since_end);
        let micros = since_end.0 / 1000;
        let shift = (u64::BITS - micros.leading_zeros()).saturating_sub(BITS + 1);
        let index = ((shift as usize) << BITS) + (micros >> shift) as usize;
        if index >= self.after.len() {
            self.after.resize(index + 1, Attempts::default());
        }
        let bin = &mut self.after[index];
        bin.attempts += 1;
        if failed {
            bin.failures += 1;
            bin.last_failure = bin.last_failure.max(since_end);
        }
    }

    pub(crate) fn judge(&self) -> Recovered {
        if self.before.attempts == 0 || self.after.is_empty() {
            return Recovered::Unknown(Doubt::FewAttempts);
        }
        if let Some(time) = self.rejoined {
            return Recovered::After(time);
        }
        let Trouble { stretches, is_over, relapses, longest_lull, breaks } = self.trouble();
        let (trouble, rest) = self.after.split_at(stretches.last().map_or(0, |last| last.end));
        let calm = Attempts::sum(rest);
        let still_troubled = || {
            let drop = calm.worse_than(self.before, 0.0).0;
            calm.attempts < Attempts::sum(trouble).attempts
                || (!trouble.is_empty() && drop > DROP / 4.0)
        };
        if calm.attempts == 0 || self.is_worse(calm) {
            // Few attempts raise no alarm, so their trouble may be over and yet be part of the calm.
            let is_over = self.early_trouble().is_some_and(|(_, rest)| rest.attempts > 0);
            if trouble.is_empty() && is_over {
                Recovered::Unknown(Doubt::FewAttempts)
            } else if relapses == 0 && self.has_just_passed(rest) {
                Recovered::Unknown(Doubt::RunEnds { more: None })
            } else {
                self.harm()
            }
        } else if 2 * calm.attempts < 3 * longest_lull {
            // The calm has not clearly outlasted one that ended, as between the waves of a herd.
            match relapses {
                2.. => Recovered::Never(Harm::Failures),
                _ => Recovered::Unknown(Doubt::RunEnds { more: None }),
            }
        } else if is_over && calm.worse_than(self.before, PROOF).1 < DROP {
            // A long calm can dilute a small drop that came late, and goes on.
            let (late, late_calm) = (self.last(10, &self.after), self.last(10, rest));
            if self.is_worse(late) && late_calm.worse_than(self.before, 0.0).0 > NEGLIGIBLE {
                return Recovered::Unknown(Doubt::RunEnds { more: None });
            }
            if self.has_begun_to_fail(self.last(2, rest)) {
                return Recovered::Unknown(Doubt::FewAttempts);
            }
            Recovered::After(self.last_failure_in(&stretches))
        } else if !still_troubled() {
            Recovered::Unknown(Doubt::FewAttempts)
        } else if calm.is_clear_of(Attempts::sum(trouble))
            && breaks.iter().filter(|it| 2 * calm.attempts < 3 * **it).count() < 2
        {
            Recovered::Unknown(Doubt::RunEnds { more: None })
        } else {
            self.harm()
        }
    }

    /// For one caller among others, which may have few attempts. The others have shown whether the
    /// system is back, so it is enough that it `outlives` its trouble.
    pub(crate) fn judge_among_others(
        &self,
        aftermath: Span,
        outlives: impl Fn(Span) -> bool,
    ) -> Recovered {
        match (self.judge(), self.early_trouble().map(|it| it.0)) {
            (told @ (Recovered::After(_) | Recovered::Unknown(Doubt::RunEnds { .. })), _) => told,
            (_, Some(ends)) if ends.times(2) < aftermath && outlives(ends) => {
                Recovered::After(ends)
            }
            (Recovered::Unknown(_), Some(_)) => Recovered::Unknown(Doubt::RunEnds { more: None }),
            (verdict, _) => verdict,
        }
    }

    fn is_worse(&self, attempts: Attempts) -> bool {
        attempts.attempts > 0 && attempts.worse_than(self.before, 3.0).0 > NEGLIGIBLE
    }

    /// Whether a small drop in these latest `bins` is gone from the last tenth of the attempts.
    fn has_just_passed(&self, bins: &[Attempts]) -> bool {
        let late = self.last(10, bins);
        !late.is_empty()
            && late.worse_than(self.before, 0.0).0 <= NEGLIGIBLE
            && Attempts::sum(bins).worse_than(late, 2.0).0 > 0.0
    }

    /// Whether none failed before and some surely do now, though too few have been seen to be sure that
    /// it is over a point.
    fn has_begun_to_fail(&self, late: Attempts) -> bool {
        self.before.failures == 0
            && late.failing(0.0)[1] > NEGLIGIBLE
            && late.worse_than(self.before, 3.0).0 > 0.0
    }

    /// If the attempts are surely worse up to some time and not after it: that time, and those after it.
    fn early_trouble(&self) -> Option<(Span, Attempts)> {
        let bad = self.has_before().then(|| self.before.failing(0.0)[1] + DROP)?;
        let excess = self.after.iter().scan(0.0, |sum, bin| {
            *sum += bin.failures as f64 - bad * bin.attempts as f64;
            Some(*sum)
        });
        let ends = excess.enumerate().filter(|(at, _)| self.after[*at].failures > 0);
        let (last, _) = ends.max_by(|a, b| a.1.total_cmp(&b.1)).filter(|(_, most)| *most > 0.0)?;
        let (early, rest) =
            (Attempts::sum(&self.after[..=last]), Attempts::sum(&self.after[last + 1..]));
        (self.is_worse(early) && !self.is_worse(rest))
            .then(|| (self.last_failure_in(std::slice::from_ref(&(0..last + 1))), rest))
    }

    /// When its last trouble began, if a calm came before that.
    pub(crate) fn late_trouble(&self) -> Option<Span> {
        let last = self.trouble().stretches.pop().filter(|last| self.follows_calm(last))?;
        self.after[last].iter().map(|bin| bin.last_failure).find(|time| !time.is_zero())
    }

    fn follows_calm(&self, stretch: &Range<usize>) -> bool {
        Attempts::sum(&self.after[..stretch.start]).attempts >= CLEAR_CALM
    }

    pub(crate) fn has_trouble(&self) -> bool {
        !self.trouble().stretches.is_empty()
    }

    fn passing_trouble(&self) -> Vec<Range<usize>> {
        let Trouble { mut stretches, is_over, .. } = self.trouble();
        stretches.pop_if(|_| !is_over);
        stretches
    }

    /// Leaves out the passing trouble that a run without the event has too: the whole of a later stretch
    /// that is much the same there, and else just those failures.
    pub(crate) fn discount(&mut self, control: &Self) {
        let has_rejoined = self.has_rejoined(control);
        // No trouble of the event's ends where as many fail without it.
        for (own, usual) in self.after.iter_mut().zip(&control.after) {
            own.last_failure =
                if own.failures > usual.failures { own.last_failure } else { Span::ZERO };
        }
        self.rejoined = has_rejoined.then(|| self.last_failure_in(&self.trouble().stretches));
        let stretches = control.passing_trouble();
        for own in self
            .passing_trouble()
            .into_iter()
            .filter(|own| self.follows_calm(own))
            .collect::<Vec<_>>()
        {
            let meeting = stretches.iter().filter(|it| it.start < own.end && own.start < it.end);
            let usual = meeting.map(|it| Attempts::sum(&control.after[it.clone()]).failures).sum();
            if is_much_the_same(Attempts::sum(&self.after[own.clone()]).failures, usual) {
                self.after[own].fill(Attempts::default());
            }
        }
        for index in stretches.into_iter().flatten() {
            let Some(bin) = self.after.get_mut(index) else { return };
            bin.failures = bin.failures.saturating_sub(control.after[index].failures);
            bin.last_failure = if bin.failures > 0 { bin.last_failure } else { Span::ZERO };
        }
    }

    /// Whether most of its attempts are those of the control run, failure for failure, and no worse than
    /// before. That proves a return where failures come in bursts, which would else look like relapses.
    fn has_rejoined(&self, control: &Self) -> bool {
        let pairs = self.after.iter().zip(&control.after).rev();
        let same = pairs.take_while(|(own, usual)| own == usual).count();
        let same = Attempts::sum(&self.after[self.after.len() - same..]);
        self.after.len() == control.after.len()
            && same.failures > 0
            && same.attempts >= ENOUGH.max(Attempts::sum(&self.after).attempts / 2)
            && same.worse_than(self.before, 0.0).0 < DROP / 2.0
            && !same.have_collapsed(self.before)
    }

    /// Whether a run without the event fails about as often in the later half of its attempts.
    pub(crate) fn ends_like(&self, control: &Self) -> bool {
        let [own, usual] = [self, control].map(|it| it.last(2, &it.after));
        usual.failures > 0 && !own.is_empty() && own.worse_than(usual, 1.0).0 <= 0.0
    }

    /// Whether its last trouble adds no more failures than chance does to a run without the event.
    pub(crate) fn is_last_trouble_slight(&self, control: &Self) -> bool {
        let last = self.trouble().stretches.pop().unwrap_or_default();
        let [own, usual] = [self, control].map(|run| {
            run.after.iter().take(last.end).skip(last.start).map(|it| it.failures).sum::<u64>()
        });
        own <= usual + 10 + 3 * Attempts::sum(&control.after).failures.isqrt()
    }

    /// Of all the attempts after the event in so many `parts`, as far as it is in these latest `bins`.
    fn last(&self, parts: u64, bins: &[Attempts]) -> Attempts {
        let wanted = Attempts::sum(&self.after).attempts.div_ceil(parts);
        let add = |late: Attempts, bin: &Attempts| {
            if late.attempts < wanted { Attempts::sum(&[late, *bin]) } else { late }
        };
        bins.iter().rev().fold(Attempts::default(), add)
    }

    /// Whether each of the last two fifths of the attempts did surely better than the one before.
    fn is_improving(&self) -> bool {
        let (wanted, mut fifths) =
            (Attempts::sum(&self.after).attempts.div_ceil(5), [Attempts::default(); 3]);
        for bin in self.after.iter().rev() {
            let Some(fifth) = fifths.iter_mut().find(|it| it.attempts < wanted) else { break };
            *fifth = Attempts::sum(&[*fifth, *bin]);
        }
        fifths
            .windows(2)
            .all(|pair| !pair[1].is_empty() && pair[1].worse_than(pair[0], 2.0).0 > 0.0)
    }

    fn harm(&self) -> Recovered {
        if self.is_improving() {
            return Recovered::Unknown(Doubt::RunEnds { more: None });
        }
        let is_collapse = self.last(10, &self.after).have_collapsed(self.before);
        Recovered::Never(if is_collapse { Harm::Collapse } else { Harm::Failures })
    }

    fn trouble(&self) -> Trouble {
        if !self.has_before() {
            return Trouble::default();
        }
        let usual = self.before.failing(3.0)[2].min(0.999);
        let bad = (usual + DROP).min((usual + 1.0) / 2.0);
        let (failure, success) = (libm::log(bad / usual), libm::log((1.0 - bad) / (1.0 - usual)));
        let alarm = libm::log(Attempts::sum(&self.after).attempts as f64 * RUNS_PER_FALSE_ALARM);
        let (mut evidence, mut highest, mut lull) = (0.0, 0.0, 0);
        let mut start = 0;
        let mut trouble = Trouble::default();
        for (index, bin) in self.after.iter().enumerate() {
            evidence +=
                bin.failures as f64 * failure + (bin.attempts - bin.failures) as f64 * success;
            if evidence > alarm.max(highest) {
                if !trouble.stretches.is_empty() && highest <= alarm {
                    trouble.relapses += 1;
                    trouble.longest_lull = trouble.longest_lull.max(lull);
                }
                if !trouble.stretches.is_empty() && lull >= CLEAR_CALM {
                    trouble.breaks.push(lull);
                }
                trouble.stretches.pop_if(|last| last.start == start);
                trouble.stretches.push(start..index + 1);
                lull = 0;
            } else {
                lull += bin.attempts;
            }
            // The cap keeps a deep collapse from hiding a later relapse.
            evidence = evidence.clamp(0.0, 2.0 * alarm);
            (highest, start) =
                if evidence > 0.0 { (evidence.max(highest), start) } else { (0.0, index + 1) };
        }
        Trouble { is_over: highest <= alarm, ..trouble }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Key;

    /// `count` attempts before, and as many after at ten a second, failing independently.
    fn judge(run: u32, count: u64, before: f64, after: impl Fn(f64) -> f64) -> Recovered {
        let (mut recovery, mut draws) = (Recovery::default(), Key::new(9, run).draws());
        for n in 0..count {
            let since = Span::millis(100 * n);
            recovery.before.record(draws.unit() < before);
            recovery.record_after(since, draws.unit() < after(since.as_secs()));
        }
        recovery.judge()
    }

    #[test]
    fn a_harmless_event_recovers_at_once() {
        for (count, failing) in [(300, 0.0), (2000, 0.01), (3000, 0.1), (8000, 0.5)] {
            let at_once = |run: &u32| {
                judge(*run, count, failing, |_| failing) == Recovered::After(Span::ZERO)
            };
            let recovered = (0..500).filter(at_once).count();
            assert!(recovered >= 495, "{recovered} of 500 at {failing}");
        }
    }

    #[test]
    fn a_lasting_drop_of_ten_points_never_recovers() {
        for (count, failing) in [(30, 0.0), (300, 0.0), (2000, 0.01), (500, 0.1), (8000, 0.5)] {
            for run in 0..500 {
                let verdict = judge(run, count, failing, |_| failing + 0.1);
                assert!(!matches!(verdict, Recovered::After(_)), "run {run} at {failing}");
                assert!(
                    count < 2000 || matches!(verdict, Recovered::Never(_)),
                    "run {run} at {failing}"
                );
            }
        }
    }

    #[test]
    fn recovery_dates_from_the_last_relapse() {
        let bad = |at: f64| at < 30.0 || (200.0..220.0).contains(&at);
        let verdict = judge(1, 5000, 0.0, |at| if bad(at) { 1.0 } else { 0.0 });
        assert_eq!(verdict, Recovered::After(Span::millis(219_900)));
    }

    #[test]
    fn a_herd_that_keeps_returning_has_not_recovered_wherever_the_run_ends() {
        for count in (3000..6000).step_by(250) {
            let verdict = judge(1, count, 0.0, |at| if at % 100.0 < 10.0 { 1.0 } else { 0.0 });
            assert!(matches!(verdict, Recovered::Never(_)), "{count}");
        }
    }

    #[test]
    fn a_long_calm_hides_no_small_drop_at_the_end() {
        for run in 0..100 {
            let verdict = judge(run, 30_000, 0.0, |at| if at > 2400.0 { 0.03 } else { 0.0 });
            assert!(!matches!(verdict, Recovered::After(_)), "run {run}");
        }
    }

    #[test]
    fn two_in_a_hundred_that_fail_for_good_where_none_did_hardly_ever_recover() {
        let recovers = |run: &u32| matches!(judge(*run, 2000, 0.0, |_| 0.02), Recovered::After(_));
        let recovered = (0..500).filter(recovers).count();
        assert!(recovered <= 15, "{recovered} of 500");
    }

    #[test]
    fn a_small_drop_that_has_just_passed_is_not_lost() {
        for run in 0..100 {
            let verdict = judge(run, 30_000, 0.0, |at| if at < 2400.0 { 0.03 } else { 0.0 });
            assert!(!matches!(verdict, Recovered::Never(_)), "run {run}");
        }
    }

    #[test]
    fn a_share_that_still_climbs_is_not_lost() {
        let verdict = judge(1, 5000, 0.0, |at| 1.0 - at / 800.0);
        assert_eq!(verdict, Recovered::Unknown(Doubt::RunEnds { more: None }));
    }

    #[test]
    fn a_calm_that_is_too_short_for_a_proof_is_not_lost_for_its_usual_failures() {
        for run in 0..100 {
            let verdict = judge(run, 1000, 0.05, |at| if at < 90.0 { 1.0 } else { 0.05 });
            assert!(!matches!(verdict, Recovered::Never(_)), "run {run}");
        }
    }

    #[test]
    fn a_handful_of_attempts_proves_nothing() {
        assert_eq!(judge(1, 20, 0.0, |_| 0.0), Recovered::Unknown(Doubt::FewAttempts));
    }
}
