//! Machine code, for the processor that the first byte chooses.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| fuzzing::decoder(bytes));
