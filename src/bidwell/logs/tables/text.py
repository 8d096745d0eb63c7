"""A text file as frames of cells, a block at a time, whatever its separator and encoding."""

import csv
import gzip
import io
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median, mode
from typing import IO, Any, Self

import charset_normalizer
import numpy as np
import polars as pl

from bidwell.logs.tables.ahead import map_ahead
from bidwell.problem.errors import InputError

SEPARATORS = ",\t;| "
HEADER_WITHIN = 50  # Lines.
HEAD_BYTES = 1 << 18
BLOCK_BYTES = 1 << 23
LONGEST_ROW = 1 << 20  # Bytes.
MOST_COLUMNS = 4096
MOST_MISSING_CELLS = 1 << 23  # In a block.

# After Unicode, what Excel saves in Western Europe and the Americas, Japan, Korea, China and Taiwan.
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "cp932", "cp949", "gb18030", "cp950"]
_TOO_LONG = "a line is far too long to be a row of a table; check the file, and export it again"
_NUMBER = re.compile(r"[-+]?\d[\d\W]*")


class _LongRowError(Exception):
    """A row's number in its block, and how many cells it has."""


@dataclass(frozen=True, kw_only=True)
class TextFile:
    path: Path
    encoding: str
    separator: str
    line_end: str
    padded: bool  # Whether quoted cells follow a space, as in `a, "b, c"`.
    headers: list[str]
    header_lines: int

    @classmethod
    def sniff(cls, path: Path, score: Callable[[Sequence[str]], int]) -> Self:
        """Take as the header the line that scores highest. If none scores, name columns by position."""
        with _open(path) as file:
            head = file.read(HEAD_BYTES)
            rest_of_line = file.readline(HEAD_BYTES)
        head += rest_of_line[: len(rest_of_line) & ~1]
        encoding, text = _decoded(head, score, path)
        lines = _first_lines(text)
        if not any(line.strip() for line in lines):
            raise InputError(f"{path}: the file is empty; export it again")
        if any(len(line) > csv.field_size_limit() for line in lines):
            raise InputError(f"{path}: {_TOO_LONG}")
        header, separator, cells = _find_header(lines, score)
        if len(cells) > MOST_COLUMNS:
            raise InputError(f"{path}: it has {len(cells):,} columns, and the limit is {MOST_COLUMNS:,}")
        return cls(
            path=path,
            encoding=encoding,
            separator=separator,
            line_end="\n" if "\n" in text else "\r",
            padded=separator != " " and any(f'{separator} "' in line for line in lines),
            headers=[cell.strip() + f"_duplicated_{i}" * (cell in cells[:i]) for i, cell in enumerate(cells)],
            header_lines=header + 1,
        )

    def frames(self, numeric: Sequence[str]) -> Iterator[tuple[pl.DataFrame, int, bool]]:
        """Each block's cells, the number of rows before them, and whether they are the whole file."""
        # Where semicolons part the columns, 1.234 may be over a thousand, so no cell is a plain number.
        floats = dict.fromkeys(numeric if self.separator != ";" else (), pl.Float64)
        rows = self.header_lines
        try:
            for frame, last in map_ahead(
                lambda each: (self._parse(each[0], floats), each[1]), self._blocks()
            ):
                yield frame, rows, last and rows == self.header_lines
                rows += frame.height
        except _LongRowError as error:
            row, cells = error.args
            raise InputError(
                f"{self.path}, row {rows + row}: {cells} cells under {len(self.headers)} headers; "
                f"put quotes around any cell that holds {self.separator!r}"
            ) from None

    def _blocks(self) -> Iterator[tuple[bytes, bool]]:
        """Whole rows in UTF-8, and whether they are the last."""
        with _open(self.path) as raw:
            as_is = self.encoding == "utf_8" and self.line_end == "\n"
            file: Any = raw if as_is else io.TextIOWrapper(raw, self.encoding, newline="")
            quote = b'"' if as_is else '"'
            for _ in range(self.header_lines):
                file.readline()
            last = False
            while not last:
                parts = [_whole_lines(file)]
                past = len(parts[0]) - BLOCK_BYTES
                # An odd number of quotes leaves a cell open.
                quotes = parts[0].count(quote) if quote in parts[0] else 0
                room = LONGEST_ROW - past
                while quotes % 2 and parts[-1] and room > 0 and len(parts) < 10_000:
                    parts.append(file.readline(LONGEST_ROW))
                    quotes += parts[-1].count(quote)
                    room -= len(parts[-1])
                last = past <= 0
                if LONGEST_ROW in (past, *map(len, parts[1:])):
                    raise InputError(f"{self.path}: {_TOO_LONG}")
                yield b"".join(parts) if as_is else "".join(parts).encode(), last

    def _parse(self, block: bytes, floats: dict[str, Any]) -> pl.DataFrame:
        # Missing cells take as much memory as any, so short lines under a wide header are costly.
        rows = np.count_nonzero(np.frombuffer(block, np.uint8) == ord(self.line_end))
        if rows * len(self.headers) > len(block) + MOST_MISSING_CELLS:
            raise InputError(
                f"{self.path}: millions of cells are missing under its {len(self.headers):,} headers; "
                "remove its empty lines, or export it again"
            )
        try:
            return pl.read_csv(
                self._without_padding(block) if self.padded else block,
                schema=dict.fromkeys(self.headers, pl.String) | floats,
                has_header=False,
                separator=self.separator,
                eol_char=self.line_end,
                raise_if_empty=False,
                missing_columns="insert",
            )
        except pl.exceptions.PolarsError:
            if floats:
                return self._parse(block, {})
            for number, row in enumerate(self._rows(block), 1):
                if len(row) > len(self.headers):
                    raise _LongRowError(number, len(row)) from None
            raise

    def _without_padding(self, block: bytes) -> bytes:
        """Polars cannot read a quoted cell after a space."""
        tidy = io.StringIO()
        csv.writer(tidy, delimiter=self.separator, lineterminator=self.line_end).writerows(self._rows(block))
        return tidy.getvalue().encode()

    def _rows(self, block: bytes) -> Iterator[list[str]]:
        text = io.StringIO(block.decode(), newline="")
        return csv.reader(text, delimiter=self.separator, skipinitialspace=self.padded)


