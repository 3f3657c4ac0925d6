use formats::mir::with_body;
use model::Options;

use super::*;

fn ask(head: &[u8], base: Option<&[u8]>, question: &Question) -> Result<Explanation> {
    let target = crate::module_target(&[head], &Options::default());
    let options = Options {
        target: Some(target.unwrap_or("gfx90a".into())),
        passes: Some("none".into()),
        ..Options::default()
    };
    let limits = Limits::default();
    let analyze =
        |file: &[u8]| ([file.to_vec()], crate::analyze(&[file], &options, &limits).unwrap());
    let (head, base) = (analyze(head), base.map(analyze));
    let base = base.as_ref().map(|(files, report)| Subject { files, options: &options, report });
    explain(
        Subject { files: &head.0, options: &options, report: &head.1 },
        base,
        question,
        Page::default(),
        &limits,
    )
}

fn of(head: &str, base: Option<&str>) -> Explanation {
    ask(head.as_bytes(), base.map(str::as_bytes), &Question::default()).unwrap()
}

fn example(name: &str) -> String {
    std::fs::read_to_string(format!("{}/../../examples/{name}.mir", env!("CARGO_MANIFEST_DIR")))
        .unwrap()
}

fn names(values: &[LiveValue]) -> Vec<(&str, u32)> {
    values.iter().map(|value| (value.name.as_str(), value.registers)).collect()
}

/// Two loads of one shape, and a loop whose temporaries make the peak. Registers are numbered from `n`.
/// The second load is stored before the loop, or if `late`, after it.
fn looped(n: u32, late: bool) -> String {
    let [address, kept, moved, sum, a, b] = [0, 1, 2, 3, 4, 5].map(|i| format!("%{}", n + i));
    let store = format!("GLOBAL_STORE_DWORDX2 {address}, {moved}, 0, 0, implicit $exec");
    let (early, late) = if late { ("", store.as_str()) } else { (store.as_str(), "") };
    with_body(&format!(
        "bb.0:
         successors: %bb.1
         liveins: $vgpr0_vgpr1
         {address}:vreg_64_align2 = COPY $vgpr0_vgpr1
         {moved}:vreg_64_align2 = GLOBAL_LOAD_DWORDX2 {address}, 16, 0, implicit $exec
         {early}
         {kept}:vreg_64_align2 = GLOBAL_LOAD_DWORDX2 {address}, 0, 0, implicit $exec
         {sum}:vgpr_32 = V_MOV_B32_e32 0, implicit $exec
         bb.1:
         successors: %bb.1, %bb.2
         {a}:vgpr_32 = V_NOT_B32_e32 {kept}.sub0, implicit $exec
         {b}:vgpr_32 = V_NOT_B32_e32 {kept}.sub1, implicit $exec
         {sum}:vgpr_32 = V_ADD3_U32_e64 {sum}, {a}, {b}, implicit $exec
         S_CBRANCH_SCC1 %bb.1, implicit undef $scc
         bb.2:
         {late}
         GLOBAL_STORE_DWORD {address}, {sum}, 0, 0, implicit $exec
         S_ENDPGM 0"
    ))
}

#[test]
fn names_the_value_that_only_the_head_keeps_across_a_loop() {
    let (base, head) = (looped(0, false), looped(40, true));
    let explanation = of(&head, Some(&base));
    let difference = explanation.base.as_ref().unwrap();
    assert_eq!(names(&difference.added), [("%42", 2)]);
    assert!(difference.removed.is_empty());

    let (value, line) = (&difference.added[0], |n: u32| head.lines().nth(n as usize - 1).unwrap());
    assert!(value.idle_in_loop);
    assert!(line(value.definition.as_ref().unwrap().line).contains("DWORDX2 %40, 16"));
    assert!(line(value.last_use.as_ref().unwrap().line).contains("STORE_DWORDX2 %40, %42"));

    let undone = of(&base, Some(&head)).base.unwrap();
    assert_eq!((names(&undone.added), names(&undone.removed)), (vec![], vec![("%42", 2)]));
}

