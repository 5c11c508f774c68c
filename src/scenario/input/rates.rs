//! Requests a second over time, as a dashboard or a load tester exports them.

use std::io::Read;

use super::amounts::Amounts;
use super::digest::{Digest, stretch};
use super::header::{Header, folded};
use super::names::Distinct;
use super::number::{self, Marks};
use super::rows::Row;
use super::text::{Text, at_line, shown};
use super::time_column::TimeColumn;
use super::{DateOrder, Room, timestamp};
use crate::scenario::values::counted;
use crate::time::Span;

/// What Grafana writes after a formatted rate, and how many a second that is.
const UNITS: [(&str, f64); 7] = [
    ("req/s", 1.0),
    ("ops/s", 1.0),
    ("rps", 1.0),
    ("req/min", 1.0 / 60.0),
    ("req/m", 1.0 / 60.0),
    ("ops/min", 1.0 / 60.0),
    ("ops/m", 1.0 / 60.0),
];

/// A row makes two corners of a curve.
const BYTES_IN_A_CURVE: usize = 2 * 24;
const BYTES_OF_A_ROW: usize = 16 + BYTES_IN_A_CURVE;

#[derive(Debug, PartialEq)]
pub(crate) struct Rates {
    /// At least two, by time: nanoseconds, and requests a second from then on.
    pub(crate) rows: Vec<(u64, f64)>,
    /// Whether times count from the Unix epoch rather than from time 0.
    pub(crate) absolute: bool,
    digest: Digest,
}

impl Rates {
    pub(crate) fn parse(
        bytes: impl Read,
        time: Option<&str>,
        column: Option<&str>,
        date_order: Option<DateOrder>,
        room: &Room,
    ) -> Result<Self, String> {
        let (text, keys) = (Text::new(bytes, room)?, ["time_column", "column"]);
        let is_there = |name: &&str| Header::find(&text, &[name], &[]).is_ok();
        let time = time.or(["time", "timestamp"].into_iter().find(is_there)).unwrap_or("time");
        let others = Header::find(&text, &[time], &keys)?.others();
        let column = match (column, &others[..]) {
            (Some(column), _) => column,
            (None, [only]) => only,
            (None, _) if is_locusts(&others) => "Requests/s",
            (None, []) => return Err("there is no column of rates beside the times".into()),
            (None, _) => {
                return Err(format!(
                    "set `column` to that of the rates: {}",
                    shown(&others.join(", "))
                ));
            }
        };
        let is_locusts = is_locusts(&others);
        let wanted = [time, column, "Name"];
        let header = Header::find(&text, &wanted[..2 + usize::from(is_locusts)], &keys)?;
        let semicolons = header.delimiter == ';';
        let (mut times, mut rates) =
            (TimeColumn::new(semicolons, date_order), Amounts::new(semicolons));
        let mut sums = Sums::default();
        let mut digest = header.cells(text, |row, [time, rate, name]| {
            let time = time.unwrap_or_default();
            if name.map_or(Ok(true), |name| sums.is_sum(row.line, time, name))? {
                times.push(row.line, time, 0)?;
                let (number, units) = split_unit(rate.unwrap_or_default());
                rates.push(row.line, number, units)?;
            }
            room.keep(times.bytes() / 16 * BYTES_OF_A_ROW + rates.bytes() + sums.bytes())
        })?;
        digest.format = if is_locusts { "Locust's history" } else { "a table of rates" };
        digest.skip("single endpoints, which are in the sums", sums.endpoints()?);
        let (times, absolute) = times.finish(time)?;
        let mut rows: Vec<_> = times.iter().map(|it| it.nanos).zip(rates.finish()?).collect();
        rows.sort_by_key(|(time, _)| *time);
        rows.dedup();
        if rows.windows(2).any(|pair| pair[0].0 == pair[1].0) {
            return Err(
                "two rows have one time and different rates: export one series, such as their sum"
                    .into(),
            );
        } else if rows.len() < 2 {
            return Err("one row does not say for how long its rate holds: give two or more".into());
        }
        Ok(Self { rows, absolute, digest })
    }

    pub(crate) fn in_words(&self) -> String {
        let span = stretch(self.rows.first().map_or(0, |row| row.0), self.end(), self.absolute);
        self.digest.in_words(&format!("{} {span}", counted(self.rows.len(), "rate")))
    }

    /// The last row holds as long as the one before.
    pub(crate) fn end(&self) -> u64 {
        let [.., (before, _), (last, _)] = self.rows[..] else { return 0 };
        last.saturating_add(last - before)
    }

    pub(crate) fn bytes(&self) -> u64 {
        size_of_val(self.rows.as_slice()) as u64
    }

    /// Refuses one more curve through its rows, if there is no room for that.
    pub(crate) fn admit_curve(&self, room: &Room) -> Result<(), String> {
        room.admit(
            self.rows.len() * BYTES_IN_A_CURVE,
            "a curve of its rates for each `start` and `every` needs",
        )
    }
}

