import io
from datetime import date, datetime, timedelta, timezone

import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from bidwell import InputError, backtest
from bidwell.logs.exports.columns import ExportLayout
from bidwell.logs.exports.export import read_export

HEADER = "date,campaign,spend,revenue\n"
CLEAN = HEADER + "2027-01-12,A,1200.5,3000\n2027-01-12,B,20,0\n2027-01-13,A,1100,2500.25\n2027-01-13,B,0,0\n"
SPEND, REVENUE = [[1200.5, 1100], [20, 0]], [[3000, 2500.25], [0, 0]]
GOOGLE = """Campaign report
"January 12, 2027 - January 13, 2027"
Campaign status\tDay\tCampaign\tBudget\tBudget type\tCurrency\tCurrency\tCost\tCost / conv.\tConv. value
Enabled\t2027-01-12\tA\t1000.00\tDaily\tUSD\tUSD\t"1,200.50"\t3.00\t"3,000.00"
Paused\t2027-01-12\tB\t9000.00\tCampaign Total\tUSD\tUSD\t20.00\t --\t --
Enabled\t2027-01-13\tA\t1300.00\tDaily\tUSD\tUSD\t"1,100.00"\t4.00\t"2,500.25"
Total: Account\t2027-01-12\t --\t --\t --\t\tUSD\t"1,900.50"\t3.00\t"3,000.00"
Total: Campaigns\t --\t --\t --\t --\t\tUSD\t"2,320.50"\t3.00\t"5,500.25"
"""
META = """Reporting starts,Reporting ends,Ad name,Campaign name,Amount spent (EUR),Purchases conversion value
2027-01-12,2027-01-13,,,2320.5,5500.25
2027-01-13,2027-01-13,Video,A,1000,2500.25
2027-01-13,2027-01-13,Video,A,100,
2027-01-12,2027-01-12,Image,B,20,
2027-01-12,2027-01-12,Image,A,1200.5,3000
"""
AMAZON = """Date,Start Date,Portfolio name,Campaign Name,Spend,Last Year Spend,14 Day Total Sales (₹)
"Jan 12, 2027","Nov 2, 2026",None,A,"Rs.1,200.5",,Rs.3000.0
"Jan 12, 2027","Nov 2, 2026",None,B,Rs.20.0,,Rs.0.0
"Jan 13, 2027","Nov 2, 2026",None,A,Rs.1100.0,,Rs.2500.25
"""


@pytest.fixture
def read(tmp_path):
    def read(*contents, suffix="csv", **layout):
        paths = [tmp_path / f"{i}.{suffix}" for i in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_export(paths, ExportLayout(**layout))

    return read


def assert_is_the_clean_table(export):
    assert (export.names, export.first_day) == (("A", "B"), date(2027, 1, 12))
    assert (export.spend.tolist(), export.revenue.tolist()) == (SPEND, REVENUE)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        GOOGLE.encode("utf-16"),
        META.encode("utf-8-sig"),
        AMAZON,
        AMAZON.replace(",", ", ").replace("1, 200", "1,200"),
        "DAY;Campaign;Cost;Sales\n12.1.27;A;1.200,5 €;3.000\n12.1.27;B ;20;- €\n13.01.27;A;1 100 €;2500,25\n",
        CLEAN.replace("2027-01-12", "46399").replace("2027-01-13", "46400"),
        CLEAN.replace("2027-01-", "202701"),
        "Orders,Sales,Cost,Campaign,Day\n1,3000,1200.5,A,2027-01-12\n0,0,20,B,2027-01-12\n"
        "1,2500.25,1100,A,2027-01-13",
        CLEAN.replace(",A", "T00:00:00+05:30,A").replace(",B", "T23:00:00-08:00,B"),
        CLEAN.replace("revenue", "Total complete payment value").replace("date", "By Day"),
        CLEAN.replace("revenue", "Purchase value (website)"),
        CLEAN.replace("revenue", "Purchase value (app)").replace("spend", "Cost (USD)"),
        CLEAN + "Total,,2320.5,5500.25\n\n©2027 An ad platform,,,\n",
        CLEAN + ",,2320.5,5500.25\n",
        CLEAN + ",Grand Total,2320.5,5500.25\nAll,A,2300.5,5500.25\n",
        CLEAN + "2027-01-12,Total,1220.5,3000\n2027-01-13,Total,1100,2500.25\n",
        CLEAN + HEADER + "2027-01-13,A,5,(7.00)\n".replace(",5,", ",0,") + "2027-01-13,A,0,7\n",
    ],
)
def test_ways_of_saving_one_table(read, content):
    assert_is_the_clean_table(read(content))


