//! What a function's instructions are: in all, inside its loops, and loop by loop.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use super::Basis;

macro_rules! mix {
    ($($(#[$doc:meta])* $count:ident,)*) => {
        /// Counts of instructions, not weighted by how often they run. No instruction is of two kinds.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
        #[derive(utoipa::ToSchema)]
        pub struct Mix { $($(#[$doc])* pub $count: u32,)* }

        impl AddAssign for Mix {
            fn add_assign(&mut self, other: Self) {
                $(self.$count = self.$count.saturating_add(other.$count);)*
            }
        }

        impl Mix {
            pub fn counts(self) -> impl Iterator<Item = (&'static str, u32)> {
                [$((stringify!($count), self.$count),)*].into_iter()
            }
        }
    };
}

mix! {
    instructions,
    /// MFMA, SMFMAC, WMMA and SWMMAC.
    matrix,
    lds,
    /// Loads and stores of the private segment.
    scratch,
    /// Of other vector memory.
    loads,
    /// What those move for a lane.
    load_bytes,
    /// Atomics are among them.
    stores,
    store_bytes,
    valu,
    salu,
    waits,
    barriers,
    /// Calls are among them.
    branches,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct FunctionMix {
    pub all: Mix,
    /// Of the instructions on a cycle of the control flow. Null if a jump could not be followed.
    pub in_loops: Option<Mix>,
    /// Of the functions that it calls, each once. Absent unless it makes calls and all were followed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub in_callees: Option<Mix>,
    /// The depth of the deepest loop that uses scratch, or 0.
    pub scratch_depth: u32,
    pub basis: Basis,
    /// It was counted in MIR, which has no waits yet.
    pub from_mir: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct LoopReport {
    /// 1 for an outermost loop.
    pub depth: u32,
    /// The places of its first and last instructions among the function's, from 0.
    pub first: u32,
    pub last: u32,
    /// With the loops inside it.
    pub mix: Mix,
}

/// What a report says of a function's code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shape {
    pub mix: FunctionMix,
    pub loops: Option<Vec<LoopReport>>,
    pub is_stub: bool,
}
