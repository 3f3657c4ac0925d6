//! Random git histories, held against a model that knows every commit's true figures and its true baseline.

use std::collections::{BTreeMap, HashSet};

use serde_json::json;

use super::{Workspace, kernel};
use crate::support::Server;

const MODULES: [&str; 2] = ["left", "right"];
/// Each module's VGPRs. Any step up costs a wave.
type Figures = [u32; 2];

/// A CI job: a push to main, or a build of a pull request.
#[derive(Clone)]
struct Job {
    commit: String,
    /// What main was before the push, or the request's merge base.
    against: String,
    request: Option<usize>,
    number: u32,
}

struct History<'a> {
    server: &'a Server,
    project: String,
    here: Workspace,
    rng: fastrand::Rng,
    /// Builds are skipped, late or broken, and main is force-pushed.
    is_faulty: bool,
    truth: BTreeMap<String, Figures>,
    late: Vec<Job>,
    main: String,
    topics: Vec<String>,
    jobs: u32,
    /// How many modules each commit showed figures for when it was last looked at.
    shown: BTreeMap<String, usize>,
    verdicts: Vec<String>,
}

impl<'a> History<'a> {
    fn begin(server: &'a Server, seed: u64) -> Self {
        let project = format!("history-{seed}");
        let mut here = Workspace::repository(server);
        here.variables[1].1.clone_from(&project);
        std::fs::remove_file(here.folder.path().join("build/fir.hsaco")).unwrap();
        let mut history = Self {
            server,
            project,
            here,
            rng: fastrand::Rng::with_seed(seed),
            is_faulty: false,
            truth: BTreeMap::new(),
            late: Vec::new(),
            main: String::new(),
            topics: Vec::new(),
            jobs: 0,
            shown: BTreeMap::new(),
            verdicts: Vec::new(),
        };
        history.main = history.commit(&[]);
        history.topics = vec![history.main.clone(); 2];
        history.run(&Job {
            commit: history.main.clone(),
            against: "0".repeat(40),
            request: None,
            number: 0,
        });
        history.is_faulty = seed % 2 == 1;
        history
    }

    fn commit(&mut self, parents: &[&str]) -> String {
        let mut figures = parents.first().map_or([120; 2], |parent| self.truth[*parent]);
        for (module, figure) in figures.iter_mut().enumerate() {
            let merged =
                self.rng.choice(parents).map_or(*figure, |parent| self.truth[*parent][module]);
            *figure = if self.rng.u8(..3) == 0 { 40 + 80 * self.rng.u32(..3) } else { merged };
        }
        let parents: String = parents.iter().map(|parent| format!(" -p {parent}")).collect();
        let tree = self.here.git("write-tree");
        let id =
            self.here.git(&format!("commit-tree {tree} -m change-{}{parents}", self.truth.len()));
        self.truth.insert(id.clone(), figures);
        id
    }

    fn commits(&mut self, parent: &str) -> String {
        (0..self.rng.u8(1..3)).fold(parent.to_owned(), |parent, _| self.commit(&[&parent]))
    }

    fn merge_base(&self, topic: &str) -> String {
        self.here.git(&format!("merge-base {topic} {}", self.main))
    }

    fn step(&mut self) {
        let main = self.main.clone();
        let number = self.rng.usize(..self.topics.len());
        let topic = self.topics[number].clone();
        let base = self.merge_base(&topic);
        let older =
            self.here.git(&format!("rev-list --first-parent --skip=1 --max-count=1 {main}"));
        let (commit, is_push) = match self.rng.u8(..9) {
            0 => (self.commits(&main), true),
            1 | 2 if base == main && topic != main => (topic, true),
            1 if base != topic => (self.commit(&[&main, &topic]), true),
            3 if base != main && base != topic => {
                let merge = self.commit(&[&topic, &main]);
                (self.commits(&merge), false)
            }
            // A rebase.
            2 | 4 => (self.commits(&main), false),
            // A force-push.
            5 if self.is_faulty && !older.is_empty() => (self.commits(&older), true),
            _ => (self.commits(&topic), false),
        };
        self.jobs += 1;
        let job = if is_push {
            self.main.clone_from(&commit);
            Job { commit, against: main, request: None, number: self.jobs }
        } else {
            self.topics[number].clone_from(&commit);
            Job {
                against: self.merge_base(&commit),
                commit,
                request: Some(number),
                number: self.jobs,
            }
        };
        match self.rng.u8(..8) {
            0 if self.is_faulty => self.late.push(job),
            1 if self.is_faulty => {}
            _ => self.run(&job),
        }
        if !self.late.is_empty() && self.rng.bool() {
            let job = self.late.remove(0);
            self.run(&job);
        }
        if self.is_faulty && self.rng.u8(..5) == 0 {
            self.prune();
        }
    }

    /// Sets up the checkout, the event and the variables, which are the same however late the job runs.
    fn check_out(&mut self, job: &Job) {
        let repository = json!({"default_branch": "main", "pushed_at": job.number});
        let mut event = json!({"before": job.against, "repository": repository});
        if let Some(number) = job.request {
            event["pull_request"] = json!({"number": number, "base": {"ref": "main"}});
        }
        self.here.write("event.json", event.to_string());
        self.here.git(&format!("update-ref --no-deref HEAD {}", job.commit));
        let tip = if job.request.is_some() { &job.against } else { &job.commit };
        self.here.git(&format!("update-ref refs/remotes/origin/main {tip}"));
        self.here.variables.truncate(2);
        let name = if job.request.is_some() { "pull_request" } else { "push" };
        self.here.variables.extend([
            ("GITHUB_SHA", job.commit.clone()),
            ("GITHUB_REF", "refs/heads/main".into()),
            ("GITHUB_EVENT_NAME", name.into()),
            ("GITHUB_EVENT_PATH", "event.json".into()),
        ]);
    }

