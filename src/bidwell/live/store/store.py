"""`Store`: what the server and the commands ask of the database."""

from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from typing import Any, NamedTuple

from sqlalchemy import Connection, and_, func, inspect, select

from bidwell.live.alerts import Alert
from bidwell.live.ledger.messages import Reply, Report
from bidwell.live.ledger.money import to_nanos
from bidwell.live.settings import CampaignSettings
from bidwell.live.store.database import Database, put
from bidwell.live.store.migrations import migrate
from bidwell.live.store.schema import (
    TOTALS,
    accounts,
    alerts,
    campaigns,
    landing_pages,
    learners,
    leases,
    ledger,
    workers,
)
from bidwell.live.store.taking_turns import take_turn
from bidwell.problem.errors import InputError

LEASE_TOTALS = {"held": leases.c.held, "silent": leases.c.silent, "leased": leases.c.money}


class SavedLearner(NamedTuple):
    campaign: str
    strategy: str
    auctions: int
    state: bytes


class Store(Database):
    def __init__(self, url: str, *, create: bool = True) -> None:
        super().__init__(url)
        if not (create or self._exists()):
            self.close()
            raise InputError(f"there is no store at {self.name}: run bidwell serve first, or correct `store`")
        with self.writing() as db:
            migrate(db)
            self.secret, self.token = db.execute(select(ledger.c.secret, ledger.c.token)).one()

    def _exists(self) -> bool:
        if self.file and not self.file.exists():
            return False
        with self.reading() as db:
            return inspect(db).has_table(ledger.name)

    def publish(self, settings: Sequence[CampaignSettings], within: Connection | None = None) -> None:
        """Put budgets in force for every worker on every machine."""
        with nullcontext(within) if within else self.writing() as db:
            before = {row.id: row.basis for row in db.execute(campaigns.select())}
            for each in settings:
                if before.get(each.id, _basis(each)) != _basis(each):
                    raise InputError(
                        f"campaign {each.id!r} is in the ledger as {before[each.id]}, and cannot become "
                        f"{_basis(each)}: another currency, goal or timezone needs a new id"
                    )
            rows = [
                {"id": each.id, "budget": to_nanos(each.amount), "basis": _basis(each)} for each in settings
            ]
            put(db, campaigns, rows)
            pages = [
                {"campaign": each.id, "creative": creative.id, "url": creative.landing_url}
                for each in settings
                for creative in each.creatives
                if creative.landing_url
            ]
            put(db, landing_pages, pages)

    def landing_url(self, campaign: str, creative: str) -> str | None:
        """The last that was published, since an ad may be clicked after it has left the settings."""
        with self.reading() as db:
            query = select(landing_pages.c.url).filter_by(campaign=campaign, creative=creative)
            return db.execute(query).scalar()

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
                columns: list[Any] = [campaigns.c.id, campaigns.c.budget, *accounts.c[TOTALS]]
                for name, column in LEASE_TOTALS.items():
                    columns.append(select(func.sum(column)).where(own).scalar_subquery().label(name))
                # One statement, so that spend and holds are those of one moment.
                for row in db.execute(select(*columns).outerjoin_from(campaigns, accounts, account)):
                    amounts = {name: int(n or 0) for name, n in row._asdict().items() if name != "id"}
                    found[row.id, period] = amounts
        return found

    def alerts(self) -> list[tuple[Alert, float]]:
        """Each with the calendar time at which it was last seen, the latest first."""
        with self.reading() as db:
            rows = db.execute(alerts.select().order_by(alerts.c.seen_at.desc())).mappings()
            return [
                (Alert(row["kind"], row["subject"], row["count"], row["detail"]), row["calendar_time"])
                for row in rows
            ]

    def save_learners(self, saved: Sequence[SavedLearner]) -> None:
        """Keep what a worker has learned, unless another has learned from more auctions."""
        summary = select(learners.c.campaign, learners.c.strategy, learners.c.auctions)
        with self.writing() as db:
            rows = db.execute(summary.where(learners.c.campaign.in_([each.campaign for each in saved])))
            auctions = {(row.campaign, row.strategy): row.auctions for row in rows}
            better = [
                each for each in saved if each.auctions >= auctions.get((each.campaign, each.strategy), 0)
            ]
            put(db, learners, [each._asdict() for each in better])

    def load_learners(self, names: Sequence[str]) -> dict[str, SavedLearner]:
        with self.reading() as db:
            rows = db.execute(learners.select().where(learners.c.campaign.in_(names)))
            return {row.campaign: SavedLearner(**row._asdict()) for row in rows}

    def last_turn(self) -> Any:
        """Its number, its calendar time, and whether any worker was `bidding`."""
        bidding = select(workers.c.id).where(workers.c.bids_until > ledger.c.ledger_time).exists()
        with self.reading() as db:
            return db.execute(select(ledger.c.turn, ledger.c.calendar_time, bidding.label("bidding"))).one()


def _basis(campaign: CampaignSettings) -> str:
    """What gives a campaign's stored spend and value their meaning."""
    period = "the flight" if campaign.daily_budget is None else f"each day in {campaign.timezone}"
    goal = "" if campaign.goal == "revenue" else f", counting {campaign.goal}"
    return f"{campaign.currency} for {period}{goal}"
