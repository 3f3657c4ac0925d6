//! Which registers a function may use, in what order, and how wide a class its operands allow.

use std::rc::Rc;

use ir::{Function, Inst, VReg};
use model::FunctionKind;
use rustc_hash::FxHashMap;
use target::isa::{Bank, PhysReg, RegClass, RegSet, SubReg};
use target::{Family, Target};

use crate::Context;

pub struct RegisterClassInfo {
    target: Target,
    allowed: RegSet,
    /// What the hardware has and the function has not set aside: the last resort.
    addressable: RegSet,
    /// Empty for a kernel or shader.
    pub callee_saved: RegSet,
    orders: FxHashMap<RegClass, Rc<[PhysReg]>>,
    widened: FxHashMap<RegClass, RegClass>,
    constrained: FxHashMap<(RegClass, RegClass, SubReg), Option<RegClass>>,
}

const ADDRESSABLE_AGPRS: u32 = 256;

pub fn is_allocatable(reg: PhysReg) -> bool {
    reg.numbered().is_some() || PhysReg::VCC.contains(reg)
}

/// The VGPR that gfx908 keeps free for copies between AGPRs.
pub fn agpr_copy_register(func: &Function<'_>, context: &Context<'_>) -> PhysReg {
    let last = PhysReg::tuple(Bank::Vgpr, context.abi.budget.vgprs.saturating_sub(1), 1);
    func.info.agpr_copy.unwrap_or(last)
}

impl RegisterClassInfo {
    pub fn new(func: &Function<'_>, context: &Context<'_>) -> Self {
        let (abi, target) = (context.abi, context.target);
        let first = |counts: [u32; 3]| {
            let mut set = RegSet::default();
            for (bank, count) in [Bank::Sgpr, Bank::Vgpr, Bank::Agpr].into_iter().zip(counts) {
                let tuples = (0..count)
                    .step_by(32)
                    .map(|first| PhysReg::tuple(bank, first, (count - first).min(32)));
                tuples.for_each(|reg| set.insert(reg));
            }
            set.insert(PhysReg::VCC);
            abi.reserved.iter().for_each(|&reg| set.remove(reg));
            if target.family() == Family::Gfx908 {
                set.remove(agpr_copy_register(func, context));
            }
            set
        };
        let convention = context.ir.function(&func.name).map(|each| each.calling_convention);
        let mask = match (convention, target.has_shared_vgpr_file()) {
            (Some("amdgpu_gfx" | "amdgpu_gfx_whole_wave"), false) => "csr_amdgpu_si_gfx",
            (Some("amdgpu_gfx" | "amdgpu_gfx_whole_wave"), true) => "csr_amdgpu_si_gfx_gfx90ainsts",
            (_, false) => "csr_amdgpu",
            (_, true) => "csr_amdgpu_gfx90ainsts",
        };
        let saved = (abi.kind == FunctionKind::Function).then(|| RegSet::named_mask(mask));
        Self {
            target,
            allowed: first([abi.budget.sgprs, abi.budget.vgprs, abi.budget.agprs]),
            addressable: first([
                target.addressable_sgprs(),
                target.addressable_vgprs(),
                ADDRESSABLE_AGPRS,
            ]),
            callee_saved: saved.flatten().unwrap_or_default(),
            orders: FxHashMap::default(),
            widened: FxHashMap::default(),
            constrained: FxHashMap::default(),
        }
    }

    pub fn allows(&self, reg: PhysReg) -> bool {
        self.allowed.contains(reg)
    }

    pub fn exists(&self, reg: PhysReg) -> bool {
        self.addressable.contains(reg)
    }

    pub fn reserve(&mut self, reg: PhysReg) {
        self.allowed.remove(reg);
        self.addressable.remove(reg);
        self.orders.clear();
    }

    /// Lowest first, but those that the function would have to save come last.
    pub fn order(&mut self, class: RegClass) -> Rc<[PhysReg]> {
        Rc::clone(self.order_of(class))
    }

    pub fn count(&mut self, class: RegClass) -> usize {
        self.order_of(class).len()
    }

    fn order_of(&mut self, class: RegClass) -> &Rc<[PhysReg]> {
        self.orders.entry(class).or_insert_with(|| {
            let mut order = Vec::with_capacity(256);
            // Most members are far past the budget, and most of the others well within it.
            for (word, bits) in (0..).zip(self.allowed.words).filter(|&(_, bits)| bits != 0) {
                let members = class.members_from(64 * word..64 * (word + 1));
                if bits == u64::MAX && self.allowed.words.get(usize::from(word) + 1) == Some(&bits)
                {
                    order.extend(members);
                } else {
                    order.extend(members.filter(|&reg| self.allowed.contains(reg)));
                }
            }
            if self.callee_saved != RegSet::default() {
                order.sort_by_key(|&reg| self.callee_saved.overlaps(reg));
            }
            order.into()
        })
    }

    /// The class that a range could be in if only copies touched it: either vector file, where there are two.
    pub fn widened(&mut self, class: RegClass) -> RegClass {
        let target = self.target;
        *self.widened.entry(class).or_insert_with(|| {
            let either = RegClass::widest(Bank::Av, class.lanes(), target.needs_aligned_vgprs());
            either
                .filter(|either| target.has_matrix_instructions() && either.has_subclass(class))
                .unwrap_or(class)
        })
    }

    /// Whether splitting can give part of a range more registers to choose from.
    pub fn can_widen(&mut self, class: RegClass) -> bool {
        let widened = self.widened(class);
        self.count(widened) > self.count(class)
    }

    /// Narrows `class` to what an instruction accepts for `vreg`. None if that is unknown or nothing.
    pub fn constrain(
        &mut self,
        func: &Function<'_>,
        inst: Inst,
        vreg: VReg,
        mut class: RegClass,
    ) -> Option<RegClass> {
        let opcode = func.opcode(inst);
        if opcode.is_inline_asm() || opcode.name().is_empty() {
            return None;
        }
        let (aligned, wave32) = (self.target.needs_aligned_vgprs(), self.target.wave_size == 32);
        for (index, operand) in func.operands(inst).iter().enumerate() {
            let Some(reg) = operand.reg().filter(|reg| reg.vreg() == Some(vreg)) else { continue };
            let info = opcode.operands().get(index).filter(|_| !reg.is_implicit());
            match info.and_then(|info| info.class(aligned, wave32)) {
                Some(wanted) => {
                    let known = self.constrained.entry((class, wanted, reg.sub));
                    class = (*known.or_insert_with(|| class.matching_superclass(wanted, reg.sub)))?;
                }
                // A later release's operand list may be longer than ours, and AGPRs have no halves.
                None if !(reg.is_implicit()
                    || func.as_copy(inst).is_some()
                    || opcode.is_meta()) =>
                {
                    return None;
                }
                None if reg.sub.count == 1 => return None,
                None => {}
            }
        }
        Some(class)
    }
}
