"""Every way in runs the same flight, and judges it alike."""

import dataclasses
import re

import numpy as np
import polars as pl
import pytest

from bidwell import backtest, compare, sweep
from bidwell.evaluation.backtesting.verdict import judge
from bidwell.markets.simulated import display_market, with_outcomes
from bidwell.research import Auctions
from bidwell.strategies.registry import NAMED
from tests.helpers import only


@pytest.mark.parametrize("auction", ["first", "second"])
def test_backtest_sweep_and_compare_give_one_verdict(auction):
    log = with_outcomes(display_market(20_000), size=0.05, bias=1 / 0.7)
    log = dataclasses.replace(log, floor=np.zeros(len(log)), segment=np.zeros(len(log), int))
    rules = {"auction": auction, "feedback": "full"}
    swept = sweep(log, budgets=[20], floors=[3], strategies=list(NAMED), workers=1, **rules).rows
    compared = compare(list(NAMED), Auctions("log", log, budget=20, min_roi=3, **rules), seeds=1).rows
    kept = set()
    for name in NAMED:
        result = backtest(log, budget=20, min_roi=3, strategies=[name], **rules)
        verdict = judge(result, row := only(result))
        assert verdict.limits_kept == (row.realised >= 3 * row.spend)
        kept.add(verdict.limits_kept)
        for rows in (swept, compared):
            found = rows.filter(pl.col("strategy") == name).select("limits_kept", "judged_reward", "spend")
            assert found.row(0) == (verdict.limits_kept, verdict.reward, row.spend)
    assert kept == {True, False}


def test_the_shell_prints_the_same_verdict_from_backtest_and_sweep(command, tmp_path):
    log = with_outcomes(display_market(20_000), size=0.05, bias=1 / 0.7)
    pl.DataFrame(log.columns()).write_csv(tmp_path / "log.csv")
    limits = ["log.csv", "--budget", 20, "--min-roi", 3, "--strategy", "linear:multiplier=0.9"]
    alone, swept = (
        next(line for line in command(*call, COLUMNS="200").stdout.splitlines() if line.startswith(" linear"))
        for call in (["backtest", *limits], ["sweep", *limits, "--workers", 1])
    )
    assert re.search(r"realised ROI [\d.]+ under", alone) and "broken" in swept
    assert swept.split()[-2] == alone.split()[4]  # The ROI.
