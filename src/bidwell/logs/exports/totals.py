"""Totals, footers and repeated headers: rows that are not about one campaign on one day."""

import re
from functools import cache

import polars as pl

from bidwell.logs.exports.cells import text_of
from bidwell.logs.exports.days import DATE_RANGE
from bidwell.logs.exports.vocabulary import words_for
from bidwell.logs.tables.table import Table

_SUBTOTAL = r"(?i) total$"  # As a spreadsheet labels them.


@cache
def _total() -> str:
    """As in "Total", "Gesamt: Konto" or "Total of 5 results"."""
    words = "|".join(re.sub(r"\W", ".", word) for word in words_for("total"))
    return rf"(?i)^(?:{words})(?:\s*[:：(（–-].*| of \d.*)?$"


def is_summary(table: Table, headers: dict[str, str]) -> pl.Series:
    name, date, last = (text_of(table, headers.get(role)) for role in ("name", "date", "last_date"))
    spend = table.frame[headers["spend"]]
    spend = spend.fill_nan(None) if spend.dtype.is_float() else text_of(table, headers["spend"])
    undated = ~date.str.contains(r"\d").fill_null(False)
    first = [table.frame[header] for header in table.headers[:3]]
    labels = pl.DataFrame([name.alias("\0name"), *(column for column in first if column.dtype == pl.String)])
    total = f"{_total()}|{_SUBTOTAL}"
    says_total = labels.select(pl.any_horizontal(pl.all().str.strip_chars().str.contains(total))).to_series()
    spans_days = (date != last) | date.str.contains(DATE_RANGE)
    return (
        (says_total & (undated | name.is_null() | spans_days))
        | (name.is_null() & (undated | spans_days))
        | (spend.is_null() & (undated | name.is_null()))
        | date.str.contains(total)
        | date.is_in([headers["date"], "All"])
    ).fill_null(False)


def is_daily_total(rows: pl.DataFrame) -> pl.Series:
    """A dated row named "Total", or not named, is a total only if such rows add up to the others."""
    suspect = rows["name"].str.contains(_total()).fill_null(True)
    others = float(rows.filter(~suspect)["spend"].sum())
    sums = rows.filter(suspect).group_by("name").agg(pl.col("spend").sum())["spend"]
    return suspect & bool(others and ((sums - others).abs() <= 0.005 * others).any())
