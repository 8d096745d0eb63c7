"""Sharing out money and ROI slack. For every budget and every floor, in every turn:

    owed + Σ leases' money ≤ budget        k·owed + Σ leases' slack ≤ value won

where what is owed counts spend, unbilled wins and prices in doubt, and the sums are over all leases that
count against that limit. So a bid needs only its one lease, however many limits apply. Its deficit is
reckoned at the highest of their hurdles, which covers the others.

A bill is booked at once, but leaves its lease only when the owner has heard of it. Until then it counts
twice, which errs on the safe side.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from msgspec.structs import asdict
from sqlalchemy import Connection, and_, bindparam, case, func, select

from bidwell.live.ledger.messages import Claim, Grant, Message, Report
from bidwell.live.ledger.notices import Notice
from bidwell.live.ledger.scopes import EVER, AccountKey, Scope, shared_owner
from bidwell.live.ledger.tickets import Kind
from bidwell.live.ledger.timeouts import FIRST_PROBE_SHARE
from bidwell.live.store.budgets import Budgets
from bidwell.live.store.database import put
from bidwell.live.store.schema import SCOPE, inbox, leases, wins, workers

SLICE = 1 / 16  # Of a lease's part of the budget: what a crash ties up for a while.
AMOUNTS = ("money", "held", "silent", "slack", "traffic")
Row = Mapping[Any, Any]

_names: Any = bindparam("names", expanding=True)
_READ_LEASES = leases.select().where(leases.c.campaign.in_(_names))
_READ_SHARED = (
    select(
        *leases.c["shared", "period", "worker"],
        *(func.sum(leases.c[name]).label(name) for name in AMOUNTS),
        func.sum(case((leases.c.traffic > 0, 1), else_=0)).label("bidders"),
    )
    .where(leases.c.shared.in_(_names))
    .group_by(*leases.c["shared", "period", "worker"])
)
_one_lease = and_(*(leases.c[name] == bindparam(f"of_{name}") for name in (*SCOPE, "worker")))
_DROP_LEASE = leases.delete().where(_one_lease)
_freed = bindparam("freed", type_=leases.c.held.type)
_SHOW_RELEASE = (
    leases.update()
    .where(_one_lease)
    .values(held=case((leases.c.held > _freed, leases.c.held - _freed), else_=0))
)


@dataclass(slots=True)
class Drawn:
    """What the leases that count against one account add up to."""

    money: int = 0
    held: int = 0
    silent: int = 0
    slack: int = 0
    traffic: int = 0
    own_traffic: int = 0  # That of the worker whose turn it is.
    bidders: int = 0


class Leases:
    """All those that share an owner with some scopes."""

    def __init__(self, db: Connection, scopes: Sequence[Scope], worker: int = 0) -> None:
        self._worker = worker
        self.drawn: dict[AccountKey, Drawn] = defaultdict(Drawn)
        self.own: dict[Scope, Row] = {}
        for row in db.execute(_READ_LEASES, {"names": list({each.campaign for each in scopes})}).mappings():
            self.count(row, Scope(row["campaign"], row["period"], arm=row["arm"]).accounts)
            if row["worker"] == worker:
                self.own[scope_of(row)] = row
        if groups := list({scope.shared for scope in scopes} - {""}):
            for row in db.execute(_READ_SHARED, {"names": groups}).mappings():
                self.count(row, [(shared_owner(row["shared"]), period) for period in {row["period"], EVER}])

    def count(self, row: Row, accounts: Iterable[AccountKey], sign: int = 1) -> None:
        """`row` is a lease, or a sum of some."""
        money, held, silent, slack, traffic = (sign * int(row[name]) for name in AMOUNTS)
        for key in accounts:
            drawn = self.drawn[key]
            drawn.money += money
            drawn.held += held
            drawn.silent += silent
            drawn.slack += slack
            drawn.traffic += traffic
            drawn.own_traffic += traffic if row["worker"] == self._worker else 0
            drawn.bidders += sign * int(row.get("bidders", traffic != 0))


def scope_of(row: Row) -> Scope:
    return Scope(*(row[name] for name in SCOPE))


def grant_claims(db: Connection, report: Report, unread: Sequence[Message]) -> list[Grant]:
    scopes = [claim.scope for claim in report.claims]
    budgets = Budgets(db, scopes, report.calendar_time)
    budgets.launch(claim.scope for claim in report.claims if claim.need_nanos is not None)
    stored = Leases(db, scopes, report.worker)
    billed = Counter[Scope]()
    for message in unread:
        if isinstance(message, Notice) and message.kind == Kind.BILL:
            billed[message.ticket.scope] += message.ticket.cost_nanos

    grants, changed, dropped = [], [], []
    for claim in report.claims:
        scope, accounts = claim.scope, claim.scope.accounts
        if before := stored.own.get(scope):
            stored.count(before, accounts, sign=-1)
        grants.append(_grant(claim, budgets, stored.drawn))
        if claim.need_nanos is None and not claim.held_nanos:
            dropped.append(_key_of(scope, report.worker))
            continue
        row = _lease_row(claim, grants[-1], report.worker, billed[scope])
        stored.count(row, accounts)
        if row != before:
            changed.append(row)
    put(db, leases, changed)
    if dropped:
        db.execute(_DROP_LEASE, dropped)
    return grants


def _grant(claim: Claim, budgets: Budgets, others: Mapping[AccountKey, Drawn]) -> Grant:
    """The least that any of its limits gives. `others` leaves out this lease."""
    scope = claim.scope
    unspent = budgets.unspent(scope) or {(scope.campaign, EVER): 0}
    free = min(_free_money(claim, nanos, others[key]) for key, nanos in unspent.items())
    spare = min(
        (_spare_slack(claim, nanos, others[key]) for key, nanos in budgets.slack(scope).items()), default=0
    )

    def pace(owner: str, limits: Iterable[int]) -> int:
        drawn, own = others[owner, EVER], claim.traffic + 1
        return int(max(min(limits, default=0), 0) * (drawn.own_traffic + own) / (drawn.traffic + own))

    group = shared_owner(scope.shared)
    own_limits = [nanos for (owner, _), nanos in unspent.items() if owner != group]
    shared_limits = [nanos for (owner, _), nanos in unspent.items() if owner == group]
    return Grant(
        money_change_nanos=claim.held_nanos + free - claim.money_nanos,
        slack_change_nanos=claim.deficit_nanos + spare - claim.slack_nanos,
        free_nanos=free,
        hurdle=max(budgets.of(owner).hurdle for owner in scope.owners),
        unspent_nanos=min(unspent.values()),
        pace_nanos=pace(scope.owners[0], own_limits or shared_limits),
        shared_pace_nanos=pace(group, shared_limits),
    )


# These two may be negative, after a tighter limit or a late bill. Then released holds are not reused.
def _free_money(claim: Claim, unspent_nanos: int, others: Drawn) -> int:
    unleased = unspent_nanos - claim.held_nanos - others.money
    if claim.need_nanos is None:
        return min(unleased, 0)
    unheld = unspent_nanos - claim.held_nanos - others.held - others.silent
    wished = min(max(claim.need_nanos, unheld * SLICE / (others.bidders + 1)), unheld * _share(claim, others))
    return min(unleased, int(max(wished, 0)))


def _spare_slack(claim: Claim, earned_nanos: int, others: Drawn) -> int:
    unleased = earned_nanos - claim.deficit_nanos - others.slack
    wished = 0 if claim.need_nanos is None else unleased * _share(claim, others)
    return min(unleased, int(max(wished, 0)))


def _share(claim: Claim, others: Drawn) -> float:
    return (claim.traffic + 1) / (claim.traffic + 1 + others.traffic)


def _lease_row(claim: Claim, grant: Grant, worker: int, billed_nanos: int) -> dict[str, Any]:
    """The worker bids on while this commits, so a cut is recorded only once it has claimed less."""
    return asdict(claim.scope) | {
        "worker": worker,
        "money": max(claim.money_nanos + max(grant.money_change_nanos, 0), claim.held_nanos),
        "held": max(claim.held_nanos - claim.silent_nanos - billed_nanos, 0),
        "silent": claim.silent_nanos,
        "slack": max(claim.slack_nanos + max(grant.slack_change_nanos, 0), claim.deficit_nanos),
        "traffic": 0 if claim.need_nanos is None else round(claim.traffic) + 1,
    }


def _key_of(scope: Scope, worker: int) -> dict[str, Any]:
    return {f"of_{name}": part for name, part in asdict(scope).items()} | {"of_worker": worker}


def show_releases(db: Connection, freed: Counter[tuple[Scope, int]]) -> None:
    """Keep the holds that `status` shows current, by scope and worker, until their owners report again."""
    if freed:
        db.execute(_SHOW_RELEASE, [_key_of(*lease) | {"freed": nanos} for lease, nanos in freed.items()])


def retire(db: Connection, worker: int) -> None:
    """Of a worker that has just died. A probe of its silent money is freed, for its successor to win with."""
    probe = leases.c.silent // round(1 / FIRST_PROBE_SHARE)
    changes = {"traffic": 0.0, "money": leases.c.money - probe, "silent": leases.c.silent - probe}
    db.execute(leases.update().where(leases.c.worker == worker).values(changes))


def reclaim(db: Connection, worker: int, *, is_silent: bool, had_holds: bool) -> None:
    """Cut the leases of a worker whose bids can no longer win to the wins that await a bill.

    If an exchange is silent, all else that it may have bid is kept as silent money, less a probe.
    """
    scope = wins.c[tuple(SCOPE)]
    owed = db.execute(
        select(*scope, func.sum(wins.c.cost), func.sum(wins.c.deficit))
        .where(wins.c.worker == worker)
        .group_by(*scope)
    )
    kept: dict[Scope, Counter[str]] = defaultdict(Counter)
    for *parts, cost, deficit in owed:
        kept[Scope(*parts)].update(held=int(cost), slack=int(deficit))
    own = leases.c.worker == worker
    stored = {scope_of(row): dict(row) for row in db.execute(leases.select().where(own)).mappings()}
    for lease in stored.values() if is_silent else ():
        amounts = kept[scope_of(lease)]
        timed_out = max(lease["money"] - lease["silent"] - amounts["held"], 0) if had_holds else 0
        amounts["silent"] = lease["silent"] + timed_out - int(FIRST_PROBE_SHARE * timed_out)
        amounts["slack"] = max(amounts["slack"], lease["slack"])
    rows = {
        scope: asdict(scope)
        | {name: amounts[name] for name in AMOUNTS}
        | {"worker": worker, "money": amounts["held"] + amounts["silent"]}
        for scope, amounts in kept.items()
    }
    if rows != stored:  # A silent exchange may keep them as they are for days.
        db.execute(leases.delete().where(own))
        put(db, leases, list(rows.values()))
    if not rows:
        db.execute(inbox.delete().where(inbox.c.worker == worker))
        db.execute(workers.delete().where(workers.c.id == worker))
    elif had_holds:
        db.execute(workers.update().where(workers.c.id == worker).values(holds_until=workers.c.bids_until))
