"""`linear`: one fixed multiplier, bid = multiplier × value (Zhang et al. 2014).

Practitioners tune the multiplier on past traffic. If none is given, the dual-optimal pacer finds one
during the first part of the flight, and its mean over the second half of that part is then held.
A given multiplier is the whole bid, and is never shaded.
"""

import math
from dataclasses import dataclass

from bidwell.problem.auction import Auction, Result
from bidwell.problem.errors import check_number
from bidwell.problem.kernels import Record, Records, fields, new_state
from bidwell.problem.terms import Terms
from bidwell.strategies.engine.protocol import implement
from bidwell.strategies.parts.shader import Shaded
from bidwell.strategies.rivals.dual import DUAL, Dual, dual_multiplier, update_duals

LINEAR = fields(multiplier=float, tuning_share=float, log_sum=float, samples=float, tuner=DUAL)


@dataclass(frozen=True, kw_only=True)
class Linear(Shaded):
    multiplier: float | None = None
    tuning_share: float = 0.1
    step: float = 0.3  # The pacer's, over the root of the auctions that it has for tuning.

    def __post_init__(self) -> None:
        if self.multiplier is not None:
            check_number("multiplier", self.multiplier, above=True)
        check_number("step", self.step, above=True)
        check_number("tuning_share", self.tuning_share, high=1, above=True)

    def start(self, terms: Terms) -> Records:
        return self.start_pacer(terms) if self.multiplier else super().start(terms)

    def start_pacer(self, terms: Terms) -> Records:
        tuner = Dual(step=self.step / math.sqrt(self.tuning_share)).start_pacer(terms)
        return new_state(
            LINEAR, multiplier=self.multiplier or 0.0, tuning_share=self.tuning_share, tuner=tuner
        )


def bid(state: Record, account: Record, auction: Auction) -> float:
    multiplier: float = state.multiplier
    if multiplier == 0 and auction.value > 0:
        multiplier = dual_multiplier(state.tuner, account, auction.value)
        progress = account.auctions / (state.tuning_share * account.horizon)
        if progress >= 0.5:
            state.log_sum += math.log(multiplier)
            state.samples += 1
        if progress >= 1 and account.wins > 0:
            state.multiplier = math.exp(state.log_sum / state.samples)
    return multiplier * auction.value


def learn(state: Record, account: Record, auction: Auction, result: Result) -> None:
    if state.multiplier == 0:
        update_duals(state.tuner, account, auction, result)


implement(LINEAR, bid, learn)
