//! Archives, compressed files and host binaries, and the listing of any kernel in them.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| fuzzing::containers(bytes));
