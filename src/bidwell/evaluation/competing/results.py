"""What `compete` returns. The yardsticks take longer than the auctions, so each is found when first read."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bidwell.evaluation.comparing.comparison import Interval, interval
from bidwell.evaluation.competing.ranking import prices_faced
from bidwell.evaluation.competing.selling import Rules, Sales, sell
from bidwell.evaluation.competing.welfare import best_welfare
from bidwell.evaluation.yardsticks.slots import slot_optimum
from bidwell.flights.flight import Flight, Learning
from bidwell.jit.kernels import Floats
from bidwell.problem.errors import InputError, check_count
from bidwell.problem.terms import Terms
from bidwell.strategies.registry import Choice, StrategyLike, choose

SETTLED = 0.05  # The most that a settled multiplier strays from its mean, over tenths of the second half.
MOST_SEEDS = 1000


class Entrant(NamedTuple):
    name: str
    strategy: Choice
    terms: Terms


class Competitor:
    """How one bidder fared."""

    def __init__(self, entrant: Entrant, seat: int, values: Floats, rules: Rules, sales: Sales) -> None:
        self.name, self.strategy, self.terms = entrant.name, entrant.strategy.name, entrant.terms
        self._seat, self._values, self._rules, self._sales = seat, values, rules, sales
        self.spend, self.reward = float(sales.spend[-1, seat]), float(sales.reward[-1, seat])
        self.roi = self.reward / self.spend if self.spend else None
        self.limits_kept = self.spend <= self.terms.budget and self.terms.min_roi * self.spend <= self.reward
        value_won = self.reward + self.terms.surplus * self.spend
        self.liquid_welfare = min(self.terms.budget, value_won / _hurdle(self.terms))

    def __repr__(self) -> str:
        return f"Competitor({self.name!r}, {self.strategy!r}, reward={self.reward:g}, spend={self.spend:g})"

    @property
    def wins(self) -> list[int]:
        """In each slot."""
        return [int(count) for count in (self._sales.top_seats[:, :-1] == self._seat).sum(axis=0)]

    @property
    def prices(self) -> Floats:
        """The bids that it had to beat: a row for each auction, and a column for each slot."""
        return prices_faced(self._sales.top_bids, self._sales.top_seats, self._seat, self._rules.reserve)

    @cached_property
    def optimum(self) -> float:
        """The most reward within its limits, had it known those prices and had they stayed the same."""
        value = np.ascontiguousarray(self._values[:, self._seat])
        return slot_optimum(value, self.prices, self._rules.shares, self.terms).reward

    @property
    def regret(self) -> float:
        return self.optimum - self.reward

    @property
    def share_of_optimum(self) -> float | None:
        return self.reward / self.optimum if self.optimum > 0 else None

    @property
    def multipliers(self) -> Floats:
        """Its bids over its values, in the span that ends at each of the market's `times`."""
        return self._multipliers(np.arange(len(self._sales.stops)))

    @property
    def spend_so_far(self) -> Floats:
        return self._sales.spend[1:, self._seat]

    @property
    def settled(self) -> bool:
        """Whether its multiplier held steady from halfway to the last twentieth, when budgets run out."""
        last = len(self._sales.stops) - 1
        late = self._multipliers(np.unique(np.linspace(0.5 * last, 0.95 * last, 10).astype(int)))
        late = late[np.isfinite(late)]
        return len(late) > 1 and bool(np.abs(late - late.mean()).max() <= SETTLED * late.mean())

    def _multipliers(self, stops: Any) -> Floats:
        bids, values = (
            np.diff(totals[stops, self._seat]) for totals in (self._sales.bids, self._sales.values)
        )
        multipliers: Floats = bids / np.where(values > 0, values, np.nan)
        return multipliers

    def to_dict(self) -> dict[str, Any]:
        own = "reward spend roi limits_kept wins optimum regret share_of_optimum liquid_welfare settled"
        return {
            "name": self.name,
            "strategy": self.strategy,
            "budget": self.terms.budget,
            "min_roi": self.terms.min_roi,
            **{name: getattr(self, name) for name in own.split()},
            "multipliers": [None if np.isnan(each) else float(each) for each in self.multipliers],
        }


