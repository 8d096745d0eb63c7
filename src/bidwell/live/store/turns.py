"""One turn: a worker's notices, claims and heartbeat, in a single transaction.

Holds expire by the *horizon*, not by the clock. It is the earliest time through which every worker
has committed its notices. After a worker falls silent or refuses a notice, it stands still until
the exchange has had time to send again.
"""

from typing import Any

import msgspec
from sqlalchemy import Connection, bindparam, select

from bidwell.live.ledger.messages import Reply, Report
from bidwell.live.ledger.notices import Notice
from bidwell.live.store.booking import MEMORY_SECONDS, book
from bidwell.live.store.database import put
from bidwell.live.store.leasing import grant_claims, reclaim
from bidwell.live.store.schema import inbox, leases, ledger, marks, wins, workers

SWEEP_SECONDS = 60.0

_READ_LEDGER = select(ledger.c.turn, ledger.c.horizon, ledger.c.paused_until)
_WRITE_LEDGER = ledger.update()
_READ_WORKERS = workers.select()
_own_mail = inbox.c.worker == bindparam("owner")
_DROP_READ = inbox.delete().where(_own_mail, inbox.c.turn <= bindparam("read"))
_READ_INBOX = select(inbox.c.notices).where(_own_mail).order_by(inbox.c.turn)
_decode_notices = msgspec.msgpack.Decoder(list[Notice]).decode


def take_turn(db: Connection, report: Report) -> Reply:
    last = db.execute(_READ_LEDGER).one()
    everyone = {row.id: row._asdict() for row in db.execute(_READ_WORKERS)}
    lapsed = report.worker not in everyone or bool(everyone[report.worker]["dead"])
    # Its own silence counts too: notices may have failed while it was stalled or cut off.
    troubled_at = report.now if _bury_silent(db, everyone, report.now) else report.refused_at
    times = {"heard_through": report.now, "bids_until": report.bids_until, "holds_until": report.holds_until}
    everyone[report.worker] = {"id": report.worker, "dead": 0} | times
    put(db, workers, [everyone[report.worker]])

    paused_until = max(last.paused_until, troubled_at + report.retry_seconds if troubled_at else 0.0)
    heard_through = min(worker["heard_through"] for worker in everyone.values() if not worker["dead"])
    horizon = max(last.horizon, heard_through) if heard_through >= paused_until else last.horizon
    turn = last.turn + 1
    db.execute(_WRITE_LEDGER, {"turn": turn, "horizon": horizon, "paused_until": paused_until})

    mail = _unread_mail(db, report)
    grants = grant_claims(db, report, mail) if report.claims else []
    if report.notices:
        mail += book(db, report, turn, set(everyone))
    if report.tidy:
        _tidy(db, everyone, horizon)
    if horizon // SWEEP_SECONDS > last.horizon // SWEEP_SECONDS:
        db.execute(wins.delete().where(wins.c.bill_by < horizon))
        db.execute(marks.delete().where(marks.c.bill_by < horizon - MEMORY_SECONDS - 86_400))
    return Reply(turn=turn, horizon=horizon, lapsed=lapsed, grants=grants, inbox=mail)


def _unread_mail(db: Connection, report: Report) -> list[Notice]:
    db.execute(_DROP_READ, {"owner": report.worker, "read": report.read_through})
    batches = db.execute(_READ_INBOX, {"owner": report.worker}).scalars()
    return [notice for batch in batches for notice in _decode_notices(batch)]


def _bury_silent(db: Connection, everyone: dict[int, dict[str, Any]], now: float) -> bool:
    """Take for dead the workers whose leases have run out. Says whether there were any."""
    silent = [worker for worker in everyone.values() if worker["bids_until"] < now and not worker["dead"]]
    for worker in silent:
        worker["dead"] = 1
        db.execute(leases.update().where(leases.c.worker == worker["id"]).values(traffic=0.0))
    put(db, workers, silent)
    return bool(silent)


def _tidy(db: Connection, everyone: dict[int, dict[str, Any]], horizon: float) -> None:
    for worker in everyone.values():
        if worker["dead"] and worker["holds_until"] < horizon:
            db.execute(wins.delete().where(wins.c.worker == worker["id"], wins.c.bill_by < horizon))
            reclaim(db, worker["id"])
