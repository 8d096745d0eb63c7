"""Reports from ad platforms, as one table of campaigns by days."""

import os
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from bidwell.logs.exports.campaigns import Campaign, latest_state, with_one_kind_of_result
from bidwell.logs.exports.columns import GOALS, ExportLayout
from bidwell.logs.exports.currencies import one_currency
from bidwell.logs.exports.days import WEEK
from bidwell.logs.exports.identity import identified
from bidwell.logs.exports.panel import Panel, Readings
from bidwell.logs.exports.rows import Rows, read_rows
from bidwell.logs.tables.forks import use_polars
from bidwell.logs.tables.table import SHEETS, Table, read_sheets, read_table, table_of
from bidwell.problem.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Export:
    """Arrays have a row for each name, and a column for each day or week from the first to the last."""

    names: tuple[str, ...]  # Each campaign's latest, with what tells it from its namesakes.
    campaigns: tuple[Campaign, ...]
    first_day: date
    row_days: int  # The days in a column: 1 or 7.
    spend: NDArray[np.float64]
    revenue: NDArray[np.float64]  # Conversions, if they are the goal.
    conversions: NDArray[np.float64]  # NaN without such a column, as are the results and clicks.
    results: NDArray[np.float64]  # What each seeks: Meta's Results of whatever kind, else conversions.
    clicks: NDArray[np.float64]
    impression_share: NDArray[np.float64]  # NaN on each day that it is not given, as are the budgets.
    budgets: NDArray[np.float64]  # For one day. A shared budget stands whole in each of its campaigns.
    covered: NDArray[np.bool_]  # False on the last days that a campaign's own export does not reach.
    stale: NDArray[np.bool_]  # The last week of an older export, where no later one covers it again.
    readings: Readings
    ad_set_budgets: bool  # Whether the names are campaigns whose budgets are set on their ad sets.
    stopped: NDArray[np.bool_]
    level: str  # "campaign", "ad set", "ad", or "group" for any other column.
    goal: str
    currency: str
    rows: int
    totals: dict[str, float]
    headers: dict[str, str]  # Those that were read, by role.
    all_headers: tuple[str, ...]
    notes: tuple[str, ...]
    routine_notes: tuple[str, ...]  # Those of the notes that call for no check.

    @property
    def days(self) -> int:
        """The number of columns."""
        return int(self.spend.shape[1])

    @property
    def budget(self) -> NDArray[np.float64]:
        """The latest daily budget that is given for each."""
        latest = self.days - 1 - np.argmax(~np.isnan(self.budgets[:, ::-1]), axis=1)
        return np.take_along_axis(self.budgets, latest[:, None], axis=1)[:, 0]

    @property
    def judged(self) -> NDArray[np.bool_]:
        """Whether each counts the account's kind of result."""
        return np.array([not each.other_result for each in self.campaigns])

    @property
    def spent_lately(self) -> NDArray[np.bool_]:
        """Those that stopped long ago would crowd the rest out of a list."""
        return np.asarray(self.spend[:, -4 * WEEK :].any(1))

    @property
    def settable(self) -> bool:
        """Whether the names have budgets or bids of their own."""
        return self.level != "ad"

    @property
    def last_day(self) -> date:
        return self.first_day + timedelta(self.days * self.row_days - 1)


