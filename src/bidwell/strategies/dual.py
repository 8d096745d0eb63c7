"""`dual`: the dual-optimal pacer (Balseiro et al., "A Field Guide for Pacing Budget and ROS Constraints").

    bid = v (1 + λ) / (μ + λγ)          under surplus, v (1 + λ) / (1 + μ + λ(1 + γ))
    λ ← λ exp(−a (r − γp))              μ ← μ exp(−η (ρ − p))

with reward r and payment p. Both steps are a setting over √T. To be free of the currency, the
budget's gradient is in units of ρ, and the floor's in units of γρ.
"""

import math
from dataclasses import dataclass

from bidwell.problem.auction import Auction, Result, auctions_left, reward_of
from bidwell.problem.errors import check_number
from bidwell.problem.kernels import Record, Records, fields, hot_step, new_state
from bidwell.problem.terms import Terms
from bidwell.strategies.protocol import BuiltIn, implement

DUAL = fields(budget_step=float, roi_step=float, lam=float, mu=float, first_mu=float)
# A dual that has sunk this far below its start would take too long to come back.
LOWEST_DUAL = 1e-6


@dataclass(frozen=True, kw_only=True)
class Dual(BuiltIn):
    step: float = 0.3
    roi_step: float | None = None  # By default, the same as `step`.

    def __post_init__(self) -> None:
        check_number("step", self.step, above=True)
        if self.roi_step is not None:
            check_number("roi_step", self.roi_step, above=True)

    def start(self, terms: Terms) -> Records:
        return new_state(DUAL, budget_step=self.step, roi_step=self.roi_step or self.step)


@hot_step
def dual_multiplier(state: Record, account: Record, value: float) -> float:
    if state.mu == 0:
        # The paper's μ = 0 could never move. This start bids ten times the budget per auction.
        state.mu = state.first_mu = value * account.horizon / (10 * account.budget)
        state.lam = 1.0 if account.min_roi > 0 else 0.0
    multiplier: float = (1 + state.lam) / (account.surplus + state.mu + state.lam * account.hurdle)
    return multiplier


@hot_step
def update_duals(state: Record, account: Record, auction: Auction, result: Result) -> None:
    # ρ follows what is left, which paces better than the paper's fixed B / T.
    rho = max(account.budget - account.spend, 1e-3 * account.budget) / auctions_left(account)
    scale = 1 / math.sqrt(account.horizon)
    over_budget = result.paid / rho - 1
    state.mu *= math.exp(min(state.budget_step * scale * over_budget, 1.0))
    state.mu = min(max(state.mu, LOWEST_DUAL * state.first_mu), state.first_mu / LOWEST_DUAL)
    if account.min_roi > 0 and result.won:
        slack = reward_of(account, auction.value, result.paid) - account.min_roi * result.paid
        unit = account.min_roi * account.budget / account.horizon
        state.lam *= math.exp(min(max(-state.roi_step * scale * slack / unit, -1.0), 1.0))
        state.lam = min(max(state.lam, LOWEST_DUAL), 1 / LOWEST_DUAL)


def bid(state: Record, account: Record, auction: Auction) -> float:
    return dual_multiplier(state, account, auction.value) * auction.value if auction.value > 0 else 0.0


def learn(state: Record, account: Record, auction: Auction, result: Result) -> None:
    update_duals(state, account, auction, result)


implement(DUAL, bid, learn)
