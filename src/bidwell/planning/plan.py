"""`plan`: from a daily export to tomorrow's spend for each campaign."""

from collections.abc import Mapping
from dataclasses import asdict
from datetime import date
from typing import Any

import numpy as np

from bidwell.jit.kernels import Floats
from bidwell.logs.exports.columns import ExportLayout
from bidwell.logs.exports.export import Export, read_export
from bidwell.planning.advice import NOT_SETTABLE, Advice, Adviser, size_of
from bidwell.planning.checks import things_to_check
from bidwell.planning.deciding.aims import Aims, period_of, spend_limits
from bidwell.planning.deciding.probe import with_probes
from bidwell.planning.deciding.room import room_for
from bidwell.planning.deciding.split import Splitter
from bidwell.planning.deciding.step import step_towards
from bidwell.planning.learning.curves import RANGE, Curves
from bidwell.planning.learning.fit import fit_curves
from bidwell.planning.learning.history import History, history_of
from bidwell.planning.notes import notes_on
from bidwell.planning.results import CampaignPlan, Gain, Plan, Total
from bidwell.problem.errors import InputError, check_count, check_number


def plan(
    report: Any,
    *,
    budget: float | str | None = None,
    min_roi: float = 0.0,
    max_cpa: float | None = None,
    confidence: float = 0.975,
    min_marginal_roi: float | None = None,
    max_step: float = 0.2,
    min_spend: Mapping[str, float] | None = None,
    max_spend: Mapping[str, float] | None = None,
    period_budget: float | None = None,
    start: date | str | None = None,
    end: date | str | None = None,
    lag_days: int = 0,
    goal: str | None = None,
    by: str | None = None,
    columns: Mapping[str, str] | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
) -> Plan:
    """Split a daily budget among campaigns, for the most revenue. `docs/plan.md` explains each setting.

    `report` is a path, a Polars or pandas frame, a mapping of arrays, or a list of them.

    >>> days = [f"2027-01-{day:02}" for day in range(1, 15)]
    >>> report = {
    ...     "date": days * 2,
    ...     "campaign": ["Brand"] * 14 + ["Generic"] * 14,
    ...     "spend": [100] * 28,
    ...     "revenue": [500] * 14 + [150] * 14,
    ... }
    >>> [(each.name, each.action, round(each.spend)) for each in plan(report, budget=200).campaigns]
    [('Brand', 'set budget', 115), ('Generic', 'set budget', 85)]
    """
    if max_cpa is not None and not min_roi and goal is None:
        goal = "conversions"
    layout = ExportLayout(
        goal=goal or "revenue", by=by, columns=columns or {}, decimal=decimal, date_order=date_order
    )
    export = report if isinstance(report, Export) else read_export(report, layout)
    limits = {
        "budget": budget,
        "min_roi": min_roi,
        "max_cpa": max_cpa,
        "confidence": confidence,
        "min_marginal_roi": min_marginal_roi,
        "max_step": max_step,
        "min_spend": min_spend,
        "max_spend": max_spend,
        "period_budget": period_budget,
        "start": start,
        "end": end,
    }
    history = history_of(export, check_count("lag_days", lag_days, low=0), np.inf)
    return _plan(export, history, fit_curves(history), limits)


def replan(earlier: Plan, **limits: Any) -> Plan:
    """The plan for another budget, floor or other limit, without learning the curves again."""
    return _plan(earlier.export, earlier.history, earlier.splitter.curves, earlier.limits | limits)