#[test]
fn the_peak_lists_its_values_largest_first() {
    let explanation = of(&looped(0, true), None);
    let peak = explanation.peak.unwrap();
    assert_eq!((peak.registers, peak.block, peak.loop_depth), (9, 1, 1));
    assert_eq!(peak.text, "%5:vgpr_32 = V_NOT_B32_e32 %1.sub1, implicit $exec");
    let expected = [("%0", 2), ("%2", 2), ("%1", 2), ("%4", 1), ("%5", 1), ("%3", 1)];
    assert_eq!(names(&explanation.live), expected);
    assert_eq!(explanation.live[5].opcode.as_deref(), Some("V_ADD3_U32_e64"));
    let blocks = explanation.blocks.iter().map(|b| (b.first, b.loop_depth, b.registers));
    assert_eq!(blocks.collect::<Vec<_>>(), [(0, 0, 7), (4, 1, 9), (8, 0, 5)]);
}

#[test]
fn a_reused_physical_register_shows_the_value_that_it_holds_there() {
    let mir = with_body(
        "bb.0:
         liveins: $vgpr0_vgpr1
         $vgpr2 = V_MOV_B32_e32 1, implicit $exec
         GLOBAL_STORE_DWORD $vgpr0_vgpr1, $vgpr2, 0, 0, implicit $exec
         $vgpr2_vgpr3 = GLOBAL_LOAD_DWORDX2 $vgpr0_vgpr1, 0, 0, implicit $exec
         GLOBAL_STORE_DWORDX2 $vgpr0_vgpr1, $vgpr2_vgpr3, 8, 0, implicit $exec
         $vgpr2 = V_MOV_B32_e32 2, implicit $exec
         GLOBAL_STORE_DWORD $vgpr0_vgpr1, $vgpr2, 4, 0, implicit $exec
         S_ENDPGM 0",
    );
    let live = of(&mir, None).live;
    assert_eq!(names(&live), [("$vgpr2_vgpr3", 2), ("$vgpr0", 1), ("$vgpr1", 1)]);
    let index = |at: &Option<Instruction>| at.as_ref().map(|at| at.index);
    let ends: Vec<_> = live.iter().map(|v| (index(&v.definition), index(&v.last_use))).collect();
    assert_eq!(ends, [(Some(2), Some(3)), (None, Some(5)), (None, Some(5))]);
}

#[test]
fn the_values_at_a_line_add_up_to_its_pressure() {
    for name in ["before/fir", "allocated/after/fir"] {
        let mir = example(name);
        for registers in [RegisterFile::Vector, RegisterFile::Scalar].map(Some) {
            let question = Question { registers, ..Question::default() };
            let whole = ask(mir.as_bytes(), None, &question).unwrap();
            for at in whole.instructions.iter().step_by(23) {
                let question = Question { line: Some(at.line), ..question.clone() };
                let live = ask(mir.as_bytes(), None, &question).unwrap().live;
                let sum: u32 = live.iter().map(|value| value.registers).sum();
                assert_eq!(sum, at.registers, "{name}, line {}", at.line);
            }
        }
    }
}

#[test]
fn a_larger_tile_is_blamed_on_the_line_that_accumulates() {
    let explanation = of(&example("after/sgemm"), Some(&example("before/sgemm")));
    let accumulates = SourceLine { file: "kernels/sgemm.hip".into(), line: 20 };
    assert_eq!(explanation.source_lines[0].source, accumulates);
    // The sums are copied out after the loop, in a block that is laid out before it.
    let mut sums =
        explanation.live.iter().filter(|v| v.opcode.as_deref() == Some("V_FMAC_F32_e32"));
    assert_eq!(sums.clone().count(), 16);
    assert!(sums.all(|sum| sum.last_use.as_ref().unwrap().loop_depth == 0));
    let added = explanation.base.unwrap().added;
    let there = added.iter().filter(|value| value.source() == Some(&accumulates));
    assert!(there.map(|value| value.registers).sum::<u32>() >= 32);
}

