//! Register pressure at each instruction, as LLVM's `amdgpu-print-rp` counts it.
//!
//! At an instruction, each bank's figure is the larger of what is live after it plus all that it defines, and what
//! is live before it plus its early-clobber definitions.
//!
//! Each block is walked back from what is live at its end, as by LLVM's `GCNUpwardRPTracker`, with a running count
//! for each bank. Only the dwords of a tuple that have a live lane count. A function is counted in its virtual
//! registers, or if it has none, in its physical ones, which LLVM's tracker does not do.

use cranelift_entity::EntityRef;
use ir::{Block, Function, Inst, Reg, VReg};
use model::{Deadline, Pressure, Result};
use target::isa::{Bank, LaneMask};

use super::phys_liveness::PhysLiveness;
use super::phys_pressure::LiveUnits;
use super::{Cfg, Liveness};

/// Dwords, indexed by `Bank`.
pub(super) type Counts = [u32; 4];

fn add(a: Counts, b: Counts) -> Counts {
    std::array::from_fn(|bank| a[bank] + b[bank])
}

/// LLVM takes the larger figure for VGPR and AV classes apart, and only then adds them.
pub(super) fn larger(a: Counts, b: Counts) -> Pressure {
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
        let vregs = func.vregs.len();
        Self {
            lanes: vec![LaneMask::NONE; vregs],
            members: Vec::with_capacity(vregs),
            counts: [0; 4],
        }
    }

    /// `live` has no register twice.
    pub fn reset(&mut self, func: &Function<'_>, live: impl Iterator<Item = (VReg, LaneMask)>) {
        self.members.drain(..).for_each(|vreg| self.lanes[vreg.index()] = LaneMask::NONE);
        self.counts = [0; 4];
        self.members.extend(live.map(|(vreg, lanes)| {
            self.lanes[vreg.index()] = lanes;
            self.counts[func.vregs[vreg].bank as usize] += lanes.dwords();
            vreg
        }));
    }

    pub fn get(&self, vreg: VReg) -> LaneMask {
        self.lanes[vreg.index()]
    }

    #[inline]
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
    #[inline(always)]
    pub fn step_back(&mut self, func: &Function<'_>, liveness: &Liveness, inst: Inst) -> Pressure {
        if !func.affects_liveness(inst) {
            return larger(self.counts, self.counts);
        }
        let (mut after, mut early) = (self.counts, [0; 4]);
        for (vreg, lanes, reg) in func.vreg_defs(inst) {
            let bank = func.vregs[vreg].bank as usize;
            let counted = self.counts[bank];
            self.set(func, vreg, self.get(vreg) & !lanes);
            after[bank] = after[bank] + lanes.dwords() + self.counts[bank] - counted;
            if reg.is_early_clobber() {
                early[bank] += lanes.dwords();
            }
        }
        if !func.opcode(inst).is_phi() {
            for (vreg, lanes, _) in func.vreg_reads(inst) {
                if !self.get(vreg).covers(lanes) {
                    self.set(func, vreg, self.get(vreg) | liveness.lanes_read(inst, vreg, lanes));
                }
            }
        }
        larger(after, add(self.counts, early))
    }
}

enum Registers {
    Virtual(Liveness),
    Physical(PhysLiveness),
}

fn has_vregs(func: &Function<'_>) -> bool {
    let names_one = |inst| func.affects_liveness(inst) && func.vreg_operands(inst).next().is_some();
    !func.vregs.is_empty() && func.all_insts().any(names_one)
}

impl Registers {
    fn new(func: &Function<'_>, cfg: &Cfg, deadline: Deadline) -> Result<Self> {
        if has_vregs(func) {
            Liveness::new(func, cfg, deadline).map(Self::Virtual)
        } else {
            PhysLiveness::new(func, cfg, deadline).map(Self::Physical)
        }
    }

    fn into_liveness(self) -> Option<Liveness> {
        if let Self::Virtual(liveness) = self { Some(liveness) } else { None }
    }

    /// Visits each instruction with the pressure at it, and returns the peak.
    fn walk(&self, func: &Function<'_>, mut visit: impl FnMut(Inst, Pressure)) -> Pressure {
        let mut peak = Pressure::default();
        let mut visit = |inst, pressure| {
            peak = peak.max(pressure);
            visit(inst, pressure);
        };
        match self {
            Self::Virtual(liveness) => {
                let mut live = LiveLanes::new(func);
                for &block in &func.layout {
                    live.reset(func, liveness.live_out(block));
                    for &inst in func.blocks[block].insts.iter().rev() {
                        visit(inst, live.step_back(func, liveness, inst));
                    }
                }
            }
            Self::Physical(liveness) => {
                for &block in &func.layout {
                    let mut live = LiveUnits::at_end(liveness, block);
                    for &inst in func.blocks[block].insts.iter().rev() {
                        visit(inst, live.step_back(liveness, inst));
                    }
                }
            }
        }
        peak
    }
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
        let registers = Registers::new(func, cfg, deadline)?;
        let mut points = vec![Pressure::default(); func.insts.len()];
        let peak = registers.walk(func, |inst, pressure| points[inst.index()] = pressure);
        Ok(Self { registers, points, peak })
    }

    /// The peak alone, and the liveness of any virtual registers. `known` saves computing that.
    pub fn peak(
        func: &Function<'_>,
        known: Option<Liveness>,
        deadline: Deadline,
    ) -> Result<(Pressure, Option<Liveness>)> {
        let registers = match known.filter(|_| has_vregs(func)) {
            Some(liveness) => Registers::Virtual(liveness),
            None => Registers::new(func, &Cfg::new(func), deadline)?,
        };
        Ok((registers.walk(func, |_, _| {}), registers.into_liveness()))
    }

    pub fn into_liveness(self) -> Option<Liveness> {
        self.registers.into_liveness()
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
        let insts = &func.blocks[block].insts;
        let from = insts.iter().position(|&each| Some(each) == inst).unwrap_or(insts.len());
        let passed = insts[from..].iter().rev();
        match &self.registers {
            Registers::Virtual(liveness) => {
                let mut live = LiveLanes::new(func);
                live.reset(func, liveness.live_out(block));
                passed.for_each(|&each| _ = live.step_back(func, liveness, each));
                live.live().into_iter().map(|(vreg, lanes)| (vreg.into(), lanes)).collect()
            }
            Registers::Physical(liveness) => {
                let mut live = LiveUnits::at_end(liveness, block);
                passed.for_each(|&each| _ = live.step_back(liveness, each));
                live.units.dwords().map(|reg| (reg.into(), LaneMask::first(2))).collect()
            }
        }
    }
}
