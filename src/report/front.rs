//! What both reports open with, so that a reviewer knows what was modelled, what was compared and what to do.

use super::caveats::caveats;
use super::choice::Choice;
use super::design::Design;
use super::headline::MetricIndex;
use super::table::TextTable;
use super::words::{full_stop, plain};
use super::{Chart, agreement, answer, findings, verdicts};
use crate::results::ResultSet;

const MOST_FINDINGS: usize = 5;
const MOST_MERGED: usize = 2;

const ASSUMPTION: &str = "The simulation leaves out bandwidth, the content of requests, and any fault that is not named here.";

pub(super) struct Front<'a> {
    /// The one to act on comes first.
    pub(super) verdicts: Vec<String>,
    /// What they rest on.
    pub(super) evidence: Vec<TextTable>,
    pub(super) remarks: Vec<String>,
    pub(super) system: Option<&'a Chart>,
    /// The others, the most telling first.
    pub(super) charts: Vec<&'a Chart>,
    /// Each with its name.
    pub(super) variants: Vec<(String, String)>,
    pub(super) events: Vec<(String, String)>,
    pub(super) assumptions: String,
    pub(super) findings: Vec<String>,
    pub(super) further_findings: Vec<String>,
    /// One for each cause, with any more of its kind. The scenario's warnings come last.
    pub(super) caveats: Vec<(String, Vec<String>)>,
}

impl<'a> Front<'a> {
    pub(super) fn of(results: &ResultSet, charts: &'a [Chart]) -> Self {
        let (design, mut verdicts) = (Design::of(results), answer::sentences(results));
        // These are of many searches, and the runs that go with them are beside the point.
        let is_overview = results.answers.is_some() || results.margins.is_some();
        let mut findings =
            if is_overview { Vec::new() } else { findings(results).split_off(verdicts.len()) };
        let mut remarks = verdicts.split_off(verdicts.len().min(1));
        verdicts.extend(results.agreement.iter().map(agreement::verdict));
        verdicts.extend(Choice::of(results).map(|own| own.in_words(results)));
        verdicts.extend(verdicts::summary(results).filter(|_| !results.is_search()));
        remarks.extend(results.agreement.iter().flat_map(agreement::remarks));
        let evidence = [
            answer::table(results, usize::MAX).filter(|_| results.search.is_none()),
            results.agreement.as_ref().map(agreement::table),
            verdicts::table(results).filter(|_| !is_overview),
        ];
        let mut caveats = if is_overview {
            Vec::new()
        } else {
            caveats(results, &MetricIndex::of(results).in_full())
        };
        caveats.extend(
            Some(results.warnings.iter().map(|it| full_stop(&plain(it))).collect::<Vec<_>>())
                .filter(|all| !all.is_empty()),
        );
        let (system, charts): (Vec<_>, _) =
            charts.iter().partition(|chart| chart.name == Chart::SYSTEM);
        let runs = design.runs().filter(|_| results.margins.is_none());
        Self {
            verdicts,
            evidence: evidence.into_iter().flatten().collect(),
            remarks,
            system: system.first().copied(),
            charts,
            variants: design.variants(results),
            events: if results.margins.is_some() { Vec::new() } else { design.events() },
            assumptions: runs
                .into_iter()
                .chain([ASSUMPTION.to_owned()])
                .collect::<Vec<_>>()
                .join(" "),
            further_findings: findings.split_off(findings.len().min(MOST_FINDINGS)),
            findings,
            caveats: caveats.into_iter().map(merged).collect(),
        }
    }
}

fn merged(mut sentences: Vec<String>) -> (String, Vec<String>) {
    let more = sentences.split_off(sentences.len().min(MOST_MERGED));
    (sentences.join(" "), more)
}
