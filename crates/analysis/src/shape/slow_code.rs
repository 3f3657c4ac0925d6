//! Findings of code that is slow for a well-known reason. A function gets at most one of each kind.

use ir::{Block, Outline, Step};
use model::text::count;
use model::{FindingCode, LoopKind, LoopReport, Place, SlowCode};
use target::isa::{Kind, Unit};
use target::{Generation, Target};

use super::counts::is_sgpr_spill;

/// Fewer narrow accesses than this are not worth a word.
const MANY_ACCESSES: u64 = 8;
/// Of its work, the least that a pipelined loop has its loads in flight for.
const PIPELINED_PERCENT: u32 = 25;

pub fn stub(outline: &Outline, trap: Block) -> SlowCode {
    let place = Place::at(outline.blocks[trap].end.saturating_sub(1));
    SlowCode { code: FindingCode::Stub, what: "every path through it traps".to_owned(), place }
}

/// See [`LoopReport::place`].
pub fn dearest(outline: &Outline, report: &LoopReport) -> Place {
    let is_dear = |&place: &u32| {
        let kind = outline.steps[place as usize].opcode.kind();
        matches!(kind, Kind::Transcendental | Kind::Double | Kind::IntegerProduct)
    };
    Place::at((report.first..report.last).find(is_dear).unwrap_or(report.last))
}

pub fn in_loops(outline: &Outline, loops: &[LoopReport], target: Target) -> Vec<SlowCode> {
    let search = Search { outline, loops };
    let is_access = |step: &Step| matches!(step.unit, Unit::Load | Unit::Store | Unit::Lds);
    let found = [
        search.of_kind(LoopKind::Waterfall, FindingCode::Waterfall, "waterfall loop", is_access),
        search.of_kind(
            LoopKind::CompareAndSwap,
            FindingCode::AtomicLoop,
            "compare-and-swap loop",
            is_access,
        ),
        search.counted(
            FindingCode::LoopScratch,
            "scratch instruction",
            |it| it.mix.scratch,
            |step| step.unit == Unit::Scratch,
        ),
        search.counted(
            FindingCode::LoopSgprSpills,
            "SGPR spill instruction",
            |it| it.sgpr_spills,
            |step| is_sgpr_spill(outline, step),
        ),
        search.counted(
            FindingCode::AccumulatorCopies,
            "AGPR move",
            |it| it.accumulator_copies,
            |step| step.opcode.kind() == Kind::AccumulatorCopy,
        ),
        // Earlier processors have no other instruction for global memory.
        search
            .counted(
                FindingCode::FlatAccess,
                "flat instruction",
                |it| it.accesses.flat,
                |step| step.opcode.lacks_address_space(),
            )
            .filter(|_| target.generation() >= Generation::Gfx9),
        search.narrow(),
        search.not_pipelined(),
    ];
    found.into_iter().flatten().collect()
}

struct Search<'a> {
    outline: &'a Outline,
    loops: &'a [LoopReport],
}

impl Search<'_> {
    fn first_in(&self, report: &LoopReport, is_wanted: impl Fn(&Step) -> bool) -> Place {
        let mut places = report.first..=report.last;
        let found = places.find(|&place| is_wanted(&self.outline.steps[place as usize]));
        Place::at(found.unwrap_or(report.first))
    }

    fn of_kind(
        &self,
        kind: LoopKind,
        code: FindingCode,
        noun: &str,
        is_wanted: impl Fn(&Step) -> bool,
    ) -> Option<SlowCode> {
        let all = || self.loops.iter().filter(|each| each.kind == Some(kind));
        let deepest = all().rev().max_by_key(|each| each.depth)?;
        let what = format!("it has {}", count(all().count(), noun));
        Some(SlowCode { code, what, place: self.first_in(deepest, is_wanted) })
    }

    fn counted(
        &self,
        code: FindingCode,
        noun: &str,
        number: fn(&LoopReport) -> u32,
        is_wanted: impl Fn(&Step) -> bool,
    ) -> Option<SlowCode> {
        let with_some = || self.loops.iter().filter(|each| number(each) > 0);
        let heaviest = with_some().max_by_key(|each| (each.weight, each.depth))?;
        let all: u32 = with_some().filter(|each| each.depth == 1).map(number).sum();
        let what = format!("its loops have {}", count(all as usize, noun));
        Some(SlowCode { code, what, place: self.first_in(heaviest, is_wanted) })
    }

    fn hot_loop(&self) -> Option<&LoopReport> {
        self.loops.iter().find(|each| each.weight == LoopReport::HOTTEST)
    }

    /// Most of what the hot loop loads comes a dword at a time, or less.
    fn narrow(&self) -> Option<SlowCode> {
        let hot = self.hot_loop()?;
        let kinds = [
            ("loads", hot.accesses.loads, Unit::Load),
            ("LDS reads", hot.accesses.lds_reads, Unit::Lds),
        ];
        let (name, widths, unit) = kinds.into_iter().find(|(_, widths, _)| {
            widths.count() >= MANY_ACCESSES && 2 * widths.bytes_from(8) < widths.bytes_from(1)
        })?;
        let is_narrow = |step: &Step| match step.opcode.kind() {
            Kind::Read { bytes, .. } => unit == Unit::Lds && bytes < 8,
            _ => unit == Unit::Load && step.unit == unit && step.bytes < 8,
        };
        let what = format!("the {name} of its hot loop are {widths}");
        Some(SlowCode {
            code: FindingCode::NarrowLoads,
            what,
            place: self.first_in(hot, is_narrow),
        })
    }

    /// Other loops can leave it to other waves to fill the time, but matrix kernels have few waves.
    fn not_pipelined(&self) -> Option<SlowCode> {
        let hot = self.hot_loop().filter(|hot| hot.mix.matrix > 0)?;
        let waits = hot.load_waits.as_ref().filter(|it| it.cover_percent < PIPELINED_PERCENT)?;
        let what = "its matrix loop waits for its loads with nothing to do".to_owned();
        Some(SlowCode { code: FindingCode::NotPipelined, what, place: waits.idle_at.clone()? })
    }
}
