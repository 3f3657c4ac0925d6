#!/usr/bin/env python3
"""Time the default pipeline on one long function, and on one with ten times its instructions.

Times are CPU seconds: the medians of runs that take turns, so that a change in the machine's load falls on both.
"""

import argparse
import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

from analyzer import cpu_seconds

SUMS = 128
LOOP = 16


def running_sums(instructions: int, in_loops: bool) -> Iterator[str]:
    """MIR in which each sum in turn takes in its neighbour, so that all stay live and some spill."""
    yield "---\nname: sums\ntracksRegLiveness: true\nbody: |\n  bb.0:\n    liveins: $vgpr0"
    yield "    %0:vgpr_32 = COPY $vgpr0"
    for value in range(1, instructions):
        loop, place = divmod(value - SUMS, LOOP)
        is_looping = in_loops and loop >= 0
        if is_looping and place == 0:
            yield f"  bb.{loop + 1}:"
        yield f"    %{value}:vgpr_32 = V_ADD_U32_e32 %{max(value - SUMS, 0)}, %{value - 1}, implicit $exec"
        if is_looping and place == LOOP - 1:
            yield f"    DS_WRITE_B32_gfx9 %0, %{value}, 0, 0, implicit $exec"
            yield f"    S_CBRANCH_EXECNZ %bb.{loop + 1}, implicit $exec"
    if in_loops:
        yield f"  bb.{(instructions - SUMS) // LOOP + 1}:"
    yield f"    DS_WRITE_B32_gfx9 %0, %{instructions - 1}, 0, 0, implicit $exec"
    yield "    S_ENDPGM 0\n...\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=7)
    parser.add_argument("--wavegauge", default="target/release/wavegauge")
    args = parser.parse_args()
    for shape, in_loops in [("one block", False), (f"loops of {LOOP}", True)]:
        with tempfile.TemporaryDirectory() as folder:
            times: dict[Path, list[float]] = {}
            for instructions in [32_000, 320_000]:
                path = Path(folder, f"{instructions}.mir")
                path.write_text("\n".join(running_sums(instructions, in_loops)))
                times[path] = []
            for path in list(times) * args.runs:
                seconds = cpu_seconds([args.wavegauge, "analyze", str(path), "--target", "gfx942"], 1)
                if seconds is None:
                    raise SystemExit(f"wavegauge cannot analyse {shape}, {path.stem} instructions")
                times[path].append(seconds)
        short, long = map(statistics.median, times.values())
        print(f"{shape}: {short:.3f} s, then {long:.3f} s: {long / short:.1f} times")


if __name__ == "__main__":
    main()
