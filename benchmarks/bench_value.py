"""Reward with full feedback, against the optimum and the rivals."""

import numpy as np

from benchmarks.figures import Figure
from benchmarks.ipinyou import suite_figures
from bidwell import Bidder
from bidwell.markets.simulated import paper_market

BEST_POLICY = 0.01736  # A round, in experiment D.1.


def d1_through_bidder(seed):
    log = paper_market(10_000, seed)
    bidder = Bidder(budget=100.0, horizon=len(log), min_roi=1.8, auction="first", objective="surplus")
    for value, price in zip(log.value.tolist(), log.price.tolist(), strict=True):
        bid = bidder.bid(value)
        if bid.price >= price and bid.price > 0:
            bidder.won(bid, paid=bid.price, min_to_win=price)
        else:
            bidder.lost(bid, min_to_win=price)
    return 100 * bidder.reward / len(log) / BEST_POLICY


def figures():
    d1 = np.mean([d1_through_bidder(seed) for seed in range(1000, 1200)])
    yield Figure("Experiment D.1 through Bidder, 200 seeds: share of the best policy", d1, "%", 97)
    yield from suite_figures("full", least_mean=99.2, most_regret=0.5)
