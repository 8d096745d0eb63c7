"""The look-ahead step with policies θ as its actions, aimed at what is left of both limits."""

import numpy as np

from bidwell.engine.account import AccountState, auctions_left, period_auctions, reward_of, roi_slack
from bidwell.engine.reasons import BUDGET_PACE, PRICES_SEEN, ROI_PACE
from bidwell.jit.kernels import hot_step, kernel, step
from bidwell.jit.records import Records
from bidwell.oracles.log_grid import octaves
from bidwell.oracles.market.ratio_histogram import OCTAVES
from bidwell.strategies.frontier.market import MarketState, future_frontier, reach, recent_frontier
from bidwell.strategies.l2fob.lookahead import Queue, look_ahead, update_queue

ETA = 100.0  # Large, so that equation 8 all but rules out a θ predicted to break a limit.
# At zero ROI slack the guard turns the bidder greedy, so it keeps a cushion until the end nears: a
# share of the reward, or, where slack is hard to earn, a share of the most that it could have earned.
CUSHION, CUSHION_OF_MOST = 0.08, 0.12
NEAR_FUTURE = 0.15  # Of the auctions so far.
TILT = 1e-6
CANDIDATES = 9
FIRST_STEP, FINEST_STEP = 1 / 4, 1 / 256  # Octaves.


@hot_step
def within_range(account: AccountState, log_theta: float) -> float:
    """Under surplus, no auction is worth more than its credited value."""
    return min(
        max(log_theta, 1.0 - OCTAVES),
        octaves(account.forecast.calibration) if account.terms.surplus else OCTAVES - 1.0,
    )


@kernel
def choose_theta(
    market: MarketState, queues: Records[Queue], account: AccountState, log_theta: float
) -> float:
    """log2 θ, on a grid that starts around the current one and zooms in on its choice."""
    rho = max(account.terms.budget - account.books.spend, 1e-12 * account.terms.budget) / auctions_left(
        account
    )
    break_even = octaves(
        account.forecast.calibration / max(account.terms.hurdle, 1e-30)
    )  # It earns the most slack.
    best_value, best_spend = recent_frontier(market, break_even)
    overall, soon = _slack_to_spend(
        account, account.forecast.calibration * best_value - account.terms.hurdle * best_spend
    )
    top = within_range(account, reach(market, log_theta))
    # Equation 8 depends on the unit of money, so reward and spend are scaled to about 1.
    unit = max(account.forecast.calibration * future_frontier(market, top)[0], 1e-300)

    work = np.zeros((4, CANDIDATES))
    candidates, reward, over_budget, under_floor = work[0], work[1], work[2], work[3]
    centre, spacing, best = min(log_theta, top), FIRST_STEP, 0
    for _ in range(16):
        for i in range(CANDIDATES):
            candidates[i] = min(max(centre + (CANDIDATES // 2 - i) * spacing, 1.0 - OCTAVES), top)
            value_won, spend = future_frontier(market, candidates[i])
            reward[i] = reward_of(account, account.forecast.calibration * value_won, spend) / unit
            over_budget[i] = spend / rho - 1
            under_floor[i] = (account.terms.min_roi * spend - overall) / unit - reward[i]
            # The floor must hold all along, so a better market later cannot pay for this one.
            if market.season.recent_weight < 1:
                value_won, spend = recent_frontier(market, candidates[i])
            shortfall = account.terms.hurdle * spend - account.forecast.calibration * value_won
            under_floor[i] = max(under_floor[i], (shortfall - soon) / unit)
            # Among equals the highest θ wins, but a way out of breaking a limit must not look flat.
            if over_budget[i] > 0:
                over_budget[i] *= 1 + TILT * (candidates[i] + OCTAVES)
            if under_floor[i] > 0:
                under_floor[i] *= 1 + TILT * abs(candidates[i] - break_even)
        best = look_ahead(queues, reward, (over_budget, under_floor))
        centre = candidates[best]
        if spacing >= FIRST_STEP and 1.0 - OCTAVES < centre < top and best in (0, CANDIDATES - 1):
            spacing *= 2
        elif spacing > FINEST_STEP:
            spacing /= 4
        else:
            break
    update_queue(queues[0], min(over_budget[best], 1.0))
    update_queue(queues[1], min(under_floor[best], 1.0))
    account.diagnostics.paced_by = (
        BUDGET_PACE if over_budget[0] > 0 else ROI_PACE if under_floor[0] > 0 else PRICES_SEEN
    )
    return float(centre)


@step
def _slack_to_spend(account: AccountState, most: float) -> tuple[float, float]:
    """The ROI slack that each auction may use: over the rest of the period, and in the near future.

    `most` is the slack per auction that the best θ for it would earn.
    """
    left = auctions_left(account)
    near = min(left, NEAR_FUTURE * account.books.auctions + 1)
    slack = roi_slack(account)
    ending = min(left / (account.books.auctions + 1), 1.0) if account.forecast.last_period else 1.0
    spare = (
        slack
        - min(CUSHION * account.books.credited, CUSHION_OF_MOST * most * account.books.auctions) * ending
    )
    # Spare slack is spread over the rest of the period; missing slack is earned back sooner.
    overall = spare / (left if spare > 0 else near)
    if account.terms.min_roi > 0:
        stretch = left if account.forecast.last_period else left + period_auctions(account)
        overall = min(overall, (slack - account.forecast.credit_in_doubt) / stretch)
    return overall, spare / min(near, left / 4 + 1) if spare > 0 else overall
