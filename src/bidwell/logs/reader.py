"""From files, frames and arrays to a checked `Log`."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from bidwell.logs.log import Log
from bidwell.logs.numbers import read_numbers
from bidwell.logs.table import Table, plain, read_table, table_of
from bidwell.logs.times import read_times
from bidwell.problem.auction import segment_number
from bidwell.problem.errors import LARGEST_AMOUNT, InputError, check_choice, check_number
from bidwell.problem.kernels import Floats
from bidwell.problem.terms import LATEST_TIME

# Each column's usual names: Bidwell's own, then AuctionNet's and iPinYou's.
NAMES = {
    "value": ("value", "value_cpm", "pValue", "pCTR"),
    "price": ("price", "price_cpm", "leastWinningCost", "market_price", "payprice"),
    "floor": ("floor", "floor_cpm", "slotprice"),
    "time": ("time", "timestamp"),
    "campaign": ("campaign", "campaign_id", "advertiserNumber"),
    "segment": ("segment",),
    "outcome": ("outcome",),
    "outcome_delay": ("outcome_delay",),
}
AMOUNTS = ("value", "price", "floor", "outcome", "outcome_delay")
REQUIRED = ("value", "price")
IPINYOU = ("click", "price", "value", "column_4")


@dataclass(frozen=True, kw_only=True)
class Layout:
    """How to read a log: other names for its columns, and their units."""

    columns: Mapping[str, str] = field(default_factory=dict)
    cpm: bool = False  # Prices are per thousand impressions.
    value_per_click: float = 1.0

    def __post_init__(self) -> None:
        for role in self.columns:
            check_choice("the role of a column", role, NAMES)
        check_number("value_per_click", self.value_per_click, above=True)

    def names(self, role: str) -> tuple[str, ...]:
        if role in self.columns:
            return (self.columns[role],)
        taken = {plain(name) for name in self.columns.values()}
        return tuple(name for name in NAMES[role] if plain(name) not in taken)

    def unit(self, role: str, header: str) -> float:
        """What to multiply a column by for money per impression."""
        per_thousand = plain(header) == f"{role}cpm" or (self.cpm and role in ("price", "floor"))
        in_clicks = role == "value" or (role == "outcome" and plain(header) in ("click", "clicks"))
        return (self.value_per_click if in_clicks else 1.0) / (1000 if per_thousand else 1)


def read_log(source: Any, layout: Layout | None = None, name: str = "log") -> Log:
    """Read a path, a frame or a mapping of arrays; or a list of them, as one log."""
    if isinstance(source, Log):
        return source
    layout = layout or Layout()
    tables = [
        _table(part, layout, name) for part in (source if isinstance(source, list | tuple) else [source])
    ]
    if not tables:
        raise InputError(f"{name} is an empty list; give at least one file")
    parts = [_columns(table, layout) for table in tables]
    for table, part in zip(tables, parts, strict=True):
        if differing := part.keys() ^ parts[0].keys():
            raise InputError(
                f"only one of {tables[0].source} and {table.source} has a {min(differing)} column; "
                "give both the same columns"
            )
    return _assemble({role: pl.concat([part[role] for part in parts]) for role in parts[0]})


def _table(source: Any, layout: Layout, name: str) -> Table:
    known = [header for role in NAMES for header in layout.names(role)]
    if not isinstance(source, str | os.PathLike):
        return table_of(source, name, known)
    table = read_table(Path(source), known, [header for role in AMOUNTS for header in layout.names(role)])
    return _name_unknown_columns(table) if table.headers[:1] == ["column_1"] else table


def _name_unknown_columns(table: Table) -> Table:
    """A file with no known header is iPinYou's `click price pCTR`, or has names of its own."""
    frame, headers = table.frame, table.headers
    if len(headers) in (3, 4) and table.separator in "\t ":
        # Files of episodes open with a line of sizes, and number each episode on a line of its own.
        if frame["column_3"][0] is None and frame["column_2"][0] is not None and frame.height > 2:
            frame = frame.slice(1).filter(pl.col("column_2").is_not_null())
        if frame["column_1"].head(1000).is_in(["0", "1"]).all():
            return Table(
                frame.rename(dict(zip(headers, IPINYOU, strict=False))), table.source, table.separator
            )
    first_row = ", ".join(str(cell) for cell in frame.select(headers).row(0) if cell)[:200]
    raise InputError(
        f"{table.source}: no header names a value or price column (the first row is: {first_row!r}); "
        "add a header, or give your names with --column value=NAME --column price=NAME"
    )


