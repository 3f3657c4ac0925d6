//! Each way in which what is stored keeps a comparison from passing.

use serde_json::json;

use super::{BROKEN, good, spilling};
use crate::support::{PROJECT, Server, column, example};

/// A server with the complete commit `a`.
fn with_base() -> Server {
    let server = Server::start();
    server.upload("a", "name=fir&branch=main&wait=90", good()).expect(200);
    server
}

#[track_caller]
fn check(server: &Server, query: &str, codes: &str) {
    let comparison = server.get(&format!("{PROJECT}/compare?{query}")).expect(200);
    assert_eq!(column(&comparison["reasons"], "code"), codes, "{}", comparison["reasons"]);
    assert_eq!(comparison["verdict"], if codes.is_empty() { "pass" } else { "inconclusive" });
}

#[test]
fn a_commit_has_no_data() {
    let server = with_base();
    check(&server, "base=a&head=a", "");
    // No wait is spent on these: nothing is on its way.
    check(&server, "base=unknown&head=a&wait=300", "no-data");
    check(&server, "base=a&head=unknown&wait=300", "no-data");
    server.put_commit("empty", json!({"parents": ["only-named"]})).expect(200);
    check(&server, "base=a&head=empty", "no-data");
    check(&server, "base=only-named&head=a", "no-data");
    let elsewhere = server.get("/v1/projects/none/compare?base=a&head=a").expect(200);
    assert_eq!(elsewhere["verdict"], "inconclusive");
}

#[test]
fn a_shard_has_not_finished() {
    let server = with_base();
    server.put_commit("b", json!({"shards": 2})).expect(200);
    server.upload("b", "name=fir", good()).expect(202);
    let complete = |shard| {
        let path = format!("{PROJECT}/commits/b/complete?shard={shard}");
        server.post(&path, "").expect(200)["status"].clone()
    };
    assert_eq!([complete("left"), complete("left")], ["uploading", "uploading"]);
    check(&server, "base=a&head=b&wait=0.05", "incomplete");
    check(&server, "base=b&head=a", "incomplete");
    std::thread::scope(|scope| {
        scope.spawn(|| check(&server, "base=a&head=b&wait=90", ""));
        assert_eq!(complete("right"), "complete");
    });
}

#[test]
fn a_job_has_not_finished() {
    let server = Server::with(&["--workers", "0"]);
    server.upload("a", "name=fir", good()).expect(202);
    check(&server, "base=a&head=a&wait=0.05", "incomplete incomplete");
}

#[test]
fn a_job_failed() {
    let server = with_base();
    server.upload("b", "name=fir&target=gfx90a", BROKEN).expect(202);
    check(&server, "base=a&head=b&wait=90", "failed-job");
    check(&server, "base=b&head=a", "failed-job");
}

#[test]
fn no_baseline_is_found() {
    let server = with_base();
    check(&server, "head=a", "no-baseline");
    server.upload("b", "name=fir&parent=unrelated", good()).expect(202);
    check(&server, "head=b", "baseline-missing no-baseline");
}

#[test]
fn a_slot_of_the_base_is_missing() {
    let server = with_base();
    server.upload("b", "name=fir&variant=other", good()).expect(202);
    check(&server, "base=a&head=b", "missing-module");

    // A regression is still a regression.
    server.upload("a", "name=more", good()).expect(202);
    server.upload("b", "name=more", spilling()).expect(202);
    assert_eq!(server.compare("base=a&head=b")["verdict"], "regression");
}

#[test]
fn the_sides_differ_in_basis_or_rules() {
    let server = with_base();
    server.upload("predicted", "name=fir&passes=none", example("before/fir.mir")).expect(202);
    check(&server, "base=a&head=predicted&wait=90", "basis-differs");
    server.upload("old", "name=fir&rules=llvm-22", good()).expect(202);
    check(&server, "base=a&head=old&wait=90", "rules-differ");
}

#[test]
fn predicted_figures_come_from_two_compilers() {
    let server = Server::start();
    for (commit, compiler) in [("a", "llvm-22"), ("b", "llvm-23")] {
        let query = format!("name=fir&passes=none&compiler={compiler}");
        server.upload(commit, &query, example("before/fir.mir")).expect(202);
    }
    check(&server, "base=a&head=b&wait=90", "compiler-differs");
}
