//! The library draws what the program draws.

use super::*;

#[test]
fn its_charts_and_report_are_those_of_the_program() {
    let desk = Desk::with(&format!("{SMALL}variant.large.fleet.agents.size = 7"));
    desk.run("run s.toml -o out");
    let results = fleetsim::Scenario::load(desk.path("s.toml")).unwrap().run().unwrap();
    let (charts, mut written) = (results.charts(), files(&desk, "out/charts"));
    written.retain(|file, _| file.ends_with(".svg"));
    assert!(charts.len() > 1 && charts.len() == written.len());
    for chart in &charts {
        assert!(written[&format!("{}.svg", chart.name())] == chart.svg().as_bytes());
    }
    // Only the program has a folder from which a command can repeat the run.
    let (own, theirs) = (results.html_report(), desk.read("out/report.html"));
    assert!(own.starts_with(theirs.split_once("<p>To reproduce").unwrap().0));
    assert!(!own.contains("To reproduce") && own.contains("size = 7"));
}
