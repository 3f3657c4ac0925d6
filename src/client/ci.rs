//! What started a job of GitHub Actions or GitLab CI, from its variables and its event.

use chrono::DateTime;
use serde_json::Value;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Job {
    /// The commit that the job was started for.
    pub commit: Option<String>,
    /// The branch that started it, which it may set to `commit` and to nothing else.
    pub branch: Option<String>,
    /// The name that a pull or merge request is posted under, so that one from a fork's `main` cannot move ours.
    pub request: Option<String>,
    pub target_branch: Option<String>,
    /// Where the request forked from its target, for a clone that lacks that branch.
    pub merge_base: Option<String>,
    pub default_branch: Option<String>,
    /// When the push that started it was made. A job that is run again gets the same answer.
    pub pushed_at: Option<String>,
    /// What the branch was before that push.
    pub before: Option<String>,
    pub committed_at: Option<String>,
}

type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

/// None if it is empty, as CI systems leave what they do not know or may not tell.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

impl Job {
    /// None outside CI.
    pub fn current() -> Option<Self> {
        let is_github = ["GITHUB_SHA", "GITHUB_EVENT_NAME", "GITHUB_HEAD_REF"]
            .into_iter()
            .any(|name| variable(name).is_some());
        if !is_github {
            return Some(Self::gitlab(&variable)).filter(|job| *job != Self::default());
        }
        let event = variable("GITHUB_EVENT_PATH").and_then(|path| std::fs::read(path).ok());
        let event = event.and_then(|bytes| serde_json::from_slice(&bytes).ok());
        Some(Self::github(&variable, &event.unwrap_or_default()))
    }

    fn github(variable: Variables<'_>, event: &Value) -> Self {
        let text = |value: &Value| value.as_str().map(str::to_owned);
        let branch_of = |name: String| Some(name.strip_prefix("refs/heads/")?.to_owned());
        let pull = |number: &Value| Some(format!("pull/{}", number.as_u64()?));
        let reference = variable("GITHUB_REF");
        let repository = &event["repository"];
        let mut job = Self {
            commit: variable("GITHUB_SHA"),
            default_branch: text(&repository["default_branch"]),
            ..Self::default()
        };
        match variable("GITHUB_EVENT_NAME").as_deref() {
            // The variables name the default branch here, whatever the run that ended was for.
            Some("workflow_run") => {
                let run = &event["workflow_run"];
                let origin = &run["head_repository"]["full_name"];
                let is_ours = origin.is_string() && *origin == repository["full_name"];
                job.commit = text(&run["head_sha"]);
                if is_ours
                    && matches!(
                        run["event"].as_str(),
                        Some("push" | "schedule" | "workflow_dispatch")
                    )
                {
                    job.branch = text(&run["head_branch"]);
                } else {
                    job.request = pull(&run["pull_requests"][0]["number"]);
                    job.target_branch = text(&run["pull_requests"][0]["base"]["ref"]);
                }
            }
            Some("issue_comment") => {
                job.commit = None;
                job.request = event["issue"]
                    .get("pull_request")
                    .and_then(|_| pull(&event["issue"]["number"]));
            }
            Some("merge_group") => {
                job.branch = reference.and_then(branch_of);
                job.target_branch = text(&event["merge_group"]["base_ref"]).and_then(branch_of);
            }
            name if event["pull_request"].is_object() || variable("GITHUB_HEAD_REF").is_some() => {
                let request = &event["pull_request"];
                let in_reference = || {
                    Some(
                        reference
                            .as_ref()?
                            .strip_prefix("refs/pull/")?
                            .split('/')
                            .next()?
                            .to_owned(),
                    )
                };
                let named = || {
                    Some(format!(
                        "pull/{}",
                        in_reference().or_else(|| variable("GITHUB_HEAD_REF"))?
                    ))
                };
                job.request = pull(&request["number"]).or_else(named);
                job.target_branch =
                    variable("GITHUB_BASE_REF").or_else(|| text(&request["base"]["ref"]));
                if name == Some("pull_request_target") {
                    job.commit = text(&request["head"]["sha"]);
                }
            }
            name => {
                job.branch = reference.and_then(branch_of);
                if name == Some("push") {
                    let time = repository["pushed_at"]
                        .as_i64()
                        .and_then(|time| DateTime::from_timestamp(time, 0));
                    job.pushed_at = time.map(|time| time.to_rfc3339());
                    job.before = text(&event["before"]).filter(is_commit);
                }
            }
        }
        job
    }

