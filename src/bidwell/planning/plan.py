"""`plan`: from a daily export to tomorrow's spend for each campaign."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date
from typing import Any

import numpy as np

from bidwell.logs.exports.columns import ExportLayout
from bidwell.logs.exports.export import Export, read_export
from bidwell.planning.advice import Adviser
from bidwell.planning.checks import on_excluded, things_to_check
from bidwell.planning.deciding.aims import aims_of
from bidwell.planning.deciding.bounds import bounds_for
from bidwell.planning.deciding.probe import with_probes
from bidwell.planning.deciding.split import Splitter
from bidwell.planning.deciding.step import step_towards, without_paused
from bidwell.planning.deciding.worth import ForEach
from bidwell.planning.earlier import EarlierPlan, read_earlier
from bidwell.planning.figures import campaign_plans, gain_of, total_of
from bidwell.planning.follow_up import failed_raises, follow_up
from bidwell.planning.leads import as_counts, only_counts, with_leads
from bidwell.planning.learning.model import Model, learn
from bidwell.planning.learning.standing import standing_of
from bidwell.planning.notes import notes_on
from bidwell.planning.options import Days, days_of
from bidwell.planning.results import Plan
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
    margin: ForEach = None,
    lead_value: ForEach = None,
    lag_days: int = 0,
    exclude: Days = (),
    sale: Days = (),
    sale_lift: float | None = None,
    earlier: Any = None,
    goal: str | None = None,
    by: str | None = None,
    columns: Mapping[str, str | Sequence[str]] | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
) -> Plan:
    """Split a daily budget among campaigns, for the most revenue or profit. See `docs/plan.md`.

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
    if goal is None and max_cpa is not None and not min_roi:
        goal = "conversions"
    layout = ExportLayout(
        goal=goal or ("revenue" if min_roi else None),
        by=by,
        columns=columns or {},
        decimal=decimal,
        date_order=date_order,
        has_lead_values=lead_value is not None and goal is None,
    )
    sales = days_of("sale", sale)
    if sale_lift is not None and not sales:
        raise InputError("sale_lift is for a sale; give its days with --sale")
    export = report if isinstance(report, Export) else read_export(report, layout)
    if goal is None and export is not report and export.goal == "revenue" and only_counts(export, lead_value):
        export = as_counts(report, layout)
    if export.goal == "revenue":
        export, lead_value = with_leads(export, lead_value), None
    excluded = days_of("exclude", exclude)
    export = replace(export, notes=(*export.notes, *on_excluded(export, excluded)))
    model = learn(
        export,
        lag_days=check_count("lag_days", lag_days, low=0),
        excluded=excluded,
        sales=sales,
        sale_lift=None if sale_lift is None else check_number("sale_lift", sale_lift, low=1, high=20),
    )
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
        "margin": margin,
        "lead_value": lead_value,
    }
    earlier = earlier.to_dict() if isinstance(earlier, Plan) else earlier
    return _decide(model, limits, None if earlier is None else read_earlier(earlier))


def replan(result: Plan, **limits: Any) -> Plan:
    """The plan for another budget, floor or other limit, without learning the curves again."""
    if unknown := limits.keys() - result.limits.keys():
        raise InputError(f"replan cannot change {', '.join(sorted(unknown))}; call plan for that")
    return _decide(result.model, result.limits | limits, result.earlier)


def _decide(model: Model, limits: dict[str, Any], earlier: EarlierPlan | None) -> Plan:
    aims = aims_of(model, **limits)
    too_soon = earlier is not None and (earlier.day - model.export.last_day).days == 1
    edited = earlier.typed_in(model.export) if earlier and too_soon else np.False_
    standing = standing_of(model.export, model.history.past_sales, aims.budget, model.demand.swinging, edited)
    aims = aims.with_others_held(model.export, standing.today)
    past = follow_up(earlier, model, aims.worth) if earlier and not too_soon else None
    failed = failed_raises(past, model.export.names, aims.worth)
    splitter = Splitter(model, standing, bounds_for(model, standing, aims, failed), aims)
    best, floor = splitter.target()
    target = with_probes(best, splitter)
    spend = step_towards(target, splitter)
    floor_binds, floor = floor != "free", splitter.verdict(floor, target, spend)
    probed = ~np.isclose(target, best, rtol=0.01, atol=0)
    target = without_paused(target, spend, splitter)
    adviser = Adviser(splitter=splitter, spend=spend, target=target, probed=probed, floor_binds=floor_binds)
    total = total_of(adviser)
    checks = tuple(things_to_check(model, standing, aims))
    checks += ("The report has no day since the earlier plan, so nothing has come of it yet.",) * too_soon
    return Plan(
        campaigns=campaign_plans(adviser),
        total=total,
        gain=gain_of(adviser, spend),
        target_gain=gain_of(adviser, target),
        floor=floor,
        checks=checks,
        notes=(*checks, *notes_on(adviser, total, floor)),
        follow_up=past,
        earlier=earlier,
        splitter=splitter,
        limits=limits,
    )
