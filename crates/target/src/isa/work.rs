//! What an instruction does, as far as the instruction mix and the flow of machine code need to know.
//!
//! Like the families, this comes from the opcode's name, once. An encoded opcode such as `S_BRANCH_gfx12` does the work
//! of its pseudo.

use model::Mix;
use smallvec::SmallVec;

use super::split;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Unit {
    Matrix,
    Lds,
    Scratch,
    Load,
    Store,
    Valu,
    Salu,
    Wait,
    Barrier,
    Branch,
    #[default]
    Other,
}

/// How it moves control, or works out an address to move it to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Action {
    #[default]
    None,
    Jump,
    Branch,
    /// A branch that is taken if any lane is active.
    BranchIfActive,
    /// To a place that a register holds.
    SetPc,
    /// By a distance.
    AddPc,
    Call,
    End,
    /// Forks and joins, which no compiler writes.
    UnknownJump,
    Trap,
    /// Gives VGPR operands their high bits, on gfx12.5.
    SetVgprBanks,
    GetPc,
    Move,
    Add,
    Subtract,
    Absolute,
    Or,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Work {
    pub unit: Unit,
    /// What a load or store moves for a lane. An image instruction's is that of its data register.
    pub bytes: u8,
    pub action: Action,
}

/// `SIInstrFlags`.
const SALU: u64 = 1 << 0;
const VALU: u64 = 1 << 1;
const SOPP: u64 = 1 << 6;

/// The words of an opcode's name, without the suffixes of its encoding.
pub(super) fn words(name: &'static str) -> SmallVec<[&'static str; 12]> {
    let is_suffix = |word: &&str| word.starts_with(|c: char| c.is_ascii_lowercase());
    split(name, b'_').take_while(|word| !is_suffix(word)).collect()
}

impl Work {
    pub(super) fn of(words: &[&str], target_flags: u64) -> Self {
        let action = action(words);
        let unit = match words[..] {
            ["V", "MFMA", "LD", ..] | ["V", "WMMA", "LD", ..] => Unit::Other,
            ["V", "MFMA" | "SMFMAC" | "WMMA" | "SWMMAC", ..] => Unit::Matrix,
            ["DS", ..] => Unit::Lds,
            ["SCRATCH", ..] => Unit::Scratch,
            ["SI", "SPILL", file, ..] if !file.starts_with('S') => Unit::Scratch,
            ["BUFFER" | "TBUFFER" | "GLOBAL" | "FLAT" | "CLUSTER", operation, ..] => {
                match operation {
                    "LOAD" => Unit::Load,
                    "STORE" | "ATOMIC" => Unit::Store,
                    _ => Unit::Other,
                }
            }
            ["IMAGE", "STORE" | "ATOMIC", ..] => Unit::Store,
            ["IMAGE", ..] => Unit::Load,
            ["S", "WAITCNT" | "WAIT", ..] => Unit::Wait,
            ["S", "BARRIER", ..] => Unit::Barrier,
            ["SI", "CALL" | "TCRETURN" | "IF" | "ELSE" | "LOOP", ..] => Unit::Branch,
            _ if action.moves_control() && action != Action::End => Unit::Branch,
            _ if target_flags & VALU != 0 => Unit::Valu,
            _ if target_flags & (SALU | SOPP) == SALU => Unit::Salu,
            _ => Unit::Other,
        };
        let is_memory = matches!(unit, Unit::Load | Unit::Store | Unit::Scratch);
        Self { unit, bytes: if is_memory { bytes(words) } else { 0 }, action }
    }

    /// The same access, through the private segment's buffer.
    pub fn in_private_segment(self) -> Self {
        let is_access = matches!(self.unit, Unit::Load | Unit::Store);
        Self { unit: if is_access { Unit::Scratch } else { self.unit }, ..self }
    }
}

/// Makes a mix of some work, with no branch for each instruction.
#[derive(Default)]
pub struct Tally {
    /// By unit.
    counts: [u32; Unit::Other as usize + 1],
    bytes: [u32; Unit::Other as usize + 1],
}

impl Tally {
    #[inline]
    pub fn add(&mut self, work: Work) {
        let unit = work.unit as usize;
        self.counts[unit] += 1;
        self.bytes[unit] = self.bytes[unit].saturating_add(work.bytes.into());
    }

