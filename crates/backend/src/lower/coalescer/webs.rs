//! Splits each group into webs, gives each web a register, and rewrites the code.
//!
//! Segments of one part that meet across an edge form a chain, and chains that share an operand form a web. A web's
//! register is no wider than its operands need.

use analysis::Segments;
use analysis::{Cfg, Liveness};
use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};
use ir::{Block, Function, Inst, Operand, Reg, RegFlags, RegOperand, VReg};
use model::Result;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use target::Target;
use target::isa::{Bank, LaneMask, Op, RegClass, SubReg};

use super::groups::{Groups, Place, has_index};
use super::ranges::{self, DEFINES, ENDS, SlotIndexes};
use crate::Context;

/// What is known of the code as it was before any register was joined.
pub struct Code<'a> {
    pub cfg: &'a Cfg,
    pub liveness: &'a Liveness,
    pub slots: &'a SlotIndexes,
}

/// A union-find of segments.
#[derive(Clone)]
struct EqClasses(Vec<u32>);

impl EqClasses {
    fn find(&mut self, mut item: usize) -> usize {
        while self.0[item] as usize != item {
            self.0[item] = self.0[self.0[item] as usize];
            item = self.0[item] as usize;
        }
        item
    }

    fn unite(&mut self, first: usize, second: usize) {
        let (first, second) = (self.find(first), self.find(second));
        self.0[first.max(second)] = first.min(second) as u32;
    }
}

type SegmentIds = SmallVec<[usize; 8]>;

struct Webs {
    groups: Groups,
    /// The number of each track's first segment.
    first_segment: Vec<u32>,
    chains: EqClasses,
    /// By chain.
    is_read: Vec<bool>,
    webs: EqClasses,
    /// By web: the lanes of its group that its operands name.
    spans: Vec<LaneMask>,
    /// By web: its register, and where in the group that starts.
    names: Vec<Option<(VReg, u8)>>,
    named: EntitySet<VReg>,
    /// Registers for `undef` operands whose own register changed its class.
    stand_ins: FxHashMap<VReg, VReg>,
    classes_before: Vec<Option<RegClass>>,
    target: Target,
}

/// An edge along which a live part has no value.
struct Gap {
    predecessor: Block,
    place: Place,
    segment: usize,
}

/// Returns how many instructions changed. Those in `erased` are left out.
pub fn rewrite(
    func: &mut Function<'_>,
    code: &Code<'_>,
    groups: Groups,
    mut erased: EntitySet<Inst>,
    context: &Context<'_>,
) -> Result<u32> {
    let mut webs = Webs::new(func, groups, context.target);
    let gaps = webs.link_edges(func, code, context)?;
    let slot = |inst: Inst| code.slots.of_inst[inst.index()];
    let is_kept = |inst: &Inst| func.affects_liveness(*inst) && !erased.contains(*inst);
    let kept: Vec<Inst> = func.all_insts().filter(is_kept).collect();
    kept.iter().for_each(|&inst| webs.link_uses(func, inst, slot(inst)));
    context.deadline.check()?;
    for inst in kept {
        if webs.is_dead_move(func, inst, slot(inst)) {
            erased.insert(inst);
        } else {
            webs.link_definitions(func, inst, slot(inst));
        }
    }
    for segment in 0..webs.spans.len() {
        let (web, span) = (webs.webs.find(segment), webs.spans[segment]);
        webs.spans[web] |= span;
    }

    let mut changes = 0;
    let layout = func.layout.clone();
    let remaining = func.all_insts().filter(|&inst| !erased.contains(inst));
    let remaining: Vec<Inst> = remaining.collect();
    for batch in remaining.chunks(4096) {
        context.deadline.check()?;
        for &inst in batch {
            changes += u32::from(webs.rename(func, inst, slot(inst)));
        }
    }
    for &inst in &remaining {
        webs.rename_undefined(func, inst);
    }
    let mut undefined = webs.undefined_at_ends(func, code, &gaps);
    for block in layout {
        let fillers: Vec<Inst> = std::mem::take(&mut undefined[block])
            .into_iter()
            .map(|(vreg, part)| RegOperand::new(vreg, RegFlags::DEF).with_sub(part))
            .map(|result| func.create_inst(Op::IMPLICIT_DEF.opcode(), &[result.into()]))
            .collect();
        let before = func.blocks[block].insts.len();
        func.blocks[block].insts.retain(|&inst| !erased.contains(inst));
        changes += (before - func.blocks[block].insts.len() + fillers.len()) as u32;
        let end = func.first_terminator(block);
        func.blocks[block].insts.splice(end..end, fillers);
    }
    Ok(changes)
}

