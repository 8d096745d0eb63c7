"""`Store`: everything that the server and the commands ask of the database."""

from collections.abc import Iterable, Sequence
from typing import Any

from sqlalchemy import and_, func, select

from bidwell.live.ledger.messages import Reply, Report
from bidwell.live.ledger.money import to_nanos
from bidwell.live.settings import CampaignSettings
from bidwell.live.store.database import Database, put
from bidwell.live.store.schema import TOTALS, accounts, campaigns, learners, leases, ledger, migrate
from bidwell.live.store.turns import take_turn
from bidwell.problem.errors import InputError


class Store(Database):
    def __init__(self, url: str) -> None:
        super().__init__(url)
        with self.writing() as db:
            migrate(db)
            self.secret, self.token = db.execute(select(ledger.c.secret, ledger.c.token)).one()

    def publish(self, settings: Sequence[CampaignSettings]) -> None:
        """Put budgets in force for every worker on every machine."""
        rows = [{"id": each.id, "budget": to_nanos(each.amount), "basis": _basis(each)} for each in settings]
        with self.writing() as db:
            before = {row.id: row.basis for row in db.execute(campaigns.select())}
            for row in rows:
                if (basis := before.get(str(row["id"]), row["basis"])) != row["basis"]:
                    raise InputError(
                        f"campaign {row['id']!r} is in the ledger as {basis}, and cannot become "
                        f"{row['basis']}: give it a new id"
                    )
            put(db, campaigns, rows)

    def turn(self, report: Report) -> Reply:
        with self.writing() as db:
            return take_turn(db, report)

    def balances(self, periods: Iterable[str]) -> dict[tuple[str, str], dict[str, int]]:
        """Each campaign's budget, totals and leases in the given periods, by campaign and period."""
        found = {}
        with self.reading() as db:
            for period in periods:
                own = and_(leases.c.campaign == campaigns.c.id, leases.c.period == period)
                account = and_(accounts.c.campaign == campaigns.c.id, accounts.c.period == period)
                columns: list[Any] = [
                    campaigns.c.id,
                    campaigns.c.budget,
                    *(accounts.c[name] for name in TOTALS),
                ]
                for name, column in (("held", leases.c.held), ("leased", leases.c.money)):
                    columns.append(select(func.sum(column)).where(own).scalar_subquery().label(name))
                # One statement, so that spend and holds are those of one moment.
                for row in db.execute(select(*columns).outerjoin_from(campaigns, accounts, account)):
                    amounts = {name: int(n or 0) for name, n in row._asdict().items() if name != "id"}
                    found[row.id, period] = amounts
        return found

    def save_learner(self, campaign: str, strategy: str, auctions: int, state: bytes) -> None:
        """Keep what a worker has learned, unless another has learned from more auctions."""
        better = select(learners.c.campaign).where(
            learners.c.campaign == campaign, learners.c.strategy == strategy, learners.c.auctions > auctions
        )
        row = {"campaign": campaign, "strategy": strategy, "auctions": auctions, "state": state}
        with self.writing() as db:
            if not db.execute(better).first():
                put(db, learners, [row])

    def load_learners(self, names: Sequence[str]) -> dict[str, Any]:
        with self.reading() as db:
            return {
                row.campaign: row
                for row in db.execute(learners.select().where(learners.c.campaign.in_(names)))
            }


def _basis(campaign: CampaignSettings) -> str:
    """What gives a campaign's stored spend its meaning."""
    period = "the flight" if campaign.daily_budget is None else f"each day in {campaign.timezone}"
    return f"{campaign.currency} for {period}"
