//! The GCN, CDNA and RDNA processors, by name, alias, triple and ELF machine number.

use model::{Error, Result};

/// A major version of the instruction set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Generation {
    Gfx6,
    Gfx7,
    Gfx8,
    Gfx9,
    Gfx10,
    Gfx11,
    Gfx12,
    Gfx13,
}

/// Processors that share their register files and the instructions that a back end picks between, oldest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Family {
    Gfx6,
    Gfx7,
    Gfx8,
    Gfx9,
    Gfx908,
    Gfx90a,
    Gfx942,
    Gfx950,
    Gfx101,
    Gfx103,
    Gfx11,
    Gfx12,
    Gfx125,
    Gfx13,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Processor {
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    pub family: Family,
    /// `EF_AMDGPU_MACH` in a code object's header.
    machine: u8,
    traits: u8,
}

/// Can replay faulting memory accesses, which takes two SGPRs before gfx10.
const XNACK: u8 = 1;
/// Has half as many VGPRs again as the rest of its family.
const LARGE_VGPR_FILE: u8 = 2;
/// Must always be given 96 SGPRs.
const SGPR_INIT_BUG: u8 = 4;
/// Runs on gfx950 too, so its LDS comes in that processor's granule.
const COARSE_LDS: u8 = 8;

const fn row(
    name: &'static str,
    machine: u8,
    family: Family,
    traits: u8,
    aliases: &'static [&'static str],
) -> Processor {
    Processor { name, aliases, family, machine, traits }
}

pub static PROCESSORS: &[Processor] = &[
    row("gfx600", 0x20, Family::Gfx6, 0, &["tahiti", "generic"]),
    row("gfx601", 0x21, Family::Gfx6, 0, &["pitcairn", "verde"]),
    row("gfx602", 0x3a, Family::Gfx6, 0, &["hainan", "oland"]),
    row("gfx700", 0x22, Family::Gfx7, 0, &["kaveri", "generic-hsa"]),
    row("gfx701", 0x23, Family::Gfx7, 0, &["hawaii"]),
    row("gfx702", 0x24, Family::Gfx7, 0, &[]),
    row("gfx703", 0x25, Family::Gfx7, 0, &["kabini", "mullins"]),
    row("gfx704", 0x26, Family::Gfx7, 0, &["bonaire"]),
    row("gfx705", 0x3b, Family::Gfx7, 0, &[]),
    row("gfx801", 0x28, Family::Gfx8, XNACK, &["carrizo"]),
    row("gfx802", 0x29, Family::Gfx8, SGPR_INIT_BUG, &["iceland", "tonga"]),
    row("gfx803", 0x2a, Family::Gfx8, 0, &["fiji", "polaris10", "polaris11"]),
    row("gfx805", 0x3c, Family::Gfx8, SGPR_INIT_BUG, &["tongapro"]),
    row("gfx810", 0x2b, Family::Gfx8, XNACK, &["stoney"]),
    row("gfx900", 0x2c, Family::Gfx9, XNACK, &[]),
    row("gfx902", 0x2d, Family::Gfx9, XNACK, &[]),
    row("gfx904", 0x2e, Family::Gfx9, XNACK, &[]),
    row("gfx906", 0x2f, Family::Gfx9, XNACK, &[]),
    row("gfx908", 0x30, Family::Gfx908, XNACK, &[]),
    row("gfx909", 0x31, Family::Gfx9, XNACK, &[]),
    row("gfx90a", 0x3f, Family::Gfx90a, XNACK, &[]),
    row("gfx90c", 0x32, Family::Gfx9, XNACK, &[]),
    row("gfx942", 0x4c, Family::Gfx942, XNACK, &["gfx940", "gfx941"]),
    row("gfx950", 0x4f, Family::Gfx950, XNACK | COARSE_LDS, &[]),
    row("gfx1010", 0x33, Family::Gfx101, XNACK, &[]),
    row("gfx1011", 0x34, Family::Gfx101, XNACK, &[]),
    row("gfx1012", 0x35, Family::Gfx101, XNACK, &[]),
    row("gfx1013", 0x42, Family::Gfx101, XNACK, &[]),
    row("gfx1030", 0x36, Family::Gfx103, 0, &[]),
    row("gfx1031", 0x37, Family::Gfx103, 0, &[]),
    row("gfx1032", 0x38, Family::Gfx103, 0, &[]),
    row("gfx1033", 0x39, Family::Gfx103, 0, &[]),
    row("gfx1034", 0x3e, Family::Gfx103, 0, &[]),
    row("gfx1035", 0x3d, Family::Gfx103, 0, &[]),
    row("gfx1036", 0x45, Family::Gfx103, 0, &[]),
    row("gfx1100", 0x41, Family::Gfx11, LARGE_VGPR_FILE, &[]),
    row("gfx1101", 0x46, Family::Gfx11, LARGE_VGPR_FILE, &[]),
    row("gfx1102", 0x47, Family::Gfx11, 0, &[]),
    row("gfx1103", 0x44, Family::Gfx11, 0, &[]),
    row("gfx1150", 0x43, Family::Gfx11, 0, &[]),
    row("gfx1151", 0x4a, Family::Gfx11, LARGE_VGPR_FILE, &[]),
    row("gfx1152", 0x55, Family::Gfx11, 0, &[]),
    row("gfx1153", 0x58, Family::Gfx11, 0, &[]),
    row("gfx1154", 0x57, Family::Gfx11, 0, &[]),
    row("gfx1170", 0x5d, Family::Gfx11, 0, &[]),
    row("gfx1171", 0x5e, Family::Gfx11, 0, &[]),
    row("gfx1172", 0x5c, Family::Gfx11, 0, &[]),
    row("gfx1200", 0x48, Family::Gfx12, LARGE_VGPR_FILE, &[]),
    row("gfx1201", 0x4e, Family::Gfx12, LARGE_VGPR_FILE, &[]),
    row("gfx1250", 0x49, Family::Gfx125, XNACK, &[]),
    row("gfx1250-strict", 0xeb, Family::Gfx125, XNACK, &[]),
    row("gfx1251", 0x5a, Family::Gfx125, XNACK, &[]),
    row("gfx1310", 0x50, Family::Gfx13, 0, &[]),
    row("gfx9-generic", 0x51, Family::Gfx9, XNACK, &[]),
    row("gfx9-4-generic", 0x5f, Family::Gfx942, XNACK | COARSE_LDS, &[]),
    row("gfx10-1-generic", 0x52, Family::Gfx101, XNACK, &[]),
    row("gfx10-3-generic", 0x53, Family::Gfx103, 0, &[]),
    row("gfx11-generic", 0x54, Family::Gfx11, 0, &[]),
    row("gfx11-7-generic", 0x62, Family::Gfx11, 0, &[]),
    row("gfx12-generic", 0x59, Family::Gfx12, LARGE_VGPR_FILE, &[]),
    row("gfx12-5-generic", 0x5b, Family::Gfx125, XNACK, &[]),
    row("gfx13-generic", 0x63, Family::Gfx13, 0, &[]),
];

