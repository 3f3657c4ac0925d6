//! Changes to a kernel's code that slow it down, and that can leave its occupancy and spills alone.
//!
//! Every rule allows for unrolling and for a new tile size: a count that grew no more than the loops' work is no harm.

mod hot_loops;

use model::{
    Accesses, FindingCode, FunctionMix, FunctionReport, LoopKind, LoopReport, Mix, SourceLine,
    Widths,
};

use super::Cause;

/// Spills and copies are cheap, so more of them count only from one in so many of the loops' instructions.
const NOTICEABLE: u32 = 50;

pub struct Harm {
    pub cause: Cause,
    /// What changed, with its figures.
    pub what: String,
    pub source: Option<SourceLine>,
}

/// A kernel whose instructions and loops are known.
#[derive(Clone, Copy)]
struct Code<'a> {
    function: &'a FunctionReport,
    mix: &'a FunctionMix,
    in_loops: &'a Mix,
    accesses: &'a Accesses,
    loops: &'a [LoopReport],
}

impl<'a> Code<'a> {
    fn of(function: &'a FunctionReport) -> Option<Self> {
        let mix = function.mix.as_ref()?;
        Some(Self {
            function,
            mix,
            in_loops: mix.in_loops.as_ref()?,
            accesses: mix.accesses.as_ref()?,
            loops: function.loops.as_ref()?,
        })
    }

    /// Without those that stand for one instruction.
    fn real_loops(self) -> impl Iterator<Item = &'a LoopReport> {
        self.loops.iter().filter(|each| each.kind.is_none())
    }

    /// Its loops' matrix operations, bytes loaded, and VALU instructions.
    fn work(self) -> [u64; 3] {
        let mut work = [0; 3];
        for each in self.real_loops().filter(|each| each.depth == 1) {
            work[0] += each.matrix_operations;
            work[1] += u64::from(each.mix.load_bytes);
            work[2] += u64::from(each.mix.valu);
        }
        work
    }
}

/// Each cause at most once, the gravest first. None if a side's loops are not known.
pub fn find(
    base: &FunctionReport,
    head: &FunctionReport,
    cycles_percent: u32,
) -> Option<Vec<Harm>> {
    let base = Code::of(base)?;
    let head = Code::of(head).filter(|head| head.mix.basis == base.mix.basis)?;
    let mut harms = counted(base, head);
    // A loop that is unrolled whole keeps them.
    if base.in_loops.matrix > 0
        && head.in_loops.matrix == 0
        && head.mix.all.matrix < base.mix.all.matrix
    {
        let what =
            format!("its loops had {} matrix instructions, and have none", base.in_loops.matrix);
        harms.push(Harm { cause: Cause::MatrixLost, what, source: None });
    }
    if base.real_loops().chain(head.real_loops()).next().is_none() {
        let what = narrower((base.accesses, &base.mix.all), (head.accesses, &head.mix.all));
        let harm =
            |what| Harm { cause: Cause::NarrowerLoads, what: format!("its {what}"), source: None };
        harms.extend(what.map(harm));
    } else {
        harms.extend(hot_loops::compare(base, head, cycles_percent));
    }
    harms.sort_by_key(|harm| harm.cause);
    harms.dedup_by_key(|harm| harm.cause);
    for harm in harms.iter_mut().filter(|harm| harm.source.is_none()) {
        let finding = finding_of(harm.cause).and_then(|code| head.function.finding(&code));
        harm.source = finding.and_then(|finding| finding.source.clone());
    }
    Some(harms)
}

/// The harms that are more of some instruction in loops.
fn counted(base: Code<'_>, head: Code<'_>) -> Vec<Harm> {
    let shared_work =
        base.work().into_iter().zip(head.work()).find(|&(old, new)| old > 0 && new > 0);
    let growth = shared_work.map_or(1.0, |(old, new)| (new as f64 / old as f64).max(1.0));
    let in_loops = |count| [base, head].map(|side| side.function.in_loops(count).unwrap_or(0));
    let of_kind = |kind| [base, head].map(|side| side.function.loops_of_kind(kind).unwrap_or(0));
    let noticeable = head.in_loops.instructions / NOTICEABLE;
    let [flat_before, flat_after] = in_loops(|it| it.accesses.flat);
    let [all_before, all_after] = in_loops(|it| it.mix.loads + it.mix.stores + it.mix.lds);

    let mut harms = Vec::new();
    let mut check = |cause, noun: &str, [before, after]: [u32; 2], allowed: u32| {
        if f64::from(after) > f64::from(before) * growth + f64::from(allowed) {
            harms.push(Harm {
                cause,
                what: format!("{noun} went from {before} to {after}"),
                source: None,
            });
        }
    };
    let scratch = [base.in_loops.scratch, head.in_loops.scratch];
    check(Cause::LoopScratch, "scratch instructions in loops", scratch, 0);
    check(Cause::Waterfall, "waterfall loops", of_kind(LoopKind::Waterfall), 0);
    if head.accesses.atomics < base.accesses.atomics {
        check(Cause::AtomicLoop, "compare-and-swap loops", of_kind(LoopKind::CompareAndSwap), 0);
    }
    if head.function.resources.sgpr_spills != Some(0) {
        let spills = in_loops(|it| it.sgpr_spills);
        check(
            Cause::LoopSgprSpills,
            "reads and writes of spilled SGPRs in loops",
            spills,
            noticeable,
        );
    }
    if all_after.saturating_sub(flat_after) < all_before.saturating_sub(flat_before) {
        check(Cause::FlatAccess, "flat accesses in loops", [flat_before, flat_after], 0);
    }
    let copies = in_loops(|it| it.accumulator_copies);
    check(Cause::AccumulatorCopies, "copies between VGPRs and AGPRs in loops", copies, noticeable);
    harms
}