def _whole_lines(file: Any) -> Any:
    """A block, and the rest of its last line."""
    if not isinstance(file, io.BufferedReader):
        return file.read(BLOCK_BYTES) + file.readline(LONGEST_ROW)
    start = file.tell()  # Looking ahead spares a copy, which is a tenth of the time.
    file.seek(start + BLOCK_BYTES)
    size = BLOCK_BYTES + len(file.readline(LONGEST_ROW))
    file.seek(start)
    return file.read(size)


def _open(path: Path) -> IO[bytes] | gzip.GzipFile:
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


def _decoded(head: bytes, score: Callable[[Sequence[str]], int], path: Path) -> tuple[str, str]:
    """The encoding, and the text. Valid UTF-8 is UTF-8; otherwise, the known headers show the language."""
    matches = charset_normalizer.from_bytes(head, cp_isolation=_ENCODINGS, threshold=1.0)

    def rank(match: charset_normalizer.CharsetMatch) -> tuple[bool, int, bool]:
        headers = max(
            score(re.split(r"[,\t;|]", line)[:MOST_COLUMNS]) for line in ["", *_first_lines(str(match))]
        )
        return match.encoding == "utf_8", headers, "cp1252" in match.could_be_from_charset

    if not matches:
        raise InputError(f"{path}: this is not a text file; save it as CSV, Parquet or xlsx")
    best = max(matches, key=rank) if len(matches) > 1 else matches[0]
    return best.encoding, str(best)


def _first_lines(text: str) -> list[str]:
    return [line.rstrip("\r\n") for line in itertools.islice(io.StringIO(text, newline=""), HEADER_WITHIN)]


def header_above(rows: Sequence[Sequence[str | None]], best: int) -> int:
    """A row of data may hold a known name by chance. Its header is then a full row of words above it."""

    def has_numbers(row: Sequence[str | None]) -> bool:
        return any(_NUMBER.fullmatch(cell or "") for cell in row)

    if not has_numbers(rows[best]):
        return best
    worded = (
        i
        for i in range(best)
        if len(rows[i]) == len(rows[best]) and all(rows[i]) and not has_numbers(rows[i])
    )
    return next(worded, best)


def _find_header(lines: list[str], score: Callable[[Sequence[str]], int]) -> tuple[int, str, list[str]]:
    """The header's line (-1 for none), the separator, and the names."""
    rows = [
        (i, sep, next(csv.reader([line], delimiter=sep, skipinitialspace=sep != " ")))
        for sep in SEPARATORS
        for i, line in enumerate(lines)
    ]
    # Spaces are the last resort: they also part the words of headers and titles.
    likely = [row for row in rows if row[1] != " " and score(row[2]) > 1] or rows
    best = max(likely, key=lambda row: (score(row[2]), row[1] != " "))
    if score(best[2]):
        parted = [cells for _, sep, cells in rows if sep == best[1]]
        header = header_above(parted, best[0])
        return header, best[1], parted[header]
    # The widest line sets the columns: some files mix in shorter lines of their own.
    widths = {sep: [len(cells) for _, each, cells in rows if each == sep and cells] for sep in SEPARATORS}
    separator = max(widths, key=lambda sep: _rank_as_separator(sep, widths[sep]))
    return -1, separator, [f"column_{i + 1}" for i in range(max(widths[separator]))]


def _rank_as_separator(mark: str, widths: list[int]) -> tuple[bool, int, bool, float]:
    """A separator parts most lines, and nearly all alike. Cells may hold lists, and above all commas."""
    alike = widths.count(mode(widths))
    is_even = alike > 0.75 * len(widths) and mode(widths) > 1
    return median(widths) > 1 and mark != " ", alike * is_even, is_even and mark != ",", median(widths)
