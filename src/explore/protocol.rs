//! What the page and the engine say to each other, as JSON. `page/types.js` has the same for the script.

use serde::{Deserialize, Serialize};

use crate::report::page::Picture;

/// All that an engine needs. A saved page carries it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Setup {
    /// The scenario's path, to which those in it are relative.
    pub(crate) file: String,
    pub(crate) text: String,
    /// From the command line: each path and value, and the checks.
    pub(crate) settings: Vec<(String, String)>,
    pub(crate) checks: Vec<String>,
    /// Each path of `--vary`, and its values.
    pub(crate) varied: Vec<(String, Vec<String>)>,
    /// The files that it names. A saved page has their content, in Base64.
    pub(crate) inputs: Vec<(String, Option<String>)>,
}

/// One design that the reader has made.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct State {
    /// None if it is as written.
    pub(super) text: Option<String>,
    /// The variant that it starts from.
    pub(super) variant: Option<String>,
    /// Each path and value.
    pub(super) values: Vec<(String, String)>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Question {
    /// A later question of the same page cancels this one.
    pub(crate) page: u64,
    pub(super) state: State,
    pub(super) pinned: Option<State>,
    /// It runs up to so many, and at least one.
    pub(crate) replications: u32,
    /// To run only the start of the design being tried, as a share of its time, for a quick first picture.
    pub(super) glimpse: Option<f64>,
    /// Two times, as a scenario spells them.
    pub(super) zoom: Option<[String; 2]>,
    /// None for the most telling.
    pub(super) charts: Option<Vec<String>>,
    pub(super) is_dark: bool,
    pub(super) is_narrow: bool,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub(super) enum Reply {
    Answer(Box<Answer>),
    /// As the command line gives it, with the line of the text if it lies there.
    Mistake {
        message: String,
        line: Option<usize>,
    },
}

#[derive(Serialize)]
pub(super) struct Answer {
    /// The replications so far, and in all.
    pub(super) done: u32,
    pub(super) of: u32,
    pub(super) title: String,
    pub(super) description: String,
    pub(super) variants: Vec<String>,
    pub(super) sliders: Vec<Slider>,
    pub(super) picture: Picture,
    /// What is measured of the run.
    pub(super) measured_s: [f64; 2],
    /// The design being tried as a scenario, and `summary.csv`.
    pub(super) toml: String,
    pub(super) csv: String,
}

#[derive(Serialize)]
pub(super) struct Slider {
    pub(super) path: String,
    /// Before any slider has moved it; empty if it has none.
    pub(super) written: String,
    /// In order, and with that value among them if it is a number in their range.
    pub(super) values: Vec<String>,
    pub(super) is_choice: bool,
}
