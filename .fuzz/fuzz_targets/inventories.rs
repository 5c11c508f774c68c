//! An inventory of hosts: read, and run as a fleet.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| fleetsim::fuzzing::inventories(bytes));
