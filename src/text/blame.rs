//! The pass to blame, and its evidence, for a person to read in a terminal.

use comfy_table::{Table, presets};
use compare::words;
use model::figures::{self, Figure};
use model::text::{printable, shorten};

use crate::client::compilers::blame::{Blame, Culprit};
use crate::client::compilers::pressure::{AfterPass, Usage};
use crate::client::compilers::{Case, Figures};

pub fn text(blame: &Blame, case: &Case) -> String {
    let kernel = format!("{} on {}", shorten(&case.row.latest().display_name, 160), blame.target);
    let mut lines = vec![match case.symptom {
        Some(symptom) => format!(
            "{kernel} got worse: {}",
            symptom.cause.map_or(symptom.figure.label, |it| it.name())
        ),
        None if case.has_one_compiler() => kernel,
        None => format!(
            "{kernel} shows no such regression. --figure follows any figure that got worse."
        ),
    }];
    let changes = Some(words::changes(&case.row)).filter(|changes| !changes.is_empty());
    lines.extend(changes.iter().chain(&case.row.harm).map(|line| format!("  {line}")));

    if let Some(symptom) = case.symptom {
        for (index, culprit) in blame.passes.iter().enumerate() {
            let lead = if index == 0 { "To blame" } else { "Also to blame" };
            lines.push(format!(
                "\n{lead}: {}\n{}",
                name(culprit),
                experiments(culprit, symptom.figure)
            ));
        }
        if blame.passes.is_empty() {
            lines.push("\nNo single pass could be proved to blame.".to_owned());
            lines.extend(
                (!blame.suspects.is_empty())
                    .then(|| format!("Still suspect: {}.", blame.suspects.join(", "))),
            );
        }
    }
    if !blame.ruled_out.is_empty() {
        lines.push("\nRuled out:".to_owned());
        lines.extend(blame.ruled_out.iter().map(|line| format!("  {line}")));
    }
    lines.extend(blame.notes.iter().map(|note| format!("\n{note}")));
    if !blame.pressure.is_empty() {
        lines.push(
            "\nLive registers and waves, after each machine pass that moves them:".to_owned(),
        );
        lines.push(pressure(&blame.pressure, case.has_one_compiler()));
    }
    lines.join("\n").lines().map(|line| printable(line) + "\n").collect()
}

fn name(culprit: &Culprit) -> String {
    let mut name = culprit.pass.clone();
    if culprit.instance > 0 {
        name += &format!(",{}", culprit.instance);
    }
    name.extend(culprit.only_in.map(|side| format!(", which only the {side} runs")));
    name
}

fn experiments(culprit: &Culprit, figure: Figure) -> String {
    let cell = |Figures { value, total_vgprs, .. }: Figures| match figure == figures::VGPRS {
        true => number(value),
        false => format!("{} ({} VGPRs)", number(value), number(total_vgprs)),
    };
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header([
        &format!("{}, with", figure.label),
        "as in the base",
        "as in the head",
    ]);
    for experiment in &culprit.experiments {
        table.add_row([
            experiment.setting.clone(),
            cell(experiment.without),
            cell(experiment.with),
        ]);
    }
    table.trim_fmt()
}

fn number(value: Option<u32>) -> String {
    value.map_or("?".to_owned(), |value| value.to_string())
}

fn pressure(passes: &[AfterPass], has_one_compiler: bool) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header([
        "Pass",
        "VGPRs",
        "AGPRs",
        "SGPRs",
        "Waves",
        "VGPRs allocated",
    ]);
    let mut sides: [Option<Usage>; 2] = [None, None];
    for AfterPass { pass, base, head } in passes {
        let now = [base.or(sides[0]), head.or(sides[1])];
        if now == std::mem::replace(&mut sides, now) {
            continue;
        }
        let cell = |of: fn(Usage) -> Option<u32>| match now.map(|usage| usage.and_then(of)) {
            [None, None] => String::new(),
            [base, head] if has_one_compiler || base == head => number(head),
            [base, head] => format!("{} → {}", number(base), number(head)),
        };
        table.add_row([
            pass.clone(),
            cell(|it| Some(it.live.vgpr)),
            cell(|it| Some(it.live.agpr)),
            cell(|it| Some(it.live.sgpr)),
            cell(|it| it.waves),
            cell(|it| it.allocated_vgprs),
        ]);
    }
    table.trim_fmt()
}
