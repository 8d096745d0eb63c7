"""What workers teach each other of values: a log that each appends to, and reads from where it left off."""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import Connection, select

from bidwell.live.store.database import grouped, put
from bidwell.live.store.schema import ledger, lessons

KEPT_SECONDS = 600.0  # A worker that starts later loads a saved learner, which has read the earlier ones.


def swap_lessons(
    db: Connection, taught: Mapping[str, bytes], read_through: Mapping[str, int]
) -> tuple[int, dict[str, list[bytes]]]:
    """Append a worker's own lessons. Returns the turn that is now read through, and the others' lessons.

    Both mappings are by learner. Reading comes first, so that none is ever given its own.
    """
    news: list[Any] = []
    for turn, learners in grouped((turn, learner) for learner, turn in read_through.items()).items():
        unread = lessons.c.turn > turn, lessons.c.learner.in_(learners)
        news += db.execute(select(lessons.c.learner, lessons.c.data).where(*unread).order_by(lessons.c.turn))
    turn, now = db.execute(select(ledger.c.turn + 1, ledger.c.ledger_time)).one()
    db.execute(ledger.update().values(turn=turn))
    rows = [{"turn": turn, "learner": each, "taught_at": now, "data": data} for each, data in taught.items()]
    put(db, lessons, rows)
    return turn, grouped(news)


def forget_old_lessons(db: Connection, now: float) -> None:
    db.execute(lessons.delete().where(lessons.c.taught_at < now - KEPT_SECONDS))
