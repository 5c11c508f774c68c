//! Made-up results for the tests.

use crate::metrics::*;
use crate::results::*;

/// The same number from 0 to 1 for the same key.
fn noise(key: usize) -> f64 {
    let mixed = (key as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 40) as f64 / f64::from(1 << 24)
}

/// Ten replications, in which a metric takes its values in turn.
pub(super) fn variant(name: &str, metrics: &[(&str, &[f64])]) -> VariantResults {
    let replication = |at: usize| Replication {
        number: at as u32 + 1,
        values: metrics.iter().map(|(_, values)| values.iter().copied().cycle().nth(at)).collect(),
        ..Replication::default()
    };
    VariantResults {
        name: name.into(),
        metrics: metrics.iter().map(|(name, _)| name.parse().unwrap()).collect(),
        replications: (0..10).map(replication).collect(),
        measured_s: Some(0.0..600.0),
        ..VariantResults::default()
    }
}

pub(super) fn check(text: &str) -> Check {
    Check::parse(text, |name| Ok(format!("source.api.{name}").parse()?)).unwrap()
}

pub(super) fn results(mut variants: Vec<VariantResults>) -> ResultSet {
    variants.iter_mut().for_each(VariantResults::infer_topology);
    ResultSet {
        title: "10,000 agents boot together".into(),
        program: "0.1.0".into(),
        scenario: "duration = \"3h\"\n\n[fleet.agents]\nsize = 10_000\n".into(),
        command: "fleetsim run scenario.toml".into(),
        variants,
        ..ResultSet::default()
    }
}

/// A fleet with every feature, whose load peaks a tenth of the way into the run.
pub(super) fn herd(name: &str, peak: f64, duration_s: f64) -> VariantResults {
    let stale = 3600.0 + 40_000.0 / peak.sqrt();
    let metrics: &[(&str, &[f64])] = &[
        ("source.api.retries", &[peak * 3.0, peak * 3.2]),
        ("source.api.peak_rps", &[peak, peak + 2.0, peak - 1.0]),
        ("source.api.peak_at_s", &[duration_s / 10.0]),
        ("source.api.peak_100ms", &[peak / 4.0]),
        ("source.api.collision_rate", &[0.08 + peak / 12_000.0, 0.09 + peak / 12_000.0]),
        ("source.api.collision_rate_random", &[0.07]),
        ("controller.poll.success_rate", &[1.0 - peak / 1e5, 1.0 - peak / 2e5]),
        ("controller.poll.staleness_max_s", &[stale, stale + 40.0]),
        ("controller.poll.refusals_top_1pct", &[0.81]),
    ];
    let checks = vec![check("peak_rps <= 40")];
    VariantResults { checks, detail: Some(detail(peak, duration_s)), ..variant(name, metrics) }
}

fn detail(peak: f64, duration_s: f64) -> Detail {
    const STEPS: usize = 1080;
    let step_s = duration_s / STEPS as f64;
    let is_down = |at: usize| (400..500).contains(&at);
    let source_step = |at: usize| {
        let peak_rps = if at == STEPS / 10 { peak as u64 } else { 4 + (noise(at) * 6.0) as u64 };
        let requests = peak_rps + (step_s * (2.0 + noise(at + 7))) as u64;
        let (errors, down) = if is_down(at) { (requests / 2, 1) } else { (0, 0) };
        let refused = peak_rps.saturating_sub(30);
        SourceStep {
            time_s: at as f64 * step_s,
            requests,
            served: requests - errors - refused,
            refused,
            errors,
            wasted: errors / 2,
            completed: requests - errors - refused,
            completed_wasted: errors / 2,
            peak_rps,
            peak_repeats: down * peak_rps / 2,
            peak_backlog: down * (at as u64 % 400),
            nodes: 4,
            nodes_working: 4 - down,
            nodes_healthy: if is_down(at.saturating_sub(20)) { 3.0 } else { 4.0 },
            ..SourceStep::default()
        }
    };
    let caller_step = |at: usize| {
        let lost = if is_down(at) { at as u64 % 400 / 4 } else { 0 };
        CallerStep {
            time_s: at as f64 * step_s,
            cycles: 30,
            succeeded: 30 - lost,
            failed: lost,
            breakers_open: lost * 200,
            breakers_half_open: lost * 40,
            stale: lost * (peak.sqrt() as u64 + 100),
            ..CallerStep::default()
        }
    };
    let level = |priority: i32| {
        let scale = if priority == 0 { peak.sqrt() } else { 1.0 };
        let step = |at: usize| QueueStep {
            time_s: at as f64 * step_s,
            peak_backlog: (scale * (2.0 + 4.0 * noise(at))) as u64,
            wait_max_s: Some(scale * noise(at)),
            consumers_busy: 1 + (noise(at) * 2.0) as u64,
            ..QueueStep::default()
        };
        PriorityDetail { priority, steps: (0..STEPS).map(step).collect() }
    };
    let instance = |rank: u64| InstanceRow {
        name: format!("host-{rank}"),
        requests: 48,
        refused: 480 / (rank + 20),
        ..InstanceRow::default()
    };
    let quantiles = [0.0, 0.5, 0.9, 0.99, 0.999, 1.0];
    Detail {
        is_live: false,
        replication: 1,
        duration_s,
        warmup_s: 0.0,
        step_s,
        collision_window_s: 0.01,
        sources: vec![SourceDetail {
            name: "api".into(),
            limits: vec![LimitDetail {
                name: "burst".into(),
                rule: "15/s".into(),
                rps: Some(15.0),
                cost_per_s: None,
            }],
            has_workers: true,
            node_capacity_rps: None,
            publish_every_s: None,
            has_health: true,
            steps: (0..STEPS).map(source_step).collect(),
        }],
        callers: vec![CallerDetail {
            owner: Owner::Controller("poll".into()),
            target: "api".into(),
            size: 10_000,
            is_stream: false,
            goes_stale: true,
            stale_after_s: Some(5400.0),
            keeps_failed_jobs: None,
            breakers: 10_000,
            interval_s: Some(duration_s / 3.0),
            phases: (0..120).map(|at| 70 + (noise(at) * 30.0) as u64).collect(),
            latency: quantiles.map(|it: f64| (it, 0.02 + it.powi(40) * peak / 20.0)).into(),
            steps: (0..STEPS).map(caller_step).collect(),
            worst_instances: (0..200).map(instance).collect(),
        }],
        queues: vec![QueueDetail {
            name: "jobs".into(),
            priorities: vec![level(1), level(0)],
            consumers: (0..STEPS).map(|at| if at > 300 { 6 } else { 4 }).collect(),
        }],
        events: vec![EventDetail {
            name: "blip".into(),
            kind: "outage".into(),
            at_s: 400.0 * step_s,
            lasts_s: Some(100.0 * step_s),
            every_s: None,
        }],
    }
}

