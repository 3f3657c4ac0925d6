//! Binaries, launch files and LLVM IR, alone and merged with MIR; and the occupancy calculator.

use std::process::{Command, Output};

use serde_json::{Value, json};

fn wavegauge(arguments: &str) -> Output {
    Command::new(env!("CARGO_BIN_EXE_wavegauge"))
        .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/binaries"))
        .args(arguments.split(' '))
        .output()
        .unwrap()
}

fn printed_json(arguments: &str) -> Value {
    let output = wavegauge(&format!("{arguments} --format json"));
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

fn function(arguments: &str, name: &str) -> Value {
    let report = printed_json(&format!("analyze {arguments}"));
    report["functions"].as_array().unwrap().iter().find(|f| f["name"] == name).unwrap().clone()
}

fn has_finding(function: &Value, code: &str) -> bool {
    function["findings"].as_array().unwrap().iter().any(|finding| finding["code"] == code)
}

fn assert_refused(arguments: &str, reason: &str) {
    let output = wavegauge(arguments);
    let message = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(2), "{arguments}: {message}");
    assert!(message.contains(reason), "{arguments}: {message}");
}

#[test]
fn occupancy_follows_the_descriptor_and_not_the_count() {
    for file in ["gfx942.s", "gfx942.hsaco", "host.o --target gfx942"] {
        let padded = function(file, "padded");
        assert_eq!((&padded["basis"], &padded["pressure"]), (&json!("measured"), &Value::Null));
        assert_eq!(padded["resources"]["total_vgprs"], 1);
        assert_eq!(padded["occupancy"]["waves"], 2);
        assert_eq!(padded["occupancy"]["limited_by"], json!(["waves-per-eu"]));

        let tiled = function(file, "tiled");
        assert_eq!(tiled["occupancy"]["waves_per_cu"], 16);
        assert_eq!(tiled["occupancy"]["limited_by"], json!(["lds"]));
        assert_eq!(function(file, "calling")["lower_bound"], true);
    }
}

#[test]
fn dynamic_lds_is_unknown_until_a_launch_file_or_the_request_gives_it() {
    for code in ["gfx942.hsaco", "gfx942.mir", "gfx942.mir --attach gfx942.s"] {
        let figures = |more: &str| {
            let found = function(&format!("{code}{more}"), "launched");
            let lds = &found["resources"]["dynamic_lds_bytes"];
            json!([lds, found["occupancy"]["waves"], has_finding(&found, "dynamic-lds-unknown")])
        };
        assert_eq!(figures(""), json!([null, 8, true]), "{code}");
        assert_eq!(figures(" --attach launched.json"), json!([32768, 2, false]), "{code}");
        assert_eq!(
            figures(" --attach launched.json --dynamic-lds 70000"),
            json!([70000, 0, false])
        );
        let other = function(&format!("{code} --attach launched.json"), "padded");
        assert_eq!(other["resources"]["dynamic_lds_bytes"], 0, "{code}");
    }
}

#[test]
fn the_binary_gives_the_resources_and_the_mir_the_pressure() {
    let merged = function("gfx942.mir --attach both.hipfb", "calling");
    assert_eq!(merged["basis"], "measured");
    assert_eq!(merged["resources"], function("gfx942.o", "calling")["resources"]);
    assert_eq!(merged["pressure"], function("gfx942.mir", "calling")["pressure"]);
    assert!(merged["pressure"].is_object());
    assert_eq!(function("gfx942.mir --attach gfx942.o", "wide")["basis"], "predicted");
}

#[test]
fn a_bundle_is_read_for_one_target() {
    let expected = json!({"cpu": "gfx1100", "wave_size": 64, "cu_mode": true});
    assert_eq!(function("both.hipfb --target gfx1100", "tiled")["target"], expected);
    assert_refused("explain both.hipfb", "gfx1100, gfx942: choose one");
    assert_refused("analyze both.hipfb --target gfx90a", "but not for gfx90a");
}

#[test]
fn files_that_disagree_are_refused_with_the_reason() {
    let fir = "../../examples/binaries/before/fir.hsaco";
    assert_refused(
        "analyze gfx942.mir --attach gfx1100.o",
        "MIR is for gfx942, but the binary for gfx1100",
    );
    assert_refused("analyze gfx942.o --target gfx90a", "request is for gfx90a");
    assert_refused(&format!("analyze {fir} --attach launched.json"), "launch file is for gfx942");
    assert_refused(
        "analyze ../../examples/before/sgemm.mir --attach gfx942.o",
        "the binary does not",
    );
    assert_refused("analyze ../../examples/before/sgemm.mir --attach launched.json", "'launched'");
    assert_refused("analyze gfx942.s --attach gfx942.o", "one binary at most");
    assert_refused("analyze gfx942.s --attach regenerate.sh", "file 2 of 2: it is not");
    assert_refused("analyze launched.json", "no code");
}

#[test]
fn mir_beside_a_binary_with_far_more_vgprs_is_of_another_build() {
    let findings = |mir: &[u8], assembly: &str| {
        let report = analyzer::analyze(
            &[mir, assembly.as_bytes()],
            &Default::default(),
            &Default::default(),
        );
        let findings = report.unwrap().functions.into_iter().flat_map(|function| function.findings);
        Vec::from_iter(
            findings
                .filter(|it| it.code == model::FindingCode::DifferentBuilds)
                .map(|it| it.message),
        )
    };
    let read = |name: &str| {
        std::fs::read(crate::support::repository("tests/binaries").join(name)).unwrap()
    };
    let (mir, assembly) = (read("gfx942.mir"), String::from_utf8(read("gfx942.s")).unwrap());
    assert_eq!(findings(&mir, &assembly), [""; 0]);
    let larger = assembly.replacen("next_free_vgpr 97", "next_free_vgpr 200", 1);
    let larger = larger.replacen(".vgpr_count:     70", ".vgpr_count:     200", 1);
    assert!(findings(&mir, &larger)[0].contains("VGPRs, and the other 200"));
}

#[test]
fn llvm_ir_goes_through_the_users_llc() {
    assert_refused(
        "analyze kernels.ll --target gfx942 --llc /nowhere/llc",
        "cannot run /nowhere/llc",
    );
    if !crate::support::has_tool("llc-22") {
        return;
    }
    let tiled = function("kernels.ll --target gfx942 --llc llc-22", "tiled");
    assert_eq!((&tiled["basis"], &tiled["stage"]), (&json!("measured"), &json!("pre-ra")));
    assert_eq!(tiled["resources"]["vgprs"], 70);

    let parked = function("handoff.ll --llc llc-22", "parked");
    assert_eq!(parked["basis"], "predicted");
    assert_eq!(parked["pressure"]["agpr"], 2);
    let mir = wavegauge("opt handoff.ll --llc llc-22 --passes none").stdout;
    assert_eq!(String::from_utf8_lossy(&mir).matches("nomerge REGALLOC_HANDOFF_AGPR").count(), 2);
}

#[test]
fn the_calculator_prints_a_table_or_json() {
    let flags = "occupancy --target gfx942 --vgprs 202 --lds-bytes 32768 --workgroup-size 256";
    assert_eq!(printed_json(flags)["next_level"]["total_vgprs"], 168);
    assert!(String::from_utf8_lossy(&wavegauge(flags).stdout).contains("Waves per SIMD  2 of 8"));
    assert_eq!(printed_json("occupancy --list-targets")[0]["name"], "gfx600");
    assert_refused("occupancy --vgprs 8", "--target");
}
