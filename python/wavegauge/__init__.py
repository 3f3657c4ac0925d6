"""wavegauge's commands as functions. Keywords are flags: `dynamic_lds=4096` is `--dynamic-lds 4096`."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from . import _command
from ._command import Error
from ._kernels import CompiledKernel, write_kernel

__all__ = ["CompiledKernel", "Error", "advise", "analyze", "analyze_all", "compare"]

Source = str | os.PathLike[str] | CompiledKernel


def analyze(source: Source, **flags: object) -> dict[str, Any]:
    """The report on a file of one module and target, or on a compiled Triton kernel."""
    reports = analyze_all(source, **flags)
    if len(reports) != 1:
        raise Error(f"there are {len(reports)} modules and targets: give target=, or call analyze_all", 2)
    return reports[0]


def analyze_all(source: Source, **flags: object) -> list[dict[str, Any]]:
    """A report for each module and target of a file, folder or archive. Code that cannot be read is an error."""
    with _as_path(source) as path:
        return _command.run("analyze", [path], flags)


def compare(before: Source | None = None, after: Source | None = None, **flags: object) -> dict[str, Any]:
    """Compares two builds, or with none, two commits on a server. A regression is no error: look at `verdict`."""
    if before is None and after is None:
        return _command.run("compare", [], flags, verdicts=True)[0]
    if before is None or after is None:
        raise Error("give both builds, or neither", 2)
    with _as_path(before) as old, _as_path(after) as new:
        return _command.run("compare", [old, new], flags, verdicts=True)[0]


def advise(source: Source, **flags: object) -> dict[str, Any]:
    """What to change so that a kernel gets more waves or fewer spills. For Triton, see `wavegauge.triton.advise`."""
    with _as_path(source) as path:
        return _command.run("advise", [path], flags)[0]


@contextmanager
def _as_path(source: Source) -> Iterator[str]:
    if isinstance(source, (str, os.PathLike)):
        yield os.fspath(source)
        return
    with tempfile.TemporaryDirectory(prefix="wavegauge-") as folder:
        yield write_kernel(source.metadata_group, folder)
