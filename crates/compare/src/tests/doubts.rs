//! Each doubt about a figure reaches the verdict.

use model::{Finding, FindingCode, Options, Range};

use super::*;

/// A forecast that may be 4 VGPRs off.
fn forecast(vgprs: u32) -> FunctionReport {
    let total_vgprs = [vgprs - 4, vgprs + 4];
    let waves = [vgprs + 4, vgprs - 4].map(|end| kernel("k", end).occupancy.unwrap().waves);
    FunctionReport {
        range: Some(Range { total_vgprs, waves, vgpr_spills: [0; 2] }),
        ..kernel("k", vgprs).predicted()
    }
}

fn unbounded(lds_bytes: u32) -> FunctionReport {
    let mut function = kernel("k", 40);
    function.resources.lds_bytes = Some(lds_bytes);
    function.launched(None)
}

#[test]
fn a_verdict_on_forecasts_holds_across_their_ranges() {
    check(forecast(40), forecast(50), "", "pass | k changed");
    check(forecast(40), forecast(100), "", "regression | k regressed occupancy");
    check(forecast(40), forecast(62), "", "inconclusive | k changed | forecast-unsure");
    check(forecast(62), forecast(66), "", "inconclusive | k changed | forecast-unsure");
    check(forecast(62), forecast(62), "", "pass | k unchanged");
    check(
        forecast(40),
        forecast(62),
        "predicted = 'warn'",
        "pass | k changed |  | forecast-unsure",
    );
    assert!(
        render(&kernels([forecast(40)], [forecast(62)], ""), Format::Text).contains("8 → 8 (7–8)")
    );
}

#[test]
fn a_floor_can_show_a_loss_and_never_a_gain() {
    let floor = |vgprs| FunctionReport { lower_bound: true, ..kernel("k", vgprs) };
    check(kernel("k", 128), floor(40), "", "inconclusive | k changed | lower-bound");
    check(kernel("k", 40), floor(128), "", "regression | k regressed occupancy");
    check(floor(40), kernel("k", 128), "", "inconclusive | k changed | lower-bound");
    check(floor(40), floor(40), "", "pass | k unchanged");
}

#[test]
fn a_forecast_that_could_not_follow_the_code_does_not_pass() {
    for code in
        [FindingCode::OutOfRegisters, FindingCode::NotAllocated, FindingCode::ScheduleNotModelled]
    {
        let with = |function| FunctionReport {
            findings: vec![Finding::new(code.clone(), "")],
            ..function
        };
        check(forecast(40), with(forecast(44)), "", "inconclusive | k changed | not-modelled");
        check(kernel("k", 40), with(kernel("k", 44)), "", "pass | k changed");
    }
}

#[test]
fn sides_that_ran_other_passes_do_not_pass() {
    let base = slot("m", [forecast(40)]);
    let options = Options { passes: Some("none".into()), ..Options::default() };
    let head = Slot { options, ..slot("m", [forecast(40)]) };
    assert_eq!(
        outline(&sides(&side([base]), &side([head]), "")),
        "inconclusive | k changed | options-differ"
    );
}

#[test]
fn occupancy_is_judged_over_the_sizes_that_both_sides_allow() {
    let comparison = kernels([unbounded(4096)], [unbounded(32768)], "");
    assert_eq!(outline(&comparison), "inconclusive | k changed | launch-unknown");
    assert_eq!(comparison.kernels[0].worse_at, [[1, 640]]);
    check(unbounded(32768), unbounded(32768).launched(Some(256)), "", "pass | k changed");

    let launch = |size| format!("[[launch]]\nkernel = 'k*'\nworkgroup_size = {size}");
    check(unbounded(4096), unbounded(32768), &launch(256), "regression | k regressed occupancy");
    check(unbounded(4096), unbounded(32768), &launch(1024), "pass | k changed");
}

#[test]
fn a_loss_at_only_some_sizes_is_no_regression_until_the_size_is_known() {
    let with_vgprs = |vgprs, lds_bytes| {
        let mut function = kernel("k", vgprs);
        function.resources.lds_bytes = Some(lds_bytes);
        function.launched(None)
    };
    let comparison = kernels([with_vgprs(40, 32768)], [with_vgprs(120, 32768)], "");
    assert_eq!(outline(&comparison), "inconclusive | k changed | launch-unknown");
    assert_eq!(comparison.kernels[0].worse_at, [[513, 1024]]);
    check(with_vgprs(40, 0), with_vgprs(120, 0), "", "regression | k regressed occupancy");
    // From 8 waves to 7, workgroups of 1,024 lose half. From 7 to 6 they lose nothing.
    check(with_vgprs(64, 0), with_vgprs(72, 0), "", "regression | k regressed occupancy");
    check(with_vgprs(72, 0), with_vgprs(80, 0), "", "inconclusive | k changed | launch-unknown");
}

#[test]
fn a_bound_that_a_kernel_newly_cannot_launch_at_is_a_regression() {
    let mut aborting = kernel("k", 132).launched(None);
    aborting.findings.extend(target::launch_bound_too_large(&aborting));
    let bounded = || kernel("k", 132);
    check(bounded(), aborting.clone(), "", "regression | k regressed cannot-launch");
    check(aborting.clone(), aborting.clone().body("edited"), "", "pass | k unchanged");
    check(bounded(), aborting, "[[launch]]\nworkgroup_size = 256", "pass | k changed");
    assert_eq!(target::launch_bound_too_large(&kernel("k", 128).launched(None)), None);
}

#[test]
fn a_triton_dump_decides_nothing_of_a_changed_kernels_registers() {
    let dump = |vgprs| {
        let findings = vec![Finding::new(FindingCode::TritonDump, "")];
        FunctionReport { findings, ..forecast(vgprs) }
    };
    let undecided = "inconclusive | k changed | not-modelled";
    check(dump(40), dump(44), "", undecided);
    check(dump(200), dump(40), "", undecided);
    check(dump(40), dump(200).spilling(9, 36), "[[budget]]\nmax_vgprs = 64", undecided);
    check(dump(40), dump(40), "", "pass | k unchanged");
    let too_large = FunctionReport { range: None, ..dump(44).dynamic_lds(Some(70_000)) };
    check(dump(40), too_large, "", "regression | k regressed cannot-launch");
}

#[test]
fn what_was_not_read_does_not_pass_until_it_is_waived() {
    let whole = side([slot("m", [kernel("k", 8)])]);
    let unread = vec![Unread {
        path: "lib/new.so".into(),
        module: "lib/new".into(),
        why: "it is damaged".into(),
    }];
    let with_file = Side { files: Files { unread, ..Files::default() }, ..whole.clone() };
    let with_part =
        side([edited(whole.slots[0].clone(), |report| report.unread.push("it has SPIR-V".into()))]);
    for head in [with_file, with_part] {
        assert_eq!(outline(&sides(&whole, &head, "")), "inconclusive | k unchanged | unread-file");
        let waiver = "[[waiver]]\nmodule = '*'\ncauses = ['unread-file']\nreason = 'known'";
        assert_eq!(outline(&sides(&whole, &head, waiver)), "pass | k unchanged |  | unread-file");
    }
}

#[test]
fn a_configuration_that_an_autotuner_drops_is_no_regression() {
    let tried = |lds| kernel("k", 64).dynamic_lds(Some(lds));
    let base = side([slot("k/small", [tried(1024)])]);
    let head = side([slot("k/small", [tried(1024)]), slot("k/huge", [tried(70_000)])]);
    assert_eq!(outline(&sides(&base, &head, "")), "pass | k added, k unchanged");
}
