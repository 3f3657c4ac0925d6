//! `twoaddressinstruction`: gives tied operands one register, and turns REG_SEQUENCE and INSERT_SUBREG into copies.
//!
//! A tied source is first copied to the result. Where the source lives on, so that the copy would stay, an
//! instruction that has an untied form takes that instead. LLVM would also try commuting, but no AMDGPU
//! instruction can swap a tied register with another.
//!
//! Bundles are left alone.

use analysis::{Cfg, LiveLanes, Liveness};
use cranelift_entity::EntitySet;
use ir::{Function, Inst, Operand, Property, RegFlags, RegOperand, VReg};
use model::{Result, Stage};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use target::isa::{Op, Opcode, SubReg};

use crate::{Context, Pass};

pub static PASS: Pass = Pass {
    name: "twoaddressinstruction",
    summary: "Gives tied operands one register, and expands REG_SEQUENCE and INSERT_SUBREG",
    stages: &[Stage::Ssa, Stage::PreRa],
    run,
};

pub(super) fn run(func: &mut Function<'_>, context: &mut Context<'_>) -> Result<u32> {
    let mut changes = untie_where_sources_live_on(func, context)?;
    for block in func.layout.clone() {
        context.deadline.check()?;
        let insts = std::mem::take(&mut func.blocks[block].insts);
        let mut out = Expansion { insts: Vec::with_capacity(insts.len()), func };
        for inst in insts {
            let is_tuple = matches!(out.func.op(inst), Op::REG_SEQUENCE | Op::INSERT_SUBREG);
            match is_tuple.then(|| parts(out.func, inst)).flatten() {
                Some((result, parts)) => out.assemble(inst, result, parts),
                None if unmet_ties(out.func, inst).next().is_some() => out.meet_ties(inst),
                None => {
                    out.insts.push(inst);
                    continue;
                }
            }
            changes += 1;
        }
        func.blocks[block].insts = out.insts;
    }
    if func.properties.get(Property::IsSsa) != Some(false) {
        func.properties.set(Property::IsSsa, false);
        changes = changes.max(1);
    }
    Ok(changes)
}

/// The index of each tied use whose register is not yet its definition's, with the two operands.
fn unmet_ties<'f>(
    func: &'f Function<'_>,
    inst: Inst,
) -> impl Iterator<Item = (usize, RegOperand, RegOperand)> + 'f {
    let operands = if func.is_bundled(inst) { &[] } else { func.operands(inst) };
    operands.iter().enumerate().filter_map(|(index, operand)| {
        let source = operand.reg()?;
        let result = operands.get(source.tied_to()?)?.reg()?;
        let is_unmet = (source.reg, source.sub) != (result.reg, result.sub);
        (is_unmet && source.is_use() && result.is_def() && result.vreg().is_some())
            .then_some((index, source, result))
    })
}

fn untie_where_sources_live_on(func: &mut Function<'_>, context: &Context<'_>) -> Result<u32> {
    let mut forms: FxHashMap<Opcode, Option<Opcode>> = FxHashMap::default();
    let mut candidates = Vec::new();
    for inst in func.all_insts() {
        let opcode = func.opcode(inst);
        let explicit = || func.operands(inst).iter().filter(|operand| !is_implicit(operand));
        if opcode.is_convertible_to_three_address()
            && explicit().count() == opcode.operands().len()
            && let Some((_, source, _)) = unmet_ties(func, inst).next()
            && let Some(form) = *forms.entry(opcode).or_insert_with(|| opcode.three_address_form())
        {
            candidates.extend(source.vreg().filter(|_| source.reads()).map(|_| (inst, form)));
        }
    }
    if candidates.is_empty() {
        return Ok(0);
    }
    let shared = with_shared_sources(func, context)?;
    candidates.retain(|&(inst, _)| shared.contains(inst));
    for &(inst, form) in &candidates {
        let mut operands = func.operands(inst).to_vec();
        let explicit = func.opcode(inst).operands().len();
        let padding = (explicit..form.operands().len()).map(|_| Operand::Imm(0));
        operands.splice(explicit..explicit, padding);
        for (operand, info) in operands.iter_mut().zip(form.operands()) {
            if let Operand::Reg(reg) = operand {
                reg.tie_to(None);
                reg.flags.set(RegFlags::EXPLICIT_TIE, false);
                reg.flags.set(RegFlags::EARLY_CLOBBER, info.early_clobber);
            }
        }
        func.insts[inst].opcode = form;
        func.set_operands(inst, &operands);
    }
    Ok(candidates.len() as u32)
}

fn is_implicit(operand: &Operand) -> bool {
    operand.reg().is_some_and(RegOperand::is_implicit)
}

/// The instructions whose tied source is read again later, or is a copy of a register that is.
fn with_shared_sources(func: &Function<'_>, context: &Context<'_>) -> Result<EntitySet<Inst>> {
    let liveness = Liveness::new(func, &Cfg::new(func), context.deadline)?;
    let (mut live, mut shared) = (LiveLanes::new(func), EntitySet::new());
    let source_of = |inst: Inst| -> Option<VReg> {
        let copied = func.as_copy(inst).map(|(_, from)| from);
        copied.or_else(|| unmet_ties(func, inst).next().map(|(_, source, _)| source))?.vreg()
    };
    for &block in &func.layout {
        live.reset(func, liveness.live_out(block));
        for &inst in func.blocks[block].insts.iter().rev() {
            if source_of(inst).is_some_and(|source| !live.get(source).is_empty()) {
                shared.insert(inst);
            }
            live.step_back(func, &liveness, inst);
        }
    }
    let mut copies_of_shared: EntitySet<VReg> = EntitySet::new();
    for inst in func.all_insts() {
        if source_of(inst).is_some_and(|source| copies_of_shared.contains(source)) {
            shared.insert(inst);
        }
        if let Some(to) = func.as_copy(inst).and_then(|(to, _)| to.vreg())
            && shared.contains(inst)
        {
            copies_of_shared.insert(to);
        }
    }
    Ok(shared)
}

