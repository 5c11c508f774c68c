//! The report as a whole, on made-up results.

use serde_json::Value;

use super::figure::Form;
use super::fixture::{check, grid, herd, results, three, tuned, variant};
use super::*;
use crate::metrics::Recovered::{self, Never, Unknown};
use crate::metrics::{Check, Doubt, Harm, SourceStep};
use crate::results::{ResultSet, VariantResults};
use crate::time::Span;

const SMALL: View = View {
    from_s: None,
    to_s: None,
    size: Size::Pixels(640, 360),
    theme: Theme::Dark,
    is_interactive: false,
};

/// Each is painted as a PNG too, which must not fail.
fn charts(results: &ResultSet, view: &View) -> Result<Vec<Chart>, String> {
    charts_with(results, view, png)?.into_iter().map(|(chart, png)| png.map(|_| chart)).collect()
}

fn stems(results: &ResultSet) -> Vec<String> {
    charts(results, &SMALL).unwrap().into_iter().map(|chart| chart.name).collect()
}

fn load(results: &ResultSet, view: &View) -> String {
    charts(results, view).unwrap().into_iter().find(|chart| chart.name == "load").unwrap().svg
}

/// Whatever the line breaks.
#[track_caller]
fn assert_says(text: &str, part: &str) {
    assert!(text.split_whitespace().collect::<Vec<_>>().join(" ").contains(part), "{part}\n{text}");
}

fn said_of(metrics: &[(&str, &[f64])]) -> String {
    findings(&results(vec![variant("baseline", metrics)])).join("\n")
}

/// Ten replications of ten minutes, which end in these ways in turn.
fn said_of_endings(endings: &[Recovered]) -> String {
    let mut run = variant("baseline", &[("event.surge.recovered", &[])]);
    for (run, ending) in run.replications.iter_mut().zip(endings.iter().cycle()) {
        run.recoveries.push(("surge".into(), *ending));
    }
    findings(&results(vec![run])).join("\n")
}

#[test]
fn each_kind_of_run_gets_its_charts() {
    assert_eq!(
        stems(&three()).join(" "),
        "load variants tradeoff outcomes goodput backlog nodes queue-backlog queue-wait consumers \
         cycles breakers stale peaks phases latency collisions refusals"
    );
    assert_eq!(stems(&tuned())[..2], ["search", "load"]);
    let mut grid = grid();
    grid.variants.iter_mut().for_each(|variant| variant.detail = None);
    assert_eq!(stems(&grid)[..2], ["sweep", "heatmap"]);
    assert!(stems(&ResultSet::default()).is_empty());
}

#[test]
fn names_that_differ_only_in_case_get_different_files() {
    let mut variant = herd("baseline", 32.0, 600.0);
    let sources = &mut variant.detail.as_mut().unwrap().sources;
    sources.extend([sources[0].clone(), sources[0].clone()]);
    (sources[1].name, sources[2].name) = ("API".into(), "../x".into());
    assert_eq!(stems(&results(vec![variant]))[..3], ["load-api", "load-api-2", "load----x"]);
}

#[test]
fn no_zoom_hides_a_spike() {
    let year = results(vec![herd("baseline", 10_000.0, 365.0 * 86_400.0)]);
    assert_says(&load(&year, &SMALL), "peak 10,000/s at 36d12h");
    let later = View { from_s: Some(100.0 * 86_400.0), ..SMALL };
    assert_says(&load(&year, &later), "peak 9/s near");
    assert!(charts(&year, &View { from_s: Some(1e9), ..SMALL }).is_err());
}

/// Half a minute in steps of 10 ms, with a request in every tenth.
fn steady(warmup_s: f64) -> ResultSet {
    let mut variant = herd("baseline", 10.0, 30.0);
    let detail = variant.detail.as_mut().unwrap();
    (detail.callers, detail.queues, detail.events) = Default::default();
    (detail.step_s, detail.warmup_s) = (0.01, warmup_s);
    let step = |at: u32| {
        let requests = u64::from(at.is_multiple_of(10));
        let peak_rps = requests * u64::from(at / 10 + 1).min(10);
        let time_s = warmup_s + f64::from(at) / 100.0;
        SourceStep { time_s, requests, peak_rps, ..SourceStep::default() }
    };
    detail.sources[0].steps = (0..).map(step).take_while(|it| it.time_s < 30.0).collect();
    results(vec![variant])
}