impl Webs {
    fn new(func: &Function<'_>, groups: Groups, target: Target) -> Self {
        let mut count = 0;
        let first_segment = groups.tracks.iter().map(|track| {
            count += track.len() as u32;
            count - track.len() as u32
        });
        Self {
            first_segment: first_segment.collect(),
            groups,
            chains: EqClasses((0..count).collect()),
            is_read: vec![false; count as usize],
            webs: EqClasses(Vec::new()),
            spans: vec![LaneMask::NONE; count as usize],
            names: vec![None; count as usize],
            named: EntitySet::new(),
            stand_ins: FxHashMap::default(),
            classes_before: func.vregs.values().map(|data| data.class).collect(),
            target,
        }
    }

    /// The first of a part's segments that has any of the slots from `first` to `last`.
    fn segment_within(&self, part: usize, first: u32, last: u32) -> Option<usize> {
        let track = &self.groups.tracks[part];
        let index = track.position_after(first);
        (track.get(index)?.start <= last).then(|| self.first_segment[part] as usize + index)
    }

    fn segment_at(&self, part: usize, slot: u32) -> Option<usize> {
        self.segment_within(part, slot, slot)
    }

    /// The segments that an operand of the instruction at `slot` reads or starts.
    fn segments(&mut self, reg: RegOperand, slot: u32) -> Option<(Place, SegmentIds)> {
        let place = self.groups.place(reg).filter(|_| reg.reads() || reg.is_def())?;
        let slot = if reg.is_def() { slot + DEFINES } else { slot };
        let segments = self.groups.parts(place).filter_map(|part| self.segment_at(part, slot));
        Some((place, segments.collect())).filter(|(_, found): &(_, SegmentIds)| !found.is_empty())
    }

    fn link_edges(
        &mut self,
        func: &Function<'_>,
        code: &Code<'_>,
        context: &Context<'_>,
    ) -> Result<Vec<Gap>> {
        let mut gaps = Vec::new();
        for &block in &func.layout {
            context.deadline.check()?;
            let start = code.slots.of_block[block].start;
            for (vreg, lanes) in code.liveness.live_in(block) {
                let whole = RegOperand::new(vreg, RegFlags::empty());
                let Some(place) = self.groups.place(whole) else { continue };
                let lane_numbers = (0..64).step_by(self.groups.lanes_per_part());
                for (part, lane) in self.groups.parts(place).zip(lane_numbers) {
                    let live = (lanes.0 >> lane & 1 != 0).then(|| self.segment_at(part, start));
                    let Some(segment) = live.flatten() else { continue };
                    let count = self.groups.lanes_per_part() as u8;
                    let place = Place {
                        lanes: place.lanes.compose(SubReg { offset: lane, count }),
                        ..place
                    };
                    for &predecessor in code.cfg.predecessors(block) {
                        match self.segment_at(part, code.slots.of_block[predecessor].end - 1) {
                            Some(earlier) => self.chains.unite(earlier, segment),
                            None => gaps.push(Gap { predecessor, place, segment }),
                        }
                    }
                }
            }
        }
        self.webs = self.chains.clone();
        Ok(gaps)
    }

    fn link(&mut self, place: Place, segments: &[usize]) {
        self.spans[segments[0]] |= place.lanes.lanes(LaneMask::ALL);
        segments[1..].iter().for_each(|&segment| self.webs.unite(segments[0], segment));
    }

    fn link_uses(&mut self, func: &Function<'_>, inst: Inst, slot: u32) {
        for reg in func.regs(inst).filter(|reg| reg.reads()) {
            let Some((place, mut segments)) = self.segments(reg, slot) else { continue };
            segments.iter().for_each(|&segment| self.is_read[self.chains.find(segment)] = true);
            if let Some(result) = tied_result(func.operands(inst), reg) {
                segments.extend(self.segments(result, slot).into_iter().flat_map(|(_, ids)| ids));
            }
            self.link(place, &segments);
        }
    }

