"""Small files that would unpack to more memory than there is, and reading after a fork."""

import gzip
import subprocess
import sys
import zipfile

import pytest
import xlsxwriter

from bidwell import InputError
from bidwell.logs.tables.table import read_table

KNOWN = ["value", "price"]
ODS = (
    '<office:document-content xmlns:office="urn:oasis:names:tc:opendocument:xmlns:office:1.0" '
    'xmlns:table="urn:oasis:names:tc:opendocument:xmlns:table:1.0" '
    'xmlns:text="urn:oasis:names:tc:opendocument:xmlns:text:1.0"><office:body><office:spreadsheet>'
    '<table:table table:name="Log">{}</table:table>'
    "</office:spreadsheet></office:body></office:document-content>"
)


def workbook(path, fill, sheets=1):
    with xlsxwriter.Workbook(path) as book:
        for _ in range(sheets):
            sheet = book.add_worksheet()
            sheet.write_row(0, 0, KNOWN)
            sheet.write_row(1, 0, [5, 1])
            fill(book, sheet)
    return path


def ods(path, more):
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    rows = [f"<table:table-row>{''.join(map(cell.format, row))}</table:table-row>" for row in (KNOWN, "51")]
    with zipfile.ZipFile(path, "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        book.writestr("content.xml", ODS.format("".join(rows) + more))
    return path


@pytest.mark.parametrize(
    ("cell", "sheets", "reach"),
    [
        ("XFD1048576", 1, "1,048,576 and column 16,384"),
        ("Z1000000", 1, "1,000,000 and column 26"),
        ("Z50000", 9, "50,000"),
    ],
)
def test_a_stray_cell_is_refused(tmp_path, cell, sheets, reach):
    path = workbook(tmp_path / "log.xlsx", lambda _, sheet: sheet.write(cell, "x"), sheets)
    with pytest.raises(InputError, match=f"row {reach}.*stray cell"):
        read_table(path, KNOWN)


def test_a_sheet_is_not_taken_at_its_word(tmp_path):
    honest = workbook(tmp_path / "honest.xlsx", lambda _, sheet: sheet.write("Z200000", "x"))
    for change in (lambda xml: xml, lambda xml: xml.replace(b'<c r="Z200000"', b"<c/>" * 25 + b"<c")):
        with zipfile.ZipFile(honest) as book, zipfile.ZipFile(tmp_path / "log.xlsx", "w") as copy:
            for name in book.namelist():
                copy.writestr(name, change(book.read(name).replace(b"A1:Z200000", b"A1:B2")))
        with pytest.raises(InputError, match="stray cell"):
            read_table(tmp_path / "log.xlsx", KNOWN)


def test_a_far_cell_with_only_a_colour_is_harmless(tmp_path):
    def paint(book, sheet):
        sheet.write_blank("XFD1048576", None, book.add_format({"bg_color": "red"}))

    assert read_table(workbook(tmp_path / "log.xlsx", paint), KNOWN).frame["value"].to_list() == [5]


def test_one_long_text_in_many_cells_is_refused(tmp_path):
    path = workbook(tmp_path / "log.xlsx", lambda _, sheet: sheet.write_column("C1", ["x" * 32_000] * 5000))
    with pytest.raises(InputError, match="unpacks to far more"):
        read_table(path, KNOWN)


def test_repeats_in_an_ods_count_only_if_they_are_filled(tmp_path):
    repeats = (
        '<table:table-row table:number-rows-repeated="1000000">'
        '<table:table-cell table:number-columns-repeated="50"{}/></table:table-row>'
    )
    assert read_table(ods(tmp_path / "empty.ods", repeats.format("")), KNOWN).frame.height == 1
    filled = ods(tmp_path / "filled.ods", repeats.format(' office:value-type="float" office:value="1"'))
    with pytest.raises(InputError, match="row 1,000,002 and column 50"):
        read_table(filled, KNOWN)


@pytest.mark.parametrize(
    ("start", "filler", "message"),
    [
        (b"", b"x", "far too long"),
        (b"value,price\n" + b"5,1\n" * 100, b"x", "far too long"),
        (b'value,price\n5,"' + b"\n" * 100, b"x", "far too long"),
        (b"value,price" + b"," * 5000, b"\n", "5,002 columns"),
        (b"value,price" + b"," * 500, b"\n", "millions of cells are missing"),
        (b"value,price\n", b"5,1\n", "unpacks to far more"),
    ],
    ids=["one line", "a late line", "an open quote", "columns", "empty lines", "rows"],
)
def test_a_small_gzip_of_a_huge_file_is_refused(tmp_path, start, filler, message):
    path = tmp_path / "log.csv.gz"
    path.write_bytes(gzip.compress(start) + gzip.compress(filler * (2**20 // len(filler))) * 1000)
    with pytest.raises(InputError, match=message):
        read_table(path, KNOWN)


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.parametrize(
    ("before", "outcome"),
    [("read_log(path)", "forked after"), ("pl.read_csv(path)", "forked after"), ("", "read")],
)
def test_a_forked_child_reads_or_says_why_not(tmp_path, before, outcome):
    path = tmp_path / "log.csv"
    path.write_text("value,price\n5,1\n")
    program = f"""
import os, signal, sys
import polars as pl
from bidwell import InputError, read_log
path = sys.argv[1]
{before}
if os.fork() == 0:
    signal.alarm(60)
    try:
        read_log(path)
        print("read")
    except InputError as error:
        print(error)
else:
    os.wait()
"""
    assert outcome in subprocess.check_output([sys.executable, "-c", program, path], text=True)
