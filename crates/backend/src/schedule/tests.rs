use std::fmt::Write;

use formats::mir::with_body;
use model::{FunctionReport, Limits, Options};

use crate::testing::{check_random_programs, opcodes_by_block, optimize_body};

const OUT_OF_SSA: &str = "phi-node-elimination,twoaddressinstruction,register-coalescer";
const LOAD: &str =
    "%2:vgpr_32 = GLOBAL_LOAD_DWORD %0, 0, 0, implicit $exec :: (load (s32), addrspace 1)";

/// Arithmetic, then `between`, then a load that the scheduler would like to start first.
fn load_after(between: &str) -> String {
    let body = format!(
        "bb.0:\n%0:vreg_64 = IMPLICIT_DEF\n%1:vgpr_32 = IMPLICIT_DEF\nbb.1:\n%3:vgpr_32 = V_NOT_B32_e32 %1, implicit $exec\n\
         {between}\n{LOAD}\n%4:vgpr_32 = V_XOR_B32_e32 %2, %3, implicit $exec\nS_ENDPGM 0, implicit %4"
    );
    opcodes_by_block(&body, "gfx900", "machine-scheduler").split(" | ").nth(1).unwrap().to_owned()
}

#[test]
fn a_load_starts_early_unless_something_holds_it() {
    let cases = [
        ("", true),
        ("DS_WRITE_B32_gfx9 %3, %3, 0, 0, implicit $exec :: (store (s32), addrspace 3)", true),
        ("GLOBAL_STORE_DWORD %0, %3, 4, 0, implicit $exec :: (store (s32), addrspace 1)", true),
        ("GLOBAL_STORE_DWORD %0, %3, 0, 0, implicit $exec :: (store (s32), addrspace 1)", false),
        (
            "GLOBAL_STORE_DWORD %0, %3, 4, 0, implicit $exec :: (volatile store (s32), addrspace 1)",
            false,
        ),
        ("%0.sub1 = COPY %3", false),
        ("$exec = S_MOV_B64 -1", false),
        ("SCHED_BARRIER 0", false),
        ("SCHED_BARRIER 4", false),
        ("SCHED_BARRIER 16", true),
        ("V_UNKNOWN %3", false),
    ];
    for (between, moves) in cases {
        assert_eq!(
            load_after(between).starts_with("GLOBAL_LOAD"),
            moves,
            "{between}: {}",
            load_after(between)
        );
    }
}

#[test]
fn the_first_partial_definition_becomes_the_undef_one() {
    let body = "bb.0:\n%0:vreg_64 = IMPLICIT_DEF\nbb.1:\nundef %1.sub0:vreg_64 = V_MOV_B32_e32 0, implicit $exec\nDBG_VALUE %1.sub0\n\
                %1.sub1 = GLOBAL_LOAD_DWORD %0, 0, 0, implicit $exec :: (load (s32), addrspace 1)\nS_ENDPGM 0, implicit %1";
    let starts: Vec<String> = optimize_body(body, "gfx900", "machine-scheduler")[3..6]
        .iter()
        .map(|line| format!("{line:.9}"))
        .collect();
    assert_eq!(starts, ["undef %1.", "%1.sub0:v", "DBG_VALUE"]);
}

fn analyze(body: &str, options: Options) -> FunctionReport {
    analyze_with("", body, options)
}

fn analyze_with(attribute: &str, body: &str, options: Options) -> FunctionReport {
    let text =
        with_body(body).replace("body:", "machineFunctionInfo:\n  isEntryFunction: true\nbody:");
    let ir = format!(
        "--- |\n  define amdgpu_kernel void @f() \"amdgpu-flat-work-group-size\"=\"64,64\" {attribute} {{\n  }}\n...\n"
    );
    let options = Options { target: Some("gfx900".into()), ..options };
    analyzer::analyze(&[format!("{ir}{text}").as_bytes()], &options, &Limits::default())
        .unwrap()
        .functions
        .remove(0)
}

fn scheduler_alone() -> Options {
    Options { passes: Some("machine-scheduler".into()), ..Options::default() }
}

fn vgprs_after(body: &str, pass: &str) -> u32 {
    analyze(body, Options { passes: Some(pass.into()), ..Options::default() }).passes[0]
        .pressure
        .vgpr
}

/// Sixty loads, all first, and then their sum.
fn sum_of_loads() -> String {
    let mut body = "bb.0:\n%0:vreg_64 = IMPLICIT_DEF\n%100:vgpr_32 = IMPLICIT_DEF\n".to_owned();
    (1..=60).for_each(|n| writeln!(body, "%{n}:vgpr_32 = GLOBAL_LOAD_DWORD %0, {}, 0, implicit $exec :: (load (s32), addrspace 1)", 4 * n).unwrap());
    (1..=60).for_each(|n| {
        writeln!(body, "%{}:vgpr_32 = V_XOR_B32_e32 %{}, %{n}, implicit $exec", 100 + n, 99 + n)
            .unwrap()
    });
    body + "S_ENDPGM 0, implicit %160"
}

#[test]
fn the_search_finds_the_order_that_llvm_misses() {
    // LLVM 22 starts nearly every load first. The least is the address, the sum and one load.
    assert_eq!(vgprs_after(&sum_of_loads(), "machine-scheduler"), 61);
    assert_eq!(vgprs_after(&sum_of_loads(), "min-pressure-scheduler"), 4);
}

