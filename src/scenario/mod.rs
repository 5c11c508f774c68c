//! Scenario files: a document that overrides and presets edit, and that becomes a typed plan.
//!
//! ```text
//! text ─▶ tree ─▶ (--set, variant, presets) ─▶ resolve ─▶ build ─▶ validate ─▶ changes ─▶ Variant
//! ```

mod build;
mod changes;
mod curve;
mod defaults;
mod demand;
mod effort;
mod error;
pub(crate) mod export;
mod files;
#[cfg(feature = "page")]
mod flags;
mod hangs;
mod idle;
pub(crate) mod input;
mod paths;
mod plan;
pub(crate) mod policy;
mod presets;
mod publications;
mod resolve;
mod revisions;
mod roster;
#[cfg(feature = "cli")]
pub(crate) mod schema;
mod sections;
mod shortcuts;
#[cfg(feature = "page")]
pub(crate) mod sweep;
pub(crate) mod thousands;
mod topology;
mod tree;
mod validate;
mod values;
mod warnings;
mod work;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::ids::{ControllerId, FleetId, QueueId, SourceId};
use crate::metrics::{Check, MetricId, Unit};
use crate::pacing::{Backup, BreakerScope, Policy};
pub(crate) use curve::{Curve, Load};
pub use error::Error;
#[cfg(feature = "cli")]
pub(crate) use error::listed;
pub(crate) use error::{quoted, suggestion};
use files::Files;
pub(crate) use files::input_bytes;
pub(crate) use idle::idle_keys;
pub(crate) use paths::{Setting, by_ending};
pub(crate) use plan::*;
pub(crate) use publications::Publications;
use resolve::Resolved;
pub(crate) use revisions::{Begun, Stack};
pub(crate) use roster::number_keys;
pub(crate) use sections::{Section, metric_finder};
pub(crate) use topology::{Calling, Edge, Group, applies};
use tree::{Layer, Node, Value};
pub(crate) use values::grouped;

pub(crate) const FORMAT_VERSION: i64 = 1;
pub(crate) const BASELINE: &str = "baseline";
pub(crate) const MOST_ROWS: u64 = 1_000_000;
const MOST_INSTANCES: u32 = 50_000_000;
pub(crate) const MOST_BYTES: u64 = 1 << 20;
const MOST_METRICS: usize = 30_000;
const MOST_CHECKS: usize = 1000;
const MOST_HEADLINES: usize = 12;
/// Of all the variants of one file, resolved.
const MOST_VARIANT_BYTES: u64 = 200_000_000;

/// A scenario file: a baseline, and variants that are merged over it.
#[derive(Clone)]
pub(crate) struct Document {
    file: PathBuf,
    baseline: Node,
    variants: Vec<(String, Node)>,
    files: Arc<Files>,
}

/// A variant that is ready to run.
#[derive(Debug)]
pub(crate) struct Variant {
    pub(crate) name: String,
    pub(crate) plan: Plan,
    pub(crate) metrics: Arc<[MetricId]>,
    pub(crate) checks: Vec<Check>,
    pub(crate) headline: Vec<MetricId>,
    pub(crate) warnings: Vec<String>,
    /// Of the keys that may have no effect; [`idle_keys`] turns those of all variants into warnings.
    verdicts: Vec<idle::Verdict>,
    /// With every default and preset filled in.
    pub(crate) written: toml::Table,
    /// What was read of its files and those of the variants before it, in words.
    #[cfg_attr(not(feature = "cli"), expect(dead_code, reason = "only the program tells of them"))]
    pub(crate) digests: Vec<String>,
    /// The inventories and logs that it reads: where `written` names each, and where it is.
    inputs: Vec<(Vec<String>, PathBuf)>,
}

impl Variant {
    /// A key that does nothing against the modelled source may well act against a real one.
    #[cfg(feature = "drive")]
    pub(crate) fn for_real_servers(self) -> Self {
        Self { verdicts: Vec::new(), ..self }
    }

    /// Roughly what it takes in memory, as a plan, as a document and in the stored scenario.
    pub(crate) fn bytes(&self) -> u64 {
        let copies = 14 + 2 * self.plan.revised().count();
        (copies * self.written.to_string().len() + size_of_val(&*self.metrics)) as u64
    }
}

impl Document {
    pub(crate) fn read(file: &Path) -> Result<Self, Error> {
        Self::parse(file, &input::read_text(file, MOST_BYTES)?)
    }

