//! What each design survives, in words.

use indexmap::{IndexMap, IndexSet};

use crate::metrics::{Doubt, Harm, Unit};
use crate::report::findings::{doubt_in_words, harm_in_words};
use crate::report::names::variant_list;
use crate::report::table::TextTable;
use crate::report::words::{self, NOTHING, capital, duration, list, plain};
use crate::results::{Fault, Margin, Margins, Obstacle, ResultSet};
use crate::scenario::BASELINE;
use crate::time::Span;

/// Where the scale of time begins.
const SHORTEST_S: f64 = 0.1;
const MOST_SLOPES: usize = 3;

/// "slowdown (× 4) of api"
pub(in crate::report) fn fault(row: &Margin) -> String {
    let factor = match row.fault {
        Fault::Slowdown => format!(" (× {})", Fault::SLOWDOWN),
        Fault::Surge => format!(" (× {})", Fault::SURGE),
        _ => String::new(),
    };
    format!("{}{factor} of {}", row.fault.name(), row.target)
}

pub(in crate::report) fn size(row: &Margin, size: f64) -> String {
    words::value(row.fault.unit(), size)
}

/// "a slowdown (× 4) of api that lasts 1.7s", or "a restart of 40% of agents"
fn sized(row: &Margin, amount: f64) -> String {
    let article = if row.fault == Fault::Outage { "an" } else { "a" };
    match row.fault.is_timed() {
        true => format!("{article} {} that lasts {}", fault(row), size(row, amount)),
        false => {
            format!("{article} {} of {} of {}", row.fault.name(), size(row, amount), row.target)
        }
    }
}

pub(in crate::report) fn designs(margins: &Margins) -> IndexMap<&str, Vec<&Margin>> {
    let mut designs = IndexMap::<_, Vec<_>>::new();
    margins.rows.iter().for_each(|row| designs.entry(row.variant.as_str()).or_default().push(row));
    designs
}

/// How large a fault is beside the largest tried, from 0 to 1. Time is on a log scale.
pub(in crate::report) fn extent(margins: &Margins, fault: Fault, size: f64) -> f64 {
    let shortest = SHORTEST_S.min(margins.longest_s / 10.0);
    match fault.is_timed() {
        true => (libm::log(size / shortest) / libm::log(margins.longest_s / shortest)).max(0.0),
        false => size,
    }
}

/// The smallest fault that breaks it.
fn weakest<'a>(margins: &Margins, rows: &[&'a Margin]) -> Option<(&'a Margin, f64)> {
    let broken = rows.iter().filter_map(|row| Some((*row, row.breaks_at?)));
    let extent = |(row, size): &(&Margin, f64)| extent(margins, row.fault, *size);
    broken.min_by(|a, b| extent(a).total_cmp(&extent(b)).then(a.1.total_cmp(&b.1)))
}

/// "The baseline does not come back from …"
pub(in crate::report) fn of_baseline(margins: &Margins) -> String {
    let rows = designs(margins).shift_remove(BASELINE).unwrap_or_default();
    let judged = rows.iter().filter(|row| row.obstacle.is_none()).count();
    match weakest(margins, &rows) {
        Some((row, amount)) => {
            format!("The baseline does not come back from {}", sized(row, amount))
        }
        None if rows.is_empty() => "There is no fault to try on the baseline".into(),
        None if judged == rows.len() => {
            format!("The baseline comes back from every fault tried{}", up_to(margins))
        }
        None if rows.iter().all(|row| row.obstacle == Some(Obstacle::Unsteady)) => {
            "The baseline fails with no fault at all".into()
        }
        None if rows.iter().all(|row| row.survives.is_none()) => {
            "No fault could be judged on the baseline".into()
        }
        None => format!(
            "No fault was seen to break the baseline, but {} of {} could not be judged in full",
            rows.len() - judged,
            rows.len()
        ),
    }
}

fn up_to(margins: &Margins) -> String {
    let is_timed = margins.rows.iter().any(|row| row.fault.is_timed());
    if is_timed { format!(", up to {}", duration(margins.longest_s)) } else { String::new() }
}

