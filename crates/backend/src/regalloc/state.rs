//! What every part of the allocator works on: the code, each register's live interval, and who has which register.
//!
//! In LLVM these are the `MachineFunction`, `LiveIntervals`, `VirtRegMap` and `LiveRegMatrix`. Eviction, splitting and
//! spilling each keep their own state beside it. A range's segments change only while it has no register, so the
//! matrix always agrees with the intervals.

use std::cell::OnceCell;

use cranelift_entity::{EntityRef, PrimaryMap};
use ir::{Function, Inst, Operand, Reg, RegFlags, RegOperand, VReg};
use model::{Deadline, Result};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use target::Target;
use target::isa::{Bank, LaneMask, Op, PhysReg, RegClass, RegSet, SubReg};

use super::interval::{Access, LiveInterval, LiveIntervalCalc};
use super::matrix::{Calls, LiveRegMatrix};
use super::program::{Kind, Node, Program};
use super::queue::Queue;
use super::registers::{RegisterClassInfo, is_allocatable};
use super::slot::SlotIndex;
use super::values::{Value, Values};
use crate::Context;

/// What is left to try for a range. It only moves forward, which is why allocation ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    New,
    /// Assignment and eviction.
    Assign,
    Split,
    /// Only a split that is sure to make progress.
    Split2,
    Spill,
    /// It serves one instruction and cannot be made shorter.
    Done,
    /// Other ranges have taken its place. An original keeps its interval, which describes the values.
    Replaced,
}

pub struct VirtReg {
    pub interval: LiveInterval,
    pub class: RegClass,
    pub stage: Stage,
    pub phys: Option<PhysReg>,
    /// The input's register that this is a piece of. Pieces of one original are siblings.
    pub original: VReg,
    /// How many splits lie between the original and this.
    pub generation: u8,
    /// The original is accessed by sub-register.
    pub has_parts: bool,
    /// The cost of spilling it, for its length. NaN until it is needed.
    pub weight: f32,
    /// Best first.
    pub hints: SmallVec<[Reg; 2]>,
    pub only_def: Option<Node>,
    pub values: OnceCell<Box<Values>>,
}

impl VirtReg {
    pub fn new(class: RegClass, original: VReg) -> Self {
        Self {
            interval: LiveInterval::default(),
            class,
            stage: Stage::New,
            phys: None,
            original,
            generation: 0,
            has_parts: false,
            weight: f32::NAN,
            hints: SmallVec::new(),
            only_def: None,
            values: OnceCell::new(),
        }
    }

    pub fn lanes(&self) -> LaneMask {
        LaneMask::first(self.class.lanes())
    }

    pub fn is_scalar(&self) -> bool {
        self.class.bank() == Bank::Sgpr
    }

    pub fn is_in_use(&self) -> bool {
        self.stage != Stage::Replaced && !self.interval.accesses.is_empty()
    }

    pub fn values(&self, program: &Program) -> &Values {
        self.values.get_or_init(|| Box::new(Values::new(program, &self.interval)))
    }
}

/// An allocation in progress.
pub struct Allocation<'a, 's> {
    /// Its operands name the entries of `ranges`, which soon outnumber its own table of virtual registers.
    pub func: &'a mut Function<'s>,
    pub target: Target,
    pub deadline: Deadline,
    pub program: Program,
    pub builder: LiveIntervalCalc,
    pub ranges: PrimaryMap<VReg, VirtReg>,
    pub registers: RegisterClassInfo,
    pub matrix: LiveRegMatrix,
    /// The registers that some instruction writes by name.
    pub written: RegSet,
    /// Whether it is the SGPRs' turn.
    pub scalar: bool,
    pub queue: Queue,
    pub all_weighed: bool,
    /// A 16-bit range and a 32-bit one that are copied to each other.
    pub half_hints: FxHashMap<VReg, VReg>,
    /// Each instruction that computes a value again, and the one that it repeats.
    pub repeats: Vec<(Inst, Inst)>,
}

impl<'a, 's> Allocation<'a, 's> {
    /// `classes` has an entry for each virtual register.
    pub fn new(
        func: &'a mut Function<'s>,
        context: &Context<'_>,
        classes: Vec<RegClass>,
    ) -> Result<Self> {
        let program = Program::new(func);
        let mut builder = LiveIntervalCalc::new(&program);
        let ranges = classes.into_iter().enumerate();
        let mut scan = Scan {
            ranges: ranges.map(|(index, class)| VirtReg::new(class, VReg::new(index))).collect(),
            fixed: vec![None; PhysReg::UNITS / 2],
            calls: Vec::new(),
            written: RegSet::default(),
            has_halves: false,
        };
        program.nodes.keys().for_each(|node| scan.node(func, &program, node));
        for interval in scan.fixed.iter_mut().flatten() {
            context.deadline.check()?;
            builder.build(&program, interval);
        }
        let mut alloc = Self {
            registers: RegisterClassInfo::new(func, context),
            func,
            target: context.target,
            deadline: context.deadline,
            program,
            builder,
            ranges: scan.ranges,
            matrix: LiveRegMatrix::new(scan.has_halves, scan.fixed, scan.calls),
            written: scan.written,
            scalar: true,
            queue: Queue::default(),
            all_weighed: false,
            half_hints: FxHashMap::default(),
            repeats: Vec::new(),
        };
        for vreg in alloc.ranges.keys() {
            if vreg.index() % 1024 == 0 {
                context.deadline.check()?;
            }
            alloc.rebuild(vreg);
        }
        Ok(alloc)
    }

