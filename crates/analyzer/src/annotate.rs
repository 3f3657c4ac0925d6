//! What a look into a kernel that regressed adds to its row of a comparison.

use formats::FileKind;
use memchr::memmem;
use model::text::decode;
use model::{AdviceOption, FunctionReport, Limits, SourceLine, Stage};

use super::advise;
use super::explain::{self, Page, Question, Subject};

/// The option that would bring back `base`, and the source line at which the pressure peaks.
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
    if !subject.files.iter().any(|file| may_have_source_lines(file)) {
        return (cure, None);
    }
    let question = Question { kernel: Some(head.name.clone()), brief: true, ..Question::default() };
    let source = explain::explain(subject, None, &question, Page::default(), limits).ok().and_then(
        |found| {
            let peak = found.peak.and_then(|peak| peak.inlined_at.last().cloned().or(peak.source));
            peak.or_else(|| Some(found.source_lines.first()?.source.clone()))
        },
    );
    (cure, source)
}

/// To list one kernel of a text file takes a reading of it all, which a search for these words can save.
fn may_have_source_lines(file: &[u8]) -> bool {
    if !matches!(formats::kind(file), FileKind::Mir | FileKind::Assembly | FileKind::LaunchFile) {
        return true;
    }
    let text = decode(file);
    let has = |word: &str| memmem::find(text.as_bytes(), word.as_bytes()).is_some();
    ["debug-location", ".loc ", ".loc\t"].into_iter().any(has)
}
