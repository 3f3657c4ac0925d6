//! Writes the allocation back: physical operands, the copies, loads and stores, and each block's live-in registers.

use cranelift_entity::EntitySet;
use ir::{Function, Inst, Operand, Reg, RegFlags, RegOperand, Symbol, VReg};
use smallvec::SmallVec;
use target::isa::{Bank, LaneMask, Op, Opcode, PhysReg, SubReg};

use super::frame::{Frame, Home};
use super::program::{Kind, Node};
use super::registers::is_allocatable;
use super::slot::SlotIndex;
use super::state::Allocation;

/// What the checker must be told about the code, and takes on trust no further than it can test.
#[derive(Default)]
pub struct Trace {
    /// Instructions of the input that are gone, but still mark their place.
    pub removed: EntitySet<Inst>,
    /// Each instruction that computes a value again, and the one that it repeats.
    pub repeats: Vec<(Inst, Inst)>,
}

impl Trace {
    pub fn sweep(&self, func: &mut Function<'_>) {
        func.blocks
            .values_mut()
            .for_each(|block| block.insts.retain(|&inst| !self.removed.contains(inst)));
    }
}

struct Rewriter<'a, 's, 'f> {
    alloc: Allocation<'a, 's>,
    frame: &'f Frame,
    stack_pointer: PhysReg,
    /// The block so far.
    insts: Vec<Inst>,
    trace: Trace,
    keeps_removed: bool,
}

/// Returns how many ranges got a register. With `keeps_removed`, `Trace::sweep` must follow.
pub fn rewrite(mut alloc: Allocation<'_, '_>, frame: &Frame, keeps_removed: bool) -> (u32, Trace) {
    let stack_pointer = alloc.func.info.stack_pointer;
    let mut rewriter = Rewriter {
        trace: Trace { repeats: std::mem::take(&mut alloc.repeats), ..Trace::default() },
        alloc,
        stack_pointer: stack_pointer.unwrap_or(PhysReg::tuple(Bank::Sgpr, 32, 1)),
        insts: Vec::new(),
        frame,
        keeps_removed,
    };
    (0..rewriter.alloc.program.blocks.len() as u32).for_each(|block| rewriter.block(block));
    rewriter.add_liveins();
    let assigned = rewriter.alloc.ranges.values().filter(|range| range.phys.is_some());
    (assigned.count() as u32, rewriter.trace)
}

