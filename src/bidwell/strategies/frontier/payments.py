"""What a bid really costs: whether the bills rise with it, whatever rule the exchange states.

A payment that follows its bid is always the same share of it: all of it at first price, and the lowest
share paid under a soft floor. Honest second prices fall there no more often than just beside it.
"""

from bidwell.jit.kernels import hot_step
from bidwell.jit.records import Record

TOLERANCE = 0.004  # Of the bid, since bills are rounded.
MEMORY_WINS = 200.0
LEAST_EVIDENCE = 6.0  # Wins' worth of payments that followed their bids.
LEAST_SHARE = 0.08  # Below this, shading would gain next to nothing.


class Payments(Record):
    wins: float
    following: float  # The sum of payment / bid over those that followed the bid, less those just beside.
    # The latest win at the lowest share paid.
    lowest_share: float
    bid: float
    multiplier: float
    wins_since: float
    # The share at which bills were found to follow bids, until one is for less. Shaded bids seldom meet a
    # soft floor, so bills that stop following do not show that it has gone.
    found_share: float


@hot_step
def watch_payment(payments: Payments, value: float, floor: float, bid: float, paid: float) -> None:
    if bid <= floor * (1 + 2 * TOLERANCE) or value == 0:  # Under any rule, it pays its bid.
        return
    share, multiplier = paid / bid, bid / value
    evidence = _match(1 - share)
    if evidence == 0:
        # With the same bid or multiplier, the same share may only mean the same price.
        differs = _differ(bid, payments.bid) and _differ(multiplier, payments.multiplier)
        evidence = _match(abs(share - payments.lowest_share)) if differs else 0.0
    payments.wins_since += 1
    if share < payments.lowest_share - TOLERANCE or payments.wins_since > MEMORY_WINS or payments.bid == 0:
        payments.lowest_share = share
        payments.bid = bid
        payments.multiplier = multiplier
        payments.wins_since = 0.0
    elif evidence > 0 and share < payments.lowest_share + TOLERANCE:
        payments.wins_since = 0.0
    keep = 1 - 1 / MEMORY_WINS
    payments.wins = keep * payments.wins + 1
    payments.following = keep * payments.following + evidence * share
    if share < payments.found_share - 2 * TOLERANCE:
        payments.found_share = 0.0
    elif evidence > 0 and payments.following > _enough_evidence(payments):
        payments.found_share = min(payments.found_share or share, share)


@hot_step
def _enough_evidence(payments: Payments) -> float:
    return max(LEAST_EVIDENCE, LEAST_SHARE * payments.wins)


@hot_step
def _match(distance: float) -> float:
    return 1.0 if distance < TOLERANCE else -1.0 if distance < 2 * TOLERANCE else 0.0


@hot_step
def _differ(one: float, other: float) -> bool:
    return abs(one - other) > 4 * TOLERANCE * other


@hot_step
def bid_share(payments: Payments, stated: float) -> float:
    """By what share of a rise in its bid a win's payment rises. The stated rule holds until bills differ."""
    least = LEAST_SHARE if payments.found_share else 0.0
    if abs(payments.following - stated * payments.wins) < _enough_evidence(payments):
        return max(stated, least)
    share = payments.following / payments.wins
    return least if share < LEAST_SHARE else 1.0 if share > 1 - LEAST_SHARE else share


@hot_step
def never_follow(payments: Payments) -> bool:
    return payments.wins > LEAST_EVIDENCE and payments.following < 1 and not payments.found_share
