"""Large kernels that other kernels call by name.

Numba copies a callee into each of its callers, and optimises it again there. For a large kernel, deep
among the calls, that would add half again to a first run, and be repeated for each kind of run.
"""

from functools import cached_property
from typing import Any, cast

import llvmlite.binding
import numba
import numpy as np

from bidwell.jit.kernels import Function, kernel
from bidwell.jit.records import numba_type


def subroutine(function: Function) -> Function:
    """A `kernel` compiled once for all its callers. It takes records and numbers, and cannot raise."""
    return cast(Function, _Subroutine(function))


class _Subroutine:
    def __init__(self, function: Any) -> None:
        self._function = function
        self._kernel = kernel(function, no_cfunc_wrapper=False)

    def __call__(self, *arguments: Any) -> Any:
        return self._kernel(*arguments)

    def link(self) -> Any:
        """Compile or load it, and make its name known. The cache does this before it loads a caller."""
        return self._numba_type_

    @cached_property
    def _numba_type_(self) -> Any:
        """Numba asks for this when it compiles a caller."""
        *arguments, result = map(_type_of, self._function.__annotations__.values())
        compiled = self._kernel.get_compile_result(result(*arguments))
        name = f"{self._function.__module__}:{self._function.__name__}"
        llvmlite.binding.add_symbol(name, numba.types.CompileResultWAP(compiled).__wrapper_address__())
        return numba.types.ExternalFunction(name, compiled.signature)


def _type_of(hint: Any) -> Any:
    return numba.void if hint is None else numba_type(np.dtype(getattr(hint, "layout", hint)))
