"""How each exchange acts, by its own documents: what it asks, which bids it takes, which URLs it calls.

They do not read the server's presets, so each can be played against the wrong one.
"""

import base64
import hmac
import itertools
import re
import secrets
from typing import Any, NamedTuple

from bidwell.live.settings import Exchange

Json = dict[str, Any]
OUTBID = 102
# The keys in Google's guide, for a server that has none of its own.
SAMPLE_KEYS = "skU7Ax_NL5pPAFyKdkfZjZz2-VhIN8bjj1rVFOaJ_5o=", "arO23ykdNqUQ5LEoQ0FVmPkBd7xB5CO89PDZlSjpFxo="
GOOGLE_BILLING_IDS = (1001, 1002)


class Calls(NamedTuple):
    """The URLs that follow an auction."""

    at_auction: list[str]
    at_impression: list[str]


class OpenRtb:
    """A win notice at the auction, a bill at the impression, and loss notices."""

    auction = "second"
    headers = "content-type: application/json\r\n"
    ready_path = ""

    def __init__(self, account: Exchange) -> None:
        self._account = account
        self._keys = account.price_keys()

    def ask(self, request: Json, auction: str) -> Json:
        return request | {"at": 1 if auction == "first" else 2}

    def refusal(self, request: Json, response: Json, size_bytes: int) -> str:
        """Why it would throw out the bid; empty if it takes it."""
        return "" if _bid_in(response).get("adm") else "no markup"

    def charge(self, cpm: float) -> float:
        return round(cpm, 6)

    def won(self, bid: Json, paid_cpm: float, to_win_cpm: float) -> Calls:
        price = f"{paid_cpm:.6f}"
        return Calls(
            _urls(bid, "nurl", PRICE=price, MIN_TO_WIN=""), _urls(bid, "burl", PRICE=price, MIN_TO_WIN="")
        )

    def lost(self, bid: Json, to_win_cpm: float) -> list[str]:
        return _urls(bid, "lurl", LOSS=OUTBID, MIN_TO_WIN="")


class Google(OpenRtb):
    """Only a bill, with an encrypted price in micros for one impression. Results ride on later requests."""

    auction = "first"

    def __init__(self, account: Exchange) -> None:
        super().__init__(account)
        self._feedback: list[Json] = []
        billing_ids = account.billing_ids or GOOGLE_BILLING_IDS
        self._billing_ids = itertools.cycle([billing_ids[:1], billing_ids])

    def ask(self, request: Json, auction: str) -> Json:
        listed = next(self._billing_ids)
        request["imp"][0]["ext"]["billing_id"] = [str(number) for number in listed]
        feedback, self._feedback = self._feedback, []
        return super().ask(request, auction) | {"ext": {"bid_feedback": feedback}}

    def refusal(self, request: Json, response: Json, size_bytes: int) -> str:
        listed = request["imp"][0]["ext"]["billing_id"]
        if len(listed) > 1 and str(_bid_in(response)["ext"].get("billing_id")) not in listed:
            return "no billing id"
        return super().refusal(request, response, size_bytes)

    def charge(self, cpm: float) -> float:
        return round(cpm, 3)

    def won(self, bid: Json, paid_cpm: float, to_win_cpm: float) -> Calls:
        self._tell(bid, 1, to_win_cpm)
        return Calls([], _urls(bid, "burl", PRICE=encrypt_price(round(paid_cpm * 1000), self._keys)))

    def lost(self, bid: Json, to_win_cpm: float) -> list[str]:
        self._tell(bid, 79, to_win_cpm)
        return []

    def _tell(self, bid: Json, status: int, to_win_cpm: float) -> None:
        result: Json = {"creative_status_code": status, "minimum_bid_to_win": to_win_cpm}
        token = bid["ext"].get("event_notification_token")
        if token and len(token["payload"]) <= 64:
            result["event_notification_token"] = token
        self._feedback.append(result)


class Xandr(OpenRtb):
    """Only `nurl`, at the impression. Its creatives are registered, and a bid names its seat."""

    ready_path = "/ready"

    def refusal(self, request: Json, response: Json, size_bytes: int) -> str:
        if not response["seatbid"][0].get("seat"):
            return "no seat"
        return "nurl too long" if len(_bid_in(response).get("nurl", "")) > 2000 else ""

    def won(self, bid: Json, paid_cpm: float, to_win_cpm: float) -> Calls:
        return Calls([], _urls(bid, "nurl", PRICE=f"{paid_cpm:.6f}"))

    def lost(self, bid: Json, to_win_cpm: float) -> list[str]:
        return []