    fn link_definitions(&mut self, func: &Function<'_>, inst: Inst, slot: u32) {
        for reg in func.defs(inst) {
            if let Some((place, segments)) = self.segments(reg, slot) {
                self.link(place, &segments);
            }
        }
    }

    fn any_read(&mut self, segments: &[usize]) -> bool {
        segments.iter().any(|&segment| self.is_read[self.chains.find(segment)])
    }

    fn is_dead_move(&mut self, func: &Function<'_>, inst: Inst, slot: u32) -> bool {
        (ranges::plain_copy(func, inst).is_some()
            || ranges::is_constant(func, inst, self.target.rules))
            && func
                .regs(inst)
                .next()
                .and_then(|result| self.segments(result, slot))
                .is_some_and(|(_, segments)| !self.any_read(&segments))
    }

    fn name(&mut self, func: &mut Function<'_>, web: usize, place: Place) -> (VReg, u8) {
        *self.names[web].get_or_insert_with(|| {
            let narrower = narrow(place.class, self.spans[web], self.target);
            let (class, offset) = narrower.unwrap_or((place.class, 0));
            let own = VReg::new(place.group);
            let is_own = place.group < self.classes_before.len() && narrower.is_none();
            if is_own && self.named.insert(own) {
                func.vregs[own].set_class(class);
                (own, offset)
            } else {
                (func.create_vreg(class), offset)
            }
        })
    }

    /// Whether a part of the web that `place` leaves out is live through the instruction at `slot`.
    fn has_more_live(&mut self, web: usize, place: Place, slot: u32) -> bool {
        let written = self.groups.parts(place);
        self.groups.all_parts(place).filter(|part| !written.contains(part)).any(|part| {
            self.segment_at(part, slot + ENDS)
                .is_some_and(|other| self.webs.find(other) == web && self.any_read(&[other]))
        })
    }

    /// Renames the operands that read or write a value. Returns whether any changed.
    fn rename(&mut self, func: &mut Function<'_>, inst: Inst, slot: u32) -> bool {
        let before: SmallVec<[Operand; 12]> = SmallVec::from_slice(func.operands(inst));
        for (index, operand) in before.iter().enumerate() {
            let Some(mut reg) = operand.reg() else { continue };
            if func.opcode(inst).is_debug() {
                // A register that was joined or split may hold something else here.
                let place = self.groups.place(reg);
                if place
                    .is_some_and(|place| self.groups.has_members(place) || place.class.lanes() > 2)
                {
                    func.operands_mut(inst)[index] = Operand::use_of(Reg::None);
                }
                continue;
            }
            let Some((place, segments)) = self.segments(reg, slot) else { continue };
            let web = self.webs.find(segments[0]);
            let (vreg, start) = self.name(func, web, place);
            let is_whole = LaneMask::first(place.lanes.count.into()) == func.vregs[vreg].lanes;
            let part = SubReg { offset: place.lanes.offset - start, ..place.lanes };
            (reg.reg, reg.sub) = (vreg.into(), if is_whole { SubReg::WHOLE } else { part });
            reg.flags.set(RegFlags::KILLED, false);
            if reg.is_def() {
                reg.flags.set(RegFlags::DEAD, is_whole && !self.any_read(&segments));
                reg.flags.set(RegFlags::UNDEF, !is_whole && !self.has_more_live(web, place, slot));
            }
            func.operands_mut(inst)[index] = reg.into();
        }
        for (index, reg) in
            before.iter().enumerate().filter_map(|(at, each)| Some((at, each.reg()?)))
        {
            if !reg.reads()
                && tied_result(&before, reg).is_some()
                && let Some(result) = reg.tied_to().and_then(|at| func.operands(inst)[at].reg())
                && let Some(tied) = func.operands_mut(inst)[index].reg_mut()
            {
                (tied.reg, tied.sub) = (result.reg, result.sub);
            }
        }
        *before != *func.operands(inst)
    }

