"""What the user asks of a plan, for one day."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

import numpy as np

from bidwell.jit.kernels import Floats
from bidwell.logs.exports.export import Export
from bidwell.problem.errors import InputError, check_number


@dataclass(frozen=True, kw_only=True)
class Period:
    """A budget for a run of days, and how it stands after the export's last day."""

    budget: float
    start: date
    end: date
    days_left: int
    spend: float
    revenue: float

    @property
    def daily_budget(self) -> float:
        return max(self.budget - self.spend, 0) / self.days_left

    def daily_slack(self, min_roi: float) -> float:
        """Revenue so far above the floor (or below it), shared among the days left."""
        return (self.revenue - min_roi * self.spend) / self.days_left


@dataclass(frozen=True, kw_only=True)
class Aims:
    budget: float
    min_roi: float
    confidence: float
    min_marginal_roi: float
    max_step: float
    minimum: Floats
    maximum: Floats
    period: Period | None

    def __post_init__(self) -> None:
        check_number("min_roi", self.min_roi)
        _check_share("confidence", self.confidence, low=0.5, high=0.9999)
        check_number("min_marginal_roi", self.min_marginal_roi)
        _check_share("max_step", self.max_step, above=True, high=1)
        if self.minimum.sum() > self.budget * (1 + 1e-12):
            raise InputError(
                f"the minimums add up to {self.minimum.sum():,.2f}, more than the day's budget of "
                f"{self.budget:,.2f}; lower them or raise the budget"
            )

    @property
    def slack(self) -> float:
        return self.period.daily_slack(self.min_roi) if self.period else 0.0


def _check_share(name: str, given: float, **limits: Any) -> None:
    if 1 < check_number(name, given) <= 100:
        raise InputError(f"{name} is a share of 1; for {given:g}%, give {given / 100:g}")
    check_number(name, given, **limits)


def period_of(
    export: Export, budget: float | None, start: date | str | None, end: date | str | None
) -> Period | None:
    if budget is None and start is None and end is None:
        return None
    if budget is None or end is None:
        raise InputError("a period needs both --period-budget and --end, its last day")
    last = _day("end", end)
    if last <= export.last_day:
        raise InputError(
            f"the period ends on {last}, but the report runs to {export.last_day}; give a later --end"
        )
    first = last.replace(day=1) if start is None else _day("start", start)
    if start is None and first != export.first_day:
        raise InputError(
            f"give --start, the period's first day (such as {first}): the report begins on "
            f"{export.first_day}, and spend from before the period must not count against its budget"
        )
    if not export.first_day <= first <= export.last_day + timedelta(1):
        raise InputError(
            f"the period starts on {first}, but the report covers {export.first_day} to {export.last_day}; "
            "export every day from the period's start, or from before it, up to yesterday"
        )
    since = (first - export.first_day).days
    return Period(
        budget=check_number("period_budget", budget, above=True),
        start=first,
        end=last,
        days_left=(last - export.last_day).days,
        spend=float(export.spend[:, since:].sum()),
        revenue=float(export.revenue[:, since:].sum()),
    )


def _day(name: str, given: date | str) -> date:
    try:
        return date.fromisoformat(str(given)[:10])
    except ValueError:
        raise InputError(f"{name} must be a date such as 2027-01-31, not {given!r}") from None


def spend_limits(
    names: tuple[str, ...], minimum: Mapping[str, float] | None, maximum: Mapping[str, float] | None
) -> tuple[Floats, Floats]:
    least, most = _by_name("min_spend", minimum, names, 0.0), _by_name("max_spend", maximum, names, np.inf)
    if (least > most).any():
        raise InputError(
            f"the minimum of {names[np.argmax(least > most)]!r} is above its maximum; change one"
        )
    return least, most


def _by_name(
    option: str, given: Mapping[str, float] | None, names: tuple[str, ...], default: float
) -> Floats:
    amounts = np.full(len(names), default)
    for name, amount in (given or {}).items():
        tidy = " ".join(str(name).split())
        matches = [i for i, each in enumerate(names) if each == tidy]
        matches = matches or [i for i, each in enumerate(names) if each.casefold() == tidy.casefold()]
        if len(matches) != 1:
            raise InputError(f"{option} names {name!r}, which is not one of {list(names[:20])}")
        amounts[matches] = check_number(f"{option} of {name!r}", amount)
    return amounts
