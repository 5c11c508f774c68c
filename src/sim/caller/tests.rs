use super::*;
use crate::ids::Id;
use crate::outcome::Failure;
use crate::sim::event::Event;
use crate::sim::request::Sender;
use crate::sim::testing::{at, context, next, plan};

#[test]
fn each_failure_is_retried_after_its_backoff_until_the_retries_are_spent() {
    let retry = "retry = { backoff = 'fixed', min_delay = '1s', max_retries = 1 }";
    let plan = plan(&format!(
        "source.api.network = '10ms'\ncontroller.c = {{ schedule = 'once', {retry} }}"
    ));
    let ((mut ctx, steps), key) = (context(&plan), Key::default());
    let (mut requests, mut recoveries) = (Requests::default(), Recoveries::new(&plan));
    let (mut fleets, mut balancers) = (Fleets::new(&plan, key, steps), Table::default());
    let mut caller = Caller::new(&plan, CallerId::new(0), steps, false);
    let (mut event, mut times, mut news) = (None, Vec::new(), None);
    let parent = Parent::Join(JoinHandle::NONE, 0);
    let mut call = Some(Call::new(0, parent, (key, key), None));
    while news.is_none() {
        let peers = Peers {
            ctx: &mut ctx,
            requests: &mut requests,
            fleets: &mut fleets,
            balancers: &mut balancers,
            recoveries: &mut recoveries,
        };
        match event {
            None => _ = caller.with(peers).begin(call.take().unwrap()),
            Some(Event::Arrival(request)) => {
                let request = peers.requests.find(request).unwrap().receipt();
                let Sender::Cycle { cycle, .. } = request.sender else { panic!("a check") };
                times.push(peers.ctx.now);
                caller.on_reply((cycle, request), Failure::Error.into(), false, peers)
            }
            Some(Event::Timer(_, cycle)) => caller.on_timer(cycle, peers),
            Some(_) => panic!("an event of another actor"),
        }
        (event, news) = (next(&mut ctx), caller.take_news());
    }
    assert_eq!(times, [at(10), at(1020)]);
    assert!(matches!(news, Some(News::Ends { worked: false, .. })));
    assert_eq!(caller.metrics(None).amplification.value, Some(2.0));
}
