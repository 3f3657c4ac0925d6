//! A processor with the modes that a function is compiled in.

use model::Rules;

use super::{Family, Generation, Processor, Rule};

/// The triple's operating system, which decides the ABI.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Os {
    Hsa,
    Pal,
    Mesa,
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    pub processor: &'static Processor,
    pub wave_size: u32,
    /// Workgroups are confined to one CU. Always so where there is no WGP mode.
    pub cu_mode: bool,
    /// The code must work with XNACK replay on: `xnack+`, or not stated.
    pub xnack: bool,
    pub trap_handler: bool,
    /// 16-bit values live in halves of VGPRs.
    pub true16: bool,
    /// VGPRs are allocated at run time, in blocks of this many.
    pub dynamic_vgpr_block: Option<u32>,
    pub os: Os,
    pub rules: Rules,
}

impl Target {
    /// The compiler's defaults for a processor.
    pub fn new(processor: &'static Processor, os: Os, rules: Rules) -> Self {
        let generation = processor.generation();
        Self {
            processor,
            wave_size: processor.wave_sizes()[0],
            cu_mode: !processor.has_wgp_mode(),
            xnack: processor.supports_xnack(),
            trap_handler: os == Os::Hsa,
            true16: generation == Generation::Gfx11
                || (generation > Generation::Gfx11 && Rule::True16AfterGfx11.holds_under(rules)),
            dynamic_vgpr_block: None,
            os,
            rules,
        }
    }

    /// The processor's canonical name.
    pub fn name(self) -> &'static str {
        self.processor.name
    }

    pub fn family(self) -> Family {
        self.processor.family
    }

    pub fn generation(self) -> Generation {
        self.processor.generation()
    }

    /// MFMA instructions, and the AGPRs that come with them.
    pub fn has_matrix_instructions(self) -> bool {
        self.family() == Family::Gfx908 || self.has_shared_vgpr_file()
    }

    /// VGPRs and AGPRs come out of one file, and `V_ACCVGPR_MOV_B32` exists.
    pub fn has_shared_vgpr_file(self) -> bool {
        matches!(self.family(), Family::Gfx90a | Family::Gfx942 | Family::Gfx950)
    }

    /// Tuples of vector registers start at an even register.
    pub fn needs_aligned_vgprs(self) -> bool {
        self.has_shared_vgpr_file() || self.family() == Family::Gfx125
    }

    /// The hardware sets up flat scratch, so no SGPRs hold a scratch descriptor.
    pub fn has_architected_flat_scratch(self) -> bool {
        matches!(self.family(), Family::Gfx942 | Family::Gfx950)
            || self.generation() >= Generation::Gfx11
    }

    pub fn has_v_mov_b64(self) -> bool {
        matches!(self.family(), Family::Gfx942 | Family::Gfx950 | Family::Gfx125)
    }

    pub fn has_v_pk_mov_b32(self) -> bool {
        self.has_shared_vgpr_file()
    }

    /// SGPRs allocated on top of the numbered ones. They overlap, so the largest that applies wins.
    pub fn extra_sgprs(self, uses_vcc: bool, uses_flat_scratch: bool) -> u32 {
        match self.generation() {
            Generation::Gfx6 | Generation::Gfx7 if uses_flat_scratch => 4,
            Generation::Gfx8 | Generation::Gfx9
                if uses_flat_scratch || self.has_architected_flat_scratch() =>
            {
                6
            }
            Generation::Gfx8 | Generation::Gfx9 if self.xnack => 4,
            _ if uses_vcc => 2,
            _ => 0,
        }
    }

    /// The SGPR count that the compiler reports for a kernel with this many numbered SGPRs.
    pub fn total_sgprs(self, numbered: u32, uses_vcc: bool, uses_flat_scratch: bool) -> u32 {
        if self.processor.has_sgpr_init_bug() {
            return self.addressable_sgprs();
        }
        numbered.saturating_add(self.extra_sgprs(uses_vcc, uses_flat_scratch))
    }

    /// What VGPRs and AGPRs together take from the register file.
    pub fn total_vgprs(self, vgprs: u32, agprs: u32) -> u32 {
        if self.has_shared_vgpr_file() && agprs > 0 {
            vgprs.div_ceil(4).saturating_mul(4).saturating_add(agprs)
        } else {
            vgprs.max(agprs)
        }
    }
}
