use std::io::Write;

use serde_json::json;

use super::*;

const TRACE: &str = "\"Kind\",\"Kernel_Name\",\"Start_Timestamp\",\"End_Timestamp\",\"Group_Segment_Size\",\"Workgroup_Size_X\",\"Workgroup_Size_Y\",\"Workgroup_Size_Z\"\n\
    \"KERNEL_DISPATCH\",\"void blur<3>(int)\",100,130,2048,16,16,1\n\
    \"KERNEL_DISPATCH\",\"fir\",200,290,0,64,1,1\n\
    \"KERNEL_DISPATCH\",\"void blur<3>(int)\",300,320,2048,32,8,1\n";

const SUMS: [&str; 2] = ["fir 64 lds=0 90", "void blur<3>(int) 256 lds=2048 50"];

fn summary(file: impl AsRef<[u8]>) -> Vec<String> {
    let show = |it: ProfiledLaunch| {
        let facts = [
            ("", it.workgroup_size),
            ("lds=", it.lds_bytes),
            ("block=", it.lds_block_bytes),
            ("dynamic=", it.dynamic_lds_bytes),
            ("rounded=", it.rounded_lds_bytes),
        ];
        let facts = facts.iter().filter_map(|(name, value)| Some(format!("{name}{} ", (*value)?)));
        format!("{} {}{}", it.kernel, String::from_iter(facts), it.nanoseconds)
    };
    read_profile(file.as_ref(), 0).unwrap().launches.into_iter().map(show).collect()
}

fn gzip(file: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(file).unwrap();
    encoder.finish().unwrap()
}

fn database(sql: &str) -> Vec<u8> {
    let file = tempfile::NamedTempFile::new().unwrap();
    rusqlite::Connection::open(&file).unwrap().execute_batch(sql).unwrap();
    std::fs::read(file).unwrap()
}

#[test]
fn dispatches_are_summed_however_the_file_was_saved() {
    let windows = format!("\u{feff}{}  \r\n", TRACE.replace('\n', " \r\n"));
    for file in [
        TRACE,
        &windows,
        &TRACE.replace('\n', "\r"),
        &format!("sep=;\n{}", TRACE.replace(',', ";")),
        &format!("Run 7, on Monday\t\t\n\n{}", TRACE.replace(',', "\t")),
        &format!("{TRACE}{}\n", TRACE.lines().next().unwrap()),
        &format!("{TRACE}Total,,600,740,4096,112,25,3\n"),
        &format!("{TRACE}x,total,600,740,4096,1,1,1\n"),
        &format!("{TRACE},Total:,,140,,,,\n,,600,740,,,,\nSum,140\n"),
    ] {
        assert_eq!(summary(file), SUMS, "{file}");
    }
    assert_eq!(summary(Vec::from_iter(windows.encode_utf16().flat_map(u16::to_le_bytes))), SUMS);
    assert_eq!(summary(gzip(TRACE.as_bytes())), SUMS);
    assert_eq!(summary(TRACE.replace("fir", "sum"))[0], "sum 64 lds=0 90");
}

#[test]
fn each_profilers_columns_are_found() {
    for (file, expected) in [
        (
            "Kernel_Name,LDS_Block_Size,Workgroup_Size,Start_Timestamp,End_Timestamp\nfir.kd,512,128,5,9",
            "fir.kd 128 block=512 4",
        ),
        (
            "Index,KernelName,grd,wgr,lds,BeginNs,EndNs\n0,\"fir(int, int) [clone .kd]\",4096,128,512,5,9",
            "fir(int, int) [clone .kd] 128 rounded=512 4",
        ),
        (
            "Workgroup_Size,LDS_Per_Workgroup,Kernel_Name,Start_Timestamp,End_Timestamp\n\
             128.0,512,fir,1411551767635712.5,1.411551767635812e+15",
            "fir 128 rounded=512 100",
        ),
    ] {
        assert_eq!(summary(file), [expected]);
    }
}

