//! What is counted of the cost of a source's requests.

use crate::metrics::{CostWindow, SourceStep, Spent};
use crate::sim::request::Request;
use crate::sim::steps::Steps;
use crate::time::{Span, Time};

pub(super) struct CostMeter {
    /// By the row of arrival.
    rows: Vec<CostRow>,
    second: CostWindow,
    minute: CostWindow,
    dearest_minute: Spent,
}

#[derive(Clone, Copy, Default)]
struct CostRow {
    all: Spent,
    served: Spent,
    dearest_second: Spent,
}

impl CostMeter {
    pub(super) fn new(steps: Steps) -> Self {
        let [second, minute] = [1, 60].map(|seconds| CostWindow::new(Span::secs(seconds)));
        Self {
            rows: vec![CostRow::default(); steps.rows()],
            second,
            minute,
            dearest_minute: Spent::default(),
        }
    }

    #[cold]
    pub(super) fn count_arrival(&mut self, request: &Request, now: Time) {
        let (row, cost) = (&mut self.rows[request.row.index()], request.lineage.cost);
        row.all.add(cost);
        row.dearest_second = row.dearest_second.max(self.second.record(now, cost));
        self.dearest_minute = self.dearest_minute.max(self.minute.record(now, cost));
    }

    #[cold]
    pub(super) fn count_served(&mut self, request: &Request) {
        self.rows[request.row.index()].served.add(request.lineage.cost);
    }

    /// Of all, of those served, of the dearest second, and of the dearest minute.
    pub(super) fn totals(&self) -> [f64; 4] {
        let rows = || self.rows[1..].iter();
        let second = rows().map(|row| row.dearest_second).max().unwrap_or_default();
        let [all, served] = [rows().map(|row| row.all).sum(), rows().map(|row| row.served).sum()];
        [all, served, second, self.dearest_minute].map(Spent::number)
    }

    pub(super) fn fill_in(&self, series: &mut [SourceStep]) {
        for (step, row) in series.iter_mut().zip(&self.rows) {
            [step.cost, step.cost_served, step.peak_cost_1s] =
                [row.all, row.served, row.dearest_second].map(|spent| Some(spent.number()));
        }
    }

    pub(super) fn bytes(&self) -> usize {
        size_of_val(self.rows.as_slice()) + self.second.bytes() + self.minute.bytes()
    }
}
