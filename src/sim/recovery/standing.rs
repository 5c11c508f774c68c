//! Lines that stand with no event: that of a batch's spare workers, or a preloaded queue. In a sum they
//! would hide a real pile, so each counts only above a floor.

use super::Level;
use crate::height::Height;
use crate::metrics::fall;
use crate::scenario::Target;

/// A line for each of a watch's backlogs.
#[derive(Default)]
pub(super) struct Standing(Vec<Line>);

#[derive(Clone, Default)]
struct Line {
    /// The least and the most that it was before the event, and its latest samples.
    range: Option<(u64, u64)>,
    recent: Vec<u64>,
    floor: u64,
    /// Its floor is the lowest that it has been.
    drains: bool,
}

impl Line {
    /// Its least, if it never fell a tenth below its most.
    fn firm_floor(&self) -> u64 {
        self.range.filter(|(least, most)| *least >= most - most / 10).map_or(0, |it| it.0)
    }

    fn fell_beyond_chance(&self) -> bool {
        self.recent.first().is_some_and(|first| fall(&self.recent) > 10 + 4 * first.isqrt())
    }
}

impl Standing {
    pub(super) fn note(&mut self, levels: &[u64], is_recent: bool) {
        self.0.resize(levels.len(), Line::default());
        for (line, &level) in self.0.iter_mut().zip(levels) {
            let (least, most) = line.range.unwrap_or((level, level));
            line.range = Some((level.min(least), level.max(most)));
            line.recent.extend(is_recent.then_some(level));
        }
    }

    /// The event begins. Gives the sum of the firm floors, and at each recent sample that of the rest.
    pub(super) fn settle(&mut self, levels: &[Level]) -> (u64, Vec<u64>) {
        let (mut firm, mut sinking) = (0, Vec::new());
        for (line, level) in self.0.iter_mut().zip(levels) {
            // An event can empty any other line, which then rightly fills again.
            line.drains = matches!(level, Level::Backlog(Target::Queue(_)) | Level::Priority(..))
                && line.fell_beyond_chance();
            line.floor = if line.drains { u64::MAX } else { line.firm_floor() };
            let recent = std::mem::take(&mut line.recent);
            if line.drains {
                sinking.resize(recent.len(), 0);
                for (sum, sample) in sinking.iter_mut().zip(recent) {
                    line.floor = line.floor.min(sample);
                    *sum += line.floor;
                }
            } else {
                firm += line.floor;
            }
        }
        (firm, sinking)
    }

    /// How far the backlog at this place stands above its floor.
    pub(super) fn excess(&mut self, place: usize, height: Height) -> Height {
        let Some(line) = self.0.get_mut(place) else { return height };
        let excess = height.above(line.floor);
        if line.drains {
            line.floor = line.floor.min(height.now);
        }
        excess
    }
}
