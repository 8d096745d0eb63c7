"""What each URL does, and who may call it."""

import asyncio
import gzip
import hmac
import re
import time
import zlib
from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias
from urllib.parse import parse_qsl

import msgspec

from bidwell.live import pacers
from bidwell.live.http import LARGEST_BODY, Answer, Request, Response, text
from bidwell.live.money import LARGEST_BUDGET, to_nanos
from bidwell.live.notices import PATHS, Notice, read_notice
from bidwell.live.openrtb import read_request
from bidwell.live.status import Standing, read_status
from bidwell.live.store.booking import MEMORY_SECONDS
from bidwell.live.store.database import StoreError
from bidwell.live.tickets import Kind, Ticket
from bidwell.live.worker import Worker
from bidwell.problem.errors import check_number

# Draws the dashboard from the campaigns' standings and the counts of no-bids by reason.
Dashboard: TypeAlias = Callable[[Sequence[Standing], Mapping[str, int]], str]

LARGEST_BATCH = 16 * LARGEST_BODY  # Of a pacer's results.
JSON = b"content-type: application/json\r\n"
VERSION = b"x-openrtb-version: 2.6\r\n"
NO_CACHE = b"cache-control: no-store\r\n"
PAGE = NO_CACHE + (
    b"content-type: text/html; charset=utf-8\r\nrefresh: 5\r\nreferrer-policy: no-referrer\r\n"
    b"content-security-policy: default-src 'none'; style-src 'unsafe-inline'; img-src data:\r\n"
)
PREFLIGHT = (
    b"access-control-allow-methods: POST\r\naccess-control-max-age: 7200\r\n"
    b"access-control-allow-headers: authorization, content-encoding, content-type, x-openrtb-version\r\n"
)
ACKNOWLEDGED = Response(204, headers=NO_CACHE)
NEEDS_TOKEN = text(401, "this needs the token: see bidwell status --token", b"www-authenticate: Bearer\r\n")
NOT_FOUND = text(404, "there is nothing here; bid requests go to POST /openrtb")
STORE_DOWN = text(503, "the store is down: try again", b"retry-after: 1\r\n")
GZIP_FROM = 4096  # Bytes. A smaller answer is sent sooner than it is compressed.
PACER_CALLS = {
    (b"PUT", None): pacers.set_terms,
    (b"DELETE", None): pacers.delete,
    (b"POST", b"/step"): pacers.step,
}
_PACER_PATH = re.compile(rb"/pacers/([\w.-]{1,64})(/step)?")
_encode = msgspec.json.Encoder().encode


class TooLargeError(ValueError):
    status = 413


