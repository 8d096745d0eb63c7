"""How often each bid on a grid has won, or would have, under any mix of feedback.

Won or lost speaks for the bid placed. A revealed price speaks for other bids too, but if, say, only
wins reveal it, counting those alone would flatter every bid. So below the bid placed, revealed wins
are joined by the same share of the losses; above it, revealed losses by the same share of the wins.
"""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from bidwell.jit.kernels import Floats, Index, hot_step, step
from bidwell.jit.records import Record

BIDS = 384  # Bid 0 is no bid.
WON, LOST, TRIALS_STEP, WINS_STEP = range(4)


class BidCounts(Record):
    won: float
    lost: float
    won_revealed: float
    lost_revealed: float
    # The last two columns hold differences from bid to bid, so a price takes constant work.
    bins: Annotated[NDArray[np.float32], BIDS + 1, 4]


@hot_step
def count_bid(counts: BidCounts, bid: int, won: bool, lowest_winner: int, weight: float = 1.0) -> None:
    """Count one auction. `lowest_winner` is the lowest bid that would have won, or -1 if hidden."""
    bins = counts.bins
    bins[Index(bid), Index(LOST - won)] += np.float32(weight)
    counts.won += weight * won
    counts.lost += weight * (not won)
    if lowest_winner < 0:
        return
    if won:
        counts.won_revealed += weight
        bins[bid, TRIALS_STEP] -= weight
        bins[min(lowest_winner, bid), WINS_STEP] += weight
        bins[bid, WINS_STEP] -= weight
    else:
        counts.lost_revealed += weight
        bins[bid + 1, TRIALS_STEP] += weight
        bins[max(lowest_winner, bid + 1), WINS_STEP] += weight


@step
def tally(counts: BidCounts, top: int, weight: float, trials: Floats, wins: Floats) -> None:
    """Fill in the trials and wins of bids below `top`. What a price implies counts `weight` times."""
    share_of_wins = counts.won_revealed / max(counts.won, 1e-9)
    share_of_losses = counts.lost_revealed / max(counts.lost, 1e-9)
    # Until both outcomes have happened, expect the other to reveal as much.
    below = share_of_wins if counts.won > 0 else share_of_losses
    above = share_of_losses if counts.lost > 0 else 0.0
    own_weight = 1 - (1 - weight) * min(below, above)
    implied_trials, implied_wins = counts.won_revealed + below * counts.lost, 0.0
    for k in range(top):
        won, lost = max(counts.bins[k, WON], 0.0), max(counts.bins[k, LOST], 0.0)
        implied_trials += counts.bins[k, TRIALS_STEP] - below * lost
        implied_wins += counts.bins[k, WINS_STEP]
        trials[k] = own_weight * (won + lost) + weight * max(implied_trials, 0.0)
        wins[k] = min(own_weight * won + weight * max(implied_wins, 0.0), trials[k])
        implied_trials += above * won
        implied_wins += above * won


@step
def fade_counts(counts: BidCounts, keep: float) -> None:
    counts.won *= keep
    counts.lost *= keep
    counts.won_revealed *= keep
    counts.lost_revealed *= keep
    for k in range(BIDS + 1):
        for column in range(4):
            counts.bins[k, column] *= np.float32(keep)
