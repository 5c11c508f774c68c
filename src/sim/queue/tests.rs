use super::*;
use crate::ids::Id;
use crate::sim::event::Event;
use crate::sim::request::Requests;
use crate::sim::testing::{arrival, context, next, plan};

/// Sends so many messages at once and lets the consumers work. Gives how many were accepted, and
/// when the queue's events came, in milliseconds.
fn work(keys: &str, messages: usize) -> (usize, Vec<u64>) {
    let plan = plan(&format!("queue.q = {{ consumers = 1, service_time = '1s', {keys} }}"));
    let ((mut ctx, steps), mut requests) = (context(&plan), Requests::default());
    let mut queue = Queue::new(&plan, QueueId::new(0), Key::default(), steps);
    queue.open(&mut ctx);
    let mut send = |_: &usize| {
        queue.on_arrival(arrival(&plan, &mut requests, &mut ctx), &mut ctx) == Answer::SERVED
    };
    let (accepted, mut times) = ((0..messages).filter(&mut send).count(), Vec::new());
    while let Some(event) = next(&mut ctx) {
        match event {
            Event::Consumer(_, consumer) => queue.on_consumer(consumer, &mut ctx),
            Event::Return(_, message) => queue.on_return(message, &mut ctx),
            _ => panic!("an event of another actor"),
        }
        times.push(ctx.now.0 / 1_000_000);
    }
    (accepted, times)
}

#[test]
fn its_size_counts_only_the_messages_that_wait() {
    assert_eq!(work("size = 2", 5), (3, vec![1000, 2000, 3000]));
}

#[test]
fn a_poison_message_returns_after_its_delay_until_its_last_delivery() {
    let keys = "poison_rate = 1, redeliver_after = '500ms', max_deliveries = 2";
    assert_eq!(work(keys, 1), (1, vec![1000, 1500, 2500]));
}
