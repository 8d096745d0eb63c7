"""What a backtest found."""

from dataclasses import asdict, dataclass, field
from typing import Any

import polars as pl

from bidwell.evaluation.backtesting.learned import Learned
from bidwell.evaluation.yardsticks.bias import Bias
from bidwell.evaluation.yardsticks.optimum import Optimum
from bidwell.flights.outcomes import Outcomes
from bidwell.jit.kernels import Floats
from bidwell.logs.log import Reading
from bidwell.problem.terms import Terms

FRAME_COLUMNS = (
    "reward",
    "spend",
    "roi",
    "wins",
    "share_of_optimum",
    "overspend",
    "worst_roi_shortfall",
    "limit",
)


@dataclass(frozen=True)
class Trace:
    """Running totals at up to 201 points of a replay, from its start to its end."""

    elapsed: Floats  # The share of the auctions played.
    spend: Floats
    reward: Floats
    credited: Floats
    reported: Floats  # Conversion value.


@dataclass(frozen=True, kw_only=True)
class StrategyResult:
    name: str
    reward: float  # At the values given; or `realised`, if the log has none.
    credited: float  # At the values as calibrated when it bid.
    realised: float | None = None  # By the outcomes of its wins, however late, if the log has them.
    realised_error: float | None = None  # Its standard error.
    outcomes: Outcomes | None = None  # What was known of those when the flight ended.
    spend: float
    wins: int
    share_of_optimum: float | None = None  # None if the optimum is 0.
    overspend: float
    worst_roi_shortfall: float  # The most that min_roi × spend ever exceeded the credited reward.
    limit: str  # What held it back: "budget", "roi", "max_bid", "supply", "own bids", "mixed" or "shared …".
    guard: str
    bids_cut: int  # Bids that the guard lowered or refused.
    # If the bills contradicted the stated rule: the share of its bid by which a payment was found to rise.
    bid_share: float | None = None
    # With outcomes: the reward at values scaled to the log's true total, as in `calibrated_optimum`.
    calibrated_reward: float | None = None
    # Where prices are modelled: the reward from wins that the log does not prove. The range runs from a
    # replay with each such price at its upper bound, to the most that anyone could earn at the lower ones.
    modelled_reward: float | None = None
    reward_range: tuple[float, float] | None = None
    # What each other plausible completion of the log adds to the reward. All strategies meet the same ones.
    shifts: Floats | None = field(default=None, repr=False, compare=False)
    learned: Learned | None = field(default=None, repr=False)  # If values were learned or corrected.
    trace: Trace | None = field(default=None, repr=False)
    bids: Floats | None = field(default=None, repr=False)

    @property
    def roi(self) -> float | None:
        return self.reward / self.spend if self.spend else None

    @property
    def model_error(self) -> float | None:
        """The standard error that modelled prices and outcomes give the reward."""
        return None if self.shifts is None else float((self.shifts**2).mean() ** 0.5)


@dataclass(frozen=True)
class Timeline:
    """What goes with each point of a trace."""

    time: Floats  # Seconds; empty if the flight is not timed.
    pace: Floats  # Spend, if each period's budget were spread evenly over its auctions.


@dataclass(frozen=True, kw_only=True)
class Prices:
    """How much a log of a bidder's own results says of the prices, in counts of auctions."""

    known: int
    capped: int  # Won, at a price no higher than the bid.
    unobserved: int  # Lost or without a result: the price has no upper bound.
    observed_up_to: float  # The highest price known, or bid that won.
    wins_only: bool  # The auctions that were lost are missing, so the optimum is not the market's.
    optimum_range: tuple[float, float] = (0.0, 0.0)  # Its reward, with open prices at either bound.


@dataclass(frozen=True, kw_only=True)
class Backtest:
    """The results for one campaign; or their totals, with each one's own in `campaigns`."""

    auctions: int
    terms: Terms
    feedback: str
    optimum: Optimum  # At first price, the best fixed bid for each of 20 bands of value.
    clairvoyant: Optimum | None  # At first price, the bound for a bidder who pays exactly each price.
    strategies: dict[str, StrategyResult]
    # With outcomes, the optimum at values scaled to the log's true total, and so on realised ROI.
    calibrated_optimum: Optimum | None = None
    bias: Bias | None = None
    roi_on: str = "predicted"
    as_logged: StrategyResult | None = None  # What the log's own bidder did, if the log says.
    # If values were learned: the first strategy at one value for all. `optimum` is then unknown, and 0.
    one_value: StrategyResult | None = None
    prices: Prices | None = None
    periods: int = 1
    max_cpa: float | None = None  # If the floor of `terms` was given so.
    shared: Terms | None = None  # The limits that the campaigns keep together.
    timeline: Timeline | None = field(default=None, repr=False)
    reading: Reading | None = None
    notes: tuple[str, ...] = ()
    campaigns: dict[str, "Backtest"] = field(default_factory=dict, repr=False)

    @property
    def wins_only(self) -> bool:
        return self.prices is not None and self.prices.wins_only

    def to_frame(self) -> pl.DataFrame:
        """A row for each campaign and strategy."""
        rows = [
            {"campaign": name, "strategy": each.name} | _pick(each, *FRAME_COLUMNS)
            for name, part in (self.campaigns or {"all": self}).items()
            for each in part.strategies.values()
        ]
        return pl.DataFrame(rows, infer_schema_length=None)

    def to_dict(self) -> dict[str, Any]:
        """The document that `--json` prints."""
        document: dict[str, Any] = {"auctions": self.auctions, "feedback": self.feedback}
        document |= _pick(self.terms, "budget", "min_roi", "auction", "objective")
        document |= _pick(self.terms, "daily_budget", "schedule", "even") | _pick(self, "periods", "roi_on")
        if self.shared:
            document["shared"] = _pick(self.shared, "budget", "min_roi")
        for name in ("optimum", "clairvoyant", "calibrated_optimum"):
            if (bound := getattr(self, name)) is not None:
                document[name] = _pick(bound, "reward", "spend", "roi", "limit")
        unshown = ("trace", "bids", "shifts")
        shown = [name for name in StrategyResult.__dataclass_fields__ if name not in unshown]
        shown += ["roi", "model_error"]
        document["strategies"] = [_pick(result, *shown) for result in self.strategies.values()]
        if self.as_logged:
            document["as_logged"] = _pick(self.as_logged, *shown)
        if self.one_value:
            document |= {"optimum": None, "one_value": _pick(self.one_value, *shown)}
        if self.prices:
            document |= _pick(self, "prices")
        if self.reading:
            document["columns"] = _pick(
                self.reading, "used", "per_thousand", "in_millionths", "features", "unused", "suspects"
            )
        if self.bias:
            document["bias"] = _pick(self.bias, "calibration", "error", "shown")
        document["notes"] = list(self.notes)
        if self.campaigns:
            document["campaigns"] = [{"name": name} | each.to_dict() for name, each in self.campaigns.items()]
        return document


def _pick(source: object, *names: str) -> dict[str, Any]:
    picked = {name: getattr(source, name) for name in names}
    return {
        name: asdict(part) if isinstance(part, Outcomes | Prices | Learned) else part
        for name, part in picked.items()
    }
