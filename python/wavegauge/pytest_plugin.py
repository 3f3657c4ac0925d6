"""`pytest --wavegauge-record FOLDER` saves the Triton kernels that the tests compile."""

from __future__ import annotations

from contextlib import ExitStack

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--wavegauge-record", metavar="FOLDER", help="save compiled Triton kernels for `wavegauge submit`")


def pytest_configure(config: pytest.Config) -> None:
    folder = config.getoption("wavegauge_record")
    if folder:
        # Runs that do not ask for it need no Triton.
        from .triton import record

        is_worker = hasattr(config, "workerinput")
        stack = ExitStack()
        stack.enter_context(record(folder, append=is_worker))
        config.add_cleanup(stack.close)
        # pytest-xdist's first process only clears the folder. Its workers record, each with the usual cache.
        if config.getoption("dist", "no") != "no" and not is_worker:
            stack.close()
