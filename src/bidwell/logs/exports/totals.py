"""Totals, footers and repeated headers: rows that are not about one campaign on one day."""

import re
from dataclasses import replace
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


def unpivoted(table: Table, headers: dict[str, str]) -> Table:
    """Meta's formatted report names a group once, on its subtotal, which has "All" for a breakdown."""
    name, date = (text_of(table, headers[role]) for role in ("name", "date"))
    opens_group = ((name == "All") & date.is_not_null()) | ((date == "All") & name.is_not_null())
    continues_group = name.is_null() ^ date.is_null()
    if not (opens_group & continues_group.shift(-1)).any():
        return table
    groups = [headers[role] for role in ("name", "date", "id", "parent", "parent_id") if role in headers]
    filled = table.frame.with_columns(text_of(table, header).forward_fill() for header in set(groups))
    labels = [column.name for column in filled if column.dtype == pl.String and (column == "All").any()]
    is_subtotal = filled.select(pl.any_horizontal(pl.col(labels).eq_missing("All"))).to_series()
    unlabelled = table.frame.select(pl.all_horizontal(pl.col({*labels, *groups}).is_null())).to_series()
    return replace(table, frame=filled).filter(~is_subtotal & ~unlabelled)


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
