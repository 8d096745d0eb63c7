"""Campaigns in the store, and the API."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import msgspec
import pytest
from fastapi.openapi.models import OpenAPI

import bidwell
from benchmarks.served import BANNER, Server, campaign, wait_for, with_api
from bidwell.live.console.catalog import KEYS, Catalog
from bidwell.live.settings import read_settings
from bidwell.live.store.store import Store
from tests.live.calls import ODD, bids, notify, steady

OPERATOR = "the-operators-token"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(
        tmp_path_factory.mktemp("api"), [steady("filed", 2.0)], token=OPERATOR, **with_api()
    ) as server:
        yield server
        assert server.metric("errors_total") == 0
        assert "Traceback" not in server.log


def prices(server, site):
    return [bid["price"] for bid in bids(server, site)]


def test_a_campaign_is_made_changed_paused_and_deleted(server, command):
    table = steady("made/1", 3.0, domains=["made.example"])
    made = server.api("POST", "/campaigns", table)
    assert (made.status_code, made.headers["etag"], made.json()["settings"]) == (201, '"1"', table)
    assert server.api("POST", "/campaigns", table).status_code == 409
    (bid,) = wait_for(lambda: bids(server, "made"))
    notify(server, bid["burl"], price=1.0)

    path = "/campaigns/made%2F1"
    changed = server.api(
        "PATCH", path, {"value_cpm": 4.0, "budget": 7}, made.headers["etag"], "the-token-of-bob"
    )
    assert changed.json()["revision"] == 2
    wait_for(lambda: prices(server, "made") == [4.0])
    shown = json.loads(command("status", server.config, "--json").stdout)["campaigns"][-1]
    assert (shown["id"], shown["budget"], shown["spend"]) == ("made/1", 7, 0.001)
    assert shown["delivery"] != shown["state"] == "running"

    for action, expected in (("pause", []), ("pause", []), ("resume", [4.0])):
        assert server.api("POST", f"{path}/{action}").status_code == 200
        wait_for(lambda: prices(server, "made") == expected)  # noqa: B023
    assert server.api("DELETE", path, revision=4).status_code == 204
    wait_for(lambda: not bids(server, "made"))
    assert server.api("GET", path).status_code == 404
    assert server.api("DELETE", "/campaigns/filed", revision=1).status_code == 409

    changes = server.api("GET", "/changes?campaign=made/1").json()["changes"]
    assert [each["author"] for each in changes] == ["ann", "ann", "ann", "bob", "ann"]
    assert changes[3]["changes"] == {"budget": {"from": 100, "to": 7}, "value_cpm": {"from": 3, "to": 4}}


def test_of_two_changes_to_one_revision_only_the_first_is_taken(server):
    server.api("POST", "/campaigns", steady("raced", 2.0))
    assert server.api("PATCH", "/campaigns/raced", {"budget": 1}).status_code == 428
    with ThreadPoolExecutor(8) as pool:
        answers = list(
            pool.map(lambda n: server.api("PATCH", "/campaigns/raced", {"budget": n}, 1), range(8))
        )
    assert sorted(answer.status_code for answer in answers) == [200] + [412] * 7
    assert answers[int(server.standing("raced").budget)].status_code == 200


def test_every_call_needs_the_apis_own_token(server):
    document = server.api("GET", "/openapi.json").json()
    OpenAPI.model_validate(document)
    keys = document["components"]["schemas"]["CampaignSettings"]["properties"].keys()
    assert keys == KEYS - {"value", "history"}
    assert "control_bid" not in document["components"]["schemas"]["Trial"]["properties"]
    calls = [(method, path) for path, methods in document["paths"].items() for method in methods]
    assert len(calls) == 9
    for method, path in [*calls, ("get", "/openapi.json")]:
        for token in (OPERATOR, "wrong"):
            assert server.api(method, path.format(id="filed"), {}, 1, token).status_code == 401
    assert server.http.get(f"http://127.0.0.1:{server.settings['api_port']}/campaigns").status_code == 401
    assert server.http.get("/campaigns").status_code == 404


def test_a_bad_body_names_its_field_and_changes_nothing(server):
    def state():
        return (
            server.api("GET", "/campaigns").json(),
            server.api("GET", "/changes").json(),
            server.standing("filed"),
        )

    before = state()
    bad = [
        ("budgett", 1), ("budgett", None), ("budget", -1), ("budget", "lots"), ("end", "soon"), ("end", None),
        ("currency", "EUR"), ("id", "other"), ("block_lists", ["/etc/passwd"]), ("exchanges", ["nowhere"]),
        ("value", "os:getcwd"), ("history", "/etc/passwd"), ("strategy", "os.getcwd"),
        ("strategy", "pid:kq=1"), ("creative", [BANNER | {"w": None}]),
        ("frequency_cap", {"impressions": 0, "hours": 1}),
        ("trial", {"control_bid": "os:getcwd"}), ("trial", {"control": "os.getcwd"}), ("shared", "none"),
        ("countries", ["GER"]),
    ]  # fmt: skip
    for key, value in bad:
        answer = server.api("PATCH", "/campaigns/filed", {"max_bid_cpm": 9, key: value}, 1)
        assert answer.status_code == 422
        assert key in answer.json()["error"]
    for body, status in (
        (b"{", 400),
        (b"[]", 400),
        (b'{"a":' + b"[" * 99_999, 400),
        (b" " * 2**21, 413),
        ({}, 422),
    ):
        assert server.api("POST", "/campaigns", body).status_code == status
    assert "before" in server.api("GET", "/changes?before=x").json()["error"]
    assert state() == before


@pytest.fixture
def file(tmp_path):
    """Loads a file into the store, as a server that starts does, and gives its catalog."""
    server = Server(tmp_path, [])

    def load(*campaigns, catalog=None, **settings):
        server.write(campaign=list(campaigns), **settings)
        filed = read_settings(server.config)
        catalog = catalog or Catalog(store, filed)
        catalog.load(filed, time.time())
        return catalog

    with closing(Store(read_settings(server.config).store)) as store:
        load.budget = lambda: server.standing("a").budget
        yield load


def test_any_odd_value_is_taken_or_refused_by_name(file):
    catalog, unnamed = file(), {}
    for number, key in enumerate(sorted(KEYS - {"id"})):
        for odd in [*ODD, ["?"], [["?", "?"]], {"?": 1}, "9999-12-31", "0001-01-01"]:
            try:
                catalog.create(campaign(f"{number} {len(catalog.entries)}") | {key: odd}, "ann", time.time())
            except bidwell.InputError as error:
                unnamed |= {} if key in str(error) else {key: str(error)}
    assert not unnamed
    msgspec.json.encode([each.state(time.time()) for each in catalog.settings.campaigns])


def test_for_each_key_the_later_of_the_file_and_the_api_wins(file):
    written = campaign("a", budget=10.0)
    file(written).change("a", {"budget": 20.0, "paused": True}, 1, "ann", 0)

    def in_force(**edits):
        (settings,) = file(written | edits).settings.campaigns
        assert file.budget() == settings.budget
        return settings.budget, settings.paused, settings.value_cpm

    assert in_force() == (20, True, 6)
    assert in_force(value_cpm=7.0) == (20, True, 7)
    assert in_force(budget=5.0) == (5, True, 6)
    assert in_force(paused=False) == (10, False, 6)
    assert not file().settings.campaigns


def test_code_in_one_servers_file_never_reaches_another(file):
    other = file()
    own = file(campaign("a", value_cpm=None, value="mine:value"))
    assert own.change("a", {"paused": True}, None, "ann", 0).settings.value == "mine:value"
    assert not other.refresh().entries


def test_a_file_that_would_stop_an_api_campaign_is_refused_at_a_reload_but_not_at_a_start(file):
    running = file(block_lists={"unsafe": "unsafe.txt"})
    running.create(campaign("a", block_lists=["unsafe"]), "ann", 0)
    with pytest.raises(bidwell.InputError, match="names no such list"):
        file(catalog=running, block_lists={})
    assert running.settings.campaigns

    started = file(block_lists={})
    assert not started.settings.campaigns
    assert "unsafe" in started.find("a").error
    assert started.change("a", {"block_lists": None}, 1, "ann", 0).settings


def test_a_refused_reload_shows_until_one_succeeds(server):
    good = server.settings["campaign"]
    server.write(campaign=[good[0] | {"budgett": 1}])
    server.reload("The old settings stay in force")
    wait_for(lambda: "budgett" in str(server.api("GET", "/overview").json()["alerts"]))
    assert server.metric("reload_refused") == 1
    server.write(campaign=good)
    server.reload("has the new settings")
    wait_for(lambda: not server.api("GET", "/overview").json()["alerts"])
    assert server.metric("reload_refused") == 0