#[test]
fn a_steady_load_looks_steady_in_steps_under_a_second() {
    // The heights of a mark of the load chart, once its first second is over.
    let heights = |results: &ResultSet, view: &View, key: &str| -> Option<Vec<f64>> {
        let figures = super::charts::figures(results, view).unwrap();
        let load = figures.iter().find(|figure| figure.name == "load")?;
        let points = match &load.panels[0].marks.iter().find(|mark| mark.key == key)?.form {
            Form::Area(edges) => edges.iter().map(|(x, _, top)| (*x, *top)).collect(),
            Form::Line(points) => points.clone(),
            _ => Vec::new(),
        };
        let mut tops: Vec<f64> = points.iter().filter(|it| it.0 > 1.5).map(|it| it.1).collect();
        tops.dedup();
        Some(tops)
    };
    let (whole, zoom) = (View::default(), View { to_s: Some(4.0), ..View::default() });
    assert_eq!(heights(&steady(0.0), &whole, "first attempts"), Some(vec![10.0]));
    // Its bars are of 20 ms, and read 50 a second beside a limit of 15.
    assert_eq!(heights(&steady(0.0), &zoom, "in a sliding second"), Some(vec![10.0]));
    assert_eq!(heights(&steady(0.0), &zoom, "peak"), None);

    let is_shaded = |warmup_s, view| {
        heights(&steady(warmup_s), view, "under a second since the warm-up").is_some()
    };
    let later = View { from_s: Some(10.0), ..whole };
    assert!(is_shaded(5.0, &whole) && !is_shaded(0.0, &whole) && !is_shaded(5.0, &later));
}

#[test]
fn the_same_results_give_the_same_bytes() {
    assert!(charts_with(&tuned(), &SMALL, png) == charts_with(&tuned(), &SMALL, png));
}

#[test]
fn the_terminal_fits_and_ends_on_the_verdict() {
    for results in [results(vec![herd("baseline", 32.0, 600.0)]), three(), grid(), tuned()] {
        let text = terminal(&results, "");
        // An answer stays on one line, to be copied.
        let fits = |line: &str| {
            line.chars().count() <= 100 || answer(&results).is_some_and(|it| it == line)
        };
        assert!(text.lines().all(fits), "{text}");
        assert_says(&text, "up to 26% of runs could still fail");
    }
    assert_says(&terminal(&three(), ""), "no-pacing FAIL held in 0 of 10, worst 10,002/s");
    assert!(terminal(&three(), "").lines().count() < 30);
    assert_says(
        &terminal(&tuned(), ""),
        "What 7m costs in delay: p99 time from boot to first success is 6m53s, against 59s at 1m",
    );
}

#[test]
fn a_verdict_is_not_rounded_into_its_opposite() {
    let checks = vec![check("mean_rps <= 40"), check("mean(mean_rps) <= 40")];
    let close = VariantResults {
        checks,
        ..variant("baseline", &[("source.api.mean_rps", &[39.95, 40.01])])
    };
    let text = terminal(&results(vec![close]), "");
    assert_says(&text, "held in 5 of 10, worst just over 40/s");
    assert_says(&text, "too close to be sure");
}

#[test]
fn a_difference_must_survive_the_number_of_tests() {
    // Alone, this shift has p = 0.03.
    let run = |name, values: &[f64]| variant(name, &[("source.api.peak_rps", values)]);
    let (baseline, shifted) = (run("baseline", &[30.0]), run("shifted", &[29.85, 31.85]));
    let alone = results(vec![baseline.clone(), shifted.clone()]);
    assert_says(&findings(&alone)[0], "shifted is worse in peak load (30/s → 30.9/s)");
    let among = results(vec![baseline, shifted, run("other", &[29.0, 31.0])]);
    assert_says(&findings(&among)[0], "no headline metric tells shifted from baseline");
}

