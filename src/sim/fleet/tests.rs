use super::*;
use crate::ids::Id;
use crate::sim::Cause;
use crate::sim::caller::Call;
use crate::sim::testing::{at, context, next, plan};

const TICKER: &str = "source.api = {}\ncontroller.c = { schedule = 'ticker', interval = '1s' }";

fn booted(plan: &Plan) -> (Fleets, Context) {
    let (mut ctx, steps) = context(plan);
    let mut fleets = Fleets::new(plan, Key::default(), steps);
    fleets.open(ControllerId::new(0), 0, &mut ctx);
    (fleets, ctx)
}

fn next_call(fleets: &mut Fleets, ctx: &mut Context) -> Option<Call> {
    let Some(Event::Tick(id, index)) = next(ctx) else { panic!("no tick is planned") };
    fleets.on_tick(id, index, ctx)
}

fn succeed(fleets: &mut Fleets, call: &Call, at: Time, ctx: &mut Context) {
    let began = std::mem::replace(&mut ctx.now, at);
    let ended = Ended {
        cause: Cause::Startup,
        began,
        has_tried: true,
        has_failed: false,
        edition: 0,
        version: Some(0),
    };
    fleets.on_end(ControllerId::new(0), call.member, ended, ctx);
}

#[test]
fn the_first_tick_follows_the_end_of_the_startup_cycle() {
    let (mut fleets, mut ctx) = booted(&plan(TICKER));
    let call = next_call(&mut fleets, &mut ctx).unwrap();
    succeed(&mut fleets, &call, at(2500), &mut ctx);
    assert!(next_call(&mut fleets, &mut ctx).is_some());
    assert_eq!(ctx.now, at(3000));
}

#[test]
fn a_tick_of_an_earlier_life_starts_nothing() {
    let event = "event.e = { kind = 'restart', at = '1ms', down_for = '5s', state = 'keep' }";
    let plan = plan(&format!("{TICKER}\n{event}"));
    let Some(crate::scenario::Effect::Restart(restart)) =
        plan.events.iter().next().map(|it| &it.effect)
    else {
        panic!("no restart");
    };
    let (mut fleets, mut ctx) = booted(&plan);
    let call = next_call(&mut fleets, &mut ctx).unwrap();
    succeed(&mut fleets, &call, at(1), &mut ctx);
    fleets.stop(ControllerId::new(0), 0, restart, &mut ctx);
    fleets.reboot(0, restart, &mut ctx);
    let ticks = [(); 2].map(|()| (next_call(&mut fleets, &mut ctx).is_some(), ctx.now));
    assert_eq!(ticks, [(false, at(1000)), (true, at(5001))]);
}
