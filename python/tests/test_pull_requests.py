import os
import shutil
import subprocess
from pathlib import Path

from forge import VISITOR


def sh(script, status=0, **variables):
    done = subprocess.run(["bash", "-ec", script], env={**os.environ, **variables}, capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def comment(forge, examples, after="after", status=1, flag="--comment", **variables):
    script = f"wavegauge compare {examples}/before {examples}/{after} {flag}"
    return sh(script, status, **forge.variables(), **variables)


def test_the_comment_on_a_services_comparison_links_to_its_dashboard(forge, service):
    sh("git init -qb main && git config user.name Test && git config user.email test@example.com")
    shutil.copy(Path(__file__).with_name("kernels.py"), ".")
    job = {"WAVEGAUGE_URL": service, "WAVEGAUGE_PROJECT": "kernels"}
    submit = "git commit --allow-empty -qm $BLOCK && python kernels.py out $BLOCK && wavegauge submit out"
    sh(submit, BLOCK="1024", **job)
    sh(
        f"git checkout -qb topic && {submit} && wavegauge compare --comment",
        1,
        BLOCK="32768",
        **job,
        **forge.variables(),
    )
    (body,) = forge.ours()
    assert "Regression: 1 kernel got worse" in body and f"{service}/projects/kernels/compare?head=" in body


def test_our_comment_is_found_on_any_page_and_no_other_is_touched(forge, examples):
    for number in range(130):
        forge.add(f"Remark {number}", VISITOR)
    comment(forge, examples)
    comment(forge, examples, flag="--comment=other")
    first, other = forge.ours()
    forge.comments[0]["body"] = first
    for _ in range(130):
        forge.add(first, VISITOR)
    comment(forge, examples, "before", 0)
    assert "Pass" in forge.ours()[0] and forge.ours()[1:] == [other]
    assert forge.comments[0]["body"] == forge.comments[-1]["body"] == first


def test_rate_limits_are_waited_out_and_a_lost_answer_makes_no_second_comment(forge, examples):
    forge.mishaps = ["limit", "secondary", "lost"]
    assert comment(forge, examples).stderr == ""
    assert len(forge.ours()) == 1 and not forge.mishaps


def test_a_token_that_only_reads_leaves_the_verdict_and_the_summary(forge, examples):
    forge.read_only = True
    assert "may only read" in comment(forge, examples, GITHUB_STEP_SUMMARY="summary.md").stderr
    assert "Regression" in Path("summary.md").read_text() and not forge.comments


def test_a_long_report_is_cut_to_fit(forge, examples):
    for side in ["before", "after"]:
        Path(side).mkdir()
        for number in range(300):
            shutil.copy(examples / f"allocated/{side}/fir.mir", f"{side}/{'long' * 20}{number}.mir")
    comment(forge, ".")
    (body,) = forge.ours()
    assert "fir: 300 kernels on gfx90a" in body
