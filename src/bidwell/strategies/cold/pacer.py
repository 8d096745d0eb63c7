"""`cold`: COLD as a pacer. Each interval is one of its rounds, and sets the scale θ of bid = θ × value.

The decision is x = ln θ, the loss is the interval's reward lost, and the constraints are its spend over
its target and its shortfall from the ROI floor:

    g_B = spend / target − 1            g_R = (spend − value won / k) / mean spend

with k the value that a unit of spend must win. Auctions reveal no gradients, so these are modelled.
Spend is taken to rise by one target for each unit of x, and the last unit of spend wins 1 / θ of value:

    g_B' = 1        g_R' = 1 − 1 / θk        f' = (1 under surplus − 1 / θ) / unit

in the unit of `strategies.parts.scales`. This adaptation is ours, and the paper's theorem does not cover it.
"""

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from bidwell.engine.account import AccountState, auctions_left, roi_slack
from bidwell.engine.protocol import implement
from bidwell.jit.kernels import Floats, kernel
from bidwell.jit.records import Record, Records, new
from bidwell.problem.auction import Request, Result
from bidwell.problem.errors import check_count, check_number
from bidwell.problem.terms import Terms
from bidwell.strategies.cold.algorithm import ColdStep
from bidwell.strategies.cold.domains import Box
from bidwell.strategies.parts.scales import dual_unit, interval_length, opening_bid, pace
from bidwell.strategies.parts.shader import Shaded

REACH = 14.0  # X lets θ move a factor of about a million from its start,
STRIDE = 0.5  # and by at most this much in x at once, since the gradients are only local.
MARGIN = 0.05  # Of value, to win above the floor.
ROI_WEIGHT = 3.0  # ROI answers to θ less than spend does, so its constraint is scaled up.


class ColdPacerState(Record):
    V: float
    alpha: float
    intervals: float
    first_value: float
    first_x: float
    theta: float
    Q: Annotated[Floats, 2]
    auctions: float
    spend: float
    value_won: float


@dataclass(frozen=True, kw_only=True)
class ColdPacer(Shaded):
    intervals: int = 500
    V: float = 25.0
    alpha: float = 25.0

    def __post_init__(self) -> None:
        check_count("intervals", self.intervals)
        check_number("V", self.V, above=True)
        check_number("alpha", self.alpha, above=True)

    def start_pacer(self, terms: Terms) -> Records[ColdPacerState]:
        return new(ColdPacerState, V=self.V, alpha=self.alpha, intervals=self.intervals)


def bid(state: ColdPacerState, account: AccountState, request: Request) -> float:
    if state.first_value == 0 and request.value > 0:
        state.first_value = request.value
        state.theta = 1 / max(request.value / opening_bid(account), account.terms.hurdle)
        state.first_x = math.log(state.theta)
    return float(state.theta * request.value)


def learn(state: ColdPacerState, account: AccountState, request: Request, result: Result) -> None:
    state.auctions += state.theta > 0
    state.spend += result.paid
    state.value_won += request.value * result.won
    if state.auctions >= interval_length(account, state.intervals):
        _end_interval(state, account)


@kernel
def _end_interval(state: ColdPacerState, account: AccountState) -> None:
    theta, k, target = state.theta, account.terms.hurdle, state.auctions * pace(account)
    df = np.full(1, (account.terms.surplus - 1 / theta) / dual_unit(account, state.first_value))
    g, dg = np.zeros(2), np.zeros((2, 1))
    g[0], dg[0, 0] = state.spend / target - 1, 1.0
    if account.terms.min_roi > 0 and account.books.spend > 0:
        # The guard hides every shortfall, so ask for a margin, less a share of the slack in hand.
        slack = roi_slack(account)
        extra = MARGIN * state.value_won - slack * state.auctions / (auctions_left(account) / 4)
        usual_spend = state.auctions * account.books.spend / account.books.auctions
        g[1] = ROI_WEIGHT * (state.spend - (state.value_won - extra) / k) / usual_spend
        dg[1, 0] = ROI_WEIGHT * (1 - 1 / (theta * k))
    x = math.log(theta)
    low, high = max(x - STRIDE, state.first_x - REACH), min(x + STRIDE, state.first_x + REACH)
    X = Box(np.full(1, low), np.full(1, high))
    x_next, Q = ColdStep(state.V, state.alpha).update(X, np.full(1, x), state.Q.copy(), df, g, dg)
    state.theta, state.Q[0], state.Q[1] = math.exp(x_next[0]), Q[0], Q[1]
    state.auctions = state.spend = state.value_won = 0.0


implement(ColdPacerState, bid, learn)
