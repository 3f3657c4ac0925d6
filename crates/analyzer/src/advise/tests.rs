use model::{FindingCode, Options};

use super::*;

fn example(path: &str) -> Vec<u8> {
    std::fs::read(format!("{}/../../examples/{path}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// Assembly for gfx942, of a kernel that may be launched with any size.
fn unbounded(vgprs: u32, spills: u32, lds: u32) -> Vec<u8> {
    let text = format!(
        ".amdgcn_target \"amdgcn-amd-amdhsa--gfx942\"\nk:\n s_endpgm\n.amdhsa_kernel k\n.amdhsa_next_free_vgpr {vgprs}\n\
         .amdhsa_next_free_sgpr 8\n.amdhsa_accum_offset {vgprs}\n.amdhsa_group_segment_fixed_size {lds}\n.end_amdhsa_kernel\n\
         .amdgpu_metadata\n---\namdhsa.kernels:\n  - {{.name: k, .symbol: k.kd, .vgpr_count: {vgprs}, .sgpr_count: 8, \
         .vgpr_spill_count: {spills}, .max_flat_workgroup_size: 1024, .group_segment_fixed_size: {lds}, \
         .private_segment_fixed_size: 0, .wavefront_size: 64}}\n...\n.end_amdgpu_metadata\n"
    );
    text.into_bytes()
}

fn advise_last(file: Vec<u8>, options: &Options) -> (FunctionReport, KernelAdvice) {
    let mut report = crate::analyze(&[&file], options, &Limits::default()).unwrap();
    let subject = Subject { files: &[file], options, report: &report };
    let advice = advise(subject, &AdviceQuestion::default(), &Limits::default())
        .unwrap()
        .functions
        .pop()
        .unwrap();
    (report.functions.pop().unwrap(), advice)
}

#[test]
fn a_bound_that_causes_spills_is_loosened_no_further_than_it_has_to_be() {
    let (_, advice) = advise_last(example("after/fir.mir"), &Options::default());
    let best = &advice.options[0];
    let Change::WavesPerEu(waves) = best.change else { panic!("{advice:?}") };
    assert!(
        advice.vgpr_spills > Some(0) && best.vgpr_spills == Some(0) && best.waves >= Some(waves),
        "{advice:?}"
    );
    assert_eq!(best.source, format!("__attribute__((amdgpu_waves_per_eu({waves})))"));
    assert!(best.costs[0].starts_with("waves per SIMD 8 → "), "{best:?}");
}

#[test]
fn a_kernel_at_full_occupancy_gets_no_advice() {
    let (_, advice) = advise_last(example("before/sgemm.mir"), &Options::default());
    assert_eq!((advice.waves, advice.options.len(), advice.notes.len()), (Some(8), 0, 0));
}

#[test]
fn lds_that_costs_a_workgroup_is_named_with_the_amount_that_fits() {
    let (report, advice) = advise_last(example("after/histogram.mir"), &Options::default());
    let Change::LdsBytes(bytes) = advice.options[0].change else { panic!("{advice:?}") };
    assert!(Some(bytes) < report.resources.lds_bytes && advice.options[0].waves > advice.waves);
}

#[test]
fn a_launch_that_packs_badly_gets_another_size() {
    let options = Options { workgroup_size: Some(64), ..Options::default() };
    let (_, advice) = advise_last(unbounded(32, 0, 4096), &options);
    assert!(
        advice
            .options
            .iter()
            .any(|it| it.change == Change::WorkgroupSize(128) && it.attribute.is_none()),
        "{advice:?}"
    );
}

#[test]
fn a_binary_that_spills_for_want_of_a_launch_bound_gets_no_figure() {
    let (report, advice) = advise_last(unbounded(128, 9, 0), &Options::default());
    assert!(
        report.findings.iter().any(|finding| finding.code == FindingCode::NoLaunchBounds),
        "{report:?}"
    );
    let bound = advice.options.last().unwrap();
    assert_eq!((&*bound.source, bound.waves), ("__launch_bounds__(512)", None));
}

#[test]
fn what_was_not_compiled_is_not_called_measured() {
    let options = Options { workgroup_size: Some(64), ..Options::default() };
    let (report, advice) = advise_last(unbounded(32, 0, 4096), &options);
    assert_eq!((report.basis, advice.options[0].basis), (Basis::Measured, Basis::Predicted));
}

#[test]
fn a_binary_that_spills_below_its_workgroups_budget_is_told_to_drop_its_waves() {
    let (_, advice) = advise_last(unbounded(80, 9, 0), &Options::default());
    assert_eq!((advice.options[0].change, advice.options[0].waves), (Change::WavesPerEu(0), None));
}
