//! Comparing stored commits: baselines, partial commits, policies and formats.

use serde_json::{Value, json};

use super::{BROKEN, good, spilling};
use crate::support::{Ask, PROJECT, Server, column, example};

fn push(server: &Server, commit: &str, branch: &str, ancestry: &[&str], file: Vec<u8>) {
    server.put_commit(commit, json!({"branch": branch, "ancestry": ancestry})).expect(200);
    server.upload(commit, "name=fir&target=gfx90a", file).expect(202);
}

fn baseline(server: &Server, head: &str) -> Value {
    let baseline = &server.compare(&format!("head={head}"))["baseline"];
    json!([baseline["commit"], baseline["skipped"]])
}

/// `verdict base reasons`, once the jobs are done, with no wait for a baseline.
fn outline(server: &Server, head: &str) -> String {
    server.finish_jobs();
    let comparison = server.get(&format!("{PROJECT}/compare?head={head}")).expect(200);
    let [verdict, base] = ["verdict", "base"].map(|key| comparison[key].as_str().unwrap_or("-"));
    format!("{verdict} {base} {}", column(&comparison["reasons"], "code")).trim().to_owned()
}

fn inherited(server: &Server, commit: &str) -> String {
    column(
        &server.get(&format!("{PROJECT}/commits/{commit}")).expect(200)["modules"],
        "inherited_from",
    )
}

#[test]
fn a_branch_is_compared_with_its_fork_point_not_the_latest_run() {
    let server = Server::start();
    push(&server, "m1", "main", &[], good());
    push(&server, "m2", "main", &["m1"], good());
    push(&server, "m3", "main", &["m2", "m1"], spilling());
    push(&server, "f1", "topic", &["m2", "m1"], spilling());
    push(&server, "f2", "topic", &["f1", "m2", "m1"], spilling());

    let comparison = server.compare("head=topic");
    assert_eq!(
        comparison["baseline"],
        json!({"commit": "m2", "branch": "main", "skipped": 0, "skipped_commits": []})
    );
    assert_eq!(
        [&comparison["verdict"], &comparison["base"], &comparison["head"]],
        ["regression", "m2", "f2"]
    );
    assert_eq!(comparison["kernels"][0]["causes"][0], "spills");
    // A commit is never its own baseline.
    assert_eq!(baseline(&server, "main"), json!(["m2", 0]));

    // Merging main into the branch moves the fork point.
    server.put_commit("f3", json!({"branch": "topic", "parents": ["f2", "m3"]})).expect(200);
    server.upload("f3", "name=fir", spilling()).expect(202);
    assert_eq!(baseline(&server, "topic"), json!(["m3", 0]));
}

#[test]
fn a_merge_base_with_no_results_gives_no_verdict_but_shows_the_rows() {
    let server = Server::start();
    push(&server, "m1", "main", &[], good());
    for (head, file) in [("same", good()), ("worse", spilling())] {
        push(&server, head, head, &["m2", "m1"], file);
        assert_eq!(outline(&server, head), "inconclusive m1 baseline-missing");
    }
    let rows = &server.get(&format!("{PROJECT}/compare?head=worse")).expect(200)["kernels"];
    assert_eq!(column(rows, "status"), "regressed");

    server.put_commit("worse", json!({"unchanged": ["m2"]})).expect(200);
    assert_eq!(outline(&server, "worse"), "regression m1");
    assert_eq!(outline(&server, "same"), "inconclusive m1 baseline-missing");
    std::thread::scope(|scope| {
        let patient = scope.spawn(|| baseline(&server, "same"));
        std::thread::sleep(std::time::Duration::from_millis(200));
        push(&server, "m2", "main", &["m1"], spilling());
        assert_eq!(patient.join().unwrap(), json!(["m2", 0]));
    });
}

#[test]
fn a_push_after_one_that_was_not_built_can_fail_and_cannot_pass() {
    let server = Server::start();
    push(&server, "m1", "main", &[], good());
    push(&server, "m3", "main", &["m2", "m1"], good());
    assert_eq!(outline(&server, "m3"), "pass m1");
    server.put_commit("m3", json!({"branch": "main", "before": "m2"})).expect(200);
    assert_eq!(outline(&server, "m3"), "inconclusive m1 baseline-missing");
    server.upload("m3", "name=fir", spilling()).expect(202);
    assert_eq!(outline(&server, "m3"), "regression m1 baseline-missing");
}

#[test]
fn a_target_branch_with_no_results_is_not_replaced_by_the_default_one() {
    let server = Server::start();
    push(&server, "m1", "main", &[], good());
    push(&server, "f", "topic", &["r1", "m1"], good());
    server.put_commit("f", json!({"target_branch": "release", "merge_base": "r1"})).expect(200);
    assert_eq!(outline(&server, "f"), "inconclusive m1 baseline-missing");
    server.put_commit("f", json!({"merge_base": "m1"})).expect(200);
    assert_eq!(outline(&server, "f"), "pass m1");
}