class PrebidJs(OpenRtb):
    """First price, unstated. A banner's `nurl` is a pixel; a video's is fetched in place of its VAST."""

    auction = "first"
    headers = "content-type: text/plain\r\n"

    def ask(self, request: Json, auction: str) -> Json:
        return {name: value for name, value in request.items() if name != "cur"}

    def refusal(self, request: Json, response: Json, size_bytes: int) -> str:
        bid = _bid_in(response)
        if bid["mtype"] == 2 and "nurl" in bid:
            return "the player found no VAST at nurl"
        return super().refusal(request, response, size_bytes)

    def won(self, bid: Json, paid_cpm: float, to_win_cpm: float) -> Calls:
        trackers = re.findall(r"<Impression><!\[CDATA\[(\S*/bill/\S*?)\]\]>", bid["adm"])
        return Calls([], trackers + _urls(bid, "nurl", PRICE=bid["price"]))

    def lost(self, bid: Json, to_win_cpm: float) -> list[str]:
        return []


class PrebidServer(PrebidJs):
    """Its client fires the notices, and fills in no macro of `burl`."""

    headers = OpenRtb.headers

    def ask(self, request: Json, auction: str) -> Json:
        return OpenRtb.ask(self, request, auction)

    def won(self, bid: Json, paid_cpm: float, to_win_cpm: float) -> Calls:
        return Calls([], super().won(bid, paid_cpm, to_win_cpm).at_impression + _urls(bid, "burl"))


class IndexExchange(OpenRtb):
    """Only a bill, which must ask for the price. That is encrypted for an account that has keys."""

    auction = "first"

    def refusal(self, request: Json, response: Json, size_bytes: int) -> str:
        bid = _bid_in(response)
        if not bid.get("adomain"):
            return "no adomain"
        if "${AUCTION_PRICE" not in bid["burl"] + bid.get("adm", ""):
            return "no price macro"
        return super().refusal(request, response, size_bytes)

    def won(self, bid: Json, paid_cpm: float, to_win_cpm: float) -> Calls:
        price = encrypt_price(round(paid_cpm * 1e6), self._keys) if self._keys else f"{paid_cpm:.6f}"
        return Calls([], _urls(bid, "burl", PRICE=price))

    def lost(self, bid: Json, to_win_cpm: float) -> list[str]:
        return []


class AppLovin(OpenRtb):
    """All three notices, with a macro of its own for the minimum to win. Answers must be small."""

    auction = "first"
    headers = OpenRtb.headers + "accept-encoding: gzip\r\n"

    def refusal(self, request: Json, response: Json, size_bytes: int) -> str:
        return "over 4 KB" if size_bytes > 4096 else super().refusal(request, response, size_bytes)

    def won(self, bid: Json, paid_cpm: float, to_win_cpm: float) -> Calls:
        price = f"{paid_cpm:.6f}"
        win_notice = _urls(bid, "nurl", PRICE=price, MINIMUM_BID_TO_WIN=f"{to_win_cpm:.6f}")
        return Calls(win_notice, _urls(bid, "burl", PRICE=price))

    def lost(self, bid: Json, to_win_cpm: float) -> list[str]:
        return _urls(bid, "lurl", LOSS=OUTBID)


BEHAVIOURS: dict[str, type[OpenRtb]] = {
    "openrtb": OpenRtb,
    "google": Google,
    "xandr": Xandr,
    "prebid-js": PrebidJs,
    "prebid-server": PrebidServer,
    "index": IndexExchange,
    "applovin": AppLovin,
}


def encrypt_price(micros: int, keys: tuple[bytes, bytes] | None, iv: bytes | None = None) -> str:
    encryption_key, integrity_key = keys or map(base64.urlsafe_b64decode, SAMPLE_KEYS)
    iv = iv or secrets.token_bytes(16)
    masked = micros ^ int.from_bytes(hmac.digest(encryption_key, iv, "sha1")[:8])
    signature = hmac.digest(integrity_key, micros.to_bytes(8) + iv, "sha1")[:4]
    return base64.urlsafe_b64encode(iv + masked.to_bytes(8) + signature).decode().rstrip("=")


def _bid_in(response: Json) -> Json:
    bid: Json = response["seatbid"][0]["bid"][0]
    return bid


def _urls(bid: Json, field: str, **macros: object) -> list[str]:
    """The bid's URL, if it has that one. A macro that the exchange does not know stays as it is."""

    def fill(macro: re.Match[str]) -> str:
        return str(macros.get(macro[1], macro[0]))

    return [re.sub(r"\$\{AUCTION_(\w+)(?::\w+)?\}", fill, bid[field])] if field in bid else []
