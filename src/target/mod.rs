//! Facts about the hardware and the compiler's model of it. Knows nothing of MIR text.

mod occupancy;
mod rules;

pub use occupancy::{Levels, Occupancy};
pub use rules::Rules;
