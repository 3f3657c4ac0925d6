//! The order in which a module's functions are compiled: callees before their callers.
//!
//! LLVM allocates a caller's registers around what its callees really overwrite, which is often far less than the
//! calling convention allows. A forecast has to do the same, or it takes every caller to need 41 VGPRs.

use std::borrow::Cow;

use ir::{Function, Inst, IrModule};
use model::Result;
use rustc_hash::{FxHashMap, FxHashSet};
use target::isa::RegSet;

use super::threads;

/// Calls that nest deeper than this, and recursive ones, keep their convention's mask.
const MOST_ROUNDS: usize = 32;

/// A function that is compiled, with the registers that a call to it can overwrite; or one that waits for its callees.
pub enum Step<'s, T> {
    Done(T, Option<(Cow<'s, str>, Box<RegSet>)>),
    Waiting(Box<Function<'s>>),
}

/// Each direct call to a function of the module that the linker cannot replace, with that function's name.
pub fn known_calls(func: &Function<'_>, ir: &IrModule<'_>) -> Vec<(Inst, String)> {
    let calls = func.all_insts().filter(|&inst| func.preserved(inst).is_some());
    let named = calls.filter_map(|inst| Some((inst, func.callee(inst)?.into_owned())));
    named.filter(|(_, name)| ir.function(name).is_some_and(|callee| callee.is_exact)).collect()
}

/// What an allocated function, or anything that it calls, writes to.
pub fn overwritten(func: &Function<'_>) -> Box<RegSet> {
    let mut written = Box::<RegSet>::default();
    for inst in func.all_insts() {
        func.defs(inst).filter_map(|reg| reg.phys()).for_each(|reg| written.insert(reg));
        if func.opcode(inst).is_call() {
            let mut clobbered = RegSet::everything();
            func.preserved(inst).inspect(|preserved| clobbered.subtract(preserved));
            written.union_with(&clobbered);
        }
    }
    written
}

/// Compiles the functions that wait, a round for each level of calls.
pub fn finish<'s, T: Send>(
    mut steps: Vec<Step<'s, T>>,
    ir: &IrModule<'_>,
    compile: impl Fn(Function<'s>) -> Result<Step<'s, T>> + Sync,
) -> Result<Vec<T>> {
    let mut written: FxHashMap<Cow<'s, str>, Box<RegSet>> = FxHashMap::default();
    for round in 0..=MOST_ROUNDS {
        let mut waiting = FxHashSet::default();
        for step in &mut steps {
            match step {
                Step::Done(_, summary) => written.extend(summary.take()),
                Step::Waiting(func) => _ = waiting.insert(func.name.to_string()),
            }
        }
        if waiting.is_empty() {
            break;
        }
        let advance = |step| {
            let Step::Waiting(mut func) = step else { return Ok(step) };
            let calls = known_calls(&func, ir);
            if round < MOST_ROUNDS
                && calls.iter().any(|(_, callee)| *callee != func.name && waiting.contains(callee))
            {
                return Ok(Step::Waiting(func));
            }
            for (call, callee) in calls {
                written.get(callee.as_str()).inspect(|written| func.narrow_call(call, written));
            }
            compile(*func)
        };
        steps = threads::map(steps, advance)?;
    }
    Ok(steps
        .into_iter()
        .filter_map(|step| if let Step::Done(kept, _) = step { Some(kept) } else { None })
        .collect())
}
