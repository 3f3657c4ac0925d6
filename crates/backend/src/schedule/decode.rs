//! Cuts a function into regions, and decodes each one's instructions.

use std::cell::OnceCell;
use std::ops::Range;

use analysis::Liveness;
use cranelift_entity::EntityRef;
use ir::{Block, Function, Inst, Reg, RegOperand, VReg};
use target::isa::{Bank, LaneMask, Op, PhysReg, PressureSet, RegSet, SchedModel, Timing};

use super::access::Access;
use super::region::{Effect, Local, Ref, Region, Unit};
use super::region_pressure::RegPressure;
use super::zone::Bias;

/// Longer stretches are cut, which bounds every cost that grows faster than a region, and fits a node's number in 16
/// bits. LLVM has no such cut.
const MOST_UNITS: usize = 1 << 16;
/// The latency of a load that the scheduling model leaves out, as in LLVM's `MCSchedModel`.
const DEFAULT_LOAD_LATENCY: u32 = 4;

fn is_boundary(func: &Function<'_>, inst: Inst) -> bool {
    let opcode = func.opcode(inst);
    let changes_state = || {
        opcode.is_label()
            || opcode.sets_gpr_indexing()
            || matches!(
                opcode.op(),
                Op::S_SETREG_B32
                    | Op::S_SETREG_IMM32_B32
                    | Op::S_SETPRIO
                    | Op::S_SETPRIO_INC_WG
                    | Op::CFI_INSTRUCTION
                    | Op::FAKE_USE
                    | Op::INLINEASM_BR
            )
    };
    opcode.is_terminator()
        || opcode.is_call()
        || opcode.is_phi()
        || func.is_bundled(inst)
        || (opcode.op() == Op::SCHED_BARRIER
            && func.operands(inst).first().and_then(|mask| mask.imm()) == Some(0))
        || (!opcode.is_valu() && changes_state())
        || func.modifies_phys(inst, PhysReg::EXEC)
}

/// An `undef` use of a physical register still must not cross a write of it.
fn uses<'f>(func: &'f Function<'_>, inst: Inst) -> impl Iterator<Item = RegOperand> + 'f {
    func.regs(inst).filter(|reg| reg.reads() || (reg.is_use() && reg.phys().is_some()))
}

fn is_loop(func: &Function<'_>, block: Block) -> bool {
    func.successors(block).any(|next| next == block)
}

/// Blocks in layout order and each block's regions last first, which is the order in which LLVM takes them.
pub fn regions<'f>(
    func: &'f Function<'f>,
    model: &'static SchedModel,
    liveness: &Liveness,
) -> Vec<Region<'f>> {
    let mut decoder = Decoder {
        func,
        liveness,
        model,
        live: vec![LaneMask::NONE; func.vregs.len()],
        pressure: RegPressure::default(),
        slots: vec![(0, 0); func.vregs.len() + PhysReg::UNITS / 2],
        defs: Vec::new(),
        region_number: 0,
    };
    let mut regions = Vec::with_capacity(func.layout.len());
    for &block in &func.layout {
        let insts = &func.blocks[block].insts;
        decoder.enter(block);
        let mut end = insts.len();
        while end > 0 {
            let floor = end.saturating_sub(MOST_UNITS);
            let start = insts[floor..end]
                .iter()
                .rposition(|&inst| is_boundary(func, inst))
                .map_or(floor, |at| floor + at + 1);
            if insts[start..end].iter().any(|&inst| func.affects_liveness(inst)) {
                regions.push(decoder.region(block, start..end));
            }
            end = start.saturating_sub(1);
            insts[end..start].iter().for_each(|&boundary| decoder.step_back(boundary));
        }
        decoder.leave(block);
    }
    regions
}

/// Walks a block backwards, with the true liveness at each point.
struct Decoder<'a, 'f> {
    func: &'f Function<'f>,
    liveness: &'a Liveness,
    model: &'static SchedModel,
    live: Vec<LaneMask>,
    pressure: RegPressure,
    /// For each virtual register and then each physical dword: a region's number, and its local there.
    slots: Vec<(u32, u32)>,
    /// For each virtual register: a block that is a loop, and its first and last definitions there.
    defs: Vec<(Option<Block>, u32, u32)>,
    region_number: u32,
}

