//! The opcodes that code names, spelled as in LLVM. A name that the table lacks does not compile.

use std::sync::OnceLock;

use super::Opcode;
use super::opcode::OPCODES;

macro_rules! ops {
    (listed: $($listed:ident)*; unreleased: $($unreleased:ident)*;) => {
        /// Add a name here to match on it or to build its instruction. Every other opcode is `Other`.
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr)]
        #[derive(strum::EnumCount, strum::VariantArray)]
        pub enum Op { $($listed,)* $($unreleased,)* Other }

        $(const _: () = assert!(
            has_row(OPCODES, concat!(stringify!($listed), " ")),
            concat!("the opcode table has no ", stringify!($listed))
        );)*
    };
}

ops! {
    listed:
        ATOMIC_FENCE AV_MOV_B32_IMM_PSEUDO AV_MOV_B64_IMM_PSEUDO BUNDLE CFI_INSTRUCTION COPY
        FAKE_USE G_PHI IGLP_OPT IMPLICIT_DEF INLINEASM INLINEASM_BR INSERT_SUBREG KILL PHI
        REG_SEQUENCE SCHED_BARRIER SCHED_GROUP_BARRIER SI_ELSE SI_END_CF SI_IF SI_INIT_M0
        SI_RESTORE_S32_FROM_VGPR SI_RETURN
        SI_SPILL_S32_TO_VGPR S_AND_B32 S_AND_B64 S_AND_SAVEEXEC_B32
        S_AND_SAVEEXEC_B64 S_BARRIER_WAIT S_BRANCH S_CBRANCH_EXECNZ S_CBRANCH_EXECZ S_CBRANCH_SCC0
        S_CBRANCH_SCC1 S_CBRANCH_VCCNZ S_CBRANCH_VCCZ S_CMP_LG_U32 S_CMP_LG_U64 S_CSELECT_B32
        S_CSELECT_B64 S_ENDPGM S_GETREG_B32_const S_MOV_B32 S_MOV_B32_term S_MOV_B64 S_MOV_B64_IMM_PSEUDO
        S_MOV_B64_term S_OR_B32 S_SETPRIO S_SETPRIO_INC_WG S_SETREG_B32 S_SETREG_IMM32_B32 S_XOR_B32
        V_ACCVGPR_MOV_B32 V_ACCVGPR_READ_B32_e64 V_ACCVGPR_WRITE_B32_e64 V_ADDC_U32_e64
        V_AND_B32_e32 V_AND_B32_e64 V_CMP_NE_U32_e32 V_CNDMASK_B32_e64 V_MOV_B16_t16_e32
        V_MOV_B16_t16_e64 V_MOV_B32_e32 V_MOV_B32_e64 V_MOV_B32_sdwa V_MOV_B64_PSEUDO V_MOV_B64_e32
        V_OR_B32_e32 V_OR_B32_e64 V_PK_MOV_B32 V_READFIRSTLANE_B32 V_READLANE_B32 V_SUBBREV_U32_e64
        V_SUBB_U32_e64 V_WRITELANE_B32 V_XOR_B32_e32 V_XOR_B32_e64;
    unreleased:
        REGALLOC_HANDOFF_AGPR REGALLOC_HANDOFF_AV REGALLOC_HANDOFF_VGPR;
}

impl Op {
    /// `Other` stands for the opcode of instructions that the tables lack.
    pub fn opcode(self) -> Opcode {
        static CACHE: [OnceLock<Opcode>; <Op as strum::EnumCount>::COUNT] =
            [const { OnceLock::new() }; _];
        *CACHE[self as usize]
            .get_or_init(|| Opcode::named(self.into()).unwrap_or_else(Opcode::unknown))
    }
}

/// Whether a row of a sorted table starts with `prefix`.
pub(super) const fn has_row(table: &str, prefix: &str) -> bool {
    let (table, prefix) = (table.as_bytes(), prefix.as_bytes());
    let (mut low, mut high) = (0, table.len());
    while low < high {
        let mut start = (low + high) / 2;
        while start > 0 && table[start - 1] != b'\n' {
            start -= 1;
        }
        let mut same = 0;
        while same < prefix.len() && table[start + same] == prefix[same] {
            same += 1;
        }
        if same == prefix.len() {
            return true;
        } else if table[start + same] > prefix[same] {
            high = start;
        } else {
            low = start + same;
            while table[low] != b'\n' {
                low += 1;
            }
            low += 1;
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use strum::VariantArray;

    use super::*;

    #[test]
    fn each_name_leads_to_its_opcode_and_back() {
        assert!(Op::VARIANTS.iter().all(|&op| op.opcode().op() == op));
    }

    #[test]
    fn a_misspelled_name_has_no_row() {
        assert!(has_row(OPCODES, "S_MOV_B32 ") && has_row(OPCODES, "ADJCALLSTACKDOWN "));
        assert!(!has_row(OPCODES, "S_MOV_B3 ") && !has_row(OPCODES, "ZZZ "));
    }
}
