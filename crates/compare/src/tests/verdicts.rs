use super::*;

#[test]
fn occupancy_decides_the_status() {
    check(kernel("k", 64), kernel("k", 72), "", "regression | k regressed occupancy");
    check(kernel("k", 72), kernel("k", 64), "", "pass | k improved");
    check(kernel("k", 40), kernel("k", 64), "", "pass | k changed");
    check(kernel("k", 40), kernel("k", 40), "", "pass | k unchanged");
}

#[test]
fn spills_at_the_same_occupancy_regress() {
    let head = kernel("k", 256).spilling(47, 192);
    check(kernel("k", 218), head, "", "regression | k regressed spills");
}

#[test]
fn higher_occupancy_never_outweighs_scratch() {
    let head = kernel("k", 128).spilling(0, 224);
    check(kernel("k", 168), head, "", "regression | k regressed spills");
}

#[test]
fn fewer_spills_never_outweigh_lost_occupancy() {
    let base = kernel("k", 64).spilling(28, 116);
    check(base, kernel("k", 87), "", "regression | k regressed occupancy");
}

#[test]
fn an_untouched_kernel_that_spills_passes() {
    let spiller = || kernel("old", 256).spilling(4, 20);
    let comparison = kernels([spiller(), kernel("k", 30)], [spiller(), kernel("k", 32)], "");
    assert_eq!(outline(&comparison), "pass | k changed, old unchanged");
}

#[test]
fn lds_set_at_launch_costs_occupancy() {
    let head = kernel("k", 64).dynamic_lds(Some(32768));
    assert_eq!(head.occupancy.as_ref().unwrap().waves, 2);
    check(kernel("k", 64), head, "", "regression | k regressed occupancy");
}

#[test]
fn whole_workgroups_count_where_both_sides_know_their_size() {
    // Six workgroups of 320 are 30 waves a CU, though the fullest SIMD still has 8.
    let head = kernel("k", 32).launched(Some(320));
    assert_eq!(head.occupancy.as_ref().unwrap().waves, 8);
    check(kernel("k", 32), head.clone(), "", "regression | k regressed occupancy");
    check(kernel("k", 32).launched(None), head, "", "pass | k changed");
}

#[test]
fn agprs_in_a_shared_file_are_counted_once() {
    let mut head = kernel("k", 256);
    (head.resources.agprs, head.resources.total_vgprs) = (Some(29), Some(285));
    let comparison = kernels([kernel("k", 256)], [head.launched(Some(256))], "");
    assert_eq!(outline(&comparison), "regression | k regressed occupancy");
    let registers: Vec<_> =
        comparison.totals.iter().filter(|t| t.figure.ends_with("gprs")).collect();
    assert_eq!(registers.iter().map(|t| t.head - t.base).sum::<u64>(), 29);
}

#[test]
fn a_kernel_that_newly_cannot_launch_regresses() {
    let dead = |name| kernel(name, 64).dynamic_lds(Some(70_000));
    check(kernel("k", 64), dead("k"), "", "regression | k regressed cannot-launch");
    check(dead("k"), dead("k"), "", "pass | k unchanged");
    check(dead("k"), kernel("k", 64), "", "pass | k improved");

    let base = side([slot("m", [kernel("k", 8)])]);
    let new_kernel = side([slot("m", [kernel("k", 8), dead("new")])]);
    let new_module = side([slot("m", [kernel("k", 8)]), slot("n", [dead("new")])]);
    for head in [new_kernel, new_module] {
        let expected = "regression | new regressed cannot-launch, k unchanged";
        assert_eq!(outline(&sides(&base, &head, "")), expected);
    }
}

#[test]
fn rows_come_worst_first() {
    let names = ["same", "better", "slight", "halved", "spills", "dead"];
    let head = [
        kernel("same", 72),
        kernel("better", 64),
        kernel("slight", 80),
        kernel("halved", 168),
        kernel("spills", 72).spilling(1, 8),
        kernel("dead", 72).dynamic_lds(Some(70_000)),
    ];
    let comparison = kernels(names.map(|name| kernel(name, 72)), head, "");
    let order: Vec<_> = comparison.kernels.iter().map(|row| &row.name).collect();
    assert_eq!(order, ["dead", "spills", "halved", "slight", "better", "same"]);
}

