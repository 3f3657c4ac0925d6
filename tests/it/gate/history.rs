//! The gate against a real server, from a real git repository.

use std::process::Command;

use serde_json::{Value, json};

use super::Workspace;
use crate::support::{Ask, PROJECT, Server, column, run};

const CLEAN: &str = "examples/binaries/before/fir.hsaco";
const SPILLING: &str = "examples/binaries/after/fir.hsaco";
const OTHER: &str = "examples/allocated/before/sgemm.mir";

impl Workspace {
    pub fn client_of(url: &str) -> Self {
        let variables =
            vec![("WAVEGAUGE_URL", url.to_owned()), ("WAVEGAUGE_PROJECT", "demo".to_owned())];
        let here = Self { variables, ..Self::new() };
        here.copy(CLEAN, "build/fir.hsaco");
        here
    }

    pub fn repository(server: &Server) -> Self {
        let here = Self::client_of(&server.url);
        here.git("init --quiet --initial-branch main");
        here
    }

    pub fn git(&self, arguments: &str) -> String {
        let mut git = self.prepare(Command::new("git"));
        git.args(["-c", "user.name=test", "-c", "user.email=test@example.invalid"]);
        run(git.args(arguments.split(' '))).ok()
    }

    pub fn commit(&self, message: &str) -> String {
        self.git(&format!("commit --quiet --allow-empty --message {message}"));
        self.git("rev-parse HEAD")
    }

    fn commit_and_submit(&self, message: &str) -> String {
        let id = self.commit(message);
        self.expect("submit build", 0, &[&id]);
        id
    }

    pub fn comparison(&self, flags: &str) -> Value {
        let run = self.run(format!("compare --format json {flags}").trim());
        serde_json::from_str(&run.stdout).expect(&run.stderr)
    }
}

fn stored(server: &Server, commit: &str) -> Value {
    server.get(&format!("{PROJECT}/commits/{commit}")).expect(200)
}

#[test]
fn a_branch_that_spills_fails_until_it_is_waived() {
    let server = Server::start();
    let here = Workspace::repository(&server);
    let main = ["one", "two", "three"].map(|message| here.commit_and_submit(message));
    here.git("switch --quiet --create longer-filter");
    here.copy(SPILLING, "build/fir.hsaco");
    let head = here.commit_and_submit("spill");

    here.expect(
        "compare",
        1,
        &[
            "[regressed: spills, loop-scratch, loop-cycles] fir",
            "VGPR spills 0 → 28",
            &main[2][..12],
        ],
    );
    here.expect("compare --format markdown", 1, &["## ❌ Regression", "`fir`"]);
    here.expect("compare --format junit", 1, &["<failure"]);
    here.expect("compare --format csv --status improved,added", 1, &["verdict,module"]);
    assert_eq!(here.comparison("--status improved,added")["kernels"], json!([]));
    here.expect(
        &format!("compare --base longer-filter --head {}", &main[0][..10]),
        0,
        &["[improved]"],
    );
    assert_eq!(stored(&server, &head)["branches"], json!(["longer-filter"]));

    here.write("wavegauge.toml", "[[waiver]]\nkernel = 'fir'\nreason = 'the filter needs 40 taps'");
    here.expect("compare", 0, &["1 regression waived", "the filter needs 40 taps"]);
}

#[test]
fn the_baseline_is_the_fork_point_and_no_other_commit() {
    let server = Server::start();
    let here = Workspace::repository(&server);
    let first = here.commit_and_submit("one");
    here.expect("compare", 3, &["no-baseline"]);
    let second = here.commit_and_submit("two");
    assert_eq!(here.comparison("")["base"], first);
    let fork_point = here.commit("skipped");

    // main goes on to accept the spills, so comparing with its latest run would pass.
    here.copy(SPILLING, "build/fir.hsaco");
    here.commit_and_submit("later");
    here.git(&format!("switch --quiet --create topic {fork_point}"));
    here.commit_and_submit("topic");
    let taken = format!(
        "with {}, its baseline on main (1 nearer commit skipped: {})",
        &second[..12],
        &fork_point[..12]
    );
    server.finish_jobs();
    here.expect(
        "compare --wait 0",
        3,
        &[&taken, "[baseline-missing]", "[regressed: spills, loop-scratch"],
    );
    here.expect(&format!("compare --base {fork_point}"), 3, &["no-data"]);

    here.copy(CLEAN, "build/fir.hsaco");
    here.expect(&format!("submit build --commit {fork_point} --branch main"), 0, &[]);
    assert_eq!(
        here.comparison("")["baseline"],
        json!({"commit": fork_point, "branch": "main", "skipped": 0, "skipped_commits": []})
    );
}

