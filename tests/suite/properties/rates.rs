//! Families of small scenarios, in each of which some rate or share is known to be kept.

use super::generator::Dice;
use super::plan::Plan;
use super::trial::for_seeds;
use super::values::Values;

/// `template` is in the language of `features.txt`.
fn family(dice: &mut Dice, template: &str) -> Plan {
    let seed = dice.below(1000);
    dice.plan(&format!(": replications = 1; resolution = '1m'; seed = {seed}\n{template}"))
}

/// Jitter only delays: no tick comes sooner, and given time every one comes.
#[test]
fn a_schedule_keeps_its_mean_rate_under_any_jitter() {
    for_seeds(0..40, |dice| {
        let plain = family(
            dice,
            ": duration = '200s'
             fleet.f: size = <1|4>; <running = true|boot_over = '2s'|clock_skew = '2s'|>
             source.api: network = <0|'10ms'>; service_time = <0|'100ms'|'600ms'>
             controller.c: <schedule = <'aligned'|'ticker'|'stable-phase'|'poisson'>; interval = '1s'; \
                startup_spread = <0|'1s'>|schedule = <'aligned'|'ticker'>; interval = '1s'|\
                schedule = 'poisson'; rate = '3/s'|schedule = 'replay'; file = 'INPUTS/seconds.csv'>",
        );
        let (seconds, step) = (dice.pick(&[1, 2, 5, 20]), dice.pick(&["1ns", "1ns", "500ms"]));
        let jitter = seconds * dice.pick(&[300, 1000]);
        let jittered = plain.with(&format!(
            "controller.c: tick_jitter = '{jitter}ms'; tick_jitter_step = '{step}'"
        ));
        let longer = jittered.with(&format!(": duration = '{}s'", 202 + 2 * seconds));
        let cycles = |plan| Values::of(plan).map(|values| values.sum("controller.c", "cycles"));
        let (due, early, late) = (cycles(&plain)?, cycles(&jittered)?, cycles(&longer)?);
        // Jitter carries in ticks from before the start, and a log's rows from before a boot.
        let is_steady = plain.has("fleet.f.running")
            || plain.get("controller.c.schedule") == Some("poisson")
            || (plain.has("controller.c.file") && plain.has("fleet.f.boot_over"));
        let carried = if is_steady { 8.0 * f64::from(seconds + 2) } else { 0.0 };
        let fits = early <= due + carried && due <= late;
        ensure!(
            fits,
            "of {due} ticks, {early} come in time and {late} at all\n{}",
            jittered.text()
        );
        Ok(())
    });
}

/// Half of a herd gets through at each tick, so the chance of losing all 60 is below 1e-10.
#[test]
fn no_instance_loses_every_dead_heat() {
    for_seeds(0..40, |dice| {
        let plan = family(
            dice,
            ": duration = '5m'
             fleet.f: size = 4
             fleet.g: size = 2
             controller.c: fleet = 'f'; target = 'api'; schedule = <'aligned'|'ticker'>; interval = '5s'
             controller.e: fleet = 'g'; target = 'api'; schedule = <'aligned'|'ticker'>; interval = '5s'
             controller.c: retry.max_retries = 0
             controller.e: retry.max_retries = 0
             <source.api: limit.l.kind = <'fixed-window'|'sliding-window'; limit.l.exact = true>; limit.l.rate = '3/2s'; service_time = <0|'1s'>|\
              source.api: limit.l.kind = 'concurrency'; limit.l.max = 3; service_time = '1s'|\
              source.api: workers = 3; backlog.size = 0; service_time = '1s'|\
              queue.api: consumers = 2; size = 1; service_time = '1s'|\
              source.api: network = 0\ncontroller.c: pace.rate = '1/s'; pace.burst = 2; pace.per = 'fleet'; deadline = '500ms'|\
              source.api: call.target = 'db'; call.retry.max_retries = 0; service_time = <0|'1s'>
              source.db: network = <0|'10ms'>; limit.l.kind = 'token-bucket'; limit.l.rate = '1/s'; limit.l.burst = 3>",
        );
        let values = Values::of(&plan)?;
        let both = |metric| values.sum("controller.c", metric) + values.sum("controller.e", metric);
        ensure!(both("failed") > 0.0, "there was no race\n{}", plan.text());
        ensure!(both("starved") == 0.0, "{} always lost\n{}", both("starved"), plan.text());
        Ok(())
    });
}

/// All of these are over after 12 s.
const MISHAPS: &str = "
    <event.restart: kind = 'restart'; state = 'keep'; at = <'3s'|'4100ms'|'8s'>; <over = '3s'|>|>
    <event.pause: kind = 'pause'; at = <'2s'|'4100ms'>; lasts = $span; <over = '1s'|>|>
    <controller.c: deadline = <'1s'|'2s'>|>
    <controller.c: backup.after = <0|'50ms'>; backup.cancel = <true|false>|>";

/// A request that gives up its place in the line takes no slot with it.
#[test]
fn a_pressed_pace_sends_at_its_full_rate() {
    for_seeds(0..40, |dice| {
        let template = ": duration = '42s'; warmup = '12s'
             fleet.f: size = 4; keys = 2
             source.api: service_time = '100ms'; <error_rate = '30%'|>
             controller.c: schedule = 'poisson'; rate = '40/s'; <requests = 2|>
             controller.c.pace: rate = '2/s'; per = <'instance'|'key'|'fleet'>; <burst = 2|>";
        let plan = family(dice, &[template, MISHAPS].concat());
        let slots = match plan.get("controller.c.pace.per") {
            Some("instance") => 240.0,
            Some("key") => 120.0,
            _ => 60.0,
        };
        let sent = Values::of(&plan)?.sum("source.api", "requests");
        ensure!((sent / slots - 1.0).abs() < 0.05, "{sent} in {slots} slots\n{}", plan.text());
        Ok(())
    });
}

