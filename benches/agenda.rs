//! The agenda against a plain heap. Each instance ticks hourly, and each tick makes two near events.

// The agenda is private to the crate, so its source is compiled in.
#[allow(unused)]
#[path = "../src/sim/agenda/mod.rs"]
mod agenda;
#[path = "../src/branch.rs"]
mod branch;
#[allow(unused)]
#[path = "../src/time.rs"]
mod time;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use agenda::Agenda;
use criterion::{BenchmarkId, Criterion, Throughput};
use time::{Span, Time};

const HOUR: Span = Span::secs(3600);
const GAPS: [Span; 3] = [Span::millis(50), Span::millis(50), Span::millis(3_599_900)];

/// An instance, and which of the gaps follows.
type Event = (u32, u8);

fn first_ticks(size: u32) -> impl Iterator<Item = (Time, Event)> {
    let phase = |n: u32| u64::from(n + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15).wrapping_pow(3) >> 8;
    (0..size).map(move |n| (Time(phase(n) % HOUR.0), (n, 0)))
}

fn following((now, (instance, gap)): (Time, Event)) -> (Time, Event) {
    (now + GAPS[usize::from(gap)], (instance, (gap + 1) % 3))
}

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    let mut group = criterion.benchmark_group("agenda");
    group.throughput(Throughput::Elements(1));
    for size in [10_000, 1_000_000] {
        group.bench_function(BenchmarkId::new("wheel", size), |bencher| {
            let mut agenda = Agenda::new(Time::NEVER);
            first_ticks(size).for_each(|(time, event)| agenda.schedule(time, event));
            bencher.iter(|| {
                let next = agenda.pop(Time::NEVER, |(_, event)| event.0.into(), |_| {});
                let (time, event) = following(*next.unwrap());
                agenda.schedule(time, event);
            });
        });
        group.bench_function(BenchmarkId::new("heap", size), |bencher| {
            let mut heap: BinaryHeap<_> = first_ticks(size).map(Reverse).collect();
            bencher.iter(|| {
                let next = following(heap.pop().unwrap().0);
                heap.push(Reverse(next));
            });
        });
    }
    group.finish();
}
