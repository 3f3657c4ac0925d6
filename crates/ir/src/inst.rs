//! Instructions: how they are made and changed, and what passes ask of them.

use cranelift_entity::entity_impl;
use cranelift_entity::packed_option::PackedOption;
use model::Rules;
use target::isa::{Bank, LaneMask, Op, Opcode, PhysReg, RegSet, Role};

use super::{Function, MemOperand, Operand, RegOperand, Span, Symbol, VReg};

/// An instruction. It stays valid when it moves, and after it leaves its block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Inst(u32);
entity_impl!(Inst);

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct InstFlags: u32 {
        const FRAME_SETUP = 1 << 0;
        const FRAME_DESTROY = 1 << 1;
        const NNAN = 1 << 2;
        const NINF = 1 << 3;
        const NSZ = 1 << 4;
        const ARCP = 1 << 5;
        const CONTRACT = 1 << 6;
        const AFN = 1 << 7;
        const REASSOC = 1 << 8;
        const NUW = 1 << 9;
        const NSW = 1 << 10;
        const EXACT = 1 << 11;
        const NO_FP_EXCEPT = 1 << 12;
        const NO_MERGE = 1 << 13;
        const UNPREDICTABLE = 1 << 14;
        const NO_CONVERGENT = 1 << 15;
        const NNEG = 1 << 16;
        const DISJOINT = 1 << 17;
        const NUSW = 1 << 18;
        const SAMESIGN = 1 << 19;
        const INBOUNDS = 1 << 20;
        const NONNULL = 1 << 21;
        const LR_SPLIT = 1 << 22;
        const BB_PROLOG = 1 << 23;
        /// The first of a bundle: a `BUNDLE` header, as a rule.
        const BUNDLE_HEAD = 1 << 24;
        const IN_BUNDLE = 1 << 25;
        /// It has an opcode, a flag or an implicit register that we do not know.
        const UNKNOWN = 1 << 26;
    }
}

impl InstFlags {
    /// How LLVM spells the flags that it prints, in its order.
    pub(super) const WORDS: &[(Self, &str)] = &[
        (Self::FRAME_SETUP, "frame-setup"),
        (Self::FRAME_DESTROY, "frame-destroy"),
        (Self::NNAN, "nnan"),
        (Self::NINF, "ninf"),
        (Self::NSZ, "nsz"),
        (Self::ARCP, "arcp"),
        (Self::CONTRACT, "contract"),
        (Self::AFN, "afn"),
        (Self::REASSOC, "reassoc"),
        (Self::NUW, "nuw"),
        (Self::NSW, "nsw"),
        (Self::EXACT, "exact"),
        (Self::NO_FP_EXCEPT, "nofpexcept"),
        (Self::NO_MERGE, "nomerge"),
        (Self::UNPREDICTABLE, "unpredictable"),
        (Self::NO_CONVERGENT, "noconvergent"),
        (Self::NNEG, "nneg"),
        (Self::DISJOINT, "disjoint"),
        (Self::NUSW, "nusw"),
        (Self::SAMESIGN, "samesign"),
        (Self::INBOUNDS, "inbounds"),
        (Self::NONNULL, "nonnull"),
        (Self::LR_SPLIT, "lr-split"),
        (Self::BB_PROLOG, "bb-prolog"),
    ];

