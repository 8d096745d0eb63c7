"""One turn: a worker's notices, claims and heartbeat, in a single transaction.

Ledger time is what the workers report, but it never leaps: a longer gap than a lease is an outage or
a wrong clock, and does not count.

Holds expire by the *horizon*, the earliest time through which every worker has committed its
notices. After a worker stops reporting or refuses a notice, it stands still until the exchanges have
had time to send again.
"""

from typing import Any

import msgspec
from sqlalchemy import Connection, bindparam, select

from bidwell.live.alerts import SHOWN_SECONDS, Alert
from bidwell.live.ledger.messages import LEASE_SECONDS, Forgotten, Message, Reply, Report
from bidwell.live.store.activity import forget_old_activity
from bidwell.live.store.booking import book
from bidwell.live.store.database import put
from bidwell.live.store.deduplication import forget_old_notices
from bidwell.live.store.early import forget_unwon
from bidwell.live.store.events import forget_old_events
from bidwell.live.store.exchange_stats import StatsTable
from bidwell.live.store.exposures import forget_old_exposures
from bidwell.live.store.leasing import grant_claims, reclaim, retire
from bidwell.live.store.lessons import forget_old_lessons
from bidwell.live.store.overdue import settle_overdue, warn_of_no_bills
from bidwell.live.store.schema import alerts, inbox, ledger, workers
from bidwell.live.store.turn import Turn

SWEEP_SECONDS = 60.0
Workers = dict[int, dict[str, Any]]

_READ_LEDGER = select(ledger.c.turn, ledger.c.ledger_time, ledger.c.horizon, ledger.c.paused_until)
_WRITE_LEDGER = ledger.update()
_READ_WORKERS = workers.select()
_own_messages = inbox.c.worker == bindparam("owner")
_DROP_READ = inbox.delete().where(_own_messages, inbox.c.turn <= bindparam("read"))
_READ_INBOX = select(inbox.c.notices).where(_own_messages).order_by(inbox.c.turn)
_one_alert = alerts.c.kind == bindparam("of_kind"), alerts.c.subject == bindparam("of_subject")
_READ_ALERT = select(alerts.c["count"]).where(*_one_alert)
_DROP_ALERT = alerts.delete().where(*_one_alert)
_decode_messages = msgspec.msgpack.Decoder(list[Message]).decode


def take_turn(db: Connection, report: Report) -> Reply:
    last = db.execute(_READ_LEDGER).one()
    leaps = report.now > last.ledger_time + LEASE_SECONDS
    reported_at = last.ledger_time if leaps else report.now
    now = max(last.ledger_time, reported_at)

    everyone = {row.id: row._asdict() for row in db.execute(_READ_WORKERS)}
    forgotten = report.worker not in everyone
    lapsed = forgotten or bool(everyone[report.worker]["dead"])
    # Its own lapse counts too: notices may have failed while it was stalled or cut off.
    troubled = _mark_dead(db, everyone, now) or leaps or report.refusals
    everyone[report.worker] = _heartbeat(db, report, reported_at, now)
    live = {worker["id"] for worker in everyone.values() if not worker["dead"]}

    retry_seconds = max(exchange.retry_seconds for exchange in report.exchanges.values())
    paused_until = max(last.paused_until, now + retry_seconds) if troubled else last.paused_until
    heard_through = min(everyone[worker]["heard_through"] for worker in live)
    horizon = max(last.horizon, heard_through) if heard_through >= paused_until else last.horizon
    times = {"ledger_time": now, "calendar_time": report.calendar_time, "paused_until": paused_until}
    db.execute(_WRITE_LEDGER, {"turn": last.turn + 1, "horizon": horizon} | times)

    turn = Turn(
        db=db,
        report=report,
        number=last.turn + 1,
        now=now,
        horizon=horizon,
        troubled_at=paused_until - retry_seconds,
        known_workers=set(everyone),
        live_workers=live,
        stats=StatsTable(db, report),
    )
    if forgotten:
        turn.send(report.worker, Forgotten())
    unread = _unread_messages(db, report)
    grants = grant_claims(db, report, unread) if report.claims else []
    if report.notices:
        book(turn)
    if report.full_round:
        settle_overdue(turn)
        warn_of_no_bills(turn)
    _post_messages(turn)
    if report.full_round:
        _reclaim_from_dead(turn, everyone)
    if horizon // SWEEP_SECONDS > last.horizon // SWEEP_SECONDS:
        _sweep(turn)
    turn.stats.save()
    return Reply(
        turn=turn.number,
        reported_at=reported_at,
        now=now,
        horizon=horizon,
        lapsed=lapsed,
        grants=grants,
        inbox=unread + turn.outbox[report.worker],
        observed={name: turn.stats.on(name).observed(each) for name, each in report.exchanges.items()},
        alerts=_store_alerts(turn),
        booked=turn.booked,
    )


