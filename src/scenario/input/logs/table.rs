//! Requests as the rows of a CSV: any with a column of times, or k6's, which has a row for each of a
//! request's metrics and stamps its end.

use super::{Each, Entry, duration, status};
use crate::scenario::input::Columns;
use crate::scenario::input::digest::Digest;
use crate::scenario::input::header::Header;
use crate::scenario::input::rates::is_table_of_rates;
use crate::scenario::input::rows::Row;
use crate::scenario::input::text::{Text, shown};
use crate::time::Span;

const K6: [&str; 3] = ["timestamp", "metric_name", "metric_value"];
const K6_DURATION: &str = "http_req_duration";
/// Only a name that says its unit is read.
const DURATIONS: [(&str, Span); 5] = [
    ("duration_s", Span::SECOND),
    ("latency_s", Span::SECOND),
    ("request_time", Span::SECOND),
    ("duration_ms", Span::millis(1)),
    ("latency_ms", Span::millis(1)),
];

pub(in crate::scenario::input) struct Table {
    header: Header,
    /// Of k6's: the metric whose rows stand for the requests.
    metric: Option<&'static str>,
    instance: Option<usize>,
    cost: Option<usize>,
    status: Option<usize>,
    duration: Option<(usize, Span)>,
}

impl Table {
    pub(super) fn of(text: &Text, columns: Columns<'_>) -> Result<Self, String> {
        let Columns { time, instance, cost, .. } = columns;
        let k6 = Header::find(text, &K6, &[]).ok();
        if k6.is_none() && instance.or(cost).is_none() && is_table_of_rates(text, time) {
            return Err("this is a table of rates, with a row for each step of time and not for each request: use schedule = \"poisson\" with rate = { file = … }. If each row is one request, keep only the column of times".into());
        }
        let named = [k6.is_none().then_some(time), instance, cost].into_iter();
        let named = named.zip(["time_column", "instance_column", "cost_column"]);
        let (wanted, keys): (Vec<_>, Vec<_>) =
            named.filter_map(|(name, key)| Some((name?, key))).unzip();
        let found = Header::find(text, &wanted, &keys)?;
        let has_durations = memchr::memmem::find(&text.head, K6_DURATION.as_bytes()).is_some();
        let metric = k6.as_ref().map(|_| if has_durations { K6_DURATION } else { "http_reqs" });
        let header = k6.unwrap_or(found);
        let duration = match metric {
            Some(_) => header.column(K6[2]).filter(|_| has_durations).zip(Some(Span::millis(1))),
            None => DURATIONS.iter().find_map(|(name, unit)| Some((header.column(name)?, *unit))),
        };
        let [instance, cost, status] =
            [instance, cost, Some("status")].map(|name| header.column(name?));
        Ok(Self { header, metric, instance, cost, status, duration })
    }

    pub(super) fn has_semicolons(&self) -> bool {
        self.header.delimiter == ';'
    }

    pub(super) fn read(&self, text: Text, each: Each<'_>) -> Result<Digest, String> {
        let mut other_metrics = 0;
        let mut digest = self.header.cells(text, |row, [time, metric, _]| {
            if self.metric.is_some() && metric != self.metric {
                other_metrics += 1;
                return each(row.line, None);
            }
            each(row.line, Some(self.entry(row, time.unwrap_or_default())?))
        })?;
        if self.metric.is_some() {
            digest.format = "k6's CSV";
            digest.skip("other metrics", other_metrics);
        }
        Ok(digest)
    }

    fn entry<'r>(&self, row: &'r Row, time: &'r str) -> Result<Entry<'r>, String> {
        let [client, cost, code] =
            [self.instance, self.cost, self.status].map(|column| Some(row.cell(column?)));
        if [client, cost].contains(&Some("")) {
            return Err(format!(
                "the request at {} has nothing in a column that is used",
                shown(time)
            ));
        }
        let lasted = self.duration.and_then(|(column, unit)| {
            let cell = row.cell(column);
            duration(cell, unit).or_else(|| {
                duration(&cell.replace(',', "."), unit).filter(|_| self.has_semicolons())
            })
        });
        let entry =
            if self.metric.is_some() { Entry::stamped_at_end } else { Entry::stamped_at_start };
        Ok(Entry { cost, ..entry(time, client, code.and_then(status), lasted) })
    }
}
