"""What a worker and the store say to each other in one turn. Times are in ledger time unless named."""

from collections.abc import Mapping

from msgspec import Struct

from bidwell.live.alerts import Alert
from bidwell.live.ledger.notices import Notice
from bidwell.live.ledger.scopes import Scope
from bidwell.live.settings import Exchange

LEASE_SECONDS = 5.0  # How long a worker may bid without reaching the store.


class Claim(Struct, gc=False):
    """A lease as its worker has it. Its money and slack include what bids hold of them."""

    scope: Scope
    money_nanos: int
    held_nanos: int
    silent_nanos: int  # The part of what is held that is for bids which timed out.
    slack_nanos: int
    deficit_nanos: int
    traffic: float  # Recent auctions, which decide the worker's share.
    need_nanos: int | None  # The least free money that lasts until the next turn; None to give it all up.


class Grant(Struct, gc=False):
    """The answer to a claim. The changes may be negative."""

    money_change_nanos: int
    slack_change_nanos: int
    free_nanos: int
    hurdle: float  # The highest of its owners'.
    unspent_nanos: int  # Under the tightest of its limits.
    # What this worker should aim to spend, by its share of the traffic: for the scope, and for its group.
    pace_nanos: int
    shared_pace_nanos: int


class Overdue(Struct, array_like=True, tag=True, gc=False):
    """A win that got no bill in time."""

    serial: int
    kept: bool  # The account now holds its money, since it may be owed. If not, the money is free again.


class Feedback(Struct, array_like=True, tag=True, gc=False):
    """A result that came without the bid's ticket. The worker that holds the ticket makes a notice of it."""

    worker: int
    serial: int
    loss_code: int
    min_to_win_cpm: float | None


class Forgotten(Struct, array_like=True, tag=True):
    """The first message to a worker that the store does not know: any bids of its own are long settled."""


Message = Notice | Overdue | Feedback | Forgotten


class Observed(Struct, frozen=True):
    """How an exchange has shown itself to behave, as far as holds depend on it."""

    wins: int = 0
    latest_win_placed_at: float = float("-inf")
    win_time_factor: float = 1.0  # An open bid is held for this many times its `win_seconds`.
    final_losses: bool = True
    is_silent: bool = False  # To any worker, live or dead.


class Report(Struct, kw_only=True):
    worker: int
    now: float  # Every notice that the worker accepted before this time is here, or in an earlier report.
    calendar_time: float
    last: bool  # The worker places no more bids.
    longest_win_seconds: float  # Of the bids that it has open or may place.
    silent_exchanges: set[str]  # Those whose bids keep their money when they time out.
    refusals: int  # Of notices, since its previous turn.
    read_through: int  # The last turn whose inbox the claims take into account.
    exchanges: Mapping[str, Exchange]
    keep_events_seconds: float
    claims: list[Claim]
    notices: list[Notice]
    feedback: list[Feedback]
    alerts: list[Alert]
    full_round: bool


class Reply(Struct, kw_only=True):
    turn: int
    reported_at: float  # What the store took the report's `now` to be.
    now: float
    horizon: float  # Every notice that was due before this time is in the store.
    lapsed: bool  # The worker was taken for dead, so its leases may have gone to others.
    grants: list[Grant]
    inbox: list[Message]
    observed: dict[str, Observed]
    alerts: list[Alert]  # Those that this turn raised, with their totals.
    booked: Mapping[tuple[str, str], int]  # Counts of what was new in its notices, by campaign and name.
