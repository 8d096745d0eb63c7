"""One exchange's path for bid requests."""

import gzip
import math
from urllib.parse import urlsplit

from bidwell.live.bidding.bidding import Bidding
from bidwell.live.bidding.call import Call
from bidwell.live.bidding.features import place_of
from bidwell.live.bidding.google import feedback_in
from bidwell.live.bidding.markup import Markup
from bidwell.live.bidding.openrtb import read_request
from bidwell.live.clock import uptime
from bidwell.live.settings import Exchange, is_loopback
from bidwell.live.web.messages import JSON, LARGEST_BODY, NEEDS_TOKEN, Request, Response, only
from bidwell.live.worker import Worker

# A smaller answer is sent sooner than compressed, but an exchange that limits answers wants all compressed.
GZIP_FROM_BYTES = 4096
VERSION = b"x-openrtb-version: 2.6\r\n"
CORS = b"access-control-allow-origin: %b\r\naccess-control-allow-credentials: true\r\nvary: origin\r\n"
PREFLIGHT = (
    b"access-control-allow-methods: POST\r\naccess-control-max-age: 7200\r\n"
    b"access-control-allow-headers: authorization, content-encoding, content-type, x-openrtb-version\r\n"
)


class BidEndpoint:
    def __init__(self, exchange: Exchange, worker: Worker) -> None:
        self._exchange = exchange
        self._worker = worker
        self._bidding = Bidding(exchange, worker)
        self._markup = Markup(exchange, worker.settings.public_url, worker.tokens)
        self._is_google = exchange.is_google
        self._always_needs_token = bool(worker.settings.exposed or exchange.token)
        own_token = worker.tokens.bidding_token(exchange.name)
        self._tokens = [exchange.token] if exchange.token else [own_token, worker.token]

    def answer(self, requests: list[Request]) -> list[Response]:
        """Each stage runs over the whole batch, which keeps its code in the processor's caches."""
        read = [self._read(request) for request in requests]
        calls = [each for each in read if isinstance(each, Call)]
        self._bidding.bid(calls)
        responses = [
            self._write(request, each) if isinstance(each, Call) else each
            for request, each in zip(requests, read, strict=True)
        ]
        metrics, now = self._worker.metrics, uptime()
        bids = [len(call.bids) for call in calls if call.bids]
        metrics.count("requests", "bid", len(bids))
        metrics.count("requests", "no_bid", len(calls) - len(bids))
        metrics.count("bids", number=sum(bids))
        metrics.time([now - call.arrival_uptime for call in calls])
        return responses

    def _read(self, request: Request) -> Call | Response:
        if request.method == b"OPTIONS":
            return Response(204, b"", self._headers(request) + PREFLIGHT)
        if request.method != b"POST":
            return self._refuse(only(b"POST"), "it was not a POST")
        needs_token = self._always_needs_token or (
            b"origin" in request.headers and self._is_stranger(request)
        )
        if needs_token and not request.has_token(*self._tokens):
            return self._refuse(
                NEEDS_TOKEN, "it lacked the token, or came from a page that is not in origins"
            )
        try:
            body = request.inflated(LARGEST_BODY)
            asked = read_request(body)
        except ValueError as error:
            self._worker.metrics.count("requests", "invalid")
            # The specification asks for an empty 400, so the cause goes in a header.
            cause = b"x-bidwell-error: %b\r\n" % str(error)[:200].encode("unicode_escape")
            response = Response(getattr(error, "status", 400), b"", self._headers(request) + cause)
            return self._refuse(response, str(error))
        if self._is_google:
            for feedback in feedback_in(asked, self._worker.tokens):
                self._worker.turns.take_feedback(feedback)
        allowed_seconds = (asked.tmax - self._exchange.network_ms) / 1000 if asked.tmax else math.inf
        arrival = request.arrival_uptime
        return Call(asked, body, place_of(asked), arrival, arrival + allowed_seconds)

    def _refuse(self, response: Response, cause: str) -> Response:
        self._worker.funnel.refuse(self._exchange.path, cause)
        return response

    def _write(self, request: Request, call: Call) -> Response:
        """The bids that do not fit the exchange's largest response are withdrawn."""
        headers = self._headers(request) if b"origin" in request.headers else VERSION
        largest = self._exchange.largest_response_bytes
        while bids := call.bids:
            body = self._markup.response(str(call.request.id), bids)
            if largest and len(body) > largest:
                fitting = min(len(bids) * largest // len(body), len(bids) - 1)
                while len(bids) > fitting:
                    self._bidding.placer.withdraw(bids.pop(), "too_large")
            elif (largest or len(body) >= GZIP_FROM_BYTES) and request.accepts_gzip():
                return Response(200, gzip.compress(body, 1), headers + JSON + b"content-encoding: gzip\r\n")
            else:
                return Response(200, body, headers + JSON)
        return Response(204, b"", headers)

    def _headers(self, request: Request) -> bytes:
        origin = request.headers.get(b"origin")
        return VERSION + CORS % origin if origin and not self._is_stranger(request) else VERSION

    def _is_stranger(self, request: Request) -> bool:
        """Whether it comes from a web page that the settings do not allow."""
        if not request.headers.get(b"origin"):
            return False
        origin = request.headers[b"origin"].decode("latin-1")
        if (allowed := self._worker.settings.origins) is not None:
            return origin not in allowed
        # Loopback needs no token, so a site open in the operator's browser must not reach it. Browsers mark
        # such a request, unless the site has pointed a name of its own at this machine.
        host = request.headers.get(b"host", b"localhost").decode("latin-1")
        from_browser = b"sec-fetch-site" in request.headers or not _is_local(host)
        return from_browser and not self._always_needs_token and not _is_local(origin)


def _is_local(address: str) -> bool:
    try:
        return is_loopback(urlsplit("//" + address.rpartition("//")[2]).hostname or "")
    except ValueError:
        return False