class Routes:
    def __init__(self, worker: Worker, dashboard: Dashboard) -> None:
        self._worker, self._metrics, self._dashboard = worker, worker.metrics, dashboard

    def answer(self, request: Request) -> Answer:
        if request.path == b"/openrtb":
            return self._openrtb(request)
        folder, _, rest = request.path[1:].decode("latin-1").partition("/")
        if folder in PATHS:
            return self._notice(request, folder, rest)
        if folder == "pacers":
            return self._pacer(request)
        if request.path not in (b"/", b"/healthz", b"/metrics"):
            return NOT_FOUND
        if request.method not in (b"GET", b"HEAD"):
            return _only(b"GET, HEAD")
        if folder == "healthz":
            return text(200, "ok") if request.time < self._worker.ledger.bids_until else STORE_DOWN
        if self._worker.exposed and not self._has_token(request):
            return NEEDS_TOKEN
        return self._in_thread(self._prometheus if folder else self._page)

    def largest_body(self, request: Request) -> int:
        return (
            LARGEST_BATCH
            if request.path.startswith(b"/pacers/") and self._has_token(request)
            else LARGEST_BODY
        )

    def _openrtb(self, request: Request) -> Response:
        headers, origins = VERSION, self._worker.settings.origins
        if (origin := request.headers.get(b"origin")) and (
            origins is None or origin.decode("latin-1") in origins
        ):
            headers += b"access-control-allow-origin: %b\r\n" % origin
            headers += b"access-control-allow-credentials: true\r\nvary: origin\r\n"
        if request.method != b"POST":
            return Response(204, b"", headers + PREFLIGHT) if request.method == b"OPTIONS" else _only(b"POST")
        if self._worker.exposed and not self._has_token(request):
            return NEEDS_TOKEN
        try:
            body = _inflated(request.body, LARGEST_BODY)
            bid_request = read_request(body)
        except ValueError as error:
            self._metrics.count("requests", "invalid")
            # The specification asks for an empty 400, so the cause goes in a header.
            headers += b"x-bidwell-error: %b\r\n" % str(error)[:200].encode("unicode_escape")
            return Response(getattr(error, "status", 400), b"", headers)

        try:
            bids = self._worker.bidding.answer(bid_request, body, request.time)
        except Exception:
            self._metrics.fault()
            self._metrics.count("no_bids", "error")
            bids = None
        response = Response(200, _encode(bids), headers + JSON) if bids else Response(204, b"", headers)
        if len(response.body) >= GZIP_FROM and b"gzip" in request.headers.get(b"accept-encoding", b""):
            response.body = gzip.compress(response.body, 1)
            response.headers += b"content-encoding: gzip\r\n"
        self._metrics.count("requests", "bid" if bids else "no_bid")
        self._metrics.time(time.time() - request.time)
        return response

    def _notice(self, request: Request, name: str, token: str) -> Answer:
        if request.method not in (b"GET", b"POST"):
            return _only(b"GET, POST")
        kind, query = PATHS[name], _query(request)
        if (ticket := self._worker.signer.read(kind, token)) is None:
            self._metrics.count("notices_refused", "forged")
            return text(403, "this URL was not signed by this server")
        if not ticket.serial:
            return ACKNOWLEDGED
        if request.time > ticket.bill_by + MEMORY_SECONDS:
            self._metrics.count("notices_refused", "too_old")
            return text(410, "this notice is too old to be told from a repeat")
        notice = (
            self._conversion(request, ticket, query)
            if kind == Kind.CONVERSION
            else read_notice(kind, ticket, query)
        )
        if not isinstance(notice, Notice):
            return notice or ACKNOWLEDGED
        answer: asyncio.Future[Response] = asyncio.get_running_loop().create_future()

        def reply(stored: bool) -> None:
            self._metrics.count(*(("notices", name) if stored else ("notices_refused", "store_down")))
            answer.set_result(ACKNOWLEDGED if stored else STORE_DOWN)

        self._worker.record(notice, reply)
        return answer

    def _conversion(self, request: Request, ticket: Ticket, query: Mapping[str, str]) -> Notice | Response:
        campaign = self._worker.campaigns.get(ticket.campaign)
        value = campaign.settings.conversion_value if campaign else None
        if "value" in query:
            if not self._has_token(request):
                return NEEDS_TOKEN
            try:
                value = check_number("value", float(query["value"]), high=LARGEST_BUDGET)
            except ValueError:
                return text(400, f"value must be a number from 0 to {LARGEST_BUDGET:,.0f}")
        return Notice(Kind.CONVERSION, ticket, revenue=to_nanos(value or 0))

    def _pacer(self, request: Request) -> Answer:
        if not self._has_token(request):
            return NEEDS_TOKEN
        path = _PACER_PATH.fullmatch(request.path)
        if not path or not (call := PACER_CALLS.get((request.method, path[2]))):
            return text(404, "use PUT or DELETE /pacers/NAME, or POST /pacers/NAME/step")

        def work() -> Response:
            try:
                answer = call(self._worker.store, path[1].decode(), _inflated(request.body, LARGEST_BATCH))
            except StoreError:
                raise
            except (ValueError, RecursionError) as error:
                status = getattr(error, "status", 400)
                return Response(status, _encode({"error": str(error)[:500]}), JSON)
            return (
                Response(200, answer, JSON) if answer else Response(404, b'{"error":"no such pacer"}', JSON)
            )

        return self._in_thread(work)

    def _page(self) -> Response:
        page = self._dashboard(self._standings(), self._metrics.totals("no_bids"))
        return Response(200, page.encode(), PAGE)

    def _prometheus(self) -> Response:
        try:
            standings = self._standings() if self._worker.store_up else None
        except StoreError:
            standings = None
        return Response(
            200, self._metrics.exposition(standings), b"content-type: text/plain; version=0.0.4\r\n"
        )

    def _standings(self) -> list[Standing]:
        return read_status(self._worker.settings, self._worker.store, time.time())

    def _in_thread(self, work: Callable[[], Response]) -> Answer:
        def guarded() -> Response:
            try:
                return work()
            except StoreError:
                return STORE_DOWN
            except Exception:
                self._metrics.fault()
                return text(500, "a fault in the server: see its log")

        return asyncio.get_running_loop().run_in_executor(None, guarded)

    def _has_token(self, request: Request) -> bool:
        given = (
            request.headers.get(b"authorization", b"")[len("Bearer ") :]
            or _query(request).get("token", "").encode()
        )
        return hmac.compare_digest(given, (self._worker.settings.token or self._worker.store.token).encode())


def _query(request: Request) -> dict[str, str]:
    return dict(parse_qsl(request.query.decode("latin-1"), keep_blank_values=True))


def _inflated(body: bytes, limit: int) -> bytes:
    """Gzip is known by its first bytes, since Prebid.js sends it without a Content-Encoding."""
    if body[:2] != b"\x1f\x8b":
        return body
    try:
        body = zlib.decompressobj(31).decompress(body, limit + 1)
    except zlib.error as error:
        raise ValueError(f"bad gzip: {error}") from None
    if len(body) > limit:
        raise TooLargeError(f"the body is larger than {limit:,} bytes")
    return body


def _only(methods: bytes) -> Response:
    return text(405, f"use {methods.decode()}", b"allow: %b\r\n" % methods)
