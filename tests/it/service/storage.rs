//! What is sent and stored only once, and how long files are kept.

use std::fmt::Write;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{distinct, good, spilling};
use crate::support::{Ask, PROJECT, Server, column, example};

/// Kernels `k0`, `k1` and so on, each with one VGPR, but `hungry` with 200.
fn library(kernels: impl Iterator<Item = usize> + Clone, hungry: usize) -> String {
    let mut text = "--- |\n  target triple = \"amdgcn-amd-amdhsa\"\n".to_owned();
    for kernel in kernels.clone() {
        _ = writeln!(text, "  define amdgpu_kernel void @k{kernel}() #0 {{ ret void }}");
    }
    text += "  attributes #0 = { \"target-cpu\"=\"gfx90a\" \"amdgpu-flat-work-group-size\"=\"64,64\" }\n...\n";
    for kernel in kernels {
        let vgpr = if kernel == hungry { 199 } else { 0 };
        _ = write!(text, "---\nname: k{kernel}\ntracksRegLiveness: true\nbody: |\n  bb.0:\n");
        _ = write!(
            text,
            "    $vgpr{vgpr} = V_MOV_B32_e32 {kernel}, implicit $exec\n    S_ENDPGM 0\n...\n"
        );
    }
    text
}

#[test]
fn a_commit_stores_only_the_pages_that_changed() {
    let server = Server::start();
    server.upload("a", "name=lib&branch=main&wait=90", library(0..1500, usize::MAX)).expect(200);
    let later = library((0..1501).filter(|&kernel| kernel != 20), 900);
    let report = server.upload("b", "name=lib&branch=main&parent=a&wait=90", later).expect(200);
    let mut database = server.database().session();
    assert_eq!(database.count("wavegauge_views.kernel_history"), 3000);
    assert!((1501..2200).contains(&database.count("page_kernels")));

    let comparison = server.compare("head=b");
    let summary =
        ["regressed", "added", "removed", "unchanged"].map(|it| &comparison["summary"][it]);
    assert_eq!(summary, [1, 1, 1, 1498]);
    for row in comparison["kernels"].as_array().unwrap() {
        assert!(
            ["base", "head"]
                .iter()
                .all(|side| row[side].is_null() || row[side]["name"] == row["name"])
        );
    }
    let (mut listed, mut cursor) = (Vec::new(), Some(String::new()));
    while let Some(after) = cursor {
        let page = server
            .get(&format!("{PROJECT}/commits/b/kernels?limit=170&cursor={after}"))
            .expect(200);
        listed.push(column(&page["kernels"], "name"));
        cursor = page["next_cursor"].as_str().map(str::to_owned);
    }
    assert_eq!(listed.join(" "), column(&report["functions"], "name"));
    let changes = server.get(&format!("{PROJECT}/changes?kernel=k900&from=a")).expect(200);
    assert_eq!(column(&changes["changes"], "commit"), "b");

    server.database().run(&["admin", "delete-project", "demo", "--yes"]).ok();
    assert_eq!(
        ["pages", "page_texts", "page_kernels", "slots"].map(|table| database.count(table)),
        [0; 4]
    );
}

#[test]
fn an_answer_is_whole_after_it_has_waited_for_its_client() {
    let server = Server::start();
    server.upload("a", "name=lib&wait=90", library(0..3000, 7)).expect(200);
    // More than have a turn at once, and none is read until all have begun.
    let request = || server.request("GET", &format!("{PROJECT}/compare?base=a&head=a"));
    let unread = Vec::from_iter((0..10).map(|_| request().send().unwrap()));
    for response in unread.into_iter().take(2) {
        assert_eq!(response.json::<Value>().unwrap()["kernels"].as_array().unwrap().len(), 3000);
    }
}

