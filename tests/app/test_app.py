"""`bidwell app`, as a marketer uses it and as another site might try to."""

import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import httpx
import polars as pl
import psutil
import pytest
from playwright.sync_api import expect

from bidwell import plan
from bidwell.app.wording import for_the_page
from tests.planning.advice_accounts import account, campaign

EXAMPLE = Path(__file__).parents[2] / "examples/report.csv"
expect.set_options(timeout=120_000)  # The first plan may compile kernels.


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    folder = tmp_path_factory.mktemp("app")
    command = [sys.executable, "-m", "bidwell", "app", "--no-browser"]
    environment = os.environ | {"TMPDIR": str(folder)}
    with subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True) as process:
        process.url = process.stdout.readline().split()[-1]
        process.folder = folder
        yield process
        process.terminate()


@pytest.fixture
def client(app):
    with httpx.Client(base_url=app.url, timeout=120, trust_env=False) as client:
        yield client


def choose(page, name, text):
    page.set_input_files("#files", {"name": name, "mimeType": "text/csv", "buffer": text.encode()})


def download(page, button):
    with page.expect_download() as started:
        page.get_by_role("button", name=button).click()
    return started.value.path().read_bytes()


def test_from_a_dropped_file_to_the_changes(app, page):
    page.goto(app.url)
    dropped = page.evaluate_handle(
        "text => { const d = new DataTransfer(); d.items.add(new File([text], 'May.csv')); return d }",
        EXAMPLE.read_text(),
    )
    page.dispatch_event("#drop", "drop", {"dataTransfer": dropped})
    expect(page.locator("#totals")).to_contain_text("Google Ads$13,526.72$46,626.265")
    expect(page.locator(".gain")).to_contain_text("revenue a day")

    page.get_by_label("Daily budget").fill("450")
    page.get_by_label("Floor on return").fill("3")
    expect(page.locator(".lead")).to_contain_text("Your floor of 3 holds")
    expect(page.locator(".lead")).to_contain_text("Your budget is $450")
    same = plan(EXAMPLE, budget=450, min_roi=3)
    table = pl.read_excel(download(page, "Download the changes"))
    assert table["spend"].to_list() == pytest.approx([each.spend for each in same.campaigns], abs=1e-3)
    budgets = {each.name: each.new_budget for each in same.campaigns if each.new_budget}
    assert dict(pl.read_csv(download(page, "Google Ads Editor")).rows()) == pytest.approx(budgets, abs=0.01)
    expect(page.locator("#download-notes")).to_contain_text("changes on Google Ads")
    assert b"Your budget is $450" in download(page, "Report with charts")

    page.get_by_label("Move the budget").fill("600")
    expect(page.locator(".lead")).to_contain_text("Your budget is $600")
    page.get_by_label("Daily budget").fill("")
    expect(page.locator("#plan-error")).to_contain_text("above 0")
    expect(page.locator("#downloads")).to_be_hidden()
    assert all(url.startswith(app.url) for url in page.requested)
    assert list(app.folder.iterdir()) == []


def test_it_asks_what_the_file_leaves_open_and_names_stay_text(app, page):
    name = "<img src=x onerror=alert(1)>"
    rows = [f"0{day}/03/2027,{name},{90 + day}000000,300" for day in range(1, 10)]
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(app.url)
    choose(page, "<b>mine.csv", "\n".join(["date,campaign,spend,<i>Takings", *rows]))
    expect(page.locator("#error")).to_contain_text("<b>mine.csv: there is no revenue column")
    assert "--" not in page.inner_text("#problem")
    for answer in ("<i>Takings", "The day", "Micros"):
        page.get_by_role("button", name=answer).click()
    expect(page.locator("#totals")).to_contain_text("855.002,700.0012027-03-01 to 2027-03-09")
    expect(page.locator(".listing .name")).to_have_text(name)
    assert page.locator("img, i").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_another_goal_and_files_that_the_server_has_forgotten(app, page, client):
    page.goto(app.url)
    choose(page, "report.csv", EXAMPLE.read_text())
    page.get_by_text("Change the columns").click(timeout=120_000)
    page.get_by_label("Get the most").select_option("conversions")
    expect(page.locator(".lead")).to_contain_text("Cost per conversion")
    plan_url = [url for url in page.requested if url.endswith("/plan")][-1]
    client.delete(plan_url.removesuffix("/plan"))
    assert client.post(plan_url, json={}).status_code == 410
    page.get_by_label("Limit per conversion").fill("50")
    expect(page.locator(".lead")).to_contain_text("Your limit of $50.00")
    page.get_by_role("button", name="Remove report.csv").click()
    expect(page.locator("#plan")).to_be_hidden()


