"""A file of values, with a row for each auction and a column for each bidder."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bidwell.jit.kernels import Floats
from bidwell.logs.tables.numbers import read_numbers
from bidwell.logs.tables.table import read_table
from bidwell.problem.errors import LARGEST_AMOUNT, InputError


def read_values(path: Path, bidders: Sequence[str]) -> Floats:
    """The columns of these bidders. An empty cell is 0: the bidder stays out of that auction."""
    table, headers = read_table(path, bidders, bidders), []
    for bidder in bidders:
        if (header := table.find([bidder])) is None:
            raise InputError(f"{path}: no column is named {bidder!r}; check the name against the header")
        headers.append(header)
    if not table.frame.height:
        raise InputError(f"{path}: it has no auctions; add a row for each")
    numbers = read_numbers(table, headers)
    values = np.column_stack([numbers[header].fill_nan(0).fill_null(0).to_numpy() for header in headers])
    if len(wrong := np.argwhere((values < 0) | (values > LARGEST_AMOUNT))):
        row, column = map(int, wrong[0])
        raise table.error(row, f"{headers[column]} must be a finite number of at least 0; correct the row")
    return values
