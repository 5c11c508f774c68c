//! `fit` and `run --against`, on real servers' logs and on those of servers that are written here.

use std::fmt::Write;

use rand_pcg::Pcg64Mcg;
use rand_pcg::rand_core::Rng;
use toml::Table;

use super::*;
use crate::support::{Figures, repository};

struct Fit {
    status: i32,
    /// Its comments as one line.
    words: String,
    /// What it printed, as one line.
    told: String,
    server: Table,
}

impl Fit {
    fn of(desk: &Desk, log: &str) -> Self {
        let ran = desk.attempt(&format!("fit {log} --no-charts --replications 1 -o out"));
        assert!(ran.status <= 1, "{}", ran.stderr);
        let text = desk.read("out/fitted.toml");
        let server = text.parse::<Table>().unwrap()["source"]["server"].as_table().unwrap().clone();
        let told = Vec::from_iter(ran.stdout.split_whitespace()).join(" ");
        Self { status: ran.status, words: text.replace("\n# ", " "), told, server }
    }

    /// The value of a dotted key, as TOML writes it but with no quotes; empty if there is none.
    fn key(&self, path: &str) -> String {
        let mut parts = path.split('.');
        let first = self.server.get(parts.next().unwrap());
        parts
            .fold(first, |own, part| own?.get(part))
            .map_or(String::new(), |own| own.to_string().replace('"', ""))
    }

    #[track_caller]
    fn has(&self, keys: &[(&str, &str)]) -> &Self {
        assert_eq!(self.status, 0, "{}", self.words);
        keys.iter().for_each(|(path, value)| {
            assert_eq!(self.key(path), *value, "{path} in {}", self.words)
        });
        self
    }

    #[track_caller]
    fn says(&self, words: &str) -> &Self {
        assert!(self.words.contains(words), "{}", self.words);
        self
    }

    /// The refused share, the goodput and the median latency under 40 s of Poisson arrivals.
    fn predict(&self, rate: u32) -> [f64; 3] {
        let server = toml::Value::from(self.server.clone());
        let run = Figures::of(&format!(
            "duration = '40s'\nreplications = 30\nfleet.f.size = 1\nsource.server = {server}\n\
             controller.c = {{ schedule = 'poisson', rate = '{rate}/s', retry.max_retries = 0 }}"
        ));
        [
            run.baseline("refusal_rate"),
            run.baseline("succeeded") / 40.0,
            run.baseline("latency_p50_s"),
        ]
    }
}

fn real(log: &str) -> Fit {
    let desk = Desk::new();
    fs::copy(repository(&format!("tests/data/logs/{log}")), desk.path("log.gz")).unwrap();
    Fit::of(&desk, "log.gz")
}

#[track_caller]
fn assert_predicts(fit: &Fit, rate: u32, [refused, goodput, latency]: [f64; 3]) {
    let own = fit.predict(rate);
    let is_near = (own[0] - refused).abs() <= 0.025
        && (own[1] / goodput - 1.0).abs() <= 0.04
        && (own[2] / latency - 1.0).abs() <= 0.1;
    assert!(is_near, "{own:?} from {}", fit.words);
}

#[test]
fn fitted_to_nginx_it_predicts_another_load() {
    let fit = real("limit.nginx-json.log.gz");
    fit.has(&[("limit.quota.rate", "40/s"), ("limit.quota.burst", "21"), ("workers", "")])
        .says("at least");
    assert_predicts(&fit, 52, [0.226, 40.3, 0.063]);
}

#[test]
fn fitted_to_haproxy_it_predicts_another_load() {
    let fit = real("pool.haproxy.log.gz");
    fit.has(&[("workers", "12"), ("backlog.size", "30"), ("limit", ""), ("contention", "")]);
    assert_predicts(&fit, 99, [0.231, 75.6, 0.518]);
}

#[test]
fn a_busy_host_has_the_same_workers_and_slower_service() {
    real("pool-on-busy-host.haproxy.log.gz")
        .has(&[("workers", "12"), ("backlog.size", "30")])
        .says("slows under load");
}

