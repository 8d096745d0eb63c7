"""The terms of a campaign: the auction's rules, the limits, and how long it runs."""

import math
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import cached_property, partial
from typing import TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from bidwell.problem.errors import LARGEST_AMOUNT, InputError, check_choice, check_count, check_number
from bidwell.problem.periods import day_bounds
from bidwell.problem.schedule import DAY, Schedule

AUCTIONS = ("second", "first")
OBJECTIVES = ("value", "surplus")
FEEDBACKS = ("censored", "full")
EARLIEST_TIME, LATEST_TIME = -6e10, 2.5e11  # Seconds: just within the years that a datetime can hold.
ENDLESS_HORIZON = 10**15
LEAST_BUDGET = 1e-12
NO_TOTAL = LARGEST_AMOUNT  # The `budget` of a flight that has only a `daily_budget`.

Amount = TypeVar("Amount", float, NDArray[np.float64])
Time: TypeAlias = float | date | str | np.datetime64


@dataclass(frozen=True, kw_only=True)
class Terms:
    """What a bidder is asked to do. A flight has a `horizon` in auctions, or a `start` and an `end`."""

    budget: float  # In all, or in each `period`.
    daily_budget: float | None = None
    min_roi: float = 0.0
    auction: str = "second"
    objective: str = "value"
    max_bid: float | None = None
    fee_rate: float = 0.0  # On top of each payment: this share of it,
    fee_per_win: float = 0.0  # and this amount.
    horizon: int | None = None
    start: float | None = None
    end: float | None = None
    period: int | str | None = None  # "day", or a number of auctions, for a budget that renews.
    timezone: str = "UTC"
    schedule: str | None = None
    even: bool = False  # Whether each open hour gets the same money.
    least_share: float = 1.0  # Of the value, in a slot that may cost the whole bid.
    # A log's first and last days may be whole, though its auctions begin late and end early in every day.
    ordered_span: tuple[float, float] | None = None  # What part-days go by, if not `start` and `end`.

    def __post_init__(self) -> None:
        # Kept as plain numbers: a Decimal does not add to a float, and a float32 would round the hurdle.
        keep = partial(object.__setattr__, self)
        keep("budget", check_number("budget", self.budget, above=True))
        keep("min_roi", check_number("min_roi", self.min_roi))
        keep("fee_rate", check_number("fee_rate", self.fee_rate, high=1))
        keep("fee_per_win", check_number("fee_per_win", self.fee_per_win))
        check_choice("auction", self.auction, AUCTIONS)
        check_choice("objective", self.objective, OBJECTIVES)
        if self.max_bid is not None:
            keep("max_bid", check_number("max_bid", self.max_bid, above=True))
        if self.horizon is not None and self.start is None and self.end is None:
            keep("horizon", check_count("horizon", self.horizon))
        elif self.horizon is not None or self.start is None or self.end is None:
            raise InputError("give either horizon (a number of auctions), or start and end")
        elif self.end <= self.start:
            raise InputError("end must be later than start")
        keep("least_share", check_number("least_share", self.least_share, high=1, above=True))
        self._check_periods()

    def _check_periods(self) -> None:
        keep = partial(object.__setattr__, self)
        if self.daily_budget is not None:
            keep("daily_budget", check_number("daily_budget", self.daily_budget, above=True))
            if self.period is not None:
                raise InputError("beside a daily_budget, budget is the total: leave period out")
        if not isinstance(self.even, bool):
            raise InputError(f"even must be True or False, not {self.even!r}")
        if (not self.open_hours.always_open or self.even or self.daily_budget) and not self.timed:
            raise InputError("daily_budget, schedule and even need times: a start and end, or a time column")
        if isinstance(self.period, str) and not self.daily:
            raise InputError(f'period must be "day" or a number of auctions, not {self.period!r}')
        if self.period is not None and not self.daily:
            keep("period", check_count("period", self.period))
        if self.period is not None and self.daily == (self.horizon is not None):
            raise InputError('period="day" needs times, and a period in auctions needs a horizon')

    @property
    def timed(self) -> bool:
        return self.horizon is None

    @property
    def daily(self) -> bool:
        return self.period == "day" or self.daily_budget is not None

    @property
    def renews(self) -> bool:
        return self.period is not None or self.daily

    @property
    def period_budget(self) -> float:
        """The most to spend in one whole period, which is the flight if the budget does not renew."""
        return self.daily_budget or self.budget

    @property
    def total_budget(self) -> float:
        return self.budget if self.period is None else math.inf

    @cached_property
    def open_hours(self) -> Schedule:
        return Schedule(self.schedule, self.timezone)

    def day_cap(self, time: float) -> float:
        """The daily budget, times the share of that day's open hours that lie within the flight."""
        midnight, next_midnight = day_bounds(time, self.timezone)
        start, end = self.ordered_span or (self.start or 0.0, self.end or 0.0)
        within = self.open_hours.open_seconds(max(midnight, start), min(next_midnight, end))
        return within and self.period_budget * (
            within / self.open_hours.open_seconds(midnight, next_midnight)
        )

    def day_budget(self, time: float, spent_on_earlier_days: float) -> float:
        """The day's cap; or if less, its share by open hours of what is left of the total.

        That share is raised to whatever the caps of the later days could not hold.
        """
        left, end = max(self.total_budget - spent_on_earlier_days, 0.0), self.end or 0.0
        if left < NO_TOTAL and end < LATEST_TIME:
            midnight, next_midnight = day_bounds(time, self.timezone)
            share = self.open_hours.share(max(midnight, self.start or 0.0), next_midnight, end)
            left = max(share * left, left - self._caps_from(next_midnight))
        return min(self.day_cap(time), left)

    def _caps_from(self, midnight: float) -> float:
        """The sum of the days' caps, from this midnight to the end."""
        days = max(math.ceil(((self.end or 0.0) - midnight) / DAY), 0)
        weeks = max(days - 2, 0) // 7
        last_days = (self.day_cap(midnight + (day + 0.5) * DAY) for day in range(7 * weeks, days + 1))
        return weeks * self.open_hours.days_a_week * self.period_budget + sum(last_days)

    @property
    def surplus(self) -> bool:
        return self.objective == "surplus"

    @property
    def hurdle(self) -> float:
        """k: the value that each unit of spend must win to meet the floor."""
        return self.min_roi + self.surplus

    @property
    def has_fees(self) -> bool:
        return self.fee_rate > 0 or self.fee_per_win > 0

    @property
    def highest_cost(self) -> float:
        """Of one win."""
        return LARGEST_AMOUNT if self.max_bid is None else self.cost_of(self.max_bid)

    def cost_of(self, price: Amount) -> Amount:
        """A bid or a payment with its fees. The engine works in these costs throughout."""
        return price * (1 + self.fee_rate) + self.fee_per_win

    def price_of(self, cost: Amount) -> Amount:
        """The inverse of `cost_of`, to within rounding. It is negative for a cost under the fee."""
        return (cost - self.fee_per_win) / (1 + self.fee_rate)


def roi_floor(min_roi: float, max_cpa: float | None, objective: str, value_per_click: float = 1.0) -> float:
    if max_cpa is None:
        return min_roi
    if min_roi != 0 or objective != "value":
        raise InputError("max_cpa is a floor on value: give it without min_roi or the surplus objective")
    return value_per_click / check_number("max_cpa", max_cpa, above=True)


def to_seconds(name: str, time: Time) -> float:
    """Seconds since 1970 from seconds, a date or an ISO 8601 text. A time without a zone is UTC."""
    if isinstance(time, np.datetime64):
        time = float((time - np.datetime64(0, "s")) / np.timedelta64(1, "s"))
    if isinstance(time, str | date):
        try:
            moment = time if isinstance(time, datetime) else datetime.fromisoformat(str(time))
            seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        except ValueError:
            raise InputError(f"{name} must be a time such as 2027-01-31T08:00Z, not {time!r}") from None
        return min(max(seconds, EARLIEST_TIME), LATEST_TIME)  # 9999-12-31 is a common way to say never.
    return check_number(name, time, low=EARLIEST_TIME, high=LATEST_TIME)