#[test]
fn findings_count_collapses_and_name_the_starved() {
    let back = Recovered::After(Span::ZERO);
    let collapsed = said_of_endings(&[Never(Harm::Collapse), Never(Harm::Collapse), back]);
    assert_says(&collapsed, "collapsed in 70% of runs (7 of 10; 95% interval 39–90%)");
    assert_says(&collapsed, "recovered from event surge in 3 of 10 runs");
    let queue = said_of(&[
        ("queue.jobs.messages", &[200.0]),
        ("queue.jobs.priority.1.messages", &[100.0]),
        ("queue.jobs.priority.1.remaining", &[1.0]),
        ("queue.jobs.priority.0.messages", &[100.0]),
        ("queue.jobs.priority.0.remaining", &[60.0]),
        ("queue.jobs.priority.0.oldest_s", &[300.0]),
    ]);
    assert_says(&queue, "Priority 0 starves in jobs: 60% of its messages");
}

#[test]
fn a_queue_that_goes_on_accepting_is_not_called_a_recovery() {
    let mut metrics: Vec<(&str, &[f64])> =
        vec![("event.down.recovered", &[1.0]), ("event.down.recovery_s", &[0.0])];
    assert_says(&said_of(&metrics), "came back in 10 of 10 runs");
    metrics.push(("queue.jobs.messages", &[100.0]));
    assert_eq!(said_of(&metrics), "");
}

#[test]
fn a_large_difference_comes_before_a_slight_one() {
    let run = |name, peak: f64, latency: f64, succeeded: f64| {
        let metrics: &[(&str, &[f64])] = &[
            ("source.api.peak_rps", &[peak]),
            ("controller.poll.cycles", &[100.0]),
            ("controller.poll.succeeded", &[succeeded]),
            ("controller.poll.latency_p99_s", &[latency]),
        ];
        variant(name, metrics)
    };
    let against = |other| results(vec![run("baseline", 250.0, 0.8, 100.0), other]);
    let backup = against(run("backup", 253.0, 0.03, 100.0));
    assert_eq!(headline::MetricIndex::of(&backup).telling(1)[0].label, "p99 latency");
    assert!(findings(&backup)[0].ends_with("backup is better in p99 latency (800ms → 30ms)."));
    let quitter = against(run("quitter", 250.0, 0.03, 60.0));
    assert_says(&findings(&quitter)[0], "(800ms → 30ms, of successes only)");
}

#[test]
fn a_tie_is_not_credited_to_one_variant() {
    let run = |at: u32| {
        variant(&format!("v{at}"), &[("source.api.peak_rps", &[f64::from(at.min(4) + 1)])])
    };
    let found = findings(&results((0..7).map(run).collect()));
    assert_says(&found[0], "from 1/s (v0) to 5/s (3 variants)");
}

#[test]
fn only_a_chained_source_can_hide_retries() {
    let said = |caller: &str| {
        let mut variant = herd("baseline", 32.0, 600.0);
        variant.detail.as_mut().unwrap().callers[0].owner = caller.parse().unwrap();
        findings(&results(vec![variant])).concat()
    };
    assert_says(&said("controller.call"), "32 requests, all first attempts, and began at 1m");
    assert!(!said("controller.call").contains("further up the chain"));
    assert_says(&said("source.web.call"), "further up the chain counts as a first attempt");
}

#[test]
fn parts_are_stacked_only_on_a_linear_axis() {
    let outcomes = |peak| {
        let charts = charts(&results(vec![herd("baseline", peak, 600.0)]), &SMALL).unwrap();
        let svg = &charts.iter().find(|chart| chart.name == "outcomes").unwrap().svg;
        (svg.contains("log scale"), svg.contains("<polyline"))
    };
    assert_eq!([outcomes(32.0), outcomes(10_000.0)], [(false, false), (true, true)]);
}

#[test]
fn a_check_of_the_peak_is_drawn_unless_a_limit_is_there() {
    let checked = |text| {
        let variant = VariantResults { checks: vec![check(text)], ..herd("baseline", 32.0, 600.0) };
        load(&results(vec![variant]), &SMALL)
    };
    assert_says(&checked("peak_rps <= 40"), "check: peak ≤ 40/s");
    assert!(!checked("peak_rps <= 15").contains("check:"));
}

