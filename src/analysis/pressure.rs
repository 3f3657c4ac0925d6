//! Register pressure at each instruction, as LLVM's `amdgpu-print-rp` counts it.
//!
//! At an instruction, each bank's figure is the larger of what is live after it plus all that it defines, and what
//! is live before it plus its early-clobber definitions.

use cranelift_entity::EntityRef;
use serde::{Deserialize, Serialize};

use super::{Cfg, Liveness, PhysLiveness};
use crate::deadline::Deadline;
use crate::error::Result;
use crate::mir::{Block, Function, Inst, Reg, VReg};
use crate::target::isa::{Bank, LaneMask, PhysReg};

/// Live 32-bit registers. AV classes count as `vgpr`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "service", derive(utoipa::ToSchema))]
pub struct Pressure {
    pub sgpr: u32,
    pub vgpr: u32,
    pub agpr: u32,
}

impl Pressure {
    pub fn max(self, other: Self) -> Self {
        Self {
            sgpr: self.sgpr.max(other.sgpr),
            vgpr: self.vgpr.max(other.vgpr),
            agpr: self.agpr.max(other.agpr),
        }
    }
}

/// Dwords, indexed by `Bank`.
type Counts = [u32; 4];

fn add(a: Counts, b: Counts) -> Counts {
    std::array::from_fn(|bank| a[bank] + b[bank])
}

/// LLVM takes the larger figure for VGPR and AV classes apart, and only then adds them.
fn larger(a: Counts, b: Counts) -> Pressure {
    let of = |bank: Bank| a[bank as usize].max(b[bank as usize]);
    Pressure { sgpr: of(Bank::Sgpr), vgpr: of(Bank::Vgpr) + of(Bank::Av), agpr: of(Bank::Agpr) }
}

/// The live lanes of every virtual register at one point, with a running count by bank.
pub struct LiveLanes {
    lanes: Vec<LaneMask>,
    /// Every register that is live, and some that were.
    members: Vec<VReg>,
    counts: Counts,
}

impl LiveLanes {
    pub fn new(func: &Function<'_>) -> Self {
        Self { lanes: vec![LaneMask::NONE; func.vregs.len()], members: Vec::new(), counts: [0; 4] }
    }

    pub fn reset(&mut self, func: &Function<'_>, live: &[(VReg, LaneMask)]) {
        self.members.drain(..).for_each(|vreg| self.lanes[vreg.index()] = LaneMask::NONE);
        self.counts = [0; 4];
        live.iter().for_each(|&(vreg, lanes)| self.set(func, vreg, lanes));
    }

    pub fn get(&self, vreg: VReg) -> LaneMask {
        self.lanes[vreg.index()]
    }

    pub fn set(&mut self, func: &Function<'_>, vreg: VReg, lanes: LaneMask) {
        let before = std::mem::replace(&mut self.lanes[vreg.index()], lanes);
        if before != lanes {
            let count = &mut self.counts[func.vregs[vreg].bank as usize];
            *count = *count - before.dwords() + lanes.dwords();
            if before.is_empty() {
                self.members.push(vreg);
            }
        }
    }

    /// In register order.
    pub fn live(&mut self) -> Vec<(VReg, LaneMask)> {
        self.members.retain(|vreg| !self.lanes[vreg.index()].is_empty());
        self.members.sort_unstable();
        self.members.dedup();
        self.members.iter().map(|&vreg| (vreg, self.get(vreg))).collect()
    }

    /// Moves from just after `inst` to just before it, and returns the pressure at it.
    pub fn step_back(&mut self, func: &Function<'_>, liveness: &Liveness, inst: Inst) -> Pressure {
        let (mut defined, mut early) = ([0; 4], [0; 4]);
        if func.affects_liveness(inst) {
            for (vreg, lanes, reg) in func.vreg_operands(inst).filter(|(.., reg)| reg.is_def()) {
                let bank = func.vregs[vreg].bank as usize;
                defined[bank] += lanes.dwords();
                early[bank] += if reg.is_early_clobber() { lanes.dwords() } else { 0 };
                self.set(func, vreg, self.get(vreg) & !lanes);
            }
        }
        let after = add(self.counts, defined);
        if func.affects_liveness(inst) && !func.opcode(inst).is_phi() {
            for (vreg, lanes, _) in func.vreg_operands(inst).filter(|(.., reg)| reg.reads()) {
                self.set(func, vreg, self.get(vreg) | liveness.lanes_read(inst, vreg, lanes));
            }
        }
        larger(after, add(self.counts, early))
    }
}

/// The same for SGPRs, VGPRs and AGPRs.
struct LiveUnits {
    /// The live halves of each dword of the unit space.
    halves: Vec<u8>,
    counts: Counts,
}

impl LiveUnits {
    fn update(&mut self, reg: PhysReg, lanes: LaneMask, live: bool) {
        let Some((bank, _)) = reg.numbered() else { return };
        // Shifting by the register's first half lines its lanes up with the dwords.
        let mut lanes = (lanes & LaneMask::first(reg.count.into())).0 << (reg.first % 2);
        let count = &mut self.counts[bank as usize];
        for halves in &mut self.halves[reg.dword_units()] {
            let after = if live { *halves | lanes as u8 & 3 } else { *halves & !(lanes as u8 & 3) };
            *count = *count + u32::from(after != 0) - u32::from(*halves != 0);
            (*halves, lanes) = (after, lanes >> 2);
        }
    }
}

