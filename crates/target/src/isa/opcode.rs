//! Opcodes and what LLVM's instruction descriptions say of them.

use std::sync::{LazyLock, PoisonError, RwLock};

use model::Rules;
use rustc_hash::FxHashMap;

use super::family::families_of;
use super::index::{self, OPCODE_SLOTS, SHAPES};
use super::{Kind, Op, PhysReg, RegClass, Work, columns, list, number, rows, split, work};
use crate::Rule;

/// Sorted rows of `name shape [commuted-opcode]`.
pub(super) static OPCODES: &str = include_str!("tables/opcodes.txt");

/// An operand's name in LLVM's descriptions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::EnumCount)]
#[strum(serialize_all = "snake_case")]
#[rustfmt::skip]
pub enum Role {
    Vdst, Src0, Src1, Src2, Src0Modifiers, Src1Modifiers, Addr, Data0, Data1, Offset0, Offset1, Vdata, Vaddr, Srsrc,
    Soffset, Offset, Saddr, Sdst, Sbase, Vaddr0, Rsrc,
}

/// What the description asks of one explicit operand.
#[derive(Clone, Copy, Debug)]
pub struct OperandInfo {
    /// Rows of the class table, for processors like gfx900, gfx942, gfx1100 and gfx1250.
    classes: [Option<u16>; 4],
    /// The definition that this use shares a register with.
    pub tied_to: Option<u16>,
    pub early_clobber: bool,
}

impl OperandInfo {
    fn decode(text: &'static str) -> Self {
        let [classes, tied_to] = columns(text.strip_suffix('!').unwrap_or(text), '=');
        let mut classes = split(classes, b'/').map(|id| id.parse().ok());
        let first = classes.next().flatten();
        Self {
            classes: std::array::from_fn(|at| {
                if at == 0 { first } else { classes.next().unwrap_or(first) }
            }),
            tied_to: tied_to.parse().ok(),
            early_clobber: text.ends_with('!'),
        }
    }

    /// The class that a register here must be in, on a processor with or without aligned VGPR tuples.
    pub fn class(&self, aligned: bool, wave32: bool) -> Option<RegClass> {
        self.classes[usize::from(aligned) + 2 * usize::from(wave32)].map(RegClass::at)
    }
}

/// In this order, so that what every pass asks for is in one cache line.
#[derive(Debug)]
#[repr(C, align(64))]
struct OpcodeInfo {
    name: &'static str,
    /// `MCID::Flag` bits.
    flags: u64,
    /// `SIInstrFlags` bits.
    target_flags: u64,
    /// A bit for each of the families in `family.rs`.
    families: u32,
    op: Op,
    work: Work,
    kind: Kind,
    has_constraints: bool,
    defs: usize,
    timing: usize,
    operands: Vec<OperandInfo>,
    implicit_defs: Vec<PhysReg>,
    implicit_uses: Vec<PhysReg>,
    roles: [Option<u8>; <Role as strum::EnumCount>::COUNT],
    commuted: &'static str,
}

const NOT_DUPLICABLE: u32 = 23;
const SIDE_EFFECTS: u32 = 24;

impl OpcodeInfo {
    fn find(name: &str) -> Option<Self> {
        let op = name.parse().unwrap_or(Op::Other);
        if matches!(
            op,
            Op::REGALLOC_HANDOFF_AV | Op::REGALLOC_HANDOFF_VGPR | Op::REGALLOC_HANDOFF_AGPR
        ) {
            return Some(Self::handoff(op));
        }
        let [name, shape, commuted] = index::hashed(OPCODE_SLOTS, name)
            .filter_map(|start| rows(&OPCODES[start..]).next())
            .map(|row| columns::<3>(row, ' '))
            .find(|[own, ..]| *own == name)?;
        let [flags, target_flags, defs, timing, operands, implicit_defs, implicit_uses, named] =
            columns(SHAPES.at(number(shape)), ' ');
        let mut roles = [None; <Role as strum::EnumCount>::COUNT];
        for [role, index] in list(named).map(|pair| columns(pair, ':')) {
            roles[role.parse::<Role>().ok()? as usize] = Some(number(index));
        }
        let target_flags = u64::from_str_radix(target_flags, 16).ok()?;
        let operands = Vec::from_iter(list(operands).map(OperandInfo::decode));
        let words = work::words(name);
        let work = Work::of(&words, target_flags);
        let result = operands.first().and_then(|operand| operand.class(true, false));
        Some(Self {
            name,
            op,
            flags: u64::from_str_radix(flags, 16).ok()?,
            target_flags,
            work,
            kind: Kind::of(&words, work.unit, result.map_or(0, |class| class.lanes() / 2)),
            families: families_of(name),
            defs: number(defs),
            timing: number(timing),
            has_constraints: operands.iter().any(|it| it.tied_to.is_some() || it.early_clobber),
            operands,
            implicit_defs: list(implicit_defs).filter_map(PhysReg::parse).collect(),
            implicit_uses: list(implicit_uses).filter_map(PhysReg::parse).collect(),
            roles,
            commuted,
        })
    }

