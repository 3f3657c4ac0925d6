//! The reader's state: the function being built, and the tables that turn its names into ids.

use std::collections::hash_map::Entry;

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, PrimaryMap};
use ir::{
    Block, BlockData, Function, Operand, Reg, RegOperand, Span, Symbol, VReg, VRegData, type_bits,
};
use model::{Error, Limits, Result};
use rustc_hash::FxHashMap;
use target::isa::{Bank, LaneMask, Opcode, PhysReg, RegClass};

use super::common::Tail;
use super::cursor::Cursor;
use crate::mir::yaml::Yaml;

pub struct Reader<'s, 'l> {
    pub cursor: Cursor<'s>,
    pub func: Function<'s>,
    pub limits: &'l Limits,
    /// The document's keys, but for the body and a `registers` list in llc's form.
    pub header: Yaml<'s>,
    /// The `registers` entries that say more than a class: hints and flags.
    pub vreg_entries: Vec<(VReg, Yaml<'s>)>,
    /// Numbers below this get a slot in `dense_vregs`, so that the table is never much larger than the text.
    dense_limit: usize,
    dense_vregs: Vec<PackedOption<VReg>>,
    sparse_vregs: FxHashMap<u32, VReg>,
    named_vregs: FxHashMap<&'s str, VReg>,
    /// Where each virtual register is first mentioned.
    first_mentions: Vec<u32>,
    /// Each block, and where it is first mentioned until it is defined.
    pub blocks: FxHashMap<u32, (Block, Option<usize>)>,
    /// By whether it is fixed and its id.
    pub stack_objects: FxHashMap<(bool, u32), u32>,
    pub masks: FxHashMap<&'s str, Operand>,
    /// Of the current instruction: whether it has an explicit tie, and where in the pool its definitions end.
    pub has_read_a_tie: bool,
    pub defs_end: usize,
    symbols: FxHashMap<&'s str, Symbol>,
    /// Spares each instruction the lock on the table of all.
    opcodes: FxHashMap<&'s str, Opcode>,
    /// By the start of their class.
    pub entry_tails: FxHashMap<u128, Tail<'s>>,
}

impl<'s, 'l> Reader<'s, 'l> {
    pub fn new(
        func: Function<'s>,
        source: &'s str,
        range: std::ops::Range<usize>,
        limits: &'l Limits,
    ) -> Self {
        Self {
            cursor: Cursor { source: &source[..range.end], at: range.start },
            func,
            header: Yaml::map([]),
            vreg_entries: Vec::new(),
            limits,
            dense_limit: range.len() / 4,
            dense_vregs: Vec::new(),
            sparse_vregs: FxHashMap::default(),
            named_vregs: FxHashMap::default(),
            first_mentions: Vec::new(),
            blocks: FxHashMap::default(),
            stack_objects: FxHashMap::default(),
            masks: FxHashMap::default(),
            has_read_a_tie: false,
            defs_end: 0,
            symbols: FxHashMap::default(),
            opcodes: FxHashMap::with_capacity_and_hasher(100, Default::default()),
            entry_tails: FxHashMap::default(),
        }
    }

    /// Makes room for the registers that a body of so many lines is likely to mention.
    pub fn reserve_vregs(&mut self, lines: usize) {
        self.func.vregs.reserve(lines);
        self.first_mentions.reserve(lines);
    }

    fn new_vreg(&mut self, number: u32, name: Span, at: usize) -> VReg {
        self.first_mentions.push(at as u32);
        let (class_spelling, ty) = (Span::EMPTY, Span::EMPTY);
        self.func.vregs.push(VRegData {
            class: None,
            bank: Bank::Vgpr,
            lanes: LaneMask::NONE,
            number,
            name,
            class_spelling,
            ty,
        })
    }

    /// Whether a `registers` entry carries on from the last, as all of a compiler's do.
    pub fn is_next_listed(&self, number: u64) -> bool {
        number == self.func.unused_vregs.len() as u64
            && number == u64::from(self.func.next_vreg_number())
            && number < u64::from(self.limits.register_number)
    }