#[test]
fn a_side_that_is_not_all_there_is_inconclusive() {
    let whole = side([slot("m", [kernel("k", 8)])]);
    let absent = |state| Side { state, ..side([]) };
    let with = |outcome| side([Slot { outcome, ..slot("m", []) }]);
    let cases = [
        (absent(SideState::NoData), "k uncompared | no-data"),
        (absent(SideState::Complete), "k uncompared | no-data"),
        (absent(SideState::NoBaseline("no ancestor".into())), "k uncompared | no-baseline"),
        (
            Side { state: SideState::Incomplete("1 of 2".into()), ..whole.clone() },
            "k unchanged | incomplete",
        ),
        (with(Outcome::Pending), "k uncompared | incomplete"),
        (with(Outcome::Failed("bad MIR".into())), "k uncompared | failed-job"),
    ];
    for (broken, expected) in cases {
        let expected = format!("inconclusive | {expected}");
        assert_eq!(outline(&sides(&broken, &whole, "")), expected);
        assert_eq!(outline(&sides(&whole, &broken, "")), expected);
    }
}

#[test]
fn a_regression_outranks_doubt() {
    let base = side([slot("a", [kernel("k", 64)]), slot("b", [kernel("gone", 8)])]);
    let comparison = sides(&base, &side([slot("a", [kernel("k", 128)])]), "");
    assert_eq!(
        outline(&comparison),
        "regression | k regressed occupancy, gone removed | missing-module"
    );
    assert_eq!(comparison.reasons[0].module.as_deref(), Some("b"));
}

#[test]
fn target_and_variant_are_part_of_a_slot() {
    let plain = slot("m", [kernel("k", 8)]);
    let others = [
        Slot { variant: Some("fast".into()), ..plain.clone() },
        Slot { target: "gfx942:xnack+".into(), ..plain.clone() },
    ];
    for other in others {
        let (one, both) = (side([plain.clone()]), side([plain.clone(), other]));
        assert_eq!(outline(&sides(&one, &both, "")), "pass | k added, k unchanged");
        assert_eq!(
            outline(&sides(&both, &one, "")),
            "inconclusive | k removed, k unchanged | missing-module"
        );
    }
}

#[test]
fn unknown_figures_matter_only_if_the_kernel_changed() {
    let unsized_lds = |vgprs| kernel("k", vgprs).dynamic_lds(None);
    let doubt = "inconclusive | k changed | unknown-figure";
    check(unsized_lds(32), unsized_lds(32), "", "pass | k unchanged");
    check(unsized_lds(32), unsized_lds(40), "", doubt);
    check(
        unsized_lds(32),
        unsized_lds(32).body("edited"),
        "",
        "inconclusive | k unchanged | unknown-figure",
    );
    check(
        unsized_lds(32),
        unsized_lds(128),
        "",
        "regression | k regressed occupancy | unknown-figure",
    );
    // Learning or forgetting the size is neither a loss nor a gain.
    check(unsized_lds(32), kernel("k", 32).dynamic_lds(Some(32768)), "", doubt);
    check(kernel("k", 32).dynamic_lds(Some(32768)), unsized_lds(32), "", doubt);

    let no_model = |vgprs| FunctionReport { occupancy: None, ..kernel("k", vgprs) };
    check(no_model(8), no_model(8), "", "pass | k unchanged");
    check(no_model(16), no_model(8), "", "pass | k changed");
    check(no_model(8), no_model(16), "", "inconclusive | k changed | unknown-figure");
}

#[test]
fn without_a_fingerprint_only_one_shared_result_is_the_same_code() {
    let opaque = || FunctionReport { fingerprint: None, ..kernel("k", 8).dynamic_lds(None) };
    check(opaque(), opaque(), "", "inconclusive | k unchanged | unknown-figure");
    let shared = side([slot("m", [opaque()])]);
    assert_eq!(outline(&sides(&shared, &shared, "")), "pass | k unchanged");
}

#[test]
fn figures_of_another_basis_or_other_rules_are_not_held_against_each_other() {
    let comparison = kernels([kernel("k", 64).predicted()], [kernel("k", 128)], "");
    assert_eq!(outline(&comparison), "inconclusive | k changed | basis-differs");
    assert_eq!(comparison.basis, Some(ComparisonBasis::Mixed));
    assert!(comparison.totals.iter().all(|total| total.head == 0));

    let base = slot("m", [kernel("k", 64)]);
    let head = edited(base.clone(), |report| report.rules = Rules::Llvm22);
    let comparison = sides(&side([base]), &side([head]), "");
    assert_eq!(outline(&comparison), "inconclusive | k changed | rules-differ");
}

