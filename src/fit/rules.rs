//! The kinds of limit that a fit tries. A search runs each thousands of times, so these are bare
//! sketches of those in `serving`. What they find is judged by the real ones.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use super::log::{Ending, Request};
use super::statistics::quantile;
use crate::time::Span;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Shape {
    Bucket {
        per_second: f64,
    },
    /// Of requests in flight.
    Cap,
    Window {
        period: Span,
        opening: Opening,
    },
    Sliding {
        period: Span,
    },
}

/// When a fixed window begins.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Opening {
    Clock,
    FirstRequest,
    /// At whole periods from this time, as on a server whose clock differs from the log's.
    Shifted(f64),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Rule {
    pub(super) shape: Shape,
    /// Its burst, its most in flight, or its count in a window.
    pub(super) size: u32,
    pub(super) per_client: bool,
}

/// The requests that reach a limit.
#[derive(Clone, Copy)]
pub(super) struct Traffic<'a> {
    pub(super) requests: &'a [Request],
    pub(super) clients: usize,
    /// The wall clock at time 0.
    pub(super) origin: Span,
}

impl Rule {
    /// Tells `each`, in order, whether it refuses a request, and how full a bucket was before.
    pub(super) fn apply(self, traffic: Traffic<'_>, each: impl FnMut(&Request, bool, f64)) {
        let size = f64::from(self.size);
        match self.shape {
            Shape::Bucket { per_second } => {
                self.run(traffic, each, |(level, last): &mut (f64, f64), request| {
                    let before = (*level - per_second * (request.at - *last)).max(0.0);
                    let refuses = before + 1.0 > size + 1e-6;
                    (*level, *last) = (before + f64::from(!refuses), request.at);
                    (refuses, before)
                })
            }
            Shape::Cap => {
                // One that the log has as refused would have taken as long as the one before.
                let mut lasted = 0.0;
                self.run(traffic, each, |ends: &mut BinaryHeap<Reverse<Span>>, request| {
                    while ends.peek().is_some_and(|Reverse(end)| end.as_secs() <= request.at) {
                        ends.pop();
                    }
                    lasted = request.lasted.filter(|_| !request.is_refused()).unwrap_or(lasted);
                    let refuses = ends.len() >= self.size as usize;
                    ends.extend((!refuses).then(|| Reverse(Span::from_secs(request.at + lasted))));
                    (refuses, 0.0)
                })
            }
            Shape::Window { period, opening } => {
                let (length, offset) =
                    (period.as_secs(), Span(traffic.origin.0 % period.0).as_secs());
                self.run(traffic, each, |(count, ends): &mut (f64, f64), request| {
                    if request.at >= *ends {
                        let gone = match opening {
                            Opening::Clock => (request.at + offset) % length,
                            Opening::FirstRequest => 0.0,
                            Opening::Shifted(time) => (request.at - time).rem_euclid(length),
                        };
                        (*count, *ends) = (0.0, request.at - gone + length);
                    }
                    *count += 1.0;
                    (*count > size, 0.0)
                })
            }
            Shape::Sliding { period } => {
                let length = period.as_secs();
                self.run(traffic, each, |admitted: &mut VecDeque<f64>, request| {
                    while admitted.pop_front_if(|at| *at + length <= request.at).is_some() {}
                    let refuses = admitted.len() >= self.size as usize;
                    admitted.extend((!refuses).then_some(request.at));
                    (refuses, 0.0)
                })
            }
        }
    }

    /// The burst that the log's own admissions imply: how full they had left a bucket of this rate
    /// at its usual refusal. Under lasting overload, any burst would refuse the same requests.
    pub(super) fn burst_seen(self, traffic: Traffic<'_>, refusal: Ending) -> Option<u32> {
        let Shape::Bucket { per_second } = self.shape else { return None };
        let mut levels = Vec::new();
        let note = |it: &Request, refused, level| {
            levels.extend((refused && it.is_evidence).then_some(level))
        };
        self.run(traffic, note, |(level, last): &mut (f64, f64), request| {
            let before = (*level - per_second * (request.at - *last)).max(0.0);
            let refused = request.ending == refusal;
            (*level, *last) = (before + f64::from(!refused), request.at);
            (refused, before)
        });
        Some(quantile(&levels, 0.5) as u32 + 1)
    }

    fn run<S: Clone + Default>(
        self,
        traffic: Traffic<'_>,
        mut each: impl FnMut(&Request, bool, f64),
        mut judge: impl FnMut(&mut S, &Request) -> (bool, f64),
    ) {
        let mut states = vec![S::default(); if self.per_client { traffic.clients } else { 1 }];
        for request in traffic.requests {
            let (refuses, level) = judge(
                &mut states[if self.per_client { request.client as usize } else { 0 }],
                request,
            );
            each(request, refuses, level);
        }
    }
}
