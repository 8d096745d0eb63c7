"""The ledger's rules, as tables of events and balances."""

from contextlib import closing

import msgspec
import pytest
from msgspec.structs import replace

from bidwell import InputError
from bidwell.live.clock import CORRECTION_SECONDS, Clock
from bidwell.live.ledger.messages import LEASE_SECONDS
from bidwell.live.ledger.notices import Notice
from bidwell.live.settings import SharedSettings
from bidwell.live.store import schema
from bidwell.live.store.store import Store
from tests.live.stepping import BILL, EXCHANGE, LOSS, MIDNIGHT, WIN, Bidding, balance, publish, rows


@pytest.fixture
def store(store_url):
    with closing(Store(store_url)) as store:
        yield store


@pytest.fixture
def sqlite(tmp_path):
    with closing(Store(f"sqlite:///{tmp_path}/bidwell.db")) as store:
        yield store


# A bid of 40, billed at 30, on an exchange that has billed one before.
# Each step is (seconds after the bid, notice or None, spend, held).
STORIES = {
    "usual": [(1, WIN, 0, 40), (9, None, 0, 40), (10, BILL, 30, 0)],
    "silence": [(3.9, None, 0, 40), (4.1, None, 0, 0)],
    "never billed": [(1, WIN, 0, 40), (11.9, None, 0, 40), (12.1, None, 0, 0)],
    "bill before win": [(1, BILL, 30, 0), (2, WIN, 30, 0), (3, BILL, 30, 0)],
    "win overrides loss": [(1, LOSS, 0, 0), (2, WIN, 0, 40), (3, LOSS, 0, 40), (9, BILL, 30, 0)],
    "loss after win": [(1, WIN, 0, 40), (2, LOSS, 0, 40), (3, BILL, 30, 0)],
    "late win": [(5, None, 0, 0), (6, WIN, 0, 40), (7, BILL, 30, 0)],
}


def test_notices_in_any_order(store):
    for number, (name, story) in enumerate(STORIES.items(), 1):
        publish(store, 1000, name)
        worker = Bidding(store, number, name=name, exchange=replace(EXCHANGE, name=str(number)))
        worker.idle(-1, 10)
        worker.turn(10, Notice(BILL, worker.bid(10, 1), 0))
        ticket = worker.bid(10, 40)
        before = 0
        for seconds, kind, spend, held in story:
            worker.idle(10 + before, 10 + seconds - 0.01)
            before = seconds
            worker.turn(10 + seconds, *([] if kind is None else [Notice(kind, ticket, 30)]))
            worker.turn(10 + seconds)
            books = balance(store, name)
            assert (books["spend"], books["held"] + books["unbilled"]) == (spend, held), name


@pytest.mark.parametrize(
    ("billed", "least_billed_share", "kept"), [(0, 0.5, 10), (2, 0.5, 6), (5, 0.5, 0), (2, 0.2, 0), (9, 1, 1)]
)
def test_unbilled_wins_are_freed_only_as_far_as_the_exchange_bills(sqlite, billed, least_billed_share, kept):
    publish(sqlite, 1600)
    worker = Bidding(sqlite, 1, exchange=replace(EXCHANGE, least_billed_share=least_billed_share))
    worker.turn(0)
    tickets = [worker.bid(0, 10) for _ in range(10)]
    worker.turn(
        1, *(Notice(WIN, each) for each in tickets), *(Notice(BILL, each) for each in tickets[:billed])
    )
    worker.idle(1, 14)
    assert (balance(sqlite)["unbilled"], worker.lease.held_nanos) == (10 * kept, 0)
    assert worker.lease.unspent_nanos == 1600 - 10 * (billed + kept)
    worker.turn(14, *(Notice(BILL, each, 7) for each in tickets * 2))
    assert (balance(sqlite)["unbilled"], balance(sqlite)["spend"]) == (0, 10 * billed + 7 * (10 - billed))


@pytest.mark.parametrize(("first_bill_at", "alerts"), [(100, []), (None, [("no_bills", 12)])])
def test_an_exchange_gets_two_minutes_for_its_first_bill(sqlite, first_bill_at, alerts):
    publish(sqlite, 10**6)
    worker = Bidding(sqlite, 1, exchange=replace(EXCHANGE, bill_seconds=1800.0))
    worker.turn(0)
    tickets = [worker.bid(0, 10) for _ in range(12)]
    worker.turn(1, *(Notice(WIN, each) for each in tickets))
    for now in range(4, 132, 4):
        assert now > 124 or not sqlite.alerts()
        worker.turn(now, *[Notice(BILL, tickets[0])] * (now == first_bill_at))
    assert [(alert.kind, alert.count) for alert, _ in sqlite.alerts()] == alerts


def test_old_bills_do_not_vouch_for_an_exchange_that_has_stopped_billing(sqlite):
    publish(sqlite, 10**6)
    worker = Bidding(sqlite, 1)
    worker.turn(0)
    for now in range(160):
        tickets = [worker.bid(now, 1) for _ in range(5)]
        worker.turn(now + 1, *(Notice(BILL if now < 100 else WIN, each) for each in tickets))
    worker.idle(160, 175)
    assert balance(sqlite)["unbilled"] >= 5 * (60 - 2 * 13), "at most two windows of bills are used"


