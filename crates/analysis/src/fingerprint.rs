//! A hash of a function's code, by which a renamed kernel is recognised.
//!
//! LLVM has no such pass. Equal fingerprints mean equal instructions, but not equal attributes: a comparison also looks
//! at the limits that the function was compiled under.

use std::hint::select_unpredictable;

use cranelift_entity::EntityRef;
use ir::{Function, Operand};
use target::isa::SubReg;
use xxhash_rust::xxh3::Xxh3Default;

/// It leaves out the function's name, debug information, memory operands and the numbers of virtual registers.
pub fn fingerprint(func: &Function<'_>) -> u64 {
    const BATCH_BYTES: usize = 1 << 12;
    let (mut hash, mut bytes) = (Xxh3Default::new(), Vec::with_capacity(2 * BATCH_BYTES));
    let (mut numbers, mut last_number) = (vec![0u32; func.vregs.len()], 0);
    let lanes = |sub: SubReg| u64::from(sub.offset) << 8 | u64::from(sub.count);
    func.all_insts().filter(|&inst| !func.opcode(inst).is_debug()).for_each(|inst| {
        bytes.extend_from_slice(func.opcode_name(inst).as_bytes());
        for operand in func.operands(inst) {
            let (kind, value) = if let Some((vreg, reg)) = operand.virtual_reg() {
                let number = &mut numbers[vreg.index()];
                last_number += u32::from(*number == 0);
                *number = select_unpredictable(*number == 0, last_number, *number);
                (1, u64::from(*number) << 16 | lanes(reg.sub))
            } else if let Some((phys, _)) = operand.physical_reg() {
                (2, u64::from(phys.first) << 8 | u64::from(phys.count))
            } else {
                match *operand {
                    Operand::Reg(_) => (2, 0),
                    Operand::Imm(value) => (3, value as u64),
                    Operand::Block(block) => (4, block.as_u32().into()),
                    Operand::FrameIndex(index) | Operand::RegMask(index) => (5, index.into()),
                    Operand::SubRegIndex(index) => (6, lanes(index)),
                    Operand::Global(symbol) | Operand::Other(symbol) => {
                        // A kernel's LDS is named after it, and metadata is numbered across the module.
                        let text = func.symbol(symbol);
                        let is_own_global = text.contains('@') && text.contains(&*func.name);
                        if !text.starts_with('!') && !is_own_global {
                            bytes.extend_from_slice(text.as_bytes());
                        }
                        (7, 0)
                    }
                }
            };
            bytes.extend_from_slice(&(value.rotate_left(3) ^ kind).to_le_bytes());
        }
        if bytes.len() > BATCH_BYTES {
            hash.update(&bytes);
            bytes.clear();
        }
    });
    hash.update(&bytes);
    hash.digest()
}
