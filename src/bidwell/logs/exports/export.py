"""Daily reports from ad platforms, as one table of campaigns by days."""

import os
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from bidwell.logs.exports.columns import GOALS, ExportLayout
from bidwell.logs.exports.rows import Rows, read_rows
from bidwell.logs.tables.table import SHEETS, Table, read_sheets, read_table, table_of
from bidwell.problem.errors import InputError

MOST_CAMPAIGNS, MOST_DAYS = 5000, 3660
_OWN_SIGN = {"EUR", "GBP", "INR"}


@dataclass(frozen=True, kw_only=True)
class Export:
    """Arrays have a row for each name, and a column for each day from the first to the last."""

    names: tuple[str, ...]
    first_day: date
    spend: NDArray[np.float64]
    revenue: NDArray[np.float64]  # Conversions, if they are the goal.
    budgets: NDArray[np.float64]  # NaN where the export gives no daily budget.
    ad_set_budgets: bool  # Whether the names are campaigns whose budgets are set on their ad sets.
    stopped: NDArray[np.bool_]
    level: str  # "campaign", "ad set", "ad", or "group" for any other column.
    goal: str
    currency: str
    rows: int
    totals: dict[str, float]
    headers: dict[str, str]
    notes: tuple[str, ...]

    @property
    def days(self) -> int:
        return int(self.spend.shape[1])

    @property
    def budget(self) -> NDArray[np.float64]:
        """The latest that is given for each."""
        latest = self.days - 1 - np.argmax(~np.isnan(self.budgets[:, ::-1]), axis=1)
        return np.take_along_axis(self.budgets, latest[:, None], axis=1)[:, 0]

    @property
    def settable(self) -> bool:
        """Whether the names have budgets or bids of their own."""
        return self.level != "ad"

    @property
    def last_day(self) -> date:
        return self.first_day + timedelta(self.days - 1)


def read_export(source: Any, layout: ExportLayout | None = None) -> Export:
    """Read a path, a frame or a mapping of arrays; or a list of them, as one account."""
    layout = layout or ExportLayout()
    parts, notes = [], []
    for each in source if isinstance(source, list | tuple) else [source]:
        tables = _tables(each, layout)
        daily = [table.source for table in tables if layout.fits(table)] or [tables[0].source]
        for table in tables:
            if table.source in daily:
                parts.append(read_rows(table, layout))
                notes += parts[-1].notes
            else:
                notes.append(f"Left out {table.source}, which lacks a column for day, campaign or spend.")
    if not parts:
        raise InputError("report is an empty list; give at least one file")
    for part in parts:
        if part.level != parts[0].level:
            raise InputError(
                f"{parts[0].source} is by {parts[0].level} but {part.source} is by {part.level}; "
                "export both at one level, or name a column that they share with --by"
            )
    currency = _one_currency(parts)
    # A later export has had longer to count each day's conversions, so it comes last and prevails.
    parts.sort(key=lambda part: part.frame["day"].cast(pl.Int32).to_numpy().max())
    _check_ends(parts)
    stacked = pl.concat(part.frame.with_columns(file=i) for i, part in enumerate(parts))
    stacked = _with_distinct_names(_with_one_spelling(stacked))
    _check_overlap(stacked, parts)
    rows = stacked.filter(pl.col("file") == pl.col("file").max().over("name", "day"))
    counts = {
        "Left out {:,} total or footer rows.": sum(part.left_out for part in parts),
        "Left out {:,} rows whose days a later export also covers.": stacked.height - rows.height,
        "Counted an empty spend cell as 0 in {:,} rows that have results.": (
            rows["spend"].is_null() & (rows[layout.goal] > 0)
        ).sum(),
    }
    rows = rows.with_columns(pl.col("spend").fill_null(0.0))
    totals = [role for role in ("spend", *GOALS) if not rows[role].has_nulls()]
    return Export(
        **_by_day(rows, layout.goal),
        level=parts[0].level,
        goal=layout.goal,
        currency=currency,
        rows=rows.height,
        totals={role: float(rows[role].sum()) for role in totals},
        headers=parts[-1].headers,
        ad_set_budgets=any(part.ad_set_budgets for part in parts),
        notes=(*notes, *(note.format(count) for note, count in counts.items() if count)),
    )


def _tables(source: Any, layout: ExportLayout) -> list[Table]:
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        if path.suffix.lower() in SHEETS:
            return read_sheets(path, layout.known)
        return [read_table(path, layout.known, layout.amounts)]
    if hasattr(source, "select_dtypes"):  # As text, pandas's zoned times keep their own date.
        source = source.astype(dict.fromkeys(source.select_dtypes("datetimetz"), str))
    return [table_of(source, "report", layout.known)]


