"""Refusing what did not come from the app's own page, or is too large, before any of it is read."""

import re

from starlette.middleware.base import RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

MOST_MEGABYTES = 50
# Another site can point its own name at this computer, so only these names are ours.
_OWN_HOST = re.compile(r"(?:127\.0\.0\.1|localhost)(?::\d+)?")
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
}


async def guard(request: Request, call_next: RequestResponseEndpoint) -> Response:
    response = _refusal(request) or await call_next(request)
    response.headers.update(_HEADERS)
    return response


def _refusal(request: Request) -> Response | None:
    headers = request.headers
    host = headers.get("host", "")
    follows_a_link = request.method == "GET" and headers.get("sec-fetch-mode") == "navigate"
    if (
        not _OWN_HOST.fullmatch(host)
        or headers.get("origin", f"http://{host}") != f"http://{host}"
        or not (follows_a_link or headers.get("sec-fetch-site", "none") in ("none", "same-origin"))
    ):
        return JSONResponse({"error": "Bidwell answers only its own page."}, 403)
    if "transfer-encoding" in headers:
        return JSONResponse({"error": "A request must state its length."}, 411)
    if int(headers.get("content-length", 0)) > MOST_MEGABYTES * 1e6:
        return JSONResponse({"error": f"The files come to over {MOST_MEGABYTES} MB. Export fewer days."}, 413)
    return None
