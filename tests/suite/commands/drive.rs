//! `drive`, against a server that each test starts on loopback. Nothing here depends on how promptly
//! a request leaves.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::thread;

use super::*;

struct Server {
    url: String,
    /// The head of each request.
    heard: Arc<Mutex<Vec<String>>>,
}

impl Server {
    /// `answer` gives a status and any headers for a request's head, or nothing to let it hang.
    fn new(answer: fn(&str) -> &'static str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            heard: Arc::default(),
        };
        let heard = server.heard.clone();
        thread::spawn(move || {
            for mut stream in listener.incoming().map(Result::unwrap) {
                let (heard, mut lines) = (
                    heard.clone(),
                    BufReader::new(stream.try_clone().unwrap()).lines().map_while(Result::ok),
                );
                thread::spawn(move || {
                    while let Some(head) = lines
                        .by_ref()
                        .take_while(|line| !line.is_empty())
                        .reduce(|all, line| all + "\n" + &line)
                    {
                        heard.lock().unwrap().push(head.clone());
                        match answer(&head) {
                            "" => {}
                            "close" => return,
                            status => {
                                _ = write!(stream, "HTTP/1.1 {status}\r\ncontent-length: 0\r\n\r\n")
                            }
                        }
                    }
                });
            }
        });
        server
    }

    fn count(&self, words: &str) -> usize {
        self.heard.lock().unwrap().iter().filter(|head| head.contains(words)).count()
    }
}

const ONCE: &str =
    "duration = '3s'\nreplications = 2\nfleet.f = { size = 8, names = 'i{n}', keys = 2 }
    source.api = { workers = 2, service_time = '1ms' }\n[controller.c]\nschedule = 'once'\n";

fn live(desk: &Desk, metric: &str) -> f64 {
    mean(desk, "output/s", "live", metric)
}

#[test]
fn each_status_has_its_meaning_and_the_client_retries_as_it_is_told() {
    let server = Server::new(|head| match &head[6..7] {
        "1" => "200 OK",
        "2" => "304 Not Modified",
        "3" => "429 Slow\r\nretry-after: 3600",
        "4" => "503 Busy",
        "5" => "404 Gone",
        "6" => "302 Found\r\nlocation: /i1",
        "7" => "close",
        _ => "",
    });
    let desk = Desk::with(&format!(
        "{ONCE}retry = {{ backoff = 'none', max_retries = 2, on = ['refused', 'error'] }}\ntimeout = '2s'"
    ));
    let drive = format!(
        "drive s.toml --to api={}/{{instance}}?secret=s3cr3t --header 'X-Key: k{{key}} s3cr3t' --max-rps 99",
        server.url
    );
    let ran = desk.run(&drive);
    assert!(ran.stderr.starts_with("expecting about 8 requests"), "{}", ran.stderr);
    assert!(!ran.stderr.contains("--max-rps"), "{}", ran.stderr);
    let sent = [1, 2, 3, 4, 5, 6, 7, 8].map(|instance| server.count(&format!("GET /i{instance}?")));
    assert_eq!((sent, server.count("x-key: k0 s3cr3t")), ([1, 1, 1, 3, 1, 1, 1, 1], 4));
    let counts = ["requests", "retries", "served", "refused", "errors", "unanswered"];
    assert_eq!(
        counts.map(|name| live(&desk, &format!("source.api.{name}"))),
        [10.0, 2.0, 2.0, 1.0, 6.0, 1.0]
    );
    assert_eq!(
        ["timeouts", "unfinished"].map(|name| live(&desk, &format!("controller.c.{name}"))),
        [1.0; 2]
    );
    assert_eq!(mean(&desk, "output/s", "baseline", "source.api.served"), 8.0);

    let is_live = |row: &&Row| row["variant"] == "live";
    let summary = desk.rows("output/s/summary.csv");
    let inside =
        summary.iter().filter(is_live).find(|row| row["metric"] == "source.api.peak_backlog");
    assert_eq!(inside.unwrap()["mean"], "");
    assert_eq!(
        desk.rows("output/s/timeseries.csv").iter().find(is_live).unwrap()["peak_backlog"],
        ""
    );
    assert!(ran.stdout.contains("late by") && ran.stderr.contains("--refusal 503"), "{ran:?}");
    let stored =
        files(&desk, "output/s").into_values().chain([ran.stdout.into(), ran.stderr.into()]);
    assert!(!stored.into_iter().any(|bytes| bytes.windows(6).any(|own| own == b"s3cr3t")));

    desk.run(&format!("{drive} --refusal 503 --set max_retries=0 --no-charts"));
    assert_eq!(live(&desk, "source.api.refused"), 2.0);
}

