"""A sweep as a table, as charts of the trade-off, and as CSV files."""

from pathlib import Path

import polars as pl

from bidwell.evaluation.comparing.comparison import interval
from bidwell.evaluation.comparing.sweep import Sweep
from bidwell.experiments.findings import Curve, Figure, curve
from bidwell.jit.kernels import Floats
from bidwell.problem.files import write_atomically
from bidwell.report.curves import chart_of
from bidwell.report.page import Chart, Section, write_page
from bidwell.report.sheets import as_csv
from bidwell.report.text import Grid, amount, percent, print_parts

LIMITS = {"budget": "budget", "min_roi": "ROI floor"}
MOST_PRINTED, MOST_LISTED, MOST_CHARTS = 60, 2000, 8


def print_sweep(result: Sweep) -> None:
    print_parts(_setting(result), _grid(_totals(result), MOST_PRINTED))


def write_sweep(result: Sweep, folder: Path) -> Path:
    for name, table in (("runs.csv", result.rows), ("summary.csv", result.summary)):
        write_atomically(folder / name, as_csv(table))
    totals = _totals(result)
    varied = [limit for limit in LIMITS if totals[limit].n_unique() > 1] or ["budget"]
    charts = [chart for limit in varied for chart in _charts(totals, limit)]
    sections = [
        Section("", [_setting(result)], [], charts),
        Section("Totals", [], [_grid(totals, MOST_LISTED)]),
    ]
    write_page("Bidwell sweep", sections, folder / "report.html")
    return folder / "report.html"


def _setting(result: Sweep) -> str:
    rows = result.rows
    counts = {"campaign": "campaigns", "strategy": "strategies", "budget": "budgets", "min_roi": "floors"}
    sizes = ", ".join(
        f"{name} {rows[key].n_unique():,}" for key, name in (counts | {"seed": "seeds"}).items()
    )
    return (
        f"{len(rows):,} runs ({sizes}). Each campaign has the whole budget. Figures are totals over "
        "campaigns, and means over seeds with 95% intervals; summary.csv has every campaign and setting."
    )


def _totals(result: Sweep) -> pl.DataFrame:
    return result.rows.group_by(*LIMITS, "strategy", "seed", maintain_order=True).agg(
        pl.col("spend").sum(),
        pl.col("limits_kept").min(),
        reward=pl.col("judged_reward").sum(),
        optimum=pl.col("judged_optimum").sum(),
    )


def _grid(totals: pl.DataFrame, most: int) -> Grid:
    groups = totals.partition_by(*LIMITS, "strategy", as_dict=True)
    rows = []
    for (budget, floor, strategy), seeds in list(groups.items())[:most]:
        reward = interval(seeds["reward"].to_numpy())
        spend, best = (float(seeds[key].to_numpy().mean()) for key in ("spend", "optimum"))
        broken = (seeds["limits_kept"] == 0).any()
        rows.append(
            [
                amount(budget),
                amount(floor),
                strategy,
                amount(reward.mean),
                amount(reward.high - reward.mean if len(seeds) > 1 else None),
                percent(reward.mean / best if best > 0 else None),
                amount(spend),
                amount(reward.mean / spend if spend else None),
                "broken" if broken else "kept",
            ]
        )
    if len(groups) > most:
        rows.append(["", "", f"and {len(groups) - most:,} more", *[""] * 6])
    return Grid(
        ["Budget", "Floor", "Strategy", "Reward", "±", "Of best", "Spend", "ROI", "Limits"], rows, (2, 8)
    )


def _charts(totals: pl.DataFrame, limit: str) -> list[Chart]:
    """Reward against one limit, for each level of the other; or for an even spread of them."""
    (other,) = LIMITS.keys() - {limit}
    levels, charts = totals.partition_by(other), []
    for level in levels[:: -(-len(levels) // MOST_CHARTS)]:
        x = level[limit].unique(maintain_order=True).to_numpy()
        parts = level.partition_by("strategy")
        curves = [curve(part["strategy"][0], x, _by_seed(part, "reward")) for part in parts]
        curves.append(Curve("best in hindsight", x, _by_seed(parts[0], "optimum").mean(axis=0)))
        title = f"Reward against the {LIMITS[limit]}, at {LIMITS[other]} {level[other][0]:g}"
        charts.append(chart_of(Figure(title, LIMITS[limit], "Reward", curves)))
    return charts


def _by_seed(part: pl.DataFrame, column: str) -> Floats:
    return part[column].to_numpy().reshape(-1, part["seed"].n_unique()).T
