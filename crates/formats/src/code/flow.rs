//! Follows a function's statements: its blocks and edges, the registers that it names, and what it calls.
//!
//! A long branch or a call takes its address from `s_getpc` and some additions, so the SGPRs that those set are followed
//! in the order of the code. Where the address is not known, the outline says so.

use cranelift_entity::EntityRef;
use ir::{Block, FATAL_TRAP, Outline, OutlineBlock, Step};
use rustc_hash::FxHashSet;
use target::Target;
use target::isa::{
    Access, Action, Argument, Bank, Footprint, Kind, Op, Opcode, PhysReg, Tally, Work,
};

use super::Statement;

/// One more than the highest register of each file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Registers {
    pub vgprs: u32,
    pub agprs: u32,
}

impl Registers {
    pub fn total(self, target: Target) -> u32 {
        target.total_vgprs(self.vgprs, self.agprs)
    }

    pub fn max(self, other: Self) -> Self {
        Self { vgprs: self.vgprs.max(other.vgprs), agprs: self.agprs.max(other.agprs) }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Exit {
    Jump(u32),
    Branch {
        to: u32,
        is_sure: bool,
    },
    /// To an address in a register.
    Indirect,
    End,
    Unknown,
    Trap,
}

#[derive(Clone, Copy)]
enum Value {
    Number(u32),
    Pc(u32),
    /// Worked out from the program counter, or named by a label.
    Address(u32),
}

/// What a statement does, apart from the flow of control and of addresses.
#[derive(Clone, Copy)]
pub struct Effect {
    opcode: Opcode,
    work: Work,
    /// As in [`Registers`], but so that an effect fits two machine words.
    vgprs: u16,
    agprs: u16,
    writes: Writes,
}

bitflags::bitflags! {
    #[derive(Clone, Copy)]
    struct Writes: u8 {
        const SCALAR = 1 << 0;
        const EXEC = 1 << 1;
    }
}

impl Effect {
    /// Whether an effect is all that the opcode's instructions have, and follows from their footprints alone.
    #[inline]
    pub fn suffices_for(opcode: Opcode) -> bool {
        use Action::{Absolute, Add, Move, Or, Subtract};
        matches!(opcode.work().action, Action::None | Move | Add | Subtract | Absolute | Or)
            && !opcode.is_buffer()
            && !opcode.is_image()
            && !matches!(opcode.kind(), Kind::ReadLane | Kind::WriteLane)
    }

    #[inline(always)]
    pub fn new(opcode: Opcode, operands: Footprint) -> Self {
        let (work, mut writes) = (opcode.work(), Writes::empty());
        writes.set(Writes::SCALAR, operands.writes_scalar() | (work.action != Action::None));
        let sets_exec = opcode.implicit_defs().contains(&PhysReg::EXEC);
        writes.set(Writes::EXEC, operands.writes_exec() | sets_exec);
        Self { opcode, work, vgprs: operands.vgprs(), agprs: operands.agprs(), writes }
    }
}

/// What a walk found.
#[derive(Debug, PartialEq)]
pub struct Walk {
    pub outline: Outline,
    /// None if some are named by expressions.
    pub registers: Option<Registers>,
    /// Their addresses. None if one is not known.
    pub callees: Option<Vec<u32>>,
    /// The calls whose callees are known.
    pub calls: Vec<Call>,
    pub undecoded: u32,
    pub scratch_descriptor: Option<PhysReg>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Call {
    pub block: Block,
    pub callee: u32,
    /// The function's code ends with it, so its block is taken to trap.
    pub is_last: bool,
}

#[derive(Default)]
pub struct Walker {
    steps: Vec<Step>,
    spill_vgprs: FxHashSet<u16>,
    exits: Vec<(usize, Exit)>,
    values: Vec<(PhysReg, Value)>,
    is_kernel: bool,
    scratch_descriptor: Option<PhysReg>,
    /// Some lanes may have been switched off.
    is_narrowed: bool,
    registers: Registers,
    hides_registers: bool,
    /// Each call's step, and its callee if that is known.
    calls: Vec<(usize, Option<u32>)>,
    undecoded: u32,
}

/// Where the hardware or a caller puts the private segment's buffer descriptor.
const FIRST_QUAD: PhysReg = PhysReg { first: 0, count: 8 };
/// A kernel that moves the descriptor does so before anything else.
const PROLOGUE_STEPS: usize = 12;
/// Bounds the work on code that takes the program counter over and over.
const MAX_VALUES: usize = 32;

/// See [`Step::operand`].
fn lane_operand(vgpr: PhysReg) -> u16 {
    vgpr.numbered().map_or(0, |(_, number)| number as u16 + 1)
}

impl Walker {
    pub fn begin(&mut self, is_kernel: bool, has_scratch_buffer: bool) {
        let scratch_descriptor = has_scratch_buffer.then_some(FIRST_QUAD);
        *self = Self { is_kernel, scratch_descriptor, ..Self::default() };
    }

    pub fn reserve(&mut self, steps: usize) {
        self.steps.reserve(steps);
    }

    pub fn step(&mut self, statement: &Statement) {
        let Some(opcode) = statement.opcode else {
            self.undecoded += 1;
            let step = Step::new(Op::Other.opcode(), statement.address, 0, Work::default());
            return self.steps.push(step);
        };
        self.hides_registers |= statement.hides_registers;
        let effect = self.effect(statement, opcode);
        self.apply(effect);
        let may_lose_a_value = effect.writes.contains(Writes::SCALAR) && !self.values.is_empty();
        if effect.work.action != Action::None || may_lose_a_value {
            self.follow(statement, opcode);
        }
        let operand = match (opcode.kind(), &statement.arguments[..]) {
            (Kind::WriteLane, &[Argument::Reg(vgpr, _), _, Argument::Number(_)]) => {
                self.spill_vgprs.insert(lane_operand(vgpr));
                lane_operand(vgpr)
            }
            (Kind::ReadLane, &[_, Argument::Reg(vgpr, _), Argument::Number(_)]) => {
                lane_operand(vgpr)
            }
            (Kind::ReadLane | Kind::WriteLane, _) => 0,
            _ => statement.immediate,
        };
        self.steps.push(Step::new(opcode, statement.address, operand, effect.work));
    }

    /// Takes an effect that suffices in place of its statement. False if the statement is needed all the same, as it
    /// may take part in moving the scratch descriptor or in working out an address.
    #[inline]
    pub fn skip(&mut self, address: u32, immediate: u16, effect: Effect) -> bool {
        let is_enough = self.steps.len() >= PROLOGUE_STEPS
            && (self.values.is_empty() || !effect.writes.contains(Writes::SCALAR));
        if is_enough {
            self.apply(effect);
            self.steps.push(Step::new(effect.opcode, address, immediate, effect.work));
        }
        is_enough
    }

    #[inline]
    fn apply(&mut self, effect: Effect) {
        let named = Registers { vgprs: effect.vgprs.into(), agprs: effect.agprs.into() };
        self.registers = self.registers.max(named);
        if effect.writes.contains(Writes::EXEC) {
            self.is_narrowed = effect.work.action != Action::Or;
        }
    }

    #[inline(always)]
    fn effect(&self, statement: &Statement, opcode: Opcode) -> Effect {
        let (mut operands, mut is_private) = (Footprint::default(), false);
        for argument in &statement.arguments {
            if let &Argument::Reg(reg, access) = argument {
                operands.add_register(reg, access);
                is_private |= opcode.is_buffer() && Some(reg) == self.scratch_descriptor;
            }
        }
        let mut effect = Effect::new(opcode, operands);
        if is_private {
            effect.work = effect.work.in_private_segment();
        }
        if opcode.is_image()
            && let Some(Argument::Reg(data, _)) = statement.arguments.first()
        {
            effect.work.bytes = 4 * data.dwords() as u8;
        }
        effect
    }

    fn value(&self, argument: Option<&Argument>) -> Option<Value> {
        match *argument? {
            Argument::Number(number) => Some(Value::Number(number)),
            Argument::Place(address) => Some(Value::Address(address)),
            Argument::Reg(reg, _) => {
                self.values.iter().find(|(own, _)| own.first == reg.first).map(|&(_, value)| value)
            }
            Argument::Other => None,
        }
    }

    #[inline(never)]
    fn follow(&mut self, statement: &Statement, opcode: Opcode) {
        use Value::{Address, Number, Pc};
        let (action, arguments) = (opcode.work().action, &statement.arguments[..]);
        let last = self.value(arguments.last());
        let target = if let Some(Address(address)) = last { Some(address) } else { None };
        let exit = match (action, last) {
            (Action::Jump, _) => Some(target.map_or(Exit::Unknown, Exit::Jump)),
            (Action::Branch | Action::BranchIfActive, _) => {
                let is_sure = action == Action::BranchIfActive && !self.is_narrowed;
                Some(target.map_or(Exit::Unknown, |to| Exit::Branch { to, is_sure }))
            }
            (Action::AddPc, Some(Number(distance))) => {
                Some(Exit::Jump(statement.next.wrapping_add(distance)))
            }
            (Action::SetPc | Action::AddPc, _) => Some(target.map_or(Exit::Indirect, Exit::Jump)),
            (Action::End, _) => Some(Exit::End),
            (Action::UnknownJump, _) => Some(Exit::Unknown),
            (Action::Trap, Some(Number(FATAL_TRAP))) => Some(Exit::Trap),
            _ => None,
        };
        self.exits.extend(exit.map(|exit| (self.steps.len(), exit)));
        if action == Action::Call {
            self.calls.push((self.steps.len(), target));
        }
        if let (Action::Move, &[Argument::Reg(to, _), Argument::Reg(from, _)]) = (action, arguments)
            && self.is_kernel
            && self.steps.len() < PROLOGUE_STEPS
            && self.scratch_descriptor == Some(FIRST_QUAD)
            && (from.first, to.first % 8) == (0, 0)
            && matches!(to.numbered(), Some((Bank::Sgpr, ..=100)))
        {
            self.scratch_descriptor = Some(PhysReg { count: 8, ..to });
        }
        if self.values.is_empty() && action != Action::GetPc {
            return;
        }

        let result = match (action, self.value(arguments.get(1)), last) {
            (Action::GetPc, ..) => Some(Pc(statement.next)),
            (Action::Move, _, value) => value,
            // A relocation that is yet to be applied leaves 0.
            (Action::Add, Some(Pc(_)), Some(Number(0))) => None,
            (Action::Add, Some(Pc(_)), Some(Address(to)))
            | (Action::Add, Some(Address(to)), Some(Number(4))) => Some(Address(to)),
            (Action::Add, Some(Pc(from)), Some(Number(by))) => Some(Address(from.wrapping_add(by))),
            (Action::Subtract, Some(Pc(from)), Some(Number(by))) => {
                Some(Address(from.wrapping_sub(by)))
            }
            (Action::Add, Some(Number(a)), Some(Number(b))) => Some(Number(a.wrapping_add(b))),
            (Action::Absolute, _, Some(Number(value))) => {
                Some(Number(value.cast_signed().unsigned_abs()))
            }
            _ => None,
        };
        for argument in arguments {
            if let &Argument::Reg(written, Access::Write | Access::Both) = argument {
                self.values.retain(|(reg, _)| !reg.overlaps(written));
            }
        }
        if let (Some(value), Some(&Argument::Reg(reg, _))) = (result, arguments.first()) {
            if self.values.len() == MAX_VALUES {
                let is_number = |(_, value): &(_, Value)| matches!(value, Number(_));
                self.values.remove(self.values.iter().position(is_number).unwrap_or(0));
            }
            // The high half never moves a jump within one code object.
            self.values.push((PhysReg { count: 2, ..reg }, value));
        }
    }

    pub fn finish(&mut self) -> Walk {
        let mut outline = self.outline();
        let mut calls = Vec::new();
        for &(step, callee) in &self.calls {
            let after =
                outline.layout.partition_point(|&it| outline.blocks[it].first as usize <= step);
            let block = outline.layout[after - 1];
            // A compiler puts nothing after a call that never returns.
            let is_last = step + 1 == outline.steps.len()
                && outline.steps[step].opcode.work().action == Action::Call;
            outline.blocks[block].traps |= is_last;
            calls.extend(callee.map(|callee| Call { block, callee, is_last }));
        }
        Walk {
            outline,
            registers: (!self.hides_registers).then_some(self.registers),
            callees: self.calls.iter().map(|&(_, callee)| callee).collect(),
            calls,
            undecoded: self.undecoded,
            scratch_descriptor: self.scratch_descriptor,
        }
    }

    fn outline(&mut self) -> Outline {
        let steps = std::mem::take(&mut self.steps);
        let step_at = |address: u32| steps.binary_search_by_key(&address, |step| step.address).ok();
        let ends = steps.first().zip(steps.last());
        let is_inside =
            |at| ends.is_some_and(|(first, last)| (first.address..=last.address).contains(&at));
        let mut starts = vec![0];
        let mut outline = Outline::default();
        for (at, exit) in &mut self.exits {
            *exit = match *exit {
                Exit::Jump(to) if !is_inside(to) && !self.is_kernel => {
                    self.calls.push((*at, Some(to)));
                    Exit::End
                }
                Exit::Jump(to) => step_at(to).map_or(Exit::Unknown, |step| Exit::Jump(step as u32)),
                Exit::Branch { to, is_sure } => step_at(to)
                    .map_or(Exit::Unknown, |step| Exit::Branch { to: step as u32, is_sure }),
                Exit::Indirect if self.is_kernel => Exit::Unknown,
                Exit::Indirect => Exit::End,
                other => other,
            };
            starts.push(*at as u32 + 1);
            if let Exit::Jump(to) | Exit::Branch { to, .. } = *exit {
                starts.push(to);
            }
        }
        starts.push(steps.len() as u32);
        starts.sort_unstable();
        starts.dedup();

        let count = starts.len() - 1;
        let block_at = |step: u32| Block::new(starts.partition_point(|&start| start < step));
        outline.layout = (0..count).map(Block::new).collect();
        outline.blocks.resize(count);
        let mut exits = self.exits.iter().peekable();
        let mut sure = Vec::new();
        for (index, &[first, end]) in starts.array_windows().enumerate() {
            let mut tally = Tally::default();
            for step in &steps[first as usize..end as usize] {
                tally.add(step.work());
            }
            let mix = tally.mix();
            let mut block = OutlineBlock { first, end, mix, ..OutlineBlock::default() };
            let exit = exits.next_if(|(at, _)| *at as u32 + 1 == end).map(|&(_, exit)| exit);
            if matches!(exit, None | Some(Exit::Trap | Exit::Branch { .. })) && index + 1 < count {
                block.successors.push(Block::new(index + 1));
            }
            if let Some(Exit::Jump(to) | Exit::Branch { to, .. }) = exit {
                block.successors.push(block_at(to));
            }
            if let Some(Exit::Branch { to, is_sure: true }) = exit {
                sure.push((Block::new(index), block_at(to)));
            }
            block.traps = exit == Some(Exit::Trap);
            outline.has_unknown_jump |= exit == Some(Exit::Unknown);
            outline.blocks[Block::new(index)] = block;
        }
        // Where the hardware's trap cannot be relied on, a compiler branches to its own if any lane is active.
        for (from, to) in sure {
            outline.blocks[from].traps |= outline.blocks[to].traps;
        }
        Outline {
            steps,
            has_waits: true,
            spill_vgprs: std::mem::take(&mut self.spill_vgprs),
            ..outline
        }
    }
}
