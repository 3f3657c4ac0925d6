"""Compiles a half-precision GEMM in two configurations with Triton, ahead of time and with no GPU."""

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


@triton.jit
def gemm(a: tl.tensor, b: tl.tensor, c: tl.tensor, n: tl.int32, depth: tl.int32, TILE: tl.constexpr) -> None:
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)
    cols = tl.program_id(1) * TILE + tl.arange(0, TILE)
    steps = tl.arange(0, 32)
    total = tl.zeros((TILE, TILE), tl.float32)
    for k in range(0, depth, 32):
        left = tl.load(a + rows[:, None] * depth + (k + steps)[None, :])
        right = tl.load(b + (k + steps)[:, None] * n + cols[None, :])
        total = tl.dot(left, right, total)
    tl.store(c + rows[:, None] * n + cols[None, :], total)


SIGNATURE: dict[str, str] = {"a": "*fp16", "b": "*fp16", "c": "*fp32", "n": "i32", "depth": "i32", "TILE": "constexpr"}

for tile in (32, 64):
    triton.compile(ASTSource(gemm, SIGNATURE, {"TILE": tile}), target=GPUTarget("hip", "gfx942", 64))
