//! Which LLVM's behaviour to follow.

use serde::{Deserialize, Serialize};

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    strum::VariantArray,
    utoipa::ToSchema,
    strum::IntoStaticStr,
)]
pub enum Rules {
    /// SGPR occupancy inverts the SGPR budget, LDS is rounded to its granule, and MBCNT is as cheap as a move.
    #[default]
    #[serde(rename = "current")]
    #[strum(serialize = "current")]
    Current,
    /// LLVM 22's SGPR table, unrounded LDS and CSE costs.
    #[serde(rename = "llvm-22")]
    #[strum(serialize = "llvm-22")]
    Llvm22,
}

impl Rules {
    pub fn name(self) -> &'static str {
        self.into()
    }
}
