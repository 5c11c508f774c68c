//! The docs stay true: their commands run, their references are whole, and their links lead somewhere.

mod examples;
mod keys;
mod links;
mod references;

use std::fs;

use crate::support::repository;

#[track_caller]
fn page(path: &str) -> String {
    fs::read_to_string(repository(path)).unwrap().replace("\r\n", "\n")
}

/// What stands between pairs of `mark`.
fn between<'a>(mark: &'a str, text: &'a str) -> impl Iterator<Item = &'a str> {
    text.split(mark).skip(1).step_by(2)
}

/// A page without its fenced blocks.
fn prose(page: &str) -> String {
    page.split("```").step_by(2).collect()
}
