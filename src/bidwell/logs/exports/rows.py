"""One export as checked rows, each about one campaign on one day or in one week."""

from dataclasses import dataclass

import polars as pl

from bidwell.logs.exports.amounts import in_whole_units, read_amounts
from bidwell.logs.exports.cells import require, text_of
from bidwell.logs.exports.columns import BY_DAY, Columns, ExportLayout, all_headers, has_ad_set_budgets
from bidwell.logs.exports.currencies import currencies_of
from bidwell.logs.exports.days import WEEK, row_days, schedule, whole_weeks
from bidwell.logs.exports.details import read_details
from bidwell.logs.exports.guesses import with_guesses
from bidwell.logs.exports.mistakes import check_costs, check_last_day, without_repeats
from bidwell.logs.exports.totals import is_daily_total, is_summary, unpivoted
from bidwell.logs.tables.numbers import UnclearNumberError
from bidwell.logs.tables.table import LINE, Table
from bidwell.logs.tables.times import UnclearDateError
from bidwell.problem.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Rows:
    """The frame has a row's `day` and `length`, its amounts and details, and how it was saved.

    That is its `row` in the file, a hash of all its `cells`, and its `section`: a repeated header starts a
    new one, as where one export was pasted under another.
    """

    frame: pl.DataFrame
    source: str
    columns: Columns
    all_headers: list[str]
    row_days: int
    currencies: set[str]
    left_out: int
    ad_set_budgets: bool
    notes: list[str]


def read_rows(whole: Table, layout: ExportLayout) -> Rows:
    columns = layout.find(whole)
    headers, source = columns.headers, whole.source
    whole = unpivoted(whole, headers)
    daily = ~is_summary(whole, headers)
    table = whole.filter(daily)
    sections = (text_of(whole, headers["date"]) == headers["date"]).fill_null(False).cum_sum()
    if table.frame.is_empty():
        raise InputError(f"{source}: there are no daily rows under the header; {BY_DAY}")
    columns, on_guesses = with_guesses(table, columns)
    headers = columns.headers
    currencies = currencies_of(table, headers)
    try:
        days, lengths = row_days(table, headers, layout.date_order)
        amounts = read_amounts(table, columns, currencies, layout.decimal)
    except UnclearDateError as error:
        raise UnclearDateError(f"{error}, or give --date-order dmy or --date-order mdy") from None
    except UnclearNumberError as error:
        raise UnclearNumberError(f"{error}, or give --decimal . or --decimal ,") from None
    details, notes = read_details(table, columns, layout.decimal)
    frame = pl.DataFrame(details | amounts).with_columns(
        **{role: schedule(table, headers.get(role), days, layout.date_order) for role in ("start", "end")},
        results=pl.coalesce("results", "conversions"),
        day=days,
        length=lengths,
        row=table.frame[LINE].cast(pl.Int64),
        cells=_hashes(whole).filter(daily),
        section=sections.filter(daily),
    )
    keep = ~is_daily_total(frame)
    table, frame = table.filter(keep), frame.filter(keep)
    require(table, frame["name"].is_not_null(), f"{headers['name']} is empty; fill it in or remove the row")
    left_out = whole.frame.height - frame.height
    frame, on_units = in_whole_units(frame, columns, currencies, source)
    frame, on_repeats = without_repeats(frame, source)
    weekly = (frame["length"] == WEEK).any()
    if weekly:
        frame, on_days = whole_weeks(frame, source)
    else:
        on_days = check_last_day(frame, source) + check_costs(frame, source, columns.goal)
    return Rows(
        frame=frame,
        source=source,
        columns=columns,
        all_headers=all_headers(whole),
        row_days=WEEK if weekly else 1,
        currencies=currencies,
        left_out=left_out,
        ad_set_budgets=columns.level == "campaign" and has_ad_set_budgets(table, columns.platform),
        notes=[*on_guesses, *on_units, *on_repeats, *on_days, *notes],
    )


def _hashes(table: Table) -> pl.Series:
    """Equal only for rows that are known to be equal in every cell."""
    if table.unread or pl.Object in table.frame.dtypes:
        return pl.int_range(table.frame.height, dtype=pl.UInt64, eager=True)
    return table.frame.drop(LINE, strict=False).hash_rows()
