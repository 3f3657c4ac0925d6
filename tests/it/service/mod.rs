//! The service over HTTP: the real binary on a real Postgres.

mod api;

use crate::support::example;

/// A measured kernel with no spills.
fn good() -> Vec<u8> {
    example("allocated/before/fir.mir")
}
