"""Auctions a second on one core, beside the plain-Python loop and Vowpal Wabbit."""

import vowpalwabbit

from benchmarks.baseline import python_pacer
from benchmarks.figures import Figure, best_seconds
from bidwell import Bidder, backtest
from bidwell.markets.simulated import display_market

AUCTIONS = 10_000_000
SPEND_PER_AUCTION, MIN_ROI = 0.0005, 4.0


def through_bidder(values, prices, auction):
    bidder = Bidder(
        budget=len(values) * SPEND_PER_AUCTION, horizon=len(values), min_roi=MIN_ROI, auction=auction
    )
    for value, price in zip(values, prices, strict=True):
        bid = bidder.bid(value)
        if bid.price >= price:
            bidder.won(bid, paid=price if auction == "second" else bid.price)
        else:
            bidder.lost(bid)


def through_vowpal_wabbit(values, prices):
    """Choose one of 101 bids, then learn. It is spared the cost of sampling from its answer."""
    learner = vowpalwabbit.Workspace("--cb_explore 101 --quiet")
    for turn, (value, price) in enumerate(zip(values, prices, strict=True)):
        action = turn % 101
        chance = learner.predict(f"| value:{value}")[action]
        cost = -value * (action * 1e-4 >= price)
        learner.learn(f"{action + 1}:{cost}:{chance} | value:{value}")
    learner.finish()


def figures():
    log = display_market(AUCTIONS, seed=7)
    values, prices = log.value[:1_000_000].tolist(), log.price[:1_000_000].tolist()
    baseline = len(values) / best_seconds(
        lambda: python_pacer(values, prices, 1e6 * SPEND_PER_AUCTION, MIN_ROI)
    )
    yield Figure("Plain-Python dual pacer", baseline / 1e6, "M/s")
    arrays = {"value": log.value, "price": log.price}
    for auction, target in (("second", 10), ("first", 3)):
        limits = {"budget": AUCTIONS * SPEND_PER_AUCTION, "min_roi": MIN_ROI, "auction": auction}
        rate = AUCTIONS / best_seconds(lambda limits=limits: backtest(arrays, **limits))
        yield Figure(f"backtest(), 10 M auctions at {auction} price, optimum included", rate / 1e6, "M/s")
        yield Figure("  over the plain-Python loop", rate / baseline, "×", target)

    wabbit = 20_000 / best_seconds(lambda: through_vowpal_wabbit(values[:20_000], prices[:20_000]))
    yield Figure("Vowpal Wabbit, 101 actions: decide and learn", wabbit, "/s")
    for auction in ("second", "first"):
        rate = 300_000 / best_seconds(lambda a=auction: through_bidder(values[:300_000], prices[:300_000], a))
        yield Figure(f"Bidder at {auction} price: bid and settle", rate, "/s", 300_000)
        yield Figure("  over Vowpal Wabbit", rate / wabbit, "×", 11)
