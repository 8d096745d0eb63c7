"""The plan's page, in a browser."""

from pathlib import Path

import numpy as np
import pytest

from bidwell import plan
from bidwell.markets.accounts import random_account, varied_history
from bidwell.report.plan_decision import money
from bidwell.report.plan_page import write_plan_page

EXAMPLE = Path(__file__).parents[2] / "examples/report.csv"


@pytest.fixture
def show(page, tmp_path):
    def show(result):
        write_plan_page(result, "report.csv", tmp_path / "plan.html")
        page.goto((tmp_path / "plan.html").as_uri())

    return show


def test_the_gain_leads_and_the_changes_follow_by_size(page, show):
    result = plan(EXAMPLE, budget=500)
    page.set_viewport_size({"width": 390, "height": 800})
    show(result)
    gain = result.total.average_revenue - result.total.today_revenue
    _, headline, explanation = [line for line in page.inner_text("body").splitlines() if line][:3]
    assert headline.startswith(f"+${gain:.0f} revenue a day")
    assert f"+${result.gain.high:.0f}" in explanation
    moved = [each for each in result.campaigns if each.new_budget]
    moved.sort(key=lambda each: -abs(each.spend - each.today_spend))
    rows = page.locator(".listing").first.locator("tbody tr").all_inner_texts()
    assert len(rows) == len(moved) > 2
    for row, campaign in zip(rows, moved, strict=True):
        assert row.startswith(campaign.name)
        assert f"budget to ${int(campaign.new_budget + 1e-6)}." in row
        assert campaign.reason in row
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert page.locator(".nsewdrag").last.bounding_box()["width"] > 200  # The last chart's plotting area.


def test_every_campaign_has_its_reason_and_charts_wait_until_they_are_seen(page, show):
    rng = np.random.default_rng(0)
    result = plan(varied_history(rng, random_account(rng, 250), 14), budget="today")
    show(result)
    reasons = page.locator(".listing .reason").all_inner_texts()
    assert len(reasons) == 250
    assert all(reasons)
    assert page.locator("h3").count() == 251
    assert page.locator(".js-plotly-plot").count() < 10
    page.locator("figure").last.scroll_into_view_if_needed()
    page.locator("figure").last.locator(".point").first.wait_for()


@pytest.mark.parametrize(
    ("number", "currency", "text"),
    [(1234.4, "USD", "+$1,234"), (-2.5, "EUR", "−€2.50"), (-0.001, "", "0"), (80, "CZK", "+CZK\u00a080")],
)
def test_money(number, currency, text):
    assert money(number, currency, signed=True) == text
