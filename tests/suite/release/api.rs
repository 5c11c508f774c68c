//! The library's promise: what was written against its first release still compiles and works.

use std::fmt::Debug;
use std::hash::Hash;
use std::time::Duration;

use fleetsim::pacing::{self, Action, Client, Reply};
use fleetsim::pacing::{Breaker, BreakerPolicy, BreakerState, Identity, RetryPolicy, Trip};
use fleetsim::{Error, Metric, Results, Scenario};

use super::*;

fn is_shared<T: Clone + Debug + Send + Sync + 'static>() {}
fn is_plain<T: Copy + Debug + PartialEq + Send + Sync + 'static>() {}
fn is_hashed<T: Eq + Hash>() {}
fn is_error<T: std::error::Error + Send + Sync + 'static>() {}

#[test]
fn a_program_of_the_first_release_runs_a_scenario() -> Result<(), Error> {
    let _ = (is_shared::<Scenario>, is_shared::<Results>, is_shared::<Metric>, is_error::<Error>);
    let desk = Desk::new();
    desk.write("small.toml", SMALL);
    for scenario in [Scenario::load(desk.path("small.toml"))?, Scenario::parse(SMALL)?] {
        let results: Results =
            scenario.with("running", "true")?.with("replications", "2")?.run()?;
        let cycles: Metric = results.metric("baseline", "cycles")?;
        assert_eq!(cycles.values(), [Some(600.0); 2]);
        assert_eq!((cycles.mean(), cycles.interval()), (Some(600.0), Some((600.0, 600.0))));
        assert!(results.passed());
    }
    Ok(())
}

#[test]
fn a_program_of_the_first_release_paces_itself() -> Result<(), pacing::Error> {
    let _ = (is_plain::<Trip>, is_plain::<BreakerPolicy>, is_plain::<BreakerState>);
    let _ = (is_plain::<RetryPolicy>, is_plain::<Identity>, is_hashed::<Identity>);
    let _ = (is_shared::<Breaker>, is_plain::<pacing::Error>, is_error::<pacing::Error>);
    let (secs, me) = (Duration::from_secs, Identity::new("host-a", "source", "public_github")?);
    assert_eq!(me.stable_phase(secs(3600))?.as_secs(), 2787);
    assert_eq!(me.startup_offset(pacing::STARTUP_SPREAD).as_secs(), 87);
    assert_eq!(pacing::not_before(secs(1), Some(secs(9)), pacing::NOT_BEFORE_JITTER, 0.0), secs(9));

    let retry = RetryPolicy::new(secs(1), secs(60), 2)?.with_growth(5.0)?;
    assert_eq!((retry.next_delay(secs(1), 0.5), retry.allows(2)), (secs(3), false));
    assert!(RetryPolicy::default().allows(2));

    let rate = BreakerPolicy::new(Trip::Rate { error_rate: 0.5, min_samples: 200 })?;
    assert_eq!(rate, BreakerPolicy::default());
    assert_ne!(rate, BreakerPolicy::new(Trip::Consecutive(1))?);
    let policy = BreakerPolicy::new(Trip::Threshold(1))?
        .with_window(secs(10), 10)?
        .with_open_for(secs(2), secs(0))
        .with_open_growth(2.0, secs(60))?
        .with_probes(secs(0), Some(1), 1)?;
    let mut breaker = Breaker::default();
    breaker.failed(&policy, secs(0), 0.0);
    assert_eq!((breaker.allow(&policy, secs(1)), breaker.state()), (false, BreakerState::Open));
    assert_eq!((breaker.allow(&policy, secs(3)), breaker.state()), (true, BreakerState::HalfOpen));
    breaker.cancelled();
    assert!(breaker.allow(&policy, secs(4)));
    breaker.succeeded(&policy, secs(4));
    assert_eq!(breaker.state(), BreakerState::Closed);
    Ok(())
}

#[test]
fn a_client_alone_sends_when_the_simulated_one_does() -> Result<(), Error> {
    let policy = r#"
        pace.rate = "1/s"
        deadline = "20s"
        retry = { backoff = "exponential", min_delay = "300ms", max_retries = 9 }
    "#;
    let scenario = format!(
        "duration = '1m'\nreplications = 1\nfleet.f.size = 1\n\
         source.api = {{ network = '0s', error_rate = 1 }}\n[controller.c]\nschedule = 'once'\n{policy}"
    );
    let simulated: Vec<_> =
        crate::support::trace(&scenario).iter().map(crate::support::millis).collect();
    assert_eq!(simulated, [0.0, 1000.0, 2000.0, 3200.0, 5600.0, 10_400.0]);
    for mut client in [Client::from_toml(policy)?, Scenario::parse(&scenario)?.client("c")?] {
        let (mut now, mut sent) = (Duration::ZERO, Vec::new());
        let mut actions = client.begin((), now, 0.0).1;
        while !actions.is_empty() {
            actions
                .sort_by_key(|it| if let Action::Wait { until, .. } = it { *until } else { now });
            match actions.remove(0) {
                Action::Send { request, .. } => {
                    sent.push(now.as_millis() as f64);
                    actions.extend(client.on_reply(request, Reply::Error, now, 0.0));
                }
                Action::Wait { cycle, until } => {
                    now = until;
                    actions.extend(client.on_timer(cycle, now, 0.0));
                }
                _ => {}
            }
        }
        assert_eq!(sent, simulated);
    }
    Ok(())
}

#[test]
fn a_client_refuses_a_key_that_it_could_not_obey() {
    let mistake = |text| Client::<()>::from_toml(text).unwrap_err().to_string();
    assert!(mistake("interval = '1h'").contains("no key of a client's policy"));
    assert!(mistake("retry.max_retrys = 2").contains("max_retries"));
}
