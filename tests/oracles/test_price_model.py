"""Learning prices from features, and what a bid costs from the bills."""

import dataclasses

import numpy as np
import polars as pl
import pytest

from benchmarks.field_cases import placements, usual
from bidwell import Bidder, InputError, Layout, Pacer, backtest, read_log, sweep
from bidwell.logs import disk, log
from bidwell.oracles.weights import ROWS
from bidwell.problem.features import packed_tokens
from bidwell.research import check_strategy
from tests.helpers import only

FIRST = {"auction": "first", "budget": 8.0}


def featured(auctions=20_000, seed=0):
    """Prices depend on a text, a number and a list. `noise` is never the same twice."""
    rng = np.random.default_rng(seed)
    site, width, tagged = (
        rng.integers(3, size=auctions),
        rng.choice([300, 728], auctions),
        rng.random(auctions) < 0.5,
    )
    typical = 0.001 * 2.0**site * np.where(width == 300, 1, 0.4) * np.where(tagged, 2, 1)
    return {
        "value": np.full(auctions, 0.006),
        "price": typical * rng.lognormal(0, 0.15, auctions),
        "site": [f"site {n}.example" for n in site],
        "width": width,
        "tags": [["cars", "travel"] if each else ["travel"] for each in tagged],
        "noise": rng.permutation(auctions),
    }


def reward(columns, features=(), **settings):
    return only(backtest(pl.DataFrame(columns), features=features, **FIRST | settings)).reward


def test_each_kind_of_feature_pays_and_a_useless_one_costs_under_a_point():
    columns = featured()
    rewards = [reward(columns, ["site", "width", "tags"][:count]) for count in range(4)]
    assert (np.diff(rewards) > 0.01 * rewards[0]).all()
    assert len(columns["noise"]) > ROWS  # So rows must be given away.
    assert reward(columns, ["site", "width", "tags", "noise"]) > 0.99 * rewards[-1]


def test_features_that_never_vary_cost_next_to_nothing():
    def with_constants(count):
        constants = {f"same {i}": np.ones(20_000, int) for i in range(count)}
        return sum(reward(featured(seed=seed) | constants, ["site", *constants]) for seed in range(4))

    assert with_constants(5) > 0.99 * with_constants(0)


def test_a_price_that_is_a_power_of_the_value_is_followed_closely():
    rng = np.random.default_rng(0)
    value = rng.lognormal(0, 0.7, 60_000)
    price = 0.3 * value**0.5 * rng.lognormal(0, 0.02, len(value))
    earned = reward({"value": value, "price": price}, budget=1e6, objective="surplus")
    assert earned > 0.92 * np.maximum(value - price, 0).sum()


@pytest.mark.parametrize("strategy", ["frontier", "dual", "l2fob:oracle=features"])
def test_bidder_backtest_and_a_loaded_bidder_use_features_alike(strategy):
    frame, names = pl.DataFrame(featured(3000)), ["site", "width", "tags"]
    terms = {"auction": "first", "budget": 1.5}
    replayed = only(backtest(frame, features=names, strategies=[strategy], keep_bids=True, **terms))
    bidder, bids = Bidder(horizon=len(frame), strategy=strategy, **terms), []
    for i, row in enumerate(frame.rows(named=True)):
        bid = bidder.bid(row["value"], features={name: row[name] for name in names})
        if i == 1500:
            bidder = Bidder.from_bytes(bidder.to_bytes())
        bidder.won(bid) if bid.price >= row["price"] else bidder.lost(bid)
        bids.append(bid.price)
    assert (bids == replayed.bids).all()


@pytest.mark.parametrize("strategy", ["dual", "l2fob:oracle=features"])
def test_other_strategies_gain_from_the_price_model(strategy):
    columns, settings = featured(), {"budget": 1e3, "objective": "surplus", "strategies": [strategy]}
    assert reward(columns, ["site", "width", "tags"], **settings) > 1.1 * reward(columns, **settings)


def test_a_value_is_the_same_feature_however_it_is_stored(tmp_path, monkeypatch):
    frame = pl.DataFrame(featured(600)).with_columns(ratio=pl.col("price") * 100, flag=pl.col("width") > 300)
    frame = frame.with_columns(
        pl.when(pl.int_range(600) < 300).then(pl.col("tags").list.head(1)).otherwise("tags").alias("tags")
    )
    names = ["site", "width", "ratio", "flag", "tags"]
    frame.write_parquet(tmp_path / "log.parquet")
    as_text = pl.format('["{}"]', pl.col("tags").list.join('", "'))
    for i, part in enumerate(frame.with_columns(tags=as_text).iter_slices(300)):
        part.rename(str.upper).write_csv(tmp_path / f"{i}.csv", separator=";")
    expected = [
        set(np.frombuffer(packed_tokens(row)[8:], np.uint32)) for row in frame[names].rows(named=True)
    ]
    monkeypatch.setattr(log, "MOST_BYTES_IN_MEMORY", 1)
    monkeypatch.setattr(disk, "PIECE", 256)
    mapping = frame.to_dict(as_series=False)
    for source in (
        frame,
        frame.to_pandas(),
        mapping,
        tmp_path / "log.parquet",
        sorted(tmp_path.glob("*.csv")),
    ):
        assert [set(row) - {0} for row in read_log(source, Layout(features=names)).features] == expected