#[test]
fn the_trade_off_is_in_the_terms_of_the_checks() {
    let run =
        |name, peak: f64, p99: f64| {
            let metrics: &[(&str, &[f64])] = &[
                ("source.api.peak_rps", &[peak]),
                ("controller.poll.staleness_max_s", &[peak]),
                ("controller.poll.staleness_p99_s", &[p99]),
            ];
            let check = Check::parse("staleness_p99_s < 20s", |it| {
                Ok(format!("controller.poll.{it}").parse()?)
            });
            VariantResults { checks: vec![check.unwrap()], ..variant(name, metrics) }
        };
    let runs = vec![run("safe", 90.0, 10.0), run("late", 30.0, 40.0), run("twin", 30.1, 40.0)];
    let charts = charts(&results(runs), &View { size: Size::Slide, ..SMALL }).unwrap();
    let chart = charts.iter().find(|chart| chart.name == "tradeoff").unwrap();
    assert_eq!(chart.title, "Peak load against p99 staleness");
    for label in ["safe", "late ✗", "twin ✗"] {
        assert!(chart.svg.lines().any(|line| line == label), "{label}");
    }
    assert_says(&chart.svg, "nothing that passes beats safe on both");
}

#[test]
fn designs_that_were_not_ranked_are_not_called_level() {
    let run = |at: u32| VariantResults {
        checks: vec![check("peak_rps <= 900")],
        ..variant(&format!("v{at}"), &[("source.api.peak_rps", &[f64::from(1 + 20 * at)])])
    };
    let said = |count| terminal(&results((0..count).map(run).collect()), "");
    assert_says(&said(30), "The results favour v0");
    assert_says(&said(31), "The 31 designs that pass are too many to rank");
}

#[test]
fn a_title_calls_variants_alike_only_if_all_are() {
    let title = |last: &[f64], is_cut_off: bool| {
        let run = |name, values: &[f64]| VariantResults {
            detail: herd(name, 32.0, 600.0).detail,
            ..variant(name, &[("controller.poll.latency_p99_s", values)])
        };
        let mut runs = vec![run("a", &[2.0]), run("b", &[2.0]), run("c", last)];
        runs[2].replications[0].cut_off.extend(is_cut_off.then_some(0));
        let figures = super::charts::figures(&results(runs), &SMALL).unwrap();
        figures.into_iter().find(|figure| figure.name == "latency").unwrap().finding.unwrap()
    };
    assert_eq!(title(&[2.0], false), "p99 latency 2s in each");
    assert_eq!(title(&[], false), "p99 latency 2s in the 2 variants that have one");
    assert_eq!(title(&[2.0], true), "p99 latency 2s in a, at least 2s in c");
}

#[test]
fn a_heat_map_without_values_gives_no_range() {
    let mut grid = grid();
    grid.variants[1..].iter_mut().for_each(|variant| variant.metrics = [].into());
    let figures = super::charts::figures(&grid, &SMALL).unwrap();
    assert_eq!(figures.iter().find(|figure| figure.name == "heatmap").unwrap().finding, None);
}

#[test]
fn refused_hosts_are_named_if_the_names_are_real() {
    let detail = herd("baseline", 32.0, 600.0).detail;
    let mut run =
        VariantResults { detail, ..variant("baseline", &[("source.api.refused", &[900.0])]) };
    run.detail.as_mut().unwrap().callers[0].worst_instances.truncate(2);
    let mut results = results(vec![run]);
    assert!(!terminal(&results, "").contains("host-0"));
    results.scenario += "names_file = \"hosts.csv\"";
    assert_says(&terminal(&results, ""), "refused 900 requests");
    assert_says(&terminal(&results, ""), "host-0 (24 of its 48) and host-1 (22 of its 48)");
}

