//! A machine function in arenas, with what is known of it, and its verifier.
//!
//! A function may borrow the text that it was read from. What no analysis needs (memory operands, debug locations,
//! unknown keys) stays a span of that text, for the format's printer.

mod closure;
mod display;
mod function;
mod info;
mod inst;
mod ir_module;
mod ir_values;
mod memory;
mod operand;
mod outline;
mod verify;

pub use closure::References;
pub use display::{print_inst, print_vreg, write_inst};
pub use function::{Block, BlockData, Edge, Function, Span, VReg, VRegData};
pub use info::{
    ArgumentInfo, FrameInfo, FunctionInfo, Properties, Property, StackObject, StackObjectKind,
};
pub use inst::{Inst, InstData, InstFlags, OperandRange};
pub use ir_module::{IrFunction, IrModule, debug_location};
pub use ir_values::{Address, IrValues, Origin};
pub use memory::{MemOperand, type_bits};
pub use operand::{Operand, Reg, RegFlags, RegOperand, Symbol};
pub use outline::{FATAL_TRAP, Outline, OutlineBlock, Step};
pub use verify::verify;