fn repeat(server: &Server, path: &str, modules: &[(&str, Vec<u8>, Value)]) -> Value {
    let modules = Vec::from_iter(modules.iter().map(|(name, file, options)| {
        json!({"name": name, "options": options, "files": [hex::encode(Sha256::digest(file))]})
    }));
    let request = server.request("POST", &format!("{path}/repeats"));
    request.json(&json!({"modules": modules})).ask().expect(200)["jobs"].clone()
}

#[test]
fn a_hash_stands_for_a_file_that_the_same_project_has_posted() {
    let server = Server::start();
    server.upload("a", "name=fir&branch=main&wait=90", good()).expect(200);
    let modules = [
        ("fir", good(), json!({"passes": "default"})),
        ("new", spilling(), json!({})),
        ("other-options", good(), json!({"dynamic_lds": 64})),
    ];
    assert_eq!(repeat(&server, &format!("{PROJECT}/commits/b"), &modules), json!([1, null, null]));
    assert_eq!(server.compare("base=a&head=b")["summary"]["unchanged"], 1);
    assert_eq!(server.get(&format!("{PROJECT}/commits/b")).expect(200)["slots"], 1);
    assert_eq!(repeat(&server, "/v1/projects/other/commits/b", &modules[..1]), json!([null]));

    let request = server.request("POST", &format!("{PROJECT}/commits/b/repeats"));
    let short = json!({"modules": [{"name": "fir", "files": ["ab"]}]});
    request.json(&short).ask().expect_problem(422, "64 hexadecimal digits");
}

#[test]
fn figures_outlast_their_files_and_are_not_held_against_another_analyzers() {
    let server = Server::start();
    for (commit, parent, file) in
        [("a", "", good()), ("b", "a", spilling()), ("c", "b", distinct(1))]
    {
        server
            .upload(commit, &format!("name=fir&branch=main&parent={parent}&wait=90"), file)
            .expect(200);
    }
    let mut database = server.database().session();
    database.execute("update slots set posted_at = now() - interval '31 days'");
    let prune = |days| server.database().run(&["admin", "prune", "--file-days", days]).ok();
    assert_eq!(prune("40"), "Deleted: branches 0, commits 0, results 0, files 0.");
    assert_eq!(prune("30"), "Deleted: branches 0, commits 0, results 0, files 2.");
    assert_eq!(server.compare("head=b")["verdict"], "regression");
    let explain = |commit| server.get(&format!("{PROJECT}/commits/{commit}/explain?module=fir"));
    explain("a").expect_problem(410, "were pruned");
    explain("c").expect(200);

    database.execute("update results set revision = 0");
    assert_eq!(server.compare("head=b")["verdict"], "regression");
    for query in ["base=a&head=c", "base=c&head=b"] {
        let comparison = server.compare(query);
        assert_eq!(comparison["verdict"], "inconclusive");
        assert_eq!(column(&comparison["kernels"], "status"), "uncompared");
    }
    let changes = server.get(&format!("{PROJECT}/changes?kernel=fir&wait=90")).expect(200);
    assert_eq!(column(&changes["changes"], "commit"), "b");
    let trend = server.get(&format!("{PROJECT}/trends?wait=90")).expect(200);
    assert_eq!(column(&trend["points"], "commit"), "a b c");

    let again = [("fir", good(), json!({}))];
    assert_eq!(repeat(&server, &format!("{PROJECT}/commits/a"), &again), json!([null]));
    server.upload("a", "name=fir&wait=90", good()).expect(200);
    assert_eq!(server.compare("base=a&head=c")["verdict"], "pass");
}

#[test]
fn lines_that_move_store_no_figures_again() {
    let server = Server::start();
    let file = library(0..1, usize::MAX).replace("S_ENDPGM 0", "V_UNKNOWN\n    S_ENDPGM 0");
    let lines = [("a", ""), ("b", "# moved\n")].map(|(commit, above)| {
        let report =
            server.upload(commit, "name=lib&wait=90", format!("{above}{file}")).expect(200);
        report["functions"][0]["findings"][0]["line"].as_u64().unwrap()
    });
    assert_eq!(lines[0] + 1, lines[1]);
    let mut database = server.database().session();
    assert_eq!(
        ["page_texts", "page_kernels", "kernels"].map(|table| database.count(table)),
        [2, 1, 2]
    );
}

