"""Each campaign's totals for a period."""

from collections.abc import Iterable
from typing import Any

from sqlalchemy import Connection, bindparam

from bidwell.live.store.database import grouped
from bidwell.live.store.schema import TOTALS, accounts

Account = dict[str, Any]

_READ = accounts.select().where(
    accounts.c.period == bindparam("period"), accounts.c.campaign.in_(bindparam("campaigns", expanding=True))
)


def read_accounts(db: Connection, keys: Iterable[tuple[str, str]]) -> dict[tuple[str, str], Account]:
    """Accounts by campaign and period. One with no bills yet is all zeros."""
    found: dict[tuple[str, str], Account] = {
        key: {"campaign": key[0], "period": key[1]} | dict.fromkeys(TOTALS, 0) for key in set(keys)
    }
    for period, campaigns in grouped((period, campaign) for campaign, period in found).items():
        for row in db.execute(_READ, {"period": period, "campaigns": campaigns}):
            found[row.campaign, period] = row._asdict()
    return found
