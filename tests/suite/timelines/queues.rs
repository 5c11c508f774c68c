use super::run;

/// Each delivery ends with a call to `api`, so the trace shows who finished when.
const QUEUE: &str = r#"controller.c.target = "q"
    queue.q = { service_time = "1s", call = { target = "api", retry.max_retries = 0 } }"#;
/// Three of low priority at 0, and two of high priority at 500 ms.
const TIERS: &str = r#"fleet.f = { size = 3, names = "l" }
    fleet.h = { size = 2, names = "h", boot_at = "500ms" }
    controller.high = { fleet = "h", target = "q", schedule = "once", priority = 1 }"#;

#[track_caller]
fn order(keys: &str) -> String {
    let timeline = run(&[QUEUE, TIERS, keys]);
    let finished = timeline.arrivals.iter().filter(|row| row["source"] == "api");
    finished.map(|row| row["instance"].as_str()).collect()
}

#[test]
fn each_order_serves_as_it_says() {
    assert_eq!(order(""), "lhhll");
    assert_eq!(order("queue.q.order = 'fifo'"), "lllhh");
    assert_eq!(order("queue.q = { order = 'weighted', weights = { 1 = 1, 0 = 1 } }"), "lhlhl");
    assert_eq!(order("queue.q.aging = '100ms'"), "lllhh");
    assert_eq!(order("queue.q.preempt = true"), "hhlll");
}

#[test]
fn a_preempted_message_resumes_where_it_stopped() {
    run(&[QUEUE, TIERS, "queue.q.preempt = true"])
        .reach("api", &[1500, 2500, 3000, 4000, 5000])
        .has("deliveries", 5)
        .has("priority.1.wait_mean_s", 0.5);
}

#[test]
fn a_paused_pool_starves_only_its_own_priority_and_that_shows() {
    let pools = "queue.q.pool = { high = { priorities = [1] }, low = { priorities = [0] } }";
    run(&[QUEUE, TIERS, pools]).reach("api", &[1000, 1500, 2000, 2500, 3000]);
    let paused =
        "event.e = { kind = 'scale', queue = 'q', at = '500ms', pool = 'low', consumers = 0 }";
    let timeline = run(&[QUEUE, TIERS, pools, paused]);
    timeline.reach("api", &[1000, 1500, 2500]).has("remaining", 2).has("consumer_seconds", 11);
    timeline.has("priority.0.oldest_s", 10).has("priority.1.oldest_s", 0);
}

#[test]
fn a_lease_that_ends_first_gives_a_duplicate_unless_it_is_renewed() {
    let short = "queue.q = { consumers = 2, lease = '600ms' }";
    run(&[QUEUE, short]).reach("api", &[1000, 1600]).has("q.duplicates", 1).has("completed", 1);
    run(&[QUEUE, short, "queue.q.lease_renew = '5s'"]).reach("api", &[1000]);
}

#[test]
fn a_poison_message_returns_until_it_is_a_dead_letter() {
    let poison = "queue.q = { poison_rate = 1, max_deliveries = 3, redeliver_after = '2s' }";
    run(&[QUEUE, poison, "duration = '7s'"]).has("deliveries", 3).has("remaining", 1);
    run(&[QUEUE, poison, "duration = '7001ms'"]).has("dead_letters", 1).has("remaining", 0);
}

#[test]
fn a_crash_hides_the_message_for_its_lease_and_the_consumer_for_its_restart() {
    let crashing = "queue.q = { crash_rate = 1, lease = '3s' }";
    run(&[QUEUE, crashing]).has("deliveries", 4).has("completed", 0);
    run(&[QUEUE, crashing, "queue.q.restart_after = '5s'"]).has("deliveries", 2);
}

#[test]
fn a_failed_call_returns_the_message_which_sessions_keep_in_order() {
    let failing = r#"duration = "3100ms"
        controller.c = { schedule = "ticker", interval = "200ms" }
        queue.q = { consumers = 2, service_time = "100ms", redeliver_after = "500ms" }
        event.e = { kind = "outage", source = "api", at = 0, lasts = "150ms" }"#;
    run(&[QUEUE, failing]).has("out_of_order", 2).has("completed", 15);
    run(&[QUEUE, failing, "queue.q.sessions = true"]).has("out_of_order", 0).has("completed", 15);
}

#[test]
fn a_broker_refuses_beyond_its_size_or_a_partitions_rate() {
    let six = "fleet.f.size = 6\ncontroller.c.retry.max_retries = 0";
    run(&[QUEUE, six, "queue.q.size = 2"]).has("rejected", 3).has("q.peak_backlog", 2);
    run(&[QUEUE, six, "queue.q = { partitions = 2, partition_rate = '2/s' }"]).has("rejected", 2);
}

#[test]
fn a_broker_that_is_out_neither_accepts_nor_delivers() {
    let out = "event.e = { kind = 'outage', queue = 'q', at = '400ms', lasts = '3s' }";
    run(&[QUEUE, TIERS, out, "controller.high.retry.max_retries = 0"])
        .reach("api", &[1000, 4400, 5400])
        .has("rejected", 2);
}

#[test]
fn idle_consumers_pay_for_their_polls() {
    run(&[QUEUE, "fleet.f.running = true\nqueue.q = { consumers = 3, poll_every = '500ms' }"])
        .has("empty_polls", 60);
}

#[test]
fn autoscaled_consumers_come_after_their_startup() {
    let scaled = r#"fleet.f.size = 8
        queue.q.autoscale = { min = 1, max = 3, backlog_per_consumer = 1, every = "1500ms", startup = "1s", down_after = "1h" }"#;
    run(&[QUEUE, scaled])
        .reach("api", &[1000, 2000, 3000, 3500, 3500, 4000, 4500, 4500])
        .has("consumer_seconds", 25);
    let shrinking = run(&[QUEUE, scaled, "queue.q.autoscale.down_after = 0"]);
    assert!(shrinking.figures.baseline("consumer_seconds") < 15.0);
}

#[test]
fn a_surge_is_not_recovered_from_while_the_consumers_calls_still_fail() {
    let surge = r#"duration = "60s"
        controller.c = { schedule = "poisson", rate = "50/s" }
        queue.q = { consumers = 100, service_time = "10ms" }
        event.e = { kind = "surge", at = "20s", lasts = "5s", factor = 3 }"#;
    run(&[QUEUE, surge]).has("recovered", 1);
    let lockout = "source.api.limit.l = { kind = 'token-bucket', rate = '100/s', burst = 50, penalty = '1h' }";
    run(&[QUEUE, surge, lockout]).has("recovered", 0).has("c.success_rate", 1);
}
