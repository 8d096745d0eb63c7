"""How much memory a workbook would take, found before it is opened.

The reader makes room for every cell from a sheet's first filled one to its last, and copies a shared text
into each cell that uses it. So a few kilobytes can ask for more memory than any machine has.
"""

import re
import zipfile
from pathlib import Path

import polars as pl

from bidwell.problem.errors import InputError

# Any workbook may have this many cells and bytes of text. A larger file may have more for each of its bytes.
CELLS, CELLS_PER_BYTE = 2_000_000, 2
TEXT, TEXT_PER_BYTE = 1 << 26, 60

_OPENS = r"<(?:\w+:)?{}(?:\s[^>]*[^/>])?\s*>"  # An element that is not empty.
_PLACE = r"""\sr\s*=\s*["']([A-Za-z]*)(\d+)"""
_ODS_TAG = re.compile(r"<(/?)table:(?:covered-)?(table|table-row|table-cell)((?:\s[^>]*)?)>")


def check_workbook(path: Path) -> None:
    """An old .xls is no archive, and its format keeps it small enough for `check_extent`."""
    if not zipfile.is_zipfile(path):
        return
    size = path.stat().st_size
    most_text = TEXT + TEXT_PER_BYTE * size
    too_much = InputError(
        f"{path}: it unpacks to far more than any real workbook of its size; save it as CSV"
    )
    with zipfile.ZipFile(path) as book:
        if sum(part.file_size for part in book.infolist()) > most_text:
            raise too_much
        shared = [name for name in book.namelist() if "sharedstrings" in name.lower()]
        lengths = _shared_lengths(book.read(shared[0]).decode(errors="replace") if shared else "")
        cells = text = 0
        for name in book.namelist():
            xml = book.read(name).decode(errors="replace")
            if "sheetData" in xml:
                bound = _stated_extent(xml)
                extents = [bound if bound and cells + bound[0] * bound[1] <= size else _extent(xml)]
                text += _shared_text(xml, lengths, most_text - text)
            else:
                extents, repeated = _ods_extents(xml)
                text += repeated
            for rows, columns in extents:
                check_extent(path, rows, columns, cells)
                cells += rows * columns
    if text > most_text:
        raise too_much


def check_extent(path: Path, rows: int, columns: int, cells_before: int = 0) -> None:
    if cells_before + rows * columns > CELLS + CELLS_PER_BYTE * path.stat().st_size:
        raise InputError(
            f"{path}: a sheet reaches to row {rows:,} and column {columns:,}, far more cells than a file "
            "of this size can fill; delete the stray cell (Ctrl+End finds it), or save the table as CSV"
        )


def _stated_extent(xml: str) -> tuple[int, int] | None:
    """A quick bound: the extent that an .xlsx sheet states, rounded up, if no cell can lie outside it."""
    if not (stated := re.search(r'<dimension ref="A1:([A-Y])([A-Z]?)([1-9])(\d{0,6})"', xml[:4096])):
        return None
    letter, more_letters, digit, more_digits = stated.groups()
    letters, digits = len(more_letters), len(more_digits)
    unplaced = r'<(?:\w+:c[\s>]|c(?:[^ \w]| [^r]| r[^=]| r=[^"]| r="[^A-Z]))'
    right = f"[A-Z]{{{letters + 2}}}|[A-Z--A-{letter}][A-Z]{{{letters}}}"
    below = rf"[A-Z]+(?:[a-z]|\d{{{digits + 2}}}|[\d--0-{digit}]\d{{{digits}}})"
    if pl.Series([xml]).str.contains(f'{unplaced}|<c r="(?:{right}|{below})').item():
        return None
    return (int(digit) + 1) * 10**digits, _column_number(letter + "Z" * letters)


def _extent(xml: str) -> tuple[int, int]:
    """The last row and column of an .xlsx sheet that hold anything."""
    cells = _found(xml, _OPENS.format("c"))
    letters, numbers = cells.str.extract_groups(_PLACE).struct.unnest()
    rows = numbers.cast(pl.Float64).to_numpy().max(initial=0) if not numbers.has_nulls() else 0
    columns = max(map(_column_number, letters.drop_nulls().unique()), default=0)
    if numbers.has_nulls():  # A cell that gives no place follows the one before it.
        lines = pl.Series(re.split(r"</(?:\w+:)?row>", xml))
        places = _found(xml, _PLACE).str.extract(r"(\d+)").cast(pl.Float64)
        rows = places.to_numpy().max(initial=0) + len(lines)
        columns += lines.str.count_matches(r"<(?:\w+:)?c[\s/>]").to_numpy().max()
    return int(min(rows, 1e18)), int(columns)


def _column_number(letters: str) -> int:
    return sum((ord(letter) - ord("A") + 1) * 26**i for i, letter in enumerate(reversed(letters[:9].upper())))


def _shared_lengths(xml: str) -> pl.Series:
    return pl.Series([len(text) for text in re.split(r"<(?:\w+:)?si[\s/>]", xml)[1:]], dtype=pl.Int64)


def _shared_text(xml: str, lengths: pl.Series, harmless: int) -> int:
    """The characters that a sheet takes from the shared texts; 0 if that is surely a harmless number."""
    if lengths.to_numpy().max(initial=0) * xml.count("v>") <= harmless:
        return 0
    used = _found(xml, r"""t\s*=\s*["']s["'][^>]*>\s*<(?:\w+:)?v>\d+""").str.extract(r"(\d+)$")
    indices = used.cast(pl.Int64, strict=False)
    return int(lengths.gather(indices.filter(indices < len(lengths))).sum())


def _ods_extents(xml: str) -> tuple[list[tuple[int, int]], int]:
    """For each sheet of an .ods, where rows and cells say how often they repeat; and its text in all."""
    extents = []
    row = column = row_repeats = text = 0
    for tag in _ODS_TAG.finditer(xml):
        closes, element, attributes = tag.groups()
        repeats = int(found[1]) if (found := re.search(r"""-repeated=["'](\d{1,18})""", attributes)) else 1
        if closes:
            continue
        if element == "table":
            extents.append((0, 0))
            row = 0
        elif element == "table-row":
            row += repeats
            row_repeats = repeats
            column = 0
        else:
            column += repeats
            if extents and "value" in attributes:
                extents[-1] = (row, max(extents[-1][1], column))
                if repeats * row_repeats > 1:
                    text += repeats * row_repeats * (xml.find("<table:", tag.end()) - tag.end())
    return extents, text


def _found(xml: str, pattern: str) -> pl.Series:
    return pl.Series([xml]).str.extract_all(pattern).explode().drop_nulls()
