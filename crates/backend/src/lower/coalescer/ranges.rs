//! Where each part of a register is live, and which value it holds there.
//!
//! A part is a dword, or half of one in a function that has 16-bit registers. A copy passes its source's values on,
//! so two parts may be live at once and still share a register. An undefined part is not live at all.

use std::ops::Range;

use analysis::{Cfg, DomTree, Liveness};
use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};
use ir::{Block, Function, Inst, Operand, RegFlags, RegOperand, VReg};
use model::{Result, Rules};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use target::isa::{Bank, LaneMask, Op, SubReg};

use super::values::{UNDEFINED, Value, Values};
use crate::Context;

/// The points within an instruction, from its slot. It reads from its slot up to `DEFINES`.
pub const CLOBBERS: u32 = 1;
pub const DEFINES: u32 = 2;
pub const ENDS: u32 = 3;
const STRIDE: u32 = 4;

pub type Segment = analysis::Segment<u32, Value>;

/// One part's segments, in order and apart.
pub type SubRange = SmallVec<[Segment; 1]>;

/// Positions in reverse postorder.
pub struct SlotIndexes {
    pub of_inst: Vec<u32>,
    pub of_block: SecondaryMap<Block, Range<u32>>,
}

/// The registers that the pass may change, and the numbers of their parts.
pub struct Tracked {
    /// A part has `1 << part_shift` lanes.
    pub part_shift: u32,
    /// Empty for a register that is left alone.
    parts: Vec<Range<u32>>,
    part_count: usize,
    /// Defined along with another of its kind. The two could not both start the same tuple.
    pub stays_whole: EntitySet<VReg>,
}

impl Tracked {
    /// None if there is nothing to do.
    pub fn new(func: &Function<'_>) -> Option<Self> {
        let (mut wanted, mut barred) = (EntitySet::new(), EntitySet::new());
        let (mut stays_whole, mut has_halves) = (EntitySet::new(), false);
        for inst in func.all_insts().filter(|&inst| !func.opcode(inst).is_debug()) {
            let is_move = matches!(func.op(inst), Op::COPY | Op::IMPLICIT_DEF);
            let mut last_result: [Option<VReg>; 2] = [None; 2];
            for (vreg, lanes, reg) in func.vreg_operands(inst) {
                let data = &func.vregs[vreg];
                if is_move || !reg.sub.is_whole() {
                    wanted.insert(vreg);
                }
                let width = data.lanes.0.count_ones();
                let is_outside = u32::from(reg.sub.offset + reg.sub.count) > width;
                if is_outside || func.is_bundled(inst) {
                    barred.insert(vreg);
                }
                has_halves |= lanes.0.count_ones() != 2 * lanes.dwords();
                let last = &mut last_result[usize::from(data.bank == Bank::Sgpr)];
                if reg.is_def()
                    && let Some(other) = last.replace(vreg)
                {
                    stays_whole.extend([vreg, other]);
                    if func.regs(inst).filter(|def| def.is_def() && def.reg == reg.reg).count() > 1
                    {
                        barred.insert(vreg);
                    }
                }
            }
        }
        let (part_shift, mut next) = (u32::from(!has_halves), 0);
        let parts = func.vregs.iter().map(|(vreg, data)| {
            let class = data.class.filter(|class| {
                wanted.contains(vreg) && !barred.contains(vreg) && class.is_allocatable()
            });
            let first = next;
            next += class.map_or(0, |class| class.lanes() >> part_shift);
            first..next
        });
        let parts = parts.collect();
        (next > 0).then_some(Self { part_shift, parts, part_count: next as usize, stays_whole })
    }

    pub fn parts(&self, vreg: VReg) -> Range<usize> {
        self.parts.get(vreg.index()).map_or(0..0, |parts| parts.start as usize..parts.end as usize)
    }

    fn parts_named(&self, reg: RegOperand) -> Range<usize> {
        let all = reg.vreg().map_or(0..0, |vreg| self.parts(vreg));
        if all.is_empty() || reg.sub.is_whole() {
            return all;
        }
        let first = all.start + usize::from(reg.sub.offset >> self.part_shift);
        first..first + usize::from(reg.sub.count >> self.part_shift)
    }

    fn parts_in(
        &self,
        live: impl Iterator<Item = (VReg, LaneMask)>,
    ) -> impl Iterator<Item = usize> {
        live.flat_map(move |(vreg, lanes)| {
            let parts = self.parts(vreg);
            let first = parts.start;
            parts.filter(move |part| lanes.0 >> ((part - first) << self.part_shift) & 1 != 0)
        })
    }
}

pub struct CopyInst {
    pub inst: Inst,
    pub block: Block,
    /// One of its sides lives in this block alone.
    pub is_local: bool,
    /// The move that made what it copies.
    pub constant: Option<Inst>,
}

