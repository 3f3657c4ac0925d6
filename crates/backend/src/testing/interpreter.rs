//! An interpreter of MIR at any stage, which follows one thread and records what the outside could see of it.
//!
//! It knows moves, selects, lane masks, branches, spills and plain memory accesses. Every other opcode is an
//! uninterpreted function: its results are a hash of its name and inputs. A vector result is undefined while EXEC
//! has the thread off. Stores go to a small memory, which calls and the return record, so accesses that cannot
//! meet may run in any order.

use ir::{Block, Function, Inst, Operand, RegFlags, RegOperand};
use target::isa::{Bank, Op, PhysReg, Role};

use super::machine::{MEMORY_LANES, Machine};
use super::value::{
    Lane, Value, any_bit, arbitrary, bitwise, digest, hash_of, insert, select, truth,
};

const MOST_STEPS: usize = 100_000;

#[derive(Debug)]
pub struct Effect {
    pub name: String,
    pub inputs: Value,
}

#[derive(Debug, Default)]
pub struct Trace {
    pub effects: Vec<Effect>,
    /// Why the run stopped before a return: it ran too long, or it branched on or stored to an undefined value.
    pub cut_short: Option<String>,
}

impl Trace {
    /// How `after` departs from this trace. What is undefined here may be anything there.
    pub fn difference(&self, after: &Self) -> Option<String> {
        let allows = |(old, new): (&Lane, &Lane)| old.is_none() || old == new;
        for (position, old) in self.effects.iter().enumerate() {
            let new = after.effects.get(position);
            let same = new.is_some_and(|new| {
                (&old.name, old.inputs.len()) == (&new.name, new.inputs.len())
                    && old.inputs.iter().zip(&new.inputs).all(allows)
            });
            if !same {
                let stop = after.cut_short.as_deref().unwrap_or_default();
                return Some(format!("effect {position} was {old:x?}\nand is {new:x?} {stop}"));
            }
        }
        None
    }
}

/// `seed` decides the arguments and what memory holds.
pub fn run(func: &Function<'_>, seed: u64) -> Trace {
    let mut interpreter = Interpreter { machine: Machine::new(func, seed), effects: Vec::new() };
    let cut_short = interpreter.function().err();
    Trace { effects: interpreter.effects, cut_short }
}

struct Interpreter<'a> {
    machine: Machine<'a>,
    effects: Vec<Effect>,
}

/// The values of an instruction's definitions, in operand order. Those past the end of the list are left alone.
type Results = Vec<Value>;

