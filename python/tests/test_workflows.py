"""What `init` writes, run step by step against the mock forges and a real service."""

import subprocess
from pathlib import Path

import pytest
from forge import Forge
from runners import GitHub, GitLab, git

WORKFLOW = "project/.github/workflows/wavegauge.yml"
REPORT = "project/.github/workflows/wavegauge-report.yml"
JOB = "project/.gitlab/wavegauge.yml"
RELEASE = "release/2.0"

# It stands in for our own repository, whose wheel takes minutes to build. It notes each build.
BACKEND = """
import zipfile
def build_wheel(folder, *_, **__):
    print("built", file=open({log!r}, "a"))
    with zipfile.ZipFile(folder + "/standin-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("standin-1.dist-info/METADATA", "Metadata-Version: 2.1\\nName: standin\\nVersion: 1\\n")
        wheel.writestr("standin-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n")
        wheel.writestr("standin-1.dist-info/RECORD", "")
    return "standin-1-py3-none-any.whl"
"""


def commit(folder, files):
    for name, text in files.items():
        Path(folder, name).write_text(text)
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "--allow-empty", "--message=Change")
    return git(folder, "rev-parse", "HEAD")


def source():
    git(".", "init", "--quiet", "tool")
    system = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    backend = BACKEND.format(log=str(Path("wheels.log").absolute()))
    revision = commit("tool", {"pyproject.toml": system, "backend.py": backend})
    return f"git+{Path('tool').absolute().as_uri()}@{revision}"


class Project:
    """Its kernel is the build that the file `version` names: `before` is good, and `after` spills.

    The kernel is good on `main`, and spills on the release branch. It is built into a hidden folder, as libtool's are.
    """

    def __init__(self, examples, *flags, files=()):
        self.origin, self.fork = (Path(f"{owner}/kernels.git").absolute() for owner in ("team", "visitor"))
        for repository in (self.origin, self.fork):
            git(".", "init", "--quiet", "--bare", repository)
        git(".", "init", "--quiet", "--initial-branch=main", "project")
        commit("project", dict(files))
        build = f'mkdir -p out/.libs && cp "{examples}/binaries/$(cat version)/fir.hsaco" out/.libs'
        command = ["wavegauge", "init", f"--build={build}", "--kernels=out", f"--source={source()}", *flags]
        subprocess.run(command, cwd="project", check=True)
        self.tips = {"main": self.push("main", "before", start="HEAD")}
        self.tips[RELEASE] = self.push(RELEASE, "after", start="main")

    def push(self, branch, version, start, repository=None):
        git("project", "checkout", "--quiet", "-B", branch, start)
        sha = commit("project", {"version": version, branch.replace("/", "-"): version})
        git("project", "push", "--quiet", "--force", repository or self.origin, branch)
        return sha

    def merge(self, head, target, ref):
        """The forge keeps both commits in the project, whoever made the request."""
        git("project", "checkout", "--quiet", "--detach", target)
        git("project", "merge", "--quiet", "--no-ff", "--no-edit", head)
        git("project", "push", "--quiet", "--force", self.origin, f"HEAD:{ref}")
        return git("project", "rev-parse", "HEAD")


def open_forge(kind):
    with Forge(kind) as forge:
        yield forge
        forge.shutdown()


@pytest.fixture
def github():
    yield from open_forge("github")


@pytest.fixture
def gitlab():
    yield from open_forge("gitlab")


# The kind of request, its target, what it makes of the kernel, and whether that passes.
REQUESTS = [
    ("own", "main", "after", False),
    ("own", "main", "before", True),
    ("fork", "main", "after", False),
    ("fork", RELEASE, "after", True),
    ("own", RELEASE, "after", True),
    ("queue", "main", "after", False),
    ("queue", RELEASE, "after", True),
]


def check_comment(forge, passes):
    (body,) = forge.ours()
    assert ("Pass: no kernel regressed" if passes else "Regression: 1 kernel got worse") in body
    assert "1 unchanged" in body or not passes


def github_event(project, forge, kind, target, version):
    """Makes a request. Gives its own commit, and its event's name, payload, commit and ref."""
    owner = "visitor" if kind == "fork" else "team"
    head = project.push("topic", version, target, project.fork if kind == "fork" else None)
    if kind == "queue":
        ref = f"refs/heads/gh-readonly-queue/{target}/pr-5-{project.tips[target]}"
        sha = project.merge(head, target, ref)
        return sha, ("merge_group", {"merge_group": {"base_ref": f"refs/heads/{target}"}}, sha, ref)
    forge.request = {"number": 5, "base": {"ref": target}, "head": {"sha": head, "label": f"{owner}:topic"}}
    sha = project.merge(head, target, "refs/pull/5/merge")
    return head, ("pull_request", {"pull_request": forge.request}, sha, "refs/pull/5/merge")


def settings_of(service):
    return {"vars": {"WAVEGAUGE_URL": service}, "secrets": {"WAVEGAUGE_TOKEN": "unused-on-loopback"}}


@pytest.mark.parametrize("has_service", [True, False])
def test_githubs_workflow_judges_each_kind_of_request(examples, github, request, has_service):
    project = Project(examples, "--ci=github")
    runner = GitHub(project.origin, github)
    settings = settings_of(request.getfixturevalue("service")) if has_service else {}
    for branch, sha in project.tips.items():
        assert runner.run(WORKFLOW, "push", {}, sha, f"refs/heads/{branch}", settings), runner.log
        assert runner.check == "baseline"

    for kind, target, version, passes in REQUESTS:
        github.read_only = kind == "fork"
        _, event = github_event(project, github, kind, target, version)
        assert runner.run(WORKFLOW, *event, {} if kind == "fork" else settings) is passes, (kind, runner.log)
        assert runner.check == "wavegauge"
        assert ("Pass" if passes else "Regression") in (runner.temp / "summary").read_text()
        assert ("Submitted" in runner.log) == (has_service and kind != "fork")
        if kind == "own":
            check_comment(github, passes)
    assert Path("wheels.log").read_text() == "built\n"