#[test]
fn a_commit_is_complete_when_every_shard_is() {
    let server = Server::start();
    let here = Workspace::repository(&server);
    here.copy(OTHER, "build/sgemm.mir");
    here.commit_and_submit("one");
    here.commit("two");
    here.expect("compare", 3, &["no-data"]);
    for _ in 0..2 {
        here.expect("submit build/fir.hsaco --shard dsp --shards 2", 0, &[]);
        here.expect("compare --wait 0", 3, &["incomplete", "1 of 2"]);
    }
    here.expect("submit build/sgemm.mir --shard blas --shards 2", 0, &[]);
    here.expect("compare", 0, &["2 unchanged"]);
    here.expect("submit build --shards 2", 2, &["--shard"]);
}

#[test]
fn a_missing_module_is_inconclusive_unless_the_commit_is_partial() {
    let server = Server::start();
    let here = Workspace::repository(&server);
    here.copy(OTHER, "build/sgemm.mir");
    here.commit_and_submit("one");
    here.commit("two");
    here.expect("submit build/fir.hsaco", 0, &[]);
    here.expect("compare", 3, &["missing-module", "sgemm (gfx942)"]);
    here.expect("submit build/fir.hsaco --partial", 0, &[]);
    here.expect("compare", 0, &["2 unchanged"]);

    here.commit("docs");
    here.write("nothing/log.txt", "no kernel changed");
    here.expect("submit nothing --partial --allow-empty", 0, &["0 modules"]);
    here.expect("compare", 0, &["2 unchanged"]);
}

#[test]
fn a_submit_that_stops_halfway_never_looks_complete() {
    let server = Server::start();
    let here = Workspace::repository(&server);
    here.commit_and_submit("one");
    here.commit("two");
    // With one upload at a time, `fir` is posted before the name that the service refuses.
    let refused = json!({"modules": [{"name": "z".repeat(600), "files": ["fir.hsaco"]},
                                     {"name": "fir", "files": ["fir.hsaco"]}]});
    here.copy(CLEAN, "bad/fir.hsaco");
    here.write("bad/wavegauge-manifest.json", refused.to_string());
    // The second time round, the commit has been complete before.
    for _ in 0..2 {
        here.expect("submit bad --jobs 1", 2, &["longer than 512 bytes"]);
        here.expect("compare --wait 0", 3, &["the head", "is not complete"]);
        here.expect("submit build", 0, &[]);
        here.expect("compare", 0, &["1 unchanged"]);
    }
}

#[test]
fn a_rerun_of_one_shard_does_not_finish_for_another_that_is_halfway() {
    let server = Server::start();
    let here = Workspace::repository(&server);
    here.commit_and_submit("one");
    here.commit("two");
    let refused = json!({"modules": [{"name": "z".repeat(600), "files": ["fir.hsaco"]}]});
    here.copy(CLEAN, "bad/fir.hsaco");
    here.write("bad/wavegauge-manifest.json", refused.to_string());
    for (arguments, status, gate) in [
        ("build --shard left", 0, 3),
        ("build --shard right", 0, 0),
        ("bad --shard left", 2, 3),
        ("build --shard right", 0, 3),
        ("build --shard left", 0, 0),
    ] {
        here.expect(&format!("submit {arguments} --shards 2"), status, &[]);
        let wait = if gate == 0 { 90 } else { 0 };
        here.expect(&format!("compare --wait {wait}"), gate, &[]);
    }
}

