"""Each compiled pacer against a literal transcription of its equations, and the papers' guarantees."""

from math import exp, log, sqrt

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bidwell import backtest
from bidwell.logs.log import Log
from bidwell.markets.simulated import display_market, paper_market
from tests.helpers import only

T, B, GAMMA = 2000, 150.0, 1.7
LOG = paper_market(T, seed=4)
OPENING = 10 * B / T


def compiled(strategy, log=LOG, **terms):
    name = strategy + ("," if ":" in strategy else ":") + "guard=off"
    return only(backtest(log, **{"budget": B, "min_roi": GAMMA} | terms, strategies=[name], keep_bids=True))


class Auctions:
    """Second-price auctions for a transcription, which loops over values and calls `bid`."""

    def __init__(self):
        self.bids, self.spend, self.value = [], 0.0, 0.0

    def bid(self, b):
        t = len(self.bids)
        self.bids.append(b)
        x = b >= LOG.price[t]
        p = x * LOG.price[t]
        self.spend, self.value = self.spend + p, self.value + x * LOG.value[t]
        self.rho = max(B - self.spend, 1e-3 * B) / max(T - t - 1, 1)
        self.unit = (self.value + LOG.value[0]) / (self.spend + OPENING)
        return x, p

    def match(self, result):
        assert result.wins > 100
        assert result.bids == pytest.approx(self.bids, rel=1e-9)


@pytest.mark.parametrize(
    ("name", "objective", "k"),
    [
        ("dual", "value", lambda lam, mu: (1 + lam) / (mu + lam * GAMMA)),
        ("dual", "surplus", lambda lam, mu: (1 + lam) / (1 + mu + lam * (1 + GAMMA))),
        ("min", "value", lambda lam, mu: min((1 + lam) / (lam * GAMMA), 1 / mu)),
        ("min", "surplus", lambda lam, mu: min((1 + lam) / (1 + lam * (1 + GAMMA)), 1 / (1 + mu))),
        ("sequential", "value", lambda lam, mu: (1 + lam) / (lam * mu)),
        ("mirror", "value", lambda lam, mu: 1 / mu),
        ("mirror", "surplus", lambda lam, mu: 1 / (1 + mu)),
    ],
)
def test_field_guide_pacers_and_mirror_descent(name, objective, k):
    run, lam, mu, step = Auctions(), 1.0, LOG.value[0] / OPENING, 0.1 / sqrt(T)
    for v in LOG.value:
        x, p = run.bid(k(lam, mu) * v)
        r = v * x - p * (objective == "surplus")
        lam *= exp(-step * (r - GAMMA * p) / (GAMMA * B / T))
        mu *= exp(min(-step * (run.rho - p) / run.rho, 1))
    run.match(compiled(f"{name}:step=0.1,lam=1", objective=objective))


def test_adaptive_pacing_as_published():
    run, mu = Auctions(), 0.0
    for v in LOG.value:
        _, p = run.bid(v / (1 + mu))
        mu = max(mu + 0.05 * (p - B / T), 0)
    run.match(compiled("adaptive:eps=0.05", objective="surplus"))


def test_adaptive_pacing_by_default():
    run, mu = Auctions(), LOG.value[0] / OPENING
    for v in LOG.value:
        _, p = run.bid(v / mu)
        mu = max(mu + 0.1 * run.unit / (run.rho * sqrt(T)) * (p - run.rho), 0)
    run.match(compiled("adaptive"))


def test_lucier_as_published():
    run, rho, vmax = Auctions(), B / T, 1.0
    mu_R, mu_B = GAMMA - 1, vmax / rho - 1
    for v in LOG.value:
        x, p = run.bid(v / (1 + max(mu_R, mu_B, 0)))
        mu_R += (GAMMA * p - v * x) / vmax
        mu_B += min(1 / rho, 1 / vmax) * (p - rho)
    run.match(compiled("lucier:vmax=1"))


def test_lucier_by_default():
    run, mu_R, mu_B = Auctions(), GAMMA - 1, LOG.value[0] / OPENING - 1
    for v in LOG.value:
        x, p = run.bid(v / (1 + max(mu_R, mu_B)))
        mu_R += 0.5 / (B / T * sqrt(T)) * (GAMMA * p - v * x)
        mu_B += 0.1 * run.unit / (run.rho * sqrt(T)) * (p - run.rho)
    run.match(compiled("lucier"))


