//! Kernels that move, share a name, or have a name that a build makes up.

use super::*;

#[test]
fn a_kernel_is_followed_to_another_module() {
    let base = side([slot("a", [kernel("k", 64)]), slot("b", [kernel("other", 8)])]);
    let moved =
        |vgprs| sides(&base, &side([slot("b", [kernel("other", 8), kernel("k", vgprs)])]), "");
    assert_eq!(outline(&moved(64)), "pass | k unchanged, other unchanged");
    assert_eq!(outline(&moved(128)), "regression | k regressed occupancy, other unchanged");
    assert_eq!(moved(128).kernels[0].moved_from.as_deref(), Some("a"));
}

#[test]
fn links_that_were_stored_as_several_modules_pair_with_one() {
    let base = side(["libk.so", "libk.so.1.2"].map(|name| slot(name, [kernel("k", 64)])));
    let verdict = |vgprs| sides(&base, &side([slot("libk", [kernel("k", vgprs)])]), "").verdict;
    assert_eq!([60, 128].map(verdict), [Verdict::Pass, Verdict::Regression]);
}

#[test]
fn the_order_and_the_merging_of_namesakes_change_no_verdict() {
    let named =
        |name: &str, vgprs, copies| FunctionReport { copies, ..kernel(name, vgprs).body("same") };
    let (lean, fat) = (|name| named(name, 40, 1), |name| named(name, 200, 1));
    assert_eq!(
        kernels([lean("f"), fat("f#2")], [fat("f"), lean("f#2")], "").verdict,
        Verdict::Pass
    );
    assert_eq!(
        kernels([named("f", 40, 2)], [lean("f"), fat("f#2")], "").verdict,
        Verdict::Regression
    );
    assert_eq!(
        kernels([lean("f"), fat("f#2")], [named("f", 200, 2)], "").verdict,
        Verdict::Regression
    );
}

#[test]
fn names_that_a_build_makes_up_still_pair() {
    for (before, after, policy) in [
        ("__omp_offloading_fd01_2a41c_solve_l57", "__omp_offloading_803_9b0e7_solve_l61", ""),
        ("triton_poi_fused_add_3", "triton_poi_fused_add_12", ""),
        ("lib_v3::scan", "lib_v4::scan", "[[rename]]\nfrom = 'lib_v\\d+'\nto = 'lib'"),
    ] {
        check(
            kernel(before, 64),
            kernel(after, 128),
            policy,
            &format!("regression | {after} regressed occupancy"),
        );
    }
}

#[test]
fn a_file_that_is_a_duplicate_no_more_is_held_against_what_it_repeated() {
    let base = side([slot("k", [kernel("gemm", 64)])]);
    let verdict = |module| {
        let head = side([slot("k", [kernel("gemm", 64)]), slot(module, [kernel("gemm", 128)])]);
        sides(&base, &head, "").verdict
    };
    assert_eq!(["k.so", "other.so"].map(verdict), [Verdict::Regression, Verdict::Pass]);
}
