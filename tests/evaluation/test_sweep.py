import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from distributed import LocalCluster

from bidwell import InputError, backtest, sweep
from bidwell.evaluation.comparing.cluster import connect
from bidwell.evaluation.comparing.journal import Journal
from bidwell.logs import disk
from bidwell.markets.simulated import display_market
from bidwell.report.sweep_page import write_sweep
from tests.helpers import assert_fits_a_phone

MARKET = display_market(6000)
LOG = pl.DataFrame(
    {"value": MARKET.value, "price": MARKET.price, "campaign": ["shoes", "=1+1", "<b>"] * 2000}
)
GRID = {"budgets": [0.5, 1.0], "floors": [0.0, 5.0], "strategies": ["dual", "pid"]}
OPTIONS = ["log.parquet", "--budget", "0.5", "--budget", "1", "--min-roi", "0", "--min-roi", "5"]

SLOW = """
import time
from settings import PAUSE

class Slow:
    def bid(self, account, auction):
        if account.auctions == 0:
            time.sleep(PAUSE)
        return auction.value / 4
"""


# The same auctions as their first-price bidder logged them: bids and results, and no prices.
BID = pl.col("value") / 2
OWN_BIDS = LOG.select("value", "campaign", bid=BID, won=pl.col("price") <= BID).with_columns(
    paid=BID * pl.col("won")
)


@pytest.mark.parametrize(
    ("log", "settings"),
    [
        (LOG, {}),
        (LOG, {"period": 500, "cpm": True}),
        (OWN_BIDS, {}),
        (LOG, {"history": LOG.reverse()}),
        (LOG, {"history": LOG.drop("campaign")}),
    ],
)
def test_each_cell_is_a_backtest(log, settings):
    rows = sweep(log, **GRID, **settings).rows
    assert len(rows) == 3 * 2 * 2 * 2
    for row in rows.to_dicts():
        limits = {"budget": row["budget"], "min_roi": row["min_roi"]}
        whole = backtest(log, **limits, strategies=[row["strategy"]], **settings)
        assert row["reward"] == whole.campaigns[row["campaign"]].strategies[row["strategy"]].reward


def test_a_log_of_own_bids_can_be_resampled():
    assert sweep(OWN_BIDS, budgets=[1], strategies=["dual"], seeds=2).rows["reward"].n_unique() == 6


def test_only_runs_with_the_same_inputs_are_resumed(tmp_path):
    def resumed(log=LOG, **changes):
        result = sweep(log, **GRID | changes, journal=tmp_path / "journal")
        assert result.rows.equals(sweep(log, **GRID | changes).rows)
        return result.resumed

    assert [resumed(), resumed(), resumed(budgets=[0.2, 1]), resumed(seeds=2)] == [0, 24, 12, 24]
    assert resumed(objective="surplus") == resumed(history=LOG) == 0
    assert resumed(LOG.with_columns(price=np.append(0.0, MARKET.price[1:]))) == 16


def test_a_journal_of_format_1_opens_and_keeps_its_runs(tmp_path):
    """310f8d7 wrote it, in a sweep of LOG and GRID with `dual` alone. A new version repeats those runs."""
    journal = shutil.copy(Path(__file__).parents[1] / "stored" / "sweep-journal-1.sqlite", tmp_path)
    with closing(sqlite3.connect(journal)) as database:
        stored = database.execute("SELECT key, run FROM runs").fetchall()
    assert sweep(LOG, **GRID, journal=journal).rows.equals(sweep(LOG, **GRID).rows)
    assert saved_runs(journal) == 12 + 24
    for key, run in stored:
        market, strategy, seed = key.split()
        with closing(Journal(journal, {"market": market}, {"dual": strategy})) as opened:
            assert opened.find("market", "dual", int(seed)).reward == json.loads(run)["reward"] > 0


TABLE = {"campaign": ["shoes", "<b>", "gone"], "budget": [0.2, 0.6, 1.0], "min_roi": [None, 6.0, None]}


def test_a_table_gives_each_campaign_its_own_limits():
    result = sweep(LOG, budgets=[TABLE, 0.3], scales=[1, 2], floors=[0, 5], strategies=["dual"])
    assert (len(result.rows), "'gone'" in result.notes[0]) == (12, True)
    for (scale, floor), rows in result.rows.group_by("scale", "default_min_roi"):
        table = TABLE | {"budget": [scale * each for each in TABLE["budget"]]}
        whole = backtest(LOG, budgets=table, budget=0.3 * scale, min_roi=floor, strategies=["dual"])
        for row in rows.to_dicts():
            own = whole.campaigns[row["campaign"]]
            assert (row["budget"], row["min_roi"]) == (own.terms.budget, own.terms.min_roi)
            assert row["reward"] == own.strategies["dual"].reward