def _one_currency(parts: list[Rows]) -> str:
    found = set().union(*(part.currencies for part in parts))
    codes = {name for name in found if len(name) == 3 and name.isalpha()}
    signs = found - codes
    # A sign such as $ or kr can stand for many a currency, but not for one with a sign of its own.
    if len(codes) > 1 or len(signs) > 1 or (signs and codes & _OWN_SIGN):
        raise InputError(
            f"{', '.join(part.source for part in parts)}: mixed currencies ({', '.join(sorted(found))}); "
            "export every campaign in one currency, or plan each currency on its own"
        )
    return min(codes or signs or {""})


def _with_one_spelling(rows: pl.DataFrame) -> pl.DataFrame:
    """Names that differ only in letter case are one, unless both run on some day."""
    names = rows["name"].unique()
    if names.str.to_lowercase().is_unique().all():
        return rows
    name = pl.col("name")
    rows = rows.with_columns(key=name.str.to_lowercase())
    rows = rows.with_columns(together=name.n_unique().over("key", "day", "file") > 1)
    latest = name.sort_by("day", "file").last().over("key")
    return rows.with_columns(name=pl.when(pl.col("together").any().over("key")).then(name).otherwise(latest))


def _with_distinct_names(rows: pl.DataFrame) -> pl.DataFrame:
    """Ad groups of one name in two campaigns are two ad groups; so are campaigns with two IDs."""
    name, parent = pl.col("name"), pl.col("parent")
    shared = (parent.drop_nulls().n_unique().over("name") > 1) & parent.is_not_null()
    return rows.with_columns(name=pl.when(shared).then(name + " (" + parent + ")").otherwise(name))


def _check_ends(parts: list[Rows]) -> None:
    """The campaigns of a stale export from another platform would seem to have stopped, and cost nothing."""
    ends = [part.frame["day"].sort()[-1] for part in parts]
    for i, part in enumerate(parts[:-1]):
        later = pl.concat(other.frame["name"] for other in parts[i + 1 :])
        if ends[i] < ends[-1] and not part.frame["name"].is_in(later.implode()).any():
            raise InputError(
                f"{part.source} ends on {ends[i]}, but the other campaigns run to {ends[-1]}; "
                "export all of them up to the same day, or leave out those that have stopped"
            )


def _check_overlap(rows: pl.DataFrame, parts: list[Rows]) -> None:
    """Two exports of one campaign agree on its past spend. If they do not, one would be lost."""
    if len(parts) == 1:
        return
    spend, file = pl.col("spend"), pl.col("file")
    daily = rows.group_by("name", "day", "file").agg(spend.sum())
    shared = daily.group_by("name", "day").agg(ratio=spend.min() / spend.max(), a=file.min(), b=file.max())
    clashes = (
        shared.filter(pl.col("a") != pl.col("b"), pl.col("ratio").is_not_nan())
        .group_by("name", "a", "b")
        .agg(pl.col("ratio").median(), pl.len())
        .filter(pl.col("ratio") < 0.9, pl.col("len") > 2)
    )
    if clashes.height:
        name, a, b, *_ = clashes.sort("name").row(0)
        raise InputError(
            f"{parts[a].source} and {parts[b].source} give different spend for {name!r} on the same days; "
            "if they are two campaigns, rename one; if they are parts of one, put them in one file"
        )


def _by_day(rows: pl.DataFrame, goal: str) -> dict[str, Any]:
    last_rows = rows.filter(pl.col("day") == pl.col("day").max().over("name"))
    latest = last_rows.group_by("name").agg(pl.col("stopped").all()).sort("name")
    first_day, last_day = rows["day"].sort().gather([0, -1])
    count, days = latest.height, (last_day - first_day).days + 1
    if count > MOST_CAMPAIGNS or days > MOST_DAYS:
        raise InputError(
            f"the report has {count:,} names from {first_day} to {last_day}, and the limits are "
            f"{MOST_CAMPAIGNS:,} names and {MOST_DAYS:,} days; "
            "check the dates, or export less"
        )
    campaign = rows["name"].cast(pl.Enum(latest["name"])).to_physical().cast(pl.Int64)
    cell = (campaign * days + (rows["day"] - first_day).dt.total_days()).to_numpy()
    spend, revenue = (
        np.bincount(cell, rows[role].to_numpy(), count * days).reshape(count, days)
        for role in ("spend", goal)
    )
    budgets = np.full(count * days, np.nan)
    np.fmax.at(budgets, cell, rows["budget"].replace(0.0, None).to_numpy())
    return {
        "names": tuple(latest["name"]),
        "first_day": first_day,
        "spend": spend,
        "revenue": revenue,
        "budgets": budgets.reshape(count, days),
        "stopped": latest["stopped"].to_numpy(),
    }
