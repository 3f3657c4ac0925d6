#!/usr/bin/env python3
"""Compile every unallocated MIR file under a folder with our own checks on, and have llc verify the result.

Files are *.mir or *.mir.zst. Those that llc cannot read as they come are held to our own checks only.
"""

import argparse
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def llc_complaint(llc: str, mir: str) -> str | None:
    # LLVM 22 prints these two but does not parse them.
    mir = re.sub(r",? mmra !\d+", "", re.sub(r"(implicit[a-z -]* \$vcc)_lo", r"\1", mir))
    cpu = re.search(r'"target-cpu"="([^"]+)"', mir)
    command = [llc, "-x", "mir", "-run-pass=none", "-verify-machineinstrs", "-filetype=null"]
    run = subprocess.run(command + ([f"-mcpu={cpu[1]}"] if cpu else []), input=mir, capture_output=True, text=True)
    if run.returncode == 0:
        return None
    return run.stderr[max(run.stderr.find("*** Bad machine code"), 0) :][:600]


def verify(path: Path, wavegauge: str, llc: str) -> str:
    """'both', 'ours', or what is wrong."""
    mir = subprocess.run(["zstd", "-dcf", path], capture_output=True, text=True, check=True).stdout
    environment = os.environ | {"WAVEGAUGE_VERIFY": "1"}
    run = subprocess.run([wavegauge, "opt", "-"], input=mir, env=environment, capture_output=True, text=True)
    if run.returncode != 0:
        return f"{path}: {run.stderr[:600]}"
    complaint = llc_complaint(llc, run.stdout)
    if complaint is None:
        return "both"
    return "ours" if llc_complaint(llc, mir) else f"{path}: {complaint}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--wavegauge", default="target/release/wavegauge")
    parser.add_argument("--llc", default="llc-22")
    args = parser.parse_args()
    files = [path for path in sorted(args.folder.rglob("*.mir*")) if not path.name.startswith("post-ra")]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        outcomes = list(pool.map(lambda path: verify(path, args.wavegauge, args.llc), files))
    faults = [outcome for outcome in outcomes if outcome not in ("both", "ours")]
    print(*faults, sep="\n")
    print(f"{len(files)} files: {outcomes.count('both')} verified by us and llc, {outcomes.count('ours')} by us alone, {len(faults)} wrong")
    return 1 if faults or not files else 0


if __name__ == "__main__":
    sys.exit(main())
