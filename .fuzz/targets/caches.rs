//! AOTriton's images, and MIOpen's and tinygrad's databases.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| fuzzing::caches(bytes));
