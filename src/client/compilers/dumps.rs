//! Reads what llc logs of its passes: `-print-changed` and `-opt-bisect-limit`.

use rustc_hash::FxHashMap;

use super::pipeline::{self, Pass, REWRITER, Step};

/// A function after a machine pass that changed it.
pub struct Dump<'a> {
    pub function: &'a str,
    pub step: usize,
    pub code: &'a str,
}

/// From the log of a run with `-print-changed` that began at step `from`. It names every machine pass, changed or not.
pub fn changes<'a>(log: &'a str, steps: &[Step], side: usize, from: usize) -> Vec<Dump<'a>> {
    let mut dumps = Vec::new();
    // For each function and pass, where its next run may be.
    let mut places = FxHashMap::default();
    let mut allocator = None;
    for entry in log.split("*** IR Dump After ").skip(1) {
        let Some((banner, code)) = entry.split_once(" ***\n") else { continue };
        let Some((pass, function)) = banner.rsplit_once(") on ") else { continue };
        let name = pass.rsplit('(').next().unwrap_or_default();
        let unchanged = function.strip_suffix(" omitted because no change");
        let unchanged = unchanged.or(function.strip_suffix(" filtered out"));
        let next = places.entry((unchanged.unwrap_or(function), name)).or_insert(from);
        let step = match pipeline::find(steps, side, *next, |pass| pass.name == name) {
            Some((step, pass)) => {
                *next = step + 1;
                allocator = pass.is_allocator().then_some(step).or(allocator);
                Some(step)
            }
            None => allocator.filter(|_| name == REWRITER),
        };
        if let (Some(step), None) = (step, unchanged) {
            let code = code.split("\n# End machine code").next().unwrap_or_default();
            dumps.push(Dump { function, step, code });
        }
    }
    dumps
}

/// The steps that llc can skip, each with the highest `-opt-bisect-limit` that skips it for this function.
pub fn limits(
    log: &str,
    function: &str,
    steps: &[Step],
    side: usize,
    from: usize,
) -> Vec<(usize, usize)> {
    let own = format!("function ({function})");
    let mut limits = Vec::new();
    let mut next = from;
    for line in log.lines().filter_map(|line| line.strip_prefix("BISECT: running pass (")) {
        let Some((number, rest)) = line.split_once(") ") else { continue };
        let Some((name, subject)) = rest.rsplit_once(" on ") else { continue };
        if subject.starts_with("function (") && subject != own {
            continue;
        }
        let is_named = |pass: &Pass| pass.name == name || pass.title == name;
        if let (Some((step, _)), Ok(number)) =
            (pipeline::find(steps, side, next, is_named), number.parse::<usize>())
        {
            limits.push((step, number.saturating_sub(1)));
            next = step + 1;
        }
    }
    limits
}
