"""`plan`: from a daily export to tomorrow's spend for each campaign."""

from collections.abc import Mapping
from dataclasses import asdict
from datetime import date
from typing import Any

import numpy as np

from bidwell.logs.exports.columns import ExportLayout
from bidwell.logs.exports.export import Export, read_export
from bidwell.planning.advice import NOT_SETTABLE, Advice, Adviser
from bidwell.planning.checks import things_to_check
from bidwell.planning.deciding.aims import Aims, period_of, spend_limits
from bidwell.planning.deciding.probe import with_probes
from bidwell.planning.deciding.room import room_for
from bidwell.planning.deciding.split import Splitter
from bidwell.planning.deciding.step import step_towards
from bidwell.planning.learning.curves import Curves
from bidwell.planning.learning.fit import fit_curves
from bidwell.planning.learning.history import History, history_of
from bidwell.planning.notes import notes_on
from bidwell.planning.results import CampaignPlan, Plan, Total
from bidwell.problem.errors import InputError, check_count, check_number
from bidwell.problem.kernels import Floats


def plan(
    report: Any,
    *,
    budget: float | None = None,
    min_roi: float = 0.0,
    max_cpa: float | None = None,
    confidence: float = 0.975,
    min_marginal_roi: float = 0.0,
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
    if max_cpa is not None:
        if min_roi or goal == "revenue":
            raise InputError(
                "max_cpa is a floor on conversions; give it without min_roi or a goal of revenue"
            )
        min_roi, goal = 1 / check_number("max_cpa", max_cpa, low=1e-12), "conversions"
    if budget is None and period_budget is None:
        raise InputError("give --budget for each day, or --period-budget with --end")
    daily = np.inf if budget is None else check_number("budget", budget, above=True)
    layout = ExportLayout(
        goal=goal or "revenue", by=by, columns=columns or {}, decimal=decimal, date_order=date_order
    )
    export = read_export(report, layout)
    period = period_of(export, period_budget, start, end)
    minimum, maximum = spend_limits(export.names, min_spend, max_spend)
    aims = Aims(
        budget=min(daily, period.daily_budget) if period else daily,
        min_roi=min_roi,
        confidence=confidence,
        min_marginal_roi=min_marginal_roi,
        max_step=max_step,
        minimum=minimum,
        maximum=maximum,
        period=period,
    )
    return _plan(export, history_of(export, check_count("lag_days", lag_days, low=0), aims.budget), aims)


def _plan(export: Export, history: History, aims: Aims) -> Plan:
    curves = fit_curves(history)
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
        campaigns.append(CampaignPlan(name=export.names[i], **asdict(advice[i]), **numbers))
    return campaigns
