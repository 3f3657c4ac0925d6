//! Families of opcodes, and the other forms of an opcode, which LLVM's tables show only in how they are named.
//!
//! No other code but `work.rs` looks into an opcode's name. The families are worked out once, when its row is decoded.

use super::op::has_row;
use super::opcode::OPCODES;
use super::{Bank, Op, Opcode};

#[derive(Clone, Copy, Debug)]
enum Pattern {
    Starts(&'static str),
    Has(&'static str),
    Ends(&'static str),
}
use Pattern::{Ends, Has, Starts};

impl Pattern {
    #[inline(always)]
    fn fits(self, name: &str) -> bool {
        match self {
            Starts(text) => name.starts_with(text),
            // For a few bytes, this is much quicker than `contains`.
            Has(text) => name.as_bytes().windows(text.len()).any(|part| part == text.as_bytes()),
            Ends(text) => name.ends_with(text),
        }
    }

    /// The table is sorted, so a prefix is checked as we compile. A test checks the other patterns.
    const fn is_plausible(self) -> bool {
        if let Starts(prefix) = self { has_row(OPCODES, prefix) } else { true }
    }
}

macro_rules! families {
    ($($(#[$doc:meta])* $test:ident: $($pattern:expr),+;)*) => {
        #[allow(non_camel_case_types)]
        enum Bit { $($test,)* }

        const PATTERNS: &[&[Pattern]] = &[$(&[$($pattern),+],)*];

        /// A bit for each family that the name is in.
        pub(super) fn families_of(name: &str) -> u32 {
            $(u32::from($($pattern.fits(name))||+) << Bit::$test as u32)|*
        }

        $($(const _: () = assert!($pattern.is_plausible(), "no opcode starts so");)+)*

        impl Opcode {
            $($(#[$doc])* pub fn $test(self) -> bool { self.families() >> Bit::$test as u32 & 1 != 0 })*
        }
    };
}

families! {
    is_debug: Starts("DBG_");
    is_label: Ends("_LABEL");
    is_lifetime_marker: Starts("LIFETIME_");
    is_named_generic: Starts("G_");
    is_generic_intrinsic: Starts("G_INTRINSIC");
    /// The target's own pseudos: structured control flow, calls, spills and the like.
    is_si_pseudo: Starts("SI_");
    is_named_scalar: Starts("S_");
    is_named_vector: Starts("V_");
    /// A scalar instruction that counts as a terminator, so that nothing is put after its write to EXEC.
    is_term_form: Ends("_term");
    ends_program: Starts("S_ENDPGM");
    is_barrier_signal: Starts("S_BARRIER_SIGNAL");
    sets_gpr_indexing: Starts("S_SET_GPR_IDX_");
    /// Counts the lanes below its own, which gives a thread its lane id.
    is_mbcnt: Starts("V_MBCNT_");
    /// Any source may be a term of the result. An `or` is how compilers add disjoint bits.
    moves_or_adds:
        Starts("S_MOV"), Starts("S_ADD"), Starts("V_MOV_B32"), Starts("V_ADD_U32"), Starts("V_ADD_I32"),
        Starts("V_ADD_CO_U32"), Starts("V_ADD_NC_U32"), Starts("V_ADD3_U32"), Starts("V_OR_B32"),
        Starts("S_LSHL1_ADD"), Starts("S_LSHL2_ADD"), Starts("S_LSHL3_ADD"), Starts("S_LSHL4_ADD");
    /// Two operations in one instruction, each with a result of its own.
    is_dual: Starts("V_DUAL_");
    adds_its_third_source: Starts("V_LSHL_ADD_U32"), Starts("V_LSHL_OR_B32"), Starts("V_MAD_U32_U24");
    /// Uses the LDS crossbar, but no memory.
    is_between_lanes: Starts("DS_SWIZZLE"), Starts("DS_PERMUTE"), Starts("DS_BPERMUTE");
    is_dpp: Has("_dpp");
    is_packed: Starts("V_PK_");
    is_dot: Starts("V_DOT");
    is_mixed_precision: Has("_MIX");
    /// Either form of a 16-bit instruction, on a processor that can name the halves of a VGPR.
    is_true16: Has("_t16"), Has("_fake16");
    has_16_bit_operand: Has("F16"), Has("I16"), Has("U16"), Has("B16");
    has_double_operand: Has("F64");
    is_shift: Has("LSH"), Has("ASH");
    /// Has one slot on the constant bus even where others have two.
    is_wide_shift: Starts("V_LSHLREV_B64"), Starts("V_LSHRREV_B64"), Starts("V_ASHRREV_I64");
    is_vop3_only_since_gfx8:
        Starts("V_LDEXP_F32"), Starts("V_BFM_"), Starts("V_BCNT_"), Starts("V_MBCNT_"), Starts("V_CVT_PK");
    /// Has rules for its sources that their classes do not show.
    restricts_sources:
        Has("MOVREL"), Has("INDIRECT"), Has("INTERP"), Has("S_SET"), Has("_SCALEF32"), Starts("V_CVT_SCALE");
    /// An LDS access to two elements whose offsets count in 64s.
    has_stride_64: Has("ST64");
    /// An image instruction of gfx10 or gfx11 whose addresses need not be in consecutive VGPRs.
    is_nsa: Has("_nsa_gfx1");
}

const _: () = assert!(PATTERNS.len() <= u32::BITS as usize);

impl Opcode {
    /// A scalar ALU instruction that is none of the target's pseudos.
    pub fn is_sop(self) -> bool {
        self.is_salu() && self.is_named_scalar()
    }

    /// A vector ALU instruction that is none of the target's pseudos.
    pub fn is_vop(self) -> bool {
        self.is_valu() && self.is_named_vector()
    }

    /// Only says how values are put together or passed on.
    pub fn is_structural(self) -> bool {
        self.is_handoff()
            || matches!(
                self.op(),
                Op::COPY | Op::IMPLICIT_DEF | Op::INSERT_SUBREG | Op::KILL | Op::REG_SEQUENCE
            )
    }

    /// What a `_term` form becomes once registers are allocated.
    pub fn without_term(self) -> Option<Self> {
        Self::named(self.name().strip_suffix("_term")?)
    }

    /// The form of a scalar logic instruction that also saves EXEC and sets it to the result.
    pub fn saveexec_form(self) -> Option<Self> {
        let (operation, width) = self.name().rsplit_once('_')?;
        Self::named(&format!("{operation}_SAVEEXEC_{width}"))
    }

    /// The 32-bit encoding of a vector instruction.
    pub fn e32_form(self) -> Option<Self> {
        let stem = self.name().strip_suffix("_e64").or(self.name().strip_suffix("_e32"))?;
        Self::named(&format!("{stem}_e32"))
    }

    /// The opcode that takes the same operands with none tied.
    pub fn three_address_form(self) -> Option<Self> {
        const SPELLINGS: [(&str, &str); 6] = [
            ("_mac_", "_"),
            ("_twoaddr", "_threeaddr"),
            ("V_FMAC_F16_t16", "V_FMA_F16_gfx9_t16"),
            ("V_FMAC_F16", "V_FMA_F16_gfx9"),
            ("V_FMAC_", "V_FMA_"),
            ("V_MAC_", "V_MAD_"),
        ];
        let (tied, untied) = SPELLINGS.into_iter().find(|(tied, _)| self.name().contains(tied))?;
        Self::named(&self.name().replacen(tied, untied, 1)).filter(|form| {
            // The 16-bit forms may end with an `op_sel` that the tied ones lack.
            let extra = form.operands().len().checked_sub(self.operands().len());
            matches!(extra, Some(0 | 1))
                && form.operands().iter().all(|info| info.tied_to.is_none())
        })
    }

    /// The pseudo that stores a vector register of this many bits to a spill slot, or loads it back.
    pub fn vector_spill(bank: Bank, bits: u32, is_reload: bool) -> Option<Self> {
        let file = if bank == Bank::Agpr { "A" } else { "V" };
        Self::named(&format!(
            "SI_SPILL_{file}{bits}_{}",
            if is_reload { "RESTORE" } else { "SAVE" }
        ))
    }

    /// For a pseudo that stores to a spill slot: `Sgpr` or, for any vector register, `Vgpr`, and the dwords stored.
    pub fn spill_store(self) -> Option<(Bank, u32)> {
        let stem = self.is_spill().then(|| self.name().strip_suffix("_SAVE"))??;
        let bits: String = stem.chars().filter(char::is_ascii_digit).collect();
        let bank = if stem.starts_with("SI_SPILL_S") { Bank::Sgpr } else { Bank::Vgpr };
        Some((bank, bits.parse().map_or(1, |bits: u32| bits.div_ceil(32))))
    }
}

#[cfg(test)]
mod tests {
    use super::super::first_column;
    use super::*;

    #[test]
    fn every_pattern_fits_an_opcode() {
        for pattern in PATTERNS.iter().copied().flatten() {
            assert!(OPCODES.lines().any(|row| pattern.fits(first_column(row))), "{pattern:?}");
        }
    }

    #[test]
    fn other_forms_are_found() {
        let known = Opcode::known;
        assert_eq!(known("S_MOV_B64_term").without_term(), Some(known("S_MOV_B64")));
        assert_eq!(known("S_AND_B64").saveexec_form(), Some(known("S_AND_SAVEEXEC_B64")));
        assert_eq!(known("V_ADD_F32_e64").e32_form(), Some(known("V_ADD_F32_e32")));
        assert_eq!(known("V_FMAC_F32_e64").three_address_form(), Some(known("V_FMA_F32_e64")));
        let spill = Opcode::vector_spill(Bank::Agpr, 96, false);
        assert_eq!(spill.and_then(Opcode::spill_store), Some((Bank::Vgpr, 3)));
        assert_eq!(known("SI_SPILL_S64_RESTORE").spill_store(), None);
    }
}
