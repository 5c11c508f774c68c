//! Which charts a run gets, and what they show.

use super::*;
use crate::metrics::{Check, SourceStep};
use crate::report::charts::figures;
use crate::report::figure::Form;

fn stems(results: &ResultSet) -> Vec<String> {
    charts(results, &SMALL).unwrap().into_iter().map(|chart| chart.name).collect()
}

fn load(results: &ResultSet, view: &View) -> String {
    charts(results, view).unwrap().into_iter().find(|chart| chart.name == "load").unwrap().svg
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
        let figures = figures(results, view).unwrap();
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
fn a_title_calls_variants_alike_only_if_all_are() {
    let title = |last: &[f64], is_cut_off: bool| {
        let run = |name, values: &[f64]| VariantResults {
            detail: herd(name, 32.0, 600.0).detail,
            ..variant(name, &[("controller.poll.latency_p99_s", values)])
        };
        let mut runs = vec![run("a", &[2.0]), run("b", &[2.0]), run("c", last)];
        runs[2].replications[0].cut_off.extend(is_cut_off.then_some(0));
        let figures = figures(&results(runs), &SMALL).unwrap();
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
    let figures = figures(&grid, &SMALL).unwrap();
    assert_eq!(figures.iter().find(|figure| figure.name == "heatmap").unwrap().finding, None);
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
