"""`bidwell backtest` and `bidwell demo`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from bidwell.cli.common import AsJson, MaxCpa, MinRoi, Report, check_output, pairs, print_json, progress_bar

USUAL_STRATEGIES = ["frontier", "dual", "pid", "linear"]


def backtest(
    logs: Annotated[
        list[Path], typer.Argument(metavar="LOG...", help="CSV, TSV, gzip, xlsx or Parquet files.")
    ],
    budget: Annotated[float, Option(help="The most to spend, for each campaign.")],
    min_roi: MinRoi = 0.0,
    max_cpa: MaxCpa = None,
    auction: Annotated[str, Option(metavar="second|first", help="What a win pays.")] = "second",
    objective: Annotated[str, Option(metavar="value|surplus", help="What counts as reward.")] = "value",
    feedback: Annotated[str, Option(metavar="censored|full", help="Which prices are revealed.")] = "censored",
    strategy: Annotated[
        list[str] | None,
        Option(
            metavar="NAME[:key=value,...]",
            help="A built-in strategy or my_module.MyStrategy; repeat to compare.",
            show_default=", ".join(USUAL_STRATEGIES),
        ),
    ] = None,
    max_bid: Annotated[float | None, Option(help="A hard cap on every bid, per impression.")] = None,
    start: Annotated[
        str | None, Option(metavar="TIME", help="The flight's start, if before the log's.")
    ] = None,
    end: Annotated[str | None, Option(metavar="TIME", help="The flight's end, if after the log's.")] = None,
    column: Annotated[list[str] | None, Option(metavar="ROLE=NAME", help="Such as value=pctr.")] = None,
    cpm: Annotated[bool, Option("--cpm", help="The log's prices are per thousand impressions.")] = False,
    value_per_click: Annotated[float, Option(help="Turns values that are probabilities into money.")] = 1.0,
    report: Report = None,
    as_json: AsJson = False,
) -> None:
    """Replay an auction log, and compare strategies with the best possible."""
    check_output(report, logs)
    _run(
        logs,
        ", ".join(log.name for log in logs),
        report,
        as_json,
        budget=budget,
        min_roi=min_roi,
        max_cpa=max_cpa,
        auction=auction,
        objective=objective,
        feedback=feedback,
        strategies=strategy or USUAL_STRATEGIES,
        max_bid=max_bid,
        start=_time(start),
        end=_time(end),
        columns=pairs("--column", column or []),
        cpm=cpm,
        value_per_click=value_per_click,
    )


def demo(report: Report = None, as_json: AsJson = False) -> None:
    """Run a backtest on a simulated market, with no files needed."""
    from bidwell.markets.simulated import display_market

    check_output(report)
    _run(
        display_market(),
        "a simulated display market",
        report,
        as_json,
        budget=150.0,
        min_roi=4.0,
        strategies=USUAL_STRATEGIES,
    )


def _time(text: str | None) -> float | str | None:
    return float(text) if text and text.replace(".", "", 1).isdecimal() else text


def _run(log: Any, source: str, report: Path | None, as_json: bool, **settings: Any) -> None:
    from bidwell.evaluation.backtest import backtest
    from bidwell.report.backtest_table import print_backtest

    # Whatever a user's strategy prints must not spoil the JSON.
    with redirect_stdout(sys.stderr), progress_bar("Replaying") as progress:
        result = backtest(log, progress=progress, **settings)
    if as_json:
        print_json(result.to_dict())
    else:
        print_backtest(result, source)
    if report:
        from bidwell.report.backtest_page import write_backtest_page

        write_backtest_page(result, source, report)
        print(f"Wrote {report}", file=sys.stderr)


COMMANDS = [demo, backtest]
