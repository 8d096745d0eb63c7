"""A plan, as the user gets it."""

from dataclasses import asdict, dataclass, field
from datetime import date, timedelta
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from msgspec import to_builtins

from bidwell.logs.exports.export import Export
from bidwell.planning.deciding.aims import Aims
from bidwell.planning.deciding.split import Floor, Splitter
from bidwell.planning.earlier import EarlierPlan
from bidwell.planning.follow_up import FollowUp
from bidwell.planning.learning.history import History, UnusualPeriod
from bidwell.planning.learning.model import Model
from bidwell.planning.learning.noise import RANGE
from bidwell.planning.learning.record import TrackRecord

WORDS = ("name", "action", "reason", "change", "platform", "id", "budget_kind", "shared_budget")


@dataclass(frozen=True, kw_only=True)
class CampaignPlan:
    """Amounts are for one day, apart from the history's. Revenue is conversions, if they are the goal."""

    name: str
    action: str
    today_spend: float
    spend: float  # Proposed for tomorrow.
    target_spend: float  # Where the daily steps lead.
    budget: float | None  # As the export gives it.
    new_budget: float | None  # Only if the advice is to set one.
    expected_revenue: float  # Tomorrow, at `spend`; the range includes the day's luck.
    revenue_low: float
    revenue_high: float
    marginal_roi: float | None  # At `spend`.
    roi: float | None  # On an average day at its usual spend; the range is that of the average.
    roi_low: float | None
    roi_high: float | None
    history_spend: float
    history_revenue: float
    reason: str
    change: str  # The action with its size, in words.
    bid_change: float | None  # A signed share, if the advice is to move bids.
    target_change: float | None  # The same move, made with a target for ROAS or CPA.
    gain: float  # Its part of the plan's `gain.revenue`.
    platform: str | None
    id: str | None
    budget_kind: str | None  # "daily", "lifetime" or "shared": what `new_budget` is to be typed as.
    shared_budget: str | None
    lag_days: float | None  # The mean wait from spend to sale.
    margin: float | None


@dataclass(frozen=True, kw_only=True)
class Gain:
    """What another split changes from today's, on the same ordinary day. Ranges are those of the mean."""

    spend: float  # In the campaigns that are judged. All but the next figure cover only those.
    unjudged_spend: float
    revenue: float
    low: float
    high: float
    profit: float | None = None  # Only where margins or lead values are known.
    profit_low: float | None = None
    profit_high: float | None = None


@dataclass(frozen=True, kw_only=True)
class Total:
    today_spend: float
    spend: float
    target_spend: float
    expected_revenue: float
    revenue_low: float
    revenue_high: float
    average_revenue: float  # At `spend`, but on an average day, as are the next three.
    today_revenue: float
    target_revenue: float
    assured_revenue: float  # At the target, with the floor's confidence.


class JudgedSpend(NamedTuple):
    so_far: float
    today: float
    tomorrow: float
    target: float


@dataclass(frozen=True, kw_only=True)
class Plan:
    campaigns: list[CampaignPlan]  # The largest first; or, if they are not settable, the surest best.
    total: Total
    gain: Gain  # Of tomorrow's step.
    target_gain: Gain
    floor: Floor
    notes: tuple[str, ...]
    checks: tuple[str, ...]  # Those of the notes to read before trusting the plan.
    follow_up: FollowUp | None
    earlier: EarlierPlan | None = field(repr=False)
    splitter: Splitter = field(repr=False)
    limits: dict[str, Any] = field(repr=False)  # As the user gave them, for `replan`.

    @property
    def model(self) -> Model:
        return self.splitter.model

    @property
    def export(self) -> Export:
        return self.model.export

    @property
    def history(self) -> History:
        return self.model.history

    @property
    def record(self) -> TrackRecord | None:
        return self.model.record

    @property
    def unusual_days(self) -> tuple[UnusualPeriod, ...]:
        return self.history.unusual

    @property
    def changes(self) -> list[CampaignPlan]:
        """The campaigns that need something done, those whose spend moves most first."""
        acted_on = (
            each for each in self.campaigns if each.new_budget or each.bid_change or each.action == "review"
        )
        return sorted(acted_on, key=lambda each: -abs(each.spend - each.today_spend))

    @property
    def judged_spend(self) -> JudgedSpend:
        """Returns are taken over this spend: that of the campaigns whose results the plan counts."""
        judged = dict(zip(self.export.names, self.export.judged, strict=True))
        spends = [
            (each.history_spend, each.today_spend, each.spend, each.target_spend)
            for each in self.campaigns
            if judged[each.name]
        ]
        return JudgedSpend(*np.reshape(spends, (-1, 4)).sum(0).tolist())

    @property
    def judged_revenue(self) -> float:
        """So far."""
        return float(self.export.revenue[self.export.judged].sum())

    @property
    def per(self) -> str:
        """How long the plan stands. Its amounts are for one day in either case."""
        return "day" if self.export.row_days == 1 else "week"

    @property
    def kind_of_day(self) -> str:
        return "an ordinary day" if self.model.lift == 1 else "a day of the sale"

    @property
    def aims(self) -> Aims:
        return self.splitter.aims

    @property
    def day(self) -> date:
        return self.export.last_day + timedelta(1)

    @property
    def floor_met(self) -> bool:
        return self.floor in ("free", "binding")

    def to_frame(self) -> pl.DataFrame:
        frame = pl.DataFrame(self.campaigns, infer_schema_length=None)
        return frame.with_columns(
            pl.exclude(WORDS).cast(pl.Float64), pl.col(WORDS).cast(pl.String), day=self.day
        )

    def to_dict(self) -> dict[str, Any]:
        """The document that `--json` prints."""
        export, aims = self.export, self.aims
        read = {"rows": export.rows, "days": export.days, **export.totals, "columns": export.headers}
        document = {
            "day": str(self.day),
            "per": self.per,
            "level": export.level,
            "settable": export.settable,
            "goal": export.goal,
            "currency": export.currency or None,
            "read": read | {"first_day": str(export.first_day), "last_day": str(export.last_day)},
            "budget": aims.budget,
            "min_roi": aims.min_roi,
            "for_profit": aims.for_profit,
            "confidence": aims.confidence,
            "floor_met": self.floor_met,
            "range": RANGE,
            "total": asdict(self.total),
            "judged_spend": self.judged_spend._asdict(),
            "gain": asdict(self.gain),
            "target_gain": asdict(self.target_gain),
            "campaigns": [asdict(campaign) for campaign in self.campaigns],
            "unusual_days": [to_builtins(period) for period in self.unusual_days],
            "record": self.record and to_builtins(self.record),
            "notes": list(self.notes),
        }
        parts = {"period": aims.period, "follow_up": self.follow_up}
        return document | {key: to_builtins(part) for key, part in parts.items() if part}