    /// `file` names it in errors, and the paths in it are relative to that.
    pub(crate) fn parse(file: &Path, text: &str) -> Result<Self, Error> {
        if text.len() as u64 > MOST_BYTES {
            return Err(Error::new("a scenario can be at most 1 MB"));
        }
        let mut baseline = Node::parse(&file.display().to_string(), text)?;
        // Before all else, since a later format's keys would only confuse.
        refuse_if_newer(&baseline)?;
        let section = baseline.table_mut().and_then(|table| table.shift_remove("variant"));
        let variants = section.map_or(Ok(Vec::new()), variants)?;
        Ok(Self {
            file: file.to_owned(),
            baseline,
            variants,
            files: Arc::new(Files::new(u64::MAX)),
        })
    }

    /// Refuses inventories and logs that need more memory than this, while it reads them.
    pub(crate) fn within(self, most_bytes: u64) -> Self {
        Self { files: Arc::new(Files::new(most_bytes)), ..self }
    }

    /// Another scenario, which need not read again the files that this one has read.
    #[cfg(feature = "page")]
    pub(crate) fn sibling(&self, text: &str) -> Result<Self, Error> {
        Ok(Self { files: self.files.clone(), ..Self::parse(&self.file, text)? })
    }

    /// Changes the baseline. A variant's own value still wins.
    pub(crate) fn set(&mut self, setting: &Setting) -> Result<(), Error> {
        setting.apply(&mut self.baseline, Layer::Set)
    }

    /// The baseline, and the variants that `include` picks.
    pub(crate) fn variants(&self, include: impl Fn(&str) -> bool) -> Result<Vec<Variant>, Error> {
        let mut variants = vec![self.finish(BASELINE, self.baseline.clone(), None)?];
        let included = self.variants.iter().filter(|(name, _)| include(name));
        let most = MOST_VARIANT_BYTES / variants[0].bytes();
        if let Some((_, node)) = included.clone().nth(most as usize) {
            let cause = format!("a scenario of this size can have {} variants", grouped(most));
            return Err(node.error(cause).help("pick some with --only".to_owned()));
        }
        for (name, changes) in included {
            let mut document = self.baseline.clone();
            document.merge(changes.clone());
            variants.push(
                self.finish(name, document, variants.first())
                    .map_err(|error| error.in_variant(name))?,
            );
        }
        Ok(variants)
    }

    /// The baseline with some settings changed.
    #[cfg(any(test, feature = "page"))]
    pub(crate) fn with(&self, name: &str, settings: &[Setting]) -> Result<Variant, Error> {
        let mut document = self.baseline.clone();
        settings.iter().try_for_each(|setting| setting.apply(&mut document, Layer::Variant))?;
        self.finish(name, document, None)
    }

    fn plan(&self, mut document: Node) -> Result<(Plan, Resolved), Error> {
        presets::expand(&mut document);
        let mut resolved = resolve::resolve(&document, &self.file, &self.files)?;
        let plan = build::build(&mut resolved, &self.file, &self.files)?;
        validate::entities(&plan, &resolved.written)?;
        Ok((plan, resolved))
    }

    fn finish(
        &self,
        name: &str,
        document: Node,
        baseline: Option<&Variant>,
    ) -> Result<Variant, Error> {
        let (mut plan, mut resolved) = self.plan(document.clone())?;
        let revised =
            changes::revise(&mut plan, (&document, &resolved.written), |it| self.plan(it))?;
        build::complete(&mut plan);
        validate::events(&plan, &resolved.written)?;
        let own_metrics = plan.metrics();
        if own_metrics.len() > MOST_METRICS {
            let [count, most] = [own_metrics.len(), MOST_METRICS].map(|n| grouped(n as u64));
            let cause = format!("this scenario has {count} metrics; the limit is {most}");
            return Err(
                Error::new(cause).help("use fewer sources, events or priorities".to_owned())
            );
        }
        let same =
            baseline.map(|baseline| &baseline.metrics).filter(|metrics| ***metrics == *own_metrics);
        let metrics = same.cloned().unwrap_or_else(|| own_metrics.into());
        let checks = checks(&resolved.written, &metrics, baseline)?;
        let mut warnings = indexmap::IndexSet::<String>::from_iter(resolved.warnings);
        warnings.extend(revised.iter().flat_map(|own| own.warnings.iter().cloned()));
        warnings.extend(checks.iter().filter_map(doubtful_bound));
        warnings.extend(warnings::warnings(&plan));
        let verdicts = idle::verdicts(&plan, (&resolved.written, &revised), baseline.is_some());
        if !revised.is_empty() {
            let others: Vec<_> = revised.iter().map(|own| Some(&own.written)).collect();
            changes::leave_unsaid(&mut resolved.written, Some(&document), &others);
        }
        Ok(Variant {
            name: name.to_owned(),
            checks,
            headline: headline(&resolved.written, &metrics, baseline)?,
            warnings: warnings.into_iter().collect(),
            verdicts,
            digests: self.files.digests(),
            inputs: export::inputs(&resolved.written, &self.file),
            written: resolved.written.to_toml().try_into().unwrap_or_default(),
            metrics,
            plan,
        })
    }
}