pub(super) fn conclusion(results: &ResultSet, margins: &Margins) -> Vec<String> {
    let mut designs = designs(margins);
    let own = designs.shift_remove(BASELINE).unwrap_or_default();
    let weakest = weakest(margins, &own);
    let survived = weakest.filter(|(row, _)| !is_hung(row)).and_then(|(row, _)| {
        let amount = size(row, row.survives.filter(|size| *size > 0.0)?);
        let often = row.losses.map(|(lost, of)| format!(" in {} of {of} replications", of - lost));
        Some(format!(", though it survives {amount}{}", often.unwrap_or_default()))
    });
    let survived = survived.unwrap_or_default();
    let named = |test: fn(&[&Margin]) -> bool| -> Vec<String> {
        designs.iter().filter(|(_, rows)| test(rows)).map(|(name, _)| (*name).to_owned()).collect()
    };
    let sound =
        named(|rows| rows.iter().all(|row| row.breaks_at.is_none() && row.obstacle.is_none()));
    let broken = named(|rows| rows.iter().any(|row| row.breaks_at.is_some()));
    let hung = weakest
        .filter(|(row, _)| is_hung(row))
        .map_or("", |_| " (its callers wait with no timeout)");
    let others = match (weakest, sound.len(), broken.len()) {
        (Some(_), count @ 1.., _) => {
            let verb = if count == 1 { "comes" } else { "come" };
            format!(
                "; {} {verb} back from every fault tried{}",
                variant_list(sound),
                up_to(margins)
            )
        }
        (Some(_), _, count @ 1..) if count == designs.len() => {
            "; every other design breaks too".into()
        }
        (None, _, count @ 1..) => {
            format!("; {} break{}", variant_list(broken), if count == 1 { "s" } else { "" })
        }
        _ => String::new(),
    };
    let interrupted =
        if results.is_interrupted { ", as far as the interrupted search went" } else { "" };
    let lead = format!("{}{hung}{survived}{others}{interrupted}.", of_baseline(margins));
    let cause = weakest.and_then(|(row, _)| {
        Some(format!(
            "In over a tenth of the baseline's replications of that fault, {}. {} shows this.",
            harm_in_words(row.harm?),
            row.scenario.as_ref()?
        ))
    });
    let shortened = margins.is_shortened.then(|| {
        format!(
            "To keep this large search quick, no fault lasted over {}. --longest 10m goes further.",
            duration(margins.longest_s)
        )
    });
    let busier = margins.busier_at_s.map(|at| {
        format!(
            "The faults strike while the rate is below its peak. --at {} tries them there.",
            duration(at)
        )
    });
    let unwatched = margins.watched_only_s.map(|time| {
        format!(
            "A design that seemed back was watched for only {}, and a quota, a cache or a startup \
             spread could run out later. To see that, give the scenario the fault as an event, and a long duration.",
            duration(time)
        )
    });
    [lead]
        .into_iter()
        .chain(busier)
        .chain(unwatched)
        .chain(cause)
        .chain(other_causes(margins, &designs, weakest.and_then(|(row, _)| row.harm)))
        .chain(shorter_hangs(margins))
        .chain(late_relief(margins))
        .chain(gradual(margins))
        .chain(shortened)
        .chain(requirement(margins))
        .chain(obstacles(margins))
        .map(|it| plain(&it))
        .collect()
}

/// A sentence for each way in which variants break, but for the one that is `told` already.
fn other_causes(
    margins: &Margins,
    variants: &IndexMap<&str, Vec<&Margin>>,
    told: Option<Harm>,
) -> Vec<String> {
    let mut causes = IndexMap::<_, Vec<_>>::new();
    for (name, rows) in variants {
        let harm = weakest(margins, rows).and_then(|(row, _)| row.harm);
        if let Some(harm) = harm.filter(|_| harm != told) {
            causes.entry(harm_in_words(harm)).or_default().push((*name).to_owned());
        }
    }
    let sentence = |(cause, names)| {
        format!("After the smallest fault that breaks {}, {cause}.", variant_list(names))
    };
    causes.into_iter().map(sentence).collect()
}

fn is_hung(row: &Margin) -> bool {
    row.harm == Some(Harm::Hung)
}

/// The designs that have such a row, in words.
fn designs_with(margins: &Margins, test: impl Fn(&&Margin) -> bool) -> Option<String> {
    let all: IndexSet<_> =
        margins.rows.iter().filter(test).map(|row| row.variant.clone()).collect();
    (!all.is_empty()).then(|| variant_list(Vec::from_iter(all)))
}

/// A fleet counts as back while a few of its instances hang, so that margin is no promise.
fn shorter_hangs(margins: &Margins) -> Option<String> {
    let tolerated =
        |row: &&Margin| (is_hung(row) || row.leaks) && row.survives.is_some_and(|size| size > 0.0);
    let designs = designs_with(margins, tolerated)?;
    Some(format!(
        "No hang is harmless to {designs}: a caller that it catches waits for good, even where the rest carry on. Give the callers a timeout."
    ))
}

