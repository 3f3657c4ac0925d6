//! The order in which a module's functions are compiled: callees before their callers.
//!
//! LLVM allocates a caller's registers around what its callees really overwrite, which is often far less than the
//! calling convention allows. A forecast has to do the same, or it takes every caller to need 41 VGPRs.

use ir::{Function, Inst, IrModule};
use model::Result;
use rustc_hash::{FxHashMap, FxHashSet};
use target::isa::RegSet;

use super::forecast::Forecast;
use super::reuse::Key;
use super::threads;

/// Calls that nest deeper than this, and recursive ones, keep their convention's mask.
const MOST_ROUNDS: usize = 32;

pub struct Parsed<'a, 's> {
    pub func: Function<'s>,
    pub key: Option<Key<'a, 's>>,
}

pub struct Compiled<'s> {
    pub forecast: Forecast,
    /// Its code after the passes, where that is wanted.
    pub func: Option<Function<'s>>,
}

pub enum Step<'a, 's> {
    Done(Box<Compiled<'s>>),
    /// For its callees.
    Waiting(Box<Parsed<'a, 's>>),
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
pub fn finish<'a, 's>(
    mut steps: Vec<Step<'a, 's>>,
    ir: &IrModule<'_>,
    compile: impl Fn(Parsed<'a, 's>) -> Result<Compiled<'s>> + Sync,
) -> Result<Vec<Compiled<'s>>> {
    let mut written: FxHashMap<String, Box<RegSet>> = FxHashMap::default();
    for round in 0..=MOST_ROUNDS {
        let mut waiting = FxHashSet::default();
        for step in &mut steps {
            match step {
                Step::Done(done) => {
                    let Forecast { overwritten, report, .. } = &mut done.forecast;
                    written.extend(overwritten.take().map(|set| (report.name.clone(), set)));
                }
                Step::Waiting(parsed) => _ = waiting.insert(parsed.func.name.to_string()),
            }
        }
        if waiting.is_empty() {
            break;
        }
        let advance = |step| {
            let Step::Waiting(mut parsed) = step else { return Ok(step) };
            let func = &mut parsed.func;
            let calls = known_calls(func, ir);
            if round < MOST_ROUNDS
                && calls.iter().any(|(_, callee)| *callee != func.name && waiting.contains(callee))
            {
                return Ok(Step::Waiting(parsed));
            }
            for (call, callee) in calls {
                written.get(&callee).inspect(|written| func.narrow_call(call, written));
            }
            Ok(Step::Done(Box::new(compile(*parsed)?)))
        };
        steps = threads::map(steps, advance)?;
    }
    Ok(steps
        .into_iter()
        .filter_map(|step| if let Step::Done(done) = step { Some(*done) } else { None })
        .collect())
}
