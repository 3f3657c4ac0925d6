use crate::testing::{check_random_programs, opcodes_by_block};

/// The opcodes that are in the preheader, and not there at first, once a loop with this body has been through.
fn hoisted(body: &str) -> String {
    let function = format!(
        "bb.0:
        liveins: $vgpr0, $sgpr0_sgpr1
        %a:vgpr_32 = COPY $vgpr0
        %p:sgpr_64 = COPY $sgpr0_sgpr1
        bb.1:
        {body}
        S_CBRANCH_SCC1 %bb.1, implicit undef $scc
        bb.9:
        S_ENDPGM 0, implicit %a, implicit %p"
    );
    let blocks = opcodes_by_block(&function, "gfx90a", "early-machinelicm");
    blocks.split(" | ").next().unwrap().trim_start_matches("COPY COPY").trim().to_owned()
}

const SQUARE: &str = "%0:vgpr_32 = V_MUL_LO_U32_e64 %a, %a, implicit $exec";
const LOAD: &str = "%0:sreg_32_xm0_xexec = S_LOAD_DWORD_IMM %p, 0, 0 :: (load (s32), addrspace 1)";

#[test]
fn an_invariant_chain_leaves_but_not_what_is_convergent() {
    let body = format!(
        "{SQUARE}
        %1:vgpr_32 = V_NOT_B32_e32 %0, implicit $exec
        %2:sreg_32_xm0 = V_READFIRSTLANE_B32 %1, implicit $exec"
    );
    assert_eq!(hoisted(&body), "V_MUL_LO_U32_e64 V_NOT_B32_e32");
}

#[test]
fn exec_holds_back_what_depends_on_it() {
    let compare = "%1:sreg_64 = V_CMP_EQ_U32_e64 %a, 0, implicit $exec\nS_NOP 0, implicit %1";
    let rejoin = "SI_END_CF %p, implicit-def $exec, implicit-def $scc, implicit $exec";
    assert_eq!(hoisted(&format!("{SQUARE}\n{compare}")), "V_MUL_LO_U32_e64 V_CMP_EQ_U32_e64");
    assert_eq!(hoisted(&format!("{rejoin}\n{SQUARE}\n{compare}")), "V_MUL_LO_U32_e64");
    assert_eq!(hoisted(&format!("$exec = S_MOV_B64 -1\n{SQUARE}")), "");
}

#[test]
fn a_load_leaves_only_if_it_always_runs_and_nothing_stores() {
    let store =
        "GLOBAL_STORE_DWORD_SADDR %a, %a, %p, 0, 0, implicit $exec :: (store (s32), addrspace 1)";
    assert_eq!(hoisted(LOAD), "S_LOAD_DWORD_IMM");
    assert_eq!(hoisted(&format!("{LOAD}\n{store}")), "");
    assert_eq!(hoisted(&format!("S_CBRANCH_VCCZ %bb.9, implicit undef $vcc\nbb.2:\n{LOAD}")), "");
}

#[test]
fn twins_are_folded_unless_either_is_nomerge() {
    let count = |first, second| {
        let constant = "V_MOV_B32_e32 9, implicit $exec";
        let body = format!("%0:vgpr_32 = {first}{constant}\n%1:vgpr_32 = {second}{constant}");
        hoisted(&body).matches("V_MOV").count()
    };
    assert_eq!([count("", ""), count("nomerge ", ""), count("", "nomerge ")], [1, 2, 2]);
}

#[test]
fn hoisting_stops_at_the_pressure_limit() {
    let product = |n| format!("%{n}:vgpr_32 = V_MUL_LO_U32_e64 %a, {n}, implicit $exec\n");
    // The limit is 64 for a function that may run in workgroups of 1024, and `%a` takes one.
    assert_eq!(hoisted(&(0..100).map(product).collect::<String>()).matches("V_MUL").count(), 62);
}

#[test]
fn a_preheader_is_made_only_for_a_loop_that_needs_one() {
    let function = |source| {
        format!(
            "bb.0:
            %0:sreg_32 = S_MOV_B32 1
            S_CBRANCH_SCC1 %bb.2, implicit undef $scc
            bb.1:
            %1:sreg_32 = PHI %0, %bb.0, %2, %bb.1
            %2:sreg_32 = S_MUL_I32 {source}, %0
            S_CBRANCH_SCC0 %bb.1, implicit undef $scc
            bb.2:
            S_ENDPGM 0"
        )
    };
    let blocks = |source| opcodes_by_block(&function(source), "gfx90a", "early-machinelicm");
    assert_eq!(blocks("%1"), "S_MOV_B32 S_CBRANCH_SCC1 | PHI S_MUL_I32 S_CBRANCH_SCC0 | S_ENDPGM");
    assert_eq!(
        blocks("%0"),
        "S_MOV_B32 S_CBRANCH_SCC1 S_BRANCH | S_MUL_I32 S_BRANCH | PHI S_CBRANCH_SCC0 | S_ENDPGM"
    );
}

#[test]
fn random_programs_keep_their_meaning() {
    assert!(check_random_programs("none", "early-machinelicm", 200) > 60);
}
