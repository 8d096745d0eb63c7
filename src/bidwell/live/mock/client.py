"""One connection to `bidwell serve`. A general HTTP client would be slower than the server."""

import asyncio
import gzip
import re
import time

from bidwell.problem.errors import InputError

RETRY_SECONDS = 0.05
ANSWER_SECONDS = 10.0


class Client:
    def __init__(self, host: str, port: int) -> None:
        self._address = host, port
        self._streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None

    async def call(self, path: str, body: bytes = b"", headers: str = "") -> tuple[int, bytes]:
        """The status and the body. The status is 0 if the server did not answer."""
        method = "POST" if body else "GET"
        head = f"{method} {path} HTTP/1.1\r\nhost: bidwell\r\n{headers}content-length: {len(body)}\r\n\r\n"
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                self._streams = self._streams or await asyncio.open_connection(*self._address)
                reader, writer = self._streams
                writer.write(head.encode() + body)
                answer = await reader.readuntil(b"\r\n\r\n")
                length = re.search(rb"content-length: (\d+)", answer)
                content = await reader.readexactly(int(length[1])) if length else b""
                return int(answer[9:12]), gzip.decompress(content) if b"encoding: gzip" in answer else content
        except (OSError, EOFError, RuntimeError, ValueError):
            self.close()
            return 0, b""

    async def notify(self, url: str, patience_seconds: float) -> None:
        """Send a notice until it is acknowledged."""
        path = "/" + "/".join(url.split("/")[-2:])
        deadline = time.monotonic() + patience_seconds
        while (status := (await self.call(path))[0]) not in (204, 302):
            if time.monotonic() > deadline or 0 < status < 500:
                raise InputError(f"the server did not take a notice ({status or 'no answer'}): see its log")
            await asyncio.sleep(RETRY_SECONDS)

    def close(self) -> None:
        if self._streams:
            self._streams[1].close()
        self._streams = None
