//! Harm to the code, and stubs.

use model::{
    Accesses, Cycles, FunctionMix, LoopKind, LoopReport, Mix, Place, UnitCycles, Waits, Widths,
};

use super::*;

const EVERY_HARM: &str = "[gate]\nalso = ['flat-access', 'accumulator-copies']";

/// A hot loop that loads so many times 16 bytes, and has 40 VALU instructions for each.
fn stream(loads: u32) -> LoopReport {
    let valu = 40 * loads;
    let mix =
        Mix { instructions: valu + loads, valu, loads, load_bytes: 16 * loads, ..Mix::default() };
    let units = UnitCycles { valu: 4 * valu, vmem: 16 * loads, ..UnitCycles::default() };
    LoopReport {
        depth: 1,
        weight: LoopReport::HOTTEST,
        mix,
        accesses: Accesses { loads: Widths([0, 0, 0, 0, 0, loads]), ..Accesses::default() },
        cycles: Some(Cycles {
            units,
            bound: units.busiest().0,
            instructions: mix.instructions,
            matrix_operations: 0,
            bytes: mix.load_bytes,
        }),
        load_waits: Some(Waits { cover: 4 * valu, cover_percent: 100, idle_at: None }),
        ..LoopReport::default()
    }
}

fn edited(mut report: LoopReport, edit: impl Fn(&mut LoopReport)) -> LoopReport {
    edit(&mut report);
    report
}

fn slowed(report: &mut LoopReport) {
    report.cycles.as_mut().unwrap().units.valu *= 2;
}

fn drained(report: &mut LoopReport) {
    report.load_waits = Some(Waits { cover: 0, cover_percent: 0, idle_at: Some(Place::at(1)) });
}

fn looped(loops: &[LoopReport], outside: Mix) -> FunctionReport {
    let mut all = LoopReport::default();
    for each in loops.iter().filter(|each| each.depth == 1) {
        all.absorb(each);
    }
    let in_loops = all.mix;
    all.mix += outside;
    let mix = FunctionMix {
        all: all.mix,
        in_loops: Some(in_loops),
        in_callees: None,
        accesses: Some(all.accesses),
        scratch_depth: in_loops.scratch.min(2),
        basis: Basis::Measured,
        from_mir: false,
    };
    let mut kernel = kernel("k", 40).body(&format!("{loops:?}"));
    kernel.resources.sgpr_spills = None;
    FunctionReport { mix: Some(mix), loops: Some(loops.to_vec()), ..kernel }
}

fn harms(base: &[LoopReport], head: &[LoopReport]) -> Vec<Cause> {
    let [base, head] = [base, head].map(|loops| [looped(loops, Mix::default())]);
    kernels(base, head, "").kernels[0].noted.clone()
}

fn stub(vgprs: u32) -> FunctionReport {
    FunctionReport { stub: true, ..kernel("k", vgprs) }
}

#[test]
fn each_harm_is_named_gates_as_the_policy_says_and_has_no_reverse() {
    let plain = || vec![stream(1)];
    let with = |edit: fn(&mut LoopReport)| vec![edited(stream(1), edit)];
    let around =
        |kind| vec![stream(1), LoopReport { depth: 2, kind: Some(kind), ..LoopReport::default() }];
    let narrow = |it: &mut LoopReport| it.accesses.loads = Widths([0, 0, 4, 0, 0, 0]);
    for (base, head, cause, gates) in [
        (plain(), with(|it| it.mix.scratch = 1), Cause::LoopScratch, true),
        (with(|it| it.mix.matrix = 8), plain(), Cause::MatrixLost, true),
        (plain(), with(narrow), Cause::NarrowerLoads, true),
        (plain(), with(drained), Cause::PipeliningLost, true),
        (plain(), with(slowed), Cause::LoopCycles, true),
        (plain(), with(|it| it.sgpr_spills = 4), Cause::LoopSgprSpills, true),
        (plain(), around(LoopKind::Waterfall), Cause::Waterfall, true),
        (
            with(|it| it.accesses.atomics = 1),
            around(LoopKind::CompareAndSwap),
            Cause::AtomicLoop,
            true,
        ),
        (plain(), with(|it| it.accesses.flat = 1), Cause::FlatAccess, false),
        (plain(), with(|it| it.accumulator_copies = 32), Cause::AccumulatorCopies, false),
    ] {
        assert_eq!((harms(&base, &head), harms(&head, &base)), (vec![cause], vec![]));
        let [base, head] = [&base, &head].map(|loops| move || looped(loops, Mix::default()));
        let red = format!("regression | k regressed {}", cause.name());
        check(base(), head(), "", if gates { &red } else { "pass | k changed" });
        check(base(), head(), EVERY_HARM, &red);
        check(base(), head(), &format!("gate.ignore = ['{}']", cause.name()), "pass | k changed");
    }
}

