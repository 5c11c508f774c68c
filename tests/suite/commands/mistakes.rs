//! Bad input exits with 2, says what to mend, and costs no earlier results.

use super::*;

#[test]
fn a_mistake_in_a_file_is_shown_with_its_line_and_its_fix() {
    let desk = Desk::with(FLEET);
    desk.run("run s.toml --no-charts");
    let earlier = files(&desk, "output");
    for (right, wrong, fix) in [
        ("startup_spread = \"2m\"", "startup_sprad = \"2m\"", "did you mean startup_spread?"),
        ("interval = \"10m\"", "interval = 600", "needs a unit"),
        ("kind = \"outage\"", "kind = \"outgae\"", "did you mean outage?"),
        ("size = 200", "size = -200", "a whole number from 1"),
        ("peak_rps <= 50", "peak_rsp <= 50", "did you mean peak_rps?"),
        ("lasts = \"1m\"", "source = \"apy\"", "did you mean api?"),
        ("at = \"12m\"", "at = 12m", "quote"),
    ] {
        let line = FLEET.lines().position(|line| line.contains(right)).unwrap() + 1;
        desk.write("s.toml", FLEET.replace(right, wrong));
        for command in ["run s.toml", "validate s.toml", "tune s.toml --largest size=1..9"] {
            assert_refused(&desk, command, &[&format!("s.toml:{line}:"), wrong, fix]);
        }
    }
    assert!(files(&desk, "output") == earlier);
}

#[test]
fn a_mistake_in_an_argument_is_named() {
    let desk = Desk::with(FLEET);
    desk.run("run s.toml --no-charts");
    let earlier = files(&desk, "output");
    for (arguments, cause) in [
        ("run t.toml", "t.toml: cannot read"),
        ("run s.toml --set startup_sprad=1m", "did you mean startup_spread?"),
        ("run s.toml --set size", "PATH=VALUE"),
        ("run s.toml --check 'success_rate >= 99'", "write 0.999 or 99.9%"),
        ("run s.toml --only heard", "did you mean herd?"),
        ("run s.toml --show-replication 6", "only 5 replications"),
        ("run s.toml --shard 3/2", "K from 1 to N"),
        ("run s.toml --shard 1/2 --trace", "cannot be used with"),
        ("run s.toml --max-requests 100", "--max-requests"),
        ("run s.toml -o s.toml/out", "cannot write to"),
        ("compare s.toml --vary size=1,1", "twice"),
        ("compare s.toml --vary size=1,2 --vary agents.size=3", "varied twice"),
        ("compare s.toml --vary size=1..9:1", "STEPS"),
        ("compare s.toml --vary backoff=fixed..none", "has a range"),
        ("tune s.toml --smallest size=9..1", "must rise"),
        ("tune s.toml --smallest size=9", "expected a range"),
        ("tune s.toml --largest size=1..9 --set checks=[]", "no checks"),
        ("explain s.toml --instance nobody", "no instance `nobody`"),
        ("plot nowhere", "output folder"),
        ("plot output/s --from 5m --to 1m", "must be before"),
        ("plot output/s --from 1h", "nothing to draw"),
    ] {
        assert_refused(&desk, arguments, &[cause]);
    }
    assert!(files(&desk, "output") == earlier);
}

#[test]
fn an_ending_that_fits_two_settings_lists_both() {
    let desk = Desk::with(&format!("{FLEET}[controller.report]\ninterval = '5m'"));
    let both = ["controller.poll.interval", "controller.report.interval"];
    assert_refused(&desk, "validate s.toml --set interval=1m", &both);
    desk.run("validate s.toml --set report.interval=20m");
}

#[test]
fn a_suggestion_names_each_key_once_and_in_full() {
    let desk = Desk::with(
        "duration = '1m'\nfleet.f.size = 2
         source.api.limit.a = { kind = 'token-bucket', rate = '5/s', burst = 2 }
         source.api.limit.b = { kind = 'fixed-window', rate = '5/s' }
         controller = { poll.interval = '10s', push.interval = '10s' }",
    );
    let intervals = "It could be any of: controller.poll.interval, controller.push.interval\n";
    let rates = "one of source.api.limit.a.rate, source.api.limit.b.rate?";
    for (setting, words) in [
        ("brust=3", "did you mean burst? In full: source.api.limit.a.burst\n"),
        ("intervl=1s", intervals),
        ("poll.max_retries=1", "did you mean controller.poll.retry.max_retries?\n"),
        ("api.rate=1/s", rates),
        ("source.api.limit.a.zzz=1", "there is no setting `source.api.limit.a.zzz`\n"),
        ("source.api.limit.a={zzz=1}", "choose from: kind, rate, burst, nodelay,"),
        ("source.api.limit.a={brust=1}", "In full: source.api.limit.a.burst"),
        ("controller.poll={max_retrys=1}", "In full: controller.poll.retry.max_retries"),
        ("controller.poll={seed=1}", "belongs at the top"),
    ] {
        assert_refused(&desk, &format!("validate s.toml --set '{setting}'"), &[words]);
    }
    assert_refused(&desk, "compare s.toml --vary intervl=1s,2s", &[intervals]);
    let both = "controller.poll.success_rate, controller.push.success_rate";
    assert_refused(&desk, "run s.toml --check 'sucess_rate > 0'", &[both]);
}

