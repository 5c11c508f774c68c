//! A model and what really happened, over time.

use crate::metrics::Unit;
use crate::report::agreement::{label, unproven, witness};
use crate::report::figure::{Axis, Extent, Figure, Form, Ink, Panel};
use crate::report::words::{capital, duration};
use crate::results::{Aspect, Beside, Figures, ResultSet, Witness};

pub(super) fn figure(results: &ResultSet) -> Option<Figure> {
    let agreement = results.agreement.as_ref()?;
    let (first, last) = agreement.steps.first().zip(agreement.steps.last())?;
    let x = Axis::new("Time", Unit::Seconds, Extent::Between(first.from_s, last.to_s));
    let panel = |aspect: Aspect| {
        let value = |figures: &Figures| figures[aspect as usize].unwrap_or(f64::NAN);
        let block = |step: &Beside| {
            let top = step.observed[aspect as usize].unwrap_or(0.0);
            [(step.from_s, 0.0, top), (step.to_s, 0.0, top)]
        };
        let line = agreement
            .steps
            .iter()
            .map(|step| (step.from_s.midpoint(step.to_s), value(&step.model)));
        let stretches = agreement.steps.chunk_by(|a, b| a.is_held_out == b.is_held_out);
        let observed = stretches.map(|own| {
            let area = Form::Area(own.iter().flat_map(block).collect());
            match (own[0].is_held_out, agreement.witness) {
                (true, _) => area.keyed(Ink::Warning, "log, kept from the fit"),
                (false, Witness::FittedLog) => area.keyed(Ink::Haze, "log, used for the fit"),
                (false, _) => area.keyed(Ink::Haze, witness(agreement)),
            }
        });
        let model =
            Form::Line(line.collect()).keyed(Ink::Variant(0), "model, mean of its replications");
        let marks = observed.chain([model]).collect();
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
    let verb = match agreement.holds() {
        true if unproven(agreement).is_empty() => "agrees with",
        true => "is within chance of",
        false => "misses",
    };
    let mut note = format!("in steps of {}", duration(first.to_s - first.from_s));
    if agreement.witness == Witness::FittedLog {
        note += "; the model replays the log's arrivals";
    }
    let title = format!("The model {verb} the {}", witness(agreement));
    (!panels.is_empty()).then(|| Figure::new("agreement", title, panels).noting(note))
}