#[test]
fn each_ending_of_an_event_has_its_own_reason() {
    let more = Some(Span::secs(1000));
    for (ending, reason) in [
        (Never(Harm::Failures), "less often than before"),
        (Never(Harm::Hung), "still waited"),
        (Never(Harm::Backlog), "backlog stayed"),
        (Never(Harm::Streams), "fewer streams"),
        (Unknown(Doubt::NothingBefore), "nothing to come back to"),
        (Unknown(Doubt::OutlastsRun), "does not end within the run"),
        (Unknown(Doubt::NextEvent), "begins before recovery"),
        (Unknown(Doubt::OtherEvent), "another event goes on"),
        (Unknown(Doubt::AlreadyBehind), "already growing"),
        (Unknown(Doubt::FewAttempts), "too few attempts around it. Run longer"),
        (Unknown(Doubt::RunEnds { more }), "Try duration = \"1h\""),
        (Unknown(Doubt::RunEnds { more: None }), "Try duration = \"20m\""),
    ] {
        let said = said_of_endings(&[ending]);
        assert_says(&said, reason);
        assert!(!said.contains("collapse"), "{said}");
    }
}

#[test]
fn results_without_reasons_are_given_none() {
    let metrics: &[(&str, &[f64])] =
        &[("event.surge.recovered", &[0.0]), ("controller.poll.success_rate", &[0.2])];
    let said = said_of(metrics) + &said_of(&[("event.surge.recovered", &[])]);
    assert_says(&said, "had not come back by the end in 10 of 10 runs");
    assert!(!said.contains("collapse") && !said.contains("too few"), "{said}");
}

#[test]
fn a_difference_with_a_lower_bound_is_never_better() {
    let run = |name, latency: f64, is_cut_off: bool| {
        let mut run = variant(name, &[("controller.poll.latency_p99_s", &[latency])]);
        run.replications[3].cut_off.extend(is_cut_off.then_some(0));
        run
    };
    for (cut_off, cell, finding) in [
        ([false, true], "at least -6s", "a longer run to judge p99 latency (8s → at least 2s)"),
        ([true, false], "at most -6s *", "other is lower in p99 latency (at least 8s → 2s)"),
        ([true, true], "unknown", "a longer run to judge p99 latency (at least 8s → at least 2s)"),
    ] {
        let both = results(vec![run("baseline", 8.0, cut_off[0]), run("other", 2.0, cut_off[1])]);
        assert_says(&terminal(&both, ""), cell);
        assert_says(&findings(&both)[0], finding);
        assert!(!findings(&both)[0].contains("better"));
    }
}

#[test]
fn retries_show_even_if_the_busiest_second_had_none() {
    let mut variant = herd("baseline", 10_000.0, 10_800.0);
    let steps = &mut variant.detail.as_mut().unwrap().sources[0].steps;
    steps.iter_mut().for_each(|step| step.peak_repeats = 0);
    steps[108].retries = 5000;
    assert!(load(&results(vec![variant]), &SMALL).lines().any(|line| line == "retries"));
}

#[test]
fn a_run_that_is_soon_over_is_drawn_only_that_far() {
    let mut variant = herd("baseline", 32.0, 10_800.0);
    let detail = variant.detail.as_mut().unwrap();
    (detail.callers, detail.queues, detail.events) = Default::default();
    for step in &mut detail.sources[0].steps[200..] {
        (step.requests, step.peak_backlog) = (0, 0);
    }
    let results = results(vec![variant]);
    assert_says(&load(&results, &SMALL), "nothing happens in the rest of the run");
    let whole = load(&results, &View { to_s: Some(10_800.0), ..SMALL });
    assert!(whole.lines().any(|line| line == "3h") && !whole.contains("nothing happens"));
}

#[test]
fn a_hang_does_not_look_like_success() {
    let ending = |unfinished: f64, age: f64| {
        let metrics: &[(&str, &[f64])] = &[
            ("controller.poll.cycles", &[10_000.0]),
            ("controller.poll.succeeded", &[10_000.0 - unfinished]),
            ("controller.poll.unfinished", &[unfinished]),
            ("controller.poll.unfinished_max_s", &[age]),
            ("controller.poll.latency_max_s", &[2.0]),
        ];
        terminal(&results(vec![variant("baseline", metrics)]), "")
    };
    assert_says(&ending(4000.0, 600.0), "they make the success rate 60%");
    assert_says(&ending(1.0, 600.0), "the oldest for 10m");
    assert!(!ending(1.0, 0.5).contains("Caveat"));
}