impl Processor {
    /// By name or alias, in either case.
    pub fn named(name: &str) -> Result<&'static Self> {
        let found = PROCESSORS.iter().find(|processor| {
            let is_name = |known: &&str| known.eq_ignore_ascii_case(name);
            is_name(&processor.name) || processor.aliases.iter().any(is_name)
        });
        found.ok_or_else(|| {
            Error::unsupported(format!(
                "unknown target '{name:.80}': expected a processor from gfx600 to gfx1310, \
                 such as gfx942 or gfx1100 (`wavegauge occupancy --list-targets` names them all)"
            ))
        })
    }

    /// By what follows `amdgpu` in a triple: `9.42` is a chip, `9.4` a family.
    pub(super) fn with_version(version: &str) -> Option<&'static Self> {
        let name = match (version, version.split_once('.')) {
            (_, Some((major, chip))) if chip.len() == 2 => format!("gfx{major}{chip}"),
            ("12.50s", _) => "gfx1250-strict".to_owned(),
            ("6" | "7", _) => format!("gfx{version}00"),
            ("8", _) => "gfx801".to_owned(),
            ("9.5", _) => "gfx9-4-generic".to_owned(),
            ("10", _) => "gfx10-1-generic".to_owned(),
            _ => format!("gfx{}-generic", version.replace('.', "-")),
        };
        Self::named(&name).ok()
    }

    pub fn with_elf_machine(machine: u8) -> Option<&'static Self> {
        // gfx940 and gfx941, which LLVM 19 still built for, count as gfx942.
        let machine = if matches!(machine, 0x40 | 0x4b) { 0x4c } else { machine };
        PROCESSORS.iter().find(|processor| processor.machine == machine)
    }

    pub fn generation(&self) -> Generation {
        use Family::*;
        match self.family {
            Gfx6 => Generation::Gfx6,
            Gfx7 => Generation::Gfx7,
            Gfx8 => Generation::Gfx8,
            Gfx9 | Gfx908 | Gfx90a | Gfx942 | Gfx950 => Generation::Gfx9,
            Gfx101 | Gfx103 => Generation::Gfx10,
            Gfx11 => Generation::Gfx11,
            Gfx12 | Gfx125 => Generation::Gfx12,
            Gfx13 => Generation::Gfx13,
        }
    }

    /// The wave sizes that it runs, the compiler's default first.
    pub fn wave_sizes(&self) -> &'static [u32] {
        match self.family {
            Family::Gfx125 => &[32],
            _ if self.generation() >= Generation::Gfx10 => &[32, 64],
            _ => &[64],
        }
    }

    /// Whether a workgroup can spread over the two CUs of a workgroup processor.
    pub fn has_wgp_mode(&self) -> bool {
        self.generation() >= Generation::Gfx10 && self.family != Family::Gfx125
    }

    pub(super) fn supports_xnack(&self) -> bool {
        self.traits & XNACK != 0
    }

    pub(super) fn has_large_vgpr_file(&self) -> bool {
        self.traits & LARGE_VGPR_FILE != 0
    }

    pub(super) fn has_sgpr_init_bug(&self) -> bool {
        self.traits & SGPR_INIT_BUG != 0
    }

    pub(super) fn has_coarse_lds(&self) -> bool {
        self.traits & COARSE_LDS != 0
    }
}