def test_features_from_the_shell_and_in_a_sweep(command, tmp_path):
    frame = pl.DataFrame(featured(5000)).drop("tags")
    frame.write_csv(tmp_path / "log.csv")
    expected = reward(frame, ["site"], budget=2)
    done = command(
        "backtest",
        "log.csv",
        "--budget",
        2,
        "--auction",
        "first",
        "--feature",
        "site",
        "--strategy",
        "frontier",
        "--json",
    )
    assert f"{expected!r}" in done.stdout
    assert (
        sweep(frame, budgets=[2], auction="first", features=["site"], workers=1).rows["reward"][0] == expected
    )
    assert "no column 'sight'" in command("backtest", "log.csv", "--budget", 2, "--feature", "sight").stderr


@pytest.mark.parametrize("features", [["site"], {"site": {"a": 1}}, {1: "a"}, {str(i): i for i in range(65)}])
def test_features_of_the_wrong_shape_are_refused(features):
    with pytest.raises(InputError, match="feature"):
        Bidder(budget=1, horizon=9).bid(1.0, features=features)


@pytest.mark.parametrize(("soft_floor", "low", "high"), [(1.0, 0.99, 1.0), (0.9, 0.2, 0.9)])
def test_bills_that_follow_the_bid_are_noticed_and_named(soft_floor, low, high):
    market = usual(20_000, np.random.default_rng(0))
    result = backtest(market, budget=8, soft_floor=soft_floor)
    assert low <= only(result).bid_share <= high
    assert "did not follow second price" in result.notes[0]
    bidder = Bidder(budget=8, horizon=len(market))
    for price in market.price[:3000]:
        bid = bidder.bid(0.006)
        bidder.won(bid, max(price, soft_floor * bid.price)) if bid.price >= price else bidder.lost(bid)
    assert bidder.bid(0.006).reason == "bills follow bid"


@pytest.mark.parametrize("spread", [0, 0.02, 0.5])
def test_honest_second_prices_are_not_taken_for_anything_else(spread):
    market = usual(20_000, rng := np.random.default_rng(0))
    market = dataclasses.replace(market, price=0.002 * rng.lognormal(0, spread, len(market)))
    assert only(backtest(market, budget=8)).bid_share is None


def test_a_pacer_uses_floors_and_segments():
    market, segment = placements(10, seed=0, auctions=60_000)

    def follow(names):
        pacer = Pacer(budget=25, horizon=len(market), auction="first")
        pace = pacer.step()
        for rows in np.split(np.arange(len(market)), 100):
            value, floor = market.value[rows], market.floor[rows]
            bid = pace.bids(value, floor, names[rows])
            won = (bid >= market.price[rows]) & (bid > 0)
            bid[np.maximum.accumulate(np.cumsum(bid * won) - bid * won + bid > pace.allowance)] = 0
            won &= bid > 0
            assert ((bid == 0) | (bid >= floor)).all()
            pace = pacer.step(
                {
                    "value": value,
                    "bid": bid,
                    "won": won,
                    "paid": bid * won,
                    "floor": floor,
                    "segment": names[rows],
                }
            )
        assert 24 < pacer.spend <= 25
        return pacer.reward

    assert follow(segment) > 1.03 * follow(np.zeros(len(market), int))


def test_the_shared_checks_find_a_fixed_bid_out():
    class Stubborn:
        def bid(self, account, auction):
            return 0.002

    failed = [check.name for check in check_strategy(Stubborn, markets=8) if not check.passed]
    assert failed == ["works in any currency", "does not stall"]


def test_a_log_of_wins_and_losses_teaches_each_placements_prices():
    rng, dear = np.random.default_rng(0), np.arange(20_000) % 2 == 0
    typical = np.where(dear, 0.003, 0.0005)
    price, bid = typical * rng.lognormal(0, 0.3, (2, len(dear)))
    own = {
        "value": np.full(len(dear), 0.006),
        "bid": bid,
        "won": bid >= price,
        "placement": np.where(dear, "dear", "cheap"),
    }
    history = read_log(own, Layout(features=["placement"], auction="first"))
    for rows in (dear, ~dear):
        assert np.quantile(history.price[rows], [0.2, 0.5, 0.8]) == pytest.approx(
            np.quantile(price[rows], [0.2, 0.5, 0.8]), rel=0.07
        )
    bidder = Bidder(budget=1e3, horizon=20_000, auction="first", objective="surplus", history=history)
    high, low = (bidder.bid(0.006, features={"placement": name}).price for name in ("dear", "cheap"))
    assert 0.0029 < high < 0.0042 and 0.0006 < low < 0.0012
