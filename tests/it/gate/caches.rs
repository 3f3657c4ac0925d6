//! AOTriton's images, and MIOpen's and tinygrad's databases.

use std::io::Read;

use rusqlite::Connection;
use serde_json::Value;

use super::packages::{fir, zip};
use super::{Workspace, kernel};

/// Each image has its name, its LDS and its threads.
fn aks2(images: &[(&str, u32, u32, &[u8])]) -> Vec<u8> {
    let mut directory = Vec::new();
    let mut code = Vec::new();
    for &(name, lds, threads, image) in images {
        let numbers = [lds, threads, code.len() as u32, image.len() as u32, name.len() as u32 + 1];
        directory.extend(numbers.into_iter().flat_map(u32::to_le_bytes));
        directory.extend(name.bytes().chain([0]));
        code.extend(image);
    }
    let numbers = [directory.len() + code.len(), images.len(), directory.len()];
    let mut file = b"AKS2".to_vec();
    file.extend(numbers.into_iter().flat_map(|number| (number as u32).to_le_bytes()));
    liblzma::read::XzEncoder::new(directory.as_slice().chain(&*code), 0)
        .read_to_end(&mut file)
        .unwrap();
    file
}

/// As Python's protocol 4 has `bytes`.
fn pickle(bytes: &[u8]) -> Vec<u8> {
    let value = [b"B", &(bytes.len() as u32).to_le_bytes()[..], bytes, b"\x94."].concat();
    [b"\x80\x04\x95", &(value.len() as u64).to_le_bytes()[..], &value].concat()
}

impl Workspace {
    fn database(&self, path: &str, schema: &str) -> Connection {
        self.write(path, "");
        let database = Connection::open(self.folder.path().join(path)).unwrap();
        database.execute_batch(schema).unwrap();
        database
    }
}

#[test]
fn an_aotriton_image_is_a_module_with_its_launch() {
    let here = Workspace::new();
    let code = fir("before");
    for (side, lds) in [("base", 1024), ("head", 60000)] {
        let images = [("fwd_wave1", lds, 256, &*code), ("failed", 0, 0, b""), ("asm", 0, 0, &code)];
        here.write(&format!("{side}/attn.zip"), zip(&[("fp16", &aks2(&images))]));
    }
    assert_eq!(here.module_names("base"), ["attn/fp16/asm", "attn/fp16/fwd_wave1"]);
    here.expect("submit --dry-run base", 0, &["failed.hsaco"]);
    here.expect("compare base head", 1, &["fir in attn/fp16/fwd_wave1", "1 unchanged"]);

    here.write("long.aks2", aks2(&[(&"BLOCK=64;".repeat(60), 4096, 256, &code)]));
    let report: Value =
        serde_json::from_str(&here.run("analyze long.aks2 --format json").ok()).unwrap();
    assert_eq!(report["functions"][0]["resources"]["dynamic_lds_bytes"], 4096, "{report}");
}

#[test]
fn a_damaged_aotriton_file_is_unread_and_a_bomb_is_refused() {
    let whole = aks2(&[("one", 0, 0, &fir("before")), ("two", 0, 0, &fir("after"))]);
    let with =
        |at: usize, number: u32| [&whole[..at], &number.to_le_bytes(), &whole[at + 4..]].concat();
    for (file, status, text) in [
        (whole[..whole.len() - 20].to_vec(), 3, "cut short"),
        (with(8, 1), 3, "more than its directory lists"),
        (with(8, 3), 3, "damaged"),
        (with(0, 0), 3, "damaged"),
        (aks2(&[("one", 0, 0, b"no code")]), 3, "one.hsaco"),
        (with(4, u32::MAX), 2, "unpacks to over"),
    ] {
        let here = Workspace::new();
        here.write("steady.s", kernel("steady", 40));
        here.write("k.aks2", file);
        here.expect("analyze .", status, &[text]);
    }
}

