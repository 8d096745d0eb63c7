"""A plan as a CSV or xlsx file: its whole table, or its changes in a platform's import layout."""

import os
from pathlib import Path

import polars as pl

from bidwell.planning.results import Plan
from bidwell.problem.errors import InputError, check_choice
from bidwell.problem.files import write_atomically
from bidwell.report.plan_imports import import_rows
from bidwell.report.sheets import as_csv, as_xlsx

# The kinds of file that each layout may be.
LAYOUTS = {"table": (".csv", ".xlsx"), "google": (".csv",), "meta": (".csv", ".xlsx")}
_FIRST = ("name", "platform", "id", "change", "reason")


def check_plan_file(path: str | os.PathLike[str], layout: str = "table") -> None:
    check_choice("--layout", layout, LAYOUTS)
    if Path(path).suffix.lower() not in LAYOUTS[layout]:
        raise InputError(f"cannot write {path}: end the name with {' or '.join(LAYOUTS[layout])}")


def plan_file(plan: Plan, suffix: str, layout: str = "table") -> tuple[bytes, list[str]]:
    """The file's content, and what it leaves for the user to do."""
    notes: list[str] = []
    if layout == "table":
        frame = plan.to_frame().with_columns(pl.col(pl.Float64).round(4))
        if suffix == ".xlsx":  # People read these, so what to do comes first.
            frame = frame.select(*_FIRST, pl.exclude(_FIRST))
    else:
        frame, notes = import_rows(plan, layout, is_csv=suffix == ".csv")
    return as_csv(frame, include_bom=True) if suffix == ".csv" else as_xlsx(frame, "Plan"), notes


def write_plan_file(plan: Plan, path: str | os.PathLike[str], layout: str = "table") -> list[str]:
    check_plan_file(path, layout)
    content, notes = plan_file(plan, Path(path).suffix.lower(), layout)
    write_atomically(path, content)
    return notes
