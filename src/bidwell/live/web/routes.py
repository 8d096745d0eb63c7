"""What each URL does, and who may call it."""

import asyncio
import re
import time
from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

import msgspec

from bidwell.live.ledger.money import LARGEST_BUDGET, to_nanos
from bidwell.live.ledger.notices import PATHS, Notice, read_notice
from bidwell.live.ledger.tickets import Kind, Ticket
from bidwell.live.status import Standing, read_status
from bidwell.live.store.booking import MEMORY_SECONDS
from bidwell.live.store.database import StoreError
from bidwell.live.web import pacers
from bidwell.live.web.bid_endpoint import BidEndpoint
from bidwell.live.web.messages import JSON, LARGEST_BODY, NEEDS_TOKEN, Request, Response, only, text
from bidwell.live.worker import Worker
from bidwell.problem.errors import check_number

# Draws the dashboard from the campaigns' standings and the counts of no-bids by reason.
Dashboard: TypeAlias = Callable[[Sequence[Standing], Mapping[str, int]], str]

LARGEST_RESULTS = 16 * LARGEST_BODY  # Of a pacer's results.
NO_CACHE = b"cache-control: no-store\r\n"
PAGE = NO_CACHE + (
    b"content-type: text/html; charset=utf-8\r\nrefresh: 5\r\nreferrer-policy: no-referrer\r\n"
    b"content-security-policy: default-src 'none'; style-src 'unsafe-inline'; img-src data:\r\n"
)
ACKNOWLEDGED = Response(204, headers=NO_CACHE)
NOT_FOUND = text(404, "there is nothing here; bid requests go to POST /openrtb")
STORE_DOWN = text(503, "the store is down: try again", b"retry-after: 1\r\n")
PACER_CALLS = {
    (b"PUT", None): pacers.set_terms,
    (b"DELETE", None): pacers.delete,
    (b"POST", b"/step"): pacers.step,
}
_PACER_PATH = re.compile(rb"/pacers/([\w.-]{1,64})(/step)?")


class Routes:
    def __init__(self, worker: Worker, dashboard: Dashboard) -> None:
        self._worker, self._metrics, self._dashboard = worker, worker.metrics, dashboard
        self._bid_endpoint = BidEndpoint(worker)

    def answer(self, requests: list[Request]) -> None:
        self._bid_endpoint.answer([request for request in requests if request.path == b"/openrtb"])
        for request in requests:
            if request.path != b"/openrtb" and (response := self._route(request)):
                request.respond(response)

    def _route(self, request: Request) -> Response | None:
        """None if the response comes later."""
        folder, _, rest = request.path[1:].decode("latin-1").partition("/")
        if folder in PATHS:
            return self._notice(request, folder, rest)
        if folder == "pacers":
            return self._pacer(request)
        if request.path not in (b"/", b"/healthz", b"/metrics"):
            return NOT_FOUND
        if request.method not in (b"GET", b"HEAD"):
            return only(b"GET, HEAD")
        if folder == "healthz":
            return text(200, "ok") if request.time < self._worker.ledger.bids_until else STORE_DOWN
        if self._worker.exposed and not request.has_token(self._worker.token):
            return NEEDS_TOKEN
        self._in_thread(request, self._prometheus if folder else self._page)
        return None

    def largest_body(self, request: Request) -> int:
        return (
            LARGEST_RESULTS
            if request.path.startswith(b"/pacers/") and request.has_token(self._worker.token)
            else LARGEST_BODY
        )

    def _notice(self, request: Request, name: str, token: str) -> Response | None:
        if request.method not in (b"GET", b"POST"):
            return only(b"GET, POST")
        kind, query = PATHS[name], request.parameters()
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

        def reply(stored: bool) -> None:
            self._metrics.count(*(("notices", name) if stored else ("notices_refused", "store_down")))
            request.respond(ACKNOWLEDGED if stored else STORE_DOWN)

        self._worker.record(notice, reply)
        return None

    def _conversion(self, request: Request, ticket: Ticket, query: Mapping[str, str]) -> Notice | Response:
        campaign = self._worker.campaigns.get(ticket.campaign)
        value = campaign.settings.conversion_value if campaign else None
        if "value" in query:
            if not request.has_token(self._worker.token):
                return NEEDS_TOKEN
            try:
                value = check_number("value", float(query["value"]), high=LARGEST_BUDGET)
            except ValueError:
                return text(400, f"value must be a number from 0 to {LARGEST_BUDGET:,.0f}")
        return Notice(Kind.CONVERSION, ticket, revenue=to_nanos(value or 0))

    def _pacer(self, request: Request) -> Response | None:
        if not request.has_token(self._worker.token):
            return NEEDS_TOKEN
        path = _PACER_PATH.fullmatch(request.path)
        if not path or not (call := PACER_CALLS.get((request.method, path[2]))):
            return text(404, "use PUT or DELETE /pacers/NAME, or POST /pacers/NAME/step")

        def work() -> Response:
            try:
                answer = call(self._worker.store, path[1].decode(), request.inflated(LARGEST_RESULTS))
            except StoreError:
                raise
            except (ValueError, RecursionError) as error:
                status = getattr(error, "status", 400)
                return Response(status, msgspec.json.encode({"error": str(error)[:500]}), JSON)
            return (
                Response(200, answer, JSON) if answer else Response(404, b'{"error":"no such pacer"}', JSON)
            )

        self._in_thread(request, work)
        return None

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

    def _in_thread(self, request: Request, work: Callable[[], Response]) -> None:
        def guarded() -> Response:
            try:
                return work()
            except StoreError:
                return STORE_DOWN
            except Exception:
                self._metrics.fault()
                return text(500, "a fault in the server: see its log")

        job = asyncio.get_running_loop().run_in_executor(None, guarded)
        job.add_done_callback(lambda _: request.respond(job.result()))
