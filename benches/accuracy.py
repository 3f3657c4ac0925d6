#!/usr/bin/env python3
"""Hold forecasts against compiled kernels, one by one and as a gate on pairs of builds.

FOLDER has a folder for each build, with its MIR and its compiled module, and for Triton its launch.json.
Builds are grouped by the part of their folder's name before the first dash. Two builds of one kernel name for one
processor make a pair, which is compared in both directions: once on the binaries and once on the MIR.
"""

import argparse
import itertools
import json
import statistics
import subprocess
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Entry = dict[str, Any]


@dataclass
class Kernel:
    group: str
    forecast: Entry
    compiled: Entry


def read_build(folder: Path, args: argparse.Namespace) -> list[Kernel]:
    launch = ["--attach", str(folder / "launch.json")] if (folder / "launch.json").exists() else []
    # Releases after 22 name the processor in the triple.
    rules = "llvm-22" if 'triple = "amdgcn' in (folder / args.mir).read_text()[:20_000] else "current"
    command = [args.wavegauge, "analyze", str(folder / args.mir), "--format", "json", "--rules", rules, *launch]
    forecast, compiled = (
        json.loads(subprocess.run(command + more, capture_output=True, check=True).stdout)["functions"]
        for more in ([], ["--attach", str(folder / args.binary)])
    )
    group = folder.name.split("-")[0]
    return [Kernel(group, ours, truth) for ours, truth in zip(forecast, compiled) if truth["kind"] == "kernel"]


def regresses(base: Entry, head: Entry) -> bool:
    """The gate's rule, with no tolerance."""
    is_per_cu = None not in (base["occupancy"]["waves_per_cu"], head["occupancy"]["waves_per_cu"])
    unit = "waves_per_cu" if is_per_cu else "waves"
    spills = any(head["resources"][key] > base["resources"][key] for key in ("vgpr_spills", "scratch_bytes"))
    return spills or head["occupancy"][unit] < base["occupancy"][unit]


def print_row(group: str, kernels: list[Kernel]) -> None:
    def figures(path: str, key: str) -> list[tuple[int, int]]:
        return [(kernel.forecast[path][key], kernel.compiled[path][key]) for kernel in kernels]

    vgprs = figures("resources", "total_vgprs")
    shares = [
        statistics.mean(ours == truth for ours, truth in figures("occupancy", "waves")),
        statistics.mean(bool(ours) == bool(truth) for ours, truth in figures("resources", "vgpr_spills")),
        statistics.mean(ours == truth for ours, truth in vgprs),
        statistics.mean(abs(ours - truth) / max(truth, 8) for ours, truth in vgprs),
    ]
    print(f"| {group} | {len(kernels)} | " + " | ".join(f"{share:.1%}" for share in shares) + " |")


def print_gate(kernels: list[Kernel]) -> None:
    builds: dict[tuple[str, str], list[Kernel]] = defaultdict(list)
    for kernel in kernels:
        builds[kernel.compiled["name"], json.dumps(kernel.compiled["target"])].append(kernel)
    pairs = [pair for same in builds.values() for pair in itertools.permutations(same, 2)]
    counts = Counter((regresses(a.compiled, b.compiled), regresses(a.forecast, b.forecast)) for a, b in pairs)
    print(f"\n{len(pairs)} ordered pairs of builds")
    print(f"wrongly green: {counts[True, False]} of {counts[True, False] + counts[True, True]} regressions")
    print(f"wrongly red: {counts[False, True]} of {counts[False, True] + counts[False, False]} others")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--builds", default="*", help="a pattern for the builds' folders")
    parser.add_argument("--mir", default="pre-ra.mir")
    parser.add_argument("--binary", default="final.hsaco")
    parser.add_argument("--wavegauge", default="target/release/wavegauge")
    args = parser.parse_args()
    folders = [folder for folder in sorted(args.folder.glob(args.builds)) if (folder / args.mir).exists()]
    kernels = [kernel for folder in folders for kernel in read_build(folder, args)]
    print("| Builds | Kernels | Occupancy right | Spills or not | VGPRs exact | Mean VGPR error |")
    print("|---|---|---|---|---|---|")
    for group, members in itertools.groupby(kernels, lambda kernel: kernel.group):
        print_row(group, list(members))
    print_row("all", kernels)
    print_gate(kernels)


if __name__ == "__main__":
    main()
