"""The HTML report of a plan."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bidwell.jit.kernels import Floats
from bidwell.planning.learning.noise import RANGE, RANGE_ENDS
from bidwell.planning.results import CampaignPlan, Plan, Total
from bidwell.problem.files import write_atomically
from bidwell.report.page import GUIDE, Chart, Section, colour, line, render_page
from bidwell.report.plan_decision import decision_html, money, return_on
from bidwell.report.plan_table import (
    follow_up_grid,
    follow_up_lines,
    other_notes,
    outlook,
    plan_grid,
    record_lines,
    summary,
    what_was_read,
)
from bidwell.report.text import Grid, amount

POINTS = 40
MOST_CURVES = 500
MARKERS = {
    "days": {"color": colour(1), "size": 6, "opacity": 0.8},
    "days left out": {"color": colour(1), "size": 6, "symbol": "circle-open"},
    "today": {"color": GUIDE, "size": 11, "symbol": "square"},
    "target": {"color": colour(2), "size": 12, "symbol": "diamond"},
}
FROM_ZERO = {"xaxis": {"rangemode": "tozero"}, "yaxis": {"rangemode": "tozero"}}


def write_plan_page(plan: Plan, source: str, path: str | os.PathLike[str]) -> None:
    write_atomically(path, plan_page(plan, source))


def plan_page(plan: Plan, source: str) -> bytes:
    """The decision, and then the evidence for it."""
    curves, count = _curve_charts(plan), len(plan.campaigns)
    about = (
        "Dots are days. The line is an average day at today's level of demand, and the band is its "
        f"{RANGE:.0%} range; single days stray further."
    )
    if len(curves) < count:
        about += f" The {len(curves)} that spent most have a chart."
    decision, sections = plan_opening(plan, _record_charts(plan))
    if plan.export.settable:
        grid = _outlook_grid(plan)
        sections.append(Section("What to expect", [outlook(plan)], [grid], [_budget_chart(plan)]))
    sections.append(Section("What was read", [what_was_read(plan, source), *plan.export.routine_notes]))
    sections.append(Section(f"Each {plan.export.level}", [about], charts=curves))
    return render_page(plan_title(plan), sections, decision).encode(errors="replace")


def plan_opening(plan: Plan, record_charts: Sequence[Chart] = ()) -> tuple[str, list[Section]]:
    """The decision as HTML, and what to know beside it. Ads have no budgets, so they get a ranking."""
    if not plan.export.settable:
        return "", [Section("", [*plan.notes, *summary(plan)], [plan_grid(plan, plan.campaigns)])]
    sections = [Section("What to know", other_notes(plan))]
    if plan.follow_up:
        grid = follow_up_grid(plan, len(plan.follow_up.campaigns))
        sections.append(Section("What came of the earlier plan", follow_up_lines(plan), [grid]))
    if plan.record:
        sections.append(Section("Its record on this account", record_lines(plan), charts=record_charts))
    return decision_html(plan), sections


def plan_title(plan: Plan) -> str:
    when = "the week from " * (plan.per == "week")
    return f"Plan for {when}{plan.day:%A} {plan.day.day} {plan.day:%B %Y}"


def _outlook_grid(plan: Plan) -> Grid:
    export = plan.export
    is_revenue = export.goal == "revenue"
    shown = partial(money, currency=export.currency) if is_revenue else amount

    def row(name: str, forecast: CampaignPlan | Total, revenue: float, spend: float) -> list[str]:
        low, high = shown(forecast.revenue_low), shown(forecast.revenue_high)
        return [name, shown(forecast.expected_revenue), f"{low} to {high}", return_on(plan, revenue, spend)]

    rows = [
        row(each.name, each, each.history_revenue, each.history_spend)
        for each in plan.campaigns
        if each.spend
    ]
    rows.append(row("Total", plan.total, plan.judged_revenue, plan.judged_spend.so_far))
    so_far = "Return so far" if is_revenue else "Cost of each so far"
    return Grid([export.level.capitalize(), export.goal.capitalize(), "Range", so_far], rows)


def _budget_chart(plan: Plan) -> Chart:
    total, goal = plan.total, plan.export.goal.capitalize()
    targets = {campaign.name: campaign.target_spend for campaign in plan.campaigns}
    splits = plan.splitter.by_budget(POINTS, np.array([targets[name] for name in plan.export.names]))
    revenue = plan.splitter.curves.draws(splits).sum(1)
    low, high = np.quantile(revenue, RANGE_ENDS, axis=0)
    traces = [
        *_curve("best split", splits.sum(0), revenue.mean(0), low, high),
        _dots("today", [total.today_spend], [total.today_revenue]),
        _dots("target", [total.target_spend], [total.target_revenue]),
    ]
    if plan.aims.min_roi:
        ends = splits.sum(0)[[0, -1]]
        traces.append(line("floor", ends, plan.aims.min_roi * (ends - plan.aims.unjudged), dash="dash"))
    caption = "An average day, over the budgets that the history supports."
    return Chart(f"{goal} against total budget", "Daily budget", goal, traces, caption)


def _record_charts(plan: Plan) -> list[Chart]:
    if not (record := plan.record):
        return []
    steps = np.arange(len(record.days), dtype=float)
    traces = [
        *_curve("forecast", steps, *map(np.array, (record.forecast, record.low, record.high))),
        line("simple rule", steps, record.simple, dash="dot"),
        _dots("days", steps, record.actual),
    ]
    dated = [trace | {"x": [str(record.days[int(step)]) for step in trace["x"]]} for trace in traces]
    return [Chart("", "", plan.export.goal.capitalize(), dated)]


def _curve_charts(plan: Plan) -> list[Chart]:
    history, index = plan.history, {name: i for i, name in enumerate(plan.export.names)}
    reach = 1.1 * np.maximum(history.spend.max(1), plan.splitter.bounds.high)
    spends = reach[:, None] * np.linspace(0, 1, POINTS) ** 1.5
    bands = np.array(plan.splitter.curves.expected_range(spends))
    largest = set(np.argsort(-history.spent)[:MOST_CURVES]) & set(np.flatnonzero(history.days))
    return [
        _curve_chart(plan, campaign, i, spends[i], bands[:, i])
        for campaign in plan.campaigns
        if (i := index[campaign.name]) in largest
    ]


def _curve_chart(plan: Plan, campaign: CampaignPlan, i: int, spends: Floats, band: Floats) -> Chart:
    history = plan.history
    ordinary, unusual = history.seen[i], (history.spend[i] > 0) & ~history.seen[i]
    traces = [
        *_curve("curve", spends, *band),
        _dots("days", history.spend[i, ordinary], history.revenue[i, ordinary]),
    ]
    if unusual.any():
        traces.append(_dots("days left out", history.spend[i, unusual], history.revenue[i, unusual]))
    chart = Chart(campaign.name, "Daily spend", plan.export.goal.capitalize(), traces, layout=FROM_ZERO)
    if not plan.export.settable:
        return chart
    for name, spend in (
        ("today", campaign.today_spend),
        ("target", campaign.target_spend),
    ):
        traces.append(_dots(name, [spend], [np.interp(spend, spends, band[0])]))
    return replace(chart, caption=campaign.reason)


def _curve(name: str, x: Floats, mean: Floats, low: Floats, high: Floats) -> list[dict[str, Any]]:
    band = line(f"{RANGE:.0%} range", np.append(x, x[::-1]), np.append(high, low[::-1]))
    shade = {"fill": "toself", "fillcolor": "rgba(0,114,178,0.15)", "line": {"width": 0}, "hoverinfo": "skip"}
    return [band | shade, line(name, x, mean, colour(0))]


def _dots(name: str, x: ArrayLike, y: ArrayLike) -> dict[str, Any]:
    return line(name, x, y) | {"mode": "markers", "marker": MARKERS[name], "cliponaxis": False}
