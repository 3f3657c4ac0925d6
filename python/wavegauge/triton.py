"""Records the kernels that Triton compiles, advises on them, and keeps an autotuner from timing those that spill."""

from __future__ import annotations

import json
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from triton import knobs
from triton.compiler.errors import CompilationError

from . import CompiledKernel, analyze
from ._advice import advise
from ._kernels import CODE_OBJECT, LAUNCH_FILE, write_kernel
from ._names import digest, module_name

__all__ = ["advise", "fault", "prune", "record"]

Autotuner = TypeVar("Autotuner")
MANIFEST = "wavegauge-manifest.json"


@contextmanager
def record(folder: str | os.PathLike[str], *, append: bool = False) -> Iterator[Path]:
    """Saves each AMD kernel that is compiled or loaded from Triton's cache meanwhile, ready for `wavegauge submit`.

    An earlier recording in the folder is removed, unless `append` is set. A kernel that this process had
    compiled before is not compiled again, and so is not seen.
    """
    root = Path(folder).absolute()
    root.mkdir(parents=True, exist_ok=True)
    if not append:
        for manifest in root.glob(f"triton-*/{MANIFEST}"):
            shutil.rmtree(manifest.parent)
    earlier = knobs.compilation.listener

    def listen(*, src: Any, metadata: Mapping[str, Any], metadata_group: Mapping[str, str], **more: Any) -> None:
        if any(name.endswith(".hsaco") for name in metadata_group):
            _save(root, module_name(src, metadata), metadata, metadata_group)
        if earlier:
            earlier(src=src, metadata=metadata, metadata_group=metadata_group, **more)

    knobs.compilation.listener = listen
    try:
        yield root
    finally:
        knobs.compilation.listener = earlier


def _save(root: Path, name: str, metadata: Mapping[str, Any], files: Mapping[str, str]) -> None:
    """Each kernel has a folder that appears whole, so that processes can record side by side."""
    fresh = Path(tempfile.mkdtemp(prefix=".", dir=root))
    fresh.chmod(0o755)
    code = Path(write_kernel(files, fresh)).read_bytes()
    # Two functions of one name, or an option that names leave out, can give a name a second kernel.
    for number in range(1, 10_000):
        numbered = name if number == 1 else f"{name}#{number}"
        manifest = {"modules": [{"name": numbered, "files": [CODE_OBJECT, LAUNCH_FILE]}]}
        (fresh / MANIFEST).write_text(json.dumps(manifest), encoding="utf-8")
        place = root / f"triton-{digest(numbered + str(metadata['target'].arch))[:20]}"
        try:
            fresh.rename(place)
            return
        except OSError:
            if (place / CODE_OBJECT).read_bytes() == code:
                shutil.rmtree(fresh)
                return
    raise RuntimeError(f"too many kernels are named {name}")


def fault(kernel: CompiledKernel, *, max_spills: int = 0, min_waves: int = 1) -> str | None:
    """Why a compiled kernel is not worth timing, or None."""
    (function,) = (each for each in analyze(kernel)["functions"] if each["kind"] == "kernel")
    waves = (function["occupancy"] or {}).get("waves")
    spills = function["resources"]["vgpr_spills"] or 0
    if waves == 0:
        return "it cannot launch"
    if spills > max_spills:
        return f"it spills {spills} VGPRs"
    if waves is not None and waves < min_waves:
        return f"it has {waves} waves per SIMD"
    return None


def prune(autotuner: Autotuner, *, max_spills: int = 0, min_waves: int = 1) -> Autotuner:
    """Put over `@triton.autotune`. It drops the configurations that have a `fault`, unless all of them do."""
    tuner: Any = autotuner
    earlier = tuner.early_config_prune

    def is_fit(config: Any, arguments: Mapping[str, Any]) -> bool:
        try:
            kernel = tuner.fn.run(**{"grid": (1,), **arguments, **config.all_kwargs(), "warmup": True})
        except CompilationError:
            # The autotuner has its own rule for these.
            return True
        is_amd = any(name.endswith(".hsaco") for name in kernel.metadata_group)
        return not is_amd or fault(kernel, max_spills=max_spills, min_waves=min_waves) is None

    def choose(configs: list[Any], named: Mapping[str, Any], **keywords: Any) -> list[Any]:
        configs = earlier(configs, named, **keywords) if earlier else configs
        return [config for config in configs if is_fit(config, {**named, **keywords})] or configs

    tuner.early_config_prune = choose
    return autotuner