    fn unknown() -> Self {
        Self {
            name: "",
            op: Op::Other,
            flags: 1 << SIDE_EFFECTS,
            target_flags: 0,
            families: 0,
            work: Work::default(),
            kind: Kind::Plain,
            defs: 0,
            timing: usize::MAX,
            operands: Vec::new(),
            has_constraints: false,
            implicit_defs: Vec::new(),
            implicit_uses: Vec::new(),
            roles: [None; _],
            commuted: "",
        }
    }

    /// No released LLVM has the handoff pseudos. They are pure, read no EXEC and are timed as vector copies.
    fn handoff(op: Op) -> Self {
        let result = match op {
            Op::REGALLOC_HANDOFF_VGPR => "vgpr_32",
            Op::REGALLOC_HANDOFF_AGPR => "agpr_32",
            _ => "av_32",
        };
        let operand = |class| OperandInfo {
            classes: [RegClass::named(class).map(|class| class.id); 4],
            tied_to: None,
            early_clobber: false,
        };
        let operands = vec![operand(result), operand("av_32")];
        Self {
            name: op.into(),
            op,
            flags: 1 << NOT_DUPLICABLE,
            defs: 1,
            timing: 1,
            operands,
            ..Self::unknown()
        }
    }
}

#[derive(Clone, Copy)]
pub struct Opcode(&'static OpcodeInfo);

macro_rules! flag_tests {
    ($field:ident: $($method:ident = $bits:expr,)*) => {
        $(pub fn $method(self) -> bool { self.0.$field & ($bits) != 0 })*
    };
}

impl Opcode {
    pub fn named(name: &str) -> Option<Self> {
        // At most one entry for each row of the table is ever leaked.
        static DECODED: LazyLock<RwLock<FxHashMap<&str, Opcode>>> = LazyLock::new(RwLock::default);
        if let Some(&opcode) = DECODED.read().unwrap_or_else(PoisonError::into_inner).get(name) {
            return Some(opcode);
        }
        let info = OpcodeInfo::find(name)?;
        let mut decoded = DECODED.write().unwrap_or_else(PoisonError::into_inner);
        Some(*decoded.entry(info.name).or_insert_with(|| Self(Box::leak(Box::new(info)))))
    }

    pub(super) fn unknown() -> Self {
        Self(Box::leak(Box::new(OpcodeInfo::unknown())))
    }

    /// For names that come from the tables, and for tests. Other code names an [`Op`].
    pub fn known(name: &str) -> Self {
        Self::named(name).unwrap_or_else(|| panic!("the opcode table has no {name}"))
    }

    /// Empty for an unknown opcode, whose instruction keeps the name.
    pub fn name(self) -> &'static str {
        self.0.name
    }

    pub fn op(self) -> Op {
        self.0.op
    }

    flag_tests! { flags:
        is_generic = 1 << 0,
        is_variadic = 1 << 1,
        is_meta = 1 << 4,
        is_return = 1 << 5,
        is_call = 1 << 7,
        is_barrier = 1 << 8,
        is_terminator = 1 << 9,
        is_branch = 1 << 10,
        is_compare = 1 << 12,
        is_move_immediate = 1 << 13,
        may_load = 1 << 19,
        may_store = 1 << 20,
        may_raise_fp_exception = 1 << 21,
        is_not_duplicable = 1 << NOT_DUPLICABLE,
        has_side_effects = 1 << SIDE_EFFECTS,
        is_commutable = 1 << 25,
        is_convertible_to_three_address = 1 << 26,
        is_convergent = 1 << 36,
    }

    flag_tests! { target_flags:
        is_salu = 1 << 0,
        is_valu = 1 << 1,
        is_vop3 = 1 << 10,
        is_sdwa = 1 << 14,
        is_transcendental = 1 << 16,
        is_buffer = 1 << 17 | 1 << 18,
        is_scalar_memory = 1 << 19,
        is_image = 1 << 20 | 1 << 21 | 1 << 22,
        is_flat = 1 << 24,
        is_ds = 1 << 25,
        is_spill = 1 << 26,
        is_flat_global = 1 << 51,
        is_mai = 1 << 54,
        is_flat_scratch = 1 << 56,
        is_wmma = 1 << 59 | 1 << 63,
    }

    #[inline]
    pub fn work(self) -> Work {
        self.0.work
    }

    #[inline]
    pub fn kind(self) -> Kind {
        self.0.kind
    }

    /// Whether it is a `flat_*` access, whose address may be of any memory.
    #[inline]
    pub fn lacks_address_space(self) -> bool {
        self.is_flat() && !self.is_flat_global() && !self.is_flat_scratch()
    }

    pub(super) fn families(self) -> u32 {
        self.0.families
    }

    pub fn is_phi(self) -> bool {
        matches!(self.op(), Op::PHI | Op::G_PHI)
    }

    pub fn is_inline_asm(self) -> bool {
        matches!(self.op(), Op::INLINEASM | Op::INLINEASM_BR)
    }

    pub fn is_handoff(self) -> bool {
        matches!(
            self.op(),
            Op::REGALLOC_HANDOFF_AV | Op::REGALLOC_HANDOFF_VGPR | Op::REGALLOC_HANDOFF_AGPR
        )
    }

    fn is_newly_cheap(self, rules: Rules) -> bool {
        Rule::CheapLaneIds.holds_under(rules)
            && (self.is_mbcnt() || self.op() == Op::S_GETREG_B32_const)
    }

    pub fn is_cheap_as_move(self, rules: Rules) -> bool {
        self.0.flags & 1 << 30 != 0 || self.is_newly_cheap(rules)
    }

    pub fn is_rematerializable(self, rules: Rules) -> bool {
        self.0.flags & 1 << 29 != 0 || self.is_newly_cheap(rules)
    }

    pub fn explicit_defs(self) -> usize {
        self.0.defs
    }

    /// The explicit operands, definitions first. MIR from another release may have more or fewer.
    pub fn operands(self) -> &'static [OperandInfo] {
        &self.0.operands
    }

    /// Whether some operand is tied or early-clobber.
    pub fn has_constraints(self) -> bool {
        self.0.has_constraints
    }

    pub fn implicit_defs(self) -> &'static [PhysReg] {
        &self.0.implicit_defs
    }

    pub fn implicit_uses(self) -> &'static [PhysReg] {
        &self.0.implicit_uses
    }

    pub fn operand_index(self, role: Role) -> Option<usize> {
        self.0.roles[role as usize].map(usize::from)
    }

    /// The opcode that gives the same result with the first two sources swapped: often this one.
    pub fn commuted(self) -> Option<Self> {
        self.is_commutable()
            .then(|| if self.0.commuted.is_empty() { self } else { Self::known(self.0.commuted) })
    }

    pub(super) fn timing_row(self) -> usize {
        self.0.timing
    }
}

