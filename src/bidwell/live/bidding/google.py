"""Google's extensions to a request: billing ids, and the results of earlier bids."""

from collections.abc import Iterator

from bidwell.live.bidding.openrtb import BidRequest, Imp, read_imp_extension, read_request_extension
from bidwell.live.ledger.messages import Feedback
from bidwell.live.ledger.notices import WON
from bidwell.live.ledger.tokens import Tokens
from bidwell.live.settings import Exchange

# Google's creative status codes, as OpenRTB's loss codes. Any other says that the bid was filtered.
LOSS_CODES = {
    1: WON,
    83: WON,  # It is shown only if the networks ahead of it in a mediation chain pass.
    79: 102,  # Outbid.
    80: 100,  # Under the floor.
}
FILTERED = 200


def billing_id(imp: Imp, exchange: Exchange) -> int | None:
    """The one to name in a bid: 0 if the imp lists none, and None if it lists none that may be used."""
    try:
        listed = read_imp_extension(imp.ext).billing_id if imp.ext else None
    except ValueError:
        return None
    if not listed:
        return 0
    return next((number for number in exchange.billing_ids or listed if number in listed), None)


def feedback_in(request: BidRequest, tokens: Tokens) -> Iterator[Feedback]:
    try:
        results = read_request_extension(request.ext).bid_feedback if request.ext else None
    except ValueError:
        return
    for result in results or ():
        token = result.event_notification_token
        if token and result.creative_status_code and (bid := tokens.read_feedback_token(token.payload)):
            loss_code = LOSS_CODES.get(result.creative_status_code, FILTERED)
            to_win_cpm = result.price if result.minimum_bid_to_win is None else result.minimum_bid_to_win
            yield Feedback(*bid, loss_code, to_win_cpm)
