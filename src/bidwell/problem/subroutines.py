"""Large kernels that other kernels call by name.

Numba copies a callee into each of its callers, and optimises it again there. For a large kernel, deep
among the calls, that would add half again to a first run, and be repeated for each kind of run.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import llvmlite.binding
import numba
import numpy as np

from bidwell.problem.kernels import kernel


class Subroutine:
    """A `kernel` that returns nothing and raises nothing. `link` it before any kernel that calls it runs."""

    def __init__(self, function: Callable[..., None], kinds: tuple[Any, ...]) -> None:
        self.name, self.kinds = f"{function.__module__}.{function.__name__}", kinds
        self.kernel: Any = kernel(function, no_cfunc_wrapper=False)

    def __call__(self, *arguments: Any) -> None:
        self.kernel(*arguments)

    @cached_property
    def _numba_type_(self) -> Any:
        arguments = (numba.from_dtype(np.dtype(kind)) for kind in self.kinds)
        return numba.types.ExternalFunction(self.name, numba.void(*arguments))

    @cached_property
    def address(self) -> int:
        compiled = self.kernel.get_compile_result(self._numba_type_.sig)
        return int(numba.types.CompileResultWAP(compiled).__wrapper_address__())


def subroutine(*kinds: Any) -> Callable[[Callable[..., None]], Subroutine]:
    """Make a `Subroutine` whose arguments are of these kinds: record layouts, or `float`."""
    return lambda function: Subroutine(function, kinds)


def link(*subroutines: Subroutine) -> None:
    """Compile or load each, and make its name known. One that calls another must come after it."""
    for each in subroutines:
        llvmlite.binding.add_symbol(each.name, each.address)