def _aims(export: Export, history: History, limits: dict[str, Any]) -> Aims:
    budget, min_roi = limits["budget"], limits["min_roi"]
    if limits["max_cpa"] is not None:
        if min_roi or export.goal == "revenue":
            raise InputError(
                "max_cpa is a floor on conversions; give it without min_roi or a goal of revenue"
            )
        min_roi = 1 / check_number("max_cpa", limits["max_cpa"], low=1e-12)
    if budget is None and limits["period_budget"] is None:
        raise InputError("give --budget for each day, or --period-budget with --end")
    if budget == "today":
        budget = history.today.sum() or history.usual.sum()
    daily = np.inf if budget is None else check_number("budget", budget, above=True)
    period = period_of(export, limits["period_budget"], limits["start"], limits["end"])
    minimum, maximum = spend_limits(export.names, limits["min_spend"], limits["max_spend"])
    return Aims(
        budget=min(daily, period.daily_budget) if period else daily,
        min_roi=min_roi,
        confidence=limits["confidence"],
        min_marginal_roi=limits["min_marginal_roi"] or 0.0,
        max_step=limits["max_step"],
        minimum=minimum,
        maximum=maximum,
        period=period,
    )


def _gain(curves: Curves, spend: Floats, today: Floats) -> Gain:
    draws = (curves.draws(spend) - curves.draws(today)).sum(1)
    low, high = np.quantile(draws, [(1 - RANGE) / 2, (1 + RANGE) / 2]).tolist()
    return Gain(spend=float((spend - today).sum()), revenue=float(draws.mean()), low=low, high=high)


def _plan(export: Export, history: History, curves: Curves, limits: dict[str, Any]) -> Plan:
    aims = _aims(export, history, limits)
    splitter = Splitter(curves, room_for(history, curves, aims, export.goal == "revenue"), aims)
    best, floor = splitter.target()
    target = with_probes(best, history, splitter, export.last_day.toordinal())
    spend = step_towards(target, history.today, splitter)
    probed = ~np.isclose(target, best, rtol=0.01, atol=0)
    losing = (curves.marginals(spend).mean(0) < 1) & (export.goal == "revenue")
    adviser = Adviser(
        history=history, splitter=splitter, spend=spend, target=target, probed=probed, losing=losing
    )
    advice = adviser.advice() if export.settable else [NOT_SETTABLE] * len(spend)
    expected, low, high = curves.forecast(spend, history.unsteadiness)
    forecast = {"expected_revenue": expected, "revenue_low": low, "revenue_high": high}
    figures = {"today_spend": history.today, "spend": spend, "target_spend": target}
    total = Total(
        **{key: float(column.sum()) for key, column in figures.items()},
        **{key: float(column[-1]) for key, column in forecast.items()},
        average_revenue=curves.total(spend),
        today_revenue=curves.total(history.today),
        target_revenue=curves.total(target),
        assured_revenue=splitter.assured(target),
    )
    checks = tuple(things_to_check(export, history, aims))
    return Plan(
        campaigns=_campaigns(export, history, curves, figures | forecast, advice),
        total=total,
        gain=_gain(curves, spend, history.today),
        target_gain=_gain(curves, target, history.today),
        limits=limits,
        floor=floor,
        checks=checks,
        notes=(*checks, *notes_on(export, adviser, total, floor)),
        export=export,
        history=history,
        splitter=splitter,
    )


def _campaigns(
    export: Export, history: History, curves: Curves, figures: dict[str, Floats], advice: list[Advice]
) -> list[CampaignPlan]:
    spend = figures["spend"]
    known = np.where(history.days > 0, 1.0, np.nan)
    rois = np.array(curves.expected_range(history.usual)) / history.usual * known
    columns = figures | {
        "budget": export.budget,
        "gain": (curves.draws(spend) - curves.draws(history.today)).mean(0),
        "marginal_roi": np.where(spend > 0, curves.marginals(spend).mean(0), np.nan),
        **dict(zip(("roi", "roi_low", "roi_high"), rois, strict=True)),
        "history_spend": export.spend.sum(1),
        "history_revenue": export.revenue.sum(1),
    }
    campaigns = []
    for i in np.argsort(-history.today if export.settable else -rois[1], kind="stable"):
        numbers: dict[str, Any] = {
            key: None if np.isnan(column[i]) else float(column[i]) for key, column in columns.items()
        }
        size = size_of(advice[i], spend[i], history.today[i], export.goal)
        campaigns.append(CampaignPlan(name=export.names[i], **asdict(advice[i]), **size, **numbers))
    return campaigns