def test_a_table_gives_a_campaign_its_daily_budget():
    log = LOG.with_columns(time=1_800_057_600 + 43.2 * pl.int_range(6000))  # Three days from a midnight.
    table = {"campaign": ["shoes"], "budget": [1.0], "daily_budget": [0.1]}
    rows = sweep(log, budgets=[table, 1.0], strategies=["dual"]).rows
    whole = backtest(log, budgets=table, budget=1.0, strategies=["dual"])
    assert rows["campaign", "spend"].rows() == whole.to_frame()["campaign", "spend"].rows()
    assert rows["spend"][0] <= 0.3 < rows["spend"][1]


def test_a_campaign_that_never_converts_is_judged_by_its_outcomes_like_the_rest():
    log = LOG.with_columns(outcome=pl.col("value") * (pl.col("campaign") != "shoes"))
    rows = sweep(log, budgets=[1.0], floors=[2], strategies=["dual"]).rows
    whole = backtest(log, budget=1.0, min_roi=2, strategies=["dual"])
    assert rows["spend"].to_list() == whole.to_frame()["spend"].to_list()
    assert rows["limits_kept"].to_list() == [0, 1, 1]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"budgets": TABLE}, "'=1\\+1' has no budget"),
        ({"budgets": [TABLE, 1, 2]}, "repeat --scale"),
        ({"budgets": [1], "scales": [2]}, "give one with --budgets"),
        ({"budgets": []}, "give a budget"),
    ],
)
def test_budgets_that_do_not_fit(settings, message):
    with pytest.raises(InputError, match=message):
        sweep(LOG, **settings)


@pytest.fixture
def all_logs_are_long(monkeypatch):
    monkeypatch.setattr("bidwell.logs.log.MOST_BYTES_IN_MEMORY", 0)


@pytest.mark.parametrize("log", [LOG, OWN_BIDS])
def test_a_long_log_is_never_whole_in_memory(log, tmp_path, all_logs_are_long, monkeypatch):
    monkeypatch.setattr(disk, "PIECE", 512)
    monkeypatch.setattr("bidwell.evaluation.yardsticks.banded.EXACT_UP_TO", 100)
    log.write_parquet(tmp_path / "log.parquet")
    grid = {"budgets": [0.5], "strategies": ["dual"], "seeds": 2, "workers": 1}
    expected, lengths, read = sweep(log, **grid).rows, [], disk.ColumnFile.read
    monkeypatch.setattr(
        disk.ColumnFile, "read", lambda *given: lengths.append(given[2] - given[1]) or read(*given)
    )
    assert sweep(tmp_path / "log.parquet", **grid, journal=tmp_path / "journal").rows.equals(expected)
    assert 0 < max(lengths) < 2000


def test_workers_read_a_long_log_themselves(tmp_path, all_logs_are_long, monkeypatch):
    LOG.write_parquet(tmp_path / "log.parquet")
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "n_workers": 1, "threads_per_worker": 2}
    with LocalCluster(**local) as cluster, connect(cluster.scheduler_address) as executor:
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(type(executor), "_send", lambda *given: pytest.fail("the log was sent"))
        rows = sweep("log.parquet", **GRID, seeds=2, workers=executor).rows
        assert rows.equals(sweep(LOG, **GRID, seeds=2, workers=1).rows)

        LOG.tail(5000).write_parquet("log.parquet")
        submit = executor.submit

        def change_the_log_once(*job):  # Never while a worker reads it.
            LOG.write_parquet("log.parquet")
            executor.submit = submit
            return submit(*job)

        monkeypatch.setattr(executor, "submit", change_the_log_once)
        with pytest.raises(InputError, match="same path for every worker"):
            sweep("log.parquet", budgets=[1], strategies=["dual"], workers=executor)


def test_a_cluster_that_loses_a_worker_gives_the_same_results():
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    expected, killed = sweep(LOG, **GRID, seeds=8, workers=1).rows, []
    with LocalCluster(n_workers=2, **local) as cluster, connect(cluster.scheduler_address) as executor:

        def kill_midway(done, total):
            if done >= total // 4 and not killed:
                workers = cluster.scheduler.workers.values()
                busiest = max(workers, key=lambda worker: len(worker.processing))
                killed.append(len(busiest.processing))
                os.kill(cluster.workers[busiest.name].pid, signal.SIGKILL)

        assert sweep(LOG, **GRID, seeds=8, workers=executor, progress=kill_midway).rows.equals(expected)
    assert killed[0] > 0


def saved_runs(journal):
    try:
        with closing(sqlite3.connect(f"file:{journal}?mode=ro", uri=True)) as database:
            return database.execute("SELECT count(*) FROM runs").fetchone()[0]
    except sqlite3.OperationalError:
        return 0


