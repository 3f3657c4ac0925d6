//! `analyze` and `opt`, which need no server.

use std::process::Stdio;

use serde_json::Value;

use crate::support::{repository, run, wavegauge};

fn report(file: &str, flags: &[&str]) -> Value {
    serde_json::from_str(
        &run(wavegauge().args(["analyze", "--format", "json"]).args(flags).arg(repository(file)))
            .ok(),
    )
    .unwrap()
}

#[test]
fn forecasts_give_the_occupancy_and_spills_that_clang_reports() {
    let cases = [
        ("before/sgemm", 8, false),
        ("after/sgemm", 5, false),
        ("later/sgemm", 7, false),
        ("before/fir", 8, false),
        ("after/fir", 8, true),
        ("before/nbody", 12, false),
    ];
    for (file, waves, spills) in cases {
        let kernel =
            &report(&format!("examples/{file}.mir"), &["--rules", "llvm-22"])["functions"][0];
        let found = (
            kernel["basis"].as_str(),
            kernel["occupancy"]["waves"].as_u64(),
            kernel["resources"]["vgpr_spills"] != 0,
        );
        assert_eq!(found, (Some("predicted"), Some(waves), spills), "{file}");
    }
}

#[test]
fn allocated_mir_is_measured_like_its_binary() {
    let figures = |file: &str| {
        let kernel = &report(file, &[])["functions"][0];
        let resources = ["vgprs", "sgprs", "scratch_bytes", "vgpr_spills"]
            .map(|field| kernel["resources"][field].clone());
        (kernel["basis"].clone(), resources)
    };
    assert_eq!(
        figures("examples/allocated/after/fir.mir"),
        figures("examples/binaries/after/fir.hsaco")
    );
}

#[test]
fn reports_are_the_same_and_in_order_on_any_number_of_threads() {
    let files = ["sgemm", "histogram", "blur", "nbody"]
        .map(|name| repository(&format!("examples/after/{name}.mir")));
    let on = |threads, files: &[_]| {
        run(wavegauge()
            .env("RAYON_NUM_THREADS", threads)
            .args(["analyze", "--format", "json", "--reach"])
            .args(files))
        .ok()
    };
    // One small file starts no threads. Several share a pool, and so do their functions.
    let each_alone: Vec<_> = files.chunks(1).map(|file| on("1", file)).collect();
    assert_eq!(on("7", &files), each_alone.join("\n"));
}

#[test]
fn a_table_of_standard_input_names_each_kernel_as_its_source_does() {
    let file = std::fs::File::open(repository("examples/after/histogram.mir")).unwrap();
    let table = run(wavegauge().args(["analyze", "-"]).stdin(Stdio::from(file))).ok();
    let row =
        table.lines().find(|line| line.starts_with("histogram<unsigned short, ")).expect(&table);
    assert!(
        row.contains("predicted")
            && row.contains("2/8")
            && row.contains("lds")
            && !row.contains('('),
        "{table}"
    );
}

#[test]
fn allocated_output_reads_back_with_the_same_registers() {
    let folder = tempfile::tempdir().unwrap();
    let allocated = folder.path().join("allocated.mir");
    std::fs::write(
        &allocated,
        run(wavegauge().arg("opt").arg(repository("examples/after/sgemm.mir"))).ok(),
    )
    .unwrap();
    let (again, first) =
        (report(allocated.to_str().unwrap(), &[]), report("examples/after/sgemm.mir", &[]));
    assert_eq!(again["functions"][0]["stage"], "post-ra");
    assert_eq!(again["functions"][0]["resources"], first["functions"][0]["resources"]);
}

#[test]
fn bad_input_exits_with_2_and_says_why() {
    let cases = [
        (["--passes", "loop-unroll"], "there is no pass 'loop-unroll'"),
        (["--target", "gfx9999"], "gfx9999"),
        (["--attach", "no-such-file"], "no-such-file"),
    ];
    for (flags, message) in cases {
        let output = wavegauge()
            .arg("analyze")
            .args(flags)
            .arg(repository("examples/after/fir.mir"))
            .output()
            .unwrap();
        assert_eq!(output.status.code(), Some(2));
        assert!(String::from_utf8_lossy(&output.stderr).contains(message), "{output:?}");
    }
}
