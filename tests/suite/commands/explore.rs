//! `explore`'s server and command line. `tests/page` has the page itself, in a browser.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};

use super::*;

struct Server {
    child: Child,
    host: String,
}

impl Server {
    fn new(desk: &Desk, more: &str) -> Self {
        let mut command = desk.command(&format!("explore s.toml --no-open {more}"));
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let address = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        assert!(address.starts_with("http://127.0.0.1:"), "{address}");
        Self { child, host: address["http://".len()..].trim_end_matches('/').to_owned() }
    }

    /// The status and the body. `HOST` in the head stands for its own.
    fn send(&self, head: &str, body: &str) -> (u16, String) {
        let (mut stream, mut reply) = (TcpStream::connect(&self.host).unwrap(), String::new());
        let head = head.replace("HOST", &self.host).replace('\n', "\r\n");
        write!(
            stream,
            "{head}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        )
        .unwrap();
        _ = stream.read_to_string(&mut reply);
        (reply[9..12].parse().unwrap(), reply.split_once("\r\n\r\n").unwrap().1.to_owned())
    }

    fn ask(&self, question: &serde_json::Value) -> serde_json::Value {
        json(&self.send(ASK, &question.to_string()).1)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = (self.child.kill(), self.child.wait());
    }
}

const ASK: &str = "POST /ask HTTP/1.1\nhost: HOST\ncontent-type: application/json";

#[test]
fn it_answers_its_own_page_and_no_other_site() {
    let desk = Desk::with(FLEET);
    let server = Server::new(&desk, "");
    for (head, body, status) in [
        ("GET / HTTP/1.1\nhost: HOST", "", 200),
        (&format!("{ASK}\norigin: http://HOST"), "{}", 200),
        ("GET / HTTP/1.1\nhost: rebound.example", "", 403),
        (&format!("{ASK}\norigin: http://other.example"), "{}", 403),
        (&format!("{ASK}\norigin: null"), "{}", 403),
        ("POST /ask HTTP/1.1\nhost: HOST\ncontent-type: text/plain", "{}", 415),
        ("GET /s.toml HTTP/1.1\nhost: HOST", "", 404),
        (ASK, "{\"state\": 1}", 400),
    ] {
        assert_eq!(server.send(head, body).0, status, "{head}");
    }
    let port = server.host.split_once(':').unwrap().1;
    assert_refused(&desk, &format!("explore s.toml --no-open --port {port}"), &["--port"]);
}

#[test]
fn edited_text_reads_no_other_file() {
    let desk = Desk::with(FLEET);
    desk.write("hosts.txt", "a\nb\n");
    let server = Server::new(&desk, "");
    let text = FLEET.replace("size = 200", "names_file = 'hosts.txt'");
    let states = [
        serde_json::json!({ "text": text }),
        serde_json::json!({ "values": [["names_file", desk.path("hosts.txt")]] }),
        serde_json::json!({ "values": [["poll.schedule", "poisson"], ["poll.rate", "{ file = 'hosts.txt' }"]] }),
    ];
    for state in states {
        for role in ["state", "pinned"] {
            let reply = server.ask(&serde_json::json!({ role: state }));
            assert!(reply["message"].as_str().unwrap().contains("reads only the files"), "{reply}");
        }
    }
}

#[test]
fn replications_in_any_batches_give_the_figures_of_run() {
    let desk = Desk::with(FLEET);
    let server = Server::new(
        &desk,
        "--seed 5 --vary startup_spread=0s..10m --vary backoff=fixed,exponential",
    );
    let ask = |replications: u32| {
        let zoom = (replications == 2).then_some(["11m", "13m"]);
        server.ask(&serde_json::json!({ "state": { "variant": "herd" }, "replications": replications, "zoom": zoom }))
    };
    let glimpse =
        server.ask(&serde_json::json!({ "state": { "variant": "herd" }, "glimpse": 0.25 }));
    let last_time = |panel: usize| {
        let points = glimpse["picture"]["charts"][0]["probes"][panel]["series"][0]["points"]
            .as_array()
            .unwrap();
        points.last().unwrap()[1].clone()
    };
    assert_eq!([0, 1].map(last_time), ["20m", "5m"]);
    let replies = [1, 2, 99, 1].map(ask);
    assert_eq!(replies[0], replies[3]);
    desk.run("run s.toml --seed 5 --no-charts");
    assert_eq!(
        replies[2]["csv"].as_str().unwrap().replace("what-if", "herd"),
        desk.read("output/s/summary.csv")
    );
    let sliders = replies[0]["sliders"].as_array().unwrap().iter();
    let sliders: Vec<_> = sliders
        .map(|own| format!("{} {} {}", own["path"], own["written"], own["is_choice"]))
        .collect();
    assert_eq!(sliders, [r#""startup_spread" "0s" false"#, r#""backoff" "decorrelated" true"#]);
}

#[test]
fn what_cannot_be_explored_is_refused_before_it_is_served() {
    let desk = Desk::with(FLEET);
    assert_refused(&desk, "explore s.toml --no-open --vary sized=1,2", &["did you mean size"]);
    assert_refused(&desk, "explore s.toml --no-open --set size=-1", &["size"]);
    let words = if cfg!(feature = "web") { "needs that file" } else { "rustup target add" };
    assert_refused(&desk, "explore s.toml --save s.toml", &[words]);
}
