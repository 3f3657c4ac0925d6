//! For spreadsheets and scripts: one line a kernel, each with the verdict.

use model::figures::{self, Figure};

use super::words;
use crate::Comparison;

const RANGED: [Figure; 3] = [figures::WAVES, figures::VGPRS, figures::VGPR_SPILLS];

pub fn render(comparison: &Comparison) -> csv::Result<String> {
    let mut out = csv::Writer::from_writer(Vec::new());
    let names = "verdict module target variant name display_name status causes renamed_from waived";
    // Columns are only ever added at the end, so figures that came later follow these.
    let (first, later) = figures::COMPARED.split_at(9);
    let per_side = |name: &str| [format!("base_{name}"), format!("head_{name}")];
    let of_figures = |list: &'static [Figure]| list.iter().flat_map(|figure| per_side(figure.name));
    let ends = RANGED
        .iter()
        .flat_map(|figure| ["low", "high"].map(|end| format!("{}_{end}", figure.name)));
    let header = (names.split(' ').map(str::to_owned).chain(per_side("basis")))
        .chain(of_figures(first))
        .chain(["moved_from", "doubts", "noted", "stub"].map(str::to_owned))
        .chain(ends.flat_map(|name| per_side(&name)))
        .chain(of_figures(later))
        .chain(["excluded", "looser_policy"].map(str::to_owned));
    out.write_record(header)?;

    // These are about the whole comparison, and long, so only the first line has them.
    let mut unchecked =
        [words::excluded_code(comparison, inert), words::looser_policy(comparison, inert)]
            .map(Option::unwrap_or_default);
    for row in &comparison.kernels {
        let texts = [
            comparison.verdict.name(),
            &row.module,
            &row.target,
            row.variant.as_deref().unwrap_or(""),
            &row.name,
            &row.latest().display_name,
            row.status.name(),
            &words::causes(row, " "),
            row.renamed_from.as_deref().unwrap_or(""),
            row.waived.as_deref().unwrap_or(""),
        ]
        .map(inert);
        let sides = [row.base.as_deref(), row.head.as_deref()];
        let bases = sides.map(|side| side.map_or("", |function| function.basis.name()).to_owned());
        let number = |value: Option<u32>| value.map_or(String::new(), |value| value.to_string());
        let values = |list: &'static [Figure]| {
            list.iter().flat_map(move |figure| sides.map(|side| number(side.and_then(figure.of))))
        };
        let doubts = Vec::from_iter(row.doubts.iter().map(ToString::to_string)).join(" ");
        let ends = RANGED.iter().flat_map(|figure| {
            let ranges = sides.map(|side| figure.range(side.filter(|side| side.range.is_some())?));
            [0, 1]
                .into_iter()
                .flat_map(move |end| ranges.map(|range| number(range.map(|r| r[end]))))
        });
        let record = (texts.into_iter().chain(bases).chain(values(first)))
            .chain([inert(row.moved_from.as_deref().unwrap_or("")), doubts])
            .chain([
                Vec::from_iter(row.noted.iter().map(|cause| cause.name())).join(" "),
                row.latest().stub.to_string(),
            ])
            .chain(ends)
            .chain(values(later))
            .chain(std::mem::take(&mut unchecked));
        out.write_record(record)?;
    }
    out.flush()?;
    Ok(String::from_utf8_lossy(out.get_ref()).into_owned())
}

/// Keeps a spreadsheet from running a name as a formula.
pub fn inert(text: &str) -> String {
    let text = words::printable(text);
    if text.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{text}") } else { text }
}
