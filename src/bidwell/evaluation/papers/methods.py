"""Which methods play which of the papers' markets."""

import inspect
from typing import Any

from bidwell.engine.protocol import BuiltIn
from bidwell.problem.errors import InputError
from bidwell.strategies.cold.algorithm import Cold
from bidwell.strategies.cold.rivals import NeelyYu, Sun, YuanLamperski, YuNeelyWei
from bidwell.strategies.l2fob.algorithm import OracleL2fob
from bidwell.strategies.l2fob.subcampaigns import Gcb, JointL2fob
from bidwell.strategies.rivals.bandits import Loe2d, Optimistic3

METHODS: dict[str, tuple[type, ...]] = {
    "Bandit": (OracleL2fob, Loe2d, Optimistic3),
    "Subcampaigns": (JointL2fob, Gcb),
    "a convex problem": (Cold, NeelyYu, YuNeelyWei, YuanLamperski, Sun),
}


def check_method(method: Any, market: str) -> None:
    """Refuse what cannot start a run, and Bidwell's methods for other markets."""
    others = (BuiltIn, *(kind for name, kinds in METHODS.items() if name != market for kind in kinds))
    if isinstance(method, others) or not hasattr(method, "start"):
        given = repr(method) if isinstance(method, str) else type(method).__name__
        names = ", ".join(kind.__name__ for kind in METHODS[market])
        raise InputError(
            f"{market} is played by {names}, or your own object with a method start, not {given}"
        )
    if inspect.isclass(method):
        raise InputError(f"{method.__name__} is a class: pass an object, as in {method.__name__}(…)")
