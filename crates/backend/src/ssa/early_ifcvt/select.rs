//! The instructions that choose between two values as a branch would have.
//!
//! Every choice goes through SCC. A branch on VCC asks whether any thread's bit is set, so VCC itself would be the
//! wrong mask for a vector select.

use ir::{Function, Inst, Operand, RegFlags, RegOperand, VReg};
use target::isa::{Bank, Op, PhysReg, RegClass, SubReg};

/// SCC or VCC, as a branch reads it.
#[derive(Clone, Copy)]
pub struct Condition {
    is_vcc: bool,
    /// `UNDEF`, or none.
    flags: RegFlags,
}

impl Condition {
    /// With whether the branch is taken when it is set.
    pub fn of(func: &Function<'_>, branch: Inst) -> Option<(Self, bool)> {
        let (is_vcc, taken_if_set) = match func.op(branch) {
            Op::S_CBRANCH_SCC0 => (false, false),
            Op::S_CBRANCH_SCC1 => (false, true),
            Op::S_CBRANCH_VCCZ => (true, false),
            Op::S_CBRANCH_VCCNZ => (true, true),
            _ => return None,
        };
        Some((
            Self { is_vcc, flags: func.regs(branch).next()?.flags & RegFlags::UNDEF },
            taken_if_set,
        ))
    }
}

pub struct Selects {
    condition: Condition,
    wave32: bool,
    arms_write_scc: bool,
    /// What runs before the arms, and after them.
    before: Vec<Inst>,
    after: Vec<Inst>,
    /// All ones if the condition is set, else zero.
    mask: Option<VReg>,
    is_in_scc_before: bool,
    is_in_scc_after: bool,
}

fn class(name: &str) -> RegClass {
    RegClass::named(name).unwrap_or_else(|| panic!("the class table has no {name}"))
}

impl Selects {
    pub fn new(func: &Function<'_>, condition: Condition, arms: &[Inst], wave32: bool) -> Self {
        Self {
            condition,
            wave32,
            arms_write_scc: arms.iter().any(|&inst| func.modifies_phys(inst, PhysReg::SCC)),
            before: Vec::new(),
            after: Vec::new(),
            mask: None,
            is_in_scc_before: !condition.is_vcc,
            is_in_scc_after: false,
        }
    }

    /// The instructions that a select takes, at most. None if there is no select for these registers.
    pub fn cost(func: &Function<'_>, result: VReg, inputs: [RegOperand; 2]) -> Option<u32> {
        let to = &func.vregs[result];
        let lanes = to.lanes.0.count_ones();
        // `vreg_1` is a lane mask that has no width yet.
        let has_width =
            |vreg: VReg| func.vregs[vreg].class.is_some_and(|class| class.name() != "vreg_1");
        let fits = |input: RegOperand| {
            input.vreg().filter(|&vreg| has_width(vreg)).map(|vreg| &func.vregs[vreg]).is_some_and(
                |from| {
                    input.sub.lanes(from.lanes).0.count_ones() == lanes
                        && (to.bank != Bank::Sgpr || from.bank == Bank::Sgpr)
                },
            )
        };
        (has_width(result)
            && to.bank != Bank::Agpr
            && lanes.is_multiple_of(2)
            && inputs.into_iter().all(fits))
        .then_some(lanes / 2)
    }

    /// Everything in order, with the arms' instructions in their place.
    pub fn around(self, arms: &[Inst]) -> Vec<Inst> {
        [&self.before, arms, &self.after].concat()
    }

    pub fn copy(&mut self, func: &mut Function<'_>, result: VReg, source: RegOperand) {
        self.after.push(func.build_inst(Op::COPY.opcode(), &[Operand::def(result), source.into()]));
    }

    /// `result` becomes the first input if the condition is set, else the second.
    pub fn select(&mut self, func: &mut Function<'_>, result: VReg, inputs: [RegOperand; 2]) {
        let (is_scalar, dwords) =
            (func.vregs[result].bank == Bank::Sgpr, func.vregs[result].lanes.dwords());
        let is_whole_pair =
            is_scalar && dwords == 2 && inputs.iter().all(|input| input.sub.is_whole());
        let piece = class(if is_whole_pair {
            "sreg_64"
        } else if is_scalar {
            "sreg_32"
        } else {
            "vgpr_32"
        });
        if dwords == 1 || is_whole_pair {
            if func.vregs[result].class.is_some_and(|own| piece.has_subclass(own)) {
                return self.select_piece(func, result, inputs);
            }
            let selected = func.create_vreg(piece);
            self.select_piece(func, selected, inputs);
            return self.copy(func, result, RegOperand::new(selected, RegFlags::empty()));
        }
        let mut sequence = vec![Operand::def(result)];
        for index in (0..dwords).map(|dword| SubReg::dwords(dword, 1)) {
            let selected = func.create_vreg(piece);
            self.select_piece(
                func,
                selected,
                inputs.map(|input| input.with_sub(input.sub.compose(index))),
            );
            sequence.extend([Operand::use_of(selected), Operand::SubRegIndex(index)]);
        }
        self.after.push(func.build_inst(Op::REG_SEQUENCE.opcode(), &sequence));
    }