def _columns(table: Table, layout: Layout) -> dict[str, pl.Series]:
    headers = {role: header for role in NAMES if (header := table.find(layout.names(role))) is not None}
    for role in (*REQUIRED, *layout.columns):
        if role not in headers:
            raise InputError(
                f"{table.source}: no column {layout.columns.get(role, role)!r} among {table.headers[:30]}; "
                f"name the right one with --column {role}=NAME (columns= in Python)"
            )
    if table.frame.is_empty():
        raise InputError(f"{table.source}: there are no auctions under the header; export the log again")

    amounts = {role: headers.pop(role) for role in AMOUNTS if role in headers}
    numbers = read_numbers(table, list(amounts.values()))
    columns = {}
    for role, header in amounts.items():
        column = _check_amounts(
            table, header, numbers[header].fill_null(0.0) if role not in REQUIRED else numbers[header]
        )
        unit = layout.unit(role, header)
        columns[role] = column if unit == 1 else column / 1000 if unit == 1e-3 else column * unit
    if "outcome_delay" in columns and not ("time" in headers and "outcome" in columns):
        raise InputError(f"{table.source}: outcome_delay needs an outcome and a time column beside it")
    if "time" in headers:
        times = columns["time"] = read_times(table, headers["time"])
        _require(table, headers["time"], (times.abs() <= LATEST_TIME).fill_null(False), "a time")
    for role in ("campaign", "segment"):
        if role in headers:
            columns[role] = _names(table.frame[headers[role]])
    if "campaign" in headers:
        _require(table, headers["campaign"], columns["campaign"] != "", "a name")
    return columns


def _names(column: pl.Series) -> pl.Series:
    text = column.cast(pl.String).fill_null("")
    spellings = text.unique()
    tidy = spellings.str.normalize("NFC").str.replace_all(r"[\s\x00]+", " ").str.strip_chars()
    return text if tidy.equals(spellings) else text.replace_strict(spellings, tidy)


def _check_amounts(table: Table, header: str, column: pl.Series) -> pl.Series:
    # Taken as integers, NaN and negative floats are larger than any amount, so one pass finds them all.
    amounts: Floats = column.to_numpy()
    if amounts.view(np.uint64).max() <= np.float64(LARGEST_AMOUNT).view(np.uint64):
        return column
    valid = pl.Series((amounts >= 0) & (amounts <= LARGEST_AMOUNT))
    _require(table, header, valid, "a finite number of at least 0")
    return column.abs()  # It held a negative zero.


def _require(table: Table, header: str, valid: pl.Series, wanted: str) -> None:
    if not valid.all():
        row = int((~valid).arg_true()[0])
        cell = table.frame[header][row]
        cut_off = (
            " (is the file cut off?)" if cell is None and row == len(valid) - 1 and table.separator else ""
        )
        found = "empty" if cell in (None, "") else repr(cell)
        raise table.error(
            row, f"{header} is {found}{cut_off} but must be {wanted}; correct or remove the row"
        )


def _assemble(columns: dict[str, pl.Series]) -> Log:
    arrays: dict[str, Any] = {
        role: column.to_numpy() for role, column in columns.items() if column.dtype.is_float()
    }
    if "floor" in arrays:
        arrays["price"] = np.maximum(arrays["price"], arrays["floor"])
    if "segment" in columns:
        numbers = {name: segment_number(name) if name else 0 for name in columns["segment"].unique()}
        arrays["segment"] = columns["segment"].replace_strict(numbers, return_dtype=pl.Int64).to_numpy()
    if "campaign" in columns:
        names = columns["campaign"].unique(maintain_order=True)
        arrays["campaign"] = columns["campaign"].cast(pl.Enum(names)).to_physical().cast(pl.Int64).to_numpy()
        arrays["campaign_names"] = tuple(names)
    return Log(**arrays).in_time_order()
