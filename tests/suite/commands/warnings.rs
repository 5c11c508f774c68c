//! A likely mistake draws a warning, and its cure ends the warning.

use super::*;

#[track_caller]
fn assert_warns(desk: &Desk, flags: &str, words: &str, cures: &[&str]) {
    let warnings = |cure: &str| desk.run(&format!("validate s.toml -q {flags} {cure}")).stderr;
    assert!(warnings("").contains(words), "{}", warnings(""));
    for cure in cures {
        assert_eq!(warnings(&format!("--set {cure}")), "", "{cure}");
    }
}

fn replay() -> Desk {
    let desk = Desk::with(
        "fleet.tills.names_file = 'hosts.txt'\n[source.web]
         [controller.log]\nschedule = 'replay'\nfile = 'log.csv'\ninstance_column = 'host'",
    );
    desk.write("hosts.txt", "POS-001\nPOS-002\n");
    desk.write("log.csv", "time,host\n1,POS-001\n2,POS-002\n30,POS-001\n");
    desk
}

#[test]
fn a_replay_that_deals_rows_to_named_hosts_or_drops_them_before_boot() {
    let (desk, dealt) = (replay(), "--set instance_column=false");
    let cures = ["instance_column=host", "names={random} --set size=2"];
    assert_warns(&desk, dealt, "no `instance_column`", &cures);
    assert_warns(&desk, "--set boot_over=10s", "up to 2 in the first 10s", &["boot_over=1s"]);
}

#[test]
fn a_log_that_does_not_fit_names_the_key_or_the_near_host() {
    let desk = replay();
    desk.write("log.csv", "when,host\n1,POS-001\n");
    assert_refused(&desk, "validate s.toml", &["set `time_column` to one of"]);
    desk.write("log.csv", "time,host\n1,pos-002\n");
    assert_refused(&desk, "validate s.toml", &["`pos-002`", "did you mean `POS-002`?"]);
}

fn chain(middle: &str) -> Desk {
    Desk::with(&format!(
        "duration = '1m'\nfleet.apps.size = 1\ncontroller.send = {{ target = 'middle', interval = '1s' }}
         source.partner.limit.quota = {{ kind = 'fixed-window', rate = '10/s' }}
         {middle}\nservice_time = '1ms'\ncall.target = 'partner'"
    ))
}

#[test]
fn an_onward_call_that_waits_minutes_after_a_refusal() {
    let cures = [
        "call.retry.not_before_jitter=1s",
        "call.retry.max_retries=0",
        "call.preset=envoy",
        "limit.quota=false",
    ];
    assert_warns(&chain("[queue.middle]"), "", "outlive the lease of 30s", &cures);
    assert_warns(&chain("[source.middle]\nworkers = 2"), "", "holds its worker", &cures);
}

#[test]
fn an_onward_pace_that_each_member_keeps_for_itself() {
    let flags = "--set call.retry.max_retries=0 --set middle.call.pace.rate=9/s";
    let cures = ["call.pace.per=fleet", "call.pace.rate=2.5/s", "quota.per=instance"];
    let words = |members| format!("each of 4 {members}, which together allow 360%");
    assert_warns(&chain("[queue.middle]\nconsumers = 4"), flags, &words("consumers"), &cures);
    assert_warns(&chain("[source.middle]\nnodes = 4"), flags, &words("nodes"), &cures);
}
