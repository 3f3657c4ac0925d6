//! The kernel's register pressure and occupancy after each machine pass, from one run's dumps.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt::Write;

use model::text::decode;
use model::{Error, Limits, Options, Pressure, Result, figures};
use rayon::prelude::*;
use serde::Serialize;

use super::case::Case;
use super::pipeline::{self, Pass, Step};
use super::{BASE, HEAD, dumps};

#[derive(Serialize)]
pub struct AfterPass {
    pub pass: String,
    /// Null if that side lacks the pass, or it changed nothing there.
    pub base: Option<Usage>,
    pub head: Option<Usage>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
pub struct Usage {
    #[serde(flatten)]
    pub live: Pressure,
    /// What the live registers allow, and after allocation, what those in use do.
    pub waves: Option<u32>,
    /// Null before allocation.
    pub allocated_vgprs: Option<u32>,
}

pub fn after_each_pass(case: &Case, steps: &[Step]) -> Result<Vec<AfterPass>> {
    let (base, head) = rayon::join(
        || if case.has_one_compiler() { Ok(BTreeMap::new()) } else { of_side(case, steps, BASE) },
        || of_side(case, steps, HEAD),
    );
    let sides = [base?, head?];
    let mut rows = Vec::new();
    for (at, step) in steps.iter().enumerate() {
        let [base, head] = sides.each_ref().map(|side| side.get(&at).copied());
        if base.or(head).is_some() {
            rows.push(AfterPass { pass: step.pass().name.clone(), base, head });
        }
    }
    Ok(rows)
}

fn of_side(case: &Case, steps: &[Step], side: usize) -> Result<BTreeMap<usize, Usage>> {
    let llc = &case.bench.compilers[side].tool;
    let kernel = &case.bench.kernel;
    let selected = llc.with(["-simplify-mir", "-stop-after=finalize-isel"]).run(&case.input)?;
    let preamble = preamble(&decode(&selected), kernel);
    let only_kernel = format!("-filter-print-funcs={kernel}");
    let log = llc
        .with(["-print-changed", &only_kernel, "-stop-after=stack-frame-layout"])
        .log(&case.input)?;

    let allocator =
        pipeline::find(steps, side, 0, Pass::is_allocator).map_or(steps.len(), |(at, _)| at);
    let options =
        Options { passes: Some("none".into()), reach: false, ..case.bench.options.clone() };
    let mut codes = BTreeMap::new();
    for dump in dumps::changes(&log, steps, side, 0) {
        let properties = dump.code.lines().next().unwrap_or_default();
        let is_allocated = dump.step >= allocator && properties.contains("NoVRegs");
        // Code that is allocated in part has no one pressure.
        if is_allocated || dump.step < allocator {
            codes.insert(dump.step, (dump.code, is_allocated));
        }
    }
    let measure = |(step, (code, is_allocated))| {
        let mir = as_mir(&preamble, code);
        let report = analyzer::analyze(&[mir.as_bytes()], &options, &Limits::default())?;
        let usage = report.functions.first().and_then(|function| {
            Some(Usage {
                live: function.pressure?,
                waves: (figures::WAVES.of)(function),
                allocated_vgprs: (figures::VGPRS.of)(function).filter(|_| is_allocated),
            })
        });
        Ok::<_, Error>(usage.map(|usage| (step, usage)))
    };
    codes.into_par_iter().map(measure).filter_map(Result::transpose).collect()
}

/// What a dump lacks of a MIR file: the module, and the function's name and target state.
fn preamble(mir: &str, kernel: &str) -> String {
    let mut documents = mir.split_inclusive("\n...\n");
    let mut preamble = documents.next().unwrap_or_default().to_owned();
    let is_name = |line: &str| {
        line.strip_prefix("name:")
            .is_some_and(|name| name.trim().trim_matches(['\'', '"']) == kernel)
    };
    let lines = documents.flat_map(str::lines).skip_while(|line| !is_name(line));
    let mut is_kept = false;
    preamble += "---\n";
    for line in lines.take_while(|line| !line.starts_with("body:")) {
        if !line.starts_with(' ') {
            is_kept = ["name:", "tracksRegLiveness:", "machineFunctionInfo:"]
                .iter()
                .any(|key| line.starts_with(key));
        }
        if is_kept {
            preamble.extend([line, "\n"]);
        }
    }
    preamble
}

/// A dump's instructions are MIR's, with each register's class in place. Its frame is listed another way.
fn as_mir(preamble: &str, dump: &str) -> String {
    let (heading, body) = dump.split_at(dump.find("\nbb.").unwrap_or(dump.len()));
    let objects = Vec::from_iter(heading.lines().filter_map(|line| line.strip_prefix("  fi#")));
    let fixed = objects.iter().filter(|object| object.starts_with('-')).count();
    let mut mir = preamble.to_owned();
    for (key, count) in [("fixedStack", fixed), ("stack", objects.len() - fixed)] {
        let entries =
            Vec::from_iter((0..count).map(|id| format!("{{ id: {id}, size: 4, alignment: 4 }}")));
        let _ = writeln!(mir, "{key}: [{}]", entries.join(", "));
    }
    mir += "body: |";
    for line in body.lines() {
        let line = with_numbered_flags(line).map_or(Cow::from(line), Cow::from);
        // A bundle's brace comes after the comment with its source line.
        let _ = match line.split_once(';').filter(|_| line.ends_with(" {")) {
            Some((bundle, _)) => writeln!(mir, "  {bundle} {{"),
            None => writeln!(mir, "  {line}"),
        };
    }
    mir + "...\n"
}

/// A dump spells out the flags of inline assembly, which MIR has as numbers: `&"…" [sideeffect], $0:[regdef], def %1`.
fn with_numbered_flags(line: &str) -> Option<String> {
    let (start, rest) = line.split_once("INLINEASM &\"")?;
    let (_, operands) = rest.split_once('"')?;
    let operands = operands.split(", ").skip(1).map(|it| if it.contains(":[") { "0" } else { it });
    Some(format!(
        "{start}INLINEASM &\"\", {}",
        Vec::from_iter(["1"].into_iter().chain(operands)).join(", ")
    ))
}
