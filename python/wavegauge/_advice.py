"""Compiles a Triton kernel again under other options, with Triton itself."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import triton
from triton import knobs

from . import analyze, compare

MOST_WORK_ITEMS = 1024
MATRIX_SHAPES = (16, 32)


def advise(kernel: Any) -> dict[str, Any]:
    """The options that give a compiled kernel fewer spills or more waves, best first. It needs no GPU.

    Each of `options` is one change, with the measured figures of the kernel that Triton makes of it, and in `harm`,
    what got worse in its code. `rejected` has the changes that did not help or did not compile.
    """
    function = _function(kernel)
    figures = _figures(function)
    metadata = kernel.metadata._asdict()
    options, rejected = [], []
    for change in _changes(metadata, function):
        trial: dict[str, Any] = {"change": change}
        try:
            built = _compile(kernel, {**metadata, **change})
        except (RuntimeError, triton.TritonError) as error:
            rejected.append({**trial, "error": str(error)})
            continue
        trial.update(_figures(_function(built)))
        if _helps(trial, figures):
            rows = compare(kernel, built)["kernels"]
            options.append({**trial, "harm": [harm for row in rows for harm in row.get("harm", [])]})
        else:
            rejected.append(trial)
    options.sort(key=lambda option: (option["vgpr_spills"], len(option["harm"]), -option["waves_per_cu"]))
    return {"name": function["name"], **figures, "options": options, "rejected": rejected}


def _compile(kernel: Any, options: Mapping[str, Any]) -> Any:
    # A trial is no kernel of the program's, so a recording must not see it.
    listener, knobs.compilation.listener = knobs.compilation.listener, None
    try:
        # Triton's cache keeps the options as JSON, and its key for them wants the tuples back.
        options = {name: _as_tuples(value) for name, value in options.items()}
        return triton.compile(kernel.src, target=kernel.metadata.target, options=options)
    finally:
        knobs.compilation.listener = listener


def _as_tuples(value: object) -> object:
    return tuple(map(_as_tuples, value)) if isinstance(value, list) else value


def _function(kernel: Any) -> dict[str, Any]:
    functions: list[dict[str, Any]] = analyze(kernel)["functions"]
    return next(each for each in functions if each["kind"] == "kernel")


def _figures(function: Mapping[str, Any]) -> dict[str, Any]:
    resources, occupancy = function["resources"], function["occupancy"] or {}
    return {
        "waves": occupancy.get("waves", 0),
        "waves_per_cu": occupancy.get("waves_per_cu", 0),
        "total_vgprs": resources["total_vgprs"],
        "vgpr_spills": resources["vgpr_spills"],
        "scratch_bytes": resources["scratch_bytes"],
        "lds_bytes": resources["lds_bytes"] + resources["dynamic_lds_bytes"],
        "basis": function["basis"],
    }


def _changes(metadata: Mapping[str, Any], function: Mapping[str, Any]) -> Iterator[dict[str, int]]:
    """Each option's neighbours."""
    warps, stages, waves = metadata["num_warps"], metadata["num_stages"], metadata["waves_per_eu"]
    for other in (warps * 2, warps // 2):
        if 0 < other * metadata["warp_size"] <= MOST_WORK_ITEMS:
            yield {"num_warps": other}
    if function["loops"]:
        for other in range(stages - 1, 0, -1):
            yield {"num_stages": other}
    if waves:
        yield {"waves_per_eu": 0}
    if function["resources"]["vgpr_spills"]:
        if waves > 1:
            yield {"waves_per_eu": waves - 1}
    elif level := (function["occupancy"] or {}).get("next_level"):
        yield {"waves_per_eu": level["waves"]}
    if function["mix"] and function["mix"]["all"]["matrix"]:
        for shape in MATRIX_SHAPES:
            if shape != metadata["matrix_instr_nonkdim"]:
                yield {"matrix_instr_nonkdim": shape}


def _helps(trial: Mapping[str, Any], own: Mapping[str, Any]) -> bool:
    if trial["waves_per_cu"] == 0 or own["waves_per_cu"] == 0:
        return bool(trial["waves_per_cu"])
    return (trial["vgpr_spills"], -trial["waves_per_cu"]) < (own["vgpr_spills"], -own["waves_per_cu"])
