"""`sweep`: `compare` over a log's campaigns × strategies × budgets × floors × seeds."""

import dataclasses
import hashlib
import inspect
import logging
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from importlib.metadata import version
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from bidwell.evaluation.comparing.compare import MOST_RUNS, choose_seeds, compare
from bidwell.evaluation.comparing.journal import Journal
from bidwell.evaluation.comparing.market import Auctions, Resampled, Run, layout_of
from bidwell.evaluation.comparing.workers import Workers
from bidwell.logs.censored import auction_rule, has_results, with_modelled_prices
from bidwell.logs.history import histories
from bidwell.logs.log import Log
from bidwell.logs.reader import open_log, read_log
from bidwell.problem.errors import check_choice, check_count, check_number
from bidwell.strategies.registry import choose

GRID = ("campaign", "budget", "min_roi")
RULES: tuple[str, ...] = (
    "auction",
    "objective",
    "feedback",
    "max_bid",
    "period",
    "timezone",
    "roi_on",
    "start",
    "end",
)
RULES += ("fee_rate", "fee_per_win", "soft_floor")
READING = ("columns", "features", "cpm", "value_per_click")


@dataclass(frozen=True)
class Sweep:
    rows: pl.DataFrame  # One for each campaign, budget, floor, strategy and seed.
    summary: pl.DataFrame  # Their means over seeds, as in `Comparison.summary`.
    resumed: int  # Runs that the journal already had.


class _Cell(Auctions):
    def play(self, strategy: Any, seed: int) -> Run:
        return dataclasses.replace(super().play(strategy, seed), traces={})


def sweep(
    log: Any,
    *,
    budgets: Sequence[float],
    floors: Sequence[float] = (0.0,),
    strategies: Sequence[str] = ("frontier",),
    seeds: int | Iterable[int] = 1,
    history: Any = None,
    journal: Path | None = None,
    workers: Workers = None,
    progress: Callable[[int, int], None] | None = None,
    **settings: Any,
) -> Sweep:
    """Backtest each campaign at every budget and floor. `history` and `settings` are as for `backtest`.

    Seed 0 is the log as it is, and other seeds resample it. With a `journal` file, a sweep repeats no
    run whose log, settings and strategy are unchanged.
    """
    for name in settings:
        check_choice("a setting of sweep", name, RULES + READING)
    budgets = sorted({check_number("budget", budget, above=True) for budget in budgets})
    floors = sorted({check_number("min_roi", floor) for floor in floors})
    chosen = {name: _strategy_digest(name) for name in strategies}
    layout, rules = layout_of(settings), {key: settings[key] for key in RULES if key in settings}
    whole = read_log(log, layout)
    rules["auction"] = auction_rule(whole, layout.auction)
    seeds = choose_seeds(seeds)
    campaigns = {name: _alone(part) for name, part in whole.by_campaign().items() if has_results(part)}
    pasts: dict[str, Log] = {}
    if history is not None:
        past = open_log(history, layout, "history").in_memory()
        found, notes = histories(past, campaigns, rules["auction"])
        pasts = {name: _alone(with_modelled_prices(own, rules["auction"])) for name, own in found.items()}
        for note in notes:
            logging.getLogger("bidwell").warning(note)
    runs = len(campaigns) * len(budgets) * len(floors) * len(chosen) * len(seeds)
    check_count("campaigns × strategies × budgets × floors × seeds", runs, high=MOST_RUNS)

    grid = list(product(campaigns, budgets, floors))
    draws = {name: Resampled(part) for name, part in campaigns.items()}
    markets = [
        _Cell(str(i), draws[name], budget=budget, min_roi=floor, history=pasts.get(name), **rules)
        for i, (name, budget, floor) in enumerate(grid)
    ]
    with ExitStack() as stack:
        kept = None
        if journal:
            logs = {name: _log_digest(part, pasts.get(name)) for name, part in campaigns.items()}
            cells = {
                market.name: _digest(logs[name], budget, floor, *sorted(rules.items()))
                for market, (name, budget, floor) in zip(markets, grid, strict=True)
            }
            kept = stack.enter_context(closing(Journal(journal, cells, chosen)))
        result = compare(list(chosen), markets, seeds, workers=workers, journal=kept, progress=progress)

    labels = pl.DataFrame(grid, GRID, orient="row").with_columns(
        pl.col("campaign").replace("", "all"), market=pl.Series(result.markets)
    )
    rows, summary = (
        labels.join(table, on="market", maintain_order="right").drop("market")
        for table in (result.rows, result.summary)
    )
    return Sweep(rows, summary, kept.found if kept else 0)


def _alone(log: Log) -> Log:
    """As the log of one campaign, which no run need group or order again."""
    none = np.empty(0, np.int64)
    return dataclasses.replace(log, campaign=none, campaign_names=(), row=none)


def _log_digest(log: Log, history: Log | None) -> str:
    return _digest(*log.columns().items(), "history", *(history.columns().items() if history else ()))


def _strategy_digest(name: str) -> str:
    """It covers the strategy's source file, since a user's own changes from one sweep to the next."""
    kind = choose(name).kind
    file = getattr(
        inspect.getmodule(getattr(getattr(kind, "class_type", None), "class_def", kind)), "__file__", None
    )
    return _digest(name, version("bidwell"), Path(file).read_bytes() if file else None)


def _digest(*parts: Any) -> str:
    digest = hashlib.sha256()
    for part in parts:
        for piece in part if isinstance(part, tuple) else [part]:
            digest.update(piece.data if isinstance(piece, np.ndarray) else repr(piece).encode())
    return digest.hexdigest()[:24]