/// A probe that is lost on the way must not keep its breaker half-open. In the end one node is
/// left, so that no other can stand in for it.
#[test]
fn a_breaker_closes_when_the_faults_are_over() {
    for_seeds(0..150, |dice| {
        let template = ": duration = '50s'; warmup = '40s'
             fleet.f: size = 4
             source.api: service_time = '200ms'; nodes = <1|2|2>
             event.alone: kind = 'scale'; nodes = 1; at = '30s'
             event.out: kind = 'outage'; mode = $mode; at = '1s'; lasts = <'2s'|'9s'>
             controller.c: schedule = <'poisson'|'aligned'|'sleep'>; interval = <'500ms'|'1s'>; timeout = <'500ms'|'3s'>
             controller.c.retry: backoff = 'fixed'; min_delay = '100ms'; <connect_tries = 2|>
             controller.c.breaker: trip = 'consecutive'; errors = 1; probes = 1; open_for = <0|'500ms'>
             controller.c.breaker: per = <'source'|'node'>; <probe_health = true|>
             <controller.c: pace.rate = '20/s'|>";
        let plan = family(dice, &[template, MISHAPS].concat());
        let values = Values::of(&plan)?;
        let [stopped, succeeded] =
            ["short_circuited", "succeeded"].map(|own| values.sum("controller.c", own));
        ensure!(stopped == 0.0 && succeeded > 0.0, "it still stops {stopped}\n{}", plan.text());
        Ok(())
    });
}

/// With a node for each instance nobody waits, unless the balancer still counts a lost request.
#[test]
fn least_busy_is_even_again_when_the_faults_are_over() {
    for_seeds(0..40, |dice| {
        let plan = family(
            dice,
            ": duration = '90s'; warmup = '80s'
             fleet.f: size = 3
             source.api: nodes = 3; workers = 1; balance = 'least-busy'; service_time = '100ms'
             event.slow: kind = 'slowdown'; factor = <5|20>; at = '1s'; lasts = '8s'
             <event.out: kind = 'outage'; mode = $mode; nodes_down = 1; at = '2s'; lasts = '3s'|>
             <event.restart: kind = 'restart'; state = 'keep'; at = '4100ms'; share = '50%'|>
             <event.pause: kind = 'pause'; at = '5100ms'; lasts = $span|>
             controller.c: schedule = 'aligned'; interval = '1s'; timeout = $span; <deadline = '1s'|>
             controller.c.retry: backoff = 'none'; max_retries = 1; <connect_tries = 2|>
             <controller.c: backup.after = '200ms'; backup.cancel = <true|true|false>|>",
        );
        let values = Values::of(&plan)?;
        let [wait, served] = ["wait_mean_s", "served"].map(|own| values.sum("source.api", own));
        ensure!(wait == 0.0 && served == 30.0, "{served} waited {wait} s\n{}", plan.text());
        Ok(())
    });
}

/// A caller with an allowance of its own, who waits as told, is admitted at the first retry.
#[test]
fn a_hint_is_never_early() {
    for_seeds(0..80, |dice| {
        let plan = family(
            dice,
            ": duration = '60s'; <start = '2026-01-01T00:00:00.250Z'|>
             fleet.f: size = 3; <boot_over = '2s'|>
             source.api: network = $delay
             source.api.limit.l: per = 'instance'; hint = <'retry-after'|'reset'>; rounding = <'up'|'exact'>
             source.api.limit.l: <kind = <'token-bucket'|'nginx'>; burst = <1|2>; nodelay = true|\
                kind = 'fixed-window'; align = <'clock'|'first-request'>|kind = 'sliding-window'; exact = <true|false>>
             source.api.limit.l: rate = <'1/7s'|'2/15s'|'3/20s'>; <penalty = <$span|'10s'>|>; <hint_jitter = $span|>
             <source.api.limit.m: kind = 'token-bucket'; rate = '1/3s'; per = 'instance'|>
             controller.c: schedule = 'sleep'; interval = '100ms'
             controller.c.retry: max_retries = 1; backoff = <'none'|'fixed'|'decorrelated'>; not_before_jitter = <0|$brief>",
        );
        let is_nginx = plan.get("source.api.limit.l.kind") == Some("nginx");
        let plan = if is_nginx { plan } else { plan.without_any("nodelay") };
        let values = Values::of(&plan)?;
        let (refused, failed) =
            (values.sum("source.api", "refused"), values.sum("controller.c", "failed"));
        ensure!(
            refused > 0.0 && failed == 0.0,
            "{failed} of {refused} were refused again\n{}",
            plan.text()
        );
        Ok(())
    });
}

/// The trace shows that no limit admits too much. Nor may one admit too little.
#[test]
fn a_pressed_limit_admits_its_rate() {
    for_seeds(0..40, |dice| {
        let plan = family(
            dice,
            ": duration = '25s'; warmup = '5s'
             fleet.f: size = 20
             source.api: network = $delay
             source.api.limit.l: rate = '10/s'; <kind = <'token-bucket'|'nginx'; nodelay = true>; burst = <3|5>|\
                kind = 'fixed-window'; align = <'clock'|'first-request'>|kind = 'sliding-window'; exact = true>
             controller.c: schedule = 'poisson'; rate = '200/s'; retry.max_retries = <0|1>",
        );
        let served = Values::of(&plan)?.sum("source.api", "served");
        ensure!((185.0..=210.0).contains(&served), "it served {served} for 200\n{}", plan.text());
        Ok(())
    });
}