#[test]
fn rocprofv3s_json_and_database_have_each_processs_own_kernel_ids() {
    let processes = [
        ("void blur<3>(int)", 30, 2048, 16),
        ("fir", 90, 0, 4),
        ("void blur<3>(int)", 20, 2048, 16),
    ];
    let process = |(name, end, lds, y)| {
        let size = json!({"x": 16, "y": y, "z": 1});
        let info = json!({"kernel_id": 7, "group_segment_size": lds, "workgroup_size": size});
        json!({
            "kernel_symbols": [{"kernel_id": 0, "kernel_name": ""}, {"kernel_id": 7, "kernel_name": name}],
            "buffer_records": {"kernel_dispatch": [{"start_timestamp": 0, "end_timestamp": end, "dispatch_info": info}]},
        })
    };
    assert_eq!(summary(json!({"rocprofiler-sdk-tool": processes.map(process)}).to_string()), SUMS);

    let tables = |(name, end, lds, y)| {
        format!(
            "CREATE TABLE rocpd_info_kernel_symbol_{end} AS SELECT 7 AS id, '{name}' AS kernel_name;
             CREATE TABLE rocpd_kernel_dispatch_{end} AS SELECT 7 AS kernel_id, 0 AS start, {end} AS end,
                 {lds} AS group_segment_size, 16 AS workgroup_size_x, {y} AS workgroup_size_y, 1 AS workgroup_size_z;"
        )
    };
    let view = "CREATE VIEW rocpd_kernel_dispatch AS SELECT * FROM rocpd_kernel_dispatch_30";
    assert_eq!(summary(database(&(processes.map(tables).concat() + view))), SUMS);
}

#[test]
fn pytorchs_kernels_take_their_launches_from_the_calls_in_any_order() {
    let kernel =
        |name, id| json!({"cat": "kernel", "name": name, "dur": 1.25, "args": {"correlation": id}});
    let call = |id, lds| {
        let arguments = json!({"correlation": id, "block": [32, 8, 1], "shared memory": lds});
        json!({"cat": "cuda_runtime", "name": "hipModuleLaunchKernel", "dur": 9, "args": arguments})
    };
    let mut events = vec![
        json!({"ph": "M", "name": "process_name", "args": {"name": "python"}}),
        json!({"cat": "gpu_memcpy", "name": "Memcpy", "dur": 70, "args": {"correlation": 9}}),
        json!({"cat": "cuda_runtime", "name": "hipGraphLaunch", "dur": 9, "args": {"correlation": 3}}),
        call(1, 8192),
        call(2, 8192),
    ];
    // One was queued before the trace began, and the call of one is lost.
    events.extend(
        [("attn", 0), ("attn", 1), ("attn", 2), ("attn", 4), ("norm", 3), ("norm", 3), ("add", 3)]
            .map(|it| kernel(it.0, it.1)),
    );
    let mut rng = fastrand::Rng::with_seed(29);
    for _ in 0..20 {
        rng.shuffle(&mut events);
        let file = json!({"schemaVersion": 1, "traceEvents": events}).to_string();
        assert_eq!(
            summary(gzip(file.as_bytes())),
            ["attn 256 dynamic=8192 3750", "norm 2500", "add 1250", "attn 1250"]
        );
    }
}

#[test]
fn what_is_no_whole_trace_is_refused_by_its_cause() {
    let packed = gzip(TRACE.as_bytes());
    let texts = [
        ("Name,Calls,TotalDurationNs\nfir,1,2\n", "statistics"),
        ("Name,Calls\nfir,1\n", "no column Kernel_Name"),
        ("Index,KernelName,wgr\n0,fir,64\n", "--timestamp on"),
        (&TRACE[..TRACE.len() - 6], "row 4 has 6 fields"),
        (&TRACE.replace(",200,", ",soon,"), "row 3 has the time 'soon'"),
        (&TRACE.replace(",200,", ",\"1,41155E+15\","), "a spreadsheet has dropped"),
        (&TRACE.replace(",2048,", ",\"2,048\","), "the size '2,048'"),
        (TRACE.lines().next().unwrap(), "no dispatch"),
        (r#"{"traceEvents": [{}, {"name": "fir", "dur": "8"}]}"#, "With rocprof v1"),
        ("[\n  {\"name\": \"fir\"}]", "a JSON list"),
        ("version https://git-lfs.github.com/spec/v1\nsize 9\n", "git lfs pull"),
        (r#"{"traceEvents": [{"cat": "kernel", "name": "fir", "dur": 8}"#, "EOF while parsing"),
    ];
    let binaries = [
        (&database("CREATE TABLE KERN (KernelName)")[..], "rocprof v1's database"),
        (&database("CREATE TABLE compute_dispatch (id)"), "pmc_perf.csv"),
        (&database("CREATE TABLE notes (text)"), "no table of rocprofv3's"),
        (b"SQLite format 3\0\x10\0", "cannot read the SQLite database"),
        (&packed[..packed.len() - 9], "cannot read the kernel trace"),
    ];
    let texts = texts.map(|(text, cause)| (text.as_bytes(), cause));
    for (file, cause) in texts.into_iter().chain(binaries) {
        let message = read_profile(file, 0).unwrap_err().message;
        assert!(message.contains(cause), "{message}");
    }
}
