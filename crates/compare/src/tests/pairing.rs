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

#[test]
fn an_object_is_held_against_the_library_that_it_repeated() {
    let library = || slot("lib", [kernel("gemm", 64), kernel("scan", 64)]);
    let mut base = side([library()]);
    base.files.repeats.insert("lib".into(), ["a.o".into(), "b.o".into()].into());
    let check = |objects: &[(&str, &str, u32)], verdict| {
        let objects =
            objects.iter().map(|&(module, name, vgprs)| slot(module, [kernel(name, vgprs)]));
        let head = side(Vec::from_iter(objects.chain([library()])));
        assert_eq!(sides(&base, &head, "").verdict, verdict);
    };
    check(&[("a", "gemm", 128)], Verdict::Regression);
    check(&[("a.o", "gemm", 128)], Verdict::Regression);
    check(&[("a", "gemm", 60), ("b", "gemm", 128)], Verdict::Regression);
    check(&[("a", "renamed", 128)], Verdict::Inconclusive);
    check(&[("a", "gemm", 60), ("b", "new", 32), ("c", "gemm", 128)], Verdict::Pass);

    let alone = sides(&base, &side([slot("a", [kernel("gemm", 60), kernel("scan", 64)])]), "");
    assert_eq!(outline(&alone), "pass | gemm changed, scan unchanged");
}

#[test]
fn nothing_moves_between_separate_builds() {
    let build = |modules: [(&str, u32); 2]| {
        side(modules.map(|(module, vgprs)| slot(module, [kernel("k", vgprs)])))
    };
    let base = build([("rocm62", 64), ("rocm70", 64)]);
    let head = build([("rocm714", 128), ("rocm70", 64)]);
    assert_eq!(
        outline(&sides(&base, &head, "")),
        "inconclusive | k added, k removed, k unchanged | missing-module"
    );
    let [base, head] = [[("k/w4", 64), ("k/w2", 64)], [("k/w8", 128), ("k/w2", 64)]].map(build);
    assert_eq!(sides(&base, &head, "").verdict, Verdict::Regression);
}

/// Names have semicolons between them. Gives the count of regressions and the rules.
fn inferred(base: &str, head: &str) -> String {
    let build = |names: &str, vgprs| Vec::from_iter(names.split(';').map(|it| kernel(it, vgprs)));
    let comparison = kernels(build(base, 64), build(head, 128), "");
    let rules = comparison.inferred_renames.iter().map(|it| format!(" [{}|{}]", it.base, it.head));
    format!("{}{}", comparison.summary.regressed, String::from_iter(rules))
}

#[test]
fn an_edit_that_pairs_many_names_is_inferred() {
    assert_eq!(inferred("f<A, 1024, 1>;f<B<int>, 1024, 1>", "f<A>;f<B<int> >"), "2 [, 1024, 1|]");
    assert_eq!(inferred("f<bf, bf>;g<bf, 1>", "f<__bf, __bf>;g<__bf, 1>;h"), "2 [bf|__bf]");
    assert_eq!(
        inferred("f<0, 0, 1>;f<0, 1, 0>", "f<0, 0, 1, 0>;f<0, 1, 0, 0>").get(..1),
        Some("2")
    );
}

#[test]
fn no_edit_is_inferred_from_one_name_or_beside_its_equal() {
    assert_eq!(inferred("f<A, 1>", "f<A>"), "0");
    assert_eq!(inferred("f<A>;f<B>", "f<A, true>;f<A, false>;f<B, true>;f<B, false>"), "0");
    assert_eq!(inferred("f<A, x>;f<B, x>;f<A, y>;f<B, y>", "f<A>;f<B>"), "0");
}
