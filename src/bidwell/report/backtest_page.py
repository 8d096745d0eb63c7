"""The HTML report of a backtest."""

import math
import os
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from typing import Any

import numpy as np

from bidwell.evaluation.backtesting.results import Backtest, Timeline, Trace
from bidwell.evaluation.backtesting.verdict import calibrated, is_calibrated, yardstick_of
from bidwell.evaluation.yardsticks.periods import reward_under
from bidwell.jit.kernels import Floats
from bidwell.problem.errors import LARGEST_AMOUNT
from bidwell.problem.periods import find_zone
from bidwell.report.backtest_answer import answer, bidders, leading, outcome_words
from bidwell.report.backtest_learned import calibration_charts, learned_grids
from bidwell.report.backtest_table import grids, largest_campaigns, learned_by
from bidwell.report.backtest_words import cautions, explanations, per_period, remarks, setting
from bidwell.report.page import Chart, Section, colour, dots, line, write_page
from bidwell.report.text import EARLIEST_DATE, counted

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
    charted = largest_campaigns(result, min(CHARTED_CAMPAIGNS, MOST_LINES // (len(result.strategies) + 1)))
    explained = explanations(result, LISTED_CAMPAIGNS)
    if len(charted) < len(result.campaigns):
        explained.append(f"Charts follow for the largest {counted(len(charted), 'campaign')}.")
    if explained or others:
        sections.append(Section("Behind the figures", explained, others))
    said = {*opening, *explained}
    for name, part in charted:
        named = replace(
            part, reading=result.reading, max_cpa=result.max_cpa
        )  # So that it uses the same words.
        tables = grids(named, 0)
        if learned := learned_by(part):
            tables += learned_grids(learned)
        notes = [line for line in remarks(part, 0) if line not in said]
        sections.append(Section(f"Campaign {name}", notes, tables, _charts(named)))
    return sections


def _charts(result: Backtest) -> list[Chart]:
    if not result.timeline:
        return []
    return _running_charts(result, result.timeline) + _what_if_charts(result)


def _running_charts(result: Backtest, timeline: Timeline) -> list[Chart]:
    terms, words = result.terms, outcome_words(result)
    x_title, x, axis = _x_axis(result, timeline)
    traces = {each.name: each.trace for each in bidders(result) if each.trace}
    scale = result.bias.calibration if result.bias and is_calibrated(result) else 1.0
    gain, worth = (words.noun.title(), words.worth) if result.one_value else ("Reward", 1.0)

    def chart(
        title: str, y_title: str, caption: str, measure: Callable[[Trace], Floats], **levels: float
    ) -> Chart:
        """A line for each bidder, and a dashed one at each of the `levels` that is not 0."""
        lines = [line(name, [], measure(trace), colour(i)) for i, (name, trace) in enumerate(traces.items())]
        lines += [
            line(name, [], np.full(len(x), level), dash="dash") for name, level in levels.items() if level
        ]
        return Chart(title, x_title, y_title, [each | {"x": x} for each in lines], caption, {"xaxis": axis})

    def reward(trace: Trace) -> Floats:
        return calibrated(trace.reward, trace.spend, scale, terms) / worth

    def credited_roi(trace: Trace) -> Floats:
        return _per_spend(trace.credited, trace)

    def realised_roi(trace: Trace) -> Floats:
        return _per_spend(trace.reported, trace) - terms.surplus

    def cost_of_one(trace: Trace) -> Floats:
        return worth / np.where(trace.reported > 0, realised_roi(trace), np.nan)

    scaled = f"At values × {scale:.3g}, as the outcomes show." if scale != 1 else ""
    if len(traces) > 1:  # Running totals would lie on top of each other.
        name = (result.one_value or leading(result)).name if result.strategies else next(iter(traces))
        caption, usual = f"Each running total, less that of {name}. {scaled}", reward(traces[name])
        charts = [chart(f"{gain} ahead of {name}", "Difference", caption, lambda each: reward(each) - usual)]
    else:
        charts = [chart(f"{gain} so far", "Reward", scaled, reward, best=yardstick_of(result).reward)]
    caption = (
        f"The pace spreads {'each period’s' if terms.renews else 'the'} budget evenly over its auctions."
    )
    charts.append(
        chart("Spend ahead of an even pace", "Difference", caption, lambda each: each.spend - timeline.pace)
    )
    if not result.one_value:  # Else what it credited itself is no result.
        caption = "At the values credited when it bid." if result.roi_on == "realised" else ""
        charts.append(chart("ROI so far", "ROI", caption, credited_roi, floor=terms.min_roi))
    if not any(each.outcomes for each in result.strategies.values()):
        return charts
    if result.one_value and words.cost and not terms.surplus:
        caption = f"From the {words.noun} reported by then, so it reads high while some are still to come."
        limit = worth / (terms.min_roi or math.inf)
        return [*charts, chart(f"{words.cost} so far", words.cost, caption, cost_of_one, limit=limit)]
    caption = "From the conversions reported by then, so it reads low while some are still to come."
    return [*charts, chart("Realised ROI so far", "ROI", caption, realised_roi, floor=terms.min_roi)]


def _x_axis(result: Backtest, timeline: Timeline) -> tuple[str, list[Any], dict[str, Any]]:
    if not len(timeline.time):
        shares = np.linspace(0, 1, len(timeline.pace)).round(4).tolist()
        return "Share of auctions played", shares, {"tickformat": ".0%"}
    if timeline.time[0] < EARLIEST_DATE:
        return "Hours", (timeline.time / 3600).round(6).tolist(), {}
    zone = find_zone(result.terms.timezone)
    times = [f"{datetime.fromtimestamp(time, zone):%Y-%m-%d %H:%M:%S.%f}"[:-3] for time in timeline.time]
    return f"Time ({zone})", times, {"type": "date"}


def _per_spend(reward: Floats, trace: Trace) -> Floats:
    # The first few wins can have any ROI at all, and would flatten the rest of the chart.
    return reward / np.where(trace.spend > 0.02 * trace.spend[-1], trace.spend, np.nan)


def _what_if_charts(result: Backtest) -> list[Chart]:
    terms, optimum = result.terms, yardstick_of(result)
    if result.one_value or result.wins_only:
        return []  # What more money would have bought is not in the log.
    caption = "The best reward in hindsight, with the other limit as it is."
    if result.prices and result.prices.known < result.auctions:
        caption += " It rests on modelled prices."

    def chart(title: str, x_title: str, yours: float, top: float, reward: Callable[[float], float]) -> Chart:
        x = np.union1d(np.linspace(0, min(top, LARGEST_AMOUNT), WHAT_IF_POINTS), [yours])
        traces = [
            line("best reward", x, [*map(reward, x)], colour(0)),
            dots("your limits", [yours], [optimum.reward]),
        ]
        return Chart(title, x_title, "Reward", traces, caption)

    def by_budget(budget: float) -> float:
        return reward_under(optimum, terms, budget, terms.min_roi) if budget else math.nan

    def by_floor(floor: float) -> float:
        return reward_under(optimum, terms, terms.budget, floor)

    budget = f"Budget {per_period(terms)}".strip()
    charts = [chart("What more budget would have earned", budget, terms.budget, 3 * terms.budget, by_budget)]
    if top := 1.5 * max(terms.min_roi, optimum.roi or 0.0):
        charts.append(
            chart("What another floor would have earned", "ROI floor", terms.min_roi, top, by_floor)
        )
    return charts
