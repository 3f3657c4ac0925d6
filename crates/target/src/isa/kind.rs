//! What an opcode is, more finely than its unit, for the costs of loops and the patterns in them.

use super::Unit;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    #[default]
    Plain,
    Transcendental,
    Double,
    /// Of 32 bits by 32.
    IntegerProduct,
    /// Between a VGPR and an AGPR.
    AccumulatorCopy,
    ReadFirstLane,
    ReadLane,
    WriteLane,
    /// `s_xor` or `s_andn2_wrexec`, with which a waterfall loop drops the lanes that it has served.
    DropLanes,
    /// It does 2 to the power of `size` multiply-adds, on inputs of `bits` bits.
    Matrix {
        size: u8,
        bits: u8,
        is_sparse: bool,
    },
    /// Of LDS: so many accesses of so many bytes, for each lane.
    Read {
        count: u8,
        bytes: u8,
    },
    Write {
        count: u8,
        bytes: u8,
    },
    Atomic {
        returns: bool,
    },
    CompareAndSwap,
    /// A load that has a counter of its own from gfx12 on.
    Sample,
    Async,
    Wait(WaitForm),
}

/// Which counters a wait's immediate has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WaitForm {
    Combined,
    Loads,
    Lds,
    LoadsAndLds,
    StoresAndLds,
    Samples,
    Async,
}

impl Kind {
    /// `words` are those of the opcode's name. `result_dwords` is the size of its first operand.
    pub(super) fn of(words: &[&str], unit: Unit, result_dwords: u32) -> Self {
        let has = |word| words.contains(&word);
        match (unit, words) {
            (Unit::Matrix, _) => matrix(words, result_dwords).unwrap_or_default(),
            (Unit::Lds, [_, operation, rest @ ..]) => lds(operation, rest),
            (Unit::Wait, [_, _, counters @ ..]) => wait(counters).map_or(Self::Plain, Self::Wait),
            (Unit::Store, _) if has("CMPSWAP") || has("FCMPSWAP") => Self::CompareAndSwap,
            (Unit::Store, _) if has("ATOMIC") => Self::Atomic { returns: has("RTN") },
            (Unit::Load | Unit::Store, _) if has("ASYNC") => Self::Async,
            (_, ["IMAGE", "SAMPLE" | "GATHER4" | "GATHER4H", ..]) => Self::Sample,
            (_, ["V", "ACCVGPR", "READ" | "WRITE", ..]) => Self::AccumulatorCopy,
            (_, ["V", "READFIRSTLANE", ..]) => Self::ReadFirstLane,
            (_, ["V", "READLANE", ..] | ["SI", "RESTORE", "S32", ..]) => Self::ReadLane,
            (_, ["V", "WRITELANE", ..] | ["SI", "SPILL", "S32", "TO", ..]) => Self::WriteLane,
            (_, ["V", "EXP" | "LOG" | "RCP" | "RSQ" | "SQRT" | "SIN" | "COS" | "TANH", ..])
                if !has("F64") =>
            {
                Self::Transcendental
            }
            (_, ["V", ..]) if has("F64") => Self::Double,
            (_, ["V", "MUL", "LO" | "HI", "U32" | "I32"] | ["V", "MAD", "U64" | "I64", ..]) => {
                Self::IntegerProduct
            }
            (_, ["S", "XOR", "B32" | "B64"] | ["S", "ANDN2", "WREXEC", ..]) => Self::DropLanes,
            _ => Self::Plain,
        }
    }

    pub fn multiply_adds(self) -> u64 {
        if let Self::Matrix { size, .. } = self { 1 << size } else { 0 }
    }
}

/// From a name such as `V_MFMA_F32_32X32X8F16` or `V_WMMA_I32_16X16X16_IU8`.
fn matrix(words: &[&str], result_dwords: u32) -> Option<Kind> {
    let place = words.iter().position(|word| word.starts_with(|c: char| c.is_ascii_digit()))?;
    let mut sides = words[place].splitn(3, 'X');
    let rows: u32 = sides.next()?.parse().ok()?;
    let columns: u32 = sides.next()?.parse().ok()?;
    let rest = sides.next()?;
    let (depth, input) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
    let input = if input.is_empty() { words.get(place + 1)? } else { input };
    let bits = input.rsplit(|c: char| !c.is_ascii_digit()).next()?.parse().ok()?;
    // An MFMA works on as many blocks at once as its result has room for.
    let results = 64 * result_dwords / if bits == 64 { 2 } else { 1 };
    let results = if words[1] == "MFMA" { results.max(rows * columns) } else { rows * columns };
    let size = (results * depth.parse::<u32>().ok()?).checked_ilog2()? as u8;
    Some(Kind::Matrix { size, bits, is_sparse: words[1].starts_with('S') })
}

