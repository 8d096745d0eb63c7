"""A plan as a CSV or xlsx file."""

import os
from pathlib import Path

import polars as pl

from bidwell.planning.results import Plan
from bidwell.problem.errors import InputError
from bidwell.problem.files import write_atomically
from bidwell.report.sheets import as_csv, as_xlsx


def check_plan_file(path: str | os.PathLike[str]) -> None:
    if Path(path).suffix.lower() not in (".csv", ".xlsx"):
        raise InputError(f"cannot write {path}: end the name with .csv or .xlsx")


def write_plan_file(plan: Plan, path: str | os.PathLike[str]) -> None:
    check_plan_file(path)
    frame, is_csv = (
        plan.to_frame().with_columns(pl.col(pl.Float64).round(4)),
        Path(path).suffix.lower() == ".csv",
    )
    write_atomically(path, as_csv(frame, include_bom=True) if is_csv else as_xlsx(frame, "Plan"))
