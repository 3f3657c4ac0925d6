//! Device functions. They have no row, but a kernel may call them without showing what they take.

use model::figures::{Figure, LDS, SCRATCH, SGPRS, VGPR_SPILLS, VGPRS};
use model::{FunctionKind, FunctionReport, Report};
use rustc_hash::FxHashMap;

/// What a caller takes on from the functions that it calls.
const INHERITED: [Figure; 5] = [VGPRS, SGPRS, LDS, VGPR_SPILLS, SCRATCH];

/// Shaders count too.
pub fn has_kernels(report: &Report) -> bool {
    report.functions.iter().any(|function| function.kind != FunctionKind::Function)
}

/// A function that needs more than it did. One with a new name is held against the most that any did.
pub fn first_grown<'a>(base: &Report, head: &'a Report) -> Option<&'a str> {
    let needs = |function: &FunctionReport| INHERITED.map(|figure| (figure.of)(function));
    let is_callee = |function: &&FunctionReport| function.kind == FunctionKind::Function;
    let callees = base.functions.iter().filter(is_callee);
    let before: FxHashMap<&str, _> = callees.map(|f| (&*f.name, needs(f))).collect();
    let most = std::array::from_fn(|at| before.values().filter_map(|needs| needs[at]).max());
    let has_grown = |function: &&FunctionReport| {
        let before = before.get(&*function.name).unwrap_or(&most);
        needs(function).iter().zip(before).any(|(after, before)| after > before)
    };
    head.functions.iter().filter(is_callee).find(has_grown).map(|function| &*function.display_name)
}
