use super::*;
use crate::TargetReport;

fn kernel(name: &str) -> FunctionReport {
    FunctionReport::new(name, TargetReport { cpu: "gfx942".into(), wave_size: 64, cu_mode: true })
}

fn launch(kernel: &str, nanoseconds: u64) -> ProfiledLaunch {
    let kernel = kernel.to_owned();
    let workgroup_size = Some(256);
    ProfiledLaunch { kernel, workgroup_size, nanoseconds, ..ProfiledLaunch::default() }
}

/// Each kernel's share, or `≤` and the most that it can be.
#[track_caller]
fn check(symbols: &[&str], trace: &[(&str, u64)], expected: &str) {
    let kernels = Vec::from_iter(symbols.iter().map(|symbol| kernel(symbol)));
    let launches = trace.iter().map(|&(name, time)| launch(name, time)).collect();
    let runs = Profile { launches }.runs(kernels.iter());
    let share = |kernel| match runs.share_percent(kernel) {
        Some(share) => share.to_string(),
        None => format!("≤{}", runs.most_share_percent(kernel)),
    };
    assert_eq!(Vec::from_iter(kernels.iter().map(share)).join(" "), expected, "{trace:?}");
}

#[test]
fn a_descriptors_suffix_is_no_part_of_the_name() {
    for name in ["_Z3hotPi.kd", "hot(int*) (.kd)", "hot(int*) [clone .kd]", "hot", "hot(int*)"] {
        check(&["_Z3hotPi", "cold"], &[(name, 99), ("cold", 1)], "99 1");
    }
}

#[test]
fn made_up_numbers_match_as_they_pair() {
    let [first, second] =
        ["__omp_offloading_fd01_2a_solve_l57", "__omp_offloading_fd01_2a_solve_l80"];
    let elsewhere = ("__omp_offloading_803_9b_solve_l57", 99);
    check(&[first, second], &[elsewhere, ("__omp_offloading_803_9b_solve_l80", 1)], "99 1");
    check(&[first, second], &[elsewhere, ("__omp_offloading_803_9b_solve_l33", 1)], "≤100 ≤100");

    let build = ["triton_poi_fused_add_4", "triton_poi_fused_add_5", "triton_red_fused_sum_6"];
    let shifted = [
        ("triton_poi_fused_add_3", 90),
        ("triton_poi_fused_add_4", 1),
        ("triton_red_fused_sum_5", 9),
    ];
    check(&build, &shifted, "≤91 ≤91 9");
    check(&build, &[(build[0], 90), (build[1], 10)], "90 10 ≤0");
    check(&["add_0123abcd", "other"], &[("add_77fe01aa", 9)], "100 ≤0");
}

