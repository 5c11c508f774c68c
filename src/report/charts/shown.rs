//! One source, caller or queue, as each variant's shown replication had it.

use super::finding;
use crate::metrics::{Detail, MetricId, Owner};
use crate::report::figure::{Figure, Ink, Panel};
use crate::report::names::{grid_note, short_name};
use crate::results::{ResultSet, VariantResults};

/// Any more panels and none could be read.
pub(super) const MOST_PANELS: usize = 24;
/// Any more lines in one panel and none could be followed.
const MOST_OVERLAID: usize = 6;
/// Of each kind, so that a generated scenario does not draw for minutes.
const MOST_SUBJECTS: usize = 16;

pub(super) struct Sample<'a, T> {
    pub(super) ink: Ink,
    pub(super) variant: &'a VariantResults,
    pub(super) detail: &'a Detail,
    pub(super) part: &'a T,
}

pub(super) struct Subject<'a, T> {
    pub(super) name: String,
    pub(super) shown: Vec<Sample<'a, T>>,
    /// Whether others of its kind have charts too.
    has_siblings: bool,
    owner: fn(&T) -> Owner,
    results: &'a ResultSet,
}

impl<'a, T> Subject<'a, T> {
    pub(super) fn all(
        results: &'a ResultSet,
        parts: fn(&Detail) -> &Vec<T>,
        owner: fn(&T) -> Owner,
    ) -> Vec<Self> {
        let mut subjects: Vec<Self> = Vec::new();

        let detailed = results.variants.iter().enumerate();
        let detailed =
            detailed.filter_map(|(at, it)| Some((Ink::Variant(at), it, it.detail.as_ref()?)));
        for (ink, variant, detail) in detailed.take(MOST_PANELS) {
            for part in parts(detail).iter().take(MOST_SUBJECTS) {
                let (own, shown) = (owner(part), Sample { ink, variant, detail, part });
                let name = own.part('-').map_or_else(
                    || own.name().to_string(),
                    |part| format!("{}-{part}", own.name()),
                );
                match subjects.iter_mut().find(|subject| subject.name == name) {
                    Some(subject) => subject.shown.push(shown),
                    None => subjects.push(Self {
                        name,
                        shown: vec![shown],
                        has_siblings: false,
                        owner,
                        results,
                    }),
                }
            }
        }
        let has_siblings = subjects.len() > 1;
        subjects.into_iter().take(MOST_SUBJECTS).map(|it| Self { has_siblings, ..it }).collect()
    }

    pub(super) fn any(&self, test: impl Fn(&T) -> bool) -> bool {
        self.shown.iter().any(|shown| test(shown.part))
    }

    /// A panel for each variant.
    pub(super) fn panels(
        &self,
        stem: &str,
        title: String,
        panel: impl Fn(&Sample<T>) -> Panel,
    ) -> Figure {
        let titled = |shown: &Sample<T>| match self.results.variants.len() {
            1 => panel(shown),
            _ => Panel {
                title: short_name(self.results, shown.variant),
                ink: Some(shown.ink),
                ..panel(shown)
            },
        };
        let name =
            if self.has_siblings { format!("{stem}-{}", self.name) } else { stem.to_owned() };
        let mut numbers: Vec<u32> = self.shown.iter().map(|it| it.detail.replication).collect();
        numbers.dedup();
        let mut note = match numbers.as_slice() {
            [number] => format!("replication {number}"),
            _ => "one replication of each".into(),
        };
        let variants = self.results.variants.len();
        if self.shown.len() < variants {
            note += &format!(", {} of {} variants", self.shown.len(), variants);
        }
        let (figure, metric) =
            (Figure::new(name, title, self.shown.iter().map(titled).collect()), self.metric(stem));
        let finding = metric.as_ref().and_then(|metric| self.finding(metric));
        Figure { metric, finding, ..figure }.noting(note).noting(grid_note(self.results))
    }

    fn metric(&self, stem: &str) -> Option<MetricId> {
        let (kind, owner) = (finding::metric_of(stem)?, (self.owner)(self.shown.first()?.part));
        Some(if stem == "cache" { Owner::Cache(owner.name().clone()) } else { owner }.metric(kind))
    }

    /// In the replications that are shown, so that it agrees with the picture.
    fn finding(&self, metric: &MetricId) -> Option<String> {
        let value = |own: &VariantResults| {
            own.shown_reading(metric).and_then(|it| Some((it.value?, it.is_cut_off)))
        };
        let variants = || self.shown.iter().map(|shown| shown.variant);
        finding::contrast(self.results, variants(), metric, value)
            .filter(|_| variants().filter_map(value).any(|it| it.0 > 0.0))
    }

    /// All variants in one panel, if they are few. Marks in a variant's ink stand for it.
    pub(super) fn overlaid(
        &self,
        stem: &str,
        title: String,
        panel: impl Fn(&Sample<T>) -> Panel,
    ) -> Figure {
        let mut figure = self.panels(stem, title, panel);
        let mut inks = self.shown.iter().map(|shown| shown.ink);
        let are_distinct = inks.all(|ink| (0..Ink::DISTINCT).any(|at| ink == Ink::Variant(at)));
        if let (2..=MOST_OVERLAID, true) = (figure.panels.len(), are_distinct) {
            let (x, y) = (figure.panels[0].x.clone(), figure.panels[0].y.clone());
            let mut marks = Vec::new();
            for mut panel in figure.panels {
                let own = panel.marks.iter_mut().find(|mark| Some(mark.ink) == panel.ink);
                let key = match panel.note.as_str() {
                    "" => panel.title,
                    note => format!("{} ({note})", panel.title),
                };
                own.into_iter().for_each(|mark| mark.key.clone_from(&key));
                // Shading that variants share would darken with each of them.
                let is_new = |mark: &_| !marks.contains(mark);
                panel.marks.retain(is_new);
                marks.extend(panel.marks);
            }
            marks.sort_by_key(|mark| !matches!(mark.ink, Ink::Event(_)));
            figure.panels = vec![Panel::new(x, y, marks)];
        }
        figure
    }
}
