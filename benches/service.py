#!/usr/bin/env python3
"""Measures the service on its embedded Postgres, with fsync on. docs/reference/performance.md explains each figure.

    benches/service.py ingest FOLDER   uploads a folder of MIR, beside `wavegauge analyze` on the same files
    benches/service.py history         reads 1,000 commits of 10,000 kernels, beside a tenth of that history
    benches/service.py flood FOLDER    reads, and another project's job, while every worker is busy
    benches/service.py memory          peak memory under many compressed bodies, past the size limit and within it
    benches/service.py large           a module of 20,000 kernels: storage, slow clients, and comparisons that wait
    benches/service.py growth          reads whose answers stay the same, on ten times the data
    benches/service.py submit FOLDER   submits CuPy's wheel, fetched into FOLDER, beside `wavegauge analyze` on it

It needs Linux, psql and zstd. WAVEGAUGE names the binary, by default target/release/wavegauge.
"""

import argparse
import gzip
import json
import os
import re
import socket
import statistics
import subprocess
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path
from typing import TypeVar

from libraries import wheel

BINARY = os.environ.get("WAVEGAUGE", "target/release/wavegauge")
PROJECT = "/v1/projects/bench"
MODULES, KERNELS_IN_MODULE, CHANGED_MODULES = 1000, 10, 20

T = TypeVar("T")


class Server:
    def __init__(self, process: subprocess.Popen[bytes], address: str, data: Path) -> None:
        self.process, self.address, self.data = process, address, data
        self.local = threading.local()

    def call(
        self, path: str, body: bytes | None = None, headers: dict[str, str] | None = None, method: str = "POST"
    ) -> tuple[int, bytes]:
        """GET, or `method` where there is a body, on this thread's own connection."""
        if not hasattr(self.local, "connection"):
            self.local.connection = HTTPConnection(self.address, timeout=400)
        # The service closes a connection that has been idle for its --header-timeout.
        if time.monotonic() - getattr(self.local, "used_at", 0.0) > 5:
            self.local.connection.close()
        self.local.used_at = time.monotonic()
        self.local.connection.request("GET" if body is None else method, path, body, headers or {})
        response = self.local.connection.getresponse()
        return response.status, response.read()

    def ok(self, path: str, body: bytes | None = None) -> bytes:
        status, answer = self.call(path, body)
        assert status in (200, 202), f"{path}: {status} {answer[:300]!r}"
        return answer

    def sql(self, statement: str) -> str:
        place = ["-h", str(self.data / "postgres"), "-p", "5432", "-U", "wavegauge", "postgres"]
        return subprocess.check_output(["psql", "-XAt", *place, "-c", statement], text=True).strip()

    def unfinished(self) -> int:
        return sum(map(int, re.findall(rb"^wavegauge_queue_jobs\S+ (\d+)", self.ok("/metrics"), re.MULTILINE)))

    def peak_mebibytes(self) -> int:
        return int(re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())[0]) >> 10

    def cpu_seconds(self, *workers: int) -> float:
        """Of the server, of Postgres's processes, living or ended, and of those others."""
        stats = {}
        for path in Path("/proc").glob("[0-9]*/stat"):
            with suppress(OSError):
                stats[path.parent.name] = path.read_text().rpartition(")")[2].split()
        family = list(map(str, [self.process.pid, *workers]))
        for parent in family:
            family += [pid for pid, fields in stats.items() if fields[1] == parent]
        return sum(int(ticks) for pid in family for ticks in stats[pid][11:15]) / os.sysconf("SC_CLK_TCK")

    @contextmanager
    def worker(self) -> Iterator[subprocess.Popen[bytes]]:
        url = f"postgres://wavegauge@localhost:5432/postgres?host={self.data / 'postgres'}"
        with subprocess.Popen([BINARY, "worker", "--database-url", url], stderr=subprocess.DEVNULL) as process:
            try:
                yield process
            finally:
                process.kill()

    def drain(self, pause: float = 0.05) -> None:
        while self.unfinished():
            time.sleep(pause)


@contextmanager
def serve(*flags: str) -> Iterator[Server]:
    environment = {name: value for name, value in os.environ.items() if name != "DATABASE_URL"}
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("w") as log:
        command = [BINARY, "serve", "--listen", "127.0.0.1:0", "--data-dir", folder, *flags]
        process = subprocess.Popen(command, env=environment, stderr=log)
        try:
            while not (found := re.search(r"listening on http://(\S+)\n", Path(log.name).read_text())):
                assert process.poll() is None, Path(log.name).read_text()
                time.sleep(0.1)
            yield Server(process, found[1], Path(folder))
        finally:
            process.terminate()
            process.wait()