    fn run(&mut self, job: &Job) {
        self.check_out(job);
        let figures = self.truth[&job.commit];
        let against = self.truth.get(&job.against).copied();
        // A second build of a commit that fails would take figures away, as it should.
        let may_break = self.is_faulty && !self.shown.contains_key(&job.commit);
        let broken = (may_break && self.rng.u8(..6) == 0).then(|| self.rng.usize(..2));
        for (index, module) in MODULES.iter().enumerate() {
            let mut text = kernel(module, figures[index]);
            if broken == Some(index) {
                // Only the server finds the fault, as the reader takes the file for a compiler's.
                text = text.replace(".end_amdhsa", "") + ".Lfunc_end0:";
            }
            self.here.write(&format!("build/{module}.s"), text);
        }
        let submit = |arguments: String| self.here.expect(&format!("submit {arguments}"), 0, &[]);
        match (self.rng.u8(..4), against) {
            (0, _) => {
                for other in MODULES {
                    submit(format!("build --exclude {other}.s --shard {other} --shards 2"));
                }
            }
            (1 | 2, Some(against)) => {
                let same = (0..2).filter(|&index| figures[index] == against[index]);
                let left_out =
                    String::from_iter(same.map(|at| format!(" --exclude {}.s", MODULES[at])));
                submit(format!("build --partial --allow-empty{left_out}"));
            }
            _ => submit("build".to_owned()),
        }
        self.server.finish_jobs();
        self.shown.entry(job.commit.clone()).or_default();
        self.check_figures(&job.commit);
        if against.is_some() {
            self.judge(job);
        }
    }

    fn judge(&mut self, job: &Job) {
        let comparison = self.here.comparison("--limit 0 --wait 0");
        let verdict = comparison["verdict"].as_str().unwrap();
        let context = format!("{} against {}: {comparison:#}", job.commit, job.against);
        let is_worse_than =
            |base: &str| (0..2).any(|at| self.truth[&job.commit][at] > self.truth[base][at]);
        match verdict {
            "inconclusive" => assert!(self.is_faulty, "undecided: {context}"),
            "pass" => {
                assert_eq!(comparison["base"], job.against, "another base: {context}");
                assert!(!is_worse_than(&job.against), "wrongly green: {context}");
            }
            // A push also answers for those before it that were never built, and says so.
            _ if job.request.is_none() && comparison["base"] != job.against => {
                assert!(
                    comparison["reasons"].to_string().contains("baseline-missing"),
                    "{context}"
                );
                assert!(
                    is_worse_than(comparison["base"].as_str().unwrap()),
                    "wrongly red: {context}"
                );
            }
            _ => assert!(is_worse_than(&job.against), "wrongly red: {context}"),
        }
        self.verdicts.push(verdict.to_owned());
    }

    /// Whatever a commit shows is true, and nothing that it has shown goes.
    fn check_figures(&mut self, commit: &str) {
        let path = format!("/v1/projects/{}/commits/{commit}", self.project);
        let slots = self.server.get(&path).expect(200)["modules"].as_array().unwrap().clone();
        let answer = self.server.get(&format!("{path}/kernels")).expect(200);
        let kernels = answer["kernels"].as_array().unwrap();
        for kernel in kernels {
            // A file too broken to name its target has a slot of its own, beside the one that it would have replaced.
            if slots
                .iter()
                .any(|slot| slot["name"] == kernel["module"] && slot["state"] == "failed")
            {
                continue;
            }
            let module = MODULES.iter().position(|name| kernel["module"] == *name).unwrap();
            assert_eq!(
                kernel["resources"]["vgprs"], self.truth[commit][module],
                "{commit}: {kernel}"
            );
        }
        let before = self.shown.insert(commit.to_owned(), kernels.len());
        assert!(before <= Some(kernels.len()), "{commit} has lost figures");
    }

    fn prune(&mut self) {
        let flags =
            ["admin", "prune", "--days", "0", "--file-days", "0", "--project", &self.project];
        self.server.database().run(&flags).ok();
        let path = |commit: &String| format!("/v1/projects/{}/commits/{commit}", self.project);
        self.shown.retain(|commit, _| self.server.get(&path(commit)).status == 200);
    }
}

#[test]
fn no_verdict_is_wrong_no_figure_changes_and_a_whole_history_is_always_decided() {
    let seeds = std::env::var("HISTORIES").map_or(6, |count| count.parse().unwrap());
    let server = Server::start();
    let mut verdicts = HashSet::new();
    for seed in 0..seeds {
        println!("seed {seed}");
        let mut history = History::begin(&server, seed);
        for _ in 0..14 {
            history.step();
        }
        for commit in history.shown.clone().keys() {
            history.check_figures(commit);
        }
        println!("{:?}", history.verdicts);
        verdicts.extend(history.verdicts);
    }
    assert_eq!(verdicts.len(), 3, "the histories should give every verdict: {verdicts:?}");
}
