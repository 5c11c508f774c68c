//! `--shard` and `merge`.

use super::*;

#[test]
fn merged_shards_equal_the_unsharded_run_byte_for_byte() {
    let desk = Desk::with(FLEET);
    for (command, shards) in [
        ("run s.toml", 3),
        ("run s.toml --show-replication worst --replications 9", 4),
        ("compare s.toml --vary size=50..150:3 --show-replication 2", 2),
        ("run s.toml --replications 1", 3),
    ] {
        desk.run(&format!("{command} --no-charts -o whole"));
        for shard in 1..=shards {
            desk.run(&format!("{command} --shard {shard}/{shards} -o {shard}"));
        }
        let backwards: String = (1..=shards).rev().map(|shard| format!("{shard} ")).collect();
        desk.run(&format!("merge {backwards} --no-charts -o merged"));
        assert_same_files(&desk, "whole", "merged");
    }
    let written =
        Vec::from_iter(files(&desk, "1").into_keys().filter(|file| !file.starts_with('.')));
    assert_eq!(written, ["replications.csv", "results.json", "scenario.toml"]);
}

#[test]
fn the_verdict_comes_with_the_merge() {
    let desk = Desk::with(FLEET);
    for shard in [1, 2] {
        desk.run(&format!("run s.toml --set startup_spread=0s --shard {shard}/2 -o {shard}"));
    }
    assert_eq!(desk.attempt("merge 1 2 --no-charts -o merged").status, 1);
}

#[test]
fn missing_repeated_and_mismatched_shards_are_refused() {
    let desk = Desk::with(FLEET);
    desk.run("run s.toml --shard 1/2 -o first");
    assert_refused(&desk, "merge first -o merged", &["missing", "2/2"]);
    assert_refused(&desk, "plot first", &["fleetsim merge"]);
    for (flags, cause) in [
        ("--shard 1/2", "repeated"),
        ("--shard 2/3", "number of shards"),
        ("--shard 2/2 --seed 2", "seed"),
        ("--shard 2/2 --set size=199", "settings"),
        ("--shard 2/2 --only baseline", "scenario"),
        ("--shard 2/2 --show-replication 2", "--show-replication"),
        ("--no-charts", "whole experiment"),
    ] {
        desk.run(&format!("run s.toml {flags} -o second"));
        assert_refused(&desk, "merge first second -o merged", &[cause, "second"]);
    }
    assert!(!desk.path("merged").exists());
}

#[test]
fn shards_of_two_inventories_are_refused() {
    let desk = Desk::with(&FLEET.replace("size = 200", "names_file = 'hosts.txt'"));
    for (shard, hosts) in [(1, "web-1\nweb-2\n"), (2, "web-1\nweb-3\n")] {
        desk.write("hosts.txt", hosts);
        desk.run(&format!("run s.toml --shard {shard}/2 -o {shard}"));
    }
    assert_refused(&desk, "merge 1 2 -o merged", &["inputs/hosts.txt"]);
}