#[test]
fn only_as_many_constants_sink_as_would_win_a_wave() {
    let left_behind = |count: u32| {
        let constants: String = (0..count)
            .map(|n| format!("%{n}:vgpr_32 = V_MOV_B32_e32 {n}, implicit $exec\n"))
            .collect();
        let uses: String = (0..count)
            .map(|n| format!("bb.{}:\nS_NOP 0, implicit %{}\n", n + 1, count - 1 - n))
            .collect();
        let blocks = opcodes_by_block(
            &format!("bb.0:\n{constants}{uses}S_ENDPGM 0"),
            "gfx900",
            "machine-scheduler",
        );
        blocks.split(" | ").next().unwrap().matches("V_MOV").count()
    };
    // Ten waves on gfx900 allow 24 VGPRs.
    assert_eq!([20, 24, 26].map(left_behind), [20, 24, 24]);
}

#[test]
fn reach_is_reported_on_request() {
    assert_eq!(analyze(&sum_of_loads(), Options::default()).within_reach, None);
    let options = Options { passes: Some("none".into()), reach: true, ..Options::default() };
    let reach = analyze(&sum_of_loads(), options).within_reach.unwrap();
    assert!(
        reach
            .note
            .starts_with("this kernel gets 4 waves; 10 are within reach. Occupancy is not speed"),
        "{reach:?}"
    );
}

#[test]
fn schedules_keep_a_programs_meaning() {
    for scheduler in ["machine-scheduler", "min-pressure-scheduler"] {
        assert!(check_random_programs("none", scheduler, 60) > 50);
        assert!(check_random_programs(OUT_OF_SSA, scheduler, 100) > 80);
    }
}

/// Four loads from LDS, each with a matrix instruction that does not need it, and then `hints`.
fn tile(hints: &str) -> String {
    let mut body =
        "bb.0:\n%0:vgpr_32 = IMPLICIT_DEF\n%1:areg_128 = IMPLICIT_DEF\nbb.1:\n".to_owned();
    for n in 0..4 {
        let load = format!(
            "DS_READ_B32_gfx9 %0, {}, 0, implicit $exec :: (load (s32), addrspace 3)",
            4 * n
        );
        writeln!(body, "%1{n}:vgpr_32 = {load}").unwrap();
    }
    for n in 0..4 {
        let product = "V_MFMA_F32_4X4X1F32_e64 %0, %0, %1, 0, 0, 0, implicit $mode, implicit $exec";
        writeln!(body, "%2{n}:areg_128 = {product}").unwrap();
    }
    let results: String = (0..4).map(|n| format!(", implicit %1{n}, implicit %2{n}")).collect();
    format!("{body}{hints}\nS_ENDPGM 0{results}")
}

#[test]
fn a_pipeline_orders_its_groups() {
    let groups = |row: &[(u32, u32)]| -> String {
        row.iter().map(|(mask, room)| format!("SCHED_GROUP_BARRIER {mask}, {room}, 0\n")).collect()
    };
    let cases = [
        (groups(&[(8, 4), (256, 4)]), "VVVVDDDD"),
        (groups(&[(256, 1), (8, 3), (256, 3), (8, 1)]), "DVVVDDDV"),
        (groups(&[(8, 1), (128, 1)].repeat(4)), "VDVDVDVD"),
        ("IGLP_OPT 0".to_owned(), "VDDVDDVV"),
    ];
    for (hints, order) in cases {
        let opcodes = opcodes_by_block(&tile(&hints), "gfx908", "machine-scheduler");
        let firsts = opcodes.split(' ').filter_map(|name| name.get(..1));
        assert_eq!(
            firsts.filter(|first| "DV".contains(first)).collect::<String>(),
            order,
            "{hints}"
        );
    }
}

#[test]
fn a_pipeline_cannot_put_a_use_before_its_definition() {
    let body = load_after("SCHED_GROUP_BARRIER 2, 2, 0\nSCHED_GROUP_BARRIER 32, 1, 0");
    assert!(body.find("GLOBAL_LOAD").unwrap() < body.find("V_XOR").unwrap(), "{body}");
}

#[test]
fn only_a_pipeline_that_is_not_followed_is_reported() {
    let is_reported = |strategy: u32| {
        let body = format!(
            "bb.0:\n%0:vgpr_32 = IMPLICIT_DEF\nIGLP_OPT {strategy}\nS_ENDPGM 0, implicit %0"
        );
        analyze(&body, scheduler_alone()).findings.iter().any(|each| {
            each.code.to_string() == "schedule-not-modelled" && each.message.contains("IGLP_OPT")
        })
    };
    assert_eq!([0, 1, 2, 3].map(is_reported), [false, true, true, false]);
}

#[test]
fn the_other_strategies_do_not_sink_values_for_a_wave() {
    let constants: String =
        (0..26).map(|n| format!("%{n}:vgpr_32 = V_MOV_B32_e32 {n}, implicit $exec\n")).collect();
    let uses: String =
        (0..26).map(|n| format!("bb.{}:\nS_NOP 0, implicit %{}\n", n + 1, 25 - n)).collect();
    let outcome = |strategy: &str| {
        let attribute = format!("\"amdgpu-sched-strategy\"=\"{strategy}\"");
        let body = format!("bb.0:\n{constants}{uses}S_ENDPGM 0");
        let report = analyze_with(&attribute, &body, scheduler_alone());
        (report.passes[0].pressure.vgpr, report.doubts().count())
    };
    let strategies = ["max-occupancy", "max-ilp", "max-memory-clause", "iterative-minreg"];
    assert_eq!(strategies.map(outcome), [(24, 0), (26, 0), (26, 0), (24, 1)]);
}
