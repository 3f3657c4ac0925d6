//! An explanation for a person to read in a terminal.

use std::cmp::Reverse;

use analyzer::explain::{
    Explanation, Instruction, LiveValue, PeakDifference, RegisterFile, SpillSlot,
};
use comfy_table::{CellAlignment, Table, presets};
use model::text::{count, printable, shorten};
use model::{FunctionReport, LoopReport, Mix};
use rustc_hash::FxHashMap;

const SPARKLINE_WIDTH: usize = 72;
const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const SHORT_TABLE_ROWS: usize = 8;

/// With `all`, each value has a row of its own and no table is cut short.
pub fn text(explanation: &Explanation, all: bool) -> String {
    let mut paragraphs = vec![heading(explanation)];
    paragraphs.extend(callee(explanation, all));
    if let Some((peak, at)) = explanation.peak.as_ref().zip(explanation.at.as_ref()) {
        let unit = unit(explanation.file);
        paragraphs.push(sparkline(&explanation.instructions, peak));
        paragraphs.push(place(&format!("Peak: {} {unit}", peak.registers), peak));
        if at.index != peak.index {
            paragraphs.push(place(&format!("Asked for: {} {unit}", at.registers), at));
        }
        paragraphs.push(values("Live there", &explanation.live, all));
        paragraphs.push(source_lines(explanation, all));
        paragraphs.push(loops(explanation, all));
        paragraphs.push(slow_code(explanation));
        paragraphs.push(spills(&explanation.spills, all));
        paragraphs.extend(explanation.doubt.clone());
    } else {
        paragraphs.push(
            "Its instructions cannot be read, so there is no pressure: give its MIR or assembly."
                .into(),
        );
    }
    if let Some(base) = &explanation.base {
        paragraphs.extend(difference(explanation, base, all));
    }
    paragraphs.push(advice(explanation));
    paragraphs.retain(|paragraph| !paragraph.is_empty());
    let text = paragraphs.join("\n\n");
    text.lines().map(|line| line.trim_end().to_owned() + "\n").collect()
}

fn unit(file: RegisterFile) -> &'static str {
    match file {
        RegisterFile::Vector => "VGPRs",
        RegisterFile::Scalar => "SGPRs",
    }
}

fn heading(explanation: &Explanation) -> String {
    let function = &explanation.function;
    let name = shorten(&printable(&function.display_name), 100);
    let mut heading = format!("{name} on {}: {}", function.target.cpu, summary(function));
    if !function.scratch.is_empty() {
        let uses = Vec::from_iter(function.scratch.iter().map(ToString::to_string));
        heading += &format!("\nIts scratch holds {}.", uses.join(" and "));
    }
    for why in &explanation.unread {
        heading += &format!("\nThe module was not read in full: {}.", printable(why));
    }
    if explanation.functions.len() > 1 {
        let all = explanation.functions.len();
        heading += &format!("\nThe module has {all} functions; --kernel chooses one.");
    }
    heading
}

fn callee(explanation: &Explanation, all: bool) -> Vec<String> {
    let Some(callee) = &explanation.function.callee else { return Vec::new() };
    let mut paragraphs =
        vec![format!("Its own code takes {} VGPRs, but {callee}.", callee.caller_vgprs)];
    if let Some(found) = &explanation.callee {
        let before = found.base_registers.map(|base| format!(" ({base} in the base)"));
        let title = format!(
            "The callee's peak: {} VGPRs{}",
            found.peak.registers,
            before.unwrap_or_default()
        );
        paragraphs.push(place(&title, &found.peak));
        paragraphs.push(values("Live there", &found.live, all));
        paragraphs.push("The rest is about the caller's own code.".to_owned());
    }
    paragraphs
}

pub fn summary(function: &FunctionReport) -> String {
    let (used, mut parts) = (&function.resources, Vec::new());
    if let Some(occupancy) = &function.occupancy {
        parts.push(format!("{} of {} waves", occupancy.waves, occupancy.hardware_waves));
    }
    let floor = if function.lower_bound { "at least " } else { "" };
    parts.extend(used.total_vgprs.map(|vgprs| format!("{floor}{vgprs} VGPRs")));
    parts.extend(used.sgprs.map(|sgprs| format!("{floor}{sgprs} SGPRs")));
    parts.extend(used.vgpr_spills.filter(|&n| n > 0).map(|n| count(n as usize, "spill")));
    parts.extend(function.stub.then(|| "a stub that only traps".to_owned()));
    if parts.is_empty() {
        parts.push("pressure only".into());
    }
    format!("{} ({})", parts.join(", "), function.basis.name())
}