/// `loads went from 1 × 16 bytes to 4 × 4 bytes`, if wide accesses of some kind gave way to more, narrower ones.
fn narrower(base: (&Accesses, &Mix), head: (&Accesses, &Mix)) -> Option<String> {
    // One `ds_read2_b64` is as good as a `ds_read_b128`.
    let kinds = if head.1.lds > base.1.lds { 4 } else { 2 };
    let mut pairs = base.0.by_kind().into_iter().zip(head.0.by_kind()).take(kinds);
    let ((name, before), (_, after)) = pairs.find(|&((_, old), (_, new))| is_narrower(old, new))?;
    Some(format!("{name} went from {before} to {after}"))
}

fn is_narrower(before: Widths, after: Widths) -> bool {
    let gave_way = |&width: &u32| {
        let narrow = |side: Widths| side.bytes_from(1) - side.bytes_from(width);
        let lost = before.bytes_from(width).saturating_sub(after.bytes_from(width));
        lost > 0 && 2 * narrow(after).saturating_sub(narrow(before)) >= lost
    };
    let mean = |side: Widths| side.bytes_from(1) as f64 / side.count() as f64;
    after.count() > before.count()
        && mean(after) <= 0.8 * mean(before)
        && Widths::BYTES.iter().any(gave_way)
}

/// The finding that says the same of a single build.
fn finding_of(cause: Cause) -> Option<FindingCode> {
    Some(match cause {
        Cause::BecameStub => FindingCode::Stub,
        Cause::Waterfall => FindingCode::Waterfall,
        Cause::AtomicLoop => FindingCode::AtomicLoop,
        Cause::LoopScratch => FindingCode::LoopScratch,
        Cause::PipeliningLost => FindingCode::NotPipelined,
        Cause::NarrowerLoads => FindingCode::NarrowLoads,
        Cause::LoopSgprSpills => FindingCode::LoopSgprSpills,
        Cause::FlatAccess => FindingCode::FlatAccess,
        Cause::AccumulatorCopies => FindingCode::AccumulatorCopies,
        _ => return None,
    })
}

impl Harm {
    pub fn became_stub(head: &FunctionReport) -> Self {
        let source = head.finding(&FindingCode::Stub).and_then(|finding| finding.source.clone());
        let what = "it is now a stub, and every path through it traps".to_owned();
        Self { cause: Cause::BecameStub, what, source }
    }

    /// With its place and its usual cure.
    pub fn sentence(&self) -> String {
        let place = self.source.as_ref().map_or(String::new(), |source| format!(", at {source}"));
        let cure = match self.cause {
            Cause::MatrixLost => {
                "check that this target has an instruction for the product's types and tile"
            }
            Cause::LoopCycles => "`wavegauge diff` shows the instructions that it gained",
            cause => finding_of(cause).and_then(|code| code.cure()).unwrap_or_default(),
        };
        format!("{}{place}: {cure}", self.what)
    }
}

/// What the head has gained, if the change back would be this harm.
pub fn as_a_gain(cause: Cause) -> Option<&'static str> {
    Some(match cause {
        Cause::MatrixLost => "matrix instructions in its loops",
        Cause::Waterfall => "fewer waterfall loops",
        Cause::AtomicLoop => "hardware atomics",
        Cause::LoopScratch => "less scratch traffic in loops",
        Cause::PipeliningLost => "its loads in flight during its work",
        Cause::NarrowerLoads => "wider accesses",
        Cause::LoopCycles => "fewer cycles in its hot loop",
        Cause::LoopSgprSpills => "fewer SGPR spills in loops",
        _ => return None,
    })
}

/// Where a kernel's scratch is used, which says how much its spills cost.
pub fn scratch_place(function: &FunctionReport) -> Option<String> {
    let mix = function.mix.as_ref().filter(|mix| mix.all.scratch > 0)?;
    Some(match mix.in_loops?.scratch {
        0 => "no loop uses the scratch".to_owned(),
        inside => format!(
            "{inside} of {} scratch instructions are in loops, down to depth {}",
            mix.all.scratch, mix.scratch_depth
        ),
    })
}
