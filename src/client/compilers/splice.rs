//! Builds the kernel with some passes of one compiler and some of the other: one llc stops, and the next resumes.
//!
//! A stop is not free. The file between the two lacks the analyses, the order of uses and some of the target's state,
//! so the code may differ from that of an unbroken run. Only builds with the same stops can be held against each other.

use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use indicatif::ProgressBar;
use model::text::decode;
use model::{Error, Report, Result};
use rustc_hash::FxHashMap;

use super::ROLES;
use super::case::Case;
use super::pipeline::{self, Step};
use crate::client::llc::ir_text;

/// One run of llc.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Leg {
    pub side: usize,
    pub steps: Range<usize>,
    /// Its `-opt-bisect-limit`.
    pub limit: Option<usize>,
}

impl Leg {
    pub fn new(side: usize, steps: Range<usize>) -> Self {
        Self { side, steps, limit: None }
    }
}

pub struct Splicer<'a> {
    case: &'a Case,
    steps: &'a [Step],
    /// What the last of the legs gives.
    outputs: FxHashMap<Vec<Leg>, Result<Rc<[u8]>>>,
    reports: FxHashMap<Vec<Leg>, Result<Arc<Report>>>,
    cuts: FxHashMap<usize, bool>,
    progress: ProgressBar,
}

impl<'a> Splicer<'a> {
    pub fn new(case: &'a Case, steps: &'a [Step], progress: ProgressBar) -> Self {
        let whole = |(side, report): (usize, &Arc<Report>)| {
            (vec![Leg::new(side, 0..steps.len())], Ok(Arc::clone(report)))
        };
        let reports = case.reports.iter().enumerate().map(whole).collect();
        Self {
            case,
            steps,
            outputs: FxHashMap::default(),
            reports,
            cuts: FxHashMap::default(),
            progress,
        }
    }

    /// Whether both sides can start at this step. A pass that the target inserts behind another runs only with that one.
    pub fn can_cut_before(&mut self, step: usize) -> bool {
        let can_start = |side: usize| {
            let (_, pass) = pipeline::find(self.steps, side, step, |_| true)?;
            if pass.is_amid_allocation {
                return None;
            }
            let flags =
                [format!("-start-before={}", pass.place()), "-debug-pass=Arguments".to_owned()];
            let log = self.case.bench.compilers[side].tool.with(flags).log(&[]).ok()?;
            let later = self.steps[step..].iter().flat_map(|step| &step.0[side]);
            let namesakes = later.filter(|other| other.name == pass.name).count();
            (pipeline::arguments(&log).filter(|name| *name == pass.name).count() == namesakes)
                .then_some(())
        };
        let is_end = step == 0 || step == self.steps.len();
        is_end
            || *self
                .cuts
                .entry(step)
                .or_insert_with(|| (0..ROLES.len()).all(|side| can_start(side).is_some()))
    }

    /// The legs follow each other from the first step to the last. Empty ones are left out.
    pub fn build(&mut self, legs: &[Leg]) -> Result<Arc<Report>> {
        let legs = without_empty(legs);
        if let Some(known) = self.reports.get(&legs) {
            return known.clone();
        }
        let report = self.output(&legs).and_then(|code| self.case.bench.analyze(&code));
        self.reports.insert(legs, report.clone());
        report
    }

    /// What the last leg logs with one more flag, after the legs before it.
    pub fn log(&mut self, before: &[Leg], leg: &Leg, flag: &str) -> Result<String> {
        let input = self.output(&without_empty(before))?;
        let mut flags = self.flags(leg, &input)?;
        flags.push(flag.to_owned());
        flags.extend(
            (leg.steps.end == self.steps.len())
                .then(|| "-stop-after=stack-frame-layout".to_owned()),
        );
        self.case.bench.compilers[leg.side].tool.with(flags).log(&input)
    }

    fn output(&mut self, legs: &[Leg]) -> Result<Rc<[u8]>> {
        let Some((leg, before)) = legs.split_last() else { return Ok(self.case.input[..].into()) };
        if let Some(known) = self.outputs.get(legs) {
            return known.clone();
        }
        let input = self.output(before)?;
        let flags = self.flags(leg, &input)?;
        let compiler = &self.case.bench.compilers[leg.side];
        let output = match leg.steps.end == self.steps.len() {
            true => compiler.finish(&flags, &self.case.text, &input),
            false => {
                let is_amid_selection = self.is_amid_selection(leg.steps.end);
                let is_wave32 = self.case.row.latest().target.wave_size == 32;
                let mir = compiler.tool.with(flags).run(&input);
                mir.map(|mir| portable(&decode(&mir), is_amid_selection, is_wave32).into_bytes())
            }
        };
        self.progress.inc(1);
        let output = output.map(Rc::from);
        self.outputs.insert(legs.to_vec(), output.clone());
        output
    }

