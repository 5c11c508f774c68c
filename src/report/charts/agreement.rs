//! A model and what really happened, over time.

use crate::metrics::Unit;
use crate::report::agreement::{label, witness};
use crate::report::figure::{Axis, Extent, Figure, Form, Ink, Panel};
use crate::report::words::{capital, duration};
use crate::results::{Aspect, Beside, ResultSet, Witness};

pub(super) fn figure(results: &ResultSet) -> Option<Figure> {
    let agreement = results.agreement.as_ref()?;
    let (first, last) = agreement.steps.first().zip(agreement.steps.last())?;
    let x = Axis::new("Time", Unit::Seconds, Extent::Between(first.from_s, last.to_s));
    let panel = |aspect: Aspect| {
        let line = |value: fn(&Beside, usize) -> Option<f64>| {
            let point = |step: &Beside| {
                (step.from_s.midpoint(step.to_s), value(step, aspect as usize).unwrap_or(f64::NAN))
            };
            Form::Line(agreement.steps.iter().map(point).collect())
        };
        let marks = vec![
            line(|step, at| step.observed[at]).keyed(Ink::Variant(1), witness(agreement)),
            line(|step, at| step.model[at])
                .keyed(Ink::Variant(0), "model, mean of its replications"),
        ];
        Panel::new(
            x.clone(),
            Axis::new(capital(label(aspect)), aspect.unit(), Extent::FromZero),
            marks,
        )
    };
    let has_any = |aspect: &Aspect| {
        let mut values = agreement
            .steps
            .iter()
            .flat_map(|it| [it.observed, it.model].map(|all| all[*aspect as usize]));
        agreement.errors.iter().any(|it| it.aspect == *aspect)
            && values.any(|value| value > Some(0.0))
    };
    let shown = [Aspect::RequestsPerS, Aspect::RefusalRate, Aspect::ErrorRate, Aspect::LatencyP50S];
    let panels: Vec<Panel> = shown.into_iter().filter(has_any).map(panel).collect();
    let verb = if agreement.holds() { "agrees with" } else { "misses" };
    let mut note = format!("each {}", duration(first.to_s - first.from_s));
    if agreement.witness == Witness::FittedLog {
        note += "; it was fitted on half of this time, and replays the log's arrivals";
    }
    let title = format!("The model {verb} the {}", witness(agreement));
    (!panels.is_empty()).then(|| Figure::new("agreement", title, panels).noting(note))
}
