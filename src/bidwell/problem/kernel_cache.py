"""Keeping compiled code on disk.

Numba's cache notices edits to a function's own file but not to its callees, so the cache folder is
named after a hash of all the source that a kernel can call.
"""

import hashlib
import logging
import os
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core import caching, dispatcher, event, runtime

_PACKAGE = Path(__file__).parent.parent
_SHARED_LAYERS = ("problem", "oracles", "strategies")

# Numba names compiled code after a per-process number for each record type. Two strategies cached
# by different processes could then share a name and run each other's code; a layout's hash cannot.
numba.types.Record.mangling_args = property(
    lambda record: ("Record" + hashlib.sha256(record.name.encode()).hexdigest()[:16], ())
)


def keep_on_disk(function: Any) -> None:
    if folder := _cache_folder(function.py_func.__module__.split(".")[1]):
        users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, folder
        try:
            function._cache = _QuickCache(function.py_func)
        finally:
            numba.config.CACHE_DIR = users_folder


class _QuickCache(caching.FunctionCache):  # type: ignore[misc]
    """Loads code without setting up the whole compiler first, which would take a third of a short run."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        runtime.rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


@cache
def _cache_folder(layer: str) -> str:
    """Where to cache the kernels of one layer of the package; empty if it cannot be written."""
    digest = hashlib.sha256()
    for name in sorted({*_SHARED_LAYERS, layer}):
        for source in sorted((_PACKAGE / name).rglob("*.py")):
            digest.update(source.read_bytes())
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("bidwell")
    folder = Path(root, digest.hexdigest()[:16])
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return ""
    return str(folder)


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Says once why a first run is slow."""

    said = False

    def on_start(self, compiling: Any) -> None:
        function = compiling.data["dispatcher"]
        # A call back into Python is set up in every run, and quickly.
        module = function.py_func.__module__ if isinstance(function, dispatcher.Dispatcher) else None
        if (module or "").startswith("bidwell.") and not self.said:
            self.said = True
            logging.getLogger("bidwell").warning(
                "Compiling Bidwell's kernels for this kind of run; later ones reuse them."
            )

    def on_end(self, compiling: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
