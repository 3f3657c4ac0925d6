//! What a kernel trace settles, and SARIF.

use std::process::Command;

use serde_json::Value;

use super::{Workspace, kernel};
use crate::support::{repository, run};

fn trace(rows: &[(&str, u32, u32)]) -> String {
    let row = |&(name, size, time): &(&str, u32, u32)| format!("\"{name}\",{size},1,1,0,{time}\n");
    let header = "Kernel_Name,Workgroup_Size_X,Workgroup_Size_Y,Workgroup_Size_Z,Start_Timestamp,End_Timestamp\n";
    header.to_owned() + &String::from_iter(rows.iter().map(row))
}

fn json(here: &Workspace, arguments: &str) -> Value {
    serde_json::from_str(&here.run(&format!("{arguments} --format json")).stdout).unwrap()
}

/// `blas::scale<4u>(float*)`, its instance for 8, and `copy`, which all lose waves.
fn three_regressions() -> Workspace {
    let here = Workspace::new();
    for name in ["_ZN4blas5scaleILj4EEEvPf", "_ZN4blas5scaleILj8EEEvPf", "copy"] {
        here.write(&format!("old/{name}.s"), kernel(name, 40));
        here.write(&format!("new/{name}.s"), kernel(name, 120));
    }
    here
}

#[test]
fn names_match_mangled_demangled_or_cut_and_hot_kernels_come_first() {
    let here = three_regressions();
    for (name, shares) in [
        ("_ZN4blas5scaleILj8EEEvPf.kd", "scale<8> 90.0, copy 10.0, scale<4> null"),
        ("void blas::scale<8u>(float*) [clone .kd]", "scale<8> 90.0, copy 10.0, scale<4> null"),
        ("scale", "copy 10.0, scale<4> null, scale<8> null"),
    ] {
        here.write("trace.csv", trace(&[(name, 256, 900), ("copy", 64, 100)]));
        let comparison = json(&here, "compare old new --profile trace.csv");
        let rows = comparison["kernels"].as_array().unwrap().iter();
        let show = |row: &Value| {
            format!("{} {}", row["head"]["display_name"].as_str().unwrap(), row["share_percent"])
        };
        assert_eq!(
            Vec::from_iter(rows.map(show)).join(", ").replace("blas::", ""),
            shares,
            "{name}"
        );
    }
    let table = here.run("analyze new --profile trace.csv").ok();
    assert!(
        table.contains("GPU time") && table.lines().nth(1).unwrap().starts_with("copy"),
        "{table}"
    );
}

#[test]
fn only_a_kernel_that_is_known_to_be_cold_may_regress() {
    let here = three_regressions();
    here.write("wavegauge.toml", "[gate]\nmin_share_percent = 5");
    here.expect("compare old new", 1, &["no-profile"]);
    for (rows, status, text) in [
        ([("scale", 64, 4), ("copy", 64, 96)], 1, "1 kernel got worse"),
        ([("copy", 64, 4), ("elsewhere", 64, 96)], 1, "2 kernels got worse"),
        ([("copy", 64, 5), ("elsewhere", 64, 95)], 1, "3 kernels got worse"),
        ([("copy", 64, 96), ("elsewhere", 64, 4)], 1, "1 kernel got worse"),
        ([("another", 64, 5), ("elsewhere", 64, 95)], 1, "none of these kernels"),
        ([("copy", 64, 1), ("void blas::scale<eight>(float*)", 64, 99)], 1, "2 kernels got worse"),
    ] {
        here.write("trace.csv", trace(&rows));
        here.expect("compare old new --profile trace.csv", status, &[text]);
    }
}

#[test]
fn real_workgroup_sizes_settle_the_doubt_and_every_one_counts() {
    let here = Workspace::new();
    for (side, bytes) in [("old", 4096), ("new", 8192)] {
        let lds = format!(".amdhsa_group_segment_fixed_size {bytes}\n.end_amdhsa_kernel");
        here.write(&format!("{side}/k.s"), kernel("k", 40).replace(".end_amdhsa_kernel", &lds));
    }
    here.expect("compare old new", 3, &["launch-unknown"]);
    here.write("trace.csv", trace(&[("k", 512, 9)]));
    here.expect("compare old new --profile trace.csv", 0, &[]);
    here.write("trace.csv", trace(&[("k", 512, 9), ("k", 64, 1)]));
    here.expect("compare old new --profile trace.csv", 1, &["occupancy"]);
}