    pub fn from_word(word: &str) -> Option<Self> {
        Self::WORDS.iter().find(|(_, each)| *each == word).map(|&(flag, _)| flag)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct InstData {
    pub opcode: Opcode,
    pub flags: InstFlags,
    pub operands: OperandRange,
    /// Where the instruction, or the one that it came from, starts in the source. 0 if there is none.
    pub offset: u32,
    /// The flags and opcode as written, if we do not know them all.
    pub spelling: PackedOption<Symbol>,
    /// What follows the operands, such as `debug-location !7`.
    pub trailer: Span,
    /// What follows `::`.
    pub memory: Span,
}

type VRegOperand = (VReg, LaneMask, RegOperand);

/// Inline assembly's `extra-info` bits.
mod asm {
    pub const SIDE_EFFECTS: (i64, &str) = (1, "sideeffect");
    pub const MAY_LOAD: (i64, &str) = (8, "mayload");
    pub const MAY_STORE: (i64, &str) = (16, "maystore");
    pub const CONVERGENT: (i64, &str) = (32, "isconvergent");
}

impl Function<'_> {
    /// Makes an instruction that is in no block yet. `operands` includes the implicit ones.
    pub fn create_inst(&mut self, opcode: Opcode, operands: &[Operand]) -> Inst {
        let inst = self.insts.push(InstData {
            opcode,
            flags: InstFlags::empty(),
            operands: OperandRange::default(),
            offset: 0,
            spelling: None.into(),
            trailer: Span::EMPTY,
            memory: Span::EMPTY,
        });
        self.set_operands(inst, operands);
        inst
    }

    /// Makes an instruction from its explicit operands, adding the opcode's implicit ones and ties.
    pub fn build_inst(&mut self, opcode: Opcode, explicit: &[Operand]) -> Inst {
        let inst = self.create_inst(opcode, explicit);
        self.operand_pool
            .extend(opcode.implicit_defs().iter().map(|&reg| Operand::implicit_def(reg)));
        self.operand_pool
            .extend(opcode.implicit_uses().iter().map(|&reg| Operand::implicit_use(reg)));
        self.claim_operands(inst, self.insts[inst].operands.start as usize);
        for (operand, info) in self.operands_mut(inst).iter_mut().zip(opcode.operands()) {
            if let Operand::Reg(reg) = operand {
                reg.tie_to(info.tied_to);
            }
        }
        inst
    }

    /// Makes a copy of an instruction that is in no block yet.
    pub fn clone_inst(&mut self, inst: Inst) -> Inst {
        let (data, start) = (self.insts[inst], self.operand_pool.len());
        self.operand_pool.extend_from_within(data.operands.indices());
        let copy = self.insts.push(data);
        self.claim_operands(copy, start);
        copy
    }

    pub fn set_operands(&mut self, inst: Inst, operands: &[Operand]) {
        let start = self.operand_pool.len();
        self.operand_pool.extend_from_slice(operands);
        self.claim_operands(inst, start);
    }

    /// Gives an instruction the end of the pool.
    fn claim_operands(&mut self, inst: Inst, start: usize) {
        let is_def = |operand: &Operand| operand.reg().is_some_and(RegOperand::is_def);
        let defs = self.operand_pool[start..].iter().rposition(is_def).map_or(0, |last| last + 1);
        self.insts[inst].operands = OperandRange::new(start, start + defs, self.operand_pool.len());
    }

    #[inline]
    pub fn opcode(&self, inst: Inst) -> Opcode {
        self.insts[inst].opcode
    }

    #[inline]
    pub fn op(&self, inst: Inst) -> Op {
        self.opcode(inst).op()
    }

    /// The opcode's name, for an unknown opcode too.
    pub fn opcode_name(&self, inst: Inst) -> &str {
        match self.opcode(inst).name() {
            "" => self.spelling(inst).rsplit(' ').next().unwrap_or_default(),
            name => name,
        }
    }

    /// GlobalISel's instructions. A later LLVM has some that the tables lack, so this goes by the name.
    #[inline]
    pub fn is_generic(&self, inst: Inst) -> bool {
        let opcode = self.opcode(inst);
        opcode.is_generic()
            || opcode.is_named_generic()
            || (opcode.name().is_empty() && self.opcode_name(inst).starts_with("G_"))
    }

    /// The generic instructions that only this target has.
    pub fn is_target_generic(&self, inst: Inst) -> bool {
        self.opcode_name(inst).starts_with("G_AMDGPU_")
    }

    /// The flags and opcode of an `UNKNOWN` instruction, as written.
    pub fn spelling(&self, inst: Inst) -> &str {
        self.insts[inst].spelling.expand().map_or("", |spelling| self.symbol(spelling))
    }

    #[inline]
    pub fn has_flag(&self, inst: Inst, flags: InstFlags) -> bool {
        self.insts[inst].flags.intersects(flags)
    }

    #[inline]
    pub fn operands(&self, inst: Inst) -> &[Operand] {
        &self.operand_pool[self.insts[inst].operands.indices()]
    }

    /// The operands up to the last definition: for most instructions, only the first.
    #[inline]
    fn operands_with_defs(&self, inst: Inst) -> &[Operand] {
        let OperandRange { start, defs_end, .. } = self.insts[inst].operands;
        &self.operand_pool[start as usize..defs_end as usize]
    }

    /// No operand may become a definition: that takes [`Self::set_operands`].
    pub fn operands_mut(&mut self, inst: Inst) -> &mut [Operand] {
        &mut self.operand_pool[self.insts[inst].operands.indices()]
    }

    pub fn named_operand(&self, inst: Inst, role: Role) -> Option<Operand> {
        self.operands(inst).get(self.opcode(inst).operand_index(role)?).copied()
    }

    pub fn regs(&self, inst: Inst) -> impl DoubleEndedIterator<Item = RegOperand> + Clone + '_ {
        self.operands(inst).iter().filter_map(Operand::reg)
    }

