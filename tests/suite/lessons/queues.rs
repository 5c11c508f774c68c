//! The lessons of `docs/queues.md`.

use super::{assert_near, lesson};

#[test]
fn the_order_decides_which_tier_waits() {
    let run = lesson("tiers", 20);
    let paid = |variant| run.mean(variant, "priority.1.wait_p99_s");
    let free = |variant| run.mean(variant, "priority.0.wait_p99_s");
    // 600 jobs pile up, and ten consumers clear them in a minute.
    assert_near(paid("fifo"), 60.0, 0.15);
    assert_near(free("fifo"), 60.0, 0.15);
    // Served at half the rate of their arrival, free jobs wait up to half of the rush.
    assert_near(free("strict"), 300.0 / 2.0, 0.15);
    assert!(paid("strict") < 2.0);
    assert_near(free("baseline"), 100.0, 0.05);
    assert_near(paid("pools"), 300.0 * (8.0 - 5.0) / 5.0, 0.1);
    assert!(free("pools") < 3.0);
    // With equal jobs and shared consumers, no order changes the mean.
    for shared in ["strict", "fifo"] {
        assert_near(run.mean(shared, "jobs.wait_mean_s"), run.baseline("jobs.wait_mean_s"), 0.001);
    }
}

#[test]
fn a_queue_levels_load_only_with_paced_consumers() {
    let run = lesson("load-levelling", 2);
    assert_near(run.baseline("peak_rps"), 45.0, 0.03);
    assert_near(run.baseline("queue.reports.latency_max_s"), 3000.0 / 45.0 - 10.0, 0.01);
    // Each of 50 consumers needs 50 ms and a round trip of 20 ms for a delivery.
    assert_near(run.mean("unpaced", "peak_rps"), 50.0 / 0.07, 0.05);
    assert!(run.mean("unpaced", "dead_letters") > 1000.0);
    // The last retry comes within 10 + 7 s, in which the quota admits 50 + 17 × 50.
    assert!(run.mean("no-queue", "served") <= 900.0);
}

#[test]
fn poison_stops_a_queue_that_has_no_delivery_limit() {
    let run = lesson("poison-message", 20);
    let (messages, poison) = (run.baseline("messages"), run.baseline("dead_letters"));
    assert_near(poison, 0.002 * messages, 0.25);
    assert_near(run.baseline("deliveries"), messages + 4.0 * poison, 0.001);
    // The fourth poison message is about the 2,000th.
    assert_near(run.mean("no-limit", "completed"), 4.0 / 0.002, 0.4);
    assert_near(run.mean("slow-return", "completed"), run.baseline("completed"), 0.001);
    assert!(run.mean("slow-return", "remaining") >= poison);
}

#[test]
fn renewal_beats_both_a_short_lease_and_a_long_one() {
    let run = lesson("short-lease", 10);
    // A third outlast the lease, though a few finish before a second consumer is free.
    let repeated = run.mean("no-renewal", "duplicates") / run.mean("no-renewal", "completed");
    assert!((0.27..1.0 / 3.0).contains(&repeated), "{repeated}");
    assert!(run.mean("no-renewal", "wait_p99_s") > 10.0 * run.baseline("wait_p99_s"));
    // The slowest 1% are half of those whose consumer crashed: a lease, and a median job.
    assert_eq!(run.mean("long-lease", "duplicates"), 0.0);
    assert_near(run.mean("long-lease", "queue.jobs.latency_p99_s"), 600.0 + 25.0, 0.02);
}

#[test]
fn more_consumers_than_the_source_can_answer_finish_less() {
    let run = lesson("autoscale-overrun", 1);
    let messages = run.baseline("messages");
    assert_near(run.baseline("completed"), messages, 0.005);
    // Each of 300 consumers sends a query every 50 ms + 2 s.
    assert_near(run.mean("max-300", "peak_rpm"), 60.0 * 300.0 / 2.05, 0.03);
    assert!(run.mean("max-300", "completed") < messages / 5.0);
    assert!(run.mean("max-300", "dead_letters") > messages / 2.0);
    assert_near(run.mean("max-300-paced", "completed"), messages, 0.005);
    assert!(run.mean("max-300-paced", "consumer_seconds") > 5.0 * run.baseline("consumer_seconds"));
}
