"""Connections and transactions: the one place where SQLite and PostgreSQL differ."""

import re
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import sqlalchemy
from sqlalchemy import URL, Connection, Insert, Table
from sqlalchemy.dialects import postgresql, sqlite

from bidwell.live.clock import uptime
from bidwell.problem.errors import InputError

# Writers take turns under one lock. Each turn carries a whole batch, so the lock is seldom contended.
LOCK = {
    "sqlite": "BEGIN IMMEDIATE",
    # A machine that stalls while it has the lock is cut off, so that the others carry on.
    "postgresql": """SELECT set_config('synchronous_commit', 'on', true),
        set_config('idle_in_transaction_session_timeout', '10s', true),
        set_config('lock_timeout', '15s', true), pg_advisory_xact_lock(7091310140932713472)""",
}
SQLITE = {"isolation_level": None, "timeout": 10}
# Without prepared statements, since a pooler such as PgBouncer may give each transaction another session.
POSTGRESQL = {
    "connect_timeout": 3,
    "tcp_user_timeout": 10_000,
    "keepalives_idle": 5,
    "prepare_threshold": None,
}
READ_CLOCK = "SELECT extract(epoch FROM clock_timestamp())"
_WITH_PASSWORD = re.compile(r"(?P<user>[\w+]+://[^:/?]*):(?!\d+/\w*\?\w+=)(?P<password>.*)@(?P<host>[^@]*)")


class StoreError(InputError):
    """The store could not be reached, or could not commit."""


class Database:
    def __init__(self, url: str) -> None:
        address = _parse(url)
        self.file = Path(address.database or "") if address.drivername == "sqlite" else None
        self.name = str(self.file or address.set(query={}).render_as_string(hide_password=True))
        if self.file:
            self._engine = sqlalchemy.create_engine(address, connect_args=SQLITE, hide_parameters=True)
            sqlalchemy.event.listen(self._engine, "connect", _make_durable)
        else:
            # Under a stricter level, a turn would read the tables as they were before it got the lock.
            self._engine = sqlalchemy.create_engine(
                address, connect_args=POSTGRESQL, hide_parameters=True, isolation_level="READ COMMITTED"
            )

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        try:
            if self.file and not self.file.exists():
                self.file.touch(0o600)  # It holds the secret.
            with self._engine.begin() as db:
                yield db
        except (sqlalchemy.exc.SQLAlchemyError, OSError) as error:
            cause = " ".join(str(getattr(error, "orig", error)).split())
            raise StoreError(f"cannot use the store {self.name}: {cause}") from error

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """A transaction that runs alone, and is durable once it ends."""
        with self.reading() as db:
            db.exec_driver_sql(LOCK[db.dialect.name])
            yield db

    def read_clock(self) -> tuple[float, float]:
        """The store's calendar time less `uptime()`, and by how many seconds that may be out."""
        if self.file:
            before = uptime()
            calendar_time = time.time()
            after = uptime()
        else:
            with self.reading() as db:
                before = uptime()
                calendar_time = float(db.exec_driver_sql(READ_CLOCK).scalar_one())
                after = uptime()
        return calendar_time - (before + after) / 2, (after - before) / 2

    def close(self) -> None:
        self._engine.dispose()


def _parse(url: str) -> URL:
    """A file's path and a password are taken as they stand, whatever signs they hold."""
    if url.startswith("sqlite:///"):
        return URL.create("sqlite", database=url.removeprefix("sqlite:///"))
    password = None
    if parts := _WITH_PASSWORD.fullmatch(url):
        password = unquote(parts["password"])
        url = f"{parts['user']}@{parts['host']}"
    try:
        return sqlalchemy.make_url(url).set(drivername="postgresql+psycopg", password=password)
    except (ValueError, sqlalchemy.exc.ArgumentError):
        raise InputError("store must be sqlite:///FILE or postgresql://USER@HOST/DATABASE") from None


def _make_durable(connection: Any, _: Any) -> None:
    # On macOS only fullfsync takes a commit past the disk's own cache.
    connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON")


def put(db: Connection, table: Table, rows: Sequence[dict[str, Any]]) -> None:
    """Insert whole rows, replacing any that have the same keys."""
    if rows:
        db.execute(_upsert(table, db.dialect.name), rows)


@cache
def _upsert(table: Table, dialect: str) -> Insert:
    insert = sqlite.insert(table) if dialect == "sqlite" else postgresql.insert(table)
    others = {column.name: insert.excluded[column.name] for column in table.c if not column.primary_key}
    return insert.on_conflict_do_update(index_elements=list(table.primary_key), set_=others)


def grouped(pairs: Iterable[tuple[Any, Any]]) -> dict[Any, list[Any]]:
    groups = defaultdict(list)
    for key, member in pairs:
        groups[key].append(member)
    return groups
