"""`POST /openrtb`."""

import gzip
import time
from urllib.parse import urlsplit

import msgspec

from bidwell.live.bidding.answer import Call
from bidwell.live.bidding.markup import Placed
from bidwell.live.bidding.openrtb import read_request
from bidwell.live.settings import is_loopback
from bidwell.live.web.messages import JSON, LARGEST_BODY, NEEDS_TOKEN, Request, Response, only
from bidwell.live.worker import Worker

VERSION = b"x-openrtb-version: 2.6\r\n"
CORS = b"access-control-allow-origin: %b\r\naccess-control-allow-credentials: true\r\nvary: origin\r\n"
PREFLIGHT = (
    b"access-control-allow-methods: POST\r\naccess-control-max-age: 7200\r\n"
    b"access-control-allow-headers: authorization, content-encoding, content-type, x-openrtb-version\r\n"
)
GZIP_FROM = 4096  # Bytes. A smaller answer is sent sooner than it is compressed.
HURRY_FROM = 8  # Requests that are waiting together.
_encode = msgspec.json.Encoder().encode


class BidEndpoint:
    def __init__(self, worker: Worker) -> None:
        self._worker, self._metrics = worker, worker.metrics

    def answer(self, requests: list[Request]) -> None:
        """Each stage runs over the whole batch, which keeps its code in the processor's caches."""
        calls = [(request, call) for request in requests if (call := self._read(request))]
        bids = [self._bid(call, len(calls) >= HURRY_FROM) for _, call in calls]
        responses = [self._write(*pair, placed) for pair, placed in zip(calls, bids, strict=True)]
        for (request, _), response in zip(calls, responses, strict=True):
            request.respond(response)
            self._metrics.time(time.time() - request.time)

    def _read(self, request: Request) -> Call | None:
        """The call to bid on; None for a request that this has answered."""
        if request.method == b"OPTIONS":
            response = Response(204, b"", self._headers(request) + PREFLIGHT)
        elif request.method != b"POST":
            response = only(b"POST")
        elif (self._worker.exposed or self._is_stranger(request)) and not request.has_token(
            self._worker.token
        ):
            response = NEEDS_TOKEN
        else:
            try:
                body = request.inflated(LARGEST_BODY)
                return self._worker.bidding.match(read_request(body), body, request.time)
            except ValueError as error:
                self._metrics.count("requests", "invalid")
                # The specification asks for an empty 400, so the cause goes in a header.
                cause = b"x-bidwell-error: %b\r\n" % str(error)[:200].encode("unicode_escape")
                response = Response(getattr(error, "status", 400), b"", self._headers(request) + cause)
        request.respond(response)
        return None

    def _bid(self, call: Call, hurried: bool) -> list[Placed]:
        try:
            return self._worker.bidding.bid(call, hurried)
        except Exception:
            self._metrics.fault()
            self._metrics.count("no_bids", "error")
            return []

    def _write(self, request: Request, call: Call, placed: list[Placed]) -> Response:
        self._metrics.count("requests", "bid" if placed else "no_bid")
        headers = self._headers(request)
        if not placed:
            return Response(204, b"", headers)
        body = _encode(self._worker.markup.response(call.request.id, placed))
        if len(body) >= GZIP_FROM and b"gzip" in request.headers.get(b"accept-encoding", b""):
            return Response(200, gzip.compress(body, 1), headers + JSON + b"content-encoding: gzip\r\n")
        return Response(200, body, headers + JSON)

    def _headers(self, request: Request) -> bytes:
        origin = request.headers.get(b"origin")
        return VERSION + CORS % origin if origin and not self._is_stranger(request) else VERSION

    def _is_stranger(self, request: Request) -> bool:
        """Whether it comes from a web page that the settings do not allow."""
        origin, allowed = request.headers.get(b"origin", b"").decode("latin-1"), self._worker.settings.origins
        if not origin or allowed is not None:
            return bool(origin and origin not in (allowed or ()))
        # Loopback needs no token, so a site open in the operator's browser must not reach it. Browsers mark
        # such a request, unless the site has pointed a name of its own at this machine.
        host = request.headers.get(b"host", b"localhost").decode("latin-1")
        from_browser = b"sec-fetch-site" in request.headers or not _is_local(host)
        return from_browser and not self._worker.exposed and not _is_local(origin)


def _is_local(address: str) -> bool:
    try:
        return is_loopback(urlsplit("//" + address.rpartition("//")[2]).hostname or "")
    except ValueError:
        return False