pub(super) fn three() -> ResultSet {
    let peaks = [("baseline", 32.0), ("no-pacing", 10_000.0), ("phase-only", 400.0)];
    results(peaks.map(|(name, peak)| herd(name, peak, 10_800.0)).into())
}

/// Five spreads by four limits, after a baseline that is not on the grid.
pub(super) fn grid() -> ResultSet {
    let axis = |path: &str, unit, numbers: &[f64]| Dimension {
        path: path.into(),
        labels: numbers.iter().map(|it| super::words::value(unit, *it)).collect(),
        numbers: Some((unit, numbers.to_vec())),
    };
    let spreads = [60.0, 120.0, 300.0, 600.0, 900.0];
    let axes = vec![
        axis("startup_spread", Unit::Seconds, &spreads),
        axis("limit.burst.rate", Unit::PerSecond, &[10.0, 20.0, 50.0, 100.0]),
    ];
    let cell = |at: usize| {
        let (x, y) = (at / 4, at % 4);
        let name =
            format!("startup_spread={},limit.burst.rate={}", axes[0].labels[x], axes[1].labels[y]);
        let peak = (10_000.0 / spreads[x] + 30.0 - 6.0 * y as f64).round();
        VariantResults { point: vec![x, y], ..herd(&name, peak, 10_800.0) }
    };
    let variants =
        [herd("baseline", 32.0, 10_800.0)].into_iter().chain((0..20).map(cell)).collect();
    ResultSet { axes, ..results(variants) }
}

pub(super) fn tuned() -> ResultSet {
    let trial = |(stage, minutes): (SearchStage, f64)| {
        let peak = 160.0 / minutes + 12.0;
        let passed = peak + 2.0 <= 40.0;
        Trial {
            stage,
            value: minutes * 60.0,
            label: format!("{minutes}m"),
            passed,
            held: if passed { 10 } else { 0 },
            of: 10,
            omitted: vec![Omitted::default(); 2],
            is_undecided: false,
            estimates: vec![
                Estimate::of(&[peak - 2.0, peak, peak, peak + 2.0]),
                Estimate::of(&[minutes * 59.0; 2]),
            ],
        }
    };
    let scan = [1.0, 2.0, 4.0, 8.0, 15.0, 30.0].map(|minutes| (SearchStage::Scan, minutes));
    let rest =
        [(SearchStage::Refine, 6.0), (SearchStage::Refine, 7.0), (SearchStage::Confirm, 7.0)];
    let search = Search {
        path: "startup_spread".into(),
        goal: Goal::Smallest,
        unit: Unit::Seconds,
        range: "1m..30m".into(),
        checked: vec!["source.api.peak_rps".parse().unwrap()],
        delays: vec!["controller.poll.first_success_p99_s".parse().unwrap()],
        trials: scan.into_iter().chain(rest).map(trial).collect(),
        answer: Some(8),
    };
    let variants =
        vec![herd("baseline", 23.0, 10_800.0), herd("startup_spread=7m", 35.0, 10_800.0)];
    ResultSet { search: Some(search), ..results(variants) }
}
