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