impl Rewriter<'_, '_, '_> {
    fn block(&mut self, index: u32) {
        let info = self.alloc.program.block(index);
        let (block, mut node, end) = (info.block, info.label, info.end);
        self.insts = std::mem::take(&mut self.alloc.func.blocks[block].insts);
        self.insts.clear();
        if index == 0 {
            self.frame.saved().for_each(|(reg, home)| self.transfer(reg, RegFlags::empty(), home));
        }
        while self.alloc.program.slot(node) < end {
            self.node(node);
            node = self.alloc.program.next(node);
        }
        let func = &mut *self.alloc.func;
        let is_ordinary =
            |&inst: &Inst| !func.opcode(inst).is_terminator() && !func.opcode(inst).is_debug();
        let first_terminator = self.insts.iter().rposition(is_ordinary).map_or(0, |last| last + 1);
        for &inst in &self.insts[..first_terminator] {
            if let Some(ordinary) = func
                .opcode(inst)
                .is_terminator()
                .then(|| func.opcode(inst).without_term())
                .flatten()
            {
                func.insts[inst].opcode = ordinary;
            }
        }
        // A block that may also go on elsewhere has no place for the restores.
        if func.blocks[block].successors.is_empty() {
            self.restore_before_return(first_terminator);
        }
        self.alloc.func.blocks[block].insts = std::mem::take(&mut self.insts);
    }

    fn restore_before_return(&mut self, first_terminator: usize) {
        let func = &*self.alloc.func;
        let returns =
            |inst: &&Inst| func.opcode(**inst).is_return() && !func.opcode(**inst).ends_program();
        let Some(&exit) = self.insts[first_terminator..].iter().find(returns) else { return };
        let terminators = self.insts.split_off(first_terminator);
        for (reg, home) in self.frame.saved().rev() {
            if !self.alloc.func.reads_phys(exit, reg) {
                self.transfer(reg, RegFlags::DEF, home);
            }
        }
        self.insts.extend(terminators);
    }

    fn node(&mut self, node: Node) {
        let (kind, slot) = (self.alloc.program.nodes[node].kind, self.alloc.program.slot(node));
        let (start, last) = (self.insts.len(), slot.dead());
        for at in 0..self.alloc.program.insts(node).len() {
            let inst = self.alloc.program.insts(node)[at];
            if self.alloc.func.opcode(inst).is_debug() {
                self.debug_inst(inst, last);
            } else if kind != Kind::Code || !self.inst(inst, slot) {
                self.trace.removed.insert(inst);
                self.insts.extend(self.keeps_removed.then_some(inst));
                continue;
            }
            self.insts.push(inst);
        }
        if kind == Kind::Code {
            return;
        }
        let debug = self.insts.split_off(start);
        match kind {
            Kind::Copy { to, from, lanes } => self.copy_lanes(to, from, lanes, slot),
            Kind::Store { from, slot: home } => {
                let live = self.alloc.ranges[from].interval.lanes_at(slot);
                self.store(self.phys(from), live, self.frame.home(home));
            }
            Kind::Load { to, slot: home } => {
                self.transfer(self.phys(to), RegFlags::DEF, self.frame.home(home))
            }
            Kind::Label | Kind::Code | Kind::Erased => {}
        }
        self.insts.extend(debug);
    }

    fn phys(&self, vreg: VReg) -> PhysReg {
        let range = &self.alloc.ranges[vreg];
        range.phys.unwrap_or(PhysReg::tuple(range.class.bank(), 0, range.lanes().dwords()))
    }

    /// A variable is only described where its range is in a register.
    fn debug_inst(&mut self, inst: Inst, point: SlotIndex) {
        for reg in self.alloc.func.regs_mut(inst) {
            if let Some(range) = reg.vreg().map(|vreg| &self.alloc.ranges[vreg]) {
                let phys = range.phys.filter(|_| range.interval.is_live_at(point));
                (reg.reg, reg.sub) =
                    (phys.map_or(Reg::None, |phys| phys.sub(reg.sub).into()), SubReg::WHOLE);
            }
        }
    }

    /// Returns whether the instruction is still needed.
    fn inst(&mut self, inst: Inst, slot: SlotIndex) -> bool {
        let (func, ranges) = (&mut *self.alloc.func, &self.alloc.ranges);
        let (is_bundled, mut reads_undefined) = (func.is_bundled(inst), false);
        for reg in func.regs_mut(inst) {
            let Some(range) = reg.vreg().map(|vreg| &ranges[vreg]) else {
                if reg.flags.contains(RegFlags::KILLED) && reg.phys().is_some_and(is_allocatable) {
                    reg.flags.set(RegFlags::KILLED, false);
                }
                continue;
            };
            reg.flags.set(RegFlags::KILLED, false);
            if reg.is_def() {
                let is_dead = reg.is_dead() && !range.interval.is_live_at(slot.dead());
                reg.flags.set(RegFlags::DEAD, is_dead);
                reg.flags.set(RegFlags::UNDEF, false);
            } else if !is_bundled {
                let (lanes, live) = (reg.sub.lanes(range.lanes()), range.interval.lanes_at(slot));
                reg.flags.set(RegFlags::UNDEF, reg.is_undef() || !live.overlaps(lanes));
                reads_undefined |= reg.is_undef() || !live.covers(lanes);
            }
            let phys = range.phys.or_else(|| range.class.members().next());
            (reg.reg, reg.sub) =
                (phys.map_or(Reg::None, |phys| phys.sub(reg.sub).into()), SubReg::WHOLE);
        }
        if is_bundled || func.as_copy(inst).is_none_or(|(to, from)| to.reg != from.reg) {
            return true;
        }
        // A copy to itself still makes the whole of its register defined.
        func.insts[inst].opcode = Op::KILL.opcode();
        reads_undefined || func.operands(inst).len() > 2
    }

    fn push(&mut self, opcode: Opcode, operands: &[Operand]) -> Inst {
        let inst = self.alloc.func.build_inst(opcode, operands);
        self.insts.push(inst);
        inst
    }

    fn copy(&mut self, to: PhysReg, from: PhysReg, flags: RegFlags) {
        self.push(Op::COPY.opcode(), &[Operand::def(to), RegOperand::new(from, flags).into()]);
    }

    fn copy_lanes(&mut self, to: VReg, from: VReg, lanes: LaneMask, slot: SlotIndex) {
        let (target, source) = (self.phys(to), self.phys(from));
        let live = self.alloc.ranges[from].interval.lanes_at(slot);
        let mut parts: SmallVec<[SubReg; 8]> = SmallVec::new();
        if lanes == self.alloc.ranges[to].lanes() {
            parts.push(SubReg::WHOLE);
        } else {
            parts.extend(lanes.dword_indices().map(|dword| match lanes.0 >> (2 * dword) & 3 {
                3 => SubReg::dwords(dword, 1),
                half => SubReg { offset: (2 * dword) as u8 + u8::from(half == 2), count: 1 },
            }));
        }
        // Where the two overlap, each part is read before it is overwritten.
        if target.first > source.first {
            parts.reverse();
        }
        for part in parts {
            let flags =
                if live.overlaps(part.lanes(lanes)) { RegFlags::empty() } else { RegFlags::UNDEF };
            if target != source {
                self.copy(target.sub(part), source.sub(part), flags);
            } else if !live.covers(part.lanes(lanes)) {
                let reg = target.sub(part);
                self.push(
                    Op::KILL.opcode(),
                    &[Operand::def(reg), RegOperand::new(reg, flags).into()],
                );
            }
        }
    }

    fn store(&mut self, reg: PhysReg, live: LaneMask, home: &Home) {
        let start = self.insts.len();
        self.transfer(reg, RegFlags::empty(), home);
        for &inst in &self.insts[start..] {
            for part in
                self.alloc.func.regs_mut(inst).filter(|part| part.is_use() && !part.is_implicit())
            {
                if let Some(phys) = part.phys().filter(|&phys| reg.contains(phys)) {
                    let sub = SubReg { offset: (phys.first - reg.first) as u8, count: phys.count };
                    part.flags.set(RegFlags::UNDEF, sub.lanes(live).is_empty());
                }
            }
        }
    }

    /// Stores a register in its home, or with `RegFlags::DEF`, loads it.
    fn transfer(&mut self, reg: PhysReg, flags: RegFlags, home: &Home) {
        let part =
            |dword: u32| if reg.count == 1 { reg } else { reg.sub(SubReg::dwords(dword, 1)) };
        let is_load = flags.contains(RegFlags::DEF);
        match *home {
            Home::Lanes(first) => {
                for dword in 0..reg.dwords() {
                    let wave_size = self.alloc.target.wave_size;
                    let holder = self.frame.lane_registers[((first + dword) / wave_size) as usize];
                    let lane = Operand::Imm(((first + dword) % wave_size).into());
                    let sgpr = PhysReg { first: part(dword).first & !1, count: 2 };
                    if is_load {
                        self.push(
                            Op::SI_RESTORE_S32_FROM_VGPR.opcode(),
                            &[Operand::def(sgpr), Operand::use_of(holder), lane],
                        );
                    } else {
                        let operands = [
                            Operand::def(holder),
                            Operand::use_of(sgpr),
                            lane,
                            Operand::use_of(holder),
                        ];
                        self.push(Op::SI_SPILL_S32_TO_VGPR.opcode(), &operands);
                    }
                }
            }
            Home::Vector { object: Some(object), ref registers, .. } if registers.is_empty() => {
                self.access_scratch(RegOperand::new(reg, flags), object, 0);
            }
            Home::Vector { object, dwords, ref registers } => {
                for dword in 0..reg.dwords() {
                    let half = SubReg { offset: 0, count: part(dword).count };
                    match (registers.get((dwords - 1 - dword) as usize), object) {
                        (Some(spare), _) if is_load => {
                            self.copy(part(dword), spare.sub(half), RegFlags::empty())
                        }
                        (Some(spare), _) => self.copy(spare.sub(half), part(dword), flags),
                        (None, Some(object)) => self.access_scratch(
                            RegOperand::new(part(dword), flags),
                            object,
                            4 * dword,
                        ),
                        (None, None) => {}
                    }
                }
            }
        }
    }

    fn access_scratch(&mut self, operand: RegOperand, object: u32, offset: u32) {
        let Some(reg) = operand.phys() else { return };
        let (access, way) = if operand.is_def() { ("load", "from") } else { ("store", "into") };
        let bits = 16 * u32::from(reg.count);
        let opcode = Opcode::vector_spill(reg.bank(), bits, operand.is_def());
        let opcode = opcode.expect("every vector class has its spill pseudos");
        let operands = [
            operand.into(),
            Operand::FrameIndex(object),
            Operand::use_of(self.stack_pointer),
            Operand::Imm(offset.into()),
        ];
        let inst = self.push(opcode, &operands);
        let func = &mut *self.alloc.func;
        let (id, offset) = (
            func.stack[object as usize].id,
            if offset == 0 { String::new() } else { format!(" + {offset}") },
        );
        let align = if bits > 32 { ", align 4" } else { "" };
        func.insts[inst].memory = func.add_text(&format!(
            "({access} (s{bits}) {way} %stack.{id}{offset}{align}, addrspace 5)"
        ));
    }

    fn add_liveins(&mut self) {
        let Allocation { func, ranges, program, .. } = &mut self.alloc;
        let mut add = |block: u32, reg: PhysReg| {
            func.blocks[program.block(block).block].liveins.push((reg, None))
        };
        for (range, reg) in ranges.values().filter_map(|range| Some((range, range.phys?))) {
            for (block, lanes) in range.interval.live_ins(program) {
                if lanes == range.lanes() {
                    add(block, reg);
                } else {
                    lanes
                        .dword_indices()
                        .for_each(|dword| add(block, reg.sub(SubReg::dwords(dword, 1))));
                }
            }
        }
        for (reg, _) in self.frame.saved() {
            add(0, reg);
        }
        // As in LLVM, the registers that stand in for scratch are live everywhere.
        for reg in self.frame.spare_registers() {
            (0..program.blocks.len() as u32).for_each(|block| add(block, reg));
        }
        for block in func.blocks.values_mut() {
            let key = |&(reg, lanes): &(PhysReg, Option<Symbol>)| {
                let lanes = lanes.map_or(0, |lanes| u64::from(lanes.as_u32()) + 1);
                u64::from(reg.first) << 48 | u64::from(reg.count) << 40 | lanes
            };
            block.liveins.sort_unstable_by_key(key);
            block.liveins.dedup();
            block.liveins.shrink_to_fit();
        }
    }
}
