//! Nothing is lost when a run is killed, meets another, or cannot write.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use super::*;

/// Hours of work: a test that waited for it would not end.
const LONG: &str = "run s.toml --set size=1000000 --replications 1000 --threads 1 --max-memory 1GB";

/// Ends with the test, however that ends.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

fn start(desk: &Desk, arguments: &str) -> Running {
    Running(desk.command(arguments).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap())
}

/// Returns once it holds the folder.
fn start_long(desk: &Desk) -> Running {
    let mut long = start(desk, LONG);
    while !desk.path("output/s/.fleetsim-staging").exists() {
        assert!(long.0.try_wait().unwrap().is_none());
        std::thread::sleep(std::time::Duration::from_millis(2));
    }
    long
}

#[test]
fn a_kill_leaves_the_earlier_results_and_the_next_run_tidies_up() {
    let desk = Desk::with(SMALL);
    desk.run("run s.toml --no-charts");
    desk.write("output/s/notes.txt", "mine");
    let earlier = files(&desk, "output/s");
    drop(start_long(&desk));
    let left = files(&desk, "output/s");
    assert!(earlier.iter().all(|(file, bytes)| left[file] == *bytes));
    desk.run("run s.toml --no-charts");
    assert!(files(&desk, "output/s") == earlier);
}

#[test]
fn a_second_run_waits_for_the_folder_and_gives_what_it_would_alone() {
    let desk = Desk::with(SMALL);
    let long = start_long(&desk);
    let mut second = start(&desk, "run s.toml --no-charts");
    let said = BufReader::new(second.0.stderr.take().unwrap()).lines().next().unwrap().unwrap();
    assert!(said.contains("waiting for another run"), "{said}");
    assert!(!desk.path("output/s/summary.csv").exists());
    drop(long);
    assert!(second.0.wait().unwrap().success());
    desk.run("run s.toml --no-charts -o alone");
    assert!(files(&desk, "output/s") == files(&desk, "alone"));
}

#[test]
fn what_is_wrong_with_a_folder_is_found_before_a_long_run() {
    let desk = Desk::with(SMALL);
    assert_refused(&desk, &format!("{LONG} -o s.toml/out"), &["cannot write to"]);
    for file in ["summary.csv", "checks.csv", "comparison.csv", "charts"] {
        desk.write(file, "mine");
        desk.write("s.toml", format!("{SMALL}checks = ['peak_rps < 9']\n[variant.same]"));
        assert_refused(&desk, &format!("{LONG} -o ."), &[file, "in the way"]);
        assert_eq!(desk.read(file), "mine");
        fs::remove_file(desk.path(file)).unwrap();
    }
}

#[test]
fn a_closed_pipe_changes_no_exit_status() {
    let desk = Desk::with(SMALL);
    desk.write("hosts.txt", "web-1\nweb-1\n");
    desk.write(
        "log.csv",
        (0..200).fold("time,status\n".to_owned(), |log, at| format!("{log}{at},200\n")),
    );
    let uses = [
        ("run s.toml --no-charts --check 'peak_rps < 0' -o out", 1),
        ("plot out --size 640x360", 0),
        ("compare s.toml --vary size=1,2 --shard 1/1 -o shard", 0),
        ("merge shard --no-charts --json -o whole", 0),
        ("tune s.toml --largest size=1..2 --check 'peak_rps < 9' --no-charts", 0),
        ("stress s.toml --fault outage --longest 1s --no-charts", 0),
        ("fit log.csv --no-charts", 0),
        ("drive s.toml --to nowhere", 2),
        ("explore missing.toml", 2),
        ("validate s.toml", 0),
        ("explain s.toml --worst", 0),
        ("phases hosts.txt --controller poll --source api --interval 1h", 0),
        ("new", 0),
        ("schema", 0),
        ("completions bash", 0),
        ("run --help", 0),
        ("run missing.toml", 2),
    ];
    for (arguments, status) in uses {
        let (_, closed) = std::io::pipe().unwrap();
        let mut command = desk.command(arguments);
        let ended = command.stdout(closed.try_clone().unwrap()).stderr(closed).status().unwrap();
        assert_eq!(ended.code(), Some(status), "{arguments}");
    }
    for command in commands(&desk) {
        assert!(uses.iter().any(|(arguments, _)| arguments.starts_with(&command)), "{command}");
    }
}
