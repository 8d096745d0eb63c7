"""Situations that trouble real bidders, against a running server with two workers."""

import asyncio
from contextlib import closing
from urllib.parse import quote

import pytest

from benchmarks.served import Server, wait_for
from bidwell.live.mock.client import Client
from tests.live.calls import bids, filled, imp, many_bids, no_bids, notify, steady

CAMPAIGNS = [
    steady("flight", 5.0, budget=1.0),
    steady("lost", 4.0),
    steady("repeats", 2.0),
    steady("unpriced", 3.0),
    steady("tiny", 2.5),
    steady("floors", 2.0),
]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    rates = {"USD/JPY": 150, "EUR/USD": 1.10}
    settings = {"workers": 2, "rates": rates, "exchange": {"win_seconds": 600.0}}
    with Server(tmp_path_factory.mktemp("cases"), CAMPAIGNS, **settings) as server:
        yield server


@pytest.fixture(scope="module")
def hasty(tmp_path_factory):
    """Short timeouts, and no exchange rates."""
    campaigns = [steady("timeout", 4.0), steady("unbilled", 2.0, budget=0.2), steady("floors", 2.0)]
    exchange = {"win_seconds": 1.0, "bill_seconds": 5.0}
    with Server(tmp_path_factory.mktemp("hasty"), campaigns, exchange=exchange) as server:
        yield server


def at_once(server, urls):
    """Send notices over many connections. Each must be acknowledged at the first try."""

    async def send(share):
        with closing(Client("127.0.0.1", server.port)) as client:
            for url in share:
                await client.notify(url, patience_seconds=0)

    async def send_all():
        await asyncio.gather(*(send(urls[first::64]) for first in range(64)))

    asyncio.run(send_all())


def test_bids_in_flight_never_exceed_the_budget(server):
    placed = [bid for _ in range(1000) for bid in bids(server, "flight")]
    assert 900 <= sum(round(bid["price"], 6) for bid in placed) <= 1000 + 1e-6
    assert no_bids(server, "budget") > 0
    at_once(server, [filled(bid["lurl"], loss=102) for bid in placed])
    wait_for(lambda: server.standing("flight").held == 0)
    wait_for(lambda: [bid["price"] for bid in bids(server, "flight")] == [5.0])


def test_a_bill_after_a_loss_notice_is_booked_once(server):
    lost, _still_open = many_bids(server, "lost", 2)
    notify(server, lost["lurl"], loss=102)
    for _ in range(2):
        notify(server, lost["burl"], price=3.0)
    wait_for(lambda: server.standing("lost").held == 0.004)
    standing = server.standing("lost")
    assert (standing.spend, standing.late, standing.impressions) == (0.003, 0.003, 1)


def test_a_bill_after_a_timeout_is_booked_once(hasty):
    (bid,) = bids(hasty, "timeout")
    wait_for(lambda: hasty.metric("holds_expired_total"))
    for _ in range(2):
        notify(hasty, bid["burl"], price=3.0)
    standing = hasty.standing("timeout")
    assert (standing.spend, standing.held, standing.late) == (0.003, 0, 0.003)


def test_unbilled_wins_expire_and_a_late_bill_shows_as_overspend(hasty):
    won = []
    while len(won) < 100:
        for bid in bids(hasty, "unbilled"):
            won.append(bid)
            notify(hasty, bid["nurl"], price=2.0)
    at_once(hasty, [filled(bid["burl"], price=2.0) for bid in won[:60]])
    wait_for(lambda: hasty.standing("unbilled").held == 0)
    assert hasty.standing("unbilled").spend == 0.120
    notify(hasty, won[60]["burl"], price=2.0)
    assert (hasty.standing("unbilled").spend, hasty.standing("unbilled").held) == (0.122, 0)

    while hasty.standing("unbilled").spend < 0.2:
        for bid in bids(hasty, "unbilled"):
            notify(hasty, bid["burl"], price=bid["price"])
    notify(hasty, won[61]["burl"], price=2.0)
    assert (hasty.standing("unbilled").spend, hasty.standing("unbilled").overspend) == (0.202, 0.002)
    assert not bids(hasty, "unbilled")


def test_repeated_notices_count_once(server):
    both = bids(server, "repeats", imp(1), imp(2))
    at_once(server, [filled(bid["burl"], price=2.0) for bid in both] * 3)
    standing = server.standing("repeats")
    assert (standing.impressions, standing.spend) == (2, 0.004)


def test_a_bill_without_a_price_is_booked_at_its_bid(server):
    prices = ["${AUCTION_PRICE}", quote("${AUCTION_PRICE}"), "", "AUDIT"]
    for bid, price in zip(many_bids(server, "unpriced", 4), prices, strict=True):
        notify(server, bid["burl"], price=price)
    standing = server.standing("unpriced")
    assert (standing.spend, standing.impressions, standing.estimated) == (0.009, 3, 3)


def test_tiny_prices_and_multipliers_add_up_exactly(server):
    at_once(server, [filled(bid["burl"], price=0.0004) for bid in many_bids(server, "tiny", 10_000)])
    assert server.standing("tiny").spend == 0.004
    (bid,) = wait_for(lambda: bids(server, "tiny", imp(qty={"multiplier": 4})))
    assert bid["price"] == 2.5
    notify(server, bid["burl"], price=2.5)
    assert server.standing("tiny").spend == 0.014


def test_floors_in_other_currencies(server, hasty):
    imps = imp(1, bidfloor=150, bidfloorcur="JPY"), imp(2, bidfloor=1.9, bidfloorcur="EUR")
    assert [(bid["impid"], bid["price"]) for bid in bids(server, "floors", *imps)] == [("1", 2.0)]
    assert not bids(hasty, "floors", *imps)
    assert no_bids(hasty, "currency") == 2
