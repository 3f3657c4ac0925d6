//! Upgrades, pruning and deleting.

use std::sync::Arc;

use serde_json::json;

use super::{distinct, good, spilling};
use crate::support::{Ask, Database, PROJECT, Server, Session, column, eventually, repository};

/// Makes the result of `spilling` look like an older analyzer's take on `good`'s files.
fn leave_an_old_result(server: &Server) -> Session {
    server.upload("a", "name=fir&branch=main&wait=90", good()).expect(200);
    server.upload("b", "name=fir&branch=main&parent=a&wait=90", spilling()).expect(200);
    let mut database = server.database().session();
    database.execute(
        "update results set revision = 0, files = (select files from results where id = 1) where id = 2",
    );
    database
}

#[test]
fn an_older_analyzers_result_never_shows_as_a_regression() {
    let server = Server::with(&["--workers", "0"]);
    let mut worker = server.database().worker(&[]);
    let mut database = leave_an_old_result(&server);
    worker.terminate();
    worker.wait();

    let comparison = server.get(&format!("{PROJECT}/compare?head=b")).expect(200);
    assert_eq!(comparison["verdict"], "inconclusive");
    let trend = server.get(&format!("{PROJECT}/trends")).expect(200);
    assert_eq!((column(&trend["points"], "commit"), &trend["pending"]), ("a".into(), &json!(1)));
    let changes = server.get(&format!("{PROJECT}/changes?kernel=fir")).expect(200);
    assert_eq!(changes, json!({"changes": [], "pending": 1}));

    let _worker = server.database().worker(&[]);
    assert_eq!(server.compare("head=b")["verdict"], "pass");
    let trend = server.get(&format!("{PROJECT}/trends")).expect(200);
    assert_eq!(column(&trend["points"], "vgpr_spills"), "0 0");
    assert_eq!((database.count("results"), database.count("kernels")), (2, 2));
}

#[test]
fn reanalyze_brings_every_result_up_to_date() {
    let server = Server::start();
    let mut database = leave_an_old_result(&server);
    assert_eq!(server.database().run(&["admin", "reanalyze"]).ok(), "Results queued: 1.");
    eventually("it is analysed again", || database.count("kernels where vgpr_spills > 0") == 0);
    assert_eq!(server.database().run(&["admin", "reanalyze"]).ok(), "Results queued: 0.");
}

#[test]
fn pruning_takes_old_branches_and_what_only_they_used() {
    let server = Server::start();
    for (commit, query, file) in [
        ("m1", "branch=main", good()),
        ("merged", "branch=merge-requests/1&parent=m1", distinct(1)),
        ("m2", "branch=main&parent=m1,merged", good()),
        ("stale1", "branch=pull/2&parent=m1", good()),
        ("stale2", "branch=pull/2&parent=stale1", distinct(2)),
        ("v1", "branch=release/1&parent=m1", distinct(3)),
        ("tagged", "parent=m1", distinct(4)),
    ] {
        server.upload(commit, &format!("name=fir&wait=90&{query}"), file).expect(200);
    }
    let mut database = server.database().session();
    database.execute(
        "update branches set updated_at = now() - interval '91 days';
         update commits set uploaded_at = uploaded_at - interval '91 days'",
    );
    server.upload("fresh", "name=fir&branch=fresh&parent=m2&wait=90", spilling()).expect(200);

    let prune = |flags: &[&str]| server.database().run(&[&["admin", "prune"], flags].concat()).ok();
    assert_eq!(prune(&["--days", "100"]), "Deleted: branches 0, commits 0, results 0, files 0.");
    assert_eq!(prune(&["--dry-run"]), "Would delete: branches 2, commits 2, results 1, files 1.");
    assert_eq!(prune(&[]), "Deleted: branches 2, commits 2, results 1, files 1.");
    let commits =
        || column(&server.get(&format!("{PROJECT}/commits")).expect(200)["commits"], "commit");
    assert_eq!(commits(), "fresh tagged v1 m2 merged m1");
    prune(&["--branches", "*"]);
    assert_eq!(commits(), "fresh tagged m2 merged m1");
    prune(&["--branchless"]);
    assert_eq!(commits(), "fresh m2 merged m1");
    assert_eq!(server.compare("head=fresh")["verdict"], "regression");
    server.upload("again", "name=fir&wait=90", distinct(2)).expect(200);
}

#[test]
fn deleting_a_project_spares_what_another_shares_and_keeps_the_service_closed() {
    let server = Server::start();
    server.upload("a", "name=shared&branch=main&wait=90", good()).expect(200);
    server.upload("a", "name=own&wait=90", spilling()).expect(200);
    server.post("/v1/projects/other/commits/a/modules?name=m", good()).expect(202);
    let database = server.database();
    let token = database.token("demo", "write");

    assert_eq!(database.run(&["admin", "delete-project", "demo"]).status, 2);
    let deleted = database.run(&["admin", "delete-project", "demo", "--yes"]).ok();
    assert_eq!(deleted, "Deleted demo: branches 1, commits 1, results 1, files 1.");
    server.request("GET", PROJECT).bearer_auth(token).ask().expect(401);
    server.get("/v1/projects/other").expect(401);
    let compare = server.request("GET", "/v1/projects/other/compare?base=a&head=a");
    assert_eq!(
        compare.bearer_auth(database.token("other", "read")).ask().expect(200)["verdict"],
        "pass"
    );
}

#[test]
fn a_database_with_the_first_schema_opens_with_todays_migrations() {
    let database = Arc::new(Database::blank());
    let dump = std::fs::read(repository("tests/releases/first-schema/database.sql.zst")).unwrap();
    database.session().execute(&String::from_utf8(zstd::decode_all(&dump[..]).unwrap()).unwrap());
    let server = Server::on(&database, &[]);

    // Its figures are from code objects, so no later analyzer will find others.
    let comparison = server.compare("head=topic");
    assert_eq!([&comparison["verdict"], &comparison["base"]], ["regression", "second"]);
    assert_eq!(comparison["kernels"][0]["head"]["resources"]["vgpr_spills"], 28);
    let trend = server.get(&format!("{PROJECT}/trends?branch=topic&wait=90")).expect(200);
    assert_eq!(column(&trend["points"], "commit"), "first second third");
    assert_eq!(server.compare("base=first&head=broken")["reasons"][0]["code"], "failed-job");
    // Its job was still queued when the dump was made.
    assert_eq!(server.compare("base=queued&head=queued")["verdict"], "pass");
    assert!(database.run(&["token", "list"]).ok().contains("demo"));
    let token = database.token("demo", "write");
    let upload = server.request("POST", &format!("{PROJECT}/commits/new/modules?name=fir&wait=90"));
    upload.bearer_auth(token).body(good()).ask().expect(200);
}
