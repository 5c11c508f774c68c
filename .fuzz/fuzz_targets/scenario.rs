//! A scenario file: read, run if it is small, and stored.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| fleetsim::fuzzing::scenario(text));