    #[inline]
    pub fn defs(&self, inst: Inst) -> impl DoubleEndedIterator<Item = RegOperand> + Clone + '_ {
        self.operands_with_defs(inst).iter().filter_map(Operand::reg).filter(|reg| reg.is_def())
    }

    pub fn regs_mut(&mut self, inst: Inst) -> impl Iterator<Item = &mut RegOperand> {
        self.operands_mut(inst).iter_mut().filter_map(Operand::reg_mut)
    }

    /// Each virtual register operand, with the lanes that it names.
    pub fn vreg_operands(&self, inst: Inst) -> impl Iterator<Item = VRegOperand> + Clone + '_ {
        self.vreg_operands_where(self.operands(inst), |_| true)
    }

    pub fn vreg_defs(&self, inst: Inst) -> impl Iterator<Item = VRegOperand> + Clone + '_ {
        self.vreg_operands_where(self.operands_with_defs(inst), RegOperand::is_def)
    }

    /// The uses that need their register's value.
    pub fn vreg_reads(&self, inst: Inst) -> impl Iterator<Item = VRegOperand> + Clone + '_ {
        self.vreg_operands_where(self.operands(inst), RegOperand::reads)
    }

    #[inline(always)]
    fn vreg_operands_where<'a>(
        &'a self,
        operands: &'a [Operand],
        is_wanted: impl Fn(RegOperand) -> bool + Copy + 'static,
    ) -> impl Iterator<Item = VRegOperand> + Clone + 'a {
        operands.iter().filter_map(move |operand| {
            let (vreg, reg) = operand.virtual_reg().filter(|&(_, reg)| is_wanted(reg))?;
            Some((vreg, reg.sub.lanes(self.vregs[vreg].lanes), reg))
        })
    }

    /// The destination and source of a `COPY`.
    #[inline]
    pub fn as_copy(&self, inst: Inst) -> Option<(RegOperand, RegOperand)> {
        match self.operands(inst) {
            [Operand::Reg(to), Operand::Reg(from), ..] if self.op(inst) == Op::COPY => {
                Some((*to, *from))
            }
            _ => None,
        }
    }

    /// Each value that a PHI takes, and the predecessor that it comes from.
    pub fn phi_inputs(&self, inst: Inst) -> impl Iterator<Item = (RegOperand, super::Block)> + '_ {
        let inputs = self.operands(inst).get(1..).unwrap_or_default();
        inputs.chunks_exact(2).filter_map(|pair| pair[0].reg().zip(pair[1].block()))
    }

    /// The registers that a call leaves as they were.
    #[inline]
    pub fn preserved(&self, inst: Inst) -> Option<&RegSet> {
        if self.masks.is_empty() {
            return None;
        }
        self.operands(inst).iter().find_map(|operand| match operand {
            Operand::RegMask(index) => Some(&self.masks[*index as usize].1),
            _ => None,
        })
    }

    /// Makes a call preserve, besides what its convention does, every SGPR, VGPR and AGPR that is not in `written`.
    pub fn narrow_call(&mut self, call: Inst, written: &RegSet) {
        let Some(mut preserved) = self.preserved(call).cloned() else { return };
        let files = [(Bank::Sgpr, 106), (Bank::Vgpr, 256), (Bank::Agpr, 256)];
        let numbered = files
            .into_iter()
            .flat_map(|(bank, count)| (0..count).map(move |index| PhysReg::tuple(bank, index, 1)));
        numbered
            .clone()
            .filter(|&reg| !written.overlaps(reg))
            .for_each(|reg| preserved.insert(reg));
        let known = self.masks.iter().rev().take(16).position(|(_, mask)| *mask == preserved);
        if known.is_none() {
            let names: Vec<String> = numbered
                .filter(|&reg| preserved.contains(reg))
                .map(|reg| format!("${reg}"))
                .collect();
            let spelling = self.add_text(&format!("CustomRegMask({})", names.join(",")));
            self.masks.push((spelling, preserved));
        }
        let index = (self.masks.len() - 1 - known.unwrap_or(0)) as u32;
        let masks = self
            .operands_mut(call)
            .iter_mut()
            .filter(|operand| matches!(operand, Operand::RegMask(_)));
        masks.for_each(|mask| *mask = Operand::RegMask(index));
    }

    pub fn reads_phys(&self, inst: Inst, reg: PhysReg) -> bool {
        self.regs(inst)
            .any(|operand| operand.reads() && operand.phys().is_some_and(|read| read.overlaps(reg)))
    }

    /// By a definition or by a call's mask.
    pub fn modifies_phys(&self, inst: Inst, reg: PhysReg) -> bool {
        self.defs(inst).filter_map(RegOperand::phys).any(|written| written.overlaps(reg))
            || self.preserved(inst).is_some_and(|preserved| !preserved.contains(reg))
    }

    /// False for debug instructions and for `BUNDLE` headers, which only repeat their members' operands.
    #[inline]
    pub fn affects_liveness(&self, inst: Inst) -> bool {
        !self.opcode(inst).is_debug() && self.op(inst) != Op::BUNDLE
    }

    #[inline]
    pub fn is_bundled(&self, inst: Inst) -> bool {
        self.has_flag(inst, InstFlags::BUNDLE_HEAD | InstFlags::IN_BUNDLE)
    }

    #[inline(always)]
    fn asm_has(&self, inst: Inst, flag: (i64, &str)) -> bool {
        self.opcode(inst).is_inline_asm() && self.extra_info_has(inst, flag)
    }

    #[cold]
    fn extra_info_has(&self, inst: Inst, (bit, word): (i64, &str)) -> bool {
        match self.operands(inst).get(1) {
            Some(Operand::Imm(bits)) => bits & bit != 0,
            Some(Operand::Other(words)) => self.symbol(*words).split(' ').any(|each| each == word),
            _ => true,
        }
    }

    /// Also true of what we cannot reason about: unknown instructions and parts of bundles.
    pub fn has_side_effects(&self, inst: Inst) -> bool {
        self.opcode(inst).has_side_effects()
            || self
                .has_flag(inst, InstFlags::UNKNOWN | InstFlags::BUNDLE_HEAD | InstFlags::IN_BUNDLE)
            || self.asm_has(inst, asm::SIDE_EFFECTS)
    }

    pub fn may_load(&self, inst: Inst) -> bool {
        self.opcode(inst).may_load() || self.asm_has(inst, asm::MAY_LOAD)
    }

    pub fn may_store(&self, inst: Inst) -> bool {
        self.opcode(inst).may_store() || self.asm_has(inst, asm::MAY_STORE)
    }

    pub fn is_convergent(&self, inst: Inst) -> bool {
        (self.opcode(inst).is_convergent() && !self.has_flag(inst, InstFlags::NO_CONVERGENT))
            || self.asm_has(inst, asm::CONVERGENT)
    }

    pub fn may_raise_fp_exception(&self, inst: Inst) -> bool {
        self.opcode(inst).may_raise_fp_exception() && !self.has_flag(inst, InstFlags::NO_FP_EXCEPT)
    }

    /// Decoded on each call, so keep the result if it is needed often.
    pub fn mem_operands(&self, inst: Inst) -> impl Iterator<Item = MemOperand<'_>> {
        MemOperand::parse_list(self.text(self.insts[inst].memory))
    }

    /// A volatile or atomic access, or one of which nothing is known.
    pub fn has_ordered_memory_ref(&self, inst: Inst) -> bool {
        (self.may_load(inst)
            || self.may_store(inst)
            || self.opcode(inst).is_call()
            || self.has_side_effects(inst))
            && (self.insts[inst].memory.is_empty()
                || self.mem_operands(inst).any(|access| access.ordered))
    }

    /// A load that cannot trap and gives the same value wherever it runs.
    pub fn is_invariant_load(&self, inst: Inst) -> bool {
        self.may_load(inst)
            && !self.insts[inst].memory.is_empty()
            && self.mem_operands(inst).all(|access| access.is_constant_load())
    }

    /// It is as cheap as a move, and gives one result that depends on nothing but its explicit operands.
    #[inline]
    pub fn is_cheap_to_recompute(&self, inst: Inst, rules: Rules) -> bool {
        let opcode = self.opcode(inst);
        let is_source = |reg: RegOperand| {
            reg.is_use() && (!reg.is_implicit() || reg.phys() == Some(PhysReg::EXEC))
        };
        opcode.is_cheap_as_move(rules)
            && opcode.is_rematerializable(rules)
            && !opcode.is_structural()
            && !(self.has_side_effects(inst) || self.may_load(inst))
            && !self.has_flag(inst, InstFlags::NO_MERGE)
            && matches!(self.operands(inst).first(), Some(Operand::Reg(to)) if to.is_def())
            && self.regs(inst).skip(1).all(is_source)
    }

    /// The function that a direct call names.
    pub fn callee(&self, inst: Inst) -> Option<std::borrow::Cow<'_, str>> {
        self.operands(inst).iter().find_map(|operand| match operand {
            Operand::Global(symbol) => {
                Some(super::ir_module::global_name(self.symbol(*symbol).split_once('@')?.1).0)
            }
            _ => None,
        })
    }
}

/// An instruction's part of its function's operand pool.
#[derive(Clone, Copy, Debug, Default)]
pub struct OperandRange {
    start: u32,
    /// No definition is at or after this.
    defs_end: u32,
    end: u32,
}

impl OperandRange {
    pub fn new(start: usize, defs_end: usize, end: usize) -> Self {
        Self { start: start as u32, defs_end: defs_end as u32, end: end as u32 }
    }

    fn indices(self) -> std::ops::Range<usize> {
        self.start as usize..self.end as usize
    }
}
