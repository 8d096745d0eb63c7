"""The kinds of value that settings take."""

from collections import Counter
from collections.abc import Iterable
from typing import Annotated

from msgspec import Meta, Struct

from bidwell.live.ledger.money import LARGEST_BUDGET, LARGEST_CPM
from bidwell.problem.errors import InputError

Name = Annotated[str, Meta(pattern=r"^[^\x00-\x1f]{1,64}\Z")]
Currency = Annotated[str, Meta(pattern=r"^[A-Z]{3}\Z")]
Budget = Annotated[float, Meta(ge=0, le=LARGEST_BUDGET)]
Cpm = Annotated[float, Meta(gt=0, le=LARGEST_CPM)]
Seconds = Annotated[float, Meta(ge=0.01, le=7 * 86_400)]
Count = Annotated[int, Meta(gt=0, le=100_000)]
Token = Annotated[str, Meta(min_length=16)]


class Section(Struct, frozen=True, forbid_unknown_fields=True):
    """A table of the file. A misspelt key is an error, not a limit silently dropped."""


def check_unique(kind: str, key: str, given: Iterable[str]) -> None:
    for name, count in Counter(given).most_common(1):
        if count > 1:
            raise InputError(f"{count} {kind}s have the {key} {name!r}: give each its own")
