use crate::testing::{
    check_program, check_random_programs, opcodes_by_block, optimize_body, random_program,
};

const OUT_OF_SSA: &str = "phi-node-elimination,twoaddressinstruction,register-coalescer";

/// The lines of the result, without `implicit $exec`.
fn coalesce(body: &str) -> Vec<String> {
    let lines = optimize_body(body, "gfx90a", "register-coalescer").into_iter().skip(1);
    lines.map(|line| line.replace(", implicit $exec", "")).collect()
}

fn opcodes(body: &str) -> String {
    opcodes_by_block(body, "gfx90a", OUT_OF_SSA)
}

#[test]
fn parts_are_made_in_place_in_their_tuple() {
    let body = "bb.0:
        %0:vgpr_32 = COPY $vgpr0
        %1:vgpr_32 = V_NOT_B32_e32 %0, implicit $exec
        %2:vreg_64_align2 = REG_SEQUENCE %1, %subreg.sub0, %0, %subreg.sub1
        S_ENDPGM 0, implicit %2, implicit %0";
    let wanted = [
        "undef %2.sub1:vreg_64_align2 = COPY $vgpr0",
        "%2.sub0:vreg_64_align2 = V_NOT_B32_e32 %2.sub1",
        "S_ENDPGM 0, implicit %2, implicit %2.sub1",
    ];
    assert_eq!(coalesce(body), wanted);
}

#[test]
fn a_copy_stays_if_its_sides_differ_while_both_are_live() {
    let body = |last_use: &str| {
        format!(
            "bb.0:
            %0:vreg_64_align2 = COPY $vgpr0_vgpr1
            %1:vgpr_32 = COPY $vgpr2
            %2:vreg_64_align2 = INSERT_SUBREG %0, %1, %subreg.sub1
            S_ENDPGM 0, implicit %2, implicit {last_use}"
        )
    };
    // Only the half that is replaced matters.
    assert_eq!(opcodes(&body("%0.sub0")).matches("COPY").count(), 3);
    assert_eq!(opcodes(&body("%1")).matches("COPY").count(), 3);
    let swapped = "bb.0:
        %0:vreg_64_align2 = COPY $vgpr0_vgpr1
        %1:vreg_64_align2 = REG_SEQUENCE %0.sub0, %subreg.sub0, %0.sub1, %subreg.sub1
        S_ENDPGM 0, implicit %0, implicit %1";
    assert_eq!(opcodes(swapped), "COPY S_ENDPGM");
}

#[test]
fn classes_and_alignment_decide_what_can_be_joined() {
    let copies = |class: &str, part: &str| {
        let body = format!(
            "bb.0:
            S_NOP 0, implicit-def %0:av_128_align2
            %1:{class} = COPY %0.{part}
            S_ENDPGM 0, implicit %1"
        );
        opcodes(&body).matches("COPY").count()
    };
    assert_eq!(copies("vreg_64_align2", "sub2_sub3"), 0);
    assert_eq!(copies("agpr_32", "sub1"), 0);
    assert_eq!(copies("vreg_64_align2", "sub1_sub2"), 1);
    assert_eq!(copies("sreg_32", "sub0"), 1);
}

#[test]
fn a_handoffs_sides_stay_apart() {
    let body = "bb.0:
        %0:vgpr_32 = COPY $vgpr0
        %1:av_32 = COPY %0
        %2:av_32 = nomerge REGALLOC_HANDOFF_AV %1
        S_ENDPGM 0, implicit %2";
    assert_eq!(coalesce(body)[1], "%2:av_32 = nomerge REGALLOC_HANDOFF_AV %0");
}

#[test]
fn a_constant_is_made_again_where_its_copy_would_stay() {
    let body = "bb.0:
        %0:vgpr_32 = V_MOV_B32_e32 7, implicit $exec
        $vgpr0 = COPY %0
        S_ENDPGM 0, implicit $vgpr0";
    assert_eq!(coalesce(body), ["$vgpr0 = V_MOV_B32_e32 7", "S_ENDPGM 0, implicit $vgpr0"]);
}

#[test]
fn lanes_that_nothing_connects_get_registers_of_their_own() {
    let body = "bb.0:
        undef %0.sub0:vreg_128_align2 = COPY $vgpr0
        %0.sub2_sub3:vreg_128_align2 = COPY $vgpr2_vgpr3
        S_ENDPGM 0, implicit %0.sub0, implicit %0.sub2_sub3, implicit %0.sub1";
    let wanted = [
        "%1:vgpr_32 = COPY $vgpr0",
        "%2:vreg_64_align2 = COPY $vgpr2_vgpr3",
        "S_ENDPGM 0, implicit %1, implicit %2, implicit undef %0.sub1:vreg_128_align2",
    ];
    assert_eq!(coalesce(body), wanted);
}

