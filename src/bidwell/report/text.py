"""Numbers and tables as text."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

MOST_DECIMALS = 12


@dataclass(frozen=True)
class Answer:
    """What a report opens with."""

    sentence: str
    detail: str = ""
    warns: bool = False


@dataclass(frozen=True)
class Grid:
    """A table, for the terminal or a page. The columns in `left` are words; the rest, numbers.

    A cell is text, or an amount: those of one column are shown with the same decimals.
    """

    headers: Sequence[str]
    rows: Sequence[Sequence[str | float | None]]
    left: Sequence[int] = (0,)
    title: str = ""
    # By a row's place: "ours" for Bidwell's strategy, "broken" for a broken limit, or "yardstick".
    marks: Mapping[int, Sequence[str]] = field(default_factory=dict)

    def as_text(self) -> list[tuple[str, ...]]:
        return list(zip(*map(_column_as_text, zip(*self.rows, strict=True)), strict=True))


def _column_as_text(cells: Sequence[str | float | None]) -> list[str]:
    """Four digits of the largest amount; and two of the smallest, if that takes at most three more."""
    sizes = [abs(cell) for cell in cells if cell and not isinstance(cell, str)] or [1000.0]
    if not 10**-MOST_DECIMALS < max(sizes) < 1e15:
        return [cell if isinstance(cell, str) else amount(cell) for cell in cells]
    least = _decimals(max(sizes), digits=4)
    decimals = min(max(least, _decimals(min(sizes), digits=2)), least + 3)
    return [
        cell if isinstance(cell, str) else amount(None) if cell is None else f"{cell:,.{decimals}f}"
        for cell in cells
    ]


def _decimals(size: float, digits: int) -> int:
    return max(digits - 1 - math.floor(math.log10(size)), 0)


def amount(number: float | None) -> str:
    """At least four significant digits, whatever the unit of money."""
    if number is None:
        return "–"
    if number == 0 or not 1e-4 <= abs(number) < 1e15:
        return f"{number:.4g}"
    return f"{number:,.{_decimals(abs(number), digits=4)}f}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def percent(share: float | None) -> str:
    return "–" if share is None else f"{share:.1%}"


def printable(text: str) -> str:
    """Text from a file, without the control characters that a terminal would obey."""
    return "".join(character if character.isprintable() else " " for character in text)


def print_parts(*parts: str | Answer | Grid) -> None:
    """Print paragraphs and tables. Nothing in them is taken as markup."""
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = 160
    for part in parts:
        if isinstance(part, Answer):
            console.print(
                Text(printable(part.sentence), "bold red" if part.warns else "bold"), soft_wrap=True
            )
            console.print(Text(printable(part.detail) + "\n" * bool(part.detail)), soft_wrap=True)
            continue
        if isinstance(part, str):
            console.print(Text(printable(part)), soft_wrap=True)
            continue
        if part.title:
            console.print(Text(part.title, "bold"))
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
        for i, header in enumerate(part.headers):
            table.add_column(Text(header), justify="left" if i in part.left else "right", overflow="fold")
        for i, row in enumerate(part.as_text()):
            style = "red" if "broken" in part.marks.get(i, ()) else None
            table.add_row(*(Text(printable(cell)) for cell in row), style=style)
        console.print(table)