def test_spreadsheets_and_frames(read):
    frame = pl.read_csv(CLEAN.encode(), try_parse_dates=True).rename({"spend": "Amount spent (USD)"})
    content = io.BytesIO()
    with xlsxwriter.Workbook(content) as book:
        sheet = book.add_worksheet()
        frame.write_excel(book, sheet, position="A3")
        sheet.write("A1", "Campaign report")
        sheet.write_row("A8", ["Total", " --", 2320.5, " --"])
    assert_is_the_clean_table(read(content.getvalue(), suffix="xlsx"))
    midnights = [datetime(2027, 1, day, tzinfo=timezone(timedelta(hours=9))) for day in (12, 12, 13, 13)]
    for source in (
        frame,
        frame.lazy(),
        frame.to_pandas(),
        frame.to_pandas().assign(date=pd.Series(midnights)),
    ):
        assert_is_the_clean_table(read_export(source))


def workbook(**sheets):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content) as book:
        for name, text in sheets.items():
            sheet = book.add_worksheet(name)
            for i, line in enumerate(text.splitlines()):
                sheet.write_row(i, 0, line.split(","))
    return content.getvalue()


def test_every_sheet_with_daily_rows_is_read(read):
    other = "Day,Campaign name,Amount spent,Sales\n2027-01-13,C,7,9"
    export = read(
        workbook(Sums="campaign,spend,revenue\nA,2300.5,5500.25", Google=CLEAN, Meta=other), suffix="xlsx"
    )
    assert (export.names, export.totals["spend"]) == (("A", "B", "C"), 2327.5)
    assert "(sheet Sums), which lacks" in export.notes[0]


@pytest.mark.parametrize("more", ["value,price\n3,1", "3,1\n4,1"])
def test_a_backtest_refuses_a_second_sheet_of_rows(tmp_path, more):
    path, log = tmp_path / "log.xlsx", "value,price\n5,1\n4,2"
    path.write_bytes(workbook(Notes="From the exchange", May=log))
    backtest(path, budget=1)
    path.write_bytes(workbook(May=log, June=more))
    with pytest.raises(InputError, match=r"sheet May.*sheet June"):
        backtest(path, budget=1)


@pytest.mark.parametrize("header", ["Purchase ROAS (return on ad spend)", "Conv. value / cost", "roas_7d"])
def test_a_ratio_is_not_revenue(read, header):
    with pytest.raises(InputError, match="is a ratio"):
        read(CLEAN.replace("revenue", header), columns={"revenue": header})


def test_budgets_are_the_latest_daily_ones_and_status_is_read(read):
    export = read(GOOGLE)
    assert str(export.budget.tolist()) == "[1300.0, nan]"
    assert (export.stopped.tolist(), export.currency, export.rows) == ([False, True], "USD", 3)


def test_a_campaign_may_be_called_total(read):
    assert read(CLEAN.replace(",B,", ",Total,")).names == ("A", "Total")


def test_the_level_is_the_coarsest_unless_another_is_asked_for(read):
    assert read(META).settable
    by_ad = read(META, by="ad name")
    assert (by_ad.names, by_ad.spend.sum(1).tolist(), by_ad.settable) == (
        ("Image", "Video"),
        [1220.5, 1100],
        False,
    )
    groups = read(META.replace("Ad name", "Ad group"), by="Ad group")
    assert groups.names == ("Image (A)", "Image (B)", "Video")


def test_overlapping_files_count_once_and_the_later_export_prevails(read):
    earlier = HEADER + "2027-01-12,A,1200.5,1000\n2027-01-12,B,20,0\n"
    for files in ((CLEAN, CLEAN), (earlier, CLEAN), (CLEAN, earlier)):
        assert_is_the_clean_table(read(*files))


def test_two_campaigns_of_one_name_are_not_taken_for_an_overlap(read):
    files = [HEADER + "".join(f"2027-01-1{day},Brand,{spend},9\n" for day in range(5)) for spend in (5, 50)]
    with pytest.raises(InputError, match="different spend for 'Brand'"):
        read(*files)


