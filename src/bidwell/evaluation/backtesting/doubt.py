"""How far a replay's reward could be off, where it rests on modelled prices and outcomes.

Its bids on a sample of the log are held against other completions of that sample. On each they are scaled
until the limit that held the strategy back is as tight as it was, much as the strategy would have done.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from bidwell.evaluation.backtesting.results import StrategyResult
from bidwell.evaluation.yardsticks.bias import Bias
from bidwell.jit.kernels import Floats
from bidwell.logs.fees import with_fees
from bidwell.logs.log import Log
from bidwell.problem.terms import Terms

SAMPLED_ROWS = 10_000
STEP, AS_BID = 0.04, 40  # In the log of the scale; and the place of the scale 1.
SCALES = np.exp(STEP * np.arange(-AS_BID, AS_BID + 1))


def reward_shifts(
    results: Sequence[StrategyResult], bids: Sequence[Floats], alternatives: Iterable[Log], terms: Terms
) -> list[Floats]:
    """For each result, what each alternative adds to its reward under the first."""
    logs = (with_fees(log, terms) for log in alternatives)
    curves = np.array([[_won_by_scale(log, each, terms) for each in bids] for log in logs])
    return [_shifts(result, curves[:, i, 0], curves[:, i, 1], terms) for i, result in enumerate(results)]


def with_doubt(bias: Bias, alternatives: Iterable[Log]) -> Bias:
    """With a wider error if outcomes are modelled, since drawn ones are no evidence."""
    likeliest, *others = (log.outcome.sum() for log in alternatives)
    variance = np.mean((np.array(others) / likeliest - 1) ** 2) if likeliest else 0.0
    return replace(bias, squares=bias.squares + float(variance) * bias.outcome**2)


def _won_by_scale(log: Log, bids: Floats, terms: Terms) -> tuple[Floats, Floats]:
    """The value won and the spend, with the bids times each of `SCALES`."""
    placed, is_first = np.flatnonzero(bids > 0), terms.auction == "first"
    worth = log.outcome if len(log.outcome) and not log.valued else log.value
    bids, price = bids[placed], log.price[placed]
    needed = np.log((price / bids).clip(SCALES[0], 2 * SCALES[-1]))
    place = np.ceil(needed / STEP + AS_BID).astype(int)
    value, spend = (
        np.bincount(place, each, len(SCALES))[: len(SCALES)].cumsum()
        for each in (worth[placed], bids if is_first else price)
    )
    return value, spend * SCALES if is_first else spend


def _shifts(result: StrategyResult, values: Floats, spends: Floats, terms: Terms) -> Floats:
    """`values` and `spends` have a row for each alternative, and a column for each scale."""
    tightness = np.broadcast_to(SCALES, values.shape)
    if "budget" in result.limit:
        tightness = spends
    elif "roi" in result.limit:
        costs = np.divide(spends, values, out=np.zeros(values.shape), where=values > 0)
        tightness = np.minimum.accumulate(costs[:, ::-1], axis=1)[:, ::-1]
    value, spend = (each / (each[0, AS_BID] or np.inf) for each in (values, spends))
    rewards = result.reward * value + terms.surplus * result.spend * (value - spend)
    found = [np.interp(tightness[0, AS_BID], *each) for each in zip(tightness, rewards, strict=True)]
    return np.asarray(found[1:] - found[0])