def test_a_killed_sweep_resumes_and_leaves_no_half_written_file(command, tmp_path):
    LOG.head(300).write_parquet(tmp_path / "log.parquet")
    (tmp_path / "mine.py").write_text(SLOW)
    (tmp_path / "settings.py").write_text("PAUSE = 0.05")
    arguments = ["sweep", *OPTIONS, "--strategy", "mine.Slow", "--seeds", "4", "--json", "--workers", "1"]
    with subprocess.Popen(
        [sys.executable, "-m", "bidwell", *arguments, "--workers", "2"], cwd=tmp_path
    ) as run:
        while not saved_runs(tmp_path / "sweep" / "journal.sqlite") and run.poll() is None:
            time.sleep(0.02)
        run.kill()
    assert all(file.name.startswith("journal.sqlite") for file in (tmp_path / "sweep").iterdir())

    resumed = json.loads(command(*arguments).stdout)
    assert 0 < resumed["resumed"] < resumed["runs"] == 48
    (tmp_path / "settings.py").write_text("PAUSE = 0")
    assert json.loads(command(*arguments).stdout) == resumed | {"resumed": 0}  # What it imports changed.


def test_the_command_draws_the_trade_off(command, tmp_path, page):
    LOG.write_parquet(tmp_path / "log.parquet")
    done = command("sweep", *OPTIONS, "--strategy", "dual", "--strategy", "pid", "--seeds", 3)
    assert "72 runs" in done.stdout
    assert set(pl.read_csv(tmp_path / "sweep" / "runs.csv")["campaign"]) == {"shoes", "'=1+1", "<b>"}
    page.goto((tmp_path / "sweep" / "report.html").as_uri())
    summary = sweep(LOG, budgets=[0.5, 1], strategies=["dual", "pid"], seeds=3).summary
    totals = summary.pivot("strategy", index="budget", values="reward", aggregate_function="sum")
    dual, pid = totals.sort("budget")["dual", "pid"]
    assert page.inner_text(".answer p").startswith(f"dual earns {dual[0]:#.4g} with budget per campaign 0.5 ")
    reward, _, lead, _ = page.locator(".chart").evaluate_all(
        "all => all.map(chart => Object.fromEntries(chart.data.map(line => [line.name, line.y])))"
    )
    assert reward["no ROI floor"] == pytest.approx(dual.to_list())
    assert lead["pid"] == pytest.approx((pid - dual).to_list())


def test_no_band_of_a_reward_goes_below_zero_but_one_of_a_difference_may(tmp_path, page):
    result = sweep(LOG, budgets=[0.5, 1], strategies=["dual", "pid"], seeds=2)
    # Seeds this far apart have an interval that reaches far below 0.
    lucky = (pl.col("seed") == pl.col("seed").max()) * (1 + (pl.col("strategy") == "pid"))
    page.goto(
        write_sweep(
            replace(result, rows=result.rows.with_columns(judged_reward=1.0 + lucky)), tmp_path
        ).as_uri()
    )
    lowest = page.locator(".chart").evaluate_all(
        "all => all.map(chart => Math.min(...chart.data.flatMap(line => line.y)))"
    )
    assert lowest[0] == 0 > lowest[1]


def test_the_page_names_its_log_and_period_and_the_levels_that_it_leaves_out(command, tmp_path, page):
    name = "a_log_with_a_name_that_is_far_too_long_for_one_line_of_a_phone.parquet"
    LOG.with_columns(time=1_800_000_000 + 30 * pl.int_range(6000)).write_parquet(tmp_path / name)
    (tmp_path / "budgets.csv").write_text("campaign,budget\nshoes,0.2\n")
    limits = ["--budgets=budgets.csv", "--budget=0.1", "--scale=1", "--scale=2", "--period=day"]
    strategies = ["--strategy=linear:multiplier=9,guard=off", "--strategy=dual"]
    command("sweep", name, *limits, *(f"--min-roi={floor}" for floor in range(10)), *strategies)
    page.goto((tmp_path / "sweep" / "report.html").as_uri())
    text = page.inner_text("body")
    assert f"6,000 auctions of 3 campaigns in {name}, from 2027-01-15 08:00 to 2027-01-17 09:59 (UTC)" in text
    assert "its own budget, times the scale, for each day" in text
    assert "8 of the 10 levels of the default ROI floor" in text
    assert "It broke a limit in 20 of 20 settings" in page.inner_text(".answer.warns")
    assert page.inner_text("td") == "dual"
    assert page.evaluate("document.querySelector('.chart').data.at(-1).name") == "broke a limit"
    assert_fits_a_phone(page)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--budget", "-1"], "budget must be"),
        (["--max-cpa", "3"], "without min_roi"),
        (["--cluster", "nonsense://127.0.0.1:0"], "cannot reach a Dask scheduler"),
        (["--out", "log.parquet"], "cannot make the folder"),
    ],
)
def test_bad_options_get_one_line(command, tmp_path, options, message):
    LOG.write_parquet(tmp_path / "log.parquet")
    done = command("sweep", *OPTIONS, *options)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert message in done.stderr
