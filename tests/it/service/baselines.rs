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
    assert_eq!(comparison["kernels"][0]["causes"], json!(["spills"]));
    // A commit is never its own baseline.
    assert_eq!(baseline(&server, "main"), json!(["m2", 0]));

    // Merging main into the branch moves the fork point.
    server.put_commit("f3", json!({"branch": "topic", "parents": ["f2", "m3"]})).expect(200);
    server.upload("f3", "name=fir", spilling()).expect(202);
    assert_eq!(baseline(&server, "topic"), json!(["m3", 0]));
}

#[test]
fn ancestors_that_are_not_complete_are_skipped_and_counted() {
    let server = Server::start();
    push(&server, "m1", "main", &[], good());
    push(&server, "m3", "main", &["m2", "m1"], BROKEN.into());
    server.put_commit("m4", json!({"shards": 2})).expect(200);
    push(&server, "m4", "main", &["m3"], good());
    push(&server, "f", "topic", &["m5", "m4"], good());
    let hurried = server.get(&format!("{PROJECT}/compare?head=f")).expect(200);
    assert_eq!(
        [&hurried["verdict"], &hurried["reasons"][0]["code"]],
        ["inconclusive", "baseline-pending"]
    );

    let mut database = server.database().session();
    database.execute("update commits set uploaded_at = uploaded_at - interval '61 minutes'");
    database.execute("update slots set posted_at = posted_at - interval '61 minutes'");
    assert_eq!(baseline(&server, "f"), json!(["m1", 4]));
    assert_eq!(column(&server.compare("head=f")["warnings"], "code"), "baseline-pending");

    for shard in ["left", "right"] {
        server.post(&format!("{PROJECT}/commits/m4/complete?shard={shard}"), "").expect(200);
    }
    assert_eq!(baseline(&server, "f"), json!(["m4", 1]));
}

#[test]
fn a_wait_covers_a_baseline_that_is_still_being_analysed() {
    let server = Server::start();
    push(&server, "m1", "main", &[], good());
    push(&server, "f", "topic", &["m2", "m1"], good());
    assert_eq!(baseline(&server, "f"), json!(["m1", 1]));

    let mut obstacle = server.database().session();
    obstacle.execute("begin; lock page_kernels");
    push(&server, "m2", "main", &["m1"], spilling());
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
    assert_eq!(
        column(&server.compare("base=p1&head=p1")["reasons"], "code"),
        "incomplete incomplete"
    );

    // Inheritance is worked out when it is read, so the baseline may come late.
    for name in ["one", "two", "three"] {
        server.upload("full", &format!("name={name}&branch=main"), good()).expect(202);
    }
    partial("p2", "p1");
    server.upload("p2", "name=three", spilling()).expect(202);
    let comparison = server.compare("head=p2");
    assert_eq!((&comparison["base"], &comparison["reasons"]), (&json!("p1"), &json!([])));
    assert_eq!(column(&comparison["kernels"], "module"), "three one two");
    assert_eq!(column(&comparison["kernels"], "status"), "regressed unchanged unchanged");
    let slots = &server.get(&format!("{PROJECT}/commits/p2")).expect(200)["modules"];
    assert_eq!(column(slots, "inherited_from"), "full null p1");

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
    let mut database = server.database().session();
    assert_eq!(database.count("page_texts where length(outline) < length(entries)"), 2);

    // An early release stored a report in one piece, with no outline.
    let report =
        server.upload("before", "name=m&wait=90", example("before/histogram.mir")).expect(200);
    let packed = hex::encode(zstd::encode_all(report.to_string().as_bytes(), 1).unwrap());
    database.execute(&format!(
        "update results set report = '\\x{packed}', outline = null where id = (select min(id) from results);
         update result_pages set text_id = null where result_id = (select min(id) from results)"
    ));
    assert_eq!(&server.compare("base=before&head=after")["kernels"], rows);
}

#[test]
fn a_damaged_report_is_an_error_and_no_verdict() {
    let server = Server::start();
    server.upload("a", "name=m&wait=90", good()).expect(200);
    for damage in
        ["page_texts set entries = 'x'", "page_texts set outline = 'x'", "results set report = 'x'"]
    {
        server.database().session().execute(&format!("update {damage}"));
        server.get(&format!("{PROJECT}/compare?base=a&head=a")).expect(500);
    }
}

#[test]
fn a_newer_result_of_a_commit_that_was_passed_over_counts() {
    let server = Server::start();
    push(&server, "m1", "main", &[], spilling());
    push(&server, "m2", "main", &["m1"], good());
    server.upload("m2", "name=other&wait=90", BROKEN).expect(422);
    push(&server, "f", "topic", &["m2"], spilling());
    let comparison = server.compare("head=f");
    assert_eq!([&comparison["base"], &comparison["verdict"]], ["m1", "regression"]);

    server.put_commit("p", json!({"parents": ["m2"], "partial": true})).expect(200);
    assert_eq!(
        column(
            &server.get(&format!("{PROJECT}/commits/p")).expect(200)["modules"],
            "inherited_from"
        ),
        "m2"
    );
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