    /// Brings an unassigned range's interval into line with its accesses.
    pub fn rebuild(&mut self, vreg: VReg) {
        let range = &mut self.ranges[vreg];
        self.builder.build(&self.program, &mut range.interval);
        let mut defs = range.interval.accesses.iter().filter(|access| access.writes());
        range.only_def = defs.next().filter(|_| defs.next().is_none()).map(|access| access.node);
        range.values.take();
    }

    pub fn assign(&mut self, vreg: VReg, reg: PhysReg) {
        self.matrix.assign(vreg, &self.ranges[vreg].interval, reg);
        self.ranges[vreg].phys = Some(reg);
    }

    pub fn unassign(&mut self, vreg: VReg) -> Option<PhysReg> {
        let reg = self.ranges[vreg].phys.take()?;
        self.matrix.unassign(&self.ranges[vreg].interval, reg);
        Some(reg)
    }

    pub fn resolve(&self, reg: Reg) -> Option<PhysReg> {
        match reg {
            Reg::Phys(reg) => Some(reg),
            Reg::Virt(vreg) if self.ranges[vreg].is_scalar() != self.scalar => None,
            Reg::Virt(vreg) => self.ranges[vreg].phys,
            Reg::None => None,
        }
    }

    pub fn value_at(&self, vreg: VReg, point: SlotIndex) -> Option<Value> {
        let range = &self.ranges[vreg];
        match range.only_def {
            Some(def) if self.program.dominates(def, point) => Some(Value::Def(def)),
            _ => range.values(&self.program).at(&self.program, point),
        }
    }

    /// The ranges that a node names.
    pub fn named_by(&self, node: Node) -> SmallVec<[VReg; 4]> {
        match self.program.nodes[node].kind {
            Kind::Copy { to, from, .. } => [to, from].into_iter().collect(),
            Kind::Store { from: vreg, .. } | Kind::Load { to: vreg, .. } => {
                [vreg].into_iter().collect()
            }
            Kind::Code => {
                let insts = self
                    .program
                    .insts(node)
                    .iter()
                    .filter(|&&inst| self.func.affects_liveness(inst));
                insts.flat_map(|&inst| self.func.regs(inst).filter_map(RegOperand::vreg)).collect()
            }
            Kind::Label | Kind::Erased => SmallVec::new(),
        }
    }

    /// The destination and source of a copy or a handoff.
    #[inline]
    pub fn as_copy(&self, node: Node) -> Option<(RegOperand, RegOperand)> {
        match self.program.nodes[node].kind {
            Kind::Copy { to, from, lanes } => {
                let (offset, count) = (lanes.0.trailing_zeros() as u8, lanes.0.count_ones() as u8);
                let is_whole = lanes == self.ranges[to].lanes();
                let sub = if is_whole { SubReg::WHOLE } else { SubReg { offset, count } };
                let side = |vreg, flags| RegOperand::new(vreg, flags).with_sub(sub);
                Some((side(to, RegFlags::DEF), side(from, RegFlags::empty())))
            }
            Kind::Code if self.program.nodes[node].may_copy => {
                let inst = self.program.only_inst(self.func, node)?;
                let opcode = self.func.opcode(inst);
                match self.func.operands(inst) {
                    [Operand::Reg(to), Operand::Reg(from), ..]
                        if (opcode.op() == Op::COPY || opcode.is_handoff()) && to.is_def() =>
                    {
                        Some((*to, *from))
                    }
                    _ => None,
                }
            }
            _ => None,
        }
    }

    /// The other side of a copy between the whole of `vreg` and the whole of another register.
    pub fn full_copy_partner(&self, node: Node, vreg: VReg) -> Option<Reg> {
        let (to, from) = self.as_copy(node)?;
        let other =
            [(to, from), (from, to)].into_iter().find(|each| each.0.vreg() == Some(vreg))?.1;
        (to.sub.is_whole() && from.sub.is_whole()).then_some(other.reg)
    }

