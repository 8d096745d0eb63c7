"""The figures of a plan, once its spends are decided."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from bidwell.jit.kernels import Floats
from bidwell.logs.exports.days import WEEK
from bidwell.planning.advice import NOT_SETTABLE, Adviser
from bidwell.planning.learning.model import Model
from bidwell.planning.learning.noise import mean_and_range
from bidwell.planning.learning.series import ratio
from bidwell.planning.results import CampaignPlan, Gain, Total


def gain_of(adviser: Adviser, spend: Floats) -> Gain:
    curves, today, worth = adviser.model.curves, adviser.standing.today, adviser.splitter.aims.worth
    gains, judged = curves.draws(spend) - curves.draws(today), adviser.model.export.judged
    cost, unjudged = (float((spend - today)[which].sum()) for which in (judged, ~judged))
    revenue, low, high = mean_and_range(gains.sum(1))
    gain = Gain(spend=cost, unjudged_spend=unjudged, revenue=revenue, low=low, high=high)
    if not worth.is_profit:
        return gain
    profit, low, high = mean_and_range(gains @ worth.per_unit - cost)
    return replace(gain, profit=profit, profit_low=low, profit_high=high)


def total_of(adviser: Adviser) -> Total:
    model, spend, today = adviser.model, adviser.spend, adviser.standing.today
    low, high = model.total_range(spend)
    return Total(
        today_spend=float(today.sum()),
        spend=float(spend.sum()),
        target_spend=float(adviser.target.sum()),
        expected_revenue=float(model.forecast(spend).sum()),
        revenue_low=low,
        revenue_high=high,
        average_revenue=model.curves.total(spend),
        today_revenue=model.curves.total(today),
        target_revenue=model.curves.total(adviser.target),
        assured_revenue=adviser.splitter.assured(adviser.target),
    )


def campaign_plans(adviser: Adviser) -> list[CampaignPlan]:
    export, columns = adviser.model.export, _columns(adviser)
    advice = adviser.advice() if export.settable else [NOT_SETTABLE] * len(export.names)
    order = np.argsort(-columns["today_spend" if export.settable else "roi_low"], kind="stable")
    return [
        CampaignPlan(
            name=export.names[i],
            **_identity(adviser.model, i),
            **asdict(advice[i]),
            **{key: _number(column[i]) for key, column in columns.items()},
        )
        for i in order
    ]


def _number(cell: float) -> Any:
    return None if np.isnan(cell) else float(cell)


def _identity(model: Model, i: int) -> dict[str, Any]:
    campaign = model.export.campaigns[i]
    return {
        "platform": campaign.platform or None,
        "id": campaign.id or None,
        "budget_kind": "shared" if campaign.shared_budget else campaign.budget_kind or None,
        "shared_budget": campaign.shared_budget or None,
    }


def _columns(adviser: Adviser) -> dict[str, Floats]:
    model, standing, spend = adviser.model, adviser.standing, adviser.spend
    export, history, curves = model.export, model.history, model.curves
    known = np.where(history.days > 0, 1.0, np.nan)
    # Busy days raise the usual spend, but they do not move a campaign along its curve.
    spent = history.spend * history.seen
    usual = history.usual * np.exp(ratio((spent * model.demand.effort).sum(1), spent.sum(1)))
    roi, roi_low, roi_high = np.array(curves.expected_range(usual)) / usual * known
    # Where no budget holds a day's spend, that may stray too.
    unsteadiness = np.where(standing.capped, 0, np.minimum(history.recent_variation(2 * WEEK), 0.5))
    expected = model.forecast(spend)
    low, high = curves.day_range(spend, expected, unsteadiness)
    lifetime = np.array([each.lifetime_budget for each in export.campaigns], float)
    return {
        "today_spend": standing.today,
        "spend": spend,
        "target_spend": adviser.target,
        "budget": np.where(np.isnan(lifetime), export.budget, lifetime),
        "expected_revenue": expected,
        "revenue_low": low,
        "revenue_high": high,
        "marginal_roi": np.where((spend > 0) & export.judged, curves.marginals(spend).mean(0), np.nan),
        "roi": roi,
        "roi_low": roi_low,
        "roi_high": roi_high,
        "history_spend": export.spend.sum(1),
        "history_revenue": export.revenue.sum(1),
        "gain": (curves.draws(spend) - curves.draws(standing.today)).mean(0),
        "lag_days": history.lag.days,
        "margin": adviser.splitter.aims.worth.margin,
    }