impl<'f> Decoder<'_, 'f> {
    fn tuple_weight(&self, vreg: VReg) -> u32 {
        let dwords = self.func.vregs[vreg].lanes.dwords();
        dwords * u32::from(dwords > 1)
    }

    #[inline(always)]
    fn set_live(&mut self, vreg: VReg, lanes: LaneMask) {
        let before = std::mem::replace(&mut self.live[vreg.index()], lanes);
        self.pressure.update(self.func.vregs[vreg].bank, self.tuple_weight(vreg), before, lanes);
    }

    fn enter(&mut self, block: Block) {
        self.liveness.live_out(block).for_each(|(vreg, lanes)| self.set_live(vreg, lanes));
        if !is_loop(self.func, block) {
            return;
        }
        self.defs.resize(self.func.vregs.len(), (None, 0, 0));
        for (position, &inst) in (0..).zip(&self.func.blocks[block].insts) {
            for vreg in self.func.defs(inst).filter_map(|reg| reg.vreg()) {
                let (home, first, _) = self.defs[vreg.index()];
                self.defs[vreg.index()] =
                    (Some(block), if home == Some(block) { first } else { position }, position);
            }
        }
    }

    fn leave(&mut self, block: Block) {
        self.liveness.live_in(block).for_each(|(vreg, _)| self.live[vreg.index()] = LaneMask::NONE);
        self.pressure = RegPressure::default();
    }

    fn step_back(&mut self, inst: Inst) {
        let func = self.func;
        if !func.affects_liveness(inst) {
            return;
        }
        for (vreg, lanes, _) in func.vreg_defs(inst) {
            self.set_live(vreg, self.live[vreg.index()] & !lanes);
        }
        for (vreg, lanes, _) in func.vreg_reads(inst).filter(|_| !func.opcode(inst).is_phi()) {
            self.set_live(
                vreg,
                self.live[vreg.index()] | self.liveness.lanes_read(inst, vreg, lanes),
            );
        }
    }

    fn region(&mut self, block: Block, span: Range<usize>) -> Region<'f> {
        let (func, insts) = (self.func, &self.func.blocks[block].insts);
        self.region_number += 1;
        let mut region = Region {
            block,
            is_loop: is_loop(func, block),
            span: span.clone(),
            units: Vec::with_capacity(span.len()),
            locals: Vec::with_capacity(span.len() + span.len() / 2 + 4),
            all_refs: Vec::with_capacity(3 * span.len() + 4),
            exit_refs: 0..0,
            pressure_at_end: self.pressure,
            order: Vec::new(),
            known_pressure: OnceCell::new(),
            known_graph: None,
        };
        // A special register that the region only reads, as it does EXEC, orders nothing and takes no room.
        let mut written = RegSet::default();
        written.insert(PhysReg::VCC);
        for &inst in &insts[span.clone()] {
            func.defs(inst).filter_map(RegOperand::phys).for_each(|phys| written.insert(phys));
        }
        written.remove(PhysReg::NULL);

        let exit = insts.get(span.end).copied();
        if let Some(exit) = exit {
            self.add_refs::<false>(
                &mut region,
                exit,
                uses(func, exit),
                self.timing(exit),
                &written,
            );
        }
        if exit.is_none_or(|exit| !func.opcode(exit).is_call() && !func.opcode(exit).is_barrier()) {
            let needed =
                func.successors(block).flat_map(|successor| &func.blocks[successor].liveins);
            for dword in needed
                .filter(|(reg, _)| written.overlaps(*reg))
                .flat_map(|(reg, _)| reg.dword_units())
            {
                let (reg, lanes) = (self.physical_local(&mut region, dword), LaneMask::first(2));
                region.all_refs.push(Ref {
                    reg,
                    is_def: false,
                    is_partial_def: false,
                    is_pseudo: false,
                    cycles: 0,
                    lanes,
                    live: lanes,
                });
            }
        }
        region.exit_refs = 0..region.all_refs.len() as u32;

        for position in span.rev().filter(|&position| func.affects_liveness(insts[position])) {
            let (inst, first) = (insts[position], region.all_refs.len() as u32);
            let timing = self.timing(inst);
            self.add_refs::<true>(&mut region, inst, func.defs(inst), timing, &written);
            self.add_refs::<false>(&mut region, inst, uses(func, inst), timing, &written);
            let refs = first..region.all_refs.len() as u32;
            for each in &region.all_refs[first as usize..] {
                if let Some(vreg) = region.locals[each.reg as usize].vreg {
                    self.live[vreg.index()] = each.live_before(self.live[vreg.index()]);
                }
            }
            region.units.push(self.unit(inst, position as u32, timing, refs));
        }
        for local in &region.locals {
            let lanes = local.vreg.map_or(LaneMask::NONE, |vreg| self.live[vreg.index()]);
            // Most are made and used up within the region.
            if lanes != local.live_out {
                self.pressure.update(local.bank, local.tuple_weight, local.live_out, lanes);
            }
        }
        region.units.reverse();
        region.order = (0..region.units.len() as u32).collect();
        region
    }

    fn timing(&self, inst: Inst) -> Option<&'static Timing> {
        match self.func.as_copy(inst).map(|(to, _)| to.reg) {
            Some(Reg::Virt(vreg)) => self
                .model
                .copy_timing(self.func.vregs[vreg].bank, self.func.vregs[vreg].lanes.dwords()),
            Some(Reg::Phys(reg)) => self.model.copy_timing(reg.bank(), reg.dwords()),
            _ => self.model.timing(self.func.opcode(inst)),
        }
    }

    /// The latency of what the model leaves out. Copies and the like are expected to vanish.
    fn default_latency(&self, inst: Inst) -> u32 {
        let opcode = self.func.opcode(inst);
        if opcode.is_meta()
            || matches!(opcode.op(), Op::COPY | Op::REG_SEQUENCE | Op::INSERT_SUBREG)
        {
            0
        } else if opcode.may_load() {
            DEFAULT_LOAD_LATENCY
        } else {
            1
        }
    }

    fn unit(
        &self,
        inst: Inst,
        position: u32,
        timing: Option<&'static Timing>,
        refs: Range<u32>,
    ) -> Unit<'f> {
        let func = self.func;
        let access = (func.may_load(inst) || func.may_store(inst))
            .then(|| Box::new(Access::new(func, inst)));
        let effect = match &access {
            // The scheduling hints declare side effects only to survive until here.
            _ if matches!(
                func.op(inst),
                Op::SCHED_BARRIER | Op::SCHED_GROUP_BARRIER | Op::IGLP_OPT
            ) =>
            {
                Effect::None
            }
            _ if func.has_side_effects(inst) => Effect::Barrier,
            Some(access) if access.is_ordered() => Effect::Barrier,
            Some(_) if func.may_store(inst) => Effect::Store,
            Some(access) if !access.is_invariant() => Effect::Load,
            _ => Effect::None,
        };
        let latency = timing.map_or_else(|| self.default_latency(inst), |timing| timing.latency);
        Unit {
            inst,
            op: func.op(inst),
            may_trap: func.may_raise_fp_exception(inst),
            may_load: func.may_load(inst),
            bias: Bias::of(func, inst),
            position,
            refs,
            timing,
            latency,
            micro_ops: timing.map_or(latency.min(1), |timing| timing.micro_ops),
            effect,
            access,
        }
    }

    #[inline(always)]
    fn add_refs<const DEFS: bool>(
        &mut self,
        region: &mut Region<'f>,
        inst: Inst,
        operands: impl Iterator<Item = RegOperand>,
        timing: Option<&Timing>,
        written: &RegSet,
    ) {
        let (func, opcode, defs) = (self.func, self.func.opcode(inst), DEFS);
        let first = region.all_refs.len();
        let advances = timing.map_or(&[][..], |timing| &timing.read_advances);
        for (index, operand) in operands.enumerate() {
            let cycles = if defs {
                timing
                    .and_then(|timing| timing.latencies.get(index).copied())
                    .unwrap_or_else(|| self.default_latency(inst)) as i16
            } else {
                advances
                    .iter()
                    .find(|(at, _)| *at == index)
                    .map_or(0, |(_, advance)| -*advance as i16)
            };
            let add = |region: &mut Region<'f>, new: Ref| match region.all_refs[first..]
                .iter_mut()
                .rev()
                .take(64)
                .find(|each| each.reg == new.reg)
            {
                Some(each) => {
                    *each = Ref {
                        lanes: each.lanes | new.lanes,
                        live: each.live | new.live,
                        cycles: each.cycles.max(new.cycles),
                        ..*each
                    }
                }
                None => region.all_refs.push(new),
            };
            match operand.reg {
                Reg::Virt(vreg) => {
                    let lanes = operand.sub.lanes(func.vregs[vreg].lanes);
                    let live = if defs {
                        lanes & self.live[vreg.index()]
                    } else {
                        self.liveness.lanes_read(inst, vreg, lanes)
                    };
                    let reg = self.virtual_local(region, vreg);
                    let (is_def, is_partial_def) = (defs, defs && !operand.sub.is_whole());
                    add(
                        region,
                        Ref { reg, is_def, is_partial_def, is_pseudo: false, cycles, lanes, live },
                    );
                }
                Reg::Phys(phys) if written.overlaps(phys) || phys.numbered().is_some() => {
                    let own = if defs { opcode.implicit_defs() } else { opcode.implicit_uses() };
                    let is_pseudo =
                        operand.is_implicit() && !own.iter().any(|own| own.overlaps(phys));
                    // A write of one half leaves the other, so it must not hide an earlier write.
                    let lanes = LaneMask(if phys.count == 1 { 1 << (phys.first % 2) } else { 3 });
                    let live = if operand.is_dead() || operand.is_undef() {
                        LaneMask::NONE
                    } else {
                        lanes
                    };
                    for dword in phys.dword_units() {
                        let reg = self.physical_local(region, dword);
                        let (is_def, is_partial_def) = (defs, false);
                        add(
                            region,
                            Ref { reg, is_def, is_partial_def, is_pseudo, cycles, lanes, live },
                        );
                    }
                }
                _ => {}
            }
        }
    }

    #[inline(always)]
    fn local(
        &mut self,
        region: &mut Region<'f>,
        slot: usize,
        describe: impl FnOnce(&Self, &Region<'f>) -> Local,
    ) -> u32 {
        if self.slots[slot].0 != self.region_number {
            self.slots[slot] = (self.region_number, region.locals.len() as u32);
            region.locals.push(describe(self, region));
        }
        self.slots[slot].1
    }

    #[inline(always)]
    fn virtual_local(&mut self, region: &mut Region<'f>, vreg: VReg) -> u32 {
        self.local(region, vreg.index(), |this, region| {
            let is_outside = |&(home, first, last): &(_, u32, u32)| {
                home == Some(region.block)
                    && ((first as usize) < region.span.start || last as usize >= region.span.end)
            };
            Local {
                vreg: Some(vreg),
                bank: this.func.vregs[vreg].bank,
                tuple_weight: this.tuple_weight(vreg),
                charge: this.func.vregs[vreg].class.and_then(|class| class.pressure()),
                live_out: this.live[vreg.index()],
                defined_outside: region.is_loop && is_outside(&this.defs[vreg.index()]),
            }
        })
    }

    fn physical_local(&mut self, region: &mut Region<'f>, dword: usize) -> u32 {
        self.local(region, self.func.vregs.len() + dword, |_, _| {
            let reg = PhysReg { first: 2 * dword as u16, count: 2 };
            let set = match reg.bank() {
                Bank::Vgpr => PressureSet::Vgpr,
                Bank::Agpr => PressureSet::Agpr,
                _ => PressureSet::Sgpr,
            };
            let charge =
                (reg.numbered().is_some() || PhysReg::VCC.contains(reg)).then_some((set, 1));
            Local {
                vreg: None,
                bank: reg.bank(),
                tuple_weight: 0,
                charge,
                live_out: LaneMask::NONE,
                defined_outside: false,
            }
        })
    }
}
