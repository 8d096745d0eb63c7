"""`l2fob`: Algorithm 1 as the paper's experiments run it (section 5.1 and appendix D.1).

The action is a bid on an even grid, the oracle is the empirical win curve Ĝ, and the constraints are
taken at the current value in place of their mean over values:

    r̂(v, b) = v Ĝ(b), less č under surplus        č(b) = b Ĝ(b), or Σ_{d ≤ b} d ΔĜ(d) at second price
"""

import math
from dataclasses import dataclass

from bidwell.oracles.batch import BATCH, add_result
from bidwell.oracles.bid_counts import BID_COUNTS, BIDS, count_bid, fade_counts, tally
from bidwell.oracles.log_grid import JUST_BELOW
from bidwell.problem.auction import Auction, Result, reward_of
from bidwell.problem.errors import check_count, check_number
from bidwell.problem.kernels import Record, Records, fields, new_state, step
from bidwell.problem.terms import Terms
from bidwell.strategies.ceiling import CEILING, move_ceiling, open_ceiling, watch_prices
from bidwell.strategies.lookahead import QUEUES, look_ahead, update_queues
from bidwell.strategies.protocol import BuiltIn, implement

L2FOB = fields(
    bids=int,
    width=float,
    fixed_scale=bool,
    top_bid=float,
    top_value=float,
    ceiling=CEILING,
    batch=BATCH,
    queues=QUEUES,
    counts=BID_COUNTS,
    work=(float, (5, BIDS)),
)


@dataclass(frozen=True, kw_only=True)
class L2fob(BuiltIn):
    eta: float = 0.6
    bids: int = 100
    width: float = 0.0  # Ĝ's error is taken as width / √n.
    scale: float | None = None  # The highest value and bid, which is 1 in the paper. By default, learned.

    def __post_init__(self) -> None:
        check_number("eta", self.eta, above=True)
        check_count("bids", self.bids, low=2, high=BIDS - 1)
        check_number("width", self.width)
        if self.scale is not None:
            check_number("scale", self.scale, above=True)

    def start(self, terms: Terms) -> Records:
        scale = self.scale or 0.0
        state = new_state(
            L2FOB, bids=self.bids, width=self.width, fixed_scale=scale > 0, top_bid=scale, top_value=scale
        )
        state["queues"]["eta_rho"] = state["queues"]["eta_gamma"] = self.eta
        return state


def bid(state: Record, account: Record, auction: Auction) -> float:
    if auction.value == 0 or account.spend >= account.budget:  # Line 9, the stopping rule.
        return 0.0
    if not state.fixed_scale:
        _follow_scale(state, account, auction.value)
    n, spacing = state.bids, state.top_bid / state.bids
    trials, wins = state.work[0], state.work[1]
    reward, over_budget, under_floor = state.work[2, :n], state.work[3, :n], state.work[4, :n]
    tally(state.counts, n, 1.0, trials, wins)

    rho, G, cost = account.budget / account.horizon, 0.0, 0.0
    for k in range(n):
        G_below, error = G, 0.0
        if k > 0:
            G = max(G, wins[k] / trials[k]) if trials[k] > 0 else G
            error = state.width / math.sqrt(trials[k]) if trials[k] > 0 else 1.0
        cost = k * spacing * G if auction.first_price else cost + k * spacing * (G - G_below)
        r_hat = reward_of(account, auction.value * G, cost)
        r_hat += max(reward_of(account, auction.value, k * spacing), 0.0) * min(error, 1 - G)
        c_check = max(cost - k * spacing * error, 0.0)
        reward[k] = r_hat / state.top_value
        over_budget[k] = (c_check - rho) / state.top_bid
        under_floor[k] = (account.min_roi * c_check - r_hat) / state.top_value

    b = look_ahead(state.queues, reward, over_budget, under_floor)
    update_queues(state.queues, over_budget[b], under_floor[b])
    return float(b * spacing)


@step
def _follow_scale(state: Record, account: Record, value: float) -> None:
    """Stretch the grid of bids up to the ceiling, and count afresh, when prices have outgrown it."""
    state.top_value = max(state.top_value, value)
    if state.ceiling.level == 0:
        open_ceiling(state.ceiling, account, value)
    if account.wins == 0:
        # The grid has nothing above its highest bid, so a loss is as good as one at the ceiling.
        state.ceiling.highest_loss *= state.bids
    move_ceiling(state.ceiling, account, 0.0)
    if not state.ceiling.level / 2 < state.top_bid <= state.ceiling.level:
        state.top_bid = state.ceiling.level
        fade_counts(state.counts, 0.0)


def learn(state: Record, account: Record, auction: Auction, result: Result) -> None:
    add_result(state.batch, auction, result)
    watch_prices(state.ceiling, state.batch)
    state.batch.size = 0
    if state.top_bid == 0 or (result.bid == 0 and math.isnan(result.price)):
        return
    spacing, lowest_winner = state.top_bid / state.bids, -1
    if not math.isnan(result.price):
        lowest_winner = math.ceil(min(result.price / spacing * JUST_BELOW, state.bids))
    count_bid(state.counts, round(min(result.bid / spacing, state.bids)), result.won, lowest_winner)


implement(L2FOB, bid, learn)
