"""The store's tables, and the steps that bring an older store up to them. Money is in nanos."""

import secrets
from collections.abc import Callable
from typing import Any

from sqlalchemy import BigInteger, Column, Connection, Double, LargeBinary, MetaData, Table, Text, inspect

from bidwell.problem.errors import InputError

TABLES = MetaData()


def _table(name: str, key: dict[str, Any], **columns: Any) -> Table:
    return Table(
        f"bidwell_{name}",
        TABLES,
        *(Column(column, kind, primary_key=True, autoincrement=False) for column, kind in key.items()),
        *(Column(column, kind, nullable=False) for column, kind in columns.items()),
    )


ACCOUNT_KEY = {"campaign": Text, "period": Text}
TOTALS = ("spend", "value", "impressions", "estimated", "late", "conversions", "revenue")

ledger = _table(
    "ledger", {"version": BigInteger},
    secret=LargeBinary, token=Text, turn=BigInteger, horizon=Double, paused_until=Double,
)  # fmt: skip
campaigns = _table("campaigns", {"id": Text}, budget=BigInteger, basis=Text)
accounts = _table("accounts", ACCOUNT_KEY, **dict.fromkeys(TOTALS, BigInteger))
workers = _table(
    "workers",
    {"id": BigInteger},
    heard_through=Double,
    bids_until=Double,
    holds_until=Double,
    dead=BigInteger,
)
leases = _table(
    "leases", ACCOUNT_KEY | {"worker": BigInteger},
    money=BigInteger, held=BigInteger, slack=BigInteger, traffic=Double,
)  # fmt: skip
marks = _table("marks", {"worker": BigInteger, "block": BigInteger}, bill_by=Double, kinds=LargeBinary)
wins = _table(
    "wins", {"worker": BigInteger, "serial": BigInteger},
    **ACCOUNT_KEY, cost=BigInteger, deficit=BigInteger, bill_by=Double,
)  # fmt: skip
inbox = _table("inbox", {"worker": BigInteger, "turn": BigInteger}, notices=LargeBinary)
learners = _table("learners", {"campaign": Text}, strategy=Text, auctions=BigInteger, state=LargeBinary)
pacers = _table("pacers", {"name": Text}, steps=BigInteger, state=LargeBinary, answer=LargeBinary)


def _create(db: Connection) -> None:
    TABLES.create_all(db)
    first = {"secret": secrets.token_bytes(32), "token": secrets.token_hex(24)}
    db.execute(ledger.insert().values(version=1, turn=0, horizon=0.0, paused_until=0.0, **first))


# Step n takes a store from version n to n + 1. An empty database has version 0.
MIGRATIONS: list[Callable[[Connection], None]] = [_create]


def stored_version(db: Connection) -> int:
    if not inspect(db).has_table(ledger.name):
        return 0
    version: int = db.execute(ledger.select().with_only_columns(ledger.c.version)).scalar_one()
    if version > len(MIGRATIONS):
        raise InputError(f"the store has format {version}, from a later Bidwell: upgrade this one")
    return version


def migrate(db: Connection) -> None:
    for version in range(stored_version(db), len(MIGRATIONS)):
        MIGRATIONS[version](db)
        db.execute(ledger.update().values(version=version + 1))