enum Registers {
    Virtual(Liveness),
    Physical(PhysLiveness),
}

/// The pressure through a function: of its virtual registers, or where it has none, of its physical ones.
pub struct PressureCurve {
    registers: Registers,
    /// The pressure at each instruction, by its index.
    points: Vec<Pressure>,
    /// Each bank's highest figure. They need not be at one instruction.
    pub peak: Pressure,
}

impl PressureCurve {
    pub fn new(func: &Function<'_>, cfg: &Cfg, deadline: Deadline) -> Result<Self> {
        let mut points = vec![Pressure::default(); func.insts.len()];
        let is_virtual = func
            .all_insts()
            .any(|inst| func.affects_liveness(inst) && func.vreg_operands(inst).next().is_some());
        let registers = if is_virtual {
            let (liveness, mut live) = (Liveness::new(func, cfg, deadline)?, LiveLanes::new(func));
            for &block in &func.layout {
                live.reset(func, liveness.live_out(block));
                func.blocks[block]
                    .insts
                    .iter()
                    .rev()
                    .for_each(|&inst| points[inst.index()] = live.step_back(func, &liveness, inst));
            }
            Registers::Virtual(liveness)
        } else {
            let liveness = PhysLiveness::new(func, cfg, deadline)?;
            for &block in &func.layout {
                walk_physical(func, &liveness, block, |inst, pressure, _| {
                    points[inst.index()] = pressure
                });
            }
            Registers::Physical(liveness)
        };
        let peak = points.iter().fold(Pressure::default(), |peak, &point| peak.max(point));
        Ok(Self { registers, points, peak })
    }

    pub fn at(&self, inst: Inst) -> Pressure {
        self.points[inst.index()]
    }

    /// None after allocation.
    pub fn liveness(&self) -> Option<&Liveness> {
        if let Registers::Virtual(liveness) = &self.registers { Some(liveness) } else { None }
    }

    /// What is live just before an instruction of `block`, or with None, at its end.
    /// Physical registers come a dword at a time.
    pub fn live_before(
        &self,
        func: &Function<'_>,
        block: Block,
        inst: Option<Inst>,
    ) -> Vec<(Reg, LaneMask)> {
        match &self.registers {
            Registers::Virtual(liveness) => {
                let (insts, mut live) = (&func.blocks[block].insts, LiveLanes::new(func));
                live.reset(func, liveness.live_out(block));
                let from = insts.iter().position(|&each| Some(each) == inst).unwrap_or(insts.len());
                insts[from..]
                    .iter()
                    .rev()
                    .for_each(|&each| _ = live.step_back(func, liveness, each));
                live.live().into_iter().map(|(vreg, lanes)| (vreg.into(), lanes)).collect()
            }
            Registers::Physical(liveness) => {
                let mut dwords: Vec<PhysReg> = liveness.live_out(block).dwords().collect();
                walk_physical(func, liveness, block, |each, _, live| {
                    if Some(each) == inst {
                        let indices = (0..).zip(&live.halves).filter(|(_, halves)| **halves != 0);
                        dwords = indices
                            .map(|(dword, _)| PhysReg { first: 2 * dword, count: 2 })
                            .collect();
                    }
                });
                dwords
                    .into_iter()
                    .filter(|reg| reg.numbered().is_some())
                    .map(|reg| (reg.into(), LaneMask::first(2)))
                    .collect()
            }
        }
    }
}

/// Visits a block's instructions, last first, with the pressure at each and what is live just before it.
fn walk_physical(
    func: &Function<'_>,
    liveness: &PhysLiveness,
    block: Block,
    mut visit: impl FnMut(Inst, Pressure, &LiveUnits),
) {
    // A use of a tuple may name parts that nothing has defined.
    let (mut defined, mut defined_at_uses) = (liveness.live_in(block), Vec::new());
    for &inst in &func.blocks[block].insts {
        defined_at_uses.extend(PhysLiveness::uses(func, inst).map(|reg| defined.lanes(reg)));
        PhysLiveness::defs(func, inst).for_each(|reg| defined.insert(reg));
    }
    let (mut live, live_out) = (
        LiveUnits { halves: vec![0; PhysReg::UNITS / 2], counts: [0; 4] },
        liveness.live_out(block),
    );
    live_out.dwords().for_each(|reg| live.update(reg, live_out.lanes(reg), true));
    for &inst in func.blocks[block].insts.iter().rev() {
        PhysLiveness::defs(func, inst).for_each(|reg| live.update(reg, LaneMask::ALL, true));
        let after = live.counts;
        PhysLiveness::defs(func, inst).for_each(|reg| live.update(reg, LaneMask::ALL, false));
        PhysLiveness::uses(func, inst)
            .rev()
            .for_each(|reg| live.update(reg, defined_at_uses.pop().unwrap_or_default(), true));
        let mut before = live.counts;
        for reg in func.regs(inst).filter(|reg| reg.is_early_clobber()).filter_map(|reg| reg.phys())
        {
            if let Some((bank, _)) = reg.numbered() {
                before[bank as usize] +=
                    reg.dword_units().filter(|&dword| live.halves[dword] == 0).count() as u32;
            }
        }
        visit(inst, larger(after, before), &live);
    }
}
