//! Storing modules: slots, jobs and shared results.

use serde_json::json;

use super::{BROKEN, SlowUpload, batch, distinct, form, good, spilling};
use crate::support::{Ask, PROJECT, Server, column, example};

fn slots(server: &Server, commit: &str, field: &str) -> String {
    column(&server.get(&format!("{PROJECT}/commits/{commit}")).expect(200)["modules"], field)
}

#[test]
fn an_upload_is_accepted_at_once_and_its_job_can_be_followed() {
    let server = Server::with(&["--workers", "0"]);
    let accepted = server.upload("a", "name=fir", good());
    assert_eq!(accepted.expect(202)["state"], "queued");
    let job = accepted.header("location");
    assert_eq!(server.upload("a", "name=fir&wait=0.05", good()).expect(202)["state"], "queued");
    assert_eq!(server.get(&format!("{PROJECT}/commits/a")).expect(200)["status"], "analyzing");

    let _worker = server.database().worker(&[]);
    assert_eq!(server.get(&format!("{job}?wait=90")).expect(200)["state"], "done");
    assert_eq!(server.get(&format!("{PROJECT}/commits/a")).expect(200)["status"], "complete");
    let stored = server.upload("a", "name=fir&wait=0", good()).expect(200);
    assert_eq!(stored, server.post("/v1/analyze", good()).expect(200));
}

#[test]
fn a_failed_job_keeps_its_error() {
    let server = Server::start();
    let failed = server.upload("a", "name=m&target=gfx90a&wait=90", BROKEN);
    let problem = failed.expect_problem(422, "line 5");
    let job = server.get(failed.header("location")).expect(200);
    assert_eq!((&job["state"], &job["error"]), (&json!("failed"), &problem));
    assert_eq!(server.get(&format!("{PROJECT}/commits/a")).expect(200)["status"], "failed");
    // Postgres takes no NUL in text, and the error quotes its line.
    let with_nul = BROKEN.replace("= 1", "\0");
    server.upload("a", "name=n&target=gfx90a&wait=90", &with_nul).expect_problem(422, "");
    server.upload("b", "name=n&target=gfx90a&wait=90", &with_nul).expect_problem(422, "");
}

#[test]
fn an_unchanged_module_costs_one_row() {
    let server = Server::start();
    let mut database = server.database().session();
    let mut rows = || {
        let tables = "projects commits blobs results result_projects kernels modules slots";
        tables.split(' ').map(|table| database.count(table)).sum::<i64>()
    };
    let first = server.upload("a", "name=fir&wait=90", good());
    server.put_commit("b", json!({})).expect(200);
    let before = rows();
    let second = server.upload("b", "name=fir&rules=current&wait=0", good());
    assert_eq!(second.expect(200), first.expect(200));
    assert_eq!(rows(), before + 1);
    assert_eq!(server.get(second.header("location")).expect(200)["attempts"], 1);

    // Other options make another result of the same stored file.
    let other = server.upload("b", "name=fir&variant=old&rules=llvm-22&wait=90", good());
    assert_eq!(other.expect(200)["rules"], "llvm-22");
    assert_eq!((database.count("results"), database.count("blobs")), (2, 1));
}

#[test]
fn the_same_files_posted_at_once_make_one_result() {
    let server = Server::start();
    std::thread::scope(|scope| {
        for number in 0..12 {
            let (server, query) = (&server, format!("name=m{}&branch=main&wait=90", number % 4));
            scope.spawn(move || {
                server.upload(&format!("c{}", number % 3), &query, good()).expect(200)
            });
        }
    });
    let mut database = server.database().session();
    let counts =
        ["results", "blobs", "commits", "modules", "slots"].map(|table| database.count(table));
    assert_eq!(counts, [1, 1, 3, 4, 12]);
}

#[test]
fn posting_again_replaces_that_slot_alone() {
    let server = Server::start();
    server.upload("a", "name=fir", good()).expect(202);
    server.upload("a", "name=fir&variant=fast", good()).expect(202);
    server.upload("a", "name=fir&wait=90", example("allocated/before/sgemm.mir")).expect(200);
    server.upload("a", "name=fir&wait=90", spilling()).expect(200);
    assert_eq!(slots(&server, "a", "target"), "gfx90a gfx90a gfx942");
    assert_eq!(slots(&server, "a", "variant"), "null fast null");

    server.compare("base=a&head=a");
    let kernels = server.get(&format!("{PROJECT}/commits/a/kernels?target=gfx90a")).expect(200);
    let spills = |row: usize| kernels["kernels"][row]["resources"]["vgpr_spills"].as_u64().unwrap();
    assert!(spills(0) > 0 && spills(1) == 0);
}

#[test]
fn a_mended_file_clears_the_slot_of_one_that_named_no_target() {
    let server = Server::start();
    server.upload("a", "name=fir&wait=90", "").expect_problem(422, "");
    assert_eq!(slots(&server, "a", "target"), "null");
    server.upload("a", "name=fir&wait=90", good()).expect(200);
    assert_eq!(slots(&server, "a", "state"), "done");
}

#[test]
fn a_slow_upload_never_overwrites_a_newer_one() {
    let (server, old) = (Server::start(), spilling());
    let path = format!("{PROJECT}/commits/a/modules?name=fir&wait=90");
    let mut slow = SlowUpload::begin(&server, &path, old.len());
    let newer = server.upload("a", "name=fir", good()).expect(202);
    slow.send(&old);
    assert_eq!(slow.status(), 200);
    assert_eq!(slots(&server, "a", "job"), newer["id"].to_string());
}