/// A server that shares no code with the simulator. Times are seconds.
#[derive(Clone, Copy)]
struct Server {
    /// The load rises from a tenth of this, over 200 s.
    top_rate: f64,
    clients: usize,
    /// A rate and a burst, for all or for each client.
    bucket: Option<(f64, f64, bool)>,
    /// As nginx does without `nodelay`.
    holds: bool,
    /// A count in each so many seconds.
    window: Option<(u32, f64)>,
    workers: usize,
    backlog: usize,
    max_wait: f64,
    /// From a uniform draw.
    service: fn(f64) -> f64,
    /// The status of a request that comes at a time, if it fails, given a uniform draw.
    fault: fn(f64, f64) -> Option<u16>,
}

const IDLE: Server = Server {
    top_rate: 100.0,
    clients: 1,
    bucket: None,
    holds: false,
    window: None,
    workers: 1000,
    backlog: usize::MAX,
    max_wait: f64::MAX,
    service: |draw| -0.1 * libm::log(draw),
    fault: |_, _| None,
};

impl Server {
    /// Each request's arrival, client, status and duration.
    fn serve(self, seed: u64) -> Vec<(f64, usize, u16, f64)> {
        let mut random = Pcg64Mcg::new(u128::from(seed + 1).wrapping_mul(u128::MAX / 1_000_003));
        let mut draw = || (f64::from(random.next_u32()) + 0.5) / 4_294_967_296.0;
        let (mut levels, mut window) = (vec![(0.0, 0.0); self.clients], (0.0, 0));
        let (mut free, mut starts) = (vec![0.0_f64; self.workers], Vec::new());
        let (mut now, mut rows) = (0.0, Vec::new());
        while now < 200.0 {
            now -= libm::log(draw()) / (self.top_rate * (0.1 + 0.9 * now / 200.0));
            let (client, mut enters) = ((draw() * draw() * self.clients as f64) as usize, now);
            let (service, fault) = ((self.service)(draw()), (self.fault)(now, draw()));
            let mut is_limited = self.window.is_some_and(|(most, length)| {
                let own = (now / length).floor();
                window = (own, if window.0 == own { window.1 + 1 } else { 1 });
                window.1 > most
            });
            if let Some((rate, burst, each)) = self.bucket {
                let (level, last) = &mut levels[if each { client } else { 0 }];
                (*level, *last) = (f64::max(*level - rate * (now - *last), 0.0), now);
                enters += if self.holds { *level / rate } else { 0.0 };
                is_limited = *level + 1.0 > burst;
                *level += f64::from(!is_limited);
            }
            starts.retain(|start| *start > now);
            let worker = free.iter_mut().min_by(|a, b| a.total_cmp(b)).unwrap();
            let (status, lasted) = match worker.max(enters) {
                _ if is_limited => (429, 0.0),
                start if start > enters && starts.len() >= self.backlog => (503, 0.0),
                start if start - now > self.max_wait => (503, self.max_wait),
                start => {
                    starts.push(start);
                    *worker = start + service;
                    (fault.unwrap_or(200), *worker - now)
                }
            };
            rows.push((now, client, status, lasted));
        }
        rows
    }

    /// As nginx writes it: when each request ends.
    fn log(self, seed: u64, extension: impl Fn(f64, f64) -> String) -> String {
        let mut rows = self.serve(seed);
        rows.sort_by(|a, b| (a.0 + a.3).total_cmp(&(b.0 + b.3)));
        rows.iter().fold(String::new(), |mut log, (came, client, status, lasted)| {
            let (end, more) =
                ((came + lasted) as u32, extension(*lasted, 1_769_868_000.0 + came + lasted));
            let time = format!("31/Jan/2026:14:{:02}:{:02} +0000", end / 60, end % 60);
            _ = writeln!(
                log,
                "10.0.0.{client} - - [{time}] \"GET / HTTP/1.1\" {status} 5 \"-\" \"-\"{more}"
            );
            log
        })
    }

    /// To the logs of two seeds.
    fn fits(self) -> [Fit; 2] {
        [1, 2].map(|seed| fit(&self.log(seed, |lasted, end| format!(" {lasted:.3} {end:.3}"))))
    }
}

fn fit(log: &str) -> Fit {
    let desk = Desk::new();
    desk.write("log", log);
    Fit::of(&desk, "log")
}

