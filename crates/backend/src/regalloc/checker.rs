//! Proves that allocated code computes what its input did, after regalloc2's checker. It uses nothing of the allocator.
//!
//! Both functions are run side by side on symbols. Each lane of each input register is a symbol, and each 16-bit
//! cell of a register, spill slot or VGPR lane holds a set of them. An instruction of the input must find its
//! operands' symbols in the cells that it now names; added code only moves symbols about. Where paths meet, a cell
//! keeps what it holds on all of them. A symbol that no path has defined may be read from anywhere.

use analysis::{Cfg, Liveness};
use cranelift_entity::{EntityRef, SecondaryMap};
use ir::{Block, Function, Inst, Operand, Reg, RegOperand, VReg, print_inst};
use model::{Error, Result};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use target::isa::{Bank, LaneMask, Op, PhysReg, RegSet};

use super::rewrite::Trace;
use crate::Context;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Symbol {
    Lane(VReg, u8),
    Unit(u16),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Cell {
    Unit(u16),
    Stack {
        object: u32,
        unit: i64,
    },
    Lane {
        vgpr: u16,
        lane: i64,
        half: u8,
    },
    /// What running this instruction again would give.
    Result(Inst, u8),
}

/// The cells that hold each defined symbol, at the edge of a block.
type Holders = FxHashMap<Symbol, SmallVec<[Cell; 2]>>;

/// Inside a block, symbols and cells refer to numbered values.
#[derive(Default)]
struct State {
    symbols: FxHashMap<Symbol, u32>,
    cells: FxHashMap<Cell, SmallVec<[u32; 2]>>,
    values: u32,
}

impl State {
    fn define(&mut self, symbol: Symbol) -> u32 {
        self.values += 1;
        self.symbols.insert(symbol, self.values);
        self.values
    }

    /// Moves all at once. Cells past the end of `from` are left holding nothing.
    fn transfer(&mut self, to: impl Iterator<Item = Cell>, from: impl Iterator<Item = Cell>) {
        let mut contents =
            from.map(|cell| self.cells.get(&cell).cloned()).collect::<Vec<_>>().into_iter();
        to.for_each(|cell| {
            _ = self.cells.insert(cell, contents.next().flatten().unwrap_or_default())
        });
    }

    fn holders(&self) -> Holders {
        let mut by_value: FxHashMap<u32, SmallVec<[Cell; 2]>> = FxHashMap::default();
        for (&cell, values) in &self.cells {
            values.iter().for_each(|&value| by_value.entry(value).or_default().push(cell));
        }
        self.symbols
            .iter()
            .map(|(&symbol, value)| (symbol, by_value.get(value).cloned().unwrap_or_default()))
            .collect()
    }
}

fn is_tracked(reg: PhysReg) -> bool {
    reg.numbered().is_some() || PhysReg::VCC.contains(reg)
}

fn cells(reg: RegOperand) -> impl Iterator<Item = Cell> {
    reg.phys().into_iter().flat_map(PhysReg::units).map(|unit| Cell::Unit(unit as u16))
}

struct Checker<'a, 's> {
    before: &'a Function<'s>,
    after: &'a Function<'s>,
    trace: &'a Trace,
    context: &'a Context<'a>,
    origins: FxHashMap<Inst, Inst>,
    /// The repeated instructions, and which of them read each register.
    repeated: rustc_hash::FxHashSet<Inst>,
    readers: FxHashMap<VReg, Vec<Inst>>,
    state: State,
}

pub fn check(
    before: &Function<'_>,
    after: &Function<'_>,
    trace: &Trace,
    context: &Context<'_>,
) -> Result<()> {
    let cfg = Cfg::new(before);
    let liveness = Liveness::new(before, &cfg, context.deadline)?;
    let mut checker = Checker {
        before,
        after,
        trace,
        context,
        origins: trace.repeats.iter().copied().collect(),
        repeated: trace.repeats.iter().map(|each| each.1).collect(),
        readers: FxHashMap::default(),
        state: State::default(),
    };
    for &inst in &checker.repeated {
        let inputs = before.regs(inst).filter(|reg| reg.is_use()).filter_map(RegOperand::vreg);
        inputs.for_each(|vreg| checker.readers.entry(vreg).or_default().push(inst));
    }
    let arguments = before.blocks[before.entry()].liveins.iter().filter(|each| is_tracked(each.0));
    let units = arguments.flat_map(|each| each.0.units()).map(|unit| unit as u16);
    let mut entries: SecondaryMap<Block, Option<Holders>> = SecondaryMap::new();
    entries[before.entry()] = Some(
        units.map(|unit| (Symbol::Unit(unit), [Cell::Unit(unit)].into_iter().collect())).collect(),
    );
    let mut is_stale = vec![false; before.blocks.len()];
    is_stale[before.entry().index()] = true;
    while is_stale.contains(&true) {
        for &block in &cfg.reverse_postorder {
            if !std::mem::take(&mut is_stale[block.index()]) {
                continue;
            }
            context.deadline.check()?;
            checker.block(block, entries[block].as_ref().unwrap_or(&Holders::default()))?;
            let exit = checker.state.holders();
            for successor in before.successors(block) {
                let is_live = |symbol: Symbol| match symbol {
                    Symbol::Lane(vreg, lane) => {
                        liveness.lanes_in(successor, vreg).overlaps(LaneMask(1 << lane))
                    }
                    Symbol::Unit(_) => true,
                };
                let is_new = entries[successor].is_none();
                is_stale[successor.index()] |=
                    meet(entries[successor].get_or_insert_default(), &exit, is_live) | is_new;
            }
        }
    }
    Ok(())
}

/// Returns whether `entry` changed.
fn meet(entry: &mut Holders, exit: &Holders, is_live: impl Fn(Symbol) -> bool) -> bool {
    let mut changed = false;
    for (&symbol, cells) in exit.iter().filter(|each| is_live(*each.0)) {
        let known = entry.entry(symbol).or_insert_with(|| {
            changed = true;
            cells.clone()
        });
        let count = known.len();
        known.retain(|cell| cells.contains(cell));
        changed |= known.len() < count;
    }
    changed
}

impl Checker<'_, '_> {
    fn fault(&self, inst: Inst, rule: &str) -> Error {
        let is_gone = self.trace.removed.contains(inst) && self.before.insts.is_valid(inst);
        let text = print_inst(if is_gone { self.before } else { self.after }, inst);
        self.after.locate(
            Error::internal(format!("the register allocation is wrong: {rule}: {text}")),
            inst,
        )
    }

    fn block(&mut self, block: Block, entry: &Holders) -> Result<()> {
        let mut listed = RegSet::default();
        self.after.blocks[block].liveins.iter().for_each(|each| listed.insert(each.0));
        self.state = State::default();
        for (&symbol, cells) in entry {
            let value = self.state.define(symbol);
            let is_listed = |cell: &&Cell| match (symbol, **cell) {
                (Symbol::Lane(..), Cell::Unit(first)) => {
                    listed.contains(PhysReg { first, count: 1 })
                }
                _ => true,
            };
            cells
                .iter()
                .filter(is_listed)
                .for_each(|&cell| self.state.cells.entry(cell).or_default().push(value));
        }
        let (before, after) = (self.before, self.after);
        let mut expected =
            before.blocks[block].insts.iter().filter(|&&inst| before.affects_liveness(inst));
        for &inst in after.blocks[block].insts.iter().filter(|&&inst| after.affects_liveness(inst))
        {
            if !before.insts.is_valid(inst) {
                if !self.trace.removed.contains(inst) {
                    self.added(inst)?;
                }
            } else if expected.next() == Some(&inst) {
                self.original(inst)?;
            } else {
                return Err(self.fault(inst, "an instruction has moved"));
            }
        }
        expected.next().map_or(Ok(()), |&inst| Err(self.fault(inst, "an instruction is missing")))
    }

    fn symbols(&self, reg: RegOperand) -> Vec<Symbol> {
        match reg.reg {
            Reg::Virt(vreg) => {
                let lanes = reg.sub.lanes(self.before.vregs[vreg].lanes);
                (0..64)
                    .filter(|lane| lanes.0 >> lane & 1 != 0)
                    .map(|lane| Symbol::Lane(vreg, lane))
                    .collect()
            }
            Reg::Phys(reg) if is_tracked(reg) => {
                reg.units().map(|unit| Symbol::Unit(unit as u16)).collect()
            }
            _ => Vec::new(),
        }
    }

    /// The register operands of `origin`, each with what `inst` has in its place, which must be of its kind.
    fn operands(&self, origin: Inst, inst: Inst) -> Result<Vec<(RegOperand, RegOperand)>> {
        let (old, new) = (self.before.operands(origin), self.after.operands(inst));
        let (target, mut pairs) = (self.context.target, Vec::new());
        for (index, (&old_operand, &new_operand)) in old.iter().zip(new).enumerate() {
            let is_right = match (old_operand, new_operand) {
                (Operand::Reg(was), Operand::Reg(now)) => {
                    pairs.push((was, now));
                    let tied = now.tied_to().and_then(|def| new.get(def)?.reg());
                    was.vreg().map_or(was.reg == now.reg, |vreg| {
                        let data = &self.before.vregs[vreg];
                        let info = self
                            .after
                            .opcode(inst)
                            .operands()
                            .get(index)
                            .filter(|_| !now.is_implicit());
                        let wanted = info.and_then(|info| {
                            info.class(target.needs_aligned_vgprs(), target.wave_size == 32)
                        });
                        // Input that breaks its own operand's class cannot be held to it.
                        let wanted = wanted.filter(|wanted| {
                            data.class.is_some_and(|class| {
                                class
                                    .members()
                                    .take(4)
                                    .all(|each| wanted.contains(each.sub(was.sub)))
                            })
                        });
                        now.phys().is_some_and(|reg| {
                            usize::from(reg.count) == self.symbols(was).len()
                                && (reg.bank() == Bank::Sgpr) == (data.bank == Bank::Sgpr)
                                && wanted.is_none_or(|class| class.contains(reg))
                                && !self.context.abi.reserved.iter().any(|each| each.overlaps(reg))
                                && tied.is_none_or(|def| def.reg == now.reg)
                        })
                    })
                }
                _ => old_operand == new_operand,
            };
            if !is_right || old.len() != new.len() {
                return Err(self.fault(inst, &format!("operand {index} is not of its kind")));
            }
        }
        Ok(pairs)
    }

    fn read(&self, inst: Inst, pairs: &[(RegOperand, RegOperand)]) -> Result<()> {
        for &(was, now) in pairs.iter().filter(|pair| pair.0.reads()) {
            let is_overwritten = |&(def, cell): &(RegOperand, RegOperand)| {
                def.is_early_clobber()
                    && def.reg != was.reg
                    && def.vreg().or(was.vreg()).is_some()
                    && cell.phys().zip(now.phys()).is_some_and(|(a, b)| a.overlaps(b))
            };
            for (symbol, cell) in self.symbols(was).into_iter().zip(cells(now)) {
                let Some(value) = self.state.symbols.get(&symbol) else { continue };
                if now.is_undef()
                    || self.state.cells.get(&cell).is_none_or(|values| !values.contains(value))
                {
                    return Err(self.fault(inst, "a use reads the wrong value"));
                }
                if cells(now).count() > 0
                    && pairs
                        .iter()
                        .any(|pair| is_overwritten(pair) && cells(pair.1).any(|each| each == cell))
                {
                    return Err(self.fault(inst, "an early-clobber result overwrites an operand"));
                }
            }
        }
        Ok(())
    }

    fn original(&mut self, inst: Inst) -> Result<()> {
        let (before, is_gone) = (self.before, self.trace.removed.contains(inst));
        let nowhere = RegOperand::new(Reg::None, Default::default());
        let pairs = if is_gone {
            before.regs(inst).map(|reg| (reg, nowhere)).collect()
        } else {
            self.operands(inst, inst)?
        };
        self.read(inst, &pairs)?;
        if is_gone
            && (before.has_side_effects(inst)
                || before.may_store(inst)
                || before.opcode(inst).is_terminator())
        {
            return Err(self.fault(inst, "an instruction with effects was removed"));
        }
        let moved = match pairs[..] {
            [to, from, ..] if before.op(inst) == Op::COPY || before.opcode(inst).is_handoff() => {
                let symbols = self.symbols(from.0);
                (to.0.is_def() && self.symbols(to.0).len() == symbols.len()).then(|| {
                    self.state.transfer(cells(to.1), cells(from.1));
                    let value =
                        |symbol| self.state.symbols.get(symbol).copied().filter(|_| from.0.reads());
                    symbols.iter().map(value).collect::<Vec<_>>()
                })
            }
            _ => None,
        };
        self.clobber(inst);
        for vreg in pairs.iter().filter(|pair| pair.0.is_def()).filter_map(|pair| pair.0.vreg()) {
            for &reader in self.readers.get(&vreg).into_iter().flatten() {
                (0..64).for_each(|lane| _ = self.state.cells.remove(&Cell::Result(reader, lane)));
            }
        }
        for (was, _) in pairs.iter().filter(|pair| pair.0.is_def() && pair.0.is_undef()) {
            let whole = self.symbols(was.with_sub(Default::default()));
            whole.iter().for_each(|symbol| _ = self.state.symbols.remove(symbol));
        }
        for (index, &(was, now)) in pairs.iter().enumerate().filter(|(_, pair)| pair.0.is_def()) {
            let mut cells = cells(now);
            for (lane, symbol) in self.symbols(was).into_iter().enumerate() {
                if let Some(values) = moved.as_ref().filter(|_| index == 0) {
                    match values[lane] {
                        Some(value) => self.state.symbols.insert(symbol, value),
                        None => self.state.symbols.remove(&symbol),
                    };
                    continue;
                }
                let value = self.state.define(symbol);
                let result =
                    self.repeated.contains(&inst).then_some(Cell::Result(inst, lane as u8));
                for cell in cells.next().into_iter().chain(result) {
                    self.state.cells.insert(cell, [value].into_iter().collect());
                }
                if before.op(inst) == Op::IMPLICIT_DEF {
                    self.state.symbols.remove(&symbol);
                }
            }
        }
        Ok(())
    }

    fn clobber(&mut self, inst: Inst) {
        let Some(preserved) = self.before.preserved(inst) else { return };
        let survives = |first: u16| preserved.contains(PhysReg { first, count: 1 });
        self.state
            .symbols
            .retain(|symbol, _| !matches!(*symbol, Symbol::Unit(unit) if !survives(unit)));
        self.state.cells.retain(|cell, _| !matches!(*cell, Cell::Unit(unit) | Cell::Lane { vgpr: unit, .. } if !survives(unit)));
    }

    fn added(&mut self, inst: Inst) -> Result<()> {
        let opcode = self.after.opcode(inst);
        let in_lane = |vgpr: RegOperand, lane: i64| {
            (0..2).map(move |half| Cell::Lane {
                vgpr: vgpr.phys().map_or(0, |reg| reg.first),
                lane,
                half,
            })
        };
        if let Some(&origin) =
            self.origins.get(&inst).filter(|&&origin| self.before.opcode(origin) == opcode)
        {
            let pairs = self.operands(origin, inst)?;
            self.read(inst, &pairs)?;
            for &(_, now) in pairs.iter().filter(|pair| pair.0.is_def()) {
                self.state.transfer(
                    cells(now),
                    (0..cells(now).count() as u8).map(|lane| Cell::Result(origin, lane)),
                );
            }
            return Ok(());
        }
        match (opcode.op(), self.after.operands(inst)) {
            (Op::COPY | Op::KILL, &[Operand::Reg(to), Operand::Reg(from)])
                if opcode.op() == Op::COPY || to.reg == from.reg =>
            {
                self.state.transfer(cells(to), cells(from));
            }
            (
                Op::SI_SPILL_S32_TO_VGPR,
                &[Operand::Reg(vgpr), Operand::Reg(from), Operand::Imm(lane), ..],
            ) => {
                self.state.transfer(in_lane(vgpr, lane), cells(from));
                self.state.transfer(cells(vgpr), std::iter::empty());
            }
            (
                Op::SI_RESTORE_S32_FROM_VGPR,
                &[Operand::Reg(to), Operand::Reg(vgpr), Operand::Imm(lane), ..],
            ) => {
                self.state.transfer(cells(to), in_lane(vgpr, lane));
            }
            (_, &[Operand::Reg(reg), Operand::FrameIndex(object), _, Operand::Imm(offset), ..])
                if opcode.is_spill() =>
            {
                let units = offset / 2..offset / 2 + cells(reg).count() as i64;
                if 2 * units.end > self.after.stack[object as usize].size.into() {
                    return Err(self.fault(inst, "a spill is wider than its slot"));
                }
                let stack = units.map(|unit| Cell::Stack { object, unit });
                if reg.is_def() {
                    self.state.transfer(cells(reg), stack)
                } else {
                    self.state.transfer(stack, cells(reg))
                }
            }
            _ => return Err(self.fault(inst, "an added instruction is no copy, load or store")),
        }
        Ok(())
    }
}
