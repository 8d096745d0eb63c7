"""A bid's ticket: all that a worker needs to book its notices, signed and carried in their URLs."""

import hashlib
import hmac
from enum import IntEnum

import msgspec
from msgspec import Struct
from msgspec.structs import replace

TAG = 32  # Hex digits of signature for each kind of notice.
LOW_64_BITS = 2**64 - 1


class Kind(IntEnum):
    WIN = 0
    BILL = 1
    LOSS = 2
    CONVERSION = 3


class Ticket(Struct, array_like=True, gc=False):
    """Worker, campaign and period name the lease that holds the bid's money."""

    worker: int
    serial: int  # Counts a worker's bids from 1. A test bid has 0.
    campaign: str
    period: str
    time: float
    win_by: float
    bill_by: float
    price: int  # Nanos for one impression, in the bid's currency.
    multiplier: float
    rate: float  # The campaign's currency per unit of the bid's.
    cost: int  # The most that a bill can book. This and what follows are in the campaign's currency.
    value: int
    deficit: int


class Signer:
    """Writes tickets as letters and digits, which every client leaves alone."""

    def __init__(self, secret: bytes) -> None:
        self._signature = hashlib.blake2b(key=secret, person=b"signature")
        self._mask = hashlib.blake2b(key=secret, person=b"mask", digest_size=16)
        self._encode, self._decode = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(Ticket).decode

    def write(self, ticket: Ticket) -> tuple[str, str, str, str]:
        """A token for each `Kind`, so that one notice's URL cannot be turned into another's."""
        packed = self._encode(self._toggle_mask(ticket))
        text, tags = packed.hex(), self._tags(packed)
        return text + tags[:TAG], text + tags[TAG:64], text + tags[64:96], text + tags[96:]

    def read(self, kind: Kind, token: str) -> Ticket | None:
        """The ticket in a token; None if it is forged or altered."""
        try:
            packed = bytes.fromhex(token[:-TAG])
        except ValueError:
            return None
        expected = packed.hex() + self._tags(packed)[kind * TAG : (kind + 1) * TAG]
        if not (token.isascii() and hmac.compare_digest(token, expected)):
            return None
        return self._toggle_mask(self._decode(packed))

    def _tags(self, packed: bytes) -> str:
        signature = self._signature.copy()
        signature.update(packed)
        return signature.hexdigest()

    def _toggle_mask(self, ticket: Ticket) -> Ticket:
        """Hide, or show again, what a bid is worth: a seller who knew could set floors to match."""
        mask = self._mask.copy()
        mask.update(b"%d %d" % (ticket.worker, ticket.serial))
        pad = int.from_bytes(mask.digest())
        return replace(ticket, value=ticket.value ^ (pad >> 64), deficit=ticket.deficit ^ (pad & LOW_64_BITS))
