//! What the base's policy means for the head's, and the waivers that `accept` writes.

use model::Excluded;

use super::*;

const WAIVER: &str = "[[waiver]]\nkernel = 'k'\nreason = 'A larger tile.'\n";

fn under(base_policy: &str, policy: &str, base: &Side, head: &Side) -> Comparison {
    let parse = |text: &str| Policy::parse(text.as_bytes()).unwrap();
    let notes = Notes { base_policy: Some(Arc::new(parse(base_policy))), ..Notes::default() };
    compare(base, head, notes, &parse(policy), &Filter::default())
}

fn build(function: FunctionReport) -> Side {
    side([slot("m", [function])])
}

fn accepted(comparison: &Comparison, policy: &str) -> String {
    let json = render(comparison, Format::Json);
    String::from_utf8(accept(&json, policy.as_bytes(), "Meant.", &Filter::default()).unwrap().file)
        .unwrap()
}

#[test]
fn a_waiver_of_a_regression_covers_only_the_change_that_adds_it() {
    let other = WAIVER.replace("'k'", "'other'");
    let second = WAIVER.replace("larger", "still larger");
    let both = format!("{WAIVER}{other}");
    for (base_policy, policy, expected) in [
        ("", WAIVER.to_owned(), Verdict::Pass),
        (WAIVER, WAIVER.to_owned(), Verdict::Regression),
        (WAIVER, second.clone(), Verdict::Regression),
        (WAIVER, WAIVER.replace("'k'", "'k*'"), Verdict::Regression),
        (WAIVER, format!("{WAIVER}causes = ['occupancy']"), Verdict::Regression),
        (&both, format!("{other}{WAIVER}"), Verdict::Regression),
        (WAIVER, format!("{second}{WAIVER}"), Verdict::Pass),
        (&other, both.clone(), Verdict::Pass),
        (&other, WAIVER.to_owned(), Verdict::Pass),
        (WAIVER, format!("{WAIVER}standing = true"), Verdict::Pass),
        (WAIVER, format!("{WAIVER}up_to = {{ waves = 2 }}"), Verdict::Pass),
        (WAIVER, format!("{WAIVER}up_to = {{ waves = 3 }}"), Verdict::Regression),
    ] {
        let comparison =
            under(base_policy, &policy, &build(kernel("k", 120)), &build(kernel("k", 200)));
        assert_eq!(comparison.verdict, expected, "{base_policy}\nthen\n{policy}");
    }
    let comparison = under(WAIVER, WAIVER, &build(kernel("k", 120)), &build(kernel("k", 200)));
    assert!(comparison.warnings[0].message.contains("`wavegauge accept`"));
}

#[test]
fn a_waiver_of_what_comes_back_in_every_commit_lasts() {
    let policy = format!("[[budget]]\nmax_vgprs = 64\n{WAIVER}");
    let verdict = |vgprs| {
        under(&policy, &policy, &build(kernel("k", 120)), &build(kernel("k", vgprs))).verdict
    };
    assert_eq!([120, 200].map(verdict), [Verdict::Pass, Verdict::Regression]);

    let policy =
        "[[waiver]]\nmodule = '*'\ncauses = ['unread-file', 'missing-module']\nreason = 'r'";
    let partly_read = || edited(slot("m", [kernel("k", 8)]), |it| it.unread.push("SPIR-V".into()));
    let head = side([partly_read()]);
    assert_eq!(under(policy, policy, &head, &head).verdict, Verdict::Pass);
    let base = side([partly_read(), slot("gone", [kernel("g", 8)])]);
    assert_eq!(under(policy, policy, &base, &head).verdict, Verdict::Inconclusive);
}

#[test]
fn every_way_to_loosen_a_policy_is_told_and_no_way_to_tighten_it() {
    let build = build(kernel("k", 8));
    let looser =
        |base: &str, head: &str| under(base, head, &build, &build).looser_policy.join("; ");
    let budget = "[[budget]]\nmin_waves = 4\n";
    let eased = "the budget of 4 waves per SIMD for every kernel was eased";
    for (strict, loose, expected) in [
        ("", "predicted = 'warn'", "predicted is now warn"),
        ("predicted = 'inconclusive'", "", "predicted is now gate"),
        ("", "unknown = 'warn'", "unknown is now warn"),
        ("", "tolerance.occupancy_percent = 9", "occupancy_percent rose from 0 to 9"),
        ("", "tolerance.vgpr_spills = 9", "vgpr_spills rose from 0 to 9"),
        ("", "tolerance.scratch_bytes = 9", "scratch_bytes rose from 0 to 9"),
        ("", "gate.min_share_percent = 0.5", "min_share_percent rose from 0 to 0.5"),
        ("", "gate.ignore = ['matrix-lost']", "matrix-lost no longer gates"),
        ("exclude = ['a']", "exclude = ['b', 'a']", "exclude gained b"),
        ("", "baseline.sources = ['a']", "baseline sources are now only a"),
        ("baseline.sources = ['a', 'b']", "baseline.sources = ['a']", "baseline sources lost b"),
        (budget, "", eased),
        (budget, "[[budget]]\nmin_waves = 3", eased),
        (budget, &format!("{budget}except = ['k']"), eased),
        (budget, &format!("{budget}kernel = 'k'"), eased),
        ("", WAIVER, "a new waiver for kernel k"),
        (WAIVER, &format!("{WAIVER}standing = true"), "a wider standing waiver for kernel k"),
    ] {
        assert_eq!(looser(strict, loose), expected);
        assert_eq!(looser(loose, strict), "");
        assert_eq!(looser(loose, loose), "");
    }
    assert_eq!(looser(WAIVER, &WAIVER.replace("larger", "bigger")), "");
    assert_eq!(looser("", "[[rename]]\nfrom = 'a'\nto = 'b'"), "the renames differ");
    assert!(looser("", "[[launch]]\nworkgroup_size = 64").contains("launches differ"));
}

