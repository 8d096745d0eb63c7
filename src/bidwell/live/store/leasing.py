"""Sharing out each account's money and ROI slack. For every account, in every turn:

    owed + Σ leases' money ≤ budget        k·owed + Σ leases' slack ≤ value won

where what is owed counts spend, unbilled wins and prices in doubt. A bill is booked at once, but
leaves its lease only when the owner has heard of it. Until then it counts twice, which errs on the
safe side.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Double, bindparam, cast, func, select

from bidwell.live.ledger.messages import Claim, Grant, Mail, Report
from bidwell.live.ledger.money import LARGEST_TOTAL, round_up
from bidwell.live.ledger.notices import Notice
from bidwell.live.ledger.tickets import Kind
from bidwell.live.store.accounts import read_accounts
from bidwell.live.store.booking import ONE_LEASE
from bidwell.live.store.database import grouped, put
from bidwell.live.store.schema import accounts, campaigns, inbox, leases, wins, workers

SLICE = 1 / 16  # Of a worker's part of the budget: what a crash ties up for a while.

_names: Any = bindparam("names", expanding=True)
_READ_BUDGETS = select(campaigns.c.id, campaigns.c.budget).where(campaigns.c.id.in_(_names))
_READ_LEASES = leases.select().where(leases.c.campaign.in_(_names))
_READ_FLIGHTS = (
    select(
        accounts.c.campaign,
        func.sum(cast(accounts.c.value - accounts.c.unbilled_deficit, Double)),
        func.sum(cast(accounts.c.spend + accounts.c.in_doubt, Double)),
    )
    .where(accounts.c.campaign.in_(_names))
    .group_by(accounts.c.campaign)
)
_DROP_LEASE = leases.delete().where(ONE_LEASE)


def grant_claims(db: Connection, report: Report, unread: Sequence[Mail]) -> list[Grant]:
    names = {"names": list({claim.campaign for claim in report.claims})}
    budgets = {row.id: row.budget for row in db.execute(_READ_BUDGETS, names)}
    flights = {name: (value, spend) for name, value, spend in db.execute(_READ_FLIGHTS, names)}
    periods = read_accounts(db, ((claim.campaign, claim.period) for claim in report.claims))
    stored = grouped((row.campaign, row._asdict()) for row in db.execute(_READ_LEASES, names))
    billed = Counter[tuple[str, str]]()
    for letter in unread:
        if isinstance(letter, Notice) and letter.kind == Kind.BILL:
            billed[letter.ticket.campaign, letter.ticket.period] += letter.ticket.cost_nanos

    grants = []
    changed = []
    dropped = []
    for claim in report.claims:
        account = periods[claim.campaign, claim.period]
        unspent = (
            budgets.get(claim.campaign, 0) - account["spend"] - account["unbilled"] - account["in_doubt"]
        )
        value, spend = flights.get(claim.campaign, (0, 0))
        own = claim.period, report.worker
        others = [lease for lease in stored[claim.campaign] if (lease["period"], lease["worker"]) != own]
        grant = _grant(claim, unspent, int(value) - round_up(claim.hurdle * spend), others)
        grants.append(grant)
        row = _lease_row(claim, grant, report.worker, billed[claim.campaign, claim.period])
        if grant.money_change_nanos > 0 and grant.free_nanos > 0:
            assert (
                row["money"] + sum(each["money"] for each in others if each["period"] == claim.period)
                <= unspent
            )
        if claim.need_nanos is None and not claim.held_nanos:
            dropped.append(
                {"of_campaign": claim.campaign, "of_period": claim.period, "of_worker": report.worker}
            )
        elif row not in stored[claim.campaign]:
            changed.append(row)
    put(db, leases, changed)
    if dropped:
        db.execute(_DROP_LEASE, dropped)
    return grants


def _grant(claim: Claim, unspent_nanos: int, earned_nanos: int, others: list[dict[str, Any]]) -> Grant:
    """Money belongs to one period, and slack to the whole flight."""
    same_period = [lease for lease in others if lease["period"] == claim.period]
    unleased = unspent_nanos - claim.held_nanos - sum(lease["money"] for lease in same_period)
    unheld = unspent_nanos - claim.held_nanos - sum(lease["held"] + lease["silent"] for lease in same_period)
    slack = min(earned_nanos, LARGEST_TOTAL) - claim.deficit_nanos - sum(lease["slack"] for lease in others)
    bidders = 1 + sum(lease["traffic"] > 0 for lease in same_period)
    share = (claim.traffic + 1) / (claim.traffic + 1 + sum(lease["traffic"] for lease in same_period))
    wished_money = wished_slack = 0.0
    if claim.need_nanos is not None:
        wished_money = min(max(claim.need_nanos, unheld * SLICE / bidders), unheld * share)
        wished_slack = slack * share if claim.hurdle else 0.0
    # Either may be negative, after a tighter limit or a late bill. Then released holds are not reused.
    free = min(unleased, int(max(wished_money, 0)))
    spare = min(slack, int(max(wished_slack, 0)))
    return Grant(
        money_change_nanos=claim.held_nanos + free - claim.money_nanos,
        slack_change_nanos=claim.deficit_nanos + spare - claim.slack_nanos,
        free_nanos=free,
        unspent_nanos=unspent_nanos,
        share=share,
    )


def _lease_row(claim: Claim, grant: Grant, worker: int, billed_nanos: int) -> dict[str, Any]:
    """The worker bids on while this commits, so a cut is recorded only once it has claimed less."""
    return {
        "campaign": claim.campaign,
        "period": claim.period,
        "worker": worker,
        "money": max(claim.money_nanos + max(grant.money_change_nanos, 0), claim.held_nanos),
        "held": max(claim.held_nanos - claim.silent_nanos - billed_nanos, 0),
        "silent": claim.silent_nanos,
        "slack": max(claim.slack_nanos + max(grant.slack_change_nanos, 0), claim.deficit_nanos),
        "traffic": 0 if claim.need_nanos is None else round(claim.traffic) + 1,
    }


def reclaim(db: Connection, worker: int) -> None:
    """Cut the leases of a worker whose bids can no longer win to the wins that await a bill."""
    owed = db.execute(
        select(wins.c.campaign, wins.c.period, func.sum(wins.c.cost), func.sum(wins.c.deficit))
        .where(wins.c.worker == worker)
        .group_by(wins.c.campaign, wins.c.period)
    )
    rows = [
        {"campaign": campaign, "period": period, "worker": worker, "traffic": 0.0}
        | {"money": int(cost), "held": int(cost), "silent": 0, "slack": int(deficit)}
        for campaign, period, cost, deficit in owed
    ]
    db.execute(leases.delete().where(leases.c.worker == worker))
    put(db, leases, rows)
    if not rows:
        db.execute(inbox.delete().where(inbox.c.worker == worker))
        db.execute(workers.delete().where(workers.c.id == worker))