#[test]
fn an_undefined_value_is_defined_only_at_the_end_of_its_path() {
    let body = "bb.0:
        %0:vgpr_32 = IMPLICIT_DEF
        S_NOP 0
        S_CBRANCH_SCC1 %bb.2, implicit undef $scc
        bb.1:
        %1:vgpr_32 = V_NOT_B32_e32 %0, implicit $exec
        bb.2:
        %2:vgpr_32 = PHI %0, %bb.0, %1, %bb.1
        S_ENDPGM 0, implicit %2";
    assert_eq!(opcodes(body), "S_NOP IMPLICIT_DEF S_CBRANCH_SCC1 | V_NOT_B32_e32 | S_ENDPGM");
}

#[test]
fn a_lane_that_becomes_undefined_stops_being_live() {
    let body = "bb.0:
        %0:vreg_64_align2 = COPY $vgpr0_vgpr1
        S_CBRANCH_SCC1 %bb.2, implicit undef $scc
        bb.1:
        S_NOP 0
        bb.2:
        %1:vgpr_32 = PHI %0.sub1, %bb.0, undef %0.sub1, %bb.1
        S_ENDPGM 0, implicit %1, implicit %0.sub0";
    assert_eq!(coalesce(body)[3..5], ["S_NOP 0", "%0.sub1:vreg_64_align2 = IMPLICIT_DEF"]);
}

#[test]
fn phis_that_are_never_both_defined_share_a_register() {
    let body = |other: &str| {
        format!(
            "bb.0:
            %0:vgpr_32 = COPY $vgpr0
            S_CBRANCH_SCC1 %bb.2, implicit undef $scc
            bb.1:
            %1:vgpr_32 = V_NOT_B32_e32 %0, implicit $exec
            bb.2:
            %2:vgpr_32 = PHI %0, %bb.0, {other}, %bb.1
            %3:vgpr_32 = PHI undef %0, %bb.0, %1, %bb.1
            S_CBRANCH_SCC1 %bb.4, implicit undef $scc
            bb.3:
            S_NOP 0, implicit %2
            bb.4:
            %4:vgpr_32 = PHI %3, %bb.2, %2, %bb.3
            S_ENDPGM 0, implicit %4"
        )
    };
    assert_eq!(opcodes(&body("undef %0")).matches("COPY").count(), 1);
    assert_eq!(opcodes(&body("%0")).matches("COPY").count(), 2);
}

#[test]
fn a_terminators_mask_is_copied_by_a_terminator() {
    let body = "bb.0:
        %0:sreg_64 = COPY $sgpr0_sgpr1
        %1:sreg_64 = SI_IF %0, %bb.2, implicit-def $exec, implicit-def $scc, implicit $exec
        bb.1:
        bb.2:
        %2:sreg_64 = PHI %1, %bb.0, %0, %bb.1
        S_ENDPGM 0, implicit %2";
    let left = opcodes_by_block(body, "gfx90a", "phi-node-elimination");
    assert_eq!(left, "COPY SI_IF S_MOV_B64_term | COPY | COPY S_ENDPGM");
}

#[test]
fn a_tied_source_that_lives_on_gives_the_untied_form() {
    let with = |opcode: &str, last_use: &str| {
        opcodes(&format!(
            "bb.0:
            %0:vgpr_32 = COPY $vgpr0
            %1:vgpr_32 = COPY $vgpr1
            %2:vgpr_32 = {opcode}, implicit $mode, implicit $exec
            S_ENDPGM 0, implicit %2, implicit {last_use}"
        ))
    };
    let long = "V_FMAC_F32_e64 0, %0, 0, %0, 0, %1, 0, 0";
    assert_eq!(with(long, "%0"), "COPY COPY V_FMAC_F32_e64 S_ENDPGM");
    assert_eq!(with(long, "%1"), "COPY COPY V_FMA_F32_e64 S_ENDPGM");
    let short = "V_DOT2C_I32_I16_e32 %0, %0, %1";
    assert_eq!(with(short, "%1"), "COPY COPY COPY V_DOT2C_I32_I16_e32 S_ENDPGM");
}

#[test]
fn random_programs_keep_their_meaning() {
    assert!(check_random_programs("none", "phi-node-elimination", 60) > 30);
    assert!(check_random_programs("phi-node-elimination", "twoaddressinstruction", 60) > 50);
    assert_eq!(check_random_programs("none", OUT_OF_SSA, 100), 100);
}

#[test]
fn code_that_was_coalesced_and_scheduled_can_be_coalesced_again() {
    let prepare = format!("{OUT_OF_SSA},machine-scheduler");
    assert!(check_random_programs(&prepare, "register-coalescer", 60) > 0);
}

#[test]
fn random_programs_with_undefined_inputs_keep_what_is_defined() {
    for seed in 0..80 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut lose_inputs = |line: &str| {
            let is_vector = line.contains(":v");
            match line.split_once(" = PHI ") {
                Some((result, inputs)) if is_vector && random.bool() => {
                    let mut inputs: Vec<String> = inputs.split(", ").map(str::to_owned).collect();
                    let lost = 2 * random.usize(..inputs.len() / 2);
                    inputs[lost].insert_str(0, "undef ");
                    format!("{result} = PHI {}\n", inputs.join(", "))
                }
                _ => format!("{line}\n"),
            }
        };
        let program: String = random_program(seed).lines().map(&mut lose_inputs).collect();
        check_program(&program, OUT_OF_SSA);
    }
}
