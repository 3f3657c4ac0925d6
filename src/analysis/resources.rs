//! The registers, scratch and spills that a function's own code takes.

use rustc_hash::FxHashSet;

use super::{Abi, FunctionKind, Pressure};
use crate::mir::{Function, Inst, IrModule, Operand, StackObject};
use crate::target::isa::{Bank, Op, PhysReg};

/// Why figures are only a floor.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Floor {
    ExternalCall(String),
    IndirectCall,
    Recursion,
    DynamicStack,
}

#[derive(Clone, Debug, Default)]
pub struct ResourceUse {
    /// One more than the highest numbered register of each file.
    pub sgprs: u32,
    pub vgprs: u32,
    pub agprs: u32,
    pub uses_vcc: bool,
    pub uses_flat_scratch: bool,
    pub uses_dynamic_lds: bool,
    pub scratch_bytes: u32,
    /// In dwords stored.
    pub sgpr_spills: u32,
    pub vgpr_spills: u32,
    pub instructions: u32,
    /// Nothing is left that a later pass would turn into registers or scratch.
    pub is_final: bool,
    pub callees: Vec<String>,
    /// The first reason found.
    pub floor: Option<Floor>,
}

impl ResourceUse {
    /// Exact for allocated MIR. `pressure` is the function's peak, which stands in for any virtual registers.
    pub fn new(func: &Function<'_>, ir: &IrModule<'_>, abi: &Abi, pressure: Pressure) -> Self {
        let mut used =
            Self { is_final: true, uses_dynamic_lds: abi.uses_dynamic_lds, ..Self::default() };
        (used.sgprs, used.vgprs) = (abi.dispatched.sgprs, abi.dispatched.vgprs);
        let spill_slots: FxHashSet<u32> = func
            .stack
            .iter()
            .filter(|slot| slot.is_spill_slot() && !slot.fixed)
            .map(|slot| slot.id)
            .collect();
        let (mut has_vregs, mut has_frame_indices) = (false, false);
        for inst in func.all_insts().filter(|&inst| func.affects_liveness(inst)) {
            let opcode = func.opcode(inst);
            used.instructions += u32::from(!opcode.is_meta() && !opcode.is_phi());
            for operand in func.operands(inst) {
                match *operand {
                    Operand::Reg(reg) if reg.vreg().is_some() => has_vregs = true,
                    Operand::Reg(reg) => reg.phys().into_iter().for_each(|phys| {
                        used.add_register(phys, reg.is_def() || !reg.is_implicit())
                    }),
                    Operand::FrameIndex(_) => has_frame_indices = true,
                    _ => {}
                }
            }
            if opcode.is_call() {
                used.add_call(func, ir, inst);
            }
            used.add_spill(func, abi, inst, &spill_slots);
        }
        used.callees.sort_unstable();
        used.callees.dedup();
        used.is_final &= !has_vregs && !has_frame_indices;
        used.scratch_bytes = func.frame("stackSize").number().unwrap_or(0);
        if !used.is_final {
            used.scratch_bytes = used.scratch_bytes.max(estimated_frame(&func.stack, abi));
            used.uses_flat_scratch |=
                abi.has_flat_scratch_init && (used.scratch_bytes > 0 || !used.callees.is_empty());
        }
        let alignment = func.frame("maxAlignment").number().unwrap_or(1);
        // A callable function aligns an over-aligned frame at run time, which can cost it the alignment.
        if abi.kind == FunctionKind::Function && alignment > 16 {
            used.scratch_bytes = used.scratch_bytes.saturating_add(alignment);
        }
        if func.stack.iter().any(StackObject::is_variable_sized) {
            used.floor.get_or_insert(Floor::DynamicStack);
        }
        if has_vregs {
            used.add_pressure(abi, pressure);
        }
        used
    }

