"""A sweep's log as its campaigns. A short log travels to the workers; a long one, they read themselves."""

import dataclasses
import hashlib
import os
import socket
import threading
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from bidwell.evaluation.backtesting.campaigns import usable_campaigns
from bidwell.evaluation.comparing.market import Resampled
from bidwell.logs.censored import auction_rule, with_modelled_prices
from bidwell.logs.disk import DiskColumn, pieces
from bidwell.logs.history import histories
from bidwell.logs.layout import Layout
from bidwell.logs.log import Log, join
from bidwell.logs.reader import open_log
from bidwell.problem.errors import InputError


@dataclass(frozen=True, eq=False)
class Campaign:
    log: Log
    history: Log | None

    @cached_property
    def digest(self) -> str:
        digest = hashlib.sha256()
        for log in filter(None, (self.log, self.history)):
            digest.update(repr((log.valued, log.slot_shares, log.traffic_share)).encode())
            for name, column in log.columns().items():
                digest.update(name.encode())
                for (piece,) in pieces(column):
                    digest.update(piece.data)
        return digest.hexdigest()


@dataclass(frozen=True)
class Opened:
    whole: Log
    auction: str
    campaigns: dict[str, Campaign]
    notes: list[str]


@dataclass(frozen=True)
class Source:
    """All that a process needs to read a log and its history."""

    log: Any
    history: Any
    layout: Layout

    def open(self) -> Opened:
        whole = open_log(self.log, self.layout)
        auction = auction_rule(whole, self.layout.auction)
        parts, notes = usable_campaigns(whole)
        if len(whole.won):  # Joined again, so that many short campaigns do not fill the memory.
            modelled = (with_modelled_prices(part, auction) for part in parts.values())
            joined = join((piece for part in modelled for piece in part.pieces()), spill=_is_long(whole))
            parts = joined.by_campaign()
        pasts: dict[str, Log] = {}
        if self.history is not None:
            past = open_log(self.history, self.layout, "history").in_memory()
            found, remarks = histories(past, parts, auction)
            pasts = {name: _alone(with_modelled_prices(own, auction)) for name, own in found.items()}
            notes += remarks
        campaigns = {name: Campaign(_alone(part), pasts.get(name)) for name, part in parts.items()}
        return Opened(whole, auction, campaigns, notes)

    @property
    def names(self) -> list[str]:
        """Those of the log's files and folders."""
        return [Path(each).name or str(each) for each in _listed(self.log) if _is_path(each)]

    @cached_property
    def from_anywhere(self) -> "Source":
        """With paths that do not depend on the working folder."""
        log, history = (
            [Path(each).absolute() if _is_path(each) else each for each in _listed(given)]
            for given in (self.log, self.history)
        )
        return Source(log, None if self.history is None else history, self.layout)


class Handle:
    """One campaign, in whichever process holds this."""

    def __init__(self, source: Source, name: str, campaign: Campaign) -> None:
        self._source, self._name = source, name
        self._held: Campaign | str = campaign  # Or, once sent without it, its digest.

    def campaign(self) -> Campaign:
        return _read_here(self._source, self._name, self._held) if isinstance(self._held, str) else self._held

    def draw(self, seed: int) -> Log:
        return resampled(self.campaign(), seed) if seed else self.campaign().log

    def __getstate__(self) -> dict[str, Any]:
        if isinstance(self._held, Campaign) and not _is_long(self._held.log):
            return {"_held": self._held}
        digest = self._held if isinstance(self._held, str) else self._held.digest
        return {"_source": self._source.from_anywhere, "_name": self._name, "_held": digest}


@lru_cache(maxsize=2)  # Drawing takes as long as a replay, and one draw serves many runs.
def resampled(campaign: Campaign, seed: int) -> Log:
    """Piece by piece, so that a long log stays on disk."""
    return join((Resampled(piece)(seed) for piece in campaign.log.pieces()), spill=_is_long(campaign.log))


# A worker reads a log once, and keeps it in its own temporary files until it is asked for another.
_last_read: dict[str, Campaign] = {}
_reading = threading.Lock()


def _read_here(source: Source, name: str, digest: str) -> Campaign:
    with _reading:
        if name in _last_read and _last_read[name].digest == digest:
            return _last_read[name]
        _last_read.clear()
        fix = "A long log must be at the same path for every worker, and stay as it is during the sweep"
        try:
            _last_read.update(source.open().campaigns)
        except InputError as error:
            raise InputError(f"a worker on {socket.gethostname()} cannot read {error}. {fix}") from None
        if name not in _last_read or _last_read[name].digest != digest:
            raise InputError(f"a worker on {socket.gethostname()} found other auctions in the log. {fix}")
        return _last_read[name]


def _alone(log: Log) -> Log:
    """As the log of one campaign, which no run need group or order again."""
    none = np.empty(0, np.int64)
    return dataclasses.replace(log, campaign=none, campaign_names=(), row=none)


def _is_long(log: Log) -> bool:
    return isinstance(log.value, DiskColumn)


def _is_path(given: Any) -> bool:
    return isinstance(given, str | os.PathLike)


def _listed(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [given]
