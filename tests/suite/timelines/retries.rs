use super::run;

const DOWN: &str = r#"duration = "1m"
    event.e = { kind = "outage", at = 0 }"#;
const EXPONENTIAL: &str = r#"controller.c.retry.backoff = "exponential""#;
const FIXED: &str = r#"controller.c.retry = { backoff = "fixed", min_delay = "1s" }"#;

#[test]
fn backoffs_without_jitter_wait_as_their_formulas_say() {
    run(&[DOWN, EXPONENTIAL]).arrive_at(&[0, 1000, 3000, 7000]).has("retries", 3).has("failed", 1);
    let capped = "controller.c.retry = { growth = 3, max_delay = '5s', max_retries = 4 }";
    run(&[DOWN, EXPONENTIAL, capped]).arrive_at(&[0, 1000, 4000, 9000, 14_000]);
    run(&[DOWN, FIXED]).arrive_at(&[0, 1000, 2000, 3000]).has("amplification", 4);
    let none = "controller.c.retry.backoff = 'none'\nsource.api.network = '5ms'";
    run(&[DOWN, none]).arrive_at(&[5, 15, 25, 35]);
}

#[test]
fn random_backoffs_fill_their_ranges() {
    let fills = |retry: &str, attempt: &str, from: f64, to: f64| {
        let keys = format!("fleet.f.size = 1000\ncontroller.c.retry = {{ {retry} }}");
        let times = run(&[DOWN, &keys]).times_of("attempt", attempt);
        let margin = (to - from) / 50.0;
        assert!((from..=from + margin).contains(&times[0]), "{retry}: {}", times[0]);
        assert!((to - margin..=to).contains(&times[999]), "{retry}: {}", times[999]);
    };
    fills("", "2", 1000.0, 1000.0);
    fills("", "3", 2000.0, 4000.0);
    fills("growth = 5, max_delay = '4s'", "3", 2000.0, 5000.0);
    fills("backoff = 'decorrelated-aws'", "2", 1000.0, 3000.0);
    fills("backoff = 'random', max_delay = '5s'", "2", 1000.0, 5000.0);
    fills("backoff = 'fixed', jitter = 'full'", "2", 0.0, 1000.0);
    fills("backoff = 'fixed', jitter = 'equal'", "2", 500.0, 1000.0);
    fills("backoff = 'exponential', jitter = '20%'", "2", 800.0, 1200.0);
}

#[test]
fn each_kind_of_fault_is_given_up_retried_at_once_or_after_a_wait() {
    let faulty = |rate: &str, keys| run(&[FIXED, &format!("source.api.{rate} = 1"), keys]);
    let at_once = "controller.c.retry.at_once_on = ['glitch']";
    faulty("fatal_rate", at_once).arrive_at(&[0]).has("failed", 1);
    faulty("glitch_rate", at_once).arrive_at(&[0, 0, 0, 0]);
    faulty("error_rate", at_once).arrive_at(&[0, 1000, 2000, 3000]);
    faulty("error_rate", "controller.c.retry.on = ['timeout']").arrive_at(&[0]);
}

#[test]
fn a_hint_sets_the_wait_unless_it_is_ignored() {
    let refusing = "event.e = { mode = 'refuse', retry_after = '5s' }\nsource.api.network = '1s'";
    run(&[DOWN, FIXED, refusing]).arrive_at(&[1000, 8000, 15_000, 22_000]);
    run(&[DOWN, FIXED, refusing, "controller.c.retry.not_before = 'never'"])
        .arrive_at(&[1000, 4000, 7000, 10_000]);
    let unhinted = "event.e.mode = 'refuse'";
    run(&[DOWN, FIXED, unhinted]).arrive_at(&[0, 1000, 2000, 3000]);
    run(&[DOWN, FIXED, unhinted, "controller.c.retry.not_before = 'always'"])
        .arrive_at(&[0, 0, 0, 0]);
}

#[test]
fn a_hinted_wait_becomes_the_previous_wait_of_the_decorrelated_rule() {
    let keys = r#"fleet.f.size = 500
        controller.c.retry = { not_before_jitter = 0, max_retries = 2 }
        event.r = { kind = "outage", at = 0, lasts = "1s", mode = "refuse", retry_after = "10s" }"#;
    let third = run(&[DOWN, keys]).times_of("attempt", "3");
    assert!(third[0] >= 11_000.0 && (39_000.0..40_000.0).contains(&third[499]));
}

