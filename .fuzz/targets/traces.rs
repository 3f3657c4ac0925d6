//! Kernel traces in CSV, JSON and SQLite.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| fuzzing::traces(bytes));
