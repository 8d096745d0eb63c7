"""A file of values, with a row for each auction and a column for each bidder."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bidwell.jit.kernels import Floats
from bidwell.logs.tables.numbers import read_numbers
from bidwell.logs.tables.table import plain, read_table, read_tables
from bidwell.logs.tables.text import HEADER_WITHIN
from bidwell.problem.errors import LARGEST_AMOUNT, InputError

NO_BIDDERS = ("id", "index", "row", "auction", "auctionid", "time", "timestamp", "date")


def read_values(path: Path, bidders: Sequence[str]) -> dict[str, Floats]:
    """The columns of these bidders, or else of all. An empty cell is 0: that bidder stays out."""
    bidders = bidders or _all_columns(path)
    if len(set(bidders)) < len(bidders):
        raise InputError("each bidder needs a name of its own")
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
    return dict(zip(bidders, values.T, strict=True))


def _all_columns(path: Path) -> list[str]:
    """No name is known in advance, so the header is the line that holds most of the file's first words."""
    top = next(read_tables(path, (), enough=()))
    rows = [top.headers, *top.frame.head(HEADER_WITHIN).rows()]
    words = {cell for row in rows for cell in row if isinstance(cell, str) and _is_word(cell)}
    table = next(read_tables(path, words, enough=()))
    # A separator at the end of each line leaves a column with no name and no cells.
    names = [name for name in table.headers if name or table.frame[name].count()]
    if "column_1" in names:
        raise InputError(f"{path}: it has no header; add a first row with each bidder's name")
    if not all(_is_word(name) and plain(name) not in NO_BIDDERS for name in names):
        raise InputError(f"{path}: not all of {names[:30]} are bidders; name those that are with --bidder")
    return names


def _is_word(text: str) -> bool:
    return any(map(str.isalpha, re.sub(r"(?i)\de[-+]?\d", "", text)))  # Not so the e of 1e+00.
