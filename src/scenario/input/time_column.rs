//! A column of times, read by one convention from top to bottom.
//!
//! "1,234" and "01/02/2026" each mean two things. Both readings are kept until some other row,
//! such as "0,5" or "13/02/2026", can be read in only one way.

use super::number::{self, Marks};
use super::replay::Arrival;
use super::text::{at_line, shown};
use super::timestamp;
use crate::time::Span;

/// Nanoseconds with a decimal point or the month first, and with a decimal comma or the day first.
pub(super) type Readings = [Option<u64>; 2];

/// Collects arrivals in the file's order.
#[derive(Default)]
pub(super) struct TimeColumn {
    /// Semicolons go with decimal commas, so there "1.234" may be more than a thousand.
    semicolons: bool,
    arrivals: Vec<Arrival>,
    /// The convention that fits, as an index into `Readings`, and the line that showed it.
    settled: Option<(usize, u64)>,
    /// Until then: the second reading of each arrival that has two.
    second_readings: Vec<(usize, u64)>,
    /// The error, should nothing settle it.
    doubt: Option<String>,
    /// Neighbouring lines of a log mostly carry the same stamp.
    previous: (String, Readings),
}

impl TimeColumn {
    pub(super) fn new(semicolons: bool) -> Self {
        Self { semicolons, ..Self::default() }
    }

    pub(super) fn push(&mut self, line: u64, text: &str, instance: u32) -> Result<(), String> {
        if self.previous.0 != text || self.arrivals.is_empty() {
            self.previous.1 = readings(text)?;
            text.clone_into(&mut self.previous.0);
        }
        let nanos = self.choose(line, text, self.previous.1)?;
        self.arrivals.push(Arrival { nanos, instance });
        if self.arrivals.first().is_some_and(|first| absolute(first.nanos) != absolute(nanos)) {
            return Err(format!(
                "{} mixes wall-clock times with seconds from time 0: use one kind throughout",
                shown(text)
            ));
        }
        Ok(())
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
            self.doubt = Some(at_line(line, timestamp::ambiguous(text)));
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
    pub(super) fn finish(self) -> Result<(Vec<Arrival>, bool), String> {
        let first = self.arrivals.first().ok_or("there are no rows below the header")?;
        let absolute = absolute(first.nanos);
        self.doubt.map_or(Ok((self.arrivals, absolute)), Err)
    }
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