def test_pid():
    run, base = Auctions(), min(OPENING / LOG.value[0], 1 / GAMMA)
    phi = errors = last = 0.0
    for interval in LOG.value.reshape(-1, 20):
        spend, value = run.spend, run.value
        for v in interval:
            run.bid(base * exp(phi) * v)
        spend, value = run.spend - spend, run.value - value
        target = 20 * max(B - run.spend, 1e-9 * B) / max(T - len(run.bids), 1)
        by_roi = (value + (run.value - GAMMA * run.spend) / 10) / (GAMMA * spend) - 1.1 if spend else 1
        e = max(min(1 - spend / target, by_roi), -4)
        errors += e
        phi, last = 0.05 * e + 0.15 * errors + 0.02 * (e - last), e
    run.match(compiled("pid:intervals=100,kd=0.02"))


def test_cold_as_a_pacer():
    run, V, alpha = Auctions(), 25, 25
    x, Q = log(min(OPENING / LOG.value[0], 1 / GAMMA)), np.zeros(2)
    for interval in LOG.value.reshape(-1, 20):
        spend, value, theta = run.spend, run.value, exp(x)
        for v in interval:
            run.bid(theta * v)
        spend, value, t = run.spend - spend, run.value - value, len(run.bids)
        extra = 0.05 * value - (run.value - GAMMA * run.spend) * 80 / max(T - t, 1)
        g = np.array(
            [spend / (20 * run.rho) - 1, 3 * (spend - (value - extra) / GAMMA) / (20 * run.spend / t)]
        )
        df, dg = -1 / theta / run.unit, np.array([1, 3 * (1 - 1 / (theta * GAMMA))])
        move = np.clip(-(V * df + Q @ dg) / (2 * alpha), -0.5, 0.5)
        x, Q = x + move, np.maximum(Q + g + dg * move, 0)
    run.match(compiled("cold:intervals=100"))


amounts = st.floats(0, 1).map(lambda amount: round(amount, 6))


@given(
    auctions=st.lists(st.tuples(amounts, amounts), min_size=1, max_size=30),
    vmax=st.sampled_from([0.01, 1.0, 50.0]),
    rho=st.floats(0.02, 2),
    gamma=st.floats(1, 4),
    auction=st.sampled_from(["first", "second"]),
)
def test_lucier_keeps_both_limits_on_any_sequence_with_no_guard(auctions, vmax, rho, gamma, auction):
    value, price = vmax * np.repeat(auctions, 40, axis=0).T
    budget = rho * vmax * len(value)
    terms = {"budget": budget, "min_roi": gamma, "auction": auction}
    result = compiled(f"lucier:vmax={vmax},shade=false", Log(value, price / 4), **terms)
    assert result.overspend <= 1e-9 * budget
    assert result.worst_roi_shortfall <= 1e-9 * budget


@pytest.mark.parametrize("strategy", ["adaptive", "mirror", "min", "sequential", "lucier", "cold"])
def test_defaults_work_whatever_the_units_of_value_and_of_money(strategy):
    market = display_market(50_000, seed=7)
    for min_roi, least in ((0, 0.95), (6, 0.9 if strategy in ("lucier", "cold") else 0.6)):
        shares = [
            only(
                backtest(
                    Log(market.value * worth, market.price * money),
                    budget=20 * money,
                    min_roi=min_roi * worth / money,
                    strategies=[strategy],
                )
            ).share_of_optimum
            for worth, money in ((1, 1), (1e-4, 3e6), (1e9, 1e-3))
        ]
        assert shares[0] > least
        assert shares[1:] == pytest.approx([shares[0]] * 2, abs=0.02)


@pytest.mark.parametrize("strategy", ["dual", "pid", "linear"])
def test_at_first_price_rivals_shade_rather_than_bid_their_surplus_away(strategy):
    terms = {"budget": 5000, "auction": "first", "objective": "surplus"}
    assert only(backtest(paper_market(), **terms, strategies=[strategy])).share_of_optimum > 0.9
