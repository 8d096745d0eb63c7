"""Fixtures that all the tests share."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings
from playwright.sync_api import sync_playwright

from benchmarks.figures import DATA

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"In CI a skipped test is a failure: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def shared_data():
    if not DATA.is_dir():
        pytest.skip("the public data is not in ../shared/data")
    return DATA


@pytest.fixture
def command(tmp_path):
    """Run `bidwell` as a user would, in a scratch folder."""

    def run(*arguments, **environment):
        program = Path(sys.executable).parent / "bidwell"
        return subprocess.run(
            [program, *map(str, arguments)],
            cwd=tmp_path,
            env=os.environ | environment,
            capture_output=True,
            text=True,
            timeout=600,
        )

    return run


@pytest.fixture
def page():
    """A page in Chromium. A script error fails the test; `page.requested` lists what it fetched."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page, errors = browser.new_page(viewport={"width": 1280, "height": 900}), []
        page.requested = []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: page.requested.append(request.url))
        yield page
        browser.close()
    assert not errors
