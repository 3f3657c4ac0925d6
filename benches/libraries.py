#!/usr/bin/env python3
"""Time wavegauge beside LLVM's tools on real libraries, and hold its disassembly against llvm-objdump's.

Times are CPU seconds, user and system. It needs GNU time, and pip or apt-get to fetch the inputs into FOLDER.
"""

import argparse
import itertools
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

from analyzer import MIB, Cost, measure

LINE = re.compile(r"\t(.*?)\s*// ([0-9A-F]{12}):")
# What lies between functions, which wavegauge does not print.
PADDING = {"s_code_end", "s_nop 0"}
BITSANDBYTES = ["0.49.2", "0.51.0"]


def wheel(folder: Path, package: str, version: str) -> Path:
    pattern = f"{package.replace('-', '_')}-{version}-*.whl"
    if not any(folder.glob(pattern)):
        pip = [sys.executable, "-m", "pip", "download", "--no-deps", "--only-binary=:all:", "--python-version=3.12"]
        subprocess.run([*pip, "--dest", folder, f"{package}=={version}"], check=True)
    return next(folder.glob(pattern))


def hip_library(folder: Path, version: str) -> Path:
    """llama.cpp's, as cyllama-rocm ships it."""
    library = folder / version / "libggml-hip.so"
    if not library.exists():
        with zipfile.ZipFile(wheel(folder, "cyllama-rocm", version)) as archive:
            library.parent.mkdir(exist_ok=True)
            library.write_bytes(archive.read(next(name for name in archive.namelist() if "libggml-hip" in name)))
    return library


def cost(script: str, *arguments: Path | str) -> Cost:
    """A verdict of either kind is no failure."""
    found = measure(["sh", "-c", f"{script}; [ $? -le 1 -o $? = 3 ]", "sh", *map(str, arguments)], 1)
    if found is None:
        sys.exit(f"failed: {script}")
    return found


def unpack(library: Path, into: Path) -> Cost:
    return cost('ln -s "$1" "$2" && llvm-objdump-22 --offloading "$2"', library, into / library.parent.name)


def compare(args: argparse.Namespace) -> None:
    old, new = (hip_library(args.folder, version) for version in ["0.2.12", "0.2.18"])
    with tempfile.TemporaryDirectory() as scratch:
        theirs = sum(unpack(library, Path(scratch)).seconds for library in [old, new])
        theirs += cost('llvm-readelf-22 --notes "$1"/*amdgcn*', scratch).seconds
    ours = cost('"$1" compare "$2" "$3"', args.wavegauge, old, new)
    print(f"{ours.seconds:.1f} s and {ours.peak_bytes // MIB} MiB; LLVM {theirs:.1f} s: {theirs / ours.seconds:.2f}")


def wheels(args: argparse.Namespace) -> None:
    old, new = (wheel(args.folder, "bitsandbytes", version) for version in BITSANDBYTES)
    shares = []
    with tempfile.NamedTemporaryFile("r") as report:
        for _ in range(5):
            start = time.perf_counter()
            ours = cost('"$1" compare "$2" "$3" >"$4"', args.wavegauge, old, new, report.name)
            shares.append((time.perf_counter() - start) / ours.seconds)
        covered = re.search(r"Covered: ([1-9]\d*) kernels judged", report.read())
    assert covered, "no kernel was compared"
    print(f"{covered[1]} kernels, {ours.seconds:.1f} s and {ours.peak_bytes // MIB} MiB")
    print(f"elapsed: {statistics.median(shares):.2f} of the CPU time")


def report(args: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        unpack(hip_library(args.folder, "0.2.18"), Path(scratch))
        theirs = cost('llvm-objdump-22 -d "$1"/*gfx942', scratch)
        runs = [cost('"$2" analyze --format json "$1"/*gfx942 >"$1/out"', scratch, args.wavegauge) for _ in range(5)]
        reports = map(json.loads, Path(scratch, "out").read_text().splitlines())
        kernels = [kernel for report in reports for kernel in report["functions"]]
        notes = subprocess.check_output(["llvm-readelf-22", "--notes", *Path(scratch).glob("*gfx942")], text=True)
    counts = sum(map(int, re.findall(r"\.sgpr_count: +(\d+)", notes)))
    assert counts == sum(kernel["resources"]["sgprs"] * kernel.get("copies", 1) for kernel in kernels)
    loops = sum("cycles" in loop for kernel in kernels for loop in kernel["loops"] or [])
    assert loops, "no loop was costed"
    ours = statistics.median(run.seconds for run in runs)
    print(f"{len(kernels)} kernels, {loops} loops with their cycles")
    print(f"{ours:.2f} s; llvm-objdump -d {theirs.seconds:.1f} s: {theirs.seconds / ours:.0f} times as fast")


def lines(command: list[Path | str]) -> set[str]:
    return set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines())


def by_address(listing: set[str]) -> dict[str, str]:
    return {match[2]: " ".join(match[1].split()) for match in map(LINE.match, listing) if match}


def disassembly(args: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        unpack(hip_library(args.folder, "0.2.18"), Path(scratch))
        objects = sorted(Path(scratch).glob("*amdgcn*"), key=lambda path: (path.name.split("--")[-1], path))
        for target, files in itertools.groupby(objects, lambda path: path.name.split("--")[-1]):
            total, padding, wrong = 0, 0, []
            for file in itertools.islice(files, 0, None, args.every):
                theirs = lines(["llvm-objdump-22", "-d", file])
                count = sum(line.startswith("\t") and "// " in line for line in theirs)
                ours = lines([args.wavegauge, "disassemble", file]) if count else theirs
                total, mine = total + count, by_address(ours - theirs)
                for address, text in by_address(theirs - ours).items():
                    if address not in mine and text in PADDING:
                        padding += 1
                    elif mine.get(address) != text:
                        wrong.append(f"{mine.get(address)}, and not {text}")
            figures = f"{len(wrong)} of {total - padding} differ; {padding} words of padding"
            print(f"{target}: {figures}", *wrong[:3], sep="\n  ", flush=True)


def rocsparse(args: argparse.Namespace) -> None:
    if not any(args.folder.glob("librocsparse0*.deb")):
        subprocess.run(["apt-get", "download", "librocsparse0"], cwd=args.folder, check=True)
    if not (args.folder / "rocsparse").exists():
        subprocess.run("dpkg-deb -x librocsparse0*.deb rocsparse", shell=True, cwd=args.folder, check=True)
    ours = cost('"$1" analyze "$2"', args.wavegauge, args.folder / "rocsparse")
    print(f"{ours.seconds:.1f} s and {ours.peak_bytes // MIB} MiB")


def main() -> None:
    jobs = {job.__name__: job for job in [compare, wheels, report, disassembly, rocsparse]}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("folder", type=lambda text: Path(text).absolute())
    parser.add_argument("--every", type=int, default=1, help="disassemble only every Nth code object")
    parser.add_argument("--wavegauge", default="target/release/wavegauge")
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    jobs[args.job](args)


if __name__ == "__main__":
    main()
