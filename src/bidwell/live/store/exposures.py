"""The wins that count against frequency caps, so that every worker learns of them, after a restart too."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, bindparam, select

from bidwell.live.ledger.tickets import Ticket
from bidwell.live.store.schema import exposures

WORD = np.dtype("<i8")
TURNS_AT_ONCE = 500

_INSERT = exposures.insert()
_READ = (
    select(exposures.c.turn, exposures.c.wins)
    .where(exposures.c.turn > bindparam("after"))
    .order_by(exposures.c.turn)
    .limit(TURNS_AT_ONCE)
)


def record_exposures(db: Connection, turn: int, won: Sequence[Ticket]) -> None:
    if wins := [(ticket.worker, ticket.viewer, ticket.counts_until) for ticket in won if ticket.viewer]:
        until = max(counts_until for _, _, counts_until in wins)
        db.execute(_INSERT, {"turn": turn, "until": until, "wins": np.array(wins, WORD).tobytes()})


def exposures_after(db: Connection, turn: int) -> Iterator[tuple[int, NDArray[np.int64]]]:
    """In batches, each with its last turn. A row has a bid's worker, `viewer` and `counts_until`."""
    while True:
        rows = db.execute(_READ, {"after": turn}).all()
        turn = rows[-1].turn if rows else turn
        yield turn, np.frombuffer(b"".join(row.wins for row in rows), WORD).reshape(-1, 3)
        if len(rows) < TURNS_AT_ONCE:
            return


def forget_old_exposures(db: Connection, calendar_time: float) -> None:
    db.execute(exposures.delete().where(exposures.c.until < calendar_time))
