"""Keeping compiled kernels on disk, in place of Numba's own cache.

That one misses edits to a kernel's callees, crashes on a damaged file, and is not read from a folder that
it cannot write. Here a folder is named after a hash of all the source that a kernel can call, and each
file opens with its checksum. Only Bidwell's kernels are touched. This uses Numba's internals, so
pyproject.toml caps its version.
"""

import hashlib
import logging
import os
import pickle
import pkgutil
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core import caching, compiler, runtime, serialize

from bidwell.problem.errors import InputError
from bidwell.problem.files import write_atomically

_PACKAGE = Path(__file__).parent.parent
_SHARED_LAYERS = ("jit", "problem", "oracles", "engine", "strategies")
_CHECKSUM_BYTES = 32


class KernelCache(caching.NullCache):  # type: ignore[misc]
    """The files of one kernel: one for each signature, processor, and version of Python and Numba."""

    def __init__(self, function: Any) -> None:
        self._module, self._name = function.__module__, function.__qualname__

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            content = self._path(signature, context.codegen()).read_bytes()
        except OSError:
            content = b""
        checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
        if checksum != hashlib.sha256(payload).digest():
            _announce_compiling()
            return None
        subroutines, compiled = pickle.loads(payload)
        for name in subroutines:
            pkgutil.resolve_name(name).link()
        # Numba would set up its whole compiler here, which takes a third of a short run.
        runtime.rtsys.initialize(context)
        return compiler.CompileResult._rebuild(context, *compiled)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        called = (function.name for function in compiled.library._final_module.functions)
        subroutines = [name for name in called if name.startswith("bidwell.")]
        payload = serialize.dumps((subroutines, compiled._reduce()))
        path = self._path(signature, compiled.codegen)
        with suppress(OSError, InputError):  # A folder that cannot be written only costs time.
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, hashlib.sha256(payload).digest() + payload)

    def _path(self, signature: Any, codegen: Any) -> Path:
        arguments, _ = numba.core.sigutils.normalize_signature(signature)
        machine = (codegen.magic_tuple(), sys.implementation.cache_tag, numba.__version__)
        digest = hashlib.sha256(repr((self._module, *map(str, arguments), machine)).encode()).hexdigest()
        return _folder(self._module.split(".")[1]) / f"{self._name}-{digest[:24]}"


@cache
def _folder(layer: str) -> Path:
    digest = hashlib.sha256()
    for name in sorted({*_SHARED_LAYERS, layer}):
        for source in sorted((_PACKAGE / name).rglob("*.py")):
            digest.update(source.read_bytes())
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("bidwell")
    return Path(root, digest.hexdigest()[:16])


@cache
def _announce_compiling() -> None:
    message = "Compiling Bidwell's kernels for this kind of run; later ones reuse them."
    logging.getLogger("bidwell").warning(message)
