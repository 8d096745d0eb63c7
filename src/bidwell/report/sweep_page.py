"""A sweep as a table, as charts of the trade-off, and as CSV files."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from bidwell.evaluation.comparing.comparison import interval
from bidwell.evaluation.comparing.sweep import Sweep
from bidwell.experiments.findings import Figure, curve
from bidwell.jit.kernels import Floats
from bidwell.problem.files import write_atomically
from bidwell.report.backtest_answer import OutcomeWords, expected_actions, named_outcomes, roi_or_cost
from bidwell.report.backtest_words import on_columns
from bidwell.report.curves import chart_of
from bidwell.report.page import WARNING, Chart, Section, dots, write_page
from bidwell.report.sheets import as_csv
from bidwell.report.text import (
    DEFAULT_STRATEGY,
    EARLIEST_DATE,
    Answer,
    Cell,
    Grid,
    amount,
    counted,
    first_few,
    introduced,
    percent,
    plus_or_minus,
    print_parts,
    row_marks,
)

MOST_PRINTED, MOST_LISTED, MOST_LEVELS, MOST_FILES = 60, 2000, 8, 3


class Total(NamedTuple):
    """One strategy at one budget and floor, over all campaigns."""

    strategy: str
    levels: tuple[float, float]  # The budget and the floor.
    rewards: Floats  # For each seed.
    spend: float
    best: float
    broken: bool  # On any seed.

    @property
    def reward(self) -> float:
        return float(self.rewards.mean())


class Axis(NamedTuple):
    """The budgets or the floors, in the terms in which they were given."""

    place: int  # In `Total.levels`.
    title: str
    costs: Mapping[float, float] = {}  # For floors that were given as costs per action.

    @property
    def heading(self) -> str:
        return self.title[0].upper() + self.title[1:]

    def level(self, total: Total) -> float:
        return self.costs.get(total.levels[self.place], total.levels[self.place])

    def label(self, total: Total) -> str:
        return f"{self.title} {self.level(total):,.10g}" if self.level(total) else f"no {self.title}"


def print_sweep(result: Sweep) -> None:
    totals = _totals(result)
    print_parts(_answer(result, _leading(totals)), *_setting(result), _grid(result, totals, MOST_PRINTED))


def write_sweep(result: Sweep, folder: Path) -> Path:
    for name, table in (("runs.csv", result.rows), ("summary.csv", result.summary)):
        write_atomically(folder / name, as_csv(table))
    totals = _totals(result)
    ours = _leading(totals)
    varied = _varied(result, ours)
    charts = [_trade_off(result, ours, *pair) for pair in varied]
    sections = [Section("", _setting(result), [], charts, _answer(result, ours))]
    if len(totals) > len(ours):
        sections.append(_against_ours(totals, ours, *varied[0]))
    sections.append(Section("Totals", [], [_grid(result, totals, MOST_LISTED)]))
    write_page("Bidwell sweep", sections, folder / "report.html")
    return folder / "report.html"


def _totals(result: Sweep) -> list[Total]:
    setting = ["strategy", *result.axes]
    runs = result.rows.group_by(*setting, "seed", maintain_order=True).agg(
        pl.sum("judged_reward", "spend", "judged_optimum"), pl.min("limits_kept")
    )
    settings = runs.group_by(setting, maintain_order=True).agg(
        "judged_reward", pl.mean("spend", "judged_optimum"), pl.min("limits_kept")
    )
    return [
        Total(strategy, (budget, floor), np.array(rewards), spend, best, not kept)
        for strategy, budget, floor, rewards, spend, best, kept in settings.iter_rows()
    ]


def _leading(totals: Sequence[Total]) -> list[Total]:
    """Those of the strategy that the report is about, by rising budget and floor."""
    names = [each.strategy for each in totals]
    name = DEFAULT_STRATEGY if DEFAULT_STRATEGY in names else names[0]
    return sorted((each for each in totals if each.strategy == name), key=lambda each: each.levels)


def _axes(result: Sweep) -> tuple[Axis, Axis]:
    floor = "CPA limit" if result.max_cpas else "ROI floor"
    if "scale" in result.axes:
        return Axis(0, "budget scale"), Axis(1, f"default {floor}", result.max_cpas)
    budget = "budget per campaign" if result.rows["campaign"].n_unique() > 1 else "budget"
    return Axis(0, budget), Axis(1, floor, result.max_cpas)


def _action_words(result: Sweep) -> OutcomeWords | None:
    if result.rules.get("objective") == "surplus":
        return None
    if result.reading and "value" not in result.reading.used:
        return named_outcomes(result.reading)
    return next((expected_actions(*limit) for limit in result.max_cpas.items()), None)


def _varied(result: Sweep, totals: Sequence[Total]) -> list[tuple[Axis, Axis]]:
    """Each axis that has several levels, or else the budget's; and with it, the other axis."""
    budget, floor = _axes(result)
    pairs = [(budget, floor), (floor, budget)]
    return [pair for pair in pairs if len(set(map(pair[0].level, totals))) > 1] or pairs[:1]


def _answer(result: Sweep, ours: Sequence[Total]) -> Answer:
    (axis, other), *also_varied = _varied(result, ours)
    first, *more = (each for each in ours if other.level(each) == other.level(ours[0]))
    words = _action_words(result)

    def won(total: Total) -> str:
        return f"{amount(total.reward / words.worth)} {words.noun}" if words else amount(total.reward)

    earned = " and ".join(f"{won(each)} with {axis.label(each)}" for each in [first, *more[-1:]])
    sentence = f"{introduced(first.strategy)} earns {earned}."
    detail = [f"That is with {other.label(first)}."]
    if also_varied:
        detail.append(f"With {other.label(ours[-1])}, the largest budget earns {won(ours[-1])}.")
    broken = sum(each.broken for each in ours)
    settings = counted(len(ours), "setting")
    detail.append(
        f"It broke a limit in {broken:,} of {settings}." if broken else "It kept its limits in every run."
    )
    return Answer(sentence, " ".join(detail), warns=broken > 0)


