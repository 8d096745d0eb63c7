"""A table as people save it: CSV, TSV, gzip, Parquet or xlsx, with a title above the header or not."""

import csv
import gzip
import io
import itertools
import re
import unicodedata
import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import charset_normalizer
import fastexcel
import numpy as np
import polars as pl

from bidwell.problem.errors import InputError

SEPARATORS = ",\t;| "
HEADER_WITHIN = 50  # Lines.
HEAD_BYTES = 1 << 18
LINE = "\0line"  # The column that holds each row's number in its file.
# A currency that ends a header, as in "Amount spent (USD)" or "cost_eur". "(CPM)" is a unit.
HEADER_CURRENCY = re.compile(r"(?i)\((?!cpm|all)([a-z]{3})\)\s*$|[ _](usd|eur|gbp|inr|jpy|cad|aud)\s*$")


@dataclass(frozen=True)
class Table:
    """Cells under their headers, and where each row came from."""

    frame: pl.DataFrame
    source: str
    separator: str = ""

    @property
    def headers(self) -> list[str]:
        return [name for name in self.frame.columns if name != LINE]

    def find(self, names: Iterable[str], unique: bool = True) -> str | None:
        """The header that spells the earliest of `names`, whatever its case or punctuation.

        If it must be `unique`, a second column of that name with other cells is an error.
        """
        for name in names:
            matches = [header for header in self.headers if plain(header) == plain(name)]
            if matches:
                first = self.frame[matches[0]]
                repeats = [
                    header for header in self.headers if header.startswith(f"{matches[0]}_duplicated_")
                ]
                if unique and not all(self.frame[other].equals(first) for other in matches + repeats):
                    raise InputError(f"{self.source}: two columns are named {name!r}; rename or remove one")
                return matches[0]
        return None

    def filter(self, keep: pl.Series) -> "Table":
        """Some of the rows, which remember where they came from."""
        frame = self.frame if LINE in self.frame.columns else self.frame.with_row_index(LINE, 1)
        return Table(frame.filter(keep), self.source, self.separator)

    def error(self, row: int, message: str, kind: type[InputError] = InputError) -> InputError:
        line = self.frame[LINE][row] if LINE in self.frame.columns else row + 1
        return kind(f"{self.source}, row {line}: {message}")


def plain(header: str) -> str:
    header = unicodedata.normalize("NFKC", header)
    return re.sub(r"[\W_]+", "", HEADER_CURRENCY.sub("", header).casefold())


def table_of(columns: Any, source: str, wanted: Collection[str]) -> Table:
    """The `wanted` columns of a Polars or pandas frame, or of a mapping of arrays."""
    if isinstance(columns, pl.LazyFrame):
        columns = columns.collect()
    if isinstance(columns, pl.DataFrame):
        return Table(columns, source)
    if not hasattr(columns, "items"):
        raise InputError(
            f"{source} must be a path, a frame or a mapping of arrays, not {type(columns).__name__}"
        )
    known = {plain(name) for name in wanted}
    series = []
    for name, cells in columns.items():
        if plain(str(name)) in known:
            array = np.asarray(cells)
            if array.ndim != 1:
                raise InputError(f"{source}: column {name!r} must hold one value for each row")
            if array.dtype.kind == "M":
                array = array.astype("datetime64[us]")
            series.append(
                pl.Series(str(name), array.tolist() if array.dtype == object else array, strict=False)
            )
    if len({len(column) for column in series}) > 1:
        lengths = ", ".join(f"{column.name} has {len(column):,}" for column in series)
        raise InputError(f"{source}: columns must be equally long, but {lengths}")
    return Table(pl.DataFrame(series), source)


def read_table(path: Path, known: Collection[str], numeric: Collection[str] = ()) -> Table:
    """Read a file whose header is the line that holds most of the `known` names.

    Columns named in `numeric` come back as floats if every cell is a plain number. Other cells of a
    text file or spreadsheet stay text. With no known name in sight, columns are named by position.
    """
    names = {plain(name) for name in known}
    with _explained(path):
        if path.suffix.lower() in (".parquet", ".pq"):
            headers = list(pl.read_parquet_schema(path))
            wanted = [header for header in headers if plain(header) in names]
            others = [pl.lit(None).alias(header) for header in headers if header not in wanted]
            return Table(
                pl.read_parquet(path, columns=wanted or None, glob=False).with_columns(others), str(path)
            )
        if path.suffix.lower() in (".xlsx", ".xlsm", ".xls", ".ods"):
            return _read_sheet(path, names)
        return _read_text(path, names, {plain(name) for name in numeric})


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"{path}: {error.strerror or 'No such file'}; check the path") from error
    except (
        OSError, EOFError, zlib.error, csv.Error, UnicodeError,
        pl.exceptions.PolarsError, fastexcel.FastExcelError,
    ) as error:  # fmt: skip
        cause = str(error).strip().partition("\n")[0][:200]
        raise InputError(f"{path}: the file is cut off or damaged ({cause}); export it again") from error


def _header_score(cells: Sequence[Any], names: set[str]) -> int:
    return len({plain(str(cell)) for cell in cells} & names)


