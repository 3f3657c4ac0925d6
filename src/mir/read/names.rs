//! The reader's state: the function being built, and the tables that turn its names into ids.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::cursor::Cursor;
use crate::error::{Error, Result};
use crate::limits::Limits;
use crate::mir::memory::type_bits;
use crate::mir::{Block, BlockData, Function, Span, Symbol, VReg, VRegData};
use crate::target::isa::{Bank, LaneMask, Opcode, PhysReg, RegClass};

pub struct Reader<'s, 'l> {
    pub cursor: Cursor<'s>,
    pub func: Function<'s>,
    pub limits: &'l Limits,
    /// Numbers below this get a slot in `dense_vregs`, so that the table is never much larger than the text.
    dense_limit: usize,
    dense_vregs: Vec<Option<VReg>>,
    sparse_vregs: FxHashMap<u32, VReg>,
    named_vregs: FxHashMap<&'s str, VReg>,
    /// Where each virtual register is first mentioned.
    first_mentions: Vec<u32>,
    /// Each block, and where it is first mentioned until it is defined.
    pub blocks: FxHashMap<u32, (Block, Option<usize>)>,
    /// By whether it is fixed and its id.
    pub stack_objects: FxHashMap<(bool, u32), u32>,
    pub masks: FxHashMap<&'s str, u32>,
    /// The class that was last given, and a register that has it.
    last_class: Option<(&'s str, VRegData)>,
    symbols: FxHashMap<&'s str, Symbol>,
    opcodes: FxHashMap<&'s str, Option<Opcode>>,
}

impl<'s, 'l> Reader<'s, 'l> {
    pub fn new(source: &'s str, range: std::ops::Range<usize>, limits: &'l Limits) -> Self {
        Self {
            cursor: Cursor { source: &source[..range.end], at: range.start },
            func: Function::empty(source),
            limits,
            dense_limit: range.len() / 4,
            dense_vregs: Vec::new(),
            sparse_vregs: FxHashMap::default(),
            named_vregs: FxHashMap::default(),
            first_mentions: Vec::new(),
            blocks: FxHashMap::default(),
            stack_objects: FxHashMap::default(),
            masks: FxHashMap::default(),
            last_class: None,
            symbols: FxHashMap::default(),
            opcodes: FxHashMap::default(),
        }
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

    pub fn numbered_vreg(&mut self, number: u64, at: usize) -> Result<VReg> {
        if let Some(&Some(vreg)) = self.dense_vregs.get(number as usize) {
            return Ok(vreg);
        }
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
        self.func.next_vreg_number = self.func.next_vreg_number.max(number + 1);
        if index < self.dense_limit {
            self.dense_vregs.resize(self.dense_vregs.len().max(index + 1), None);
            self.dense_vregs[index] = Some(vreg);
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
        let (name, at) =
            (self.cursor.text(span), Cursor { at: span.start as usize, ..self.cursor });
        // Neighbours in a `registers` list mostly share a class, and that list is half of a file's lines.
        let data = &mut self.func.vregs[vreg];
        if let Some((_, like)) = self.last_class.filter(|(last, _)| *last == name)
            && data.class_spelling.is_empty()
            && (data.class.is_none() || data.class == like.class)
        {
            (data.class, data.bank, data.lanes) = (like.class, like.bank, like.lanes);
            return Ok(());
        }
        let known = self.func.class_name(vreg);
        if known == name && !name.is_empty() {
            let data = self.func.vregs[vreg];
            self.last_class = data.class_spelling.is_empty().then_some((name, data));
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
                    self.last_class = Some((name, *data));
                    return Ok(());
                }
            }
        }
        data.class_spelling = span;
        Ok(())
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
        Ok(())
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
                self.func.next_block_number = self.func.next_block_number.max(number + 1);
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
        *self.symbols.entry(self.cursor.text(span)).or_insert_with(|| self.func.symbols.push(span))
    }

    pub fn opcode(&mut self, name: &'s str) -> Option<Opcode> {
        *self.opcodes.entry(name).or_insert_with(|| Opcode::named(name))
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
