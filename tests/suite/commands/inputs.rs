//! A user's own hosts and logs.

use super::*;

const PHASES: &str = "--controller poll --source api --interval 1h";

/// FNV-1a as its specification gives it, without the top bit.
fn hash(host: &str) -> u64 {
    let mix = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    format!("{host}\0poll\0api\0").bytes().fold(0xcbf2_9ce4_8422_2325, mix) & (u64::MAX >> 1)
}

#[test]
fn phases_are_the_hash_of_each_name_and_duplicates_are_named() {
    let (desk, hosts) = (Desk::new(), ["web-2", "db-1", "web-2", "nœud"]);
    desk.write("hosts.txt", hosts.join("\n"));
    let ran = desk.run(&format!("phases hosts.txt {PHASES} --spread 5m"));
    let row = |host| {
        format!("{host},{},{}\n", hash(host) % 3_600_000_000_000, hash(host) % 300_000_000_000)
    };
    assert_eq!(
        ran.stdout,
        format!("instance,phase_ns,startup_offset_ns\n{}", hosts.map(row).concat())
    );
    assert!(ran.stderr.contains("duplicate") && ran.stderr.contains("web-2"), "{ran:?}");
}

#[test]
fn a_clump_is_reported_and_an_even_spread_is_not() {
    let desk = Desk::new();
    let hosts = || (0..).map(|n| format!("host-{n}"));
    let early = hosts().filter(|host| hash(host) % 3_600_000_000_000 < 5_000_000_000);
    let warnings = |hosts: Vec<String>| {
        desk.write("hosts.txt", hosts.join("\n"));
        desk.run(&format!("phases hosts.txt {PHASES}")).stderr
    };
    assert!(warnings(early.take(30).collect()).contains("a clump"));
    let scattered = hosts().map(|host| format!("{:x}", hash(&host)));
    assert_eq!(warnings(scattered.take(500).collect()), "");
}

#[test]
fn an_inventory_gives_real_phases_and_keys_and_travels_with_the_results() {
    let desk = Desk::with(
        "duration = '1h'\nreplications = 1\nresolution = '1h'
         [fleet.agents]\nnames_file = 'hosts.csv'\nnames_column = 'host'\nkeys_column = 'token'
         running = true
         [source.api]\nnetwork = 0\nlimit.quota = { kind = 'fixed-window', rate = '1/h', per = 'key' }
         [controller.poll]\ninterval = '1h'\nretry.max_retries = 0",
    );
    desk.write("hosts.csv", "host,token\nweb-1,shared\nweb-2,shared\ndb-1,own\n");
    desk.run("run s.toml --trace --no-charts -o first");
    let trace = desk.rows("first/trace.csv");
    assert_eq!(trace.len(), 3);
    for row in &trace {
        assert_eq!(row["time_ns"], (hash(&row["instance"]) % 3_600_000_000_000).to_string());
    }
    let worst = &desk.rows("first/instances.csv")[0];
    assert_eq!(["key", "refused"].map(|column| &worst[column]), ["shared", "1"]);
    assert_eq!(mean(&desk, "first", "baseline", "source.api.refused"), 1.0);

    fs::remove_file(desk.path("hosts.csv")).unwrap();
    desk.run("run first/scenario.toml --trace --no-charts -o again");
    assert_same_files(&desk, "first", "again");
}

fn replay(file: &str, keys: &str, content: &str) -> Desk {
    let desk = Desk::with(&format!(
        "replications = 1\n[fleet.clients]\n[source.web]\nnetwork = 0
         limit.new = {{ kind = 'fixed-window', rate = '2/m', per = 'instance' }}
         [controller.log]\nschedule = 'replay'\nfile = '{file}'\n{keys}"
    ));
    desk.write(file, content);
    desk
}

#[test]
fn a_csv_is_replayed_in_order_of_time() {
    let log = "who,time\nann,30.5\nbob,2\nann,0.25\nann,61\nann,10\n";
    let desk = replay("log.csv", "instance_column = 'who'", log);
    desk.run("run s.toml --set duration=2m --trace --no-charts");
    let told = |row: Row| {
        format!("{} {} {}", number(&row, "time_ns") / 1e9, row["instance"], row["outcome"])
    };
    assert_eq!(
        Vec::from_iter(desk.rows("output/s/trace.csv").into_iter().map(told)),
        ["0.25 ann served", "2 bob served", "10 ann served", "30.5 ann refused", "61 ann served"]
    );
    desk.write("log.csv", log.replace("61", "soon"));
    assert_refused(&desk, "run s.toml --set duration=2m", &["log.csv: line 5", "soon"]);
}

