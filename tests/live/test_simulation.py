"""Seeded worlds: workers that crash, a store that fails, clocks that jump, and exchanges that misbehave."""

import random
from collections import Counter, defaultdict
from contextlib import closing

import msgspec
import pytest
from sqlalchemy import func, select

from benchmarks.served import campaign
from bidwell.live.ledger.notices import Notice
from bidwell.live.ledger.scopes import EVER, Scope, is_campaign, shared_owner
from bidwell.live.settings import CampaignSettings, SharedSettings
from bidwell.live.store import schema
from bidwell.live.store.accounts import read_accounts
from bidwell.live.store.store import Store
from tests.live.stepping import BILL, EXCHANGE, LOSS, MIDNIGHT, WIN, Bidding, balance, rows

BUDGET = 6000
DAY_SECONDS = 90  # Of the world's own time.
ALONE = {"c": {"budget": BUDGET, "min_roi": 1.5, "end": "2099-01-01"}}
# Amounts are in nanos. Every one of these limits binds at some time.
SEVERAL = {
    "a": {"budget": 450, "daily_budget": 250, "shared": "group"},
    "b": {"daily_budget": 300, "min_roi": 2.0, "shared": "group"},
    "c": {"min_roi": 1.2, "shared": "group"},
    "d": {"budget": 1500, "min_roi": 1.5, "end": "2099-01-01", "trial": {"control": "pid"}},
    shared_owner("group"): {"budget": 2500, "daily_budget": 1200, "min_roi": 1.5},
}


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


def in_money(order):
    return {key: value / 1e9 if key.endswith("budget") else value for key, value in order.items()}


