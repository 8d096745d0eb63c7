"""A plan's changes, written for Google Ads Editor and Meta's Ads Manager."""

import csv
import io
from dataclasses import replace

import polars as pl
import pytest

from bidwell import InputError, plan
from bidwell.report.plan_file import plan_file

GOOGLE = "Day,Campaign,Campaign ID,Budget,Budget type,Budget name,Currency code,Cost,Conv. value"
META = "Day,Campaign name,Campaign ID,Campaign budget,Budget type,Amount spent,Purchases conversion value"
AD_SETS = "Day,Campaign name,Campaign ID,Ad set name,Ad set ID,Ad set budget,Amount spent,Revenue,Results"
LONG_ID = "120212345678901234"
PAUSE = {"action": "review", "change": "pause", "spend": 0.0}
RAISE_BIDS = {"action": "raise bids", "change": "raise bids 8%", "bid_change": 0.08}


def set_to(budget):
    return {"action": "set budget", "change": f"set budget to {budget}", "new_budget": budget}


def write(path, header, rows):
    lines = [f"2027-01-{day:02},{row}" for day in range(1, 15) for row in rows]
    path.write_text("\n".join([header, *lines]))
    return path


@pytest.fixture
def advised(tmp_path):
    """A plan of these rows, with the advice given here for each, so that the files can be worked by hand."""

    def advised(header, advice, **options):
        result = plan(write(tmp_path / "report.csv", header, advice), budget="today", **options)
        keep = {"action": "keep", "change": "keep", "new_budget": None, "bid_change": None}
        by_name = dict(zip(result.export.names, advice.values(), strict=True))
        campaigns = [replace(each, **keep | by_name[each.name]) for each in result.campaigns]
        return replace(result, campaigns=campaigns)

    return advised


def rows_of(content):
    header, *rows = csv.reader(io.StringIO(content.decode("utf-8-sig")))
    return [header, *sorted(rows)]


def test_google_gets_budgets_and_pauses_and_the_rest_is_listed(advised):
    advice = {
        "+shoes,1,100,Daily,,USD,99,300": set_to(120),
        "A  spaced,2,100,Daily,,USD,99,300": set_to(110.129),
        "B,3,100,Daily,,USD,99,300": PAUSE,
        "C,4,100,Daily,,USD,50,300": RAISE_BIDS,
        "D,5,100,Daily,,USD,99,300": {},
        "E,6,3000,Campaign total,,USD,99,300": set_to(3300),
        "F,7,200,Daily,Pool,USD,99,300": set_to(220),
        "G,8,200,Daily,Pool,USD,99,300": set_to(220),
    }
    content, notes = plan_file(advised(GOOGLE, advice), ".csv", "google")
    assert rows_of(content) == [
        ["Campaign", "Budget", "Campaign status"],
        ["A  spaced", "110.12", ""],
        ["B", "", "Paused"],
    ]
    assert notes[0] == "The file makes 2 of the 7 changes on Google Ads."
    assert sorted(note.split(":")[0] for note in notes[2:]) == ["+shoes", "C", "E", "F", "G"]


def test_yen_have_no_cents(advised):
    content, _ = plan_file(
        advised(GOOGLE, {"A,1,1000,Daily,,JPY,990,3000": set_to(1187.6)}), ".csv", "google"
    )
    assert rows_of(content)[1] == ["A", "1187"]


def test_meta_gets_ids_and_each_kind_of_budget(advised):
    advice = {
        f"A,{LONG_ID},100,Daily,99,300": set_to(120),
        "B,2,3000,Lifetime,99,300": set_to(3300),
        "C,3,Using ad set budget,,99,300": set_to(90),
        "D,4,100,Daily,99,300": PAUSE,
    }
    content, notes = plan_file(advised(META, advice), ".xlsx", "meta")
    sheet = pl.read_excel(content).sort("Campaign Name")
    assert sheet.to_dict(as_series=False) == {
        "Campaign ID": [f"cg:{LONG_ID}", "cg:2", "cg:4"],
        "Campaign Name": ["A", "B", "D"],
        "Campaign Status": [None, None, "PAUSED"],
        "Campaign Daily Budget": [120, None, None],
        "Campaign Lifetime Budget": [None, 3300, None],
    }
    assert notes[2].startswith("C: ")


def test_meta_ad_sets(advised):
    result = advised(AD_SETS, {"Sale,1,Women,7,100,99,300,4": set_to(80.5)}, by="Ad set name")
    assert rows_of(plan_file(result, ".csv", "meta")[0]) == [
        ["Campaign ID", "Campaign Name", "Ad Set ID", "Ad Set Name", "Ad Set Daily Budget"],
        ["cg:1", "Sale", "c:7", "Women", "80.5"],
    ]
    with pytest.raises(InputError, match="Google Ads has no budgets"):
        plan_file(result, ".csv", "google")


def test_a_file_that_would_create_campaigns_is_refused(advised):
    with pytest.raises(InputError, match="Meta needs an ID"):
        plan_file(advised(META, {"A,1.20212E+17,100,Daily,99,300": set_to(120)}), ".csv", "meta")
    with pytest.raises(InputError, match="none of these campaigns is on Meta"):
        plan_file(advised(GOOGLE, {"A,1,100,Daily,,USD,99,300": set_to(120)}), ".csv", "meta")


def test_from_two_platforms_to_one_import_file(command, tmp_path):
    write(tmp_path / "a.csv", GOOGLE, ["Brand,1,100,Daily,,USD,100,900"])
    write(tmp_path / "b.csv", META, [f"Brand,{LONG_ID},100,Daily,100,150"])
    plan_both = ("plan", "a.csv", "b.csv", "--budget", 200, "--out", "out.csv")
    command(*plan_both)
    table = pl.read_csv(tmp_path / "out.csv", infer_schema=False).sort("name")
    assert table.select("platform", "id").rows() == [("google", "1"), ("meta", LONG_ID)]
    assert "1 of the 1 changes" in command(*plan_both, "--layout", "google").stderr
    ((name, budget),) = pl.read_csv(tmp_path / "out.csv").rows()
    assert (name, budget) == ("Brand", pytest.approx(float(table["new_budget"][0]), abs=0.01))
