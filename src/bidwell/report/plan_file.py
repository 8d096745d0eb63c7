"""A plan as a CSV or xlsx file."""

import io
import os
from pathlib import Path

import polars as pl
import xlsxwriter

from bidwell.planning.results import Plan
from bidwell.problem.errors import InputError
from bidwell.problem.files import write_atomically

# A spreadsheet would run a CSV cell that starts so, also where it parts cells at semicolons.
_FORMULA = r"(^|;)([\s\"]*[-=+@＝＋－＠])"


def check_plan_file(path: str | os.PathLike[str]) -> None:
    if Path(path).suffix.lower() not in (".csv", ".xlsx"):
        raise InputError(f"cannot write {path}: end the name with .csv or .xlsx")


def write_plan_file(plan: Plan, path: str | os.PathLike[str]) -> None:
    check_plan_file(path)
    frame, content = plan.to_frame().with_columns(pl.col(pl.Float64).round(4)), io.BytesIO()
    if Path(path).suffix.lower() == ".csv":
        frame = frame.with_columns(pl.col("name").str.replace_all(_FORMULA, "${1}'${2}"))
        frame.write_csv(content, include_bom=True)
    else:
        with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
            sheet = book.add_worksheet("Plan")
            # Left to itself, the writer takes some text for a formula or a link.
            sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
            frame.write_excel(book, sheet, float_precision=2, autofit=True, freeze_panes=(1, 1))
    write_atomically(path, content.getvalue())
