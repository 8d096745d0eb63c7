"""The error that users see, and the checks that raise it at the public boundary."""

import math
from collections.abc import Collection
from typing import Any

# Sums and products of amounts this large still fit a float.
LARGEST_AMOUNT = 1e100


class InputError(ValueError):
    """Input that Bidwell cannot use. The message is one line: the cause, then the fix."""


def check_number(
    name: str, given: Any, *, low: float = 0.0, high: float = LARGEST_AMOUNT, above: bool = False
) -> float:
    """`given` as a float between `low` (excluded if `above`) and `high`."""
    try:
        number = math.nan if isinstance(given, str | bool) else float(given)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if low <= number <= high and not (above and number == low):
        return number
    allowed = f"above {low:g}" if above else f"of at least {low:g}"
    if high < LARGEST_AMOUNT or high < number < math.inf:
        allowed += f" and at most {high:g}"
    raise InputError(f"{name} must be a finite number {allowed}, not {given!r}")


def check_count(name: str, given: Any, *, low: int = 1, high: float = 1e15) -> int:
    """`given` as a whole number between `low` and `high`."""
    number = check_number(name, given, low=low, high=high)
    if not number.is_integer():
        raise InputError(f"{name} must be a whole number of at least {low}, not {given!r}")
    return int(number)


def check_choice(name: str, given: Any, choices: Collection[str]) -> None:
    if not isinstance(given, str) or given not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {given!r}")
