use super::*;

#[test]
fn tolerances_allow_up_to_their_amount() {
    let policy = "[tolerance]\noccupancy_percent = 25\nvgpr_spills = 2\nscratch_bytes = 8";
    let base = || kernel("k", 64);
    check(base(), kernel("k", 80), policy, "pass | k changed");
    check(base(), kernel("k", 96), policy, "regression | k regressed occupancy");
    check(base(), base().spilling(2, 8), policy, "pass | k changed");
    check(base(), base().spilling(3, 8), policy, "regression | k regressed spills");
    check(base(), base().spilling(2, 12), policy, "regression | k regressed spills");
    check(kernel("k", 128), base().spilling(2, 8), policy, "pass | k changed");

    let dead = base().dynamic_lds(Some(70_000));
    check(
        base(),
        dead,
        "tolerance.occupancy_percent = 100",
        "regression | k regressed cannot-launch",
    );
}

#[test]
fn budgets_bind_even_an_unchanged_kernel() {
    let k = || kernel("gemm", 96).spilling(2, 16).dynamic_lds(Some(1024));
    let bounds = [
        ("min_waves", 5, 6),
        ("max_vgprs", 96, 95),
        ("max_vgpr_spills", 2, 1),
        ("max_scratch_bytes", 16, 15),
        ("max_lds_bytes", 1024, 1023),
    ];
    for (key, kept, broken) in bounds {
        let policy = |bound| format!("[[budget]]\nkernel = 'gem*'\n{key} = {bound}");
        check(k(), k(), &policy(kept), "pass | gemm unchanged");
        check(k(), k(), &policy(broken), "regression | gemm regressed budget");
    }
    let comparison = kernels([k()], [k()], "[[budget]]\nmin_waves = 8");
    assert_eq!(comparison.kernels[0].over_budget, ["waves per SIMD: 5 is under the budget of 8"]);
    let elsewhere = "[[budget]]\ntarget = 'gfx11*'\nmin_waves = 8";
    check(k(), k(), elsewhere, "pass | gemm unchanged |  | unused-budget");
}

#[test]
fn a_budget_does_not_hold_for_its_exceptions() {
    let build = || [kernel("large", 200), kernel("other", 72)];
    let comparison = kernels(build(), build(), "[[budget]]\nmax_vgprs = 64\nexcept = ['lar*']");
    assert_eq!(outline(&comparison), "regression | other regressed budget, large unchanged");
}

#[test]
fn a_budget_on_an_unknown_figure_is_not_met() {
    let k = || kernel("k", 8).dynamic_lds(None);
    check(k(), k(), "[[budget]]\nmin_waves = 4", "inconclusive | k unchanged | unknown-figure");
    check(k(), k(), "[[budget]]\nmax_vgprs = 8", "pass | k unchanged");
}

#[test]
fn waivers_must_cover_every_cause() {
    let (base, head) = (|| kernel("k", 64), || kernel("k", 128).spilling(3, 12));
    let waiver = |keys: &str| format!("[[waiver]]\nreason = 'measured faster'\n{keys}\n");
    let spills = waiver("kernel = 'k'\ncauses = ['spills']");
    let occupancy = waiver("module = 'm'\ncauses = ['occupancy']");
    let waived = "pass | k regressed spills occupancy waived";
    check(base(), head(), &waiver("kernel = 'k'"), waived);
    check(base(), head(), &spills, "regression | k regressed spills occupancy");
    check(base(), head(), &(spills + &occupancy), waived);

    let comparison = kernels([base()], [head()], &waiver("kernel = 'k'"));
    assert_eq!(comparison.kernels[0].waived.as_deref(), Some("measured faster"));
    assert_eq!((comparison.summary.regressed, comparison.summary.waived), (1, 1));

    let dead = || base().dynamic_lds(Some(70_000));
    let unwaived = "regression | k regressed cannot-launch |  | unused-waiver";
    check(base(), dead(), &waiver("kernel = 'k'"), unwaived);
    let named = waiver("kernel = 'k'\ncauses = ['cannot-launch']");
    check(base(), dead(), &named, "pass | k regressed cannot-launch waived");
}

#[test]
fn a_waiver_that_waives_nothing_is_reported() {
    let policy = "[[waiver]]\nkernel = 'gemm*'\nreason = 'old'";
    let comparison = kernels([kernel("k", 64)], [kernel("k", 128)], policy);
    assert_eq!(outline(&comparison), "regression | k regressed occupancy |  | unused-waiver");
    assert!(
        comparison.warnings[0].message.starts_with("the waiver for kernel gemm* waives nothing.")
    );
}

