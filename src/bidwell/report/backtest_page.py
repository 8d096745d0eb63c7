"""The HTML report of a backtest."""

import math
import os
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from typing import Any

import numpy as np

from bidwell.evaluation.backtesting.results import Backtest, Timeline, Trace
from bidwell.evaluation.backtesting.verdict import is_calibrated, yardstick_of
from bidwell.evaluation.yardsticks.periods import reward_under
from bidwell.jit.kernels import Floats
from bidwell.problem.errors import LARGEST_AMOUNT
from bidwell.problem.periods import find_zone
from bidwell.report.backtest_answer import answer, leading, outcome_words
from bidwell.report.backtest_learned import calibration_charts, learned_grids
from bidwell.report.backtest_table import grids, largest_campaigns, learned_by, with_logged
from bidwell.report.backtest_words import cautions, explanations, per_period, remarks, setting
from bidwell.report.page import GUIDE, Chart, Section, colour, line, write_page

TITLE = "Bidwell backtest"
LISTED_CAMPAIGNS, CHARTED_CAMPAIGNS = 1000, 12
MOST_LINES = 120  # Over all campaigns, for each kind of chart. With the above, this bounds the page's size.
WHAT_IF_POINTS = 40


def write_backtest_page(result: Backtest, source: str, path: str | os.PathLike[str]) -> None:
    write_page(TITLE, backtest_sections(result, source), path)