#[test]
fn a_file_has_nothing_new_against_itself_with_other_line_ends() {
    let mir = example("after/fir");
    let (plain, windows) = (of(&mir, None), of(&mir.replace('\n', "\r\n"), Some(&mir)));
    assert_eq!(plain.peak.unwrap().line, windows.peak.unwrap().line);
    let difference = windows.base.unwrap();
    assert!(difference.added.is_empty() && difference.removed.is_empty());
}

#[test]
fn curves_pass_through_the_kernel_and_shedding_reaches_the_next_step() {
    let explanation = of(&example("allocated/after/sgemm"), None);
    let shed = Shed { waves: 6, total_vgprs: 12, sgprs: 0, lds_bytes: 0 };
    assert_eq!(explanation.shed, Some(shed));
    let curves = explanation.curves.unwrap();
    let steps = curves.total_vgprs.steps.iter().map(|step| (step.up_to, step.waves));
    let expected = [(64, 8), (72, 7), (80, 6), (96, 5), (128, 4), (168, 3), (256, 2), (512, 1)];
    assert_eq!(steps.collect::<Vec<_>>(), expected);
    for curve in [curves.total_vgprs, curves.sgprs, curves.lds_bytes, curves.workgroup_size] {
        let step = curve.steps.iter().find(|step| Some(step.up_to) >= curve.amount);
        assert_eq!(step.unwrap().waves, 5);
    }
}

#[test]
fn only_passes_that_moved_the_peak_are_named() {
    let mut function = of(&looped(0, true), None).function;
    let pass = |name: &str, vgpr| model::PassReport {
        name: name.into(),
        changes: 1,
        pressure: model::Pressure { vgpr, ..Default::default() },
    };
    function.passes = vec![pass("a", 9), pass("b", 12), pass("c", 12), pass("d", 7)];
    let target =
        target::TargetSources { cpu: Some("gfx90a"), ..Default::default() }.resolve().unwrap();
    let moves = peak_moves(&function, target, RegisterFile::Vector);
    let moves: Vec<_> = moves.iter().map(|each| (&*each.name, each.from, each.to)).collect();
    assert_eq!(moves, [("b", 9, 12), ("d", 12, 7)]);
}

#[test]
fn a_wrong_name_or_line_says_what_would_do() {
    let mir = looped(0, false);
    let fault = |question| ask(mir.as_bytes(), None, &question).unwrap_err().message;
    let name = fault(Question { kernel: Some("g".into()), ..Question::default() });
    assert_eq!(name, "the module has no function 'g'; it has f");
    assert!(fault(Question { line: Some(1), ..Question::default() }).ends_with("lines 8 to 22"));
}

#[test]
fn the_compiled_loops_have_the_spills_that_the_mir_lacks() {
    let (options, limits) = (Options::default(), Limits::default());
    let analyze = |name: &str| {
        let file = example(name).into_bytes();
        (crate::analyze(&[&file], &options, &limits).unwrap(), [file])
    };
    let sides = [analyze("before/fir"), analyze("after/fir")];
    let [base, head] =
        sides.each_ref().map(|(report, files)| Subject { files, options: &options, report });
    let found = explain(head, Some(base), &Question::default(), Page::default(), &limits).unwrap();
    let scratch = |side: &Option<model::LoopReport>| side.as_ref().unwrap().mix.scratch;
    let spilling = found.compiled_loops.iter().find(|each| scratch(&each.head) > 0).unwrap();
    assert_eq!(scratch(&spilling.base), 0);
    assert_eq!(found.loops[spilling.listed.unwrap()].report.mix.scratch, 0);
}