#[test]
fn a_baseline_that_is_not_whole_is_awaited_and_never_passed_over() {
    let server = Server::start();
    push(&server, "m1", "main", &[], spilling());
    server.put_commit("m2", json!({"shards": 2})).expect(200);
    push(&server, "m2", "main", &["m1"], good());
    push(&server, "f", "topic", &["m2"], good());
    assert_eq!(outline(&server, "f"), "inconclusive m2 baseline-pending");

    let mut database = server.database().session();
    database.execute("update commits set uploaded_at = uploaded_at - interval '61 minutes'");
    database.execute("update slots set posted_at = posted_at - interval '61 minutes'");
    assert_eq!(outline(&server, "f"), "inconclusive m2 incomplete");
    for shard in ["left", "right"] {
        server.post(&format!("{PROJECT}/commits/m2/complete?shard={shard}"), "").expect(200);
    }
    assert_eq!(outline(&server, "f"), "pass m2");

    server.upload("m2", "name=other&wait=90", BROKEN).expect(422);
    push(&server, "g", "other", &["m2"], spilling());
    assert_eq!(outline(&server, "f"), "inconclusive m2 failed-job missing-module");
    assert_eq!(outline(&server, "g"), "regression m2 failed-job missing-module");
}

#[test]
fn a_wait_covers_a_baseline_that_is_still_being_analysed() {
    let server = Server::start();
    push(&server, "f", "topic", &["m2"], good());
    server.finish_jobs();
    let mut obstacle = server.database().session();
    obstacle.execute("begin; lock page_kernels");
    push(&server, "m2", "main", &[], spilling());
    let hurried = server.get(&format!("{PROJECT}/compare?head=f")).expect(200);
    assert_eq!([&hurried["base"], &hurried["reasons"][0]["code"]], ["m2", "baseline-pending"]);
    std::thread::scope(|scope| {
        let patient = scope.spawn(|| baseline(&server, "f"));
        std::thread::sleep(std::time::Duration::from_millis(200));
        obstacle.execute("commit");
        assert_eq!(patient.join().unwrap(), json!(["m2", 0]));
    });
}