    fn is_amid_selection(&self, cut: usize) -> bool {
        let has = |steps: &[Step], name| steps.iter().any(|step| step.pass().name == name);
        has(&self.steps[..cut], "amdgpu-isel") && has(&self.steps[cut..], "finalize-isel")
    }

    fn flags(&self, leg: &Leg, input: &[u8]) -> Result<Vec<String>> {
        let place = |step| {
            let found = pipeline::find(self.steps, leg.side, step, |_| true);
            found
                .map(|(_, pass)| pass.place())
                .ok_or_else(|| Error::unsupported("no pass is left to cut at"))
        };
        let mut flags = Vec::from_iter(leg.limit.map(|limit| format!("-opt-bisect-limit={limit}")));
        if leg.steps.start > 0 {
            flags.push(format!("-start-before={}", place(leg.steps.start)?));
            flags.extend(input.starts_with(b"--- |").then(|| "-x=mir".to_owned()));
        }
        if leg.steps.end < self.steps.len() {
            // Releases differ most in the fields that are at their defaults.
            flags.extend([
                format!("-stop-before={}", place(leg.steps.end)?),
                "-simplify-mir".to_owned(),
            ]);
        }
        Ok(flags)
    }
}

fn without_empty(legs: &[Leg]) -> Vec<Leg> {
    legs.iter().filter(|leg| !leg.steps.is_empty()).cloned().collect()
}

/// What llc wrote when it stopped, as another release is likeliest to take it. Before instruction selection, that is the
/// module alone: the empty functions after it would fix the target's state too early.
fn portable(mir: &str, is_amid_selection: bool, is_wave32: bool) -> String {
    match mir.split_once("\n...\n") {
        Some((module, functions)) if functions.contains("\n  bb.") => {
            let mut functions =
                String::from_iter(functions.lines().map(|it| parsable(it, is_wave32)));
            // The selector's code is not legal until the passes after it have run, and llc verifies what it reads unless it is marked so.
            if is_amid_selection && !functions.contains("\nfailedISel:") {
                functions = functions.replace("\nbody:", "\nfailedISel: true\nbody:");
            }
            format!("{}...\n{functions}", ir_text::without_intrinsic_attributes(module))
        }
        _ => ir_text::without_intrinsic_attributes(&ir_text::in_mir(mir)),
    }
}

/// A line without what llc prints and cannot parse. It wants the whole of an implicit VCC, which it narrows again as
/// it loads a wave32 function, and it has no syntax for a fence's `mmra`.
fn parsable(line: &str, is_wave32: bool) -> String {
    // Its number is wrong once a slot before it is dead. It is set only when the frame is done with.
    if line.starts_with("  scavengeFI:") {
        return String::new();
    }
    let mut operands = line.split(", ");
    let mut parsable = operands.next().unwrap_or_default().to_owned();
    let is_narrowed = is_wave32 && !parsable.contains("INLINEASM");
    for operand in operands {
        if let Some(rest) = operand.strip_prefix("mmra !") {
            parsable += rest.trim_start_matches(|c: char| c.is_ascii_digit());
        } else if is_narrowed && operand.starts_with("implicit") {
            parsable.extend([", ", &operand.replacen("$vcc_lo", "$vcc", 1)]);
        } else {
            parsable.extend([", ", operand]);
        }
    }
    parsable + "\n"
}

#[test]
fn only_what_llc_would_refuse_is_respelled() {
    let add = "%1 = V_ADDC_U32_e32 $vcc_lo, %0, implicit-def dead $vcc_lo, implicit $vcc_lo";
    let whole = "%1 = V_ADDC_U32_e32 $vcc_lo, %0, implicit-def dead $vcc, implicit $vcc\n";
    assert_eq!(parsable(add, true), whole);
    assert_eq!(parsable(add, false).trim_end(), add);
    assert_eq!(parsable("STORE %0, mmra !12 :: (store)", false), "STORE %0 :: (store)\n");
    assert_eq!(parsable("  scavengeFI:      '%stack.3'", false), "");
}
