"""Bid shading for the rival pacers.

A pacer decides what an auction is worth to it, u = multiplier × value, which is its bid at second
price. At first price it bids the b that maximises (u − b)·G(b | v), as buyers do with a shading model
behind their pacer. G comes from the oracle that `frontier` uses, so neither side has the better one.
"""

import math
from abc import abstractmethod
from dataclasses import dataclass

from bidwell.oracles.log_grid import dither
from bidwell.oracles.market.batch import BATCH, BATCH_SIZE, add_result
from bidwell.oracles.market.shading import SHADING, count_bids, estimate_shading, hidden_share, shade
from bidwell.problem.auction import ACCOUNT, Auction, Result
from bidwell.problem.errors import InputError
from bidwell.problem.kernels import Record, Records, fields, new_state
from bidwell.problem.subroutines import link, subroutine
from bidwell.problem.terms import Terms
from bidwell.strategies.engine.protocol import BuiltIn, implement, inform, propose
from bidwell.strategies.parts.exploration import stray, straying_share

MEMORY, LEAST_MEMORY = 0.125, 2000.0  # As a share of the horizon, and in auctions.
STRAY = 4  # How far an exploring bid may go, in places on the grid.

SHADER = fields(turn=int, fitted_at=int, next_fit=int, explore=float, batch=BATCH, shading=SHADING)


@dataclass(frozen=True, kw_only=True)
class Shaded(BuiltIn):
    """A pacer that shades its bids in a first-price campaign, unless `shade` is false."""

    shade: bool = True

    @abstractmethod
    def start_pacer(self, terms: Terms) -> Records: ...

    def start(self, terms: Terms) -> Records:
        if self.shade not in (True, False):
            raise InputError(f"shade must be true or false, not {self.shade!r}")
        pacer = self.start_pacer(terms)
        if terms.auction != "first" or not self.shade:
            return pacer
        link(_count, _refit)
        layout = fields(pacer=pacer.dtype, shader=SHADER)
        implement(layout, bid, learn)
        return new_state(layout, pacer=pacer)


def bid(state: Record, account: Record, auction: Auction) -> float:
    worth, shader = propose(state.pacer, account, auction), state.shader
    shader.turn += 1
    if shader.turn >= shader.next_fit:
        _refit(shader, account)
    if not (auction.first_price and shader.shading.fitted and worth > 0):
        return worth
    nudge = stray(dither(shader.turn * shader.turn), shader.explore, STRAY, STRAY)
    return min(max(shade(shader.shading, auction, worth, dither(shader.turn), nudge), auction.floor), worth)


def learn(state: Record, account: Record, auction: Auction, result: Result) -> None:
    inform(state.pacer, account, auction, result)
    if auction.first_price:
        if state.shader.batch.size == BATCH_SIZE:
            _count(state.shader)
        add_result(state.shader.batch, auction, result)


@subroutine(SHADER)
def _count(shader: Record) -> None:
    count_bids(shader.shading, shader.batch, 1.0)
    shader.batch.size = 0


@subroutine(SHADER, ACCOUNT)
def _refit(shader: Record, account: Record) -> None:
    _count(shader)
    memory = max(MEMORY * account.horizon, LEAST_MEMORY)
    estimate_shading(shader.shading, account.max_bid, math.exp((shader.fitted_at - shader.turn) / memory))
    shader.explore = straying_share(account.wins) * hidden_share(shader.shading)
    shader.fitted_at, shader.next_fit = shader.turn, shader.turn + int(min(shader.turn, memory) / 16)
