//! The checker runs on every allocation that a test makes, so each of these also proves its result.

mod generator;

use analysis::Abi;
use formats::mir::{parse_function, with_body};
use ir::{IrModule, Reg};
use model::{Deadline, FindingCode, FunctionReport, Limits, Options};
use target::TargetSources;
use target::isa::{PhysReg, SubReg};

use super::checker;
use super::rewrite::Trace;
use crate::Context;
use crate::testing::{check_random_programs, optimize, optimize_body};

fn report_of(mir: &str, target: &str) -> FunctionReport {
    let options = Options {
        target: Some(target.into()),
        passes: Some("regalloc".into()),
        ..Options::default()
    };
    let analysis = analyzer::Analysis::new(mir, &options, &Limits::default())
        .and_then(|analysis| analysis.run());
    analysis.unwrap_or_else(|error| panic!("{error}\n{mir}")).remove(0).report
}

fn kernel(attributes: &str, body: &str) -> String {
    let module = format!(
        "define amdgpu_kernel void @f() #0 {{\n    ret void\n  }}\n  attributes #0 = {{ {attributes} }}"
    );
    format!("--- |\n  {module}\n...\n{}", with_body(body))
}

/// A block in which `count` values are all defined by `definition`, and then each used by `user`.
fn all_live(count: u32, definition: &str, user: &str) -> String {
    let each = |line: &str| {
        (0..count).map(|n| line.replace("{}", &n.to_string()) + "\n").collect::<String>()
    };
    format!("bb.0:\n{}{}S_ENDPGM 0", each(definition), each(user))
}

const LOAD: &str = "%{}:vgpr_32 = DS_READ_B32_gfx9 undef %999:vgpr_32, {}, 0, implicit $exec";
const USE: &str = "V_CMP_EQ_U32_e32 0, %{}, implicit-def $vcc, implicit $exec";
const SIXTEEN_VGPRS: &str = r#""amdgpu-num-vgpr"="16""#;

/// VGPRs, AGPRs, VGPR spills and scratch.
fn figures(report: &FunctionReport) -> [u32; 4] {
    let used = &report.resources;
    [used.vgprs, used.agprs, used.vgpr_spills, used.scratch_bytes].map(Option::unwrap)
}

fn codes(report: &FunctionReport) -> Vec<FindingCode> {
    report.findings.iter().map(|finding| finding.code.clone()).collect()
}

#[test]
fn random_programs_under_pressure_are_allocated_rightly() {
    let count =
        std::env::var("WAVEGAUGE_TEST_PROGRAMS").map_or(180, |count| count.parse().unwrap());
    let (mut spilled, mut in_lanes, mut in_agprs) = (0, 0, 0);
    for seed in 0..count {
        let (cpu, mir) = generator::program(seed);
        let report = report_of(&mir, cpu);
        assert!(
            !codes(&report).iter().any(|code| [
                FindingCode::OutOfRegisters,
                FindingCode::NotAllocated
            ]
            .contains(code)),
            "{mir}"
        );
        spilled += u64::from(report.resources.vgpr_spills > Some(0));
        in_lanes += u64::from(report.resources.sgpr_spills > Some(0));
        in_agprs += u64::from(cpu == "gfx908" && report.resources.agprs > Some(0));
    }
    assert!(
        spilled > count / 5 && in_lanes > count / 5 && in_agprs > count / 20,
        "{spilled} {in_lanes} {in_agprs}"
    );
}

#[test]
fn allocation_and_expansion_keep_what_programs_do() {
    let out_of_ssa = "phi-node-elimination,twoaddressinstruction,register-coalescer";
    assert_eq!(check_random_programs(out_of_ssa, "regalloc,postrapseudos", 60), 60);
}