def _setting(result: Sweep) -> list[str]:
    rows, log = result.rows, first_few(result.files, MOST_FILES) or "a log"
    counts = {"strategy": "strategies", result.axes[0]: "budgets", result.axes[1]: "floors", "seed": "seeds"}
    sizes = ", ".join(f"{name} {rows[key].n_unique():,}" for key, name in counts.items())
    return [
        f"{counted(result.auctions, 'auction')} of {counted(rows['campaign'].n_unique(), 'campaign')} in "
        f"{log}{_span(result)}, at {result.rules['auction']} price. {_limits(result)}",
        f"{counted(len(rows), 'run')} ({sizes}). Figures are totals over campaigns, and means over seeds "
        "with 95% intervals; summary.csv has every campaign and setting.",
        *(on_columns(result.reading) if result.reading else ()),
        *result.notes,
    ]


def _limits(result: Sweep) -> str:
    period = result.rules.get("period")
    lasts = "each day" if period == "day" else f"each {period:,} auctions" if period else "the whole log"
    if "scale" not in result.axes:
        return f"Each campaign has the whole budget for {lasts}."
    return f"Each campaign has its own budget, times the scale, for {lasts}, and its own floor if it has one."


def _span(result: Sweep) -> str:
    if not result.span:
        return ""
    if result.span[0] < EARLIEST_DATE:
        return f", over {(result.span[1] - result.span[0]) / 3600:,.3g} hours"
    zone = ZoneInfo(result.rules.get("timezone", "UTC"))
    first, last = (f"{datetime.fromtimestamp(each, zone):%Y-%m-%d %H:%M}" for each in result.span)
    return f", from {first} to {last} ({zone})"


def _grid(result: Sweep, totals: Sequence[Total], most: int) -> Grid:
    axes, words = _axes(result), _action_words(result)
    ratio = words.cost if words else "ROI"
    ranked = sorted(totals, key=lambda each: (each.levels, each.broken, -each.reward))[:most]
    rows: list[list[Cell]] = [
        [
            each.strategy,
            *(f"{axis.level(each):,.10g}" for axis in axes),
            plus_or_minus(*interval(each.rewards)),
            percent(each.reward / each.best if each.best > 0 else None),
            each.spend,
            roi_or_cost(words, each.reward, each.spend),
            "broken" if each.broken else "kept",
        ]
        for each in ranked
    ]
    headers = ["Strategy", *(axis.heading for axis in axes), "Reward", "Of best", "Spend", ratio, "Limits"]
    title = f"The first {most:,} of {len(totals):,}" if len(totals) > most else ""
    marks = [row_marks(ours=each.strategy == DEFAULT_STRATEGY, broken=each.broken) for each in ranked]
    return Grid(headers, rows, (0, 7), title, dict(enumerate(marks)))


def _trade_off(result: Sweep, ours: Sequence[Total], axis: Axis, other: Axis) -> Chart:
    lines, note = _by_level(ours, other)
    least = -np.inf if result.rules.get("objective") == "surplus" else 0.0
    return _chart(lines, axis, f"Reward against the {axis.title}", "Reward", note, least)


def _against_ours(totals: Sequence[Total], ours: Sequence[Total], axis: Axis, other: Axis) -> Section:
    """The strategies' rewards would lie on top of each other, so these are their paired differences."""
    usual = {each.levels: each.rewards for each in ours}
    leads = [each._replace(rewards=each.rewards - usual[each.levels]) for each in totals]
    groups, note = _by_level(leads, other)
    names = dict.fromkeys(each.strategy for each in [*ours, *totals])
    charts = []
    for level, group in groups.items():
        lines = {name: [each for each in group if each.strategy == name] for name in names}
        charts.append(_chart(lines, axis, f"With {level}", "Difference"))
    return Section(f"Reward ahead of {ours[0].strategy}", [note] if note else [], [], charts)


def _by_level(totals: Sequence[Total], axis: Axis) -> tuple[dict[str, list[Total]], str]:
    """The totals at each level of an axis; or at an even spread of them, with a note that says so."""
    levels = np.unique([axis.level(each) for each in totals])
    shown = np.unique(levels[np.linspace(0, len(levels) - 1, MOST_LEVELS).round().astype(int)])
    groups = [[each for each in totals if axis.level(each) == level] for level in shown]
    note = f"This shows {len(shown)} of the {len(levels):,} levels of the {axis.title}."
    return {axis.label(group[0]): group for group in groups}, note if len(shown) < len(levels) else ""


def _chart(
    lines: Mapping[str, list[Total]],
    axis: Axis,
    title: str,
    y_title: str,
    note: str = "",
    least: float = -np.inf,
) -> Chart:
    """No band is drawn below `least`."""
    curves = [
        curve(name, [*map(axis.level, line)], np.column_stack([each.rewards for each in line]))
        for name, line in lines.items()
    ]
    curves = [replace(each, low=np.maximum(np.asarray(each.low), least)) for each in curves]
    chart = chart_of(Figure(title, axis.heading, y_title, curves, note))
    if broken := [each for line in lines.values() for each in line if each.broken]:
        crosses = dots(
            "broke a limit", [*map(axis.level, broken)], [each.reward for each in broken], WARNING, "x"
        )
        return replace(chart, traces=[*chart.traces, crosses])
    return chart
