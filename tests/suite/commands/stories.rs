//! `explain`, against the tables of the same replication.

use super::*;

#[test]
fn the_worst_instance_is_the_first_of_instances_csv_and_its_story_fits_the_trace() {
    let desk = Desk::with(FLEET);
    desk.run("run s.toml --show-replication 2 --trace --no-charts");
    let (instances, trace) = (desk.rows("output/s/instances.csv"), desk.rows("output/s/trace.csv"));
    for (variant, only) in [("baseline", ""), ("herd", "--only herd")] {
        let worst = instances.iter().find(|row| row["variant"] == variant).unwrap();
        let [name, requests, refused] = ["name", "requests", "refused"].map(|cell| &worst[cell]);
        let explain = |whom: &str| {
            desk.run(&format!("explain s.toml {whom} {only} --show-replication 2")).stdout
        };
        let story = explain("--worst");
        assert_eq!(story, explain(&format!("--instance {name}")));
        assert!(story.starts_with(name) && story.contains(&format!("{variant}, replication 2")));
        assert!(story.ends_with(&format!("Requests: {requests}. Refusals: {refused}.\n")));
        let traced =
            trace.iter().filter(|row| row["variant"] == variant && row["instance"] == *name);
        assert_eq!(story.matches("request to api").count(), traced.count());
    }
}

#[test]
fn a_story_names_the_rule_behind_each_wait() {
    let desk = Desk::with(
        "duration = '1m'\n[fleet.agents]\nsize = 2\nnames = 'web-{n}'
         [source.api]\nerror_rate = 1\n[controller.poll]\nschedule = 'once'
         retry = { backoff = 'fixed', min_delay = '2s', max_retries = 1 }",
    );
    let story = desk.run("explain s.toml --instance web-2").stdout;
    let words = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
    assert_eq!(
        story.lines().filter(|line| !line.is_empty()).map(words).collect::<Vec<_>>(),
        [
            "web-2: instance 2 of fleet agents; baseline, replication 1",
            "0:00:00.000 poll boots at 0:00:00.000",
            "0:00:00.000 poll startup cycle",
            "0:00:00.000 poll attempt 1: request to api",
            "0:00:00.020 poll attempt 1: error",
            "0:00:00.020 poll waits 2s (fixed backoff)",
            "0:00:02.020 poll attempt 2: request to api",
            "0:00:02.040 poll attempt 2: error",
            "0:00:02.040 poll fails: its retries are spent (max_retries)",
            "Cycles: 1, of which 0 succeeded. Requests: 2. Refusals: 0.",
        ]
    );
}

#[test]
fn as_json_it_has_who_it_is_of_and_each_line_with_its_time() {
    let desk = Desk::with(
        "duration = '1m'\n[fleet.agents]\nsize = 2\nnames = 'web-{n}'\nboot_at = '1500ms'
         [source.api]\n[controller.poll]\nschedule = 'once'\n[variant.other]\nseed = 7",
    );
    let explain = "explain s.toml --instance web-2 --only other --show-replication 3 --json";
    let line = |time_s: f64, text: &str| {
        serde_json::json!({
            "time_s": time_s, "instance": "web-2", "controller": "poll", "text": text,
        })
    };
    assert_eq!(
        json(&desk.run(explain).stdout),
        serde_json::json!({
            "instance": "web-2", "number": 2, "fleet": "agents", "variant": "other", "replication": 3,
            "lines": [
                line(0.0, "boots at 0:00:01.500"),
                line(1.5, "startup cycle"),
                line(1.5, "attempt 1: request to api"),
                line(1.52, "attempt 1: served"),
                line(1.52, "succeeds"),
            ],
            "cycles": 1, "succeeded": 1, "requests": 1, "refused": 0,
        })
    );
}
