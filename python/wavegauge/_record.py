"""Makes a folder hold the entries of Triton's cache that a program uses. `wavegauge submit` names them."""

from __future__ import annotations

import json
import os
import re
import shutil
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from triton import knobs
from triton.runtime.cache import FileCacheManager

# An entry's folder, and that of a recording which has a manifest.
ENTRY = re.compile(r"[A-Z2-7]{52}|triton-[0-9a-f]{20}")


@contextmanager
def record(folder: str | os.PathLike[str], *, append: bool = False) -> Iterator[Path]:
    """Saves each AMD kernel that is compiled or loaded from Triton's cache meanwhile, ready for `wavegauge submit`.

    That includes the kernels of child processes, such as PyTorch Inductor's workers. An earlier recording in the
    folder is removed, unless `append` is set. A kernel that this process had compiled before is not compiled again,
    and so is not seen.
    """
    root = Path(folder).absolute()
    root.mkdir(parents=True, exist_ok=True)
    if not append:
        for entry in root.iterdir():
            if ENTRY.fullmatch(entry.name):
                shutil.rmtree(entry)
    earlier = knobs.compilation.listener

    def listen(*, src: Any, metadata_group: Mapping[str, str], **more: Any) -> None:
        _save(root, src, metadata_group)
        if earlier:
            earlier(src=src, metadata_group=metadata_group, **more)

    with _as_cache_of_children(root):
        knobs.compilation.listener = listen
        try:
            yield root
        finally:
            knobs.compilation.listener = earlier


@contextmanager
def _as_cache_of_children(root: Path) -> Iterator[None]:
    """No listener hears another process. Inductor hands this one variable even to workers that are already running."""
    own = os.path.abspath(knobs.cache.dir)
    process = os.getpid()

    class OwnCache(FileCacheManager):  # type: ignore[misc]
        """This process keeps its warm cache."""

        def __init__(self, key: str, **kind: bool) -> None:
            is_moved = not kind and knobs.cache.dir == str(root) and os.getpid() == process
            super().__init__(os.path.join(own, key) if is_moved else key, **kind)

    with knobs.cache.scope():
        knobs.cache.manager_class = knobs.cache.manager_class or OwnCache
        os.environ["TRITON_CACHE_DIR"] = str(root)
        yield


def _save(root: Path, source: Any, files: Mapping[str, str]) -> None:
    paths = {Path(name).suffix: Path(path) for name, path in files.items()}
    if ".hsaco" not in paths:
        return
    entry = root / paths[".hsaco"].parent.name
    entry.mkdir(exist_ok=True)
    for suffix in paths.keys() & {".hsaco", ".ttir"}:
        _replace(entry / paths[suffix].name, paths[suffix].read_bytes())
    launch = json.loads(paths[".json"].read_bytes())
    # A kernel that is compiled from an IR file has no function.
    if hasattr(source, "fn"):
        function = f"{source.fn.__module__}.{source.fn.__qualname__}"
        launch["wavegauge"] = {"function": function, "arguments": list(_arguments(source))}
    _replace(entry / paths[".json"].name, json.dumps(launch).encode())


def _replace(path: Path, contents: bytes) -> None:
    """At once, as other processes may be recording the same kernel."""
    fresh = path.with_name(uuid.uuid4().hex)
    fresh.write_bytes(contents)
    fresh.replace(path)


def _arguments(source: Any) -> Iterator[str]:
    """Such as `rows=*fp32:16` and `BLOCK=1024`."""

    def spell(place: tuple[int, ...], kind: object) -> str:
        if place in source.constants:
            return _constant(source.constants[place])
        if isinstance(kind, tuple):
            return "(" + ",".join(spell((*place, at), each) for at, each in enumerate(kind)) + ")"
        # Triton compiles again for arguments that are multiples of 16, and for small buffers.
        return str(kind) + "".join(f":{value}" for _, value in source.attrs.get(place, []))

    for index, name in enumerate(source.fn.arg_names):
        yield f"{name}={spell((index,), source.signature.get(name))}"


def _constant(value: object) -> str:
    value = getattr(value, "value", value)
    # Neither an address nor a line break may get into a name.
    return re.sub(r" at 0x[0-9a-f]+|\s", "", str(getattr(value, "__name__", value)))