/// Each column shows the highest pressure of its instructions. Under it are the peak and the loops.
fn sparkline(instructions: &[Instruction], peak: &Instruction) -> String {
    let columns = instructions.len().min(SPARKLINE_WIDTH);
    let (mut bars, mut marks) = (String::new(), String::new());
    for column in 0..columns {
        let edge = |column: usize| column * instructions.len() / columns;
        let span = edge(column)..edge(column + 1);
        let part = &instructions[span.clone()];
        let most = part.iter().map(|each| each.registers).max().unwrap_or(0) as usize;
        bars.push(BARS[most * (BARS.len() - 1) / peak.registers.max(1) as usize]);
        marks.push(match part.iter().map(|each| each.loop_depth).max() {
            _ if span.contains(&peak.index) => '^',
            None | Some(0) => ' ',
            Some(1) => '-',
            Some(_) => '=',
        });
    }
    let size = count(instructions.len(), "instruction");
    format!("  {bars}\n  {marks}\n  {size}; ^ peak, - loop, = nested loop")
}

fn place(title: &str, at: &Instruction) -> String {
    let mut text = format!("{title} at line {}, in bb.{}", at.line, at.block);
    if let Some(address) = at.address {
        text = format!("{title} at line {}, address {address:#x},", at.line);
        text.truncate(text.len() - usize::from(at.loop_depth == 0));
    }
    if at.loop_depth > 0 {
        text += &format!(" at loop depth {}", at.loop_depth);
    }
    if let Some(line) = &at.source {
        text += &format!(", from {line}");
    }
    for call in &at.inlined_at {
        text += &format!("\n  inlined at {call}");
    }
    format!("{text}\n  {}", shorten(&printable(&at.text), 110))
}

/// Values of one class, opcode and source line share a row, unless `all`.
fn values(title: &str, values: &[LiveValue], all: bool) -> String {
    let sum = |values: &[&LiveValue]| values.iter().map(|value| value.registers).sum::<u32>();
    let (mut groups, mut places) = (Vec::<Vec<&LiveValue>>::new(), FxHashMap::default());
    for (index, value) in values.iter().enumerate() {
        let key =
            (all.then_some(index), &value.class, &value.opcode, value.source(), value.idle_in_loop);
        let place = *places.entry(key).or_insert(groups.len());
        groups.resize_with(groups.len().max(place + 1), Vec::new);
        groups[place].push(value);
    }
    groups.sort_by_key(|group| Reverse(sum(group)));
    let row = |group: &Vec<&LiveValue>| {
        let first = group[0];
        let others = Some(group.len() - 1).filter(|&n| n > 0).map(|n| format!(" and {n} more"));
        let defined = first.definition.as_ref().zip(first.opcode.as_ref());
        let last_use = group.iter().filter_map(|value| Some(value.last_use.as_ref()?.line)).max();
        vec![
            sum(group).to_string(),
            shorten(&printable(&first.name), 24).to_string() + &others.unwrap_or_default(),
            printable(&first.class).to_string(),
            defined.map_or("on entry".into(), |(at, op)| format!("{} {}", at.line, printable(op))),
            last_use.map(|line| line.to_string()).unwrap_or_default(),
            first.source().map(ToString::to_string).unwrap_or_default(),
            if first.idle_in_loop { "idle in this loop" } else { "" }.to_owned(),
        ]
    };
    if values.is_empty() {
        return format!("{title}: nothing");
    }
    let (shown, rest) = groups.split_at(rows_shown(groups.len(), all));
    let header = ["Regs", "Value", "Class", "Defined", "Last use", "Source", ""];
    let has_sources = values.iter().any(|value| value.source().is_some());
    let header = header.map(|name| if name == "Source" && !has_sources { "" } else { name });
    let size = |values: &[&LiveValue]| {
        format!("{} in {}", count(sum(values) as usize, "register"), count(values.len(), "value"))
    };
    let rows = table(&header, 1, shown.iter().map(row));
    let mut text = format!("{title}: {}\n{rows}", size(&groups.concat()));
    if !rest.is_empty() {
        text += &format!("\n  and {} more; --all lists them", size(&rest.concat()));
    }
    text
}

fn source_lines(explanation: &Explanation, all: bool) -> String {
    let lines = &explanation.source_lines;
    if lines.is_empty() {
        return "No source lines: compile with -gline-tables-only to get them.".into();
    }
    let rows = lines[..rows_shown(lines.len(), all)].iter().map(|line| {
        let figures = [line.live, line.registers, line.instructions];
        figures.iter().map(u32::to_string).chain([line.source.to_string()]).collect()
    });
    let header = ["Live there", "Highest", "Instructions", "Source"];
    format!("By source line:\n{}", table(&header, 3, rows))
}

