//! The registers, scratch and spills that a function's own code takes.
//!
//! It follows LLVM's `AMDGPUResourceUsageAnalysis`: a file's count is one more than its highest register that is named,
//! not the number in use. LLVM runs it only after allocation. Before that, the peak pressure stands in here.

use ir::{Function, Inst, IrModule, Operand, StackObjectKind};
use model::{FunctionKind, Pressure};
use rustc_hash::FxHashSet;
use target::isa::{Bank, Op, PhysReg, RegSet, Unit};

use super::Abi;

const RETURN_ADDRESS_SGPR: u32 = 30;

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
    /// Vector loads that come straight after another, and so can be in its clause.
    pub clustered_loads: u32,
    pub has_sched_groups: bool,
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

        let (mut has_vregs, mut has_frame_indices, mut follows_load) = (false, false, false);
        let mut named = RegSet::default();
        for inst in func.all_insts().filter(|&inst| func.affects_liveness(inst)) {
            let opcode = func.opcode(inst);
            used.instructions += u32::from(!opcode.is_meta() && !opcode.is_phi());
            let is_load = opcode.work().unit == Unit::Load;
            used.clustered_loads += u32::from(is_load && follows_load);
            follows_load = is_load || (follows_load && opcode.is_meta());
            let mut is_frame_base = false;
            for operand in func.operands(inst) {
                if operand.virtual_reg().is_some() {
                    has_vregs = true;
                } else if let Some((phys, reg)) = operand.physical_reg() {
                    // A spill pseudo names the stack pointer after its slot, but a kernel's real access will not.
                    if is_frame_base || phys == PhysReg::EXEC || phys == PhysReg::MODE {
                        continue;
                    } else if let Some((Bank::Vgpr, first)) = phys.numbered() {
                        used.vgprs = used.vgprs.max(first + phys.dwords());
                    } else {
                        named.insert(phys);
                        // Flat instructions read it implicitly whether or not there is a stack.
                        used.uses_flat_scratch |= phys.overlaps(PhysReg::FLAT_SCR)
                            && (reg.is_def() || !reg.is_implicit());
                    }
                } else if let Operand::FrameIndex(_) = operand {
                    has_frame_indices = true;
                    is_frame_base = opcode.is_spill() && abi.kind != FunctionKind::Function;
                }
            }
            match opcode.op() {
                // Copy propagation may yet free its register.
                Op::COPY => used.is_final = false,
                Op::SI_RETURN => {
                    named.insert(PhysReg::tuple(Bank::Sgpr, RETURN_ADDRESS_SGPR, 2));
                    used.is_final = false;
                }
                Op::SCHED_GROUP_BARRIER => used.has_sched_groups = true,
                _ => {}
            }
            if opcode.is_call() {
                used.add_call(func, ir, inst);
            }
            used.add_spill(func, inst, &spill_slots);
        }
        used.callees.sort_unstable();
        used.callees.dedup();
        used.is_final &= !has_vregs && !has_frame_indices;
        used.scratch_bytes = func.frame.stack_size;
        if !used.is_final || func.frame.awaits_layout {
            let has_calls = used.floor.is_some() || !used.callees.is_empty();
            used.scratch_bytes = used.scratch_bytes.max(estimated_frame(func, has_calls));
            if abi.kind != FunctionKind::Function {
                used.add_entry_prologue(func, abi, has_calls, &mut named);
            }
        }
        used.uses_vcc = named.overlaps(PhysReg::VCC);
        named.dwords().for_each(|reg| used.add_register(reg));
        let alignment = func.frame.max_alignment;
        // A callable function aligns an over-aligned frame at run time, which can cost it the alignment.
        if abi.kind == FunctionKind::Function && alignment > 16 {
            used.scratch_bytes = used.scratch_bytes.saturating_add(alignment);
        }
        if func.stack.iter().any(|object| object.kind == StackObjectKind::VariableSized) {
            used.floor.get_or_insert(Floor::DynamicStack);
        }
        if has_vregs {
            used.add_pressure(abi, pressure);
        }
        used
    }

    fn add_register(&mut self, reg: PhysReg) {
        match reg.numbered() {
            Some((Bank::Sgpr, index)) => self.sgprs = self.sgprs.max(index + 1),
            Some((Bank::Agpr, index)) => self.agprs = self.agprs.max(index + 1),
            Some((_, index)) => self.vgprs = self.vgprs.max(index + 1),
            None => {}
        }
    }

    /// Names the SGPRs with which a kernel will set up its scratch, where the hardware does not.
    fn add_entry_prologue(
        &mut self,
        func: &Function<'_>,
        abi: &Abi,
        has_calls: bool,
        named: &mut RegSet,
    ) {
        let arguments = &func.info.arguments;
        let stated = func.info.scratch_descriptor.filter(|reg| reg.numbered().is_some());
        let descriptor = stated.filter(|&reg| self.scratch_bytes > 0 || named.overlaps(reg));
        let sets_flat_scratch =
            arguments.has_flat_scratch_init && (has_calls || named.overlaps(PhysReg::FLAT_SCR));
        self.uses_flat_scratch |= sets_flat_scratch;
        if let Some(descriptor) = descriptor {
            // One that was kept at the top of the file moves to the first free place after the arguments.
            let preloaded = arguments.registers.iter();
            let end =
                preloaded.filter(|reg| reg.bank() == Bank::Sgpr).map(|reg| reg.dword_units().end);
            let mut places = (end.max().unwrap_or(0).div_ceil(4) as u32..abi.budget.sgprs / 4)
                .map(|quad| PhysReg::tuple(Bank::Sgpr, 4 * quad, 4));
            let is_free = |&reg: &PhysReg| {
                !named.overlaps(reg) && !abi.reserved.iter().any(|each| each.overlaps(reg))
            };
            let place = places.find(is_free).map_or(descriptor, |free| free.min(descriptor));
            named.remove(descriptor);
            named.insert(place);
        }
        if descriptor.is_some() || sets_flat_scratch {
            arguments.scratch_wave_offset.into_iter().for_each(|reg| named.insert(reg));
        }
    }

    fn add_call(&mut self, func: &Function<'_>, ir: &IrModule<'_>, inst: Inst) {
        match func.callee(inst) {
            Some(name) => self.callees.push(ir.resolve(&name).to_owned()),
            None => _ = self.floor.get_or_insert(Floor::IndirectCall),
        }
    }

    fn add_spill(&mut self, func: &Function<'_>, inst: Inst, spill_slots: &FxHashSet<u32>) {
        let opcode = func.opcode(inst);
        let first_register = || func.regs(inst).next();
        if let Some((bank, dwords)) = opcode.spill_store() {
            *if bank == Bank::Sgpr { &mut self.sgpr_spills } else { &mut self.vgpr_spills } +=
                dwords;
            self.is_final = false;
        } else if opcode.op() == Op::SI_SPILL_S32_TO_VGPR
            || (opcode.op() == Op::V_WRITELANE_B32
                && first_register()
                    .and_then(|reg| reg.phys())
                    .is_some_and(|reg| func.info.wwm_reserved.contains(&reg)))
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
fn estimated_frame(func: &Function<'_>, has_calls: bool) -> u32 {
    let objects = func.stack.iter().filter(|object| !object.fixed && !object.is_sgpr_spill);
    let end = objects.clone().fold(0u64, |end, object| {
        end.next_multiple_of(object.alignment.into()) + u64::from(object.size)
    });
    // A callee expects the stack pointer at a multiple of 16.
    let alignment =
        objects.map(|object| object.alignment).fold(if has_calls { 16 } else { 4 }, u32::max);
    if end == 0 {
        0
    } else {
        u32::try_from((end + 4).next_multiple_of(alignment.into())).unwrap_or(u32::MAX)
    }
}
