//! A commit is never complete while a job is still posting to it.

use serde_json::{Value, json};

use super::good;
use crate::support::{PROJECT, Server, eventually};

/// The commit `a`, whose shards `left` and `right` have each had one run.
struct Build(Server);

impl Build {
    fn finished() -> Self {
        let build = Self(Server::start());
        for shard in ["left", "right"] {
            build.begin(shard, shard, 2);
            build.post(shard);
            build.complete(shard, shard);
        }
        assert_eq!(build.status(), "complete");
        build
    }

    fn begin(&self, shard: &str, run: &str, shards: u32) -> Value {
        let facts = json!({"shards": shards, "begin": {"shard": shard, "run": run}});
        self.0.put_commit("a", facts).expect(200)["status"].clone()
    }

    fn post(&self, run: &str) -> Value {
        self.0.upload("a", &format!("name=fir&run={run}&wait=90"), good()).expect(200);
        self.status()
    }

    fn complete(&self, shard: &str, run: &str) -> Value {
        let path = format!("{PROJECT}/commits/a/complete?shard={shard}&run={run}");
        self.0.post(&path, "").expect(200)["status"].clone()
    }

    fn status(&self) -> Value {
        self.0.get(&format!("{PROJECT}/commits/a")).expect(200)["status"].clone()
    }
}

#[test]
fn reruns_of_two_shards_must_both_finish() {
    let build = Build::finished();
    build.begin("left", "l2", 2);
    build.begin("right", "r2", 2);
    assert_eq!(build.complete("left", "l2"), "uploading");
    let comparison = build.0.get(&format!("{PROJECT}/compare?base=a&head=a")).expect(200);
    assert!(comparison["reasons"][0]["message"].as_str().unwrap().contains("1 of 2 shards"));
    assert_eq!(build.complete("right", "r2"), "complete");
}

#[test]
fn two_runs_of_one_shard_must_both_finish_unless_the_first_falls_silent() {
    let build = Build::finished();
    build.begin("left", "first", 2);
    build.begin("left", "second", 2);
    assert_eq!(build.complete("left", "first"), "uploading");
    assert_eq!(build.complete("left", "second"), "complete");

    build.begin("left", "slow", 2);
    build.begin("left", "quick", 2);
    assert_eq!(build.complete("left", "quick"), "complete");
    assert_eq!(build.post("slow"), "uploading");
    assert_eq!(build.complete("left", "slow"), "complete");
}

#[test]
fn shards_of_an_earlier_split_do_not_count() {
    let build = Build::finished();
    build.begin("top", "t", 2);
    assert_eq!(build.complete("top", "t"), "uploading");
    build.begin("bottom", "b", 2);
    assert_eq!(build.complete("bottom", "b"), "complete");

    build.begin("top", "late", 2);
    for shard in ["x", "y"] {
        build.begin(shard, shard, 3);
        assert_eq!(build.complete(shard, shard), "uploading");
    }
    assert_eq!(build.complete("top", "late"), "uploading");
    build.begin("z", "z", 3);
    assert_eq!(build.complete("z", "z"), "complete");
}

#[test]
fn a_request_that_is_repeated_late_reopens_nothing() {
    let build = Build::finished();
    assert_eq!([build.begin("left", "left", 2), build.post("left")], ["complete", "complete"]);
    build.begin("left", "again", 2);
    assert_eq!(build.complete("left", "left"), "uploading");

    let path = format!("{PROJECT}/commits/a/complete?shard=left");
    build.0.post(&format!("{path}&run=unknown"), "").expect_problem(409, "no run");
    assert_eq!(build.0.post(&path, "").expect(200)["status"], "complete");
}

#[test]
fn a_run_that_begins_during_a_comparison_keeps_it_from_passing() {
    let build = Build::finished();
    let [mut obstacle, mut database] = [(); 2].map(|()| build.0.database().session());
    // It stops the comparison between the base's status and its slots.
    obstacle.execute("begin; lock modules");
    std::thread::scope(|scope| {
        let comparison = scope.spawn(|| build.0.get(&format!("{PROJECT}/compare?base=a&head=a")));
        let waiting = "pg_locks where relation = 'modules'::regclass and not granted";
        eventually("the comparison waits", || database.count(waiting) > 0);
        build.begin("left", "again", 2);
        obstacle.execute("commit");
        let reasons = &comparison.join().unwrap().expect(200)["reasons"];
        assert!(reasons[0]["message"].as_str().unwrap().contains("the base"), "{reasons}");
    });
}