    /// `is_stated` is false of an implicit read, which flat instructions have whether or not there is a stack.
    fn add_register(&mut self, reg: PhysReg, is_stated: bool) {
        match reg.numbered() {
            Some((Bank::Sgpr, first)) => self.sgprs = self.sgprs.max(first + reg.dwords()),
            Some((Bank::Agpr, first)) => self.agprs = self.agprs.max(first + reg.dwords()),
            Some((_, first)) => self.vgprs = self.vgprs.max(first + reg.dwords()),
            None => {
                self.uses_vcc |= reg.overlaps(PhysReg::VCC);
                self.uses_flat_scratch |= is_stated && reg.overlaps(PhysReg::FLAT_SCR);
            }
        }
    }

    fn add_call(&mut self, func: &Function<'_>, ir: &IrModule<'_>, inst: Inst) {
        match func.callee(inst) {
            Some(name) => self.callees.push(ir.resolve(&name).to_owned()),
            None => _ = self.floor.get_or_insert(Floor::IndirectCall),
        }
    }

    fn add_spill(
        &mut self,
        func: &Function<'_>,
        abi: &Abi,
        inst: Inst,
        spill_slots: &FxHashSet<u32>,
    ) {
        let opcode = func.opcode(inst);
        let first_register = || func.regs(inst).next();
        if opcode.is_spill() && opcode.name().ends_with("_SAVE") {
            let bits: String = opcode.name().chars().filter(char::is_ascii_digit).collect();
            let count = if opcode.name().starts_with("SI_SPILL_S") {
                &mut self.sgpr_spills
            } else {
                &mut self.vgpr_spills
            };
            *count += bits.parse().map_or(1, |bits: u32| bits.div_ceil(32));
            self.is_final = false;
        } else if opcode.op() == Op::SpillToLane
            || (opcode.op() == Op::WriteLane
                && first_register()
                    .and_then(|reg| reg.phys())
                    .is_some_and(|reg| abi.reserved.contains(&reg)))
        {
            self.sgpr_spills += 1;
        } else if opcode.may_store() && !spill_slots.is_empty() {
            let stores = func.mem_operands(inst).filter(|access| {
                access.store && access.stack_id().is_some_and(|id| spill_slots.contains(&id))
            });
            self.vgpr_spills = stores.fold(self.vgpr_spills, |sum, access| {
                sum.saturating_add(access.bytes.unwrap_or(4).div_ceil(4))
            });
        }
    }

    /// Takes each file to hold the peak, and what is over the budget to be spilled once.
    fn add_pressure(&mut self, abi: &Abi, pressure: Pressure) {
        let budget = &abi.budget;
        let vgprs = pressure.vgpr.min(budget.vgprs);
        let overflow = pressure.agpr + (pressure.vgpr - vgprs);
        let agprs = overflow.min(budget.agprs);
        self.sgprs = self.sgprs.max(pressure.sgpr.min(budget.sgprs));
        (self.vgprs, self.agprs) = (self.vgprs.max(vgprs), self.agprs.max(agprs));
        self.uses_vcc = true;
        self.sgpr_spills += pressure.sgpr.saturating_sub(budget.sgprs);
        self.vgpr_spills = self.vgpr_spills.saturating_add(overflow - agprs);
        self.scratch_bytes =
            self.scratch_bytes.saturating_add((overflow - agprs).saturating_mul(4));
    }
}

/// The frame that LLVM would lay out: the objects in order, and a slot for scavenging a register in an emergency.
fn estimated_frame(stack: &[StackObject<'_>], abi: &Abi) -> u32 {
    let objects = stack.iter().filter(|object| !object.fixed && !object.is_sgpr_spill());
    let end = objects.fold(0u64, |end, object| {
        end.next_multiple_of(object.alignment().into()) + u64::from(object.size())
    });
    let alignment = if abi.kind == FunctionKind::Function { 16 } else { 4 };
    if end == 0 {
        0
    } else {
        u32::try_from((end + 4).next_multiple_of(alignment)).unwrap_or(u32::MAX)
    }
}
