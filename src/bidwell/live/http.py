"""HTTP/1.1 connections on httptools' parser, with limits on size and time.

An ASGI server spends a task on every request, which costs more than the bid does. Here a bid is
answered within the read that brought it.
"""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from http import HTTPStatus
from typing import Protocol, cast

import httptools
from msgspec import Struct

LARGEST_HEAD = 64 * 1024
LARGEST_BODY = 1024 * 1024
REQUEST_SECONDS = 10.0
IDLE_SECONDS = 120.0
_STATUS_LINES = {
    status.value: f"HTTP/1.1 {status.value} {status.phrase}\r\n".encode() for status in HTTPStatus
}


class Request(Struct, gc=False):
    method: bytes
    path: bytes
    query: bytes
    headers: dict[bytes, bytes]  # Names are in lower case.
    body: bytes
    time: float


class Response(Struct, gc=False):
    status: int
    body: bytes = b""
    headers: bytes = b""  # Whole lines.


Answer = Response | asyncio.Future[Response]


class App(Protocol):
    def answer(self, request: Request) -> Answer: ...

    def largest_body(self, request: Request) -> int: ...


def text(status: int, message: str, headers: bytes = b"") -> Response:
    kind = b"content-type: text/plain; charset=utf-8\r\nx-content-type-options: nosniff\r\n"
    return Response(status, message.encode(errors="replace") + b"\n", kind + headers)


class _Refusal(Exception):  # noqa: N818
    pass


class Connection(asyncio.Protocol):
    def __init__(self, app: App, everyone: set["Connection"]) -> None:
        self._app, self._everyone = app, everyone
        self._parser = httptools.HttpRequestParser(self)
        # Requests that wait for an earlier one's answer, each with whether to keep the connection.
        self._queue: deque[tuple[Request | Response, bool]] = deque()
        self._busy = self._congested = self._ending = self._in_request = False
        self._head_size, self._expires = 0, time.time() + IDLE_SECONDS

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._everyone.add(self)

    def connection_lost(self, error: Exception | None) -> None:
        self._everyone.discard(self)
        self._queue.clear()

    def data_received(self, data: bytes) -> None:
        if self._ending:
            return
        # The parser gathers a header before it reports it, so reads that bring nothing else are counted.
        self._head_size += len(data)
        try:
            self._parser.feed_data(data)
            if self._head_size > LARGEST_HEAD:
                raise _Refusal(431, "the headers are too large")
        except (_Refusal, httptools.HttpParserError, httptools.HttpParserUpgrade) as error:
            cause = error.__context__ or error
            self._ending = True
            self._take(text(*cause.args) if isinstance(cause, _Refusal) else text(400, "bad HTTP"), False)

    def on_message_begin(self) -> None:
        self._url, self._size = b"", 0
        self._in_request = True
        self._headers: dict[bytes, bytes] = {}
        self._parts: list[bytes] = []
        self._began = time.time()
        self._expires = self._began + REQUEST_SECONDS

    def on_url(self, part: bytes) -> None:
        self._url += part
        if len(self._url) > LARGEST_HEAD:
            raise _Refusal(414, "the URL is too long")

    def on_header(self, name: bytes, value: bytes) -> None:
        self._headers[name.lower()] = value

    def on_headers_complete(self) -> None:
        self._head_size = 0
        path, _, query = self._url.partition(b"?")
        self._request = Request(self._parser.get_method(), path, query, self._headers, b"", self._began)
        if (size := int(self._headers.get(b"content-length", 0))) > LARGEST_BODY:
            self._check_size(size)
        if b"expect" in self._headers and not self._busy:
            self._transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")

    def on_body(self, part: bytes) -> None:
        self._parts.append(part)
        self._head_size = 0
        self._size += len(part)
        if self._size > LARGEST_BODY:
            self._check_size(self._size)

    def on_message_complete(self) -> None:
        self._request.body = b"".join(self._parts)
        self._in_request, self._head_size = False, 0
        self._expires = self._began + IDLE_SECONDS
        self._take(self._request, self._parser.should_keep_alive())

    def pause_writing(self) -> None:
        self._congested = True

    def resume_writing(self) -> None:
        self._congested = False
        self._drain()

    def close_if(self, now: float, stopping: bool) -> None:
        if now > self._expires:
            self._transport.abort()
        elif stopping and not (self._busy or self._in_request):
            self._transport.close()

    def _check_size(self, size: int) -> None:
        if size > (limit := self._app.largest_body(self._request)):
            raise _Refusal(413, f"the body is larger than {limit:,} bytes")

    def _take(self, item: Request | Response, keep: bool) -> None:
        if self._busy or self._congested:
            self._queue.append((item, keep))
            self._transport.pause_reading()
        else:
            self._start(item, keep)

    def _start(self, item: Request | Response, keep: bool) -> None:
        if isinstance(item, Response):
            return self._send(item, keep, b"")
        answer = self._app.answer(item)
        if isinstance(answer, Response):
            return self._send(answer, keep, item.method)

        def finish(done: asyncio.Future[Response]) -> None:
            self._busy = False
            if not done.cancelled():
                self._send(done.result(), keep, item.method)
                self._drain()

        self._busy = True
        return answer.add_done_callback(finish)

    def _drain(self) -> None:
        while self._queue and not (self._busy or self._congested):
            self._start(*self._queue.popleft())
            if not (self._queue or self._transport.is_closing()):
                self._transport.resume_reading()

    def _send(self, response: Response, keep: bool, method: bytes) -> None:
        if self._transport.is_closing():
            return
        self._transport.write(
            b"%b%b%b%b\r\n%b"
            % (
                _STATUS_LINES[response.status],
                response.headers,
                b"" if response.status == 204 else b"content-length: %d\r\n" % len(response.body),
                b"connection: keep-alive\r\n" if keep else b"connection: close\r\n",
                b"" if method == b"HEAD" else response.body,
            )
        )
        if not keep:
            # Closing at once could reset a client that is still sending, before it reads the answer.
            self._ending, self._expires = True, time.time() + 2
            self._queue.clear()
            self._transport.write_eof()
            self._transport.resume_reading()


class Listener:
    def __init__(self, app: App) -> None:
        self._connections: set[Connection] = set()
        self.connect: Callable[[], Connection] = lambda: Connection(app, self._connections)

    def sweep(self, stopping: bool = False) -> bool:
        """Close connections that are out of time or, when stopping, idle. Says whether any are left."""
        now = time.time()
        for connection in list(self._connections):
            connection.close_if(now, stopping)
        return bool(self._connections)
