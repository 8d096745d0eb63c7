"""Online convex optimisation with long-term constraints: COLD, and the rows of its table.

Domains, linear problems and the methods' steps are named tuples, whose methods Numba can compile. The
same methods run as plain Python on a problem or a projection made of the user's own functions.
"""

from numba import types
from numba.extending import overload_method

from bidwell.jit.kernels import OPTIONS

# For each method, how Numba finds it from the tuple's type.
_METHODS = {
    "project": lambda self, x: self.instance_class.project,
    "loss": lambda self, t, x: self.instance_class.loss,
    "constraints": lambda self, t, x: self.instance_class.constraints,
    "update": lambda self, X, x, Q, df, g, dg: self.instance_class.update,
}
for _name, _find in _METHODS.items():
    overload_method(types.BaseNamedTuple, _name, jit_options=OPTIONS, strict=False)(_find)
