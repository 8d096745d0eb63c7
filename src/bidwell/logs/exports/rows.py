"""One export as checked rows of name, day, spend and results, without its totals and footers."""

import re
from dataclasses import dataclass

import polars as pl

from bidwell.logs.exports.columns import BY_DAY, GOALS, ExportLayout, has_ad_set_budgets
from bidwell.logs.exports.slips import check_costs, check_last_day, without_repeats
from bidwell.logs.tables.numbers import MISSING, UnclearNumberError, currency_signs, read_numbers
from bidwell.logs.tables.table import HEADER_CURRENCY, LINE, Table
from bidwell.logs.tables.times import UnclearDateError, read_days
from bidwell.problem.errors import InputError

LARGEST_CELL = 1e15
_TOTAL = r"(?i)^(?:grand |sub-?|account |report )?(?:totals?|sum|summary)(?:\s*[:(–-].*| of \d.*)?$"
_DATE_RANGE = r"\d\d.*(?: - | – | to ).*\d\d"
_SUBTOTAL = r"(?i) total$"  # As a spreadsheet labels them.
_STOPPED = (
    r"(?i)paused|removed|archived|deleted|(?:\b|_|susp)ended|completed|inactive|disabled|not.delivering|^off$"
)
# As in "Some ad groups paused". Microsoft's "Budget paused" has only spent the day's budget.
_RUNNING = r"(?i)^(?:eligible|enabled|active|limited|some|most)\b|budget.?paused|out.of.budget"
_SIGNS = {"€": "EUR", "£": "GBP", "₹": "INR", "Rs": "INR", "Rs.": "INR", "US$": "USD"}


@dataclass(frozen=True)
class Rows:
    """Columns: name, parent, day, spend, revenue, conversions, budget and stopped; and how each was saved.

    That is its `row` in the file, a hash of all its `cells`, and its `section`: a repeated header starts a
    new one, as where one export was pasted under another.
    """

    frame: pl.DataFrame
    source: str
    level: str
    headers: dict[str, str]
    currencies: set[str]
    left_out: int
    ad_set_budgets: bool
    notes: list[str]


def read_rows(whole: Table, layout: ExportLayout) -> Rows:
    level, headers = layout.find(whole)
    daily = ~_is_summary(whole, headers)
    table = whole.filter(daily)
    sections = (_text(whole, headers["date"]) == headers["date"]).fill_null(False).cum_sum()
    if table.frame.is_empty():
        raise InputError(f"{table.source}: there are no daily rows under the header; {BY_DAY}")
    try:
        days = _days(table, headers, layout.date_order)
        amounts = _amounts(table, headers, layout.decimal)
    except UnclearDateError as error:
        raise InputError(f"{error}, or give --date-order dmy or --date-order mdy") from None
    except UnclearNumberError as error:
        raise InputError(f"{error}, or give --decimal . or --decimal ,") from None
    frame = pl.DataFrame({role: _text(table, headers.get(role)) for role in ("name", "parent")} | amounts)
    status = _text(table, headers.get("status"))
    stopped = status.str.contains(_STOPPED) & ~status.str.contains(_RUNNING)
    frame = frame.with_columns(
        day=days,
        stopped=stopped.fill_null(False),
        row=table.frame[LINE].cast(pl.Int64),
        cells=_hashes(whole).filter(daily),
        section=sections.filter(daily),
    )
    keep = ~_is_daily_total(frame)
    table, frame = table.filter(keep), frame.filter(keep)
    _require(table, frame["name"].is_not_null(), f"{headers['name']} is empty; fill it in or remove the row")
    left_out = whole.frame.height - frame.height
    frame, notes = without_repeats(frame, table.source)
    check_last_day(frame, table.source)
    return Rows(
        frame=frame,
        source=table.source,
        level=level,
        headers=headers,
        currencies=_currencies(table, headers),
        left_out=left_out,
        ad_set_budgets=level == "campaign" and has_ad_set_budgets(table),
        notes=notes + check_costs(frame, table.source, layout.goal),
    )


def _hashes(table: Table) -> pl.Series:
    """Equal only for rows that are known to be equal in every cell."""
    if table.unread or pl.Object in table.frame.dtypes:
        return pl.int_range(table.frame.height, dtype=pl.UInt64, eager=True)
    return table.frame.drop(LINE, strict=False).hash_rows()


def _text(table: Table, header: str | None) -> pl.Series:
    """A column as tidy text, null where it is empty or absent."""
    if header is None or table.frame[header].dtype.is_nested() or table.frame[header].dtype == pl.Object:
        return pl.repeat(None, table.frame.height, dtype=pl.String, eager=True)
    column = table.frame[header]
    text = column.cast(pl.String)
    spellings = text.unique()
    tidy = spellings.str.normalize("NFC").str.replace_all(r"[\s\x00]+", " ").str.strip_chars()
    tidy = tidy.str.replace(r'^="(.*)"$', "$1")
    if column.dtype.is_float():  # A spreadsheet holds an ID as a float.
        tidy = tidy.str.strip_suffix(".0")
    tidy = tidy.set(tidy.is_in(["", "-", "--", "–", "—", "NaN"]).fill_null(False), None)
    return text.replace_strict(spellings, tidy, return_dtype=pl.String)


