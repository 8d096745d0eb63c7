"""What an export may say besides spend and results. None of it is needed, so none of it is refused."""

import polars as pl

from bidwell.logs.exports.cells import ids_of, nulls, require, text_of
from bidwell.logs.exports.columns import Columns
from bidwell.logs.exports.vocabulary import is_header_for, platform_named, says
from bidwell.logs.tables.numbers import read_numbers
from bidwell.logs.tables.table import Table
from bidwell.problem.errors import InputError

COUNTS = ("clicks", "results")
SHARES = ("impression_share", "margin")


def read_details(
    table: Table, columns: Columns, decimal: str | None
) -> tuple[dict[str, pl.Series], list[str]]:
    """A column for each detail, null where it is not given; and what to tell the user."""
    headers = columns.headers
    details = {
        role: text_of(table, headers.get(role)) for role in ("name", "parent", "account", "budget_name")
    }
    details |= {role: ids_of(table, headers.get(role)) for role in ("id", "parent_id")}
    # An import file must spell a name as the platform does, double spaces and all.
    written = table.frame[headers["name"]]
    details["exact_name"] = written.str.strip_chars() if written.dtype == pl.String else details["name"]
    details |= _statuses(table, headers)
    details["platform"] = _platforms(table, columns)
    is_results = is_header_for("results", headers.get("conversions", ""))
    details["result_type"] = text_of(table, headers.get("result_type"))
    details["counts_results"] = nulls(table, pl.Boolean).fill_null(is_results)
    notes = []
    if is_results and columns.goal == "conversions" and "result_type" not in headers:
        notes.append(
            f"{headers['conversions']!r} is taken to count the same thing in every campaign. If it does not, "
            "export Result type too, or give --column result_type=NAME."
        )
    for role in (*COUNTS, *SHARES, "lead_value", "minimum_budget", "target_roas", "target_cpa"):
        details[role] = nulls(table, pl.Float64)
        if role in headers and not (role == "results" and is_results):
            try:
                details[role] = _numbers(table, role, headers[role], decimal)
            except InputError as error:
                if role in columns.chosen:
                    raise
                notes.append(f"Did not use the column {headers[role]!r}. {error}.")
    return details, notes


def _statuses(table: Table, headers: dict[str, str]) -> dict[str, pl.Series]:
    """What the user set and what the platform delivers can differ, as in "Enabled" but "Ended"."""
    stopped, unknown = nulls(table, pl.Boolean).fill_null(False), nulls(table, pl.String)
    for header in {headers[role]: role for role in ("delivery", "status") if role in headers}:
        cells = text_of(table, header)
        # "Some ad groups paused" is still running, and "Not active" is not.
        running = says(cells, "running", first=True) | says(cells, "out_of_budget")
        stopped |= says(cells, "stopped") & ~running
        unknown = cells.set(running | stopped, None).fill_null(unknown)
    return {"stopped": stopped, "unknown_status": unknown}


def _platforms(table: Table, columns: Columns) -> pl.Series:
    """A connector's table names each row's platform. Such a column may also hold "iOS" or "Search"."""
    if "platform" not in columns.headers:
        return nulls(table, pl.String).fill_null(columns.platform)
    cells = text_of(table, columns.headers["platform"])
    spellings = cells.drop_nulls().unique().to_list()
    named = [platform_named(cell) for cell in spellings]
    if "platform" in columns.chosen or (any(named) and not columns.platform):
        named = [platform or cell for platform, cell in zip(named, spellings, strict=True)]
    known = {cell: platform for cell, platform in zip(spellings, named, strict=True) if platform}
    return cells.replace_strict(known, default=None, return_dtype=pl.String).fill_null(columns.platform)


def _numbers(table: Table, role: str, header: str, decimal: str | None) -> pl.Series:
    column = table.frame[header]
    in_percent = "%" in header or "percent" in header.casefold()
    if column.dtype == pl.String and column.cast(pl.Int64, strict=False).count() == column.count():
        column = column.cast(pl.Int64)  # Many times quicker than reading numbers as people write them.
    if column.dtype == pl.String:
        in_percent = in_percent or column.str.contains("%").any()
        # Google writes "< 10%". In a count, a mark before three digits parts thousands.
        column = column.str.replace_all(r"[.,](\d{3})\b" if role in COUNTS else r"()[<>%]", "$1")
    cells = Table(table.frame.with_columns(column), table.source, table.separator)
    numbers = read_numbers(cells, [header], decimal)[header].fill_nan(None)
    is_share = role in SHARES
    if (in_percent and role not in COUNTS) or (is_share and (numbers > 1).any()):
        numbers = numbers / 100
    valid = numbers.is_between(0, 1 if is_share else 1e15).fill_null(True)
    wanted = "a share, such as 0.4 or 40%" if is_share else "a number of 0 or more"
    require(table, valid, f"{header} must be {wanted}")
    return numbers.fill_null(0.0) if role in COUNTS else numbers
