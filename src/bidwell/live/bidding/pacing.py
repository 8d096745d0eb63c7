"""One worker's part in spending a budget. It only paces; the ledger keeps the promises."""

from typing import Any, Generic, TypeVar

import msgspec
from msgspec import Struct

from bidwell.flights.campaign import Campaign
from bidwell.flights.groups import SharedBudget
from bidwell.live.ledger.money import NANOS, from_nanos
from bidwell.live.settings import Order
from bidwell.problem.terms import LATEST_TIME

REMEMBERED_WINS = 1000.0  # For the share that is billed.
PRIOR_BILLED_WINS = 20
LEAST_BILLED_SHARE = 0.05
REPLAN_SHARE = 0.005  # Planning again is worth its cost once the money left has moved by this share.

AnyFlight = TypeVar("AnyFlight", bound=Campaign)


class Memory(Struct):
    """What is kept beside the flight. It is saved by field name."""

    auctions: int = 0
    billed_share: float = 1.0  # Of wins. The flight counts them all, so its money is scaled to match.
    wins_closed: int = 0
    latest_time: float = 0.0
    # Only a bidder's:
    largest_multiplier: float = 1.0  # Impressions in one imp.
    excluded: list[tuple[float, float]] = []
    learns_values: bool = False
    lessons_read_through: int = 0  # A turn.


class Pacing(Generic[AnyFlight]):
    def __init__(self, flight: AnyFlight, memory: Memory) -> None:
        self.flight = flight
        self.memory = memory
        self.unsaved = False
        self.unbilled = 0.0  # Spend that the flight has heard of, and the ledger has not.

    def to_bytes(self) -> bytes:
        self.unsaved = False
        return msgspec.msgpack.encode((self.memory, self.flight.to_bytes()))

    def suits(self, order: Order) -> bool:
        """A flight's days cannot change."""
        terms = self.flight.terms
        by_the_clock = order.daily or order.schedule
        return terms.daily == order.daily and not (by_the_clock and terms.timezone != order.timezone)

    def keep_terms(self, order: Order) -> None:
        terms = self.flight.terms
        end = max(min(order.ends, LATEST_TIME), (terms.start or 0) + 1e-3)
        wanted: dict[str, Any] = {"min_roi": order.min_roi, "end": end, "even": order.even}
        changes = {name: value for name, value in wanted.items() if value != getattr(terms, name)}
        if (order.schedule or "") != (terms.schedule or ""):
            changes["schedule"] = order.schedule or ""
        if changes:
            self.flight.update(**changes)

    def count_auction(self, now: float) -> None:
        self.memory.auctions += 1
        self.memory.latest_time = now
        self.unsaved = True

    def pace_to(self, left_nanos: int, now: float) -> None:
        left = max(from_nanos(left_nanos) / self.memory.billed_share - self.unbilled, 0.0)
        if abs(left - self.flight.left) > REPLAN_SHARE * left:
            self.flight.pace_to(left, now)

    def closed(self, counted: float, charged: bool) -> None:
        """A win has been charged to the budget, or never will be."""
        memory = self.memory
        memory.wins_closed += 1
        weight = 1 / min(memory.wins_closed + PRIOR_BILLED_WINS, REMEMBERED_WINS)
        memory.billed_share += weight * (charged - memory.billed_share)
        memory.billed_share = max(memory.billed_share, LEAST_BILLED_SHARE)
        self.unbilled -= counted


def unpacked(saved: bytes, kind: type[AnyFlight]) -> tuple[AnyFlight, Memory]:
    memory, state = msgspec.msgpack.decode(saved, type=tuple[Memory, bytes])
    return kind.from_bytes(state), memory


def terms_of(order: Order, now: float) -> dict[str, Any]:
    """A flight starts with its first auction, since time before that says nothing about traffic."""
    return {
        "budget": (order.daily_budget if order.daily else order.budget) or 1 / NANOS,
        "period": "day" if order.daily else None,
        "start": now,
        "end": min(order.ends, LATEST_TIME),
        "timezone": order.timezone,
        "schedule": order.schedule,
        "even": order.even,
        "min_roi": order.min_roi,
        "objective": order.objective,
        "strategy": order.strategy,
    }


def shared_pacing(order: Order, now: float, saved: bytes | None = None) -> Pacing[SharedBudget]:
    if saved:
        return Pacing(*unpacked(saved, SharedBudget))
    return Pacing(SharedBudget(**terms_of(order, now)), Memory())
