"""The limits of money and time that a campaign and a `[[shared]]` budget both have."""

import math
from datetime import date, datetime
from typing import Annotated, Any, Literal

from msgspec import Meta, field

from bidwell.live.settings.fields import Budget, Currency, Name, Section
from bidwell.problem.errors import InputError
from bidwell.problem.periods import day_bounds, find_zone
from bidwell.problem.schedule import Schedule
from bidwell.problem.terms import to_seconds

CostPerAction = Annotated[float, Meta(ge=1e-6, le=1e9)]


class Order(Section, frozen=True, kw_only=True):
    id: Name
    budget: Budget | None = None
    daily_budget: Budget | None = None
    timezone: str = "UTC"
    currency: Currency = "USD"
    start: Any = None
    end: Any = None
    schedule: str | None = None
    even: bool = False
    paused: bool = False
    stated_goal: Literal["revenue", "conversions", "clicks"] | None = field(name="goal", default=None)
    stated_min_roi: Annotated[float, Meta(ge=0, le=1e6)] = field(name="min_roi", default=0.0)
    max_cpa: CostPerAction | None = None
    max_cpc: CostPerAction | None = None
    objective: Literal["value", "surplus"] = "value"
    strategy: str = "frontier"

    @property
    def has_budget(self) -> bool:
        return self.budget is not None or self.daily

    @property
    def daily(self) -> bool:
        return self.daily_budget is not None

    @property
    def goal(self) -> str:
        """What values count: money, conversions or clicks."""
        return self.stated_goal or (
            "clicks" if self.max_cpc else "conversions" if self.max_cpa else "revenue"
        )

    @property
    def cost_per_action(self) -> float | None:
        return self.max_cpa or self.max_cpc

    @property
    def min_roi(self) -> float:
        return 1 / self.cost_per_action if self.cost_per_action else self.stated_min_roi

    @property
    def hurdle(self) -> float:
        """The value that each unit of spend must win."""
        return self.min_roi + (self.objective == "surplus")

    @property
    def starts(self) -> float:
        return -math.inf if self.start is None else self._seconds("start", self.start)

    @property
    def ends(self) -> float:
        return math.inf if self.end is None else self._seconds("end", self.end)

    @property
    def open_hours(self) -> Schedule:
        return Schedule(self.schedule, self.timezone)

    def open_seconds(self, start: float, end: float) -> float:
        return self.open_hours.open_seconds(start, end)

    def day(self, now: float) -> str:
        return datetime.fromtimestamp(now, find_zone(self.timezone)).date().isoformat()

    def state(self, now: float) -> str:
        if now >= self.ends:
            return "ended"
        if self.paused:
            return "paused"
        if now < self.starts:
            return "waiting"
        return "outside hours" if self.schedule and now < self.open_hours.window(now)[0] else "running"

    def next_change(self, now: float) -> float:
        """When its state or its day may next change."""
        moments = (self.starts, self.ends, *self.open_hours.window(now), day_bounds(now, self.timezone)[1])
        return min(moment for moment in moments if moment > now)

    def _seconds(self, name: str, time: Any) -> float:
        """A date or time without an offset is in its own time zone."""
        if isinstance(time, str | date):
            try:
                moment = datetime.fromisoformat(str(time))
            except ValueError:
                raise InputError(
                    f"needs a time such as 2027-03-01T09:00 as {name}, not {time!r:.40}"
                ) from None
            time = moment.replace(tzinfo=moment.tzinfo or find_zone(self.timezone))
        return to_seconds(name, time)

    def _check_limits(self) -> None:
        if (self.max_cpa and self.goal != "conversions") or (self.max_cpc and self.goal != "clicks"):
            raise InputError(
                'can have max_cpa only for the goal "conversions", and max_cpc only for "clicks"'
            )
        if self.goal != "revenue" and (self.stated_min_roi or self.objective != "value"):
            raise InputError(f"counts {self.goal}, so it cannot have min_roi or the surplus objective")
        if self.budget is not None and self.end is None and not self.daily:
            raise InputError("needs an end to spread its budget up to, or a daily_budget")
        Schedule(self.schedule, self.timezone)
        if self.ends <= self.starts:
            raise InputError("must end later than it starts")


class SharedSettings(Order, frozen=True, kw_only=True):
    """A budget and a floor for all the campaigns that name it."""

    def __post_init__(self) -> None:
        try:
            if not self.has_budget:
                raise InputError("needs a budget, a daily_budget, or both")
            self._check_limits()
        except InputError as error:
            raise InputError(f"shared budget {self.id!r} {error}") from None

    def check_member(self, campaign: Order) -> None:
        """Their money, days and rewards must add up."""
        for name in ("currency", "timezone", "goal", "objective"):
            if (theirs := getattr(campaign, name)) != (ours := getattr(self, name)):
                raise InputError(
                    f"campaign {campaign.id!r} has the {name} {theirs!r}, and its shared budget {self.id!r} "
                    f"has {ours!r}: give both the same {name}"
                )


def joint_state(campaign: Order, shared: Order | None, now: float) -> str:
    """A campaign runs only while its shared budget does."""
    state = campaign.state(now)
    return shared.state(now) if shared and state == "running" else state