fn lds(operation: &str, rest: &[&str]) -> Kind {
    let bits = |word: &&str| word.strip_prefix(['B', 'U', 'I'])?.parse::<u8>().ok();
    let bytes = rest.iter().find_map(bits).map_or(4, |bits| bits / 8);
    let count = if operation.contains('2') { 2 } else { 1 };
    match operation.trim_end_matches("ST64").trim_end_matches('2') {
        "READ" | "LOAD" => Kind::Read { count, bytes },
        "WRITE" | "STORE" => Kind::Write { count, bytes },
        "CMPST" | "CMPSTORE" => Kind::CompareAndSwap,
        "ADD" | "SUB" | "RSUB" | "INC" | "DEC" | "MIN" | "MAX" | "AND" | "OR" | "XOR" | "PK"
        | "WRXCHG" => Kind::Atomic { returns: rest.contains(&"RTN") },
        _ => Kind::Plain,
    }
}

fn wait(counters: &[&str]) -> Option<WaitForm> {
    Some(match counters {
        [] => WaitForm::Combined,
        ["VMCNT" | "LOADCNT"] => WaitForm::Loads,
        ["LGKMCNT" | "DSCNT"] => WaitForm::Lds,
        ["LOADCNT", "DSCNT"] => WaitForm::LoadsAndLds,
        ["STORECNT", "DSCNT"] => WaitForm::StoresAndLds,
        ["SAMPLECNT"] => WaitForm::Samples,
        ["ASYNCCNT"] => WaitForm::Async,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::super::Opcode;
    use super::*;

    #[test]
    fn names_give_the_kind() {
        for (name, kind) in [
            ("DS_READ2ST64_B64_vi", Kind::Read { count: 2, bytes: 8 }),
            ("DS_READ_B64_TR_B16", Kind::Read { count: 1, bytes: 8 }),
            ("DS_LOAD_TR16_B128", Kind::Read { count: 1, bytes: 16 }),
            ("DS_WRITE_B16_D16_HI", Kind::Write { count: 1, bytes: 2 }),
            ("DS_BPERMUTE_B32", Kind::Plain),
            ("DS_CMPST_RTN_B32", Kind::CompareAndSwap),
            ("GLOBAL_ATOMIC_CMPSWAP_X2_RTN", Kind::CompareAndSwap),
            ("GLOBAL_ATOMIC_ADD_F32", Kind::Atomic { returns: false }),
            ("V_RCP_IFLAG_F32_e32", Kind::Transcendental),
            ("V_MUL_HI_U32_U24_e32", Kind::Plain),
            ("V_MUL_HI_U32_vi", Kind::IntegerProduct),
            ("S_WAITCNT_gfx11", Kind::Wait(WaitForm::Combined)),
            ("S_WAITCNT_DEPCTR", Kind::Plain),
        ] {
            assert_eq!(Opcode::known(name).kind(), kind, "{name}");
        }
    }

    #[test]
    fn a_matrix_instruction_counts_all_its_blocks() {
        for (name, multiply_adds) in [
            ("V_MFMA_F32_32X32X8F16_e64", 32 * 32 * 8),
            ("V_MFMA_F32_4X4X4F16_gfx940_vcd", 4 * 4 * 4 * 16),
            ("V_MFMA_F64_4X4X4F64_e64", 4 * 4 * 4 * 4),
            ("V_MFMA_F32_16X16X8XF32_e64", 16 * 16 * 8),
            ("V_WMMA_F32_16X16X16_F16_twoaddr_w32", 16 * 16 * 16),
        ] {
            assert_eq!(Opcode::known(name).kind().multiply_adds(), multiply_adds, "{name}");
        }
    }
}
