//! A column of costs or rates, read by one convention from top to bottom.

use super::number::{self, Marks};
use super::text::{at_line, shown};
use crate::cost::Cost;

pub(super) struct Amounts {
    /// Semicolons go with decimal commas, so there "1.234" may be more than a thousand.
    semicolons: bool,
    /// With a decimal point, and with a decimal comma, for as long as each fits.
    readings: [Option<Vec<f64>>; 2],
    /// The error, should both fit to the end.
    doubt: Option<String>,
}

impl Amounts {
    pub(super) fn new(semicolons: bool) -> Self {
        Self { semicolons, readings: [Some(Vec::new()), Some(Vec::new())], doubt: None }
    }

    pub(super) fn bytes(&self) -> usize {
        self.readings.iter().flatten().map(|all| size_of_val(all.as_slice())).sum()
    }

    /// `text` is in so many `units`.
    pub(super) fn push(&mut self, line: u64, text: &str, units: f64) -> Result<(), String> {
        let read = |marks| Some(number::real(text, marks)? * units).filter(|it| *it <= Cost::MOST);
        let own = [Marks::POINT, Marks::COMMA].map(read);
        if own == [None, None] {
            return Err(format!("{} is not a number from 0 to 10^12", shown(text)));
        }
        if own[0] != own[1] && self.doubt.is_none() && (self.semicolons || text.contains(',')) {
            let problem = "may have decimals or thousands: write numbers as in 1234.5, with commas \
                           between the columns";
            self.doubt = Some(at_line(line, format!("{} {problem}", shown(text))));
        }
        for (all, one) in self.readings.iter_mut().zip(own) {
            match (all.as_mut(), one) {
                (Some(all), Some(one)) => all.push(one),
                _ => *all = None,
            }
        }
        match self.readings {
            [None, None] => {
                Err(format!("{} has another decimal mark than a row above: use one", shown(text)))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn finish(self) -> Result<Vec<f64>, String> {
        match (self.readings, self.doubt) {
            ([Some(_), Some(_)], Some(doubt)) => Err(doubt),
            ([point, comma], _) => Ok(point.or(comma).unwrap_or_default()),
        }
    }
}