#[test]
fn modules_that_cannot_be_judged_are_inconclusive() {
    let server = Server::start();
    let here = Workspace::repository(&server);
    here.copy("examples/before/fir.mir", "mir/fir.mir");
    here.write("broken/fir.mir", "---\nname: f\nbody: |\n  bb.0:\n    %0 = = 1\n...\n");
    here.expect("submit mir --commit base --compiler old", 0, &[]);
    for (flags, reason) in [
        ("mir --compiler new", "compiler-differs"),
        ("mir --rules llvm-22", "rules-differ"),
        ("mir build", "basis-differs"),
        ("mir --variant fast", "missing-module"),
        ("broken --target gfx90a", "failed-job"),
    ] {
        here.expect(&format!("submit {flags} --commit {reason} --parent base"), 0, &[]);
        here.expect(&format!("compare --base base --head {reason}"), 3, &[&format!("[{reason}]")]);
    }
}

#[test]
fn a_build_with_only_device_functions_is_refused() {
    let server = Server::start();
    let here = Workspace::repository(&server);
    let library = "# llc -mcpu=gfx90a\n---\nname: f\nbody: |\n  bb.0:\n    SI_RETURN\n...\n";
    here.write("library/device.mir", library);
    here.commit("one");
    here.expect("submit library", 2, &["library/device.mir", "has a kernel", "--allow-empty"]);
    assert_eq!(server.database().session().count("commits"), 0);
    here.expect("submit library build", 0, &["2 modules"]);

    here.commit("two");
    here.expect("submit library --partial --allow-empty", 0, &["1 module"]);
    here.expect("compare", 0, &["1 unchanged"]);
    here.expect("compare --functions", 0, &["2 unchanged"]);
}

#[test]
fn ci_variables_name_the_branch() {
    let server = Server::start();
    let mut here = Workspace::repository(&server);
    here.commit("root");
    here.git("switch --quiet --detach");
    let cases: [(&[(&str, &str)], Value); 6] = [
        (
            &[("GITHUB_SHA", "@"), ("GITHUB_REF", "refs/heads/release/7"), ("GITHUB_HEAD_REF", "")],
            json!(["release/7"]),
        ),
        (
            &[
                ("GITHUB_SHA", "@"),
                ("GITHUB_REF", "refs/pull/12/merge"),
                ("GITHUB_HEAD_REF", "main"),
            ],
            json!(["pull/12"]),
        ),
        (&[("GITHUB_SHA", "@"), ("GITHUB_REF", "refs/tags/v1")], json!([])),
        // A job for main that checked out some other commit.
        (&[("GITHUB_SHA", "0123456789"), ("GITHUB_REF", "refs/heads/main")], json!([])),
        (&[("CI_COMMIT_SHA", "@"), ("CI_COMMIT_BRANCH", "develop")], json!(["develop"])),
        (&[("CI_COMMIT_SHA", "@"), ("CI_MERGE_REQUEST_IID", "5")], json!(["merge-requests/5"])),
    ];
    for (variables, branches) in cases {
        let (parent, id) = (here.git("rev-parse HEAD"), here.commit("next"));
        here.variables.truncate(2);
        here.variables
            .extend(variables.iter().map(|(name, value)| (*name, value.replace('@', &id))));
        here.expect("submit build", 0, &[]);
        let commit = stored(&server, &id);
        assert_eq!(
            (&commit["branches"], &commit["parents"]),
            (&branches, &json!([parent])),
            "{variables:?}"
        );
        assert!(commit["committed_at"].is_string());
    }
}

