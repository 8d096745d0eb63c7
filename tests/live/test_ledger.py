"""The ledger without HTTP or clocks: real workers' ledgers and a real store, stepped by hand."""

import random
from collections import Counter
from contextlib import closing

import msgspec
import pytest
from sqlalchemy import func, select

from benchmarks.served import campaign
from bidwell import InputError
from bidwell.live.ledger.ledger import LEASE_SECONDS, Ledger
from bidwell.live.ledger.money import deficit
from bidwell.live.ledger.notices import Notice
from bidwell.live.ledger.tickets import Kind, Ticket
from bidwell.live.settings import CampaignSettings, Exchange
from bidwell.live.store import schema
from bidwell.live.store.store import Store

EXCHANGE = Exchange(win_seconds=4.0, bill_seconds=12.0, retry_seconds=3.0)
DAWN = 1_800_000_000.0


@pytest.fixture
def store(store_url):
    with closing(Store(store_url)) as store:
        yield store


def publish(store, nanos, name="c", **settings):
    store.publish([msgspec.convert(campaign(name, budget=nanos / 1e9) | settings, CampaignSettings)])


def balance(store, name="c"):
    return store.balances([""])[name, ""]


def rows(store, table):
    with store.reading() as db:
        return db.execute(select(func.count()).select_from(table)).scalar_one()


class Bidding:
    """A worker, less its HTTP and its learner."""

    def __init__(self, store, number, hurdle=0.0, name="c"):
        self.store, self.ledger, self.waiting = store, Ledger(number, EXCHANGE), []
        self.lease = self.ledger.lease(name, "", hurdle)

    def bid(self, now, cost, value=0):
        self.lease.largest = max(self.lease.largest, cost)
        cost = min(cost, self.lease.cap(value))
        if not cost or now >= self.ledger.bids_until:
            return None
        times = now, now + EXCHANGE.win_seconds, now + EXCHANGE.bill_seconds
        short = deficit(cost, value, self.lease.hurdle)
        ticket = Ticket(
            self.ledger.worker, 0, self.lease.campaign, "", *times, cost, 1, 1, cost, value, short
        )
        self.ledger.reserve(self.lease, ticket)
        return ticket

    def turn(self, now, *notices):
        report = self.ledger.report(now, list(notices), full_round=True)
        self.take_in(report, self.store.turn(report))

    def take_in(self, report, reply):
        self.ledger.accept(report, reply)
        for notice in reply.inbox:
            self.ledger.hear(notice)
        list(self.ledger.expire(reply.horizon))


WIN, BILL, LOSS = Kind.WIN, Kind.BILL, Kind.LOSS
# A bid of 40, billed at 30. Each step is (seconds after the bid, notice or None, spend, held).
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
        start, worker = DAWN + 100 * number, Bidding(store, number, name=name)
        worker.turn(start - 4)
        worker.turn(start)
        ticket, before = worker.bid(start, 40), 0
        for seconds, kind, spend, held in story:
            for between in range(int(before) + 1, int(seconds)):
                worker.turn(start + between)
            before = seconds
            worker.turn(start + seconds, *([] if kind is None else [Notice(kind, ticket, 30)]))
            worker.turn(start + seconds)
            assert (balance(store, name)["spend"], balance(store, name)["held"]) == (spend, held), name


def test_a_hold_waits_for_a_notice_that_another_worker_has_not_yet_committed(store):
    publish(store, 1000)
    owner, other = Bidding(store, 1), Bidding(store, 2)
    owner.turn(DAWN)
    ticket = owner.bid(DAWN, 40)
    other.turn(DAWN + 3)
    owner.turn(DAWN + 4.5)
    assert owner.lease.held == 40
    other.turn(DAWN + 4.6, Notice(WIN, ticket))
    owner.turn(DAWN + 4.7)
    assert (owner.lease.held, list(owner.ledger.won)) == (40, [1])


def test_a_lone_worker_that_was_cut_off_waits_for_retries(store):
    publish(store, 40)
    worker = Bidding(store, 1)
    worker.lease.largest = 40
    worker.turn(DAWN)
    ticket = worker.bid(DAWN, 40)
    for seconds in (8, 9, 10):  # The bill was sent in time, but never arrived.
        worker.turn(DAWN + seconds)
        assert worker.bid(DAWN + seconds, 40) is None
    worker.turn(DAWN + 10.5, Notice(BILL, ticket))
    assert balance(store)["spend"] == 40


