//! How a command ends, and the exit status of that.

use std::io;

use crate::results::files::folder::FolderError;
use crate::scenario::Error;

const BAD_INPUT: u8 = 2;
const OTHER: u8 = 3;

#[derive(Clone, Copy)]
pub(super) enum ExitStatus {
    Passed = 0,
    CheckFailed = 1,
}

pub(super) struct CliError {
    pub(super) message: String,
    pub(super) status: u8,
}

impl CliError {
    pub(super) fn other(cause: impl std::fmt::Display) -> Self {
        Self { message: format!("error: {cause}"), status: OTHER }
    }
}

impl From<Error> for CliError {
    fn from(error: Error) -> Self {
        Self { message: error.to_string(), status: BAD_INPUT }
    }
}

/// A plain message is about bad input.
impl From<String> for CliError {
    fn from(cause: String) -> Self {
        Error::new(cause).into()
    }
}

impl From<FolderError> for CliError {
    fn from(error: FolderError) -> Self {
        if error.is_mistake() { error.to_string().into() } else { Self::other(error) }
    }
}

impl From<io::Error> for CliError {
    fn from(error: io::Error) -> Self {
        Self::other(format!("cannot write the output: {error}"))
    }
}
