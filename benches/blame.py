#!/usr/bin/env python3
"""Plants regressions in a folder of LLVM IR with flags of llc, and counts how often `blame` names the flag's pass.

The head also gets a decoy: the flag of another pass, which changes the kernel's code and leaves it no worse.
"""

import argparse
import json
import random
import subprocess
from collections import Counter
from pathlib import Path
from typing import Any

PASSES = {
    "-disable-promote-alloca-to-vector": "amdgpu-promote-alloca",
    "-disable-lsr": "loop-reduce",
    "-disable-cgp": "codegenprepare",
    "-amdgpu-load-store-vectorizer=0": "load-store-vectorizer",
    "-disable-machine-licm": "early-machinelicm",
    "-disable-machine-cse": "machine-cse",
    "-disable-machine-sink": "machine-sink",
    "-disable-peephole": "peephole-opt",
    "-amdgpu-opt-vgpr-liverange=0": "si-opt-vgpr-liverange",
    "-join-liveintervals=0": "register-coalescer",
    "-amdgpu-sched-strategy=max-ilp": "machine-scheduler",
    "-enable-misched=0": "machine-scheduler",
    "-amdgpu-max-memory-clause=1": "si-form-memory-clauses",
    "-vgpr-regalloc=basic": "regallocbasic",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--each", type=int, default=3, help="kernels for each flag, on each side")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--llc", default="llc-22")
    parser.add_argument("--wavegauge", default="target/release/wavegauge")
    args = parser.parse_args()
    rng = random.Random(args.seed)

    def ask(*question: Path | str, base: str, head: str) -> Any:
        sides = ["--llc", args.llc, f"--base-llc-flags={base}", f"--llc-flags={head}", "--format", "json"]
        return json.loads(subprocess.run([args.wavegauge, *question, *sides], capture_output=True).stdout)

    def statuses(base: str, head: str) -> dict[tuple[str, str], str]:
        rows = ask("compare", args.folder, base=base, head=head)["kernels"]
        return {(row["module"], row["name"]): row["status"] for row in rows}

    effects = {flag: statuses("", flag) for flag in PASSES}
    counts: Counter[str] = Counter()
    for flag, culprit in PASSES.items():
        for base, head, found in [("", flag, effects[flag]), (flag, "", statuses(flag, ""))]:
            regressed = sorted(kernel for kernel, status in found.items() if status == "regressed")
            for module, name in rng.sample(regressed, min(args.each, len(regressed))):
                decoys = [it for it in PASSES if PASSES[it] != culprit and effects[it][module, name] == "changed"]
                flags = f"{head} {rng.choice(decoys or [''])}"
                answer = ask("blame", args.folder / f"{module}.ll", "--kernel", name, base=base, head=flags)
                named = [each["pass"] for each in answer["passes"]]
                # The head's pass gives a step its name.
                is_right = named[:1] == ["greedy" if base == "-vgpr-regalloc=basic" else culprit]
                outcome = "right" if is_right else "another" if named else "none" if answer["cause"] else "cured"
                counts[outcome] += 1
                if not is_right:
                    print(f"{outcome}: {name} in {module}, '{base}' to '{flags}': {named or answer['suspects']}")
    print(f"{counts.pop('cured', 0)} were cured by their decoy. Of the other {counts.total()}: {dict(counts)}")


if __name__ == "__main__":
    main()
