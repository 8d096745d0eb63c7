"""What came of each offer, told to its learner and to the auction log."""

from bidwell.live.bidding.arms import Offer
from bidwell.live.bidding.auction_log import AuctionLog
from bidwell.live.ledger.leases import Hold
from bidwell.live.ledger.notices import Notice
from bidwell.live.ledger.tickets import Kind

REMEMBERED = 100_000  # The latest bids, of which those taken for lost may turn out to have won.


class Results:
    def __init__(self, log: AuctionLog) -> None:
        self._log = log
        self._given_up: list[Offer | None] = [None] * REMEMBERED

    def unsent(self, offer: Offer) -> None:
        """No bid, or one outbid by another of our campaigns."""
        offer.learner.lost(offer.bid)
        self._log.add(offer, None if offer.price_nanos else 0)  # The market never saw an outbid offer.

    def unknown(self, offer: Offer | None) -> None:
        """A bid in shadow mode, one that could not be sent, or one still open at shutdown."""
        if offer:
            self._log.add(offer, None)

    def heard(self, notice: Notice, hold: Hold | None) -> None:
        """A win, bill or loss; `hold` is None if it had ended."""
        offer = hold and hold.offer
        if not offer and notice.kind != Kind.LOSS:
            offer = self._given_up[notice.ticket.serial % REMEMBERED]
            offer = offer if offer and offer.given_up_as == notice.ticket.serial else None
        if not offer:
            return
        if notice.min_to_win_nanos is not None:
            offer.min_to_win_nanos = notice.min_to_win_nanos
        if notice.kind == Kind.LOSS:
            offer.loss_code = notice.loss_code
            if hold and not hold.reported_lost:  # Or else a win may yet override it.
                self._give_up(notice.ticket.serial, offer)
            return
        paid_nanos = None if notice.doubt_nanos else notice.paid_nanos
        # A win is learned before its bill if it can be: losses come at once, and alone they raise bids.
        priced = notice.kind == Kind.BILL or paid_nanos is not None or offer.bid.first_price
        if offer.counted is None and priced:
            offer.counted = offer.learner.won(offer.bid, paid_nanos, notice.share, offer.min_to_win_nanos)
            if offer.given_up_as:
                offer.learner.closed(offer.counted, charged=True)
        if notice.kind == Kind.BILL and not offer.given_up_as:
            offer.learner.closed(offer.counted or 0.0, charged=True)
            self._log.add_win(offer, paid_nanos, notice.ticket.bid_id)

    def timed_out(self, hold: Hold) -> None:
        if hold.offer:
            self._give_up(hold.ticket.serial, hold.offer)

    def overdue(self, hold: Hold, kept: bool) -> None:
        """A win got no bill. If its money is `kept`, it is taken to have been shown."""
        if not (offer := hold.offer):
            return
        if offer.counted is None:
            offer.counted = offer.learner.won(offer.bid, None, 1.0, offer.min_to_win_nanos)
        offer.learner.closed(offer.counted, charged=kept)
        if kept:
            self._log.add_win(offer, None, hold.ticket.bid_id)
        else:
            self._log.add(offer, 0)

    def _give_up(self, serial: int, offer: Offer) -> None:
        offer.learner.lost(offer.bid, offer.loss_code, offer.min_to_win_nanos)
        offer.given_up_as = serial
        self._given_up[serial % REMEMBERED] = offer
        self._log.add(offer, 0)
