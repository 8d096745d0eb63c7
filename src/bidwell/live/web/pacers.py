"""`Pacer` as a JSON API. Its state lives in the store, so any worker can take the next call."""

from typing import Any, Literal

import msgspec
from msgspec import Struct
from sqlalchemy import func, select

from bidwell.flights.pacer import Pacer
from bidwell.live.store.database import put
from bidwell.live.store.schema import pacers
from bidwell.live.store.store import Store
from bidwell.problem.errors import InputError

MOST_PACERS = 10_000
CHANGEABLE = ("budget", "min_roi", "max_bid", "horizon", "end")


class ConflictError(InputError):
    """The call does not fit the pacer's state."""

    status = 409


class Terms(Struct, forbid_unknown_fields=True, omit_defaults=True):
    budget: float
    horizon: int | None = None
    start: float | str | None = None
    end: float | str | None = None
    period: Literal["day"] | int | None = None
    timezone: str = "UTC"
    min_roi: float | None = None
    auction: str = "second"
    objective: str = "value"
    max_bid: float | None = None


class Step(Struct, forbid_unknown_fields=True):
    results: dict[str, list[float | bool | None]] | None = None
    time: float | str | None = None
    step: int | None = None  # Counts from 1. A repeat of the last step gets the same answer.


def set_terms(store: Store, name: str, body: bytes) -> bytes:
    """Make a pacer, or change the limits of one that exists. Its spend is never reset."""
    terms: dict[str, Any] = msgspec.to_builtins(msgspec.json.decode(body, type=Terms))
    pacer, row = Pacer(**terms), _read(store, name)
    if row:
        asked, pacer = pacer.terms, Pacer.from_bytes(row.state)
        for fixed in ("auction", "objective", "period", "timezone"):
            if getattr(asked, fixed) != getattr(pacer.terms, fixed):
                raise ConflictError(f"{fixed} cannot change: make a pacer with another name")
        pacer.update(**{key: terms.get(key) for key in CHANGEABLE})
    _write(store, name, row, pacer, row.steps if row else 0, row.answer if row else b"")
    return msgspec.json.encode({"name": name, "spend": pacer.spend, "reward": pacer.reward})


def step(store: Store, name: str, body: bytes) -> bytes | None:
    """The pace until the next call; None if there is no such pacer."""
    call = msgspec.json.decode(body or b"{}", type=Step)
    if not (row := _read(store, name)):
        return None
    if call.step and call.step == row.steps:
        return bytes(row.answer)
    if call.step not in (None, row.steps + 1):
        raise ConflictError(f"the next step is {row.steps + 1}, not {call.step}")
    pacer = Pacer.from_bytes(row.state)
    pace = msgspec.to_builtins(pacer.step(call.results, call.time))
    answer = msgspec.json.encode(pace | {"step": row.steps + 1, "spend": pacer.spend, "reward": pacer.reward})
    _write(store, name, row, pacer, row.steps + 1, answer)
    return answer


def delete(store: Store, name: str, _: bytes) -> bytes | None:
    with store.writing() as db:
        return b"{}" if db.execute(pacers.delete().where(pacers.c.name == name)).rowcount else None


def _read(store: Store, name: str) -> Any:
    with store.reading() as db:
        return db.execute(pacers.select().where(pacers.c.name == name)).first()


def _write(store: Store, name: str, before: Any, pacer: Pacer, steps: int, answer: bytes) -> None:
    """The work was done outside the lock, which bills need; so check that no other call came between."""
    row = {"name": name, "steps": steps, "state": pacer.to_bytes(), "answer": answer}
    with store.writing() as db:
        if db.execute(pacers.select().where(pacers.c.name == name)).first() != before:
            raise ConflictError("another call changed this pacer meanwhile: send this one again")
        if not before and db.execute(select(func.count()).select_from(pacers)).scalar_one() >= MOST_PACERS:
            raise ConflictError(f"there are {MOST_PACERS:,} pacers already: delete some")
        put(db, pacers, [row])
