//! Verdicts in words, with how much they prove.

use super::table::TextTable;
use super::words::{self, NOTHING, plain};
use crate::metrics::Unit;
use crate::results::{CheckVerdict, ResultSet, VariantResults};
use crate::scenario::BASELINE;

pub(super) fn word(passed: bool) -> &'static str {
    if passed { "PASS" } else { "FAIL" }
}

/// Each check in each variant; none without checks.
pub(super) fn table(results: &ResultSet) -> Option<TextTable> {
    let mut checks: Vec<&str> = Vec::new();
    for check in results.variants.iter().flat_map(|variant| &variant.checks) {
        if !checks.contains(&check.text.as_str()) {
            checks.push(&check.text);
        }
    }
    let cells = |variant: &VariantResults| {
        let verdicts = variant.verdicts();
        let cell = |check: &&str| match verdicts.iter().find(|it| it.check.text == *check) {
            Some(verdict) => {
                let cut_off = match (verdict.cut_off, verdict.lowest) {
                    (_, Some(lowest)) if verdict.is_undecided => {
                        format!(", or {} if overdue cycles fail", words::share(lowest))
                    }
                    (count, _) if verdict.is_undecided => format!(", cut off in {count}"),
                    _ => String::new(),
                };
                format!("{} {}{cut_off}", word(verdict.passed), evidence(variant, verdict))
            }
            None => NOTHING.into(),
        };
        checks.iter().map(cell).collect()
    };
    let rows = results.variants.iter().map(|variant| (variant, cells(variant)));
    let columns = checks.iter().map(|check| plain(check)).collect();
    let mut table = TextTable::by_variant(results, "Checks".into(), columns, rows, "checks.csv");
    let passes = results.variants.iter().flat_map(VariantResults::verdicts);
    let weakest = passes.filter(|it| it.passed && !it.check.of_mean).min_by_key(|it| it.of);
    table.note.insert_str(0, &weakest.map(still_possible).unwrap_or_default());
    table.note.insert_str(0, &too_short(results).unwrap_or_default());
    (!checks.is_empty()).then_some(table)
}

/// Names the checks that fail only because the run ended.
fn too_short(results: &ResultSet) -> Option<String> {
    let undecided =
        results.variants.iter().flat_map(VariantResults::verdicts).filter(|it| it.is_undecided);
    let undecided: Vec<CheckVerdict<'_>> = undecided.collect();
    let checks: indexmap::IndexSet<String> =
        undecided.iter().map(|it| plain(&it.check.text)).collect();
    let why = match undecided.iter().all(|it| it.lowest.is_some()) {
        true => "Cycles that are overdue at the end may yet fail",
        false => "A figure that the end of the run cuts off is only a lower bound",
    };
    (!checks.is_empty()).then(|| {
        format!(
            "{why}, so the run cannot show that {}. Run longer: raise duration. ",
            words::list(&Vec::from_iter(checks))
        )
    })
}

/// All verdicts in a sentence; none without checks.
pub(super) fn summary(results: &ResultSet) -> Option<String> {
    let checked = results.variants.iter().filter(|variant| !variant.checks.is_empty());
    let passing = checked.clone().filter(|variant| variant.passes()).count();
    let baseline = results.baseline()?;
    let failed = baseline.verdicts().iter().filter(|verdict| !verdict.passed).count();
    let own = match (failed, baseline.checks.len()) {
        (_, 0) => "has no checks".into(),
        (0, 1) => "passes its check".into(),
        (0, 2) => "passes both checks".into(),
        (0, all) => format!("passes all {all} checks"),
        (_, 1) => "fails its check".into(),
        (2, 2) => "fails both checks".into(),
        (_, all) => format!("fails {failed} of {all} checks"),
    };
    let own = match baseline.name.as_str() {
        BASELINE => format!("The baseline {own}"),
        name => format!("The baseline ({}) {own}", plain(name)),
    };
    let others = checked.count() - usize::from(!baseline.checks.is_empty());
    let passing = passing - usize::from(!baseline.checks.is_empty() && failed == 0);
    match (others, passing) {
        (0, _) => (!baseline.checks.is_empty()).then(|| own + "."),
        (1, 0) => Some(format!("{own}; the other variant fails.")),
        (1, _) => Some(format!("{own}; the other variant passes.")),
        (2, 2) => Some(format!("{own}; both other variants pass.")),
        (2, 0) => Some(format!("{own}; both other variants fail.")),
        (_, 0) => Some(format!("{own}; all {others} other variants fail.")),
        (_, 1) => Some(format!("{own}; 1 of the {others} other variants passes.")),
        _ => Some(format!("{own}; {passing} of the {others} other variants pass.")),
    }
}

/// Rounded up, since it is a bound.
fn still_possible(verdict: CheckVerdict) -> String {
    let (rate, of) = (verdict.failure_rate_at_most(), verdict.of);
    let parts = if rate < 0.1 { 1000.0 } else { 100.0 };
    let rate = words::share((rate * parts - 1e-6).ceil() / parts);
    format!("Where a check held in {of} of {of}, up to {rate} of runs could still fail. ")
}

fn evidence(variant: &VariantResults, verdict: &CheckVerdict) -> String {
    let (check, held, of) = (verdict.check, verdict.held, verdict.of);
    let unit = check.metric.definition().unit;
    let estimate = variant.estimate(&check.metric);
    let missing = of - estimate.map_or(0, |estimate| estimate.count);
    let (Some(estimate), Some(worst)) = (estimate, verdict.worst) else {
        let empty = variant.values(&check.metric).iter().filter(|it| it.is_none()).count();
        return match verdict.is_undecided {
            true => format!("held in {held} of {of}"),
            false => format!("held in {held} of {of}, no value in {empty}"),
        };
    };
    if check.of_mean {
        let is_close = |(low, high)| check.holds(Some(low)) != check.holds(Some(high));
        let is_close = !verdict.is_undecided && estimate.interval.is_some_and(is_close);
        let doubt = if is_close { ", too close to be sure" } else { "" };
        let some = if missing > 0 { format!(", no value in {missing}") } else { String::new() };
        return format!("mean {}{some}{doubt}", words::estimate(unit, &estimate));
    }
    if unit == Unit::YesNo {
        return format!("held in {held} of {of}");
    }
    let mut value = words::value(unit, worst);
    if verdict.cut_off > 0 {
        value = words::at_least(true, value);
    } else if worst != check.bound && value == words::value(unit, check.bound) {
        value = format!("just {} {value}", if worst > check.bound { "over" } else { "under" });
    }
    format!("held in {held} of {of}, worst {value}")
}
