"""The server's processes: starting them, reloading the settings, and stopping cleanly."""

import asyncio
import gc
import logging
import multiprocessing
import os
import signal
import socket
import sys
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import uvloop

from bidwell.live.bidding.learner import rehearse
from bidwell.live.metrics import Metrics, shared_counters
from bidwell.live.settings import Settings
from bidwell.live.store.store import Store
from bidwell.live.web import http
from bidwell.live.web.routes import Dashboard, Routes
from bidwell.live.worker import Worker
from bidwell.problem.errors import InputError

NEED_RESTART = ("store", "host", "port", "workers", "exchange")
DRAIN_SECONDS = 5.0

log = logging.getLogger("bidwell")


def serve(read: Callable[[], Settings], dashboard: Dashboard) -> None:
    """Run until SIGTERM or Ctrl-C. `read` gives the settings, at the start and on every SIGHUP."""
    _set_up_process()
    settings = read()
    with closing(_bind(settings)) as listening:
        _prepare(settings)
        uvloop.run(Supervisor(read, settings, listening, dashboard).run())


class Supervisor:
    """The first process. It is a worker too, and it restarts any of the others that dies."""

    def __init__(
        self, read: Callable[[], Settings], settings: Settings, listening: socket.socket, dashboard: Dashboard
    ) -> None:
        self._read, self._settings = read, settings
        self._shared = listening, dashboard, shared_counters(settings.workers)
        self._others: dict[int, tuple[Any, Connection]] = {}
        self._orders: asyncio.Queue[Settings | None] = asyncio.Queue()
        self._hung_up = asyncio.Event()

    async def run(self) -> None:
        loop = asyncio.get_running_loop()
        loop.add_signal_handler(signal.SIGHUP, self._hung_up.set)
        for stop in (signal.SIGINT, signal.SIGTERM):
            loop.add_signal_handler(stop, self._tell_all, None)
        self._chores = [
            loop.create_task(self._keep_others_running()),
            loop.create_task(self._reload_on_request()),
        ]
        try:
            await _work(self._settings, self._orders.get, *self._shared, row=0)
        finally:
            self._tell_all(None)
            for process, _ in self._others.values():
                process.join()

    def _tell_all(self, order: Settings | None) -> None:
        """Send new settings, or None for "stop"."""
        self._orders.put_nowait(order)
        for chore in self._chores if order is None else ():
            chore.cancel()
        for _, pipe in self._others.values():
            with suppress(OSError):
                pipe.send(order) if order else pipe.close()

    async def _keep_others_running(self) -> None:
        context = multiprocessing.get_context("spawn")
        while True:
            for row in range(1, self._settings.workers):
                if row in self._others:
                    if self._others[row][0].is_alive():
                        continue
                    log.error(
                        "Worker %d stopped with code %s: starting another.",
                        row,
                        self._others[row][0].exitcode,
                    )
                theirs, ours = context.Pipe(duplex=False)
                process = context.Process(target=_other_worker, args=(theirs, *self._shared, row))
                process.start()
                theirs.close()
                self._others[row] = process, ours
                with suppress(OSError):
                    await asyncio.to_thread(ours.send, self._settings)
            await asyncio.sleep(1)

    async def _reload_on_request(self) -> None:
        while await self._hung_up.wait():
            self._hung_up.clear()
            try:
                self._settings = await asyncio.to_thread(self._reread)
            except Exception as error:
                log.error("The old settings stay in force: %s", error)
            else:
                self._tell_all(self._settings)

    def _reread(self) -> Settings:
        settings = self._read()
        for name in NEED_RESTART:
            if getattr(settings, name) != getattr(self._settings, name):
                raise InputError(f"a change to {name} needs a restart")
        _prepare(settings)
        return settings


def _other_worker(
    pipe: Connection, listening: socket.socket, dashboard: Dashboard, counters: Any, row: int
) -> None:
    """It takes orders from the supervisor alone, and stops when their pipe closes, however that comes."""
    _set_up_process()
    for ignored in (signal.SIGINT, signal.SIGTERM):
        signal.signal(ignored, signal.SIG_IGN)

    async def next_order() -> Settings | None:
        loop, readable = asyncio.get_running_loop(), asyncio.Event()
        loop.add_reader(pipe.fileno(), readable.set)
        await readable.wait()
        loop.remove_reader(pipe.fileno())
        os.set_blocking(pipe.fileno(), True)
        try:
            settings: Settings = await asyncio.to_thread(pipe.recv)
        except (EOFError, OSError):
            return None
        await asyncio.to_thread(_rehearse_all, settings)
        return settings

    async def work() -> None:
        if settings := await next_order():
            await _work(settings, next_order, listening, dashboard, counters, row)

    try:
        uvloop.run(work())
    except InputError as error:
        sys.exit(f"Error: {error}")


async def _work(
    settings: Settings,
    next_order: Callable[[], Awaitable[Settings | None]],
    listening: socket.socket,
    dashboard: Dashboard,
    counters: Any,
    row: int,
) -> None:
    worker = Worker(settings, Metrics(counters, row))
    await worker.configure(settings)
    await worker.turn(full_round=True)
    listener = http.Listener(Routes(worker, dashboard))
    gc.freeze()
    server = await asyncio.get_running_loop().create_server(
        lambda: http.Connection(listener), sock=listening, backlog=4096
    )
    if row == 0:
        log.warning(
            "%s at %s/openrtb",
            "Logging bids, in shadow mode," if settings.shadow else "Bidding",
            settings.own_url,
        )

    async def sweep() -> None:
        while True:
            listener.sweep()
            await asyncio.sleep(1)

    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(worker.run())
        sweeping = tasks.create_task(sweep())
        while order := await next_order():
            try:
                await worker.configure(order)
                log.warning("Worker %d has the new settings.", row)
            except InputError as error:
                log.error("Worker %d keeps the old settings: %s", row, error)
        server.close()
        sweeping.cancel()
        with suppress(TimeoutError):
            async with asyncio.timeout(DRAIN_SECONDS):
                while listener.sweep(stopping=True):
                    await asyncio.sleep(0.01)
        worker.stop()


def _prepare(settings: Settings) -> None:
    """Check what only a trial can, then put the budgets in force."""
    for campaign in settings.campaigns:
        campaign.value_function()
        if campaign.history and not Path(campaign.history).exists():
            raise InputError(f"campaign {campaign.id!r}: there is no history at {campaign.history}")
    _rehearse_all(settings)
    if settings.auction_log:
        try:
            Path(settings.auction_log).mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(
                f"auction_log must be a folder, not {settings.auction_log}: {error.strerror}"
            ) from error
    with closing(Store(settings.store)) as store:
        store.publish(settings.campaigns)


def _rehearse_all(settings: Settings) -> None:
    for strategy in {campaign.strategy for campaign in settings.campaigns}:
        rehearse(strategy)


def _bind(settings: Settings) -> socket.socket:
    """The workers' socket. It listens only once one of them is ready."""
    listening = socket.socket(socket.AF_INET6 if ":" in settings.host else socket.AF_INET)
    listening.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listening.bind((settings.host, settings.port))
    except OSError as error:
        raise InputError(f"cannot listen on {settings.own_url}: {error.strerror}") from error
    return listening


def _set_up_process() -> None:
    logging.basicConfig(format="%(asctime)s %(message)s")
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    # A bid must not wait long for the store's thread, nor for a collection that walks every open bid.
    sys.setswitchinterval(0.0005)
    gc.set_threshold(700, 10, 100_000)
