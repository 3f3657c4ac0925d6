//! `phi-node-elimination`: replaces PHIs with copies.
//!
//! Each PHI gets a register of its own, which every predecessor writes last and the block reads first. PHIs that
//! read one another therefore need no ordering, and no edge needs splitting. The coalescer removes most of the copies.
//!
//! `SI_IF` and its kind are not lowered afterwards.

use cranelift_entity::SecondaryMap;
use ir::{Block, Function, Inst, Operand, Property, RegFlags, RegOperand, VReg};
use model::{Error, Result, Stage};
use target::isa::{Bank, Op};

use crate::{Context, Pass};

pub static PASS: Pass = Pass {
    name: "phi-node-elimination",
    summary: "Replaces PHIs with copies in their predecessors",
    stages: &[Stage::Ssa, Stage::PreRa],
    run,
};

/// What a block must write for its successors' PHIs.
#[derive(Clone, Copy)]
struct Transfer {
    phi: Inst,
    to: VReg,
    from: RegOperand,
}

pub(super) fn run(func: &mut Function<'_>, context: &mut Context<'_>) -> Result<u32> {
    let mut transfers: SecondaryMap<Block, Vec<Transfer>> = SecondaryMap::new();
    let mut changes = 0;
    let phis: Vec<Inst> = func.all_insts().filter(|&inst| func.op(inst) == Op::PHI).collect();
    for phi in phis {
        let result = func.operands(phi).first().and_then(Operand::reg).filter(|reg| reg.is_def());
        let class = result.and_then(|result| func.vregs[result.vreg()?].class);
        let (Some(result), Some(class)) = (result, class) else {
            let error = Error::bad_input("a PHI must define a virtual register that has a class");
            return Err(func.locate(error, phi));
        };
        let to = func.create_vreg(class);
        for (from, predecessor) in func.phi_inputs(phi) {
            // A block that branches here twice is listed twice.
            if transfers[predecessor].last().is_none_or(|last| last.phi != phi) {
                transfers[predecessor].push(Transfer { phi, to, from });
            }
        }
        let mut incoming = RegOperand::new(to, RegFlags::empty());
        incoming.flags.set(RegFlags::UNDEF, func.phi_inputs(phi).next().is_none());
        func.insts[phi].opcode = Op::COPY.opcode();
        func.set_operands(phi, &[result.into(), incoming.into()]);
        changes += 1;
    }
    if changes == 0 {
        return Ok(0);
    }
    for block in func.layout.clone() {
        if !transfers[block].is_empty() {
            context.deadline.check()?;
            write_transfers(func, block, &transfers[block])?;
        }
    }
    func.properties.set(Property::NoPhis, true);
    func.properties.set(Property::IsSsa, false);
    Ok(changes)
}

fn write_transfers(func: &mut Function<'_>, block: Block, transfers: &[Transfer]) -> Result<()> {
    let first_terminator = func.first_terminator(block);
    let mut terminators = func.blocks[block].insts.split_off(first_terminator);
    for &Transfer { phi, to, from } in transfers {
        let mut source = RegOperand::new(from.reg, RegFlags::empty()).with_sub(from.sub);
        let defines_source =
            |&inst: &Inst| func.regs(inst).any(|reg| reg.is_def() && reg.reg == from.reg);
        let definition = terminators.iter().rposition(defines_source).filter(|_| from.reads());
        source.flags.set(RegFlags::UNDEF, !from.reads());
        let operands = [Operand::def(to), source.into()];
        let inst = match definition {
            // SI_IF and SI_ELSE make a mask as they branch, so only another terminator can copy it.
            Some(at) => {
                let op = match (func.vregs[to].bank, func.vregs[to].lanes.dwords()) {
                    (Bank::Sgpr, 1) => Op::S_MOV_B32_term,
                    (Bank::Sgpr, 2) => Op::S_MOV_B64_term,
                    _ => {
                        let message = "a PHI takes a terminator's result that is no lane mask";
                        return Err(func.locate(Error::unsupported(message), phi));
                    }
                };
                let inst = func.build_inst(op.opcode(), &operands);
                terminators.insert(at + 1, inst);
                inst
            }
            None => {
                let inst = if from.reads() {
                    func.create_inst(Op::COPY.opcode(), &operands)
                } else {
                    func.create_inst(Op::IMPLICIT_DEF.opcode(), &operands[..1])
                };
                func.blocks[block].insts.push(inst);
                inst
            }
        };
        func.insts[inst].offset = func.insts[phi].offset;
    }
    func.blocks[block].insts.append(&mut terminators);
    Ok(())
}
