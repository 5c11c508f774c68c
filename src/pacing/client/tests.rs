use std::time::Duration;

use super::*;
use crate::pacing::{Backup, BreakerPolicy, BreakerScope, Breaking, Trip};

const NOW: Duration = Duration::ZERO;

fn sent(actions: &[Action]) -> RequestId {
    match actions {
        [.., Action::Send { request, .. }] => *request,
        _ => panic!("nothing was sent: {actions:?}"),
    }
}

#[test]
fn the_first_answer_wins_and_cancels_the_other_copy() {
    let backup = Backup { after: Span::SECOND, count: 1, cancel: true };
    let mut client = Client::new(Policy { backup: Some(backup), ..Policy::default() });
    let (cycle, actions) = client.begin((), NOW, 0.0);
    let (first, later) = (sent(&actions), Duration::from_secs(1));
    assert_eq!(actions[0], Action::Wait { cycle, until: later });
    assert_eq!(client.on_timer(cycle, later / 2, 0.0), []);
    let second = sent(&client.on_timer(cycle, later, 0.0));
    assert_eq!(
        client.on_reply(second, Reply::Success, later, 0.0),
        [Action::Cancel { request: first }, Action::Done { cycle, ending: Ending::Succeeded }]
    );
    assert_eq!(client.on_reply(first, Reply::Error, later, 0.0), []);
    assert_eq!(client.work(cycle), None);
}

#[test]
fn an_open_breaker_ends_a_cycle_unsent_and_then_asks_for_a_probe() {
    let policy = BreakerPolicy::new(Trip::Consecutive(1)).unwrap();
    let breaker =
        Breaking { policy, probe_health: true, fallback: true, per: BreakerScope::Source };
    let mut client = Client::new(Policy { breaker: Some(breaker), ..Policy::default() });
    let request = sent(&client.begin((), NOW, 0.0).1);
    client.on_reply(request, Reply::Timeout, NOW, 0.0);
    let (cycle, actions) = client.begin((), NOW, 0.0);
    assert_eq!(actions, [Action::Done { cycle, ending: Ending::Fallback }]);
    for second in [5, 6].map(Duration::from_secs) {
        assert_eq!(client.begin((), second, 0.0).1[0], Action::Probe);
        client.on_probe(true, second, 0.0);
    }
    sent(&client.begin((), Duration::from_secs(6), 0.0).1);
}

#[test]
fn a_cycle_ends_under_the_policy_with_which_it_began() {
    let backup = Backup { after: Span::SECOND, count: 1, cancel: false };
    let mut client = Client::new(Policy { backup: Some(backup), ..Policy::default() });
    let (old, _) = client.begin((), NOW, 0.0);
    client.adopt(Client::new(Policy { timeout: Some(Span::SECOND), ..Policy::default() }), NOW);
    let expiry = |actions: &[Action]| match actions {
        [Action::Send { expires, .. }] => *expires,
        _ => panic!("{actions:?}"),
    };
    let later = Duration::from_secs(1);
    assert_eq!(expiry(&client.on_timer(old, later, 0.0)), None);
    assert_eq!(expiry(&client.begin((), later, 0.0).1), Some(2 * later));
}
