use super::*;
use crate::ids::Id;
use crate::sim::request::RequestHandle;
use crate::sim::request::Requests;
use crate::sim::testing::{arrival, at, context, next, plan};

#[test]
fn one_request_is_served_one_waits_and_the_third_is_refused() {
    let plan = plan("source.api = { workers = 1, service_time = '1s', backlog.size = 1 }");
    let ((mut ctx, steps), mut requests) = (context(&plan), Requests::default());
    let mut source = Source::new(&plan, SourceId::new(0), Key::default(), steps);
    let [first, second, third] = [(); 3].map(|()| {
        let request = arrival(&plan, &mut requests, &mut ctx);
        (request.id, source.on_arrival(request, None, &mut ctx))
    });
    assert_eq!([first.1, second.1, third.1], [Next::Stays, Next::Stays, Next::Answered(at(0))]);
    assert!(matches!(requests[third.0].stage, Stage::Answered(Answer(Fate::Refused, _))));
    assert!(source.next_in_line(0, ctx.now).is_none());

    assert!(matches!(next(&mut ctx), Some(Event::ServiceEnd(_))));
    let served = source.on_service_end(&mut requests[first.0], &mut ctx);
    assert_eq!(served, Next::Answered(at(1000)));
    assert!(matches!(requests[first.0].stage, Stage::Answered(Answer::SERVED)));
    let waiter = source.next_in_line(0, ctx.now);
    assert_eq!(waiter.map(RequestHandle::to_bits), Some(second.0.to_bits()));
}

#[test]
fn a_predictable_service_is_settled_early_only_before_the_horizon() {
    let plan = plan("source.api.service_time = '1s'");
    let ((mut ctx, steps), mut requests) = (context(&plan), Requests::default());
    let mut source = Source::new(&plan, SourceId::new(0), Key::default(), steps);
    let answers = [1001, 1000].map(|horizon| {
        ctx.horizon = at(horizon);
        source.on_arrival(arrival(&plan, &mut requests, &mut ctx), None, &mut ctx)
    });
    assert_eq!(answers, [Next::Answered(at(1000)), Next::Stays]);
}
