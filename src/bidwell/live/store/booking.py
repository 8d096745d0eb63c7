"""Booking a batch of notices, each one once, and passing them on to the workers that bid."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

import msgspec
from sqlalchemy import Connection, and_, bindparam, case

from bidwell.live.ledger.messages import Report
from bidwell.live.ledger.money import LARGEST_TOTAL
from bidwell.live.ledger.notices import Notice
from bidwell.live.ledger.tickets import Kind
from bidwell.live.store.database import put
from bidwell.live.store.schema import TOTALS, accounts, inbox, leases, marks, wins

BLOCK = 4096  # Bids in one row of marks. Each has a byte, with a bit for each kind of notice seen.
WON, BILLED, LOST = 1 << Kind.WIN, 1 << Kind.BILL, 1 << Kind.LOSS
# Marks are kept this long after a bill was due. An older notice cannot be told from a repeat.
MEMORY_SECONDS = 35 * 86_400.0

_READ_MARKS = marks.select().where(
    marks.c.worker == bindparam("worker"), marks.c.block.in_(bindparam("blocks", expanding=True))
)
_READ_ACCOUNTS = accounts.select().where(
    accounts.c.period == bindparam("period"), accounts.c.campaign.in_(bindparam("campaigns", expanding=True))
)
_DROP_WIN = wins.delete().where(wins.c.worker == bindparam("owner"), wins.c.serial == bindparam("bid"))
_freed = bindparam("freed", type_=leases.c.held.type)
ONE_LEASE = and_(
    leases.c.campaign == bindparam("name"),
    leases.c.period == bindparam("day"),
    leases.c.worker == bindparam("owner"),
)
_SHOW_RELEASE = (
    leases.update()
    .where(ONE_LEASE)
    .values(held=case((leases.c.held > _freed, leases.c.held - _freed), else_=0))
)


def book(db: Connection, report: Report, turn: int, known_workers: set[int]) -> list[Notice]:
    """Returns what it has put in the reporting worker's own inbox."""
    fresh = _mark(db, report.notices)
    _add_to_accounts(db, fresh, report.now)
    _track_holds(db, fresh)
    mail = defaultdict(list)
    for notice, seen in fresh:
        if notice.kind == Kind.CONVERSION:  # Its bidder may be long gone, and any other can learn from it.
            mail[report.worker].append(notice)
        elif notice.ticket.worker in known_workers and not seen & BILLED:
            mail[notice.ticket.worker].append(notice)
    encode = msgspec.msgpack.encode
    put(db, inbox, [{"worker": to, "turn": turn, "notices": encode(batch)} for to, batch in mail.items()])
    return mail[report.worker]


def read_accounts(db: Connection, keys: set[tuple[str, str]]) -> dict[tuple[str, str], dict[str, Any]]:
    """Accounts by campaign and period. One with no bills yet is all zeros."""
    found = {key: {"campaign": key[0], "period": key[1]} | dict.fromkeys(TOTALS, 0) for key in keys}
    for period, campaigns in grouped((period, campaign) for campaign, period in keys).items():
        for row in db.execute(_READ_ACCOUNTS, {"period": period, "campaigns": campaigns}):
            found[row.campaign, period] = row._asdict()
    return found


def _mark(db: Connection, notices: list[Notice]) -> list[tuple[Notice, int]]:
    """The notices that are not repeats, each with the kinds that its bid had before."""
    keys = {(notice.ticket.worker, notice.ticket.serial // BLOCK) for notice in notices}
    blocks, due = {key: bytearray(BLOCK) for key in keys}, dict.fromkeys(keys, 0.0)
    for worker, numbers in grouped(keys).items():
        for row in db.execute(_READ_MARKS, {"worker": worker, "blocks": numbers}):
            blocks[worker, row.block][:], due[worker, row.block] = zlib.decompress(row.kinds), row.bill_by
    fresh = []
    for notice in notices:
        number, place = divmod(notice.ticket.serial, BLOCK)
        key, bit = (notice.ticket.worker, number), 1 << notice.kind
        if not (seen := blocks[key][place]) & bit:
            blocks[key][place] |= bit
            due[key] = max(due[key], notice.ticket.bill_by)
            fresh.append((notice, seen))
    rows = [
        {"worker": key[0], "block": key[1], "bill_by": due[key], "kinds": zlib.compress(kinds, 1)}
        for key, kinds in blocks.items()
    ]
    put(db, marks, rows)
    return fresh


def _add_to_accounts(db: Connection, fresh: list[tuple[Notice, int]], now: float) -> None:
    booked = [(notice, seen) for notice, seen in fresh if notice.kind in (Kind.BILL, Kind.CONVERSION)]
    totals = read_accounts(db, {(notice.ticket.campaign, notice.ticket.period) for notice, _ in booked})
    for notice, seen in booked:
        ticket = notice.ticket
        account = totals[ticket.campaign, ticket.period]
        if notice.kind == Kind.CONVERSION:
            account["conversions"] += 1
            account["revenue"] = min(account["revenue"] + (notice.revenue or 0), LARGEST_TOTAL)
            continue
        account["impressions"] += 1
        account["spend"] += notice.cost
        account["value"] = min(account["value"] + notice.value, LARGEST_TOTAL)
        account["estimated"] += notice.paid is None
        if now > ticket.bill_by or (not seen & WON and (seen & LOST or now > ticket.win_by)):
            account["late"] += notice.cost
    put(db, accounts, list(totals.values()))


def _track_holds(db: Connection, fresh: list[tuple[Notice, int]]) -> None:
    """List the wins that await a bill, should their worker die; and keep the holds on show current."""
    waiting, billed, freed = {}, [], Counter[tuple[str, str, int]]()
    for notice, seen in fresh:
        ticket = notice.ticket
        key = ticket.worker, ticket.serial
        if notice.kind == Kind.WIN and not seen & BILLED:
            waiting[key] = {name: getattr(ticket, name) for name in wins.c.keys()}  # noqa: SIM118
        elif notice.kind == Kind.BILL:
            if seen & WON and not waiting.pop(key, None):
                billed.append({"owner": ticket.worker, "bid": ticket.serial})
            if seen & WON or not seen & LOST:
                freed[ticket.campaign, ticket.period, ticket.worker] += ticket.cost
        elif notice.kind == Kind.LOSS and not seen & (WON | BILLED):
            freed[ticket.campaign, ticket.period, ticket.worker] += ticket.cost
    put(db, wins, list(waiting.values()))
    if billed:
        db.execute(_DROP_WIN, billed)
    if freed:
        rows = [
            {"name": key[0], "day": key[1], "owner": key[2], "freed": cost} for key, cost in freed.items()
        ]
        db.execute(_SHOW_RELEASE, rows)


def grouped(pairs: Iterable[tuple[Any, Any]]) -> dict[Any, list[Any]]:
    groups = defaultdict(list)
    for key, member in pairs:
        groups[key].append(member)
    return groups