def test_a_silent_exchange_gets_the_budget_once_and_under_two_percent_more(sqlite):
    publish(sqlite, 1000)
    worker = Bidding(sqlite, 1)
    tickets = []
    for now in range(200):
        worker.turn(now)
        tickets += filter(None, (worker.bid(now, 5) for _ in range(50)))
    assert 1000 < sum(each.cost_nanos for each in tickets) < 1020
    assert [alert.kind for alert, _ in sqlite.alerts()] == ["silent"]
    worker.turn(200, Notice(BILL, tickets[-1], 1))
    worker.idle(200, 300)
    assert (balance(sqlite)["silent"], worker.lease.held_nanos) == (0, 0)
    assert "silent" not in [alert.kind for alert, _ in sqlite.alerts()]


def test_a_restart_frees_a_probe_of_silent_money_and_a_win_the_rest(store):
    publish(store, 1000)

    def live(number, start):
        worker, tickets = Bidding(store, number), []
        for now in range(start, start + 14):
            worker.turn(now)
            tickets += filter(None, (worker.bid(now, 1) for _ in range(500)))
        return worker, tickets

    assert len(live(1, 0)[1]) == 1000
    successor, tickets = live(2, 20)
    assert len(tickets) == 5
    successor.turn(34, Notice(BILL, tickets[0], 1))
    successor.idle(34, 60)
    assert (balance(store)["silent"], balance(store)["held"]) == (0, 0)


@pytest.mark.parametrize("has_won", [False, True])
def test_workers_that_die_before_a_timeout_give_a_silent_exchange_the_budget_only_once(sqlite, has_won):
    publish(sqlite, 2000)
    placed = 0
    for number in range(1, 8):
        worker, start = Bidding(sqlite, number), 20 * number
        worker.ledger.give_up(worker.lease)
        worker.idle(start - 17, start)  # Its forerunner's bids time out meanwhile.
        worker.lease = worker.ledger.lease(worker.lease.scope)
        worker.turn(start)
        if has_won and number == 1:
            worker.turn(start, Notice(BILL, worker.bid(start, 1)))
        for now in start + 1, start + 1.5, start + 2, start + 2.5:
            placed += sum(worker.bid(now, 1) is not None for _ in range(1000))
            worker.turn(now)
    assert 1600 < placed < 2040


def test_a_hold_waits_for_a_notice_that_another_worker_has_not_yet_committed(store):
    publish(store, 1000)
    owner, other = Bidding(store, 1), Bidding(store, 2)
    owner.turn(0)
    ticket = owner.bid(0, 40)
    other.turn(3)
    owner.turn(4.5)
    assert (owner.lease.held_nanos, owner.lease.silent_nanos) == (40, 0)
    other.turn(4.6, Notice(WIN, ticket))
    owner.turn(4.7)
    assert [hold.ticket.serial for hold in owner.ledger.holds()] == [1]
    assert owner.lease.held_nanos == 40


def test_a_lone_worker_that_was_cut_off_waits_for_retries(store):
    publish(store, 41)
    worker = Bidding(store, 1)
    worker.lease.largest_bid_nanos = 41
    worker.turn(0)
    worker.turn(0, Notice(BILL, worker.bid(0, 1)))
    ticket = worker.bid(0, 40)
    for seconds in (8, 9, 10):  # The bill was sent in time, but never arrived.
        worker.turn(seconds)
        assert worker.bid(seconds, 40) is None
    worker.turn(10.5, Notice(BILL, ticket))
    assert balance(store)["spend"] == 41


def test_a_dead_workers_lease_comes_back_less_its_wins(store):
    publish(store, 1600)
    dead, heir = Bidding(store, 1), Bidding(store, 2)
    dead.turn(0)
    won, _ = dead.bid(4, 30), dead.bid(4, 20)
    heir.ledger.give_up(heir.lease)
    heir.turn(3)
    heir.turn(5.5, Notice(WIN, won))
    last_win = LEASE_SECONDS + EXCHANGE.win_seconds
    for seconds, leased in ((last_win - 0.1, 100), (last_win + 0.1, 30), (12, 30), (15.9, 30), (16.1, 0)):
        heir.turn(seconds)
        assert balance(store)["leased"] == leased
    assert balance(store)["unbilled"] == 30
    assert [rows(store, table) for table in (schema.workers, schema.leases, schema.wins)] == [1, 0, 0]


@pytest.mark.parametrize("reply_lost", [False, True])
def test_a_worker_back_from_a_stall_bids_with_none_of_its_old_money(store, reply_lost):
    publish(store, 1600)
    stalled, other = Bidding(store, 1), Bidding(store, 2)
    stalled.turn(0)
    stalled.bid(0, 10)
    other.lease.largest_bid_nanos = 1600
    other.idle(0, 11)
    assert (stalled.lease.money_nanos, other.lease.money_nanos) == (100, 1600)
    if reply_lost:
        store.turn(stalled.report(12, full_round=False))
        stalled.ledger.failed()
    report = stalled.report(12, full_round=False)
    stalled.take_in(12, report, store.turn(report))
    assert stalled.bid(12, 10) is None
    assert stalled.ledger.hold_count == stalled.lease.held_nanos == 0


