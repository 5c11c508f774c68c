//! The tables of `tune` and `stress`.

use super::{Number, Sheet, mean_min_max, text};
use crate::results::{ResultSet, Sought};

pub(super) fn trials(results: &ResultSet, sheet: &mut Sheet<'_>) -> csv::Result<()> {
    sheet.write_record([
        "stage",
        "value",
        "passed",
        "held",
        "replications",
        "metric",
        "mean",
        "min",
        "max",
        "cut_off",
    ])?;
    let (trials, metrics) = match (&results.search, &results.optimum) {
        (Some(own), _) => (&own.trials, [&own.checked[..], &own.delays].concat()),
        (_, Some(own)) => (&own.trials, own.metrics.clone()),
        _ => return Ok(()),
    };
    for trial in trials {
        for (place, (metric, estimate)) in metrics.iter().zip(&trial.estimates).enumerate() {
            sheet.serialize((
                trial.stage,
                text(&trial.label),
                trial.passed,
                trial.held,
                trial.of,
                text(&metric.to_string()),
                mean_min_max(*estimate),
                trial.omitted.get(place).map(|omitted| omitted.cut_off),
            ))?;
        }
    }
    Ok(())
}

pub(super) fn answers(results: &ResultSet, sheet: &mut Sheet<'_>) -> csv::Result<()> {
    sheet.write_record(["variant", "for", "answer", "of", "value", "held", "replications"])?;
    let Some(answers) = &results.answers else { return Ok(()) };
    let of = match &answers.sought {
        Sought::Edge { path, .. } => path.clone(),
        Sought::Best { metric, .. } => metric.to_string(),
    };
    answers.rows.iter().try_for_each(|row| {
        let trial = row.trial.as_ref();
        sheet.serialize((
            text(&row.design),
            answers.value_of(row).map(text),
            trial.map(|_| text(&row.settings)),
            text(&of),
            Number(answers.figure(row)),
            trial.map(|trial| trial.held),
            trial.map(|trial| trial.of),
        ))
    })
}

pub(super) fn margins(results: &ResultSet, sheet: &mut Sheet<'_>) -> csv::Result<()> {
    sheet.write_record([
        "variant",
        "fault",
        "target",
        "survives",
        "breaks_at",
        "recovery_s",
        "peak_rps",
    ])?;
    results.margins.iter().flat_map(|own| &own.rows).try_for_each(|row| {
        let numbers = [row.survives, row.breaks_at, row.recovery_s, row.peak_rps].map(Number);
        sheet.serialize((text(&row.variant), row.fault, text(&row.target), numbers))
    })
}