/// Each row's mix, or its mixes before and after.
pub fn loop_table<const SIDES: usize>(
    rows: impl Iterator<Item = (String, [Option<Mix>; SIDES])>,
) -> String {
    type Count = fn(Mix) -> u32;
    let columns: [(&str, Count); _] = [
        ("Instrs", |mix| mix.instructions),
        ("Matrix", |mix| mix.matrix),
        ("VALU", |mix| mix.valu),
        ("LDS", |mix| mix.lds),
        ("Loads", |mix| mix.loads),
        ("Bytes", |mix| mix.load_bytes),
        ("Stores", |mix| mix.stores),
        ("Scratch", |mix| mix.scratch),
        ("Waits", |mix| mix.waits),
    ];
    let row = |(title, sides): (String, [Option<Mix>; SIDES])| {
        let cell = |(_, count): &(&str, Count)| {
            let mut counts =
                Vec::from_iter(sides.iter().flatten().map(|&mix| count(mix).to_string()));
            counts.dedup();
            counts.join(" → ")
        };
        columns.iter().map(cell).chain([title]).collect()
    };
    let header = Vec::from_iter(columns.iter().map(|(name, _)| *name).chain([""]));
    let text = table(&header, columns.len(), rows.map(row));
    Vec::from_iter(text.lines().map(str::trim_end)).join("\n")
}

/// Unless `all`, only the largest.
fn loops(explanation: &Explanation, all: bool) -> String {
    let compiled = explanation.compiled_loops.iter();
    let mut shown = Vec::from_iter(compiled.filter_map(|it| Some((it.head.as_ref()?, it.listed))));
    let total = shown.len();
    if total == 0 {
        return String::new();
    }
    shown.sort_by_key(|(report, _)| Reverse(report.mix.instructions));
    shown.truncate(rows_shown(total, all));
    shown.sort_by_key(|(report, _)| (report.first, report.depth));
    let rows = shown.iter().map(|&(report, listed)| {
        let mut title = format!("depth {}", report.depth);
        if let Some(listed) = listed.map(|at| &explanation.loops[at]) {
            title += &format!(", {} live", listed.registers);
            title.extend(listed.source.iter().map(|at| format!(", {at}")));
        }
        (title, [Some(report.mix)])
    });
    format!("Loops{}:\n{}", of_total(shown.len(), total), loop_table(rows))
}

fn slow_code(explanation: &Explanation) -> String {
    let function = &explanation.function;
    let findings = function.findings.iter().filter(|finding| finding.code.cure().is_some());
    let findings =
        findings.map(|finding| format!("[{}] {}", finding.code, printable(&finding.message)));
    let hot = function.hot_loop().and_then(loop_cost).map(|cost| format!("The hot loop {cost}."));
    Vec::from_iter(hot.into_iter().chain(findings)).join("\n")
}

/// What bounds a loop, the most that the matrix unit can be busy, and where it waits with nothing to do.
pub fn loop_cost(report: &LoopReport) -> Option<String> {
    let cycles = report.cycles?;
    let mut text =
        format!("holds {} for {} cycles an iteration", cycles.bound.label(), cycles.floor());
    if cycles.instructions < report.mix.instructions {
        let all = report.mix.instructions;
        text += &format!(
            ", on its path with the most work ({} of {all} instructions)",
            cycles.instructions
        );
    }
    if let Some(percent) = (100 * u64::from(cycles.units.matrix)).checked_div(cycles.floor().into())
        && (1..100).contains(&percent)
    {
        text += &format!("; the matrix unit can be busy for {percent}% of that at most");
    }
    if let Some(waits) = &report.load_waits {
        text += &format!("; its loads are in flight for {}% of its work", waits.cover_percent);
    }
    let memories = [("memory", &report.load_waits), ("LDS", &report.lds_waits)];
    let idle = memories
        .into_iter()
        .find_map(|(name, waits)| Some((name, waits.as_ref()?.idle_at.as_ref()?)));
    if let Some((memory, place)) = idle {
        let place = match &place.source {
            Some(source) => source.to_string(),
            None => format!("instruction {}", place.instruction + 1),
        };
        text += &format!("; it waits for {memory} with nothing to do at {place}");
    }
    Some(text)
}

fn of_total(shown: usize, total: usize) -> String {
    if shown < total { format!(" ({shown} of {total}; --all lists them)") } else { String::new() }
}

