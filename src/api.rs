//! The public face of the simulator: load a scenario, run it, and look up a metric or draw it.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use crate::experiment::{self, Limits, Runner};
use crate::metrics::MetricId;
use crate::pacing::Client;
use crate::report::{self, Chart};
use crate::results::{self, Estimate, Shard, ShownReplication};
use crate::scenario::{
    Document, Error, Setting, Variant, export, metric_finder, policy, quoted, suggestion,
};

/// A scenario with its variants, known to be valid.
#[derive(Clone)]
pub struct Scenario {
    document: Document,
    variants: Arc<[Variant]>,
}

impl Scenario {
    /// Reads a scenario file.
    ///
    /// # Errors
    /// If it, or a file that it names, cannot be read or has a mistake.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::checked(Document::read(path.as_ref())?.within(Limits::default().bytes))
    }

    /// Reads a scenario from its text. The paths in it are relative to the working directory.
    ///
    /// # Errors
    /// As for [`load`](Self::load).
    pub fn parse(text: &str) -> Result<Self, Error> {
        Self::checked(Document::parse(Path::new("scenario"), text)?.within(Limits::default().bytes))
    }

    fn checked(document: Document) -> Result<Self, Error> {
        Ok(Self { variants: document.variants(|_| true)?.into(), document })
    }

    /// The scenario with one setting of its baseline changed, as `--set PATH=VALUE` changes it.
    ///
    /// # Errors
    /// If there is no such setting, or the value makes the scenario invalid.
    pub fn with(&self, path: &str, value: &str) -> Result<Self, Error> {
        let mut document = self.document.clone();
        document.set(&Setting {
            flag: "setting",
            path: path.to_owned(),
            value: value.to_owned(),
        })?;
        Self::checked(document)
    }

    /// The client that a controller of the baseline runs, for a service to run as well.
    ///
    /// # Errors
    /// If there is no controller of that name.
    pub fn client<W>(&self, controller: &str) -> Result<Client<W>, Error> {
        let plan = &self.variants[0].plan;
        let names = plan.controllers.iter().map(|own| own.name.as_str());
        let unknown = || {
            Error::new(format!("there is no controller {}", quoted(controller)))
                .help(suggestion(controller, names))
        };
        let own = plan.controllers.iter().find(|own| own.name == controller);
        Ok(Client::new(own.ok_or_else(unknown)?.call.policy.clone()))
    }

    /// Runs every replication of every variant on the current rayon pool. It writes no file.
    ///
    /// # Errors
    /// If a run passes 10 billion requests or half of the available memory, or loops without
    /// time advancing.
    pub fn run(&self) -> Result<Results, Error> {
        let runner = Runner::silent(Limits::default());
        let found = runner.run(&self.variants, Some(ShownReplication::Number(1)), Shard::WHOLE)?;
        let mut results = experiment::results(&self.variants, found);
        // There is no folder with copies of the input files.
        results.scenario = export::as_written(&self.variants);
        Ok(Results(results))
    }
}

impl fmt::Debug for Scenario {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scenario").finish_non_exhaustive()
    }
}

impl<W> Client<W> {
    /// Reads the keys of a controller's table that say how it calls: `preset`, `timeout`,
    /// `deadline`, `retry`, `pace`, `breaker` and `backup`. When a cycle begins is up to you.
    /// [`Scenario::client`] takes them from a whole scenario.
    ///
    /// # Errors
    /// If the text has a mistake, or any other key.
    pub fn from_toml(text: &str) -> Result<Self, Error> {
        policy::read(text).map(Self::new)
    }
}

/// What a scenario that has run found: its metrics, its charts and its report.
#[derive(Clone)]
pub struct Results(results::ResultSet);

impl Results {
    /// One metric of one variant. The first variant is `"baseline"`, and a metric's name may be
    /// shortened to an ending, such as `"peak_rps"`.
    ///
    /// # Errors
    /// If there is no such variant or metric, or the ending fits several alike.
    pub fn metric(&self, variant: &str, name: &str) -> Result<Metric, Error> {
        let variant = self.variant(variant)?;
        Ok(Metric::of(variant, &metric_finder(&variant.metrics)(name)?))
    }

    /// Every metric of one variant, with its full name.
    ///
    /// # Errors
    /// If there is no such variant.
    pub fn metrics(&self, variant: &str) -> Result<Vec<(String, Metric)>, Error> {
        let variant = self.variant(variant)?;
        Ok(variant.metrics.iter().map(|id| (id.to_string(), Metric::of(variant, id))).collect())
    }

    fn variant(&self, name: &str) -> Result<&results::VariantResults, Error> {
        let names = self.0.variants.iter().map(|own| own.name.as_str());
        let unknown = || {
            Error::new(format!("there is no variant {}", quoted(name)))
                .help(suggestion(name, names))
        };
        self.0.variants.iter().find(|own| own.name == name).ok_or_else(unknown)
    }

    /// Whether all of the baseline's checks hold.
    pub fn passed(&self) -> bool {
        self.0.passes()
    }

    /// The charts that `fleetsim run` draws, the most telling first. Which there are depends on
    /// what happened. Those over time show the first replication.
    ///
    /// ```
    /// let scenario = fleetsim::Scenario::parse(r#"
    ///     duration = "10m"
    ///     fleet.agents.size = 100
    ///     source.api = {}
    ///     controller.poll.interval = "1m"
    /// "#)?;
    /// let results = scenario.run()?;
    /// let load = &results.charts()[0];
    /// assert_eq!((load.name(), load.title()), ("load", "Load on api"));
    /// assert!(load.svg().starts_with("<svg"));
    /// assert!(results.html_report().contains(load.svg()));
    /// # Ok::<(), fleetsim::Error>(())
    /// ```
    pub fn charts(&self) -> Vec<Chart> {
        report::charts(&self.0)
    }

    /// The verdicts, findings, [charts](Self::charts) and tables, as one page that needs no other
    /// file and runs no script.
    pub fn html_report(&self) -> String {
        report::html(&self.0, &self.charts())
    }
}

impl fmt::Debug for Results {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Results").finish_non_exhaustive()
    }
}

/// A metric over the replications of a variant.
#[derive(Clone, Debug)]
pub struct Metric {
    values: Vec<Option<f64>>,
    estimate: Option<Estimate>,
    is_cut_off: bool,
}

impl Metric {
    fn of(variant: &results::VariantResults, id: &MetricId) -> Self {
        let is_cut_off = variant.cut_off(id) > 0;
        Self { values: variant.values(id), estimate: variant.estimate(id), is_cut_off }
    }

    /// Its value in each replication; none where it has no value, as a latency without a success.
    pub fn values(&self) -> &[Option<f64>] {
        &self.values
    }

    /// The mean over the replications that have a value.
    pub fn mean(&self) -> Option<f64> {
        self.estimate.map(|estimate| estimate.mean)
    }

    /// The 95% interval of that mean; none from fewer than two values.
    pub fn interval(&self) -> Option<(f64, f64)> {
        self.estimate?.interval
    }

    /// Whether the end of the run cut it off in some replication. The mean is then only a lower
    /// bound, and where there is none, a longer run might give one.
    pub fn is_lower_bound(&self) -> bool {
        self.is_cut_off
    }
}
