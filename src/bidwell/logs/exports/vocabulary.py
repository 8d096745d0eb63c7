"""What each ad platform calls things, in each language. The names are data, in `platforms/`."""

import re
import tomllib
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

import polars as pl

from bidwell.logs.tables.table import plain

_WORD_BREAK = r"[\W_]+"


@dataclass(frozen=True, kw_only=True)
class Platform:
    title: str
    aliases: list[str]  # As in a file's name, or a column of platforms.
    reports_revenue: bool
    minimum_budget: dict[str, dict[str, float]]  # For a day, by level and currency.
    dialects: list[dict[str, Any]]  # A download in one language, or an API: its headers by role, and words.

    def headers(self, role: str) -> list[str]:
        return [name.removesuffix("?") for dialect in self.dialects for name in dialect.get(role, ())]

    def all_headers(self) -> list[str]:
        roles = {role for dialect in self.dialects for role in dialect} - {"words"}
        return [name for role in sorted(roles) for name in self.headers(role)]


@cache
def platforms() -> dict[str, Platform]:
    """By key, in order. The key "" holds the names that belong to no platform."""
    found = {}
    for file in files("bidwell.logs.exports").joinpath("platforms").iterdir():
        data = tomllib.loads(file.read_text(encoding="utf-8"))
        found[file.name.removesuffix(".toml").replace("common", "")] = Platform(
            title=data.pop("title", ""),
            aliases=data.pop("aliases", []),
            reports_revenue=data.pop("reports_revenue", True),
            minimum_budget=data.pop("minimum_budget", {}),
            dialects=list(data.values()),
        )
    return dict(sorted(found.items()))


@cache
def headers_for(role: str) -> tuple[str, ...]:
    """In order of preference."""
    return tuple(dict.fromkeys(name for each in platforms().values() for name in each.headers(role)))


@cache
def known_headers() -> tuple[str, ...]:
    return tuple(name for each in platforms().values() for name in each.all_headers())


@cache
def words_for(meaning: str) -> tuple[str, ...]:
    dialects = [dialect for each in platforms().values() for dialect in each.dialects]
    return tuple(
        word.removesuffix("?") for each in dialects for word in each.get("words", {}).get(meaning, ())
    )


def last_date_beside(header: str) -> list[str]:
    """Where a header gives the first day that a row covers, those that give its last."""
    dialects = [dialect for each in platforms().values() for dialect in each.dialects]
    fitting = [each for each in dialects if plain(header) in map(plain, each.get("first_date", ()))]
    return [name for dialect in fitting for name in dialect["last_date"]]


def platform_by_headers(headers: Iterable[str]) -> str:
    """The one platform that uses most of these headers, or ""."""
    telling = set(map(plain, headers)) - set(map(plain, platforms()[""].all_headers()))
    votes = {key: len(telling & set(map(plain, each.all_headers()))) for key, each in platforms().items()}
    leaders = [key for key in votes if votes[key] == max(votes.values())]
    return leaders[0] if len(leaders) == 1 else ""


def platform_named(text: str) -> str:
    """The one platform that a text such as "facebook_ads" or "Google May.csv" names, or ""."""
    said = {plain(text), *re.split(_WORD_BREAK, text.casefold())}
    named = [key for key, each in platforms().items() if said & set(each.aliases)]
    return named[0] if len(named) == 1 else ""


def says(cells: pl.Series, meaning: str, *, first: bool = False) -> pl.Series:
    """Whether each cell has a word of this meaning in any language; or, with `first`, begins with one."""
    # Chinese, Japanese and Korean join their words.
    phrases = (_spaced(word) if word[0] < "\u3000" else _spaced(word).strip() for word in words_for(meaning))
    pattern = re.compile(("^ ?" if first else "") + f"(?:{'|'.join(map(re.escape, phrases))})")
    saying = [cell for cell in cells.drop_nulls().unique() if pattern.search(_spaced(cell))]
    return cells.is_in(saying).fill_null(False)


def _spaced(text: str) -> str:
    """ "BudgetPaused" and "BUDGET_PAUSED" as " budget paused "."""
    text = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", text))
    return f" {re.sub(_WORD_BREAK, ' ', text).casefold().strip()} "