fn spills(slots: &[SpillSlot], all: bool) -> String {
    let places = |accesses: &[Instruction]| {
        let Some(deepest) = accesses.iter().rev().max_by_key(|at| at.loop_depth) else {
            return String::new();
        };
        let source = deepest.source.as_ref().map_or(String::new(), |at| format!(" {at}"));
        let others = if accesses.len() > 1 {
            format!(" and {} more", accesses.len() - 1)
        } else {
            String::new()
        };
        format!("{}{source}{others}", deepest.line)
    };
    let shown = &slots[..rows_shown(slots.len(), all)];
    let rows = shown.iter().map(|slot| {
        vec![
            slot.loop_depth.to_string(),
            printable(&slot.name),
            places(&slot.stores),
            places(&slot.reloads),
        ]
    });
    match slots.len() {
        0 => String::new(),
        total => format!(
            "Scratch{}:\n{}",
            of_total(shown.len(), total),
            table(&["Loop depth", "Slot", "Stored", "Reloaded"], 1, rows)
        ),
    }
}

fn difference(explanation: &Explanation, base: &PeakDifference, all: bool) -> Vec<String> {
    let mut title = format!("The base had {}", summary(&base.function));
    let inputs = model::changed_inputs(&base.function, &explanation.function);
    if !inputs.is_empty() {
        let inputs = Vec::from_iter(inputs.iter().map(ToString::to_string));
        title = format!("Changed since the base: {}.\n{title}", inputs.join(", "));
    }
    let Some((before, after)) = base.peak.as_ref().zip(explanation.peak.as_ref()) else {
        return vec![format!(
            "{title}. Both sides need instructions that can be read for their peaks to be compared."
        )];
    };
    let unit = unit(explanation.file);
    if base.of_code != explanation.of_code {
        let kind = if base.of_code { "binary" } else { "MIR" };
        return vec![format!(
            "{title}, and a peak of {} {unit} in its {kind}. Give both sides the same kind of file to see what is new.",
            before.registers
        )];
    }
    let whose =
        if explanation.function.callee.is_some() { "Outside its callees, the" } else { "The" };
    vec![
        format!(
            "{title}. {whose} peak went from {} to {} {unit}.",
            before.registers, after.registers
        ),
        values("New at the peak", &base.added, all),
        values("Gone from the peak (the base's lines)", &base.removed, all),
    ]
}

fn advice(explanation: &Explanation) -> String {
    let mut lines: Vec<String> = (explanation.passes.iter())
        .map(|pass| format!("{} moves the peak from {} to {}.", pass.name, pass.from, pass.to))
        .collect();
    if let Some((peak, budget)) = explanation.peak.as_ref().zip(explanation.budget) {
        let (unit, used) = (unit(explanation.file), &explanation.function.resources);
        let spills = match explanation.file {
            RegisterFile::Vector => used.vgpr_spills,
            RegisterFile::Scalar => used.sgpr_spills,
        };
        if peak.registers > budget {
            let excess = peak.registers - budget;
            lines.push(format!(
                "The peak is {excess} over the allocator's budget of {budget} {unit}."
            ));
        } else if spills > Some(0) {
            lines.push(format!(
                "It spills to stay within the allocator's budget of {budget} {unit}."
            ));
        }
    }
    lines.extend(
        explanation
            .to_stop_spilling
            .map(|vgprs| format!("To stop spilling, shed {}.", count(vgprs as usize, "VGPR"))),
    );
    if let Some(shed) = explanation.shed {
        let amounts = [
            (shed.total_vgprs, count(shed.total_vgprs as usize, "VGPR")),
            (shed.sgprs, count(shed.sgprs as usize, "SGPR")),
            (shed.lds_bytes, count(shed.lds_bytes as usize, "byte") + " of LDS"),
        ];
        let amounts: Vec<_> = amounts.into_iter().filter(|(n, _)| *n > 0).map(|(_, s)| s).collect();
        let waves = count(shed.waves as usize, "wave");
        let place = if explanation.function.callee.is_some() { " in the callee" } else { "" };
        lines.push(format!("For {waves}, shed {}{place}.", amounts.join(" and ")));
    } else if let Some(occupancy) = &explanation.function.occupancy {
        let limits = occupancy.limited_by.join(", ");
        lines.push(format!("Shedding registers or LDS gains no workgroup: the limit is {limits}."));
    }
    lines.join("\n")
}

fn rows_shown(rows: usize, all: bool) -> usize {
    if all { rows } else { rows.min(SHORT_TABLE_ROWS) }
}

/// The first `figures` columns are set flush right.
fn table(header: &[&str], figures: usize, rows: impl Iterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING);
    table.set_header(header).add_rows(rows);
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((2, 0));
        if index < figures {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.to_string()
}
