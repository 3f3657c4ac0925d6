"""Records the kernels that Triton compiles, advises on them, and keeps an autotuner from timing those that spill."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeVar

from triton.compiler.errors import CompilationError

from . import CompiledKernel, analyze
from ._advice import advise
from ._record import record

__all__ = ["advise", "fault", "prune", "record"]

Autotuner = TypeVar("Autotuner")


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
