#!/usr/bin/env python3
"""Measures what a commit costs. Each benchmark checks the answers that it times.

    benches/commits.py reuse     a module of 100 kernels in which one changed, beside the same module cold
    benches/commits.py many      a first submit of 3,000 small modules, beside 300
    benches/commits.py sarif     a comparison with 10,000 regressions as SARIF, beside the same as text

It needs Linux, psql and clang. WAVEGAUGE names the binary, by default target/release/wavegauge.
"""

import argparse
import json
import os
import resource
import signal
import statistics
import subprocess
import tempfile
from pathlib import Path

from kernels import build, kernel

from service import BINARY, PROJECT, module, serve

TRIALS = 5


def run(*arguments: Path | str, status: int = 0) -> tuple[float, bytes]:
    """Its CPU seconds and its output."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run([BINARY, *arguments], capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    assert done.returncode == status, done.stderr
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, done.stdout


def post(files: list[Path], report: object) -> tuple[float, float]:
    """Gives them to a new service in turn. The CPU seconds of the last one's upload, and of its job."""
    with serve("--workers", "0") as server, server.worker() as worker:
        server.ok(f"{PROJECT}/commits/warm/modules?name=other&wait=60", module(0, 0))
        for file in files:
            start = server.cpu_seconds(worker.pid)
            worker.send_signal(signal.SIGSTOP)
            path = f"{PROJECT}/commits/{file.stem}/modules?name=m"
            server.ok(path, file.read_bytes())
            uploaded = server.cpu_seconds(worker.pid)
            worker.send_signal(signal.SIGCONT)
            server.drain(pause=0.3)
            done = server.cpu_seconds(worker.pid)
        assert json.loads(server.ok(f"{path}&wait=60", file.read_bytes())) == report
    return uploaded - start, done - uploaded


def reuse(scratch: Path) -> None:
    """The edit moves the source lines and the metadata of all that follows it."""
    kernels = list(map(kernel, range(100)))
    edited = kernels[6].replace("c_row[j] = sum[i][j];", "c_row[j] =\n  sum[i][j] + c_row[j];")
    assert edited != kernels[6]
    base, head = (
        build("".join(source), scratch / f"{name}.mir", "gfx942", "pre-ra", "-gline-tables-only")
        for name, source in [("base", kernels), ("head", [*kernels[:6], edited, *kernels[7:]])]
    )
    report = json.loads(run("analyze", head, "--format", "json")[1])
    print(f"{len(report['functions'])} functions, {head.stat().st_size / 1e6:.0f} MB")

    # No row may fail the gate, as the search for its cure is no part of this.
    policy = scratch / "wavegauge.toml"
    policy.write_text('[[waiver]]\nkernel = "kernel_6"\nreason = "the benchmark edits it"\n')
    sides, jobs, uploads = [], [], []
    for _ in range(TRIALS):
        cold, _ = run("analyze", head, "--format", "json")
        compare: list[Path | str] = ["compare", "--policy", policy, "--format", "json", base]
        alone, _ = run(*compare, base)
        both, answer = run(*compare, head)
        rows = {row["head"]["name"]: row["head"] for row in json.loads(answer)["kernels"]}
        expected = {each["name"]: each for each in report["functions"] if each["kind"] == "kernel"}
        assert len(rows) == 100 and all(rows[name]["loops"] == expected[name]["loops"] for name in rows)
        sides.append((both - alone) / cold)

        cold_costs, warm_costs = (post(files, report) for files in [[head], [base, head]])
        jobs.append(warm_costs[1] / cold_costs[1])
        uploads.append(sum(warm_costs) / sum(cold_costs))
    print(f"its side of a local comparison: {statistics.median(sides):.2f} of the CPU time")
    print(f"its job, worker and Postgres: {statistics.median(jobs):.2f}")
    print(f"its upload and its job: {statistics.median(uploads):.2f}")


def many(scratch: Path) -> None:
    costs: dict[int, list[float]] = {300: [], 3000: []}
    for count in costs:
        (scratch / str(count)).mkdir()
        for number in range(count):
            (scratch / f"{count}/m{number}.mir").write_bytes(module(number, number))
    for count in list(costs) * 3:
        with serve() as server:
            os.environ.update(WAVEGAUGE_URL=f"http://{server.address}", WAVEGAUGE_PROJECT="bench")
            before = server.cpu_seconds()
            run("submit", scratch / str(count), "--commit", "first", "--branch", "main", "--allow-dirty")
            server.drain(pause=0.5)
            costs[count].append(server.cpu_seconds() - before)
            commit = json.loads(server.ok(f"{PROJECT}/commits/first"))
            assert (commit["status"], commit["slots"]) == ("complete", count)
            assert server.sql("select count(*) from kernels") == str(10 * count)
    few, all = map(statistics.median, costs.values())
    print(f"300 modules: {few / 0.3:.1f} ms each. 3,000: {all / 3:.1f} ms each, {all / few:.1f} times the CPU")


def sarif(scratch: Path) -> None:
    count = 10_000
    base, head = scratch / "base.mir", scratch / "head.mir"
    base.write_bytes(module(0, 0, count))
    head.write_bytes(module(0, 0, count).replace(b'"target-cpu"', b'"amdgpu-lds-size"="65536" "target-cpu"'))
    times: dict[str, list[float]] = {"text": [], "sarif": []}
    for format in list(times) * TRIALS:
        seconds, answer = run("compare", base, head, "--format", format, status=1)
        times[format].append(seconds)
        if format == "sarif":
            assert len(json.loads(answer)["runs"][0]["results"]) == count
        else:
            assert f"{count} kernels got worse" in answer.decode()
    text, sarif = map(statistics.median, times.values())
    print(f"text {text:.2f} s, SARIF {sarif:.2f} s: {sarif / text:.1f} times")


def main() -> None:
    benchmarks = {benchmark.__name__: benchmark for benchmark in [reuse, many, sarif]}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("benchmark", choices=benchmarks)
    benchmark = benchmarks[parser.parse_args().benchmark]
    with tempfile.TemporaryDirectory() as scratch:
        benchmark(Path(scratch))


if __name__ == "__main__":
    main()
