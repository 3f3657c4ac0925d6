use formats::mir::with_body;
use model::{Finding, Limits, Options, Rules};

fn findings(mir: &str, target: &str, rules: Rules, code: &str) -> Vec<Finding> {
    let options = Options {
        target: Some(target.into()),
        passes: Some("none".into()),
        rules: Some(rules),
        ..Options::default()
    };
    let report = analyzer::analyze(&[mir.as_bytes()], &options, &Limits::default()).unwrap();
    let all = report.functions.into_iter().flat_map(|function| function.findings);
    all.filter(|finding| finding.code.to_string() == code).collect()
}

/// The text of the line that each finding points at.
fn lines(mir: &str, code: &str) -> Vec<String> {
    let text = |finding: Finding| mir.lines().nth(finding.line.unwrap() as usize - 1).unwrap();
    let found = findings(mir, "gfx803", Rules::Current, code);
    found.into_iter().map(|finding| text(finding).trim().to_owned()).collect()
}

const SET_M0: &str = "$m0 = S_MOV_B32 -1";
const CALL: &str = "$sgpr30_sgpr31 = SI_CALL undef $sgpr4_sgpr5, 0, csr_amdgpu";
const BRANCH: &str = "S_CBRANCH_SCC1 %bb.1, implicit undef $scc";
const READ_M0: &str = "S_SENDMSG 3, implicit $exec, implicit $m0";

#[test]
fn m0_is_clobbered_by_a_call_on_any_path() {
    let cases = [
        (format!("bb.0:\n{SET_M0}\n{CALL}\n{READ_M0}\n{READ_M0}"), 1),
        (format!("bb.0:\n{SET_M0}\n{READ_M0}\n{CALL}\n{SET_M0}\n{READ_M0}"), 0),
        (format!("bb.0:\n{SET_M0}\n{BRANCH}\nbb.2:\n{CALL}\nbb.1:\nS_NOP 0\nbb.3:\n{READ_M0}"), 1),
        (format!("bb.0:\n{SET_M0}\n{BRANCH}\nbb.2:\n{CALL}\n{SET_M0}\nbb.1:\n{READ_M0}"), 0),
        (format!("bb.0:\n{SET_M0}\nbb.1:\n{READ_M0}\n{CALL}\n{BRANCH}\nbb.2:"), 1),
        (format!("bb.0:\n{SET_M0}\nS_BRANCH %bb.1\nbb.2:\n{CALL}\nbb.1:\n{READ_M0}"), 0),
        (format!("bb.0:\n{}", format!("{CALL}\n{READ_M0}\n").repeat(50)), 8),
    ];
    for (body, count) in cases {
        let mir = with_body(&format!("{body}\nS_ENDPGM 0"));
        assert_eq!(lines(&mir, "m0-clobbered"), vec![READ_M0; count], "{body}");
    }
}

#[test]
fn lines_count_from_the_top_of_the_file() {
    let first = with_body("bb.0:\nS_ENDPGM 0").replace("name: f", "name: g");
    let second = with_body(&format!("bb.0:\n{CALL}\n{READ_M0}\nS_ENDPGM 0"));
    assert_eq!(lines(&format!("# note\n{first}\n{second}"), "m0-clobbered"), [READ_M0]);
}

#[test]
fn a_cheap_value_counts_only_if_it_merely_waits_through_the_peak() {
    let check = |before: &str, at_peak: &str, after: &str| {
        let body = format!(
            "bb.0:\n{before}\nS_NOP 0, implicit-def %9:vreg_128{at_peak}\nS_NOP 0, implicit %9\n{after}\nS_ENDPGM 0"
        );
        lines(&with_body(&body), "long-cheap-range")
    };
    let (constant, used) = ("%0:vgpr_32 = V_MOV_B32_e32 7, implicit $exec", "S_NOP 0, implicit %0");
    assert_eq!(check(constant, "", used), [constant]);
    assert!(check(&format!("{constant}\n{used}"), "", "").is_empty());
    assert!(check(constant, ", implicit %0", used).is_empty());
    let updated = format!("{constant}\n%0:vgpr_32 = V_NOT_B32_e32 %0, implicit $exec");
    assert!(check(&updated, "", used).is_empty());
    assert!(check("%0:vgpr_32 = V_MOV_B32_e32 $vgpr0, implicit $exec", "", used).is_empty());

    let lane = "%0:vgpr_32 = V_MBCNT_HI_U32_B32_e64 -1, %1, implicit $exec";
    let low = "%1:vgpr_32 = V_MBCNT_LO_U32_B32_e64 -1, 0, implicit $exec";
    assert_eq!(check(&format!("{low}\n{lane}"), "", used), [lane]);
}

#[test]
fn a_cliff_is_where_the_rule_sets_part() {
    let cliffs = |highest: u32, lds: u32, target: &str, rules: Rules| {
        let mir = with_body(&format!("bb.0:\nS_ENDPGM 0, implicit-def $sgpr{highest}"));
        let info =
            format!("machineFunctionInfo:\n  isEntryFunction: true\n  ldsSize: {lds}\nbody:");
        findings(&mir.replace("body:", &info), target, rules, "sgpr-cliff")
    };
    for rules in [Rules::Current, Rules::Llvm22] {
        assert_eq!(cliffs(20, 0, "gfx942", rules), []);
        assert_eq!(cliffs(93, 0, "gfx1100", rules), []);
        let [cliff] = &cliffs(93, 0, "gfx942", rules)[..] else { panic!("no cliff") };
        assert!(cliff.message.contains("8 under LLVM 22's: they count 100 SGPRs"), "{cliff:?}");
        let [cliff] = &cliffs(20, 1900, "gfx900", rules)[..] else { panic!("no cliff") };
        assert!(cliff.message.contains("1900 bytes of LDS"), "{cliff:?}");
    }
}