/// A block's new instructions.
struct Expansion<'a, 's> {
    func: &'a mut Function<'s>,
    insts: Vec<Inst>,
}

impl Expansion<'_, '_> {
    fn emit(&mut self, op: Op, operands: &[Operand], origin: Inst) {
        let inst = self.func.create_inst(op.opcode(), operands);
        self.func.insts[inst].offset = self.func.insts[origin].offset;
        self.insts.push(inst);
    }

    /// `is_first` says that the rest of `to` holds nothing yet.
    fn copy(&mut self, to: RegOperand, from: RegOperand, is_first: bool, origin: Inst) {
        let mut to = RegOperand::new(to.reg, RegFlags::DEF).with_sub(to.sub);
        to.flags.set(RegFlags::UNDEF, is_first && !to.sub.is_whole());
        let from = RegOperand::new(from.reg, from.flags & RegFlags::UNDEF).with_sub(from.sub);
        self.emit(Op::COPY, &[to.into(), from.into()], origin);
    }

    /// Out of SSA, a result's register may also be a source, which an early copy would overwrite.
    /// Returns a register to stand in for it.
    fn stand_in(&mut self, inst: Inst, result: RegOperand) -> Option<RegOperand> {
        let class = self.func.vregs[result.vreg()?].class?;
        let is_source = self.func.regs(inst).any(|reg| reg.reads() && reg.reg == result.reg);
        is_source.then(|| {
            let mut stand_in = result;
            stand_in.reg = self.func.create_vreg(class).into();
            stand_in.flags.set(RegFlags::UNDEF, !result.sub.is_whole());
            stand_in.flags.set(RegFlags::DEAD, false);
            stand_in
        })
    }

    fn assemble(&mut self, inst: Inst, result: RegOperand, parts: Parts) {
        let stand_in = self.stand_in(inst, result);
        let to = stand_in.unwrap_or(result);
        let mut is_first = to.sub.is_whole() || to.is_undef();
        let emitted = self.insts.len();
        for (from, index) in parts.into_iter().filter(|(from, _)| from.reads()) {
            self.copy(to.with_sub(to.sub.compose(index)), from, is_first, inst);
            is_first = false;
        }
        if self.insts.len() == emitted {
            self.emit(Op::IMPLICIT_DEF, &[to.into()], inst);
        }
        if stand_in.is_some() {
            self.copy_back(result, to, inst);
        }
    }

    fn copy_back(&mut self, result: RegOperand, stand_in: RegOperand, origin: Inst) {
        let from = RegOperand::new(stand_in.reg, RegFlags::empty()).with_sub(stand_in.sub);
        self.copy(result, from, result.is_undef(), origin);
    }

    fn meet_ties(&mut self, inst: Inst) {
        let ties: SmallVec<[_; 2]> = unmet_ties(self.func, inst).collect();
        let mut stand_ins: SmallVec<[_; 2]> = SmallVec::new();
        for (index, source, result) in ties {
            let stand_in = self.stand_in(inst, result);
            let mut to = stand_in.unwrap_or(result);
            stand_ins.extend(stand_in.map(|stand_in| (result, stand_in)));
            if source.reads() {
                self.copy(to, source, to.is_undef(), inst);
            }
            to.flags.set(RegFlags::UNDEF, to.is_undef() && !source.reads());
            let operands = self.func.operands_mut(inst);
            if let Some(definition) = source.tied_to() {
                operands[definition] = to.into();
            }
            if let Some(reg) = operands[index].reg_mut() {
                (reg.reg, reg.sub) = (to.reg, to.sub);
                reg.flags.set(RegFlags::KILLED, false);
            }
        }
        self.insts.push(inst);
        stand_ins.into_iter().for_each(|(result, stand_in)| self.copy_back(result, stand_in, inst));
    }
}

/// The sources of a REG_SEQUENCE or INSERT_SUBREG, each with where it goes in the result.
pub type Parts = SmallVec<[(RegOperand, SubReg); 4]>;

/// The result and the parts, in the order that they are written. None if the instruction is malformed, or gives
/// its indices as numbers, whose meaning changes with the release.
pub fn parts(func: &Function<'_>, inst: Inst) -> Option<(RegOperand, Parts)> {
    let (result, mut rest) = func.operands(inst).split_first()?;
    let result = result.reg().filter(|reg| reg.is_def())?;
    let mut parts = Parts::new();
    while rest.last().is_some_and(is_implicit) {
        rest = &rest[..rest.len() - 1];
    }
    if func.op(inst) == Op::INSERT_SUBREG {
        parts.push((rest.first()?.reg()?, SubReg::WHOLE));
        rest = &rest[1..];
    }
    let lanes = func.vregs[result.vreg()?].lanes.0.count_ones();
    for pair in rest.chunks(2) {
        let [Operand::Reg(from), Operand::SubRegIndex(index)] = *pair else { return None };
        if u32::from(result.sub.offset + index.offset + index.count) > lanes {
            return None;
        }
        parts.push((from, index));
    }
    Some((result, parts))
}