#[test]
fn a_fleets_events_apply_and_a_sources_do_not() {
    let server = Server::new(|_| "200 OK");
    let desk = Desk::with(&format!(
        "checks = ['served >= 16', 'peak_backlog >= 0']\n{ONCE}retry.max_retries = 0\n[event]\n\
         down = {{ kind = 'outage', at = '0s', lasts = '2s' }}\nagain = {{ kind = 'restart', at = '1500ms', state = 'lose' }}"
    ));
    let ran = desk.attempt(&format!("drive s.toml --to {} --no-charts", server.url));
    assert_eq!(
        (ran.status, server.count("GET / "), live(&desk, "source.api.served")),
        (1, 16, 16.0)
    );
    let verdicts = desk
        .rows("output/s/checks.csv")
        .into_iter()
        .map(|row| format!("{} {}", row["variant"], row["passed"]));
    assert_eq!(Vec::from_iter(verdicts), ["baseline false", "baseline true", "live true"]);
}

#[test]
fn it_stops_before_it_passes_its_rate_and_keeps_what_it_had() {
    let server = Server::new(|_| "200 OK");
    let herd =
        "[fleet.g]\nsize = 500\nboot_at = '2s'\n[controller.d]\nfleet = 'g'\nschedule = 'once'";
    let desk = Desk::with(&format!("{ONCE}fleet = 'f'\n{herd}"));
    let ran =
        desk.attempt(&format!("drive s.toml --to api={} --max-rps 20 --no-charts", server.url));
    assert!(ran.status == 2 && ran.stderr.contains("stopped at 2s"), "{ran:?}");
    let warning = "warning: --max-rps 20 is below the expected peak of 500 a second";
    assert!(ran.stderr.lines().nth(1).is_some_and(|line| line.starts_with(warning)), "{ran:?}");
    assert!(server.count("GET") <= 28);
    let served =
        ["baseline", "live"].map(|variant| mean(&desk, "output/s", variant, "source.api.served"));
    assert_eq!((served, live(&desk, "source.api.mean_rps")), ([8.0; 2], 4.0));
}

#[test]
#[cfg(unix)]
fn ctrl_c_keeps_what_was_measured() {
    let server = Server::new(|_| "200 OK");
    let desk = Desk::with(
        "duration = '1h'\nreplications = 1\nfleet.f.size = 1\nsource.api = {}\ncontroller.c = { schedule = 'sleep', interval = '200ms' }",
    );
    let mut child = desk
        .command(&format!("drive s.toml --to api={} --no-charts --quiet", server.url))
        .stderr(std::process::Stdio::null())
        .spawn()
        .unwrap();
    while server.count("GET") < 3 {
        assert!(child.try_wait().unwrap().is_none());
        thread::sleep(std::time::Duration::from_millis(10));
    }
    std::process::Command::new("sh")
        .args(["-c", &format!("kill -INT {}", child.id())])
        .status()
        .unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(3));
    assert!((2.0..=server.count("GET") as f64).contains(&live(&desk, "controller.c.succeeded")));
}

#[test]
fn what_cannot_be_driven_is_refused_before_any_request() {
    let (server, desk) = (Server::new(|_| "200 OK"), Desk::with(ONCE));
    let drive = |more: &str| format!("drive s.toml --to api={} {more}", server.url);
    assert_refused(&desk, &drive("--set schedule=stream"), &["controller.c", "stream"]);
    assert_refused(&desk, &drive("--header 'no colon'"), &["--header"]);
    assert_refused(&desk, &drive("--header 'Content-Length: 1' --body hi"), &["Content-Length"]);
    assert_refused(&desk, &format!("drive s.toml --to {}/{{n}}", server.url), &["{instance}"]);
    assert_refused(&desk, &drive(&format!("--to api={}", server.url)), &["twice"]);
    assert_refused(&desk, &drive(&format!("--to apy={}", server.url)), &["apy", "api"]);
    // This reaches the same server, should the guard fail, but is no loopback address.
    assert_refused(
        &desk,
        &drive("").replace("127.0.0.1", "0.0.0.0"),
        &["expecting about 8 requests", "--yes"],
    );
    desk.write(
        "s.toml",
        format!(
            "{ONCE}target = 'api'\n[source.db]\n[controller.d]\ntarget = 'db'\nschedule = 'once'"
        ),
    );
    assert_refused(&desk, &drive(""), &["--to db=URL"]);
    assert_eq!(server.count(""), 0);
}
