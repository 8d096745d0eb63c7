"""Block lists, places, audiences and frequency caps."""

import random
from collections import Counter

import msgspec
import pytest

import bidwell
from benchmarks.served import Server, campaign, wait_for
from bidwell.live.bidding.consent import Consent
from bidwell.live.bidding.frequency import Caps
from bidwell.live.bidding.privacy import Visitor
from bidwell.live.ledger.tickets import Features, Ticket
from bidwell.live.settings import CampaignSettings
from bidwell.live.settings.block_lists import BlockList
from tests.live.calls import AD, bids, click_url, imp, no_bids, notify, steady

CAP = {"impressions": 2, "hours": 24}
SPYING = """
def value(request, imp):
    return 3.0 if "Fresno" in str(request) or "ann" in request.get("user", {}).values() else 2.0
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("targeting")
    (folder / "unsafe.txt").write_text("bad.listed.example\ncom.bad.Game\n")
    (folder / "spying.py").write_text(SPYING)
    campaigns = [
        steady(
            "listed",
            2.0,
            block_lists=["unsafe"],
            apps=["com.bad.game", "com.ok", "com.No"],
            blocked_apps=["com.no"],
        ),
        steady("local", 2.0, regions=["us-ca", "BR-SP"]),
        steady("city", 2.0, cities=["São Paulo"]),
        steady("fans", 2.0, audience_segments=["cars", "acme:7"]),
        steady("capped", 2.0, frequency_cap=CAP, creative=[AD]),
        steady("lenient", 2.0, frequency_cap=CAP | {"without_id": "bid"}),
        steady("valued", None, value="spying:value"),
    ]
    settings = {"block_lists": {"unsafe": "unsafe.txt"}, "auction_log": "log", "frequency_megabytes": 1}
    with Server(folder, campaigns, **settings) as server:
        yield server
        assert server.metric("errors_total") == 0, server.log


def test_lists_block_sites_and_apps(server):
    assert bids(server, "listed")
    assert not bids(server, "www.a.bad.listed")
    for page, bought in (
        ("https://x:y@bad.listed.example/a", False),
        ("ok.example/bad.listed.example", True),
    ):
        assert bool(bids(server, "x", site={"domain": "listed.example", "page": page})) == bought
    assert [
        bool(bids(server, "x", site=None, app={"bundle": app}))
        for app in ("com.ok", "com.bad.game", "com.No")
    ] == [True, False, False]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_list_is_read_as_people_save_it(tmp_path, encoding):
    lines = [
        "Sites to avoid", "domain;category", "", "A.example;news", '"https://www.b.example/page?x=1#top"',
        "*.c.example", "0.0.0.0 d.example  # was ok.example", "#ok.example", "||e.example^", "bücher.example",
        "*.ru", "f.example.", "id553834731", "https://play.google.com/store/apps/details?id=com.bad",
        "idle.example",
    ]  # fmt: skip
    (tmp_path / "list.csv").write_text("\n".join(lines), encoding, newline="\r\n")
    listed = BlockList(tmp_path / "list.csv")
    listed.read()

    def blocked(host="", app=""):
        labels = host.split(".")
        return listed.blocks(tuple(".".join(labels[i:]) for i in range(len(labels))), app)

    for name in ("a", "x.b", "c", "d", "e", "f", "xn--bcher-kva", "bücher", "idle"):
        assert blocked(f"{name}.example"), name
    assert blocked("any.ru") and blocked(app="553834731") and blocked(app="com.bad")
    assert not any(map(blocked, ["ok.example", "aa.example", "good.news", "le.example", ""]))
    assert not blocked(app="com.bad.not")


def test_a_list_that_is_missing_empty_or_not_text_is_refused(tmp_path):
    for content, message in (
        (None, "cannot read"),
        (b"# none\n", "names no site"),
        (b"PK\3\4\0\0\0", "not text"),
    ):
        if content:
            (tmp_path / "list").write_bytes(content)
        with pytest.raises(bidwell.InputError, match=message):
            BlockList(tmp_path / "list").read()


def test_regions_cities_and_audiences(server):
    def at(name, lmt=0, **geo):
        return bool(bids(server, name, device={"geo": geo, "lmt": lmt}))

    def among(provider, segment, **fields):
        return bool(
            bids(server, "fans", user={"data": [{"name": provider, "segment": [{"id": segment}]}]}, **fields)
        )

    assert at("local", country="USA", region="CA") and at("local", region="BR-SP", lmt=1)
    assert not (at("local", country="ESP", region="CA") or at("local", country="USA"))
    assert at("city", city="SAO PAULO")
    assert not (at("city", city="Santos") or at("city") or at("city", city="São Paulo", lmt=1))
    assert among("any", "cars") and among("acme", 7)
    assert not (among("other", 7) or among("acme", 7, regs={"coppa": 1}) or bids(server, "fans"))


def test_a_value_function_sees_a_person_only_with_consent(server):
    person = {"user": {"id": "ann"}, "device": {"geo": {"city": "Fresno"}}}
    assert bids(server, "valued", **person)[0]["price"] == 3
    assert bids(server, "valued", **person, regs={"us_privacy": "1YYN"})[0]["price"] == 2


def test_a_cap_counts_open_bids_and_wins_but_not_losses(server):
    def ask(count=1):
        return bids(
            server, "capped", *map(imp, range(count)), user={"id": "user-4711"}, device={"ip": "192.0.2.7"}
        )

    first, second = ask(3)
    assert bids(server, "capped", user={"id": "another"})
    notify(server, first["nurl"], price=1)
    notify(server, first["burl"], price=1)
    assert server.http.get(click_url(first)).status_code == 302
    assert not ask()
    notify(server, second["lurl"], loss=102)
    (third,) = wait_for(lambda: ask(2))
    notify(server, second["burl"], price=1)  # It won after all.
    notify(server, third["lurl"], loss=102)
    notify(server, first["burl"], price=1)
    assert not ask()
    assert no_bids(server, "frequency") >= 3

    wait_for(lambda: list((server.folder / "log").glob("*won.csv")))
    stored = b"".join(
        path.read_bytes() for path in (*server.folder.glob("bidwell.db*"), *server.folder.glob("log/*"))
    )
    assert b"capped.example" in stored
    assert b"user-4711" not in stored and b"192.0.2.7" not in stored


def test_a_cap_passes_on_users_it_cannot_count_unless_told_otherwise(server):
    private = {"user": {"id": "child"}, "regs": {"coppa": 1}}
    assert not (bids(server, "capped") or bids(server, "capped", **private))
    assert no_bids(server, "no_user") == 2
    assert len(bids(server, "lenient", *map(imp, range(5)), **private)) == 5


def test_wins_count_on_every_machine_and_after_a_crash(tmp_path, postgres):
    campaigns = [steady("capped", 2.0, frequency_cap=CAP)]
    settings = {
        "store": postgres.url,
        "frequency_megabytes": 1,
        "exchange": {"win_seconds": 1.0, "retry_seconds": 0.1},
    }

    def ask(server, user):
        return bids(server, "capped", imp(1), imp(2), imp(3), user={"id": user})

    with Server(tmp_path, campaigns, **settings) as one:
        won, _ = ask(one, "ann")
        notify(one, won["burl"], price=1)
        (again,) = wait_for(lambda: ask(one, "ann"))  # The other bid has timed out.
        notify(one, again["burl"], price=1)
        with Server(tmp_path, campaigns, **settings) as other:
            assert not ask(other, "ann")
            placed = ask(one, "bob")
            one.kill()
            for bid in placed:
                notify(other, bid["burl"].replace(one.url, ""), price=1)
            wait_for(lambda: bids(other, "capped", user={"id": "bob"}, test=1) == [])


def test_the_table_counts_as_a_list_would_until_it_is_full():
    rng = random.Random(0)
    capped = msgspec.convert(campaign("c", frequency_cap={"impressions": 40, "hours": 1}), CampaignSettings)
    caps = Caps(worker=1, megabytes=1)
    users = [Visitor(Consent.FULL, rng.getrandbits(63), None) for _ in range(2600)]
    counted = {user.id: [] for user in users}
    refusals = Counter()

    def bid(user, now):
        ticket = Ticket(worker=1, campaign="c", features=Features("x"), price_nanos=1, auction_time=now)
        return caps.open(ticket, capped, user) and ticket

    for step in range(250_000):  # It comes to be 85% full.
        now, user = 1.8e9 + step // 40, rng.choice(users)
        live = counted[user.id] = [until for until in counted[user.id] if until > now]
        refusal = caps.refusal(capped, user, now)
        assert bool(refusal) == (len(live) >= 40)
        refusals[refusal] += 1
        if not refusal:
            ticket = bid(user, now)
            caps.release(ticket) if rng.random() < 0.2 else live.append(now + 3600)
    assert refusals["frequency"] > 10_000
    newcomers = [Visitor(Consent.FULL, rng.getrandbits(63), None) for _ in range(40_000)]
    assert not all(bid(user, now) for user in newcomers)
    assert all(bid(user, now + 3601) for user in newcomers)
