"""Connections and transactions: the one place where SQLite and PostgreSQL differ."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import sqlalchemy
from sqlalchemy import Connection, Insert, Table
from sqlalchemy.dialects import postgresql, sqlite

from bidwell.problem.errors import InputError

# Writers take turns under one lock. Each turn carries a whole batch, so the lock is seldom contended.
LOCK = {
    "sqlite": "BEGIN IMMEDIATE",
    # A machine that stalls while it has the lock is cut off, so that the others carry on.
    "postgresql": """SELECT set_config('synchronous_commit', 'on', true),
        set_config('idle_in_transaction_session_timeout', '10s', true),
        set_config('lock_timeout', '15s', true), pg_advisory_xact_lock(7091310140932713472)""",
}


class StoreError(InputError):
    """The store could not be reached, or could not commit."""


class Database:
    def __init__(self, url: str) -> None:
        try:
            address = sqlalchemy.make_url(url)
        except (ValueError, sqlalchemy.exc.ArgumentError):
            raise InputError("store must be sqlite:///FILE or postgresql://USER@HOST/DATABASE") from None
        self.name = address.set(query={}).render_as_string(hide_password=True)
        self.file = Path(address.database or "") if address.drivername == "sqlite" else None
        if self.file:
            options: dict[str, Any] = {"isolation_level": None, "timeout": 10}
        else:
            address = address.set(drivername="postgresql+psycopg")
            options = {"connect_timeout": 3, "tcp_user_timeout": 10_000, "keepalives_idle": 5}
        self._engine = sqlalchemy.create_engine(address, connect_args=options, hide_parameters=True)
        if self.file:
            sqlalchemy.event.listen(self._engine, "connect", _make_durable)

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

    def close(self) -> None:
        self._engine.dispose()


def _make_durable(connection: Any, _: Any) -> None:
    connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")


def put(db: Connection, table: Table, rows: Sequence[dict[str, Any]]) -> None:
    """Insert whole rows, replacing any that have the same keys."""
    if rows:
        db.execute(_upsert(table, db.dialect.name), rows)


@cache
def _upsert(table: Table, dialect: str) -> Insert:
    insert = sqlite.insert(table) if dialect == "sqlite" else postgresql.insert(table)
    others = {column.name: insert.excluded[column.name] for column in table.c if not column.primary_key}
    return insert.on_conflict_do_update(index_elements=list(table.primary_key), set_=others)
