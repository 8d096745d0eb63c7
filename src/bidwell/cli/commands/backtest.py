"""`bidwell backtest` and `bidwell demo`."""

import re
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from bidwell.cli import log_options as shared
from bidwell.cli.common import AsJson, MaxCpa, MinRoi, Report, check_output, print_json, progress_bar
from bidwell.problem.errors import InputError

if TYPE_CHECKING:
    from bidwell.evaluation.backtesting.results import Backtest

MOST_THREADS = 4  # Each holds a piece of the log.


def backtest(
    logs: shared.Logs,
    budget: Annotated[
        float | None,
        Option(
            help="The most to spend, for each campaign and period.",
            show_default="what the log's bidder spent",
        ),
    ] = None,
    daily_budget: Annotated[
        float | None, Option(help="The most for each campaign to spend in a day; --budget is then the total.")
    ] = None,
    min_roi: MinRoi = 0.0,
    max_cpa: MaxCpa = None,
    budgets: Annotated[
        Path | None, Option(metavar="TABLE", help="Each campaign's own budget, and other limits.")
    ] = None,
    shared_budget: Annotated[float | None, Option(help="A budget that all the campaigns share.")] = None,
    shared_min_roi: Annotated[float, Option(help="An ROI floor that they keep together.")] = 0.0,
    auction: shared.AuctionRule = None,
    objective: shared.Objective = "value",
    feedback: shared.Feedback = "censored",
    strategies: shared.Strategies = None,
    max_bid: shared.MaxBid = None,
    fee_rate: shared.FeeRate = 0.0,
    fee_per_win: shared.FeePerWin = 0.0,
    slots: shared.Slots = None,
    start: Annotated[
        str | None, Option(metavar="TIME", help="The flight's start, if before the log's.")
    ] = None,
    end: Annotated[str | None, Option(metavar="TIME", help="The flight's end, if after the log's.")] = None,
    history: shared.History = None,
    period: shared.Period = None,
    timezone: shared.Timezone = "UTC",
    schedule: Annotated[
        str | None, Option(metavar="HOURS", help='When to bid, such as "mon-fri 9-17; sat 10-14".')
    ] = None,
    even: Annotated[bool, Option("--even", help="Give each hour the same money.")] = False,
    roi_on: Annotated[
        str,
        Option(metavar="auto|predicted|realised", help="Which ROI to steer: realised if there are outcomes."),
    ] = "auto",
    delay: Annotated[
        list[str] | None,
        Option(metavar="DELAY=SHARE", help="A share of value known to be reported late, such as 3d=0.5."),
    ] = None,
    exclude: Annotated[
        list[str] | None, Option(metavar="START/END", help="A time to learn nothing from, such as an outage.")
    ] = None,
    columns: shared.Columns = None,
    features: shared.Features = None,
    cpm: shared.Cpm = False,
    value_per_click: shared.ValuePerClick = 1.0,
    date_order: shared.DateOrder = None,
    unit: shared.Unit = None,
    report: Report = None,
    as_json: AsJson = False,
) -> None:
    """Replay an auction log, and compare strategies with the best possible."""
    settings = shared.as_keywords(locals(), but=("logs", "delay", "report", "as_json"))
    from bidwell.report.backtest_table import print_backtest

    check_output(report, [*logs, *(history or []), *filter(None, [budgets])])
    settings |= {"start": _time(start), "end": _time(end), "exclude": list(map(_range, exclude or []))}
    result = _replay(logs, delays=_delays(delay) if delay else None, **settings)
    source = ", ".join(log.resolve().name for log in logs) if len(logs) < 4 else f"{len(logs):,} files"
    if as_json:
        print_json(result.to_dict())
    else:
        print_backtest(result, source)
    if report:
        from bidwell.report.backtest_page import write_backtest_page

        write_backtest_page(result, source, report)
        print(f"Wrote {report}", file=sys.stderr)


def demo(report: Report = None, as_json: AsJson = False) -> None:
    """Run backtests on simulated markets, with no files needed."""
    from bidwell.markets.featured import featured_auctions
    from bidwell.markets.simulated import display_market
    from bidwell.report.backtest_table import print_backtest

    check_output(report)
    drawn = featured_auctions(400_000)
    raw = drawn.features | {"price": drawn.price, "click": drawn.click}
    sources = ["a simulated display market", "a simulated raw log, with clicks and no values"]
    given = _replay(display_market(), budget=150.0, min_roi=4.0, strategies=shared.USUAL_STRATEGIES)
    learned = _replay(raw, budget=150.0)
    if as_json:
        print_json(given.to_dict() | {"learned_values": learned.to_dict()})
    else:
        print_backtest(given, sources[0])
        print()
        print_backtest(learned, sources[1])
    if report:
        from bidwell.report.backtest_page import TITLE, backtest_sections
        from bidwell.report.page import write_page

        sections = backtest_sections(learned, sources[1], "With values learned from clicks")
        write_page(TITLE, sections + backtest_sections(given, sources[0], "With values given"), report)
        print(f"Wrote {report}", file=sys.stderr)


def _time(text: str | None) -> float | str | None:
    return float(text) if text and text.replace(".", "", 1).isdecimal() else text


def _range(text: str) -> list[float | str | None]:
    if text.count("/") != 1:
        raise InputError(f"--exclude takes START/END, such as 2027-01-03/2027-01-05T12:00, not {text!r}")
    return [_time(part.strip()) for part in text.split("/")]


def _delays(texts: list[str]) -> dict[float, float]:
    from bidwell.logs.delays import shares_by_seconds

    matches = [re.fullmatch(r"(.*)= *(\d*\.?\d+) *", text) for text in texts]
    if None in matches:
        raise InputError(f"--delay takes DELAY=SHARE, such as 3d=0.5, not {texts[matches.index(None)]!r}")
    try:
        return shares_by_seconds((match[1], float(match[2])) for match in matches if match)
    except InputError as error:
        raise InputError(f"--delay {error}") from None


def _replay(log: Any, **settings: Any) -> "Backtest":
    from bidwell.evaluation.backtesting.backtest import backtest
    from bidwell.evaluation.backtesting.threads import all_cores

    # Whatever a user's strategy prints must not spoil the JSON.
    with redirect_stdout(sys.stderr), progress_bar("Replaying") as progress:
        return backtest(log, threads=min(all_cores(), MOST_THREADS), progress=progress, **settings)


COMMANDS = [demo, backtest]
