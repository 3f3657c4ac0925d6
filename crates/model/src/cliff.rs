//! Which kernels spill, and how near one is to losing a wave. The command line, the store and the pages all ask here.
//!
//! The store keeps the answers, so a change to these rules needs a conversion of its rows.

use super::{FunctionReport, Levels};

/// What a kernel may add of one resource before it loses a wave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Margin {
    Vgprs(u32),
    Sgprs(u32),
    LdsBytes(u32),
}

impl Margin {
    /// A kernel is at a cliff if so much more would cost it a wave.
    pub const CLIFF_REGISTERS: u32 = 4;
    pub const CLIFF_LDS_BYTES: u32 = 512;

    /// None for a kernel with no wave to lose. One that spills would spill more VGPRs, and not take more.
    pub fn narrowest(waves: u32, headroom: Levels, spills: bool) -> Option<Self> {
        let margins = [
            headroom.total_vgprs.filter(|_| !spills).map(Self::Vgprs),
            headroom.sgprs.map(Self::Sgprs),
            headroom.lds_bytes.map(Self::LdsBytes),
        ];
        margins.into_iter().flatten().min_by_key(|margin| margin.width()).filter(|_| waves > 1)
    }

    /// On one scale for all resources, on which each one's cliff is at the same place.
    pub fn width(self) -> u32 {
        match self {
            Self::Vgprs(count) | Self::Sgprs(count) => {
                count.saturating_mul(Self::CLIFF_LDS_BYTES / Self::CLIFF_REGISTERS)
            }
            Self::LdsBytes(bytes) => bytes,
        }
    }

    pub fn is_cliff(self) -> bool {
        self.width() < Self::CLIFF_LDS_BYTES
    }
}

impl FunctionReport {
    /// It spills VGPRs, or uses scratch and does not say why. A stub does no work, so it never counts.
    pub fn spills(&self) -> bool {
        !self.stub && self.resources.vgpr_spills.or(self.resources.scratch_bytes) > Some(0)
    }

    pub fn margin(&self) -> Option<Margin> {
        let occupancy = self.occupancy.as_ref().filter(|_| !self.stub)?;
        Margin::narrowest(occupancy.waves, occupancy.headroom?, self.spills())
    }

    pub fn is_at_cliff(&self) -> bool {
        self.margin().is_some_and(Margin::is_cliff)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_narrowest_margin_is_of_any_resource_that_can_cost_a_wave() {
        let narrowest = |waves, [total_vgprs, sgprs, lds_bytes]: [u32; 3], spills| {
            let [total_vgprs, sgprs, lds_bytes] = [total_vgprs, sgprs, lds_bytes].map(Some);
            let headroom = Levels { waves: None, total_vgprs, sgprs, lds_bytes };
            Margin::narrowest(waves, headroom, spills).map(|it| (it, it.is_cliff()))
        };
        assert_eq!(narrowest(8, [30, 0, 4096], false), Some((Margin::Sgprs(0), true)));
        assert_eq!(narrowest(8, [3, 9, 4096], false), Some((Margin::Vgprs(3), true)));
        assert_eq!(narrowest(8, [4, 9, 4096], false), Some((Margin::Vgprs(4), false)));
        assert_eq!(narrowest(8, [4, 9, 511], false), Some((Margin::LdsBytes(511), true)));
        assert_eq!(narrowest(8, [0, 9, 4096], true), Some((Margin::Sgprs(9), false)));
        assert_eq!(narrowest(1, [0, 0, 0], false), None);
    }
}
