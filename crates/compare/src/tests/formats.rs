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
    let mut comparison = sides(&build(64, 50), &build(128, 0), &waivers);
    for (length, part) in [(Length::Screen, "the worst first"), (Length::Rows, "| VGPRs | 19200")] {
        comparison.length = length;
        let text = render(&comparison, Format::Markdown);
        assert!(text.len() <= 65_536, "{} bytes", text.len());
        for part in ["300 kernels got worse", "50 times", "which --all lists", part] {
            assert!(text.contains(part), "{part}");
        }
    }
}

/// Forty templates, each with instances that regress, become stubs, or are new and spill.
fn library() -> Comparison {
    let build = |is_head: bool| {
        let mut kernels = Vec::new();
        for template in 0..40 {
            let name = |instance| format!("t{template}<{instance}>");
            kernels.extend([0, 1].map(|it| kernel(&name(it), if is_head { 128 } else { 64 })));
            kernels
                .push(FunctionReport { stub: is_head, ..kernel(&name(2), 8 + u32::from(is_head)) });
            kernels.extend(is_head.then(|| kernel(&name(3), 512).spilling(template + 1, 400)));
        }
        let gone = (0..9).filter(|_| !is_head).map(|it| slot(&format!("gone{it}"), []));
        side(Vec::from_iter(gone.chain([slot("m", kernels)])))
    };
    sides(&build(false), &build(true), "")
}

#[test]
fn a_large_comparison_fits_one_screen_unless_all_is_asked_for() {
    let mut comparison = library();
    let Coverage { judged, not_judged, without_base, .. } = comparison.coverage;
    assert_eq!([judged, not_judged, without_base], [120, 0, 40]);
    for format in [Format::Text, Format::Markdown] {
        comparison.length = Length::Screen;
        let text = render(&comparison, format).replace('\\', "");
        let parts = [
            "120 kernels got worse",
            "Scratch bytes",
            "[occupancy] t0<…>: 2 kernels on gfx942",
            "and 44 more kernels in 22 groups",
            "every path traps (40 kernels)",
            "former stubs that spill (40 kernels)",
            "t39<…>: 1 kernel on gfx942; up to 40 VGPR spills",
            "[missing-module], 9 times in 9 modules: Build it",
        ];
        let places = parts.map(|part| text.find(part).unwrap_or_else(|| panic!("{part}\n{text}")));
        assert!(places.is_sorted() && text.lines().count() <= 100, "{text}");

        comparison.length = Length::All;
        let text = render(&comparison, format);
        assert_eq!([text.matches("<3>").count(), text.matches("Build it").count()], [40, 9]);
    }
}

#[test]
fn a_target_has_the_spills_of_a_former_stub_and_gains_nothing_by_a_new_one() {
    let stub = |name| FunctionReport { stub: true, ..kernel(name, 8) };
    let spilling = |name, spills| kernel(name, 512).spilling(spills, 400);
    let comparison = kernels([stub("a"), spilling("b", 50)], [spilling("a", 7), stub("b")], "");
    let spills = comparison.targets[0].totals.iter().find(|it| it.figure == "vgpr_spills").unwrap();
    assert_eq!([spills.base, spills.head], [0, 7]);
}

#[test]
fn a_row_says_first_what_was_built_differently() {
    let build = |vgprs, bound, compiler: &str| {
        let mut kernel = kernel("k", vgprs);
        kernel.occupancy.as_mut().unwrap().workgroup_sizes = Some([1, bound]);
        let compiler = format!("clang {compiler} (https://example.org/llvm 0123456789abcdef)");
        side([Slot { compiler: Some(compiler), ..slot("m", [kernel]) }])
    };
    let text = render(&sides(&build(64, 256, "21"), &build(128, 1024, "22"), ""), Format::Text);
    let first =
        "measured)\n    built differently: launch bound 256 → 1024, compiler clang 21 → clang 22\n";
    assert!(text.contains(first), "{text}");
}

#[test]
fn a_row_names_the_callee_the_scratch_and_what_is_left_open() {
    let mut head = kernel("k", 128).spilling(0, 288).dynamic_lds(None);
    let name = "journal".to_owned();
    head.callee =
        Some(model::Callee { display_name: name.clone(), name, total_vgprs: 128, caller_vgprs: 5 });
    head.scratch = vec![model::ScratchUse::new(model::ScratchKind::PrivateArray, Some(288))];
    let text = render(&kernels([kernel("k", 64)], [head], ""), Format::Text);
    for part in [
        "its callee journal takes 128 VGPRs, and its own code 5",
        "its scratch holds a private array (288 bytes)",
        "not judged besides: what dynamic LDS does to its occupancy [unknown-figure]",
    ] {
        assert!(text.contains(part), "{part}\n{text}");
    }
}

#[test]
fn a_wave_lost_to_sgprs_says_what_llvm_22_prints() {
    let text = |sgprs| {
        let mut head = kernel("k", 32).body("new");
        head.resources.sgprs = Some(sgprs);
        let query = OccupancyQuery {
            target: "gfx942".to_owned(),
            vgprs: Some(32),
            sgprs: Some(sgprs),
            workgroup_size: Some(256),
            ..OccupancyQuery::default()
        };
        head.occupancy = Some(calculate_occupancy(&query).unwrap());
        render(&kernels([kernel("k", 32)], [head], ""), Format::Text)
    };
    assert!(text(96).contains("LLVM 22 prints up to 8 waves"), "{}", text(96));
    assert!(!text(64).contains("LLVM 22"));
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
