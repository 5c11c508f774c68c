//! The rate of botocore's adaptive mode. A throttle cuts it to 70% of what was being sent, and it
//! comes back along a cubic that is flat at the old rate. Times are seconds.

const KEPT: f64 = 0.7;
const SCALE: f64 = 0.4;
const SMOOTHING: f64 = 0.8;
const LEAST_RATE: f64 = 0.5;

#[derive(Clone, Debug, Default)]
pub(super) struct Cubic {
    /// Responses a second, up to a `mark` on the half second; and those since.
    measured: f64,
    mark: f64,
    count: f64,
    /// The rate at the last throttle, the time that it takes to return there, and when that was.
    plateau: f64,
    to_plateau: f64,
    throttled_at: f64,
    is_on: bool,
    /// None before the first response.
    rate: Option<f64>,
}

impl Cubic {
    pub(super) fn new(now: f64) -> Self {
        Self { mark: now.floor(), throttled_at: now, ..Self::default() }
    }

    /// Whether it has ever been throttled.
    pub(super) fn is_on(&self) -> bool {
        self.is_on
    }

    pub(super) fn fill_rate(&self) -> f64 {
        self.rate.map_or(0.0, |rate| rate.max(LEAST_RATE))
    }

    pub(super) fn size(&self) -> f64 {
        self.fill_rate().max(1.0)
    }

    pub(super) fn hear(&mut self, is_throttled: bool, now: f64) {
        let mark = (2.0 * now).floor() / 2.0;
        self.count += 1.0;
        if mark > self.mark {
            self.measured =
                SMOOTHING * self.count / (mark - self.mark) + (1.0 - SMOOTHING) * self.measured;
            (self.mark, self.count) = (mark, 0.0);
        }
        let rate = if is_throttled {
            self.plateau =
                if self.is_on { self.measured.min(self.fill_rate()) } else { self.measured };
            self.to_plateau = libm::cbrt(self.plateau * (1.0 - KEPT) / SCALE);
            (self.throttled_at, self.is_on) = (now, true);
            KEPT * self.plateau
        } else {
            let past = now - self.throttled_at - self.to_plateau;
            SCALE * past * past * past + self.plateau
        };
        self.rate = Some(rate.min(2.0 * self.measured));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_follows_botocore_through_every_response() {
        let rows = include_str!("../../tests/data/vectors/botocore_adaptive.csv").lines().skip(1);
        let mut own = Cubic::new(0.0);
        assert_eq!(rows.clone().count(), 220);
        for row in rows {
            let cells: Vec<f64> = row.split(',').map(|cell| cell.parse().unwrap()).collect();
            own.hear(cells[1] == 1.0, cells[0]);
            let Cubic { is_on, measured, plateau, to_plateau, throttled_at, .. } = own;
            let state = [
                is_on.into(),
                measured,
                plateau,
                to_plateau,
                throttled_at,
                own.fill_rate(),
                own.size(),
            ];
            assert!(
                state.iter().zip(&cells[2..]).all(|(own, real)| (own - real).abs() < 1e-8),
                "{row}: {own:?}"
            );
        }
    }
}
