//! The variants of `compare`: every combination of some files and the values of some settings.

use rayon::prelude::*;

use super::limits::{Limits, MOST_RUNS, admit_runs};
use crate::results::Dimension;
use crate::scenario::sweep::Scale;
use crate::scenario::{BASELINE, Document, Error, Setting, Variant, quoted, sweep};

const STEPS_UNLESS_GIVEN: usize = 11;

pub(crate) struct Grid {
    /// Several files are an axis too, the first, if any setting is varied.
    pub(crate) axes: Vec<Dimension>,
    /// The first is named `baseline`, as its scenario file needs.
    pub(crate) variants: Vec<Variant>,
    /// For each variant, its name in words and its place on each axis.
    pub(crate) points: Vec<(String, Vec<usize>)>,
}

impl Grid {
    /// Each of `files` comes with its name, and each of `varied` has a list or a range as its value.
    pub(crate) fn new(
        files: &[(String, Document)],
        varied: &[Setting],
        limits: Limits,
    ) -> Result<Self, Error> {
        let Some((_, first)) = files.first() else {
            return Err(Error::new("name a scenario file"));
        };
        let mut axes =
            axes(first, varied, |scale, low, high| scale.steps(low, high, STEPS_UNLESS_GIVEN))?;
        let variant = |number: usize| {
            let (mut rest, mut point) = (number, vec![0; axes.len()]);
            for (place, axis) in point.iter_mut().zip(&axes).rev() {
                (rest, *place) = (rest / axis.labels.len(), rest % axis.labels.len());
            }
            let chosen = |(axis, place): (&Dimension, &usize)| setting(axis, *place);
            let settings: Vec<Setting> = axes.iter().zip(&point).map(chosen).collect();
            let values =
                settings.iter().map(|setting| format!("{}={}", setting.path, setting.value));
            let name = (files.len() > 1)
                .then(|| files[rest].0.clone())
                .into_iter()
                .chain(values)
                .collect::<Vec<_>>()
                .join(" ");
            let variant =
                files[rest].1.with(if number == 0 { BASELINE } else { &name }, &settings)?;
            point.splice(..0, (files.len() > 1 && !axes.is_empty()).then_some(rest));
            Ok::<_, Error>((variant, (name, point)))
        };
        let count = axes
            .iter()
            .fold(files.len() as u64, |count, axis| count.saturating_mul(axis.labels.len() as u64));
        limits.admit_grid(count, &variant(0)?.0)?;
        // Collected whole, so that the error is the first one at any number of threads.
        let built: Vec<_> = (0..count as usize).into_par_iter().map(variant).collect();
        let (mut variants, points): (Vec<Variant>, _) =
            built.into_iter().collect::<Result<_, _>>()?;
        share_metrics(&mut variants);
        if files.len() > 1 {
            warn_of_other_names(&mut variants);
        }
        if files.len() > 1 && !axes.is_empty() {
            let labels = files.iter().map(|(name, _)| name.clone()).collect();
            axes.insert(0, Dimension { path: "file".into(), labels, numbers: None });
        }
        Ok(Self { axes, variants, points })
    }

    /// Whether the same `--vary` makes this grid again from the stored scenario of `document`.
    pub(crate) fn repeats_from_export(&self, document: &Document) -> bool {
        let first: Vec<Setting> = self.axes.iter().map(|axis| setting(axis, 0)).collect();
        let others = self
            .axes
            .iter()
            .flat_map(|axis| (1..axis.labels.len()).map(move |place| setting(axis, place)));
        document.export_follows(&first, &others.collect::<Vec<_>>())
    }
}

impl Limits {
    /// Before so many `variants` like the `first` are even built.
    fn admit_grid(self, variants: u64, first: &Variant) -> Result<(), Error> {
        admit_runs(variants.saturating_mul(first.plan.replications.into()))?;
        self.admit_bytes(variants * first.bytes(), "this grid", "use fewer values")
    }
}

pub(super) fn setting(axis: &Dimension, place: usize) -> Setting {
    Setting { flag: "--vary", path: axis.path.clone(), value: axis.labels[place].clone() }
}

fn share_metrics(variants: &mut [Variant]) {
    if let Some((first, others)) = variants.split_first_mut() {
        others
            .iter_mut()
            .filter(|other| other.metrics == first.metrics)
            .for_each(|other| other.metrics = first.metrics.clone());
    }
}

/// Metrics pair up by name, and files that were written apart may call one thing by two.
fn warn_of_other_names(variants: &mut [Variant]) {
    let parts = |variant: &Variant| -> Vec<String> {
        let plan = &variant.plan;
        let callers = plan.callers().filter(|caller| caller.controller.is_some());
        let callers = callers.map(|caller| plan.caller_path(caller));
        plan.targets().map(|target| plan.path(target)).chain(callers).collect()
    };
    let Some((first, others)) = variants.split_first_mut() else { return };
    let expected = parts(first);
    for other in others {
        let own = parts(other);
        let missing = expected.iter().filter(|part| !own.contains(part));
        let worded = |part| format!("there is no {part}, so its metrics are compared with nothing");
        other.warnings.extend(missing.map(worded));
    }
}

/// The values of a range that has no STEPS, between its ends.
type Filling = fn(Scale, f64, f64) -> Vec<String>;

pub(crate) fn axes(
    document: &Document,
    varied: &[Setting],
    fill: Filling,
) -> Result<Vec<Dimension>, Error> {
    let own = |(index, setting): (usize, &Setting)| {
        let is_same = |earlier: &Setting| document.same_setting(&earlier.path, &setting.path);
        let axis = match varied[..index].iter().any(is_same) {
            true => Err("this setting is varied twice".into()),
            false => axis(document, setting, fill),
        };
        axis.map_err(|why| Error::new(format!("{} {}: {why}", setting.flag, quoted(&setting.path))))
    };
    varied.iter().enumerate().map(own).collect()
}

fn axis(document: &Document, setting: &Setting, fill: Filling) -> Result<Dimension, String> {
    let Setting { path, value, .. } = setting;
    let mut labels = sweep::list(value);
    if let Some((low, rest)) = sweep::ends(value).filter(|_| labels.len() == 1) {
        let wrong =
            "in LO..HI:STEPS, STEPS counts the values: from 2 to the limit of 1,000,000 runs";
        let (high, steps) =
            rest.rsplit_once(':').map_or((rest, None), |(high, steps)| (high, Some(steps)));
        let count = |steps: &str| {
            steps
                .trim()
                .parse()
                .ok()
                .filter(|steps| (2..=MOST_RUNS as usize).contains(steps))
                .ok_or(wrong)
        };
        let (steps, scale) = (steps.map(count).transpose()?, document.scale(path, [low, high])?);
        let (low, high) = (scale.read(low)?, scale.read(high)?);
        labels =
            steps.map_or_else(|| fill(scale, low, high), |steps| scale.steps(low, high, steps));
    }
    let mut seen = std::collections::HashSet::new();
    if let Some(label) = labels.iter().find(|label| label.is_empty() || !seen.insert(*label)) {
        return Err(format!("the value {} is empty or given twice", quoted(label)));
    }
    let numbers =
        document.scale(path, [&labels[0], &labels[labels.len() - 1]]).ok().and_then(|scale| {
            let numbers = labels.iter().map(|label| Some(scale.plotted(scale.read(label).ok()?)));
            Some((scale.unit(), numbers.collect::<Option<_>>()?))
        });
    Ok(Dimension { path: path.clone(), labels, numbers })
}
