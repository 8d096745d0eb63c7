"""Markets that are ordinary in the field: the named cases, and a few random ones."""

import numpy as np
import pytest

from benchmarks.field_cases import CASES
from bidwell import compare
from bidwell.research import RandomMarkets


@pytest.mark.parametrize("case", CASES)
def test_the_default_bidder_in_a_field_case(case):
    figures = list(case(seed=100))
    assert figures
    assert [str(figure) for figure in figures if not figure.met] == []


@pytest.mark.parametrize(("shifting", "least"), [(False, 0.85), (True, 0.5)])
def test_the_default_bidder_in_random_markets(shifting, least):
    result = compare(["frontier", "dual"], RandomMarkets(shifting, auctions=50_000), seeds=range(100, 125))
    ours, rival = (result.values(name, "share_of_optimum") for name in result.strategies)
    judged = result.values("frontier", "informed_wins") >= 500
    assert result.values("frontier", "limits_kept").all()
    assert ours[judged].min() > least
    assert np.mean((ours - rival)[judged]) > 0


@pytest.mark.parametrize(
    "seed",
    [
        pytest.param(11350, id="a tenth of the auctions are free, at first price"),
        pytest.param(11976, id="the same, charged its bid"),
        pytest.param(10140, id="the lowest price is just under the value"),
    ],
)
def test_markets_that_tempt_it_to_settle_on_low_bids(seed):
    run = RandomMarkets().play("frontier", seed)
    assert run.reward > 0.75 * run.optimum
