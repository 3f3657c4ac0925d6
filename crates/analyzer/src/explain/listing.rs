//! A function's instructions in one row each, with their lines, loops and pressure.

use std::cmp::Reverse;

use analysis::{Cfg, DomTree, Loops, PressureCurve};
use formats::CodeListing;
use ir::{Block, Function, Inst, IrModule, Outline};
use model::{Deadline, Error, LoopReport, Pressure, Result};
use rustc_hash::FxHashMap;
use target::Target;
use target::isa::Bank;

use super::{
    BlockPressure, Instruction, LiveValue, LoopPressure, RegisterFile, SourceLine,
    SourceLinePressure, spills,
};

/// One instruction may be the last use of thousands of values, each of which quotes it.
const QUOTED_BYTES: usize = 400;

pub struct Listing<'s> {
    pub func: Function<'s>,
    pub curve: PressureCurve,
    pub loops: Loops,
    pub file: RegisterFile,
    /// Never empty.
    pub rows: Vec<Row>,
    /// The row with the most pressure: of several, the first in the deepest loop.
    pub peak: usize,
    /// Each once, so that rows are on one source line if their indices are equal.
    sources: Vec<SourceLine>,
    text: &'s str,
    code: Option<&'s CodeListing>,
    /// For each row of MIR that was inlined, the calls that it was inlined at, innermost first.
    inlined_at: FxHashMap<usize, Vec<SourceLine>>,
    pub target: Target,
}

#[derive(Clone, Copy)]
pub struct Row {
    pub inst: Inst,
    pub block: Block,
    line: u32,
    source: Option<usize>,
}

impl RegisterFile {
    pub(super) fn count(self, target: Target, pressure: Pressure) -> u32 {
        match self {
            Self::Vector => target.total_vgprs(pressure.vgpr, pressure.agpr),
            Self::Scalar => pressure.sgpr,
        }
    }

    pub(super) fn holds(self, bank: Bank) -> bool {
        (self == Self::Scalar) == (bank == Bank::Sgpr)
    }
}

impl<'s> Listing<'s> {
    /// `text` is the file that `func` was read from. None if the function has no instructions.
    pub fn of_mir(
        func: Function<'s>,
        text: &'s str,
        ir: &IrModule<'_>,
        target: Target,
        file: RegisterFile,
        deadline: Deadline,
    ) -> Result<Option<Self>> {
        let rows = rows(&func, text, ir);
        let Some(mut listing) = Self::new(func, text, rows, target, file, deadline)? else {
            return Ok(None);
        };
        for (index, row) in listing.rows.iter().enumerate() {
            let frames =
                ir.source_locations(listing.func.text(listing.func.insts[row.inst].trailer));
            if frames.len() > 1 {
                let calls = frames.into_iter().skip(1);
                let calls = calls.map(|at| SourceLine { file: at.file, line: at.line });
                listing.inlined_at.insert(index, calls.collect());
            }
        }
        Ok(Some(listing))
    }

    pub fn of_code(
        code: &'s CodeListing,
        target: Target,
        file: RegisterFile,
        deadline: Deadline,
    ) -> Result<Option<Self>> {
        let func = code.function();
        let places = func
            .layout
            .iter()
            .flat_map(|&block| func.blocks[block].insts.iter().map(move |&inst| (block, inst)));
        let (mut sources, mut known) = (Vec::new(), FxHashMap::default());
        let rows = Vec::from_iter(places.zip(&code.lines).map(|((block, inst), line)| {
            let source = line.locations.first().map(|at| {
                *known.entry(at).or_insert_with(|| {
                    sources.push(at.clone());
                    sources.len() - 1
                })
            });
            Row { inst, block, line: line.number, source }
        }));
        let listing = Self::new(func, &code.text, (rows, sources), target, file, deadline)?;
        Ok(listing.map(|listing| Self { code: Some(code), ..listing }))
    }

