//! Paces a loop on the real clock with the client that the simulator runs.
//!
//! Run it with `cargo run --example paced_loop`. It calls a stand-in for a server that refuses
//! every fourth request, and prints when each request leaves.

use std::collections::VecDeque;
use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use fleetsim::pacing::{Action, Client, Reply};

const POLICY: &str = r#"
    deadline = "5s"
    pace = { rate = "5/s" }
    retry = { backoff = "exponential", min_delay = "100ms", jitter = "full", not_before = "if-hinted", not_before_jitter = "0s" }
"#;

fn main() -> Result<(), fleetsim::Error> {
    let mut client = Client::from_toml(POLICY)?;
    let (origin, mut sent) = (Instant::now(), 0);
    for job in 1..=8 {
        let mut actions = VecDeque::from(client.begin(job, origin.elapsed(), random()).1);
        while let Some(action) = actions.pop_front() {
            match action {
                Action::Send { request, .. } => {
                    sent += 1;
                    let reply = call_server(sent);
                    println!("{:5.2} s  job {job}: {reply:?}", origin.elapsed().as_secs_f64());
                    actions.extend(client.on_reply(request, reply, origin.elapsed(), random()));
                }
                Action::Wait { cycle, until } => {
                    std::thread::sleep(until.saturating_sub(origin.elapsed()));
                    actions.extend(client.on_timer(cycle, origin.elapsed(), random()));
                }
                Action::Done { ending, .. } => println!("         job {job}: {ending:?}"),
                _ => {}
            }
        }
    }
    Ok(())
}

fn call_server(request: u32) -> Reply {
    match request % 4 {
        0 => Reply::RetryAfter(Duration::from_millis(500)),
        _ => Reply::Success,
    }
}

/// Uniform in `[0, 1)`. A service would use its own generator.
fn random() -> f64 {
    (RandomState::new().hash_one(()) >> 11) as f64 / (1u64 << 53) as f64
}
