"""Campaigns that have only a goal, against running servers."""

import csv
from itertools import count

import polars as pl
import pytest

from benchmarks.served import Server, campaign, wait_for
from tests.live.calls import AD, bids, click_url, imp, no_bids, notify

RICH = "linear:multiplier=1e6"  # It bids up to the default cap, which is the worth of the impression.
CLICKS_EVERY = {"good": 4, "bad": 40}  # Wins, by placement.


def learning(name, **settings):
    usual = {"value_cpm": None, "creative": [AD], "domains": [f"{name}.example"], "budget": 20.0}
    return campaign(name, **usual | settings)


def ask(server, name):
    return {bid["impid"]: bid for bid in bids(server, name, *(imp(n, tagid=n) for n in CLICKS_EVERY))}


def knows_the_difference(server, name):
    prices = {placement: bid["price"] for placement, bid in ask(server, name).items()}
    return prices.get("good", 0) > 2.5 * prices.get("bad", 1e9)


def sell(server, name, outcome, rounds):
    """At second price, against a rival who bids 0.1 CPM."""
    for number in rounds:
        for placement, bid in ask(server, name).items():
            won = bid["price"] >= 0.1
            notify(server, bid["burl" if won else "lurl"], price=0.1, loss=102)
            if won and number % CLICKS_EVERY[placement] == 0:
                outcome(bid)


def test_what_one_machine_learns_reaches_another_and_survives_a_crash(tmp_path):
    clicks = [learning("clicks", max_cpc=0.05, strategy=RICH)]
    with Server(tmp_path, clicks) as one, Server(tmp_path, clicks) as idle:
        sell(one, "clicks", lambda bid: one.http.get(click_url(bid)), range(400))
        wait_for(lambda: knows_the_difference(one, "clicks"))
        wait_for(lambda: knows_the_difference(idle, "clicks"))
        # A quarter of a click is worth 12.5 CPM.
        wait_for(lambda: all(8 < ask(each, "clicks")["good"]["price"] < 17 for each in (one, idle)))
        assert one.metric("errors_total") == idle.metric("errors_total") == 0, one.log + idle.log
        idle.kill()
        one.kill()
        one.start()
        assert knows_the_difference(one, "clicks")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    campaigns = [
        learning("revenue", goal="revenue", conversion_value=0.05, strategy=RICH),
        learning("given", value_cpm=6.0, conversion_value=0.05, strategy=RICH),
        learning("barren", min_roi=2.0, goal="revenue", budget=0.5, strategy=RICH),
        learning("reckless", goal="revenue", budget=4e9),
    ]
    with Server(tmp_path_factory.mktemp("values"), campaigns) as server:
        yield server
        assert server.metric("errors_total") == 0, server.log


@pytest.mark.parametrize("name", ["revenue", "given"])
def test_orders_teach_values_by_feature(server, name):
    def order(bid):
        server.http.get(click_url(bid))
        notify(server, bid["ext"]["conversion_url"])

    rounds = count()
    wait_for(
        lambda: (
            sell(server, name, order, [next(rounds) for _ in range(80)]) or knows_the_difference(server, name)
        )
    )
    assert next(rounds) <= 1200


def test_a_floor_stakes_a_tenth_of_the_budget_on_the_first_outcome(server):
    def sell_until_it_waits():
        for bid in bids(server, "barren"):
            notify(server, bid["burl"], price=bid["price"])
        return no_bids(server, "no_outcome")

    wait_for(sell_until_it_waits)
    assert server.standing("barren").spend == pytest.approx(0.1 * 0.5, rel=0.1)


def test_a_guess_never_bids_past_the_default_cap(server):
    assert {bid["price"] for bid in bids(server, "reckless", *map(imp, range(20)), at=1)} == {25.0}


def test_the_mock_exchange_clicks_and_its_log_is_a_history_for_the_next_campaign(tmp_path, command):
    shoes = learning("shoes", max_cpc=0.5, budget=1e4)
    with Server(tmp_path, [shoes], auction_log="log") as server:
        command("exchange", server.config, "--auctions", 1500, "--placements", 4, "--seconds", 0)
        standing = server.standing("shoes")
        assert standing.impressions / 100 < standing.clicks > standing.conversions > 0
        server.stop()
        server.write(campaign=[shoes | {"history": "log", "strategy": RICH}])
        server.start()
        (bid,) = bids(server, "shoes")
        assert 0.3 < bid["price"] / min(1000 * 0.5 * standing.clicks / standing.impressions, 25) < 3
        assert "afresh" not in server.log


@pytest.mark.parametrize("lost_too", [True, False])
def test_shadow_mode_warms_up_from_a_history_without_values(tmp_path, lost_too):
    rows = [
        {"placement": placement, "weather": n % 3, "price": 0.001, "click": int(n % every == 0)}
        for n in range(2000)
        for placement, every in CLICKS_EVERY.items()
    ]
    past = pl.DataFrame(rows)
    (past if lost_too else past.rename({"price": "paid"}).with_columns(bid=0.002, won=1)).write_csv(
        tmp_path / "past.csv"
    )
    with Server(tmp_path, [learning("shoes", max_cpc=0.05, history="past.csv")], shadow=True) as server:
        assert not ask(server, "shoes")
        server.stop()
    (log,) = (tmp_path / "shadow-bids").iterdir()
    values = {row["placement"]: float(row["value"]) for row in csv.DictReader(log.read_text().splitlines())}
    assert values["good"] / values["bad"] == pytest.approx(10, rel=0.25), server.log
