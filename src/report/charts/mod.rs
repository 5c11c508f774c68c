//! Which charts a run gets.

use super::View;
use crate::results::Results;

/// One chart, in both formats.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Chart {
    pub(crate) name: String,
    pub(crate) title: String,
    pub(crate) svg: String,
    pub(crate) png: Vec<u8>,
}

pub(crate) fn charts(_: &Results, _: &View) -> Result<Vec<Chart>, String> {
    Ok(Vec::new())
}
