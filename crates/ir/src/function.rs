//! A machine function: its arenas of blocks, instructions and virtual registers, and its frame.

use std::borrow::Cow;

use cranelift_entity::{PrimaryMap, entity_impl};
use model::text::line_ends;
use model::{Error, Stage};
use target::isa::{Bank, LaneMask, Op, PhysReg, RegClass, RegSet};

use super::{
    FrameInfo, FunctionInfo, Inst, InstData, Operand, Properties, Property, Reg, StackObject,
    Symbol,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Block(u32);
entity_impl!(Block);

/// A virtual register. These are dense, whatever numbers the text gave them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct VReg(u32);
entity_impl!(VReg);

/// A piece of the source, or past its end, of the text that passes added.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    start: u32,
    end: u32,
}

impl Span {
    pub const EMPTY: Self = Self { start: 0, end: 0 };

    pub fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, end: end as u32 }
    }

    pub fn range(self) -> std::ops::Range<usize> {
        self.start as usize..self.end as usize
    }

    pub fn is_empty(self) -> bool {
        self.start == self.end
    }
}

#[derive(Clone, Copy, Debug)]
pub struct VRegData {
    /// None for a generic register, which has a type instead.
    pub class: Option<RegClass>,
    pub bank: Bank,
    /// Every lane of the register.
    pub lanes: LaneMask,
    /// The number that it is printed with, unless it has a name.
    pub number: u32,
    pub name: Span,
    /// The class or bank as written, where it is no class of our tables.
    pub class_spelling: Span,
    /// The low-level type, without its brackets.
    pub ty: Span,
}

impl VRegData {
    /// The N of `%N`. None for a register that has a name.
    pub fn number(&self) -> Option<u32> {
        self.name.is_empty().then_some(self.number)
    }

    pub fn set_class(&mut self, class: RegClass) {
        if self.class != Some(class) {
            self.class_spelling = Span::EMPTY;
        }
        self.class = Some(class);
        self.bank = class.bank();
        self.lanes = LaneMask::first(class.lanes());
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edge {
    pub to: Block,
    /// Out of 2^31.
    pub probability: Option<u32>,
}

#[derive(Clone, Debug, Default)]
pub struct BlockData {
    /// The N of `bb.N`.
    pub number: u32,
    /// What stands between the number and the colon: a name and attributes.
    pub label: Span,
    pub insts: Vec<Inst>,
    pub successors: Vec<Edge>,
    /// Each with its lane mask, if one was written.
    pub liveins: Vec<(PhysReg, Option<Symbol>)>,
}

/// One can be built with no text at all: see [`Function::append_block`].
#[derive(Clone, Debug, Default)]
pub struct Function<'s> {
    pub name: Cow<'s, str>,
    pub properties: Properties,
    pub frame: FrameInfo,
    pub info: FunctionInfo,
    /// The blocks in order, entry first. A block that is not here has been deleted.
    pub layout: Vec<Block>,
    pub blocks: PrimaryMap<Block, BlockData>,
    pub insts: PrimaryMap<Inst, InstData>,
    pub vregs: PrimaryMap<VReg, VRegData>,
    /// By number, the class of each register that is listed and never mentioned: over half, after coalescing.
    pub unused_vregs: Vec<Option<RegClass>>,
    /// The register that an earlier pass would like each of these to share.
    pub hints: Vec<(VReg, Reg)>,
    /// The arguments' registers, and the virtual registers that they are copied to.
    pub liveins: Vec<(PhysReg, Option<VReg>)>,
    pub stack: Vec<StackObject>,
    /// Every instruction's operands. A reader pushes onto it; all else goes through [`Function::operands`].
    pub operand_pool: Vec<Operand>,
    pub verbatim: Verbatim,
    symbols: PrimaryMap<Symbol, Span>,
    pub(super) masks: Vec<(Span, RegSet)>,
    source: &'s str,
    /// Where in the source the function ends, and how many lines end before that. The body is nearer to it than to
    /// the start.
    end: (usize, usize),
    added_text: String,
    next_vreg_number: u32,
    next_block_number: u32,
}

/// Text that the reader of a format keeps for its printer, so that what we do not model is not lost.
#[derive(Clone, Debug, Default)]
pub struct Verbatim {
    /// What stands around the body.
    pub header: Vec<Span>,
    /// What is said of a register besides its class.
    pub vregs: Vec<(VReg, Span)>,
}

impl<'s> Function<'s> {
    /// A function with no blocks. Fill it with [`Self::append_block`] and [`Self::build_inst`].
    pub fn new(name: impl Into<Cow<'s, str>>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// A function that is about to be read from `source`, up to `end`. That many `lines` end before there.
    pub fn in_source(source: &'s str, end: usize, lines: usize) -> Self {
        Self { source, end: (end, lines), ..Self::default() }
    }

    pub fn entry(&self) -> Block {
        self.layout[0]
    }

    /// Every instruction, in layout order.
    pub fn all_insts(&self) -> impl DoubleEndedIterator<Item = Inst> + '_ {
        self.layout.iter().flat_map(|&block| self.blocks[block].insts.iter().copied())
    }

