#!/usr/bin/env python3
"""Runs an instrumented wavegauge on kernels of ours, for tools/dist.sh. What it never runs is optimised for size."""

import argparse
import subprocess
import tempfile
import zipfile
from pathlib import Path

from kernels import EXAMPLES, STAGES, build, kernel

TARGETS = ["gfx942", "gfx1100", "gfx90a", "gfx900", "gfx1201", "gfx1030"]
KERNELS = 6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wavegauge")
    wavegauge = parser.parse_args().wavegauge

    def run(*arguments: Path | str) -> None:
        done = subprocess.run([wavegauge, *arguments], capture_output=True, text=True)
        # Any verdict will do.
        if done.returncode not in (0, 1, 3):
            raise SystemExit(f"{arguments}: {done.stderr}")

    with tempfile.TemporaryDirectory() as scratch:
        for stage in STAGES:
            folder = Path(scratch, stage)
            folder.mkdir()
            for place, target in enumerate(TARGETS if stage in ("pre-ra", "binary") else TARGETS[:2]):
                first = 3 * KERNELS * place + KERNELS
                source = "".join(map(kernel, range(first, first + KERNELS)))
                lines = ["-gline-tables-only"] if place % 2 else []
                file = build(source, folder / target, target, stage, *lines)
                run("analyze", file, "--format", "json")
                run("analyze", file, "--passes", "none")
            archive = folder.with_suffix(".zip")
            with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as members:
                for file in folder.iterdir():
                    members.write(file, file.name)
            run("compare", folder, archive, "--format", "json")
    examples = EXAMPLES.parent
    for format in ["text", "markdown", "sarif"]:
        run("compare", examples / "before", examples / "after", "--format", format)
    run("analyze", examples.parent / "tests/binaries/host.o")
    run("advise", examples / "after/sgemm.mir")
    run("explain", examples / "after/sgemm.mir")
    run("disassemble", examples / "binaries/after/fir.hsaco")


if __name__ == "__main__":
    main()
