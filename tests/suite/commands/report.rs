//! What the reports open with.

use super::*;

/// 100 instances call within their spread, at most 10 a second.
const SPREADS: &str = "duration = '3m'\nfleet.agents.size = 100
    source.api = { workers = 2, service_time = '100ms', limit.burst = { kind = 'token-bucket', rate = '10/s', burst = 10 } }
    controller.poll = { schedule = 'once', startup_spread = '0s', retry.max_retries = 0 }
    event.blip = { kind = 'outage', at = '170s', lasts = '1s' }
    variant.short.controller.poll.startup_spread = '30s'
    variant.long.controller.poll.startup_spread = '2m'\n";

#[track_caller]
fn verdict(head: &str, more: &str) -> String {
    let desk = Desk::with(&format!("{head}\n{SPREADS}"));
    assert!(desk.attempt(&format!("run s.toml {more}")).status <= 1);
    desk.read("output/s/report.md").lines().nth(2).unwrap().replace('\\', "")
}

#[test]
fn it_favours_a_design_only_where_the_checks_and_the_noise_allow() {
    let check = "checks = ['refused == 0']";
    for (head, more, expected) in [
        (check, "--only long", "favour long: no other design passes"),
        (check, "", "The choice among short and long is a trade-off"),
        (
            &format!("{check}\nheadline = ['first_success_p99_s']"),
            "",
            "favour short: of the designs that pass",
        ),
        (&format!("{check}\nheadline = ['peak_rpm']"), "", "favour long: of the designs that pass"),
        (&format!("{check}\nheadline = ['errors']"), "", "none of short and long is clearly ahead"),
        (&format!("{check}\nheadline = ['peak_rpm']"), "--replications 1", "favour no one design"),
        ("checks = ['requests < 5']", "", "No design passes every check"),
    ] {
        let verdict = verdict(head, more);
        assert!(verdict.contains(expected), "{head} {more}: {verdict}");
    }
    assert!(!verdict("", "").contains("favour"));
}

#[test]
fn the_first_screen_has_the_system_the_changes_and_the_events() {
    let desk = Desk::with(&format!("headline = ['attempts']\n{SPREADS}"));
    let printed = desk.run("run s.toml").stdout;
    assert!(printed.lines().nth(4).unwrap().starts_with("  attempts"), "{printed}");
    let (diagram, page) =
        (desk.read("output/s/charts/system.svg"), desk.read("output/s/report.html"));
    for fact in ["100 × agents", "2 workers", "capacity 20/s", "limit 10/s"] {
        assert!(diagram.contains(fact), "{fact}");
    }
    let open = page.split("Contents of the rest").next().unwrap();
    for words in ["id=\"system\"", "poll.startup_spread 0s → 30s", "outage of api at 170s for 1s"]
    {
        assert!(
            open.contains(words) && desk.path("output/s/charts/system.png").exists(),
            "{words}"
        );
    }
    assert!(open.matches("<li>").count() <= 5);
    let load = desk.read("output/s/charts/load.svg");
    assert!(
        ["Load on api: peak load 100/s in baseline", "usual capacity", "limit: 10/s"]
            .iter()
            .all(|it| load.contains(it))
    );
    assert_refused(&desk, "run s.toml --set \"headline=['atempts']\"", &["did you mean attempts"]);
}

#[test]
fn a_graph_of_fifteen_services_keeps_every_name_and_legible_type() {
    let shapes: [fn(usize) -> Vec<usize>; 3] = [
        |own| vec![own + 1],
        |own| if own == 0 { (1..15).collect() } else { Vec::new() },
        |own| vec![2 * own + 1, 2 * own + 2, own + 7],
    ];
    for callees in shapes {
        let service = |own: usize| {
            let calls = callees(own).into_iter().filter(|to| *to < 15).enumerate();
            let calls: String =
                calls.map(|(nth, to)| format!("calls.c{nth}.target = 'service-{to}'\n")).collect();
            format!("[source.service-{own}]\nworkers = 8\nservice_time = '5ms'\n{calls}")
        };
        let head = "duration = '1s'\nreplications = 1\nfleet.f.size = 1\ncontroller.c = { target = 'service-0', schedule = 'once' }\n";
        let desk = Desk::with(&(head.to_owned() + &(0..15).map(service).collect::<String>()));
        let svg = {
            let results = fleetsim::Scenario::load(desk.path("s.toml")).unwrap().run().unwrap();
            results
                .charts()
                .into_iter()
                .find(|chart| chart.name() == "system")
                .unwrap()
                .svg()
                .to_owned()
        };
        assert!(
            (0..15).all(|own| svg.contains(&format!("\nservice-{own}\n")))
                && svg.matches("8 workers").count() == 15
        );
        let sizes = svg
            .split("font-size=\"")
            .skip(1)
            .map(|rest| rest.split('"').next().unwrap().parse::<f64>().unwrap());
        assert!(sizes.fold(f64::MAX, f64::min) >= 15.0);
    }
}

#[test]
fn a_design_that_never_succeeds_or_recovers_hides_no_winner() {
    let desk = Desk::with(
        "duration = '100s'\nheadline = ['latency_p99_s']\nfleet.f.size = 1
        controller.c = { schedule = 'poisson', rate = '8/s', retry.max_retries = 0 }
        source.a = { workers = 1, service_time = '100ms' }
        variant.three.source.a.workers = 3\nvariant.dead.controller.c.timeout = '50ms'",
    );
    assert!(desk.run("run s.toml --no-charts").stdout.contains("favour three"));

    let desk = Desk::with(
        "duration = '5m'\nheadline = ['recovery_s']\nfleet.f.size = 1\nsource.a = {}
        controller.c = { schedule = 'poisson', rate = '20/s', breaker = { trip = 'consecutive', errors = 3, open_for = '1h' } }
        event.e = { kind = 'outage', at = '1m', lasts = '5s' }
        variant.slow.controller.c.breaker.open_for = '50s'\nvariant.quick.controller.c.breaker.open_for = '20s'",
    );
    assert!(desk.run("run s.toml --no-charts").stdout.contains("favour quick"));
}

#[test]
fn warnings_are_whole_sentences_in_the_report() {
    let desk = Desk::with(
        "duration = '1m'\nreplications = 1\nfleet.f.size = 1\ncontroller.c.interval = '9s'
        source.api = { balance = 'random', backlog.order = 'lifo' }",
    );
    let warned = desk.run("run s.toml -o out").stderr;
    assert_eq!(warned.matches("warning").count(), 2, "{warned}");
    let report = desk.read("out/report.md");
    let caveat = report.lines().rfind(|line| line.contains("Caveat")).unwrap();
    assert!(caveat.contains("one node. ") && caveat.ends_with('.'), "{caveat}");
}