pub struct Ranges {
    pub slots: SlotIndexes,
    /// By part.
    pub tracks: Vec<SubRange>,
    pub values: Values,
    pub copies: Vec<CopyInst>,
    /// IMPLICIT_DEFs, and copies of nothing.
    pub erased: EntitySet<Inst>,
    /// How many operands were newly marked `undef`.
    pub undefined_reads: u32,
}

/// A move of an immediate, or anything else as cheap that reads no register.
pub fn is_constant(func: &Function<'_>, inst: Inst, rules: Rules) -> bool {
    func.is_cheap_to_recompute(inst, rules) && func.regs(inst).skip(1).all(RegOperand::is_implicit)
}

/// A copy that does nothing else.
pub fn plain_copy(func: &Function<'_>, inst: Inst) -> Option<(RegOperand, RegOperand)> {
    func.as_copy(inst).filter(|(to, from)| {
        to.is_def()
            && from.is_use()
            && !func.has_side_effects(inst)
            && func.regs(inst).skip(2).all(|reg| reg.is_use() && reg.vreg().is_none())
    })
}

struct Builder<'a> {
    tracked: &'a Tracked,
    ranges: Ranges,
    /// The slot at which the current block starts.
    block_start: u32,
    /// Each part's value, if it was set since `block_start`.
    current: Vec<(u32, Value)>,
    /// Moves of constants by the value of their first part, with the number of parts.
    constants: FxHashMap<Value, (Inst, usize)>,
    crosses_blocks: EntitySet<VReg>,
}

impl Ranges {
    pub fn new(
        func: &mut Function<'_>,
        tracked: &Tracked,
        (cfg, dominators, liveness): (&Cfg, &DomTree, &Liveness),
        context: &Context<'_>,
    ) -> Result<Self> {
        let unreachable = func.layout.iter().filter(|&&block| !cfg.is_reachable(block));
        let order: Vec<Block> = cfg.reverse_postorder.iter().chain(unreachable).copied().collect();
        let sources = sole_sources(func, tracked);
        let mut crosses_blocks = EntitySet::new();
        for &block in &order {
            crosses_blocks.extend(liveness.live_in(block).map(|(vreg, _)| vreg));
        }
        let mut builder = Builder {
            tracked,
            ranges: Self {
                slots: SlotIndexes {
                    of_inst: vec![0; func.insts.len()],
                    of_block: SecondaryMap::new(),
                },
                tracks: vec![SubRange::new(); tracked.part_count],
                values: Values::new(),
                copies: Vec::new(),
                erased: EntitySet::new(),
                undefined_reads: 0,
            },
            block_start: 0,
            current: vec![(0, UNDEFINED); tracked.part_count],
            constants: FxHashMap::default(),
            crosses_blocks,
        };
        // What each part held at the end of its sole source.
        let mut handed_on = vec![UNDEFINED; tracked.part_count];
        let mut slot = STRIDE;
        for block in order {
            context.deadline.check()?;
            builder.block_start = slot;
            for part in tracked.parts_in(liveness.live_in(block)) {
                let value = match sources[part] {
                    Source::Only(home)
                        if home != block
                            && cfg.is_reachable(block)
                            && cfg.is_reachable(home)
                            && dominators.dominates(home, block) =>
                    {
                        handed_on[part]
                    }
                    _ => builder.ranges.values.incoming(slot),
                };
                builder.current[part] = (slot, value);
                if value != UNDEFINED {
                    builder.open(part, Segment { start: slot, end: slot + 1, value });
                }
            }
            for position in 0..func.blocks[block].insts.len() {
                let inst = func.blocks[block].insts[position];
                slot += STRIDE;
                builder.ranges.slots.of_inst[inst.index()] = slot;
                if func.affects_liveness(inst) {
                    builder.visit(func, block, inst, slot, context.target.rules);
                }
            }
            slot += STRIDE;
            for part in tracked.parts_in(liveness.live_out(block)) {
                let value = builder.extend(part, slot);
                if sources[part] == Source::Only(block) {
                    handed_on[part] = value;
                }
            }
            builder.ranges.slots.of_block[block] = builder.block_start..slot;
        }
        Ok(builder.ranges)
    }
}

/// The blocks that write a part, or make it undefined.
#[derive(Clone, Copy, PartialEq)]
enum Source {
    None,
    Only(Block),
    Several,
}

fn sole_sources(func: &Function<'_>, tracked: &Tracked) -> Vec<Source> {
    let mut sources = vec![Source::None; tracked.part_count];
    for &block in &func.layout {
        let operands = func.blocks[block].insts.iter().flat_map(|&inst| func.regs(inst));
        for reg in operands.filter(|reg| reg.is_def()) {
            let touched = if reg.is_undef() { reg.with_sub(SubReg::WHOLE) } else { reg };
            for source in &mut sources[tracked.parts_named(touched)] {
                let is_only = [Source::None, Source::Only(block)].contains(source);
                *source = if is_only { Source::Only(block) } else { Source::Several };
            }
        }
    }
    sources
}

