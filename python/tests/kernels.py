"""A Triton kernel for the tests. Run as a script, it records one configuration: kernels.py FOLDER BLOCK."""

import sys

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

TARGET = GPUTarget("hip", "gfx942", 64)


@triton.jit
def softmax(rows, out, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    row = tl.load(rows + at)
    powers = tl.exp(row - tl.max(row, 0))
    tl.store(out + at, powers / tl.sum(powers, 0))


def compile_softmax(block, num_warps=4, **options):
    source = ASTSource(softmax, {"rows": "*fp32", "out": "*fp32", "BLOCK": "constexpr"}, {"BLOCK": block})
    return triton.compile(source, target=TARGET, options={"num_warps": num_warps, **options})


if __name__ == "__main__":
    from wavegauge.triton import record

    with record(sys.argv[1]):
        compile_softmax(int(sys.argv[2]))