impl Interpreter<'_> {
    fn function(&mut self) -> Result<(), String> {
        let func = self.machine.func;
        let (mut block, mut steps) = (func.entry(), 0);
        loop {
            let mut taken = None;
            for &inst in
                func.blocks[block].insts.iter().filter(|&&inst| func.affects_liveness(inst))
            {
                let undefined = || format!("at {}", ir::print_inst(func, inst));
                if !func.opcode(inst).is_phi() {
                    taken = self.step(inst).ok_or_else(undefined)?;
                }
                if func.opcode(inst).is_return() {
                    return Ok(());
                } else if taken.is_some() {
                    break;
                }
            }
            let following = func.layout.iter().copied().skip_while(|&each| each != block).nth(1);
            let next =
                taken.or(following).filter(|&next| func.successors(block).any(|each| each == next));
            let next = next.ok_or("control went where no edge leads")?;
            self.take_edge(block, next);
            steps += func.blocks[block].insts.len() + 1;
            if steps > MOST_STEPS {
                return Err("it ran too long".into());
            }
            block = next;
        }
    }

    fn take_edge(&mut self, from: Block, to: Block) {
        let func = self.machine.func;
        let phis = func.blocks[to].insts.iter().copied().filter(|&inst| func.opcode(inst).is_phi());
        let incoming = |phi| {
            let input = func.phi_inputs(phi).find(|&(_, block)| block == from);
            (phi, input.map(|(reg, _)| self.machine.read(reg)).unwrap_or_default())
        };
        for (phi, value) in phis.map(incoming).collect::<Vec<_>>() {
            self.machine.write(func.regs(phi).next().unwrap(), &value);
        }
    }

    /// Returns where the instruction branches to, if anywhere. None if what it does is undefined.
    fn step(&mut self, inst: Inst) -> Option<Option<Block>> {
        let func = self.machine.func;
        // An implicit definition of a tuple only tells liveness that the rest of it will follow.
        let is_written = |reg: &RegOperand| {
            reg.is_def()
                && (!reg.is_implicit()
                    || func.has_side_effects(inst)
                    || func.opcode(inst).is_call()
                    || is_special(*reg))
        };
        let defs: Vec<RegOperand> = func.regs(inst).filter(is_written).collect();
        for (position, &operand) in func.operands(inst).iter().enumerate() {
            let is_tied = func.regs(inst).any(|reg| reg.tied_to() == Some(position));
            if let Some(def) = operand
                .reg()
                .filter(|def| def.is_early_clobber() && def.phys().is_some() && !is_tied)
            {
                self.machine.write(def, &[]);
            }
        }
        let active = truth(&self.machine.phys(PhysReg::EXEC))?;
        let results = match self.known(inst, &defs, active) {
            Some(results) => results,
            None if self.is_plain_access(inst) => self.access(inst, &defs, active)?,
            None => self.uninterpreted(inst, &defs, active),
        };
        let taken = self.branch(inst, &results)?;
        func.regs(inst)
            .filter(|reg| reg.flags.contains(RegFlags::KILLED))
            .for_each(|reg| self.machine.discard(reg));
        func.preserved(inst).into_iter().for_each(|preserved| self.machine.clobber(preserved));
        defs.iter().zip(&results).for_each(|(&def, value)| self.machine.write(def, value));
        defs.iter().filter(|def| def.is_dead()).for_each(|&def| self.machine.discard(def));
        Some(taken)
    }

    fn branch(&self, inst: Inst, results: &Results) -> Option<Option<Block>> {
        let func = self.machine.func;
        let is_set = |reg| truth(&self.machine.phys(reg));
        let is_taken = match func.opcode_name(inst) {
            "S_BRANCH" => true,
            "S_CBRANCH_SCC1" => is_set(PhysReg::SCC)?,
            "S_CBRANCH_SCC0" => !is_set(PhysReg::SCC)?,
            "S_CBRANCH_VCCNZ" => any_bit(&self.machine.phys(PhysReg::VCC))?,
            "S_CBRANCH_VCCZ" => !any_bit(&self.machine.phys(PhysReg::VCC))?,
            "S_CBRANCH_EXECNZ" => is_set(PhysReg::EXEC)?,
            "S_CBRANCH_EXECZ" => !is_set(PhysReg::EXEC)?,
            "SI_IF" => !truth(&results[1])?,
            _ => false,
        };
        Some(func.operands(inst).iter().find_map(Operand::block).filter(|_| is_taken))
    }

    /// The results of the opcodes that passes make, or look into.
    fn known(&mut self, inst: Inst, defs: &[RegOperand], active: bool) -> Option<Results> {
        let (func, machine) = (self.machine.func, &self.machine);
        let (opcode, operands) = (func.opcode(inst), func.operands(inst));
        let name = func.opcode_name(inst).trim_end_matches("_term");
        let width = defs.first().map_or(0, |&def| machine.width(def));
        let at = |position: usize| machine.value(operands[position], width);
        let source = |role| machine.value(func.named_operand(inst, role).unwrap(), width);
        let exec = machine.phys(PhysReg::EXEC);
        let slot = operands.iter().find_map(|operand| match operand {
            Operand::FrameIndex(slot) if name.starts_with("SI_SPILL_") => Some(*slot),
            _ => None,
        });
        let is_move = ["S_MOV_B", "V_MOV_B", "AV_MOV_B", "V_ACCVGPR_"]
            .iter()
            .any(|start| name.starts_with(start));
        let result = match (name, opcode.op()) {
            (_, Op::KILL) => return Some(Vec::new()),
            (_, Op::IMPLICIT_DEF) => Vec::new(),
            // A copy is taken to move every thread's value, whatever instruction it becomes.
            _ if is_move && opcode.is_valu() && !active && operands[1].reg().is_none() => {
                Vec::new()
            }
            _ if is_move || opcode.op() == Op::COPY || opcode.is_handoff() => at(1),
            (_, Op::REG_SEQUENCE) => {
                operands[1..].chunks(2).fold(vec![None; width], |whole, part| {
                    insert(whole, &machine.value(part[0], 2), part[1])
                })
            }
            (_, Op::INSERT_SUBREG) => insert(at(1), &at(2), operands[3]),
            ("SI_INIT_M0", _) => at(0),
            ("V_PK_MOV_B32", _) => [1, 3]
                .into_iter()
                .flat_map(|side| {
                    at(side + 1)
                        .into_iter()
                        .skip((operands[side].imm().unwrap() as usize / 2) & 2)
                        .take(2)
                })
                .collect(),
            ("S_CSELECT_B32" | "S_CSELECT_B64", _) => {
                select(truth(&machine.phys(PhysReg::SCC)), at(1), at(2))
            }
            ("V_CNDMASK_B32_e32" | "V_CNDMASK_B32_e64", _) => {
                let mask = func
                    .named_operand(inst, Role::Src2)
                    .map_or(machine.phys(PhysReg::VCC), |mask| machine.value(mask, 4));
                select(truth(&mask).filter(|_| active), source(Role::Src1), source(Role::Src0))
            }
            ("S_AND_B64", _) => {
                let both = bitwise(&at(1), &at(2), |first, second| first & second);
                return Some(vec![both.clone(), vec![any_bit(&both).map(u16::from); 2]]);
            }
            // With every thread on, the observed one is taken to be the first.
            ("V_READFIRSTLANE_B32", _) if exec.iter().all(|&lane| lane == Some(u16::MAX)) => at(1),
            ("V_XOR_B32_e32" | "V_AND_B32_e32", _) if !active => Vec::new(),
            ("V_XOR_B32_e32", _) => bitwise(&at(1), &at(2), |first, second| first ^ second),
            ("V_AND_B32_e32", _) => bitwise(&at(1), &at(2), |first, second| first & second),
            ("SI_IF", _) => {
                let others = bitwise(&exec, &at(1), |on, taking| on & !taking);
                return Some(vec![
                    others,
                    bitwise(&exec, &at(1), |on, taking| on & taking),
                    Vec::new(),
                ]);
            }
            ("SI_END_CF", _) => {
                return Some(vec![bitwise(&exec, &at(0), |on, waiting| on | waiting), Vec::new()]);
            }
            _ if name.ends_with("_RESTORE") => {
                machine.slots.get(&slot?).cloned().unwrap_or_default()
            }
            _ if name.ends_with("_SAVE") => {
                let saved = at(0);
                self.machine.slots.insert(slot?, saved);
                return Some(Vec::new());
            }
            _ => return None,
        };
        Some(vec![result])
    }

    fn is_plain_access(&self, inst: Inst) -> bool {
        let func = self.machine.func;
        func.may_load(inst) != func.may_store(inst)
            && !func.has_ordered_memory_ref(inst)
            && !func.is_invariant_load(inst)
    }

    fn access(&mut self, inst: Inst, defs: &[RegOperand], active: bool) -> Option<Results> {
        let (func, opcode) = (self.machine.func, self.machine.func.opcode(inst));
        if !active && !opcode.is_scalar_memory() {
            return Some(vec![Vec::new(); defs.len()]);
        }
        let data =
            [Role::Vdata, Role::Data0].into_iter().find_map(|role| opcode.operand_index(role));
        let addressing =
            func.operands(inst).iter().enumerate().filter(|&(position, _)| Some(position) != data);
        let base: Value = addressing
            .filter_map(|(_, operand)| operand.reg())
            .filter(|&reg| reg.is_use() && !reg.is_implicit())
            .flat_map(|reg| self.machine.read(reg))
            .collect();
        // M0 bounds an access and does not move it, so it shows in the data and not in the address.
        let bound = func.reads_phys(inst, PhysReg::M0).then(|| self.machine.phys(PhysReg::M0)[0]);
        let bounded = |lane: Lane| Some(lane? ^ bound.unwrap_or(Some(0))?);
        let offset =
            func.named_operand(inst, Role::Offset).and_then(|offset| offset.imm()).unwrap_or(0);
        let first =
            digest(&base).map(|base| (base % 4 * 2) as usize + offset.unsigned_abs() as usize / 2);
        let cell = |first: usize, lane: usize| {
            usize::from(opcode.is_ds()) * MEMORY_LANES + (first + lane) % MEMORY_LANES
        };
        if let Some(data) = data.filter(|_| func.may_store(inst)) {
            for (lane, value) in
                self.machine.value(func.operands(inst)[data], 2).into_iter().enumerate()
            {
                self.machine.memory[cell(first?, lane)] = bounded(value);
            }
        }
        let load = |&def: &RegOperand| {
            (0..self.machine.width(def))
                .map(|lane| bounded(self.machine.memory[cell(first?, lane)]))
                .collect()
        };
        Some(defs.iter().map(load).collect())
    }

    fn uninterpreted(&mut self, inst: Inst, defs: &[RegOperand], active: bool) -> Results {
        let (func, opcode) = (self.machine.func, self.machine.func.opcode(inst));
        let leaves = opcode.is_call() || opcode.is_return();
        let is_effect = leaves
            || func.has_side_effects(inst)
            || func.may_store(inst)
            || func.has_ordered_memory_ref(inst);
        let (name, inputs) = self.application(inst, is_effect);
        let exec = self.machine.phys(PhysReg::EXEC);
        let mut hash = digest(&inputs).map(|inputs| hash_of((&name, inputs)));
        if func.is_convergent(inst) {
            hash = hash.map(|hash| hash_of((hash, &exec)));
        }
        if is_effect && !opcode.is_branch() {
            let seen_memory = if leaves { self.machine.memory.clone() } else { Vec::new() };
            self.effects
                .push(Effect { name, inputs: [inputs, exec.clone(), seen_memory].concat() });
            hash = Some(hash_of((self.effects.len(), &exec)));
            if opcode.is_call() {
                self.machine.memory = arbitrary(hash, 2 * MEMORY_LANES);
            }
        }
        let result = |(position, &def): (usize, &RegOperand)| {
            let bank =
                def.vreg().map(|vreg| func.vregs[vreg].bank).or(def.phys().map(PhysReg::bank));
            let hash = hash.filter(|_| active || bank == Some(Bank::Sgpr));
            let value =
                arbitrary(hash.map(|hash| hash_of((hash, position))), self.machine.width(def));
            if opcode.is_valu() && opcode.is_compare() {
                bitwise(&value, &exec, |bit, on| bit & on)
            } else {
                value
            }
        };
        defs.iter().enumerate().map(result).collect()
    }

    /// The function that the instruction applies and its inputs, the same for each encoding and order of sources.
    fn application(&self, inst: Inst, is_effect: bool) -> (String, Value) {
        let (func, opcode) = (self.machine.func, self.machine.func.opcode(inst));
        let operands = func.operands(inst);
        let mut inputs: Vec<Value> = Vec::new();
        let mut modifier = Vec::new();
        for (position, &operand) in operands.iter().enumerate() {
            let has_role = |roles: &[Role]| {
                roles.iter().any(|&role| opcode.operand_index(role) == Some(position))
            };
            let value = match operand {
                Operand::Reg(reg) if !(is_input(reg) || (is_effect && reg.reads())) => continue,
                // A thread that is off passes no vector arguments.
                Operand::Reg(reg)
                    if opcode.is_call()
                        && reg.phys().is_some_and(|reg| reg.bank() != Bank::Sgpr)
                        && truth(&self.machine.phys(PhysReg::EXEC)) == Some(false) =>
                {
                    continue;
                }
                // Once allocated, a tied source is whatever the result's register holds.
                Operand::Reg(reg) => {
                    match reg.tied_to().and_then(|def| operands[def].reg()?.phys()) {
                        Some(shared) if reg.reads() => self.machine.phys(shared),
                        _ => self.machine.read(reg),
                    }
                }
                // Only the longer encodings have modifiers, which do nothing when 0.
                Operand::Imm(0)
                    if opcode.is_valu() && !has_role(&[Role::Src0, Role::Src1, Role::Src2]) =>
                {
                    continue;
                }
                _ if has_role(&[Role::Src0Modifiers, Role::Src1Modifiers]) => {
                    modifier = self.machine.value(operand, 2);
                    continue;
                }
                _ => self.machine.value(operand, 2),
            };
            inputs.push([value, std::mem::take(&mut modifier)].concat());
        }
        let mut name = operation(func.opcode_name(inst));
        let swapped = opcode.commuted().map(|other| operation(other.name()));
        if let Some(other) = swapped.or(name.starts_with("V_FMA_").then(|| name.clone()))
            && let [first, second, ..] = &mut inputs[..]
            && (&other, &second) < (&name, &first)
        {
            std::mem::swap(first, second);
            name = other;
        }
        (name, inputs.concat())
    }
}

/// An opcode's name, without what only says how it is encoded.
fn operation(name: &str) -> String {
    let name = name.trim_end_matches("_e32").trim_end_matches("_e64");
    let untied =
        [("_FMAC_", "_FMA_"), ("_FMAAK_", "_FMA_"), ("_FMAMK_", "_FMA_"), ("_MAC_", "_MAD_")];
    untied.iter().fold(name.to_owned(), |name, (short, long)| name.replace(short, long))
}

fn is_special(reg: RegOperand) -> bool {
    reg.phys().is_some_and(|reg| reg.numbered().is_none())
}

/// A use that a result depends on. EXEC has its own rules, and other implicit uses are there for liveness.
fn is_input(reg: RegOperand) -> bool {
    reg.is_use()
        && (!reg.is_implicit()
            || (reg.reads() && is_special(reg) && reg.phys() != Some(PhysReg::EXEC)))
}
