"""Compiling functions with Numba, and keeping the compiled code on disk.

Numba's cache notices edits to a function's own file but not to its callees, so the cache folder is
named after a hash of all the source that a kernel can call.
"""

import hashlib
import logging
import os
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
import platformdirs
from numba.core import event
from numba.extending import register_jitable
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
# An unsigned index, which spares Numba its check for a negative one.
Index: TypeAlias = np.uint64
# One element of a NumPy record array. Kernels read and write its fields in place.
Record: TypeAlias = Any
# A record array of length one, which is how Python hands a record to a kernel cheaply.
Records: TypeAlias = Any
Function = TypeVar("Function", bound=Callable[..., Any])

OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
# Left unset, these would pass from a step to all that it calls.
OPTIONS |= {"forceinline": False, "fastmath": False, "_nrt": True}
# Without Numba's runtime a step cannot make arrays, and does not count references to those it is given.
INLINED = OPTIONS | {"forceinline": True, "_nrt": False}
_PACKAGE = Path(__file__).parent.parent
_SHARED_LAYERS = ("problem", "oracles", "strategies")

# Numba names compiled code after a per-process number for each record type. Two strategies cached
# by different processes could then share a name and run each other's code; a layout's hash cannot.
numba.types.Record.mangling_args = property(
    lambda record: ("Record" + hashlib.sha256(record.name.encode()).hexdigest()[:16], ())
)


def fields(**kinds: Any) -> np.dtype[Any]:
    """A record layout. A kind is a type, another layout, or `(kind, length)` for an array."""
    # As in a recarray, plain Python can then read the fields as attributes.
    return np.dtype((np.record, np.dtype(list(kinds.items()), align=True)))


def new_state(layout: np.dtype[Any], **values: Any) -> Records:
    """A record of zeros, apart from the given fields."""
    records = np.zeros(1, layout)
    for name, value in values.items():
        records[name] = value
    return records


def kernel(function: Function, nogil: bool = True) -> Function:
    """Compile a function that Python calls, and cache it on disk."""
    folder = _cache_folder(function.__module__.split(".")[1])
    users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, folder
    try:
        return cast(Function, numba.njit(cache=bool(folder), nogil=nogil, **OPTIONS)(function))
    finally:
        numba.config.CACHE_DIR = users_folder


def brief_kernel(function: Function) -> Function:
    """A `kernel` so short that letting other threads run would take longer than it does."""
    return kernel(function, nogil=False)


def step(function: Function) -> Function:
    """Let kernels call a function. It is compiled into them, and stays plain Python for Python."""
    return cast(Function, register_jitable(**OPTIONS)(function))


def hot_step(function: Function) -> Function:
    """A `step` that runs for every auction, and is inlined into its caller."""
    return cast(Function, register_jitable(**INLINED)(function))


def sum_step(function: Function) -> Function:
    """A `hot_step` that may add up in any order, and so in vector registers."""
    return cast(Function, register_jitable(**INLINED | {"fastmath": {"reassoc", "nsz"}})(function))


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
        if not self.said and compiling.data["dispatcher"].py_func.__module__.startswith("bidwell."):
            self.said = True
            logging.getLogger("bidwell").warning(
                "Compiling Bidwell's kernels for this kind of run; later ones reuse them."
            )

    def on_end(self, compiling: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