    pub fn successors(
        &self,
        block: Block,
    ) -> impl DoubleEndedIterator<Item = Block> + ExactSizeIterator + '_ {
        self.blocks[block].successors.iter().map(|edge| edge.to)
    }

    /// The position of the block's first terminator, or its length.
    pub fn first_terminator(&self, block: Block) -> usize {
        let insts = &self.blocks[block].insts;
        let is_terminator = |inst: &Inst| self.opcode(*inst).is_terminator();
        let tail =
            insts.iter().rposition(|inst| !is_terminator(inst) && !self.opcode(*inst).is_debug());
        let tail = tail.map_or(0, |last| last + 1);
        insts[tail..].iter().position(is_terminator).map_or(insts.len(), |at| tail + at)
    }

    /// Whether control can run off the end of the block.
    pub fn can_fall_through(&self, block: Block) -> bool {
        let last = self.blocks[block].insts.iter().rfind(|&&inst| !self.opcode(inst).is_debug());
        last.is_none_or(|&inst| !self.opcode(inst).is_barrier())
    }

    /// Makes a block that is not in the layout yet.
    pub fn create_block(&mut self) -> Block {
        self.next_block_number += 1;
        self.blocks.push(BlockData { number: self.next_block_number - 1, ..BlockData::default() })
    }

    /// Makes a block at the end of the layout.
    pub fn append_block(&mut self) -> Block {
        let block = self.create_block();
        self.layout.push(block);
        block
    }

    /// Keeps new blocks from being given this number.
    pub fn claim_block_number(&mut self, number: u32) {
        self.next_block_number = self.next_block_number.max(number + 1);
    }

    /// Keeps new registers from being given this number.
    pub fn claim_vreg_number(&mut self, number: u32) {
        self.next_vreg_number = self.next_vreg_number.max(number + 1);
    }

    pub fn next_vreg_number(&self) -> u32 {
        self.next_vreg_number
    }

    /// Forgets the virtual registers, once no instruction names one.
    pub fn clear_vregs(&mut self) {
        self.vregs.clear();
        self.unused_vregs.clear();
        self.hints.clear();
        self.verbatim.vregs.clear();
        self.liveins.iter_mut().for_each(|livein| livein.1 = None);
        self.properties.set(Property::NoPhis, true);
        self.properties.set(Property::IsSsa, false);
        self.properties.set(Property::NoVRegs, true);
    }

    pub fn create_vreg(&mut self, class: RegClass) -> VReg {
        self.next_vreg_number += 1;
        self.vregs.push(VRegData {
            class: Some(class),
            bank: class.bank(),
            lanes: LaneMask::first(class.lanes()),
            number: self.next_vreg_number - 1,
            name: Span::EMPTY,
            class_spelling: Span::EMPTY,
            ty: Span::EMPTY,
        })
    }