#[test]
fn it_finds_each_kind_of_limit() {
    let shared = Server { bucket: Some((50.0, 10.0, false)), clients: 20, ..IDLE };
    for fit in shared.fits() {
        fit.has(&[
            ("limit.quota.rate", "50/s"),
            ("limit.quota.burst", "10"),
            ("limit.quota.per", ""),
            ("workers", ""),
        ]);
    }
    for fit in (Server { bucket: Some((100.0 / 60.0, 5.0, true)), ..shared }).fits() {
        fit.has(&[
            ("limit.quota.rate", "100/m"),
            ("limit.quota.burst", "5"),
            ("limit.quota.per", "instance"),
        ]);
    }
    for fit in (Server { holds: true, ..shared }).fits() {
        fit.has(&[
            ("limit.quota.kind", "nginx"),
            ("limit.quota.rate", "50/s"),
            ("limit.quota.burst", "9"),
            ("workers", ""),
        ]);
    }
    for fit in (Server { window: Some((500, 10.0)), ..IDLE }).fits() {
        fit.has(&[("limit.quota.kind", "fixed-window"), ("limit.quota.rate", "500/10s")]);
    }
}

/// Ten minutes of Poisson arrivals from ten clients, each refused or not by its time and client.
fn steady(rate: f64, mut is_refused: impl FnMut(f64, u32) -> bool) -> Fit {
    let (mut random, mut now) = (Pcg64Mcg::new(u128::MAX / 77), 0.0);
    let mut log = String::from("time,client,status\n");
    while now < 600.0 {
        now += (-1000.0 * libm::log((f64::from(random.next_u32()) + 0.5) / 4_294_967_296.0) / rate)
            .round()
            / 1000.0;
        let client = random.next_u32() % 10;
        _ = writeln!(log, "{now:.3},c{client},{}", if is_refused(now, client) { 429 } else { 200 });
    }
    let desk = Desk::new();
    desk.write("log.csv", log);
    Fit::of(&desk, "log.csv --instance-column client")
}

#[test]
fn it_finds_a_limit_that_is_never_at_rest() {
    let (mut level, mut last) = (0.0, 0.0);
    let bucket = steady(20.0, |now, _| {
        (level, last) = (f64::max(level - 15.0 * (now - last), 0.0), now);
        let is_full = level > 9.0 + 1e-6;
        level += f64::from(!is_full);
        is_full
    });
    bucket.has(&[("limit.quota.rate", "15/s"), ("limit.quota.burst", "10")]);
    let window = |length: f64, shift: f64| {
        let (mut own, mut count) = (0.0, 0.0);
        steady(14.0, move |now, _| {
            let window = ((now + shift) / length).floor();
            (own, count) = (window, if window == own { count + 1.0 } else { 1.0 });
            count > 10.0 * length
        })
    };
    window(15.0, 0.0).has(&[("limit.quota.rate", "150/15s")]);
    window(60.0, 23.0).says("600 in each window of 1m, out of step");
    steady(5.0, |_, client| client < 2).says("2 of 10 clients get far more");
}

#[test]
fn it_finds_workers_and_their_backlog() {
    let services: [fn(f64) -> f64; 4] = [
        IDLE.service,
        |_| 0.1,
        |draw| 0.05 + 0.1 * draw,
        |draw| if draw < 0.9 { 0.05 } else { 0.55 },
    ];
    for (service, (workers, backlog)) in
        services.into_iter().zip([(4, 20), (1, 5), (16, 50), (8, 0)])
    {
        for fit in
            (Server { workers, backlog, service, top_rate: 14.0 * workers as f64, ..IDLE }).fits()
        {
            fit.has(&[
                ("workers", &workers.to_string()),
                ("backlog.size", &backlog.to_string()),
                ("limit", ""),
                ("contention", ""),
            ]);
        }
    }
    for fit in (Server { workers: 7, max_wait: 0.5, ..IDLE }).fits() {
        fit.has(&[("workers", "7"), ("backlog.max_wait", "500ms"), ("backlog.size", "")]);
    }
}

#[test]
fn it_tells_a_limit_from_the_backlog_behind_it_and_from_errors() {
    let fault = |_, draw| (draw < 0.05).then_some(500);
    for fit in
        (Server { bucket: Some((70.0, 20.0, false)), workers: 6, backlog: 10, fault, ..IDLE })
            .fits()
    {
        fit.has(&[("limit.quota.rate", "70/s"), ("workers", "6"), ("backlog.size", "10")]);
        let errors: f64 = fit.key("error_rate").trim_end_matches('%').parse().unwrap();
        assert!((errors - 5.0).abs() < 1.2, "{errors}");
    }
}