#[test]
fn a_new_compiler_is_stated_and_voids_predictions() {
    type Label = fn(Slot, &str) -> Slot;
    let by_uploader: Label = |slot, name| Slot { compiler: Some(name.into()), ..slot };
    let by_file: Label = |slot, name| edited(slot, |report| report.compiler = Some(name.into()));
    for label in [by_uploader, by_file] {
        let run = |function: FunctionReport, policy| {
            let slot = slot("m", [function]);
            sides(
                &side([label(slot.clone(), "clang 21")]),
                &side([label(slot, "clang 22")]),
                policy,
            )
        };
        let measured = run(kernel("k", 8), "");
        assert_eq!(outline(&measured), "pass | k unchanged");
        let change =
            CompilerChange { base: "clang 21".into(), head: "clang 22".into(), modules: 1 };
        assert_eq!(measured.compiler_changes, [change]);
        assert!(render(&measured, Format::Text).contains("changed from clang 21 to clang 22"));

        let predicted = || kernel("k", 8).predicted();
        assert_eq!(outline(&run(predicted(), "")), "inconclusive | k unchanged | compiler-differs");
        let warned = run(predicted(), "predicted = 'warn'");
        assert_eq!(outline(&warned), "pass | k unchanged |  | compiler-differs");
    }
}

#[test]
fn device_functions_are_compared_only_on_request() {
    let helper = |vgprs| FunctionReport { kind: FunctionKind::Function, ..kernel("helper", vgprs) };
    assert_eq!(outline(&kernels([helper(8)], [helper(8)], "")), "inconclusive |  | no-kernels");

    let [base, head] = [8, 128].map(|vgprs| side([slot("m", [kernel("k", 8), helper(vgprs)])]));
    assert_eq!(outline(&sides(&base, &head, "")), "pass | k unchanged");
    let filter = Filter { functions: true, ..Filter::default() };
    let comparison = compare(&base, &head, Notes::default(), &Policy::default(), &filter);
    assert_eq!(outline(&comparison), "regression | helper regressed occupancy, k unchanged");
}

#[test]
fn a_module_that_is_left_with_only_device_functions_is_missing() {
    let demoted = FunctionReport { kind: FunctionKind::Function, ..kernel("k", 256) };
    let with = |functions: Vec<_>| side([slot("m", functions), slot("n", [kernel("other", 8)])]);
    let base = with(vec![kernel("k", 8)]);
    let rows = "k removed, other unchanged";
    for head in [with(vec![demoted]), with(vec![])] {
        let expected = format!("inconclusive | {rows} | missing-module");
        assert_eq!(outline(&sides(&base, &head, "")), expected);
        let waiver = "[[waiver]]\nmodule = 'm'\ncauses = ['missing-module']\nreason = 'retired'";
        assert_eq!(sides(&base, &head, waiver).verdict, Verdict::Pass);
    }
}

#[test]
fn a_library_that_grew_is_inconclusive_if_a_kernel_may_call_it() {
    let build = |name, vgprs, lower_bound| {
        let helper = FunctionReport { kind: FunctionKind::Function, ..kernel(name, vgprs) };
        let caller = FunctionReport { lower_bound, ..kernel("k", 8) };
        side([slot("library", [helper]), slot("m", [caller])])
    };
    for (name, vgprs, is_floor, policy, expected) in [
        ("f", 64, true, "", "pass | k unchanged"),
        ("g", 32, true, "", "pass | k unchanged"),
        ("f", 65, true, "", "inconclusive | k unchanged | ungated-functions"),
        ("g", 65, true, "", "inconclusive | k unchanged | ungated-functions"),
        ("f", 65, true, "unknown = 'warn'", "pass | k unchanged |  | ungated-functions"),
        ("f", 65, false, "", "pass | k unchanged |  | ungated-functions"),
    ] {
        let comparison = sides(&build("f", 64, is_floor), &build(name, vgprs, is_floor), policy);
        assert_eq!(outline(&comparison), expected, "{name} {vgprs}");
    }
}

#[test]
fn filters_choose_rows_but_not_the_verdict() {
    let base = side([slot("m", [kernel("bad", 64), kernel("good", 128), kernel("same", 8)])]);
    let head = side([slot("m", [kernel("bad", 128), kernel("good", 64), kernel("same", 8)])]);
    let run = |query: serde_json::Value| {
        let filter: Filter = serde_json::from_value(query).unwrap();
        let comparison = compare(&base, &head, Notes::default(), &Policy::default(), &filter);
        assert_eq!(comparison.summary, sides(&base, &head, "").summary);
        outline(&comparison)
    };
    use serde_json::json;
    assert_eq!(
        run(json!({"status": "improved,unchanged"})),
        "regression | good improved, same unchanged"
    );
    assert_eq!(run(json!({"kernel": "s?m*", "target": "gfx9*"})), "regression | same unchanged");
    assert_eq!(run(json!({"limit": 1})), "regression | bad regressed occupancy");
    assert_eq!(run(json!({"module": "other"})), "regression");
    assert!(serde_json::from_value::<Filter>(json!({"status": "worse"})).is_err());
}

