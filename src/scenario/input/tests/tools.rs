//! Files as servers, load testers and Ansible write them.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;

use super::*;
use crate::scenario::input::DateOrder;

fn parse(bytes: &[u8], columns: Columns<'_>) -> Result<Replay, String> {
    Replay::parse(bytes, columns, &Room::new(u64::MAX, 0))
}

/// Each request as `seconds@client:status+milliseconds`.
#[cfg(feature = "cli")]
fn requests(bytes: &[u8]) -> Result<String, String> {
    let log = parse(bytes, Columns::USUAL)?;
    let spelled = log.arrivals.iter().map(|arrival| {
        let client = log.instances.as_ref().map_or("", |all| all.get(arrival.instance as usize));
        let (seconds, reply) = ((arrival.nanos - ORIGIN) as f64 / 1e9, log.reply(arrival));
        let millis =
            reply.duration().map(|it| format!("+{}", it.0 / 1_000_000)).unwrap_or_default();
        format!("{seconds}@{client}:{}{millis}", reply.status().unwrap())
    });
    Ok(spelled.collect::<Vec<_>>().join(" "))
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packer = GzEncoder::new(Vec::new(), Compression::default());
    packer.write_all(bytes).unwrap();
    packer.finish().unwrap()
}

/// The same two requests. The one that came first ends last, and so is the second line.
const LOGS: [&str; 9] = [
    r#"::1 - - [31/Jan/2026:14:00:01 +0000] "GET /a\" b HTTP/1.1" 429 0 "-" "x 1.000" 0.000 1769868001.000
10.0.0.2 - - [31/Jan/2026:14:00:02 +0000] "GET / HTTP/1.1" 200 5 "-" "curl/8.5.0" 1.700 1.750 1769868002.250"#,
    r#"::1 - - [31/Jan/2026:14:00:01 +0000] "GET / HTTP/1.1" 429 0 "-" "-" rt=0.000 urt="-" msec=1769868001.000
10.0.0.2 - - [31/Jan/2026:14:00:02 +0000] "GET / HTTP/1.1" 200 5 "-" "-" rt="1.750" uct="9.000" msec=1769868002.250"#,
    r#"{"time":"2026-01-31T14:00:01+00:00","msec":1769868001.000,"remote_addr":"::1","status":429,"request_time":0.000}
{"time":"2026-01-31T14:00:02+00:00","msec":"1769868002.250","remote_addr":"10.0.0.2","status":"200","request_time":"1.750"}"#,
    r#"{"level":"info","ts":1769867990.5,"msg":"serving initial configuration"}
{"level":"info","ts":1769868001,"logger":"http.log.access.log0","request":{"remote_ip":"10.9.9.9","client_ip":"::1"},"duration":0,"status":429}
{"level":"error","ts":1769868001.5,"logger":"http.log.error","request":{"remote_ip":"::1"},"duration":0.1,"status":502}
{"level":"info","ts":"2026-01-31T14:00:02.25Z","logger":"http.log.access","request":{"remote_addr":"10.0.0.2:4100","headers":{"A":["\""]}},"duration":"1.75s","status":200}"#,
    r#"{"start_time":"2026-01-31T14:00:01.000Z","response_code":429,"duration":0,"downstream_remote_address":"[::1]:4100"}
{"start_time":"2026-01-31T14:00:00.500Z","response_code":200,"duration":1750,"downstream_remote_address":"10.0.0.2:4100"}"#,
    r#"[2026-01-31 13:59:00.000][1][info][main] starting main dispatch loop
[2026-01-31T14:00:01.000Z] "GET / HTTP/1.1" 429 RL 0 0 0 - "::1, 10.1.1.1" "a b" "id" "host" "-"
[2026-01-31T14:00:00.500Z] "GET / HTTP/2" 200 - 0 64 1750 1749 "10.0.0.2" "-" "id" "host" "10.9.8.7:80""#,
    r#"[2026-01-31T14:00:01.000Z] "GET / HTTP/1.1" 429 RL local_rate_limited - "-" 0 18 0 - "::1" "-" "id" "host" "-" inbound|80|| - 10.0.0.9:80 10.1.1.1:4100 - default
[2026-01-31T14:00:01.100Z] "- - -" 0 - - - "-" 9 9 5 - "-" "-" "-" "-" "10.9.8.7:5432" outbound|5432|| - 10.0.0.9:80 10.1.1.1:4100 - -
[2026-01-31T14:00:00.500Z] "GET / HTTP/1.1" 200 - via_upstream - "-" 0 64 1750 1749 "-" "a b" "id" "host" "10.9.8.7:80" inbound|80|| 127.0.0.6:1 10.0.0.9:80 10.0.0.2:4100 - default"#,
    r#"h2 2026-01-31T14:00:01.000000Z app/a/1 ::1:4100 - -1 -1 -1 429 - 9 9 "GET https://a:443/ HTTP/2.0" "a b" C TLSv1.3 - "Root=1" "a" "-" 0 2026-01-31T14:00:01.000000Z "waf" "-" "-"
http 2026-01-31T14:00:02.250000Z app/a/1 10.0.0.2:4100 10.9.8.7:80 0.001 1.7 0.000 200 200 9 9 "GET http://a:80/ HTTP/1.1" "-" - - - "Root=1" "-" "-" 0 2026-01-31T14:00:00.500000Z "forward" "-" "-""#,
    r#"Jan 31 13:59:00 edge haproxy[7]: Proxy web started.
Jan 31 14:00:01 edge haproxy[7]: ::1:4100 [31/Jan/2026:14:00:01.000] web~ web/<NOSRV> 0/-1/-1/-1/0 429 9 - - PR-- 1/1/0/0/0 0/0 {a b} "GET / HTTP/1.1"
10.0.0.3:4100 [31/Jan/2026:14:00:01.100] web/1: SSL handshake failure
10.0.0.2:4100 [31/Jan/2026:14:00:00.500] web pool/s1 0/900/0/850/1750 200 9 - - ---- 1/1/0/0/0 0/0 "GET / HTTP/1.1""#,
];