#[test]
fn the_job_of_a_reset_moves_the_branch_back_and_no_other_job_does() {
    let server = Server::start();
    let mut here = Workspace::repository(&server);
    let [old, new] = ["old", "new"].map(|message| here.commit(message));
    // `place` is GitHub's main, or a branch on GitLab.
    let mut job = |place: &str, event: &str, commit: &str, second: u32, flags: &str| {
        here.git(&format!("switch --quiet --detach {commit}"));
        here.write("event.json", json!({"repository": {"pushed_at": second}}).to_string());
        let time = format!("1970-01-01T00:00:{second:02}Z");
        let variables = match place {
            "github" => [
                ("GITHUB_SHA", commit),
                ("GITHUB_REF", "refs/heads/main"),
                ("GITHUB_EVENT_NAME", event),
                ("GITHUB_EVENT_PATH", "event.json"),
            ],
            _ => [
                ("CI_COMMIT_SHA", commit),
                ("CI_COMMIT_BRANCH", place),
                ("CI_PIPELINE_SOURCE", event),
                ("CI_PIPELINE_CREATED_AT", &time),
            ],
        };
        here.variables.truncate(2);
        here.variables.extend(variables.map(|(name, value)| (name, value.to_owned())));
        here.expect(format!("submit build {flags}").trim(), 0, &[]);
        stored(&server, "main")["commit"].clone()
    };
    for (place, start) in [("github", 10), ("main", 20)] {
        assert_eq!(job(place, "push", &new, start + 1, ""), new);
        assert_eq!(job(place, "push", &old, start, ""), new);
        assert_eq!(job(place, "schedule", &old, start + 2, ""), new);
        assert_eq!(job(place, "push", &old, start + 3, ""), old);
    }
    assert_eq!(job("topic", "push", &new, 30, "--branch main"), old);
    assert_eq!(job("main", "web", &new, 0, "--pushed-at 2020-01-01T00:00:00Z"), new);
}

#[test]
fn without_git_the_commit_comes_from_the_ci() {
    let server = Server::start();
    let mut here = Workspace::client_of(&server.url);
    here.expect("submit build", 2, &["the commit has to be named"]);
    let job = [
        ("CI_COMMIT_SHA", "abc123"),
        ("CI_COMMIT_BRANCH", "main"),
        ("CI_COMMIT_TIMESTAMP", "2026-03-01T12:00:00+02:00"),
    ];
    here.variables.extend(job.map(|(name, value)| (name, value.to_owned())));
    here.expect("submit build", 0, &["abc123 on main", "pass --parent"]);
    assert_eq!(stored(&server, "abc123")["committed_at"], "2026-03-01T10:00:00Z");
}

#[test]
fn a_shallow_clone_still_knows_its_parent() {
    let server = Server::start();
    let origin = Workspace::repository(&server);
    let base = origin.commit_and_submit("one");
    origin.commit("two");
    let here = Workspace::client_of(&server.url);
    here.git("init --quiet");
    here.git(&format!("fetch --quiet --depth 1 file://{} main", origin.folder.path().display()));
    here.git("switch --quiet --detach FETCH_HEAD");
    here.expect("submit build", 0, &["fetch more"]);
    assert_eq!(here.comparison("")["base"], base);
}

#[test]
fn what_submit_could_not_read_reaches_the_verdict() {
    let server = Server::start();
    let here = Workspace::repository(&server);
    here.commit_and_submit("one");
    here.commit("two");
    here.write("build/blas.kpack", b"KPAK\x01\0\0\0");
    here.write("build/gemm.s", ".text\n.amdhsa_kernel gemm\n");
    here.expect("submit build --exclude *.s", 0, &["blas.kpack was not read"]);
    here.expect("compare", 3, &["[unread-file]", "1 file read, 1 skipped and 1 not read"]);
    here.write("build/weights.dat", "version https://git-lfs.github.com/spec/v1\nsize 9\n");
    here.expect("submit build --exclude *.s --exclude *.kpack", 0, &["git lfs pull"]);
    here.expect("compare", 3, &["[unread-file]"]);
    here.expect("submit build --exclude *.s --exclude *.kpack --exclude *.dat", 0, &[]);
    here.expect("compare", 0, &[]);
    here.expect("compare --base main", 0, &["[same-commit]"]);
}

#[test]
fn shards_that_fill_one_slot_with_different_files_do_not_pass() {
    let server = Server::start();
    let here = Workspace::repository(&server);
    here.commit_and_submit("one");
    here.commit("two");
    here.copy(SPILLING, "other/fir.hsaco");
    here.expect("submit other --shard left --shards 2", 0, &[]);
    here.expect("submit build --shard right --shards 2", 0, &[]);
    here.expect("compare", 3, &["[slot-conflict]"]);
    here.expect("submit build --shard left --shards 2", 0, &[]);
    here.expect("compare", 0, &[]);
}

