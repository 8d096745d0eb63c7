"""Options that name days or campaigns."""

from collections.abc import Iterable, Mapping
from datetime import date, timedelta
from typing import TypeAlias

import numpy as np

from bidwell.jit.kernels import Floats
from bidwell.logs.exports.export import Export
from bidwell.problem.errors import InputError, check_number

Days: TypeAlias = date | str | Iterable[date | str]
LONGEST_RUN = 3660


def day_of(option: str, given: date | str) -> date:
    try:
        return date.fromisoformat(str(given).strip()[:10])
    except ValueError:
        raise InputError(f"{option} must be a date such as 2027-01-31, not {given!r}") from None


def days_of(option: str, given: Days) -> set[date]:
    """Each entry is a date, a run such as "2026-11-26..2026-11-30", or several with commas between."""
    days: set[date] = set()
    for entry in [given] if isinstance(given, date | str) else given:
        for run in str(entry).split(","):
            ends = run.split("..") if ".." in run or isinstance(entry, date) or len(run.strip()) <= 10 else []
            if not 0 < len(ends) <= 2:
                raise InputError(
                    f"{option} takes a date, or a run such as 2026-11-26..2026-11-30, not {run!r}"
                )
            first, last = day_of(option, ends[0]), day_of(option, ends[-1])
            if not 0 <= (last - first).days <= LONGEST_RUN:
                raise InputError(
                    f"{option} runs from {first} to {last}; give the earlier first, within ten years"
                )
            days.update(first + timedelta(day) for day in range((last - first).days + 1))
    return days


def by_name(
    option: str, given: Mapping[str, float] | None, export: Export, default: Floats | float
) -> Floats:
    """An amount for each campaign. A key is its name, in any letter case, or its id."""
    names, amounts = export.names, np.zeros(len(export.names)) + default
    exact = {name: i for i, name in enumerate(names)}
    for name, amount in (given or {}).items():
        tidy = " ".join(str(name).split())
        matches = [exact[tidy]] if tidy in exact else []
        matches = matches or [i for i, each in enumerate(names) if each.casefold() == tidy.casefold()]
        matches = matches or [i for i, each in enumerate(export.campaigns) if tidy and each.id == tidy]
        if len(matches) != 1:
            raise InputError(f"{option} names {name!r}, which is not one of {list(names[:20])}")
        amounts[matches] = check_number(f"{option} of {name!r}", amount)
    return amounts
