//! A `results.json`: read, and written out as tables and reports.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| fleetsim::fuzzing::stored(bytes));
