"""`bidwell compete`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from bidwell.cli import log_options as shared
from bidwell.cli.common import AsJson, Report, check_output, print_json
from bidwell.problem.errors import InputError

EACH = "Give one for all, or repeat for each bidder."


def compete(
    values: Annotated[
        Path,
        Argument(metavar="VALUES", help="A table with a row for each auction and a column for each bidder."),
    ],
    budget: Annotated[list[float], Option(help=EACH)],
    bidder: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="A bidder's column of values; repeat.", show_default="all"),
    ] = None,
    strategy: Annotated[
        list[str] | None,
        Option(metavar="NAME", help=f"A built-in or my_module.MyStrategy. {EACH}", show_default="frontier"),
    ] = None,
    min_roi: Annotated[list[float] | None, Option(help=f"The floor on reward / spend. {EACH}")] = None,
    max_bid: Annotated[list[float] | None, Option(help=f"A hard cap on every bid. {EACH}")] = None,
    objective: shared.Objective = "value",
    auction: Annotated[
        str, Option(metavar="second|first", help="Pay the next bid down, or your own.")
    ] = "second",
    slot: shared.Slots = None,
    reserve: Annotated[float, Option(help="The seller's lowest price.")] = 0.0,
    feedback: shared.Feedback = "censored",
    replace: Annotated[
        list[str] | None,
        Option(metavar="BIDDER=STRATEGY", help="Play again with this change; may be repeated."),
    ] = None,
    seeds: Annotated[int, Option(metavar="N", help="For --replace: the table, then resamples of it.")] = 5,
    report: Report = None,
    as_json: AsJson = False,
) -> None:
    """Let strategies bid against each other, each within its own limits."""
    from bidwell.evaluation.competing.compete import compete
    from bidwell.evaluation.competing.reader import read_values
    from bidwell.report.compete_page import print_competition, write_competition

    check_output(report, [values])
    table = read_values(values, bidder or [])
    changes = [text.partition("=")[::2] for text in replace or []]
    if not all(name in table and other for name, other in changes):
        raise InputError(
            f"--replace takes one of the bidders and a strategy, such as {next(iter(table))}=pid"
        )
    with redirect_stdout(sys.stderr):
        result = compete(
            strategy or "frontier",
            table,
            budgets=budget,
            min_roi=min_roi or 0.0,
            max_bid=max_bid or None,
            objective=objective,
            auction=auction,
            slots=slot or [1.0],
            reserve=reserve,
            feedback=feedback,
        )
        replacements = [result.replace(name, other, seeds) for name, other in changes]
    if as_json:
        print_json(result.to_dict() | {"replacements": [each.to_dict() for each in replacements]})
    else:
        print_competition(result, replacements)
    if report:
        write_competition(result, report, replacements)
        print(f"Wrote {report}", file=sys.stderr)


COMMANDS = [compete]
