"""Finished runs, kept in SQLite so that an interrupted sweep resumes. A run is there whole or not at all."""

import json
import sqlite3
import time
from collections.abc import Mapping
from pathlib import Path

from bidwell.evaluation.comparing.market import Run
from bidwell.problem.errors import InputError

SECONDS_BETWEEN_SAVES = 0.5


class Journal:
    """`markets` and `strategies` give each name a digest of all that decides its runs.

    Runs are filed under those digests, so one that was made from other inputs is never found.
    """

    def __init__(self, path: Path, markets: Mapping[str, str], strategies: Mapping[str, str]) -> None:
        self._path, self._markets, self._strategies = path, markets, strategies
        self._unsaved: list[tuple[str, str]] = []
        self._saved_at = time.monotonic()
        self.found = 0
        try:
            self._database = sqlite3.connect(path)
            self._database.execute("CREATE TABLE IF NOT EXISTS runs (key TEXT PRIMARY KEY, run TEXT)")
            self._runs = dict(self._database.execute("SELECT key, run FROM runs"))
        except sqlite3.Error as error:
            raise InputError(f"cannot use {path} ({error}): remove it, or choose another folder") from error

    def find(self, market: str, strategy: str, seed: int) -> Run | None:
        saved = self._runs.get(self._key(market, strategy, seed))
        self.found += saved is not None
        return Run(**json.loads(saved)) if saved else None

    def add(self, market: str, strategy: str, seed: int, run: Run) -> None:
        self._unsaved.append((self._key(market, strategy, seed), json.dumps(vars(run) | {"traces": {}})))
        if time.monotonic() - self._saved_at > SECONDS_BETWEEN_SAVES:
            self._save()

    def close(self) -> None:
        try:
            self._save()
        finally:
            self._database.close()

    def _key(self, market: str, strategy: str, seed: int) -> str:
        return f"{self._markets[market]} {self._strategies[strategy]} {seed}"

    def _save(self) -> None:
        try:
            with self._database:
                self._database.executemany("INSERT OR REPLACE INTO runs VALUES (?, ?)", self._unsaved)
        except sqlite3.Error as error:
            raise InputError(f"cannot write {self._path}: {error}") from error
        self._unsaved, self._saved_at = [], time.monotonic()
