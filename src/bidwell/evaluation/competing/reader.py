"""A file of values, with a row for each auction and a column for each bidder."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bidwell.jit.kernels import Floats
from bidwell.logs.tables.numbers import read_numbers
from bidwell.logs.tables.table import plain, read_table, read_tables
from bidwell.problem.errors import LARGEST_AMOUNT, InputError

NO_BIDDERS = ("id", "index", "row", "auction", "auctionid", "time", "timestamp", "date")


def read_values(path: Path, bidders: Sequence[str]) -> tuple[list[str], Floats]:
    """These bidders, or else all, and their columns. An empty cell is 0: that bidder stays out."""
    bidders = bidders or _all_columns(path)
    table, headers = read_table(path, bidders, bidders), []
    for bidder in bidders:
        if (header := table.find([bidder])) is None:
            raise InputError(f"{path}: no column is named {bidder!r} among {table.headers[:30]}")
        headers.append(header)
    if not table.frame.height:
        raise InputError(f"{path}: it has no auctions; add a row for each")
    numbers = read_numbers(table, headers)
    values = np.column_stack([numbers[header].fill_nan(0).fill_null(0).to_numpy() for header in headers])
    if len(wrong := np.argwhere((values < 0) | (values > LARGEST_AMOUNT))):
        row, column = map(int, wrong[0])
        raise table.error(row, f"{headers[column]} must be a finite number of at least 0; correct the row")
    return list(bidders), values


def _all_columns(path: Path) -> list[str]:
    table = next(read_tables(path, (), enough=()))
    is_unnamed = table.headers[:1] == ["column_1"] and table.frame.height > 0
    names = (
        [str(cell or "") for cell in table.frame.select(table.headers).row(0)]
        if is_unnamed
        else table.headers
    )
    if not all(any(map(str.isalpha, name)) and plain(name) not in NO_BIDDERS for name in names):
        raise InputError(f"{path}: not all of {names[:30]} are bidders; name those that are with --bidder")
    return names