#[test]
#[cfg(feature = "cli")]
fn every_servers_log_gives_the_arrival_whichever_end_it_stamps() {
    let expected = "0.5@10.0.0.2:200+1750 1@::1:429+0";
    assert_read(requests, &LOGS, expected);
    for log in LOGS {
        let (first, rest) = log.as_bytes().split_at(50);
        assert_eq!(requests(&[gzip(first), gzip(rest)].concat()).as_deref(), Ok(expected));
    }
}

#[test]
#[cfg(feature = "cli")]
fn k6_has_one_request_for_its_many_rows() {
    let k6 = "metric_name,timestamp,metric_value,check,status\nvus,1769868001,1,,\n\
              http_reqs,1769868002,1,,200\nhttp_req_duration,1769868002,1750.0,,200\n\
              http_reqs,1769868003,1,,0\nhttp_req_duration,1769868003,0.0,,0\n";
    assert_read(requests, &[k6], "0.25@:200+1750 3@:0+0");
    let log = parse(k6.as_bytes(), Columns::USUAL).unwrap();
    assert!(log.whole_seconds);
    let words = "k6's CSV: 2 requests, over 2s750ms from 2026-01-31T14:00:00Z; skipped 3 rows (other metrics)";
    assert_eq!(log.in_words(), words);
}

