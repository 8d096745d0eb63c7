"""Notices: the URLs that we hand out, and what a call to one of them says."""

from collections.abc import Mapping

from msgspec import Struct

from bidwell.live.ledger.money import LARGEST_CPM, NANOS_PER_CPM
from bidwell.live.ledger.tickets import Kind, Ticket

PATHS = {"win": Kind.WIN, "bill": Kind.BILL, "loss": Kind.LOSS, "conversion": Kind.CONVERSION}
PRICE_MACROS = "?price=${AUCTION_PRICE}&min=${AUCTION_MIN_TO_WIN}"
QUANTITY_MACRO = "&quantity=${AUCTION_MULTIPLIER}"
LOSS_MACROS = "?code=${AUCTION_LOSS}&min=${AUCTION_MIN_TO_WIN}"
WON = 0  # The loss code that says that the bid did not lose.


class Notice(Struct, array_like=True, gc=False):
    """Amounts are nanos of the campaign's currency; None where the exchange gave none."""

    kind: Kind
    ticket: Ticket
    paid: int | None = None
    min_to_win: int | None = None
    quantity: float = 1.0  # The share of the offered impressions that was won.
    loss_code: int | None = None
    revenue: int | None = None

    @property
    def cost(self) -> int:
        """What a bill books. Without a price that is the bid."""
        return round(self.ticket.cost * self.quantity) if self.paid is None else self.paid

    @property
    def value(self) -> int:
        return self.ticket.value if self.quantity == 1 else int(self.ticket.value * self.quantity)


def read_notice(kind: Kind, ticket: Ticket, query: Mapping[str, str]) -> Notice | None:
    """A win, bill or loss. None if it has no effect: an audit, or a loss whose code says "won"."""
    code = _number(query.get("code"))
    if "AUDIT" in query.values() or (kind == Kind.LOSS and code == WON):
        return None
    notice = Notice(kind, ticket, loss_code=None if code is None else int(code))
    scale = ticket.multiplier * ticket.rate
    if (cpm := _number(query.get("min"))) is not None:
        notice.min_to_win = round(min(cpm * NANOS_PER_CPM * scale, 1e18))
    if (won := _number(query.get("quantity"))) and won < ticket.multiplier:
        notice.quantity = max(won / ticket.multiplier, 1e-12)
    if (cpm := _number(query.get("price"))) is not None and round(cpm * NANOS_PER_CPM) <= ticket.price:
        notice.paid = min(round(cpm * NANOS_PER_CPM * scale * notice.quantity), ticket.cost)
    return notice


def _number(text: str | None) -> float | None:
    """An empty, unfilled or garbled macro is unknown, never zero."""
    try:
        number = float(text) if text else -1.0
    except ValueError:
        return None
    return number if 0 <= number <= LARGEST_CPM else None
