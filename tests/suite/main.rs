//! The tests that use fleetsim from outside, as a library and as a program.

mod commands;
mod docs;
mod incidents;
mod lessons;
mod presets;
mod properties;
mod reference;
mod release;
mod support;
mod timelines;
mod vectors;