    /// Each register that the whole of `vreg` is copied to or from, and how often.
    pub fn copy_partners(&self, vreg: VReg) -> impl Iterator<Item = (Reg, f64)> + '_ {
        self.ranges[vreg].interval.accesses.iter().filter_map(move |access| {
            let other = self.full_copy_partner(access.node, vreg)?;
            (other != Reg::Virt(vreg))
                .then(|| (other, self.program.block_of(access.node).frequency))
        })
    }

    /// A `COPY` between two ranges with nothing more to it, which may become a load or a store.
    pub fn is_plain_copy(&self, node: Node) -> bool {
        match self.program.nodes[node].kind {
            Kind::Copy { .. } => true,
            Kind::Code => self.program.only_inst(self.func, node).is_some_and(|inst| {
                self.func.operands(inst).len() == 2
                    && self.func.as_copy(inst).is_some_and(|(to, from)| {
                        to.is_def() && from.is_use() && to.vreg().and(from.vreg()).is_some()
                    })
            }),
            _ => false,
        }
    }

    pub fn is_implicit_def(&self, node: Node) -> bool {
        self.program.nodes[node].kind == Kind::Code
            && self
                .program
                .only_inst(self.func, node)
                .is_some_and(|inst| self.func.op(inst) == Op::IMPLICIT_DEF)
    }
}

/// One walk over the code, which gathers every register's accesses.
struct Scan {
    ranges: PrimaryMap<VReg, VirtReg>,
    fixed: Vec<Option<Box<LiveInterval>>>,
    calls: Vec<Calls>,
    written: RegSet,
    has_halves: bool,
}

impl Scan {
    fn node(&mut self, func: &Function<'_>, program: &Program, node: Node) {
        if program.nodes[node].kind == Kind::Label {
            return self.label(func, program, node);
        }
        for &inst in program.insts(node).iter().filter(|&&inst| func.affects_liveness(inst)) {
            // A bundle's members run in turn, so no result may take the register of a later member's operand.
            let early = func.is_bundled(inst);
            func.regs(inst)
                .filter(|reg| reg.is_use())
                .for_each(|reg| self.operand(node, reg, early));
            func.defs(inst).for_each(|reg| self.operand(node, reg, early));
            if let Some(preserved) = func.preserved(inst) {
                let slot = program.slot(node).reg();
                match self.calls.iter_mut().find(|calls| calls.preserved == *preserved) {
                    Some(calls) => calls.slots.push(slot),
                    None => {
                        self.calls.push(Calls { preserved: preserved.clone(), slots: vec![slot] })
                    }
                }
            }
        }
    }

    /// A block's live-in registers count as read and written at its label.
    fn label(&mut self, func: &Function<'_>, program: &Program, node: Node) {
        let Some(info) = program.blocks.get(program.nodes[node].block as usize) else { return };
        let arguments =
            func.liveins.iter().map(|each| each.0).filter(|_| info.block == func.entry());
        for reg in func.blocks[info.block].liveins.iter().map(|each| each.0).chain(arguments) {
            for flags in [RegFlags::empty(), RegFlags::DEF] {
                self.physical(node, reg, RegOperand::new(reg, flags), false);
            }
        }
    }

    #[inline(always)]
    fn operand(&mut self, node: Node, operand: RegOperand, early: bool) {
        match operand.reg {
            Reg::Virt(vreg) => {
                let range = &mut self.ranges[vreg];
                let (all, lanes) = (range.lanes(), operand.sub.lanes(range.lanes()));
                range.has_parts |= !operand.sub.is_whole();
                self.has_halves |= all.0 == 1 || (operand.sub.count | operand.sub.offset) & 1 != 0;
                let resets = lanes == all || operand.is_undef();
                record(&mut range.interval, node, operand, lanes, resets, early);
            }
            Reg::Phys(PhysReg::EXEC | PhysReg::MODE) if operand.is_use() => {}
            Reg::Phys(reg) => {
                if operand.is_def() {
                    self.written.insert(reg);
                }
                self.physical(node, reg, operand, early);
            }
            Reg::None => {}
        }
    }

    fn physical(&mut self, node: Node, reg: PhysReg, operand: RegOperand, early: bool) {
        if !is_allocatable(reg) {
            return;
        }
        for dword in reg.dword_units() {
            let lanes = if reg.count == 1 { LaneMask(1 << (reg.first % 2)) } else { LaneMask(3) };
            record(self.fixed[dword].get_or_insert_default(), node, operand, lanes, false, early);
        }
    }
}

#[inline(always)]
fn record(
    interval: &mut LiveInterval,
    node: Node,
    operand: RegOperand,
    lanes: LaneMask,
    resets: bool,
    early: bool,
) {
    let with_operand = |mut access: Access| {
        if operand.is_def() {
            access.written |= lanes;
            access.resets |= resets;
            access.early |= early || operand.is_early_clobber();
        } else if operand.reads() {
            access.read |= lanes & !access.written;
        }
        access
    };
    match interval.accesses.last_mut() {
        Some(last) if last.node == node => *last = with_operand(*last),
        _ => interval.accesses.push(with_operand(Access::reading(node, LaneMask::NONE))),
    }
}
