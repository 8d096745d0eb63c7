"""The HTML report of a backtest."""

import os
from collections.abc import Callable
from typing import Any

import numpy as np

from bidwell.evaluation.results import Backtest, Trace
from bidwell.problem.kernels import Floats
from bidwell.report.backtest_table import campaign_grid, largest_campaigns, remarks, setting, strategy_grid
from bidwell.report.page import GUIDE, Chart, Section, colour, line, write_page

LISTED_CAMPAIGNS, CHARTED_CAMPAIGNS = 1000, 12
PLAYED = "Share of auctions played"
AS_PERCENT = {"xaxis": {"tickformat": ".0%"}}


def write_backtest_page(result: Backtest, source: str, path: str | os.PathLike[str]) -> None:
    paragraphs = [setting(result, source), *remarks(result, LISTED_CAMPAIGNS)]
    if not result.campaigns:
        sections = [Section("", paragraphs, [strategy_grid(result)], _charts(result))]
    else:
        sections = [Section("", paragraphs, [strategy_grid(result), campaign_grid(result, LISTED_CAMPAIGNS)])]
        for name, part in largest_campaigns(result, CHARTED_CAMPAIGNS):
            sections.append(Section(f"Campaign {name}", part.notes, [strategy_grid(part)], _charts(part)))
    write_page("Bidwell backtest", sections, path)


def _charts(result: Backtest) -> list[Chart]:
    terms, best = result.terms, result.optimum.reward
    pace = line("even pace", [0, 1], [0, terms.budget], dash="dash")
    floor = [line("floor", [0, 1], [terms.min_roi] * 2, dash="dash")] if terms.min_roi else []
    optimum = line(
        "best possible" if not result.clairvoyant else "best fixed bids", [0, 1], [best] * 2, dash="dash"
    )
    running = {
        ("Spend against pace", "Spend"): [*_lines(result, lambda trace: trace.spend), pace],
        ("Running ROI against the floor", "ROI"): _lines(result, _roi) + floor,
        ("Reward against the optimum", "Reward"): [*_lines(result, lambda trace: trace.reward), optimum],
    }
    charts = [Chart(title, PLAYED, y, traces, layout=AS_PERCENT) for (title, y), traces in running.items()]
    return charts + _what_if_charts(result)


def _lines(result: Backtest, measure: Callable[[Trace], Floats]) -> list[dict[str, Any]]:
    return [
        line(each.name, each.trace.elapsed, measure(each.trace), colour(i))
        for i, each in enumerate(result.strategies.values())
        if each.trace
    ]


def _roi(trace: Trace) -> Floats:
    # The first few wins can have any ROI at all, and would flatten the rest of the chart.
    settled = np.where(trace.spend > 0.02 * trace.spend[-1], trace.spend, np.nan)
    return trace.credited / settled


def _what_if_charts(result: Backtest) -> list[Chart]:
    terms = result.terms

    def best(budget: float, min_roi: float) -> float:
        bought = result.optimum.supply.buy(budget, min_roi, terms.surplus)
        return bought.value - terms.surplus * bought.spend

    def yours(x: float) -> dict[str, Any]:
        return line("your limits", [x], [result.optimum.reward], GUIDE) | {
            "mode": "markers",
            "marker": {"size": 10},
        }

    caption = "The best reward in hindsight, with the other limit as it is."
    budgets = np.linspace(0, 3 * terms.budget, 61)
    by_budget = [best(budget, terms.min_roi) for budget in budgets]
    traces = [line("best reward", budgets, by_budget, colour(0)), yours(terms.budget)]
    charts = [Chart("What more budget would have earned", "Budget", "Reward", traces, caption)]
    if top := 1.5 * max(terms.min_roi, result.optimum.roi or 0.0):
        floors = np.linspace(0, top, 61)
        by_floor = [best(terms.budget, floor) for floor in floors]
        traces = [line("best reward", floors, by_floor, colour(0)), yours(terms.min_roi)]
        charts.append(Chart("What another floor would have earned", "ROI floor", "Reward", traces, caption))
    return charts
