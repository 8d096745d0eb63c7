"""Compiling functions with Numba, and the records that they keep their state in."""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from bidwell.problem.kernel_cache import keep_on_disk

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


def kernel(function: Function, **options: Any) -> Function:
    """Compile a function that Python calls, and cache it on disk."""
    dispatcher = numba.njit(**OPTIONS | {"nogil": True} | options)(function)
    keep_on_disk(dispatcher)
    return cast(Function, dispatcher)


def brief_kernel(function: Function) -> Function:
    """A `kernel` too short to let other threads run meanwhile. Like a `hot_step`, it cannot make arrays."""
    return kernel(function, nogil=False, _nrt=False)


def step(function: Function) -> Function:
    """Let kernels call a function. It is compiled into them, and stays plain Python for Python."""
    return cast(Function, register_jitable(**OPTIONS)(function))


def hot_step(function: Function) -> Function:
    """A `step` that runs for every auction, and is inlined into its caller."""
    return cast(Function, register_jitable(**INLINED)(function))


def sum_step(function: Function) -> Function:
    """A `hot_step` that may add up in any order, and so in vector registers."""
    return cast(Function, register_jitable(**INLINED | {"fastmath": {"reassoc", "nsz"}})(function))
