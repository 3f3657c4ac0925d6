//! Writes the waivers that accept a comparison's regressions, and no worse ones.

use std::collections::BTreeSet;

use model::figures::{self, Figure};
use model::{Error, FunctionReport, Result};
use serde::Deserialize;

use super::policy::Selector;
use super::{Cause, Filter, Policy, ReasonCode};

/// What is needed of a comparison's JSON, which may come from a service.
#[derive(Deserialize)]
struct Answer {
    reasons: Vec<AnsweredReason>,
    kernels: Vec<AnsweredRow>,
}

#[derive(Deserialize)]
struct AnsweredReason {
    code: ReasonCode,
    message: String,
    module: Option<String>,
}

#[derive(Deserialize)]
struct AnsweredRow {
    module: String,
    target: String,
    variant: Option<String>,
    causes: Vec<Cause>,
    #[serde(default)]
    possible_causes: Vec<Cause>,
    waived: Option<String>,
    head: Option<FunctionReport>,
}

pub struct Acceptance {
    /// The policy file, with the new waivers at its end.
    pub file: Vec<u8>,
    /// Each new waiver, as TOML.
    pub waivers: Vec<String>,
    /// The reasons that no waiver should answer, so that the comparison still cannot pass.
    pub unanswered: Vec<String>,
    /// The failing kernels that were not chosen.
    pub left_out: usize,
}

/// Adds to the policy `file` a waiver for each failing row of `comparison`, and for each module that was removed or
/// rewritten. If `only` has patterns, just for the rows that match them.
pub fn accept(comparison: &str, file: &[u8], reason: &str, only: &Filter) -> Result<Acceptance> {
    let policy = Policy::parse(file)?;
    let answer: Answer = serde_json::from_str(comparison)
        .map_err(|error| Error::bad_input(format!("cannot read the comparison: {error}")))?;

    let patterns = only.patterns();
    let selector = Selector(patterns.each_ref());
    let takes_all = patterns.iter().all(Option::is_none);

    let mut rules = Vec::new();
    let mut left_out = 0;
    let mut unanswered = Vec::new();
    for AnsweredReason { code, message, module } in answer.reasons {
        match (code, module) {
            (ReasonCode::BaselineMissing | ReasonCode::BaselinePending, _) => {
                let refusal = format!("nothing can be accepted without the baseline: {message}");
                return Err(Error::bad_input(refusal));
            }
            (ReasonCode::MissingModule | ReasonCode::UnpairedKernels, Some(module))
                if takes_all =>
            {
                rules.push(format!("module = {}\ncauses = [\"{code}\"]\n", pattern(&module)));
            }
            _ => unanswered.push(message),
        }
    }
    for row in answer.kernels.iter().filter(|row| !row.causes.is_empty() && row.waived.is_none()) {
        let Some(head) = &row.head else { continue };
        let key = (&*row.module, &*row.target, row.variant.as_deref());
        if selector.matches_key(key) && selector.matches_name(head) {
            rules.push(rule_for(row, head, &policy));
        } else {
            left_out += 1;
        }
    }
    let mut seen = BTreeSet::new();
    rules.retain(|rule| seen.insert(rule.clone()));
    let waiver = |rule| format!("[[waiver]]\n{rule}reason = {}\n", quoted(reason));
    let waivers = Vec::from_iter(rules.iter().map(waiver));

    let file = append(file, &waivers);
    Policy::parse(&file).map_err(|error| {
        Error::bad_input(format!("the waivers cannot be added to it: {}", error.message))
    })?;
    Ok(Acceptance { file, waivers, unanswered, left_out })
}

fn rule_for(row: &AnsweredRow, head: &FunctionReport, policy: &Policy) -> String {
    let causes = BTreeSet::from_iter(row.causes.iter().chain(&row.possible_causes).copied());
    let mut limits = BTreeSet::new();
    for figure in causes.iter().flat_map(|&cause| figures_of(cause, head, policy)) {
        limits.extend((figure.of)(head).map(|value| format!("{} = {value}", figure.name)));
    }
    // The numbers that a build makes up are others in the next build.
    let stem = model::stem(head.symbol());
    let kernel = if stem == head.symbol() { &head.name } else { &*stem };
    format!(
        "kernel = {}\nmodule = {}\ntarget = {}\nvariant = {}\ncauses = [{}]\nup_to = {{ {} }}\n",
        pattern(kernel),
        pattern(&row.module),
        pattern(&row.target),
        pattern(row.variant.as_deref().unwrap_or("")),
        Vec::from_iter(causes.iter().map(|cause| quoted(cause.name()))).join(", "),
        Vec::from_iter(limits).join(", "),
    )
}

/// The figures that get worse if the kernel regresses again for this cause.
fn figures_of(cause: Cause, head: &FunctionReport, policy: &Policy) -> Vec<Figure> {
    match cause {
        Cause::CannotLaunch | Cause::Occupancy if (figures::WAVES_PER_CU.of)(head).is_some() => {
            vec![figures::WAVES, figures::WAVES_PER_CU]
        }
        // At the best workgroup size, a further loss need not show.
        Cause::CannotLaunch | Cause::Occupancy => {
            vec![figures::WAVES, figures::VGPRS, figures::LDS]
        }
        Cause::Spills => vec![figures::VGPR_SPILLS, figures::SCRATCH],
        Cause::MatrixLost => vec![figures::LOOP_MATRIX],
        Cause::LoopScratch => vec![figures::LOOP_SCRATCH],
        Cause::NarrowerLoads => vec![figures::LOADS, figures::STORES, figures::LDS_INSTRUCTIONS],
        Cause::BecameStub => vec![figures::STUB],
        Cause::Waterfall => vec![figures::WATERFALL_LOOPS],
        Cause::AtomicLoop => vec![figures::ATOMIC_LOOPS],
        Cause::PipeliningLost => vec![figures::LOOP_COVER],
        Cause::LoopCycles => vec![figures::LOOP_CYCLES],
        Cause::LoopSgprSpills => vec![figures::LOOP_SGPR_SPILLS],
        Cause::FlatAccess => vec![figures::LOOP_FLAT],
        Cause::AccumulatorCopies => vec![figures::LOOP_ACCUMULATOR_COPIES],
        Cause::Budget => {
            let bounds = policy.budgets.iter().flat_map(|budget| budget.bounds());
            bounds.map(|(figure, _)| figure).collect()
        }
    }
}

/// Keeps the file's text, its encoding and its kind of line end.
fn append(file: &[u8], waivers: &[String]) -> Vec<u8> {
    let text = model::text::decode(file);
    let mut more = String::from_iter(waivers.iter().map(|waiver| format!("\n{waiver}")));
    if text.is_empty() {
        more = more.trim_start().to_owned();
    } else if text.contains("\r\n") {
        more = more.replace('\n', "\r\n");
    }
    let more: Vec<u8> = match file {
        [0xff, 0xfe, ..] => more.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        [0xfe, 0xff, ..] => more.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        _ => more.into_bytes(),
    };
    [file, &more].concat()
}

/// A pattern that matches only this text.
fn pattern(text: &str) -> String {
    if text.contains(['*', '?']) { format!("{{ exact = {} }}", quoted(text)) } else { quoted(text) }
}

/// A TOML string, in which nothing is invisible to a reviewer.
fn quoted(text: &str) -> String {
    let escape = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        _ if c.is_control() || c.escape_debug().len() > 2 => format!("\\U{:08X}", u32::from(c)),
        _ => c.to_string(),
    };
    format!("\"{}\"", String::from_iter(text.chars().map(escape)))
}
