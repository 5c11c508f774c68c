//! What the findings and the verdict say, and what they must not.

use super::*;
use crate::metrics::Recovered::{self, Never, Unknown};
use crate::metrics::{Doubt, Harm};
use crate::time::Span;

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
        (Unknown(Doubt::FewAttempts), "a return or a lasting drop. Run longer"),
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
