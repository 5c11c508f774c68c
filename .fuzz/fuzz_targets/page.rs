//! Messages from the page of `explore`, one on a line.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| fleetsim::fuzzing::page(bytes));