impl Builder<'_> {
    fn open(&mut self, part: usize, segment: Segment) {
        let track = &mut self.ranges.tracks[part];
        match track.last_mut() {
            Some(last) if last.end >= segment.start && last.value == segment.value => {
                last.end = segment.end;
            }
            last => {
                // An early-clobber result may be tied to a source.
                if let Some(last) = last {
                    last.end = last.end.min(segment.start);
                }
                track.push(segment);
            }
        }
    }

    /// Keeps a part live up to `end`, and returns its value.
    fn extend(&mut self, part: usize, end: u32) -> Value {
        let (set_at, value) = self.current[part];
        let is_defined = set_at >= self.block_start && value != UNDEFINED;
        match self.ranges.tracks[part].last_mut() {
            Some(last) if is_defined => {
                last.end = end;
                value
            }
            _ => UNDEFINED,
        }
    }

    fn visit(
        &mut self,
        func: &mut Function<'_>,
        block: Block,
        inst: Inst,
        slot: u32,
        rules: Rules,
    ) {
        let tracked = self.tracked;
        // The values of the last register that is read, which for a copy is the only one.
        let mut values: SmallVec<[Value; 32]> = SmallVec::new();
        for reg in func.regs_mut(inst).filter(|reg| reg.reads()) {
            let parts = tracked.parts_named(*reg);
            if !parts.is_empty() {
                values.clear();
                values.extend(parts.map(|part| self.extend(part, slot + DEFINES)));
                if values.iter().all(|&value| value == UNDEFINED) {
                    reg.flags.set(RegFlags::UNDEF, true);
                    reg.flags.set(RegFlags::KILLED, false);
                    self.ranges.undefined_reads += 1;
                }
            }
        }
        let copy = plain_copy(func, inst);
        let is_nothing = match func.operands(inst) {
            [Operand::Reg(to)] => func.op(inst) == Op::IMPLICIT_DEF && to.is_def(),
            _ => copy.is_some_and(|(_, from)| !from.reads()),
        };
        let passes_values = !is_nothing
            && copy.is_some_and(|(to, from)| self.note_copy(func, block, inst, to, from, &values));
        for reg in func.defs(inst) {
            let parts = tracked.parts_named(reg);
            let Some(vreg) = reg.vreg().filter(|_| !parts.is_empty()) else { continue };
            if reg.is_undef() {
                self.current[tracked.parts(vreg)].fill((slot, UNDEFINED));
            }
            if is_nothing {
                self.current[parts].fill((slot, UNDEFINED));
                self.ranges.erased.insert(inst);
                continue;
            }
            if is_constant(func, inst, rules) {
                self.constants.insert(self.ranges.values.upcoming(), (inst, parts.len()));
            }
            let start = slot + if reg.is_early_clobber() { CLOBBERS } else { DEFINES };
            for (index, part) in parts.enumerate() {
                // A copy overwrites even the parts for which its source has nothing.
                let value =
                    if passes_values { values[index] } else { self.ranges.values.computed() };
                self.current[part] = (slot, value);
                self.open(part, Segment { start, end: slot + ENDS, value });
            }
        }
    }

    /// Returns whether the result holds the source's values. Between scalar and vector registers it does not.
    fn note_copy(
        &mut self,
        func: &Function<'_>,
        block: Block,
        inst: Inst,
        to: RegOperand,
        from: RegOperand,
        values: &[Value],
    ) -> bool {
        let Some((source, &first)) = from.vreg().zip(values.first()) else { return false };
        let is_scalar = |vreg: VReg| func.vregs[vreg].bank == Bank::Sgpr;
        let passes_values = to.vreg().is_some_and(|result| is_scalar(result) == is_scalar(source))
            && self.tracked.parts_named(to).len() == values.len()
            && !to.is_early_clobber();
        let to_phys = to
            .phys()
            .is_some_and(|reg| usize::from(reg.count) == values.len() << self.tracked.part_shift);
        if passes_values || to_phys {
            let constant = self
                .constants
                .get(&first)
                .filter(|&&(_, parts)| values.iter().copied().eq(first..first + parts as Value));
            let mut sides = to.vreg().into_iter().chain([source]);
            self.ranges.copies.push(CopyInst {
                inst,
                block,
                is_local: sides.any(|vreg| !self.crosses_blocks.contains(vreg)),
                constant: constant.map(|&(inst, _)| inst),
            });
        }
        passes_values
    }
}