fn is_locusts(columns: &[String]) -> bool {
    ["name", "usercount"].iter().all(|name| columns.iter().any(|it| folded(it) == *name))
}

/// At each time, Locust's full history has a row for each endpoint and one for their sum.
#[derive(Default)]
struct Sums {
    times: Distinct,
    /// For each of those, its first line, until its sum has come.
    lacking: Vec<Option<u64>>,
    endpoints: u64,
}

impl Sums {
    fn is_sum(&mut self, line: u64, time: &str, name: &str) -> Result<bool, String> {
        let time = self.times.number(time)? as usize;
        self.lacking.resize(self.times.names.len(), Some(line));
        // An endpoint may be called "/aggregated".
        let is_sum = name.eq_ignore_ascii_case("Aggregated");
        match is_sum {
            true => self.lacking[time] = None,
            false => self.endpoints += 1,
        }
        Ok(is_sum)
    }

    fn bytes(&self) -> usize {
        self.times.bytes() + size_of_val(self.lacking.as_slice())
    }

    /// How many rows of endpoints there were, if a sum stands for each.
    fn endpoints(&self) -> Result<u64, String> {
        let problem = "no row of this time is named \"Aggregated\", as Locust names the sum of its \
                       endpoints: mend the name, or delete the rows of this time";
        match self.lacking.iter().flatten().next() {
            Some(line) => Err(at_line(*line, problem)),
            None => Ok(self.endpoints),
        }
    }
}

/// Whether a CSV that was to be replayed has a row for each step of time, and not for each request.
pub(super) fn is_table_of_rates(text: &Text, time_column: &str) -> bool {
    const RATES: [&str; 11] = [
        "rate",
        "rps",
        "qps",
        "requests",
        "reqs",
        "persec",
        "permin",
        "count",
        "throughput",
        "value",
        "total",
    ];
    const OF_A_REQUEST: [&str; 10] =
        ["status", "code", "bytes", "size", "duration", "latency", "cost", "tokens", "id", "n"];
    let mut headers = [time_column, "time", "timestamp"]
        .into_iter()
        .map(|name| (name, Header::find(text, &[name], &[])));
    let Some((name, Ok(header))) = headers.find(|(_, header)| header.is_ok()) else { return false };
    let (others, rows) = (header.others(), header.first_rows(text));
    if is_locusts(&others) {
        return true;
    }
    let column = header.column(name).unwrap_or_default();
    let time = |row: &Row| {
        let (cell, dated) = (row.cell(column), timestamp::readings(row.cell(column)));
        number::nanos(cell, Marks::POINT).ok().or_else(|| dated.ok()?.into_iter().flatten().next())
    };
    // The head may end within its last row.
    let rows = &rows[..rows.len() - usize::from(rows.len() > 10)];
    let mut times: Vec<u64> = rows.iter().filter_map(time).collect();
    let count = times.len();
    times.sort_unstable();
    times.dedup();
    let gaps = || times.windows(2).map(|pair| pair[1] - pair[0]);
    let step = gaps().min().unwrap_or(0);
    // A dashboard leaves out the steps that have no data.
    let is_regular = gaps().filter(|gap| *gap == step).count() * 5 >= gaps().count() * 4;
    if step < Span::SECOND.0 || !is_regular {
        return false;
    }
    let is_amount = |cell: &str| {
        [Marks::POINT, Marks::COMMA]
            .iter()
            .any(|marks| number::real(split_unit(cell).0, *marks).is_some())
    };
    let cells = || {
        rows.iter()
            .flat_map(|row| row.cells().enumerate())
            .filter(|(at, cell)| *at != column && !cell.is_empty())
    };
    let names: Vec<String> = others.iter().map(|name| folded(name)).collect();
    let says_rate = names.iter().any(|name| RATES.iter().any(|word| name.contains(word)));
    let says_request = names.iter().any(|name| {
        OF_A_REQUEST.iter().any(|word| name == word || word.len() > 2 && name.ends_with(word))
    });
    let is_series = times.len() == count
        && count > 2
        && times[0] > Span::LONGEST.0
        && cells().all(|(_, cell)| is_amount(cell));
    cells().any(|(_, cell)| is_amount(cell)) && !says_request && (says_rate || is_series)
}

/// "1.2K req/s" is 1.2 of a thousand a second.
fn split_unit(cell: &str) -> (&str, f64) {
    let with_unit =
        UNITS.iter().find_map(|(unit, size)| Some((cell.strip_suffix(unit)?.trim_end(), *size)));
    let (number, size) = with_unit.unwrap_or((cell, 1.0));
    number
        .strip_suffix(['K', 'k'])
        .map_or((number, size), |number| (number.trim_end(), 1000.0 * size))
}
