"""`bidwell sweep`."""

import sys
from contextlib import nullcontext, redirect_stdout
from pathlib import Path
from typing import Annotated

from typer import Option

from bidwell.cli import log_options as shared
from bidwell.cli.common import AsJson, Cores, check_output, make_folder, print_json, progress_bar

OUTPUTS = ("runs.csv", "summary.csv", "report.html", "journal.sqlite")


def sweep(
    logs: shared.Logs,
    budget: Annotated[list[float] | None, Option(help="For each campaign; repeat to compare.")] = None,
    budgets: Annotated[
        Path | None, Option(metavar="TABLE", help="Each campaign's own budget, and min_roi or max_cpa.")
    ] = None,
    scales: Annotated[
        list[float] | None, Option("--scale", help="Multiplies the table's budgets; repeat.")
    ] = None,
    floors: Annotated[
        list[float] | None, Option("--min-roi", help="A floor on reward / spend; repeat.")
    ] = None,
    max_cpas: Annotated[
        list[float] | None, Option("--max-cpa", help="A floor as a cost per action; repeat.")
    ] = None,
    strategies: shared.Strategies = None,
    seeds: Annotated[int, Option(metavar="N", help="The first is the log itself; others resample it.")] = 1,
    auction: shared.AuctionRule = None,
    objective: shared.Objective = "value",
    feedback: shared.Feedback = "censored",
    max_bid: shared.MaxBid = None,
    fee_rate: shared.FeeRate = 0.0,
    fee_per_win: shared.FeePerWin = 0.0,
    slots: shared.Slots = None,
    history: shared.History = None,
    period: shared.Period = None,
    timezone: shared.Timezone = "UTC",
    columns: shared.Columns = None,
    features: shared.Features = None,
    cpm: shared.Cpm = False,
    value_per_click: shared.ValuePerClick = 1.0,
    date_order: shared.DateOrder = None,
    unit: shared.Unit = None,
    out: Annotated[Path, Option(metavar="DIR", help="For the results. Name it again to resume.")] = Path(
        "sweep"
    ),
    workers: Cores = None,
    cluster: Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler.")] = None,
    as_json: AsJson = False,
) -> None:
    """Backtest every campaign under several budgets and floors, and draw the trade-off."""
    settings = shared.as_keywords(locals(), but=("logs", "budget", "out", "workers", "cluster", "as_json"))
    from bidwell.evaluation.comparing.cluster import connect
    from bidwell.evaluation.comparing.sweep import sweep
    from bidwell.report.sweep_page import print_sweep, write_sweep

    tables = [budgets] if budgets else []
    settings["budgets"] = [*tables, *(budget or [])]
    make_folder(out)
    for name in OUTPUTS:
        check_output(out / name, [*logs, *(history or []), *tables])

    runner = connect(cluster) if cluster else nullcontext(workers)
    with redirect_stdout(sys.stderr), runner as executor, progress_bar("Sweeping") as progress:
        result = sweep(logs, journal=out / "journal.sqlite", workers=executor, progress=progress, **settings)
    report = write_sweep(result, out)
    if as_json:
        counts = {"runs": len(result.rows), "resumed": result.resumed}
        print_json(counts | {"rows": result.summary.to_dicts(), "notes": result.notes})
    else:
        print_sweep(result)
    resumed = f" ({result.resumed:,} runs were already done)" if result.resumed else ""
    print(f"Wrote {report}, with runs.csv and summary.csv{resumed}", file=sys.stderr)


COMMANDS = [sweep]