def test_a_dead_workers_lease_comes_back_less_its_wins(store):
    publish(store, 1600)
    dead, heir = Bidding(store, 1), Bidding(store, 2)
    dead.turn(DAWN)
    won, _ = dead.bid(DAWN + 4, 30), dead.bid(DAWN + 4, 20)
    heir.ledger.give_up(heir.lease)
    heir.turn(DAWN + 5.5, Notice(WIN, won))
    last_win = LEASE_SECONDS + EXCHANGE.win_seconds
    for seconds, leased in ((last_win - 0.1, 100), (last_win + 0.1, 30), (12, 30), (15.9, 30), (16.1, 0)):
        heir.turn(DAWN + seconds)
        assert balance(store)["leased"] == leased
    assert [rows(store, table) for table in (schema.workers, schema.leases, schema.wins)] == [1, 0, 0]


@pytest.mark.parametrize("reply_lost", [False, True])
def test_a_worker_back_from_a_stall_bids_with_none_of_its_old_money(store, reply_lost):
    publish(store, 1600)
    stalled, other = Bidding(store, 1), Bidding(store, 2)
    stalled.turn(DAWN)
    other.lease.largest = 1600
    for seconds in (6, 10, 11):
        other.turn(DAWN + seconds)
    assert (stalled.lease.money, other.lease.money) == (100, 1600)
    if reply_lost:
        store.turn(stalled.ledger.report(DAWN + 12, [], full_round=False))
        stalled.ledger.failed()
    report = stalled.ledger.report(DAWN + 12, [], full_round=False)
    stalled.take_in(report, store.turn(report))
    assert stalled.bid(DAWN + 12, 10) is None


def test_tables_stay_small_over_a_long_flight(store):
    publish(store, 10**9)
    for day in range(0, 200, 4):
        worker, now = Bidding(store, day + 1), DAWN + day * 86_400
        worker.turn(now)
        tickets = [worker.bid(now, 10) for _ in range(20)]
        worker.turn(now + 1, *(Notice(kind, ticket) for ticket in tickets for kind in (WIN, BILL)))
        worker.turn(now + 4)
    assert balance(store)["spend"] == 50 * 20 * 10
    assert sum(rows(store, table) for table in schema.TABLES.sorted_tables) < 30


def test_a_campaign_keeps_its_currency_and_kind_of_budget(store):
    publish(store, 1000)
    with pytest.raises(InputError, match="as USD for the flight, and cannot become EUR for the flight"):
        publish(store, 1000, currency="EUR")


def test_migrations_run_once_and_keep_the_books(store, store_url, monkeypatch):
    publish(store, 1000)
    steps = [*schema.MIGRATIONS, lambda db: db.exec_driver_sql("CREATE TABLE later (x INTEGER)")]
    with monkeypatch.context() as later_release:
        later_release.setattr(schema, "MIGRATIONS", steps)
        for _ in range(2):
            with closing(Store(store_url)) as again:
                assert (again.secret, balance(again)["budget"]) == (store.secret, 1000)
    with pytest.raises(InputError, match="from a later Bidwell"):
        Store(store_url)