/// Symbols, with the names that GNU's and LLVM's demanglers give them.
#[test]
fn instances_are_told_apart_in_either_demanglers_spelling() {
    let spellings = [
        ["_Z2ovPd", "ov(double*)", "ov(double*)"],
        ["_Z2ovPf", "ov(float*)", "ov(float*)"],
        ["_Z3pk2IiJEEvT_", "void pk2<int>(int)", "void pk2<int>(int)"],
        ["_Z3pk2IlJEEvT_", "void pk2<long>(long)", "void pk2<long>(long)"],
        [
            "_Z3litIL1E1ELb1ELc97ELln3ELy4EEvv",
            "void lit<(E)1, true, (char)97, -3l, 4ull>()",
            "void lit<(E)1, true, (char)97, -3l, 4ull>()",
        ],
        [
            "_Z3litIL1E1ELb1ELc97ELl3ELy4EEvv",
            "void lit<(E)1, true, (char)97, 3l, 4ull>()",
            "void lit<(E)1, true, (char)97, 3l, 4ull>()",
        ],
        [
            "_Z4eachI4ViewIP3HotJEEEvT_",
            "void each<View<Hot*> >(View<Hot*>)",
            "void each<View<Hot*>>(View<Hot*>)",
        ],
        [
            "_Z4eachI4ViewI3HotJEEEvT_",
            "void each<View<Hot> >(View<Hot>)",
            "void each<View<Hot>>(View<Hot>)",
        ],
        [
            "_Z4eachIN1CUt_EEvT_",
            "void each<C::{unnamed type#1}>(C::{unnamed type#1})",
            "void each<C::'unnamed'>(C::'unnamed')",
        ],
        [
            "_Z4eachIZNK1C3runEvEUlvE_EvT_",
            "void each<C::run() const::{lambda()#1}>(C::run() const::{lambda()#1})",
            "void each<C::run() const::'lambda'()>(C::run() const::'lambda'())",
        ],
        [
            "_Z4eachIZNK1C3runEvEUlvE0_EvT_",
            "void each<C::run() const::{lambda()#2}>(C::run() const::{lambda()#2})",
            "void each<C::run() const::'lambda0'()>(C::run() const::'lambda0'())",
        ],
        [
            "_Z4eachIZNK1C3runEvEUliE_EvT_",
            "void each<C::run() const::{lambda(int)#1}>(C::run() const::{lambda(int)#1})",
            "void each<C::run() const::'lambda'(int)>(C::run() const::'lambda'(int))",
        ],
        [
            "_Z4eachIZ4hostIfEvT_iEUlifE_EvS1_",
            "void each<host<float>(float, int)::{lambda(int, float)#1}>(host<float>(float, int)::{lambda(int, float)#1})",
            "void each<void host<float>(float, int)::'lambda'(int, float)>(float)",
        ],
        [
            "_ZN12_GLOBAL__N_14anonINS_2AnEEEvT_",
            "void (anonymous namespace)::anon<(anonymous namespace)::An>((anonymous namespace)::An)",
            "void (anonymous namespace)::anon<(anonymous namespace)::An>((anonymous namespace)::An)",
        ],
    ];
    let symbols = spellings.map(|[symbol, ..]| symbol);
    for (place, [_, gnu, llvm]) in spellings.into_iter().enumerate() {
        let mut expected = vec!["≤0"; symbols.len()];
        expected[place] = "100";
        for name in [gnu, llvm] {
            check(&symbols, &[(name, 1)], &expected.join(" "));
        }
    }
}

#[test]
fn time_that_may_be_several_kernels_is_no_ones_share() {
    let instances = ["_Z5scaleILi4EEvPf", "_Z5scaleILi8EEvPf"];
    check(&instances, &[("scale", 9)], "≤100 ≤100");
    check(&instances, &[("void scale<4>(float*)", 1), ("void scale<eight>(float*)", 3)], "25 ≤75");
    check(&["scale", instances[0]], &[("scale", 9)], "≤100 ≤100");
    check(&["scale", instances[0]], &[("scale.kd", 9)], "100 ≤0");
    check(&["fill", "fill#2"], &[("fill.kd", 9)], "≤100 ≤100");
    check(&["seen", "unseen"], &[("seen", 1), ("a_librarys", 3)], "25 ≤75");

    let kernels = instances.map(kernel);
    let runs = Profile { launches: vec![launch("scale", 9)] }.runs(kernels.iter());
    assert_eq!(runs.joint_share_percent(kernels.iter()), Some(100.0));
}

#[test]
fn only_lds_that_is_no_builds_static_part_is_dynamic() {
    let plain = || launch("k", 1);
    for (launch, expected) in [
        (ProfiledLaunch { lds_bytes: Some(50_176), ..plain() }, Some(49_152)),
        (ProfiledLaunch { lds_bytes: Some(40_000), ..plain() }, Some(0)),
        (ProfiledLaunch { lds_block_bytes: Some(40_448), ..plain() }, None),
        (ProfiledLaunch { dynamic_lds_bytes: Some(1024), ..plain() }, Some(1024)),
        (ProfiledLaunch { rounded_lds_bytes: Some(40_448), ..plain() }, None),
        (ProfiledLaunch { rounded_lds_bytes: Some(50_176), ..plain() }, Some(49_152)),
    ] {
        let runs = Profile { launches: vec![launch] }.runs([kernel("k")].iter());
        assert_eq!(runs.launches("k", &kernel("k"), &[1024, 40_000])[0].dynamic_lds, expected);
    }
}
