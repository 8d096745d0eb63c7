"""Reading the tokens of version 1, whose notices may still arrive. They are signed, and partly masked."""

import hashlib
import hmac
from typing import NamedTuple

import msgspec

from bidwell.live.ledger.tickets import Features, Kind, Ticket

TAG_DIGITS = 32


class FirstTicket(NamedTuple):
    worker: int
    serial: int
    campaign: str
    period: str
    time: float
    win_by: float
    bill_by: float
    price_nanos: int
    multiplier: float
    rate: float
    cost_nanos: int
    masked_value: int
    masked_deficit: int


class FirstTokens:
    def __init__(self, secret: bytes) -> None:
        self._secret = secret

    def read(self, kind: Kind, token: str) -> Ticket | None:
        try:
            packed = bytes.fromhex(token[:-TAG_DIGITS])
        except ValueError:
            return None
        tags = hashlib.blake2b(packed, key=self._secret, person=b"signature").hexdigest()
        tag = tags[kind * TAG_DIGITS : (kind + 1) * TAG_DIGITS]
        if not (tag and hmac.compare_digest(token, packed.hex() + tag)):
            return None
        old = msgspec.msgpack.decode(packed, type=FirstTicket)
        bid = b"%d %d" % (old.worker, old.serial)
        mask = hashlib.blake2b(bid, key=self._secret, person=b"mask", digest_size=16).digest()
        return Ticket(
            worker=old.worker,
            serial=old.serial,
            campaign=old.campaign,
            period=old.period,
            features=Features("default"),
            placed_at=old.time,  # An upgraded store's ledger time starts from the calendar.
            win_seconds=old.win_by - old.time,
            bill_seconds=old.bill_by - old.time,
            auction_time=old.time,
            price_nanos=old.price_nanos,
            multiplier=old.multiplier,
            rate=old.rate,
            cost_nanos=old.cost_nanos,
            value_nanos=old.masked_value ^ int.from_bytes(mask[:8]),
            deficit_nanos=old.masked_deficit ^ int.from_bytes(mask[8:]),
        )
