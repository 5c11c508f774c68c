//! Requests a second over time, as a dashboard or a load tester exports them.

use std::io::Read;
use std::path::Path;

use super::Room;
use super::amounts::Amounts;
use super::header::Header;
use super::text::{Text, shown, with_file};
use super::time_column::TimeColumn;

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

/// A corner of a curve takes this much, and a row makes two.
const BYTES_OF_A_ROW: usize = 16 + 2 * 24;

#[derive(Debug, PartialEq)]
pub(crate) struct Rates {
    /// At least two, by time: nanoseconds, and requests a second from then on.
    pub(crate) rows: Vec<(u64, f64)>,
    /// Whether times count from the Unix epoch rather than from time 0.
    pub(crate) absolute: bool,
}

impl Rates {
    pub(crate) fn read(
        path: &Path,
        time: Option<&str>,
        column: Option<&str>,
        room: &Room,
    ) -> Result<Self, String> {
        with_file(path, |file| Self::parse(file, time, column, room))
    }

    pub(crate) fn parse(
        bytes: impl Read,
        time: Option<&str>,
        column: Option<&str>,
        room: &Room,
    ) -> Result<Self, String> {
        let (text, keys) = (Text::new(bytes, room)?, ["time_column", "column"]);
        let is_there = |name: &&str| Header::find(&text, &[name], &[]).is_ok();
        let time = time.or(["time", "timestamp"].into_iter().find(is_there)).unwrap_or("time");
        let others = Header::find(&text, &[time], &keys)?.others();
        let column = match (column, &others[..]) {
            (Some(column), _) => column,
            (None, [only]) => only,
            (None, []) => return Err("there is no column of rates beside the times".into()),
            (None, _) => {
                return Err(format!(
                    "set `column` to that of the rates: {}",
                    shown(&others.join(", "))
                ));
            }
        };
        // Locust's full history has a row for each endpoint, and one for their sum.
        let is_locusts =
            ["Name", "User Count"].iter().all(|name| others.iter().any(|it| it == name));
        let wanted = [time, column, "Name"];
        let header = Header::find(&text, &wanted[..2 + usize::from(is_locusts)], &keys)?;
        let semicolons = header.delimiter == ';';
        let (mut times, mut rates) = (TimeColumn::new(semicolons), Amounts::new(semicolons));
        header.cells(text, |line, [time, rate, name]| {
            if name.is_none_or(|name| name == "Aggregated") {
                times.push(line, time.unwrap_or_default(), 0)?;
                let (number, units) = split_unit(rate.unwrap_or_default());
                rates.push(line, number, units)?;
            }
            room.keep(times.bytes() / 16 * BYTES_OF_A_ROW + rates.bytes())
        })?;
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
        Ok(Self { rows, absolute })
    }

    /// The last row holds as long as the one before.
    pub(crate) fn end(&self) -> u64 {
        let [.., (before, _), (last, _)] = self.rows[..] else { return 0 };
        last.saturating_add(last - before)
    }

    pub(crate) fn bytes(&self) -> u64 {
        (self.rows.len() * BYTES_OF_A_ROW) as u64
    }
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
