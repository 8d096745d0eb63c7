"""Sharing out each account's money and ROI slack. For every account, in every turn:

spend + Σ leases' money ≤ budget        k·spend + Σ leases' slack ≤ value won

A bill is booked at once, but leaves its lease only when the owner has heard of it. Until then it
counts twice, which errs on the safe side.
"""

from typing import Any

from sqlalchemy import Connection, Double, bindparam, cast, func, select

from bidwell.live.ledger.messages import Claim, Grant, Report
from bidwell.live.ledger.money import LARGEST_TOTAL, round_up
from bidwell.live.ledger.notices import Notice
from bidwell.live.ledger.tickets import Kind
from bidwell.live.store.booking import ONE_LEASE, grouped, read_accounts
from bidwell.live.store.database import put
from bidwell.live.store.schema import accounts, campaigns, inbox, leases, wins, workers

SLICE = 1 / 16  # Of a worker's part of the budget: what a crash ties up for a while.

_names: Any = bindparam("names", expanding=True)
_READ_BUDGETS = select(campaigns.c.id, campaigns.c.budget).where(campaigns.c.id.in_(_names))
_READ_LEASES = leases.select().where(leases.c.campaign.in_(_names))
_READ_FLIGHTS = (
    select(accounts.c.campaign, *(func.sum(cast(accounts.c[name], Double)) for name in ("value", "spend")))
    .where(accounts.c.campaign.in_(_names))
    .group_by(accounts.c.campaign)
)
_DROP_LEASE = leases.delete().where(ONE_LEASE)
_LEASE_COLUMNS = leases.c.keys()


def grant_claims(db: Connection, report: Report, unread: list[Notice]) -> list[Grant]:
    names = {"names": list({claim.campaign for claim in report.claims})}
    budgets = {row.id: row.budget for row in db.execute(_READ_BUDGETS, names)}
    flights = {name: (value, spend) for name, value, spend in db.execute(_READ_FLIGHTS, names)}
    periods = read_accounts(db, {(claim.campaign, claim.period) for claim in report.claims})
    stored = grouped((row.campaign, row) for row in db.execute(_READ_LEASES, names))
    bills = (notice.ticket for notice in unread if notice.kind == Kind.BILL)
    billed = grouped(((ticket.campaign, ticket.period), ticket.cost) for ticket in bills)

    grants, changed, dropped = [], [], []
    for claim in report.claims:
        key = claim.campaign, claim.period, report.worker
        others = [lease for lease in stored[claim.campaign] if lease[:3] != key]
        unspent = budgets.get(claim.campaign, 0) - periods[claim.campaign, claim.period]["spend"]
        value, spend = flights.get(claim.campaign, (0, 0))
        grants.append(grant := _grant(claim, unspent, int(value) - round_up(claim.hurdle * spend), others))
        # The worker bids on while this commits, so a cut is recorded only once it has claimed less.
        money = max(claim.money + max(grant.money, 0), claim.held)
        slack = max(claim.slack + max(grant.slack, 0), claim.deficit)
        held = max(claim.held - sum(billed[claim.campaign, claim.period]), 0)
        row = (*key, money, held, slack, 0 if claim.need is None else round(claim.traffic) + 1)
        if claim.need is None and not claim.held:
            dropped.append(dict(zip(("name", "day", "owner"), key, strict=True)))
        elif row not in stored[claim.campaign]:
            changed.append(dict(zip(_LEASE_COLUMNS, row, strict=True)))
    put(db, leases, changed)
    if dropped:
        db.execute(_DROP_LEASE, dropped)
    return grants


def _grant(claim: Claim, unspent: int, earned: int, others: list[Any]) -> Grant:
    """Money belongs to one period, and slack to the whole flight."""
    money, slack, unheld = (
        unspent - claim.held,
        min(earned, LARGEST_TOTAL) - claim.deficit,
        unspent - claim.held,
    )
    traffic, bidders = claim.traffic + 1, 1
    for lease in others:
        slack -= lease.slack
        if lease.period == claim.period:
            money, unheld = money - lease.money, unheld - lease.held
            traffic, bidders = traffic + lease.traffic, bidders + (lease.traffic > 0)
    share = (claim.traffic + 1) / traffic
    wished_money = wished_slack = 0.0
    if claim.need is not None:
        wished_money = min(max(claim.need, unheld * SLICE / bidders), unheld * share)
        wished_slack = slack * share if claim.hurdle else 0.0
    # Either may be negative, after a tighter limit or a late bill. Then released holds are not reused.
    free, spare = min(money, int(max(wished_money, 0))), min(slack, int(max(wished_slack, 0)))
    return Grant(claim.held + free - claim.money, claim.deficit + spare - claim.slack, free, unspent, share)


def reclaim(db: Connection, worker: int) -> None:
    """Cut the leases of a worker whose bids can no longer win to the wins that await a bill."""
    owed = db.execute(
        select(wins.c.campaign, wins.c.period, func.sum(wins.c.cost), func.sum(wins.c.deficit))
        .where(wins.c.worker == worker)
        .group_by(wins.c.campaign, wins.c.period)
    )
    rows = [
        {"campaign": campaign, "period": period, "worker": worker, "traffic": 0.0}
        | {"money": int(cost), "held": int(cost), "slack": int(deficit)}
        for campaign, period, cost, deficit in owed
    ]
    db.execute(leases.delete().where(leases.c.worker == worker))
    put(db, leases, rows)
    if not rows:
        db.execute(inbox.delete().where(inbox.c.worker == worker))
        db.execute(workers.delete().where(workers.c.id == worker))
