//! Which of a commit's kernels the dashboard puts first, and how it counts them.

use std::cmp::Reverse;

use model::figures::{VGPR_SPILLS, VGPRS, WAVES};
use serde::Deserialize;

use crate::service::store::KernelRow;

/// Which kernels to list, and in what order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ranking {
    /// All, fewest waves first.
    #[default]
    Occupancy,
    /// All, most VGPRs first.
    Registers,
    /// All, by module and name.
    Name,
    /// Those that spill VGPRs, most first.
    Spills,
    /// Those that have a wave to lose, nearest first.
    Cliff,
    /// Those of them that are at one.
    AtCliff,
    /// Those that nothing but the hardware limits, by module and name.
    Full,
}

pub struct Census {
    pub kernels: i64,
    pub measured: i64,
    /// Limited by nothing but the hardware.
    pub full: i64,
    pub spilling: i64,
    pub at_cliff: i64,
    pub cannot_launch: i64,
}

impl Ranking {
    pub fn apply(self, kernels: &[KernelRow]) -> Vec<&KernelRow> {
        let is_listed = match self {
            Self::Occupancy | Self::Registers | Self::Name => |_: &KernelRow| true,
            Self::Spills => KernelRow::spills,
            Self::Cliff => |kernel: &KernelRow| kernel.margin().is_some(),
            Self::AtCliff => KernelRow::is_at_cliff,
            Self::Full => is_full,
        };
        let mut listed = Vec::from_iter(kernels.iter().filter(|kernel| is_listed(kernel)));
        listed.sort_by_key(|kernel| (kernel.slot, kernel.position));
        let waves = |kernel: &KernelRow| kernel.figures.get(&WAVES).unwrap_or(i64::MAX);
        let most_spills = |kernel: &KernelRow| Reverse(kernel.figures.get(&VGPR_SPILLS));
        match self {
            Self::Occupancy => listed.sort_by_cached_key(|it| (waves(it), most_spills(it))),
            Self::Registers => listed.sort_by_cached_key(|it| Reverse(it.figures.get(&VGPRS))),
            Self::Name | Self::Full => listed.sort_by_key(|&it| (it.slot, &it.display_name)),
            Self::Spills => listed.sort_by_cached_key(|it| most_spills(it)),
            Self::Cliff | Self::AtCliff => {
                listed.sort_by_cached_key(|it| (it.margin().map(model::Margin::width), waves(it)))
            }
        }
        listed
    }
}

impl Census {
    pub fn of(kernels: &[KernelRow]) -> Self {
        let count =
            |holds: fn(&KernelRow) -> bool| kernels.iter().filter(|it| holds(it)).count() as i64;
        Self {
            kernels: kernels.len() as i64,
            measured: count(|kernel| kernel.basis == "measured"),
            full: count(is_full),
            spilling: count(KernelRow::spills),
            at_cliff: count(KernelRow::is_at_cliff),
            cannot_launch: count(|kernel| kernel.figures.get(&WAVES) == Some(0)),
        }
    }
}

fn is_full(kernel: &KernelRow) -> bool {
    kernel.limited_by.iter().any(|limit| limit == "hardware")
}
