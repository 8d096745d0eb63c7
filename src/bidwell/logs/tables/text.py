"""A text file as frames of cells, a block at a time, whatever its separator and encoding."""

import csv
import gzip
import io
import itertools
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Self

import charset_normalizer
import polars as pl

from bidwell.problem.errors import InputError

SEPARATORS = ",\t;| "
HEADER_WITHIN = 50  # Lines.
HEAD_BYTES = 1 << 18
BLOCK_BYTES = 1 << 23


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
        matches = charset_normalizer.from_bytes(
            head, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0
        )
        # Valid UTF-8 is UTF-8, even where cp1252 would look more like a language.
        match = min(matches, key=lambda match: match.encoding != "utf_8", default=None)
        if match is None:
            raise InputError(f"{path}: this is not a text file; save it as CSV, Parquet or xlsx")
        lines = [
            line.rstrip("\r\n")
            for line in itertools.islice(io.StringIO(str(match), newline=""), HEADER_WITHIN)
        ]
        if not any(line.strip() for line in lines):
            raise InputError(f"{path}: the file is empty; export it again")
        header, separator, cells = _find_header(lines, score)
        return cls(
            path=path,
            encoding=match.encoding,
            separator=separator,
            line_end="\n" if "\n" in str(match) else "\r",
            padded=separator != " " and any(f'{separator} "' in line for line in lines),
            headers=[cell.strip() + f"_duplicated_{i}" * (cell in cells[:i]) for i, cell in enumerate(cells)],
            header_lines=header + 1,
        )

    def frames(self, numeric: Sequence[str]) -> Iterator[tuple[pl.DataFrame, int, bool]]:
        """Each block's cells, the number of its first row, and whether it is the whole file."""
        # Where semicolons part the columns, 1.234 may be over a thousand, so no cell is a plain number.
        floats = dict.fromkeys(numeric if self.separator != ";" else (), pl.Float64)
        row = self.header_lines + 1
        for i, (block, last) in enumerate(_read_ahead(self._blocks())):
            frame = self._parse(self._without_padding(block) if self.padded else block, floats, row)
            yield frame, row, last and i == 0
            row += frame.height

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
                parts = [file.read(BLOCK_BYTES), file.readline()]
                last = not parts[1]
                # An odd number of quotes leaves a cell open.
                quotes = sum(part.count(quote) for part in parts if quote in part)
                while quotes % 2 and parts[-1] and len(parts) < 10_000:
                    parts.append(file.readline())
                    quotes += parts[-1].count(quote)
                yield b"".join(parts) if as_is else "".join(parts).encode(), last

    def _parse(self, block: bytes, floats: dict[str, Any], first_row: int) -> pl.DataFrame:
        try:
            return pl.read_csv(
                block,
                schema=dict.fromkeys(self.headers, pl.String) | floats,
                has_header=False,
                separator=self.separator,
                eol_char=self.line_end,
                raise_if_empty=False,
                missing_columns="insert",
            )
        except pl.exceptions.PolarsError:
            if floats:
                return self._parse(block, {}, first_row)
            self._reject_long_rows(block, first_row)
            raise

    def _without_padding(self, block: bytes) -> bytes:
        """Polars cannot read a quoted cell after a space."""
        tidy = io.StringIO()
        rows = csv.reader(
            io.StringIO(block.decode(), newline=""), delimiter=self.separator, skipinitialspace=True
        )
        csv.writer(tidy, delimiter=self.separator, lineterminator=self.line_end).writerows(rows)
        return tidy.getvalue().encode()

    def _reject_long_rows(self, block: bytes, first_row: int) -> None:
        rows = csv.reader(io.StringIO(block.decode(), newline=""), delimiter=self.separator)
        for number, row in enumerate(rows, first_row):
            if len(row) > len(self.headers):
                raise InputError(
                    f"{self.path}, row {number}: {len(row)} cells under {len(self.headers)} headers; "
                    f"put quotes around any cell that holds {self.separator!r}"
                )


def _read_ahead(blocks: Iterator[tuple[bytes, bool]]) -> Iterator[tuple[bytes, bool]]:
    """Read, and unzip, each block while the one before it is parsed."""
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, blocks, None)
        while block := coming.result():
            coming = reader.submit(next, blocks, None)
            yield block


def _open(path: Path) -> IO[bytes] | gzip.GzipFile:
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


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
        return best
    # The widest line sets the columns: some files mix in shorter lines of their own.
    _, separator, cells = max(rows, key=lambda row: (len(row[2]) > 1 and row[1] != " ", len(row[2])))
    return -1, separator, [f"column_{i + 1}" for i in range(len(cells))]