/// Replaces leaves of the stored form, which keeps names that refer to each other alike.
fn altered(results: &ResultSet, change: &mut dyn FnMut(&mut Value)) -> Option<ResultSet> {
    fn visit(value: &mut Value, change: &mut dyn FnMut(&mut Value)) {
        change(value);
        match value {
            Value::Array(items) => items.iter_mut().for_each(|it| visit(it, change)),
            Value::Object(fields) => fields.values_mut().for_each(|it| visit(it, change)),
            _ => {}
        }
    }
    let mut stored = serde_json::to_value(results).unwrap();
    visit(&mut stored, change);
    serde_json::from_value(stored).ok()
}

fn everything(results: &ResultSet) -> [String; 3] {
    let charts = charts(results, &SMALL).unwrap();
    [html(results, &charts), markdown(results, &charts), terminal(results, "")]
}

/// A search and a grid at once, with short series.
fn small() -> ResultSet {
    let mut results = ResultSet { search: tuned().search, ..grid() };
    results.variants.drain(1..18);
    for detail in results.variants.iter_mut().filter_map(|variant| variant.detail.as_mut()) {
        detail.sources[0].steps.retain(|step| step.time_s % 900.0 == 0.0);
        detail.callers[0].steps.retain(|step| step.time_s % 900.0 == 0.0);
        detail.queues[0].priorities.iter_mut().for_each(|level| level.steps.truncate(5));
    }
    results
}

#[test]
fn user_text_never_becomes_markup() {
    const HOSTILE: &str = "<script>\x1b[1m\u{0}[x](y)|\n# ";
    let mut results = altered(&small(), &mut |value| match value {
        // Of the name of a metric or an owner, only the entity's is the user's.
        Value::String(text) if text.starts_with("source.") || text.starts_with("controller.") => {
            *text = text.replace(".api", &format!(".{HOSTILE}pi")).replace("poll", HOSTILE);
        }
        Value::String(text)
            if !["smallest", "seconds", "per-second", "scan", "refine", "confirm", "<="]
                .contains(&text.as_str()) =>
        {
            *text = text.replace("a", HOSTILE);
        }
        _ => {}
    })
    .unwrap();
    results.command.clear();
    let [page, short, text] = everything(&results);
    assert!(page.contains("&lt;script&gt;") && !page.contains("<script"));
    assert!(short.contains(r"\<script\>") && !short.contains("[x](y)") && !short.contains("\n# "));
    assert!([page, short, text].concat().chars().all(|c| c == '\n' || !c.is_control()));
}

#[test]
fn no_stored_value_causes_a_panic() {
    let results = small();
    for seed in 0..24_u64 {
        let mut state = seed;
        let damaged = altered(&results, &mut |value| {
            state = state
                .wrapping_mul(6_364_136_223_846_793_005)
                .wrapping_add(1_442_695_040_888_963_407);
            let (roll, pick) = (state >> 33, (state >> 20) as usize);
            match value {
                _ if roll % (2 + seed) != 0 => {}
                Value::Number(it) if it.is_f64() => {
                    *value = [0.0, -1.0, 1e-300, 1e308, -1e308, 1e15][pick % 6].into();
                }
                Value::Number(_) => *value = [0, 1, i32::MAX][pick % 3].into(),
                Value::Array(items) if items.len() > 2 && pick % 4 == 0 => {
                    items.truncate(pick / 4 % 2 * 2)
                }
                _ => {}
            }
        });
        assert!(everything(&damaged.unwrap())[0].ends_with("</html>\n"));
    }
}

#[test]
fn a_grid_of_thousands_is_cut_short() {
    let run =
        |at| variant(&format!("size={at}"), &[("source.api.peak_rps", &[f64::from(at), 1.0])]);
    let [page, short, text] = everything(&results((0..3000).map(run).collect()));
    assert_says(&text, "See summary.csv for 2,976 more variants.");
    assert!(text.lines().count() < 70 && short.lines().count() < 60 && page.len() < 50_000);
}