/// What the checker says if `%N` is given the Nth of `registers`.
fn check_assignment(body: &str, registers: &[&str]) -> Result<(), String> {
    let text = with_body(body);
    let before = parse_function(&text);
    let mut after = before.clone();
    for inst in before.all_insts() {
        for reg in after.regs_mut(inst) {
            if let Some(vreg) = reg.vreg() {
                let whole =
                    PhysReg::parse(registers[before.vregs[vreg].number().unwrap() as usize])
                        .unwrap();
                (reg.reg, reg.sub) = (Reg::Phys(whole.sub(reg.sub)), SubReg::WHOLE);
            }
        }
    }
    for block in after.blocks.values_mut().skip(1) {
        block.liveins.extend(registers.iter().map(|name| (PhysReg::parse(name).unwrap(), None)));
    }
    let ir = IrModule::default();
    let abi =
        Abi::new(&before, &ir, TargetSources { requested: Some("gfx90a"), ..Default::default() })
            .unwrap();
    let context = Context {
        ir: &ir,
        abi: &abi,
        target: abi.budget.target,
        deadline: Deadline::NONE,
        verify: true,
        findings: Vec::new(),
        liveness: None,
    };
    checker::check(&before, &after, &Trace::default(), &context).map_err(|error| error.message)
}

#[test]
fn the_checker_catches_broken_assignments() {
    let lanes = "bb.0:
        S_NOP 0, implicit-def %0:vreg_64_align2
        %1:vgpr_32 = V_NOT_B32_e32 %0.sub0, implicit $exec
        %2:vreg_64_align2 = V_LSHLREV_B64_e64 %1, undef %2, implicit $exec
        S_ENDPGM 0, implicit %0.sub1, implicit %1";
    let looping = "bb.0:
        S_NOP 0, implicit-def %0:vgpr_32
        bb.1:
        S_NOP 0, implicit %0
        S_NOP 0, implicit-def %1:vgpr_32
        S_CBRANCH_SCC1 %bb.1, implicit undef $scc
        bb.2:
        S_ENDPGM 0";
    let call = "bb.0:
        S_NOP 0, implicit-def %0:vgpr_32
        $sgpr30_sgpr31 = SI_CALL undef $sgpr4_sgpr5, 0, csr_amdgpu
        S_ENDPGM 0, implicit %0";
    let early = "bb.0:
        S_NOP 0, implicit-def %0:vgpr_32
        S_NOP 0, implicit-def early-clobber %1:vgpr_32, implicit %0";
    let argument = "bb.0:
        liveins: $vgpr0
        S_NOP 0, implicit-def %0:vgpr_32
        S_ENDPGM 0, implicit $vgpr0";
    let cases: [(&str, &[&str], &[&str], &str); 6] = [
        (
            lanes,
            &["vgpr0_vgpr1", "vgpr0", "vgpr2_vgpr3"],
            &["vgpr0_vgpr1", "vgpr1", "vgpr2_vgpr3"],
            "wrong value",
        ),
        (
            lanes,
            &["vgpr0_vgpr1", "vgpr0", "vgpr4_vgpr5"],
            &["vgpr0_vgpr1", "vgpr0", "vgpr3_vgpr4"],
            "not of its kind",
        ),
        (looping, &["vgpr0", "vgpr1"], &["vgpr0", "vgpr0"], "wrong value"),
        (call, &["vgpr40"], &["vgpr39"], "wrong value"),
        (early, &["vgpr0", "vgpr1"], &["vgpr0", "vgpr0"], "early-clobber result"),
        (argument, &["vgpr1"], &["vgpr0"], "wrong value"),
    ];
    for (body, sound, broken, fault) in cases {
        assert_eq!(check_assignment(body, sound), Ok(()), "{body}");
        assert!(
            check_assignment(body, broken).is_err_and(|message| message.contains(fault)),
            "{body}"
        );
    }
}

#[test]
fn a_dead_lane_of_a_tuple_is_used_again() {
    let body = "bb.0:
        S_NOP 0, implicit-def %0:vreg_64
        %1:vgpr_32 = V_NOT_B32_e32 %0.sub0, implicit $exec
        S_ENDPGM 0, implicit %0.sub1, implicit %1";
    assert_eq!(
        optimize_body(body, "gfx900", "regalloc")[2],
        "$vgpr0 = V_NOT_B32_e32 $vgpr0, implicit $exec"
    );
}

#[test]
fn values_past_the_budget_are_spilled() {
    let report = report_of(&kernel(SIXTEEN_VGPRS, &all_live(20, LOAD, USE)), "gfx900");
    assert_eq!(figures(&report), [16, 0, 5, 24]);
}

