"""Several slots in `Bidder`, `backtest` and `compare`."""

import json

import numpy as np
import polars as pl
import pytest
from scipy.optimize import linprog

from bidwell import Bidder, InputError, backtest, compare
from bidwell.logs import disk, log
from bidwell.research import slot_market
from tests.helpers import only

SHARES = [1, 0.8, 0.6]
TRUTHFUL = "linear:multiplier=1"
SMALL = {"value": [5.0, 3.0, 2.0, 0.5], "price_1": [4.0] * 4, "price_2": [3.0] * 4, "price_3": [1.0] * 4}


def columns(market):
    return {"value": market.value} | {f"price_{j + 1}": p for j, p in enumerate(market.slot_prices.T)}


def play(bidder, market, pays_its_share=True):
    """Check both promises after each auction, and return the bids."""
    bids = []
    for value, prices in zip(market.value, market.slot_prices, strict=True):
        bids.append((bid := bidder.bid(value)).price)
        if (slot := (bid.price < prices).sum()) == 3:
            bidder.lost(bid)
            continue
        price = bid.price if bid.first_price else prices[slot]
        bidder.won(bid, price * (SHARES[slot] if pays_its_share else 1), share=SHARES[slot])
        assert bidder.terms.min_roi * bidder.spend <= bidder.reward
        assert bidder.spend <= bidder.terms.budget
    return np.array(bids)


@pytest.mark.parametrize(("auction", "spend"), [("second", 4 + 2.4 + 0.6), ("first", 5 + 2.4 + 1.2)])
def test_a_bid_takes_the_highest_slot_that_it_can(auction, spend):
    strategy = TRUTHFUL + ",shade=false" * (auction == "first")
    result = only(backtest(SMALL, budget=100, slots=SHARES, auction=auction, strategies=[strategy]))
    assert (result.wins, result.reward, result.spend) == pytest.approx((3, 5 + 2.4 + 1.2, spend))


@pytest.mark.parametrize(
    "limits", [{"budget": 30}, {"budget": 1e3, "min_roi": 2}, {"budget": 30, "fee_rate": 0.5}]
)
def test_the_optimum_is_that_of_a_linear_programme(limits):
    market = slot_market(100)
    value = np.outer(market.value, SHARES).ravel()
    cost = (market.slot_prices * SHARES).ravel() * (1 + limits.get("fee_rate", 0))
    rows = np.vstack([cost, limits.get("min_roi", 0) * cost - value, np.kron(np.eye(100), np.ones(3))])
    best = linprog(-value, rows, [limits["budget"], 0, *[1] * 100])
    assert backtest(columns(market), slots=SHARES, strategies=[], **limits).optimum.reward == pytest.approx(
        -best.fun
    )


def test_the_best_fixed_bid_at_first_price_counts_each_slot():
    """Bids of 1, 3 and 4 earn 3, 4 and 5, for 0.6, 2.4 and 4. So 3 each for 0.6, then 1 more for 1.7."""
    same = SMALL | {"value": [5.0] * 4}
    result = backtest(same, budget=4 * 0.6 + 1.7, slots=SHARES, auction="first", strategies=[])
    assert result.optimum.reward == pytest.approx(4 * 3 + 1)


@pytest.mark.parametrize("auction", ["second", "first"])
@pytest.mark.parametrize("limits", [{"budget": 2000}, {"budget": 1e5, "min_roi": 1.5}])
def test_a_bidder_bids_as_its_backtest_does_and_comes_near_the_yardstick(auction, limits):
    market = slot_market(20_000)
    result = only(backtest(market, auction=auction, keep_bids=True, **limits))
    bidder = Bidder(horizon=len(market), auction=auction, **limits)
    np.testing.assert_array_equal(play(bidder, market), result.bids)
    assert (bidder.reward, bidder.spend) == (result.reward, result.spend)
    assert result.share_of_optimum > 0.92


@pytest.mark.parametrize("strategy", ["frontier", "linear:multiplier=3,shade=false"])
def test_the_floor_holds_where_a_low_slot_costs_the_whole_bid(strategy):
    settings = {"budget": 1e4, "min_roi": 1.1, "horizon": 5000, "auction": "first", "strategy": strategy}
    bidder = Bidder(least_share=0.6, **settings)
    play(bidder, slot_market(5000), pays_its_share=False)
    assert bidder.spend > 100


def test_a_bidder_that_was_not_told_learns_what_a_low_slot_costs():
    bidder = Bidder(budget=100, min_roi=2, horizon=10, strategy="linear:multiplier=3")
    bidder.won(bidder.bid(4.0), paid=1.0, share=0.5)
    assert bidder.bid(4.0, cap=9).price == pytest.approx(2)
    bidder.won(bidder.open_bids[0], paid=1.5, share=0.5)
    assert Bidder.from_bytes(bidder.to_bytes()).bid(4.0).price == pytest.approx(0.5 * 4 / 2)


def test_a_late_win_earns_its_share_and_a_bad_share_changes_nothing():
    bidder = Bidder(budget=100, horizon=10, strategy=TRUTHFUL)
    bidder.lost(bid := bidder.bid(4.0))
    for share in (0, 1.5, np.nan, "half", True):
        with pytest.raises(InputError, match="share must be"):
            bidder.won(bid, 1.0, share=share)
    bidder.won(bid, 1.0, share=0.25)
    assert (bidder.reward, bidder.spend) == (1, 1)


def test_outcomes_are_earned_by_the_share():
    result = only(
        backtest(
            SMALL | {"outcome": [10.0] * 4},
            budget=99,
            slots=SHARES,
            strategies=[TRUTHFUL],
            roi_on="predicted",
        )
    )
    assert result.realised == pytest.approx(10 + 8 + 6)


def test_a_long_file_per_thousand_gives_the_same_from_disk(tmp_path, monkeypatch):
    market = slot_market(3000)
    frame = pl.DataFrame(columns(market)).select("value", (pl.col("^price.*$") * 1000).name.suffix(" (CPM)"))
    frame.write_csv(tmp_path / "slots.csv")
    whole = backtest(market, budget=300, period=1000)
    monkeypatch.setattr(disk, "PIECE", 512)
    monkeypatch.setattr(log, "MOST_BYTES_IN_MEMORY", 1)
    read = backtest(tmp_path / "slots.csv", budget=300, period=1000, slots=SHARES)
    assert (read.optimum.reward, only(read).reward) == pytest.approx(
        (whole.optimum.reward, only(whole).reward)
    )


@pytest.mark.parametrize(
    ("changes", "slots", "message"),
    [
        ({}, (), "give each one's share"),
        ({}, [1, 0.8, 0.6, 0.4], "no column 'price_4'"),
        ({}, [0.6, 0.8, 1], "start at 1"),
        ({"price_3": [1.0, 1.0, 3.5, 1.0]}, SHARES, "row 3.*at most the price of the slot above"),
    ],
)
def test_unclear_slots_are_refused(changes, slots, message):
    with pytest.raises(InputError, match=message):
        backtest(SMALL | changes, budget=1, slots=slots)


def test_slots_from_the_shell_and_in_compare(command, tmp_path):
    pl.DataFrame(SMALL).write_csv(tmp_path / "slots.csv")
    options = ["--budget", 99, "--strategy", TRUTHFUL, "--slot", 1, "--slot", 0.8, "--slot", 0.6, "--json"]
    assert json.loads(command("backtest", "slots.csv", *options).stdout)["strategies"][0]["spend"] == 7
    result = compare(["frontier"], ["slots"], seeds=1)
    assert 0.94 < result.values("frontier", "share_of_optimum")[0] < 1
