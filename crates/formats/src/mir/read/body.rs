//! A function's body: blocks, and the instructions in them.

use cranelift_entity::packed_option::PackedOption;
use ir::{Block, Edge, InstData, InstFlags, Operand, OperandRange, RegFlags, Span, Symbol};
use model::Result;
use target::isa::{Op, Opcode};

use super::cursor::Cursor;
use super::names::Reader;
use super::operand::opens_trailer;

impl Reader<'_, '_> {
    pub fn body(&mut self) -> Result<()> {
        // A compiler's lines have about 100 bytes and 5 operands.
        let bytes = self.cursor.source.len() - self.cursor.at;
        self.func.insts.reserve(bytes / 80);
        self.func.operand_pool.reserve(bytes / 16);
        self.reserve_vregs(self.func.unused_vregs.len().min(bytes / 80));
        let mut implied = Vec::new();
        let mut open_bundle: Option<Cursor<'_>> = None;
        while !self.cursor.at_end() {
            self.cursor.eat("\n    ");
            self.cursor.skip_blanks();
            if self.cursor.at_line_end() || self.cursor.peek() == b'#' {
                self.cursor.next_line();
            } else if self.cursor.sees("bb.") {
                if open_bundle.is_some() {
                    break;
                }
                self.block_label()?;
                implied.push(true);
            } else if let Some(&block) = self.func.layout.last() {
                if self.cursor.eat("successors:") {
                    self.list(|reader| reader.successor(block))?;
                    implied[self.func.layout.len() - 1] = false;
                } else if self.cursor.eat("liveins:") {
                    self.list(|reader| reader.livein(block))?;
                } else if open_bundle.is_some() && self.cursor.eat("}") {
                    open_bundle = None;
                } else {
                    let mut data = self.instruction()?;
                    data.flags.set(InstFlags::IN_BUNDLE, open_bundle.is_some());
                    let closes_bundle = open_bundle.is_some() && self.cursor.peek() == b'}';
                    if open_bundle.is_none() && self.cursor.peek() == b'{' {
                        data.flags.set(InstFlags::BUNDLE_HEAD, true);
                        open_bundle = Some(self.cursor);
                        self.cursor.at += 1;
                    } else if !self.cursor.at_line_end() && !closes_bundle {
                        return Err(self.cursor.expected("',' or the end of the instruction"));
                    }
                    let inst = self.func.insts.push(data);
                    self.func.blocks[block].insts.push(inst);
                    if self.func.insts.len().is_multiple_of(1 << 14) {
                        self.limits.deadline.check()?;
                    }
                }
            } else {
                return Err(self.cursor.expected("a block label such as 'bb.0:'"));
            }
        }
        if let Some(brace) = open_bundle {
            return Err(brace.error("expected a '}' to close this bundle"));
        }
        if let Some((at, number)) =
            self.blocks.iter().filter_map(|(number, (_, at))| at.zip(Some(number))).min()
        {
            return Err(Cursor { at, ..self.cursor }
                .error(format!("expected a block that exists, found bb.{number}")));
        }
        self.imply_successors(&implied);
        Ok(())
    }

    fn block_label(&mut self) -> Result<()> {
        let start = self.cursor;
        self.cursor.expect("bb.")?;
        let block = self.block()?;
        let number = self.func.blocks[block].number;
        if self.blocks.get_mut(&number).and_then(|(_, undefined)| undefined.take()).is_none() {
            return Err(start.error(format!("bb.{number} is defined twice")));
        }
        self.func.blocks[block].label = self.cursor.balanced(b":", self.limits.nesting)?;
        self.func.layout.push(block);
        self.cursor.expect(":")
    }

    /// Reads items with commas between, to the end of the line.
    fn list(&mut self, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.cursor.skip_blanks();
        while !self.cursor.at_line_end() {
            item(self)?;
            self.cursor.skip_blanks();
            if !self.cursor.at_line_end() {
                self.cursor.expect(",")?;
                self.cursor.skip_blanks();
            }
        }
        Ok(())
    }

    fn successor(&mut self, from: Block) -> Result<()> {
        self.cursor.expect("%bb.")?;
        let to = self.block_reference()?;
        self.cursor.skip_blanks();
        let mut probability = None;
        if self.cursor.eat("(") {
            probability = Some(self.cursor.integer()?.min(u32::MAX.into()) as u32);
            self.cursor.expect(")")?;
        }
        self.func.blocks[from].successors.push(Edge { to, probability });
        Ok(())
    }