#[test]
fn a_line_that_is_not_understood_is_refused_with_its_number() {
    for log in LOGS {
        let line = format!("line {}: ", log.lines().count() + 1);
        let cut = &log.lines().last().unwrap()[..30];
        let error = replay(format!("{log}\n{cut}"), None).unwrap_err();
        assert!(error.starts_with(&line), "{error}");
    }
    let cases = [
        ("{\"time\":\"2026-01-31T14:00:00Z\",\"msg\":\"started\"}", "line 1: this is no log of"),
        ("{\"msec\":1769868001.5}\n{\"status\":200}", "line 2: nothing under the key \"msec\""),
        (
            r#"{"level":"info","ts":1769868001.5,"logger":"http.log.access","request":{},"duration":61000}"#,
            "line 1: \"61000\" is not a duration",
        ),
        (
            "10.0.0.2:4100 [31/Jan/2026:14:00:00.500] tcp pool/s1 0/0/5 9 -- 1/1/0/0/0 0/0",
            "line 1: ",
        ),
    ];
    assert_refused(|bytes| replay(bytes, None), &cases);
}

#[test]
fn no_damage_to_a_tools_file_causes_a_panic() {
    let mut draws = Key::new(2, 0).draws();
    for sample in LOGS.iter().chain(&INVENTORIES).cycle().take(3000) {
        let mut text: Vec<char> = sample.chars().collect();
        for _ in 0..=draws.below(3) {
            let at = draws.below(text.len() as u64) as usize;
            let piece = "é\"[]:. -/\\\n{9".chars().nth(draws.below(16) as usize);
            text.splice(at..text.len().min(at + draws.below(4) as usize), piece);
        }
        let text = String::from_iter(text);
        assert!(replay(&text, None).and(list(&text)).is_err(), "it cannot be both: {text}");
        _ = list(&text);
    }
}

#[test]
fn a_gzip_that_is_cut_short_or_out_of_proportion_is_refused() {
    let packed = gzip(LOGS[0].as_bytes());
    assert!(
        replay(&packed[..packed.len() - 9], None).unwrap_err().contains("damaged or cut short")
    );
    let bomb = [
        gzip(b"time\n1\n"),
        gzip(format!("#{}\n", " ".repeat(1 << 20)).as_bytes()).repeat(100_000),
    ]
    .concat();
    assert!(replay(bomb, None).unwrap_err().contains("200 times its size"));
}

#[test]
fn a_table_of_rates_is_not_replayed() {
    let tables = [
        "\"Time\",\"{job=api}\"\n2026-03-17 09:00:00,10\n2026-03-17 09:01:00,1.2K req/s\n2026-03-17 09:02:00,\n",
        "Time,Metric,Value\n1773738000000,a,1\n1773738000000,b,2\n1773738015000,a,1\n",
        "time,rps\n0,5\n60,7\n",
        "Timestamp,User Count,Type,Name,Requests/s\n1773738000,7,,Aggregated,0\n",
    ];
    assert_refused(|bytes| replay(bytes, None), &tables.map(|it| (it, "this is a table of rates")));
    let polls = "time,status,bytes\n1769868000,200,5\n1769868060,200,5\n1769868120,304,0\n";
    assert_eq!(times(polls).as_deref(), Ok("0 60 120"));
}

#[test]
fn a_key_says_whether_the_day_or_the_month_is_first() {
    let day = |text: &str, order| {
        let log = parse(
            format!("time\n{text} 14:00:00").as_bytes(),
            Columns { date_order: Some(order), ..Columns::USUAL },
        );
        log.map(|log| (log.arrivals[0].nanos - ORIGIN) / 86_400_000_000_000)
    };
    assert_eq!(day("02/03/2026", DateOrder::MonthFirst), Ok(3));
    assert_eq!(day("02/03/2026", DateOrder::DayFirst), Ok(30));
    assert!(day("13/02/2026", DateOrder::MonthFirst).unwrap_err().contains("is not month-first"));
    assert!(times("time\n02/03/2026 14:00:00").unwrap_err().contains("`date_order`"));
}

