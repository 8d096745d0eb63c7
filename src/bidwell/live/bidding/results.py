"""What came of each offer, told to its learner and to the auction log."""

import csv
import io
import logging
from collections import OrderedDict
from datetime import UTC, datetime
from pathlib import Path

from bidwell.live.bidding.campaign import Offer
from bidwell.live.ledger.money import from_nanos
from bidwell.live.ledger.notices import Notice
from bidwell.live.ledger.tickets import Kind

COLUMNS = ("time", "campaign", "value", "bid", "won", "paid", "min_to_win", "floor", "segment", "auction")
REMEMBERED = 100_000  # Offers taken for lost, in case they turn out to have won.


class Results:
    def __init__(self, worker: int) -> None:
        self.folder: str | None = None
        self._worker = worker
        self._rows: list[tuple[object, ...]] = []
        self._given_up: OrderedDict[int, Offer] = OrderedDict()

    def unsent(self, offer: Offer) -> None:
        """No bid, or one outbid by another of our campaigns."""
        offer.learner.lost(offer.bid)
        self._log(offer, None if offer.price else 0)  # The market never saw an outbid offer.

    def unknown(self, offer: Offer | None) -> None:
        """A bid in shadow mode, or one still open at shutdown."""
        if offer:
            self._log(offer, None)

    def heard(self, notice: Notice, offer: Offer | None) -> None:
        """A win, bill or loss; `offer` is None if its hold was gone."""
        serial = notice.ticket.serial
        if offer is None and (notice.kind == Kind.LOSS or not (offer := self._given_up.get(serial))):
            return
        if notice.min_to_win is not None:
            offer.min_to_win = notice.min_to_win
        if notice.kind == Kind.LOSS:
            self._give_up(serial, offer, notice)
            return
        # A win is learned before its bill if it can be: losses come at once, and alone they raise bids.
        priced = notice.kind == Kind.BILL or notice.paid is not None or offer.bid.first_price
        if offer.bid.status != "won" and priced:
            offer.counted = offer.learner.won(offer.bid, notice.paid, notice.quantity, offer.min_to_win)
            if offer.closed:
                offer.learner.closed(offer.counted, billed=True)
        if notice.kind == Kind.BILL and not offer.closed:
            offer.learner.closed(offer.counted or 0.0, billed=True)
            self._log(offer, 1, notice.paid)

    def expired(self, serial: int, offer: Offer) -> None:
        if offer.counted is None:
            self._give_up(serial, offer, None)
        else:
            offer.learner.closed(offer.counted, billed=False)
            self._log(offer, 0)

    def take_rows(self) -> list[tuple[object, ...]]:
        rows, self._rows = self._rows, []
        return rows

    def write(self, rows: list[tuple[object, ...]]) -> None:
        """Append to this worker's file for today, in one write, so that a crash leaves whole rows."""
        if not (rows and self.folder):
            return
        path = Path(self.folder, f"{datetime.now(UTC):%Y-%m-%d}-{self._worker:x}.csv")
        text = io.StringIO()
        try:
            csv.writer(text).writerows(rows if path.exists() else [COLUMNS, *rows])
            with path.open("ab", buffering=0) as file:
                file.write(text.getvalue().encode(errors="replace"))
        except OSError as error:
            logging.getLogger("bidwell").error("Cannot write the auction log %s: %s", path, error.strerror)

    def _give_up(self, serial: int, offer: Offer, notice: Notice | None) -> None:
        offer.learner.lost(offer.bid, notice)
        offer.closed = True
        self._given_up[serial] = offer
        if len(self._given_up) > REMEMBERED:
            self._given_up.popitem(last=False)
        self._log(offer, 0)

    def _log(self, offer: Offer, won: int | None, paid: int | None = None) -> None:
        if self.folder:
            bid, price = offer.bid, offer.min_to_win
            amounts = [None if nanos is None else from_nanos(nanos) for nanos in (offer.cost, paid, price)]
            segment = offer.segment if offer.segment.isprintable() else ascii(offer.segment)[1:-1]
            auction = "first" if bid.first_price else "second"
            self._rows.append(
                (
                    bid.time,
                    offer.lease.campaign,
                    bid.value,
                    amounts[0],
                    won,
                    *amounts[1:],
                    bid.floor,
                    segment,
                    auction,
                )
            )
