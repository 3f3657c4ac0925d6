#!/usr/bin/env python3
"""Count the default gate's verdicts on slowing and on harmless edits to Triton kernels. Needs Triton, and no GPU.

The edits are model-labelled, by what they do to the code. None was timed.
"""

import argparse
import json
import os
import shutil
import subprocess
from collections import Counter
from pathlib import Path
from typing import Any

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

TARGETS = [GPUTarget("hip", "gfx942", 64), GPUTarget("hip", "gfx1100", 32)]


@triton.jit
def matmul(a: tl.tensor, b: tl.tensor, out: tl.tensor, n: tl.tensor, step: tl.tensor, EDIT: tl.constexpr) -> None:
    WIDTH: tl.constexpr = 64 if EDIT == "smaller tile" else 128
    row_block, column_block = tl.program_id(0), tl.program_id(1)
    if EDIT == "grouped blocks":
        row_block, column_block = row_block // 8 * 8 + column_block % 8, column_block // 8 * 8 + row_block % 8
    rows, columns = row_block * 128 + tl.arange(0, 128), column_block * WIDTH + tl.arange(0, WIDTH)
    depth = tl.arange(0, 32)
    left = a + rows[:, None] * n + depth[None, :]
    right = b + depth[:, None] * n + columns[None, :] * (step if EDIT == "unknown stride" else 1)
    total = tl.zeros((128, WIDTH), tl.float32)
    if EDIT == "while loop":
        done = 0
        while done < n:
            total += tl.dot(tl.load(left + done), tl.load(right + done * n))
            done += 32
    else:
        for start in range(0, n, 32):
            x, y = tl.load(left + start), tl.load(right + start * n)
            if EDIT == "fp32 product":
                total += tl.dot(x.to(tl.float32), y.to(tl.float32), input_precision="ieee")
            else:
                total += tl.dot(x, y)
    if EDIT == "bias":
        total += tl.load(b + columns)[None, :]
    if EDIT == "silu":
        total *= tl.sigmoid(total)
    tl.store(out + rows[:, None] * n + columns[None, :], total)


@triton.jit
def attention(a: tl.tensor, b: tl.tensor, out: tl.tensor, n: tl.tensor, step: tl.tensor, EDIT: tl.constexpr) -> None:
    rows, keys, width = tl.program_id(0) * 128 + tl.arange(0, 128), tl.arange(0, 32), tl.arange(0, 64)
    query = tl.load(out + rows[:, None] * 64 + width[None, :])
    if EDIT == "scaled query":
        query = (query * 0.18).to(tl.float16)
    top, mass = tl.full((128,), -1e30, tl.float32), tl.zeros((128,), tl.float32)
    total = tl.zeros((128, 64), tl.float32)
    for start in range(0, n, 32):
        scores = tl.dot(query, tl.load(a + (start + keys[None, :]) * 64 + width[:, None]))
        higher = tl.maximum(top, tl.max(scores, 1))
        weights, shrink = tl.exp2(scores - higher[:, None]), tl.exp2(top - higher)
        if EDIT == "division in the loop":
            weights = tl.div_rn(weights, 1.0 + tl.abs(scores))
        top, mass = higher, mass * shrink + tl.sum(weights, 1)
        values = tl.load(b + (start + keys[:, None]) * 64 + width[None, :])
        total = tl.dot(weights.to(tl.float16), values, total * shrink[:, None])
    if EDIT == "log-sum-exp":
        tl.store(a + rows, top + tl.log2(mass))
    tl.store(out + rows[:, None] * 64 + width[None, :], total / mass[:, None])


@triton.jit
def norm(a: tl.tensor, b: tl.tensor, out: tl.tensor, n: tl.tensor, step: tl.tensor, EDIT: tl.constexpr) -> None:
    BLOCK: tl.constexpr = 4096 if EDIT == "larger block" else 2048
    row, at = tl.program_id(0) * n, tl.arange(0, BLOCK)
    squares = tl.zeros((BLOCK,), tl.float64 if EDIT == "fp64 sums" else tl.float32)
    for start in tl.range(0, n, BLOCK, loop_unroll_factor=2 if EDIT == "unrolled" else 1):
        column = (start + at) % step if EDIT == "wrapped index" else start + at
        x = tl.load(a + row + column).to(squares.dtype)
        squares += x * x
    scale = tl.rsqrt(tl.sum(squares, 0).to(tl.float32) / n + (1e-6 if EDIT == "other epsilon" else 1e-5))
    for start in range(0, n, BLOCK):
        if EDIT == "loads swapped":
            weight = tl.load(b + start + at)
            value = tl.load(a + row + start + at)
        else:
            value = tl.load(a + row + start + at)
            weight = tl.load(b + start + at)
        tl.store(out + row + start + at, value * scale * weight)


SLOWING = {
    matmul: ["one stage", "while loop", "unknown stride", "unaligned", "fp32 product"],
    attention: ["one stage", "division in the loop"],
    norm: ["unaligned", "fp64 sums", "wrapped index"],
}
HARMLESS = {
    matmul: ["bias", "silu", "grouped blocks", "smaller tile"],
    attention: ["log-sum-exp", "scaled query"],
    norm: ["unrolled", "larger block", "other epsilon", "loads swapped"],
}


def build(folder: Path, kernel: Any, target: Any, edit: str) -> Path:
    place = folder / f"{kernel.__name__}-{target.arch}-{edit.replace(' ', '-')}"
    if not place.exists():
        types = {"a": "*fp16", "b": "*fp16", "out": "*fp16", "n": "i32", "step": "i32", "EDIT": "constexpr"}
        aligned = {(index,): [["tt.divisibility", 16]] for index in range(3 if edit == "unaligned" else 4)}
        source = ASTSource(kernel, types, {"EDIT": edit}, aligned)
        options = {"num_warps": 256 // target.warp_size, "num_stages": 1 if edit == "one stage" else 2}
        built = triton.compile(source, target=target, options=options)
        place.mkdir()
        for suffix in ["hsaco", "json"]:
            shutil.copy(built.metadata_group[f"{kernel.__name__}.{suffix}"], place / f"kernel.{suffix}")
    return place


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the builds are kept")
    parser.add_argument("--wavegauge", type=Path, default=Path("target/release/wavegauge"))
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    os.environ["TRITON_CACHE_DIR"] = str(args.folder / "cache")
    verdicts: Counter[str] = Counter()
    for target in TARGETS:
        for kind, edits in [("slowing", SLOWING), ("harmless", HARMLESS)]:
            for kernel, edit in [(kernel, edit) for kernel, names in edits.items() for edit in names]:
                sides = [build(args.folder, kernel, target, each) for each in ["plain", edit]]
                done = subprocess.run([args.wavegauge, "compare", "--format", "json", *sides], stdout=subprocess.PIPE)
                answer = json.loads(done.stdout)
                causes = " ".join(cause for row in answer["kernels"] for cause in row["causes"])
                print(f"{target.arch:8} {kind:9} {kernel.__name__:10} {edit:21} {answer['verdict']:11} {causes}")
                verdicts[f"{target.arch}, {kind}: {answer['verdict']}"] += 1
    for outcome, count in sorted(verdicts.items()):
        print(outcome, count)


if __name__ == "__main__":
    main()
