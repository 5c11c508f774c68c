//! Finds the header of a CSV below any titles, and picks the wanted columns from the rows under it.

use super::digest::Digest;
use super::rows::{Row, Rows};
use super::text::{Text, at_line, is_remark, shown};

/// A file of one column takes the first, so that a decimal comma does not split its cell.
pub(super) const DELIMITERS: [char; 4] = ['\t', ',', ';', '|'];

/// How many rows down a header may be.
const DEEPEST: usize = 100;

/// A column's name without its case, spacing and punctuation.
pub(super) fn folded(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// In the order in which they were wanted.
pub(super) type Cells<'a> = [Option<&'a str>; 3];

/// The header row, and where the wanted columns are in it.
pub(super) struct Header {
    pub(super) delimiter: char,
    row: Row,
    columns: Vec<usize>,
}

impl Header {
    /// The first row that names all the `wanted` columns, whichever delimiter that takes. A message
    /// gives the `keys` that name them, where those are known.
    pub(super) fn find(text: &Text, wanted: &[&str], keys: &[&str]) -> Result<Self, String> {
        let mut candidates = Vec::new();
        for delimiter in DELIMITERS {
            let mut rows = Rows::new(text.head.as_slice(), delimiter);
            // The head may end inside quotes. A real fault is met again when the rows are read.
            for row in std::iter::from_fn(|| rows.next(Row::default()).ok()?).take(DEEPEST) {
                let columns = wanted.iter().filter_map(|name| called(&row, name).pop()).collect();
                candidates.push(Self { delimiter, row, columns });
            }
        }
        // A title or a comment may repeat a column's name, but a title stands alone in its row.
        let rank = |Self { row, columns, .. }: &Self| {
            let (remark, alone) = (is_remark(row.cell(0)), row.filled().count() == 1);
            (wanted.len() - columns.len(), remark, alone, row.line, usize::MAX - row.width())
        };
        let best = (0..candidates.len()).min_by_key(|index| rank(&candidates[*index]));
        let best = best.ok_or("the file is empty or has no header")?;
        let header = candidates.remove(best);
        header.check_names(wanted, keys).map_err(|error| at_line(header.row.line, error))?;
        match candidates[..best].last() {
            Some(above) if above.row.line + 1 == header.row.line && header.fits(&above.row) => {
                let error = "this looks like data, but the header is below it: move the header \
                             up or, if this is a title, put an empty line under it";
                Err(at_line(above.row.line, error))
            }
            _ => Ok(header),
        }
    }

    fn check_names(&self, wanted: &[&str], keys: &[&str]) -> Result<(), String> {
        wanted.iter().enumerate().try_for_each(|(place, name)| {
            match called(&self.row, name).len() {
                0 => Err(format!(
                    "no column {} in {}: {} one of these columns, or add a header row",
                    shown(name),
                    shown(&self.row.filled().collect::<Vec<_>>().join(", ")),
                    keys.get(place).map_or("name".to_owned(), |key| format!("set `{key}` to"))
                )),
                1 => Ok(()),
                _ => Err(format!("several columns are called {}: rename all but one", shown(name))),
            }
        })
    }

    /// Whether a row is more like data than like a title, as after sorting a file with its header.
    fn fits(&self, row: &Row) -> bool {
        let is_value = |cell: &str| {
            let word = !cell.is_empty() && !cell.contains(' ') && !cell.ends_with(':');
            word || cell.starts_with(|c: char| c.is_ascii_digit())
        };
        !is_remark(row.cell(0))
            && row.width() == self.row.width()
            && row.filled().count() >= self.row.filled().count().min(2)
            && self.columns.first().is_some_and(|column| is_value(row.cell(*column)))
    }

    /// The names of the columns that were not wanted.
    pub(super) fn others(&self) -> Vec<String> {
        let others = (0..self.row.width()).filter(|column| !self.columns.contains(column));
        others
            .map(|column| self.row.cell(column).to_owned())
            .filter(|name| !name.is_empty())
            .collect()
    }

    /// The place of a column that it may lack.
    pub(super) fn column(&self, name: &str) -> Option<usize> {
        called(&self.row, name).pop()
    }

    /// The rows under it, as far as the head goes.
    pub(super) fn first_rows(&self, text: &Text) -> Vec<Row> {
        let mut rows = Rows::new(text.head.as_slice(), self.delimiter);
        let rows = std::iter::from_fn(|| rows.next(Row::default()).ok()?);
        rows.filter(|row| row.line > self.row.line && !row.is_remark()).take(DEEPEST).collect()
    }

    /// Hands `each` every row and its wanted cells. None of those is empty.
    pub(super) fn cells(
        &self,
        text: Text,
        mut each: impl FnMut(&Row, Cells<'_>) -> Result<(), String>,
    ) -> Result<Digest, String> {
        let (mut rows, mut spent) = (Rows::new(text.whole(), self.delimiter), Row::default());
        let (mut others, mut taken) = (0, 0);
        while let Some(row) = rows.next(spent)? {
            others += u64::from(row.line != self.row.line);
            if row.line > self.row.line && !row.is_remark() {
                self.pick(&row, |cells| each(&row, cells).map(|()| taken += 1))
                    .map_err(|error| at_line(row.line, error))?;
            }
            spent = row;
        }
        let mut digest = Digest::of("a CSV");
        digest.skip("titles, comments or repeated headers", others - taken);
        Ok(digest)
    }

    fn pick(
        &self,
        row: &Row,
        take: impl FnOnce(Cells<'_>) -> Result<(), String>,
    ) -> Result<(), String> {
        if let Some(extra) = row.cells().skip(self.row.width()).find(|cell| !cell.is_empty()) {
            return Err(format!(
                "{} is beyond the header's last column: put quotes around a cell that holds {:?}",
                shown(extra),
                self.delimiter
            ));
        }
        // Joined files bring their headers along.
        if self.row.filled().all(|name| row.cells().any(|cell| cell.eq_ignore_ascii_case(name))) {
            let same = |at: &usize| row.cell(*at).eq_ignore_ascii_case(self.row.cell(*at));
            let error = "this header has its columns in another order: use one order throughout";
            return self.columns.iter().all(same).then_some(()).ok_or_else(|| error.into());
        }
        let mut cells = self.columns.iter().map(|&column| match row.cell(column) {
            "" => Err(format!(
                "nothing in column {}: fill it in or delete the row",
                shown(self.row.cell(column))
            )),
            cell => Ok(cell),
        });
        let mut next = || cells.next().transpose();
        take([next()?, next()?, next()?])
    }
}

/// The columns called exactly `name`, or else those spelled nearly so.
fn called(row: &Row, name: &str) -> Vec<usize> {
    let loose = folded(name);
    let exact = loose.is_empty() || row.cells().any(|cell| cell == name);
    let same = |cell: &str| if exact { cell == name } else { folded(cell) == loose };
    (0..row.width()).filter(|column| same(row.cell(*column))).collect()
}
