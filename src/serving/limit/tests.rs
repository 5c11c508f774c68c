use super::fixed_window::Align;
use super::*;

/// Not on a whole second, so that no window begins with the run.
const EPOCH: Epoch = Epoch(1_767_225_600_123_456_789);

fn rate(text: &str) -> Rate {
    text.parse().unwrap()
}

/// Offers a request, and charges it if it is admitted.
fn offer(meter: &mut Meter, now: Time, epoch: Epoch) -> Verdict {
    meter.admit(0, true, Ask::one(now, epoch), &mut 0)
}

/// The times that a limit admits of a seeded, bursty load. Every boundary is checked on the way.
fn admitted(kind: Kind) -> Vec<Time> {
    let (mut meter, mut now, mut admitted) = (kind.meter(1), Time::ZERO, Vec::new());
    for step in 0..20_000 {
        let key = Key::new(3, step);
        now = now + key.within(Span::millis(if key.with(0).chance(0.01) { 4000 } else { 100 }));
        match offer(&mut meter, now, EPOCH) {
            Verdict::Admit { .. } => admitted.push(now),
            Verdict::Refuse { boundary } => {
                let mut at = |time| meter.admit(0, false, Ask::one(time, EPOCH), &mut 0);
                assert!(matches!(at(boundary), Verdict::Admit { .. }), "{kind:?} hints early");
                assert_eq!(
                    at(boundary - Span(1)),
                    Verdict::Refuse { boundary },
                    "{kind:?} is late"
                );
            }
        }
    }
    assert!((1000..19_000).contains(&admitted.len()), "{kind:?} was not put to the test");
    admitted
}

fn most_within(times: &[Time], span: Span) -> usize {
    let from = |index: usize| times[index..].partition_point(|time| *time < times[index] + span);
    (0..times.len()).map(from).max().unwrap()
}

#[test]
fn no_limit_is_exceeded_and_every_boundary_is_exact() {
    let (rate, window) = (rate("7/3s"), Span::secs(3));
    let most = |kind| most_within(&admitted(kind), window);
    assert_eq!(most(Kind::SlidingWindow(SlidingWindow { rate, exact: true })), 7);
    assert_eq!(most(Kind::TokenBucket(TokenBucket { rate, burst: 4 })), 7 + 3);
    assert!(most(Kind::Nginx(Nginx { rate, burst: 3, delay: 0, nodelay: true })) <= 7 + 4);
    assert!(most(Kind::FixedWindow(FixedWindow { rate, align: Align::FirstRequest })) <= 14);
    for kind in [
        Kind::FixedWindow(FixedWindow::by_the_clock(rate)),
        Kind::SlidingWindow(SlidingWindow { rate, exact: false }),
    ] {
        let began = |time: &Time| EPOCH.unix(*time).floor_to(window);
        assert!(admitted(kind).chunk_by(|a, b| began(a) == began(b)).all(|run| run.len() <= 7));
    }
}

/// Measured on nginx 1.22.1: `2r/s`, a fresh key, ten requests at once.
#[test]
fn nginx_holds_and_refuses_as_measured() {
    for (burst, delay, nodelay, holds_ms) in [
        (0, 0, false, &[0][..]),
        (5, 0, false, &[0, 500, 1000, 1500, 2000, 2500]),
        (5, 0, true, &[0; 6]),
        (5, 2, false, &[0, 0, 0, 500, 1000, 1500]),
    ] {
        let mut meter = Kind::Nginx(Nginx { rate: rate("2/s"), burst, delay, nodelay }).meter(1);
        let holds = (0..10).filter_map(|_| match offer(&mut meter, Time::ZERO, EPOCH) {
            Verdict::Admit { hold } => Some(hold.0 / 1_000_000),
            Verdict::Refuse { .. } => None,
        });
        assert_eq!(holds.collect::<Vec<_>>(), holds_ms);
    }
}

#[test]
fn nginx_spaces_one_a_minute_by_62_and_a_half_seconds() {
    let nginx = Nginx { rate: rate("1/m"), burst: 0, delay: 0, nodelay: false };
    let mut meter = Kind::Nginx(nginx).meter(1);
    let verdicts = [(); 2].map(|()| offer(&mut meter, Time::ZERO, Epoch(0)));
    assert_eq!(verdicts[1], Verdict::Refuse { boundary: Time::ZERO + Span::millis(62_500) });
}

/// Cloudflare's example: 42 in the last minute and 18 in 15 s of this one estimate 49.5 of 50.
#[test]
fn the_sliding_counter_weighs_the_previous_window() {
    let mut meter =
        Kind::SlidingWindow(SlidingWindow { rate: rate("50/m"), exact: false }).meter(1);
    let mut admits = |seconds, offers| {
        let now = Time::ZERO + Span::secs(seconds);
        (0..offers).filter(|_| offer(&mut meter, now, Epoch(0)) == Verdict::ADMIT).count()
    };
    assert_eq!((admits(30, 42), admits(75, 30)), (42, 18));
}

#[test]
fn no_limit_admits_more_cost_than_it_allows_and_every_boundary_is_exact() {
    let (rate, window) = (rate("700/3s"), Span::secs(3));
    for (kind, most) in [
        (Kind::SlidingWindow(SlidingWindow { rate, exact: true }), 700.0),
        (Kind::SlidingWindow(SlidingWindow { rate, exact: false }), 1400.0),
        (Kind::FixedWindow(FixedWindow::by_the_clock(rate)), 1400.0),
        (Kind::TokenBucket(TokenBucket { rate, burst: 400 }), 1100.0),
        (Kind::Nginx(Nginx { rate, burst: 399, delay: 0, nodelay: true }), 1100.0),
    ] {
        let (mut meter, mut now, mut admitted) = (kind.meter(1), Time::ZERO, Vec::new());
        for step in 0..3000 {
            let key = Key::new(4, step);
            now = now + key.within(Span::millis(400));
            let cost = Cost(key.with(0).draws().below(Cost::whole(300).0));
            let mut at = |time, charges| {
                meter.admit(0, charges, Ask { cost, ..Ask::one(time, EPOCH) }, &mut 0)
            };
            match at(now, true) {
                Verdict::Admit { .. } => admitted.push((now, cost.number())),
                refusal @ Verdict::Refuse { boundary } => {
                    assert_eq!(
                        [at(boundary - Span(1), false), at(boundary, false)],
                        [refusal, Verdict::ADMIT]
                    );
                }
            }
        }
        let from = |first: usize| {
            let within =
                admitted[first..].iter().take_while(|it| it.0 < admitted[first].0 + window);
            within.map(|it| it.1).sum::<f64>()
        };
        let found = (0..admitted.len()).map(from).fold(0.0, f64::max);
        assert!((650.0..=most).contains(&found), "{kind:?} admitted {found}");
    }
}
