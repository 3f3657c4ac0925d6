//! LLVM's running estimate of pressure in a loop. It is rough, as it sees no value that is only live through,
//! but it is what decides which instructions the compiler hoists.

use ir::{Function, Inst, RegOperand, VReg};
use rustc_hash::FxHashSet;
use target::RegisterCounts;
use target::isa::{Op, PressureSet};

use crate::support::DefUse;

/// A change in each `PressureSet`.
#[derive(Clone, Copy, Default)]
pub struct Cost([i64; 3]);

impl Cost {
    /// What it adds to the whole loop if the instruction runs before it: its results, less the values that it ends.
    pub fn of_hoisting(func: &Function<'_>, index: &DefUse, inst: Inst) -> Self {
        Self::sum(
            func,
            inst,
            |vreg, reg| if reg.is_def() { 1 } else { -i64::from(ends(index, vreg, reg)) },
        )
    }

    /// LLVM looks only at the operands in the opcode's description, so at few of a PHI's or `REG_SEQUENCE`'s.
    fn sum(func: &Function<'_>, inst: Inst, mut sign: impl FnMut(VReg, RegOperand) -> i64) -> Self {
        let mut cost = Self::default();
        let described =
            if func.op(inst) == Op::IMPLICIT_DEF { 0 } else { func.opcode(inst).operands().len() };
        for reg in func.operands(inst).iter().take(described).filter_map(|operand| operand.reg()) {
            if let Some(vreg) = reg.vreg().filter(|_| !reg.is_implicit())
                && let Some((set, weight)) =
                    func.vregs[vreg].class.and_then(|class| class.pressure())
            {
                cost.0[set as usize] += sign(vreg, reg) * i64::from(weight);
            }
        }
        cost
    }

    pub fn raises_pressure(self) -> bool {
        self.0.iter().any(|&change| change > 0)
    }
}

fn ends(index: &DefUse, vreg: VReg, reg: RegOperand) -> bool {
    index.is_killed(reg) || index.use_count(vreg) == 1
}

pub struct Estimate {
    limits: [i64; 3],
    seen: FxHashSet<VReg>,
    current: [i64; 3],
    /// For each open block, the highest pressure at its start or that of an earlier one, less `hoisted`.
    peaks: Vec<[i64; 3]>,
    hoisted: [i64; 3],
}

impl Estimate {
    pub fn new(limit: RegisterCounts) -> Self {
        let mut limits = [i64::from(limit.vgprs); 3];
        limits[PressureSet::Sgpr as usize] = limit.sgprs.into();
        Self {
            limits,
            seen: FxHashSet::default(),
            current: [0; 3],
            peaks: Vec::new(),
            hoisted: [0; 3],
        }
    }

    pub fn reset(&mut self) {
        *self = Self { seen: FxHashSet::default(), current: [0; 3], peaks: Vec::new(), ..*self };
    }

    /// Moves past an instruction. Before the loop, a value that is met first in a use is taken to be live into it.
    pub fn step(&mut self, func: &Function<'_>, index: &DefUse, inst: Inst, before_loop: bool) {
        let cost = Cost::sum(func, inst, |vreg, reg| {
            match (self.seen.insert(vreg), ends(index, vreg, reg)) {
                _ if reg.is_def() => 1,
                (true, false) => before_loop.into(),
                (false, true) => -1,
                _ => 0,
            }
        });
        self.current = std::array::from_fn(|set| (self.current[set] + cost.0[set]).max(0));
    }

    pub fn enter_block(&mut self) {
        let earlier = self.peaks.last().copied().unwrap_or([i64::MIN; 3]);
        self.peaks.push(std::array::from_fn(|set| {
            earlier[set].max(self.current[set] - self.hoisted[set])
        }));
    }

    pub fn leave_block(&mut self) {
        self.peaks.pop();
    }

    pub fn add_throughout(&mut self, cost: Cost) {
        self.hoisted = std::array::from_fn(|set| self.hoisted[set] + cost.0[set]);
    }

    pub fn has_room_for(&self, cost: Cost) -> bool {
        self.peaks.last().is_none_or(|peak| {
            (0..3).all(|set| {
                cost.0[set] <= 0 || peak[set] + self.hoisted[set] + cost.0[set] < self.limits[set]
            })
        })
    }
}