def in_parallel(work: Callable[[T], object], items: Iterable[T]) -> None:
    with ThreadPoolExecutor(4) as clients:
        list(clients.map(work, items))


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def mir_files(folder: Path, pattern: str) -> list[Path]:
    """Those that the analyzer takes with no options."""
    files = sorted(folder.rglob(pattern))
    files = [file for file in files if subprocess.run([BINARY, "analyze", file], capture_output=True).returncode == 0]
    assert files, f"{folder} has no {pattern} that can be analysed"
    return files


def upload_all(server: Server, bodies: list[bytes], commits: range) -> None:
    """A comment makes each commit's bytes new, so each is a job."""

    def upload(job: tuple[int, int]) -> None:
        commit, module = job
        server.ok(
            f"{PROJECT}/commits/c{commit}/modules?name=m{module}&branch=main", b"# %d\n" % commit + bodies[module]
        )

    in_parallel(upload, [(commit, module) for commit in commits for module in range(len(bodies))])


def ingest(folder: Path, pattern: str) -> None:
    files = mir_files(folder, pattern)
    plain = [file.read_bytes() for file in files]
    packed = [subprocess.check_output(["zstd", "--stdout", file]) for file in files]
    print(f"{len(files)} modules, {sum(map(len, plain)) / 1e6:.0f} MB, {os.cpu_count()} cores")
    command = [BINARY, "analyze", "--format", "json", *map(str, files)]
    reports = map(json.loads, subprocess.check_output(command).splitlines())
    vgprs = [each["resources"]["total_vgprs"] for report in reports for each in report["functions"]]

    def upload(server: Server, name: int, body: bytes, encoding: str) -> None:
        status, _ = server.call(f"{PROJECT}/commits/all/modules?name={name}", body, {"Content-Encoding": encoding})
        assert status == 202

    for encoding, bodies in [("identity", plain), ("zstd", packed)]:
        ratios = []
        for _ in range(5):
            # A new server has no forecast to reuse. Other modules open its connections first.
            with serve() as server:
                upload_all(server, [module(number, number) for number in range(200)], range(1))
                server.drain()
                local = seconds(lambda: subprocess.run(command, stdout=subprocess.DEVNULL, check=True))
                remote = seconds(lambda: in_parallel(lambda it: upload(server, *it, encoding), enumerate(bodies)))
                ratios.append(local / (remote + seconds(lambda: server.drain(pause=0.02))))
                stored = "slots join commits c on c.id = commit_id join kernels using (result_id) where c.name = 'all'"
                assert server.sql(f"select count(*), sum(total_vgprs) from {stored}") == f"{len(vgprs)}|{sum(vgprs)}"
        print(f"ingest, as {encoding}: {statistics.median(ratios):.0%} of analyze's speed")


def module(number: int, version: int, kernels: int = KERNELS_IN_MODULE, changed: int | None = None) -> bytes:
    """Small kernels. The pressure of all, or of the `changed` one alone, depends on the version."""
    names = [f"kernel_{number}_{index}" for index in range(kernels)]
    text = '--- |\n  target triple = "amdgcn-amd-amdhsa"\n'
    text += "".join(f"  define amdgpu_kernel void @{name}() #0 {{ ret void }}\n" for name in names)
    text += '  attributes #0 = { "target-cpu"="gfx942" "amdgpu-flat-work-group-size"="256,256" }\n...\n'
    for index, name in enumerate(names):
        own = version if changed in (None, index) else 0
        values = range(4 + own % 8)
        text += f"---\nname: {name}\ntracksRegLiveness: true\nbody: |\n  bb.0:\n"
        text += "".join(f"    %{value}:vgpr_32 = V_MOV_B32_e32 {own + value}, implicit $exec\n" for value in values)
        text += "    S_ENDPGM 0" + "".join(f", implicit %{value}" for value in values) + "\n...\n"
    return text.encode()