class World:
    def __init__(self, store, seed, exchange, orders=ALONE):
        self.store = store
        self.exchange = exchange
        self.orders = orders
        self.random = random.Random(seed)
        self.now = self.down_until = 0.0
        self.campaigns = [
            msgspec.convert(
                campaign(name, **{"budget": None, "end": None} | in_money(order)), CampaignSettings
            )
            for name, order in orders.items()
            if is_campaign(name)
        ]
        group = orders.get(shared_owner("group"))
        groups = [msgspec.convert(in_money(group) | {"id": "group"}, SharedSettings)] if group else []
        store.publish(self.campaigns, groups)
        self.workers = [self.new_worker() for _ in range(3)]
        self.turns = {}  # Under way, by worker: (report, reply).
        self.post = []  # Letters: (when to send, notice).
        self.owed, self.acknowledged, self.committed = {}, {}, {}
        self.seen = Counter()
        self.bound = set()  # The limits that spend and holds have all but filled.
        self.books, self.read_at = {}, None  # The accounts, and the count of bills when they were read.

    def new_worker(self):
        worker = Bidding(self.store, self.random.getrandbits(62))
        worker.offset = -self.now
        worker.ledger.give_up(worker.lease)
        worker.leases = {}
        self.keep_time(worker)
        return worker

    def keep_time(self, worker):
        """Each worker comes to a new day at its own moment."""
        worker.calendar_time = MIDNIGHT + self.now // DAY_SECONDS * 86_400
        for each in self.campaigns:
            for arm in each.trial.arms if each.trial else [""]:
                scope = Scope(each.id, each.day(worker.calendar_time), each.shared or "", arm)
                if (old := worker.leases.get((each.id, arm))) is None or old.scope != scope:
                    worker.leases[each.id, arm] = worker.ledger.succeed(old, scope)

    def step(self, bidding=True):
        self.now += self.random.expovariate(20)
        worker = self.random.choice(self.workers)
        luck = self.random.random() if bidding else 1
        self.deliver()
        if luck < 0.002:
            self.crash(worker)
        elif luck < 0.003:
            self.down_until = self.now + self.random.uniform(1, 20)
            self.seen["outage"] += 1
        elif luck < 0.006:  # A real worker counts on a clock that cannot be set. Here even that one jumps.
            worker.offset += self.random.choice([3600, -3600, 40 * 86_400])
            self.seen["clock"] += 1
        elif luck < 0.4:
            self.keep_time(worker)
            for lease in worker.leases.values():
                worker.lease = lease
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

    def limits(self):
        """Each budget so far, by its account."""
        days = [self.campaigns[0].day(MIDNIGHT + n * 86_400) for n in range(int(self.now // DAY_SECONDS) + 1)]
        for owner, order in self.orders.items():
            if "budget" in order:
                yield (owner, EVER), order["budget"]
            for day in days if "daily_budget" in order else ():
                yield (owner, day), order["daily_budget"]

    def check(self):
        """Both promises, were every free nano bid now and every bill still to come to arrive."""
        accounts = [*dict(self.limits()), *((owner, EVER) for owner in self.orders)]
        if len(self.committed) != self.read_at or len(set(accounts)) != len(self.books):
            with self.store.reading() as db:
                self.books, self.read_at = read_accounts(db, accounts), len(self.committed)
        books = self.books
        booked, coming, free = defaultdict(list), defaultdict(list), defaultdict(list)
        for key, bill in self.owed.items():
            for account in bill.ticket.scope.accounts:
                (booked if key in self.committed else coming)[account].append(bill)
        for worker in (each for each in self.workers if each.can_bid(self.now)):
            for lease in worker.leases.values():
                for account in lease.scope.accounts:
                    free[account].append(lease)
        for account, totals in books.items():
            assert totals["spend"] == sum(bill.cost_nanos for bill in booked[account])
            assert totals["impressions"] == len(booked[account])
        for account, budget in self.limits():
            at_most = sum(bill.cost_nanos for bill in coming[account])
            at_most += sum(max(lease.money_nanos - lease.held_nanos, 0) for lease in free[account])
            assert books[account]["spend"] + at_most <= budget
            held = sum(lease.held_nanos for lease in free[account])
            if held < books[account]["spend"] > 0.95 * budget - held:
                self.bound.add((account[0], "daily_budget" if account[1] else "budget"))
        for owner, order in self.orders.items():
            if hurdle := order.get("min_roi"):
                account = owner, EVER
                at_risk = sum(max(hurdle * bill.cost_nanos - bill.value_nanos, 0) for bill in coming[account])
                at_risk += sum(max(lease.slack_nanos - lease.deficit_nanos, 0) for lease in free[account])
                assert books[account]["value"] - hurdle * books[account]["spend"] >= at_risk - 1e-9


@pytest.mark.parametrize(("orders", "steps"), [(ALONE, 2000), (SEVERAL, 5400)], ids=["alone", "several"])
def test_promises_hold_through_crashes_outages_wrong_clocks_and_unreliable_notices(store_url, orders, steps):
    worlds = 3 if store_url.startswith("sqlite") and orders is ALONE else 1
    seen, bound = Counter(), set()
    for seed, url in enumerate([store_url + "x" * n for n in range(worlds)], 4):
        with closing(Store(url)) as store:
            world = World(store, seed, keeps_its_word, orders)
            for _ in range(steps):
                world.step()
                world.check()
            world.calm_down()
            world.read_at = None
            world.check()
            assert world.acknowledged.keys() == world.owed.keys()
            assert all(balance(store, owner)["held"] == 0 for owner in orders)
            assert rows(store, schema.workers) == 3
            with store.reading() as db:
                recorded = db.execute(select(func.sum(schema.bills.c.cost))).scalar()
            assert recorded == sum(bill.cost_nanos for bill in world.owed.values())
        seen += world.seen
        bound |= world.bound
    assert set(seen) == {"crash", "outage", "clock", "no bid"}
    assert bound == {(owner, key) for owner in orders for key in orders[owner] if key.endswith("budget")}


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
            world = World(store, seed, exchange)
            for _ in range(3000):
                world.step()
            owed = sum(bill.cost_nanos for bill in world.owed.values())
            assert owed <= (1 + excess) * BUDGET
            assert max(owed, balance(store)["silent"]) > 0.9 * BUDGET, "the budget binds"
            assert alert in [each.kind for each, _ in store.alerts()]