def test_leads_beside_sales_get_a_value_each(app, page):
    report = account(
        campaign("Shop", 4, conversions=5.0), campaign("<i>Quotes", 0, spend=50.0, conversions=10.0)
    )
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(app.url)
    choose(page, "report.csv", report.write_csv())
    expect(page.locator(".lead")).to_contain_text("It covers 100 of the spend, and leaves out 50")
    expect(page.locator("#result")).to_contain_text("give a value for each under “What is a lead worth?”")
    page.get_by_label("<i>Quotes").fill("40")
    page.get_by_role("button", name="Plan with these values").click()
    expect(page.locator("#totals")).to_contain_text(f"{report['revenue'].sum() + 42 * 10 * 40:,.2f}")
    expect(page.locator("#result")).to_contain_text("<i>Quotes at 40.00 each")
    expect(page.get_by_label("<i>Quotes")).to_have_value("40")
    assert "leaves out" not in page.inner_text(".lead")
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    page.get_by_text("Change the columns").click()
    page.get_by_label("Get the most").select_option("conversions")
    expect(page.locator(".lead")).to_contain_text("Cost per conversion")
    expect(page.locator("#leads")).to_be_hidden()


def test_margin_days_to_leave_out_and_an_earlier_plan(app, page, tmp_path):
    older = [line for line in EXAMPLE.read_text().splitlines() if not re.search("2026-11-2[3-9]", line)]
    page.goto(app.url)
    choose(page, "older.csv", "\n".join(older))
    page.get_by_label("Your margin").fill("40", timeout=120_000)
    expect(page.locator(".gain")).to_contain_text("profit a day")
    (tmp_path / "earlier.xlsx").write_bytes(download(page, "Download the changes"))

    choose(page, "newer.csv", EXAMPLE.read_text())
    page.get_by_text("Sales, days to leave out").click()
    page.get_by_label("First day to leave out").fill("2026-11-10")
    page.get_by_label("An earlier plan").set_input_files(tmp_path / "earlier.xlsx")
    page.get_by_role("button", name="Plan again").click()
    expect(page.locator("#result")).to_contain_text("in the plan for 2026-11-23")
    expect(page.locator("#result")).to_contain_text("2026-11-10")
    expect(page.locator("#totals")).to_contain_text("$13,526.72")


def test_it_listens_on_loopback_alone(app):
    listening = [each for each in psutil.Process(app.pid).net_connections() if each.status == "LISTEN"]
    assert [each.laddr.ip for each in listening] == ["127.0.0.1"]


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Host": "rebound.example"},
        {"Sec-Fetch-Site": "cross-site"},
    ],
)
def test_other_sites_are_refused(client, headers):
    assert client.post("accounts", files={"files": b"x"}, headers=headers).status_code == 403
    assert client.get("", headers=headers).status_code == 403


def test_an_oversized_upload_is_refused_unread(app, client):
    with socket.create_connection(("127.0.0.1", httpx.URL(app.url).port)) as connection:
        connection.sendall(b"POST /accounts HTTP/1.1\r\nHost: localhost\r\nContent-Length: 50000001\r\n\r\n")
        assert connection.recv(100).startswith(b"HTTP/1.1 413")
    assert client.post("accounts", content=iter([b"of no stated length"])).status_code == 411


@pytest.mark.parametrize("name", ["../../escape.csv", "..", "x" * 999 + ".xlsx"])
def test_a_bad_file_gets_a_message_and_leaves_nothing(app, client, name):
    response = client.post("accounts", files={"files": (name, b"hello")})
    assert response.status_code == 422
    assert response.json()["error"].startswith(f"{name}: ")
    assert list(app.folder.iterdir()) == []


def test_a_port_in_use(app, command):
    assert "give another --port" in command("app", "--port", httpx.URL(app.url).port).stderr


def test_messages_name_the_pages_fields_and_no_options():
    message = "Check --budget 9,000.00: it is for one day. For a month's, give --period-budget and --end."
    assert for_the_page(message) == "Check the daily budget 9,000.00: it is for one day."