    fn new(
        func: Function<'s>,
        text: &'s str,
        (rows, sources): (Vec<Row>, Vec<SourceLine>),
        target: Target,
        file: RegisterFile,
        deadline: Deadline,
    ) -> Result<Option<Self>> {
        let cfg = Cfg::new(&func);
        let curve = PressureCurve::new(&func, &cfg, deadline)?;
        let loops = Loops::new(&cfg, &DomTree::new(&cfg));
        deadline.check()?;
        let peak = (0..rows.len()).max_by_key(|&index| {
            let (row, pressure) = (rows[index], curve.at(rows[index].inst));
            // The combined figure is rounded, so the exact sum settles ties.
            let exact =
                if file == RegisterFile::Vector { pressure.vgpr + pressure.agpr } else { 0 };
            (file.count(target, pressure), exact, loops.depth(row.block), Reverse(index))
        });
        Ok(peak.map(|peak| Self {
            func,
            curve,
            loops,
            file,
            rows,
            peak,
            sources,
            text,
            code: None,
            inlined_at: FxHashMap::default(),
            target,
        }))
    }

    pub fn is_code(&self) -> bool {
        self.code.is_some()
    }

    /// As the listing spells it.
    pub fn opcode(&self, index: usize) -> &str {
        let inst = self.rows[index].inst;
        match self.code {
            Some(_) => self.text[self.func.insts[inst].offset as usize..]
                .split_whitespace()
                .next()
                .unwrap_or_default(),
            None => self.func.opcode_name(inst),
        }
    }

    pub fn loop_reports(&self) -> Vec<LoopReport> {
        let mut shape = match self.code {
            Some(code) => analysis::shape(code.outline(), self.target),
            None => analysis::shape(&Outline::of(&self.func), self.target),
        };
        for place in shape.places() {
            let index = place.instruction as usize;
            place.source = match self.code {
                Some(code) => formats::code::dwarf::own_line(&code.lines[index].locations),
                None => self.source(index).cloned(),
            };
        }
        shape.loops.unwrap_or_default()
    }

    pub fn loop_pressures(&self) -> Vec<LoopPressure> {
        let describe = |report: LoopReport| {
            let places = report.first as usize..=report.last as usize;
            let registers =
                self.rows[places].iter().map(|&row| self.registers(row)).max().unwrap_or(0);
            LoopPressure { registers, source: self.loop_line(&report), report }
        };
        self.loop_reports().into_iter().map(describe).collect()
    }

    /// The line of the branch that ends a loop, or else the first of its lines, outside what was inlined into it.
    fn loop_line(&self, report: &LoopReport) -> Option<SourceLine> {
        let own = (report.first as usize..=report.last as usize)
            .filter(|&index| self.loops.depth(self.rows[index].block) == report.depth);
        let ranked = own.filter_map(|index| {
            let Row { inst, block, .. } = self.rows[index];
            let of = self.loops.innermost(block)?;
            let is_branch = self.func.opcode(inst).is_terminator();
            let successors = || self.func.successors(block);
            let goes_back = is_branch && successors().any(|to| to == self.loops.header(of));
            let leaves = is_branch && successors().any(|to| !self.loops.contains(of, to));
            Some((self.inlined_at(index).len(), !goes_back, !leaves, self.source(index)?))
        });
        ranked.min().map(|(.., source)| source.clone())
    }

    fn inlined_at(&self, index: usize) -> &[SourceLine] {
        match self.code {
            Some(code) => code.lines[index].locations.get(1..).unwrap_or_default(),
            None => self.inlined_at.get(&index).map_or(&[], Vec::as_slice),
        }
    }

    /// The row on a line of the file, or the first after it.
    pub fn at_line(&self, line: u32) -> Result<usize> {
        let (first, last) = (self.rows[0].line, self.rows[self.rows.len() - 1].line);
        if !(first..=last).contains(&line) {
            return Err(Error::bad_option(format!(
                "line {line} is outside the function, whose instructions are on lines {first} to {last}"
            )));
        }
        Ok(self.rows.partition_point(|row| row.line < line))
    }

    pub fn source(&self, index: usize) -> Option<&SourceLine> {
        self.rows[index].source.map(|source| &self.sources[source])
    }

    pub fn instruction(&self, index: usize) -> Instruction {
        let (row, line) = (self.rows[index], self.code.map(|code| &code.lines[index]));
        Instruction {
            index,
            line: row.line,
            address: line.and_then(|line| line.address),
            inlined_at: self.inlined_at(index).to_vec(),
            scratch: spills::access(&self.func, row.inst),
            block: self.func.blocks[row.block].number,
            loop_depth: self.loops.depth(row.block),
            text: self.quote(row.inst),
            source: self.source(index).cloned(),
            pressure: self.curve.at(row.inst),
            registers: self.registers(row),
        }
    }

