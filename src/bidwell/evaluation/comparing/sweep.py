"""`sweep`: `compare` over a log's campaigns × strategies × budgets × floors × seeds."""

import dataclasses
import hashlib
import inspect
import site
import sys
import sysconfig
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass
from importlib.metadata import version
from itertools import product
from numbers import Number
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from bidwell.engine.protocol import BuiltIn
from bidwell.evaluation.backtesting.campaigns import Campaigns, has_outcomes
from bidwell.evaluation.comparing.campaign_logs import Handle, Source
from bidwell.evaluation.comparing.compare import MOST_RUNS, choose_seeds, compare
from bidwell.evaluation.comparing.journal import Journal
from bidwell.evaluation.comparing.market import Auctions, Run
from bidwell.evaluation.comparing.workers import Workers
from bidwell.logs.budgets import Budgets, Limits, read_budgets
from bidwell.logs.log import Reading
from bidwell.logs.reader import layout_of
from bidwell.logs.sources import is_path, listed
from bidwell.problem.errors import InputError, check_choice, check_count, check_number
from bidwell.problem.terms import roi_floor
from bidwell.strategies.registry import choose

LIMITS = ("campaign", "budget", "min_roi")
READING = ("columns", "features", "slots", "cpm", "value_per_click", "date_order", "unit")
RULES = (
    *("auction", "objective", "feedback", "max_bid", "roi_on", "fee_rate", "fee_per_win"),
    *("period", "timezone", "start", "end", "daily_budget", "schedule", "even"),
)


@dataclass(frozen=True, kw_only=True)
class Sweep:
    rows: pl.DataFrame  # One for each campaign, budget, floor, strategy and seed.
    summary: pl.DataFrame  # Their means over seeds, as in `Comparison.summary`.
    resumed: int  # Runs that the journal already had.
    axes: tuple[str, str]  # The columns that give the level of the budgets and that of the floors.
    max_cpas: dict[float, float]  # For each floor that was given as a cost per action, that cost.
    files: list[str]
    reading: Reading | None
    auctions: int
    span: tuple[float, float] | None  # The log's first and last time, if it has times.
    rules: dict[str, Any]
    notes: list[str]


class _Cell(Auctions):
    """A campaign at one budget and floor."""

    def __init__(self, name: str, handle: Handle, settings: dict[str, Any]) -> None:
        self.name, self.handle, self.settings = name, handle, settings

    def play(self, strategy: Any, seed: int) -> Run:
        campaign = self.handle.campaign()
        market = Auctions(self.name, campaign.draw, history=campaign.history, **self.settings)
        return dataclasses.replace(market.play(strategy, seed), traces={})


def sweep(
    log: Any,
    *,
    budgets: Any,
    scales: Sequence[float] = (),
    floors: Sequence[float] = (0.0,),
    max_cpas: Sequence[float] = (),
    strategies: Sequence[str] = ("frontier",),
    seeds: int | Iterable[int] = 1,
    history: Any = None,
    journal: Path | None = None,
    workers: Workers = None,
    progress: Callable[[int, int], None] | None = None,
    **settings: Any,
) -> Sweep:
    """Backtest each campaign at every budget and floor. `history` and `settings` are as for `backtest`.

    `budgets` is a list of amounts, each for every campaign. Or it is a table of each campaign's own budget
    and floor, as for `backtest`, whose budgets are tried at each of the `scales`; in a list, one amount may
    follow it for the campaigns that it leaves out. `max_cpas` gives the floors as costs per action.

    Seed 0 is the log as it is, and other seeds resample it. With a `journal` file, a sweep repeats no
    run whose log, settings and strategy are unchanged.
    """
    for name in settings:
        check_choice("a setting of sweep", name, RULES + READING)
    amounts, table = _amounts_and_table(budgets)
    scales = sorted({check_number("scale", scale, above=True) for scale in scales})
    if scales and not table:
        raise InputError("a scale multiplies the budgets of a table; give one with --budgets")
    floors = sorted({check_number("min_roi", floor) for floor in floors})
    layout = layout_of(**settings, min_roi=sum(floors), max_cpa=min(max_cpas, default=None), budgets=table)
    objective = settings.get("objective", "value")
    costs = {roi_floor(sum(floors), cpa, objective, layout.value_per_click): cpa for cpa in max_cpas}
    floors = sorted(costs) or floors
    chosen = {name: _strategy_digest(name) for name in strategies}
    seeds = choose_seeds(seeds)

    source = Source(log, history, layout, settings.get("schedule"), settings.get("timezone", "UTC"))
    opened = source.open()
    notes = opened.notes + opened.match(table, has_default=bool(amounts))
    levels = (scales or [1.0]) if table else amounts
    runs = len(opened.logs) * len(levels) * len(floors) * len(chosen) * len(seeds)
    check_count("campaigns × strategies × budgets × floors × seeds", runs, high=MOST_RUNS)

    grid = pl.DataFrame(list(product(opened.logs, levels, floors)), LIMITS, orient="row")
    if table:
        rows = []
        for name, scale, floor in grid.iter_rows():
            own = table.get(name) or Limits(amounts[0])
            rows.append(
                (name, scale * own.budget, own.floor(floor, objective, layout.value_per_click), scale, floor)
            )
        grid = pl.DataFrame(rows, [*LIMITS, "scale", "default_min_roi"], orient="row")
    cells = grid.select(LIMITS).unique(maintain_order=True).with_row_index("market").cast({"market": str})
    rules = {key: settings[key] for key in RULES if key in settings} | {"auction": opened.auction}
    handles, own_rules = source.handles(opened), _own_rules(opened, rules, table)
    markets = [
        _Cell(market, handles[name], own_rules[name] | {"budget": budget, "min_roi": floor})
        for market, name, budget, floor in cells.iter_rows()
    ]
    with closing(_journal(journal, markets, chosen)) if journal else nullcontext() as kept:
        result = compare(list(chosen), markets, seeds, workers=workers, journal=kept, progress=progress)

    labels = grid.join(cells, LIMITS, maintain_order="left").with_columns(
        pl.col("campaign").replace("", "all")
    )
    by_run, summary = (
        labels.join(each, "market", maintain_order="left_right").drop("market")
        for each in (result.rows, result.summary)
    )
    return Sweep(
        rows=by_run,
        summary=summary,
        resumed=kept.found if kept else 0,
        axes=("scale", "default_min_roi") if table else ("budget", "min_roi"),
        max_cpas=costs,
        files=[Path(each).name or str(each) for each in listed(log) if is_path(each)],
        reading=opened.whole.reading,
        auctions=len(opened.whole),
        span=_span(opened),
        rules=rules,
        notes=notes,
    )


