//! A log or a table of rates, which may be gzipped: read, replayed and fitted.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| fleetsim::fuzzing::logs(bytes));
