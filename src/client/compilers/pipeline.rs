//! The passes that each llc runs, lined up as the steps of one pipeline.

use model::{Error, Result};
use rustc_hash::FxHashMap;
use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::{BASE, HEAD};
use crate::client::llc::Tool;

/// It has a loop, so that every kind of pass runs on it.
const PROBE: &str = "define void @f(i1 %c) {\ne:\n br label %l\nl:\n br i1 %c, label %l, label %x\nx:\n ret void\n}\n";

/// These only prepare for another pass. The pass manager adds them as needed, where `-stop-before` does not count them.
const SERVANTS: [&str; 10] = [
    "loop-simplify",
    "lcssa",
    "lcssa-verification",
    "verify",
    "DummyCGSCCPass",
    "slotindexes",
    "livevars",
    "cseinfo",
    "machine-uniformity",
    "unreachable-mbb-elimination",
];

/// It writes down what the allocator before it chose, so its changes are the allocator's.
pub const REWRITER: &str = "virtregrewriter";

#[derive(Clone)]
pub struct Pass {
    pub name: String,
    /// The passes of this name before it.
    pub instance: usize,
    /// What `-opt-bisect-limit` calls it before LLVM 22.
    pub title: String,
    /// It runs while an allocator's choices are not yet in the code, and so in no file.
    pub is_amid_allocation: bool,
}

impl Pass {
    pub fn is_allocator(&self) -> bool {
        matches!(&*self.name, "greedy" | "regallocbasic" | "regallocfast")
    }

    /// As `-start-before` and `-stop-before` take it.
    pub fn place(&self) -> String {
        format!("{},{}", self.name, self.instance)
    }
}

/// Each side's pass at one place. At least one has any.
pub struct Step(pub [Option<Pass>; 2]);

impl Step {
    pub fn pass(&self) -> &Pass {
        self.0[HEAD].as_ref().or(self.0[BASE].as_ref()).expect("a step has a pass")
    }
}

/// The passes and analyses in the log of `-debug-pass=Arguments`.
pub fn arguments(log: &str) -> impl Iterator<Item = &str> {
    let line = log.lines().find_map(|line| line.strip_prefix("Pass Arguments:"));
    line.unwrap_or_default().split_whitespace().filter_map(|word| word.strip_prefix('-'))
}

/// llc lists its analyses among its passes, and prints the code after the passes alone.
pub fn passes(llc: &Tool) -> Result<Vec<Pass>> {
    let log = llc.with(["-debug-pass=Arguments", "-print-after-all"]).log(PROBE.as_bytes())?;
    let mut titles = FxHashMap::default();
    for banner in log.split("*** IR Dump After ").skip(1) {
        if let Some((title, name)) =
            banner.split_once(") ***").and_then(|(it, _)| it.rsplit_once(" ("))
        {
            titles.insert(name, title);
        }
    }
    let mut passes = Vec::new();
    let mut counts = FxHashMap::default();
    let mut is_amid_allocation = false;
    for name in arguments(&log).filter(|name| !SERVANTS.contains(name)) {
        if name == REWRITER {
            is_amid_allocation = false;
        } else if let Some(&title) = titles.get(name) {
            let count = counts.entry(name).or_insert(0);
            let pass = Pass {
                name: name.into(),
                instance: *count,
                title: title.into(),
                is_amid_allocation,
            };
            *count += 1;
            is_amid_allocation |= pass.is_allocator() && name != "regallocfast";
            passes.push(pass);
        }
    }
    if passes.is_empty() {
        return Err(Error::unsupported(format!(
            "{} lists no passes for -debug-pass, which needs the legacy pass manager",
            llc.program.display()
        )));
    }
    Ok(passes)
}

pub fn align([base, head]: [Vec<Pass>; 2]) -> Vec<Step> {
    let names = [&base, &head].map(|passes| Vec::from_iter(passes.iter().map(|pass| &pass.name)));
    let mut steps = Vec::new();
    for change in capture_diff_slices(Algorithm::Myers, &names[BASE], &names[HEAD]) {
        let (tag, old, new) = change.as_tag_tuple();
        let pairs = base[old.clone()].iter().zip(&head[new.clone()]);
        // One pass in place of another, as when the allocator is another, is one step.
        if tag == DiffTag::Equal || (old.len(), new.len()) == (1, 1) {
            steps.extend(pairs.map(|(old, new)| Step([Some(old.clone()), Some(new.clone())])));
        } else {
            steps.extend(base[old].iter().map(|pass| Step([Some(pass.clone()), None])));
            steps.extend(head[new].iter().map(|pass| Step([None, Some(pass.clone())])));
        }
    }
    steps
}

/// The first of a side's passes from step `from` on that is such, with its step.
pub fn find(
    steps: &[Step],
    side: usize,
    from: usize,
    is_such: impl Fn(&Pass) -> bool,
) -> Option<(usize, &Pass)> {
    let passes = steps.iter().enumerate().skip(from);
    passes
        .filter_map(|(at, step)| Some((at, step.0[side].as_ref()?)))
        .find(|(_, pass)| is_such(pass))
}
