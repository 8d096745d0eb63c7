"""Uploaded exports as a fitted plan, which stays in memory only while its page is in use."""

import asyncio
import re
import secrets
import shutil
import tempfile
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Literal

import msgspec

from bidwell.planning.plan import plan, replan
from bidwell.planning.results import Plan
from bidwell.problem.errors import InputError

MOST_ACCOUNTS = 4
IDLE_SECONDS = 15 * 60
_planning = threading.Lock()  # One plan at a time bounds the memory.

Upload = tuple[str, IO[bytes]]  # A file's name and content.


class Choices(msgspec.Struct, forbid_unknown_fields=True):
    """How to read the files and learn from them, as `plan` takes it."""

    goal: str | None = None
    by: str | None = None
    columns: dict[str, list[str]] = {}
    decimal: str | None = None
    date_order: str | None = None
    exclude: list[str] = []
    sale: list[str] = []
    sale_lift: float | None = None
    lead_value: dict[str, float] | None = None  # By name, for campaigns beside ones for sales.


class Limits(msgspec.Struct, forbid_unknown_fields=True):
    budget: float | Literal["today"] = "today"
    floor: float | None = None  # The least ROAS; or, for conversions, the most that one may cost.
    worth: float | None = None  # The margin in per cent; or, for conversions, what one is worth.


@dataclass(frozen=True)
class UploadedAccount:
    first_plan: Plan  # For today's spend.
    source: str

    def plan(self, limits: Limits) -> Plan:
        given: dict[str, float | None] = {"max_cpa": limits.floor, "lead_value": limits.worth}
        if self.first_plan.export.goal == "revenue":
            given = {"min_roi": limits.floor or 0.0, "margin": limits.worth and limits.worth / 100}
        with _planning:
            return replan(self.first_plan, budget=limits.budget, **given)


def read_account(exports: Sequence[Upload], earlier_plan: Upload | None, choices: Choices) -> UploadedAccount:
    """The files are on disk only while they are read, in a folder that only this user can open."""
    names: dict[Path, str] = {}

    def saved(upload: Upload) -> Path:
        name, content = upload
        path = Path(folder, str(len(names)), re.sub(r"[^\w .()&+,-]", "_", name)[-60:].strip(". ") or "_")
        path.parent.mkdir()
        with path.open("wb") as file:
            shutil.copyfileobj(content, file)
        names[path] = name
        return path

    def with_own_names(text: str) -> str:
        for path, name in names.items():
            text = text.replace(str(path), name)
        return text

    with _planning, tempfile.TemporaryDirectory(prefix="bidwell-") as folder:
        paths = [saved(upload) for upload in exports]
        earlier = saved(earlier_plan) if earlier_plan else None
        try:
            first = plan(paths, budget="today", earlier=earlier, **msgspec.structs.asdict(choices))
        except InputError as error:
            error.args = (with_own_names(str(error)),)
            raise
    export = replace(first.export, notes=tuple(map(with_own_names, first.export.notes)))
    first = replace(first, splitter=replace(first.splitter, model=replace(first.model, export=export)))
    return UploadedAccount(first, ", ".join(name for name, _ in exports))


def warm_up() -> None:
    """Load the planner's kernels while the user looks for their files."""
    days = [f"2027-01-{day:02}" for day in range(1, 15)]
    report = {"date": days * 2, "campaign": ["A"] * 14 + ["B"] * 14, "spend": [9] * 28, "revenue": range(28)}
    with _planning:
        plan(report, budget=20)


class OpenAccounts:
    """By a key that only the page knows. Use it on the event loop."""

    def __init__(self) -> None:
        self._accounts: dict[str, tuple[UploadedAccount, asyncio.TimerHandle]] = {}

    def open(self, account: UploadedAccount) -> str:
        if len(self._accounts) == MOST_ACCOUNTS:
            self.close(next(iter(self._accounts)))
        key = secrets.token_urlsafe()
        self._keep(key, account)
        return key

    def use(self, key: str) -> UploadedAccount | None:
        if account := self.close(key):
            self._keep(key, account)
        return account

    def close(self, key: str) -> UploadedAccount | None:
        if key not in self._accounts:
            return None
        account, timer = self._accounts.pop(key)
        timer.cancel()
        return account

    def _keep(self, key: str, account: UploadedAccount) -> None:
        self._accounts[key] = (account, asyncio.get_running_loop().call_later(IDLE_SECONDS, self.close, key))
