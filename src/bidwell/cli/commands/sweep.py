"""`bidwell sweep`."""

import sys
from contextlib import nullcontext, redirect_stdout
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from bidwell.cli.commands.backtest import USUAL_STRATEGIES
from bidwell.cli.commands.reproduce import Cores, make_folder
from bidwell.cli.common import AsJson, check_output, pairs, print_json, progress_bar
from bidwell.problem.errors import InputError, check_number

OUTPUTS = ("runs.csv", "summary.csv", "report.html", "journal.sqlite")


def sweep(
    logs: Annotated[list[Path], Argument(metavar="LOG...", help="As for backtest.")],
    budget: Annotated[list[float], Option(help="For each campaign; repeat to compare.")],
    min_roi: Annotated[list[float] | None, Option(help="A floor on reward / spend; repeat.")] = None,
    max_cpa: Annotated[list[float] | None, Option(help="A floor as a cost per action; repeat.")] = None,
    strategy: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="As for backtest; repeat.", show_default=", ".join(USUAL_STRATEGIES)),
    ] = None,
    seeds: Annotated[int, Option(metavar="N", help="The first is the log itself; others resample it.")] = 1,
    auction: Annotated[
        str | None, Option(metavar="second|first", help="This and the next eight are as for backtest.")
    ] = None,
    objective: Annotated[str, Option(metavar="value|surplus")] = "value",
    feedback: Annotated[str, Option(metavar="censored|full")] = "censored",
    max_bid: float | None = None,
    period: Annotated[str | None, Option(metavar="day|N")] = None,
    timezone: Annotated[str, Option(metavar="ZONE")] = "UTC",
    column: Annotated[list[str] | None, Option(metavar="ROLE=NAME")] = None,
    cpm: Annotated[bool, Option("--cpm")] = False,
    value_per_click: float = 1.0,
    out: Annotated[Path, Option(metavar="DIR", help="For the results. Name it again to resume.")] = Path(
        "sweep"
    ),
    workers: Cores = None,
    cluster: Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler.")] = None,
    as_json: AsJson = False,
) -> None:
    """Backtest every campaign under several budgets and floors, and draw the trade-off."""
    from bidwell.evaluation.comparing.cluster import connect
    from bidwell.evaluation.comparing.sweep import sweep
    from bidwell.logs.layout import Layout
    from bidwell.report.sweep_page import print_sweep, write_sweep

    if max_cpa and (min_roi or objective != "value"):
        raise InputError("--max-cpa is a floor on value: give it without --min-roi or the surplus objective")
    floors = [value_per_click / check_number("max_cpa", cpa, above=True) for cpa in max_cpa or []]
    layout = Layout(columns=pairs("--column", column or []), cpm=cpm, value_per_click=value_per_click)
    make_folder(out)
    for name in OUTPUTS:
        check_output(out / name, logs)

    runner = connect(cluster) if cluster else nullcontext(workers)
    with redirect_stdout(sys.stderr), runner as executor, progress_bar("Sweeping") as progress:
        result = sweep(
            logs,
            budgets=budget,
            floors=floors or min_roi or [0.0],
            strategies=strategy or USUAL_STRATEGIES,
            seeds=seeds,
            layout=layout,
            journal=out / "journal.sqlite",
            workers=executor,
            progress=progress,
            auction=auction,
            objective=objective,
            feedback=feedback,
            max_bid=max_bid,
            period=int(period) if period and period.isdecimal() else period,
            timezone=timezone,
        )
    report = write_sweep(result, out)
    if as_json:
        print_json({"runs": len(result.rows), "resumed": result.resumed, "rows": result.summary.to_dicts()})
    else:
        print_sweep(result)
    resumed = f" ({result.resumed:,} runs were already done)" if result.resumed else ""
    print(f"Wrote {report}, with runs.csv and summary.csv{resumed}", file=sys.stderr)


COMMANDS = [sweep]
