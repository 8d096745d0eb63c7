"""A sweep as a table, as charts of the trade-off, and as CSV files."""

from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from bidwell.evaluation.comparing.comparison import interval
from bidwell.evaluation.comparing.sweep import Sweep
from bidwell.experiments.findings import Curve, Figure, curve
from bidwell.jit.kernels import Floats
from bidwell.problem.files import write_atomically
from bidwell.report.curves import chart_of
from bidwell.report.page import Section, write_page
from bidwell.report.sheets import as_csv
from bidwell.report.text import Grid, counted, percent, print_parts

TITLES = {"budget": "budget", "scale": "scale of the budgets", "min_roi": "ROI floor"}
TITLES["default_min_roi"] = TITLES["min_roi"]
MOST_PRINTED, MOST_LISTED, MOST_CHARTS, MOST_FILES = 60, 2000, 8, 3
EARLIEST_DATE = 1e8  # Smaller times count seconds from some start of the log's own.


def print_sweep(result: Sweep) -> None:
    print_parts(*_setting(result), _grid(_totals(result), result.axes, MOST_PRINTED))


def write_sweep(result: Sweep, folder: Path) -> Path:
    for name, table in (("runs.csv", result.rows), ("summary.csv", result.summary)):
        write_atomically(folder / name, as_csv(table))
    totals = _totals(result)
    pairs = [result.axes, result.axes[::-1]]
    varied = [pair for pair in pairs if totals[pair[0]].n_unique() > 1] or pairs[:1]
    sections = [
        Section("", _setting(result)),
        *(_trade_off(totals, *pair) for pair in varied),
        Section("Totals", [], [_grid(totals, result.axes, MOST_LISTED)]),
    ]
    write_page("Bidwell sweep", sections, folder / "report.html")
    return folder / "report.html"


def _setting(result: Sweep) -> list[str]:
    rows, more = result.rows, len(result.files) - MOST_FILES
    log = (", ".join(result.files[:MOST_FILES]) or "a log") + f" and {more:,} more" * (more > 0)
    counts = {"strategy": "strategies", result.axes[0]: "budgets", result.axes[1]: "floors", "seed": "seeds"}
    sizes = ", ".join(f"{name} {rows[key].n_unique():,}" for key, name in counts.items())
    return [
        f"{counted(result.auctions, 'auction')} of {counted(rows['campaign'].n_unique(), 'campaign')} in "
        f"{log}{_span(result)}, at {result.rules['auction']} price. {_limits(result)}",
        f"{counted(len(rows), 'run')} ({sizes}). Figures are totals over campaigns, and means over seeds "
        "with 95% intervals; summary.csv has every campaign and setting.",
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


def _totals(result: Sweep) -> pl.DataFrame:
    return result.rows.group_by(*result.axes, "strategy", "seed", maintain_order=True).agg(
        pl.col("spend").sum(),
        pl.col("limits_kept").min(),
        reward=pl.col("judged_reward").sum(),
        optimum=pl.col("judged_optimum").sum(),
    )


def _grid(totals: pl.DataFrame, axes: tuple[str, str], most: int) -> Grid:
    groups = totals.partition_by("strategy", *axes, as_dict=True)
    rows: list[list[str | float | None]] = []
    marks = {}
    for (strategy, budget, floor), seeds in list(groups.items())[:most]:
        reward = interval(seeds["reward"].to_numpy())
        spend, best = (float(seeds[key].to_numpy().mean()) for key in ("spend", "optimum"))
        broken = (seeds["limits_kept"] == 0).any()
        marks[len(rows)] = ["ours"] * (strategy == "frontier") + ["broken"] * broken
        rows.append(
            [
                strategy,
                f"{budget:,.10g}",
                f"{floor:g}",
                reward.mean,
                reward.high - reward.mean if len(seeds) > 1 else None,
                percent(reward.mean / best if best > 0 else None),
                spend,
                reward.mean / spend if spend else None,
                "broken" if broken else "kept",
            ]
        )
    if len(groups) > most:
        rows.append([f"and {len(groups) - most:,} more", *[""] * 8])
    headers = ["Strategy", axes[0].capitalize(), "Floor", "Reward", "±", "Of best", "Spend", "ROI", "Limits"]
    return Grid(headers, rows, (0, 8), marks=marks)


def _trade_off(totals: pl.DataFrame, limit: str, other: str) -> Section:
    """Reward against one limit, for each level of the other; or for an even spread of them."""
    levels = totals.partition_by(other)
    shown = np.unique(np.linspace(0, len(levels) - 1, MOST_CHARTS).round().astype(int))
    charts = []
    for level in (levels[i] for i in shown):
        x = level[limit].unique(maintain_order=True).to_numpy()
        parts = level.partition_by("strategy")
        curves = [curve(part["strategy"][0], x, _by_seed(part, "reward")) for part in parts]
        curves.append(Curve("best in hindsight", x, _by_seed(parts[0], "optimum").mean(axis=0)))
        charts.append(
            chart_of(Figure(f"At {TITLES[other]} {level[other][0]:g}", TITLES[limit], "Reward", curves))
        )
    note = (
        f"There is a chart for {len(shown)} of the {len(levels):,} levels of the {TITLES[other]}, "
        "from the lowest to the highest. summary.csv has them all."
    )
    return Section(f"Reward against the {TITLES[limit]}", [note] * (len(shown) < len(levels)), [], charts)


def _by_seed(part: pl.DataFrame, column: str) -> Floats:
    return part[column].to_numpy().reshape(-1, part["seed"].n_unique()).T
