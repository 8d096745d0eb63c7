"""Tables for a spreadsheet, in which text must never run as a formula."""

import io
import re

import polars as pl

# A spreadsheet would run a CSV cell that starts so, also where it parts cells at semicolons.
_FORMULA = r"(^|;)([\s\"]*[-=+@＝＋－＠])"


def looks_like_formula(text: str) -> bool:
    return re.search(_FORMULA, text) is not None


def as_csv(frame: pl.DataFrame, include_bom: bool = False) -> bytes:
    as_text = pl.col(pl.String).str.replace_all(_FORMULA, "${1}'${2}")
    return frame.with_columns(as_text).write_csv(include_bom=include_bom).encode()


def as_xlsx(frame: pl.DataFrame, title: str) -> bytes:
    import xlsxwriter

    with xlsxwriter.Workbook(content := io.BytesIO(), {"in_memory": True}) as book:
        sheet = book.add_worksheet(title)
        # Left to itself, the writer takes some text for a formula or a link.
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
        frame.write_excel(book, sheet, float_precision=2, autofit=True, freeze_panes=(1, 1))
    return content.getvalue()
