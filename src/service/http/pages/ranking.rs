//! Which of a commit's kernels the dashboard puts first, and how it counts them.

use std::cmp::Reverse;

use model::figures::{LDS, VGPR_SPILLS, VGPRS, WAVES};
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
            Self::Spills => spills,
            Self::Cliff => has_a_wave_to_lose,
            Self::AtCliff => is_at_cliff,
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
            Self::Cliff | Self::AtCliff => listed.sort_by_cached_key(|it| {
                let nearest = margins(it).into_iter().flatten().min();
                (nearest.unwrap_or(i64::MAX), waves(it))
            }),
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
            spilling: count(spills),
            at_cliff: count(is_at_cliff),
            cannot_launch: count(|kernel| kernel.figures.get(&WAVES) == Some(0)),
        }
    }
}

/// 2 VGPRs, or 5% of its LDS, are all that it may add.
pub fn is_at_cliff(kernel: &KernelRow) -> bool {
    let lds = kernel.lds_headroom.zip(kernel.figures.get(&LDS));
    let is_tight = kernel.vgpr_headroom.is_some_and(|headroom| headroom <= 2)
        || lds.is_some_and(|(headroom, used)| headroom * 100 < used * 5);
    is_tight && has_a_wave_to_lose(kernel)
}

/// Whether LDS is nearer to costing it a wave than VGPRs are.
pub fn lds_is_nearer(kernel: &KernelRow) -> bool {
    matches!(margins(kernel), [Some(vgprs), Some(lds)] if lds < vgprs)
}

/// The headroom of VGPRs and of LDS in millionths of what is used, so that the two can be ranked together.
fn margins(kernel: &KernelRow) -> [Option<i64>; 2] {
    [(kernel.vgpr_headroom, VGPRS), (kernel.lds_headroom, LDS)]
        .map(|(headroom, figure)| (headroom? * 1_000_000).checked_div(kernel.figures.get(&figure)?))
}

fn spills(kernel: &KernelRow) -> bool {
    kernel.figures.get(&VGPR_SPILLS) > Some(0)
}

/// A kernel that spills is over its cliff already.
fn has_a_wave_to_lose(kernel: &KernelRow) -> bool {
    kernel.figures.get(&WAVES) > Some(1) && !spills(kernel)
}

fn is_full(kernel: &KernelRow) -> bool {
    kernel.limited_by.iter().any(|limit| limit == "hardware")
}