    fn livein(&mut self, block: Block) -> Result<()> {
        self.cursor.expect("$")?;
        if !self.cursor.eat("noreg") {
            let reg = self.phys_reg()?;
            let mut lanes = None;
            if self.cursor.eat(":") {
                let start = self.cursor.at;
                self.cursor.integer()?;
                lanes = Some(self.symbol(Span::new(start, self.cursor.at)));
            }
            self.func.blocks[block].liveins.push((reg, lanes));
        }
        Ok(())
    }

    /// A block with no `successors` line goes to the blocks that it names, and to the next unless it ends in a barrier.
    fn imply_successors(&mut self, implied: &[bool]) {
        let func = &mut self.func;
        let mut seen_from = vec![usize::MAX; func.blocks.len()];
        for position in (0..implied.len()).filter(|&position| implied[position]) {
            let block = func.layout[position];
            let insts =
                func.blocks[block].insts.iter().filter(|&&inst| !func.opcode(inst).is_phi());
            let named = insts.flat_map(|&inst| func.operands(inst)).filter_map(Operand::block);
            let next =
                func.layout.get(position + 1).copied().filter(|_| func.can_fall_through(block));
            let is_new = |to: &Block| {
                std::mem::replace(&mut seen_from[to.as_u32() as usize], position) != position
            };
            let edges =
                named.chain(next).filter(is_new).map(|to| Edge { to, probability: None }).collect();
            func.blocks[block].successors = edges;
        }
    }

    #[inline(always)]
    fn instruction(&mut self) -> Result<InstData> {
        let start = self.cursor;
        let first_operand = self.func.operand_pool.len();
        if !self.common_definition()? {
            self.definitions()?;
        }
        self.defs_end = self.func.operand_pool.len();
        let (opcode, mut flags, spelling) = self.flags_and_opcode()?;

        let mut trailer = Span::EMPTY;
        self.cursor.skip_blanks();
        while !self.common_operands()
            && !matches!(self.cursor.peek(), b'\n' | b';' | b':' | b'{' | b'}')
        {
            if opens_trailer(self.cursor) {
                trailer = self.cursor.balanced(b":{}", self.limits.nesting)?;
                break;
            }
            let operand = self.operand(&mut flags)?;
            self.func.operand_pool.push(operand);
            if operand.reg().is_some_and(|reg| reg.is_def()) {
                self.defs_end = self.func.operand_pool.len();
            }
            self.cursor.skip_blanks();
            if !self.cursor.eat(",") {
                break;
            }
            self.cursor.skip_blanks();
        }
        let mut memory = Span::EMPTY;
        if self.cursor.eat("::") {
            self.cursor.skip_blanks();
            if self.cursor.peek() != b'(' {
                return Err(self.cursor.expected("a memory operand in brackets"));
            }
            memory = self.cursor.balanced(b"{}", self.limits.nesting)?;
        }
        self.constrain_operands(opcode, first_operand, start)?;
        let operands =
            OperandRange::new(first_operand, self.defs_end, self.func.operand_pool.len());
        Ok(InstData { opcode, flags, operands, offset: start.at as u32, spelling, trailer, memory })
    }

    /// Reads the registers before `=`, if there are any.
    fn definitions(&mut self) -> Result<()> {
        let start = self.cursor;
        let flags = self.register_flags();
        if flags.is_empty() && !self.sees_register() {
            return Ok(());
        }
        self.cursor = start;
        loop {
            let flags = self.register_flags() | RegFlags::DEF;
            let reg = self.register(flags)?;
            self.func.operand_pool.push(reg.into());
            self.cursor.skip_blanks();
            let is_last = !self.cursor.eat(",");
            if is_last {
                self.cursor.expect("=")?;
            }
            self.cursor.skip_blanks();
            if is_last {
                return Ok(());
            }
        }
    }

