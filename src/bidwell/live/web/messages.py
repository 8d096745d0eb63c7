"""HTTP requests and responses, as the routes see them."""

import hmac
import zlib
from collections.abc import Callable
from urllib.parse import parse_qsl

from msgspec import Struct

LARGEST_BODY = 1024 * 1024
JSON = b"content-type: application/json\r\n"


class TooLargeError(ValueError):
    status = 413


class Response(Struct, gc=False):
    status: int
    body: bytes = b""
    headers: bytes = b""  # Whole lines.


class Request(Struct, gc=False):
    method: bytes
    path: bytes
    query: bytes
    headers: dict[bytes, bytes]  # Names are in lower case.
    body: bytes
    time: float
    keep_alive: bool
    respond: Callable[[Response], None]  # To be called once, now or later.

    def parameters(self) -> dict[str, str]:
        return dict(parse_qsl(self.query.decode("latin-1"), keep_blank_values=True))

    def has_token(self, token: str) -> bool:
        bearer = self.headers.get(b"authorization", b"")[len("Bearer ") :]
        return hmac.compare_digest(bearer or self.parameters().get("token", "").encode(), token.encode())

    def inflated(self, limit: int) -> bytes:
        """The body. Gzip is known by its first bytes, since Prebid.js sends no Content-Encoding."""
        if self.body[:2] != b"\x1f\x8b":
            return self.body
        try:
            body = zlib.decompressobj(31).decompress(self.body, limit + 1)
        except zlib.error as error:
            raise ValueError(f"bad gzip: {error}") from None
        if len(body) > limit:
            raise TooLargeError(f"the body is larger than {limit:,} bytes")
        return body


def text(status: int, message: str, headers: bytes = b"") -> Response:
    kind = b"content-type: text/plain; charset=utf-8\r\nx-content-type-options: nosniff\r\n"
    return Response(status, message.encode() + b"\n", kind + headers)


def only(methods: bytes) -> Response:
    return text(405, f"use {methods.decode()}", b"allow: %b\r\n" % methods)


NEEDS_TOKEN = text(401, "this needs the token: see bidwell status --token", b"www-authenticate: Bearer\r\n")