    pub fn registers(&self, row: Row) -> u32 {
        self.file.count(self.target, self.curve.at(row.inst))
    }

    pub fn quote(&self, inst: Inst) -> String {
        let rest = &self.text[self.func.insts[inst].offset as usize..];
        let start = &rest[..rest.floor_char_boundary(QUOTED_BYTES)];
        let (line, ending) = match start.split_once('\n') {
            Some((line, _)) => (line, ""),
            None => (start, if start.len() < rest.len() { "…" } else { "" }),
        };
        match line.split_once(" debug-location ") {
            Some((before, after)) => {
                let memory = after.find(" :: ").map_or("", |at| &after[at..]);
                format!("{}{}{ending}", before.trim_end_matches(','), memory.trim_end())
            }
            None => format!("{}{ending}", line.trim_end()),
        }
    }

    /// The blocks that have instructions.
    pub fn blocks(&self) -> Vec<BlockPressure> {
        let mut next = 0;
        let summarize = |rows: &[Row]| {
            next += rows.len();
            let points = rows.iter().map(|row| self.curve.at(row.inst));
            BlockPressure {
                block: self.func.blocks[rows[0].block].number,
                loop_depth: self.loops.depth(rows[0].block),
                first: next - rows.len(),
                instructions: rows.len(),
                pressure: points.fold(Pressure::default(), Pressure::max),
                registers: rows.iter().map(|&row| self.registers(row)).max().unwrap_or(0),
            }
        };
        self.rows.chunk_by(|a, b| a.block == b.block).map(summarize).collect()
    }

    pub fn source_lines(&self, live: &[LiveValue]) -> Vec<SourceLinePressure> {
        let empty = |source: &SourceLine| SourceLinePressure {
            source: source.clone(),
            live: 0,
            registers: 0,
            index: 0,
            instructions: 0,
        };
        let mut lines: Vec<_> = self.sources.iter().map(empty).collect();
        for (index, &row) in self.rows.iter().enumerate() {
            let Some(line) = row.source.map(|source| &mut lines[source]) else { continue };
            if line.instructions == 0 || self.registers(row) > line.registers {
                (line.registers, line.index) = (self.registers(row), index);
            }
            line.instructions += 1;
        }
        for value in live {
            if let Some(source) =
                value.definition.as_ref().and_then(|at| self.rows[at.index].source)
            {
                lines[source].live += value.registers;
            }
        }
        lines.sort_by_key(|line| (Reverse((line.live, line.registers)), line.index));
        lines
    }
}

/// A function that was just read has its instructions in the file's order, so newlines are counted once.
fn rows(func: &Function<'_>, text: &str, ir: &IrModule<'_>) -> (Vec<Row>, Vec<SourceLine>) {
    let (mut rows, mut sources) = (Vec::new(), Vec::new());
    let (mut by_trailer, mut by_line) = (FxHashMap::default(), FxHashMap::default());
    let (mut counted, mut line, mut by_register) = (0, 1, FxHashMap::default());
    for &block in &func.layout {
        for &inst in func.blocks[block].insts.iter().filter(|&&inst| func.affects_liveness(inst)) {
            let data = &func.insts[inst];
            let offset = counted.max(data.offset as usize);
            line += memchr::memchr_iter(b'\n', &text.as_bytes()[counted..offset]).count() as u32;
            counted = offset;
            let source = *by_trailer.entry(func.text(data.trailer)).or_insert_with_key(|trailer| {
                Some(*by_line.entry(ir.source_location(trailer)?).or_insert_with_key(|at| {
                    sources.push(SourceLine { file: at.file.clone(), line: at.line });
                    sources.len() - 1
                }))
            });
            // A copy is the compiler's own, so it takes the line of what it copies.
            let copied =
                func.as_copy(inst).and_then(|(_, from)| by_register.get(&from.reg).copied());
            let source = copied.or(source);
            let results = func.regs(inst).filter(|reg| reg.is_def() && !reg.is_implicit());
            by_register.extend(results.filter_map(|reg| Some((reg.reg, source?))));
            rows.push(Row { inst, block, line, source });
        }
    }
    (rows, sources)
}