def _is_summary(table: Table, headers: dict[str, str]) -> pl.Series:
    """Totals, footers and repeated headers: rows that are not about one campaign on one day."""
    name, date, last = (_text(table, headers.get(role)) for role in ("name", "date", "last_date"))
    spend = table.frame[headers["spend"]]
    spend = spend.fill_nan(None) if spend.dtype.is_float() else _text(table, headers["spend"])
    undated = ~date.str.contains(r"\d").fill_null(False)
    first = [table.frame[header] for header in table.headers[:3]]
    labels = pl.DataFrame([name.alias("\0name"), *(column for column in first if column.dtype == pl.String)])
    says_total = labels.select(
        pl.any_horizontal(pl.all().str.strip_chars().str.contains(f"{_TOTAL}|{_SUBTOTAL}"))
    )
    spans_days = (date != last) | date.str.contains(_DATE_RANGE)
    return (
        (says_total.to_series() & (undated | name.is_null() | spans_days))
        | (name.is_null() & (undated | spans_days))
        | (spend.is_null() & (undated | name.is_null()))
        | date.str.contains(f"{_TOTAL}|{_SUBTOTAL}")
        | date.is_in([headers["date"], "All"])
    ).fill_null(False)


def _is_daily_total(frame: pl.DataFrame) -> pl.Series:
    """A dated row named "Total", or not named, is a total only if such rows add up to the others."""
    suspect = frame["name"].str.contains(_TOTAL).fill_null(True)
    others = float(frame.filter(~suspect)["spend"].sum())
    sums = frame.filter(suspect).group_by("name").agg(pl.col("spend").sum())["spend"]
    return suspect & bool(others and ((sums - others).abs() <= 0.005 * others).any())


def _days(table: Table, headers: dict[str, str], order: str | None) -> pl.Series:
    date, last = _text(table, headers["date"]), _text(table, headers.get("last_date"))
    _require(table, date.is_not_null(), f"{headers['date']} is empty; fill it in or remove the row")
    spans_days = date.str.contains(_DATE_RANGE)
    if re.search("(?i)start", headers["date"]):
        spans_days |= (date != last).fill_null(False)
    _require(table, ~spans_days, f"there are no daily rows, as this one covers several days; {BY_DAY}")
    days = read_days(table, headers["date"], order)
    gaps = days.unique().sort().cast(pl.Int32).diff().drop_nulls()
    if len(gaps) > 1 and (gaps.head(-1).tail(-1) if len(gaps) > 3 else gaps).ge(7).all():
        raise InputError(f"{table.source}: there are no daily rows, as the dates are weeks apart; {BY_DAY}")
    return days


def _amounts(table: Table, headers: dict[str, str], decimal: str | None) -> dict[str, pl.Series]:
    if "budget" in headers:
        # "Using ad set budget", or a budget for a campaign's whole life, is no daily budget.
        budget = table.frame[headers["budget"]]
        lifetime = _text(table, headers.get("budget_type")).str.contains("(?i)total|lifetime|month")
        daily = budget.cast(pl.String).str.contains(r"\d") & ~lifetime.fill_null(False)
        table = Table(table.frame.with_columns(pl.when(daily).then(budget)), table.source, table.separator)
    roles = [role for role in ("spend", *GOALS, "budget") if role in headers]
    numbers = read_numbers(table, [headers[role] for role in roles], decimal)
    amounts = dict.fromkeys(
        (*GOALS, "budget"), pl.repeat(None, table.frame.height, dtype=pl.Float64, eager=True)
    )
    for role in roles:
        column = numbers[headers[role]].fill_nan(None)
        amounts[role] = column = column.fill_null(0.0) if role in GOALS else column
        # Refunds can make a day's results negative.
        lowest = -LARGEST_CELL if role in GOALS else 0
        _require(
            table,
            column.is_between(lowest, LARGEST_CELL).fill_null(True),
            f"{headers[role]} must be between {lowest:g} and {LARGEST_CELL:g}; correct or remove the row",
        )
    return amounts


def _currencies(table: Table, headers: dict[str, str]) -> set[str]:
    codes = _text(table, headers.get("currency")).drop_nulls().unique().str.to_uppercase()
    found = {code for code in codes if code.lower() not in MISSING}
    for header in (headers[role] for role in ("spend", "revenue") if role in headers):
        if table.frame[header].dtype == pl.String:
            found |= currency_signs(table.frame[header])
        if match := HEADER_CURRENCY.search(header):
            found.add((match[1] or match[2]).upper())
    return {_SIGNS.get(sign, sign) for sign in found}


def _require(table: Table, valid: pl.Series, message: str) -> None:
    if not valid.all():
        raise table.error(int((~valid).arg_true()[0]), message)
