"""Bid shading for the rival pacers.

A pacer decides what an auction is worth to it, u = multiplier × value, which is its bid at second
price. At first price it bids the b that maximises (u − b)·G(b | v), as buyers do with a shading model
behind their pacer. G comes from the oracle that `frontier` uses, so neither side has the better one.
"""

import math
from abc import abstractmethod
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from bidwell.engine.account import AccountState
from bidwell.engine.protocol import BuiltIn, implement, inform, propose
from bidwell.jit.records import Record, Records, class_of, new
from bidwell.jit.subroutines import subroutine
from bidwell.oracles.log_grid import dither
from bidwell.oracles.market.batch import BATCH_SIZE, Batch, add_result
from bidwell.oracles.market.shading import Shading, count_bids, estimate_shading, hidden_share, shade
from bidwell.problem.auction import Request, Result, pays_its_bid
from bidwell.problem.errors import InputError
from bidwell.problem.terms import Terms
from bidwell.strategies.parts.exploration import stray, straying_share

MEMORY, LEAST_MEMORY = 0.125, 2000.0  # As a share of the horizon, and in auctions.
STRAY = 4  # How far an exploring bid may go, in places on the grid.


class Shader(Record):
    enabled: bool
    turn: int
    fitted_at: int
    next_fit: int
    explore: float
    batch: Batch
    shading: Shading


class ShadedState(Record):
    shader: Shader
    pacer: Record  # `_shaded` puts each pacer's own record here.


@dataclass(frozen=True, kw_only=True)
class Shaded(BuiltIn):
    """A pacer that shades its first-price bids, unless `shade` is false."""

    shade: bool = True

    @abstractmethod
    def start_pacer(self, terms: Terms) -> Records[Record]: ...

    @property
    def shades(self) -> bool:
        return self.shade

    def start(self, terms: Terms) -> Records[ShadedState]:
        if self.shade not in (True, False):
            raise InputError(f"shade must be true or false, not {self.shade!r}")
        pacer = self.start_pacer(terms)
        states = new(_shaded(pacer.dtype), pacer=pacer)
        states[0].shader.enabled = self.shades
        return states


@cache
def _shaded(layout: np.dtype[Any]) -> type[ShadedState]:
    pacer = class_of(layout)
    kind = type(
        f"Shaded{pacer.__name__}", (ShadedState,), {"__annotations__": {"pacer": pacer, "shader": Shader}}
    )
    implement(kind, bid, learn)
    return kind


def bid(state: ShadedState, account: AccountState, request: Request) -> float:
    worth, shader = propose(state.pacer, account, request), state.shader
    if not (pays_its_bid(request.mechanism) and shader.enabled):
        return worth
    shader.turn += 1
    if shader.turn >= shader.next_fit:
        _refit(shader, account)
    if not (shader.shading.fitted and worth > 0):
        return worth
    nudge = stray(dither(shader.turn * shader.turn), shader.explore, STRAY, STRAY)
    return min(max(shade(shader.shading, request, worth, dither(shader.turn), nudge), request.floor), worth)


def learn(state: ShadedState, account: AccountState, request: Request, result: Result) -> None:
    inform(state.pacer, account, request, result)
    if pays_its_bid(request.mechanism) and state.shader.enabled:
        if state.shader.batch.size == BATCH_SIZE:
            _count(state.shader)
        add_result(state.shader.batch, request, result)


@subroutine
def _count(shader: Shader) -> None:
    count_bids(shader.shading, shader.batch, 1.0)
    shader.batch.size = 0


@subroutine
def _refit(shader: Shader, account: AccountState) -> None:
    _count(shader)
    memory = max(MEMORY * account.forecast.horizon, LEAST_MEMORY)
    estimate_shading(
        shader.shading, account.terms.max_bid, math.exp((shader.fitted_at - shader.turn) / memory)
    )
    shader.explore = straying_share(account.books.wins) * hidden_share(shader.shading)
    shader.fitted_at, shader.next_fit = shader.turn, shader.turn + int(min(shader.turn, memory) / 16)
