"""What a worker and the store say to each other in one turn. Money is in nanos, times in seconds."""

from msgspec import Struct

from bidwell.live.ledger.notices import Notice


class Claim(Struct, gc=False):
    """A lease as its worker has it. `money` and `slack` include what open bids hold of them."""

    campaign: str
    period: str
    money: int
    held: int
    slack: int
    deficit: int
    hurdle: float
    traffic: float  # Recent auctions, which decide the worker's share.
    need: int | None  # The least free money that would last until the next turn; None to give it all up.


class Grant(Struct, gc=False):
    """The answer to a claim. `money` and `slack` are changes, and may be negative."""

    money: int
    slack: int
    free: int
    unspent: int
    share: float


class Report(Struct, kw_only=True):
    worker: int
    now: float  # Every notice that the worker accepted before this time is here, or in an earlier report.
    bids_until: float
    holds_until: float  # The last time at which one of its bids could be reported won.
    retry_seconds: float
    refused_at: float
    read_through: int  # The last turn whose inbox the claims take into account.
    claims: list[Claim]
    notices: list[Notice]
    tidy: bool


class Reply(Struct, kw_only=True):
    turn: int
    horizon: float  # Every notice that was due before this time is in the store.
    lapsed: bool  # The worker was taken for dead, so its leases may have gone to others.
    grants: list[Grant]
    inbox: list[Notice]
