use crate::testing::{check_random_programs, opcodes_by_block};

/// The opcodes between the comparison and the end, for a diamond with these arms, which define `%0` and `%1`.
fn converted(branch: &str, class: &str, first: &str, second: &str) -> String {
    let body = format!(
        "bb.0:
        liveins: $sgpr0, $vgpr0_vgpr1, $vcc
        %s:sreg_32 = COPY $sgpr0
        %v:vreg_64_align2 = COPY $vgpr0_vgpr1
        S_CMP_EQ_U32 %s, 0, implicit-def $scc
        {branch}
        bb.1:
        %0:{class} = {first}
        S_BRANCH %bb.3
        bb.2:
        %1:{class} = {second}
        bb.3:
        %2:{class} = PHI %0, %bb.1, %1, %bb.2
        S_ENDPGM 0, implicit %2"
    );
    let opcodes = opcodes_by_block(&body, "gfx90a", "early-ifcvt");
    opcodes.trim_start_matches("COPY COPY S_CMP_EQ_U32 ").trim_end_matches(" S_ENDPGM").to_owned()
}

const ON_SCC: &str = "S_CBRANCH_SCC1 %bb.2, implicit $scc";
const ON_VCC: &str = "S_CBRANCH_VCCZ %bb.2, implicit $vcc";
const SQUARE: &str = "S_MUL_I32 %s, %s";

#[test]
fn one_value_needs_no_select_unless_either_definition_is_nomerge() {
    let flagged = format!("nomerge {SQUARE}");
    assert_eq!(converted(ON_SCC, "sreg_32", SQUARE, SQUARE), "S_MUL_I32 S_MUL_I32 COPY");
    for (first, second) in [(SQUARE, &*flagged), (&flagged, SQUARE)] {
        assert_eq!(
            converted(ON_SCC, "sreg_32", first, second),
            "S_MUL_I32 S_MUL_I32 S_CSELECT_B32"
        );
    }
}

#[test]
fn the_condition_outlives_an_arm_that_writes_scc() {
    assert_eq!(
        converted(ON_SCC, "sreg_32", SQUARE, "S_NOT_B32 %s, implicit-def dead $scc"),
        "S_CSELECT_B64 S_NOT_B32 S_MUL_I32 S_AND_B64 S_CSELECT_B32"
    );
}

#[test]
fn a_vector_tuple_is_selected_a_dword_at_a_time_on_a_uniform_mask() {
    assert_eq!(
        converted(ON_VCC, "vreg_64_align2", "COPY %v", "IMPLICIT_DEF"),
        "S_AND_B64 S_CSELECT_B64 COPY IMPLICIT_DEF V_CNDMASK_B32_e64 V_CNDMASK_B32_e64 REG_SEQUENCE"
    );
}

#[test]
fn loads_long_arms_and_branches_on_exec_stay() {
    let load = "DS_READ_B32_gfx9 %v.sub0, 0, 0, implicit $exec :: (load (s32), addrspace 3)";
    let long: String = (10..30).map(|n| format!("\n%{n}:sreg_32 = {SQUARE}")).collect();
    let cases = [
        (ON_SCC, "vgpr_32", load.to_owned()),
        (ON_SCC, "sreg_32", format!("{SQUARE}{long}")),
        ("S_CBRANCH_EXECZ %bb.2, implicit $exec", "sreg_32", SQUARE.to_owned()),
    ];
    for (branch, class, arm) in cases {
        assert!(converted(branch, class, &arm, "COPY %s").ends_with("| COPY | PHI"), "{arm}");
    }
}

#[test]
fn an_inner_conversion_opens_the_way_for_the_outer() {
    let body = "bb.0:
        %0:sreg_32 = S_MOV_B32 0
        S_CBRANCH_SCC1 %bb.4, implicit undef $scc
        bb.1:
        S_CMP_EQ_U32 %0, 0, implicit-def $scc
        S_CBRANCH_SCC1 %bb.3, implicit $scc
        bb.2:
        %1:sreg_32 = S_MOV_B32 1
        bb.3:
        %2:sreg_32 = PHI %0, %bb.1, %1, %bb.2
        bb.4:
        %3:sreg_32 = PHI %0, %bb.0, %2, %bb.3
        S_ENDPGM 0, implicit %3";
    let opcodes = opcodes_by_block(body, "gfx1100", "early-ifcvt");
    assert!(
        !opcodes.contains('|') && opcodes.ends_with("S_AND_B32 S_CSELECT_B32 S_ENDPGM"),
        "{opcodes}"
    );
}

#[test]
fn random_programs_keep_their_meaning() {
    assert!(check_random_programs("none", "early-ifcvt", 200) > 40);
}
