#!/usr/bin/env python3
"""Hold each loop's floor against the cycles that a thread trace measured for it.

A row of the CSV has repository, commit, path (of a trace's code.json), processor, loop_head_row and median_cycles.
CLONES has a clone of each repository, as OWNER/NAME.
"""

import argparse
import csv
import json
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

# The columns of code.json.
TEXT, ADDRESS, HITS = 0, 5, 6
BRANCH = re.compile(r"(s_c?branch\w*) (\S+)")
LEAST_SHARE = 0.95


def kernel_around(rows: list[Any], head: int) -> range:
    """A comment opens each kernel."""
    starts = [at for at, row in enumerate(rows) if row[TEXT].startswith(";")]
    first = max((at + 1 for at in starts if at < head), default=0)
    return range(first, min((at for at in starts if at > head), default=len(rows)))


def instructions(rows: list[Any], trace: dict[str, str]) -> tuple[list[str], int]:
    """The kernel's, with labels for its branches, and the place of the loop's head among them."""
    head = int(trace["loop_head_row"])
    # An older trace has no addresses to follow a branch by. Its loop is what ran as often as the head.
    if rows[head + 1][ADDRESS] - rows[head][ADDRESS] < 4:
        body = [row[TEXT] for row in rows if row[HITS] == rows[head][HITS] and not BRANCH.match(row[TEXT])]
        return [".Lhead:", *body, "s_cbranch_scc1 .Lhead"], 0
    span = kernel_around(rows, head)
    known = {rows[at][ADDRESS] for at in span}
    lines = []
    for at in span:
        text, address = rows[at][TEXT], rows[at][ADDRESS]
        if branch := BRANCH.match(text):
            target = address + 4 + 4 * ((int(branch[2]) ^ 0x8000) - 0x8000)
            text = f"{branch[1]} .L{target if target in known else 'end'}"
        lines.append(f".L{address}: {text}")
    return lines, head - span.start


def cycles(wavegauge: Path, rows: list[Any], trace: dict[str, str]) -> dict[str, Any] | None:
    lines, head = instructions(rows, trace)
    registers = ".amdhsa_next_free_vgpr 512\n.amdhsa_next_free_sgpr 96\n.amdhsa_accum_offset 256"
    with tempfile.NamedTemporaryFile("w", suffix=".s") as file:
        file.write(f'.amdgcn_target "amdgcn-amd-amdhsa--{trace["processor"]}"\n.type k,@function\nk:\n')
        file.write("\n".join(lines) + f"\n.Lend: s_endpgm\n.amdhsa_kernel k\n{registers}\n.end_amdhsa_kernel\n")
        file.flush()
        report = json.loads(subprocess.check_output([wavegauge, "analyze", "--format", "json", file.name]))
    around = [loop for loop in report["functions"][0]["loops"] or [] if loop["first"] <= head <= loop["last"]]
    return max(around, key=lambda loop: loop["depth"])["cycles"] if around else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv", type=Path)
    parser.add_argument("clones", type=Path)
    parser.add_argument("--wavegauge", type=Path, default=Path("target/release/wavegauge"))
    args = parser.parse_args()
    traces = list(csv.DictReader(args.csv.read_text().splitlines()))
    shares = []
    for trace in traces:
        show = ["git", "-C", args.clones / trace["repository"], "show", f"{trace['commit']}:{trace['path']}"]
        found = cycles(args.wavegauge, json.loads(subprocess.check_output(show))["code"], trace)
        if found is None:
            print(f"no loop was found in {trace['path']}")
            continue
        floor, measured = found["units"][found["bound"]], int(trace["median_cycles"])
        shares.append(floor / measured)
        print(f"{floor:6} of {measured:6} {found['bound']:6} {found['instructions']:5} {trace['path'][-80:]}")
    below = sum(share <= 1 for share in shares)
    low, median, high = statistics.quantiles(shares)
    print(f"The floor holds for {below} of {len(traces)} loops.")
    print(f"As a share of the measured cycles, its quartiles are {low:.0%}, {median:.0%} and {high:.0%}.")
    print(f"The highest is {max(shares):.0%}.")
    sys.exit(below < LEAST_SHARE * len(traces))


if __name__ == "__main__":
    main()
