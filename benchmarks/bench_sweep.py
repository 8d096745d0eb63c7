"""`bidwell sweep` from the shell, on two cores against one."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.figures import Figure
from benchmarks.shell import timed_command
from bidwell.markets.simulated import display_market

# Campaigns, the auctions of each, and seeds.
SHAPES = {"4 long campaigns": (4, 500_000, 20), "1,000 short campaigns": (1000, 1000, 1)}


def figures():
    for label, (campaigns, auctions, seeds) in SHAPES.items():
        with tempfile.TemporaryDirectory() as folder:
            log, market = Path(folder, "log.parquet"), display_market(campaigns * auctions)
            columns = {"value": market.value, "price": market.price}
            pl.DataFrame(columns | {"campaign": np.arange(len(market)) % campaigns}).write_parquet(log)
            timed_command("sweep", log, "--budget", 1, "--out", folder)  # Compiles.

            grid = [f"--budget={auctions * rate}" for rate in (2e-4, 4e-4, 8e-4)]
            grid += ["--min-roi=0", "--min-roi=4", f"--seeds={seeds}"]
            one, two, resumed = (
                timed_command("sweep", log, *grid, "--workers", cores, "--out", Path(folder, str(cores)))[0]
                for cores in (1, 2, 2)
            )
        yield Figure(f"{label}: {campaigns * seeds * 24:,} runs on one core", one, "s")
        yield Figure(f"{label}: speed on two cores", one / two, "×", at_least=1.7)
        yield Figure(f"{label}: the same sweep again, from its journal", resumed, "s")
