"""`linear`: one fixed multiplier, bid = multiplier × value (Zhang et al. 2014).

Practitioners tune the multiplier on past traffic. If none is given, the dual-optimal pacer finds one
during the first part of the flight, and its mean over the second half of that part is then held.
A given multiplier is the whole bid, and is never shaded.
"""

import math
from dataclasses import dataclass

from bidwell.engine.account import AccountState
from bidwell.engine.protocol import implement
from bidwell.jit.records import Record, Records, new
from bidwell.problem.auction import Request, Result
from bidwell.problem.errors import check_number
from bidwell.problem.terms import Terms
from bidwell.strategies.parts.shader import Shaded
from bidwell.strategies.rivals.dual import Dual, DualState, dual_multiplier, update_duals


class LinearState(Record):
    multiplier: float
    tuning_share: float
    log_sum: float
    samples: float
    tuner: DualState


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

    @property
    def shades(self) -> bool:
        return self.shade and not self.multiplier

    def start_pacer(self, terms: Terms) -> Records[LinearState]:
        tuner = Dual(step=self.step / math.sqrt(self.tuning_share)).start_pacer(terms)
        return new(
            LinearState, multiplier=self.multiplier or 0.0, tuning_share=self.tuning_share, tuner=tuner
        )


def bid(state: LinearState, account: AccountState, request: Request) -> float:
    multiplier: float = state.multiplier
    if multiplier == 0 and request.value > 0:
        multiplier = dual_multiplier(state.tuner, account, request.value)
        progress = account.books.auctions / (state.tuning_share * account.forecast.horizon)
        if progress >= 0.5:
            state.log_sum += math.log(multiplier)
            state.samples += 1
        if progress >= 1 and account.books.wins > 0:
            state.multiplier = math.exp(state.log_sum / state.samples)
    return multiplier * request.value


def learn(state: LinearState, account: AccountState, request: Request, result: Result) -> None:
    if state.multiplier == 0:
        update_duals(state.tuner, account, request, result)


implement(LinearState, bid, learn)
