"""Seeded worlds: workers that crash, a store that fails, clocks that jump, and exchanges that misbehave."""

import random
from collections import Counter
from contextlib import closing

import pytest
from sqlalchemy import func, select

from bidwell.live.ledger.notices import Notice
from bidwell.live.store import schema
from bidwell.live.store.store import Store
from tests.live.stepping import BILL, EXCHANGE, LOSS, WIN, Bidding, balance, publish, rows

BUDGET = 6000
HURDLE = 1.5


def keeps_its_word(rng, ticket):
    """But barely. Returns what is owed, as a bill or None, and the notices with their longest delays."""
    if rng.random() < 0.6:
        return None, [(ticket.win_seconds, Notice(LOSS, ticket))] * (rng.random() < 0.5)
    told = rng.random() < 0.8
    letters = [(ticket.win_seconds, Notice(WIN, ticket))] * told
    if rng.random() < 0.1:
        return None, letters
    bill = Notice(BILL, ticket, rng.choice([None, None, rng.randint(0, ticket.cost_nanos)]))
    return bill, [*letters, (ticket.bill_seconds if told else ticket.win_seconds, bill)]


def never_bills(rng, ticket):
    if rng.random() < 0.5:
        return None, []
    return Notice(BILL, ticket), [(ticket.win_seconds, Notice(WIN, ticket))]


def bills_late(rng, ticket):
    bill = Notice(BILL, ticket)
    return (None, []) if rng.random() < 0.3 else (bill, [(3 * ticket.win_seconds, bill)])


def says_lost_first(rng, ticket):
    bill = Notice(BILL, ticket)
    return bill, [(0.01, Notice(LOSS, ticket)), (1.0, bill)]


def says_nothing(rng, ticket):
    return Notice(BILL, ticket), []


class World:
    def __init__(self, store, seed, exchange, crashes=True):
        self.store = store
        self.exchange = exchange
        self.crashes = crashes
        self.random = random.Random(seed)
        self.now = self.down_until = 0.0
        publish(store, BUDGET)
        self.workers = [self.new_worker() for _ in range(3)]
        self.turns = {}  # Under way, by worker: (report, reply).
        self.post = []  # Letters: (when to send, notice).
        self.owed, self.acknowledged, self.committed = {}, {}, {}
        self.seen = Counter()

    def new_worker(self):
        worker = Bidding(self.store, self.random.getrandbits(62), HURDLE)
        worker.offset = -self.now
        return worker

    def step(self, bidding=True):
        self.now += self.random.expovariate(20)
        worker = self.random.choice(self.workers)
        luck = self.random.random() if bidding else 1
        self.deliver()
        if luck < 0.002:
            self.crash(worker) if self.crashes else None
        elif luck < 0.003:
            self.down_until = self.now + self.random.uniform(1, 20)
            self.seen["outage"] += 1
        elif luck < 0.006:  # A real worker counts on a clock that cannot be set. Here even that one jumps.
            worker.offset += self.random.choice([3600, -3600, 40 * 86_400])
            self.seen["clock"] += 1
        elif luck < 0.4:
            self.auction(worker)
        else:
            self.advance(worker)

    def auction(self, worker):
        rng = self.random
        if not (ticket := worker.bid(self.now, rng.randint(1, 120), rng.randint(1, 150))):
            self.seen["no bid"] += 1
            return
        bill, letters = self.exchange(rng, ticket)
        if bill:
            self.owed[ticket.worker, ticket.serial] = bill
        for longest, notice in letters:
            self.post.append((self.now + rng.choice([longest - 0.001, rng.uniform(0, longest)]), notice))
            self.post += [(self.now + longest + rng.uniform(0, 30), notice)] * (rng.random() < 0.3)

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
            self.turns[worker] = worker.report(self.now, notices), None
            return
        report, reply = self.turns.pop(worker)
        if self.now < self.down_until:
            worker.ledger.failed()
            worker.ledger.refusals += len(report.notices)
            self.resend(report.notices)
        elif reply is None:
            self.turns[worker] = report, self.store.turn(report)
            self.committed |= self.bills(report)
        else:
            self.acknowledged |= self.bills(report)
            worker.take_in(self.now, report, reply)

    def crash(self, worker):
        report, _ = self.turns.pop(worker, (None, None))
        self.resend(worker.waiting + (report.notices if report else []))
        self.workers[self.workers.index(worker)] = self.new_worker()
        self.seen["crash"] += 1

    def calm_down(self):
        calm = self.now + 60
        while self.now < calm or self.post or any(worker.waiting for worker in self.workers):
            self.now += 0.1
            self.step(bidding=False)

    def bills(self, report):
        return {(n.ticket.worker, n.ticket.serial): n for n in report.notices if n.kind == BILL}

    def check(self):
        books = balance(self.store)
        assert books["spend"] == sum(bill.cost_nanos for bill in self.committed.values())
        assert books["impressions"] == len(self.committed)
        assert books["spend"] + books["held"] + books["unbilled"] <= BUDGET
        # Both promises, were every free nano bid now and every bill still to come to arrive.
        able = [each.lease for each in self.workers if each.can_bid(self.now)]
        coming = [bill for key, bill in self.owed.items() if key not in self.committed]
        free = sum(max(lease.money_nanos - lease.held_nanos, 0) for lease in able)
        assert books["spend"] + sum(bill.cost_nanos for bill in coming) + free <= BUDGET
        spare = sum(max(lease.slack_nanos - lease.deficit_nanos, 0) for lease in able)
        at_risk = sum(max(HURDLE * bill.cost_nanos - bill.value_nanos, 0) for bill in coming)
        assert books["value"] - HURDLE * books["spend"] >= at_risk + spare


def test_promises_hold_through_crashes_outages_wrong_clocks_and_unreliable_notices(store_url, tmp_path):
    seen = Counter()
    urls = [f"{store_url}{n}" for n in range(3)] if store_url.startswith("sqlite") else [store_url]
    for seed, url in enumerate(urls, 4):
        with closing(Store(url)) as store:
            world = World(store, seed, keeps_its_word)
            for _ in range(2000):
                world.step()
                world.check()
            world.calm_down()
            books = balance(store)
            assert world.acknowledged.keys() == world.owed.keys()
            assert (books["spend"], books["held"]) == (
                sum(bill.cost_nanos for bill in world.owed.values()),
                0,
            )
            assert rows(store, schema.workers) == 3
            with store.reading() as db:
                assert db.execute(select(func.sum(schema.bills.c.cost))).scalar() == books["spend"]
        seen += world.seen + Counter(spent=books["spend"] > 0.9 * BUDGET)
    assert set(+seen) == {"crash", "outage", "clock", "no bid", "spent"}


@pytest.mark.parametrize(
    ("exchange", "alert", "excess"),
    [
        (never_bills, "unbilled", 0),
        (bills_late, "late_wins", 0.02),
        (says_lost_first, "won_after_loss", 0),
        (says_nothing, "silent", 0.02),
    ],
)
def test_what_is_owed_stays_within_a_budget_that_binds(tmp_path, exchange, alert, excess):
    for seed in range(2):
        with closing(Store(f"sqlite:///{tmp_path}/{seed}.db")) as store:
            # A worker that dies forgets its silent bids: a restart is how their money is freed.
            world = World(store, seed, exchange, crashes=exchange is not says_nothing)
            for _ in range(3000):
                world.step()
            owed = sum(bill.cost_nanos for bill in world.owed.values())
            assert 0.9 * BUDGET < owed <= (1 + excess) * BUDGET
            assert alert in [each.kind for each, _ in store.alerts()]
