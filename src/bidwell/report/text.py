"""Numbers and tables as text."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text


@dataclass(frozen=True)
class Grid:
    """A table of text, for the terminal or a page. The columns in `left` are words; the rest, numbers."""

    headers: Sequence[str]
    rows: Sequence[Sequence[str]]
    left: Sequence[int] = (0,)


def amount(number: float | None) -> str:
    """At least four significant digits, whatever the unit of money."""
    if number is None:
        return "–"
    if number == 0 or not 1e-4 <= abs(number) < 1e15:
        return f"{number:.4g}"
    return f"{number:,.{max(3 - math.floor(math.log10(abs(number))), 0)}f}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def percent(share: float | None) -> str:
    return "–" if share is None else f"{share:.1%}"


def printable(text: str) -> str:
    """Text from a file, without the control characters that a terminal would obey."""
    return "".join(character if character.isprintable() else " " for character in text)


def print_parts(*parts: str | Grid) -> None:
    """Print paragraphs and tables. Nothing in them is taken as markup."""
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = 160
    for part in parts:
        if isinstance(part, str):
            console.print(Text(printable(part)), soft_wrap=True)
            continue
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
        for i, header in enumerate(part.headers):
            table.add_column(Text(header), justify="left" if i in part.left else "right", overflow="fold")
        for row in part.rows:
            table.add_row(*(Text(printable(cell)) for cell in row))
        console.print(table)
