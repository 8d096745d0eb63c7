import csv
import json
import re
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from bidwell import plan
from bidwell.markets.accounts import random_account, varied_history

EXAMPLE = Path(__file__).parents[2] / "examples/report.csv"
NAMES = ["=1+1", "{=2+2}", "@x;-y=[red]", "</script><img src=x onerror=alert(1)>"]


@pytest.fixture
def report(tmp_path):
    rng = np.random.default_rng(0)
    account = random_account(rng, 4)
    frame = varied_history(rng, account, 30).with_columns(pl.col("campaign").replace(account.names, NAMES))
    frame.write_csv(tmp_path / "report.csv")
    return frame


def test_json_and_csv(command, report, tmp_path):
    run = command(
        "plan", "report.csv", "--budget", 900, "--max-spend", "=1+1=7", "--json", "--out", "plan.csv"
    )
    campaigns = {each["name"]: each for each in json.loads(run.stdout)["campaigns"]}
    assert campaigns.keys() == set(NAMES)
    assert {"action", "target_spend", "expected_revenue"} < campaigns["=1+1"].keys()
    assert campaigns["=1+1"]["spend"] == pytest.approx(7)
    assert sum(each["history_spend"] for each in campaigns.values()) == pytest.approx(report["spend"].sum())
    with (tmp_path / "plan.csv").open(encoding="utf-8-sig") as file:
        assert {row["name"] for row in csv.DictReader(file)} == {"'=1+1", NAMES[1], "'@x;'-y=[red]", NAMES[3]}


def test_table_xlsx_and_page(command, report, tmp_path, page):
    run = command(
        "plan", "report.csv", "--budget", 900, "--min-roi", 1, "--out", "plan.xlsx", "--report", "p.html"
    )
    for text in (
        "Read 120 rows",
        "30 days",
        f"{report['spend'].sum():,.2f}",
        "attributes",
        "overshoot",
        *NAMES,
    ):
        assert text in run.stdout
    assert set(pl.read_excel(tmp_path / "plan.xlsx")["name"]) == set(NAMES)
    assert b"<f" not in zipfile.ZipFile(tmp_path / "plan.xlsx").read("xl/worksheets/sheet1.xml")

    page.goto((tmp_path / "p.html").as_uri())
    assert set(page.locator("h3").all_inner_texts()) == {"Revenue against total budget", *NAMES}
    assert page.locator("figure").last.locator(".scatterlayer .point").count() == 30 + 2
    assert (page.locator("img").count(), len(page.requested)) == (0, 1)


def test_the_example_gives_budgets_that_add_up_in_tables_that_fit_a_terminal(command):
    text = command("plan", EXAMPLE, "--budget", 500).stdout
    assert "5 campaigns over 28 days" in text
    assert re.search(r"Display +review; set budget to", text)
    rows = re.findall(r"(?:set budget to|keep) +([\d.]+)", text)  # A budget follows either.
    assert len(rows) == 5 and 495 < sum(map(float, rows)) <= 500
    assert max(len(line) for line in text.splitlines() if line.startswith(" ")) <= 80
    assert re.search(r"earlier Mondays, it is about \d+% more", text)
    assert "less than it costs. To stop" not in text


def test_the_headline_says_when_more_spend_does_not_pay(command, tmp_path):
    rows = [f"2027-01-{day:02},A,100,{95 + day % 2 * 10}" for day in range(1, 29)]
    (tmp_path / "weak.csv").write_text("\n".join(["date,campaign,spend,revenue", *rows]))
    headline = command("plan", "weak.csv", "--budget", 200, "--min-marginal-roi", 0).stdout.split("Campaign")[
        0
    ]
    assert re.search(r"Today: spend 100.0, revenue [\d.]+, ROI (0.9|1.0)", headline)
    assert re.search(r"The extra 15.00 of spend returns .* --min-marginal-roi 1", headline)


def test_amounts_as_people_type_them(command):
    run = command("plan", EXAMPLE, "--budget", "$1,500.00", "--min-roi", "250%", "--json")
    assert [json.loads(run.stdout)[key] for key in ("budget", "min_roi")] == [1500, 2.5]


def test_ads_get_a_ranking(command, report, tmp_path):
    report.rename({"campaign": "Ad name"}).write_csv(tmp_path / "ads.csv")
    run = command("plan", "ads.csv", "--budget", 900)
    assert run.stdout.count("not settable") == 4 + 1
    assert "Rank" in run.stdout
    assert "export it by day with Campaign name" in run.stdout


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--out", "report.csv"], "also an input"),
        (["--out", "a.pdf"], ".csv or .xlsx"),
        (["--min-spend", "5"], "NAME="),
        (["--budget", "1,500"], "type 1500 or 1.500"),
        (["--min-roi", "high"], "takes a number such as"),
    ],
)
def test_mistakes_get_one_line(command, report, options, message):
    run = command("plan", "report.csv", "--budget", 900, *options)
    assert (run.returncode, run.stdout, run.stderr.count("\n")) == (2, "", 1)
    assert message in run.stderr


def test_margins_excluded_days_and_an_earlier_plan(command, tmp_path):
    pl.read_csv(EXAMPLE).filter(pl.col("Day") < "2026-11-27").write_csv(tmp_path / "old.csv")
    command("plan", "old.csv", "--budget", 500, "--out", "last.csv")
    options = ["--margin", "50%", "--margin", "Brand=0.8", "--exclude", "2026-11-03..2026-11-04"]
    text = command("plan", "old.csv", EXAMPLE, "--budget", 500, "--earlier", "last.csv", *options).stdout
    assert re.search(r"The changes should bring .* That is \+[\d.]+ in profit", text)
    assert "2026-11-03 to 2026-11-04 (excluded by you)" in text
    assert "in the plan for 2026-11-27, the spend of the next 3 days" in text
    assert "the simple rule" in text


def test_a_paused_campaign_has_no_target():
    paused = [each for each in plan(EXAMPLE, budget=50).campaigns if "pause" in each.change]
    assert [each.target_spend for each in paused] == [0] * 4


def test_excluded_days_outside_the_report_are_pointed_out():
    (note,) = plan(EXAMPLE, budget=500, exclude=["2025-11-20", "2026-11-20"]).checks
    assert note.endswith("covers 2026-11-02 to 2026-11-29, so it has nothing to leave out for 2025-11-20.")
    assert not plan(EXAMPLE, budget=500, exclude="2026-11-02,2026-11-29").checks


@pytest.mark.parametrize("typed", [("--max-step", 20), ("--sale-lift", 2), ("--min-spend", "max_step=5")])
def test_errors_name_the_option_as_typed(command, typed):
    run = command("plan", EXAMPLE, "--budget", 500, *typed)
    assert run.stderr.startswith(f"Error: {typed[0]} ")
