"""Which rows are one campaign, and what the exports say of it."""

from datetime import date, timedelta

import numpy as np
import pytest

from bidwell import InputError, plan
from bidwell.logs.exports.columns import ExportLayout
from bidwell.logs.exports.export import read_export

GOOGLE = "Day,Campaign,Cost,Conv. value"
META = "Day,Campaign name,Amount spent,Purchases conversion value"
PLAIN = "date,campaign,spend,revenue"


@pytest.fixture
def read(tmp_path):
    def read(*contents, **layout):
        paths = [tmp_path / f"{i}.csv" for i in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_text(content)
        return read_export(paths, ExportLayout(**layout))

    return read


def on(days, *rows):
    """The same rows on each of these days of January."""
    return "".join(f"\n{date(2026, 12, 31) + timedelta(day)},{row}" for day in days for row in rows)


def test_one_id_is_one_campaign_under_its_latest_name(read):
    header = f"{META},Campaign ID"
    within = read(header + on([1, 2], "Old,5,9,77") + on([3], "New,5,9,77"))
    across = read(header + on([1, 2], "Old,5,9,77"), header + on([1, 2, 3], "New,5,9,77"))
    for export in (within, across):
        assert (export.names, export.campaigns[0].id, export.totals["spend"]) == (("New",), "77", 15)


def test_without_ids_a_rename_shows_in_the_spend(read):
    def export(name, days, other):
        return GOOGLE + "".join(on([day], f"{name},{100 + day},9", f"{other},50,9") for day in days)

    both = read(export("Old", range(1, 6), "Stopped"), export("New", range(2, 8), "Started"))
    assert both.names == ("New", "Started", "Stopped")
    assert both.spend[0].tolist() == list(range(101, 108))


def test_namesakes_in_two_accounts_of_no_known_platform(read):
    files = PLAIN + on([1, 2, 3], "Brand,5,9", "A,1,1"), PLAIN + on([1, 2, 3], "Brand,50,9", "B,1,1")
    assert read(*files).names == ("A", "B", "Brand (0.csv)", "Brand (1.csv)")


def test_a_file_without_ids_joins_one_with_them(read):
    export = read(PLAIN + on([1, 2], "A,5,9"), f"{META},Campaign ID" + on([2, 3], "A,5,9,77"))
    assert (export.names, export.campaigns[0].platform, export.totals["spend"]) == (("A",), "meta", 15)


@pytest.mark.parametrize("id_", ["1.20212E+17", "120212345678901000", "55"])
def test_an_id_that_two_campaigns_share_is_not_believed(read, id_):
    export = read(f"{META},Campaign ID" + on(range(1, 6), f"A,5,9,{id_}", f"B,7,9,{id_}"))
    assert [(each.name, each.id) for each in export.campaigns] == [("A", ""), ("B", "")]


@pytest.mark.parametrize(
    ("files", "names"),
    [
        ([GOOGLE + on([1, 2], "Brand,5,9"), META + on([1, 2], "Brand,5,9")], ("Google Ads", "Meta")),
        (
            [f"{PLAIN},source" + on([1, 2], "Brand,5,9,google_ads", "Brand,5,9,facebook")],
            ("Google Ads", "Meta"),
        ),
        ([f"{PLAIN},campaign_id" + on([1, 2], "Brand,5,9,[1]", "Brand,5,9,[2]")], ("1", "2")),
        ([f"{GOOGLE},Account" + on([1, 2], "Brand,5,9,UK", "Brand,5,9,US")], ("UK", "US")),
    ],
)
def test_namesakes_are_told_apart(read, files, names):
    export = read(*files)
    assert export.names == tuple(f"Brand ({name})" for name in names)
    assert ({each.name for each in export.campaigns}, export.totals["spend"]) == ({"Brand"}, 20)


@pytest.mark.parametrize("places", [("facebook", "instagram"), ("iOS", "Android")])
def test_a_breakdown_by_platform_is_one_campaign(read, places):
    export = read(f"{META},Platform" + on([1, 2], *(f"A,5,9,{place}" for place in places)))
    assert (export.names, export.totals["spend"]) == (("A",), 20)


def test_a_column_applies_to_the_files_that_have_it(read):
    files = (GOOGLE + on([1], "A,5,9"), "date,campaign,spend,Umsatz" + on([1], "B,5,7"))
    assert read(*files, columns={"revenue": "Umsatz"}).totals["revenue"] == 16
    third = "date,campaign,spend,Erlös" + on([1], "C,5,4")
    assert read(*files, third, columns={"revenue": ["Umsatz", "Erlös"]}).totals["revenue"] == 20
    with pytest.raises(InputError, match="no column 'Erlös'"):
        read(*files, columns={"revenue": "Erlös"})


def test_days_that_one_platform_has_not_reported_are_unknown(read):
    export = read(GOOGLE + on([1, 2, 3], "A,5,9") + on([1], "Stopped,5,9"), META + on([1, 2], "B,5,9"))
    assert export.covered.tolist() == [[True] * 3, [True, True, False], [True] * 3]
    with pytest.raises(InputError, match=r"ends on 2027-01-02.*up to the same day"):
        read(GOOGLE + on(range(1, 20), "A,5,9"), META + on([1, 2], "B,5,9"))


def test_what_a_later_export_of_the_account_lacks_has_stopped(read):
    assert read(GOOGLE + on([1, 2], "A,5,9", "B,5,9"), GOOGLE + on(range(3, 20), "A,5,9")).covered.all()


def test_earlier_readings_are_kept(read):
    export = read(PLAIN + on([1], "A,5,8") + on([2], "A,5,3"), PLAIN + on(range(2, 6), "A,5,9"))
    assert {key: array.tolist() for key, array in vars(export.readings).items()} == {
        "campaign": [0], "day": [1], "revenue": [3], "results": [0], "age": [0], "final_age": [3],
    }  # fmt: skip


def test_kinds_of_budget(read):
    rows = (
        "A,5,9,50,Daily, --",
        "B,5,9,900,Campaign Total, --",
        "C,5,9,80,Daily,Pool",
        "D,5,9,80,Daily,Pool",
    )
    export = read(f"{GOOGLE},Budget,Budget type,Budget name" + on([1], *rows))
    assert [(each.budget_kind, each.lifetime_budget, each.shared_budget) for each in export.campaigns] == [
        ("daily", None, ""), ("lifetime", 900, ""), ("daily", None, "Pool"), ("daily", None, "Pool"),
    ]  # fmt: skip
    np.testing.assert_equal(export.budget, [50, np.nan, 80, 80])


@pytest.mark.parametrize(("currency", "minimum"), [("USD", 50), ("", 50), ("JPY", 0)])
def test_a_platforms_minimum_budget(read, currency, minimum):
    export = read("By Day,Campaign name,Cost,Revenue,Currency" + on([1], f"A,5,9,{currency}"))
    assert export.campaigns[0].minimum_budget == minimum


def test_either_status_or_a_past_end_stops_a_campaign(read):
    rows = (
        "A,5,9,Enabled,Eligible,Ongoing",
        "B,5,9,Enabled,Ended,",
        "C,5,9,Enabled,Eligible,2027-01-02",
        "D,5,9,Enabled,Eligible,2027-01-03",
        "E,5,9,Enabled,Eligible,2027-01-01",  # It has run on since.
    )
    export = read(f"{GOOGLE},Campaign status,Status,End date" + on([1, 2], *rows))
    assert export.stopped.tolist() == [False, True, True, False, False]
    assert export.campaigns[3].end == date(2027, 1, 3)
    assert not read(f"{META},Ends" + on([1, 2], "A,5,9,Ongoing", "A,6,9,2027-01-02")).stopped.any()
    assert not read(f"{GOOGLE},End date" + on([1, 2], "A,5,9,2027-01-02")).stopped.any()


def test_results_of_different_kinds_are_never_added(read):
    rows = ("A,5,Website purchases,2", "B,90,Reach,25000", "C,5,,", "D,5,actions:omni_purchase,1")
    export = read("Day,Campaign name,Amount spent,Result type,Results" + on([1], *rows), goal="conversions")
    assert export.revenue.tolist() == [[2], [0], [0], [1]]
    assert [each.other_result for each in export.campaigns] == ["", "Reach", "", ""]
    assert "B (Reach)" in plan(export, budget=100).checks[0]


def test_clicks_shares_and_margins(read):
    rows = ('A,5,9,"1,200",< 10%,35%', "B,5,9,7, --,")
    export = read(f"{GOOGLE},Clicks,Search impr. share,Margin" + on([1], *rows), META + on([1], "C,5,9"))
    np.testing.assert_equal(export.clicks, [[1200], [7], [np.nan]])
    np.testing.assert_equal(export.impression_share, [[0.1], [np.nan], [np.nan]])
    assert [each.margin for each in export.campaigns] == [pytest.approx(0.35), None, None]


def test_a_margin_that_is_no_share_is_not_used(read):
    table = f"{GOOGLE},Margin" + on([1], "A,5,900,315.5")
    export = read(table)
    assert export.campaigns[0].margin is None
    assert "Did not use the column 'Margin'" in export.notes[0]
    with pytest.raises(InputError, match="must be a share"):
        read(table, columns={"margin": "Margin"})


def test_weekly_rows(read):
    export = read(PLAIN + on([4, 11, 18], "A,70,90"))
    assert (export.row_days, export.spend.tolist(), export.last_day) == (7, [[70] * 3], date(2027, 1, 24))
    assert read("Week,Campaign,Cost,Revenue" + on([4], "A,70,90")).row_days == 7
    unfinished = read(PLAIN + on([4, 11, 18], "A,70,90") + on([-3, 25], "A,30,40"))
    assert (unfinished.first_day, unfinished.last_day) == (date(2027, 1, 4), date(2027, 1, 24))
    assert "left out the week of 2026-12-28 and 2027-01-25" in unfinished.notes[0]
    ranges = [f"2027-01-{a:02} - 2027-01-{b:02},A,70,90" for a, b in ((1, 3), (4, 10), (11, 17), (18, 19))]
    export = read("\n".join(["Week,Campaign,Cost,Revenue", *ranges]))
    assert (export.first_day, export.last_day) == (date(2027, 1, 4), date(2027, 1, 17))


@pytest.mark.parametrize(
    "rows",
    [
        "Campaign name,Day,Cost,Revenue\n,,18,0\nA,All,11,0\n,2027-01-01,5,0\n,2027-01-02,6,0\n"
        "B,All,7,0\n,2027-01-02,7,0",
        "Day,Campaign name,Age,Cost,Revenue\n2027-01-01,All,All,5,0\n,A,All,5,0\n,,25-34,5,0\n"
        "2027-01-02,All,All,13,0\n,A,All,6,0\n,,25-34,2,0\n,,35-44,4,0\n,B,All,7,0\n,,25-34,7,0",
    ],
)
def test_metas_formatted_report(read, rows):
    assert read(rows).spend.tolist() == [[5, 6], [0, 7]]


def test_a_pause_and_an_old_sale_are_no_slips(read):
    resumed = read(PLAIN + on(range(1, 11), "A,5,9", "B,6,9") + on([15], "A,5,9"))
    assert "taken as a pause" in resumed.notes[0]
    # The budget is today's, on every row.
    sale = read(f"{PLAIN},budget" + on(range(1, 11), "A,100,300,10") + on([11], "A,700,300,10"))
    assert sale.totals["spend"] == 1700


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Akce,Měsíc,Útrata,Věk\nJaro,2027-01,100,25\nSales,2027-01,50,Day", "columns are: 'Akce', 'Měsíc'"),
        ("date,revenue,tv_spend,search_spend" + on([1], "9,5,4"), "each channel's spend has a column"),
    ],
)
def test_the_message_names_the_real_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)