class World:
    """Workers that crash and stall, a store that fails, and an exchange that keeps its word, barely."""

    BUDGET, HURDLE = 6000, 1.5

    def __init__(self, store, seed):
        self.store, self.random, self.now, self.name = (
            store,
            random.Random(seed),
            DAWN * (1 + seed),
            str(seed),
        )
        publish(store, self.BUDGET, self.name)
        self.workers = [self.new_worker() for _ in range(3)]
        self.turns = {}  # Under way, by worker: [report, letters, reply].
        self.post = []  # Letters: (when to send, notice).
        self.owed, self.acknowledged, self.committed = {}, {}, {}
        self.down_until, self.seen = 0.0, Counter()

    def new_worker(self):
        return Bidding(self.store, self.random.getrandbits(62), self.HURDLE, self.name)

    def step(self, bidding=True):
        self.now += self.random.expovariate(20)
        worker, luck = self.random.choice(self.workers), self.random.random()
        self.deliver()
        if luck < 0.002 and bidding:
            self.crash(worker)
        elif luck < 0.003 and bidding:
            self.down_until = self.now + self.random.uniform(1, 20)
            self.seen["outage"] += 1
        elif luck < 0.4 and bidding:
            self.auction(worker)
        else:
            self.advance(worker)

    def auction(self, worker):
        rng = self.random
        if not (ticket := worker.bid(self.now, rng.randint(1, 120), rng.randint(1, 150))):
            self.seen["no bid"] += 1
            return
        letters = []
        if rng.random() < 0.6:
            letters += [(ticket.win_by, Notice(LOSS, ticket))] * (rng.random() < 0.5)
        else:
            told = rng.random() < 0.8
            letters += [(ticket.win_by, Notice(WIN, ticket))] * told
            if rng.random() < 0.9:
                bill = Notice(BILL, ticket, rng.choice([None, None, rng.randint(0, ticket.cost)]))
                self.owed[ticket.worker, ticket.serial] = bill
                letters.append((ticket.bill_by if told else ticket.win_by, bill))
        for due, notice in letters:
            self.post.append((rng.choice([due - 0.001, rng.uniform(self.now, due)]), notice))
            self.post += [(due + rng.uniform(-4, 30), notice)] * (rng.random() < 0.3)

    def deliver(self):
        for letter in [letter for letter in self.post if letter[0] <= self.now]:
            self.post.remove(letter)
            self.random.choice(self.workers).waiting.append(letter[1])

    def resend(self, notices):
        self.post += [(self.now + self.random.uniform(0, EXCHANGE.retry_seconds), each) for each in notices]

    def advance(self, worker):
        """One of a turn's three moments: it is sent, it commits, it is answered. Bids come between."""
        if worker not in self.turns:
            notices, worker.waiting = worker.waiting, []
            self.turns[worker] = worker.ledger.report(self.now, notices, full_round=True), None
            return
        report, reply = self.turns.pop(worker)
        if self.now < self.down_until:
            worker.ledger.failed()
            if report.notices:
                worker.ledger.refused_at = self.now
            self.resend(report.notices)
        elif reply is None:
            self.turns[worker] = report, self.store.turn(report)
            self.committed |= self.bills(report)
        else:
            self.acknowledged |= self.bills(report)
            worker.take_in(report, reply)

    def crash(self, worker):
        report, _ = self.turns.pop(worker, (None, None))
        self.resend(worker.waiting + (report.notices if report else []))
        self.workers[self.workers.index(worker)] = self.new_worker()
        self.seen["crash"] += 1

    def bills(self, report):
        return {(n.ticket.worker, n.ticket.serial): n for n in report.notices if n.kind == BILL}

    def check(self):
        books = balance(self.store, self.name)
        assert books["spend"] == sum(bill.cost for bill in self.committed.values())
        assert books["impressions"] == len(self.committed)
        assert books["spend"] + books["held"] <= self.BUDGET
        # Both promises, were every free nano bid now and every bill still to come to arrive.
        able = [each.lease for each in self.workers if self.now < each.ledger.bids_until]
        coming = [bill for key, bill in self.owed.items() if key not in self.committed]
        free = sum(max(lease.money - lease.held, 0) for lease in able)
        assert books["spend"] + sum(bill.cost for bill in coming) + free <= self.BUDGET
        spare = sum(max(lease.slack - lease.deficit, 0) for lease in able)
        at_risk = sum(max(self.HURDLE * bill.cost - bill.value, 0) for bill in coming)
        assert books["value"] - self.HURDLE * books["spend"] >= at_risk + spare


def test_promises_hold_through_crashes_outages_and_unreliable_notices(store):
    seen = Counter()
    for seed in range(3) if store.file else [3]:
        world = World(store, seed)
        for _ in range(2000):
            world.step()
            world.check()
        calm = world.now + 60
        while world.now < calm or world.post:
            world.now += 0.1
            world.step(bidding=False)
        books = balance(store, world.name)
        assert world.acknowledged.keys() == world.owed.keys()
        assert (books["spend"], books["held"]) == (sum(bill.cost for bill in world.owed.values()), 0)
        assert rows(store, schema.workers) == 3
        seen += world.seen + Counter(spent=books["spend"] > 0.9 * world.BUDGET)
    assert set(+seen) == {"crash", "outage", "no bid", "spent"}
