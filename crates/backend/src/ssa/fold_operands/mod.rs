//! `si-fold-operands`: makes instructions read constants and SGPRs directly, rather than copies of them.
//!
//! Instruction selection puts nearly every constant in a register of its own, so this decides much of the pressure.
//! The pass also does the parts of LLVM's `peephole-opt` and `si-shrink-instructions` that free registers: it looks
//! through REG_SEQUENCEs, shares equal copies within a block, and takes a short encoding where only that has room
//! for a literal. What it leaves unused is for `dead-mi-elimination`.
//!
//! It folds no clamp or output modifier, and no constant into a matrix instruction or, 0 aside, a packed one.

mod encoding;
mod simplify;
mod sources;
#[cfg(test)]
mod tests;

use analysis::{Cfg, DomTree, Loops};
use ir::{Block, Function, Inst, InstFlags, Operand, Reg, RegFlags, RegOperand, VReg};
use model::{Result, Stage};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use target::isa::{Bank, Op, PhysReg, RegClass, SubReg};

use self::encoding::{Encodings, FoldCandidate};
use self::sources::{Source, Sources};
use crate::support::PhysFacts;
use crate::{Context, Pass};

pub static PASS: Pass = Pass {
    name: "si-fold-operands",
    summary: "Folds constants and copies into the instructions that read them",
    stages: &[Stage::Ssa],
    run,
};

fn run(func: &mut Function<'_>, context: &mut Context<'_>) -> Result<u32> {
    let cfg = Cfg::new(func);
    let loops = Loops::new(&cfg, &DomTree::new(&cfg));
    let facts = PhysFacts::new(func, context.abi);
    let mut folder = Folder {
        sources: Sources::new(func, &loops),
        encodings: Encodings::new(context.target),
        vector_copies: FxHashMap::default(),
        changes: 0,
    };
    for &block in &cfg.reverse_postorder {
        folder.vector_copies.clear();
        let vcc_is_live = vcc_liveness(func, &facts, block);
        let insts = std::mem::take(&mut func.blocks[block].insts);
        for (position, (inst, vcc_is_live)) in insts.into_iter().zip(vcc_is_live).enumerate() {
            if position % 4096 == 0 {
                context.deadline.check()?;
            }
            let follower = folder.fold(func, block, inst, vcc_is_live);
            for inst in [inst].into_iter().chain(follower) {
                folder.sources.define(func, block, inst);
                func.blocks[block].insts.push(inst);
            }
        }
    }
    if folder.changes > 0 {
        for inst in func.insts.keys() {
            let vregs = func.regs_mut(inst).filter(|reg| reg.vreg().is_some());
            vregs.for_each(|reg| reg.flags.set(RegFlags::KILLED, false));
        }
    }
    Ok(folder.changes)
}

/// For each of the block's instructions, whether VCC is read after it.
fn vcc_liveness(func: &Function<'_>, facts: &PhysFacts, block: Block) -> Vec<bool> {
    let mut is_live = facts.live_out(func, block).overlaps(PhysReg::VCC);
    let step = |&inst: &Inst| {
        let is_written =
            func.regs(inst).any(|reg| reg.is_def() && reg.phys() == Some(PhysReg::VCC));
        let before = (is_live && !is_written) || func.reads_phys(inst, PhysReg::VCC);
        std::mem::replace(&mut is_live, before)
    };
    let mut after: Vec<bool> = func.blocks[block].insts.iter().rev().map(step).collect();
    after.reverse();
    after
}

struct Folder<'a> {
    sources: Sources<'a>,
    encodings: Encodings,
    /// The copies of scalar registers made in this block since EXEC last changed.
    vector_copies: FxHashMap<(Reg, SubReg, RegClass), VReg>,
    changes: u32,
}