def _read_sheet(path: Path, names: set[str]) -> Table:
    book = fastexcel.read_excel(path)
    tops = {
        sheet: book.load_sheet(sheet, header_row=None, skip_rows=0, n_rows=HEADER_WITHIN, dtypes="string")
        for sheet in book.sheet_names
    }
    candidates = [
        (sheet, i, row) for sheet, top in tops.items() for i, row in enumerate(top.to_polars().rows())
    ]
    if not candidates:
        raise InputError(f"{path}: the file is empty; export it again")
    sheet, header, _ = max(candidates, key=lambda candidate: _header_score(candidate[2], names))
    frame = book.load_sheet(sheet, header_row=header, schema_sample_rows=None).to_polars()
    return Table(_without_empty_rows(frame, header + 2), str(path))


def _open(path: Path) -> IO[bytes] | gzip.GzipFile:
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


def _read_text(path: Path, names: set[str], numeric: set[str]) -> Table:
    with _open(path) as file:
        head = file.read(HEAD_BYTES)
        rest_of_line = file.readline(HEAD_BYTES)
    head += rest_of_line[: len(rest_of_line) & ~1]
    matches = charset_normalizer.from_bytes(head, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0)
    # Valid UTF-8 is UTF-8, even where cp1252 would look more like a language.
    match = min(matches, key=lambda match: match.encoding != "utf_8", default=None)
    if match is None:
        raise InputError(f"{path}: this is not a text file; save it as CSV, Parquet or xlsx")
    lines = [
        line.rstrip("\r\n") for line in itertools.islice(io.StringIO(str(match), newline=""), HEADER_WITHIN)
    ]
    if not any(line.strip() for line in lines):
        raise InputError(f"{path}: the file is empty; export it again")

    rows = [
        (i, sep, next(csv.reader([line], delimiter=sep, skipinitialspace=sep != " ")))
        for sep in SEPARATORS
        for i, line in enumerate(lines)
    ]
    # Spaces are the last resort: they also part the words of headers and titles.
    likely = [row for row in rows if row[1] != " " and _header_score(row[2], names) > 1] or rows
    header, separator, cells = max(likely, key=lambda row: (_header_score(row[2], names), row[1] != " "))
    if not _header_score(cells, names):
        # The widest line sets the columns: some files mix in shorter lines of their own.
        _, separator, cells = max(rows, key=lambda row: (len(row[2]) > 1 and row[1] != " ", len(row[2])))
        header, cells = -1, [f"column_{i + 1}" for i in range(len(cells))]

    content: Path | bytes = path
    if path.suffix.lower() == ".gz" or match.encoding != "utf_8":
        with _open(path) as file:
            content = file.read().decode(match.encoding).encode()
    if separator != " " and any(f'{separator} "' in line for line in lines):
        content = _without_padding(path, match.encoding, separator)
    headers = [cell.strip() + f"_duplicated_{i}" * (cell in cells[:i]) for i, cell in enumerate(cells)]
    options: dict[str, Any] = {
        "has_header": False,
        "separator": separator,
        "skip_lines": header + 1,
        "eol_char": "\n" if "\n" in str(match) else "\r",
        "raise_if_empty": False,
        "missing_columns": "insert",
        "glob": False,
    }
    # Where semicolons part the columns, 1.234 may be over a thousand, so no cell is a plain number.
    floats = {name: pl.Float64 for name in headers if plain(name) in numeric and separator != ";"}
    for types in [floats, {}] if floats else [{}]:
        try:
            frame = pl.read_csv(content, schema=dict.fromkeys(headers, pl.String) | types, **options)
        except pl.exceptions.PolarsError:
            if not types:
                _reject_long_rows(path, match.encoding, separator, header, len(headers))
                raise
        else:
            break
    return Table(_without_empty_rows(frame, header + 2), str(path), separator)


def _without_padding(path: Path, encoding: str, separator: str) -> bytes:
    """Polars cannot read a quoted cell after a space, as in `a, "b, c"`."""
    tidy = io.StringIO()
    with _open(path) as file:
        text = io.TextIOWrapper(file, encoding, newline="")
        rows = csv.reader(text, delimiter=separator, skipinitialspace=True)
        csv.writer(tidy, delimiter=separator).writerows(rows)
    return tidy.getvalue().encode()


def _reject_long_rows(path: Path, encoding: str, separator: str, header: int, width: int) -> None:
    with _open(path) as file:
        reader = csv.reader(io.TextIOWrapper(file, encoding, newline=""), delimiter=separator)
        for row in reader:
            if reader.line_num > header + 1 and len(row) > width:
                raise InputError(
                    f"{path}, row {reader.line_num}: {len(row)} cells under {width} headers; "
                    f"put quotes around any cell that holds {separator!r}"
                )


def _without_empty_rows(frame: pl.DataFrame, first_line: int) -> pl.DataFrame:
    filled = [
        pl.nth(i).str.strip_chars().fill_null("") != "" if kind == pl.String else pl.nth(i).is_not_null()
        for i, kind in enumerate(frame.dtypes)
    ]
    frame = frame.with_columns(
        pl.int_range(first_line, first_line + frame.height, dtype=pl.UInt32).alias(LINE)
    )
    if any(column.dtype == pl.Float64 and not column.has_nulls() for column in frame):
        return frame
    return frame.filter(pl.any_horizontal(filled))