def _heartbeat(db: Connection, report: Report, reported_at: float, now: float) -> dict[str, Any]:
    bids_until = now if report.last else now + LEASE_SECONDS
    row = {
        "id": report.worker,
        "dead": 0,
        "heard_through": reported_at,
        "bids_until": bids_until,
        "holds_until": bids_until + report.longest_win_seconds,
    }
    put(db, workers, [row])
    return row


def _mark_dead(db: Connection, everyone: Workers, now: float) -> bool:
    """Take for dead the workers whose leases have run out. Says whether there were any."""
    lapsed = [worker for worker in everyone.values() if worker["bids_until"] < now and not worker["dead"]]
    for worker in lapsed:
        worker["dead"] = 1
        retire(db, worker["id"])
    put(db, workers, lapsed)
    return bool(lapsed)


def _reclaim_from_dead(turn: Turn, everyone: Workers) -> None:
    """While an exchange is silent to it, or to those who go on, any bid of a dead worker may have won."""
    exchanges = turn.stats.by_exchange.values()
    factor = max(stats.win_delays.hold_factor() for stats in exchanges)
    silent_workers = set().union(*(stats.silent_workers for stats in exchanges))
    for number, worker in everyone.items():
        hold_seconds = (worker["holds_until"] - worker["bids_until"]) * factor
        if worker["dead"] and worker["bids_until"] + hold_seconds < turn.horizon:
            is_silent = bool(silent_workers & {number, *turn.live_workers})
            reclaim(turn.db, number, is_silent=is_silent, had_holds=hold_seconds > 0)


def _unread_messages(db: Connection, report: Report) -> list[Message]:
    db.execute(_DROP_READ, {"owner": report.worker, "read": report.read_through})
    batches = db.execute(_READ_INBOX, {"owner": report.worker}).scalars()
    return [message for batch in batches for message in _decode_messages(batch)]


def _post_messages(turn: Turn) -> None:
    for feedback in turn.report.feedback:
        turn.send(feedback.worker, feedback)
    rows = [
        {"worker": worker, "turn": turn.number, "notices": msgspec.msgpack.encode(messages)}
        for worker, messages in turn.outbox.items()
    ]
    put(turn.db, inbox, rows)


def _store_alerts(turn: Turn) -> list[Alert]:
    """Returns those that go on, each with its total."""
    raised = []
    for alert in (*turn.report.alerts, *turn.alerts.take()):
        key = {"of_kind": alert.kind, "of_subject": alert.subject}
        if not alert.count:
            turn.db.execute(_DROP_ALERT, key)
            continue
        earlier = turn.db.execute(_READ_ALERT, key).scalar() or 0
        raised.append(msgspec.structs.replace(alert, count=alert.count + earlier))
        times = {"seen_at": turn.now, "calendar_time": turn.report.calendar_time}
        put(turn.db, alerts, [msgspec.structs.asdict(raised[-1]) | times])
    return raised


def _sweep(turn: Turn) -> None:
    forget_old_notices(turn.db, turn.horizon)
    forget_unwon(turn.db, turn.horizon)
    forget_old_exposures(turn.db, turn.report.calendar_time)
    forget_old_activity(turn.db, turn.report.calendar_time)
    forget_old_lessons(turn.db, turn.now)
    forget_old_events(turn.db, turn.now - turn.report.keep_events_seconds)
    turn.db.execute(alerts.delete().where(alerts.c.seen_at < turn.now - SHOWN_SECONDS))