def test_tables_stay_small_over_a_long_flight(store):
    publish(store, 10**9)
    for day in range(0, 200, 4):
        with store.writing() as db:
            db.execute(schema.ledger.update().values(ledger_time=day * 86_400))
        worker = Bidding(store, day + 1)
        worker.ledger.keep_events_seconds = 38 * 86_400
        worker.idle(-1, 0)
        tickets = [worker.bid(0, 10) for _ in range(20)]
        worker.turn(1, *(Notice(kind, ticket) for ticket in tickets for kind in (WIN, BILL)))
        worker.turn(4)
    assert balance(store)["spend"] == 50 * 20 * 10
    assert rows(store, schema.bills) == 10 * 20
    assert sum(rows(store, table) for table in schema.TABLES.sorted_tables) < 10 * 20 + 30


def test_a_campaign_keeps_its_currency_and_its_days(store):
    publish(store, 1000, daily_budget=1.0)
    with pytest.raises(InputError, match="as USD, counting revenue, and cannot become EUR"):
        publish(store, 1000, currency="EUR")
    with pytest.raises(InputError, match="has a daily budget in UTC"):
        publish(store, 1000, daily_budget=1.0, timezone="Asia/Tokyo")


def spend_all(store, number, name="c", hour=0, **scope):
    """What one more worker can spend, from this hour of the first day on."""
    worker = Bidding(store, number, name, day=f"2027-03-{1 + hour // 24:02}", **scope)
    worker.calendar_time = MIDNIGHT + 3600 * hour
    worker.lease.largest_bid_nanos = 10**6
    worker.turn(0)
    spent = 0
    while ticket := worker.bid(0, 10**6):
        spent += ticket.cost_nanos
        worker.turn(0, Notice(BILL, ticket))
        worker.turn(0)
    worker.ledger.give_up(worker.lease)
    worker.turn(0)
    return spent


# The settings, and then what can be spent from each of some hours on. The total is 6,000.
ORDERS = {
    "a launch at 22:00": ({"daily_budget": 2.4e-6}, {22: 200, 24: 2400, 48: 2400, 72: 1000, 96: 0}),
    "a total spread over four days": (
        {"daily_budget": 2.4e-6, "end": "2027-03-05"},
        {0: 1500, 48: 2250, 72: 2250},
    ),
    "a last day that ends at noon": ({"daily_budget": 1e-6, "end": "2027-03-02T12:00"}, {0: 1000, 24: 500}),
    "a launch within office hours": ({"daily_budget": 8e-7, "schedule": "9-17"}, {15: 200, 33: 800}),
}


@pytest.mark.parametrize("order", ORDERS)
def test_a_day_gets_its_share_of_the_cap_and_of_the_total(sqlite, order):
    settings, spends = ORDERS[order]
    publish(sqlite, 6000, **{"end": None} | settings)
    assert {hour: spend_all(sqlite, hour + 1, hour=hour) for hour in spends} == spends


def test_a_daily_cap_that_is_added_counts_what_the_day_has_spent(sqlite):
    publish(sqlite, 300, end="2099-01-01")
    assert spend_all(sqlite, 1) == 300
    publish(sqlite, 6000, daily_budget=1e-6, end=None)
    assert spend_all(sqlite, 2, hour=12) == 700


def test_leaving_a_shared_budget_gives_it_nothing_back(store):
    group = msgspec.convert({"id": "c", "budget": 1e-6, "end": "2099-01-01"}, SharedSettings)
    store.publish([], [group])
    publish(store, 600, shared="c")
    assert spend_all(store, 1, shared="c") == 600
    publish(store, 2000)
    publish(store, 2000, "d", shared="c")
    assert (spend_all(store, 2), spend_all(store, 3, "d", shared="c")) == (1400, 400)


def test_a_trial_splits_what_is_left_and_cannot_change(store):
    publish(store, 200)
    assert spend_all(store, 1) == 200
    trial = {"control": "pid", "control_share": 0.25}
    publish(store, 1000, trial=trial)
    assert spend_all(store, 2, arm="trial/control") == 200
    assert spend_all(store, 3, arm="trial/challenger") == 600
    with pytest.raises(InputError, match="give it a new name"):
        publish(store, 1000, trial=trial | {"control": "dual"})


def test_the_calendar_follows_drift_at_once_and_a_jump_only_if_it_lasts():
    clock = Clock(100.0)
    # The store's offset, when it is read, and then the skew reported and the offset in use.
    for offset, uptime, skew, used in [
        (101, 0, 0, 101),
        (3701, 1, 3600, 101),
        (101, 66, 0, 101),
        (1, 100, -100, 101),
        (1, 99 + CORRECTION_SECONDS, -100, 101),
        (1, 101 + CORRECTION_SECONDS, 0, 1),
    ]:
        assert (clock.check_calendar(offset, uptime), clock.calendar_offset) == (skew, used)