    /// Makes a register with the low-level type of `other`, so that generic instructions can read it.
    pub fn create_vreg_like(&mut self, other: VReg, class: RegClass) -> VReg {
        let vreg = self.create_vreg(class);
        self.vregs[vreg].ty = self.vregs[other].ty;
        vreg
    }

    /// The class, or a generic register's bank, as MIR spells it.
    pub fn class_name(&self, vreg: VReg) -> &str {
        let data = &self.vregs[vreg];
        data.class
            .filter(|_| data.class_spelling.is_empty())
            .map_or(self.text(data.class_spelling), |class| class.name())
    }

    pub fn text(&self, span: Span) -> &str {
        let (start, end) = (span.start as usize, span.end as usize);
        match start.checked_sub(self.source.len()) {
            Some(added) => &self.added_text[added..end - self.source.len()],
            None => &self.source[start..end],
        }
    }

    pub fn add_text(&mut self, text: &str) -> Span {
        let start = self.source.len() + self.added_text.len();
        self.added_text.push_str(text);
        Span::new(start, start + text.len())
    }

    pub fn symbol(&self, symbol: Symbol) -> &str {
        self.text(self.symbols[symbol])
    }

    /// The caller sees to it that no other symbol has the same text.
    pub fn add_symbol(&mut self, text: Span) -> Symbol {
        self.symbols.push(text)
    }

    /// The operand for a call that preserves these registers.
    pub fn add_mask(&mut self, spelling: Span, preserved: RegSet) -> Operand {
        self.masks.push((spelling, preserved));
        Operand::RegMask(self.masks.len() as u32 - 1)
    }

    pub fn tracks_liveness(&self) -> bool {
        self.properties.get(Property::TracksLiveness) == Some(true)
    }

    /// The instruction's line in the file. This counts the function's newlines, so ask for a few instructions only.
    pub fn line(&self, inst: Inst) -> Option<u32> {
        let (offset, (end, lines)) = (self.insts[inst].offset as usize, self.end);
        let after = self.source.get(offset..end).filter(|_| offset > 0)?;
        Some((lines - line_ends(after)) as u32 + 1)
    }

    /// Points an error at an instruction.
    pub fn locate(&self, error: Error, inst: Inst) -> Error {
        let error = error.in_function(&self.name);
        match self.insts[inst].offset {
            0 => error,
            offset => error.at(self.source, offset as usize),
        }
    }

    /// Whether the function has any of the instructions that only SSA has.
    pub fn has_ssa_forms(&self) -> bool {
        self.all_insts()
            .any(|inst| matches!(self.op(inst), Op::PHI | Op::REG_SEQUENCE | Op::INSERT_SUBREG))
    }

    /// The stage that the contents show. Its properties settle it only where they fit two.
    pub fn stage(&self) -> Stage {
        let mut defined = vec![false; self.vregs.len()];
        let (mut any_vreg, mut single_defs) = (false, true);
        for inst in self.all_insts() {
            if self.is_generic(inst) {
                return Stage::Generic;
            }
            if !single_defs || self.vregs.is_empty() || !self.affects_liveness(inst) {
                continue;
            }
            for (vreg, reg) in self.operands(inst).iter().filter_map(Operand::virtual_reg) {
                any_vreg = true;
                if reg.is_def() {
                    single_defs &= reg.sub.is_whole()
                        && !std::mem::replace(&mut defined[vreg.0 as usize], true);
                }
            }
        }
        let denied = |property| self.properties.get(property) == Some(false);
        if !any_vreg && !denied(Property::NoVRegs) {
            Stage::PostRa
        } else if single_defs && (!denied(Property::IsSsa) || self.has_ssa_forms()) {
            Stage::Ssa
        } else {
            Stage::PreRa
        }
    }
}