#[test]
fn the_trace_gives_dynamic_lds_that_the_file_does_not_show() {
    let here = Workspace::new();
    let lds = ".amdhsa_group_segment_fixed_size 1024\n.end_amdhsa_kernel";
    here.write("k.s", kernel("k", 40).replace(".end_amdhsa_kernel", lds));
    for (column, waves) in [("Group_Segment_Size", 1), ("LDS_Block_Size", 8)] {
        let header = "Kernel_Name,Start_Timestamp,End_Timestamp,Workgroup_Size";
        here.write("trace.csv", format!("{header},{column}\nk,0,9,256,50176\n"));
        let report = json(&here, "analyze k.s --profile trace.csv");
        assert_eq!(report["functions"][0]["occupancy"]["waves"], waves, "{column}");
    }
}

/// The caps are on the process's data and CPU seconds, so a busy machine changes nothing.
#[test]
fn a_long_trace_takes_room_for_its_launches_and_the_kernels_but_not_for_each_pair() {
    let here = Workspace::new();
    let instance = |number: u32| format!("_Z4eachILi{number}EEvPf");
    for (side, vgprs) in [("old", 40), ("new", 120)] {
        let instances = String::from_iter((0..1000).map(|n| kernel(&instance(n), vgprs)));
        here.write(&format!("{side}/k.s"), instances);
    }
    let names: [&dyn Fn(u32) -> String; 4] =
        [&|_| "each".to_owned(), &|_| instance(0), &|row| instance(row % 1000), &|row| {
            format!("void each<Unknown{row}>(float*)")
        }];
    for name in names {
        let header =
            "Kernel_Name,Start_Timestamp,End_Timestamp,Workgroup_Size,Group_Segment_Size\n";
        let rows = (0..100_000).map(|row| format!("{},0,9,256,{}\n", name(row), row));
        here.write("trace.csv", header.to_owned() + &String::from_iter(rows));
        let mut capped = here.prepare(Command::new("sh"));
        capped.args(["-c", "ulimit -d 400000 && ulimit -t 20 && exec \"$@\"", "sh"]);
        capped.env("RAYON_NUM_THREADS", "2").arg(env!("CARGO_BIN_EXE_wavegauge"));
        let done = run(capped.args(["compare", "old", "new", "--profile", "trace.csv"]));
        assert_eq!(done.status, 1, "{}: {}", name(0), done.stderr);
    }
}

#[test]
fn sarif_has_each_regression_at_its_source_line() {
    let [before, after] =
        ["before", "after"].map(|side| repository(&format!("examples/binaries/{side}")));
    let run = Workspace::new().run(&format!(
        "compare {} {} --format sarif",
        before.display(),
        after.display()
    ));
    let log: Value = serde_json::from_str(&run.stdout).unwrap();
    let result = &log["runs"][0]["results"][0];
    assert_eq!(
        [&log["version"], &result["ruleId"], &result["level"]],
        ["2.1.0", "spills", "error"]
    );
    let place = &result["locations"][0]["physicalLocation"];
    assert!(place["artifactLocation"]["uri"].as_str().unwrap().ends_with("fir.hip"), "{place}");
    assert!(place["region"]["startLine"].as_u64() > Some(1) && run.status == 1);
}

#[test]
fn sarif_names_files_of_the_repository_and_leaves_out_what_is_waived() {
    let here = three_regressions();
    here.copy("examples/binaries/before/fir.hsaco", "old/fir.hsaco");
    here.copy("examples/binaries/after/fir.hsaco", "new/fir.hsaco");
    here.write("policy.toml", "[[waiver]]\nkernel = \"copy\"\nreason = \"Known.\"");
    here.tool("git init --quiet");
    let results = |tracked: &str| {
        here.write(tracked, "");
        here.tool(&format!("git add {tracked}"));
        let log = here.run("compare old new --policy policy.toml --format sarif").stdout;
        let log: Value = serde_json::from_str(&log).unwrap();
        assert_eq!(log["runs"][0]["properties"]["waived"], 1);
        let results = log["runs"][0]["results"].as_array().unwrap().iter();
        Vec::from_iter(results.filter(|it| it["level"] == "error").cloned())
    };
    let file = |result: &Value| {
        result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"].clone()
    };
    assert_eq!(Vec::from_iter(results("README").iter().map(file)), ["README"; 3]);
    results("ci/wavegauge.toml");
    let results = results("src/größe/fir.hip");
    assert_eq!(
        Vec::from_iter(results.iter().map(file)),
        ["src/gr%C3%B6%C3%9Fe/fir.hip", "ci/wavegauge.toml", "ci/wavegauge.toml"]
    );
    let hashes = results
        .iter()
        .filter_map(|it| it["partialFingerprints"]["primaryLocationLineHash"].as_str());
    assert_eq!(std::collections::BTreeSet::from_iter(hashes).len(), 3);
}