#[test]
fn a_modules_binary_overrides_its_mir() {
    let server = Server::start();
    let path = format!("{PROJECT}/commits/a/modules?name=fir&wait=90");
    let send = |form| server.request("POST", &path).multipart(form).ask();
    let report = send(form([example("after/fir.mir"), example("binaries/after/fir.hsaco")]));
    let kernel = &report.expect(200)["functions"][0];
    assert_eq!(
        (&kernel["basis"], &kernel["resources"]["vgpr_spills"]),
        (&json!("measured"), &json!(28))
    );
    assert!(kernel["pressure"].is_object());
    send(form([good()]).text("name", "fir")).expect_problem(422, "named 'file'");
}

#[test]
fn the_uploader_may_name_the_compiler() {
    let server = Server::start();
    let own = server.upload("a", "name=fir&compiler=&wait=90", good()).expect(200);
    assert!(own["compiler"].as_str().unwrap().contains("clang"));
    let named = server.upload("b", "name=fir&compiler=llvm+24git&wait=90", good()).expect(200);
    assert_eq!(named["compiler"], "llvm 24git");
    let changes = &server.compare("base=a&head=b")["compiler_changes"];
    assert_eq!(changes, &json!([{"base": own["compiler"], "head": "llvm 24git", "modules": 1}]));
}

#[test]
fn projects_take_turns_in_the_queue() {
    let server = Server::with(&["--workers", "0"]);
    for number in 0..20 {
        server.upload("a", &format!("name=m{number}"), distinct(number)).expect(202);
    }
    let late = server.post("/v1/projects/other/commits/a/modules?name=m", good()).expect(202);
    let _worker = server.database().worker(&["--workers", "1"]);
    assert_eq!(server.compare("base=a&head=a")["verdict"], "pass");
    let ahead = format!(
        "results where started_at < (select started_at from results where id = {})",
        late["id"]
    );
    assert_eq!(server.database().session().count(&ahead), 1);
}

#[test]
fn a_batch_stores_what_its_uploads_would() {
    let server = Server::start();
    let modules = [
        ("z", good()),
        ("fir", spilling()),
        ("twin", good()),
        ("broken", Vec::new()),
        ("new", distinct(1)),
    ];
    for commit in ["single", "batch"] {
        server.upload(commit, "name=fir&wait=90", "").expect_problem(422, "");
    }
    server.upload("single", "name=z", good()).expect(202);
    let jobs = server.post(&format!("{PROJECT}/commits/batch/batch"), batch(&modules)).expect(200);
    for (index, (name, file)) in modules.into_iter().enumerate() {
        let job = server.upload("single", &format!("name={name}"), file).expect(202);
        assert_eq!(job["id"], jobs["jobs"][index], "{name}");
    }
    server.compare("base=single&head=batch");
    assert_eq!(slots(&server, "batch", "state"), "failed done done done done");
    for field in ["name", "target", "job"] {
        assert_eq!(slots(&server, "batch", field), slots(&server, "single", field));
    }
}

#[test]
fn a_batch_is_refused_whole_and_names_the_module_at_fault() {
    let server = Server::with(&["--max-body-bytes", &good().len().to_string()]);
    let post = |body: String| server.post(&format!("{PROJECT}/commits/a/batch"), body);
    post(batch(&[("fir", good()), ("long", distinct(1))])).expect_problem(413, "\"long\" is over");
    post(batch(&[("fir", good()), ("a\nb", good())]))
        .expect_problem(422, "\"a\\nb\": the module's name");
    let with = |files| json!({"modules": [{"name": "m", "files": files}]}).to_string();
    post(with(json!(["%"]))).expect_problem(422, "\"m\" is not in base64");
    post(with(json!([]))).expect_problem(422, "\"m\" has no file");
    post(with(json!(vec![""; 17]))).expect_problem(413, "16 files");
    assert_eq!(server.database().session().count("results"), 0);
}

#[test]
fn batches_that_overlap_in_any_order_make_one_result_of_each() {
    let server = Server::with(&["--workers", "0"]);
    let names = Vec::from_iter((0..12).map(|number| format!("m{number}")));
    std::thread::scope(|scope| {
        for seed in 0..8 {
            let mut modules = Vec::from_iter((0..12).map(|at| (&*names[at], distinct(at))));
            fastrand::Rng::with_seed(seed).shuffle(&mut modules);
            let (server, path) = (&server, format!("{PROJECT}/commits/c{}/batch", seed % 2));
            scope.spawn(move || server.post(&path, batch(&modules)).expect(200));
        }
    });
    let mut database = server.database().session();
    let tables = ["results", "blobs", "modules", "slots"];
    assert_eq!(tables.map(|table| database.count(table)), [12, 12, 12, 24]);
    let _worker = server.database().worker(&[]);
    assert_eq!(server.compare("base=c0&head=c1")["verdict"], "pass");
    assert_eq!(database.count("results where attempts = 1"), 12);
}

#[test]
fn a_job_that_reuses_forecasts_gives_the_report_of_a_cold_one() {
    let server = Server::start();
    let mir = String::from_utf8(example("after/sgemm.mir")).unwrap();
    let before = server.upload("a", "name=m&wait=90", mir.clone()).expect(200);
    let moved = format!("\n\n{}", mir.replace("line: ", "line: 1"));
    let after = server.upload("b", "name=m&wait=90", moved.clone()).expect(200);
    assert_eq!(after, server.post("/v1/analyze", moved).expect(200));
    assert_ne!(after, before);
}
