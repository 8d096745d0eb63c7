import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bidwell import InputError, Pacer, backtest
from bidwell.markets.simulated import display_market
from tests.flights.test_promises import hostile_log
from tests.helpers import only


def follow(pacer, log, calls):
    """A bidder that keeps to each pace, and hears no price but what it pays."""
    first, pace = pacer.terms.auction == "first", pacer.step(time=log.time[0] if len(log.time) else None)
    for rows in np.array_split(np.arange(len(log)), calls):
        value, price = log.value[rows], log.price[rows]
        bid = pace.bids(value)
        cost = (bid if first else price) * (bid >= price)
        bid[np.maximum.accumulate(np.cumsum(cost) - cost + bid > pace.allowance)] = 0
        won = (bid >= price) & (bid > 0)
        results = {"value": value, "bid": bid, "won": won, "paid": cost * won}
        pace = pacer.step(results, time=log.time[rows[-1]] if len(log.time) else None)
        assert pacer.spend <= pacer.terms.budget
        assert pacer.reward >= pacer.terms.min_roi * pacer.spend


@pytest.mark.parametrize("auction", ["first", "second"])
@pytest.mark.parametrize("min_roi", [0, 4])
@pytest.mark.parametrize("days", [None, 4])
def test_a_hundred_calls_earn_nearly_what_the_bidder_does(auction, min_roi, days):
    terms, shares = {"budget": 60, "min_roi": min_roi, "auction": auction}, []
    for seed in range(4):
        log = display_market(100_000, seed, days=days)
        flight = {"start": log.time[0], "end": log.time[-1]} if days else {"horizon": len(log)}
        follow(pacer := Pacer(**terms, **flight), log, 100)
        shares.append(pacer.reward / only(backtest(log, **terms)).reward)
    assert np.mean(shares) > 0.94


@given(
    seed=st.integers(0, 10**6),
    scale=st.sampled_from([1e-9, 1.0, 1e9]),
    min_roi=st.sampled_from([0, 0.3, 1.8]),
    auction=st.sampled_from(["first", "second"]),
    objective=st.sampled_from(["value", "surplus"]),
)
def test_both_promises_survive(seed, scale, min_roi, auction, objective):
    pacer = Pacer(budget=30 * scale, horizon=400, min_roi=min_roi, auction=auction, objective=objective)
    follow(pacer, hostile_log(seed, scale), 20)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"paid": [0.5, 3]}, "entry 2: paid must be at most the bid"),
        ({"value": [1, -1]}, "entry 2: value must be"),
        ({"won": [1]}, "an entry for every auction"),
        ({"bid": ["high", 1]}, "list of numbers"),
    ],
)
def test_a_bad_batch_books_nothing(change, message):
    pacer = Pacer(budget=10, horizon=10)
    with pytest.raises(InputError, match=message):
        pacer.step({"value": [1, 1], "bid": [1, 1], "won": [True, True], "paid": [0.5, 0.5]} | change)
    assert pacer.spend == 0


def test_a_loaded_pacer_goes_on_alike():
    pacer = Pacer(budget=5, horizon=20_000, auction="first")
    follow(pacer, display_market(10_000), 10)
    assert Pacer.from_bytes(pacer.to_bytes()).step() == pacer.step()


SPENT_SIX = {"value": [9, 9, 9], "bid": [3, 2, 1], "won": [1, 1, 1], "paid": [3, 2, 1]}


@pytest.mark.parametrize(("time", "left"), [(86_400, 10), (86_400 + 600, 4)])
def test_a_batch_that_spans_midnight_counts_against_both_days(time, left):
    pacer = Pacer(budget=10, period="day", start=0)
    pacer.step(time=86_400 - 600)
    pacer.step(SPENT_SIX, time=time)
    almost = {"value": [99], "bid": [left - 0.01], "won": [1], "paid": [left - 0.01]}
    assert 0 < pacer.step(almost, time=86_400 + 1200).allowance <= 0.01


def test_a_period_in_auctions_is_charged_its_own_part_of_a_batch():
    pacer = Pacer(budget=10, period=2)
    pacer.step(SPENT_SIX)
    assert pacer.step().allowance == pytest.approx(9)


def test_a_history_with_segments_gives_a_shading_table():
    log = display_market(3000)
    history = {"value": log.value, "price": log.price, "segment": ["news", "sport"] * 1500}
    assert Pacer(budget=3, horizon=3000, auction="first", history=history).step().bids(log.value).any()


def test_a_pacer_needs_its_guard():
    with pytest.raises(InputError, match="guard on"):
        Pacer(budget=1, horizon=9, strategy="frontier:guard=off")