def fill(server: Server, commits: int) -> None:
    """Changed modules are really uploaded. The one row that each unchanged module costs is copied in SQL."""
    for commit in range(commits):
        changed = (
            range(MODULES)
            if commit == 0
            else range(commit % (MODULES // CHANGED_MODULES), MODULES, MODULES // CHANGED_MODULES)
        )
        path = f"{PROJECT}/commits/c{commit}/modules?branch=main&parent={f'c{commit - 1}' if commit else ''}"
        in_parallel(lambda number: server.ok(f"{path}&name=m{number}", module(number, commit)), changed)
    server.drain()
    server.sql("""do $$ declare child commits; begin
        for child in select * from commits where parents <> '{}' order by uploaded_at loop
            insert into slots select child.id, module_id, result_id, upload_order, compiler
            from slots where commit_id = child.parents[1] on conflict do nothing;
        end loop; end $$""")
    server.sql("vacuum analyze")
    assert server.sql("select count(*) from slots") == str(commits * MODULES)


def history(commits: int) -> None:
    with serve() as short, serve() as long:
        sizes = {short: commits // 10, long: commits}
        for server, size in sizes.items():
            fill(server, size)
            print(f"{size} commits: {server.sql('select pg_size_pretty(pg_database_size(current_database()))')}")
        kernels = MODULES * KERNELS_IN_MODULE
        reads = {
            "comparison with the baseline": ("compare?head=main", "kernels", kernels),
            "comparison with the first commit": ("compare?base=c0&head=main", "kernels", kernels),
            "comparison, changed rows only": ("compare?head=main&status=changed,regressed,improved", "kernels", None),
            "trend of a module": (f"trends?module=m7&limit={commits}", "points", commits),
            "trend of a kernel": ("trends?module=m7&kernel=kernel_7_3", "points", None),
            "page of a kernel's trend": (
                f"trends?module=m7&kernel=kernel_7_3&limit={commits // 10}",
                "points",
                commits // 10,
            ),
            "changes of a kernel": ("changes?kernel=kernel_7_3", "changes", None),
            "page of commits": ("commits?branch=main", "commits", None),
            "search of kernels": ("commits/main/kernels?search=_77_", "kernels", KERNELS_IN_MODULE),
        }
        for name, (path, rows, expected) in reads.items():
            counts = [len(json.loads(server.ok(f"{PROJECT}/{path}"))[rows]) for server in sizes]
            assert expected is None or counts == [expected] * 2, f"{name}: {counts}"
            # Turn about, so that both see the same noise.
            times = [[seconds(lambda: server.ok(f"{PROJECT}/{path}")) for server in sizes] for _ in range(21)]
            small, large = (1000 * statistics.median(column) for column in zip(*times, strict=True))
            print(
                f"{name}: {large:.1f} ms for {counts[1]} rows; "
                f"a tenth of the history, {small:.1f} ms for {counts[0]}: {large / small:.2f} times"
            )


def flood(folder: Path, pattern: str) -> None:
    bodies = [file.read_bytes() for file in mir_files(folder, pattern)]
    with serve("--max-forecast-bytes", "0") as server:
        server.ok("/v1/projects/quiet/commits/a/modules?name=m&branch=main&wait=60", module(0, 0))

        def measure(state: str, version: int) -> None:
            reads = sorted(seconds(lambda: server.ok("/v1/projects/quiet/compare?base=a&head=a")) for _ in range(200))
            upload = "/v1/projects/quiet/commits/b/modules?name=m&wait=300"
            jobs = [seconds(lambda: server.ok(upload, module(0, version + trial))) for trial in range(5)]
            print(
                f"{state}: a read {1000 * reads[100]:.1f} ms (99th percentile {1000 * reads[197]:.1f}), "
                f"another project's job {1000 * statistics.median(jobs):.0f} ms, {server.unfinished()} jobs left"
            )

        measure("idle", 10)
        commit = 0
        while server.unfinished() < 500:
            upload_all(server, bodies, range(commit, commit + 2))
            commit += 2
        measure("every worker busy", 20)


def memory() -> None:
    for mebibytes in (1024, 250, 20):
        body = gzip.compress(b"#" * ((1 << 20) - 1) + b"\n") * mebibytes
        with serve() as server, ThreadPoolExecutor(64) as clients:
            answers = clients.map(
                lambda _: server.call("/v1/analyze", body, {"Content-Encoding": "gzip"})[0], range(128)
            )
            statuses = dict(Counter(answers))
            peak = server.peak_mebibytes()
            print(f"128 bodies of {mebibytes} MiB, 64 at a time: statuses {statuses}, peak memory {peak} MiB")


def large() -> None:
    kernels, commits = 20_000, 20
    size = """select sum(pg_total_relation_size(relid)) from pg_stat_user_tables
              where schemaname = 'public' and relname <> 'blobs'"""

    def post(commit: int) -> float:
        body = module(0, commit, kernels, changed=commit * 997 % kernels)
        return seconds(lambda: server.ok(f"{PROJECT}/commits/c{commit}/modules?name=m&branch=main&wait=300", body))

    with serve() as server:
        post(0)
        first = int(server.sql(size))
        alone = statistics.median(post(commit) for commit in range(1, commits + 1))
        each = (int(server.sql(size)) - first) / commits
        print(
            f"apart from files: {first / 1e6:.1f} MB for the first commit, and {each / 1e6:.3f} MB for each later one"
        )

        waited = []
        for commit in range(commits + 1, commits + 4):
            server.call(f"{PROJECT}/commits/c{commit}", b'{"shards": 1}', method="PUT")
            with ThreadPoolExecutor(32) as clients:
                path = f"{PROJECT}/compare?base=c0&head=c{commit}&wait=300&format=text"
                answers = [clients.submit(server.ok, path) for _ in range(32)]
                time.sleep(1)
                waited.append(post(commit))
                assert not any(answer.done() for answer in answers), "a comparison did not wait"
                server.ok(f"{PROJECT}/commits/c{commit}/complete?shard=all", b"")
                assert {answer.result() for answer in answers} == {server.ok(path)}
        print(f"an upload while 32 comparisons wait for it: {statistics.median(waited) / alone:.2f} times the time")

        path = f"{PROJECT}/compare?base=c0&head=c1"
        Path(f"/proc/{server.process.pid}/clear_refs").write_text("5")
        before = server.peak_mebibytes()
        host, port = server.address.split(":")
        slow = [socket.create_connection((host, int(port))) for _ in range(32)]
        for client in slow:
            client.sendall(f"GET {path} HTTP/1.1\r\nHost: {server.address}\r\n\r\n".encode())
        statuses = dict(Counter(client.recv(12)[9:].decode() for client in slow))
        answer = len(server.ok(path)) / 1e6
        print(f"32 stalled readers of {answer:.0f} MB: {statuses}, from {before} to {server.peak_mebibytes()} MiB")


def fill_to_scale(server: Server, scale: int) -> None:
    """Four projects, each with one thing that grows."""

    def post(project: str, commit: int, name: str, body: bytes) -> None:
        parent = f"c{commit - 1}" if commit else ""
        server.ok(f"/v1/projects/{project}/commits/c{commit}/modules?name={name}&branch=main&parent={parent}", body)

    post("kernels", 0, "m", module(0, 0, 2000 * scale))
    in_parallel(lambda number: post("partial", 0, f"m{number}", module(number, 0)), range(50))
    for commit in range(100 * scale):
        post("changes", commit, "m", module(0, commit))
        if commit:
            server.call(f"/v1/projects/partial/commits/c{commit}", b'{"partial": true}', method="PUT")
            post("partial", commit, "m0", module(0, commit))
    for commit in range(20):
        in_parallel(lambda number: post("commits", commit, f"m{number}", module(number, 0)), range(50 * scale))
    server.drain()
    server.sql("vacuum analyze")


def growth() -> None:
    reads = {
        "ten kernels, with the module's size": "kernels/commits/main/kernels?limit=10",
        "a comparison, with the chain of partial commits": "partial/compare?head=main",
        "a page of commits, with their modules": "commits/commits?branch=main",
        "changes in a fixed range, with the history": "changes/changes?kernel=kernel_0_3&from=c40&to=c60",
    }
    with serve() as small, serve() as big:
        fill_to_scale(small, 1)
        fill_to_scale(big, 10)
        for name, path in reads.items():
            times = [[seconds(lambda: each.ok(f"/v1/projects/{path}")) for each in (small, big)] for _ in range(21)]
            before, after = (1000 * statistics.median(column) for column in zip(*times, strict=True))
            print(f"{name}: {before:.1f} ms, and {after:.1f} ms at ten times the size: {after / before:.2f} times")


def submit(folder: Path) -> None:
    file = wheel(folder, "cupy-rocm-7-0", "14.2.0")
    local = seconds(lambda: subprocess.run([BINARY, "analyze", file], stdout=subprocess.DEVNULL, check=True))
    print(f"analyze: {local:.1f} s")
    with serve() as server:
        variables = os.environ | {"WAVEGAUGE_URL": f"http://{server.address}", "WAVEGAUGE_PROJECT": "bench"}
        for commit in ["first", "unchanged"]:
            command = [BINARY, "submit", str(file), "--commit", commit, "--branch", "main"]
            remote = seconds(lambda: subprocess.run(command, env=variables, check=True)) + seconds(server.drain)
            assert json.loads(server.ok(f"{PROJECT}/commits/{commit}"))["status"] == "complete"
            print(f"submit until complete, {commit}: {remote:.1f} s, {remote / local:.2f} times the time")
        print("the database:", server.sql("select pg_size_pretty(pg_database_size(current_database()))"))
        print("its files:", server.sql("select pg_size_pretty(pg_total_relation_size('blobs'))"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    benchmarks = parser.add_subparsers(required=True)
    for benchmark in (ingest, history, flood, memory, large, growth, submit):
        flags = benchmarks.add_parser(benchmark.__name__)
        flags.set_defaults(benchmark=benchmark)
        if benchmark in (ingest, flood):
            flags.add_argument("folder", type=Path)
            flags.add_argument("--pattern", default="*.mir")
        elif benchmark is submit:
            flags.add_argument("folder", type=Path)
        elif benchmark is history:
            flags.add_argument("--commits", type=int, default=1000)
    arguments = vars(parser.parse_args())
    arguments.pop("benchmark")(**arguments)


if __name__ == "__main__":
    main()
