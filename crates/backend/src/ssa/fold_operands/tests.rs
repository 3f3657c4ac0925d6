use crate::testing::{check_random_programs, optimize_body};

/// What is left of `code`, which defines %9 from the VGPR %0 and the SGPRs %1 and %2.
fn fold(target: &str, code: &str) -> String {
    let body = format!(
        "bb.0:
        %0:vgpr_32 = COPY $vgpr0
        %1:sreg_32 = COPY $sgpr0
        %2:sreg_32 = COPY $sgpr1
        {code}
        S_ENDPGM 0, implicit %9, implicit %0, implicit %1, implicit %2"
    );
    let lines = optimize_body(&body, target, "si-fold-operands,dead-mi-elimination");
    lines[4..lines.len() - 1].join("; ").replace(", implicit $exec", "")
}

#[test]
fn a_constant_goes_where_the_encoding_has_room() {
    let with = |target, value: i32, user: &str| {
        let code = format!(
            "%3:sreg_32 = S_MOV_B32 {value}\n%4:vgpr_32 = COPY %3\n%9:vgpr_32 = {user}, implicit $exec"
        );
        fold(target, &code)
    };
    let (add3, sub) = ("V_ADD3_U32_e64 %0, %0, %4", "V_SUB_U32_e64 %0, %4, 0");
    assert_eq!(with("gfx900", 64, add3), "%9:vgpr_32 = V_ADD3_U32_e64 %0, %0, 64");
    assert_eq!(with("gfx1030", 65, add3), "%9:vgpr_32 = V_ADD3_U32_e64 %0, %0, 65");
    assert_eq!(
        with("gfx900", 65, add3),
        "%4:vgpr_32 = V_MOV_B32_e32 65; %9:vgpr_32 = V_ADD3_U32_e64 %0, %0, %4"
    );
    assert_eq!(with("gfx900", 65, sub), "%9:vgpr_32 = V_SUBREV_U32_e32 65, %0");
    // The short form cannot clamp.
    assert!(with("gfx900", 65, "V_SUB_U32_e64 %0, %4, 1").contains("V_MOV_B32_e32 65"));
    // 1.0 as a float is no constant of a 16-bit instruction.
    assert!(with("gfx900", 0x3f80_0000, "V_ADD_U16_e64 %0, %4, 0").contains("V_MOV_B32_e32"));
}

#[test]
fn sgprs_share_the_constant_bus() {
    let code = "%3:vgpr_32 = COPY %1
        %4:vgpr_32 = COPY %2
        %9:vgpr_32 = V_ADD3_U32_e64 %4, %3, %3, implicit $exec";
    assert_eq!(
        fold("gfx900", code),
        "%4:vgpr_32 = COPY %2; %9:vgpr_32 = V_ADD3_U32_e64 %4, %1, %1"
    );
    assert_eq!(fold("gfx1030", code), "%9:vgpr_32 = V_ADD3_U32_e64 %2, %1, %1");
}

#[test]
fn a_short_add_carries_through_vcc_only_if_that_is_free() {
    let code = |last: &str| {
        format!(
            "%3:sreg_32 = S_MOV_B32 1000
            %4:vgpr_32, %9:sreg_64_xexec = V_ADD_CO_U32_e64 %3, %0, 0, implicit $exec
            S_NOP 0, implicit %4{last}"
        )
    };
    assert_eq!(
        fold("gfx803", &code("")),
        "%4:vgpr_32 = V_ADD_CO_U32_e32 1000, %0, implicit-def $vcc; \
         %9:sreg_64_xexec = COPY killed $vcc; S_NOP 0, implicit %4"
    );
    assert!(fold("gfx803", &code(", implicit $vcc")).contains("V_ADD_CO_U32_e64 %3"));
}

#[test]
fn a_constant_addend_unties_its_instruction() {
    let code = "%3:vgpr_32 = V_MOV_B32_e32 1065353216, implicit $exec
        %9:vgpr_32 = V_FMAC_F32_e64 0, %0, 0, %0, 0, %3, 0, 0, implicit $mode, implicit $exec";
    assert_eq!(
        fold("gfx90a", code),
        "%9:vgpr_32 = V_FMA_F32_e64 0, %0, 0, %0, 0, 1065353216, 0, 0, implicit $mode"
    );
}

#[test]
fn a_half_of_a_wide_constant_can_leave_a_copy_or_a_move() {
    let with = |opcode: &str, half: &str| {
        let code = format!(
            "%3:sreg_64 = S_MOV_B64_IMM_PSEUDO 4294967295
            %9:vgpr_32 = {opcode} %3.{half}, %0, implicit $exec"
        );
        fold("gfx900", &code)
    };
    assert_eq!(with("V_AND_B32_e64", "sub0"), "%9:vgpr_32 = COPY %0");
    assert_eq!(with("V_AND_B32_e64", "sub1"), "%9:vgpr_32 = V_MOV_B32_e32 0");
    assert_eq!(with("V_OR_B32_e64", "sub0"), "%9:vgpr_32 = V_MOV_B32_e32 -1");
    assert_eq!(with("V_XOR_B32_e64", "sub0"), "%9:vgpr_32 = V_XOR_B32_e64 -1, %0");
}

#[test]
fn a_scalar_copied_in_a_loop_is_not_read_after_it() {
    let code = "bb.1:
        %3:sreg_32 = PHI %1, %bb.0, %4, %bb.1
        %4:sreg_32 = S_BREV_B32 %3
        %5:vgpr_32 = COPY %4
        S_CBRANCH_EXECNZ %bb.1, implicit $exec
        bb.2:
        %9:vgpr_32 = V_NOT_B32_e32 %5, implicit $exec";
    assert!(fold("gfx900", code).ends_with("V_NOT_B32_e32 %5"));
}

#[test]
fn random_programs_keep_their_meaning() {
    assert!(check_random_programs("none", "si-fold-operands", 200) > 100);
}