def backtest_sections(result: Backtest, source: str, heading: str = "") -> list[Section]:
    strategies, *others = grids(result, LISTED_CAMPAIGNS)
    opening = [setting(result, source), *cautions(result)]
    sections = [Section(heading, opening, [strategies], _charts(result), answer(result))]
    if (learned := learned_by(result)) and (tables := learned_grids(learned)):
        sections.append(
            Section(f"What {leading(result).name} learned", (), tables, calibration_charts(learned))
        )
    if (explained := explanations(result, LISTED_CAMPAIGNS)) or others:
        sections.append(Section("Behind the figures", explained, others))
    charted = min(CHARTED_CAMPAIGNS, MOST_LINES // (len(result.strategies) + 1))
    for name, part in largest_campaigns(result, charted):
        named = replace(part, reading=result.reading)  # So that it calls its outcomes the same.
        tables = grids(named, 0)
        tables += learned_grids(learned) if (learned := learned_by(part)) else []
        sections.append(Section(f"Campaign {name}", remarks(part, 0), tables, _charts(named)))
    return sections


def _charts(result: Backtest) -> list[Chart]:
    if not result.timeline:
        return []
    return _running_charts(result, result.timeline) + _what_if_charts(result)


def _running_charts(result: Backtest, timeline: Timeline) -> list[Chart]:
    terms, points = result.terms, len(timeline.pace)
    scale = result.bias.calibration if result.bias and is_calibrated(result) else 1.0
    x_title, x, axis = _x_axis(result, timeline)

    traces = {each.name: each.trace for each in with_logged(result) if each.trace}

    def chart(
        title: str, y_title: str, measure: Callable[[Trace], Floats], guide: str, y: Any, caption: str = ""
    ) -> Chart:
        lines = [line(name, [], measure(trace), colour(i)) for i, (name, trace) in enumerate(traces.items())]
        if guide:
            lines.append(line(guide, [], np.broadcast_to(y, points), dash="dash"))
        return Chart(title, x_title, y_title, [each | {"x": x} for each in lines], caption, {"xaxis": axis})

    def reward(trace: Trace) -> Floats:
        return scale * (trace.reward + terms.surplus * trace.spend) - terms.surplus * trace.spend

    def credited(trace: Trace) -> Floats:
        return _per_spend(trace.credited, trace)

    def reported(trace: Trace) -> Floats:
        return _per_spend(trace.reported, trace) - terms.surplus

    def cost_of_one(trace: Trace) -> Floats:
        return worth / np.where(trace.reported > 0, reported(trace), np.nan)

    pace = f"The pace spreads {'each period’s' if terms.renews else 'the'} budget evenly over its auctions."
    credit = "At the values credited when it bid." if result.roi_on == "realised" else ""
    best = "best fixed bids" if result.clairvoyant else "best possible"
    calibrated = f"At values × {scale:.3g}, as the outcomes show." if scale != 1 else ""
    words, floor = outcome_words(result), "floor" if terms.min_roi else ""
    gain, worth = (words.noun.title(), words.worth) if result.one_value else ("Reward", 1.0)
    if len(traces) > 1:  # Running totals would lie on top of each other.
        name = (result.one_value or leading(result)).name if result.strategies else next(iter(traces))
        usual, above = reward(traces[name]), f"Each running total, less that of {name}. {calibrated}"
        earned = chart(
            f"{gain} ahead of {name}", "Difference", lambda each: (reward(each) - usual) / worth, "", 0, above
        )
    else:
        earned = chart(f"{gain} so far", "Reward", reward, best, yardstick_of(result).reward, calibrated)
    charts = [
        earned,
        chart(
            "Spend ahead of an even pace", "Difference", lambda each: each.spend - timeline.pace, "", 0, pace
        ),
        chart(
            "Running ROI" + " against the floor" * bool(floor), "ROI", credited, floor, terms.min_roi, credit
        ),
    ]
    if result.one_value:  # What it credited itself is no result.
        charts.pop()
    if any(each.outcomes for each in result.strategies.values()):
        late = "From the conversions reported by then, so it reads low while some are still to come."
        if result.one_value and words.cost and not terms.surplus:
            early = f"From the {words.noun} reported by then, so it reads high while some are still to come."
            limit = worth / (terms.min_roi or math.inf)
            charts.append(
                chart(f"{words.cost} so far", words.cost, cost_of_one, floor and "limit", limit, early)
            )
        else:
            charts.append(chart("Realised ROI so far", "ROI", reported, floor, terms.min_roi, late))
    return charts


def _x_axis(result: Backtest, timeline: Timeline) -> tuple[str, list[Any], dict[str, Any]]:
    if not len(timeline.time):
        return (
            "Share of auctions played",
            np.linspace(0, 1, len(timeline.pace)).round(4).tolist(),
            {"tickformat": ".0%"},
        )
    if timeline.time[0] < 365 * 86_400:  # Seconds from a start of the log's own.
        return "Hours", (timeline.time / 3600).round(6).tolist(), {}
    zone = find_zone(result.terms.timezone)
    times = [f"{datetime.fromtimestamp(time, zone):%Y-%m-%d %H:%M:%S.%f}"[:-3] for time in timeline.time]
    return f"Time ({zone})", times, {"type": "date"}


def _per_spend(reward: Floats, trace: Trace) -> Floats:
    # The first few wins can have any ROI at all, and would flatten the rest of the chart.
    return reward / np.where(trace.spend > 0.02 * trace.spend[-1], trace.spend, np.nan)


def _what_if_charts(result: Backtest) -> list[Chart]:
    terms, optimum = result.terms, yardstick_of(result)
    if result.one_value or (result.prices and result.prices.wins_only):
        return []  # What more money would have bought is not in the log.
    caption = "The best reward in hindsight, with the other limit as it is."
    if result.prices and result.prices.known < result.auctions:
        caption += " It rests on modelled prices."

    def chart(title: str, x_title: str, yours: float, top: float, reward: Callable[[float], float]) -> Chart:
        x = np.union1d(np.linspace(0, top, WHAT_IF_POINTS), [yours])
        mark = line("your limits", [yours], [optimum.reward], GUIDE) | {
            "mode": "markers",
            "marker": {"size": 10},
        }
        return Chart(
            title, x_title, "Reward", [line("best reward", x, [*map(reward, x)], colour(0)), mark], caption
        )

    def by_budget(budget: float) -> float:
        return reward_under(optimum, terms, budget, terms.min_roi) if budget else math.nan

    def by_floor(floor: float) -> float:
        return reward_under(optimum, terms, terms.budget, floor)

    budget = f"Budget {per_period(terms)}".strip()
    charts = [
        chart(
            "What more budget would have earned",
            budget,
            terms.budget,
            min(3 * terms.budget, LARGEST_AMOUNT),
            by_budget,
        )
    ]
    if top := min(1.5 * max(terms.min_roi, optimum.roi or 0.0), LARGEST_AMOUNT):
        charts.append(
            chart("What another floor would have earned", "ROI floor", terms.min_roi, top, by_floor)
        )
    return charts