    /// Notes the next register of the list. One with a class is only made if the function mentions it.
    pub fn list_vreg(&mut self, class: Option<RegClass>) {
        self.func.unused_vregs.push(class);
        self.func.claim_vreg_number(self.func.next_vreg_number());
    }

    #[inline(always)]
    pub fn known_vreg(&self, number: u64) -> Option<VReg> {
        self.dense_vregs.get(number as usize)?.expand()
    }

    #[inline(always)]
    pub fn numbered_vreg(&mut self, number: u64, at: usize) -> Result<VReg> {
        self.known_vreg(number).map_or_else(|| self.first_mention(number, at), Ok)
    }

    /// Or a later one, of a register whose number is too high for the dense table.
    fn first_mention(&mut self, number: u64, at: usize) -> Result<VReg> {
        let most = self.limits.register_number.min(i32::MAX as u32);
        if number > most.into() {
            let message = format!("a virtual register's number may be {most} at most");
            return Err(Error::too_large(message).at(self.cursor.source, at));
        }
        let (number, index) = (number as u32, number as usize);
        if let Some(&vreg) = self.sparse_vregs.get(&number) {
            return Ok(vreg);
        }
        let vreg = self.new_vreg(number, Span::EMPTY, at);
        self.func.claim_vreg_number(number);
        if let Some(class) = self.func.unused_vregs.get_mut(index).and_then(Option::take) {
            self.func.vregs[vreg].set_class(class);
        }
        if index < self.dense_limit {
            if index >= self.dense_vregs.len() {
                self.dense_vregs.resize(self.func.unused_vregs.len().max(index + 1), None.into());
            }
            self.dense_vregs[index] = vreg.into();
        } else {
            self.sparse_vregs.insert(number, vreg);
        }
        Ok(vreg)
    }

    /// The register whose name, without its `%`, is at the cursor.
    pub fn vreg(&mut self) -> Result<VReg> {
        let start = self.cursor.at;
        if let Some(number) = self.cursor.number() {
            return self.numbered_vreg(number, start - 1);
        }
        let name = self.cursor.name();
        if name.is_empty() {
            return Err(self.cursor.expected("a register's number or name"));
        }
        if let Some(&vreg) = self.named_vregs.get(name) {
            return Ok(vreg);
        }
        let vreg = self.new_vreg(0, Span::new(start, self.cursor.at), start - 1);
        self.named_vregs.insert(name, vreg);
        Ok(vreg)
    }

    /// Gives a register the class or bank that is written at `span`.
    pub fn set_class(&mut self, vreg: VReg, span: Span) -> Result<()> {
        let (name, at) = (self.cursor.text(span), Cursor { at: span.range().start, ..self.cursor });
        let known = self.func.class_name(vreg);
        if known == name && !name.is_empty() {
            return Ok(());
        } else if !known.is_empty() {
            return Err(at.error(format!("this register's class was given as '{known}' before")));
        }
        let data = &mut self.func.vregs[vreg];
        match name {
            "_" | "vgpr" => data.bank = Bank::Vgpr,
            "sgpr" | "vcc" => data.bank = Bank::Sgpr,
            "agpr" => data.bank = Bank::Agpr,
            _ => {
                let class = RegClass::nearest(name)
                    .ok_or_else(|| not_amdgpu(at, "register class", name))?;
                data.set_class(class);
                if class.name().len() == name.len() {
                    return Ok(());
                }
            }
        }
        data.class_spelling = span;
        Ok(())
    }

    /// The register with this number, if it has been mentioned.
    pub fn mentioned_vreg(&self, number: u32) -> Option<VReg> {
        self.known_vreg(number.into()).or_else(|| self.sparse_vregs.get(&number).copied())
    }

    /// Sizes the generic registers by their types, and refuses those that have no class or type.
    pub fn finish_vregs(&mut self) -> Result<()> {
        for ((_, data), &at) in self.func.vregs.iter_mut().zip(&self.first_mentions) {
            if data.class.is_none() {
                if data.ty.is_empty() && data.class_spelling.is_empty() {
                    let at = Cursor { at: at as usize, ..self.cursor };
                    return Err(at.error(
                        "expected a class or a type for this virtual register, here or elsewhere",
                    ));
                }
                let bits = type_bits(self.cursor.text(data.ty)).unwrap_or(32);
                data.lanes = LaneMask::first(2 * bits.div_ceil(32).max(1));
            }
        }
        self.sort_vregs();
        Ok(())
    }

