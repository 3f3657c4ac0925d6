use formats::mir::with_body;
use model::{Limits, Options, Rules};

use crate::testing::{check_random_programs, opcodes_by_block, optimize_body};

const ARGUMENTS: &str = "bb.0:
    liveins: $vgpr0, $vgpr1, $sgpr0
    %a:vgpr_32 = COPY $vgpr0
    %b:vgpr_32 = COPY $vgpr1
    %s:sreg_32 = COPY $sgpr0";

fn after(body: &str) -> Vec<String> {
    optimize_body(&format!("{ARGUMENTS}\n{body}"), "gfx90a", "machine-cse").split_off(4)
}

/// Whether the two results become one, with some lines between them.
fn merges(first: &str, between: &str, second: &str) -> bool {
    let body = format!("%0:{first}\n{between}\n%1:{second}\nS_ENDPGM 0, implicit %0, implicit %1");
    after(&body).last().unwrap().ends_with("implicit %0, implicit %0")
}

const PRODUCT: &str = "vgpr_32 = V_MUL_LO_U32_e64 %a, %b, implicit $exec";

#[test]
fn a_twin_is_found_through_copies_and_keeps_only_shared_flags() {
    let body = "%0:vgpr_32 = nuw nsw V_ADD_U32_e64 %a, %b, 0, implicit $exec
        S_NOP 0, implicit killed %0
        %1:vgpr_32 = COPY %a
        %2:vgpr_32 = nsw V_ADD_U32_e64 %1, %b, 0, implicit $exec
        S_ENDPGM 0, implicit %2";
    let expected = [
        "%0:vgpr_32 = nsw V_ADD_U32_e64 %a, %b, 0, implicit $exec",
        "S_NOP 0, implicit %0",
        "S_ENDPGM 0, implicit %0",
    ];
    assert_eq!(after(body), expected);
}

#[test]
fn sources_commute_with_their_modifiers() {
    let float = |opcode, sources| {
        format!("vgpr_32 = nofpexcept {opcode} {sources}, 0, 0, implicit $mode, implicit $exec")
    };
    let difference = float("V_SUB_F32_e64", "1, %a, 0, %b");
    assert!(merges(&difference, "", &float("V_SUBREV_F32_e64", "0, %b, 1, %a")));
    assert!(!merges(&difference, "", &float("V_SUBREV_F32_e64", "1, %b, 0, %a")));
    assert!(!merges(&difference, "", &float("V_SUB_F32_e64", "0, %b, 1, %a")));
    let new_mode = "S_SETREG_B32_mode %s, 2177, implicit-def $mode, implicit $mode";
    assert!(!merges(&difference, new_mode, &difference));
}

#[test]
fn nomerge_on_either_side_and_handoffs_stay_apart() {
    let flagged = PRODUCT.replace("= ", "= nomerge ");
    assert!(merges(PRODUCT, "", PRODUCT));
    assert!(!merges(&flagged, "", PRODUCT) && !merges(PRODUCT, "", &flagged));
    let handoff = "vgpr_32 = REGALLOC_HANDOFF_VGPR %a";
    assert!(!merges(handoff, "", handoff));
}

#[test]
fn a_vector_result_does_not_cross_a_direct_write_of_exec() {
    assert!(!merges(PRODUCT, "$exec = S_MOV_B64 -1", PRODUCT));
    assert!(!merges(PRODUCT, "bb.1:\n$exec = S_MOV_B64 -1\nbb.2:", PRODUCT));
    let scalar = "sreg_32 = S_MUL_I32 %s, %s";
    assert!(merges(scalar, "$exec = S_MOV_B64 -1", scalar));
}

#[test]
fn only_constant_memory_is_read_once() {
    let load = |kind| {
        format!(
            "vgpr_32 = DS_READ_B32_gfx9 %a, 0, 0, implicit $exec :: ({kind}load (s32), addrspace 3)"
        )
    };
    assert!(!merges(&load(""), "", &load("")));
    assert!(merges(&load("dereferenceable invariant "), "", &load("dereferenceable invariant ")));
}

#[test]
fn a_comparison_is_reused_in_the_next_block_unless_scc_changes() {
    let body = |between| {
        format!(
            "S_CMP_EQ_U32 %s, 0, implicit-def $scc
            S_NOP 0, implicit killed $scc
            {between}
            bb.1:
            S_CMP_EQ_U32 %s, 0, implicit-def $scc
            S_ENDPGM 0, implicit $scc"
        )
    };
    assert_eq!(
        after(&body(""))[1..],
        ["S_NOP 0, implicit $scc", "bb.1:", "S_ENDPGM 0, implicit $scc"]
    );
    assert!(
        after(&body("%0:sreg_32 = S_NOT_B32 %s, implicit-def dead $scc"))[4].starts_with("S_CMP")
    );
}

#[test]
fn mbcnt_is_done_again_far_away_under_current_rules_only() {
    let count = "vgpr_32 = V_MBCNT_LO_U32_B32_e64 -1, %a, implicit $exec";
    let mir = with_body(&format!(
        "{ARGUMENTS}\n%0:{count}\nS_NOP 0, implicit %0\nbb.1:\nbb.2:\n%1:{count}\nS_ENDPGM 0, implicit %1"
    ));
    let left = [Rules::Current, Rules::Llvm22].map(|rules| {
        let (target, passes) = (Some("gfx90a".into()), Some("machine-cse".into()));
        let options = Options { target, passes, rules: Some(rules), ..Options::default() };
        analyzer::optimize(mir.as_bytes(), &options, &Limits::default())
            .unwrap()
            .matches("V_MBCNT")
            .count()
    });
    assert_eq!(left, [2, 1]);
}

#[test]
fn a_partly_redundant_expression_moves_to_the_dominator() {
    let body = format!(
        "{ARGUMENTS}
        S_CBRANCH_SCC1 %bb.2, implicit undef $scc
        bb.1:
        %0:sreg_32 = S_MUL_I32 %s, %s
        S_NOP 0, implicit %0
        bb.2:
        %1:sreg_32 = S_MUL_I32 %s, %s
        S_ENDPGM 0, implicit %1"
    );
    let expected = "COPY COPY COPY S_MUL_I32 S_CBRANCH_SCC1 | S_NOP | S_ENDPGM";
    assert_eq!(opcodes_by_block(&body, "gfx90a", "machine-cse"), expected);
}

#[test]
fn random_programs_keep_their_meaning() {
    assert!(check_random_programs("none", "machine-cse", 200) > 100);
}