#[test]
fn constants_are_computed_again_and_not_spilled() {
    let constant = "%{}:vgpr_32 = V_MOV_B32_e32 {}, implicit $exec";
    assert_eq!(
        figures(&report_of(&kernel(SIXTEEN_VGPRS, &all_live(20, constant, USE)), "gfx900")),
        [16, 0, 0, 0]
    );
}

#[test]
fn free_agprs_take_the_overflow() {
    let [vgprs, agprs, spills, scratch] =
        figures(&report_of(&kernel(SIXTEEN_VGPRS, &all_live(20, LOAD, USE)), "gfx90a"));
    assert_eq!([vgprs, spills, scratch], [16, 0, 0]);
    assert!((4..=5).contains(&agprs), "{agprs}");
}

#[test]
fn spilled_sgprs_take_lanes_of_one_vgpr_and_no_scratch() {
    let body = all_live(30, "S_NOP 0, implicit-def %{}:sgpr_32", "S_NOP 0, implicit %{}");
    let report = report_of(&kernel(r#""amdgpu-num-sgpr"="28""#, &body), "gfx900");
    assert_eq!((figures(&report), report.resources.sgpr_spills), ([1, 0, 0, 0], Some(7)));
}

#[test]
fn a_function_saves_the_vgpr_that_holds_a_value_across_its_call() {
    let body = "bb.0:
        S_NOP 0, implicit-def %0:vgpr_32
        $sgpr30_sgpr31 = SI_CALL undef $sgpr4_sgpr5, 0, csr_amdgpu
        $vgpr0 = COPY %0
        SI_RETURN implicit $vgpr0";
    let code = optimize_body(body, "gfx900", "regalloc").join("\n");
    let order = [
        "SI_SPILL_V32_SAVE $vgpr40",
        "implicit-def $vgpr40",
        "$vgpr0 = COPY $vgpr40",
        "$vgpr40 = SI_SPILL_V32_RESTORE",
    ];
    assert!(order.map(|text| code.find(text).expect(&code)).is_sorted(), "{code}");
}

#[test]
fn a_block_that_returns_or_loops_keeps_its_saved_registers() {
    let body = "bb.0:
        S_NOP 0, implicit-def %0:vgpr_32
        bb.1:
        $sgpr30_sgpr31 = SI_CALL undef $sgpr4_sgpr5, 0, csr_amdgpu, implicit %0
        S_CBRANCH_SCC1 %bb.1, implicit undef $scc
        SI_RETURN";
    assert!(!optimize_body(body, "gfx900", "regalloc").concat().contains("RESTORE"));
}

#[test]
fn a_clause_keeps_its_addresses_only_under_xnack() {
    let body = "bb.0:
        S_NOP 0, implicit-def %0:vreg_64, implicit-def %1:vreg_64
        %2:vgpr_32 = GLOBAL_LOAD_DWORD %0, 0, 0, implicit $exec
        %3:vgpr_32 = GLOBAL_LOAD_DWORD %1, 0, 0, implicit $exec
        S_ENDPGM 0, implicit %2, implicit %3";
    let vgprs = ["gfx900:xnack+", "gfx900:xnack-"]
        .map(|target| figures(&report_of(&kernel("nounwind", body), target))[0]);
    assert_eq!(vgprs, [6, 4]);
}

#[test]
fn sgprs_that_are_allocated_already_are_left_alone() {
    let body = "bb.0:
        $sgpr0 = S_MOV_B32 1
        bb.1:
        liveins: $sgpr0
        %0:sgpr_32 = S_MOV_B32 2
        %1:vgpr_32 = COPY %0
        S_ENDPGM 0, implicit %1, implicit $sgpr0";
    assert_eq!(
        optimize_body(body, "gfx900", "regalloc")[3..5],
        ["$sgpr1 = S_MOV_B32 2", "$vgpr0 = COPY $sgpr1"]
    );
}

#[test]
fn a_divergent_branch_saves_exec_in_one_instruction() {
    let body = "bb.0:
        liveins: $vcc
        %0:sreg_64 = COPY $exec, implicit-def $exec
        %1:sreg_64 = S_AND_B64 %0, $vcc, implicit-def dead $scc
        %2:sreg_64 = S_XOR_B64 %1, %0, implicit-def dead $scc
        $exec = S_MOV_B64_term %1
        bb.1:
        S_ENDPGM 0, implicit %2";
    let code = optimize_body(body, "gfx900", "regalloc");
    assert!(code[1].starts_with("$sgpr0_sgpr1 = S_AND_SAVEEXEC_B64 $vcc,"), "{code:?}");
    assert_eq!(
        code[2..4],
        ["$sgpr0_sgpr1 = S_XOR_B64 $exec, $sgpr0_sgpr1, implicit-def dead $scc", "bb.1:"]
    );
}

#[test]
fn an_images_addresses_are_made_consecutive() {
    let body = "bb.0:
        S_NOP 0, implicit-def %0:vgpr_32
        S_NOP 0, implicit-def %1:vgpr_32
        %2:vgpr_32 = IMAGE_SAMPLE_LZ_V1_V2_nsa_gfx11 %1, %0, undef %3:sgpr_256, undef %4:sgpr_128, 1, 1, 0, 0, 0, 0, 0, 0, 0, implicit $exec
        S_ENDPGM 0, implicit %2";
    assert!(optimize_body(body, "gfx1100", "regalloc")[3].contains("_nsa_gfx11 $vgpr0, $vgpr1,"));
}

const HANDOFF: &str = "bb.0:
    S_NOP 0, implicit-def %0:vgpr_32
    %1:agpr_32 = nomerge REGALLOC_HANDOFF_AGPR %0
    %2:vgpr_32 = nomerge REGALLOC_HANDOFF_VGPR %1
    S_ENDPGM 0, implicit %2";

#[test]
fn a_stated_agpr_bound_holds_against_a_handoff() {
    let with = |bound: &str| {
        report_of(&kernel(&format!(r#""amdgpu-agpr-alloc"="{bound}""#), HANDOFF), "gfx90a")
    };
    let (none, some) = (with("0"), with("4"));
    assert_eq!((figures(&none)[1], codes(&none)), (0, vec![FindingCode::AgprAllocTooSmall]));
    assert_eq!((figures(&some)[1], codes(&some)), (1, vec![]));
}

#[test]
fn what_cannot_be_allocated_still_gets_a_report() {
    let wide = "bb.0:\nS_NOP 0, implicit-def %0:vreg_1024\nS_ENDPGM 0, implicit %0";
    let report = report_of(&kernel(SIXTEEN_VGPRS, wide), "gfx900");
    assert_eq!((figures(&report)[0], codes(&report)), (32, vec![FindingCode::OutOfRegisters]));

    let agpr = "bb.0:\nS_NOP 0, implicit-def %0:agpr_32\nS_ENDPGM 0, implicit %0";
    assert_eq!(
        codes(&report_of(&kernel("nounwind", agpr), "gfx1100")),
        [FindingCode::OutOfRegisters]
    );

    let sequence = "bb.0:
        S_NOP 0, implicit-def %0:vgpr_32
        %1:vreg_64 = REG_SEQUENCE %0, %subreg.sub0, %0, %subreg.sub1
        S_ENDPGM 0, implicit %1";
    assert_eq!(
        codes(&report_of(&kernel("nounwind", sequence), "gfx900")),
        [FindingCode::NotAllocated]
    );
}

#[test]
fn hundreds_of_copies_fit_at_one_point() {
    // Every value is spilled around the loop, by code that all goes between the same two instructions.
    let each = |line: &str| {
        (0..300).map(|n| line.replace("{}", &n.to_string()) + "\n").collect::<String>()
    };
    let body = format!(
        "bb.0:\n{}{}bb.1:\nS_NOP 0, implicit-def %1000:vreg_1024, implicit-def %1001:vreg_1024\n\
         S_NOP 0, implicit %1000, implicit %1001\nS_CBRANCH_SCC1 %bb.1, implicit undef $scc\nbb.2:\n{}S_ENDPGM 0",
        each(LOAD),
        each(USE),
        each(USE)
    );
    assert!(optimize(&kernel("nounwind", &body), "gfx90a", "regalloc").contains("SI_SPILL_"));
}