#[test]
fn a_partial_build_that_names_a_module_another_way_does_not_pass() {
    let server = Server::start();
    let here = Workspace::repository(&server);
    here.copy(CLEAN, "all/dsp/fir.hsaco");
    here.commit("one");
    here.expect("submit all", 0, &[]);
    here.commit("two");
    here.copy(SPILLING, "all/dsp/fir.hsaco");
    here.expect("submit all/dsp/fir.hsaco --partial", 0, &[]);
    here.expect("compare", 3, &["[slot-conflict]", "dsp/fir"]);
}

#[test]
fn the_default_branch_is_learnt_from_the_surest_source() {
    let server = Server::start();
    let mut here = Workspace::repository(&server);
    let default_branch = || server.get(PROJECT).expect(200)["default_branch"].clone();
    here.git("switch --quiet --create develop");
    here.commit_and_submit("one");
    assert_eq!(default_branch(), "develop");
    here.git("symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/stable");
    here.commit_and_submit("two");
    assert_eq!(default_branch(), "stable");
    here.variables.push(("CI_DEFAULT_BRANCH", "next".into()));
    here.commit_and_submit("three");
    assert_eq!(default_branch(), "next");
    server.request("PATCH", PROJECT).body(r#"{"default_branch": "ours"}"#).ask().expect(200);
    here.commit_and_submit("four");
    assert_eq!(default_branch(), "ours");
}

#[test]
fn gits_refusal_is_shown() {
    let server = Server::start();
    let mut here = Workspace::repository(&server);
    here.commit("one");
    here.variables.push(("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1".into()));
    here.expect("submit build", 2, &["dubious ownership", "safe.directory"]);
}

#[test]
fn submit_sends_only_what_the_service_lacks() {
    let server = Server::start();
    let here = Workspace::repository(&server);
    here.commit_and_submit("one");
    here.copy(OTHER, "build/sgemm.mir");
    let id = here.commit("two");
    here.expect("submit build", 0, &["Submitted 2 modules", "the service had 1 already"]);
    assert_eq!(stored(&server, &id)["slots"], 2);
}

#[test]
fn a_skipped_commit_stands_for_its_parent_only_if_it_touches_no_source() {
    let server = Server::start();
    let here = Workspace::repository(&server);
    here.write("wavegauge.toml", "[baseline]\nsources = ['kernels/*']");
    here.write("kernels/dsp/fir.hip", "one");
    here.git("add wavegauge.toml kernels");
    here.commit_and_submit("built");
    for (path, status) in [("README", 0), ("kernels/dsp/fir.hip", 3), ("README", 3)] {
        here.git("switch --quiet main");
        here.write(path, here.git("rev-parse HEAD"));
        here.git(&format!("add {path}"));
        here.commit("skipped");
        here.git("switch --quiet --force-create topic");
        here.commit_and_submit("topic");
        server.finish_jobs();
        here.expect("compare --wait 0", status, &[]);
    }
}

#[test]
fn uncommitted_changes_are_compared_and_not_stored() {
    let server = Server::start();
    let here = Workspace::repository(&server);
    here.git("add build");
    here.commit_and_submit("one");
    here.copy(SPILLING, "build/fir.hsaco");
    here.expect("submit build", 2, &["uncommitted changes", "compare --base main"]);
    for base in ["main", "HEAD"] {
        here.expect(
            &format!("compare --base {base} build"),
            1,
            &["[regressed: spills, loop-scratch, loop-cycles] fir"],
        );
    }
    here.expect("compare --base nowhere build", 2, &["no commit or branch"]);
    here.expect("compare build", 2, &["--base"]);
    assert_eq!(server.database().session().count("results"), 1);
    here.expect("submit build --allow-dirty", 0, &[]);
}

#[test]
fn an_unread_file_stays_until_its_module_is_posted_and_partial_commits_inherit_it() {
    let server = Server::start();
    let here = Workspace::repository(&server);
    let unread = || here.comparison("--base main")["coverage"]["head_files"]["unread"].clone();
    here.write("first/blas.kpack", b"KPAK\x01\0\0\0");
    here.commit("one");
    here.expect("submit first build", 0, &[]);
    for flags in ["--variant other", "--compiler other"] {
        here.expect(&format!("submit build {flags}"), 0, &[]);
        assert_eq!(column(&unread(), "path"), "blas.kpack");
    }
    here.commit("two");
    here.expect("submit build --partial", 0, &[]);
    assert_eq!(column(&unread(), "path"), "blas.kpack");
    here.commit("three");
    here.copy(OTHER, "mended/blas.mir");
    here.expect("submit mended --partial", 0, &[]);
    assert_eq!(unread(), json!([]));
}

#[test]
fn only_the_default_branchs_profile_becomes_the_projects() {
    let server = Server::start();
    let here = Workspace::repository(&server);
    let post = |branch: &str, share: u32| {
        here.git(&format!("switch --quiet --force-create {branch}"));
        here.commit(branch);
        let rows = format!("fir,0,{share},256\nother,{share},100,256");
        here.write(
            "trace.csv",
            format!("Kernel_Name,Start_Timestamp,End_Timestamp,Workgroup_Size\n{rows}\n"),
        );
        here.expect("submit build --profile trace.csv", 0, &[]);
    };
    post("main", 90);
    post("trial", 10);
    let share = |head: &str| {
        server.compare(&format!("base=main&head={head}"))["kernels"][0]["share_percent"].clone()
    };
    assert_eq!([share("main"), share("trial")], [90.0, 10.0]);
}

#[test]
fn a_merged_waiver_is_spent_on_the_service_and_in_a_job_with_none() {
    let server = Server::start();
    let mut here = Workspace::repository(&server);
    here.copy(CLEAN, "base/fir.hsaco");
    here.commit_and_submit("one");
    here.write("wavegauge.toml", "[[waiver]]\nkernel = 'fir'\nreason = 'more taps'");
    here.git("add wavegauge.toml");
    here.commit_and_submit("two");
    here.git("switch --quiet --create topic");
    here.copy(SPILLING, "build/fir.hsaco");
    here.commit_and_submit("three");
    here.expect("compare", 1, &[]);
    here.expect("compare base build", 0, &[]);
    here.expect("compare base build --base-policy wavegauge.toml", 1, &[]);
    here.variables
        .extend([("GITHUB_HEAD_REF", "topic".into()), ("GITHUB_BASE_REF", "main".into())]);
    here.expect("compare base build", 1, &[]);
}

#[test]
fn a_local_comparison_of_forecasts_is_told_of_the_compilers() {
    let here = Workspace::new();
    here.copy("examples/before/fir.mir", "fir.mir");
    here.expect("compare fir.mir fir.mir --base-compiler 21 --compiler 21", 0, &[]);
    here.expect(
        "compare fir.mir fir.mir --base-compiler 21 --compiler 22",
        3,
        &["[compiler-differs]"],
    );
    here.expect("compare fir.mir fir.mir --compiler 22", 2, &["--base-compiler"]);
}

#[test]
fn a_comparison_is_the_same_on_the_service_and_with_none() {
    let server = Server::start();
    let here = Workspace::repository(&server);
    here.write("wavegauge.toml", "[[budget]]\nmin_waves = 6\n[gate]\nalso = ['loop-scratch']");
    for side in ["before", "after"] {
        for (folder, file) in
            [("", "sgemm.mir"), ("allocated", "fir.mir"), ("binaries", "fir.hsaco")]
        {
            here.copy(
                &format!("examples/{folder}/{side}/{file}"),
                &format!("{side}/x{folder}/{file}"),
            );
        }
        here.commit(side);
        here.expect(&format!("submit {side}"), 0, &[]);
    }
    let (local, served) = (here.comparison("before after"), here.comparison("--wait 90"));
    assert_eq!(column(&local["kernels"], "status"), "regressed regressed regressed");
    assert!(local["kernels"][0]["head"]["loops"][0].is_object());
    for part in ["verdict", "reasons", "warnings", "summary", "coverage", "kernels"] {
        assert_eq!(local[part], served[part], "{part}");
    }
}
