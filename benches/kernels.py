"""Libraries of our own kernels, as large as a benchmark wants. CLANG names the compiler, by default clang-22."""

import os
import subprocess
from pathlib import Path

HERE = Path(__file__).parent
EXAMPLES = HERE.parent / "examples/kernels"
STAGES = {
    "ssa": ["-S", "-mllvm", "-stop-after=finalize-isel"],
    "pre-ra": ["-S", "-mllvm", "-stop-before=machine-scheduler"],
    "post-ra": ["-S", "-mllvm", "-stop-after=stack-frame-layout"],
    "assembly": ["-S"],
    "binary": ["-c"],
}


def kernel(number: int) -> str:
    """No two are alike within the first hundred."""
    size = number // 6 % 17 + 1
    name = f"kernel_{number}"
    kinds: list[tuple[Path, dict[str, object]]] = [
        (EXAMPLES / "sgemm.hip", {"sgemm": name, "ROWS": size % 6 + 3, "COLS": size // 6 * 2 + 4}),
        (EXAMPLES / "nbody.hip", {"nbody": name, "Body": f"Body{number}", "BODIES": size + 2}),
        (EXAMPLES / "fir.hip", {"fir": name, "TAPS": 2 * size + 8, "WAVES": 8}),
    ]
    for kind in range(3):
        names = {"NAME": name, "curve": f"curve_{number}"}
        kinds.append((HERE / "kernels.hip", {**names, "KIND": kind, "SIZE": size % 15 + 1}))
    file, macros = kinds[number % 6]
    defined = "".join(f"#define {macro} {value}\n" for macro, value in macros.items())
    return defined + file.read_text() + "".join(f"#undef {macro}\n" for macro in macros)


def build(source: str, output: Path, target: str, stage: str, *flags: str) -> Path:
    hip = ["-x", "hip", f"--offload-arch={target}", "--cuda-device-only", "--no-gpu-bundle-output", "-fuse-cuid=none"]
    command = [os.environ.get("CLANG", "clang-22"), *hip, "-O3", "-nogpuinc", "-nogpulib", f"-I{EXAMPLES}"]
    subprocess.run([*command, *STAGES[stage], *flags, "-o", output, "-"], input=source.encode(), check=True)
    return output
