"""The guard: it lowers a bid to the most that a win could cost without breaking a promise.

With credited reward R, spend C, floor γ, and k = γ (1 + γ under surplus), open bids at their worst:

    budget cap = B − C − Σ_open b
    slack S    = R − γC − Σ_open max(k·b − v, 0)
    ROI cap    = (max(S, 0) + v) / k

The promises hold in floating point too. A lone bid is checked with the very sums that its win would
produce. Open bids settle in any order, so each one adds a margin for rounding.
"""

from bidwell.problem.auction import reward_of
from bidwell.problem.kernels import Floats, Index, Record, hot_step, step, sum_step

ROUNDING = 1e-15
DRIFT = 1e-9  # Of the running totals of open bids, which are added to and taken from without end.


@hot_step
def guard(account: Record, value: float, bid: float) -> float:
    if bid > account.max_bid:
        account.cut_by_max_bid += 1
        bid = account.max_bid
    if (
        account.open_bids == 0
        and account.spend + bid <= account.budget
        and account.credited + reward_of(account, value, bid) >= account.min_roi * (account.spend + bid)
    ):
        return bid
    return _cut(account, value, bid)


@step
def _cut(account: Record, value: float, bid: float) -> float:
    by_budget, by_roi = budget_cap(account), roi_cap(account, value)
    if bid > min(by_budget, by_roi):
        account.cut_by_budget += by_budget <= by_roi
        account.cut_by_roi += by_budget > by_roi
    return min(bid, by_budget, by_roi)


@sum_step
def passes_all(account: Record, predicted: Floats, bids: Floats) -> bool:
    """Whether the guard will lower none of these bids, whichever win: it would not if all were open."""
    held = deficit = too_high = 0.0
    for i in range(Index(len(bids))):
        held += bids[i]
        deficit += max(account.hurdle * bids[i] - account.calibration * predicted[i], 0.0)
        too_high += max(bids[i] - account.max_bid, 0.0)
    return bool(
        too_high == 0
        and held + DRIFT * account.budget <= budget_cap(account)
        and deficit + DRIFT * (abs(account.credited) + account.hurdle * held) <= roi_slack(account)
    )


@hot_step
def budget_cap(account: Record) -> float:
    if not account.guards_budget:
        return float("inf")
    cap: float = account.budget - account.spend - account.held
    if account.open_bids or account.spend + cap > account.budget:
        cap -= ROUNDING * (account.open_bids + 1) * account.budget + DRIFT * account.held
    return max(cap, 0.0)


@hot_step
def roi_slack(account: Record) -> float:
    slack: float = account.credited - account.min_roi * account.spend - account.held_deficit
    return slack


@hot_step
def roi_cap(account: Record, value: float) -> float:
    if not account.guards_roi or account.hurdle == 0:
        return float("inf")
    size = abs(account.credited) + account.hurdle * (account.spend + account.held) + value
    margin = ROUNDING * (account.open_bids + 1) * size + DRIFT * account.held_deficit
    cap: float = (max(roi_slack(account), 0.0) + value - margin) / account.hurdle
    return max(cap, 0.0)


@hot_step
def hold(account: Record, value: float, bid: float) -> None:
    """Count a bid as open."""
    account.open_bids += 1
    account.held += bid
    account.held_deficit += max(account.hurdle * bid - value, 0.0)


@hot_step
def release(account: Record, value: float, bid: float) -> None:
    """Undo `hold`."""
    account.open_bids -= 1
    account.held -= bid
    account.held_deficit -= max(account.hurdle * bid - value, 0.0)
    if account.open_bids == 0:
        account.held = account.held_deficit = 0.0


@hot_step
def book(account: Record, value: float, predicted: float, paid: float, won: bool) -> None:
    """Add a result to the totals. It multiplies by `won`, since no processor can predict a branch on it."""
    account.wins += won
    account.spend += paid
    account.reward += reward_of(account, predicted * won, paid)
    account.credited += reward_of(account, value * won, paid)
    shortfall = account.min_roi * account.spend - account.credited
    if shortfall > account.worst_roi_shortfall:
        account.worst_roi_shortfall = shortfall