def test_githubs_report_workflow_learns_the_target_of_each_kind_of_request(examples, github, service):
    project = Project(examples, "--ci=github", "--forks")
    runner = GitHub(project.origin, github)

    def build_and_report(head, branch, owner, event):
        name, _, sha, _ = event
        runner.run(WORKFLOW, *event, {})
        repository = {"full_name": f"{owner}/kernels", "owner": {"login": owner}}
        run = {"id": sha, "event": name, "head_sha": head, "head_branch": branch, "head_repository": repository}
        main = project.tips["main"], "refs/heads/main"
        return runner.run(REPORT, "workflow_run", {"workflow_run": run}, *main, settings_of(service))

    for branch, sha in project.tips.items():
        assert build_and_report(sha, branch, "team", ("push", {}, sha, f"refs/heads/{branch}")), runner.log
    assert not github.statuses

    for kind, target, version, passes in [*REQUESTS, ("fork", "main", "broken", False)]:
        head, event = github_event(project, github, kind, target, version)
        branch = event[3].removeprefix("refs/heads/") if kind == "queue" else "topic"
        build_and_report(head, branch, "visitor" if kind == "fork" else "team", event)
        assert github.statuses[head, "wavegauge"] == ("success" if passes else "failure"), (kind, runner.log)
        assert ("Regression" in runner.log) == (version == "after" and not passes), runner.log
        if kind != "queue" and version != "broken":
            check_comment(github, passes)
    assert Path("wheels.log").read_text() == "built\n"


@pytest.mark.parametrize("has_service", [True, False])
def test_gitlabs_job_judges_each_kind_of_request_in_either_kind_of_pipeline(examples, gitlab, request, has_service):
    project = Project(examples, files={".gitlab-ci.yml": "test: {script: make check}"})
    runner = GitLab(gitlab)
    settings = {"GITLAB_TOKEN": "secret"}
    if has_service:
        settings["WAVEGAUGE_URL"] = request.getfixturevalue("service")
    for branch, sha in project.tips.items():
        variables = settings | {"CI_COMMIT_BRANCH": branch, "CI_COMMIT_REF_PROTECTED": "true"}
        assert runner.run(JOB, project.origin, sha, variables), runner.log

    for kind, target, version, passes in REQUESTS:
        repository = project.fork if kind == "fork" else project.origin
        sha = project.push("topic", version, target, repository)
        gitlab.request = {"iid": 5, "target_branch": target}
        of_request = {
            "CI_MERGE_REQUEST_IID": "5",
            "CI_MERGE_REQUEST_PROJECT_ID": "12",
            "CI_MERGE_REQUEST_PROJECT_PATH": "team/kernels",
            "CI_MERGE_REQUEST_TARGET_BRANCH_NAME": target,
        }
        pipelines = [of_request, {"CI_COMMIT_BRANCH": "topic", "CI_OPEN_MERGE_REQUESTS": "team/kernels!5"}]
        if kind == "queue":
            sha = project.merge(sha, target, "refs/merge-requests/5/train")
            pipelines = [of_request | {"CI_MERGE_REQUEST_TARGET_BRANCH_SHA": project.tips[target]}]
        for variables in pipelines:
            gitlab.comments.clear()
            own = {} if kind == "fork" else settings
            assert runner.run(JOB, repository, sha, variables | own) is passes, (kind, runner.log)
            assert ("<failure" in (runner.workspace / "wavegauge.xml").read_text()) != passes
            if kind != "fork":
                check_comment(gitlab, passes)

    # A branch is judged before its request is opened, as that starts no pipeline of the branch.
    sha = project.push("topic", "after", "main")
    assert runner.run(JOB, project.origin, sha, settings | {"CI_COMMIT_BRANCH": "topic"}) is False
    assert "Regression" in runner.log
    assert runner.run(JOB, project.origin, sha, of_request, has_other_jobs=False) is None
    assert Path("wheels.log").read_text() == "built\n"


def test_with_no_service_a_request_is_held_against_its_merge_base_and_not_the_targets_tip(examples, gitlab):
    project = Project(examples, "--ci=gitlab", "--no-server")
    sha = project.push("topic", "after", "main")
    project.push("main", "after", "main")
    runner = GitLab(gitlab)
    assert runner.run(JOB, project.origin, sha, {"CI_COMMIT_BRANCH": "topic"}, has_other_jobs=False) is False
    assert "Regression" in runner.log


@pytest.mark.parametrize(
    "flag, cause", [("--kernels=/tmp/out", "inside the repository"), ("--source=git+https://x/y@main", "whole id")]
)
def test_init_refuses_what_would_make_the_gate_wrong(flag, cause):
    done = subprocess.run(["wavegauge", "init", flag], capture_output=True, text=True)
    assert done.returncode == 2 and cause in done.stderr


def test_gitlabs_job_follows_its_schema(examples):
    subprocess.run(["check-jsonschema", "--builtin-schema=vendor.gitlab-ci", examples / "ci/gitlab-ci.yml"], check=True)
