//! `opt-phis`: removes PHIs that can only have one value, and cycles of PHIs that nothing else reads.
//!
//! It follows LLVM's `OptimizePHIs`. From each PHI it walks the web of PHIs and copies that feed it, or that read it, and
//! gives up on a large web as LLVM does. The function is in SSA form before and after.
//!
//! Unlike LLVM, it does not look through a copy between banks.

use ir::{Function, Inst, RegOperand, VReg};
use model::{Result, Stage};
use smallvec::SmallVec;
use target::isa::Op;

use crate::support::DefUse;
use crate::{Context, Pass};

pub static PASS: Pass = Pass {
    name: "opt-phis",
    summary: "Removes PHIs that have one value, or that only feed each other",
    stages: &[Stage::Ssa],
    run,
};

/// LLVM gives up on a web of this many PHIs.
const MOST_PHIS: usize = 16;

type Web = SmallVec<[Inst; MOST_PHIS]>;

fn run(func: &mut Function<'_>, context: &mut Context<'_>) -> Result<u32> {
    let phis: Vec<Inst> = func.all_insts().filter(|&inst| func.op(inst) == Op::PHI).collect();
    if phis.is_empty() {
        return Ok(0);
    }
    let (mut index, mut changes) = (DefUse::new(func), 0);
    for (position, phi) in phis.into_iter().enumerate() {
        if position % 1024 == 0 {
            context.deadline.check()?;
        }
        let Some(result) = result_of(func, phi).filter(|_| index.block(phi).is_some()) else {
            continue;
        };
        if let Some(value) = only_value(func, &index, phi)
            && let Some(class) = DefUse::shared_class(func, value, result)
        {
            func.vregs[value].set_class(class);
            index.remove(func, phi);
            index.replace_uses(func, result, value);
            changes += 1;
        } else if let Some(web) = unread_web(func, &index, phi) {
            web.iter().for_each(|&dead| index.remove(func, dead));
            changes += web.len() as u32;
        }
    }
    index.finish(func);
    Ok(changes)
}

fn result_of(func: &Function<'_>, phi: Inst) -> Option<VReg> {
    func.operands(phi).first()?.reg().filter(|reg| reg.is_def())?.vreg()
}

fn whole_value(reg: RegOperand) -> Option<VReg> {
    reg.vreg().filter(|_| reg.reads() && reg.sub.is_whole())
}

/// The PHIs that `visit` leads to from the first. None if it gives up, or there are too many.
fn gather(
    first: Inst,
    mut visit: impl FnMut(Inst, &mut dyn FnMut(Inst) -> Option<()>) -> Option<()>,
) -> Option<Web> {
    let (mut web, mut visited) = (Web::from_slice(&[first]), 0);
    while let Some(&phi) = web.get(visited) {
        visit(phi, &mut |next| {
            if !web.contains(&next) {
                web.push(next);
            }
            (web.len() < MOST_PHIS).then_some(())
        })?;
        visited += 1;
    }
    Some(web)
}

fn only_value(func: &Function<'_>, index: &DefUse, phi: Inst) -> Option<VReg> {
    let mut only = None;
    gather(phi, |phi, add| {
        for (input, _) in func.phi_inputs(phi) {
            let input = whole_value(input)?;
            let copied = func.as_copy(index.def(input)?).and_then(|(_, from)| whole_value(from));
            let value = copied.filter(|&from| func.vregs[from].bank == func.vregs[input].bank);
            let value = value.unwrap_or(input);
            match index.def(value)? {
                inner if func.op(inner) == Op::PHI => add(inner)?,
                _ if *only.get_or_insert(value) == value => {}
                _ => return None,
            }
        }
        Some(())
    })?;
    only
}

fn unread_web(func: &Function<'_>, index: &DefUse, phi: Inst) -> Option<Web> {
    gather(phi, |phi, add| {
        let mut users = index.users(func, result_of(func, phi)?);
        users.try_for_each(|user| if func.op(user) == Op::PHI { add(user) } else { None })
    })
}

#[cfg(test)]
mod tests {
    use crate::testing::{check_random_programs, optimize_body};

    #[test]
    fn only_a_phi_that_chooses_and_is_read_stays() {
        let body = "bb.0:
            %0:sreg_32 = COPY $sgpr0
            %1:sreg_32 = COPY $sgpr1
            bb.1:
            %2:sreg_32 = PHI %0, %bb.0, %6, %bb.1
            %3:sreg_32 = PHI %0, %bb.0, %1, %bb.1
            %4:sreg_32 = PHI %0, %bb.0, %5, %bb.1
            %5:sreg_32 = PHI %1, %bb.0, %4, %bb.1
            %6:sreg_32 = COPY %2
            S_CBRANCH_EXECNZ %bb.1, implicit $exec
            bb.2:
            S_ENDPGM 0, implicit %2, implicit %3";
        let lines = optimize_body(body, "gfx90a", "opt-phis");
        assert_eq!(lines[4..6], ["%3:sreg_32 = PHI %0, %bb.0, %1, %bb.1", "%6:sreg_32 = COPY %0"]);
        assert_eq!(lines[8], "S_ENDPGM 0, implicit %0, implicit %3");
    }

    #[test]
    fn random_programs_keep_their_meaning() {
        assert!(check_random_programs("none", "opt-phis", 100) > 30);
    }
}
