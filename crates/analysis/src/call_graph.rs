//! Adds to each function what the functions that it can reach take.
//!
//! It is what LLVM's `MCResourceInfo` works out with symbols: registers are the most over the reachable functions, and
//! scratch is the deepest path. One depth-first search finds the paths and any recursion. Where LLVM assumes figures for
//! a callee that it cannot see, the caller's figures are here a floor.

use rustc_hash::FxHashMap;

use super::{Floor, ResourceUse};

#[derive(Clone, Copy, PartialEq)]
enum Visit {
    New,
    Open,
    Done,
}

/// A caller gets the most registers and the deepest stack over its callees. Spills stay each function's own.
/// Returns, for each function, the indices of those that it calls.
pub fn add_callees(names: &[&str], uses: &mut [ResourceUse]) -> Vec<Vec<usize>> {
    let index: FxHashMap<&str, usize> = names.iter().copied().zip(0..).collect();
    let mut edges = vec![Vec::new(); uses.len()];
    for (used, edges) in uses.iter_mut().zip(&mut edges) {
        for name in &used.callees {
            match index.get(name.as_str()) {
                Some(&callee) => edges.push(callee),
                None => _ = used.floor.get_or_insert_with(|| Floor::ExternalCall(name.clone())),
            }
        }
    }
    let (mut visits, mut postorder) = (vec![Visit::New; uses.len()], Vec::new());
    for root in 0..uses.len() {
        let mut stack = vec![(root, 0)];
        while let Some((caller, next)) =
            stack.pop().filter(|&(caller, next)| next > 0 || visits[caller] == Visit::New)
        {
            visits[caller] = Visit::Open;
            if let Some(&callee) = edges[caller].get(next) {
                stack.push((caller, next + 1));
                match visits[callee] {
                    Visit::New => stack.push((callee, 0)),
                    Visit::Open => _ = uses[caller].floor.get_or_insert(Floor::Recursion),
                    Visit::Done => {}
                }
                continue;
            }
            // A callee that is still open is further up a cycle, whose frames are counted once.
            let finished = edges[caller].iter().filter(|&&callee| visits[callee] == Visit::Done);
            let deepest = finished.map(|&callee| uses[callee].scratch_bytes).max().unwrap_or(0);
            uses[caller].scratch_bytes = uses[caller].scratch_bytes.saturating_add(deepest);
            visits[caller] = Visit::Done;
            postorder.push(caller);
        }
    }
    // Without recursion, the second round finds nothing new.
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (caller, callee) in postorder
            .iter()
            .flat_map(|&caller| edges[caller].iter().map(move |&callee| (caller, callee)))
        {
            if let Ok([caller, callee]) = uses.get_disjoint_mut([caller, callee]) {
                changed |= absorb(caller, callee);
            }
        }
    }
    edges
}

fn absorb(caller: &mut ResourceUse, callee: &ResourceUse) -> bool {
    let figures = |used: &ResourceUse| {
        (
            used.sgprs,
            used.vgprs,
            used.agprs,
            used.uses_vcc,
            used.uses_flat_scratch,
            used.uses_dynamic_lds,
            used.is_final,
            used.floor.is_some(),
        )
    };
    let before = figures(caller);
    caller.sgprs = caller.sgprs.max(callee.sgprs);
    caller.vgprs = caller.vgprs.max(callee.vgprs);
    caller.agprs = caller.agprs.max(callee.agprs);
    caller.uses_vcc |= callee.uses_vcc;
    caller.uses_flat_scratch |= callee.uses_flat_scratch;
    caller.uses_dynamic_lds |= callee.uses_dynamic_lds;
    caller.is_final &= callee.is_final;
    if caller.floor.is_none() {
        caller.floor.clone_from(&callee.floor);
    }
    figures(caller) != before
}
