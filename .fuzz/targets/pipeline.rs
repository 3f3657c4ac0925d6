//! Every pass, on whatever the MIR reader accepts.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| fuzzing::pipeline(bytes));
