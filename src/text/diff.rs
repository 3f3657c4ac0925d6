//! A diff for a person to read in a terminal.

use std::fmt::Write;

use analyzer::diff::{Diff, DiffRow, LoopPair};
use analyzer::explain::Instruction;
use model::text::{count, printable, shorten};

use super::explain::{loop_cost, loop_table, summary};

const CONTEXT_ROWS: usize = 3;

/// With `all`, rows that are the same are never left out.
pub fn text(diff: &Diff, all: bool) -> String {
    let name = shorten(&printable(&diff.head.display_name), 100);
    let mut out = format!(
        "{name} on {}\n  - {}\n  + {}\n",
        diff.head.target.cpu,
        summary(&diff.base),
        summary(&diff.head)
    );
    diff.doubts.iter().for_each(|doubt| _ = writeln!(out, "{doubt}"));
    let wholes = [&diff.base, &diff.head].map(|side| side.mix.as_ref().map(|mix| mix.all));
    let loops = diff.loops.iter().enumerate().map(|(at, pair)| {
        (title(at, pair), [&pair.base, &pair.head].map(|side| side.as_ref().map(|it| it.mix)))
    });
    _ = writeln!(
        out,
        "\n{}\n",
        loop_table([("kernel".to_owned(), wholes)].into_iter().chain(loops))
    );
    if let [Some(before), Some(after)] =
        [&diff.base, &diff.head].map(|side| loop_cost(side.hot_loop()?))
        && before != after
    {
        _ = writeln!(out, "The hot loop\n  - {before}\n  + {after}\n");
    }
    if diff.changes.is_empty() && !all {
        return out + "The instructions are the same, but for register numbers and addresses.\n";
    }
    _ = writeln!(out, "{} removed and {} added.", count(diff.removed, "instruction"), diff.added);

    let is_shown = |at: usize| {
        all || diff.rows[at.saturating_sub(CONTEXT_ROWS)..]
            .iter()
            .take(at.min(CONTEXT_ROWS) + CONTEXT_ROWS + 1)
            .any(|row| !row.same)
    };
    let (mut at, mut loops) = (0, diff.loops.iter().enumerate().peekable());
    for run in diff.rows.chunk_by(|a, b| !a.same && !b.same && depth(a) == depth(b)) {
        while let Some((number, pair)) = loops.next_if(|(_, pair)| pair.row < at + run.len()) {
            _ = writeln!(out, "@@ {}", title(number, pair).trim_start());
        }
        if run[0].same && is_shown(at) {
            run[0].head.iter().for_each(|head| line(' ', head, &mut out));
        } else if !run[0].same {
            run.iter().flat_map(|row| &row.base).for_each(|base| line('-', base, &mut out));
            run.iter().flat_map(|row| &row.head).for_each(|head| line('+', head, &mut out));
        } else if !out.ends_with("…\n") {
            out += "  …\n";
        }
        at += run.len();
    }
    out
}

fn depth(row: &DiffRow) -> u32 {
    row.head.as_ref().or(row.base.as_ref()).map_or(0, |each| each.loop_depth)
}

fn title(number: usize, pair: &LoopPair) -> String {
    let depth =
        pair.head.as_ref().or(pair.base.as_ref()).map_or(1, |side| side.depth.min(8)) as usize;
    let fate = match (&pair.base, &pair.head) {
        (None, _) => " (new)",
        (_, None) => " (gone)",
        _ => "",
    };
    format!("{}loop {}{fate}", "  ".repeat(depth), number + 1)
}

fn line(sign: char, at: &Instruction, out: &mut String) {
    let text = format!("{}{}", "| ".repeat(at.loop_depth.min(8) as usize), printable(&at.text));
    _ = match &at.source {
        Some(source) => writeln!(out, "{sign} {text:<64} ; {source}"),
        None => writeln!(out, "{sign} {text}"),
    };
}
