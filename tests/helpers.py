"""Ways to drive a bidder that several test files use."""

import numpy as np

from bidwell.strategies.registry import Choice


def play(bidder, log, feedback="censored"):
    """Settle each bid at once, as a backtest does, and return the bids."""
    bids = np.zeros(len(log))
    for i, (value, price) in enumerate(zip(log.value, log.price, strict=True)):
        bid = bidder.bid(
            value, time=log.time[i] if len(log.time) else None, floor=log.floor[i] if len(log.floor) else 0.0
        )
        bids[i], told = bid.price, price if feedback == "full" else None
        if bid.price > 0 and bid.price >= price:
            bidder.won(bid, paid=bid.price if bid.first_price else price, min_to_win=told)
        else:
            bidder.lost(bid, min_to_win=told)
    return bids


def only(result):
    (strategy,) = result.strategies.values()
    return strategy


class Mcpc:
    """The Mcpc bidder of Cai et al. Its bid of 0 wins a price of 0, so it stands here as a tiny one."""

    def bid(self, account, auction):
        return max(min(int(auction.value * 14_205.6797), 300, account.budget - account.spend), 1e-9)

    @classmethod
    def as_published(cls):
        return Choice("mcpc", cls, {}, guard="off")
