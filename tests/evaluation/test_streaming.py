"""Long logs, with the sizes of pieces and memory turned down until a short log counts as one."""

import numpy as np
import polars as pl
import pytest

from bidwell import InputError, backtest
from bidwell.evaluation.yardsticks import banded, optimum
from bidwell.logs import disk, log
from bidwell.logs.reader import Layout, open_log, read_log
from bidwell.logs.tables import table, text
from bidwell.markets.simulated import display_market, with_outcomes
from tests.helpers import only


@pytest.fixture
def shrink(monkeypatch):
    def shrink():
        monkeypatch.setattr(disk, "PIECE", 700)
        monkeypatch.setattr(log, "MOST_BYTES_IN_MEMORY", 5000)
        monkeypatch.setattr(text, "BLOCK_BYTES", 20_000)
        monkeypatch.setattr(table, "PARQUET_ROWS", 900)

    return shrink


@pytest.fixture
def frame():
    market = with_outcomes(display_market(6000, days=3), size=0.05, bias=1.5, delay=3600)
    names = np.random.default_rng(0).choice(["shoes", "hats", "two\nlines"], 6000, p=[0.8, 0.1, 0.1])
    return pl.DataFrame(market.columns() | {"campaign": names}).with_columns(pl.col("time") // 600 * 600)


def numbers(document):
    if isinstance(document, dict):
        return numbers(list(document.values()))
    if isinstance(document, list | tuple):
        return [number for part in document for number in numbers(part)]
    return [document] if isinstance(document, int | float) else []


@pytest.mark.parametrize(
    ("dropped", "file", "settings"),
    [
        (["time", "outcome_delay", "campaign"], "log.parquet", {}),
        (["time", "outcome_delay"], "log.csv", {"period": 1000}),
        (["campaign"], "log.csv", {"auction": "first"}),
        ([], "log.parquet", {"period": "day", "timezone": "Asia/Tokyo", "threads": 2}),
    ],
)
def test_from_disk_as_in_memory(frame, tmp_path, shrink, monkeypatch, dropped, file, settings):
    monkeypatch.setattr(banded, "EXACT_UP_TO", 1000)
    monkeypatch.setattr("bidwell.evaluation.backtesting.backtest.LEAST_FOR_THREADS", 0)
    frame = frame.drop(dropped).sample(fraction=1, shuffle=True, seed=0)
    getattr(frame, "write_csv" if file.endswith("csv") else "write_parquet")(tmp_path / file)
    settings = settings | {"budget": 0.5, "min_roi": 2, "keep_bids": True}
    in_memory = backtest(frame, **settings)
    shrink()
    assert isinstance(open_log(tmp_path / file, Layout()).value, disk.DiskColumn)
    streamed = backtest(tmp_path / file, **settings)
    assert (only(streamed).bids == only(in_memory).bids).all()
    assert numbers(streamed.to_dict()) == pytest.approx(numbers(in_memory.to_dict()), rel=1e-9)


def test_logged_bids_from_disk(frame, tmp_path, shrink):
    won = pl.col("price") <= 0.003
    frame = frame.select("value", "time", bid=0.003, won=won, paid=pl.when(won).then("price"))
    frame.write_csv(tmp_path / "log.csv")
    in_memory = backtest(frame, budget=1, period="day").to_dict()
    shrink()
    streamed = backtest(tmp_path / "log.csv", budget=1, period="day").to_dict()
    assert numbers(streamed) == pytest.approx(numbers(in_memory), rel=1e-9)


def test_a_crowded_bucket_is_joined_without_loss(monkeypatch, shrink):
    value = np.random.default_rng(0).uniform(1, 1.01, 5000)
    arrays = {"value": value, "price": np.ones(5000)}
    shrink()
    monkeypatch.setattr(optimum, "MOST_LOTS", 2000)
    reward = backtest(arrays, budget=1000, strategies=[]).optimum.reward
    assert reward == pytest.approx(np.sort(value)[-1000:].sum(), rel=1e-6)


def test_a_late_error_names_its_row(tmp_path, shrink):
    shrink()
    (tmp_path / "log.csv").write_text("value,price\n" + "0.125,0.25\n" * 9000 + "1,free\n")
    with pytest.raises(InputError, match="row 9002: price is 'free'"):
        read_log(tmp_path / "log.csv")


@pytest.mark.parametrize(
    ("early", "late", "apart"), [("01/02/2027", "13/02/2027", 12 * 86_400), ("45000", "50000", 5000)]
)
def test_the_whole_file_settles_how_times_are_written(tmp_path, shrink, early, late, apart):
    shrink()
    (tmp_path / "log.csv").write_text("value,price,time\n" + f"1,1,{early}\n" * 5000 + f"1,1,{late}\n" * 500)
    assert np.ptp(read_log(tmp_path / "log.csv").time) == apart


def test_a_folder(tmp_path):
    (tmp_path / "campaign=shoes").mkdir()
    for name, rows in {
        "part-10.csv": "3,1\n",
        "part-2.csv": "2,1\n",
        "part-3.csv": "",
        ".old.csv": "9,9\n",
    }.items():
        (tmp_path / "campaign=shoes" / name).write_text("value,price\n" + rows)
    (tmp_path / "_SUCCESS").touch()
    found = read_log(tmp_path)
    assert (found.value.tolist(), found.campaign_names) == ([2, 3], ("shoes",))


def test_each_campaign_has_its_own_limits(frame, tmp_path):
    frame = frame.select("value", "price", "campaign")
    (tmp_path / "budgets.csv").write_text("Campaign;Budget;Min ROI\nshoes;2,5;6\nhats;0,1;\nsocks;1;\n")
    result = backtest(frame, budgets=tmp_path / "budgets.csv", budget=0.2, min_roi=3)
    for name, (budget, floor) in {"shoes": (2.5, 6), "hats": (0.1, 3)}.items():
        alone = backtest(frame.filter(campaign=name).drop("campaign"), budget=budget, min_roi=floor)
        assert only(result.campaigns[name]).reward == only(alone).reward
    assert result.terms.budget == pytest.approx(2.8)
    assert "socks" in result.notes[0]


@pytest.mark.parametrize(
    ("budgets", "message"),
    [
        ({"campaign": ["shoes"], "budget": [1]}, "has no budget"),
        ({"campaign": ["a", "a"], "budget": [1, 2]}, "row 2: campaign 'a' is listed twice"),
        ({"campaign": ["a", "b"], "budget": [1, 0]}, "row 2: budget must be"),
        ({"name": ["a"], "budget": [1]}, "under campaign and budget"),
    ],
)
def test_bad_budgets(frame, budgets, message):
    with pytest.raises(InputError, match=message):
        backtest(frame, budgets=budgets)