    /// Any register will do for an `undef` source, so long as its class is the same as before.
    fn rename_undefined(&mut self, func: &mut Function<'_>, inst: Inst) {
        for index in 0..func.operands(inst).len() {
            let Some(mut reg) = func.operands(inst)[index].reg() else { continue };
            if reg.is_use()
                && reg.is_undef()
                && reg.tied_to().is_none()
                && let Some(vreg) = reg.vreg()
                && let Some(&Some(class)) = self.classes_before.get(vreg.index())
                && func.vregs[vreg].class != Some(class)
            {
                reg.reg =
                    (*self.stand_ins.entry(vreg).or_insert_with(|| func.create_vreg(class))).into();
                func.operands_mut(inst)[index] = reg.into();
            }
        }
    }

    /// What needs an IMPLICIT_DEF at the end of each block. LLVM wants a definition on every path, and without one an
    /// earlier value would seem to live on.
    fn undefined_at_ends(
        &mut self,
        func: &Function<'_>,
        code: &Code<'_>,
        gaps: &[Gap],
    ) -> SecondaryMap<Block, Vec<(VReg, SubReg)>> {
        let mut undefined: SecondaryMap<Block, Vec<(VReg, SubReg)>> = SecondaryMap::new();
        for &Gap { predecessor, place, segment } in gaps {
            let web = self.webs.find(segment);
            let Some((vreg, start)) = self.names[web] else { continue };
            let last = code.slots.of_block[predecessor].end - 1;
            let terminator = func.blocks[predecessor].insts.get(func.first_terminator(predecessor));
            let first = terminator.map_or(last, |inst| code.slots.of_inst[inst.index()]);
            let (all, own) = (self.groups.all_parts(place), self.groups.parts(place).start);
            if !self.any_read(&[segment]) {
                continue;
            }
            let mut is_live = |part: usize| {
                [self.segment_within(part, first, last), self.segment_at(part, last)]
                    .into_iter()
                    .flatten()
                    .any(|other| self.webs.find(other) == web && self.any_read(&[other]))
            };
            if !is_live(own) {
                let part = SubReg { offset: place.lanes.offset - start, ..place.lanes };
                let is_alone = !all.into_iter().any(is_live);
                undefined[predecessor].push((vreg, if is_alone { SubReg::WHOLE } else { part }));
            }
        }
        for parts in undefined.values_mut() {
            parts.sort_unstable_by_key(|&(vreg, part)| (vreg, part.offset));
            parts.dedup();
        }
        undefined
    }
}

/// The definition that a use is tied to and shares a register with.
fn tied_result(operands: &[Operand], reg: RegOperand) -> Option<RegOperand> {
    let result = operands.get(reg.tied_to()?)?.reg()?;
    (result.is_def() && (result.reg, result.sub) == (reg.reg, reg.sub)).then_some(result)
}

/// A narrower class that holds the lanes in `span` with the same alignment, and the lane where it starts.
fn narrow(class: RegClass, span: LaneMask, target: Target) -> Option<(RegClass, u8)> {
    let dwords = span.0.trailing_zeros() / 2..(64 - span.0.leading_zeros()).div_ceil(2);
    let (bank, aligned) = (class.bank(), target.needs_aligned_vgprs());
    let alignment = match (bank, dwords.len()) {
        (_, 0 | 1) => 1,
        (Bank::Sgpr, 2) if dwords.start % 2 == 0 => 2,
        (Bank::Sgpr, _) => 4,
        _ => 1 + u32::from(aligned),
    };
    let start = dwords.start / alignment * alignment;
    let lanes = 2 * dwords.end.checked_sub(start)?;
    if lanes >= class.lanes() {
        return None;
    }
    let plain = |lanes: u32| match bank {
        Bank::Sgpr => RegClass::named(&format!("sgpr_{}", 16 * lanes)),
        _ => RegClass::widest(bank, lanes, aligned),
    };
    // A class that only has some of its bank's registers must stay as it is.
    if !class.has_subclass(plain(class.lanes())?) {
        return None;
    }
    let widths = (lanes..class.lanes()).step_by(2).filter(|&lanes| has_index(lanes as u8));
    widths.filter_map(plain).next().map(|class| (class, 2 * start as u8))
}
