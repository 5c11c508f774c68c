//! Lists of names, without an allocation for each.

use rustc_hash::FxHashMap;

use super::text::{DAMAGED, NOT_TEXT, is_invisible, shown};

/// Strings in one buffer.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Names {
    text: String,
    ends: Vec<usize>,
}

impl Names {
    pub(crate) fn len(&self) -> usize {
        self.ends.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    pub(super) fn bytes(&self) -> usize {
        self.text.len() + size_of_val(self.ends.as_slice())
    }

    /// Empty past the end of the list.
    pub(crate) fn get(&self, index: usize) -> &str {
        let Some(&end) = self.ends.get(index) else { return "" };
        &self.text[index.checked_sub(1).map_or(0, |before| self.ends[before])..end]
    }

    pub(crate) fn iter(&self) -> impl ExactSizeIterator<Item = &str> + Clone {
        (0..self.len()).map(|index| self.get(index))
    }

    /// Refuses a damaged name, since every byte of one decides its phase.
    pub(super) fn push(&mut self, name: &str) -> Result<(), String> {
        if name.contains(DAMAGED) {
            return Err(format!("{} {NOT_TEXT}", shown(name)));
        }
        if name.contains(|c: char| c.is_control() || is_invisible(c)) {
            return Err(format!("{} has an invisible character in it: retype it", shown(name)));
        }
        self.text.push_str(name);
        self.ends.push(self.text.len());
        Ok(())
    }
}

/// Numbers names in the order in which they first appear.
#[derive(Default)]
pub(super) struct Distinct {
    pub(super) names: Names,
    numbers: FxHashMap<Box<str>, u32>,
}

impl Distinct {
    /// The map has a copy of each name, and an entry with its share of the empty room.
    pub(super) fn bytes(&self) -> usize {
        2 * self.names.bytes() + 64 * self.names.len()
    }

    pub(super) fn number(&mut self, name: &str) -> Result<u32, String> {
        if let Some(&number) = self.numbers.get(name) {
            return Ok(number);
        }
        let number = u32::try_from(self.names.len()).map_err(|_| "too many different names")?;
        self.names.push(name)?;
        self.numbers.insert(name.into(), number);
        Ok(number)
    }
}
