//! What loops cost, from assembly and from its code object alike.

use model::{BusyUnit, FindingCode, LoopKind, LoopReport, UnitCycles, Widths};

use super::{assemble, kernel_with, read, source};

fn loops(cpu: &str, code: &str) -> Vec<LoopReport> {
    kernel_with(cpu, &format!("{code}\ns_endpgm"), "").shape.unwrap().loops.unwrap()
}

fn only_loop(cpu: &str, body: &str) -> LoopReport {
    loops(cpu, &format!(".La: {body}\ns_cbranch_scc1 .La")).remove(0)
}

const LOAD: &str = "global_load_dwordx4 v[0:3], v4, s[0:1]\n";
const PRODUCT: &str = "v_mfma_f32_16x16x16_f16 a[0:3], v[0:1], v[2:3], a[0:3]\n";

#[test]
fn each_unit_has_its_cycles() {
    let others =
        "ds_read_b128 v[8:11], v5\nv_exp_f32 v6, v6\nv_add_f32 v7, v7, v7\ns_add_u32 s2, s2, 1";
    let report = only_loop("gfx942", &[LOAD, &PRODUCT.repeat(3), others].concat());
    let cycles = report.cycles.unwrap();
    assert_eq!(cycles.units, UnitCycles { matrix: 48, valu: 32, lds: 8, vmem: 16, salu: 4 });
    assert_eq!(
        (cycles.bound, cycles.matrix_operations, cycles.bytes),
        (BusyUnit::Matrix, 3 << 12, 16)
    );
    assert_eq!(report.accesses.lds_reads, Widths([0, 0, 0, 0, 0, 1]));
}

#[test]
fn the_path_has_the_work_and_not_the_detours() {
    let body = format!(
        "s_cbranch_execz .Lb\n{LOAD}.Lb: s_cbranch_execz .Lc\nv_rcp_f32 v6, v6\n.Lc: v_mov_b32 v7, 0"
    );
    let cycles = only_loop("gfx942", &body).cycles.unwrap();
    assert_eq!((cycles.units.vmem, cycles.units.valu, cycles.instructions), (16, 4, 5));
}

#[test]
fn waits_are_followed_round_the_back_edge() {
    let work = PRODUCT.repeat(4);
    let store = "global_store_dword v4, v5, s[0:1]\n";
    let to_lds = "global_load_lds_dword v4, s[0:1]\n";
    let rdna_work = "v_add_f32 v7, v7, v7\n".repeat(8);
    let rdna = |wait| {
        format!(
            "global_load_b32 v0, v4, s[0:1]\nglobal_store_b32 v4, v5, s[0:1]\n{wait}\n{rdna_work}"
        )
    };
    for (cpu, body, percent, idle_at) in [
        ("gfx942", format!("{LOAD}s_waitcnt vmcnt(0)\n{work}"), 0, Some(1)),
        ("gfx942", format!("s_waitcnt vmcnt(0)\n{LOAD}{work}"), 100, None),
        ("gfx942", format!("{work}{LOAD}{work}s_waitcnt vmcnt(0) lgkmcnt(0)"), 50, None),
        ("gfx942", format!("{LOAD}s_waitcnt vmcnt(1)\n{work}"), 100, None),
        ("gfx942", format!("{LOAD}s_waitcnt lgkmcnt(0)\n{work}s_waitcnt 0"), 100, None),
        ("gfx942", format!("{to_lds}s_waitcnt vmcnt(0)\n{work}"), 0, Some(1)),
        // A store takes a place in the queue before gfx10, and none from then on.
        ("gfx942", format!("{LOAD}{store}s_waitcnt vmcnt(1)\n{work}"), 0, Some(2)),
        ("gfx1100", rdna("s_waitcnt vmcnt(1)"), 100, None),
        ("gfx1201", rdna("s_wait_loadcnt 0x0"), 0, Some(2)),
        ("gfx1201", rdna("s_wait_loadcnt_dscnt 0x100"), 100, None),
    ] {
        let waits = only_loop(cpu, &body).load_waits.unwrap();
        let found = (waits.cover_percent, waits.idle_at.map(|place| place.instruction));
        assert_eq!(found, (percent, idle_at), "{body}");
    }
}

#[test]
fn a_waterfall_is_told_from_a_loop_that_lanes_leave() {
    let kind = |drop: &str| {
        let serve =
            "v_readfirstlane_b32 s4, v1\nv_cmp_eq_u32 vcc, s4, v1\ns_and_saveexec_b64 s[6:7], vcc";
        loops(
            "gfx942",
            &format!(".La: {serve}\n{LOAD}{drop} exec, exec, s[6:7]\ns_cbranch_execnz .La"),
        )[0]
        .kind
    };
    assert_eq!([kind("s_xor_b64"), kind("s_andn2_b64")], [Some(LoopKind::Waterfall), None]);
    let retry = only_loop("gfx942", "global_atomic_cmpswap v0, v4, v[2:3], s[0:1] sc0");
    assert_eq!((retry.kind, retry.weight), (Some(LoopKind::CompareAndSwap), 0));
}

#[test]
fn only_a_lane_that_was_written_holds_a_spill() {
    let body = "v_readlane_b32 s4, v9, 3\nv_readlane_b32 s5, v8, 63\nv_readlane_b32 s6, v9, s2";
    let found =
        loops("gfx942", &format!("v_writelane_b32 v9, s4, 3\n.La: {body}\ns_cbranch_scc1 .La"));
    assert_eq!(found[0].sgpr_spills, 1);
}

#[test]
fn an_inner_loop_outweighs_a_longer_one_around_it() {
    let code =
        format!(".La: {}.Lb: {PRODUCT}s_cbranch_scc1 .Lb\ns_cbranch_scc0 .La", PRODUCT.repeat(2));
    assert_eq!(Vec::from_iter(loops("gfx942", &code).iter().map(|it| it.weight)), [25, 100]);
}

#[test]
fn a_finding_has_its_source_line() {
    let code = ".file 1 \"/src/k.hip\"\n.loc 1 6\n.La: s_nop 0\n.loc 1 7\nflat_load_dword v0, v[2:3]\ns_cbranch_scc1 .La\ns_endpgm";
    let slow = read(source("gfx942", code, "").as_bytes()).shape.unwrap().slow_code.remove(0);
    assert_eq!(
        (slow.code, slow.place.suffix()),
        (FindingCode::FlatAccess, " at k.hip:7".to_owned())
    );
}

#[test]
fn a_call_makes_a_stub_only_if_its_callee_always_traps() {
    let call = "s_call_b64 s[30:31], f\n";
    for (code, callee, is_stub) in [
        (call.to_owned(), "s_trap 2", true),
        (format!("{call}s_endpgm"), "s_trap 2\ns_setpc_b64 s[30:31]", true),
        (format!("s_cbranch_scc1 .Le\ns_endpgm\n.Le: {call}"), "s_trap 2", false),
        (format!("{call}s_endpgm"), "s_setpc_b64 s[30:31]", false),
        (call.to_owned(), ".Lf: s_nop 0\ns_branch .Lf", false),
    ] {
        let text =
            source("gfx942", &code, &format!(".type f,@function\nf: {callee}\n.size f, .-f"));
        for bytes in assemble("gfx942", &text).into_iter().chain([text.clone().into_bytes()]) {
            assert_eq!(read(&bytes).shape.unwrap().is_stub, is_stub, "{text}");
        }
    }
}