#[test]
fn a_deliberate_removal_can_be_waived_by_name() {
    let base = side([slot("kept", [kernel("a", 8)]), slot("old", [kernel("b", 8)])]);
    let head = side([slot("kept", [kernel("a", 8)])]);
    let waiver = "[[waiver]]\nmodule = 'old'\nreason = 'retired'\n";
    assert_eq!(sides(&base, &head, waiver).verdict, Verdict::Inconclusive);
    let comparison = sides(&base, &head, &format!("{waiver}causes = ['missing-module']"));
    assert_eq!(outline(&comparison), "pass | b removed, a unchanged |  | missing-module");

    let policy = "[[waiver]]\nmodule = 'm'\ncauses = ['unpaired-kernels']\nreason = 'rewritten'";
    check(
        kernel("a", 8),
        kernel("b", 8),
        policy,
        "pass | b added, a removed |  | unpaired-kernels",
    );
}

#[test]
fn the_policy_says_what_predictions_and_unknowns_do() {
    let k = |vgprs| kernel("k", vgprs).predicted();
    let (warn, doubt) = ("predicted = 'warn'", "predicted = 'inconclusive'");
    check(k(64), k(128), "", "regression | k regressed occupancy");
    check(k(64), k(128), warn, "pass | k regressed occupancy waived");
    check(k(64), k(128), doubt, "inconclusive | k regressed occupancy waived | predicted");
    check(k(32), k(40), doubt, "inconclusive | k changed | predicted");
    check(k(32), k(32), doubt, "pass | k unchanged");
    for policy in [warn, doubt] {
        check(kernel("k", 64), kernel("k", 128), policy, "regression | k regressed occupancy");
    }

    let [base, head] = [32, 40].map(|vgprs| kernel("k", vgprs).dynamic_lds(None));
    check(base, head, "unknown = 'warn'", "pass | k changed |  | unknown-figure");
}

#[test]
fn a_faulty_policy_is_refused_with_its_line() {
    let cases = [
        ("predicted = 'gate'\ntolerence = 1", 2, "unknown field `tolerence`"),
        ("[tolerance]\nwaves = 1", 2, "unknown field `waves`"),
        ("[[budget]]\nmin_waves = 2\nkernal = 'k'", 3, "unknown field `kernal`"),
        ("[[budget]]\nmin_waves = -1", 2, "-1"),
        ("\n[[budget]]\nkernel = 'k'", 2, "sets no bound"),
        ("[[waiver]]\nkernel = 'k'", 1, "missing field `reason`"),
        ("[[waiver]]\nkernel = 'k'\nreason = ' '", 1, "needs a reason"),
        ("[[waiver]]\nreason = 'all'", 1, "needs a kernel"),
        ("[[waiver]]\nkernel = 'k'\nreason = 'r'\ncauses = ['missing-module']", 1, "by module"),
        ("\n[[waiver]]\nkernel = 'k'\nreason = 'r'\nup_to.wavs = 1", 2, "names of figures"),
        ("[[budget]]\nmin_waves = 1\nkernel = 3", 3, "expected a pattern"),
        ("predicted = 'ignore'", 1, "unknown variant `ignore`"),
        ("predicted = ", 1, "invalid policy"),
    ];
    for (text, line, message) in cases {
        let error = Policy::parse(text.as_bytes()).unwrap_err();
        assert!(error.message.contains(message), "{text}: {error}");
        assert_eq!(error.location.unwrap().line, line, "{text}");
    }
    assert!(Policy::parse("[[budget]]\nmin_waves = 1\n".repeat(1001).as_bytes()).is_err());
    let parses = |size| Policy::parse(&vec![b'\n'; size]).is_ok();
    assert!(parses(256 << 10) && !parses((256 << 10) + 1));
}

#[test]
fn a_policy_saved_by_powershell_reads_the_same() {
    let text = "\u{feff}[tolerance]\r\nvgpr_spills = 7\r\n";
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for file in [text.as_bytes(), &utf16] {
        assert_eq!(Policy::parse(file).unwrap().tolerance.vgpr_spills, 7);
    }
}

#[test]
fn the_example_policy_is_valid() {
    let example = include_str!("../../../../examples/ci/wavegauge.toml");
    assert_eq!(Policy::parse(example.as_bytes()).unwrap().gate.harms().count(), 9);
    let is_setting = |line: &&str| line.starts_with('[') || line.contains(" = ");
    let uncommented = Vec::from_iter(
        example.lines().map(|line| line.trim_start_matches("# ")).filter(is_setting),
    );
    let policy = Policy::parse(uncommented.join("\n").as_bytes()).unwrap();
    assert!(!policy.budgets.is_empty() && !policy.waivers.is_empty());
}