#[test]
fn unrolling_and_lighter_work_are_no_harm() {
    let spilling = |loads| edited(stream(loads), |it| it.mix.scratch = loads);
    let remainder = edited(stream(1), |it| {
        drained(it);
        it.weight = 25;
    });
    let beside = edited(stream(1), |it| it.accesses.loads = Widths([0, 0, 1, 0, 0, 1]));
    let with_one_load = edited(stream(2), |it| it.cycles.as_mut().unwrap().bytes /= 2);
    assert_eq!(harms(&[spilling(1)], &[spilling(4)]), []);
    assert_eq!(harms(&[stream(1)], &[stream(4), remainder]), []);
    assert_eq!(harms(&[stream(1)], &[beside]), []);
    assert_eq!(harms(&[stream(2)], &[with_one_load]), []);

    let matrix = edited(stream(1), |it| it.mix.matrix = 8);
    let unrolled_whole = looped(&[], matrix.mix);
    check(looped(&[matrix], Mix::default()), unrolled_whole, "", "pass | k unchanged");
}

#[test]
fn a_loop_that_only_lost_work_has_no_harm() {
    let branchy = edited(stream(1), |it| it.mix.instructions *= 4);
    assert_eq!(harms(&[branchy], &[edited(stream(1), slowed)]), []);
    let bare = edited(stream(1), |it| {
        drained(it);
        it.cycles.as_mut().unwrap().units.valu = 16;
    });
    assert_eq!(harms(&[stream(1)], &[bare]), []);
}

#[test]
fn a_larger_tile_may_do_more_for_each_byte() {
    let storing = |store_bytes| Mix { store_bytes, ..Mix::default() };
    let head = looped(&[edited(stream(1), slowed)], storing(128));
    check(looped(&[stream(1)], storing(64)), head, "", "pass | k unchanged");
}

#[test]
fn vector_work_hides_behind_matrix_work_only_on_cdna() {
    let product = edited(stream(1), |it| {
        let cycles = it.cycles.as_mut().unwrap();
        cycles.units.matrix = 400;
        cycles.matrix_operations = 1 << 16;
    });
    for (cpu, causes) in [("gfx942", &[][..]), ("gfx1100", &[Cause::LoopCycles])] {
        let [base, head] = [product.clone(), edited(product.clone(), slowed)].map(|report| {
            let mut kernel = looped(&[report], Mix::default());
            kernel.target.cpu = cpu.to_owned();
            [kernel]
        });
        assert_eq!(kernels(base, head, "").kernels[0].noted, causes);
    }
}

#[test]
fn a_light_loop_is_not_judged() {
    let light = edited(stream(1), |it| it.weight = 5);
    assert_eq!(harms(&[stream(20), light.clone()], &[stream(20), edited(light, slowed)]), []);
}

#[test]
fn the_tolerance_allows_for_more_cycles() {
    let [base, head] =
        [stream(1), edited(stream(1), slowed)].map(|it| looped(&[it], Mix::default()));
    check(base, head, "tolerance.loop_cycles_percent = 100", "pass | k unchanged");
}

#[test]
fn a_trade_shows_both_sides_and_is_no_improvement() {
    let [pipelined, lean] =
        [(stream(1), 200), (edited(stream(1), drained), 40)].map(|(report, vgprs)| {
            let FunctionReport { mix, loops, .. } = looped(&[report], Mix::default());
            move || FunctionReport { mix, loops: loops.clone(), ..kernel("k", vgprs) }
        });
    let text = |base, head| render(&kernels([base], [head], ""), Format::Text);
    assert!(text(pipelined(), lean()).contains("in exchange, it has more waves"));
    assert!(text(lean(), pipelined()).contains("in exchange, it has its loads in flight"));
    check(pipelined(), lean(), "gate.ignore = ['pipelining-lost']", "pass | k changed");
}

#[test]
fn changed_code_whose_loops_are_not_known_is_a_doubt() {
    let base = FunctionReport { mix: None, loops: None, ..kernel("k", 40) };
    check(base, looped(&[], Mix::default()), "", "inconclusive | k changed | unknown-figure");
}

#[test]
fn spills_in_a_loop_come_first_and_say_where_they_are() {
    let named = |name: &str, inside, outside| {
        let report = edited(stream(1), |it| it.mix.scratch = inside);
        let FunctionReport { mix, loops, .. } =
            looped(&[report], Mix { scratch: outside, ..Mix::default() });
        FunctionReport { mix, loops, ..kernel(name, 40) }
    };
    let head = [named("a", 0, 40).spilling(20, 80), named("b", 2, 0).spilling(1, 4)];
    let comparison = kernels([named("a", 0, 0), named("b", 0, 0)], head, "");
    assert_eq!(Vec::from_iter(comparison.kernels.iter().map(|row| &row.name)), ["b", "a"]);
    let text = render(&comparison, Format::Text);
    assert!(text.contains("2 of 2 scratch instructions are in loops, down to depth 2"), "{text}");
    assert!(text.contains("no loop uses"), "{text}");
}

#[test]
fn a_new_stub_is_red_and_no_stub_is_in_the_totals() {
    let budget = "[[budget]]\nmin_waves = 4";
    check(stub(40), stub(200).spilling(9, 36), budget, "pass | k changed |  | unused-budget");
    check(kernel("k", 200), stub(8), "", "regression | k regressed became-stub");
    let ignoring = "gate.ignore = ['became-stub']";
    check(kernel("k", 200), stub(8), ignoring, "pass | k changed |  | became-stub");
    check(stub(8), kernel("k", 200), "", "pass | k changed");
    let totals = kernels([kernel("k", 200)], [stub(8)], "").totals;
    assert!(totals.iter().all(|total| (total.base, total.helped) == (0, 0)));
}
