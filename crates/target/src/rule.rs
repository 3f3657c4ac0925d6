//! What differs between the rule sets, with a name for each behaviour.
//!
//! To follow a change in LLVM, add a [`Rule`] and ask [`Target::follows`] where it matters.

use model::Rules;

use super::Target;

/// A behaviour that LLVM took up after release 22.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// The waves that a count of SGPRs allows come from the SGPR budget, not from a table.
    SgprWavesFromBudget,
    /// A workgroup's LDS is rounded up to the hardware's granule.
    LdsGranule,
    /// MBCNT and reads of constant hardware registers are as cheap as a move (PR 228500).
    CheapLaneIds,
    /// 16-bit values live in halves of VGPRs on gfx12 and later, and not only on gfx11.
    True16AfterGfx11,
    /// A number of waves puts no bounds on VGPRs that are allocated at run time.
    UnboundedDynamicVgprs,
    /// The scheduler takes a fence to wait as long as the loads before it, not for a fixed time.
    FenceWaitsForLoads,
}

impl Rule {
    pub fn holds_under(self, rules: Rules) -> bool {
        match rules {
            Rules::Current => true,
            Rules::Llvm22 => false,
        }
    }
}

impl Target {
    pub fn follows(self, rule: Rule) -> bool {
        rule.holds_under(self.rules)
    }
}
