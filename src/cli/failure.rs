//! How a command ends, and the exit status of that.

use std::io;

use crate::results::folder::FolderError;
use crate::scenario::Error;

const BAD_INPUT: u8 = 2;
const OTHER: u8 = 3;

#[derive(Clone, Copy)]
pub(super) enum Ending {
    Passed = 0,
    CheckFailed = 1,
}

pub(super) struct Failure {
    pub(super) message: String,
    pub(super) status: u8,
}

impl Failure {
    pub(super) fn other(cause: impl std::fmt::Display) -> Self {
        Self { message: format!("error: {cause}"), status: OTHER }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { message: error.to_string(), status: BAD_INPUT }
    }
}

/// A plain message is about bad input.
impl From<String> for Failure {
    fn from(cause: String) -> Self {
        Error::new(cause).into()
    }
}

impl From<FolderError> for Failure {
    fn from(error: FolderError) -> Self {
        if error.is_mistake() { error.to_string().into() } else { Self::other(error) }
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::other(format!("cannot write the output: {error}"))
    }
}