#[test]
fn a_timeout_leaves_the_source_working() {
    let slow = "source.api.service_time = '3s'\ncontroller.c.timeout = '1s'";
    let timeline = run(&[FIXED, slow]);
    timeline.arrive_at(&[0, 2000, 4000, 6000]).has("timeouts", 4).has("peak_concurrency", 2);
    timeline.has("served", 4).has("wasted", 4).has("duplicates", 3).has("success_rate", 0);
}

#[test]
fn a_hang_without_a_timeout_is_unfinished_and_no_success() {
    let timeline = run(&[DOWN, "event.e.mode = 'hang'"]);
    timeline.has("unanswered", 1).has("unfinished", 1).has("unfinished_max_s", 60);
    assert_eq!(timeline.figures.0.metric("baseline", "success_rate").unwrap().mean(), None);
}

#[test]
fn a_deadline_ends_the_cycle_in_a_wait_or_in_a_request() {
    let next = "duration = '6s'\ncontroller.c = { schedule = 'sleep', interval = '3s' }";
    let deadline = "controller.c.deadline = '2.5s'";
    run(&[DOWN, FIXED, next, deadline]).arrive_at(&[0, 1000, 2000, 5500]).has("failed", 1);
    run(&[DOWN, FIXED, next, deadline, "event.e.mode = 'hang'"]).arrive_at(&[0, 5500]);
}

#[test]
fn an_attempt_of_several_requests_starts_again_from_its_first() {
    let keys = r#"controller.c.requests = 3
        source.api.network = "100ms"
        event.e = { kind = "outage", at = "300ms", lasts = "1ms" }"#;
    run(&[FIXED, keys]).arrive_at(&[100, 300, 1500, 1700, 1900]).has("attempts", 2);
}

#[test]
fn a_token_budget_runs_dry_across_cycles() {
    let schedule = "duration = '30s'\ncontroller.c = { schedule = 'ticker', interval = '10s' }";
    let budget = "controller.c.retry.budget = { kind = 'tokens', size = 20, cost = 5 }";
    run(&[DOWN, FIXED, schedule, budget]).arrive_at(&[0, 1000, 2000, 3000, 10_000, 11_000, 20_000]);
}

#[test]
fn a_retry_that_would_start_too_late_costs_no_tokens() {
    let schedule = "duration = '30s'\ncontroller.c = { schedule = 'ticker', interval = '10s' }";
    let budget = "controller.c.retry.budget = { kind = 'tokens', size = 15, cost = 5 }";
    run(&[DOWN, FIXED, schedule, budget, "controller.c.retry.max_elapsed = '1500ms'"])
        .arrive_at(&[0, 1000, 10_000, 11_000, 20_000, 21_000]);
}

#[test]
fn a_pace_hands_out_slots_by_instance_key_or_fleet() {
    let paced = "fleet.f = { size = 4, keys = 2 }\ncontroller.c.pace.rate = '1/s'";
    run(&[paced]).arrive_at(&[0, 0, 0, 0]);
    run(&[paced, "controller.c.pace.per = 'key'"]).arrive_at(&[0, 0, 1000, 1000]);
    run(&[paced, "controller.c.pace = { per = 'fleet', burst = 2 }"])
        .arrive_at(&[0, 0, 1000, 2000])
        .has("latency_max_s", 2);
}

#[test]
fn losing_backups_run_on_unless_they_are_cancelled() {
    let backed_up = r#"source.api = { network = "10ms", service_time = "300ms" }
        controller.c.backup = { after = "100ms", count = 2 }"#;
    let timeline = run(&[backed_up]);
    timeline.arrive_at(&[10, 110, 210]).has("backups", 2).has("latency_max_s", 0.32);
    timeline.has("served", 3).has("duplicates", 2).has("wasted", 2).has("amplification", 3);
    run(&[backed_up, "controller.c.backup.cancel = true"]).has("served", 1).has("unanswered", 2);
}

#[test]
fn a_first_request_that_the_end_cuts_off_is_no_starvation_but_a_hang_is() {
    let late = r#"source.api.service_time = "1s"
        fleet.f = { size = 100, boot_over = "10s" }"#;
    assert!(run(&[late]).has("starved", 0).figures.baseline("unfinished") > 0.0);
    run(&[DOWN, "event.e.mode = 'hang'"]).has("starved", 1);
    run(&[DOWN, FIXED, "duration = '1500ms'"]).has("starved", 1);
}