#[test]
fn a_lone_file_is_kept_in_the_frame_that_it_came_in() {
    let server = Server::start();
    let frame = zstd::bulk::compress(&good(), 19).unwrap();
    let request = server.request("POST", &format!("{PROJECT}/commits/a/modules?name=fir&wait=90"));
    let report = request.header("content-encoding", "zstd").body(frame.clone()).ask().expect(200);
    assert_eq!(report, server.post("/v1/analyze", good()).expect(200));

    let (frame, hash) = (hex::encode(frame), hex::encode(Sha256::digest(good())));
    let kept = format!("blobs where zstd = '\\x{frame}' and sha256 = '\\x{hash}'");
    assert_eq!(server.database().session().count(&kept), 1);
}

#[test]
fn each_column_holds_its_field_of_the_report() {
    let server = Server::start();
    let forecast = String::from_utf8(example("before/fir.mir")).unwrap();
    let files = [forecast.replace("fir", "_Z3firPf").into_bytes(), spilling()];
    let mut database = server.database().session();
    for (result, file) in (1..).zip(files) {
        let report = server.upload("a", &format!("name=m{result}&wait=90"), file).expect(200);
        let function = &report["functions"][0];
        assert_eq!(function["range"].is_null(), result == 2);
        let fields = [
            ("name", "/name"),
            ("display_name", "/display_name"),
            ("kind", "/kind"),
            ("basis", "/basis"),
            ("limited_by", "/occupancy/limited_by"),
            ("vgpr_headroom", "/occupancy/headroom/total_vgprs"),
            ("lds_headroom", "/occupancy/headroom/lds_bytes"),
            ("forecast", "/range"),
            ("waves", "/occupancy/waves"),
            ("vgprs", "/resources/vgprs"),
            ("vgpr_spills", "/resources/vgpr_spills"),
        ];
        for (column, field) in fields {
            let test = match function.pointer(field).filter(|value| !value.is_null()) {
                Some(value) => format!("to_jsonb({column}) = $${value}$$"),
                None => format!("{column} is null"),
            };
            let rows = format!("kernels where result_id = {result} and position = 0 and {test}");
            assert_eq!(database.count(&rows), 1, "{test}");
        }
    }
}

#[test]
fn a_refusal_amid_the_rows_is_sat_out_and_leaves_none_twice() {
    let server = Server::start();
    let mut database = server.database().session();
    database.execute(
        "create sequence rows_tried;
         create function refuse_one() returns trigger language plpgsql as $$ begin
             if nextval('rows_tried') = 100 then raise disk_full; end if;
             return new;
         end $$;
         create trigger refuse_one before insert on page_kernels
             for each row execute function refuse_one()",
    );
    server.upload("a", "name=lib&wait=90", library(0..1500, 7)).expect(200);
    assert_eq!(database.number("select last_value from rows_tried"), 1600);
    assert_eq!(
        [database.count("page_kernels"), database.number("select attempts::bigint from results")],
        [1500, 1]
    );
}

#[test]
fn repeats_that_name_new_modules_in_opposite_orders_both_succeed() {
    let server = Server::start();
    server.upload("a", "name=fir&wait=90", good()).expect(200);
    for round in 0..3 {
        let names = Vec::from_iter((0..60).map(|number| format!("m{round}-{number}")));
        let forward = Vec::from_iter(names.iter().map(|name| (&**name, good(), json!({}))));
        let backward = Vec::from_iter(forward.iter().rev().cloned());
        std::thread::scope(|scope| {
            for (commit, modules) in [("b", &forward), ("c", &backward), ("b", &backward)] {
                let server = &server;
                scope
                    .spawn(move || repeat(server, &format!("{PROJECT}/commits/{commit}"), modules));
            }
        });
    }
    assert_eq!(server.database().session().count("slots"), 1 + 2 * 180);
}
