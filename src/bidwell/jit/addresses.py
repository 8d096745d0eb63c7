"""Calling a kernel by its address, so that one loop can run any mix of strategies.

Numba would compile that loop afresh for each mix. This way each strategy is compiled once.
"""

from typing import Any

import numba
from numba.core import cgutils
from numba.extending import intrinsic

from bidwell.jit.records import numba_type


def address_of(function: Any, *arguments: Any) -> int:
    """Where a kernel starts, once compiled for such arguments. An array stands for its one record."""
    types = tuple(
        numba_type(each.dtype) if hasattr(each, "dtype") else numba.typeof(each) for each in arguments
    )
    function.compile(types)
    compiled = function.overloads[types]
    return int(compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name))


@intrinsic  # type: ignore[untyped-decorator]
def call_at(_: Any, address: Any, arguments: Any) -> Any:
    """Call a kernel that returns a float, with the address of each record in its place. Errors pass up."""

    def generate(context: Any, builder: Any, _: Any, given: Any) -> Any:
        convention, types = context.call_conv, arguments.types
        callee = builder.inttoptr(given[0], convention.get_function_type(numba.float64, types).as_pointer())
        values = cgutils.unpack_tuple(builder, given[1])
        status, result = convention.call_function(builder, callee, numba.float64, types, values)
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return result

    return numba.float64(address, arguments), generate
