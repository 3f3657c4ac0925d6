//! Advice for a person to read in a terminal.

use std::fmt::Write;

use analyzer::advise::{Advice, KernelAdvice};
use model::text::{count, printable, shorten};

pub fn text(advice: &Advice) -> String {
    let has_news = |kernel: &&KernelAdvice| {
        !(kernel.options.is_empty() && kernel.handoffs.is_empty() && kernel.notes.is_empty())
    };
    let mut paragraphs = Vec::from_iter(advice.functions.iter().filter(has_news).map(paragraph));
    match (advice.functions.len() - paragraphs.len(), paragraphs.is_empty()) {
        (0, false) => {}
        (rest, true) => paragraphs
            .push(format!("Nothing was found that helps, in {}.\n", count(rest, "kernel"))),
        (rest, false) => {
            paragraphs.push(format!("Nothing was found for {}.\n", count(rest, "other kernel")))
        }
    }
    if advice.functions.iter().any(|kernel| !kernel.options.is_empty()) {
        paragraphs.push("Occupancy is not speed: time the kernel before and after.\n".to_owned());
    }
    paragraphs.join("\n")
}

fn paragraph(kernel: &KernelAdvice) -> String {
    let is_in_scratch = kernel.vgpr_spills == Some(0) && kernel.scratch_bytes > Some(0);
    let last = match is_in_scratch {
        true => (kernel.scratch_bytes, "scratch byte"),
        false => (kernel.vgpr_spills, "spill"),
    };
    let figures = [(kernel.waves, "wave"), (kernel.total_vgprs, "VGPR"), last];
    let figures = Vec::from_iter(
        figures.iter().filter_map(|&(value, noun)| Some(count(value? as usize, noun))),
    );
    let name = shorten(&printable(&kernel.display_name), 100);
    let mut out = format!("{name}: {} ({})\n", figures.join(", "), kernel.basis.name());
    for (number, option) in (1..).zip(&kernel.options) {
        _ = writeln!(out, "  {number}. {}", option.source);
        _ = match option.outcome() {
            Some(outcome) if option.likely => {
                writeln!(
                    out,
                    "     likely gives {outcome}, but may spill ({})",
                    option.basis.name()
                )
            }
            Some(outcome) => writeln!(out, "     gives {outcome} ({})", option.basis.name()),
            None => writeln!(out, "     not compiled, so no figure is claimed"),
        };
        for cost in &option.costs {
            _ = writeln!(out, "     - {cost}");
        }
    }
    for handoff in &kernel.handoffs {
        let (name, registers) =
            (printable(&handoff.value.name), count(handoff.value.registers as usize, "VGPR"));
        _ = writeln!(out, "  {name} ({registers}) is idle across the peak: {}", handoff.advice);
    }
    for note in &kernel.notes {
        _ = writeln!(out, "  {note}");
    }
    out
}