#[test]
#[cfg(target_os = "linux")]
fn output_that_cannot_be_written_exits_with_3() {
    let full = fs::File::options().write(true).open("/dev/full").unwrap();
    let ran = Desk::new().command("schema").stdout(full).output().unwrap();
    assert_eq!(ran.status.code(), Some(3));
}

#[test]
fn an_event_that_overlaps_its_repeat_names_the_keys_that_make_it_long() {
    for (keys, fix) in [
        ("kind=restart,state=keep,over=50s,down_for=20s", "`over` and `down_for` add up to 1m10s"),
        ("kind=pause,lasts=30s,over=40s", "`lasts` and `over` add up to 1m10s"),
        ("kind=pause", "give it a `lasts`"),
    ] {
        let arguments = format!("validate s.toml --set 'event.roll={{at=1m,every=1m,{keys}}}'");
        assert_refused(&Desk::with(FLEET), &arguments, &[fix]);
    }
}

#[test]
fn a_combination_without_meaning_is_refused_with_the_reason() {
    let base = "duration = '1m'\nfleet.f.size = 2\n[source.api]\nworkers = 1\n[controller.c]\n";
    let graph = |sources| format!("interval = '9s'\ntarget = 'a'\n[source]\n{sources}");
    let change = |rest| format!("interval = '9s'\n[event.e]\nkind = 'change'\nat = '9s'\n{rest}");
    for (rest, reason) in [
        (change("set.fleet.f.size = 3"), "who the instances are"),
        (change("set.controller.c.target = 'api'"), "connected to what"),
        (change("set.controller.d.interval = '1s'"), "cannot add one"),
        (change("set.duration = '2m'"), "cannot set"),
        (change("set.controller.c.schedule = 'stream'"), "for the whole run"),
        (change("set.controller.c.buffer.size = 1"), "for the whole run"),
        (change("share = '10%'\nset.source.api.workers = 2"), "change at once"),
        (change("set.controller.c.retry.min_delay = '1d'"), "in force then: event.e"),
        ("interval = '9s'\njobs = 5".to_owned(), "batch"),
        ("schedule = 'batch'".to_owned(), "jobs"),
        ("interval = '9s'\npool = { size = 300, adapt = 'aimd' }".to_owned(), "`max` (200)"),
        ("schedule = 'stream'\npool.size = 3".to_owned(), "no effect with schedule = stream"),
        ("interval = '9s'\n[event.e]\nkind = 'flush'\nat = '9s'".to_owned(), "no `cache`"),
        (graph("a.cache = { keys = 1, ttl = '1s' }"), "give it a `call`"),
        (graph("a.calls.x = { target = 'api', count = 2, need = 3 }"), "above `count`"),
        (
            graph("a.calls = { x.target = 'api', y.target = 'b' }\nb.calls.z.target = 'a'"),
            "loops: a → b → a",
        ),
        (
            graph(
                "a.calls.x = { target = 'b', count = 400 }\nb.calls.y = { target = 'api', count = 400 }",
            ),
            "160,400 calls",
        ),
        (
            "schedule = 'batch'\njobs = 9\nbuffer.keep_failed = true\nbreaker = {}".to_owned(),
            "spin",
        ),
        ("schedule = 'once'\ntick_jitter = '5%'".to_owned(), "interval"),
        ("schedule = 'stream'\nlong_poll = '9s'".to_owned(), "long_poll"),
        ("interval = '9s'\nrequest_cost = -1".to_owned(), "request_cost"),
    ] {
        assert_refused(&Desk::with(&format!("{base}{rest}")), "validate s.toml", &[reason]);
    }
}

#[test]
fn a_key_of_another_kind_names_the_one_that_is_lacking() {
    let desk = Desk::with(
        "duration = '1m'\nfleet.f.size = 1\ncontroller.c.interval = '9s'
        source.api.service_time = { kind = 'lognormal', mean = '1s', p99 = '3s' }",
    );
    assert_refused(&desk, "validate s.toml", &["remove it and give `median`, or set kind to"]);
}
