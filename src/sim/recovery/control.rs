//! A watch against the same one in a run without the event: what trouble would have come anyway.

use super::watch::Watch;
use crate::metrics::{Drain, Harm, Outlook, Recovered, is_much_the_same};
use crate::time::{Span, Time};

impl Watch {
    /// Whether its trouble may be none of the event's doing.
    pub(super) fn needs_control(&self, end: Time) -> bool {
        let is_odd = |it: &&Drain| {
            it.late_trouble().is_some()
                || it.may_be_usual()
                || it.lingers()
                || it.outlook() == Outlook::Stuck
        };
        self.harm(end).is_some()
            || self.lacks_usual()
            || self.standstill.is_long()
            || self.speed.slow_until().is_some()
            || self.seems_back().is_some_and(|(back, usual)| self.tail.above(back, usual).is_some())
            || !self.stalled_for.is_zero()
            || self.attempts.has_trouble()
            || self.blames_attempts()
            || self.drains().iter().any(is_odd)
            || self.backlogs.1.has_trouble()
                && !(self.is_steady && self.backlogs.1.ended_beyond_chance())
            || self.streams.1.has_trouble()
            || self.retry_waits.1.outlook() > self.backlogs.1.outlook()
    }

    /// The failures of a few attempts raise no alarm, and may yet set the time of the return.
    fn blames_attempts(&self) -> bool {
        let told = self.judge(&self.attempts, self.deciding.unwrap_or_default());
        matches!(told, Recovered::After(time) if !time.is_zero())
    }

    /// As a fleet does that boots during the event.
    fn lacks_usual(&self) -> bool {
        self.is_partial && self.attempts.lacks_usual()
    }

    /// What has not come back, whoever is to blame, and even if a backlog still drains.
    fn harm(&self, end: Time) -> Option<Harm> {
        let attempts = self.judge(&self.attempts, self.deciding.unwrap_or_default());
        self.verdict(end, |_| false).harm().or(attempts.harm())
    }

    /// By the same watch in a run without the event. The two share their draws, so they mostly have the
    /// very same trouble once the event is forgotten.
    pub(super) fn discount(&mut self, control: &mut Self, end: Time) {
        if self.lacks_usual()
            && let Some(usual) = self.attempts.borrow_usual(&mut control.attempts)
        {
            [&mut self.latest, &mut control.latest].into_iter().for_each(|it| it.add_before(usual));
        }
        let (collapsed, ends_alike) =
            (self.collapses(), self.attempts.ends_like(&control.attempts));
        let may_be_chance = ends_alike && self.attempts.is_last_trouble_slight(&control.attempts);
        self.attempts.discount(&control.attempts);
        self.latest.discount(&control.latest);
        for (own, usual) in self.drains_mut().into_iter().zip(control.drains()) {
            own.1.discount(usual);
        }
        self.standstill.hold_against(&control.standstill);
        self.tail.hold_against(&control.tail);
        self.speed.hold_against(&control.speed);
        for (caller, (hung, _)) in &mut self.hung {
            *hung = hung.saturating_sub(control.hung.get(caller).map_or(0, |usual| usual.0));
        }
        if is_much_the_same(self.stalled_for.0, control.stalled_for.0) {
            self.stalled_for = Span::ZERO;
        }
        let is_long_after = |began: Option<Span>| began > Some(self.length);
        let of_drain = |(own, usual): (&Drain, &Drain)| {
            let lasts = |it: &Drain| !matches!(it.outlook(), Outlook::BackAfter(_));
            lasts(own) && lasts(usual) || is_long_after(own.late_trouble()) && usual.has_trouble()
        };
        self.has_trouble_anyway = match (self.harm(end), control.harm(end)) {
            (Some(Harm::Hung), _) => false,
            // Lesser trouble does not explain it, unless only leaving that out made it seem one.
            (Some(Harm::Collapse), _) => control.collapses() || !collapsed,
            (Some(_), Some(_)) => true,
            (Some(Harm::Failures), _) if ends_alike => true,
            _ => {
                is_long_after(self.attempts.late_trouble())
                    && (control.attempts.has_trouble() || may_be_chance)
                    || self.drains().into_iter().zip(control.drains()).any(of_drain)
            }
        };
    }

    fn collapses(&self) -> bool {
        self.ends_stalled
            || [&self.attempts, &self.latest]
                .iter()
                .any(|it| it.judge().harm() == Some(Harm::Collapse))
    }
}