    /// Opcodes start with a capital and flags do not, so an unknown word can be told to be one or the other.
    fn flags_and_opcode(&mut self) -> Result<(Opcode, InstFlags, PackedOption<Symbol>)> {
        let start = self.cursor;
        let is_quiet = self.cursor.eat("nofpexcept ");
        let mut flags = if is_quiet { InstFlags::NO_FP_EXCEPT } else { InstFlags::empty() };
        self.cursor.skip_blanks();
        while self.cursor.peek().is_ascii_lowercase() {
            flags |= InstFlags::from_word(self.cursor.word()).unwrap_or(InstFlags::UNKNOWN);
            self.cursor.skip_blanks();
        }
        if !self.cursor.peek().is_ascii_uppercase() {
            return Err(if flags.contains(InstFlags::UNKNOWN) { start } else { self.cursor }
                .expected("an opcode"));
        }
        let opcode = self.opcode().unwrap_or_else(|| {
            flags.set(InstFlags::UNKNOWN, true);
            Op::Other.opcode()
        });
        let is_unknown = flags.contains(InstFlags::UNKNOWN);
        Ok((
            opcode,
            flags,
            is_unknown.then(|| self.symbol(Span::new(start.at, self.cursor.at))).into(),
        ))
    }

    /// Adds what the opcode implies of its operands, and refuses the shapes that analyses and passes rely on not meeting.
    fn constrain_operands(
        &mut self,
        opcode: Opcode,
        first: usize,
        start: Cursor<'_>,
    ) -> Result<()> {
        let operands = &mut self.func.operand_pool[first..];
        let has_explicit_ties = std::mem::take(&mut self.has_read_a_tie);
        for reg in operands
            .iter()
            .take_while(|_| has_explicit_ties)
            .filter_map(Operand::reg)
            .filter(|reg| reg.flags.contains(RegFlags::EXPLICIT_TIE))
        {
            let def = reg.tied_to().and_then(|index| operands.get(index)?.reg());
            if reg.is_def() || !def.is_some_and(|def| def.is_def()) {
                return Err(
                    start.error("expected 'tied-def' to tie a use to the index of a definition")
                );
            }
        }
        let constrained = if opcode.has_constraints() { opcode.operands() } else { &[] };
        for (index, info) in constrained.iter().enumerate().take(operands.len()) {
            if info.tied_to.is_none() && !info.early_clobber {
                continue;
            }
            let is_def = |def: &u16| {
                operands
                    .get(usize::from(*def))
                    .and_then(Operand::reg)
                    .is_some_and(|def| def.is_def())
            };
            let tie = info.tied_to.filter(is_def);
            match &mut operands[index] {
                Operand::Reg(reg) if reg.is_def() => reg
                    .flags
                    .set(RegFlags::EARLY_CLOBBER, info.early_clobber || reg.is_early_clobber()),
                Operand::Reg(reg) if !has_explicit_ties && !reg.is_implicit() => reg.tie_to(tie),
                _ => {}
            }
        }
        if opcode.is_debug() {
            operands
                .iter_mut()
                .filter_map(Operand::reg_mut)
                .for_each(|reg| reg.flags.set(RegFlags::DEBUG_USE, true));
        }
        let is_def = |operand: &Operand| operand.reg().is_some_and(|reg| reg.is_def());
        let is_use = |operand: &Operand| operand.reg().is_some_and(|reg| reg.is_use());
        let expected = match (opcode.op(), &*operands) {
            (Op::PHI | Op::G_PHI, [def, inputs @ ..])
                if is_def(def)
                    && inputs.chunks(2).all(
                        |pair| matches!(pair, [value, Operand::Block(_)] if is_use(value)),
                    ) =>
            {
                return Ok(());
            }
            (Op::PHI | Op::G_PHI, _) => "a result, then pairs of a register and a block",
            (
                Op::COPY
                | Op::REGALLOC_HANDOFF_AV
                | Op::REGALLOC_HANDOFF_VGPR
                | Op::REGALLOC_HANDOFF_AGPR,
                [to, from, ..],
            ) if is_def(to) && is_use(from) => {
                return Ok(());
            }
            (
                Op::COPY
                | Op::REGALLOC_HANDOFF_AV
                | Op::REGALLOC_HANDOFF_VGPR
                | Op::REGALLOC_HANDOFF_AGPR,
                _,
            ) => "a result and a source register",
            _ => return Ok(()),
        };
        Err(start.error(format!("expected {} to have {expected}", opcode.name())))
    }
}
