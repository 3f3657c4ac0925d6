//! One kernel's instructions with their text and source lines, as a function of our IR.

use std::sync::Arc;

use ir::{Edge, Function, Operand, Outline, Property};
use model::SourceLine;
use model::text::line_ends;
use target::isa::{Access, Argument, Bank, Op, PhysReg};

use super::flow::Walk;
use super::{Statement, Walker};

pub struct CodeLine {
    statement: Statement,
    /// Where its text starts.
    offset: u32,
    /// In machine code.
    pub address: Option<u64>,
    /// Its line of the assembly, or else its place in the listing, from 1.
    pub number: u32,
    /// Its own, then that of each call that it was inlined at.
    pub locations: Arc<[SourceLine]>,
}

pub struct CodeListing {
    name: String,
    /// An instruction a line.
    pub text: String,
    pub lines: Vec<CodeLine>,
    walk: Walk,
}

pub struct ListingBuilder {
    walker: Walker,
    text: String,
    lines: Vec<CodeLine>,
}

impl ListingBuilder {
    pub fn new(is_kernel: bool, has_scratch_buffer: bool) -> Self {
        let mut walker = Walker::default();
        walker.begin(is_kernel, has_scratch_buffer);
        Self { walker, text: String::new(), lines: Vec::new() }
    }

    pub fn add(
        &mut self,
        statement: &Statement,
        address: Option<u64>,
        locations: Arc<[SourceLine]>,
        write: impl FnOnce(&mut String),
    ) {
        self.walker.step(statement);
        let number =
            if address.is_some() { self.lines.len() as u32 + 1 } else { statement.address };
        self.lines.push(CodeLine {
            statement: statement.clone(),
            offset: self.text.len() as u32,
            address,
            number,
            locations,
        });
        write(&mut self.text);
        self.text.push('\n');
    }

    /// None if it has no instructions.
    pub fn finish(mut self, name: &str) -> Option<CodeListing> {
        let (name, walk) = (name.to_owned(), self.walker.finish());
        (!self.lines.is_empty()).then_some(CodeListing {
            name,
            text: self.text,
            lines: self.lines,
            walk,
        })
    }
}

impl CodeListing {
    pub fn outline(&self) -> &Outline {
        &self.walk.outline
    }

    /// Why its live registers and loops may be wrong.
    pub fn doubt(&self) -> Option<String> {
        let walk = &self.walk;
        let cause = match walk.undecoded {
            0 if walk.outline.has_unknown_jump => {
                "a jump goes to a place that is not known".to_owned()
            }
            0 if walk.registers.is_none() => "some registers are named by expressions".to_owned(),
            0 => return None,
            count => format!("{count} of its lines could not be decoded"),
        };
        Some(format!("The live registers and loops may be wrong: {cause}."))
    }

    /// Its instructions are in the order of the lines.
    pub fn function(&self) -> Function<'_> {
        let mut func = Function::in_source(&self.text, self.text.len(), line_ends(&self.text));
        let outline = &self.walk.outline;
        func.name = self.name.as_str().into();
        func.info.scratch_descriptor = self.walk.scratch_descriptor;
        let mut operands = Vec::new();
        for &block in &outline.layout {
            func.append_block();
            let data = &outline.blocks[block];
            func.blocks[block].successors =
                data.successors.iter().map(|&to| Edge { to, probability: None }).collect();
            for line in &self.lines[data.first as usize..data.end as usize] {
                operands.clear();
                for &argument in &line.statement.arguments {
                    match argument {
                        Argument::Reg(reg, access) => {
                            operands.extend((access != Access::Read).then(|| Operand::def(reg)));
                            operands
                                .extend((access != Access::Write).then(|| Operand::use_of(reg)));
                        }
                        Argument::Number(value) => operands.push(Operand::Imm(value.into())),
                        Argument::Place(_) | Argument::Other => {}
                    }
                }
                let inst = func
                    .create_inst(line.statement.opcode.unwrap_or(Op::Other.opcode()), &operands);
                func.insts[inst].offset = line.offset;
                func.blocks[block].insts.push(inst);
            }
        }
        // What the hardware may set at launch. Any other register that is read before it is written holds nothing.
        let given = [(Bank::Vgpr, 0, 3), (Bank::Sgpr, 0, 32), (Bank::Sgpr, 32, 8)];
        let entry = func.entry();
        func.blocks[entry].liveins =
            given.map(|(bank, first, count)| (PhysReg::tuple(bank, first, count), None)).into();
        func.properties.set(Property::TracksLiveness, true);
        func
    }
}