#[test]
fn miopens_rows_pair_by_their_source_and_flags_in_any_order() {
    let here = Workspace::new();
    let mut packed = Vec::new();
    bzip2::read::BzEncoder::new(&*fir("before"), Default::default())
        .read_to_end(&mut packed)
        .unwrap();
    for (side, rows) in [
        ("base", [("-DFP16", &packed), ("-DFP32", &fir("after"))]),
        ("same", [("-DFP32", &fir("after")), ("-DFP16", &fir("before"))]),
        ("head", [("-DFP32", &packed), ("-DFP16", &fir("after"))]),
        ("torn", [("-DFP16", &packed), ("-DFP32", &packed[..99].to_vec())]),
    ] {
        let schema =
            "CREATE TABLE kern_db (id INTEGER PRIMARY KEY, kernel_name, kernel_args, kernel_blob)";
        let database = here.database(&format!("{side}/gfx90a.kdb"), schema);
        for row in rows {
            database.execute("INSERT INTO kern_db VALUES (NULL, 'fir.cpp.o', ?, ?)", row).unwrap();
        }
    }
    here.expect("compare base same", 0, &["2 unchanged"]);
    here.expect("compare base head", 1, &["fir in gfx90a/fir.cpp-", "1 regressed"]);
    here.expect("analyze torn", 3, &["gfx90a.kdb/fir.cpp-", "cut short"]);
}

#[test]
fn tinygrads_rows_are_named_for_their_kernels_and_read_from_the_log_too() {
    let here = Workspace::new();
    let schema = "PRAGMA journal_mode = WAL;
        CREATE TABLE compile_hip_gfx90a_22 (key text, val blob, PRIMARY KEY (key));
        CREATE TABLE beam_search_22 (ast text, val blob)";
    let database = here.database("open/cache.db", schema);
    let add = |source: &str, code: &[u8]| {
        database
            .execute("INSERT INTO compile_hip_gfx90a_22 VALUES (?, ?)", (source, pickle(code)))
            .unwrap();
    };
    add("void fir() {}", &fir("before"));
    add("void host() {}", b"\x55\x48\x89\xe5\xc3");
    assert_eq!(here.module_names("open"), ["cache/compile_hip_gfx90a/fir"]);
    here.expect("submit --dry-run open", 0, &["cache.db-wal: of open/cache.db", "beam_search_22"]);

    let read = |name: &str| std::fs::read(here.folder.path().join("open").join(name)).unwrap();
    here.write(
        "open.zip",
        zip(&[("cache.db", &read("cache.db")), ("cache.db-wal", &read("cache.db-wal"))]),
    );
    here.expect("analyze open.zip", 2, &["write-ahead log"]);

    add("void fir() { more(); }", &fir("after"));
    drop(database);
    let names = here.module_names("open");
    assert!(names.len() == 2 && names.iter().all(|it| it.contains("/fir-")), "{names:?}");
    assert_eq!(std::fs::read_dir(here.folder.path().join("open")).unwrap().count(), 1);
}

#[test]
fn another_database_is_unread_only_if_a_value_may_be_code_and_none_of_its_sql_is_run() {
    let schema = "CREATE TABLE things (value, slow AS (hex(zeroblob(length(value) * 100000000))));
        CREATE VIEW kern_db AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT i FROM n";
    let code = fir("before");
    let packed = super::packages::zstd(&code);
    let cases: [(&[u8], i32); 5] = [
        (&code, 3),
        (&packed, 3),
        (kernel("k", 40).leak().as_bytes(), 3),
        (b"amdgcn-amd-amdhsa--gfx942", 0),
        (b"\0\x01\x02", 0),
    ];
    for (value, status) in cases {
        let here = Workspace::new();
        here.write("steady.s", kernel("steady", 40));
        let database = here.database("things.db", "CREATE TABLE things (value)");
        database.execute("INSERT INTO things VALUES (?)", [value]).unwrap();
        // The column is added behind SQLite's back, as it would compute it for each new row.
        let (table, view) = schema.split_once(';').unwrap();
        database.execute_batch(&format!("{view}; PRAGMA writable_schema = ON")).unwrap();
        database
            .execute("UPDATE sqlite_schema SET sql = ? WHERE name = 'things'", [table])
            .unwrap();
        here.expect("analyze .", status, &["steady"]);
    }
}
