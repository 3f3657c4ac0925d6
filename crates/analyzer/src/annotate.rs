//! What a look into a kernel that regressed adds to its row of a comparison.

use model::{AdviceOption, FunctionReport, Limits, SourceLine, Stage};

use super::advise;
use super::explain::{self, Page, Question, Subject};

/// The option that would undo the harm, and the source line at which the pressure peaks.
///
/// The verdict rests on neither, so a kernel that cannot be looked into only goes without them.
pub fn annotate(
    subject: Subject<'_>,
    base: Option<&FunctionReport>,
    head: &FunctionReport,
    limits: &Limits,
) -> (Option<AdviceOption>, Option<SourceLine>) {
    let can_be_tried = matches!(head.stage, Some(Stage::Ssa | Stage::PreRa));
    let cure = base
        .filter(|_| can_be_tried)
        .and_then(|base| advise::cure(subject, base, &head.name, limits).ok()?);
    let question = Question { kernel: Some(head.name.clone()), brief: true, ..Question::default() };
    let source = explain::explain(subject, None, &question, Page::default(), limits).ok().and_then(
        |found| {
            let peak = found.peak.and_then(|peak| peak.inlined_at.last().cloned().or(peak.source));
            peak.or_else(|| Some(found.source_lines.first()?.source.clone()))
        },
    );
    (cure, source)
}