    /// Puts the listed registers first, in the order of the list. LLVM breaks many ties by that order.
    fn sort_vregs(&mut self) {
        let (listed, func) = (self.func.unused_vregs.len(), &mut self.func);
        if listed == 0 {
            return;
        }
        let others = func.vregs.iter().filter_map(|(vreg, data)| {
            data.number().is_none_or(|number| number as usize >= listed).then_some(vreg)
        });
        // About half are mentioned, in no pattern that a branch could follow.
        let (mut order, mut count) = (vec![PackedOption::default(); func.vregs.len() + 1], 0);
        for &vreg in self.dense_vregs.iter().take(listed) {
            order[count] = vreg;
            count += usize::from(vreg.is_some());
        }
        let order = order[..count].iter().filter_map(|vreg| vreg.expand());
        let mut sorted = PrimaryMap::with_capacity(func.vregs.len());
        let mut renamed = vec![VReg::new(0); func.vregs.len()];
        order.chain(others).for_each(|vreg| renamed[vreg.index()] = sorted.push(func.vregs[vreg]));
        func.vregs = sorted;
        let rename = |vreg: &mut VReg| *vreg = renamed[vreg.index()];
        for operand in &mut func.operand_pool {
            if let Operand::Reg(RegOperand { reg: Reg::Virt(vreg), .. }) = operand {
                rename(vreg);
            }
        }
        func.verbatim.vregs.iter_mut().for_each(|(vreg, _)| rename(vreg));
        for (vreg, hint) in &mut func.hints {
            rename(vreg);
            if let Reg::Virt(other) = hint {
                rename(other);
            }
        }
        func.liveins.iter_mut().filter_map(|(_, vreg)| vreg.as_mut()).for_each(rename);
    }

    /// The block whose number is at the cursor. It may be defined later.
    pub fn block(&mut self) -> Result<Block> {
        let start = self.cursor;
        let number = self.cursor.number().and_then(|number| i32::try_from(number).ok());
        let number = number.ok_or_else(|| start.expected("a block number"))? as u32;
        match self.blocks.entry(number) {
            Entry::Occupied(known) => Ok(known.get().0),
            Entry::Vacant(_) if self.func.blocks.len() >= self.limits.blocks => Err(start.locate(
                Error::too_large(format!("the function has over {} blocks", self.limits.blocks)),
            )),
            Entry::Vacant(new) => {
                self.func.claim_block_number(number);
                Ok(new
                    .insert((
                        self.func.blocks.push(BlockData { number, ..BlockData::default() }),
                        Some(start.at),
                    ))
                    .0)
            }
        }
    }

    /// The register whose name, without its `$`, is at the cursor.
    pub fn phys_reg(&mut self) -> Result<PhysReg> {
        let start = self.cursor;
        let name = self.cursor.name();
        PhysReg::parse(name).ok_or_else(|| not_amdgpu(start, "register", name))
    }

    pub fn symbol(&mut self, span: Span) -> Symbol {
        *self.symbols.entry(self.cursor.text(span)).or_insert_with(|| self.func.add_symbol(span))
    }

    /// The opcode whose name is at the cursor.
    pub fn opcode(&mut self) -> Option<Opcode> {
        let name = self.cursor.word();
        if let Some(&opcode) = self.opcodes.get(name) {
            return Some(opcode);
        }
        let opcode = Opcode::named(name)?;
        self.opcodes.insert(name, opcode);
        Some(opcode)
    }
}

#[cold]
pub fn not_amdgpu(at: Cursor<'_>, what: &str, name: &str) -> Error {
    let name: String = name.chars().take(80).collect();
    at.error(format!(
        "expected an AMDGPU {what}, found '{name}'; if this is MIR for another architecture, {}",
        super::HOW_TO_GET_MIR
    ))
}