const INVENTORIES: [&str; 4] = [
    "; all of them\nw08 ansible_host=::1\n\n[web] # front\nw[08:10]:2222 a=\"b c\"\n[all:vars]\nx=1\n[all:children]\nweb\n[db]\ndb-[a:c:2] # two\nw09\n",
    "---\nall:\n  vars: {a: [1, {hosts: {no: }}]}\n  hosts:\n    w08: &usual\n      ansible_host: ::1\n  children:\n    web:\n      hosts: &web\n        w[08:10]:2222: *usual\n    again: {hosts: *web}\n    empty:\ndb:\n  hosts:\n    'db-[a:c:2]': ~\n",
    "NAME   STATUS                     AGE\nw08    Ready,SchedulingDisabled   4d\nw09    Ready                      4d\nw10    Ready                      4d\nNAME   STATUS   AGE\ndb-a   Ready    4d\ndb-c   Ready    4d\n",
    "$ kubectl get pods -A\nNAMESPACE   NAME   RESTARTS\na   w08   2 (5m ago)\na   w09   0\na   w10   0\nb   db-a   0\nb   db-c   0\n",
];

#[test]
fn ansible_and_kubectl_give_each_host_once() {
    assert_read(|bytes| list(bytes), &INVENTORIES, "w08 w09 w10 db-a db-c");
    let cases = [
        ("[web]\nw[9:1]\n", "line 2: \"w[9:1]\" is not a range"),
        ("[web]\nw[0:9999]-[0:9999]\n", "line 2: \"w[0:9999]-[0:9999]\" is not a range"),
        ("[web]\nuser = ann\n", "line 2: \"user = ann\" is not a host"),
        ("[web]\na\n[web:other]\n", "line 3: \"[web:other]\" is neither"),
        ("all:\n  web-1:\n", "line 2: \"web-1\" is not `hosts`"),
        ("---\n- hosts: all\n", "line 2: this is not an Ansible inventory"),
        ("all:\n  hosts: {a\n", "line 3: this is not YAML"),
        ("[web]\na:\"22\"\n", "line 2: \"a:\\\"22\\\"\" has a colon"),
        ("web:\n  hosts: {a: }\nweb:\n  hosts: {b: }\n", "line 3: \"web\" is also on line 1"),
        ("web:\n  hosts: {a: }\n  hosts: {b: }\n", "line 3: \"hosts\" is also on line 2"),
    ];
    assert_refused(|bytes| list(bytes), &cases);
    let pasted = INVENTORIES[2].replace(' ', "\u{a0}");
    assert_eq!(list(pasted).as_deref(), Ok("w08 w09 w10 db-a db-c"));
}

#[test]
fn a_line_a_value_or_ranges_past_their_limit_are_refused() {
    let line = |length: usize| format!("time,note\n1,a\n2,{}\n3,b\n", "x".repeat(length - 2));
    assert_eq!(times(&line(10_000_000)).as_deref(), Ok("1 2 3"));
    assert!(times(&line(10_000_001)).unwrap_err().contains("line 3 is longer than the limit"));
    let value = format!("all:\n  vars:\n    a: [[{}]]\n", "b,".repeat(500_001));
    assert!(list(value).unwrap_err().contains("longer than the limit of 1 MB"));
    let ranges = format!("[web]\n{}", "w[1:1000]\n".repeat(5001));
    assert!(list(ranges).unwrap_err().starts_with("line 5002: the ranges up to here"));
}

#[test]
fn a_json_key_may_have_escapes_and_may_serve_twice() {
    let log = br#"{"gr\u00f6\u00dfe":1,"msec":1769868002.5,"request_time":2.0}"#;
    let log = parse(log, Columns { cost: Some("request_time"), ..Columns::USUAL }).unwrap();
    assert_eq!((log.arrivals[0].nanos - ORIGIN, log.costs[0].number()), (500_000_000, 2.0));
}

#[test]
fn names_that_all_have_their_kind_before_them_draw_a_warning() {
    let warning = |text: &str| {
        Inventory::parse(text.as_bytes(), None, None, &Room::new(u64::MAX, 0)).unwrap().warning()
    };
    assert!(warning("node/a\nnode/b\n").unwrap().contains("\"node/\""));
    assert_eq!(warning("node/a\nb\n"), None);
}
