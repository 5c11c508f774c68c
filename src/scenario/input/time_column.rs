//! A column of times, read by one convention from top to bottom.
//!
//! "1,234" and "01/02/2026" each mean two things. Both readings are kept until some other row,
//! such as "0,5" or "13/02/2026", can be read in only one way.

use rustc_hash::FxHashSet;

use super::number::{self, Marks};
use super::replay::Arrival;
use super::text::{at_line, shown};
use super::timestamp::{self, DateOrder};
use crate::time::Span;

/// Nanoseconds with a decimal point or the month first, and with a decimal comma or the day first.
pub(super) type Readings = [Option<u64>; 2];

/// Collects arrivals in the file's order.
#[derive(Default)]
pub(super) struct TimeColumn {
    /// Semicolons go with decimal commas, so there "1.234" may be more than a thousand.
    semicolons: bool,
    date_order: Option<DateOrder>,
    arrivals: Vec<Arrival>,
    /// The convention that fits, as an index into `Readings`, and the line that showed it.
    settled: Option<(usize, u64)>,
    /// Until then: the second reading of each arrival that has two.
    second_readings: Vec<(usize, u64)>,
    /// The error, should nothing settle it.
    doubt: Option<String>,
    /// Neighbouring lines of a log mostly carry the same second: what stands before and after its
    /// fraction, and the readings without that.
    previous: ([String; 2], Readings),
    has_fractions: bool,
    /// Whether any row is a number, or a timestamp that goes down to seconds.
    has_seconds: bool,
    first_line: u64,
}

impl TimeColumn {
    pub(super) fn new(semicolons: bool, date_order: Option<DateOrder>) -> Self {
        Self { semicolons, date_order, ..Self::default() }
    }

    pub(super) fn bytes(&self) -> usize {
        size_of_val(self.arrivals.as_slice()) + size_of_val(self.second_readings.as_slice())
    }

    pub(super) fn push(&mut self, line: u64, text: &str, instance: u32) -> Result<(), String> {
        let (around, fraction) = split_fraction(text);
        if self.previous.0 != around || self.arrivals.is_empty() {
            self.previous.1 = self.readings(text)?.map(|nanos| nanos?.checked_sub(fraction));
            around.iter().zip(&mut self.previous.0).for_each(|(own, kept)| (*own).clone_into(kept));
            self.has_seconds =
                self.has_seconds || number::is_number(text) || text.matches(':').count() > 1;
        }
        if self.arrivals.is_empty() {
            self.first_line = line;
        }
        let readings = self.previous.1.map(|nanos| Some(nanos? + fraction));
        let nanos = self.choose(line, text, readings)?;
        self.has_fractions |= !nanos.is_multiple_of(Span::SECOND.0);
        let row = u32::try_from(self.arrivals.len())
            .map_err(|_| "a file can have at most 4,294,967,296 rows: use a part of it")?;
        self.arrivals.push(Arrival { nanos, instance, row });
        if self.arrivals.first().is_some_and(|first| absolute(first.nanos) != absolute(nanos)) {
            return Err(format!(
                "{} mixes wall-clock times with seconds from time 0: use one kind throughout",
                shown(text)
            ));
        }
        Ok(())
    }

    /// The latest row's request came so long before its stamp.
    pub(super) fn move_back(&mut self, lead: Span) {
        let latest = self.arrivals.len().saturating_sub(1);
        let second = self.second_readings.last_mut().filter(|(index, _)| *index == latest);
        let first = self.arrivals.last_mut().map(|arrival| &mut arrival.nanos);
        for nanos in first.into_iter().chain(second.map(|(_, nanos)| nanos)) {
            *nanos = nanos.saturating_sub(lead.0);
        }
    }

    pub(super) fn has_fractions(&self) -> bool {
        self.has_fractions
    }

    fn readings(&self, text: &str) -> Result<Readings, String> {
        let readings = readings(text)?;
        match self.date_order.filter(|_| !number::is_number(text)) {
            None => Ok(readings),
            Some(order) if readings[order as usize].is_some() => Ok([readings[order as usize]; 2]),
            Some(order) => Err(format!(
                "{} is not {}, as `date_order` says",
                shown(text),
                DateOrder::NAMES[order as usize]
            )),
        }
    }

    fn choose(&mut self, line: u64, text: &str, readings: Readings) -> Result<u64, String> {
        let (convention, since) = match (self.settled, readings) {
            (Some(settled), _) => settled,
            (None, [Some(first), Some(second)]) => {
                if first != second {
                    self.second_readings.push((self.arrivals.len(), second));
                    self.note_doubt(line, text);
                }
                return Ok(first);
            }
            (None, [first, _]) => self.settle(usize::from(first.is_none()), line),
        };
        readings[convention].ok_or_else(|| {
            let text = shown(text);
            format!("{text} differs from line {since} in decimal mark or date order: use one way")
        })
    }

