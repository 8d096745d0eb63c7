"""Each way in links the subroutines that it needs. Only a new process can show that none is forgotten."""

import subprocess
import sys

import pytest

LOG = "{'value': [4.0, 3.0], 'price': [1.0, 1.0], 'time': [0, 1]}"
BID = "bid = bidder.bid(4.0); bidder.won(bid, 0.5); print(bidder.spend)"


@pytest.mark.parametrize(
    ("code", "printed"),
    [
        (
            f"print(backtest({LOG}, budget=9, strategies='dual').auctions)",
            "2",
        ),
        (f"print(backtest({LOG}, budget=9, auction='first', strategies='pid').auctions)", "2"),
        (f"bidder = Bidder(budget=9, horizon=2, strategy='dual', auction='first'); {BID}", "0.5"),
        (f"bidder = Bidder(budget=9, horizon=2, history={LOG}); {BID}", "0.5"),
        (
            "pacer = Pacer(budget=9, horizon=2);"
            "pacer.step({'value': [4], 'bid': [1], 'won': [1], 'paid': [0.5]}); print(pacer.spend)",
            "0.5",
        ),
    ],
)
def test_in_a_new_process(code, printed):
    done = subprocess.run(
        [sys.executable, "-c", f"from bidwell import *; {code}"], capture_output=True, text=True
    )
    assert done.stdout.strip() == printed, done.stderr
