//! Every reader. Its seeds decide which: MIR, assembly or code objects.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| fuzzing::readers(bytes));
