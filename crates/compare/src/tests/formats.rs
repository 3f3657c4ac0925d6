use quick_xml::events::Event;

use super::*;

const AWKWARD: &str = "=a|b`<img src=x>\\\"@here\n\u{1b}[2J&amp;";

fn sample() -> Comparison {
    let base = side([slot("m", [kernel("gemm", 64), kernel("same", 32)])]);
    let head = side([slot("m", [kernel("gemm", 70), kernel("same", 32)])]);
    let baseline = Baseline {
        commit: "c0ffee".into(),
        branch: "main".into(),
        skipped: 2,
        skipped_commits: vec!["a1".into(), "b2".into()],
    };
    let notes = Notes { baseline: Some(baseline), ..Notes::default() };
    compare(&base, &head, notes, &Policy::default(), &Filter::default())
}

/// A regressed kernel and a missing module, each with an awkward name.
fn awkward() -> Comparison {
    let base = side([slot("m", [kernel(AWKWARD, 64)]), slot(AWKWARD, [])]);
    sides(&base, &side([slot("m", [kernel(AWKWARD, 128)])]), "")
}

#[test]
fn markdown_gives_the_verdict_the_way_back_and_totals() {
    let expected = "\
## ❌ Regression: 1 kernel got worse

Compared `c0ffee` with `c0ffee`, its baseline on `main` (2 nearer commits skipped: `a1`, `b2`). Figures are measured.

Kernels: 1 regressed, 1 unchanged. Covered: 2 kernels judged in 1 module.

| Kernel | Status | Waves | VGPRs | SGPRs | LDS bytes | VGPR spills | Scratch bytes | Notes |
|---|---|--:|--:|--:|--:|--:|--:|---|
| `gemm`<br>`m` `gfx942` | **regressed: occupancy**<br>measured | 8 → 7<br>(32 → 28 per CU) | 64 → 70 | 24 | 0 | 0 | 0 | limited by vgpr; 64 VGPRs (6 fewer) would give 8 waves |

| Total | All kernels | Affected kernels | Helped | Hurt |
|---|--:|--:|--:|--:|
| waves per SIMD | 16 → 15 (-6.25%) | 8 → 7 (-12.50%) | 0 | 1 |
| waves per CU | 64 → 60 (-6.25%) | 32 → 28 (-12.50%) | 0 | 1 |
| VGPRs | 96 → 102 (+6.25%) | 64 → 70 (+9.38%) | 0 | 1 |
";
    assert_eq!(render(&sample(), Format::Markdown), expected);
}

#[test]
fn markdown_fits_a_github_comment() {
    let long = |i: usize| format!("{}{i}", "|😀".repeat(400));
    let build = |vgprs: u32, extra: usize| {
        let slots = (0..300 + extra).map(|i| Slot {
            compiler: Some(long(i + extra)),
            ..slot(&long(i), [kernel(&long(i), vgprs)])
        });
        side(slots.collect::<Vec<_>>())
    };
    let waivers: String =
        (0..20).map(|i| format!("[[waiver]]\nkernel = '{}x'\nreason = 'r'\n", long(i))).collect();
    let text = render(&sides(&build(64, 50), &build(128, 0), &waivers), Format::Markdown);
    assert!(text.len() <= 65_536, "{} bytes", text.len());
    for part in
        ["300 kernels got worse", "**regressed", "more kernels", "- … and 4", "| VGPRs | 19200"]
    {
        assert!(text.contains(part), "{part}");
    }
}

#[test]
fn names_stay_text_in_markdown_and_on_a_terminal() {
    let text = render(&awkward(), Format::Markdown);
    let row = text.lines().find(|line| line.contains("**regressed")).unwrap();
    assert_eq!(row.matches('|').count(), 10);
    assert!(row.starts_with("| <code>&#61;a&#124;b&#96;&#60;img src&#61;x&#62;"), "{row}");
    assert!(text.contains("b\\`\\<img src=x\\>") && !text.contains("@here"), "{text}");
    for format in [Format::Markdown, Format::Text, Format::Csv, Format::Junit] {
        assert!(!render(&awkward(), format).contains('\u{1b}'));
    }
}

#[test]
fn csv_has_a_line_a_kernel_and_no_formulas() {
    let text = render(&awkward(), Format::Csv);
    let rows: Vec<std::collections::HashMap<String, String>> =
        csv::Reader::from_reader(text.as_bytes()).deserialize().map(Result::unwrap).collect();
    assert_eq!(rows.len(), 1);
    assert_eq!(rows[0]["name"], "'=a|b`<img src=x>\\\"@here  [2J&amp;");
    let cells =
        ["verdict", "causes", "base_waves", "head_waves", "head_basis"].map(|key| &rows[0][key]);
    assert_eq!(cells, ["regression", "occupancy", "8", "4", "measured"]);
}

#[test]
fn junit_fails_regressions_and_errs_on_doubt() {
    let elements = |comparison: &Comparison| {
        let text = render(comparison, Format::Junit);
        let mut reader = quick_xml::Reader::from_str(&text);
        let mut names = Vec::new();
        loop {
            match reader.read_event().unwrap() {
                Event::Start(tag) => {
                    assert!(tag.attributes().all(|attribute| attribute.is_ok()));
                    names.push(tag.name().as_ref().to_owned());
                }
                Event::Eof => return (names.join(" "), text),
                _ => {}
            }
        }
    };
    let (names, text) = elements(&awkward());
    assert_eq!(names, "testsuites testsuite testcase failure testcase error testcase failure");
    assert!(text.contains(r#"tests="3" failures="2" errors="1" skipped="0""#));

    let (names, _) = elements(&sides(&side([]), &side([]), ""));
    assert_eq!(names, "testsuites testsuite testcase error testcase error testcase error");
}

#[test]
fn json_rows_hold_whole_report_entries() {
    let json: serde_json::Value = serde_json::from_str(&render(&sample(), Format::Json)).unwrap();
    assert_eq!((&json["verdict"], &json["baseline"]["skipped"]), (&"regression".into(), &2.into()));
    assert_eq!(json["kernels"][0]["causes"], serde_json::json!(["occupancy"]));
    assert_eq!(json["kernels"][0]["head"], serde_json::to_value(kernel("gemm", 70)).unwrap());
}

#[test]
fn instances_keep_their_labels_apart_and_group_by_template() {
    let name = |tile: u32| {
        format!("{}scan<policy<float, {}{tile}>, plus>", "inner::".repeat(30), "0, ".repeat(60))
    };
    let [base, head] = [64, 128]
        .map(|vgprs| side([slot("m", [7001, 7002].map(|tile| kernel(&name(tile), vgprs)))]));
    let filter = Filter { group: true, ..Filter::default() };
    let grouped = compare(&base, &head, Notes::default(), &Policy::default(), &filter);
    for format in [Format::Text, Format::Markdown] {
        let text = render(&sides(&base, &head, ""), format);
        assert!(
            text.contains("7001") && text.contains("7002") && !text.contains(&name(7001)),
            "{text}"
        );
        assert_eq!(render(&grouped, format).matches("scan<…>").count(), 1);
    }
    assert_eq!(Vec::from_iter(grouped.groups.unwrap().iter().map(|group| group.kernels)), [2]);
}