#[test]
fn baselines_are_on_the_projects_default_branch() {
    let server = Server::start();
    push(&server, "t1", "stable", &[], good());
    push(&server, "f", "topic", &["t1"], good());
    assert_eq!(column(&server.compare("head=f")["reasons"], "code"), "no-baseline");
    let patch = server.request("PATCH", PROJECT).body(r#"{"default_branch": "stable"}"#);
    assert_eq!(patch.ask().expect(200)["default_branch"], "stable");
    assert_eq!(server.compare("head=f")["verdict"], "pass");
}

#[test]
fn a_partial_commit_inherits_the_slots_that_it_omits() {
    let server = Server::start();
    let partial = |commit: &str, parent: &str| {
        let facts = json!({"branch": "main", "parents": [parent], "partial": true});
        server.put_commit(commit, facts).expect(200);
    };
    partial("p1", "full");
    server.upload("p1", "name=two", spilling()).expect(202);
    assert_eq!(outline(&server, "p1"), "inconclusive - no-baseline incomplete");

    // The baseline may come late, and in parts.
    for name in ["one", "two", "three"] {
        server.upload("full", &format!("name={name}&branch=main"), good()).expect(202);
        assert!(inherited(&server, "p1").starts_with("full"));
    }
    partial("p2", "p1");
    server.upload("p2", "name=three", spilling()).expect(202);
    let comparison = server.compare("head=p2");
    assert_eq!((&comparison["base"], &comparison["reasons"]), (&json!("p1"), &json!([])));
    assert_eq!(column(&comparison["kernels"], "module"), "three one two");
    assert_eq!(column(&comparison["kernels"], "status"), "regressed unchanged unchanged");
    assert_eq!(inherited(&server, "p2"), "full null p1");

    // With nothing to post, it has to say so.
    partial("p3", "p2");
    assert_eq!(server.compare("head=p3")["verdict"], "inconclusive");
    server.post(&format!("{PROJECT}/commits/p3/complete"), "").expect(200);
    let comparison = server.compare("head=p3");
    assert_eq!(
        (&comparison["verdict"], &comparison["summary"]["unchanged"]),
        (&json!("pass"), &json!(3))
    );
}

#[test]
fn a_policy_is_posted_and_each_format_carries_the_verdict() {
    let server = Server::start();
    push(&server, "a", "main", &[], good());
    push(&server, "b", "topic", &["a"], spilling());
    let path = format!("{PROJECT}/compare?head=b&wait=90");
    assert_eq!(server.post(&path, "").expect(200)["verdict"], "regression");
    let waived =
        server.post(&path, "[[waiver]]\nkernel = 'fir'\nreason = 'more taps'\n").expect(200);
    assert_eq!([&waived["verdict"], &waived["kernels"][0]["waived"]], ["pass", "more taps"]);
    server.post(&path, "tolerence = 1").expect_problem(422, "tolerence");

    for (format, media_type) in [
        ("markdown", "text/markdown"),
        ("junit", "application/xml"),
        ("csv", "text/csv"),
        ("text", "text/plain"),
    ] {
        let report = server.get(&format!("{path}&format={format}"));
        assert!(
            report.header("content-type").starts_with(media_type) && report.text.contains("fir")
        );
        assert_eq!(report.header("wavegauge-verdict"), "regression");
    }
    let filtered = server.compare("head=b&status=improved");
    assert_eq!((&filtered["verdict"], &filtered["kernels"]), (&json!("regression"), &json!([])));
}

#[test]
fn a_rows_sides_are_the_reports_whole_entries() {
    let server = Server::start();
    let entries = ["before", "after"].map(|commit| {
        let file = example(&format!("{commit}/histogram.mir"));
        server.upload(commit, "name=m&wait=90", file).expect(200)["functions"].clone()
    });
    assert_ne!(entries[1][0]["passes"], json!([]));
    let rows = &server.compare("base=before&head=after")["kernels"];
    for (side, entries) in ["base", "head"].iter().zip(&entries) {
        let sides: Vec<&Value> = rows.as_array().unwrap().iter().map(|row| &row[side]).collect();
        assert!(entries.as_array().unwrap().iter().all(|entry| sides.contains(&entry)), "{side}");
    }
}

#[test]
fn a_damaged_report_is_an_error_and_no_verdict() {
    let server = Server::start();
    server.upload("a", "name=m&wait=90", good()).expect(200);
    for damage in ["page_texts set entries = 'x'", "results set report = 'x'"] {
        server.database().session().execute(&format!("update {damage}"));
        server.get(&format!("{PROJECT}/compare?base=a&head=a")).expect(500);
    }
}

#[test]
fn what_a_partial_commit_inherits_stays_whatever_becomes_of_its_source() {
    let server = Server::start();
    push(&server, "m1", "main", &[], good());
    server
        .put_commit("m2", json!({"branch": "main", "parents": ["m1"], "partial": true}))
        .expect(200);
    server.post(&format!("{PROJECT}/commits/m2/complete"), "").expect(200);
    server.upload("m1", "name=fir&wait=90", spilling()).expect(200);
    server.finish_jobs();
    server.database().run(&["admin", "prune", "--days", "0", "--file-days", "0"]).ok();

    let kernels = server.get(&format!("{PROJECT}/commits/main/kernels")).expect(200);
    assert_eq!(kernels["kernels"][0]["resources"]["vgpr_spills"], 0);
    server.get(&format!("{PROJECT}/commits/main/explain?module=fir")).expect(200);
    // It did not build the module, so it changed nothing.
    assert_eq!(server.compare("head=m2")["summary"]["unchanged"], 1);
}

#[test]
fn a_partial_commit_inherits_nothing_where_its_source_is_not_known() {
    let server = Server::start();
    push(&server, "m1", "main", &[], good());
    push(&server, "m2", "main", &["m1"], spilling());
    for (commit, facts, expected) in [
        ("skipping", json!({"ancestry": ["unbuilt", "m2"]}), "inconclusive m2 incomplete"),
        ("forced", json!({"ancestry": ["m1"], "before": "m2"}), "inconclusive m2 incomplete"),
        ("plain", json!({"ancestry": ["m2"], "before": "m2"}), "pass m2"),
    ] {
        server.put_commit(commit, json!({"branch": "main", "partial": true})).expect(200);
        let mut facts = facts;
        facts["branch"] = "main".into();
        server.put_commit(commit, facts).expect(200);
        server.post(&format!("{PROJECT}/commits/{commit}/complete"), "").expect(200);
        assert_eq!(outline(&server, commit), expected, "{commit}");
    }
}

#[test]
fn trends_changes_and_explanations_follow_a_rename_and_a_move() {
    let server = Server::start();
    let renamed = |file: Vec<u8>| {
        String::from_utf8(file)
            .unwrap()
            .replace("@fir", "@filter")
            .replace(" fir\n", " filter\n")
            .replace("%fir", "%filter")
    };
    server.upload("a", "name=old&branch=main&wait=90", good()).expect(200);
    server.upload("b", "name=old&branch=main&parent=a&wait=90", renamed(good())).expect(200);
    server.upload("c", "name=new&branch=main&parent=b&wait=90", renamed(spilling())).expect(200);
    for query in ["kernel=fir", "kernel=filter&module=new"] {
        let points = &server.get(&format!("{PROJECT}/trends?{query}")).expect(200)["points"];
        assert_eq!(
            [column(points, "module"), column(points, "kernel")],
            ["old old new", "fir filter filter"]
        );
    }
    for query in ["kernel=fir", "kernel=filter", "kernel=filter&module=new"] {
        let changes = &server.get(&format!("{PROJECT}/changes?{query}")).expect(200)["changes"];
        assert_eq!([column(changes, "commit"), column(changes, "previous")], ["c", "b"], "{query}");
    }
    for (commit, query, former) in
        [("b", "module=old&base=a", "fir"), ("c", "module=new&base=b", "filter")]
    {
        let explanation =
            server.get(&format!("{PROJECT}/commits/{commit}/explain?{query}")).expect(200);
        assert_eq!(explanation["base"]["function"]["name"], former);
    }
}