#[test]
fn it_invents_nothing_that_the_log_does_not_show() {
    for fit in IDLE.fits() {
        fit.has(&[
            ("limit", ""),
            ("workers", ""),
            ("backlog", ""),
            ("contention", ""),
            ("service_time.kind", "exponential"),
        ]);
        fit.says("has at least").says("Nothing was refused");
    }
    for fit in (Server { fault: |_, draw| (draw < 0.1).then_some(429), ..IDLE }).fits() {
        fit.has(&[("limit.quota.kind", "random"), ("workers", "")])
            .says("No rate or capacity explains");
    }
    for fit in (Server { workers: 12, ..IDLE }).fits() {
        fit.has(&[("workers", "12"), ("backlog", "")]).says("never seen to be full");
    }
}

#[test]
fn a_log_in_whole_seconds_still_gives_the_rate() {
    let fit =
        fit(&Server { bucket: Some((50.0, 10.0, false)), ..IDLE }.log(1, |_, _| String::new()));
    fit.has(&[("service_time", "")]).says("no durations");
    assert!((fit.predict(100)[1] - 50.0).abs() < 2.0, "{}", fit.words);
}

#[test]
fn it_says_when_the_stretches_held_out_do_not_test_the_limit() {
    let warns = |fit: Fit| fit.told.contains("say little about its limits");
    assert!(warns(steady(20.0, |at, _| (95.0..100.0).contains(&at))));
    assert!(!warns(steady(20.0, |_, client| client == 0)));
    assert!(!warns(steady(20.0, |_, _| false)));
}

#[test]
fn an_outage_makes_a_poor_fit() {
    let faults: [fn(f64, f64) -> Option<u16>; 2] = [
        |at, _| (90.0..110.0).contains(&at).then_some(503),
        |at, _| (120.0..130.0).contains(&at).then_some(500),
    ];
    for fault in faults {
        (Server { fault, ..IDLE })
            .fits()
            .iter()
            .for_each(|fit| assert_eq!(fit.status, 1, "{}", fit.words));
    }
}

#[test]
fn it_says_how_clients_poll() {
    let rows = (0..600).map(|nth| format!("{},c{},200\n", nth / 50 * 60 + nth % 50 % 3, nth % 50));
    let desk = Desk::new();
    desk.write("log.csv", format!("at,who,status\n{}", rows.collect::<String>()));
    Fit::of(&desk, "log.csv --time-column at --instance-column who")
        .says("poll every 1m")
        .says("has 100% of their polls");
    desk.write("log.csv", "time\n1\n");
    assert_refused(&desk, "fit log.csv", &["neither statuses nor durations"]);
    desk.write("log.csv", "time,status\n1,200\n");
    assert_refused(&desk, "fit log.csv", &["needs 100 requests"]);
}

#[test]
fn the_fitted_scenario_runs_as_it_is_and_any_other_can_be_set_against_the_log() {
    let desk = Desk::new();
    desk.write(
        "a.log",
        Server { workers: 6, backlog: 10, ..IDLE }
            .log(1, |lasted, end| format!(" {lasted:.3} {end:.3}")),
    );
    let fitted = desk.run("fit a.log --replications 2 -o out");
    assert!(
        ["agrees with the log", "is within chance of the log"]
            .iter()
            .any(|it| fitted.stdout.contains(it))
            && fitted.stderr.starts_with("read a.log as")
    );
    assert!(desk.read("out/report.html").contains("id=\"agreement\""));
    let steps = desk.rows("out/agreement.csv");
    assert_eq!(2 * steps.iter().filter(|row| row["held_out"] == "true").count(), steps.len());
    desk.run("plot out --quiet");

    desk.run("run out/fitted.toml --against a.log --no-charts -o again");
    assert_eq!(desk.read("out/summary.csv"), desk.read("again/summary.csv"));
    let wrong = desk
        .attempt("run out/fitted.toml --against server=a.log --set workers=5 --no-charts --json");
    let errors = &json(&wrong.stdout)["agreement"]["errors"];
    assert_eq!((wrong.status, &errors[2]["aspect"]), (1, &"refusal_rate".into()));
    assert!(errors[2]["model"].as_f64() > errors[2]["observed"].as_f64());
    assert_refused(&desk, "run out/fitted.toml --against web=a.log", &["SOURCE=LOG", "server"]);
}
