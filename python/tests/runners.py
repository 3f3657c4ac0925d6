"""Runs a workflow's own steps as GitHub Actions or GitLab's runner would, going by their docs."""

import fnmatch
import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import yaml


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    return subprocess.check_output(["git", "-C", folder, *identity, *arguments], text=True).strip()


class Runner:
    """`log` has what the last job printed. Caches and artifacts outlive a job, and nothing else does."""

    def __init__(self):
        self.store = Path("store").absolute()
        self.store.mkdir()

    def start(self):
        self.log = ""
        self.temp = Path(tempfile.mkdtemp(dir=".")).absolute()
        self.workspace = Path(tempfile.mkdtemp(dir=".")).absolute()

    def shell(self, command, variables, folder=None):
        # Whatever the job installs stays out of the environment that runs the tests.
        own = {"PIP_TARGET": str(self.temp / "site"), "TMPDIR": str(self.temp), "CI": "true"}
        done = subprocess.run(
            command, cwd=folder or self.workspace, env=os.environ | own | variables, capture_output=True, text=True
        )
        self.log += done.stdout + done.stderr
        return done.returncode == 0

    def kept(self, key):
        return self.store / re.sub(r"\W", "_", key)[-200:]

    def restore(self, key, path):
        return self.kept(key).exists() and bool(shutil.copytree(self.kept(key), path, dirs_exist_ok=True))


class GitHub(Runner):
    def __init__(self, origin, forge):
        super().__init__()
        self.origin, self.forge = origin, forge

    def run(self, path, name, event, sha, ref, settings):
        """Whether the workflow's job passed, or None if the event starts none. `settings` are `vars` and `secrets`."""
        workflow = yaml.safe_load(Path(path).read_text())
        # YAML 1.1 reads the key `on` as true.
        if not self.is_started(workflow[True], name, ref):
            return None
        self.start()
        event = event | {"repository": {"name": "kernels", "full_name": "team/kernels", "default_branch": "main"}}
        (self.temp / "event.json").write_text(json.dumps(event))
        github = {
            "event_name": name,
            "sha": sha,
            "ref": ref,
            "base_ref": event.get("pull_request", {}).get("base", {}).get("ref", ""),
            "repository": "team/kernels",
            "api_url": self.forge.url,
            "workspace": str(self.workspace),
            "event_path": str(self.temp / "event.json"),
            "output": str(self.temp / "output"),
            "step_summary": str(self.temp / "summary"),
        }
        variables = {f"GITHUB_{key.upper()}": value for key, value in github.items()} | {"RUNNER_TEMP": str(self.temp)}
        self.context = {
            "github": github | {"event": event, "token": "secret"},
            "runner": {"temp": str(self.temp), "os": "Linux", "arch": "X64"},
            "job": {"status": "success"},
            "steps": {},
            **settings,
        }
        self.context["env"] = self.expand_all(workflow["env"])
        ((key, job),) = workflow["jobs"].items()
        self.check = self.expand(job.get("name", key))
        self.unsaved = []
        for step in job["steps"]:
            self.step(step, variables | self.context["env"])
        has_passed = self.context["job"]["status"] == "success"
        for key, path in self.unsaved if has_passed else []:
            shutil.copytree(path, self.kept(key))
        return has_passed

    def is_started(self, triggers, name, ref):
        filters, branch = triggers.get(name) or {}, ref.removeprefix("refs/heads/")
        is_wanted = any(fnmatch.fnmatch(branch, it) for it in filters.get("branches", ["*"]))
        is_ignored = any(fnmatch.fnmatch(branch, it) for it in filters.get("branches-ignore", []))
        return name in triggers and is_wanted and not is_ignored

    def step(self, step, variables):
        condition = step.get("if", "true")
        if self.context["job"]["status"] != "success" and "always()" not in condition or not self.evaluate(condition):
            return
        if "run" in step:
            output = self.temp / "output"
            output.write_text("")
            command = ["bash", "-ec", self.expand(step["run"])]
            folder = self.expand(step.get("working-directory", ""))
            has_passed = self.shell(command, variables | self.expand_all(step.get("env", {})), folder)
            outputs = dict(line.split("=", 1) for line in output.read_text().splitlines())
        else:
            action = getattr(self, re.fullmatch(r"actions/(.*)@v\d+", step["uses"])[1].replace("-", "_"))
            outputs = action(self.expand_all(step["with"]))
            has_passed = outputs is not None
        self.context["steps"][step.get("id")] = {"outputs": outputs}
        if not has_passed:
            self.context["job"]["status"] = "failure"

    def evaluate(self, expression):
        def value(path):
            found = self.context
            for key in path.split("."):
                found = found.get(key, "") if isinstance(found, dict) else ""
            return found

        def to_python(token):
            words = {"&&": " and ", "||": " or ", "always()": "True", "true": "True"}
            return token[0] if token[0].startswith("'") else words.get(token[0]) or repr(value(token[0]))

        return eval(re.sub(r"'[^']*'|&&|\|\||always\(\)|[a-z][\w.-]*", to_python, expression))

    def expand(self, text):
        def spell(value):
            return str(value).lower() if isinstance(value, bool) else str(value)

        return re.sub(r"\$\{\{(.*?)\}\}", lambda found: spell(self.evaluate(found[1].strip())), spell(text))

    def expand_all(self, values):
        return {key: self.expand(value) for key, value in values.items()}

    # The actions. Each gives its outputs, or None if it fails.

    def checkout(self, inputs):
        commit = inputs.get("ref") or self.context["github"]["sha"]
        git(self.workspace, "init", "--quiet")
        git(self.workspace, "remote", "add", "origin", self.origin.as_uri())
        depth = inputs.get("fetch-depth", "1")
        wanted = ["+refs/heads/*:refs/remotes/origin/*"] if depth == "0" else [f"--depth={depth}"]
        git(self.workspace, "fetch", "--quiet", "origin", commit, *wanted)
        git(self.workspace, "checkout", "--quiet", "--detach", commit)
        return {}

    def setup_python(self, _):
        return {}

    def cache(self, inputs):
        if self.restore(inputs["key"], inputs["path"]):
            return {"cache-hit": "true"}
        self.unsaved.append((inputs["key"], inputs["path"]))
        return {}

    def upload_artifact(self, inputs):
        hidden = None if inputs.get("include-hidden-files") == "true" else shutil.ignore_patterns(".*")
        run = self.context["github"]["sha"]
        shutil.copytree(self.workspace / inputs["path"], self.kept(f"{inputs['name']} {run}"), ignore=hidden)
        return {}

    def download_artifact(self, inputs):
        return {} if self.restore(f"{inputs['name']} {inputs['run-id']}", inputs["path"]) else None