@dataclass(frozen=True)
class Replacement:
    """What changes when one bidder takes another strategy: after less before, on the same auctions."""

    bidder: str
    before: str
    after: str
    seeds: int
    reward: Interval
    spend: Interval
    others_reward: Interval
    revenue: Interval
    liquid_welfare: Interval

    def to_dict(self) -> dict[str, Any]:
        return {name: _plain(each) for name, each in vars(self).items()}


@dataclass
class Competition:
    """A market, which is played as it is made."""

    entrants: Sequence[Entrant] = field(repr=False)
    values: Floats = field(repr=False)
    rules: Rules = field(repr=False)
    bidders: list[Competitor] = field(init=False)
    revenue: float = field(init=False)
    liquid_welfare: float = field(init=False)

    def __post_init__(self) -> None:
        for entrant in self.entrants:
            entrant.strategy.check_feedback("full" if self.rules.full_feedback else "censored")
        flights = [Flight(entrant.terms, entrant.strategy, Learning()) for entrant in self.entrants]
        sales = sell(flights, self.values, self.rules)
        self.times = sales.stops[1:]  # In auctions.
        self.bidders = [
            Competitor(each, i, self.values, self.rules, sales) for i, each in enumerate(self.entrants)
        ]
        self.revenue = sum(bidder.spend for bidder in self.bidders)
        self.liquid_welfare = sum(bidder.liquid_welfare for bidder in self.bidders)

    @cached_property
    def best_liquid_welfare(self) -> float:
        budgets, hurdles = np.array([(each.terms.budget, _hurdle(each.terms)) for each in self.entrants]).T
        return best_welfare(self.values, self.rules.shares, budgets, hurdles)

    @property
    def share_of_best_welfare(self) -> float | None:
        return self.liquid_welfare / self.best_liquid_welfare if self.best_liquid_welfare > 0 else None

    def replace(self, bidder: int | str, strategy: StrategyLike, seeds: int = 5) -> Replacement:
        """Play again with another strategy for one bidder, given by its name or index.

        The first seed is these auctions. The others draw from them with replacement, and keep their order.
        """
        names, auctions = [entrant.name for entrant in self.entrants], len(self.values)
        if bidder not in [*names, *range(len(names))]:
            raise InputError(f"there is no bidder {bidder!r}: choose from {', '.join(names):.200}")
        seat = names.index(bidder) if isinstance(bidder, str) else int(bidder)
        entrants = list(self.entrants)
        entrants[seat] = entrants[seat]._replace(strategy=choose(strategy))
        changes, before = [], self
        for seed in range(check_count("seeds", seeds, high=MOST_SEEDS)):
            if seed:
                rows = np.sort(np.random.default_rng(seed).integers(auctions, size=auctions))
                before = dataclasses.replace(self, values=self.values[rows])
            changes.append(
                dataclasses.replace(before, entrants=entrants)._totals(seat) - before._totals(seat)
            )
        old, new = self.entrants[seat].strategy.name, entrants[seat].strategy.name
        return Replacement(names[seat], old, new, len(changes), *map(interval, np.transpose(changes)))

    def _totals(self, seat: int) -> Floats:
        own = self.bidders[seat]
        others = sum(bidder.reward for bidder in self.bidders if bidder is not own)
        return np.array([own.reward, own.spend, others, self.revenue, self.liquid_welfare])

    def to_dict(self) -> dict[str, Any]:
        return {
            "auctions": len(self.values),
            "auction": self.entrants[0].terms.auction,
            "slots": self.rules.shares.tolist(),
            "reserve": self.rules.reserve,
            "revenue": self.revenue,
            "liquid_welfare": self.liquid_welfare,
            "best_liquid_welfare": self.best_liquid_welfare,
            "times": self.times.tolist(),
            "bidders": [bidder.to_dict() for bidder in self.bidders],
        }


def _hurdle(terms: Terms) -> float:
    """The value that makes a unit of money worth paying. With no floor, value is taken to be money."""
    return terms.hurdle or 1.0


def _plain(figure: Any) -> Any:
    if isinstance(figure, Interval):
        return {end: None if np.isnan(number) else number for end, number in figure._asdict().items()}
    return figure