    fn note_doubt(&mut self, line: u64, text: &str) {
        if self.doubt.is_some() {
            return;
        }
        if !number::is_number(text) {
            let fix = ", or set `date_order` to \"day-first\" or \"month-first\"";
            self.doubt = Some(at_line(line, timestamp::ambiguous(text) + fix));
        } else if self.semicolons || text.contains(',') {
            let problem = "may have decimals or thousands: write times as in 1234.5, with commas \
                           between the columns";
            self.doubt = Some(at_line(line, format!("{} {problem}", shown(text))));
        }
    }

    fn settle(&mut self, convention: usize, line: u64) -> (usize, u64) {
        let second_readings = std::mem::take(&mut self.second_readings);
        for (index, nanos) in second_readings.into_iter().filter(|_| convention == 1) {
            self.arrivals[index].nanos = nanos;
        }
        self.doubt = None;
        *self.settled.insert((convention, line))
    }

    /// The arrivals, and whether their times are absolute.
    pub(super) fn finish(self, column: &str) -> Result<(Vec<Arrival>, bool), String> {
        let first = self.arrivals.first().ok_or("there are no rows to read")?;
        let absolute = absolute(first.nanos);
        let problem = if absolute {
            self.lost_seconds().then_some(
                "the times have no seconds, so whole minutes of requests would arrive at once: \
                 export them with seconds, which a spreadsheet drops unless its format shows them",
            )
        } else if names_a_small_unit(column) {
            Some("the column's name says that these are not seconds: give seconds, and rename it")
        } else {
            self.may_count_days().then_some(
                "the times look like a spreadsheet's day numbers: format the column as date and \
                 time or, if they are seconds, count them from 0",
            )
        };
        match self.doubt.or(problem.map(|problem| at_line(self.first_line, problem))) {
            Some(error) => Err(error),
            None => Ok((self.arrivals, absolute)),
        }
    }

    /// A schedule typed in minutes is fine; rows that share a minute were more likely cut short.
    fn lost_seconds(&self) -> bool {
        let mut seen = FxHashSet::default();
        !self.has_seconds && !self.arrivals.iter().all(|arrival| seen.insert(arrival.nanos))
    }

    /// Spreadsheets store the years 2009 to 2050 as these numbers, and a log spans under a year.
    fn may_count_days(&self) -> bool {
        let mut values = self.arrivals.iter().map(|arrival| arrival.nanos / Span::SECOND.0);
        let first = values.clone().next().unwrap_or_default();
        (40_000..55_000).contains(&first) && values.all(|value| value.abs_diff(first) < 366)
    }
}

/// The text around the decimals of a clock's seconds or a Unix time, and those in nanoseconds.
fn split_fraction(text: &str) -> ([&str; 2], u64) {
    let split = || {
        let (before, rest) = text.rsplit_once('.')?;
        let (digits, after) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
        let is_seconds = match before.as_bytes() {
            [.., b':', _, _, b':', _, _] => true,
            whole @ [b'1'..=b'6', ..] => {
                whole.len() == 10 && after.is_empty() && whole.iter().all(u8::is_ascii_digit)
            }
            _ => false,
        };
        let scale = 10_u64.pow(9_u32.checked_sub(digits.len() as u32)?);
        is_seconds.then_some(([&text[..=before.len()], after], digits.parse::<u64>().ok()? * scale))
    };
    split().unwrap_or(([text, ""], 0))
}

/// As in "time_ms" or "Time (ns)".
fn names_a_small_unit(column: &str) -> bool {
    const UNITS: &str =
        "ms msec millis milliseconds us µs micros microseconds ns nanos nanoseconds";
    let mut words = column.split(|c: char| !c.is_alphabetic());
    words.any(|word| UNITS.split(' ').any(|unit| word.eq_ignore_ascii_case(unit)))
}

/// No run is longer than ten years, and no log is from the 1970s.
fn absolute(nanos: u64) -> bool {
    nanos > Span::LONGEST.0
}

fn readings(text: &str) -> Result<Readings, String> {
    if !number::is_number(text) {
        let readings = timestamp::readings(text)?;
        if readings.iter().flatten().any(|nanos| !absolute(*nanos)) {
            return Err(format!("{} is before 1980: was the clock set?", shown(text)));
        }
        return Ok(readings);
    }
    match [Marks::POINT, Marks::COMMA].map(|marks| number::nanos(text, marks)) {
        [Err(problem), Err(_)] => Err(format!("{} {problem}", shown(text))),
        readings => Ok(readings.map(Result::ok)),
    }
}