class GitLab(Runner):
    def __init__(self, forge):
        super().__init__()
        self.forge = forge

    def run(self, path, repository, sha, variables, has_other_jobs=True):
        """Whether the job passed, or None if there is no pipeline with it."""
        (job,) = yaml.safe_load(Path(path).read_text()).values()
        variables = {
            "CI_API_V4_URL": f"{self.forge.url}/api/v4",
            "CI_REPOSITORY_URL": repository.as_uri(),
            "CI_PROJECT_PATH": f"{repository.parent.name}/kernels",
            "CI_PROJECT_NAME": "kernels",
            "CI_DEFAULT_BRANCH": "main",
            "CI_COMMIT_SHA": sha,
            **variables,
        }
        names = [name for rule in job["rules"] for name in rule["if"].split(" || ")]
        if not any(variables.get(name[1:]) for name in names) or job["stage"] == ".post" and not has_other_jobs:
            return None
        for name, value in job["variables"].items():
            variables[name] = value["value"] if isinstance(value, dict) else variables.get(value[1:], value)
        self.start()
        git(self.workspace, "init", "--quiet")
        git(self.workspace, "remote", "add", "origin", repository.as_uri())
        depth = [f"--depth={depth}" for depth in [variables["GIT_DEPTH"]] if depth != "0"]
        git(self.workspace, "fetch", "--quiet", *depth, "origin", sha)
        git(self.workspace, "checkout", "--quiet", "--detach", sha)
        (cached,) = job["cache"]["paths"]
        self.restore(job["cache"]["key"], self.workspace / cached)
        has_passed = self.shell(["bash", "-eo", "pipefail", "-c", "\n".join(job["script"])], variables)
        shutil.copytree(self.workspace / cached, self.kept(job["cache"]["key"]), dirs_exist_ok=True)
        return has_passed
