//! Lines that always stand, as that of a batch's spare workers does. In a sum they would hide a real pile.

/// The least and the most that each of a watch's backlogs was before the event.
#[derive(Default)]
pub(super) struct Standing(Vec<(u64, u64)>);

impl Standing {
    pub(super) fn note(&mut self, levels: &[u64]) {
        self.0.resize(levels.len(), (u64::MAX, 0));
        for ((least, most), level) in self.0.iter_mut().zip(levels) {
            (*least, *most) = (*level.min(least), *level.max(most));
        }
    }

    /// How much of each to leave out: its least, if it never fell a tenth below its most.
    pub(super) fn floors(&self) -> impl Iterator<Item = u64> {
        self.0.iter().map(|&(least, most)| if least >= most - most / 10 { least } else { 0 })
    }
}