    fn gitlab(variable: Variables<'_>) -> Self {
        let request = |prefix: &str, name: &str| {
            let target = variable(&format!("{prefix}_TARGET_BRANCH_NAME"));
            Some((format!("{name}/{}", variable(&format!("{prefix}_IID"))?), target))
        };
        let (request, target_branch) = request("CI_MERGE_REQUEST", "merge-requests")
            .or_else(|| request("CI_EXTERNAL_PULL_REQUEST", "pull"))
            .unzip();
        let is_push = variable("CI_PIPELINE_SOURCE").is_some_and(|source| source == "push");
        Self {
            commit: variable("CI_COMMIT_SHA"),
            branch: variable("CI_COMMIT_BRANCH"),
            request,
            target_branch: target_branch.flatten(),
            // A pipeline for the merged result has the target's tip as its first parent.
            merge_base: variable("CI_MERGE_REQUEST_TARGET_BRANCH_SHA")
                .or_else(|| variable("CI_MERGE_REQUEST_DIFF_BASE_SHA")),
            default_branch: variable("CI_DEFAULT_BRANCH"),
            pushed_at: variable("CI_PIPELINE_CREATED_AT").filter(|_| is_push),
            before: variable("CI_COMMIT_BEFORE_SHA").filter(|id| is_push && is_commit(id)),
            committed_at: variable("CI_COMMIT_TIMESTAMP"),
        }
    }
}

/// Both services give zeros where a branch is new.
fn is_commit(id: &impl AsRef<str>) -> bool {
    id.as_ref().bytes().any(|digit| digit != b'0')
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// `commit branch request target`, for a job whose variables name `main` at `tip`.
    fn started_by(name: &str, mut event: Value) -> String {
        event["repository"] = json!({"full_name": "team/kernels"});
        let variable = |key: &str| match key {
            "GITHUB_EVENT_NAME" => Some(name.to_owned()),
            "GITHUB_SHA" => Some("tip".to_owned()),
            "GITHUB_REF" => Some("refs/heads/main".to_owned()),
            _ => None,
        };
        let job = Job::github(&variable, &event);
        [job.commit, job.branch, job.request, job.target_branch]
            .map(|it| it.unwrap_or("-".into()))
            .join(" ")
    }

    #[test]
    fn only_a_job_that_a_branch_started_may_move_it() {
        let run = |event: &str, repository: &str| {
            let origin = json!({"full_name": repository});
            json!({"workflow_run": {"event": event, "head_branch": "main", "head_sha": "x", "head_repository": origin}})
        };
        let request =
            json!({"pull_request": {"number": 4, "base": {"ref": "v2"}, "head": {"sha": "x"}}});
        for (name, event, expected) in [
            ("push", json!({}), "tip main - -"),
            ("workflow_run", run("push", "team/kernels"), "x main - -"),
            ("workflow_run", run("pull_request", "team/kernels"), "x - - -"),
            ("workflow_run", run("push", "fork/kernels"), "x - - -"),
            ("issue_comment", json!({"issue": {"number": 9, "pull_request": {}}}), "- - pull/9 -"),
            ("pull_request_target", request, "x - pull/4 v2"),
            ("merge_group", json!({"merge_group": {"base_ref": "refs/heads/v2"}}), "tip main - v2"),
        ] {
            assert_eq!(started_by(name, event), expected, "{name}");
        }
    }
}
