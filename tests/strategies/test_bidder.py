from concurrent.futures import ThreadPoolExecutor

import numba
import pytest
from numba.experimental import jitclass

from bidwell import Bidder, InputError, backtest
from bidwell.markets.simulated import display_market
from bidwell.strategies.registry import BUILT_IN
from tests.helpers import only, play


class Nudger:
    def __init__(self):
        self.multiplier = 0.5

    def bid(self, account, auction):
        return self.multiplier * auction.value

    def learn(self, account, auction, result):
        self.multiplier *= (
            0.99 if account.spend > account.budget * account.auctions / account.horizon else 1.01
        )


CompiledNudger = jitclass([("multiplier", numba.float64)])(Nudger)


@pytest.mark.parametrize("strategy", [*BUILT_IN, Nudger, CompiledNudger])
@pytest.mark.parametrize("auction", ["first", "second"])
@pytest.mark.parametrize("feedback", ["full", "censored"])
@pytest.mark.parametrize("days", [None, 2])
def test_bidder_and_backtest_place_the_same_bids(strategy, auction, feedback, days):
    log = display_market(2000, days=days)
    limits = {"budget": 1.0, "min_roi": 2.5, "auction": auction}
    flight = {"start": log.time[0], "end": log.time[-1]} if days else {"horizon": len(log)}
    replayed = only(backtest(log, **limits, feedback=feedback, strategies=[strategy], keep_bids=True))
    bidder = Bidder(**limits, **flight, strategy=strategy)
    assert (play(bidder, log, feedback) == replayed.bids).all()
    assert bidder.spend == replayed.spend > 0


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"budget": 0}, "budget must be a finite number above 0"),
        ({"budget": float("nan")}, "budget must be"),
        ({"horizon": 2.5}, "horizon must be a whole number"),
        ({"horizon": None}, "either horizon"),
        ({"min_roi": -1}, "min_roi must be a finite number of at least 0"),
        ({"auction": "third"}, "one of second, first"),
        ({"strategy": "best"}, "unknown strategy 'best'"),
        ({"strategy": "pid:gain=1"}, "its settings are kp, ki"),
        ({"strategy": "pid:kp=high"}, "kp must be"),
        ({"strategy": "no_such.Thing"}, "cannot load"),
    ],
)
def test_bad_settings_name_the_parameter(settings, message):
    with pytest.raises(InputError, match=message):
        Bidder(**{"budget": 10, "horizon": 10} | settings)


def test_a_refused_call_changes_nothing():
    bidder, twin = (Bidder(budget=10, horizon=10) for _ in range(2))
    bid, twins_bid = bidder.bid(1.0), twin.bid(1.0)
    for call, message in [
        (lambda: bidder.won(bid, paid=2 * bid.price), "paid must be between 0 and the bid"),
        (lambda: bidder.won(bid, paid=-1), "paid must be"),
        (lambda: bidder.lost(bid, min_to_win=float("nan")), "min_to_win must be"),
        (lambda: bidder.won(twins_bid, paid=0.1), "this bidder's"),
        (lambda: bidder.bid(-1.0), "value must be"),
        (lambda: bidder.bid("1"), "value must be"),
        (lambda: bidder.update(budget=-1), "budget must be"),
    ]:
        with pytest.raises(InputError, match=message):
            call()
    bidder.won(bid, paid=0.1)
    twin.won(twins_bid, paid=0.1)
    for report in (bidder.won, bidder.lost):
        with pytest.raises(InputError, match="already reported won"):
            report(bid)
    assert (bidder.spend, bidder.bid(1.0).price) == (0.1, twin.bid(1.0).price)


def test_a_win_after_a_loss_is_booked_and_releases_nothing_twice():
    bidder = Bidder(budget=10, horizon=10, strategy="linear:multiplier=1")
    first, _ = bidder.bid(4.0), bidder.bid(2.0)
    bidder.lost(first)
    bidder.won(first, paid=3.0)
    assert (bidder.spend, bidder.reward, bidder.held) == (3.0, 4.0, 2.0)


def test_a_shortfall_from_a_raised_floor_is_not_deepened():
    bidder = Bidder(budget=100, horizon=10, min_roi=1, strategy="linear:multiplier=1")
    bidder.won(bidder.bid(4.0), paid=4.0)
    bidder.update(min_roi=4)
    assert bidder.bid(4.0).price == pytest.approx(1.0)


def test_threads_share_one_budget():
    bidder = Bidder(budget=5.0, horizon=100, strategy="linear:multiplier=1")

    def buy(_):
        if (bid := bidder.bid(0.001)).price:
            bidder.won(bid)
        return bid.price

    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(buy, range(20_000))) == pytest.approx(5.0)
    assert bidder.spend <= 5.0