    pub fn mix(&self) -> Mix {
        let count = |unit: Unit| self.counts[unit as usize];
        Mix {
            instructions: self.counts.iter().sum(),
            matrix: count(Unit::Matrix),
            lds: count(Unit::Lds),
            scratch: count(Unit::Scratch),
            loads: count(Unit::Load),
            load_bytes: self.bytes[Unit::Load as usize],
            stores: count(Unit::Store),
            store_bytes: self.bytes[Unit::Store as usize],
            valu: count(Unit::Valu),
            salu: count(Unit::Salu),
            waits: count(Unit::Wait),
            barriers: count(Unit::Barrier),
            branches: count(Unit::Branch),
        }
    }
}

impl Action {
    pub fn moves_control(self) -> bool {
        use Action::*;
        matches!(self, Jump | Branch | BranchIfActive | SetPc | AddPc | Call | End | UnknownJump)
    }
}

fn action(words: &[&str]) -> Action {
    let ["S", words @ ..] = words else { return Action::None };
    match words {
        ["BRANCH"] => Action::Jump,
        ["CBRANCH", "EXECNZ"] => Action::BranchIfActive,
        ["CBRANCH", .., "FORK" | "JOIN"] | ["RFE" | "SUBVECTOR", ..] => Action::UnknownJump,
        ["CBRANCH", ..] => Action::Branch,
        ["SETPC", ..] => Action::SetPc,
        ["ADD", "PC", ..] => Action::AddPc,
        ["SWAPPC" | "CALL", ..] => Action::Call,
        ["ENDPGM", ..] => Action::End,
        ["TRAP"] => Action::Trap,
        ["SET", "VGPR", "MSB"] => Action::SetVgprBanks,
        ["GETPC", ..] => Action::GetPc,
        ["MOV", "B32" | "B64"] => Action::Move,
        ["ADD", "U32" | "I32" | "U64"] => Action::Add,
        ["SUB", "U32" | "I32" | "U64"] => Action::Subtract,
        ["ABS", "I32"] => Action::Absolute,
        ["OR", "B32" | "B64"] => Action::Or,
        _ => Action::None,
    }
}

fn bytes(words: &[&str]) -> u8 {
    let has = |word| words.contains(&word);
    let component = if has("D16") { 2 } else { 4 };
    let stated = words.iter().find_map(|&word| match word {
        "BYTE" | "UBYTE" | "SBYTE" => Some(1),
        "SHORT" | "USHORT" | "SSHORT" => Some(2),
        "X" | "XY" | "XYZ" | "XYZW" => Some(word.len() as u8 * component),
        "X2" => Some(8),
        "BLOCK" => Some(128),
        _ if has("PK") => None,
        _ if let Some(count) = word.strip_prefix("DWORDX") => Some(count.parse::<u8>().ok()? * 4),
        _ => {
            let bits: u32 = word
                .strip_prefix(['B', 'U', 'I', 'F', 'V', 'A'])?
                .trim_start_matches('V')
                .parse()
                .ok()?;
            (bits >= 8).then_some((bits / 8) as u8)
        }
    });
    stated.unwrap_or(4)
}

#[cfg(test)]
mod tests {
    use super::super::Opcode;
    use super::*;

    #[test]
    fn names_give_the_unit_and_the_width() {
        for (name, unit, bytes) in [
            ("GLOBAL_LOAD_DWORDX3_SADDR_gfx12", Unit::Load, 12),
            ("GLOBAL_LOAD_SHORT_D16_HI", Unit::Load, 2),
            ("BUFFER_LOAD_FORMAT_D16_XYZW_OFFEN", Unit::Load, 8),
            ("GLOBAL_ATOMIC_ADD_X2_RTN", Unit::Store, 8),
            ("GLOBAL_ATOMIC_PK_ADD_F16", Unit::Store, 4),
            ("FLAT_STORE_BYTE_vi", Unit::Store, 1),
            ("SI_SPILL_AV256_RESTORE", Unit::Scratch, 32),
            ("SI_SPILL_S64_SAVE", Unit::Salu, 0),
            ("BUFFER_WBINVL1", Unit::Other, 0),
            ("V_MFMA_F32_4X4X1F32_e64", Unit::Matrix, 0),
            ("V_ACCVGPR_READ_B32_e64", Unit::Valu, 0),
            ("S_WAIT_LOADCNT_gfx12", Unit::Wait, 0),
            ("S_NOP", Unit::Other, 0),
            ("S_CBRANCH_VCCZ_vi", Unit::Branch, 0),
        ] {
            let work = Opcode::known(name).work();
            assert_eq!((work.unit, work.bytes), (unit, bytes), "{name}");
        }
    }
}
