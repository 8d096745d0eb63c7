"""Known delays of outcomes, as people write them in an option or a settings file."""

import re
from collections.abc import Iterable

from bidwell.problem.errors import InputError

SECONDS_IN = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86_400}


def shares_by_seconds(written: Iterable[tuple[str, float]]) -> dict[float, float]:
    """The share of value reported after each delay. What they leave of the whole comes at once.

    >>> shares_by_seconds([("2m", 0.25)])
    {0.0: 0.75, 120.0: 0.25}
    """
    shares = {0.0: 0.0}
    for delay, share in written:
        if not (parts := re.fullmatch(r"(\d{0,9}\.?\d{1,9}) *([smhd]?)", delay.strip().lower())):
            raise InputError(f"needs delays such as 3d, in s, m, h or d, not {delay!r}")
        seconds = float(parts[1]) * SECONDS_IN[parts[2]]
        shares[seconds] = shares.get(seconds, 0.0) + share
    if (total := sum(shares.values())) > 1.001:
        raise InputError(f"has delays whose shares add up to {total:g}: give them as parts of 1, such as 0.5")
    shares[0.0] += max(1 - total, 0.0)
    return shares
