"""What the user asks of a plan, for one day."""

from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import Any, Self

import numpy as np

from bidwell.jit.kernels import Floats
from bidwell.logs.exports.days import WEEK
from bidwell.logs.exports.export import Export
from bidwell.planning.deciding.worth import Worth, worth_of
from bidwell.planning.learning.model import Model
from bidwell.planning.learning.series import ratio
from bidwell.planning.options import by_name, day_of
from bidwell.problem.errors import InputError, check_number


@dataclass(frozen=True, kw_only=True)
class Period:
    """A budget for a run of days, and how it stands after the export's last day."""

    budget: float
    start: date
    end: date
    days_left: int
    spend: float
    judged_spend: float
    revenue: float  # Of the judged campaigns.

    @property
    def daily_budget(self) -> float:
        return max(self.budget - self.spend, 0) / self.days_left

    def daily_slack(self, min_roi: float) -> float:
        """Revenue so far above the floor (or below it), shared among the days left."""
        return (self.revenue - min_roi * self.judged_spend) / self.days_left


@dataclass(frozen=True, kw_only=True)
class Aims:
    budget: float
    min_roi: float
    confidence: float
    min_marginal_roi: float | None  # None leaves it at what breaks even.
    max_step: float
    minimum: Floats
    maximum: Floats
    period: Period | None
    worth: Worth
    unjudged: float = 0.0  # Spend on results of another kind, which the floor leaves out.
    kept_share: float = 1.0  # Of that spend, under a lower budget.

    def __post_init__(self) -> None:
        check_number("min_roi", self.min_roi)
        _check_share("confidence", self.confidence, low=0.5, high=0.9999)
        check_number("min_marginal_roi", self.min_marginal_roi or 0)
        _check_share("max_step", self.max_step, above=True, high=1)
        if self.minimum.sum() > self.budget * (1 + 1e-12):
            raise InputError(
                f"the minimums add up to {self.minimum.sum():,.2f}, more than the day's budget of "
                f"{self.budget:,.2f}; lower them or raise the budget"
            )

    @property
    def slack(self) -> float:
        """Revenue that the floor is credited with each day."""
        return self.min_roi * self.unjudged + (self.period.daily_slack(self.min_roi) if self.period else 0.0)

    @property
    def for_profit(self) -> bool:
        return self.worth.is_profit and self.min_marginal_roi != 0

    @property
    def weights(self) -> Floats:
        """What a unit of each campaign's revenue adds to what the plan seeks."""
        return self.worth.per_unit if self.for_profit else np.ones(len(self.minimum))

    @property
    def break_even(self) -> Floats:
        """The ROI at which each campaign returns its cost; 0 if results are not money."""
        if self.worth.is_profit and not self.for_profit:
            return np.full(len(self.minimum), float(self.worth.is_money))
        return ratio(self.worth.is_money or self.worth.is_profit, np.maximum(self.worth.per_unit, 1e-9))

    @property
    def least_marginal(self) -> Floats:
        """What the next unit of spend must return in each campaign."""
        if self.min_marginal_roi is None:
            return self.break_even
        return np.maximum(self.min_marginal_roi, self.break_even * self.for_profit)

    def with_others_held(self, export: Export, today: Floats) -> Self:
        """Campaigns whose results are of another kind keep their spend, or their share of a cut."""
        others = ~export.judged
        share = min(1.0, (self.budget - self.minimum.sum()) / (today.sum() or 1))
        held = np.clip(share * today, self.minimum, self.maximum)
        minimum, maximum = (np.where(others, held, limit) for limit in (self.minimum, self.maximum))
        return replace(
            self, minimum=minimum, maximum=maximum, unjudged=float(held[others].sum()), kept_share=share
        )


def aims_of(model: Model, *, budget: float | str | None, min_roi: float, **limits: Any) -> Aims:
    """`limits` are the other keywords of `plan` that do not change what is learned."""
    export = model.export
    if limits["max_cpa"] is not None:
        if min_roi or export.goal == "revenue":
            raise InputError(
                "max_cpa is a floor on conversions; give it without a floor on ROI or a goal of revenue"
            )
        min_roi = 1 / check_number("max_cpa", limits["max_cpa"], low=1e-12)
    if budget is None and limits["period_budget"] is None:
        raise InputError("give --budget for each day, or --period-budget with --end")
    if budget == "today":
        budget = model.standing.busiest or model.history.usual.sum()
    daily = np.inf if budget is None else check_number("budget", budget, above=True)
    period = _period(export, model.standing.running, limits["period_budget"], limits["start"], limits["end"])
    minimum = by_name("min_spend", limits["min_spend"], export, 0.0)
    maximum = by_name("max_spend", limits["max_spend"], export, np.inf)
    if (minimum > maximum).any():
        name = export.names[np.argmax(minimum > maximum)]
        raise InputError(f"the minimum of {name!r} is above its maximum; change one")
    return Aims(
        budget=min(daily, period.daily_budget) if period else daily,
        min_roi=min_roi,
        confidence=limits["confidence"],
        min_marginal_roi=limits["min_marginal_roi"],
        max_step=limits["max_step"],
        minimum=minimum,
        maximum=maximum,
        period=period,
        worth=worth_of(export, limits["margin"], limits["lead_value"]),
    )


def _check_share(name: str, given: float, **limits: Any) -> None:
    if 1 < check_number(name, given) <= 100:
        raise InputError(f"{name} is a share of 1; for {given:g}%, give {given / 100:g}")
    check_number(name, given, **limits)


def _period(
    export: Export, today: Floats, budget: float | None, start: date | str | None, end: date | str | None
) -> Period | None:
    if budget is None and start is None and end is None:
        return None
    if budget is None or end is None:
        raise InputError("a period needs both --period-budget and --end, its last day")
    last = day_of("end", end)
    if last <= export.last_day:
        raise InputError(
            f"the period ends on {last}, but the report runs to {export.last_day}; give a later --end"
        )
    first = last.replace(day=1) if start is None else day_of("start", start)
    is_next_month = 0 < (first - export.last_day).days <= WEEK
    if start is None and first != export.first_day and not is_next_month:
        raise InputError(
            f"give --start, the period's first day (such as {first}): the report begins on "
            f"{export.first_day}, and spend from before the period must not count against its budget"
        )
    if first < export.first_day:
        raise InputError(
            f"the period starts on {first}, but the report covers {export.first_day} to {export.last_day}; "
            "export every day from the period's start, or from before it, up to yesterday"
        )
    if first > last:
        raise InputError(f"the period starts on {first}, after its end on {last}; correct --start or --end")
    if export.row_days > 1 and first <= export.last_day:
        raise InputError(
            "weekly rows do not show all that a period has spent; export by day, or give --budget"
        )
    within = np.arange(export.days) * export.row_days >= (first - export.first_day).days
    # A platform whose export ends early has gone on spending.
    spend = (export.spend + today[:, None] * ~export.covered) @ within
    return Period(
        budget=check_number("period_budget", budget, above=True),
        start=first,
        end=last,
        days_left=(last - max(export.last_day, first - timedelta(1))).days,
        spend=float(spend.sum()),
        judged_spend=float(spend @ export.judged),
        revenue=float(export.judged @ export.revenue @ within),
    )
