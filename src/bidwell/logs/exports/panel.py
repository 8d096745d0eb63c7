"""Rows laid out as arrays, with a row for each campaign and a column for each day or week."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from datetime import date
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from bidwell.logs.exports.days import WEEK
from bidwell.problem.errors import InputError

MOST_CAMPAIGNS, MOST_DAYS = 5000, 3660
MOST_DAYS_BEHIND = 7  # By which one platform's export may end before another's.


@dataclass(frozen=True, kw_only=True)
class Readings:
    """What earlier exports said of days that a later one covers again: one entry for each such cell.

    An age is the days from a column to its export's last column.
    """

    campaign: NDArray[np.int64]
    day: NDArray[np.int64]
    revenue: NDArray[np.float64]
    results: NDArray[np.float64]
    age: NDArray[np.int64]
    final_age: NDArray[np.int64]  # Of the reading that prevails.


@dataclass(frozen=True, kw_only=True)
class Panel:
    labels: tuple[str, ...]
    first_day: date
    row_days: int
    columns: int

    @classmethod
    def around(cls, rows: pl.DataFrame, row_days: int) -> Self:
        labels = tuple(rows["label"].unique().sort())
        first_day, last_day = rows["day"].sort().gather([0, -1])
        days = (last_day - first_day).days
        if len(labels) > MOST_CAMPAIGNS or days >= MOST_DAYS:
            raise InputError(
                f"the report has {len(labels):,} names from {first_day} to {last_day}, and the limits are "
                f"{MOST_CAMPAIGNS:,} names and {MOST_DAYS:,} days; check the dates, or export less"
            )
        return cls(labels=labels, first_day=first_day, row_days=row_days, columns=days // row_days + 1)

    def sums(self, rows: pl.DataFrame, role: str) -> NDArray[np.float64]:
        """0 on a day without rows, but NaN where a file lacks the column."""
        shape = (len(self.labels), self.columns)
        campaign, column = rows.select(campaign=self._row, column=self._column).to_numpy().T
        amounts = rows[role].to_numpy()
        sums = np.bincount(campaign * self.columns + column, amounts, math.prod(shape)).reshape(shape)
        given = np.bincount(campaign, ~np.isnan(amounts), len(self.labels)) > 0
        return np.where(given[:, None], sums, np.nan)

    def covered(self, rows: pl.DataFrame, sources: Sequence[str]) -> NDArray[np.bool_]:
        """The days that each campaign's exports reach.

        Files that share a campaign are of one account, so what the later one lacks has stopped. But
        another platform's campaigns, in a file that ends sooner, have only not been reported yet.
        """
        files = rows.group_by("label", "file").agg(end=self._column.max())
        for _ in sources:
            files = files.with_columns(pl.col("end").max().over("file"))
            files = files.with_columns(pl.col("end").max().over("label"))
        end, file = files.select("end", "file").sort("end").row(0)
        if (self.columns - 1 - end) * self.row_days > MOST_DAYS_BEHIND:
            raise InputError(
                f"{sources[file]} ends on {rows.filter(file=file)['day'].max()!s}, but the other campaigns "
                f"run to {rows['day'].max()!s}; export all of them up to the same day, or leave out those "
                "that have stopped"
            )
        ends = files.unique("label").sort("label")["end"].to_numpy()
        return np.arange(self.columns) <= ends[:, None]

    def stale(self, rows: pl.DataFrame) -> NDArray[np.bool_]:
        """The days that were last read when under a week old, though their campaign has a later export."""
        if not rows["file"].max():
            return np.zeros((len(self.labels), self.columns), bool)
        rows = rows.with_columns(read=pl.col("day").max().over("file"))
        earlier = rows.filter(pl.col("read").max().over("label", "day") < pl.col("read").max().over("label"))
        return self.filled(earlier, (pl.col("read") - pl.col("day")).dt.total_days().max()) < WEEK

    def earlier_readings(self, rows: pl.DataFrame, goal: str) -> Readings:
        if not rows["file"].max():
            none: Any = np.zeros(0, np.int64)
            return Readings(**{each.name: none for each in fields(Readings)})
        age = pl.col("age")
        rows = rows.with_columns(age=(pl.col("day").max().over("file") - pl.col("day")).dt.total_days())
        rows = rows.filter(pl.col("file").min().over("label") < pl.col("file").max().over("label"))
        cells = rows.group_by("age", campaign=self._row, day=self._column, file="file")
        # Two files that end on one day are one reading.
        read = cells.agg(pl.sum("results"), revenue=pl.sum(goal)).sort("file")
        read = read.unique(["campaign", "day", "age"], keep="last")
        earlier = read.with_columns(final_age=age.max().over("campaign", "day")).filter(
            age < pl.col("final_age")
        )
        earlier = earlier.sort("campaign", "day", "age")
        return Readings(**{each.name: earlier[each.name].to_numpy() for each in fields(Readings)})

    @property
    def _row(self) -> pl.Expr:
        return pl.col("label").cast(pl.Enum(self.labels)).to_physical().cast(pl.Int64)

    @property
    def _column(self) -> pl.Expr:
        return (pl.col("day") - self.first_day).dt.total_days() // self.row_days

    def filled(self, rows: pl.DataFrame, value: pl.Expr) -> NDArray[np.float64]:
        """`value` over each cell's rows, and NaN where it has none."""
        cells = rows.group_by(campaign=self._row, column=self._column).agg(value=value)
        array = np.full((len(self.labels), self.columns), np.nan)
        array[cells["campaign"].to_numpy(), cells["column"].to_numpy()] = cells["value"].to_numpy()
        return array
