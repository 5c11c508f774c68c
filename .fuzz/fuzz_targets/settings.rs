//! Lines of `PATH=VALUE`, as `--set` and as `--vary`. They reach checks, rates and every other value.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| fleetsim::fuzzing::settings(text));
