//! The cycles for which an iteration of a loop holds each unit.
//!
//! The quickest path round a loop often skips all its work, and the slowest takes what is rare, such as the range
//! reduction of a huge angle. So we count the path with the most matrix and memory work, and of those the quickest.

use std::cmp::Reverse;
use std::ops::Add;

use cranelift_entity::SecondaryMap;
use ir::{Block, Outline, Step};
use model::{Cycles, UnitCycles};
use target::Target;
use target::isa::{Kind, Rates, Unit};

use crate::{Cfg, Loop, Loops};

#[derive(Clone, Copy, Default)]
struct Cost {
    matrix: u64,
    valu: u64,
    /// Where they have a unit of their own.
    transcendental: u64,
    lds: u64,
    vmem: u64,
    salu: u64,
    instructions: u64,
    matrix_operations: u64,
    loaded: u64,
    read: u64,
    stored: u64,
}

impl Add for Cost {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            matrix: self.matrix + other.matrix,
            valu: self.valu + other.valu,
            transcendental: self.transcendental + other.transcendental,
            lds: self.lds + other.lds,
            vmem: self.vmem + other.vmem,
            salu: self.salu + other.salu,
            instructions: self.instructions + other.instructions,
            matrix_operations: self.matrix_operations + other.matrix_operations,
            loaded: self.loaded + other.loaded,
            read: self.read + other.read,
            stored: self.stored + other.stored,
        }
    }
}

fn narrow(number: u64) -> u32 {
    number.try_into().unwrap_or(u32::MAX)
}

impl Cost {
    #[inline]
    fn include(&mut self, step: &Step, rates: &Rates) {
        let kind = step.opcode.kind();
        let bytes = u64::from(step.bytes);
        match step.unit {
            Unit::Valu if kind == Kind::Transcendental && rates.has_transcendental_unit => {
                self.transcendental += u64::from(rates.valu(kind));
                self.valu += u64::from(rates.valu(Kind::Plain));
            }
            Unit::Valu => self.valu += u64::from(rates.valu(kind)),
            Unit::Salu => self.salu += u64::from(rates.issue),
            Unit::Matrix => {
                self.matrix += u64::from(rates.matrix(step.opcode));
                self.matrix_operations += kind.multiply_adds();
                // It is issued as a vector instruction.
                self.valu += u64::from(rates.issue);
            }
            Unit::Lds => {
                let (count, bytes, total) = match kind {
                    Kind::Read { count, bytes } => (count, bytes, &mut self.read),
                    Kind::Write { count, bytes } => (count, bytes, &mut self.stored),
                    _ => (1, 0, &mut self.stored),
                };
                *total += u64::from(count * bytes);
                self.lds += u64::from(u32::from(count) * rates.lds(bytes.into()));
            }
            Unit::Load | Unit::Store | Unit::Scratch => {
                self.vmem += u64::from(rates.vector_memory(step.bytes.into()));
                self.loaded += if step.unit == Unit::Load { bytes } else { 0 };
                self.stored += if step.unit == Unit::Store { bytes } else { 0 };
            }
            Unit::Wait | Unit::Barrier | Unit::Branch | Unit::Other => {}
        }
    }

    /// The greatest is the path to count.
    fn rank(self) -> impl Ord {
        let moved = self.loaded + self.read + self.stored;
        (self.matrix_operations, moved, Reverse(self.valu + self.lds + self.vmem + self.salu))
    }

    fn cycles(self) -> Cycles {
        let units = UnitCycles {
            matrix: narrow(self.matrix),
            valu: narrow(self.valu.max(self.transcendental)),
            lds: narrow(self.lds),
            vmem: narrow(self.vmem),
            salu: narrow(self.salu),
        };
        let bytes = [self.loaded, self.read, self.stored].into_iter().find(|&bytes| bytes > 0);
        Cycles {
            units,
            bound: units.busiest().0,
            instructions: narrow(self.instructions),
            matrix_operations: self.matrix_operations,
            bytes: narrow(bytes.unwrap_or(0)),
        }
    }
}

pub struct Path<'a> {
    /// From the header to a latch.
    pub blocks: Vec<Block>,
    pub cycles: Cycles,
    /// The floor of the blocks that are in no inner loop.
    pub own: u32,
    pub rates: &'a Rates,
}

pub struct Paths<'a> {
    outline: &'a Outline,
    loops: &'a Loops,
    rates: Rates,
    /// Each block's place in reverse postorder, in which only back edges go back.
    order: SecondaryMap<Block, u32>,
    costs: SecondaryMap<Block, Cost>,
    /// The best way from the loop's header to the end of each block: the block before, and the cost.
    best: SecondaryMap<Block, Option<(Block, Cost)>>,
}

impl<'a> Paths<'a> {
    pub fn new(outline: &'a Outline, cfg: &Cfg, loops: &'a Loops, target: Target) -> Self {
        let rates = Rates::of(target);
        let mut order = SecondaryMap::with_capacity(outline.layout.len());
        let mut costs: SecondaryMap<Block, Cost> = SecondaryMap::new();
        for (place, &block) in (0..).zip(&cfg.reverse_postorder) {
            order[block] = place;
            if loops.innermost(block).is_some() {
                let cost = &mut costs[block];
                cost.instructions = outline.blocks[block].mix.instructions.into();
                for (_, step) in outline.steps_of(block) {
                    cost.include(step, &rates);
                }
            }
        }
        Self { outline, loops, rates, order, costs, best: SecondaryMap::new() }
    }

    pub fn through(&mut self, each: Loop) -> Path<'_> {
        let header = self.loops.header(each);
        let mut blocks = self.loops.blocks(each).to_vec();
        blocks.sort_unstable_by_key(|&block| self.order[block]);
        for &block in &blocks {
            self.best[block] = None;
        }
        self.best[header] = Some((header, self.costs[header]));
        let mut round: Option<(Block, Cost)> = None;
        for &block in &blocks {
            let Some((_, so_far)) = self.best[block] else { continue };
            for &next in &self.outline.blocks[block].successors {
                let (best, cost) = if next == header {
                    (&mut round, so_far)
                } else if self.loops.contains(each, next) && self.order[next] > self.order[block] {
                    (&mut self.best[next], so_far + self.costs[next])
                } else {
                    continue;
                };
                if best.is_none_or(|(_, other)| cost.rank() > other.rank()) {
                    *best = Some((block, cost));
                }
            }
        }

        let (latch, cost) = round.unwrap_or((header, self.costs[header]));
        let before = |&block: &Block| Some(self.best[block]?.0).filter(|_| block != header);
        blocks.clear();
        blocks.extend(std::iter::successors(Some(latch), before));
        blocks.reverse();
        let own = blocks.iter().filter(|&&block| self.loops.innermost(block) == Some(each));
        let own = own.fold(Cost::default(), |sum, &block| sum + self.costs[block]);
        Path { blocks, cycles: cost.cycles(), own: own.cycles().floor(), rates: &self.rates }
    }
}