    fn select_piece(&mut self, func: &mut Function<'_>, result: VReg, inputs: [RegOperand; 2]) {
        let select = if func.vregs[result].bank == Bank::Sgpr {
            self.restore_scc(func);
            let op = if func.vregs[result].lanes.dwords() == 2 {
                Op::S_CSELECT_B64
            } else {
                Op::S_CSELECT_B32
            };
            self.scalar_select(func, op, result, inputs.map(Operand::from))
        } else {
            let ([if_set, if_clear], plain) =
                (inputs.map(|input| self.in_vgpr(func, input)), Operand::Imm(0));
            let operands = [
                Operand::def(result),
                plain,
                if_clear,
                plain,
                if_set,
                Operand::use_of(self.mask(func)),
            ];
            func.build_inst(Op::V_CNDMASK_B32_e64.opcode(), &operands)
        };
        self.after.push(select);
    }

    fn scalar_select(
        &self,
        func: &mut Function<'_>,
        op: Op,
        result: VReg,
        inputs: [Operand; 2],
    ) -> Inst {
        let select = func.build_inst(op.opcode(), &[Operand::def(result), inputs[0], inputs[1]]);
        let is_undef = !self.condition.is_vcc && self.condition.flags.contains(RegFlags::UNDEF);
        let scc = func.regs_mut(select).filter(|reg| reg.is_implicit());
        scc.for_each(|reg| reg.flags.set(RegFlags::UNDEF, is_undef));
        select
    }

    /// The mask takes up the constant bus, and the select cannot read AGPRs.
    fn in_vgpr(&mut self, func: &mut Function<'_>, input: RegOperand) -> Operand {
        if input.vreg().is_some_and(|vreg| func.vregs[vreg].bank == Bank::Vgpr) {
            return input.into();
        }
        let copy = func.create_vreg(class("vgpr_32"));
        self.copy(func, copy, input);
        Operand::use_of(copy)
    }

    fn new_mask(&self, func: &mut Function<'_>) -> VReg {
        func.create_vreg(class(if self.wave32 { "sreg_32_xm0_xexec" } else { "sreg_64_xexec" }))
    }

    /// An instruction that sets SCC if a lane mask has any bit set.
    fn test(&self, func: &mut Function<'_>, mask: RegOperand) -> Inst {
        let unused = RegOperand::new(self.new_mask(func), RegFlags::DEF | RegFlags::DEAD);
        let opcode = Op::opcode(if self.wave32 { Op::S_AND_B32 } else { Op::S_AND_B64 });
        func.build_inst(opcode, &[unused.into(), mask.into(), Operand::Imm(-1)])
    }

    /// Has the condition in SCC before the arms.
    fn load_scc(&mut self, func: &mut Function<'_>) {
        if !std::mem::replace(&mut self.is_in_scc_before, true) {
            let vcc = if self.wave32 { PhysReg::VCC_LO } else { PhysReg::VCC };
            self.before.push(self.test(func, RegOperand::new(vcc, self.condition.flags)));
        }
    }

    /// Has the condition in SCC after the arms.
    fn restore_scc(&mut self, func: &mut Function<'_>) {
        self.load_scc(func);
        if self.arms_write_scc && !std::mem::replace(&mut self.is_in_scc_after, true) {
            let mask = self.mask(func);
            self.after.push(self.test(func, RegOperand::new(mask, RegFlags::empty())));
        }
    }

    fn mask(&mut self, func: &mut Function<'_>) -> VReg {
        self.mask.unwrap_or_else(|| {
            self.load_scc(func);
            let (mask, op) = (
                self.new_mask(func),
                if self.wave32 { Op::S_CSELECT_B32 } else { Op::S_CSELECT_B64 },
            );
            self.before.push(self.scalar_select(func, op, mask, [-1, 0].map(Operand::Imm)));
            *self.mask.insert(mask)
        })
    }
}
