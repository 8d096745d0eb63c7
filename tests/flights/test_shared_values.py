"""Values that several bidders learn together, that lean on clicks, and that keep within a memory limit."""

import numpy as np
import polars as pl
import pytest

from bidwell import Bidder, InputError, backtest
from tests.flights.test_values import CHANCES, play, raw
from tests.helpers import only


def values_of(bidder, sites=range(4)):
    return [bidder.bid(features={"site": site}).value for site in sites]


def test_a_bidder_learns_from_anothers_lessons_whatever_their_budgets():
    teacher, pupil = Bidder(budget=300.0, horizon=40_000), Bidder(budget=7.0, horizon=1000, min_roi=1.0)
    teacher.bid(features={"site": 0})
    assert teacher.values.lessons() == pupil.values.lessons() == b""
    for part in raw(30_000).iter_slices(5000):  # Each has more wins than a set of lessons holds.
        play(teacher, part)
        pupil.values.learn(teacher.values.lessons())
    assert values_of(pupil) == pytest.approx(CHANCES, rel=0.4)
    assert pupil.spend == pupil.realised == 0
    assert pupil.values.lessons() == teacher.values.lessons() == b""
    with pytest.raises(InputError, match="not a saved set of lessons"):
        pupil.values.learn(teacher.to_bytes())


def test_an_outcome_may_come_with_its_features_in_place_of_its_bid():
    both = [Bidder(budget=20.0, horizon=5000) for _ in range(2)]
    play(both[0], raw(5000))
    for site, price, click in raw(5000).iter_rows():
        bid = both[1].bid(features={"site": site})
        both[1].won(bid, paid=price) if bid.price >= price else both[1].lost(bid)
        if bid.status == "won":
            both[1].converted(None, click, won_at=bid.time, features={"site": site})
    assert values_of(both[0]) == values_of(both[1])


def test_within_a_memory_limit_the_common_values_are_still_learned():
    bidder = Bidder(budget=200.0, horizon=20_000)
    bidder.values.limit(0)
    for i, (site, price, click) in enumerate(raw(20_000).iter_rows()):
        bid = bidder.bid(features={"site": site, "page": i})
        bidder.won(bid, paid=price) if bid.price >= price else bidder.lost(bid)
        if bid.status == "won":
            bidder.converted(bid, click)
    poor, good = values_of(bidder, (0, 3))
    assert good / poor == pytest.approx(10, rel=0.4)
    assert len(bidder.to_bytes()) < 50_000


def funnel(seed, clicks_tell):
    """200 sites at one price, with about 150 conversions in reach and 100 times the clicks."""
    rng, count = np.random.default_rng(seed), 300_000
    site, (quality, bait) = rng.integers(200, size=count), rng.lognormal(-0.32, 0.8, (2, 200))
    chance = 0.001 * quality[site]
    converts = rng.random(count) < chance
    click = converts | (rng.random(count) < 0.1 * (quality if clicks_tell else bait)[site])
    log = {"site": site, "price": rng.uniform(0.5, 1.5, count), "outcome": converts, "click": click}
    return pl.DataFrame(log), chance


@pytest.mark.parametrize(("clicks_tell", "least_gain"), [(True, 1.25), (False, 0.97)])
def test_rare_conversions_lean_on_clicks_as_far_as_those_are_a_guide(clicks_tell, least_gain):
    earned = np.zeros(2)
    for seed in range(3):
        log, chance = funnel(seed, clicks_tell)
        for i, each in enumerate((log, log.drop("click"))):
            bids = only(backtest(each, budget=50_000.0, keep_bids=True)).bids
            earned[i] += chance[bids >= log["price"].to_numpy()].sum()
    assert earned[0] > least_gain * earned[1]


def test_clicks_move_a_bidders_values_but_earn_nothing():
    bidder = Bidder(budget=100.0, horizon=10_000)
    for site, price, click in raw(10_000).iter_rows():
        bid = bidder.bid(features={"site": site})
        bidder.won(bid, paid=price) if bid.price >= price else bidder.lost(bid)
        if bid.status == "won" and click:
            bidder.clicked(bid)
    poor, good = values_of(bidder, (0, 3))
    assert good > 3 * poor
    assert bidder.realised == 0