def read_export(source: Any, layout: ExportLayout | None = None) -> Export:
    """Read a path, a frame or a mapping of arrays; or a list of them, as one account."""
    use_polars()
    layout = layout or ExportLayout()
    parts, notes = _read_parts(source if isinstance(source, list | tuple) else [source], layout)
    level, goal = parts[0].columns.level, parts[0].columns.goal
    # A later export has had longer to count each day's conversions, so it comes last and prevails.
    parts.sort(key=lambda part: part.frame["day"].cast(pl.Int32).to_numpy().max())
    sources = [part.source for part in parts]
    currency = one_currency(set().union(*(part.currencies for part in parts)), sources)
    stacked = identified(pl.concat(part.frame.with_columns(file=i) for i, part in enumerate(parts)), sources)
    stacked = with_one_kind_of_result(stacked, goal)
    if level == "ad" and goal == "revenue":  # Ads are only ranked, so none needs sparing.
        stacked = stacked.with_columns(other_result=pl.lit(None, pl.String))
    rows = stacked.filter(pl.col("file") == pl.col("file").max().over("label", "day"))
    left_out = {
        "Total and footer rows left out": sum(part.left_out for part in parts),
        "Rows left out as a later export also covers their days": stacked.height - rows.height,
    }
    routine_notes = [f"{what}: {count:,}." for what, count in left_out.items() if count]
    if empty := (rows["spend"].is_null() & (rows[goal] > 0)).sum():
        notes.append(f"Counted an empty spend cell as 0 in {empty:,} rows that have results.")
    rows = rows.with_columns(pl.col("spend").fill_null(0.0))
    panel = Panel.around(rows, parts[0].row_days)
    covered = panel.covered(stacked, sources)
    stale = panel.stale(stacked)
    if stale[:, -4 * WEEK // panel.row_days :].any():
        notes.append(
            "An older export's last days are not in the later one, so they may lack late sales, and teach "
            "little. Let each export reach two weeks back into the one before."
        )
    campaigns, stopped = latest_state(rows, level, currency)
    return Export(
        names=panel.labels,
        campaigns=campaigns,
        first_day=panel.first_day,
        row_days=panel.row_days,
        spend=panel.sums(rows, "spend"),
        revenue=panel.sums(rows, goal),
        conversions=panel.sums(rows, "conversions"),
        results=panel.sums(rows, "results"),
        clicks=panel.sums(rows, "clicks"),
        impression_share=panel.filled(rows.drop_nulls("impression_share"), pl.mean("impression_share")),
        budgets=panel.filled(rows.drop_nulls("budget"), pl.max("budget")),
        covered=covered,
        stale=stale,
        readings=panel.earlier_readings(stacked, goal),
        stopped=np.array(stopped),
        level=level,
        goal=goal,
        currency=currency,
        rows=rows.height,
        totals={role: float(rows[role].sum()) for role in ("spend", *GOALS) if not rows[role].has_nulls()},
        headers={role: name for part in parts for role, name in part.columns.headers.items()},
        all_headers=tuple(dict.fromkeys(header for part in parts for header in part.all_headers)),
        ad_set_budgets=any(part.ad_set_budgets for part in parts),
        notes=(*notes, *routine_notes),
        routine_notes=tuple(routine_notes),
    )


def _read_parts(sources: list[Any] | tuple[Any, ...], layout: ExportLayout) -> tuple[list[Rows], list[str]]:
    """The rows of each file or sheet, which must be of one kind; and what to tell the user."""
    if not sources:
        raise InputError("report is an empty list; give at least one file")
    books = [_tables(source, layout) for source in sources]
    layout.check_given([table for tables in books for table in tables])
    parts, notes = [], []
    for tables in books:
        daily = [table.source for table in tables if layout.fits(table)] or [tables[0].source]
        for table in tables:
            if table.source in daily:
                parts.append(read_rows(table, layout))
                notes += parts[-1].notes
            else:
                notes.append(f"Left out {table.source}, which lacks a column for day, campaign or spend.")
    for part in parts:
        _check_alike(parts[0], part)
    return parts, notes


def _tables(source: Any, layout: ExportLayout) -> list[Table]:
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        if path.suffix.lower() in SHEETS:
            return read_sheets(path, layout.known)
        return [read_table(path, layout.known, layout.amounts)]
    if hasattr(source, "select_dtypes"):  # As text, pandas's zoned times keep their own date.
        source = source.astype(dict.fromkeys(source.select_dtypes("datetimetz"), str))
    return [table_of(source, "report", layout.known)]


def _check_alike(one: Rows, other: Rows) -> None:
    if one.columns.level != other.columns.level:
        raise InputError(
            f"{one.source} is by {one.columns.level} but {other.source} is by {other.columns.level}; "
            "export both at one level, or name a column that they share with --by"
        )
    if one.columns.goal != other.columns.goal:
        raise InputError(
            f"only one of {one.source} and {other.source} has revenue; "
            "export the other with that column too, even if it is empty, or plan both with --goal conversions"
        )
    if one.row_days != other.row_days or (one.frame["day"][0] - other.frame["day"][0]).days % one.row_days:
        raise InputError(
            f"the rows of {one.source} and {other.source} do not cover the same days or weeks; "
            "export both with a row for each day"
        )
