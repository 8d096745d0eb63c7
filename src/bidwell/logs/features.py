"""A table's feature columns as tokens: a row for each auction, with 0 where a value is missing."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from bidwell.logs.tables.forks import use_polars
from bidwell.logs.tables.table import Table, plain
from bidwell.problem.errors import InputError
from bidwell.problem.features import BUCKETS_PER_OCTAVE, MOST_LISTED, MOST_TOKENS, token_of

DENSE = 1 << 20  # Whole numbers within this span are looked up in a table, which is quicker than hashing.


def read_features(table: Table, headers: dict[str, str | None]) -> NDArray[np.uint32]:
    """`headers` gives the column of each feature, or None if this table lacks it."""
    use_polars()
    blocks = [_tokens(table, name, header) for name, header in headers.items() if header is not None]
    width = sum(block.shape[1] for block in blocks)
    if width > MOST_TOKENS:
        raise InputError(f"at most {MOST_TOKENS} features can be used, and a list counts as {MOST_LISTED}")
    return np.hstack(blocks) if blocks else np.zeros((table.frame.height, 1), np.uint32)


def _tokens(table: Table, name: str, header: str) -> NDArray[np.uint32]:
    column = table.frame[header]
    if column.dtype == pl.String and column.str.contains(r"^\s*\[.*\]\s*$").any():
        column = column.str.replace_all(r"""[\[\]"']""", "").str.split(
            ","
        )  # A list, as a CSV file holds one.
    elif column.dtype == pl.String and plain(header) == "usertag":  # iPinYou writes its lists bare.
        column = column.str.split(",")
    if isinstance(column.dtype, pl.Array):
        column = column.arr.to_list()
    if not isinstance(column.dtype, pl.List):
        return _tokens_of_values(name, column)[:, None]
    longest = min(max(column.list.len().fill_null(0).to_numpy().max(), 1), MOST_LISTED)
    places = [_tokens_of_values(name, column.list.get(i, null_on_oob=True)) for i in range(longest)]
    tokens = np.sort(np.column_stack(places), axis=1)
    tokens[:, 1:][tokens[:, 1:] == tokens[:, :-1]] = 0
    return tokens


def _tokens_of_values(name: str, column: pl.Series) -> NDArray[np.uint32]:
    """Each distinct value is hashed once."""
    if column.dtype.is_integer() and not column.has_nulls():
        numbers = column.to_numpy()
        if numbers.min() >= 0 and numbers.max() < DENSE:
            table = np.zeros(int(numbers.max()) + 1, np.uint32)
            table[numbers] = 1
            present = np.flatnonzero(table)
            table[present] = [token_of(name, number) for number in present.tolist()]
            return np.asarray(table.take(numbers))
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary):
        raise InputError(f"feature {name!r} holds {column.dtype}, not text, numbers or lists of them")
    if column.dtype.is_float():
        column = _coarsened(column.cast(pl.Float64))
    elif not column.dtype.is_integer():
        column = column.cast(pl.String)
    values = column.unique()
    tokens = pl.Series([token_of(name, value) for value in values], dtype=pl.UInt32)
    return column.replace_strict(values, tokens, return_dtype=pl.UInt32).to_numpy()


def _coarsened(column: pl.Series) -> pl.Series:
    """Each fraction becomes a number from the middle of its bucket, so that few distinct ones are left."""
    middle = column.sign() * 2 ** (
        ((column.abs().log(2) * BUCKETS_PER_OCTAVE).floor() + 0.5) / BUCKETS_PER_OCTAVE
    )
    return column.zip_with(column == column.floor(), middle).fill_nan(None)