def _amounts_and_table(budgets: Any) -> tuple[list[float], Budgets]:
    is_one = isinstance(budgets, str | Mapping) or hasattr(budgets, "columns") or not np.iterable(budgets)
    given = [budgets] if is_one else list(budgets)
    amounts = sorted({check_number("budget", each, above=True) for each in given if isinstance(each, Number)})
    tables = [each for each in given if not isinstance(each, Number)]
    if not given:
        raise InputError("give a budget (--budget), or a table with one for each campaign (--budgets)")
    if tables and (len(tables) > 1 or len(amounts) > 1):
        raise InputError(
            "give one table of budgets, with at most one budget for the campaigns that it leaves out; "
            "to try them larger or smaller, repeat --scale"
        )
    return amounts, read_budgets(tables[0] if tables else None)


def _own_rules(opened: Campaigns, rules: dict[str, Any], table: Budgets) -> dict[str, dict[str, Any]]:
    """What makes each campaign's backtest alone the same as its part of the whole log's."""
    steers_realised = rules.get("roi_on", "auto") == "auto" and has_outcomes(opened.whole)
    own = {name: dict(rules) for name in opened.logs}
    for name, log in opened.logs.items():
        if name in table and table[name].daily_budget:
            own[name]["daily_budget"] = table[name].daily_budget
        if steers_realised and not has_outcomes(log):
            own[name]["roi_on"] = "realised"
    return own


def _span(opened: Campaigns) -> tuple[float, float] | None:
    times = [log.time for log in opened.logs.values() if len(log.time)]
    return (float(min(each[0] for each in times)), float(max(each[-1] for each in times))) if times else None


def _journal(path: Path, cells: list[_Cell], strategies: dict[str, str]) -> Journal:
    digests = {
        cell.name: _digest(cell.handle.campaign().digest, sorted(cell.settings.items())) for cell in cells
    }
    return Journal(path, digests, strategies)


def _strategy_digest(name: str) -> str:
    """It covers the strategy's source, since a user's own changes from one sweep to the next."""
    kind = choose(name).kind
    home = inspect.getmodule(
        getattr(getattr(kind, "class_type", None), "class_def", kind)
    )  # Or a jitclass's.
    files = {getattr(home, "__file__", None), *(() if issubclass(kind, BuiltIn) else _own_modules())}
    return _digest(
        name, version("bidwell"), [Path(file).read_bytes() for file in sorted(filter(None, files))]
    )


def _own_modules() -> Iterator[str]:
    """The files that have been imported and are no installed package's, which a strategy may rely on."""
    packages = (*site.getsitepackages(), site.getusersitepackages(), str(Path(__file__).parents[2]))
    installed = (sysconfig.get_path("stdlib"), *packages)
    for module in list(sys.modules.values()):
        file = getattr(getattr(module, "__spec__", None), "origin", None) or ""
        if not file.startswith(installed) and Path(file).is_file():
            yield file


def _digest(*parts: Any) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]
