"""`bidwell backtest` from the shell on each shape of log, small and large, at both prices."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.figures import Figure
from benchmarks.shell import timed_command
from bidwell.markets.simulated import display_market, with_outcomes

SMALL, LARGE = 10_000, 5_000_000


def shapes(rows, auction):
    """Each shape's frame, and how many campaigns share it."""
    log = with_outcomes(display_market(rows, 21, days=7), size=0.5, bias=1.3, delay=7200)
    whole = pl.DataFrame(log.columns()).with_columns(
        (pl.col("time") * 1000).cast(pl.Int64).cast(pl.Datetime("ms"))
    )
    timed, bid = whole.select("time", "value", "price"), pl.col("value") * 0.4
    won, paid = bid >= pl.col("price"), bid if auction == "first" else pl.col("price")
    campaigns = np.random.default_rng(0).integers(20, size=rows)
    return {
        "value and price": (whole.select("value", "price"), 1),
        "ISO times": (timed, 1),
        "times and late outcomes": (whole, 1),
        "times and 20 campaigns": (timed.with_columns(campaign=campaigns), 20),
        "times and own bids": (
            timed.select("time", "value", bid=bid, won=won, paid=pl.when(won).then(paid)),
            1,
        ),
    }


def time_shapes(rows, auction, kind, folder):
    for name, (frame, campaigns) in shapes(rows, auction).items():
        getattr(frame, f"write_{kind}")(path := Path(folder, f"log.{kind}"))
        options = ("--budget", rows * 0.0005 / campaigns, "--min-roi", 4, "--auction", auction)
        if rows == SMALL:
            timed_command("backtest", path, *options)  # The first run on a shape may compile.
        seconds, label = timed_command("backtest", path, *options)[0], f"{rows:,} rows of {kind}, {name}"
        yield Figure(f"{auction} price, {label}", seconds, "s", at_most=2.5 if rows == SMALL else None)


def figures():
    with tempfile.TemporaryDirectory() as folder:
        for auction in ("second", "first"):
            for rows, kind in ((SMALL, "csv"), (LARGE, "csv"), (LARGE, "parquet")):
                yield from time_shapes(rows, auction, kind, folder)