impl Folder<'_> {
    /// Returns an instruction that must follow this one.
    fn fold(
        &mut self,
        func: &mut Function<'_>,
        block: Block,
        inst: Inst,
        vcc_is_live: bool,
    ) -> Option<Inst> {
        if func.modifies_phys(inst, PhysReg::EXEC) {
            self.vector_copies.clear();
        }
        let opcode = func.opcode(inst);
        if func.is_bundled(inst) || func.has_flag(inst, InstFlags::UNKNOWN | InstFlags::NO_MERGE) {
            return None;
        }
        let mut follower = None;
        match opcode.op() {
            Op::COPY => {}
            Op::REG_SEQUENCE => self.fold_parts(func, block, inst),
            _ if opcode.is_handoff() || opcode.is_variadic() || opcode.is_terminator() => {}
            _ => follower = self.fold_sources(func, block, inst, vcc_is_live),
        }
        if func.op(inst) == Op::COPY {
            self.fold_copy(func, block, inst);
        }
        follower
    }

    fn fold_copy(&mut self, func: &mut Function<'_>, block: Block, inst: Inst) -> Option<()> {
        let (to, from) = func.as_copy(inst).filter(|_| func.operands(inst).len() == 2)?;
        let (from_bank, lanes) = sources::shape(func, from)?;
        let (bank, _) = sources::shape(func, to).filter(|shape| shape.1 == lanes)?;
        let chain = self.sources.of(func, block, from);
        if let Some(Source::Constant(constant)) = chain.last()
            && let Some(opcode) = self.encodings.move_into(func, to, *constant)
        {
            FoldCandidate::new(opcode, &[to.into(), *constant]).commit(func, inst);
            self.changes += 1;
            return Some(());
        }
        // Only VGPRs can be written from another bank without a register in between.
        let suits = |source: Bank| match (source, bank) {
            (Bank::Sgpr, Bank::Agpr | Bank::Av) | (Bank::Agpr, Bank::Agpr) => source == from_bank,
            (_, Bank::Sgpr) => source == Bank::Sgpr,
            _ => true,
        };
        let mut source = last_register(func, &chain, suits).unwrap_or(from);
        if let Some(result) = to.vreg().filter(|_| bank != Bank::Sgpr && source.vreg().is_some())
            && sources::shape(func, source)?.0 == Bank::Sgpr
            && source.reads()
        {
            let key = (source.reg, source.sub, func.vregs[result].class?);
            let first = *self.vector_copies.entry(key).or_insert(result);
            source =
                if first == result { source } else { RegOperand::new(first, RegFlags::empty()) };
        }
        self.changes += u32::from(source != from);
        func.operands_mut(inst)[1] = source.into();
        Some(())
    }

    fn fold_parts(&mut self, func: &mut Function<'_>, block: Block, inst: Inst) {
        for index in 1..func.operands(inst).len() {
            if let Some(part) = func.operands(inst)[index].reg()
                && let Some((bank, _)) = sources::shape(func, part)
                && let chain = self.sources.of(func, block, part)
                && let Some(source) = last_register(func, &chain, |source| source == bank)
            {
                func.operands_mut(inst)[index] = source.into();
                self.changes += 1;
            }
        }
    }

    fn fold_sources(
        &mut self,
        func: &mut Function<'_>,
        block: Block,
        inst: Inst,
        vcc_is_live: bool,
    ) -> Option<Inst> {
        let mut options: SmallVec<[_; 3]> = SmallVec::new();
        for reg in func.regs(inst).filter(|reg| !reg.is_implicit()) {
            let chain = self.sources.of(func, block, reg);
            if !chain.is_empty() {
                options.push((reg, chain));
            }
        }
        options.first()?;
        if let Some(simpler) = simplify::simplify(func, inst, &options, &mut self.encodings) {
            simpler.commit(func, inst);
            self.changes += 1;
            return None;
        }
        // As in LLVM, the source that was defined first has the first claim on the constant bus.
        options.sort_by_key(|&(reg, _)| self.sources.rank(reg));
        let (mut candidate, before) = (FoldCandidate::of(func, inst)?, self.changes);
        for (reg, chain) in &options {
            for source in chain.iter().rev() {
                if let Some(folded) = self.encodings.fold(func, &candidate, *reg, source.operand())
                {
                    candidate = folded;
                    self.changes += 1;
                    break;
                }
            }
        }
        let mut carry = None;
        for (reg, chain) in &options {
            let Some(&Source::Constant(constant)) = chain.last() else { continue };
            let holders = chain.iter().filter_map(|source| source.operand().reg()).chain([*reg]);
            let mut shorter = holders.filter_map(|holder| {
                self.encodings.fold_into_short_form(func, &candidate, holder, constant, vcc_is_live)
            });
            if let Some(folded) = shorter.next() {
                (candidate, carry) = folded;
                self.changes += 1;
                break;
            }
        }
        if self.changes > before {
            candidate.commit(func, inst);
        }
        let carry = carry.filter(|&carry| self.sources.is_read(carry));
        if let Some(vcc) =
            func.regs_mut(inst).find(|reg| reg.is_def() && reg.phys() == Some(PhysReg::VCC))
            && !vcc_is_live
        {
            vcc.flags.set(RegFlags::DEAD, carry.is_none());
        }
        let operands = [carry?.into(), RegOperand::new(PhysReg::VCC, RegFlags::KILLED).into()];
        Some(func.create_inst(Op::COPY.opcode(), &operands))
    }
}

/// The furthest register of a chain whose bank suits.
fn last_register(
    func: &Function<'_>,
    chain: &[Source],
    suits: impl Fn(Bank) -> bool,
) -> Option<RegOperand> {
    let mut registers = chain.iter().filter_map(|source| Operand::reg(&source.operand()));
    registers.rfind(|&reg| sources::shape(func, reg).is_some_and(|(bank, _)| suits(bank)))
}
