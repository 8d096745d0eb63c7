"""The options that `backtest` and `sweep` share."""

from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from bidwell.cli.common import pairs

USUAL_STRATEGIES = ["frontier", "dual", "pid", "linear"]

Logs = Annotated[
    list[Path], Argument(metavar="LOG...", help="CSV, TSV, gzip, xlsx or Parquet files, or folders of them.")
]
Strategies = Annotated[
    list[str] | None,
    Option(
        "--strategy",
        metavar="NAME[:key=value,...]",
        help="A built-in strategy or my_module.MyStrategy; repeat to compare.",
        show_default=", ".join(USUAL_STRATEGIES),
    ),
]
AuctionRule = Annotated[
    str | None,
    Option(metavar="second|first", help="What a win pays: second, unless the log's payments show first."),
]
Objective = Annotated[str, Option(metavar="value|surplus", help="What counts as reward.")]
Feedback = Annotated[str, Option(metavar="censored|full", help="Which prices are revealed.")]
MaxBid = Annotated[float | None, Option(help="A hard cap on every bid, per impression even with --cpm.")]
FeeRate = Annotated[float, Option(metavar="SHARE", help="A fee on each payment, such as 0.15.")]
FeePerWin = Annotated[float, Option(help="A fixed fee for each impression won.")]
History = Annotated[
    list[Path] | None, Option(metavar="LOG", help="Earlier traffic to learn from; may be repeated.")
]
Period = Annotated[str | None, Option(metavar="day|N", help="Renew the budget daily, or every N auctions.")]
Timezone = Annotated[str, Option(metavar="ZONE", help="Where days begin, such as Europe/Paris.")]
Columns = Annotated[list[str] | None, Option("--column", metavar="ROLE=NAME", help="Such as value=pctr.")]
Features = Annotated[
    list[str] | None,
    Option("--feature", metavar="NAME", help="A column to learn from; may be repeated."),
]
Slots = Annotated[
    list[float] | None,
    Option("--slot", metavar="SHARE", help="The share of the value that a slot earns; repeat from the top."),
]
Cpm = Annotated[bool, Option("--cpm", help="The log's prices are per thousand impressions.")]
ValuePerClick = Annotated[float, Option(help="Turns values that are probabilities into money.")]
DateOrder = Annotated[str | None, Option(metavar="dmy|mdy", help="Where dates could be read either way.")]
Unit = Annotated[
    str | None, Option(metavar="EUR", help="Which rows to replay, if they are in several units.")
]


def as_keywords(options: dict[str, Any], but: Collection[str]) -> dict[str, Any]:
    """A command's options as the keywords of the same names, which the library checks."""
    given = {name: value for name, value in options.items() if value is not None and name not in but}
    period = options["period"]
    return given | {
        "strategies": options["strategies"] or USUAL_STRATEGIES,
        "period": int(period) if period and period.isdecimal() else period,
        "columns": pairs("--column", options["columns"] or []),
    }