fn refuse_if_newer(top: &Node) -> Result<(), Error> {
    match top.get("version") {
        Some(node @ Node { value: Value::Integer(version), .. }) if *version > FORMAT_VERSION => {
            let cause = format!("this scenario has format version {version}");
            let cause = format!("{cause}; this fleetsim reads up to version {FORMAT_VERSION}");
            Err(node.error(cause).help("install a newer fleetsim".to_owned()))
        }
        _ => Ok(()),
    }
}

fn variants(section: Node) -> Result<Vec<(String, Node)>, Error> {
    let misshapen =
        |node: &Node| node.error("a variant is a table with a name: write [variant.NAME]");
    let entries = section.table().ok_or_else(|| misshapen(&section))?;
    let variant = |(name, node): (&String, &Node)| {
        if node.table().is_none() {
            return Err(misshapen(node));
        }
        if name == BASELINE
            || name.trim().is_empty()
            || name.len() > 300
            || name.contains(char::is_control)
        {
            return Err(node.error(format!("a variant cannot be named {}", quoted(name))));
        }
        let mut changes = node.clone();
        changes.move_to(Layer::Variant);
        Ok((name.clone(), changes))
    };
    entries.iter().map(variant).collect()
}

/// Where a variant lacks the metric of an inherited check, or has two that end alike, the check
/// keeps the baseline's meaning.
fn checks(
    written: &Node,
    metrics: &[MetricId],
    baseline: Option<&Variant>,
) -> Result<Vec<Check>, Error> {
    let Some(Value::List(items)) = written.get("checks").map(|node| &node.value) else {
        return Ok(Vec::new());
    };
    if let Some(item) = items.get(MOST_CHECKS) {
        return Err(item.error(format!("there can be at most {MOST_CHECKS} checks")));
    }
    let find = metric_finder(metrics);
    let check = |item: &Node| {
        let text = item.spelling().unwrap_or_default();

        let inherited = || baseline?.checks.iter().find(|check| check.text == text.trim()).cloned();
        Check::parse(&text, &find).or_else(|why| inherited().ok_or_else(|| item.error(why)))
    };
    items.iter().map(check).collect()
}

/// Only the baseline's leads the results, so a variant need not have its metrics.
fn headline(
    written: &Node,
    metrics: &[MetricId],
    baseline: Option<&Variant>,
) -> Result<Vec<MetricId>, Error> {
    let Some(Value::List(items)) = written.get("headline").map(|node| &node.value) else {
        return Ok(Vec::new());
    };
    if let Some(item) =
        items.iter().find(|item| baseline.is_some() && item.origin.layer == Layer::Variant)
    {
        return Err(
            item.error("the `headline` is that of all variants: give it at the top of the file")
        );
    } else if let Some(item) = items.get(MOST_HEADLINES) {
        return Err(item.error(format!("a headline can have at most {MOST_HEADLINES} metrics")));
    }
    let find = metric_finder(metrics);
    let metric = |item: &Node| {
        find(item.spelling().unwrap_or_default().trim()).map_err(|why| item.error(why))
    };
    items.iter().filter(|_| baseline.is_none()).map(metric).collect()
}

/// A share is at most 1, so its point can only be a decimal one.
fn doubtful_bound(check: &Check) -> Option<String> {
    let is_share = matches!(check.metric.definition().unit, Unit::Share | Unit::YesNo);
    let bound = check.text.rsplit(['<', '>', '=']).next().filter(|_| !is_share)?;
    thousands::warning(&format!("the check {}", quoted(&check.text)), bound)
}