def test_options_settle_what_the_file_leaves_open(read):
    content = 'Tag,campaign,spend,revenue\n01/02/2027,A,"1,250",3\n'
    settings = {"columns": {"date": "Tag"}}
    with pytest.raises(InputError, match=r"row 2.*--date-order dmy"):
        read(content, **settings)
    with pytest.raises(InputError, match=r"row 2.*--decimal"):
        read(content, date_order="dmy", **settings)
    for order, decimal, month, spend in (("dmy", ",", 2, 1.25), ("mdy", ".", 1, 1250)):
        export = read(content, date_order=order, decimal=decimal, **settings)
        assert (export.first_day.month, export.totals["spend"]) == (month, spend)


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ([CLEAN.replace("1200.5", "$1200.5").replace(",20,", ",€20,")], "mixed currencies"),
        ([GOOGLE, META], r"mixed currencies \(EUR, USD\)"),
        ([GOOGLE.replace("Total\tUSD", "Total\tCAD")], "mixed currencies"),
        ([CLEAN.replace("revenue", "Conversions")], "no revenue column; export.*--max-cpa"),
        ([CLEAN.replace("date", "Month")], "no daily rows.*Segment"),
        ([META.replace("12,2027-01-12", "06,2027-01-12")], "row 5: there are no daily rows"),
        ([HEADER + '"Nov 09, 2026 - Nov 27, 2026",A,1,1\n'], "covers several days"),
        ([HEADER + "".join(f"2027-0{month}-01,A,1,1\n" for month in (1, 2, 3))], "weeks apart"),
        ([HEADER], "no daily rows"),
        ([CLEAN + "2027-01-14,,5,5\n"], "row 6: campaign is empty"),
        ([CLEAN + ",A,5,5\n"], "row 6: date is empty"),
        ([CLEAN + "2027-13-45,A,5,5\n"], "row 6: date is '2027-13-45'"),
        ([CLEAN + "2027-01-14,A,-5,5\n"], "row 6: spend must be between 0"),
        ([CLEAN + "2027-01-14,A,TBD,5\n"], "row 6: spend is 'TBD'"),
        ([CLEAN + "2207-01-14,A,5,5\n"], "row 6: the date is 2207-01-14"),
        ([CLEAN + "2007-01-14,A,5,5\n"], "check the dates"),
        ([CLEAN.replace("revenue", "Umsatz")], "Its columns are: 'date', 'campaign', 'spend', 'Umsatz'"),
        (
            ["Raport\nDzień;Kampania;Koszt;Wartość\n12.01.2027;A;5;9\n"],
            r"csv: the columns for date, .* not recognised. Its columns are: 'Dzień', 'Kampania'",
        ),
        ([CLEAN, CLEAN.replace("campaign", "Ad name")], "one level"),
        ([CLEAN, HEADER + "2027-01-02,C,5,5\n"], "up to the same day"),
    ],
)
def test_what_cannot_be_read_is_explained(read, contents, message):
    with pytest.raises(InputError, match=message):
        read(*contents)


@pytest.mark.parametrize(
    ("file", "rows", "totals"),
    [
        ("meta_daily_by_ad_AEF.csv", 992, [103_255.29, 120_175.58, 5996]),
        ("meta_daily_by_ad_FLA.csv", 385, [96_565.47, 94_465.44, 4283]),
        ("amazon_daily_by_campaign_inr.csv", 182, [47_108.12, 71_129.81, 194]),
    ],
)
def test_real_exports_give_their_known_totals(shared_data, file, rows, totals):
    export = read_export(shared_data / "ad-reports" / file)
    assert (export.rows, [round(total, 2) for total in export.totals.values()]) == (rows, totals)


@pytest.mark.parametrize("file", ["amazon_search_terms", "google_campaign_inr", "google_ad_group_utf16"])
def test_real_exports_without_days_say_what_to_export(shared_data, file):
    with pytest.raises(InputError, match=r"no daily rows.*export a report with a row for each day"):
        read_export(shared_data / "ad-reports" / f"{file}.csv")


@pytest.mark.parametrize(
    ("status", "stopped"),
    [
        ("Some ad groups paused", False),
        ("Raise recommended", False),
        ("Budget paused", False),
        ("BudgetPaused", False),
        ("BudgetAndManualPaused", True),
        ("CAMPAIGN_PAUSED", True),
        ("Ended", True),
        ("Suspended", True),
    ],
)
def test_only_a_status_that_stops_the_whole_campaign_counts(read, status, stopped):
    assert read(f"{HEADER.strip()},status\n2027-01-01,A,5,9,{status}").stopped.tolist() == [stopped]


def test_an_export_pasted_under_another_does_not_count_twice(read):
    first, second = "2027-01-01,A,5,9\n2027-01-02,A,6,1\n", "2027-01-02,A,6,8\n2027-01-03,A,7,2"
    assert read(HEADER + first + HEADER + second).totals == {"spend": 18, "revenue": 19}


def test_a_name_typed_in_another_case(read):
    assert read(HEADER + "2027-01-01,brand,5,9\n2027-01-02,Brand,6,1").names == ("Brand",)
    assert len(read(HEADER + "2027-01-01,brand,5,9\n2027-01-01,Brand,6,1").names) == 2


def test_a_spreadsheets_subtotals(read):
    export = read(HEADER + "2027-01-01,A,5,9\n,A Total,5,9\n2027-01-01,B Total,5,1")
    assert (export.names, export.totals["spend"]) == (("A", "B Total"), 10)
