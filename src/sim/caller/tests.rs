use super::*;
use crate::ids::Id;
use crate::pacing::Stop;
use crate::sim::event::Event;
use crate::sim::testing::{at, context, next, plan};

#[test]
fn each_failure_is_retried_after_its_backoff_until_the_retries_are_spent() {
    let retry = "retry = { backoff = 'fixed', min_delay = '1s', max_retries = 1 }";
    let plan = plan(&format!(
        "source.api.network = '10ms'\ncontroller.c = {{ schedule = 'once', {retry} }}"
    ));
    let ((mut ctx, steps), key) = (context(&plan), Key::default());
    let (mut requests, mut recoveries) = (Requests::default(), Recoveries::new(&plan));
    let (fleets, mut balancers) = (Fleets::new(&plan, key, steps), Table::default());
    let mut caller = Caller::new(&plan, CallerId::new(0), steps);
    let (mut event, mut times) = (None, Vec::new());
    let ended = loop {
        let peers = Peers {
            ctx: &mut ctx,
            requests: &mut requests,
            fleets: &fleets,
            balancers: &mut balancers,
            recoveries: &mut recoveries,
        };
        let news = match event {
            None => {
                let parent = Parent::Instance(Cause::Startup);
                caller.begin(
                    Call { member: 0, parent, key, jitter: key, log_row: None, lineage: None },
                    peers,
                )
            }
            Some(Event::Arrival(request)) => {
                let request = peers.requests.find(request).unwrap();
                let crate::sim::request::Sender::Cycle { cycle, .. } = request.sender else {
                    panic!("a check")
                };
                times.push(peers.ctx.now);
                caller.on_reply((cycle, request.id), Failure::Error.into(), false, peers)
            }
            Some(Event::Timer(_, cycle)) => caller.on_timer(cycle, peers),
            Some(_) => panic!("an event of another actor"),
        };
        match news {
            Some(News::Ended(ended)) => break ended,
            _ => event = Some(next(&mut ctx).unwrap()),
        }
    };
    assert_eq!((times, ended.ending), (vec![at(10), at(1020)], Ending::Failed(Stop::MaxRetries)));
    assert_eq!(caller.metrics(None).amplification.value, Some(2.0));
}
