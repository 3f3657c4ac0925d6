//! What a function's instructions are, in all and inside its loops.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use super::{Accesses, Basis, Finding, FindingCode, LoopReport, Place};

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
    /// Of all its instructions. Absent from a report that an earlier release stored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub accesses: Option<Accesses>,
    /// The depth of the deepest loop that uses scratch, or 0.
    pub scratch_depth: u32,
    pub basis: Basis,
    /// It was counted in MIR, which has no waits yet.
    pub from_mir: bool,
}

/// What a report says of a function's code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shape {
    pub mix: FunctionMix,
    pub loops: Option<Vec<LoopReport>>,
    pub is_stub: bool,
    pub slow_code: Vec<SlowCode>,
}

/// A finding about some instructions, of which `place` is the first.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SlowCode {
    pub code: FindingCode,
    pub what: String,
    pub place: Place,
}

impl Shape {
    /// Those that it names. Whoever has the function's debug information gives them their source lines.
    pub fn places(&mut self) -> impl Iterator<Item = &mut Place> {
        let of_loops = self.loops.iter_mut().flatten().flat_map(|each| {
            let waits = each.load_waits.iter_mut().chain(&mut each.lds_waits);
            waits.filter_map(|it| it.idle_at.as_mut()).chain(&mut each.place)
        });
        of_loops.chain(self.slow_code.iter_mut().map(|slow| &mut slow.place))
    }
}

impl From<SlowCode> for Finding {
    fn from(SlowCode { code, what, place }: SlowCode) -> Self {
        let cure = code.cure().unwrap_or_default();
        let message = format!("{what}{}: {cure}", place.suffix());
        Self { source: place.source, ..Self::new(code, message) }
    }
}