#[test]
fn every_format_names_excluded_code_and_a_looser_policy() {
    let file = |path: String| Excluded { module: path.clone(), path, rule: "*.co".into() };
    let mut base = build(kernel("k", 8));
    base.files.excluded = (0..500).map(|number| file(format!("a{number}.co"))).collect();
    let mut head = base.clone();
    head.files.excluded.push(file("my_filter.co".into()));
    let comparison = under("", "tolerance.vgpr_spills = 9", &base, &head);
    for &format in <Format as strum::VariantArray>::VARIANTS {
        let text = render(&comparison, format);
        assert!(text.contains("my_filter.co") && text.contains("vgpr_spills rose"), "{text}");
    }
    assert_eq!(words::headline(&comparison), "Pass: no kernel regressed, under a looser policy");
}

#[test]
fn what_is_accepted_passes_and_nothing_worse_does() {
    let lean = || kernel("k", 40);
    for (policy, meant, worse) in [
        ("", kernel("k", 120), kernel("k", 200)),
        ("", kernel("k", 120), kernel("k", 120).spilling(1, 4)),
        ("", lean().spilling(2, 8), lean().spilling(2, 12)),
        ("", lean().dynamic_lds(Some(70_000)), lean().dynamic_lds(Some(70_000)).spilling(1, 4)),
        ("[[budget]]\nmax_vgprs = 44", kernel("k", 48), kernel("k", 52)),
        (WAIVER, kernel("k", 120), kernel("k", 200)),
    ] {
        let [base, meant, worse] = [lean(), meant, worse].map(build);
        let failed = under(policy, policy, &base, &meant);
        assert_eq!(failed.verdict, Verdict::Regression);
        let new_policy = accepted(&failed, policy);
        assert!(new_policy.starts_with(policy));
        assert_eq!(
            under(policy, &new_policy, &base, &meant).verdict,
            Verdict::Pass,
            "{new_policy}"
        );
        assert_eq!(under(&new_policy, &new_policy, &meant, &meant).verdict, Verdict::Pass);
        assert_eq!(under(&new_policy, &new_policy, &meant, &worse).verdict, Verdict::Regression);
        assert_eq!(under(policy, &new_policy, &base, &worse).verdict, Verdict::Regression);
    }
}

#[test]
fn an_accepted_regression_leaves_no_doubt_behind() {
    let base = side([slot("m", [kernel("k", 40)]), slot("gone", [kernel("g", 8)])]);
    let head = build(FunctionReport { lower_bound: true, ..kernel("k", 120) });
    let policy = accepted(&sides(&base, &head, ""), "");
    assert_eq!(sides(&base, &head, &policy).verdict, Verdict::Pass, "{policy}");

    let stand_in = Side { state: SideState::StandIn("abc has no results".into()), ..base };
    let json = render(&sides(&stand_in, &head, ""), Format::Json);
    assert!(accept(&json, b"", "Meant.", &Filter::default()).is_err());
}

#[test]
fn accepted_names_stay_text_in_any_encoding() {
    let name = "*\"\\\n[[waiver]]\u{7f}\u{202e}é";
    let with = |own, other| {
        side([slot("m?", [kernel(name, own), kernel(&format!("other{name}"), other)])])
    };
    let failed = sides(&with(40, 40), &with(120, 40), "");
    let policy = accepted(&failed, "# A comment with no line end");
    assert!(!policy.contains(['\u{7f}', '\u{202e}']));
    assert_eq!(sides(&with(40, 40), &with(120, 40), &policy).verdict, Verdict::Pass);
    assert_eq!(sides(&with(40, 40), &with(120, 120), &policy).verdict, Verdict::Regression);

    let wide = Vec::from_iter("\u{feff}# Ours\r\n".encode_utf16().flat_map(u16::to_le_bytes));
    let file =
        accept(&render(&failed, Format::Json), &wide, "Meant.", &Filter::default()).unwrap().file;
    assert!(file.starts_with(&wide));
    assert_eq!(Policy::parse(&file).unwrap().waivers.len(), 1);
}

#[test]
fn one_kernel_can_be_accepted_alone() {
    let with = |vgprs| side([slot("m", [kernel("k", vgprs), kernel("other", vgprs)])]);
    let json = render(&sides(&with(40), &with(120), ""), Format::Json);
    let only = Filter { kernel: Some("k".into()), ..Filter::default() };
    let accepted = accept(&json, b"", "Meant.", &only).unwrap();
    assert_eq!(accepted.left_out, 1);
    let after = sides(&with(40), &with(120), &String::from_utf8(accepted.file).unwrap());
    let failing = after.kernels.iter().filter(|row| row.fails());
    assert_eq!(Vec::from_iter(failing.map(|row| &row.name)), ["other"]);
}