#[test]
fn an_access_log_tells_whom_a_limit_would_have_refused() {
    let line = |(client, second): (u8, u8)| {
        format!(
            "10.0.0.{client} - - [31/Jan/2026:14:00:{second:02} +0000] \"GET / HTTP/1.1\" 200 5\n"
        )
    };
    let log = [(1, 5), (2, 5), (2, 6), (2, 6), (1, 20), (2, 40), (2, 58)].map(line).concat();
    let desk = replay("access.log", "", &log);
    assert!(desk.run("run s.toml --no-charts").stderr.contains("time_spread"));
    let rows = desk.rows("output/s/instances.csv");
    let clients = rows.iter().map(|row| ["name", "requests", "refused"].map(|cell| &row[cell]));
    assert_eq!(Vec::from_iter(clients), [["10.0.0.2", "5", "3"], ["10.0.0.1", "2", "0"]]);
}

#[test]
fn the_default_duration_lets_every_replayed_row_arrive() {
    let rows: String = (0..500).map(|row| format!("{},{}\n", row % 50, row % 3)).collect();
    let desk = replay("log.csv", "instance_column = 'who'", &format!("who,time\n{rows}"));
    for settings in [
        "tick_jitter=1m",
        "network=1s",
        "network=20s --set tick_jitter=10s --set time_spread=5s",
        "network={kind=lognormal,median=2s,p99=20s}",
    ] {
        let ran = desk.run(&format!("run s.toml --no-charts -o out --set {settings}"));
        let arrived = mean(&desk, "out", "baseline", "source.web.requests");
        let read = "read log.csv as a CSV: 500 requests from 50 clients, over 2s from 0s\n";
        assert_eq!((arrived, ran.stderr.as_str()), (500.0, read), "{settings}");
    }
}

#[test]
fn inputs_count_once_towards_the_memory() {
    // A row is a time and an instance, in 16 bytes.
    let log = |rows: u32| format!("time\n{}", "1\n".repeat(rows as usize));
    let variants = "[variant.a]\nseed = 2\n[variant.b]\nseed = 3\n[variant.c]\nseed = 4";
    let desk = replay("log.csv", variants, &log(1));
    let estimate = |flags: &str| {
        let ran = desk.run(&format!("validate s.toml --json --set size=1 {flags}"));
        json(&ran.stdout)["variants"][3]["bytes"].as_u64().unwrap()
    };
    let small = estimate("");
    desk.write("log.csv", log(100_001));
    assert_eq!(estimate("--max-memory 4MB") - small, 1_600_000);
    let words = ["log.csv: line", "limit of 1.0 MB", "--max-memory"];
    assert_refused(&desk, "run s.toml --set size=1 --max-memory 1MB", &words);

    // The run alone would fit, and so would the log.
    let run = json(&desk.run("validate s.toml --json --set size=100000").stdout);
    let needed = run["variants"][0]["bytes"].as_u64().unwrap();
    let short = format!("validate s.toml --set size=100000 --max-memory {}", needed - 1);
    assert_refused(&desk, &short, &["a run with its input files would need"]);
}

#[test]
fn an_inventory_or_a_line_that_is_too_large_is_refused_as_it_is_read() {
    let desk = Desk::with(
        "duration = '1h'\nfleet.f.names_file = 'hosts.txt'\ncontroller.c.interval = '1h'\n[source.api]",
    );
    let hosts: String = (0..100_000).map(|host| format!("web-{host}\n")).collect();
    for content in [hosts, "w".repeat(1_000_000)] {
        desk.write("hosts.txt", content);
        assert_refused(
            &desk,
            "validate s.toml --max-memory 1MB",
            &["hosts.txt", "limit of 1.0 MB"],
        );
    }
}

#[test]
fn lines_that_are_skipped_take_no_memory() {
    let desk = Desk::with(
        "duration = '1h'\nfleet.f.names_file = 'hosts.txt'\ncontroller.c.interval = '1h'\n[source.api]",
    );
    for skipped in ["\n", "# retired\n"] {
        desk.write("hosts.txt", format!("web-1\n{}web-2\n", skipped.repeat(500_000)));
        let ran = desk.run("validate s.toml --max-memory 2MB");
        assert!(ran.stderr.contains("2 hosts"), "{}", ran.stderr);
    }
}