fn renames(comparison: &Comparison) -> Vec<(&str, &str)> {
    let rows = comparison.kernels.iter();
    rows.filter_map(|row| Some((row.renamed_from.as_deref()?, row.name.as_str()))).collect()
}

#[test]
fn a_renamed_kernel_pairs_by_its_body_or_its_demangled_name() {
    let by_body = kernels([kernel("old", 8).body("x")], [kernel("new", 8).body("x")], "");
    assert_eq!(
        (outline(&by_body).as_str(), renames(&by_body)),
        ("pass | new unchanged", vec![("old", "new")])
    );

    let scale =
        |symbol, vgprs| FunctionReport { display_name: "scale".into(), ..kernel(symbol, vgprs) };
    let by_name = kernels([scale("_Z5scalePf", 64)], [scale("_Z5scalePfi", 128)], "");
    assert_eq!(outline(&by_name), "regression | _Z5scalePfi regressed occupancy");
    assert_eq!(renames(&by_name), [("_Z5scalePf", "_Z5scalePfi")]);
}

#[test]
fn names_that_differ_in_a_hash_pair_only_when_unambiguous() {
    let base = || [kernel("add_0123abcd", 8), kernel("add_77fe01aa", 64)];
    let one_moved = kernels(base(), [kernel("add_9c9c9c9c", 128), kernel("add_0123abcd", 8)], "");
    assert_eq!(renames(&one_moved), [("add_77fe01aa", "add_9c9c9c9c")]);
    assert_eq!(one_moved.verdict, Verdict::Regression);

    let both_moved = kernels(base(), [kernel("add_9c9c9c9c", 128), kernel("add_5d5d5d5d", 8)], "");
    assert_eq!(renames(&both_moved), []);
    assert_eq!(
        (both_moved.verdict, both_moved.reasons[0].code),
        (Verdict::Inconclusive, ReasonCode::UnpairedKernels)
    );
}

#[test]
fn losing_one_kernel_and_gaining_another_is_inconclusive() {
    let expected = "inconclusive | tile_128 added, tile_64 removed | unpaired-kernels";
    check(kernel("tile_64", 8), kernel("tile_128", 200), "", expected);
    let (one, two) = (|| [kernel("a", 8)], || [kernel("a", 8), kernel("b", 8)]);
    assert_eq!(outline(&kernels(one(), two(), "")), "pass | b added, a unchanged");
    assert_eq!(outline(&kernels(two(), one(), "")), "pass | b removed, a unchanged");
}

#[test]
fn exact_names_pair_before_bodies() {
    let base = [kernel("a", 64).body("x"), kernel("b", 128).body("y")];
    let head = [kernel("b", 64).body("x"), kernel("a", 128).body("y")];
    assert_eq!(outline(&kernels(base, head, "")), "regression | a regressed occupancy, b improved");
}

#[test]
fn lds_that_the_host_sizes_leaves_a_change_decidable() {
    let with_arguments = |vgprs, count, static_lds| {
        let mut function = kernel("k", vgprs).dynamic_lds(None);
        (function.lds_arguments, function.resources.lds_bytes) = (Some(count), Some(static_lds));
        function
    };
    let verdict = |head| kernels([with_arguments(40, 1, 64)], [head], "").verdict;
    assert_eq!(verdict(with_arguments(44, 1, 64)), Verdict::Pass);
    assert_eq!(verdict(with_arguments(72, 1, 64)), Verdict::Regression);
    assert_eq!(verdict(with_arguments(44, 2, 64)), Verdict::Inconclusive);
    assert_eq!(verdict(with_arguments(44, 1, 128)), Verdict::Inconclusive);
}

#[test]
fn a_wgp_counts_as_two_cus() {
    let in_mode = |cu_mode, waves_per_cu| {
        let mut function = kernel("k", 40);
        function.target.cu_mode = cu_mode;
        let occupancy = function.occupancy.as_mut().unwrap();
        (occupancy.waves_per_cu, occupancy.workgroup_sizes) = (Some(waves_per_cu), None);
        function
    };
    check(in_mode(false, 64), in_mode(true, 32), "", "pass | k changed");
    check(in_mode(true, 32), in_mode(false, 32), "", "regression | k regressed occupancy");
}
