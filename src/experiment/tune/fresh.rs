//! Trials that end when their verdict is certain, and the test of an answer on unused seeds.

use crate::experiment::Runner;
use crate::results::{VariantResults, verdict};
use crate::scenario::{Document, Error, Plan, Setting, Variant};

/// The share of replications in which an answer may fail.
const TOLERATED: f64 = 0.1;
/// A value that fails that often survives so many once in 550 times. Several values get a try.
pub(super) const FRESH_REPLICATIONS: u32 = 60;
/// Enough to tell a failure rate of 5% from one of 10%.
const REPLICATIONS_OF_A_SECOND_CHANCE: u32 = 200;
/// A trial that is lost still gives a chart its point, with an interval.
const FEWEST_REPLICATIONS: usize = 3;

/// Whether so many replications have failed that the rest could not even make it nearly hold.
pub(super) fn is_lost(variant: &Variant, found: &VariantResults) -> bool {
    let tolerated = TOLERATED * f64::from(variant.plan.replications);
    found.replications.len() >= FEWEST_REPLICATIONS
        && found.replications_refuted() as f64 > tolerated
}

pub(super) fn nearly_held(held: usize, of: usize) -> bool {
    (of - held) as f64 <= TOLERATED * of as f64
}

/// Deals out seeds that no search has had.
pub(super) struct Fresh<'a> {
    runner: &'a Runner<'a>,
    document: &'a Document,
    seed: u64,
    /// As written.
    replications: u32,
}

pub(super) struct Test {
    pub(super) seed: u64,
    /// Its seed and its replications.
    pub(super) settings: Vec<Setting>,
    pub(super) found: VariantResults,
    /// In how many every check held.
    pub(super) held: usize,
    pub(super) passed: bool,
}

impl<'a> Fresh<'a> {
    pub(super) fn new(runner: &'a Runner<'a>, document: &'a Document, plan: &Plan) -> Self {
        Self { runner, document, seed: plan.seed as u64, replications: plan.replications }
    }

    /// The checks must hold in every replication.
    pub(super) fn test(&mut self, settings: &[Setting]) -> Result<Test, Error> {
        self.run(settings, FRESH_REPLICATIONS)
    }

    /// For what nearly held, where a rare failure may be beyond the settings' reach. A longer test
    /// must show that it is rare.
    pub(super) fn second_chance(&mut self, settings: &[Setting]) -> Result<Test, Error> {
        let test = self.run(settings, REPLICATIONS_OF_A_SECOND_CHANCE)?;
        let at_most = verdict::failure_rate_at_most(test.held, test.found.replications.len());
        Ok(Test { passed: at_most <= TOLERATED, ..test })
    }

    fn run(&mut self, own: &[Setting], least: u32) -> Result<Test, Error> {
        self.seed = self.seed.wrapping_add(1);
        let settings = vec![
            Setting::new("--seed", "seed", self.seed),
            Setting::new("--replications", "replications", self.replications.max(least)),
        ];
        let variant = self.document.with(&Setting::spelled(own), &[&settings, own].concat())?;
        let found = self.runner.run_until(&[variant], is_lost)?.swap_remove(0);
        self.runner.go_on()?;
        let held = if found.means_would_hold(self.replications) {
            found.replications_that_hold()
        } else {
            0
        };
        Ok(Test {
            seed: self.seed,
            settings,
            passed: held == found.replications.len(),
            held,
            found,
        })
    }
}

impl Test {
    pub(super) fn nearly_held(&self) -> bool {
        nearly_held(self.held, self.found.replications.len())
    }
}