fn late_relief(margins: &Margins) -> Option<String> {
    let may_return = |row: &&Margin| row.may_shed_later && row.breaks_at.is_some() && !is_hung(row);
    let designs = designs_with(margins, may_return)?;
    Some(format!(
        "A retry budget or a breaker of {designs} gathers failures so slowly that it could end the trouble after the watch. To see that, give the break's scenario a far longer duration."
    ))
}

/// On a long slope, another seed finds another margin.
fn gradual(margins: &Margins) -> Option<String> {
    let slope =
        |row: &Margin| Some(format!("{} after {}", row.variant, sized(row, row.gradual_from?)));
    let mut slopes: Vec<String> = margins.rows.iter().filter_map(slope).collect();
    if slopes.len() > MOST_SLOPES {
        let others = slopes.drain(MOST_SLOPES - 1..).count();
        slopes.push(format!("{others} more"));
    }
    (!slopes.is_empty()).then(|| {
        format!(
            "Some replications are lost well below the size survived: {}. Such a margin is no sharp edge, and moves with the seed.",
            list(&slopes)
        )
    })
}

fn requirement(margins: &Margins) -> Option<String> {
    let required = duration(margins.required_s?);
    let short: Vec<String> =
        margins.shortfalls().map(|row| format!("the {}", fault(row))).collect();
    Some(match short.is_empty() {
        true => format!("The baseline survives the required {required}."),
        false => format!(
            "The baseline must survive {required}, and was not shown to for {}.",
            list(&short)
        ),
    })
}

/// A sentence for each reason.
fn obstacles(margins: &Margins) -> Vec<String> {
    let reasons: IndexSet<Obstacle> = margins.rows.iter().filter_map(|row| row.obstacle).collect();
    let sentence = |obstacle: Obstacle| {
        let own = || margins.rows.iter().filter(|row| row.obstacle == Some(obstacle));
        let distinct =
            |name: fn(&Margin) -> String| Vec::from_iter(own().map(name).collect::<IndexSet<_>>());
        let (faults, designs) =
            (distinct(|row| row.fault.name().into()), distinct(|row| row.variant.clone()));
        let why = match obstacle {
            Obstacle::Unsteady => {
                "it fails with no fault at all, so there is nothing to come back to"
            }
            Obstacle::LogEnds => "the replayed log ends too soon to judge a longer fault",
            Obstacle::TooLarge => "a run would pass --max-requests or --max-memory",
            Obstacle::Interrupted => "the search was interrupted",
            Obstacle::Doubt(Doubt::RunEnds { .. }) => {
                "it was still on its way back when the longest run ended"
            }
            Obstacle::Doubt(doubt) => doubt_in_words(doubt),
        };
        format!("Not judged in full for {} ({}): {why}.", variant_list(designs), faults.join(", "))
    };
    reasons.into_iter().map(sentence).collect()
}

pub(super) fn table(margins: &Margins) -> TextTable {
    let row = |(at, row): (usize, &Margin)| {
        let is_first = at == 0 || margins.rows[at - 1].variant != row.variant;
        let cell = |value: Option<f64>, unit| {
            value.map_or(NOTHING.into(), |value| words::value(unit, value))
        };
        let breaks = match (row.breaks_at, row.obstacle) {
            (None, Some(_)) => "not known".into(),
            (breaks_at, _) => cell(breaks_at, row.fault.unit()),
        };
        // That a fault of no size does no harm is no margin.
        let survives = row.survives.filter(|size| *size > 0.0 || row.breaks_at.is_some());
        let often = row.losses.map(|(lost, of)| format!(" ({} of {of})", of - lost));
        vec![
            if is_first { plain(&row.variant) } else { String::new() },
            plain(&fault(row)),
            cell(survives, row.fault.unit()) + &often.unwrap_or_default(),
            breaks,
            cell(row.recovery_s, Unit::Seconds),
            cell(row.peak_rps, Unit::PerSecond),
        ]
    };
    let head = ["design", "fault", "survives", "breaks at", "recovery", "peak load"]
        .map(String::from)
        .to_vec();
    let times: IndexSet<String> =
        margins.rows.iter().map(|row| Span::from_secs(row.at_s).to_string()).collect();
    let strikes = format!(
        "each fault strikes at {}, in place of the scenario's own faults and changes.",
        Vec::from_iter(times).join(" or ")
    );
    TextTable {
        title: "What each design comes back from, in 9 of 10 replications".into(),
        rows: [head].into_iter().chain(margins.rows.iter().enumerate().map(row)).collect(),
        note: format!(
            "{} Recovery and peak load are means at the size survived. The load is that from the fault on, of the source that is out or slow, or else of the busiest. Work may be lost on the way back.",
            capital(&strikes)
        ),
    }
}
