"""The server's first process: it starts the others, reloads the settings, and stops them all."""

import asyncio
import logging
import multiprocessing
import signal
import socket
from collections.abc import Callable
from contextlib import closing, suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path

import uvloop

from bidwell.live.metrics import shared_counters
from bidwell.live.process import Shared, rehearse_all, set_up_process, work, work_for_supervisor
from bidwell.live.settings import Settings
from bidwell.live.store.store import Store
from bidwell.live.web.routes import Dashboard
from bidwell.problem.errors import InputError

NEED_RESTART = ("store", "host", "port", "workers", "exchanges", "frequency_megabytes")

log = logging.getLogger("bidwell")


def serve(read: Callable[[], Settings], dashboard: Dashboard) -> None:
    """Run until SIGTERM or Ctrl-C. `read` gives the settings, at the start and on every SIGHUP."""
    set_up_process()
    settings = read()
    with closing(_bind(settings)) as listening:
        _prepare(settings)
        shared = Shared(listening, dashboard, shared_counters(settings.workers))
        uvloop.run(Supervisor(read, settings, shared).run())


class Supervisor:
    """It is a worker too, and it restarts any of the others that dies."""

    def __init__(self, read: Callable[[], Settings], settings: Settings, shared: Shared) -> None:
        self._read = read
        self._settings = settings
        self._shared = shared
        self._others: dict[int, tuple[BaseProcess, Connection]] = {}
        self._orders: asyncio.Queue[Settings | None] = asyncio.Queue()
        self._hung_up = asyncio.Event()
        self._tasks: list[asyncio.Task[None]] = []

    async def run(self) -> None:
        loop = asyncio.get_running_loop()
        loop.add_signal_handler(signal.SIGHUP, self._hung_up.set)
        for stop in (signal.SIGINT, signal.SIGTERM):
            loop.add_signal_handler(stop, self._stop_all)
        self._tasks = [
            loop.create_task(self._keep_others_running()),
            loop.create_task(self._reload_on_request()),
        ]
        try:
            await work(self._settings, self._orders.get, self._shared, number=0)
        finally:
            self._stop_all()
            for process, _ in self._others.values():
                process.join()

    def _stop_all(self) -> None:
        self._orders.put_nowait(None)
        for task in self._tasks:
            task.cancel()
        for _, pipe in self._others.values():
            pipe.close()

    async def _keep_others_running(self) -> None:
        context = multiprocessing.get_context("spawn")
        while True:
            for number in range(1, self._settings.workers):
                if number in self._others:
                    process, _ = self._others[number]
                    if process.is_alive():
                        continue
                    log.error("Worker %d stopped with code %s: starting another.", number, process.exitcode)
                theirs, ours = context.Pipe(duplex=False)
                process = context.Process(target=work_for_supervisor, args=(theirs, self._shared, number))
                process.start()
                theirs.close()
                self._others[number] = process, ours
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
                continue
            self._orders.put_nowait(self._settings)
            for _, pipe in self._others.values():
                with suppress(OSError):
                    pipe.send(self._settings)

    def _reread(self) -> Settings:
        settings = self._read()
        for name in NEED_RESTART:
            if getattr(settings, name) != getattr(self._settings, name):
                raise InputError(f"a change to {name} needs a restart")
        _prepare(settings)
        return settings


def _prepare(settings: Settings) -> None:
    """Check what only a trial can, then put the budgets in force."""
    for campaign in settings.campaigns:
        campaign.value_function()
        if campaign.history and not Path(campaign.history).exists():
            raise InputError(f"campaign {campaign.id!r}: there is no history at {campaign.history}")
    for block_list in settings.block_lists.values():
        block_list.read()
    rehearse_all(settings)
    if settings.auction_log:
        try:
            Path(settings.auction_log).mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(
                f"auction_log must be a folder, not {settings.auction_log}: {error.strerror}"
            ) from error
    with closing(Store(settings.store)) as store:
        store.publish(settings.campaigns)


def _bind(settings: Settings) -> socket.socket:
    """The workers' socket. It listens only once one of them is ready."""
    listening = socket.socket(socket.AF_INET6 if ":" in settings.host else socket.AF_INET)
    listening.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listening.bind((settings.host, settings.port))
    except OSError as error:
        raise InputError(f"cannot listen on {settings.own_url}: {error.strerror}") from error
    return listening