impl PartialEq for Opcode {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Opcode {}

/// Hashes the address, so never iterate over a map of opcodes.
impl std::hash::Hash for Opcode {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        std::ptr::hash(self.0, state);
    }
}

impl std::fmt::Debug for Opcode {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_are_found_from_first_to_last() {
        for row in OPCODES.lines().step_by(97).chain(OPCODES.lines().next_back()) {
            let [name] = columns(row, ' ');
            assert_eq!(Opcode::known(name).name(), name);
        }

        assert_eq!(Opcode::named("V_NOT_AN_OPCODE"), None);
    }

    #[test]
    fn flag_bits_mean_what_their_names_say() {
        type Test = fn(Opcode) -> bool;
        let cases: [(Test, &str); _] = [
            (Opcode::is_generic, "G_ADD"),
            (Opcode::is_call, "SI_CALL"),
            (Opcode::is_barrier, "S_ENDPGM"),
            (Opcode::may_store, "DS_WRITE_B32"),
            (Opcode::has_side_effects, "S_BARRIER"),
            (Opcode::is_convergent, "V_READFIRSTLANE_B32"),
            (Opcode::is_buffer, "BUFFER_LOAD_DWORD_OFFEN"),
            (Opcode::is_scalar_memory, "S_LOAD_DWORD_IMM"),
            (Opcode::is_image, "IMAGE_LOAD_V4_V2_gfx12"),
            (Opcode::is_ds, "DS_READ_B32"),
            (Opcode::is_spill, "SI_SPILL_V32_SAVE"),
            (Opcode::is_flat_global, "GLOBAL_LOAD_DWORD"),
            (Opcode::is_flat_scratch, "SCRATCH_LOAD_DWORD"),
            (Opcode::is_mai, "V_MFMA_F32_4X4X1F32_e64"),
            (Opcode::is_wmma, "V_WMMA_F32_16X16X16_F16_twoaddr_w32"),
        ];
        for (test, name) in cases {
            assert!(test(Opcode::known(name)) && !test(Opcode::known("V_XOR_B32_e32")), "{name}");
        }
    }

    #[test]
    fn descriptions_have_ties_roles_and_reversed_forms() {
        let fmac = Opcode::known("V_FMAC_F32_e32");
        assert_eq!(fmac.operands()[fmac.operand_index(Role::Src2).unwrap()].tied_to, Some(0));
        assert_eq!(Opcode::known("V_SUB_F32_e64").commuted(), Opcode::named("V_SUBREV_F32_e64"));
    }
}
