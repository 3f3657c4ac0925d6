//! The lists of a commit's kernels. A count on a page is the length of one of them.

use std::cmp::Reverse;

use model::Margin;
use model::figures::{VGPR_SPILLS, VGPRS, WAVES};
use serde::Deserialize;

use crate::service::store::KernelRow;

/// Which kernels to list, and in what order. A stub does no work, so it is in no list but its own.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Deserialize,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Ranking {
    #[default]
    #[strum(serialize = "")]
    Occupancy,
    Registers,
    Name,
    Spills,
    /// All that have a wave to lose, nearest first.
    Cliff,
    AtCliff,
    /// Nothing but the hardware limits them.
    Full,
    CannotLaunch,
    Stubs,
}

impl Ranking {
    pub fn label(self) -> &'static str {
        match self {
            Self::Occupancy => "Fewest waves",
            Self::Registers => "Most VGPRs",
            Self::Name => "By name",
            Self::Spills => "Spilling",
            Self::Cliff => "Nearest a cliff",
            Self::AtCliff => "At a cliff",
            Self::Full => "At full occupancy",
            Self::CannotLaunch => "Cannot launch",
            Self::Stubs => "Stubs",
        }
    }

    pub fn lists(self, kernel: &KernelRow) -> bool {
        match self {
            _ if kernel.is_stub() => self == Self::Stubs,
            Self::Occupancy | Self::Registers | Self::Name => true,
            Self::Spills => kernel.spills(),
            Self::Cliff => kernel.margin().is_some(),
            Self::AtCliff => kernel.is_at_cliff(),
            Self::Full => kernel.limited_by.iter().any(|limit| limit == "hardware"),
            Self::CannotLaunch => kernel.figures.get(&WAVES) == Some(0),
            Self::Stubs => false,
        }
    }

    pub fn count<'a>(self, kernels: impl IntoIterator<Item = &'a KernelRow>) -> usize {
        kernels.into_iter().filter(|kernel| self.lists(kernel)).count()
    }

    pub fn apply(self, kernels: &[KernelRow]) -> Vec<&KernelRow> {
        let mut listed = Vec::from_iter(kernels.iter().filter(|kernel| self.lists(kernel)));
        listed.sort_by_key(|kernel| (kernel.slot, kernel.position));
        let waves = |kernel: &KernelRow| kernel.figures.get(&WAVES).unwrap_or(i64::MAX);
        let most_spills = |kernel: &KernelRow| Reverse(kernel.figures.get(&VGPR_SPILLS));
        match self {
            Self::Occupancy => listed.sort_by_cached_key(|it| (waves(it), most_spills(it))),
            Self::Registers => listed.sort_by_cached_key(|it| Reverse(it.figures.get(&VGPRS))),
            Self::Spills => listed.sort_by_cached_key(|it| most_spills(it)),
            Self::Cliff | Self::AtCliff => {
                listed.sort_by_cached_key(|it| (it.margin().map(Margin::width), waves(it)));
            }
            Self::Name | Self::Full | Self::CannotLaunch | Self::Stubs => {
                listed.sort_by_key(|&it| (it.slot, &it.display_name));
            }
        }
        listed
    }
}
