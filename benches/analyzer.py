#!/usr/bin/env python3
"""Time wavegauge beside llc on every MIR file under a folder, and measure its peak memory. Needs GNU time.

The files should be from -stop-before=machine-scheduler. Those that llc cannot read count for memory only.
The code objects under the folder are timed beside llvm-objdump.
Times are CPU seconds, user and system, so that threads earn nothing; each is the best of a few runs.
"""

import argparse
import os
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

MIB = 1 << 20
JOBS = {
    "read, with liveness and pressure": (["--passes", "none"], "-run-pass=none"),
    "default pipeline": ([], "-start-before=machine-scheduler"),
}


@dataclass
class Cost:
    seconds: float
    peak_bytes: int


def cpu_seconds(command: list[str], runs: int) -> float | None:
    """None if the command fails."""
    times = []
    for _ in range(runs):
        child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        if status != 0:
            return None
        times.append(usage.ru_utime + usage.ru_stime)
    return min(times)


def measure(command: list[str], runs: int) -> Cost | None:
    """The time includes the start of GNU time itself, which only a run of milliseconds would notice."""
    # A child of this script would inherit its peak memory, so GNU time reports that.
    with tempfile.NamedTemporaryFile("r") as peak:
        seconds = cpu_seconds(["time", "--format=%M", f"--output={peak.name}", *command], runs)
        return None if seconds is None else Cost(seconds, 1024 * int(peak.read()))


def time_the_mix(wavegauge: str, objdump: str, objects: list[str], runs: int) -> None:
    if not objects:
        print("report with the mix: no code objects")
        return
    ours = cpu_seconds([wavegauge, "analyze", "--format", "json", *objects], runs)
    theirs = cpu_seconds([objdump, "-d", *objects], runs)
    if ours is None or theirs is None:
        raise SystemExit(f"{wavegauge if ours is None else objdump} cannot read the code objects")
    print(f"report with the mix: {len(objects)} code objects")
    print(f"  wavegauge {ours:.2f} s, llvm-objdump -d {theirs:.2f} s: {theirs / ours:.1f} times as fast")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--glob", default="*.mir")
    parser.add_argument("--runs", type=int, default=2)
    parser.add_argument("--wavegauge", default="target/release/wavegauge")
    parser.add_argument("--llc", default="llc-22")
    parser.add_argument("--objdump", default="llvm-objdump-22")
    args = parser.parse_args()
    for job, (flags, llc_flag) in JOBS.items():
        ours, theirs, compared, size, worst = 0.0, 0.0, 0, 0, (0.0, "")
        for path in sorted(args.folder.rglob(args.glob)):
            # LLVM 22 prints these two but does not parse them.
            text = re.sub(r",? mmra !\d+", "", re.sub(r"(implicit[a-z -]* \$vcc)_lo", r"\1", path.read_text()))
            cpu = [f"-mcpu={name}" for name in re.findall(r'"target-cpu"="([^"]+)"', text)[:1]]
            with tempfile.NamedTemporaryFile("w", suffix=".mir") as file:
                file.write(text)
                file.flush()
                command = [args.wavegauge, "analyze", file.name, "--format", "json", *flags]
                own, cost = cpu_seconds(command, args.runs), measure(command, 1)
                other = cpu_seconds([args.llc, *cpu, llc_flag, "-filetype=null", file.name], args.runs)
            if own is None or cost is None:
                raise SystemExit(f"wavegauge cannot analyse {path}")
            share = cost.peak_bytes / (10 * len(text) + 32 * MIB)
            worst = max(worst, (share, f"{cost.peak_bytes / MIB:.0f} MiB for {len(text) / MIB:.1f} MiB, {path}"))
            if other:
                ours, theirs, compared, size = ours + own, theirs + other, compared + 1, size + len(text)
        print(f"{job}: {compared} files, {size / MIB:.0f} MiB")
        if compared:
            print(f"  wavegauge {ours:.2f} s, llc {llc_flag} {theirs:.2f} s: {theirs / ours:.1f} times as fast")
        print(f"  peak memory: at most {worst[0]:.0%} of 10 times the input plus 32 MiB ({worst[1]})")
    totals = [
        sum(cpu_seconds([args.wavegauge, job, str(path)], args.runs) or 0 for path in args.folder.rglob(args.glob))
        for job in ["advise", "analyze"]
    ]
    print(f"advise: {totals[0]:.2f} s, {totals[0] / totals[1]:.1f} times analyze")
    time_the_mix(args.wavegauge, args.objdump, sorted(map(str, args.folder.rglob("*.hsaco"))), args.runs)


if __name__ == "__main__":
    main()
